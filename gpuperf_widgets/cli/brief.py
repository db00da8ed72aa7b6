"""`gpuperf brief`: all that matters about a profile on a page or two, in Markdown or JSON."""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import xarray as xr

from gpuperf_widgets.analysis.brief import brief_of, usual_level
from gpuperf_widgets.analysis.brief.details import Wishes
from gpuperf_widgets.analysis.brief.document import NOT_IN_JSON, Brief, with_texts
from gpuperf_widgets.analysis.brief.fitting import fitted
from gpuperf_widgets.analysis.brief.privacy import private, private_message, without_roots
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.analysis.levels import RANGES, level_of
from gpuperf_widgets.cli import arguments
from gpuperf_widgets.cli.brief_page import as_markdown
from gpuperf_widgets.cli.compare import comparison_by
from gpuperf_widgets.errors import ProfileWarning
from gpuperf_widgets.metrics.table.table import Table

#: A number in JSON keeps this many digits, unless it is whole.
_DIGITS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    add("--baseline", metavar="OTHER", help="an earlier profile: also say what has changed since")
    add(
        "--format",
        choices=tuple(_WRITERS),
        default="markdown",
        help="in either format the brief stays under 16,000 characters, and says what it left out "
        "(default: markdown)",
    )
    arguments.add_grouping(parser, "kernel_name, or operator for a PyTorch trace")
    add("--metrics", metavar="A,B", help="more metrics to give for each of the costliest rows")
    arguments.add_definitions(parser)
    add("--source", action="store_true", help="quote the hot lines' source text")
    add("--source-root", metavar="FOLDER", help="quote it, from here if the report has none")
    add("--paths", action="store_true", help="keep any folders and hosts in names and messages")
    arguments.add_counters(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    # Warnings belong in the brief, as its reader does not see the terminal.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ProfileWarning)
        ds = arguments.load_joined(args)
        baseline = arguments.load([args.baseline], args) if args.baseline else None
        brief, files = brief_for(args, ds, baseline)
    said = [str(one.message) for one in caught if issubclass(one.category, ProfileWarning)]
    if not args.paths:
        given = [*args.files, *filter(None, [args.baseline, args.counters])]
        said = [private_message(_without_folder(text, given), files) for text in said]
    print(written(replace(brief, warnings=[*said, *brief.warnings]), args.format))
    return 0


def brief_for(
    args: argparse.Namespace, ds: xr.Dataset, baseline: xr.Dataset | None = None
) -> tuple[Brief, dict[str, str]]:
    """Describe opened profiles as the flags say. Also return the new names of their files."""
    files: dict[str, str] = {}
    if not args.paths:
        ds, files = private(ds)
        if baseline is not None:
            baseline, earlier = private(baseline)
            files = earlier | files
    table = Table(ds)
    if args.by or args.depth is not None:
        level = level_of(table, arguments.grouping(args.by or RANGES), args.depth)
    else:
        level = usual_level(table)
    comparison = None if baseline is None else comparison_by(args, baseline, ds)
    brief = brief_of(level, _wishes(args), comparison)
    return brief if args.paths else _without_roots(brief), files


def _wishes(args: argparse.Namespace) -> Wishes:
    metrics = args.metrics.split(",") if args.metrics else []
    root = None if args.source_root is None else SourceRoot(args.source_root)
    return Wishes(metrics, args.source or root is not None, root)


def _without_roots(brief: Brief) -> Brief:
    """Catch the paths that came by another way than a name. Quoted source stays as it is."""
    lines = (line for row in brief.rows if row.details for line in row.details.hot_lines)
    quoted = {line.text for line in lines}
    return with_texts(brief, lambda text: text if text in quoted else without_roots(text))


def _without_folder(message: str, given: Sequence[str]) -> str:
    """Do not name a folder that was given, where a message starts with it."""
    for path in filter(os.path.isdir, given):
        if message.startswith(name := f"{os.path.basename(os.path.realpath(path))} "):
            return f"The folder {message.removeprefix(name)}"
    return message


def written(brief: Brief, form: str) -> str:
    """Write as much of a brief as fits."""

    def size(text: str) -> int:
        """Count bytes, which are no fewer than characters, and the newline that ends them."""
        return len(text.encode(sys.stdout.encoding or "utf-8", "backslashreplace")) + 1

    brief = replace(brief, warnings=list(dict.fromkeys(brief.warnings)))
    return fitted(brief, _WRITERS[form], size)


def _as_json(brief: Brief) -> str:
    # Indentation would take the room of a row's details.
    return json.dumps(_plain(brief), separators=(",", ":"), allow_nan=False)


def _plain(part: Any) -> Any:
    """Turn a part of a brief into what JSON can hold."""
    if isinstance(part, float):
        if not math.isfinite(part):
            return None
        return (
            int(part) if part.is_integer() and abs(part) < 2**53 else float(f"{part:.{_DIGITS}g}")
        )
    if isinstance(part, list):
        return list(map(_plain, part))
    if isinstance(part, dict):
        return {key: _plain(item) for key, item in part.items()}
    if is_dataclass(part):
        keys = (field.name for field in fields(part) if field.metadata != NOT_IN_JSON)
        return {key: _plain(getattr(part, key)) for key in keys}
    return part


_WRITERS = {"markdown": as_markdown, "json": _as_json}
