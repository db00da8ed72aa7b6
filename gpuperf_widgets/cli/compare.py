"""`gpuperf compare`: what changed between two profiles, and an exit status for a CI job."""

from __future__ import annotations

import argparse
import json
import math
import sys
from contextlib import suppress
from typing import Any

import xarray as xr

from gpuperf_widgets.aggregation.grouping import group_rows
from gpuperf_widgets.analysis.compare import comparison_of, gate_wording, wording
from gpuperf_widgets.analysis.compare.conditions import Condition, parse_condition
from gpuperf_widgets.analysis.compare.gates import Check, Outcome, all_passed, judge
from gpuperf_widgets.analysis.compare.pairing import ALL
from gpuperf_widgets.analysis.compare.runs import Comparison
from gpuperf_widgets.analysis.levels import RANGES
from gpuperf_widgets.cli import BAD_INPUT, arguments, printable
from gpuperf_widgets.cli.compare_page import Gates, as_markdown, as_text
from gpuperf_widgets.errors import warn
from gpuperf_widgets.schema import QUALITIES, objects

#: The exit status when time or a metric is past its limit.
SLOWER = 1
_STATUSES = {True: 0, False: SLOWER, None: BAD_INPUT}
_FAIL_IF_HELP = (
    "exit with 1 if a metric is past a limit in any pair, and with 2 if that cannot be told. "
    "A limit with a sign is a change: 'dram_bytes>+5%%', 'occupancy<-10%%'. Any other is a value "
    "after: 'l2_hit_rate<80%%', 'duration>2ms'. Keep the quotes. May be repeated"
)
# The fields of the JSON, each with the variable of the comparison that it holds.
_PAIR_FIELDS = {
    "name": "kernel",
    "duration_ns": "duration",
    "paired_by": "paired_by",
    "speedup": "speedup",
    "cycle_speedup": "cycle_speedup",
    "launch_speedup": "launch_speedup",
    "launches": "launches",
    "limiter": "limiter",
}
_UNPAIRED_FIELDS = {
    "name": "unpaired",
    "side": "unpaired_side",
    "launches": "unpaired_launches",
    "duration_ns": "unpaired_duration",
}


def _percentage(text: str) -> float:
    # Without the sign, 0.05 could be meant as 5 %.
    with suppress(ValueError):
        if text.endswith("%") and 0 <= (limit := float(text[:-1])) < math.inf:
            return limit
    raise argparse.ArgumentTypeError(f"expected a percentage such as 5%, not {text!r}")


def _condition(text: str) -> Condition:
    try:
        return parse_condition(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(printable(error)) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", help=arguments.FILE_HELP)
    parser.add_argument("after", help="another")
    parser.add_argument(
        "--by",
        metavar="KEY",
        help="nvtx, name, order, all, or coordinates joined by commas (default: nvtx, then name, "
        "then order)",
    )
    parser.add_argument("--depth", type=int, metavar="N", help="pair by this many NVTX levels")
    parser.add_argument(
        "--fail-slower-than",
        type=_percentage,
        metavar="N%",
        help="exit with 1 if time grew by more than this, and with 2 if that cannot be told",
    )
    parser.add_argument("--each", action="store_true", help="hold every pair to that limit too")
    parser.add_argument(
        "--fail-if",
        type=_condition,
        action="append",
        default=[],
        metavar="CONDITION",
        help=_FAIL_IF_HELP,
    )
    # Scripts may rely on these abbreviations, which `--fail-if` would make ambiguous.
    short = ("--fa", "--fai", "--fail", "--fail-")
    parser.add_argument(*short, dest="fail_slower_than", type=_percentage, help=argparse.SUPPRESS)
    parser.add_argument("--format", choices=tuple(_WRITERS), default="table")
    arguments.add_definitions(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    limit = args.fail_slower_than
    if args.each and limit is None:
        raise ValueError("--each needs --fail-slower-than")
    before, after = arguments.load([args.before], args), arguments.load([args.after], args)
    comparison = comparison_by(args, before, after)
    result = comparison.result
    for note in result.attrs["warnings"]:
        warn(note)
    on_time = None if limit is None else wording.gate(result, limit, each=args.each)
    on_metrics = [judge(comparison, condition) for condition in args.fail_if]
    passed = all_passed([gate.passed for gate in (on_time, *on_metrics) if gate is not None])
    status = _STATUSES[passed]
    text = _WRITERS[args.format](result, Gates(on_time, limit, on_metrics, passed))
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # A reader that stops early must not turn a failure into a pass.
        if not status:
            raise
        sys.stdout = None
    return status


def comparison_by(args: argparse.Namespace, before: xr.Dataset, after: xr.Dataset) -> Comparison:
    """Pair two profiles as the flags `--by` and `--depth` say."""
    by = arguments.grouping(args.by) if args.by and args.by != ALL else args.by
    if args.depth is None:
        return comparison_of(before, after, by=by)
    before, after = _to_depth(before, args.depth), _to_depth(after, args.depth)
    return comparison_of(before, after, by=by or RANGES)


def _to_depth(ds: xr.Dataset, depth: int) -> xr.Dataset:
    """Shorten the NVTX paths. A rollup would do that too, but would hide failed launches."""
    groups = group_rows(ds, RANGES, depth)
    return ds.assign_coords(nvtx=("kernel", objects(groups.labels)[groups.codes]))


def _json(result: xr.Dataset, gates: Gates) -> str:
    pairs = _records(result, _PAIR_FIELDS)
    for pair, names in zip(pairs, result["evidence"].values, strict=True):
        pair["evidence"] = list(filter(None, names))
    whole = {
        "source": _plain(result["source"]),
        "simulated": _plain(result["simulated"]),
        "headline": wording.headline(result),
        "total_ns": _plain(result["total"]),
        "pairs": pairs,
        "unpaired": _records(result, _UNPAIRED_FIELDS),
        "warnings": result.attrs["warnings"],
        "gate": None if gates.on_time is None else gates.on_time._asdict(),
    }
    if gates.on_metrics:
        whole["fail_if"] = [_outcome_record(outcome, result) for outcome in gates.on_metrics]
        whole["passed"] = gates.passed
    return json.dumps(whole, indent=2)


def _outcome_record(outcome: Outcome, result: xr.Dataset) -> dict[str, Any]:
    reason = f"{gate_wording.reason(outcome, result)} {gate_wording.command(outcome)}"
    return {
        "condition": outcome.condition.text,
        "metric": outcome.condition.metric,
        "unit": outcome.unit,
        "passed": outcome.passed,
        "reason": reason.rstrip(),
        "checks": list(map(_check_record, outcome.checks)),
    }


def _check_record(check: Check) -> dict[str, Any]:
    figures = {"before": check.before.value, "after": check.after.value, "change_pct": check.change}
    return {
        "name": check.name,
        "scope": check.scope,
        **{key: value if math.isfinite(value) else None for key, value in figures.items()},
        "quality": [QUALITIES[check.before.quality], QUALITIES[check.after.quality]],
        "passed": check.passed,
        "doubt": check.doubt,
    }


def _records(result: xr.Dataset, fields: dict[str, str]) -> list[dict[str, Any]]:
    columns = [_plain(result[variable]) for variable in fields.values()]
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(variable: xr.DataArray) -> Any:
    """Return a variable as lists, with None for NaN, which JSON cannot hold."""
    cells = variable.values.astype(object)
    cells[variable.isnull().values] = None
    return cells.tolist()


_WRITERS = {"table": as_text, "json": _json, "markdown": as_markdown}
