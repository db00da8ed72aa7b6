"""Arguments that several subcommands take."""

from __future__ import annotations

import argparse
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from gpuperf_widgets.errors import OnlyDurations

if TYPE_CHECKING:
    import xarray as xr

FILE_HELP = "a profile in any format, a folder or archive of them, or example:NAME"
_EXAMPLE = "example:"


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add the options of `open_profile`."""
    parser.add_argument(
        "--rows", choices=("kernel", "range", "frame", "trace"), help="the kind of row to read"
    )
    parser.add_argument(
        "--decimal",
        choices=(".", ","),
        metavar="MARK",
        help="the decimal mark of ambiguous text: . or ,",
    )


def add_counters(parser: argparse.ArgumentParser) -> None:
    """Add `--counters`, for `load_joined`."""
    parser.add_argument(
        "--counters",
        metavar="FILE",
        help="a Nsight Compute profile of the same program, to join to the trace's real times",
    )


def add_grouping(parser: argparse.ArgumentParser, default: str) -> None:
    """Add `--by` and `--depth`. `default` says in words what happens without them."""
    parser.add_argument(
        "--by",
        metavar="KEY",
        help="category, operator, label, nvtx, kernel_name, kernel (each launch), all, or several "
        f"such as device,nvtx (default: {default})",
    )
    parser.add_argument("--depth", type=int, metavar="N", help="NVTX levels to keep")


def add_definitions(parser: argparse.ArgumentParser) -> None:
    """Add `--define`, which `load` and `load_joined` apply."""
    parser.add_argument(
        "--define",
        action="append",
        default=[],
        metavar="NAME=FORMULA",
        help='a metric of your own, such as "bytes_per_flop=dram_bytes/flops". Numbers alone, as '
        'in "needed=2*4096**3", are a count for each launch, which adds up. May be repeated',
    )


def definitions(args: argparse.Namespace) -> dict[str, str | float]:
    """Turn any `--define` into `define`'s keywords, and check what needs no profile to check."""
    found: dict[str, str | float] = {}
    for given in getattr(args, "define", ()):
        from gpuperf_widgets.metrics.defined.definitions import check_name
        from gpuperf_widgets.metrics.defined.formula import parse_formula

        name, equals, text = (part.strip() for part in given.partition("="))
        if not equals:
            raise ValueError(
                f"--define takes NAME=FORMULA, such as bytes_per_flop=dram_bytes/flops: {given!r}"
            )
        if name in found:
            raise ValueError(f"the name {name!r} is taken: --define has it twice.")
        check_name(name)
        formula = parse_formula(name, text)
        is_count = isinstance(formula.tree, float) and math.isfinite(formula.tree)
        found[name] = cast(float, formula.tree) if is_count else formula.text
    return found


def add_program(parser: argparse.ArgumentParser) -> None:
    """Add the program to profile, which takes all the remaining words."""
    parser.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        help="what to profile, with its arguments; it goes last",
    )


def program(args: argparse.Namespace) -> list[str]:
    """Return the words of `add_program`, without a `--` before them."""
    return list(args.program[1:] if args.program[:1] == ["--"] else args.program)


def grouping(text: str) -> str | list[str] | None:
    """Turn `--by` into `rollup`'s argument."""
    if text == "all":
        return None
    return text.split(",") if "," in text else text


def example_name(files: Sequence[str]) -> str | None:
    """Return NAME if the one file given is `example:NAME`."""
    named = len(files) == 1 and files[0].startswith(_EXAMPLE) and not os.path.exists(files[0])
    return files[0].removeprefix(_EXAMPLE) if named else None


def load(files: Sequence[str], args: argparse.Namespace) -> xr.Dataset:
    """Open files as one profile, with the options of `add_reading` and `add_definitions`."""
    own = definitions(args)
    return defined(_opened(files, args), own)


def load_joined(args: argparse.Namespace) -> xr.Dataset:
    """Open the command's files, join any `--counters` to them, and then apply any `--define`."""
    import gpuperf_widgets as gw

    if not args.counters:
        return load(args.files, args)
    own = definitions(args)
    return defined(gw.join(load_trace(args.files, args), _opened([args.counters], args)), own)


def load_trace(files: Sequence[str], args: argparse.Namespace) -> xr.Dataset:
    """Open a trace for its times alone."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OnlyDurations)
        return _opened(files, args)


def defined(ds: xr.Dataset, own: Mapping[str, str | float]) -> xr.Dataset:
    """Give a profile the metrics that `definitions` returned."""
    if not own:
        return ds
    from gpuperf_widgets.metrics.defined.define import with_own_metrics

    return with_own_metrics(ds, own)


def _opened(files: Sequence[str], args: argparse.Namespace) -> xr.Dataset:
    import gpuperf_widgets as gw

    if (name := example_name(files)) is not None:
        return gw.example(name)
    return gw.open_profile(files, rows=args.rows, decimal=args.decimal)
