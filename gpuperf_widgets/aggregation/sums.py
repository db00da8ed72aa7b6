"""The one pass over all of a profile's cells, which adds up weighted totals by group.

This is where a rollup spends its time. It works on a block of rows at once, so that the block
stays in the processor's cache. The totals of separate chunks of a profile can be added up.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpuperf_widgets.aggregation.products import BLOCK_ROWS, Runs, Spans, product
from gpuperf_widgets.metrics.table.cells import Cells
from gpuperf_widgets.progress import counted
from gpuperf_widgets.schema import APPROXIMATE, EXACT, Flags, Floats, Ints, Mask

_BLOCK_CELLS = 1 << 16
#: From this many rows, a group is added up on its own, by the quicker `_add_one_group`.
_LARGE_GROUP = 32


class Rows(NamedTuple):
    """What is known of each row.

    `live` marks the rows that count, and `lone` those that are the only live one in their group.
    `time` is a row's share of its group's time. `weights` has a column for each kind of weight.
    """

    group: Ints
    live: Mask
    lone: Mask
    time: Floats
    weights: Floats

    def part(self, rows: slice | Ints) -> Rows:
        return Rows._make(array[rows] for array in self)


class Plan(NamedTuple):
    """How each column of the profile is added up.

    `weight` is the position of the column's kind of weight in `Rows.weights`. `ranged` lists the
    columns whose least and greatest values are needed too.
    """

    weight: Ints
    is_mean: Mask
    ranged: Ints

    def part(self, columns: Ints) -> Plan:
        ranged = np.flatnonzero(np.isin(columns, self.ranged))
        return Plan(self.weight[columns], self.is_mean[columns], ranged)


class _Block(NamedTuple):
    """Some rows on their way into the totals. `used` marks the cells with a value and a weight."""

    weighted: Floats
    weight: Floats
    used: Mask
    coverage: Floats | None
    time: Floats


@dataclass
class Sums:
    """Totals over `(group, column)`. `least` and `most` cover only the plan's ranged columns.

    A group of one row needs no rule or weight. Its `total`, `time` and `qualities` hold that row's
    own value, coverage and quality.
    """

    groups: Ints
    total: Floats  # the sum of value × weight
    weight: Floats  # the sum of the weights that went into `total`
    time: Floats  # the share of the group's time that is accounted for
    gap: Mask  # whether a member that should count lacks its value or its weight
    qualities: Flags  # one bit for each quality that a member had
    least: Floats
    most: Floats

    @classmethod
    def zeros(cls, groups: Ints, columns: int, ranged: int) -> Sums:
        shape = (len(groups), columns)
        total, weight, time = (np.zeros(shape) for _ in range(3))
        least, most = (np.full((len(groups), ranged), np.nan) for _ in range(2))
        gap, qualities = np.zeros(shape, bool), np.zeros(shape, np.uint8)
        return cls(groups, total, weight, time, gap, qualities, least, most)

    @classmethod
    def of(cls, rows: Rows, plan: Plan, cells: Cells) -> Sums:
        """Add up the groups that have rows here."""
        # A chunk may have rows of only some groups. Those are numbered from 0 again.
        present = np.bincount(rows.group) > 0
        rows = rows._replace(group=(np.cumsum(present) - 1)[rows.group])
        sums = cls.zeros(np.flatnonzero(present), len(plan.weight), len(plan.ranged))
        step = min(BLOCK_ROWS, max(8, _BLOCK_CELLS // max(1, len(plan.weight))))
        small_groups, large_groups = _members_by_size(rows, len(sums.groups))
        keep_lone = partial(sums._keep_lone, cells, rows)
        add_block = partial(sums._add_block, cells, rows, plan)
        work = [(keep_lone, block) for block in _blocks(np.flatnonzero(rows.lone), step)]
        work += [(add_block, block) for block in _blocks(small_groups, step)]
        if large_groups and len(plan.weight):
            add_one_group = partial(sums._add_one_group, cells, rows, plan, Spans.of(plan.weight))
            for members in large_groups:
                work += [(add_one_group, block) for block in _blocks(members, BLOCK_ROWS)]
        for add, block in counted(work, "rollup", len(work), "block"):
            add(block)
        return sums

    @classmethod
    def merged(cls, parts: Sequence[Sums]) -> Sums:
        """Add up the sums of separate rows."""
        groups = np.unique(np.concatenate([part.groups for part in parts]))
        sums = cls.zeros(groups, parts[0].total.shape[1], parts[0].least.shape[1])
        for part in parts:
            at = np.searchsorted(groups, part.groups)
            for name, join in _JOINS.items():
                found = getattr(sums, name)
                found[at] = join(found[at], getattr(part, name))
        return sums

    @classmethod
    def side_by_side(cls, parts: Sequence[Sums]) -> Sums:
        """Join the sums of separate columns."""
        arrays = (np.hstack([getattr(part, name) for part in parts]) for name in _JOINS)
        return cls(parts[0].groups, *arrays)

    def _keep_lone(self, cells: Cells, rows: Rows, block: Ints) -> None:
        """Copy the rows that are alone in their groups."""
        groups, value = rows.group[block], cells.value[block]
        covered = 1.0 if cells.coverage is None else np.nan_to_num(cells.coverage[block], nan=1.0)
        quality = EXACT if cells.quality is None else np.nan_to_num(cells.quality[block])
        self.total[groups], self.time[groups] = value, np.isfinite(value) * covered
        self.qualities[groups] = _bit_of(quality)
        self.gap[groups] = ~np.isfinite(value)

    def _add_one_group(
        self, cells: Cells, rows: Rows, plan: Plan, spans: Spans, block: Ints
    ) -> None:
        """Add rows that all belong to one group, with a product for each span.

        That is enough for a plain column: one with no gaps, full coverage and a single quality.
        The few others are left to `_add_irregular`.
        """
        group, value, time = rows.group[block[0]], cells.value[block], rows.time[block]
        by_kind = np.ascontiguousarray(rows.weights.take(block, axis=0).T)
        total = spans.totals(by_kind, value)
        plain = np.isfinite(total)
        if cells.coverage is not None:
            plain &= ~(cells.coverage[block] < 1).any(axis=0)
        if cells.quality is not None:
            quality = cells.quality[block]
            worst = quality.max(axis=0)
            plain &= quality.min(axis=0) == worst
            self.qualities[group, plain] |= _bit_of(worst[plain])
        self.total[group] += np.where(plain, total, 0)
        self.weight[group] += np.where(plain, by_kind.sum(axis=1)[plan.weight], 0)
        self.time[group] += plain * time.sum()
        self._widen_range(group, value, plan.ranged)
        if not plain.all():
            irregular = np.flatnonzero(~plain)
            value, weight = value.take(irregular, axis=1), by_kind[plan.weight[irregular]]
            # Mostly these are metrics, or weights, that none of the launches has.
            if np.isnan(weight).all() or (np.isnan(value.T) | np.isnan(weight)).all():
                self._add_absent(group, irregular, weight.T == 0, time)
            else:
                marks = (_cut(array, block, irregular) for array in (cells.quality, cells.coverage))
                self._add_irregular(group, irregular, Cells(value, *marks), rows.part(block), plan)

    def _widen_range(self, group: int, value: Floats, ranged: Ints) -> None:
        """Note the least and the greatest of some rows of one group."""
        if not len(ranged):
            return
        # Most of these columns are constants, and comparing all rows is quicker than picking some.
        varying = np.flatnonzero((value[1:] != value[:-1]).any(axis=0)[ranged])
        cells = value.take(ranged[varying], axis=1)
        for found, pick in ((self.least[group], np.fmin), (self.most[group], np.fmax)):
            own = value[0, ranged]
            own[varying] = pick.reduce(cells, axis=0)
            pick(found, own, out=found)

    def _add_absent(self, group: int, columns: Ints, weightless: Mask, time: Floats) -> None:
        """Note columns that no row can add to. Only a row with no weight leaves no gap."""
        self.gap[group, columns] |= ~weightless.all(axis=0)
        if weightless.any():
            self.time[group, columns] += np.einsum("i,ij->j", time, weightless)

    def _add_irregular(
        self, group: int, columns: Ints, cells: Cells, rows: Rows, plan: Plan
    ) -> None:
        """Add some columns of one group the slow way. `cells` has only those columns."""
        added = Sums.zeros(self.groups[:1], len(columns), 0)
        as_group_zero = rows._replace(group=np.zeros_like(rows.group))
        without_ranges = Plan(plan.weight[columns], plan.is_mean[columns], columns[:0])
        added._add_block(cells, as_group_zero, without_ranges, np.arange(len(rows.group)))
        for name in ("total", "weight", "time", "gap", "qualities"):
            found = getattr(self, name)[group]
            found[columns] = _JOINS[name](found[columns], getattr(added, name)[0])

    def _add_block(self, cells: Cells, rows: Rows, plan: Plan, block: Ints) -> None:
        """Add rows of any groups, with any gaps. `block` lists them sorted by group."""
        runs = Runs.of(rows.group[block])
        value, weights, time = cells.value[block], rows.weights[block], rows.time[block]
        if len(plan.ranged):
            ranged = value[:, plan.ranged]
            for found, pick in ((self.least, np.fmin), (self.most, np.fmax)):
                found[runs.groups] = pick(found[runs.groups], runs.reduce(pick, ranged))

        weight = weights[:, plan.weight]
        with np.errstate(all="ignore"):
            value *= weight
        used = np.isfinite(value)
        if cells.coverage is None and used.all():
            self.total[runs.groups] += runs.total(value)
            self.weight[runs.groups] += runs.total(weights)[:, plan.weight]
            self.time[runs.groups] += (runs.membership @ time)[:, None]
        else:
            coverage = None if cells.coverage is None else cells.coverage[block]
            self._add_with_gaps(runs, plan, _Block(value, weight, used, coverage, time))
        if cells.quality is not None:
            quality = np.nan_to_num(cells.quality[block]).astype(np.uint8)
            quality[~used] = EXACT
            self.qualities[runs.groups] |= runs.reduce(np.bitwise_or, _bit_of(quality))

    def _add_with_gaps(self, runs: Runs, plan: Plan, block: _Block) -> None:
        """Add a block with cells that are missing or cover only part of their time."""
        weighted, weight, used, coverage, time = block
        groups, unused = runs.groups, ~used
        # A member with no weight, such as one with no lookups, need not have a value.
        self.gap[groups] |= runs.reduce(np.logical_or, unused & (weight != 0))
        accounted = (used | (weight == 0)).astype(np.float64)
        weighted[unused] = weight[unused] = 0
        if coverage is not None:
            coverage = np.nan_to_num(coverage, nan=1.0)
            accounted *= np.where(used, coverage, 1.0)
            # In a mean, a member that covers part of its time has about that part of its weight.
            coverage[:, ~plan.is_mean] = 1
            weighted *= coverage
            weight *= coverage
            estimated = runs.reduce(np.logical_or, used & (coverage < 1))
            self.qualities[groups] |= estimated * _bit_of(APPROXIMATE)
        self.total[groups] += runs.total(weighted)
        self.weight[groups] += runs.total(weight)
        self.time[groups] += product(runs.membership * time, accounted)


#: How each field of two `Sums` is joined, in the order of the fields.
_JOINS: dict[str, np.ufunc] = {
    "total": np.add,
    "weight": np.add,
    "time": np.add,
    "gap": np.logical_or,
    "qualities": np.bitwise_or,
    "least": np.fmin,
    "most": np.fmax,
}


def _blocks(rows: Ints, step: int) -> list[Ints]:
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _members_by_size(rows: Rows, group_count: int) -> tuple[Ints, list[Ints]]:
    """Return the members of all the small groups, sorted by group, and those of each large one."""
    members = np.flatnonzero(rows.live & ~rows.lone)
    # NumPy sorts narrow integers by radix, which is quicker.
    narrow = rows.group[members].astype(np.min_scalar_type(group_count))
    members = members[np.argsort(narrow, kind="stable")]
    groups = rows.group[members]
    in_large = np.bincount(groups, minlength=group_count)[groups] >= _LARGE_GROUP
    if not in_large.any():
        return members, []
    next_group_starts = np.flatnonzero(np.diff(groups[in_large])) + 1
    return members[~in_large], np.split(members[in_large], next_group_starts)


def _bit_of(quality: ArrayLike) -> Flags:
    """Return the bit that stands for each quality in `Sums.qualities`."""
    bits: Flags = np.uint8(1) << np.asarray(quality, np.uint8)
    return bits


def _cut(array: NDArray[Any] | None, rows: Ints, columns: Ints) -> NDArray[Any] | None:
    return None if array is None else array[rows].take(columns, axis=1)
