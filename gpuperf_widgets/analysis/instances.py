"""How evenly a launch loaded the instances of each unit, and how its passes agreed."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.labels import short_names
from gpuperf_widgets.analysis.timeline.passes import in_order
from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.catalog.names import ROLLUPS, is_sampled, parse
from gpuperf_widgets.metrics.catalog.totals import PEAKS
from gpuperf_widgets.metrics.catalog.units import unit_of
from gpuperf_widgets.metrics.counters import counters, position_of
from gpuperf_widgets.metrics.counts.over_instances import (
    DURATION_COUNTER,
    PEAK,
    is_raw,
    over_instances,
)
from gpuperf_widgets.metrics.ncu_command import lacking
from gpuperf_widgets.metrics.samples.integrals import Stretches
from gpuperf_widgets.metrics.samples.reduction import ReducedHandle
from gpuperf_widgets.metrics.search.near import offering
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import EXACT, QUALITIES, Floats, Handle, as_profile, objects, row_coords

#: What shows a tail or an uneven split best, where it was recorded.
_FIRST_CHOICES = ("sm__cycles_active", "sm__inst_executed", "smsp__cycles_active")
_STEPS_PER_UNEVEN_SAMPLE = 4
#: A counter is even below this imbalance, in %, unless an instance lags.
EVEN = 10.0
#: An instance lags if it counts less than this fraction of the mean.
LAGGING = 0.75


class Heat(NamedTuple):
    """Levels over `(instance, step)`, between evenly spaced `edges` in ns."""

    edges: Floats
    level: Floats
    unit: str


class _Spread(NamedTuple):
    """A counter's `sum`, `avg`, `min` and `max` over its instances."""

    values: dict[str, float]
    quality: int


def is_even(one: xr.Dataset) -> bool:
    """Whether one counter of a summary has no instance far above the mean, nor far below it."""
    return bool(one["imbalance"] < EVEN) and bool(one["min"] >= LAGGING * one["avg"])


def spread_counters(table: Table) -> list[str]:
    """List the counters whose least and greatest instance were recorded."""
    found = []
    for name in table.names:
        parsed = parse(name)
        if (
            parsed.rollup == "max"
            and not parsed.sub
            and parsed.is_hardware
            and not is_sampled(name)
        ):
            counter = str(parsed._replace(rollup=""))
            if counter != DURATION_COUNTER and f"{counter}.min" in table.index:
                found.append(counter)
    return found


class Balance:
    """One row's spread over instances. `raw` holds each instance's counts, where there are any."""

    def __init__(self, ds: xr.Dataset, kernel: Hashable) -> None:
        ds = as_profile(ds)
        table = Table(ds.isel(kernel=[position_of(ds, kernel)]))
        self.raw = _raw_counts(table, kernel)
        spreads = _recorded(table) if self.raw is None else _counted(self.raw)
        self.summary = _summary(table, spreads)
        if not self.summary.sizes["counter"]:
            raise lacking(table, "counts by instance, nor their min and max", "instances")
        self.name = short_names(table.ds)[0]
        self.source = str(table.ds["source"].item())

    @property
    def names(self) -> list[str]:
        """The counters, most uneven first."""
        return [str(name) for name in self.summary["counter"].values]

    @property
    def usual(self) -> str:
        """The counter to show first."""
        return next((name for name in _FIRST_CHOICES if name in self.names), self.names[0])

    def of(self, counter: str) -> xr.Dataset:
        """Return the summary, with one counter's detail where instances were resolved.

        That is `counts(instance, replay_pass, time)`, `total(instance, replay_pass)` and
        `pass_total(replay_pass)`, over the instances that it has and the passes that counted it.
        """
        if counter not in self.names:
            raise MissingMetric(
                f"{self.source} has no spread over instances for {counter!r}. "
                f"{offering(counter, self.names)}"
            )
        found = self.summary.assign_attrs(counter=counter)
        if self.raw is None:
            return found
        counts = self.raw[counter].reset_coords(drop=True)
        times = {name: self.raw[name].variable for name in ("timestamp", "interval", "duration")}
        counts = counts.assign_coords({**times, "instance": np.arange(counts.sizes["instance"])})
        for dim in counts.dims:
            counts = counts.dropna(dim, how="all")
        total = counts.sum("time", min_count=1)
        return found.assign(
            counts=counts, total=total, pass_total=total.sum("instance", min_count=1)
        )

    def heat(self, counter: str, number: int, most_steps: int) -> Heat | None:
        """Return a counter's level over `(instance, step)` in one pass, if it has samples."""
        raw = self.raw
        if raw is None or len(order := in_order(raw, number)) < 2:
            return None
        timestamp = raw["timestamp"].values[number, order]
        interval = raw["interval"].values[number, order]
        per_sample = 1 if np.allclose(interval, interval[0]) else _STEPS_PER_UNEVEN_SAMPLE
        steps = min(len(order) * per_sample, most_steps)
        edges = np.linspace(timestamp[0], timestamp[-1] + interval[-1], steps + 1)
        stretches = Stretches(timestamp, interval, edges[:-1], edges[1:])

        def per_step(name: str) -> Floats:
            instances = raw[name].values[:, number][:, order]
            # A unit with fewer instances than another is padded with NaN.
            count = np.flatnonzero(np.isfinite(instances).any(axis=1)).max(initial=0) + 1
            return np.array([stretches.reduce(name, samples)[0] for samples in instances[:count]])

        counts, clock = per_step(counter), f"{parse(counter).unit}__cycles_elapsed"
        cycles = per_step(clock) if clock in raw and clock != counter else np.zeros((0, 0))
        if cycles.shape != counts.shape or not np.isfinite(cycles).any():
            return Heat(edges, ratio(counts, np.diff(edges) / 1e3), "per µs")
        if peak := raw[counter].attrs.get(PEAK, PEAKS.get(counter)):
            return Heat(edges, ratio(counts, cycles) * 100 / peak, "% of peak")
        return Heat(edges, ratio(counts, cycles), "per cycle")


