"""One line for each kernel or operator: its time, its share, and what limits it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from gpuperf_widgets.aggregation.grouping import By, contained, group_rows
from gpuperf_widgets.analysis.labels import duration, partial_coverage, percent, plural, row_names
from gpuperf_widgets.analysis.occupancy import ONE_SAMPLE
from gpuperf_widgets.analysis.results import Texts
from gpuperf_widgets.analysis.thresholds import IDLE
from gpuperf_widgets.analysis.verdict import Verdicts, verdicts_of
from gpuperf_widgets.analysis.verdict.wording import limiter_detail, limiter_name
from gpuperf_widgets.metrics.catalog.names import PROFILED_DURATION
from gpuperf_widgets.metrics.counts.over_instances import DURATION_COUNTER
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import recorder
from gpuperf_widgets.metrics.operators.ranges import plain_paths
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.metrics.table.pace import COUNTERS_SOURCE
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import QUALITIES, Floats, Ints, Tool, objects

#: What is counted in a profile whose rows are of each kind.
_COUNTED = {
    "kernel": "launch",
    "group": "launch",
    "range": "range",
    "frame": "frame",
    "trace": "trace",
}
#: What a group is called if it was formed by one of these coordinates.
_GROUPED = {"category": "category", "shapes": "input shape", "module": "module"}
_UNRECORDED = {
    "operator": "no operator was recorded",
    "shapes": "no shapes were recorded",
    "module": "no module was recorded",
}
_JOINED = (
    "Times and rates of work are the trace's. The other figures were measured on launches that ran "
    "alone with cold caches, so a rate can pass its peak."
)


def is_rolled_up(table: Table) -> bool:
    """Whether every row is a group of launches."""
    return bool((table.ds["kind"].values == "group").all())


def row_noun(table: Table) -> str:
    """Say what one row of a profile is, such as `launch` or `operator`."""
    ds = table.ds
    if not is_rolled_up(table):
        return _COUNTED[ds["kind"].values[0]]
    keys = ds["kernel"].values
    matching = (noun for name, noun in _GROUPED.items() if _are_keys(keys, ds[name].values))
    return next(matching, "operator")


def group_noun(by: By) -> str:
    """Say what a group is called if it was formed by `by`."""
    return _GROUPED.get(by, "operator") if isinstance(by, str) else "operator"


def _are_keys(keys: Texts, values: Texts) -> bool:
    """Whether these groups were formed by a coordinate with these values."""
    known = values != ""
    return bool(known.any() and (keys[known] == values[known]).all())


def total_time(table: Table) -> float:
    """Return the ns that the rows take together, counting none that lies inside another."""
    times = table.cycles.duration
    outer = times.known & ~contained(table.ds, group_rows(table.ds))
    return float(times.value[outer].sum()) if outer.any() else np.nan


def time_shares(table: Table) -> Floats:
    """Return each row's percentage of the total time."""
    return 100 * ratio(table.cycles.duration.value, total_time(table))


def covered_share(table: Table) -> float:
    """Return the percentage of a joined profile's time that has counters."""
    covered = np.nansum(table.cycles.duration.value * table.pace.share)
    return 100 * float(ratio(covered, total_time(table)))


def has_counters(table: Table) -> bool:
    """Whether the hardware counted anything but the time."""
    parsed = (name for family in table.families.values() for name in family)
    return any(name.is_hardware and name.counter != DURATION_COUNTER for name in parsed)


def trace_caution(table: Table, option: str = 'rows="trace"') -> str:
    """Say what joined launches, or those from Nsight Systems, cannot show. Else return "".

    `option` is how the reader would ask for the whole capture.
    """
    ds = table.ds
    if table.pace.applies:
        return _JOINED + _both_times(table)
    if recorder(table) != Tool.NSYS or "trace" in ds["kind"].values or not has_counters(table):
        return ""
    whole = f"Samples between launches show only in the whole capture: open it with {option}."
    if (table.cycles.duration.value / ds["launches"].values < ONE_SAMPLE).any():
        return f"A launch shorter than a sample shares its figures with its neighbours. {whole}"
    return whole


