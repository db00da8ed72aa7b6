"""`gpuperf summary`: the findings and the summary as text, or the rollup as CSV or JSON."""

from __future__ import annotations

import argparse
import json
import shutil
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.aggregation.rollup import roll
from gpuperf_widgets.analysis import labels
from gpuperf_widgets.analysis.findings import (
    ROW,
    findings_from,
    least_to_lead,
    with_profile_findings,
)
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.levels import LAUNCHES, NAMES, RANGES
from gpuperf_widgets.analysis.overview import (
    costliest,
    covered_share,
    overview,
    profile_facts,
    trace_caution,
)
from gpuperf_widgets.analysis.summary import telling_grouping, usual_grouping
from gpuperf_widgets.analysis.summary.flat import (
    default_metrics,
    spreadsheet_csv,
    summary_frame,
)
from gpuperf_widgets.analysis.summary.lines import Summary, summary_from
from gpuperf_widgets.analysis.summary.wording import Cell
from gpuperf_widgets.analysis.time_breakdown import wording
from gpuperf_widgets.analysis.time_breakdown.gpus import GpuTime, whole_trace_gpus
from gpuperf_widgets.analysis.verdict.wording import unknown_limits
from gpuperf_widgets.cli import arguments, printable
from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.catalog.names import FLOPS
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.summary.sheet import sheet_of
from gpuperf_widgets.plots.summary.text import aligned, table_text
from gpuperf_widgets.schema import source_name

