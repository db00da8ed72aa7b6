"""Apply each metric's rule to the members of each group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.aggregation.members import Members
from gpuperf_widgets.aggregation.sums import Cells, Plan, Rows, Sums
from gpuperf_widgets.metrics.column import Column, join_quality, ratio
from gpuperf_widgets.metrics.rules import Method, Weight, rule_for
from gpuperf_widgets.schema import APPROXIMATE, EXACT, QUALITIES, Flags, Floats, Mask

_EXTREME = (Method.SAME, Method.LEAST, Method.MOST)


def _quality_of(bits: int) -> int:
    present = [quality for quality in range(len(QUALITIES)) if bits >> quality & 1]
    return int(reduce(join_quality, reversed(present), EXACT) if bits < 0b1100 else APPROXIMATE)


_QUALITY_OF_BITS = np.array([_quality_of(bits) for bits in range(16)], np.uint8)


@dataclass
class Combined:
    """Over groups and metrics. `seen` is the share of time with a value, even in a NaN group."""

    value: Floats
    quality: Flags
    seen: Floats
    gap: Mask


def cells_of(ds: xr.Dataset) -> Cells:
    """Return a profile's arrays, without those that say nothing."""

    def unless(name: str, usual: float) -> NDArray[Any] | None:
        if name not in ds:
            return None
        array = ds[name].values
        return None if not any(array.strides) and (array.flat[:1] == usual).all() else array

    value = ds["value"].values.astype(np.float64, copy=False)
    return Cells(value, unless("quality", EXACT), unless("coverage", 1))


def stacked(columns: Sequence[Column]) -> Cells:
    """Put columns side by side."""
    value, quality, coverage = (
        np.stack([getattr(column, part) for column in columns], axis=1)
        for part in ("value", "quality", "coverage")
    )
    return Cells(value, quality, coverage if (coverage < 1).any() else None)


def combine(members: Members, names: Sequence[str], cells: Cells, skipna: bool) -> Combined:
    """Roll columns up. A throughput gets its weighted mean, which `pooling` then refines."""
    rules = [rule_for(name) for name in names]
    kinds = list(dict.fromkeys([Weight(), *(rule.weight for rule in rules)]))
    weights = [members.weights(kind) for kind in kinds]

    def having(*methods: Method) -> Mask:
        return np.array([rule.method in methods for rule in rules], bool)

    is_mean = having(Method.MEAN, Method.POOL)
    weight_of = np.array([kinds.index(rule.weight) for rule in rules], np.intp)
    # Where no member has any weight (a hit rate with no lookups), agreement is all there is.
    weightless = np.array(
        [(members.groups.total(np.nan_to_num(w.rows)) == 0).any() for w in weights]
    )
    ranged = np.flatnonzero(having(*_EXTREME) | (is_mean & weightless[weight_of]))
    plan = Plan(weight_of, is_mean, ranged)
    table = np.stack([w.rows for w in weights], axis=1)
    sums = Sums.zeros(len(members.groups), plan)
    sums.add(cells, Rows(members.groups.codes, members.live, members.time_share, table), plan)

    value = np.where(is_mean, ratio(sums.total, sums.weight), sums.total)
    agreed = np.where(np.isclose(sums.least, sums.most, rtol=1e-9, atol=0), sums.least, np.nan)
    value[:, ranged] = np.select(
        [
            having(Method.LEAST)[ranged],
            having(Method.MOST)[ranged],
            having(Method.SAME)[ranged] | (sums.weight[:, ranged] == 0),
        ],
        [sums.least, sums.most, agreed],
        value[:, ranged],
    )
    seen = np.where(np.isclose(sums.time, 1, rtol=0, atol=1e-9), 1.0, sums.time)
    unknown = having(Method.NONE) | (members.count == 0)[:, None] | (sums.gap & (sums.weight == 0))
    value[unknown if skipna else unknown | sums.gap] = np.nan

    estimated = ~np.stack([w.exact for w in weights], axis=1)[:, weight_of]
    quality = join_quality(_QUALITY_OF_BITS[sums.qualities], estimated * np.uint8(APPROXIMATE))
    quality = join_quality(quality, np.array([rule.quality for rule in rules], np.uint8))
    return Combined(value, quality, seen, sums.gap)