def _both_times(table: Table) -> str:
    """Say how long a joined profile's launches took under ncu, beside their traced time."""
    profiled, traced = table.literal(PROFILED_DURATION), table.pace.covered
    if not (both := profiled.known & traced.known).any():
        return ""
    there, here = (duration(times.value[both].sum()) for times in (profiled, traced))
    return f" What takes {here} in the trace takes {there} under ncu."


def _unrecorded(table: Table) -> Texts:
    """Say why a group is left over, if the groups are by something that it has no record of."""
    ds, keys = table.ds, table.ds["kernel"].values
    for name, words in _UNRECORDED.items():
        if is_rolled_up(table) and _are_keys(keys, ds[name].values):
            return np.where(ds[name].values == "", words, "")
    return np.full(table.size, "")


def costliest(table: Table, count: int | None = None) -> Ints:
    """Return the rows that take longest, longest first. Failed launches come last."""
    times = np.nan_to_num(table.cycles.duration.value, nan=0.0) - table.failed
    return np.argsort(-times, kind="stable")[:count]


def overview(table: Table, verdicts: Verdicts | None = None) -> pd.DataFrame:
    """Return a line for each row, in the profile's order. Pass any `verdicts` that are at hand.

    `limiter` and `detail` word the row's verdict, and `busiest` labels the busiest part of its
    `unit` unless that is idle. `throughput` and `quality` are that unit's. `covered` is the
    percentage of the row's time that has counters, which only `join` makes less than 100.
    """
    return pd.DataFrame(overview_columns(table, verdicts or verdicts_of(table)))


def overview_columns(table: Table, verdicts: Verdicts) -> dict[str, Any]:
    """Return the same as plain columns."""
    ds = table.ds
    state, unit, figure = verdicts.state, verdicts.unit, verdicts.figure.column
    details = map(limiter_detail, state, verdicts.certainty, unit, verdicts.part, figure.value)
    return {
        "name": objects(row_names(ds)),
        "unrecorded": _unrecorded(table),
        "nvtx": plain_paths(ds["nvtx"].values),
        **{name: ds[name].values for name in ("operator", "shapes", "category", "module")},
        "launches": ds["launches"].values,
        "duration": table.cycles.duration.value,
        "duration_quality": objects(QUALITIES)[table.cycles.duration.quality],
        "share": time_shares(table),
        "failed": table.failed & ~table.vacant,
        "limiter": objects(map(limiter_name, state, unit)),
        "detail": objects(details),
        "covered": 100 * table.pace.share,
        "unit": unit,
        "busiest": np.where(figure.value >= IDLE, objects(map(str, verdicts.labels)), ""),
        "throughput": figure.value,
        "quality": verdicts.quality,
    }


def _timed_share(table: Table) -> float:
    """Return the fraction of the launches that have a time. Failed rows are told of apart."""
    launches = table.ds["launches"].values * ~table.failed
    return float(ratio(launches @ marks(table.cycles.duration)["coverage"][1], launches.sum()))


def profile_facts(table: Table) -> list[str]:
    """List the GPUs, the number of launches and their time."""
    ds = table.ds
    models = dict.fromkeys(zip(ds["gpu"].values, ds["cc"].values, strict=True))
    gpus = [gpu or f"compute capability {cc}" for gpu, cc in models if gpu or cc]
    facts = [", ".join(gpus[:3])] if gpus else []
    kind = ds["kind"].values[0]
    count = ds["launches"].values.sum() if kind in ("kernel", "group") else table.size
    facts.append(plural(int(count), _COUNTED[kind]))
    # Several GPUs are traced at the same time, so their times do not add up.
    if (time := total_time(table)) > 0 and (kind != "trace" or count == 1):
        facts.append(f"{duration(time)} {partial_coverage(_timed_share(table), False)}".rstrip())
    if table.pace.applies:
        lender = ds.attrs.get(COUNTERS_SOURCE)
        covered = percent(covered_share(table))
        facts.append(f"{covered} of the time has counters" + (f", from {lender}" if lender else ""))
    if failed := int((table.failed & ~table.vacant).sum()):
        facts.append(f"{failed:,} failed")
    return facts
