"""Holding a comparison to a condition on any metric. What is not known never passes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.aggregation.rollup import roll
from gpuperf_widgets.analysis.compare.conditions import Condition
from gpuperf_widgets.analysis.compare.pairing import ALL
from gpuperf_widgets.analysis.compare.runs import Comparison, Side, averaged, ran_same_kernels
from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.catalog.names import FLOPS
from gpuperf_widgets.metrics.flops.total import total_flops
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.rules import Method, rule_in
from gpuperf_widgets.metrics.table.column import Column, quotient_quality
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import EXACT, LOWER_BOUND, UPPER_BOUND, Floats

#: Figures this near each other, as a fraction, are the same, whatever their last bits say.
_ROUNDING = 1e-11


class Scope(StrEnum):
    """What a check is about."""

    PAIR = "pair"
    PER_LAUNCH = "per_launch"  # a pair's count over its launches, whose number has changed
    NEW = "new"  # a row that only the second profile has
    UNPAIRED = "unpaired"  # all the new rows against all that are gone, which they may replace
    TOTAL = "total"  # all the work, paired or not


class Doubt(StrEnum):
    """Why a figure cannot be held to a limit."""

    NONE = ""
    FAILED = "failed"  # collection failed for one of the launches
    LACKING = "lacking"  # some launches do not have the metric, or it has no value for them
    NO_ROLLUP = "no_rollup"  # every launch has a value, but together they have none
    BOUND = "bound"  # it is only a bound, and the truth could lie on either side of the limit


class Reading(NamedTuple):
    """One side's figure for one check. If `is_extreme`, it is that of one of the launches."""

    value: float = math.nan
    quality: int = EXACT
    launches: float = 0.0
    doubt: Doubt = Doubt.NONE
    is_extreme: bool = False


class Check(NamedTuple):
    """One figure held to the limit. `passed` is None where that cannot be told.

    `part` is the position of its pair, and past those, of its row among the second side's parts.
    """

    name: str
    part: int
    scope: Scope
    before: Reading
    after: Reading
    passed: bool | None

    @property
    def change(self) -> float:
        """The change in % of the size of the value before. From zero, any change is infinite."""
        old, new = self.before.value, self.after.value
        if old == 0 and not math.isnan(new):
            return math.copysign(math.inf, new) if new else 0.0
        return 0.0 if math.isclose(old, new, rel_tol=_ROUNDING) else 100 * (new - old) / abs(old)

    @property
    def has_like_bounds(self) -> bool:
        """Whether both values are upper bounds, or both are lower ones."""
        return self.before.quality == self.after.quality in (UPPER_BOUND, LOWER_BOUND)

    @property
    def doubt(self) -> Doubt:
        """Why the check has no outcome, if it has none."""
        if self.passed is not None:
            return Doubt.NONE
        return self.before.doubt or self.after.doubt or Doubt.BOUND


class Outcome(NamedTuple):
    """What became of one condition.

    `missing` has the error of each side that knows nothing of the metric. `unchecked` counts
    the new rows that no check covers.
    """

    condition: Condition
    unit: str
    checks: list[Check]
    missing: dict[str, MissingMetric]
    unchecked: int = 0

    @property
    def passed(self) -> bool | None:
        return all_passed([check.passed for check in self.checks] or [None])


def all_passed(outcomes: list[bool | None]) -> bool | None:
    """Combine outcomes. One that cannot be told outweighs a failure, as it may hide more."""
    return None if None in outcomes else all(outcomes)


class _Measured:
    """One metric over one side's parts."""

    def __init__(self, side: Side, condition: Condition) -> None:
        self._run, self._condition, self._metric = side.run, condition, condition.metric
        self._column = self._in(side.run.table)

    def _in(self, table: Table) -> Column:
        column = table[self._metric]
        # A figure for only some of a row's launches would look like an improvement.
        return column.where(~(column.coverage < 1))

    @cached_property
    def _of_launches(self) -> Column:
        return self._in(self._run.rows)

    def of_part(self, part: int) -> Reading:
        run = self._run
        launches, members = float(run.launches[part]), run.members[part]
        if run.rows.failed[members].any():
            return Reading(launches=launches, doubt=Doubt.FAILED)
        column = self._column
        if column.known[part]:
            return Reading(float(column.value[part]), int(column.quality[part]), launches)
        each = self._of_launches
        if not each.known[members].all():
            return Reading(launches=launches, doubt=Doubt.LACKING)
        if self._condition.relative or not self._is_setting:
            return Reading(launches=launches, doubt=Doubt.NO_ROLLUP)
        # Launches that differ in their registers, say, are within a limit if the worst one is.
        worst = members[(np.argmax if self._condition.above else np.argmin)(each.value[members])]
        return Reading(
            float(each.value[worst]), int(each.quality[worst]), launches, is_extreme=True
        )

    @cached_property
    def _is_setting(self) -> bool:
        rows = self._run.rows
        return rule_in(rows, rows.full_name(self._metric)).method is Method.SAME

    @cached_property
    def is_count(self) -> bool:
        """Whether the metric grows with the work done, whatever formula it is derived by."""
        table = self._run.table
        halved = self._in(Table(averaged(table.ds, np.full(table.size, 2.0))))
        return bool((halved.known & ~np.isclose(halved.value, self._column.value, atol=0)).any())

    @cached_property
    def derivation(self) -> dict[str, str]:
        """How the metric was worked out, and any that its formula names."""
        table, found, names = self._run.table, {}, [self._metric]
        while names:
            if (name := names.pop()) not in found:
                # A rollup may have `flops` as a column, which does not say what it counts.
                found[name] = (total_flops(table) if name == FLOPS else table[name]).how
                names += table.definitions[name].terms if name in table.definitions else ()
        return found

    def per_launch(self, part: int) -> Reading:
        """Return a part's figure for its mean launch."""
        whole = self.of_part(part)
        return whole if whole.doubt else whole._replace(value=float(self._per_launch[part]))

    @cached_property
    def _per_launch(self) -> Floats:
        return self._in(Table(averaged(self._run.table.ds, self._run.launches))).value

    def total(self, first: int = 0) -> Reading:
        """Return the figure for all the parts as one, from the `first` on."""
        table, launches = self._run.table, float(self._run.launches[first:].sum())
        doubts = {self.of_part(part).doubt for part in range(first, table.size)}
        if doubt := next((one for one in Doubt if one and one in doubts), None):
            return Reading(launches=launches, doubt=doubt)
        column = self._in(Table(roll(Table(table.ds.isel(kernel=slice(first, None)))).profile))
        doubt = Doubt.NO_ROLLUP if column.empty else Doubt.NONE
        return Reading(float(column.value[0]), int(column.quality[0]), launches, doubt)


