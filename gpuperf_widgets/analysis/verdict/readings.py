"""A profile's metrics and stalls, as figures that can be cited."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.results import Texts, busiest, if_recorded, quality_flags
from gpuperf_widgets.analysis.verdict.figure import Figure
from gpuperf_widgets.analysis.warp_stalls import FAMILIES, stall_shares
from gpuperf_widgets.metrics.catalog.names import pct
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Ints, Mask, objects


def one_per_row(found: xr.Dataset, variable: str, at: Ints, quality: str = "quality") -> Column:
    """Take the cell at position `at[row]` from each row of a result's variable.

    A position past the end gives NaN. `quality` names the coordinate with the cells' qualities.
    """
    data = found.variables
    inside = at < data[variable].shape[1]
    unknown = np.full(len(at), np.nan)
    if not inside.any():
        return Column.of(unknown)
    cells = np.arange(len(at)), np.where(inside, at, 0)
    value = np.where(inside, data[variable].values[cells], np.nan)
    # A result's `coverage` belongs to the same variable as its `quality`.
    coverage = data["coverage"].values[cells] if quality == "quality" else unknown
    return Column(value, quality_flags(data[quality].values[cells]), coverage, variable)


@lru_cache(maxsize=256)
def _share_name(family: str, reason: str) -> str:
    metric = FAMILIES[family].format(reason) if family else reason
    return f"share of {metric}"


class Readings:
    """A profile as the rules read it.

    Whatever was not recorded is NaN, and every comparison with NaN is false. So `x < limit` holds
    only where `x` is known, whereas `~(x >= limit)` also holds where it is missing. The rules
    choose between the two forms on purpose.
    """

    def __init__(self, table: Table) -> None:
        self.table, self.size = table, table.size
        self.nothing = Figure("", table.nothing)
        self.never: Mask = np.zeros(self.size, bool)

    def coordinate(self, name: str) -> Texts:
        return self.table.ds.variables[name].values

    def metric(self, name: str) -> Figure:
        """A metric by any name that `metric` takes."""
        return self._cited(self.table.full_name(name), self.table[name])

    def _cited(self, name: str, column: Column) -> Figure:
        """Cite a metric under the name that it was recorded by, where there is just one."""
        unit = "%" if self.table.unit(name) == "%" else ""
        return Figure(column.how if column.how in self.table.index else name, column, unit)

    def counted(self, name: str) -> Figure:
        """A metric that is never worked out from samples, which are slow to decode."""
        return self._cited(name, self.table.resolve(name))

    def percent(self, *counters: str, basis: str = "elapsed") -> Figure:
        """The first of these counters that is known, as a percentage of its peak."""
        found = self.nothing
        # Samples stand in only where the report has no counters for the units' parts.
        for sampled in (False,) if self._has_parts else (False, True):
            for counter in counters:
                if not self.table.complete(found.column):
                    name = pct(counter, basis)
                    found = found.or_else(self._cited(name, self.table.resolve(name, sampled)))
        return found

    @cached_property
    def _has_parts(self) -> bool:
        return self.table.complete(self.table.resolve(pct("sm__issue_active")))

    @cached_property
    def stalls(self) -> xr.Dataset | None:
        return if_recorded(stall_shares, self.table)

    def _stall_at(self, at: Ints) -> tuple[Figure, Texts]:
        """Each row's share of the stall reason at position `at[row]`, and that reason."""
        assert self.stalls is not None
        data = self.stalls.variables
        reasons = objects([*data["reason"].values, ""])[at]
        names = objects(map(_share_name, data["family"].values, reasons))
        return Figure(names, one_per_row(self.stalls, "share", at)), reasons

    def stall(self, reason: str) -> Figure:
        """One reason's share of warp time."""
        reasons = [] if self.stalls is None else self.stalls.variables["reason"].values.tolist()
        if reason not in reasons:
            return self.nothing
        return self._stall_at(np.full(self.size, reasons.index(reason)))[0]

    @cached_property
    def worst_stall(self) -> tuple[Figure, Texts]:
        """The largest stall and its reason: empty where an uncollected one may be larger."""
        if self.stalls is None:
            return self.nothing, np.full(self.size, "", object)
        data = self.stalls.variables
        stalled = ~np.isin(data["reason"].values, NOT_STALLS)
        at, top = busiest(np.where(stalled, data["share"].values, np.nan))
        at[~(top >= data["not_collected"].values)] = len(stalled)  # past the end: no reason
        return self._stall_at(at)
