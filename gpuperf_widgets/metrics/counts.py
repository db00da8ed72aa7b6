"""`from_counters`: a profile from raw counts."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.column import Column, ratio
from gpuperf_widgets.metrics.count_input import standard_counts
from gpuperf_widgets.metrics.instances import PEAK, is_raw, over_instances, peaks_of, table_of
from gpuperf_widgets.metrics.names import BASES, DURATION, ROLLUPS, is_count, parse
from gpuperf_widgets.metrics.table import Peaks, Table
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.schema import (
    APPROXIMATE,
    EXACT,
    LOWER_BOUND,
    ROW_DEFAULTS,
    Floats,
    Handle,
    make_counters,
    make_profile,
)


@dataclass(frozen=True)
class HeldCounters(Handle):
    """Counters that are in memory. Two handles are equal if the counts are."""

    digest: str
    counters: xr.Dataset = field(compare=False, repr=False)

    @classmethod
    def of(cls, counters: xr.Dataset) -> HeldCounters:
        digest = hashlib.blake2b(digest_size=12)
        for name, variable in counters.variables.items():
            digest.update(f"{name}{variable.shape}{variable.attrs}".encode())
            digest.update(np.ascontiguousarray(variable.values).tobytes())
        return cls(digest.hexdigest(), counters)

    def load(self) -> xr.Dataset:
        return self.counters.copy(deep=True)


def from_counters(counts: xr.Dataset | pd.DataFrame, *, peaks: Peaks | None = None) -> xr.Dataset:
    """Build a profile from raw counts.

    Instances are reduced to sum, avg, min and max. Each counter's rates and percentages use the
    cycles of its own pass, and a counter collected in several passes enters as their mean.

    Parameters
    ----------
    counts
        One variable per counter (``sm__inst_executed``, ``sm__cycles_elapsed``, ...) over any of
        `kernel`, `instance`, `replay_pass` and `time`, NaN where it was not collected. Or the
        same as a tidy table with `counter` and `value` columns. The duration is the counter
        ``gpu__time_duration``, else the coordinate `duration`, else the total of the
        coordinate `interval`, all in ns.
    peaks
        Peak per instance and cycle, by counter. A variable may instead carry its peak in the
        attribute ``peak_sustained``, as those that `counters` returns do.

    Raises
    ------
    ProfileError
        If the counts are not numbers, or their shapes do not fit together.

    Examples
    --------
    >>> import gpuperf_widgets as gw, xarray as xr
    >>> counts = xr.Dataset({"sm__inst_executed": ("instance", [300, 100]),
    ...                      "sm__cycles_elapsed": ("instance", [100, 100])})
    >>> ds = gw.from_counters(counts, peaks={"sm__inst_executed": 4})
    >>> gw.metric(ds, "sm__inst_executed.avg.pct_of_peak_sustained_elapsed").item()
    50.0
    """
    counts = standard_counts(counts)
    peaks, launches = peaks_of(counts, peaks), counts.sizes["kernel"]
    passes = _by_pass(counts, peaks)
    columns = _metrics(passes, [str(name) for name in counts.data_vars], launches)
    names = sorted(columns)
    rows: dict[str, Any] = {
        name: np.broadcast_to(counts[name].values, launches).copy()
        for name in ROW_DEFAULTS
        if name in counts.coords
    }
    rows["handle"] = list(_handles(counts, passes.peek(DURATION).reshape(launches, -1), peaks))
    return make_profile(
        np.stack([columns[name].value for name in names], axis=1),
        names,
        [unit_of(name) for name in names],
        quality=np.stack([columns[name].quality for name in names], axis=1),
        **rows,
    )


def _by_pass(counts: xr.Dataset, peaks: Peaks) -> Table:
    """Reduce over time and instances, to a Table with a row for each launch and pass."""
    inside, sampled = counts["inside"].values[:, None], counts["sampled"].values[:, None]
    values: dict[str, Floats] = {}
    quality = {}
    for key, variable in counts.data_vars.variables.items():
        name, present = str(key), np.isfinite(variable.values) & (inside > 0)
        samples, collected = np.where(present, variable.values, 0.0), present.any(axis=-1)
        if is_count(name) and (is_raw(name) or parse(name).is_hardware):
            totals = np.where(collected, samples.sum(axis=-1), np.nan)
        else:
            totals = ratio((samples * inside).sum(axis=-1), (present * inside).sum(axis=-1))
        reduced = over_instances(name, np.moveaxis(totals, 1, 0))
        values |= reduced
        if is_raw(name) and DURATION not in reduced:
            gaps = (collected & (sampled & (inside > 0) & ~present).any(axis=-1)).any(axis=1)
            quality |= dict.fromkeys(reduced, np.where(gaps, LOWER_BOUND, EXACT))
    recorded = values.get(DURATION, np.nan)
    values[DURATION] = np.where(np.isfinite(recorded), recorded, counts["duration"].values)
    return table_of(values, peaks, quality=quality)


def _mean_of_passes(column: Column, launches: int) -> Column:
    known = column.known.reshape(launches, -1)
    value = ratio(np.where(known, column.value.reshape(known.shape), 0).sum(1), known.sum(1))
    marks = np.where(known, column.quality.reshape(known.shape), EXACT)
    worst = marks.max(axis=1)
    mixed = ((marks != EXACT) & (marks != worst[:, None])).any(axis=1)
    quality = np.where(mixed, APPROXIMATE, worst).astype(np.uint8)
    return Column(value, quality, np.ones(launches), column.how)


def _metrics(passes: Table, counters: list[str], launches: int) -> dict[str, Column]:
    @cache
    def divisor(unit: str, basis: str) -> Column:
        """A pass that did not count its own time or cycles takes the others' as an estimate."""
        if basis == "elapsed":
            own = passes.cycles.estimated_elapsed(unit)
        else:
            own = passes.cycles.of(unit, basis) if basis else passes.cycles.seconds
        others = _mean_of_passes(own, launches).value.repeat(passes.size // launches)
        return own.or_else(Column.of(others).estimate())

    found = {name: passes.literal(name) for name in passes.names}
    for counter in counters:
        if is_raw(counter) and f"{counter}.avg" in found:
            found |= _submetrics(passes, counter, divisor)
    # A counter that no pass collected keeps its column, as it would in a report.
    return {
        name: _mean_of_passes(column, launches)
        for name, column in found.items()
        if not column.empty or (name in passes.index and name != DURATION)
    }


def _submetrics(
    passes: Table, counter: str, divisor: Callable[[str, str], Column]
) -> dict[str, Column]:
    unit, peak = parse(counter).unit, passes._peak(counter).constant()
    counts = {rollup: passes.literal(f"{counter}.{rollup}") for rollup in ROLLUPS}
    instances = Column.of(np.rint(ratio(counts["sum"].value, counts["avg"].value)))
    # Where nothing was counted, the unit's other counters say how many instances it has.
    instances = instances.or_else(passes.cycles.instances(unit))
    found = {}
    for rollup, count in counts.items():
        name, most = f"{counter}.{rollup}", peak * instances if rollup == "sum" else peak
        found[f"{name}.per_second"] = count / divisor(unit, "")
        if rollup in ("sum", "avg"):
            found[f"{name}.peak_sustained"] = most
        for basis in BASES:
            # Like ncu, even the busiest instance is set against the unit's average cycles.
            per_cycle = found[f"{name}.per_cycle_{basis}"] = count / divisor(unit, basis)
            found[f"{name}.pct_of_peak_sustained_{basis}"] = per_cycle / most * 100
    return found


def _handles(counts: xr.Dataset, durations: Floats, peaks: Peaks) -> Iterator[HeldCounters]:
    """Cut each launch out, without the padding that longer launches gave it."""
    whole = {str(name): variable.values for name, variable in counts.data_vars.variables.items()}
    timing = counts["timestamp"].values, counts["interval"].values
    units = {name: unit_of(name) for name in whole}
    for row, duration in enumerate(durations):
        used = {name: np.isfinite(array[row]).any(axis=(0, 1)) for name, array in whole.items()}
        end = int(np.flatnonzero(np.any(list(used.values()), axis=0)).max(initial=0)) + 1
        timestamp, interval = (array[row, :, :end].copy() for array in timing)
        if end == 1:
            interval = np.where(np.isfinite(interval), interval, duration[:, None])
            timestamp = np.nan_to_num(timestamp)
        kept = {name: whole[name][row, ..., :end] for name in whole if used[name].any()}
        counters = make_counters(kept, timestamp, interval, duration, units=units)
        for name in peaks.keys() & kept.keys():
            counters.variables[name].attrs[PEAK] = float(peaks[name])
        yield HeldCounters.of(counters)
