"""What a profile recorded, column by column."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import xarray as xr

from gpuperf_widgets.metrics.aliases import aliases, modern
from gpuperf_widgets.metrics.column import Column
from gpuperf_widgets.metrics.names import Name, is_sampled, parse
from gpuperf_widgets.metrics.samples import sampled_figures
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.schema import APPROXIMATE, MIXED, Floats, Handle, Mask, as_profile

_TIMING = re.compile(r"gpu__time_duration|\w+__cycles_(elapsed|active)")


class Recorded:
    """Access to a profile's columns. `touched` collects the names that have been read."""

    def __init__(self, ds: xr.Dataset) -> None:
        self.ds = as_profile(ds)
        self.size: int = self.ds.sizes["kernel"]
        self.names: list[str] = self.ds["metric"].values.tolist()
        self.index = {name: j for j, name in enumerate(self.names)}
        self.nothing = Column.of(np.full(self.size, np.nan))
        self.touched: set[str] = set()
        self._columns: dict[str, Column] = {}

    def _cells(self, variable: str, j: int, default: float) -> Floats:
        if variable not in self.ds.variables:
            return np.full(self.size, default)
        cells = np.array(self.ds.variables[variable].data[:, j], np.float64)
        cells[np.isnan(cells)] = default
        return cells

    def peek(self, name: str) -> Floats:
        """Return a column's stored values, without keeping them."""
        return self._cells("value", self.index[name], np.nan)

    def literal(self, name: str) -> Column:
        """Return the column of exactly this name. A sampled one is computed from its samples."""
        if name not in self.index:
            return self.nothing
        if name not in self._columns:
            j = self.index[name]
            quality = self._cells("quality", j, 0).astype(np.uint8)
            value, coverage = self._cells("value", j, np.nan), self._cells("coverage", j, 1)
            column = Column(value, quality, coverage, name)
            if is_sampled(name):
                column = column.or_else(self._from_samples(name, ~column.known))
            self._columns[name] = column
            self.touched.add(name)
        return self._columns[name]

    def _from_samples(self, name: str, wanted: Mask) -> Column:
        value, handles = np.full(self.size, np.nan), self.ds["handle"].values
        for row in np.flatnonzero(wanted):
            if isinstance(handles[row], Handle):
                value[row] = sampled_figures(handles[row]).get(name, np.nan)
        return Column(value, np.full(self.size, APPROXIMATE, np.uint8), np.ones(self.size), name)

    def recorded(self, name: str) -> Column:
        """Return a metric as recorded, under this name or the one that each row's chip has."""
        return self.first(self.literal(alias) for alias in aliases(name))

    def has(self, name: str) -> bool:
        """Whether there is a column for the metric, even an empty one."""
        return any(alias in self.index for alias in aliases(name))

    def complete(self, column: Column) -> bool:
        """Whether every row that could have a value has one."""
        return not column.empty and bool((column.known | self.failed).all())

    def first(self, routes: Iterable[Column]) -> Column:
        """Take each row's value from the first route that has one, trying no more than needed."""
        found = self.nothing
        for route in routes:
            found = found.or_else(route)
            if self.complete(found):
                break
        return found

    @cached_property
    def units(self) -> list[str]:
        """Each column's unit: the recorded one, else the one that its name implies."""
        stored = (
            self.ds["metric_unit"].values if "metric_unit" in self.ds else [None] * len(self.names)
        )
        pairs = zip(self.names, stored, strict=True)
        return [unit if isinstance(unit, str) else unit_of(name) for name, unit in pairs]

    def unit(self, name: str) -> str:
        """Return any metric's unit."""
        return self.units[self.index[name]] if name in self.index else unit_of(name)

    @cached_property
    def families(self) -> dict[str, dict[Name, str]]:
        """For each counter: its columns' names, keyed by today's spelling."""
        found: dict[str, dict[Name, str]] = {}
        for name in self.names:
            parsed = parse(modern(name))
            found.setdefault(parsed.counter, {})[parsed] = name
        return found

    @cached_property
    def mixed(self) -> Mask:
        """Rows that total launches on different GPU models."""
        found: Mask = (self.ds["gpu"].values == MIXED) | (self.ds["cc"].values == MIXED)
        return found

    @cached_property
    def failed(self) -> Mask:
        """Launches whose collection failed: no duration, no cycles and no other activity."""
        measured = [
            (parsed, self.index[name])
            for family in self.families.values()
            for parsed, name in family.items()
            if parsed.is_hardware and "peak_sustained" not in parsed.sub.split(".")
        ]
        timing = [j for parsed, j in measured if _TIMING.fullmatch(parsed.counter)]
        suspect = np.full(self.size, bool(measured))
        for j in timing:
            suspect &= ~np.isfinite(self._cells("value", j, np.nan))
            if not suspect.any():
                return suspect
        # A run with `--metrics` may not have asked for time at all. A failed one keeps some zeros.
        for _, j in measured:
            cells = self._cells("value", j, np.nan)
            suspect &= ~np.isfinite(cells) | ((cells == 0) & bool(timing))
            if not suspect.any():
                break
        return suspect

    @cached_property
    def _summarised(self) -> list[tuple[int, dict[str, float]]]:
        members = self.ds["members"].values
        return [(row, stats) for row, stats in enumerate(members) if stats]

    def member_stat(self, stat: str, name: str) -> Column:
        """Return a group's `time_weighted`, `min` or `max` of its members, where it keeps one."""
        value = np.full(self.size, np.nan)
        for row, stats in self._summarised:
            value[row] = next(
                (stats[key] for alias in aliases(name) if (key := f"{stat}:{alias}") in stats),
                np.nan,
            )
        return Column.of(value, name)
