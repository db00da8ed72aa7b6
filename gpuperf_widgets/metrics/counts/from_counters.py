"""`from_counters`: a profile from raw counts."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.catalog.names import BASES, DURATION, RATIO_SUFFIXES, ROLLUPS, parse
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.catalog.units import unit_of
from gpuperf_widgets.metrics.counts.checking import standard_counts
from gpuperf_widgets.metrics.counts.over_instances import (
    PEAK,
    is_raw,
    is_raw_event,
    over_instances,
    peaks_of,
    table_of,
)
from gpuperf_widgets.metrics.operators import with_operators
from gpuperf_widgets.metrics.samples.integrals import adds_up
from gpuperf_widgets.metrics.samples.reduction import weight_of
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.table import Peaks, Table
from gpuperf_widgets.schema import (
    APPROXIMATE,
    EXACT,
    LOWER_BOUND,
    ROW_DEFAULTS,
    Floats,
    Handle,
    Mask,
    Tool,
    make_counters,
    make_profile,
)


@dataclass(frozen=True)
class HeldCounters(Handle):
    """A launch's counts in memory. Two handles are equal if the counts are."""

    digest: str
    arrays: dict[str, Floats] = field(compare=False, repr=False)
    timing: tuple[Floats, Floats, Floats] = field(compare=False, repr=False)
    peaks: dict[str, float] = field(compare=False, repr=False)

    @classmethod
    def of(
        cls, arrays: dict[str, Floats], timing: tuple[Floats, Floats, Floats], peaks: Peaks
    ) -> HeldCounters:
        """Hold the arguments of `make_counters`, and the peaks."""
        own = {name: float(peaks[name]) for name in arrays if name in peaks}
        shapes = {name: array.shape for name, array in arrays.items()}
        digest = hashlib.blake2b(repr((shapes, own)).encode(), digest_size=12)
        for array in (*arrays.values(), *timing):
            digest.update(array.tobytes())
        return cls(digest.hexdigest(), arrays, timing, own)

    def load(self) -> xr.Dataset:
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        timestamp, interval, duration = (array.copy() for array in self.timing)
        units = {name: unit_of(name) for name in arrays}
        counters = make_counters(arrays, timestamp, interval, duration, units=units)
        for name, peak in self.peaks.items():
            counters.variables[name].attrs[PEAK] = peak
        return counters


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

    Returns
    -------
    xarray.Dataset
        A profile, with a row for each `kernel`.

    Raises
    ------
    ProfileError
        If the counts are not numbers, or their shapes do not fit together.

    Notes
    -----
    `open_profile` reads the tidy table from a CSV file. Beside `counter` and `value`, it may have
    the columns `kernel`, `instance`, `replay_pass` (or `pass`), `time`, `interval`, `timestamp` and
    a profile's coordinates. A column of notes is left out with a warning, and any other unknown
    column is an error.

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
        name: counts[name].values.tolist() for name in ROW_DEFAULTS if name in counts.coords
    }
    rows.setdefault("tool", Tool.COUNTS)
    rows["handle"] = list(_handles(counts, passes.peek(DURATION).reshape(launches, -1), peaks))
    profile = make_profile(
        np.stack([columns[name].value for name in names], axis=1),
        names,
        [unit_of(name) for name in names],
        quality=np.stack([columns[name].quality for name in names], axis=1),
        **rows,
    )
    return with_operators(profile)


def _by_pass(counts: xr.Dataset, peaks: Peaks) -> Table:
    """Reduce over time and instances, to a Table with a row for each launch and pass."""
    inside, sampled = (counts[name].values[:, None] for name in ("inside", "sampled"))
    arrays = {str(name): variable.values for name, variable in counts.data_vars.variables.items()}
    in_pass = {name: np.isfinite(array).any(axis=(0, 1, 3)) for name, array in arrays.items()}
    values: dict[str, Floats] = {}
    quality: dict[str, Any] = {}
    for name, array in arrays.items():
        present = np.isfinite(array) & (inside > 0)
        samples, collected = np.where(present, array, 0.0), present.any(axis=-1)
        marks = np.where(counts["estimated"].values, APPROXIMATE, EXACT)
        # A launch's attributes are neither raw counters nor hardware metrics, and do not add up.
        if adds_up(name) and (is_raw(name) or parse(name).is_hardware):
            totals = np.where(collected, samples.sum(axis=-1), np.nan)
            marks[counts["short"].values] = LOWER_BOUND
        else:
            companions = {other: arrays[other] for other in _collected_with(name, in_pass)}
            weights = _weights(name, companions, present * inside)
            totals = ratio((samples * weights).sum(axis=-1), weights.sum(axis=-1))
        if is_raw_event(name):
            # A sample that other counters have, and this one lacks, is missing from its total.
            gaps = collected & (sampled & (inside > 0) & ~present).any(axis=-1)
            marks[gaps.any(axis=1)] = LOWER_BOUND
        elif not _is_linear(name):
            marks[(present.sum(axis=-1) > 1).any(axis=1)] = APPROXIMATE
        reduced = over_instances(name, np.moveaxis(totals, 1, 0))
        values |= reduced
        quality |= dict.fromkeys(reduced, marks)
    recorded = values.get(DURATION, np.nan)
    values[DURATION] = np.where(np.isfinite(recorded), recorded, counts["duration"].values)
    return table_of(values, peaks, quality=quality)


