"""`gpuperf convert`: any profiles as one saved profile."""

from __future__ import annotations

import argparse
import glob
import os
from collections.abc import Mapping
from pathlib import Path

import gpuperf_widgets as gw
from gpuperf_widgets.cli import arguments, printable
from gpuperf_widgets.metrics.defined.formula import parse_formula
from gpuperf_widgets.readers.inputs import inputs
from gpuperf_widgets.readers.saved.save import SAVED_PROFILE, require_zarr
from gpuperf_widgets.readers.streams.replacing import check_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    parser.add_argument(
        "-o", "--output", metavar="PATH", help="default for one FILE: its name with .gpuperf, here"
    )
    parser.add_argument(
        "--metrics", metavar="A,B", help="keep only these names, patterns or short keys"
    )
    parser.add_argument(
        "--no-counters",
        action="store_true",
        help="leave out samples, per-instance counts, code and source text",
    )
    arguments.add_definitions(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    require_zarr()
    own = arguments.definitions(args)
    example = arguments.example_name(args.files)
    output = Path(args.output or f"{example or _only_stem(args.files)}.gpuperf")
    if example is None:
        _refuse_an_input(args.files, output.expanduser())
        check_target(output, SAVED_PROFILE)
        metrics = _kept(args.metrics.split(","), own) if args.metrics else None
        ds = gw.open_profile(args.files, metrics=metrics, rows=args.rows, decimal=args.decimal)
    elif args.metrics:
        raise ValueError("--metrics applies to files, not to examples.")
    else:
        ds = gw.example(example)
    ds = arguments.defined(ds, own)
    gw.save(ds.drop_vars(["handle", "code_handle"]) if args.no_counters else ds, output)
    size = f"{ds.sizes['kernel']:,} × {ds.sizes['metric']:,} (rows × metrics)"
    print(printable(f"Wrote {output}: {size}, {output.expanduser().stat().st_size:,} bytes."))
    return 0


def _kept(patterns: list[str], own: Mapping[str, str | float]) -> list[str]:
    """List what to read: these patterns, and the terms of the formulas that are to be defined."""
    wanted = list(patterns)
    for name, value in own.items():
        wanted += parse_formula(name, value).terms if isinstance(value, str) else ()
    return [name for name in dict.fromkeys(wanted) if name not in own] or ["duration"]


def _only_stem(files: list[str]) -> str:
    """Return the name of the one file given, without its folder or ending."""
    if len(files) > 1 or (glob.has_magic(files[0]) and not os.path.exists(files[0])):
        raise ValueError("several files become one saved profile. Name it with -o PATH.")
    return Path(os.path.abspath(files[0])).stem


def _refuse_an_input(files: list[str], output: Path) -> None:
    """Raise if the output is among the inputs.

    A second run of `convert '*' -o all.gpuperf` would otherwise count every launch twice.
    """
    if not output.exists():
        return
    if any(isinstance(one.item, Path) and one.item.samefile(output) for one in inputs(files)):
        raise ValueError(f"{output} is also an input. Name another output with -o PATH.")
