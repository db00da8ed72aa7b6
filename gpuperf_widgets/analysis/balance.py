"""How evenly a launch loaded the instances of each unit, and how its passes agreed."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.alignment import in_order
from gpuperf_widgets.analysis.labels import short_names
from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.collect import lacking
from gpuperf_widgets.metrics.column import ratio
from gpuperf_widgets.metrics.instances import DURATION_COUNTER, PEAK, is_raw
from gpuperf_widgets.metrics.integrals import Stretches
from gpuperf_widgets.metrics.lookup import counters, position_of
from gpuperf_widgets.metrics.names import is_sampled, parse
from gpuperf_widgets.metrics.samples import within_launch
from gpuperf_widgets.metrics.table import Table
from gpuperf_widgets.metrics.totals import PEAKS
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.schema import QUALITIES, Floats, Handle, as_profile, objects, row_coords

_ENDS = ("min", "avg", "max")
#: What shows a tail or an uneven split best, where it was recorded.
_FIRST_CHOICES = ("sm__cycles_active", "sm__inst_executed", "smsp__cycles_active")
_STEPS_PER_UNEVEN_SAMPLE = 4
#: Below this imbalance, in %, a counter is called even.
EVEN = 10.0


class Heat(NamedTuple):
    """Levels over `(instance, step)`, between evenly spaced `edges` in ns."""

    edges: Floats
    level: Floats
    unit: str


def spread_counters(table: Table) -> list[str]:
    """List the counters whose least and greatest instance were recorded."""
    parsed = (parse(name) for name in table.names if not is_sampled(name))
    found = (str(p._replace(rollup="")) for p in parsed if p[2:] == ("max", "") and p.is_hardware)
    return [c for c in found if f"{c}.min" in table.index and c != DURATION_COUNTER]


class Balance:
    """One row's spread over instances. `raw` holds each instance's counts, where there are any."""

    def __init__(self, ds: xr.Dataset, kernel: Hashable) -> None:
        ds = as_profile(ds)
        table = Table(ds.isel(kernel=[position_of(ds, kernel)]))
        self.summary = _summary(table)
        if not self.summary.sizes["counter"]:
            raise lacking(table, "counts by instance, nor their min and max", "instances")
        self.raw: xr.Dataset | None = None
        handle = table.ds["handle"].item()
        if isinstance(handle, Handle):
            found = counters(ds, kernel)
            if names := [name for name in found.data_vars if is_raw(str(name))]:
                self.raw = within_launch(found[names])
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
                f"Some that it has: {', '.join(self.names[:5])}."
            )
        found = self.summary.assign_attrs(counter=counter)
        if self.raw is None or counter not in self.raw:
            return found
        counts = self.raw[counter].reset_coords(drop=True)
        counts = counts.assign_coords(
            instance=np.arange(counts.sizes["instance"]),
            **{name: self.raw[name].variable for name in ("timestamp", "interval", "duration")},
        )
        for dim in counts.dims:
            counts = counts.dropna(dim, how="all")
        total = counts.sum("time", min_count=1)
        return found.assign(
            counts=counts, total=total, pass_total=total.sum("instance", min_count=1)
        )

    def heat(self, counter: str, number: int, most_steps: int) -> Heat | None:
        """Return a counter's level over `(instance, step)` in one pass, if it has samples."""
        if self.raw is None or counter not in self.raw or len(at := in_order(self.raw, number)) < 2:
            return None
        timestamp, interval = (self.raw[n].values[number, at] for n in ("timestamp", "interval"))
        steps = len(at) * (1 if np.allclose(interval, interval[0]) else _STEPS_PER_UNEVEN_SAMPLE)
        edges = np.linspace(timestamp[0], timestamp[-1] + interval[-1], min(steps, most_steps) + 1)
        stretches = Stretches(timestamp, interval, edges[:-1], edges[1:])

        def per_step(name: str) -> Floats:
            assert self.raw is not None
            rows = self.raw[name].values[:, number][:, at]
            used = np.flatnonzero(np.isfinite(rows).any(axis=1)).max(initial=0) + 1
            return np.array([stretches.reduce(name, row)[0] for row in rows[:used]])

        counts, clock = per_step(counter), f"{parse(counter).unit}__cycles_elapsed"
        cycles = per_step(clock) if clock in self.raw and clock != counter else np.zeros((0, 0))
        if cycles.shape != counts.shape or not np.isfinite(cycles).any():
            return Heat(edges, ratio(counts, np.diff(edges) / 1e3), "per µs")
        if peak := self.raw[counter].attrs.get(PEAK, PEAKS.get(counter)):
            return Heat(edges, ratio(counts, cycles) * 100 / peak, "% of peak")
        return Heat(edges, ratio(counts, cycles), "per cycle")


def _summary(table: Table) -> xr.Dataset:
    names = spread_counters(table)
    columns = [[table.resolve(f"{name}.{end}") for name in names] for end in (*_ENDS, "sum")]
    least, mean, most, whole = (np.array([c.value[0] for c in row], float) for row in columns)
    # The share of the busiest instance's work that an even split would have saved.
    imbalance = ratio(most - mean, most) * 100
    kept = np.flatnonzero(np.isfinite(least) & np.isfinite(imbalance))
    kept = kept[np.argsort(-imbalance[kept], kind="stable")]
    values: dict[str, Floats] = dict(zip(_ENDS, (least, mean, most), strict=True))
    values |= {"imbalance": imbalance, "instances": np.round(ratio(whole, mean))}
    coords: dict[str, Any] = {name: coord[0] for name, coord in row_coords(table.ds).items()}
    coords |= {
        "counter": objects(names[j] for j in kept),
        "metric_unit": ("counter", objects(unit_of(f"{names[j]}.avg") for j in kept)),
        "quality": ("counter", objects(QUALITIES[columns[2][j].quality[0]] for j in kept)),
    }
    return xr.Dataset({name: ("counter", cells[kept]) for name, cells in values.items()}, coords)
