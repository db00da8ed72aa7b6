"""The GPUs of a traced profile, each over the whole trace or over a step."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.labels import plural, shorten
from gpuperf_widgets.analysis.time_breakdown.activity import Activity, activity_of
from gpuperf_widgets.analysis.time_breakdown.gaps import CAUSES
from gpuperf_widgets.analysis.time_breakdown.spans import Spans
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.metrics.work_log import TracedGpu, traced_gpus
from gpuperf_widgets.schema import WORK_LOG, Tool, source_name, tools_of

_NAMES_OFFERED = 8


@dataclass(frozen=True)
class GpuTime:
    """One GPU over a window. `device` is its label in the result, and `name` is for people."""

    device: int
    name: str
    traced: TracedGpu
    activity: Activity
    window: Spans

    @cached_property
    def time(self) -> dict[str, int]:
        """The ns that go to each activity."""
        return {name: self._length(spans) for name, spans in self.activity.counted.items()}

    @cached_property
    def hidden(self) -> dict[str, int]:
        """The ns for which communication, and copies, ran beside compute."""
        return {name: self._length(spans) for name, spans in self.activity.hidden.items()}

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """The gaps, as `Activity.gaps` gives them."""
        return self.activity.gaps(self.window)

    @cached_property
    def idle(self) -> dict[str, int]:
        """The idle ns of each cause."""
        return {cause: int(self.gaps[cause].sum()) for cause in CAUSES}

    def _length(self, spans: Spans) -> int:
        return int(spans.between(self.window.start, self.window.end).sum())


def idle_before(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the `time` and `count` of the gaps before each operator, with the most time first."""
    times = gaps.groupby("before", sort=False)["time"]
    totals = pd.DataFrame({"time": times.sum(), "count": times.size()})
    return totals.sort_values("time", ascending=False, kind="stable")


def is_whole_trace(ds: xr.Dataset) -> bool:
    """Whether every row is from a trace, and no launch on their GPUs has been left out."""
    if not ds.sizes["kernel"] or ds[WORK_LOG].values[0] is None:
        return False
    gpus = traced_gpus(ds)
    recorded = sum(gpu.log.launches[gpu.device] for gpu in gpus)
    return bool(gpus and recorded == ds["launches"].values.sum())


@once_per_table
def whole_trace_gpus(table: Table) -> list[GpuTime]:
    """List a whole trace's GPUs, each over all of its time. Any other profile has none."""
    return gpu_times(table.ds) if is_whole_trace(table.ds) else []


def range_counts(ds: xr.Dataset) -> dict[str, int]:
    """Return the steps and ranges in the order that they began, and how often each one ran."""
    counts: dict[str, int] = {}
    for log in dict.fromkeys(gpu.log for gpu in traced_gpus(ds)):
        sizes = log.ranges.groupby(["name", "process"], sort=False).size()
        for name, count in sizes.groupby("name", sort=False).max().items():
            counts[str(name)] = max(count, counts.get(str(name), 0))
    return counts


def ranges_with_work(ds: xr.Dataset) -> list[str]:
    """Name the ranges that launched some GPU work. The outermost, such as steps, come first."""
    outer: list[str] = []
    inner: list[str] = []
    for gpu in traced_gpus(ds):
        activity = activity_of(gpu.log, gpu.device)
        for process, ranges in gpu.log.ranges.groupby("process"):
            called = activity.calls_of(process)["called"].to_numpy()
            busy = ranges[called.searchsorted(ranges["start"]) < called.searchsorted(ranges["end"])]
            is_outer = busy["end"] > busy["end"].cummax().shift(fill_value=-1)
            outer.extend(busy["name"][is_outer])
            inner.extend(busy["name"][~is_outer])
    return list(dict.fromkeys(outer + inner))


def gpu_times(
    ds: xr.Dataset, within: str | None = None, occurrence: int | None = None
) -> list[GpuTime]:
    """List the GPUs that have work in the window, file by file."""
    gpus = traced_gpus(ds)
    if not gpus:
        raise ProfileError(f"{source_name(ds)} {_why_no_log(ds)}")
    _check_range(ds, within, occurrence)
    devices = [gpu.device for gpu in gpus]
    if len(set(devices)) < len(gpus):
        devices = list(range(len(gpus)))
    found = []
    for device, name, gpu in zip(devices, _names(gpus), gpus, strict=True):
        activity = activity_of(gpu.log, gpu.device)
        window = activity.whole
        if within is not None:
            window = activity.window_of(_chosen(gpu.log.ranges, within, occurrence))
        if window.length:
            found.append(GpuTime(device, name, gpu, activity, window))
    if not found:
        place = "" if within is None else f" that was launched in {shorten(within, 60)!r}"
        raise ProfileError(f"{source_name(ds)} has no GPU work{place}.")
    return found


def _why_no_log(ds: xr.Dataset) -> str:
    tools, is_untimed = tools_of(ds), np.isnan(ds["start"].values).all()
    if Tool.NSYS not in tools and Tool.TORCH not in tools:
        return (
            "has no timeline of a real run. Record one with the PyTorch profiler, "
            "or with: nsys profile --trace=cuda,nvtx ./your_program"
        )
    if (ds["kind"].values == "group").all() or (Tool.NSYS in tools and is_untimed):
        return "holds totals, and no timeline. Pass the trace itself, not a rollup or a summary."
    if is_untimed:
        return "has counters and no true times. Record it again without profiler_metrics."
    return (
        "does not hold all of the GPU's work. Record with nsys profile --trace=cuda,nvtx "
        "--cuda-graph-trace=node. If an earlier release saved this profile, open its export."
    )


def _check_range(ds: xr.Dataset, within: str | None, occurrence: int | None) -> None:
    if within is None:
        if occurrence is not None:
            raise ValueError("occurrence needs the name of a step or range as within")
        return
    counts = range_counts(ds)
    if within not in counts:
        names = [repr(shorten(name, 60)) for name in list(counts)[:_NAMES_OFFERED]]
        more = f" and {len(counts) - len(names):,} more" if len(counts) > len(names) else ""
        has = f"It has {', '.join(names)}{more}." if counts else "None was recorded."
        raise ProfileError(f"{source_name(ds)} has no step or range {within!r}. {has}")
    if occurrence is not None and not -counts[within] <= occurrence < counts[within]:
        raise ProfileError(
            f"{within!r} ran {plural(counts[within], 'time')} in {source_name(ds)}, so it has no "
            f"occurrence {occurrence}. The first is 0, and the last is -1."
        )


def _chosen(ranges: pd.DataFrame, within: str, occurrence: int | None) -> pd.DataFrame:
    named = ranges[ranges["name"] == within]
    if occurrence is None:
        return named
    places = named.groupby("process").cumcount(ascending=occurrence >= 0)
    return named[places == max(occurrence, -1 - occurrence)]


def _names(gpus: list[TracedGpu]) -> list[str]:
    """Name the GPUs by the first of these that tells them apart: number, rank, both, or file."""
    numbers = [f"GPU {gpu.device}" for gpu in gpus]
    ranks = [f"Rank {gpu.log.rank}" for gpu in gpus]
    schemes = [numbers] if len({gpu.source for gpu in gpus}) == 1 else []
    if all(gpu.log.rank >= 0 for gpu in gpus):
        schemes += [ranks, list(map(", ".join, zip(ranks, numbers, strict=True)))]
    by_file = [f"{gpu.source}, {number}" for gpu, number in zip(gpus, numbers, strict=True)]
    return next((names for names in schemes if len(set(names)) == len(gpus)), by_file)
