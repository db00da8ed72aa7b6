"""Apply each metric's rule to the members of each group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuperf_widgets.aggregation.members import Members, Weights
from gpuperf_widgets.aggregation.sums import Plan, Rows, Sums
from gpuperf_widgets.metrics.rules import Method, Weight, rule_in
from gpuperf_widgets.metrics.table.cells import Cells, fold
from gpuperf_widgets.metrics.table.column import Column, join_quality, ratio
from gpuperf_widgets.schema import (
    APPROXIMATE,
    EXACT,
    QUALITIES,
    Flags,
    Floats,
    Mask,
)

_BLOCK_ROWS = 2048
#: The methods that need the members' least and greatest values.
_RANGED = (Method.SAME, Method.LEAST, Method.MOST)


def _quality_of(bits: int) -> int:
    """Join the qualities of a group's members, which come as one bit for each quality."""
    present = [quality for quality in range(len(QUALITIES)) if bits >> quality & 1]
    return int(reduce(join_quality, present, np.array(EXACT, np.uint8)))


_QUALITY_OF_BITS = np.array([_quality_of(bits) for bits in range(1 << len(QUALITIES))], np.uint8)


@dataclass
class Combined:
    """The rolled-up cells, over `(group, metric)`.

    `seen` is the share of a group's time in which the metric has a value. It is kept even where a
    `gap` in the members makes the group's value NaN.
    """

    value: Floats
    quality: Flags
    seen: Floats
    gap: Mask


def _side_by_side(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """`np.stack(columns, axis=1)`, in blocks that stay in the cache."""
    table = np.empty((len(columns[0]), len(columns)), columns[0].dtype)
    for start in range(0, len(table), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        table[rows] = np.array([column[rows] for column in columns]).T
    return table


def stacked(columns: Sequence[Column]) -> Cells:
    """Put columns side by side."""
    value = _side_by_side([column.value for column in columns])
    quality = _side_by_side([column.quality for column in columns])
    coverage = _side_by_side([column.coverage for column in columns])
    return Cells(value, quality, coverage if (coverage < 1).any() else None)


class Recipe:
    """How some columns roll up: what `Sums` needs to know, and what to make of its totals."""

    def __init__(self, members: Members, names: Sequence[str]) -> None:
        self._members = members
        self._rules = [rule_in(members.table, name) for name in names]
        kinds = list(dict.fromkeys([Weight(), *(rule.weight for rule in self._rules)]))
        self._weights = [members.weights(kind) for kind in kinds]
        weight_of = np.array([kinds.index(rule.weight) for rule in self._rules], np.intp)
        is_mean = self._having(Method.MEAN, Method.POOL)
        # A group with no weight at all, as for a hit rate with no lookups, has no mean. It keeps
        # the value if its members agree, and their range tells whether they do.
        weightless = np.array([self._any_weightless(weights) for weights in self._weights])
        ranged = self._having(*_RANGED) | (is_mean & weightless[weight_of])
        self.plan = Plan(weight_of, is_mean, np.flatnonzero(ranged))
        codes = members.groups.codes
        lone = members.live & (members.count == 1)[codes]
        weight_columns = _side_by_side([weights.rows for weights in self._weights])
        self.rows = Rows(codes, members.live, lone, members.time_share, weight_columns)

    def _having(self, *methods: Method) -> Mask:
        """Mark the columns that roll up by one of these methods."""
        return np.array([rule.method in methods for rule in self._rules], bool)

    def _any_weightless(self, weights: Weights) -> bool:
        """Whether there is a group of several members in which none has any weight."""
        members = self._members
        has_weight = members.groups.any(members.live & (weights.rows > 0))
        return bool(((members.count > 1) & ~has_weight).any())

    def result(self, sums: Sums, skipna: Mask) -> Combined:
        """Turn totals into values. A throughput gets its weighted mean, which `pooling` refines."""
        value = self._values(sums, skipna)
        members_quality = _QUALITY_OF_BITS[sums.qualities]
        quality = self._with_rules_quality(members_quality)
        # A group of one keeps all its values, with or without a rule or a weight.
        lone = self._members.count == 1
        value[lone], quality[lone] = sums.total[lone], members_quality[lone]
        seen = np.where(np.isclose(sums.time, 1, rtol=0, atol=1e-9), 1.0, sums.time)
        return Combined(value, quality, seen, sums.gap)

    def _values(self, sums: Sums, skipna: Mask) -> Floats:
        value = np.where(self.plan.is_mean, ratio(sums.total, sums.weight), sums.total)
        ranged = self.plan.ranged
        is_least, is_most = self._having(Method.LEAST)[ranged], self._having(Method.MOST)[ranged]
        must_agree = self._having(Method.SAME)[ranged] | (sums.weight[:, ranged] == 0)
        agreed = np.where(np.isclose(sums.least, sums.most, rtol=1e-9, atol=0), sums.least, np.nan)
        value[:, ranged] = np.select(
            [is_least, is_most, must_agree], [sums.least, sums.most, agreed], value[:, ranged]
        )
        no_members = (self._members.count == 0)[:, None]
        # With `skipna`, a gap is fatal only if it leaves nothing to add up.
        spoilt = sums.gap & ((sums.weight == 0) | ~skipna[:, None])
        value[self._having(Method.NONE) | no_members | spoilt] = np.nan
        return value

    def _with_rules_quality(self, quality: Flags) -> Flags:
        """Lower the members' quality where a weight is a stand-in, or the rule gives a bound."""
        exact_weights = np.stack([weights.exact for weights in self._weights], axis=1)
        estimated = ~exact_weights[:, self.plan.weight]
        quality = join_quality(quality, estimated * np.uint8(APPROXIMATE))
        return join_quality(quality, np.array([rule.quality for rule in self._rules], np.uint8))


def combine(members: Members, skipna: Mask) -> Combined:
    """Roll all the recorded columns up, in one pass over the cells. `skipna` is over groups."""
    recipe = Recipe(members, members.table.names)
    (sums,) = fold(
        members.table.ds,
        lambda rows: partial(Sums.of, recipe.rows.part(rows), recipe.plan),
        Sums.merged,
    )
    return recipe.result(sums, skipna)