class _Judge:
    """Holds the two sides of a comparison to one condition."""

    def __init__(self, comparison: Comparison, condition: Condition, limit: float) -> None:
        self._result, self._sides = comparison
        self._condition, self._limit = condition, limit
        self._before, self._after = (_Measured(side, condition) for side in self._sides)

    @property
    def _is_count(self) -> bool:
        return self._before.is_count or self._after.is_count

    def of_pairs(self) -> Iterator[Check]:
        """Check each pair. A run that stopped early has small counts, so also check by launch."""
        result, before, after = self._result, self._before, self._after
        launches = result["launches"].values
        recounted = (launches[:, 0] != launches[:, 1]) & (result["paired_by"].values != ALL)
        if recounted.any():
            recounted &= self._condition.relative and self._is_count
            recounted &= ran_same_kernels(self._sides)
        for pair, name in enumerate(result["kernel"].values):
            whole = self._check(name, pair, Scope.PAIR, before.of_part(pair), after.of_part(pair))
            yield whole
            if recounted[pair] and whole.passed:
                each = before.per_launch(pair), after.per_launch(pair)
                yield self._check(name, pair, Scope.PER_LAUNCH, *each)

    def of_unpaired(self) -> Iterator[Check]:
        """Check what only one side ran: row by row against a value, or in the total's change."""
        old, new = self._sides
        if not self._condition.relative:
            for at, part in enumerate(new.unpaired, new.pairs):
                yield self._check(part.label, at, Scope.NEW, Reading(), self._after.of_part(at))
            return
        # A kernel that was renamed and moved is unpaired, and could hide its change in the total.
        if old.unpaired and new.unpaired:
            rests = self._before.total(old.pairs), self._after.total(new.pairs)
            yield self._check("", -1, Scope.UNPAIRED, *rests)
        if new.unpaired or (old.unpaired and self._is_count):
            total = self._check("", -1, Scope.TOTAL, self._before.total(), self._after.total())
            # Unlike kernels have no number of registers in common, for example.
            if total.doubt != Doubt.NO_ROLLUP or self._is_count:
                yield total

    def _check(self, name: str, part: int, scope: Scope, old: Reading, new: Reading) -> Check:
        check = Check(name, part, scope, old, new, None)
        if old.doubt or new.doubt:
            return check
        figure, quality = new.value, new.quality
        if self._condition.relative:
            # Bounds that leave out the same things, as `flops` does where FP16 was not counted,
            # give an estimate of the change. Any others do not even give its direction.
            if check.has_like_bounds and self._before.derivation != self._after.derivation:
                return check
            figure, quality = check.change, int(quotient_quality(new.quality, old.quality))
        return check._replace(passed=self._passes(figure, quality))

    def _passes(self, figure: float, quality: int) -> bool | None:
        """Hold a figure to the limit. A bound decides only if the truth lies further that way."""
        limit, above = self._limit, self._condition.above
        slack = _ROUNDING * (100 if self._condition.relative else abs(limit))
        fails = figure > limit + slack if above else figure < limit - slack
        undecided = UPPER_BOUND if fails == above else LOWER_BOUND
        return None if quality == undecided else not fails


def judge(comparison: Comparison, condition: Condition) -> Outcome:
    """Hold every pair to a condition, and what only one side ran as far as that can be done."""
    sides, missing = comparison.sides, {}
    for side in sides:
        try:
            required(side.run.rows, condition.metric)
        except MissingMetric as error:
            missing[side.name] = error
    table = sides[1].run.table
    unit = table.unit(table.full_name(condition.metric))
    if missing or not sides[0].pairs:
        return Outcome(condition, unit, [], missing)
    checker = _Judge(comparison, condition, condition.limit(unit))
    unpaired = list(checker.of_unpaired())
    unchecked = 0 if unpaired else len(sides[1].unpaired)
    return Outcome(condition, unit, [*checker.of_pairs(), *unpaired], {}, unchecked)