def _collected_with(name: str, in_pass: dict[str, Mask]) -> list[str]:
    """List the variables that were collected in every pass in which this one was."""
    return [other for other, passes in in_pass.items() if passes[in_pass[name]].all()]


def _weights(name: str, arrays: dict[str, Floats], inside: Floats) -> Floats:
    """Weight each sample of a rate or ratio by its denominator if that was sampled, or by time."""
    other = weight_of(name, arrays)
    if other is None:
        return inside
    given = np.nansum(arrays[other], axis=1, keepdims=True) * (1 if adds_up(other) else inside)
    given = np.where(inside > 0, np.maximum(given, 0), 0)
    return np.where(given.any(axis=-1, keepdims=True), given, inside)


def _is_linear(name: str) -> bool:
    """Whether the time-weighted mean of a metric's samples is exactly its figure for the launch.

    That is not so for a largest or smallest value, nor where the denominator varies with activity.
    """
    parsed = parse(name)
    extreme = parsed.rollup in ("min", "max") or is_throughput(name)
    return not (extreme or parsed.sub in RATIO_SUFFIXES or parsed.basis == "active")


def _mean_of_passes(column: Column, launches: int) -> Column:
    """Average each launch's passes. Passes with different kinds of doubt make it approximate."""
    known = column.known.reshape(launches, -1)
    values = np.where(known, column.value.reshape(known.shape), 0)
    mean = ratio(values.sum(axis=1), known.sum(axis=1))
    marks = np.where(known, column.quality.reshape(known.shape), EXACT)
    worst = marks.max(axis=1)
    mixed = ((marks != EXACT) & (marks != worst[:, None])).any(axis=1)
    quality = np.where(mixed, APPROXIMATE, worst).astype(np.uint8)
    return Column(mean, quality, np.ones(launches), column.how)


def _metrics(passes: Table, counters: list[str], launches: int) -> dict[str, Column]:
    """Derive every metric pass by pass, and then average the passes of each launch."""

    @cache
    def divisor(unit: str, basis: str) -> Column:
        """Return each pass's `seconds`, or its `elapsed` or `active` cycles.

        A pass that did not count its own takes the mean of the other passes, as an estimate.
        """
        if basis == "seconds":
            own = passes.cycles.seconds
        elif basis == "elapsed":
            own = passes.cycles.estimated_elapsed(unit)
        else:
            own = passes.cycles.of(unit, basis)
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
    """Return a raw counter's rates, peaks and percentages of peak, in each rollup."""
    unit = parse(counter).unit
    peak_per_instance = passes.peak(counter).constant()
    counts = {rollup: passes.literal(f"{counter}.{rollup}") for rollup in ROLLUPS}
    instances = Column.of(np.rint(ratio(counts["sum"].value, counts["avg"].value)))
    # Where nothing was counted, the unit's other counters say how many instances it has.
    instances = instances.or_else(passes.cycles.instances(unit))
    found = {}
    for rollup, count in counts.items():
        name = f"{counter}.{rollup}"
        peak = peak_per_instance * instances if rollup == "sum" else peak_per_instance
        found[f"{name}.per_second"] = count / divisor(unit, "seconds")
        over_all_instances = rollup in ("sum", "avg")
        if over_all_instances:
            found[f"{name}.peak_sustained"] = peak
        # The busiest instance has active cycles of its own, which are not the unit's average.
        for basis in BASES if over_all_instances else ("elapsed",):
            per_cycle = count / divisor(unit, basis)
            found[f"{name}.per_cycle_{basis}"] = per_cycle
            found[f"{name}.pct_of_peak_sustained_{basis}"] = per_cycle / peak * 100
    return found


def _handles(counts: xr.Dataset, durations: Floats, peaks: Peaks) -> Iterator[HeldCounters]:
    """Cut each launch out, without the padding that longer launches gave it."""
    whole = {str(name): variable.values for name, variable in counts.data_vars.variables.items()}
    # Which cells have a value, over launch, counter and sample.
    used = np.stack([np.isfinite(array).any(axis=(1, 2)) for array in whole.values()], axis=1)
    timestamps, intervals = counts["timestamp"].values, counts["interval"].values
    for row, duration in enumerate(durations):
        end = int(np.flatnonzero(used[row].any(axis=0)).max(initial=0)) + 1
        timestamp, interval = timestamps[row, :, :end], intervals[row, :, :end]
        if end == 1:  # a single sample with no times of its own spans the whole pass
            interval = np.where(np.isfinite(interval), interval, duration[:, None])
            timestamp = np.nan_to_num(timestamp)
        names = compress(whole, used[row].any(axis=1))
        kept = {name: whole[name][row, ..., :end] for name in names}
        yield HeldCounters.of(kept, (timestamp, interval, duration), peaks)
