"""`gpuperf metrics`: a profile's metrics that match some words."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
import textwrap

import pandas as pd

from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.cli import arguments, printable
from gpuperf_widgets.metrics.search.find_metrics import find_metrics
from gpuperf_widgets.schema import source_name

#: The exit status when nothing matches, as `grep` has it.
_NO_MATCH = 1
_USUAL_TOP = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=arguments.FILE_HELP)
    words = parser.add_argument(
        "words",
        nargs="+",  # With "*", Python 3.11 refuses words that follow an option.
        default=[],
        metavar="WORDS",
        help="plain words, part of a name, or a label that ncu prints (default: every metric); "
        "the exit status is 1 if nothing matches",
    )
    words.required = False
    parser.add_argument(
        "--top",
        type=int,
        metavar="N",
        help=f"print the N best matches (default: {_USUAL_TOP} in a table of matches, else all)",
    )
    parser.add_argument("--format", choices=("table", "csv", "json"), default="table")
    arguments.add_definitions(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    if args.top is not None and args.top < 1:
        raise ValueError(f"--top must be at least 1, not {args.top}")
    ds, text = arguments.load([args.file], args), " ".join(args.words)
    found = find_metrics(ds, text)
    is_for_reading = args.format == "table" and bool(text.strip())
    shown = found.iloc[: args.top or (_USUAL_TOP if is_for_reading else None)]
    if args.format == "csv":
        from gpuperf_widgets.analysis.summary.flat import spreadsheet_csv  # slow to import

        print(spreadsheet_csv(shown, index=False), end="")
    elif args.format == "json":
        print(json.dumps(shown.to_dict("records"), indent=2))
    elif len(found):
        print(printable(_text(shown, len(found))))
    if len(found):
        return 0
    complaint = f"gpuperf: no metric of {source_name(ds)} matches {text!r}."
    print(printable(complaint), file=sys.stderr)
    return _NO_MATCH


def _text(shown: pd.DataFrame, count: int) -> str:
    """Write each name on a line of its own, to be copied whole, with its description under it."""
    width, lines = min(shutil.get_terminal_size().columns, 100), []
    for name, unit, description in shown.to_numpy():
        lines.append(f"{name}  [{unit}]" if unit else name)
        lines += textwrap.wrap(description, width, initial_indent="    ", subsequent_indent="    ")
    if count > len(shown):
        lines += ["", f"{len(shown)} of {plural(count, 'metric')}. --top {count} prints them all."]
    return "\n".join(lines)
