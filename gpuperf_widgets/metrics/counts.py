"""`from_counters`: a profile from raw counts."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.column import Column, ratio
from gpuperf_widgets.metrics.count_input import standard_counts
from gpuperf_widgets.metrics.instances import is_raw, over_instances, table_of
from gpuperf_widgets.metrics.names import BASES, DURATION, is_count, parse
from gpuperf_widgets.metrics.table import Peaks, checked_peaks
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.schema import (
    APPROXIMATE,
    EXACT,
    ROW_DEFAULTS,
    Flags,
    Floats,
    Handle,
    make_counters,
    make_profile,
)

_SUBMETRICS = (
    "per_second",
    "peak_sustained",
    *(f"{kind}_{basis}" for kind in ("per_cycle", "pct_of_peak_sustained") for basis in BASES),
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
            digest.update(f"{name}{variable.shape}".encode())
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
        ``gpu__time_duration``, or the total of the coordinate `interval`, in ns.
    peaks
        Peak per instance and cycle, by counter.

    Examples
    --------
    >>> import gpuperf_widgets as gw, xarray as xr
    >>> counts = xr.Dataset({"sm__inst_executed": ("instance", [300, 100]),
    ...                      "sm__cycles_elapsed": ("instance", [100, 100])})
    >>> ds = gw.from_counters(counts, peaks={"sm__inst_executed": 4})
    >>> gw.metric(ds, "sm__inst_executed.avg.pct_of_peak_sustained_elapsed").item()
    50.0
    """
    peaks, counts = checked_peaks(peaks), standard_counts(counts)
    interval = counts["interval"].values
    per_pass: dict[str, Floats] = {}
    for name, variable in counts.data_vars.variables.items():
        totals = _over_time(str(name), variable.values, interval[:, None])
        per_pass |= over_instances(str(name), np.moveaxis(totals, 1, 0))
    recorded = per_pass.get(DURATION, counts["duration"].values)
    per_pass[DURATION] = np.where(np.isfinite(recorded), recorded, counts["duration"].values)

    columns = _metrics(per_pass, [str(name) for name in counts.data_vars], peaks)
    names = sorted(columns)
    rows: dict[str, Any] = {
        name: np.broadcast_to(counts[name].values, counts.sizes["kernel"])
        for name in ROW_DEFAULTS
        if name in counts.coords
    }
    rows["handle"] = [
        HeldCounters.of(_one_launch(counts, row, per_pass[DURATION][row]))
        for row in range(counts.sizes["kernel"])
    ]
    return make_profile(
        np.stack([columns[name][0] for name in names], axis=1),
        names,
        [unit_of(name) for name in names],
        quality=np.stack([columns[name][1] for name in names], axis=1),
        **rows,
    )


def _over_time(name: str, samples: Floats, interval: Floats) -> Floats:
    present = np.isfinite(samples)
    values = np.where(present, samples, 0.0)
    if is_count(name) and (is_raw(name) or parse(name).is_hardware):
        return np.where(present.any(axis=-1), values.sum(axis=-1), np.nan)
    weights = present * np.where(np.isfinite(interval), interval, 1.0)
    return ratio((values * weights).sum(axis=-1), weights.sum(axis=-1))


def _mean_of_passes(cells: Floats) -> Floats:
    present = np.isfinite(cells)
    return ratio(np.where(present, cells, 0.0).sum(axis=1), present.sum(axis=1))


def _metrics(
    per_pass: dict[str, Floats], counters: list[str], peaks: Peaks
) -> dict[str, tuple[Floats, Flags]]:
    shape = per_pass[DURATION].shape
    passes = table_of(per_pass, peaks)
    means = {name: _mean_of_passes(cells) for name, cells in per_pass.items()}
    pooled = table_of(means, peaks)
    found = {name: (mean, np.zeros(shape[0], np.uint8)) for name, mean in means.items()}
    for counter in counters:
        if f"{counter}.avg" not in per_pass or not is_raw(counter):
            continue
        collected = np.isfinite(per_pass[f"{counter}.avg"]).ravel()
        for name in (f"{counter}.{r}.{sub}" for r in ("avg", "sum") for sub in _SUBMETRICS):
            own = passes.resolve(name).where(collected)
            inexact = ((own.quality != EXACT) & own.known).reshape(shape).any(axis=1)
            column = Column.of(_mean_of_passes(own.value.reshape(shape)))
            column.quality[inexact] = APPROXIMATE
            if not column.known.all():  # its own pass counted no cycles
                column = column.or_else(pooled.resolve(name).estimate())
            if not column.empty:
                found[name] = column.value, column.quality
    return {name: pair for name, pair in found.items() if name != DURATION or _any(pair[0])}


def _any(values: Floats) -> bool:
    return bool(np.isfinite(values).any())


def _one_launch(counts: xr.Dataset, row: int, duration: Floats) -> xr.Dataset:
    """Cut one launch out, without the padding that longer launches gave it."""
    arrays = {str(name): v.values[row] for name, v in counts.data_vars.variables.items()}
    used = np.any([np.isfinite(array).any(axis=(0, 1)) for array in arrays.values()], axis=0)
    end = int(np.flatnonzero(used).max(initial=0)) + 1
    timestamp, interval = (counts[n].values[row, :, :end].copy() for n in ("timestamp", "interval"))
    if end == 1:
        interval = np.where(np.isfinite(interval), interval, duration[:, None])
        timestamp = np.nan_to_num(timestamp)
    kept = {name: array[..., :end].copy() for name, array in arrays.items() if _any(array)}
    units = {name: unit_of(name) for name in kept}
    return make_counters(kept, timestamp, interval, duration, units=units)
