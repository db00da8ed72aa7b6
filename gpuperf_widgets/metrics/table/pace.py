"""The two times of a joined profile: the traced run's, and the one in which the counters ran.

Its duration and its rates of work belong to the traced run. Its cycles, clocks, peaks and
percentages belong to the profiled one. A formula that has terms of both kinds must first restate
the rate with `as_profiled`. In any other profile the two times are the same, and nothing changes.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from gpuperf_widgets.metrics.catalog.names import (
    COVERED_DURATION,
    DURATION,
    PROFILED_DURATION,
    is_sampled,
    parse,
)
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import Floats, Mask, source_name

#: The attribute of a joined profile that names the file of its counters.
COUNTERS_SOURCE = "counters_source"

# These count time, or warps that wait. They grow with a launch's length, and not with its work.
_NO_WORK = re.compile(
    r"gpu__time_\w+|[a-z0-9]+__cycles_\w+|\w+__warps?_(active|eligible|issue_stalled)\w*"
)


@lru_cache(maxsize=1 << 16)
def is_work_rate(name: str) -> bool:
    """Whether a metric is a launch's work per second, such as its bytes or its instructions."""
    parsed = parse(name)
    per_second = parsed.sub == "per_second" and not is_sampled(name)
    return per_second and not _NO_WORK.fullmatch(parsed.counter)


def name_with_counters(table: Recorded) -> str:
    """Name a profile that lacks some counters. If it is joined, name the counters' file too."""
    name, lender = source_name(table.ds), table.ds.attrs.get(COUNTERS_SOURCE)
    return f"{name}, with the counters of {lender}," if lender else name


class Pace:
    """Which rows come from `join`, how much of their time has counters, and how fast it ran."""

    def __init__(self, table: Recorded) -> None:
        self._table = table
        #: Whether the profile has any joined rows.
        self.applies = COVERED_DURATION in table.index
        # A selection of a joined profile's metrics can leave out the time that its cycles took.
        self._is_lost = COUNTERS_SOURCE in table.ds.attrs and not self.applies

    @cached_property
    def covered(self) -> Column:
        """The traced ns that have counters. NaN in a row that is not joined."""
        return self._table.literal(COVERED_DURATION)

    @cached_property
    def joined(self) -> Mask:
        return self.covered.known

    @cached_property
    def unmatched(self) -> Mask:
        """The joined rows that have no counters at all."""
        found: Mask = self.covered.value == 0
        return found

    @cached_property
    def share(self) -> Floats:
        """The fraction of each row's time that has counters, or 1 if it is not joined."""
        if not self.applies:
            return np.ones(self._table.size)
        share = ratio(self.covered.value, self._table.literal(DURATION).value)
        share = np.where(self.unmatched, 0, np.nan_to_num(share, nan=1.0))
        return np.asarray(share.round(9), np.float64)

    def profiled(self, duration: Column) -> Column:
        """Return the ns in which each row's counters were measured, given its duration."""
        if not self.applies:
            return self._table.nothing if self._is_lost else duration
        return duration.overlaid(self._table.literal(PROFILED_DURATION), self.joined)

    @cached_property
    def speedup(self) -> Column:
        """How many times faster the traced launches ran than the profiled ones."""
        found = self._table.literal(PROFILED_DURATION).constant() / self.covered.constant()
        return Column.of(np.ones(self._table.size), "1").overlaid(found, self.joined)

    def as_profiled(self, rate: Column) -> Column:
        """Restate a rate of work over the profiled time, in which peaks and percentages hold."""
        if self._is_lost:
            return self._table.nothing
        return rate / self.speedup if self.applies else rate

    def as_traced(self, rate: Column) -> Column:
        """Undo `as_profiled`."""
        return rate * self.speedup if self.applies else rate

    def over_whole_time(self, weight: Column) -> Column:
        """Extend a weight from the part of a group's time that has counters to all of it.

        A rollup multiplies each weight by its value's coverage, which takes that back.
        """
        if not self.applies:
            return weight
        part = (self.share < 1) & np.isclose(weight.coverage, self.share)
        whole = replace(weight, value=ratio(weight.value, self.share)).constant()
        return weight.overlaid(whole, part)

    def per_traced_ns(self, count: Column) -> Column:
        """Divide a count by the traced time that it covers. NaN in a row that is not joined."""
        duration = self._table.literal(DURATION).where(self.joined)
        covered = duration.value * np.nan_to_num(count.coverage, nan=1.0)
        return count / replace(duration, value=covered).constant()
