"""Arguments that several subcommands take."""

from __future__ import annotations

import argparse
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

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
        help="nvtx, kernel_name, kernel (each launch), all, or several coordinates such as "
        f"device,nvtx (default: {default})",
    )
    parser.add_argument("--depth", type=int, metavar="N", help="NVTX levels to keep")


def add_definitions(parser: argparse.ArgumentParser) -> None:
    """Add `--define`, which `load` and `load_joined` apply."""
    parser.add_argument(
        "--define",
        action="append",
        default=[],
        metavar="NAME=FORMULA",
        help='a metric of your own, such as "bytes_per_flop=dram_bytes/flops"; may be repeated',
    )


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
    """Open files as one profile, with the options of `add_reading`."""
    import gpuperf_widgets as gw

    if (name := example_name(files)) is not None:
        return gw.example(name)
    return gw.open_profile(files, rows=args.rows, decimal=args.decimal)


def load_joined(args: argparse.Namespace) -> xr.Dataset:
    """Open the command's files, and join any `--counters` to them."""
    import gpuperf_widgets as gw

    if not args.counters:
        return load(args.files, args)
    return gw.join(load_trace(args.files, args), load([args.counters], args))


def load_trace(files: Sequence[str], args: argparse.Namespace) -> xr.Dataset:
    """Open a trace for its times alone."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OnlyDurations)
        return load(files, args)