def _raw_counts(table: Table, kernel: Hashable) -> xr.Dataset | None:
    """Return the launch's counts for each instance, if the profile kept any."""
    handle = table.ds["handle"].item()
    if not isinstance(handle, Handle) or isinstance(handle, ReducedHandle):
        return None
    found = counters(table.ds, kernel)
    counted = (str(name) for name in found.data_vars if name != DURATION_COUNTER)
    names = [name for name in counted if is_raw(name) and not is_sampled(name)]
    return found[names] if names else None


def _recorded(table: Table) -> dict[str, _Spread]:
    def spread(name: str) -> _Spread:
        columns = {rollup: table.resolve(f"{name}.{rollup}") for rollup in ROLLUPS}
        values = {rollup: column.value[0] for rollup, column in columns.items()}
        return _Spread(values, int(columns["max"].quality[0]))

    return {name: spread(name) for name in spread_counters(table)}


def _counted(raw: xr.Dataset) -> dict[str, _Spread]:
    """Reduce over time, then instances, then passes, as `from_counters` does."""
    found = {}
    for name, variable in raw.data_vars.variables.items():
        present = np.isfinite(variable.values).any(axis=-1)
        totals = np.where(present, np.nansum(variable.values, axis=-1), np.nan)
        if present.any():
            passes = over_instances(str(name), totals[:, present.any(axis=0)])
            means = {rollup: passes[f"{name}.{rollup}"].mean() for rollup in ROLLUPS}
            found[str(name)] = _Spread(means, EXACT)
    return found


def _summary(table: Table, spreads: dict[str, _Spread]) -> xr.Dataset:
    """List the counters that counted anything, with the most uneven first."""
    values = {}
    for rollup in ROLLUPS:
        values[rollup] = np.array([spread.values[rollup] for spread in spreads.values()], float)
    # The share of the busiest instance's work that an even split would have saved.
    values["imbalance"] = ratio(values["max"] - values["avg"], values["max"]) * 100
    values["instances"] = np.round(ratio(values.pop("sum"), values["avg"]))
    kept = np.flatnonzero(np.isfinite(values["min"] + values["imbalance"]) & (values["avg"] > 0))
    kept = kept[np.argsort(-values["imbalance"][kept], kind="stable")]
    names = objects(spreads)[kept]
    coords: dict[str, Any] = {name: coord[0] for name, coord in row_coords(table.ds).items()}
    coords |= {
        "counter": names,
        "metric_unit": ("counter", objects(unit_of(f"{name}.avg") for name in names)),
        "quality": ("counter", objects(QUALITIES[spreads[name].quality] for name in names)),
    }
    return xr.Dataset({name: ("counter", cells[kept]) for name, cells in values.items()}, coords)
