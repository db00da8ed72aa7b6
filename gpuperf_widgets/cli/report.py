"""`gpuperf report`: one HTML file to send to a colleague."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from gpuperf_widgets.cli import arguments, printable

if TYPE_CHECKING:
    from gpuperf_widgets.aggregation.grouping import By


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.html")
    arguments.add_grouping(parser, "a PyTorch trace's operator, else nvtx, else kernel_name")
    parser.add_argument("--baseline", metavar="OTHER", help="an earlier profile to compare with")
    parser.add_argument(
        "--source-text", action="store_true", help="include the text of the hottest source lines"
    )
    parser.add_argument(
        "--source-root", metavar="FOLDER", help="where to find sources that the profile lacks"
    )
    arguments.add_definitions(parser)
    arguments.add_counters(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    from gpuperf_widgets.export.report import HTML_REPORT, report
    from gpuperf_widgets.readers.streams.replacing import check_target

    inputs = filter(None, [*args.files, args.baseline, args.counters])
    if any(_same_file(given, args.output) for given in inputs):
        raise ValueError(f"{args.output} is an input, and the report would replace it.")
    check_target(args.output, HTML_REPORT)
    ds = arguments.load_joined(args)
    baseline = arguments.load([args.baseline], args) if args.baseline else None
    by: By = arguments.grouping(args.by) if args.by else None
    if args.by == "all":
        # `report` takes None to mean its own choice, so this is a pattern that every name matches.
        by = {"(all)": ""}
    written = report(
        ds,
        args.output,
        by=by,
        depth=args.depth,
        baseline=baseline,
        source_text=args.source_text,
        source_root=args.source_root,
    )
    print(printable(f"Wrote {written} ({written.stat().st_size / 1e6:.1f} MB)"))
    return 0


def _same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