_FINDINGS_SHOWN, _NAME_WIDTH = 5, 40
#: How many characters a table may take when it does not go to a terminal.
_PIPED_WIDTH = 180


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    arguments.add_grouping(parser, f"{NAMES}, or operator for a PyTorch trace")
    parser.add_argument(
        "--metrics",
        metavar="A,B",
        help="further columns, by name or short key, such as sm,l2,occupancy (default: your own "
        "metrics, and in CSV and JSON the unit throughputs)",
    )
    parser.add_argument(
        "--skipna", action="store_true", help="where some kernels lack a metric, use the rest"
    )
    parser.add_argument(
        "--format",
        choices=("table", "csv", "json"),
        default="table",
        help="the table has the costliest rows first, and fits the terminal. CSV and JSON are in "
        "launch order (default: table)",
    )
    arguments.add_counters(parser)
    arguments.add_definitions(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    table = Table(arguments.load_joined(args))
    metrics = args.metrics.split(",") if args.metrics else []
    for name in metrics:
        required(table, name)
    by = _grouping(table, args)
    rolled = roll(table, by, depth=args.depth, skipna=args.skipna)
    for text in rolled.notes:
        warn(text)
    if caution := trace_caution(table, "--rows trace"):
        warn(caution)
    facts, way = Facts(Table(rolled.profile)), by if isinstance(by, str) else ""
    if args.format == "csv":
        print(spreadsheet_csv(_flat(table, facts, metrics, way)), end="")
        return 0
    own = findings_from(facts)
    findings = with_profile_findings(own, table, rolled.members.groups)
    if args.format == "json":
        print(_json(table, _flat(table, facts, metrics, way), findings))
        return 0
    summary = summary_from(facts, own, metrics or _metrics_to_print(table, facts))
    if way == LAUNCHES:
        names = labels.launch_names(facts.table.ds)
        summary = replace(summary, remarks=summary.remarks.assign(name=names), noun="launch")
    print(printable(_text(table, summary.take(costliest(facts.table)), findings)))
    if unknown := unknown_limits(facts.verdicts):
        print(f"\n{unknown}")
    return 0


def _grouping(table: Table, args: argparse.Namespace) -> By:
    if args.by or args.depth:
        return arguments.grouping(args.by or RANGES)
    # Programs read the rows of CSV and JSON, so those are never refined.
    return telling_grouping(table) if args.format == "table" else usual_grouping(table)


def _metrics_to_print(table: Table, facts: Facts) -> list[str]:
    """Choose the user's own metrics and, if no unit's throughput was measured, what else was."""
    if facts.verdicts.figure.known.any():
        return list(table.definitions)
    if not table[FLOPS].empty:
        return [FLOPS, *table.definitions]
    usual = default_metrics(table)
    return [name for name in usual if name in table.definitions or not facts.table[name].empty]


def _flat(table: Table, facts: Facts, metrics: list[str], by: str) -> pd.DataFrame:
    """Return the lines of CSV and JSON, in the order of their first launches."""
    operators = facts.table
    frame = summary_frame(operators, metrics or default_metrics(table))
    if by == LAUNCHES:
        frame.insert(0, "kernel_name", operators.ds["kernel_name"].values)
    lines = overview(operators, facts.verdicts)
    if lines["throughput"].notna().any():
        frame["busiest"] = lines["busiest"].to_numpy()
        frame["limiter"] = lines["limiter"].to_numpy()
    if by in (LAUNCHES, NAMES):
        frame["label"] = operators.ds["label"].values
    return frame


def _json(table: Table, frame: pd.DataFrame, findings: pd.DataFrame) -> str:
    whole: dict[str, Any] = {
        "source": source_name(table.ds),
        "simulated": bool(table.ds["simulated"].values.any()),
        "units": frame.attrs["units"],
        "operators": _records(frame.reset_index()),
        "findings": _records(findings.drop(columns="located_by")),
    }
    if table.pace.applies:
        whole["time_with_counters_pct"] = covered_share(table)
    if gpus := whole_trace_gpus(table):
        whole["time_breakdown"] = list(map(_gpu_record, gpus))
    return json.dumps(whole, indent=2)


def _gpu_record(gpu: GpuTime) -> dict[str, Any]:
    named = {"name": gpu.name, "source": gpu.traced.source, "window_ns": gpu.window.length}
    return named | {"time_ns": gpu.time, "hidden_ns": gpu.hidden, "idle_ns": gpu.idle}


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return a dict for each line, with None for NaN, which JSON cannot hold."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _text(table: Table, summary: Summary, findings: pd.DataFrame) -> str:
    simulated = ["SIMULATED"] if table.ds["simulated"].values.any() else []
    title = " · ".join([labels.profile_title(table.ds), *simulated, *profile_facts(table)])
    sheet = sheet_of(summary, list(summary.units), _NAME_WIDTH)
    names = dict(zip(summary.values.index, sheet.columns[0].cells, strict=True))
    found = _findings_text(findings, names, least_to_lead(table))
    operators = table_text(sheet, shutil.get_terminal_size((_PIPED_WIDTH, 24)).columns)
    # A trace's breakdown has said what to collect next.
    notes = [labels.signs_in(operators)] if whole_trace_gpus(table) else sheet.notes
    blocks = [title, *_breakdown_text(table), found, operators, "\n".join(notes)]
    return "\n\n".join(filter(None, blocks))


def _breakdown_text(table: Table) -> list[str]:
    """Say where a trace's wall time goes, on each GPU if there are several, and what to do."""
    if not (gpus := whole_trace_gpus(table)):
        return []
    start, parts = wording.headline(gpus)
    rows = [["", "Window", *wording.ACTIVITY_NAMES.values()]]
    for gpu in gpus:
        shares = map(labels.percent, wording.shares([gpu]).values())
        rows.append([labels.shorten(gpu.name), labels.duration(gpu.window.length), *shares])
    step, command = wording.next_step(table)
    return [
        textwrap.fill(f"{start} {', '.join(parts)}.", _width()),
        aligned(rows, "l" + "r" * (len(rows[0]) - 1)) if len(gpus) > 1 else "",
        step and f"{textwrap.fill(f'Next: {step}', _width())}\n  {command}".rstrip(),
    ]


def _width() -> int:
    return min(shutil.get_terminal_size((100, 24)).columns, 120)


def _findings_text(findings: pd.DataFrame, names: Mapping[Any, Cell], least: float) -> str:
    lines, shown = [], findings[~(findings["time_at_stake"] < least)].head(_FINDINGS_SHOWN)
    for finding in shown.to_dict("records"):
        name = names[finding["kernel"]].text if finding["scope"] == ROW else "The whole profile"
        where = f" at {finding['location']}" if finding["location"] else ""
        text = (
            f"{labels.shorten(name, _NAME_WIDTH)} [{finding['code']}{where}]: {finding['summary']}"
        )
        lines += textwrap.wrap(text, _width(), initial_indent="* ", subsequent_indent="  ")
    if (more := len(findings) - len(shown)) > 0:
        lines.append(f"  ({more:,} more, and the advice, with --format json)")
    return "\n".join(lines)
