"""`gpuperf summary`: the findings and the rollup, as a table, CSV or JSON."""

from __future__ import annotations

import argparse
import json
import shutil
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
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
from gpuperf_widgets.analysis.levels import LAUNCHES, NAMES, RANGES, default_grouping
from gpuperf_widgets.analysis.overview import (
    costliest,
    covered_share,
    overview,
    profile_facts,
    trace_caution,
)
from gpuperf_widgets.analysis.summary.flat import (
    default_metrics,
    metric_label,
    spreadsheet_csv,
    summary_frame,
)
from gpuperf_widgets.analysis.time_breakdown import wording
from gpuperf_widgets.analysis.time_breakdown.gpus import GpuTime, gpu_times, is_whole_trace
from gpuperf_widgets.analysis.verdict.wording import unknown_limits, with_coverage
from gpuperf_widgets.cli import arguments, printable
from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Tool, source_name, tools_of

_FINDINGS_SHOWN, _NAME_WIDTH = 5, 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    arguments.add_grouping(parser, f"{NAMES}, or operator for a PyTorch trace")
    parser.add_argument(
        "--metrics", metavar="A,B", help="names or short keys (default: unit throughputs)"
    )
    parser.add_argument(
        "--skipna", action="store_true", help="where some kernels lack a metric, use the rest"
    )
    parser.add_argument("--format", choices=("table", "csv", "json"), default="table")
    arguments.add_definitions(parser)
    arguments.add_counters(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    table = Table(arguments.load_joined(args))
    metrics = args.metrics.split(",") if args.metrics else default_metrics(table)
    for name in metrics:
        required(table, name)
    by = arguments.grouping(args.by or (RANGES if args.depth else _default_grouping(table)))
    rolled = roll(table, by, depth=args.depth, skipna=args.skipna)
    for text in rolled.notes:
        warn(text)
    if caution := trace_caution(table, "--rows trace"):
        warn(caution)
    operators = Table(rolled.profile)
    frame = summary_frame(operators, metrics)
    if by == LAUNCHES:
        frame.insert(0, "kernel_name", operators.ds["kernel_name"].values)
    facts = Facts(operators)
    lines = overview(operators, facts.verdicts)
    if lines["throughput"].notna().any():
        frame["busiest"] = lines["busiest"].to_numpy()
        frame["limiter"] = lines["limiter"].to_numpy()
    details = map(with_coverage, lines["detail"], lines["covered"])
    limits = [" ".join(words).strip() for words in zip(lines["limiter"], details, strict=True)]
    if "limiter" not in frame:
        limits = lines["unrecorded"].tolist()
    if by in (LAUNCHES, NAMES):
        frame["label"] = operators.ds["label"].values
    if args.format == "csv":
        print(spreadsheet_csv(frame), end="")
        return 0
    findings = with_profile_findings(findings_from(facts), table, rolled.members.groups)
    if args.format == "json":
        print(_json(table, frame, findings))
    else:
        frame = _without_repeated_coverage(frame, operators)
        frame = frame.assign(name=_names(operators, by), limit_in_words=limits)
        if is_whole_trace(table.ds) and by != LAUNCHES:
            frame = frame.iloc[costliest(operators)]
        print(printable(_text(table, frame, findings)))
        if unknown := unknown_limits(facts.verdicts):
            print(f"\n{unknown}")
    return 0


def _without_repeated_coverage(frame: pd.DataFrame, operators: Table) -> pd.DataFrame:
    """Leave it to a joined row's limit to say how much of its time has counters."""
    if "limiter" not in frame:
        return frame
    columns = [f"{name}_coverage" for name in frame.attrs["units"]]
    share = operators.pace.share
    return frame.assign(
        **{n: frame[n].mask(np.isclose(frame[n], share), 1) for n in columns if n in frame}
    )


def _default_grouping(table: Table) -> str:
    return default_grouping(table) if tools_of(table.ds) == [Tool.TORCH] else NAMES


def _names(operators: Table, by: By) -> list[str]:
    ds = operators.ds
    return labels.launch_names(ds) if by == LAUNCHES else labels.short_names(ds, _NAME_WIDTH)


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
    if is_whole_trace(table.ds):
        whole["time_breakdown"] = list(map(_gpu_record, gpu_times(table.ds)))
    return json.dumps(whole, indent=2)


def _gpu_record(gpu: GpuTime) -> dict[str, Any]:
    named = {"name": gpu.name, "source": gpu.traced.source, "window_ns": gpu.window.length}
    return named | {"time_ns": gpu.time, "hidden_ns": gpu.hidden, "idle_ns": gpu.idle}


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return a dict for each line, with None for NaN, which JSON cannot hold."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _text(table: Table, frame: pd.DataFrame, findings: pd.DataFrame) -> str:
    simulated = ["SIMULATED"] if table.ds["simulated"].values.any() else []
    title = " · ".join([labels.profile_title(table.ds), *simulated, *profile_facts(table)])
    operators = _aligned(_operator_rows(frame))
    found = _findings_text(findings, frame["name"], least_to_lead(table))
    blocks = [title, *_breakdown_text(table), found, operators]
    return "\n\n".join(filter(None, [*blocks, labels.signs_in(operators)]))


def _breakdown_text(table: Table) -> list[str]:
    """Say where a trace's wall time goes, on each GPU if there are several, and what to do."""
    if not is_whole_trace(table.ds):
        return []
    gpus = gpu_times(table.ds)
    start, parts = wording.headline(gpus)
    rows = [["", "Window", *wording.ACTIVITY_NAMES.values(), ""]]
    for gpu in gpus:
        shares = map(labels.percent, wording.shares([gpu]).values())
        rows.append([labels.shorten(gpu.name), labels.duration(gpu.window.length), *shares, ""])
    step, command = wording.next_step(gpus, table)
    return [
        textwrap.fill(f"{start} {', '.join(parts)}.", _width()),
        _aligned(rows) if len(gpus) > 1 else "",
        step and f"{textwrap.fill(f'Next: {step}', _width())}\n  {command}".rstrip(),
    ]


def _width() -> int:
    return min(shutil.get_terminal_size((100, 24)).columns, 120)


def _findings_text(findings: pd.DataFrame, names: pd.Series[str], least: float) -> str:
    lines, shown = [], findings[~(findings["time_at_stake"] < least)].head(_FINDINGS_SHOWN)
    for finding in shown.to_dict("records"):
        name = names[finding["kernel"]] if finding["scope"] == ROW else "The whole profile"
        where = f" at {finding['location']}" if finding["location"] else ""
        text = (
            f"{labels.shorten(name, _NAME_WIDTH)} [{finding['code']}{where}]: {finding['summary']}"
        )
        lines += textwrap.wrap(text, _width(), initial_indent="* ", subsequent_indent="  ")
    if (more := len(findings) - len(shown)) > 0:
        lines.append(f"  ({more:,} more, and the advice, with --format json)")
    return "\n".join(lines)


def _operator_rows(frame: pd.DataFrame) -> list[list[str]]:
    """Return the cells of the table, with its header first."""
    units, heading = frame.attrs["units"], "Limit" if "limiter" in frame else ""
    rows = [["Operator", "Launches", "Time", "Share", *map(metric_label, units), heading]]
    for line in frame.to_dict("records"):
        cells = [labels.short_path(line["name"], _NAME_WIDTH), f"{line['launches']:,}"]
        cells += [labels.marked_duration(line), labels.percent(line["time_pct"])]
        cells += [labels.marked_quantity(line, metric, unit) for metric, unit in units.items()]
        rows.append([*cells, line["limit_in_words"]])
    return rows


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay cells out in columns. The first and the last are set to the left, the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *middle, last in rows:
        cells = [first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
