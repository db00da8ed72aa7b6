"""The pass over all cells: weighted totals and extremes by group, a few rows at a time.

Totals of separate pieces of a profile add up, and a block stays in the processor's cache.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuperf_widgets.schema import APPROXIMATE, EXACT, Flags, Floats, Ints, Mask

_BLOCK_CELLS = 1 << 16
_BLOCK_ROWS = 256


class Cells(NamedTuple):
    """A profile's three variables. `quality` and `coverage` are None where all is exact or 1."""

    value: Floats
    quality: NDArray[Any] | None
    coverage: Floats | None


class Rows(NamedTuple):
    """What is known of each row: its group, whether it counts, its time, and every weight."""

    group: Ints
    live: Mask
    time: Floats
    weights: Floats


class Plan(NamedTuple):
    """For each column: which weight it takes, and whether it is a mean. Some need extremes."""

    weight: Ints
    is_mean: Mask
    ranged: Ints


@dataclass
class Sums:
    """Over groups and columns; `least` and `most` over the plan's ranged columns."""

    total: Floats
    weight: Floats
    time: Floats
    gap: Mask
    qualities: Flags  # one bit for each quality that a member had
    least: Floats
    most: Floats

    @classmethod
    def zeros(cls, groups: int, plan: Plan) -> Sums:
        shape, ranged = (groups, len(plan.weight)), (groups, len(plan.ranged))
        return cls(
            *(np.zeros(shape) for _ in range(3)),
            *(np.zeros(shape, dtype) for dtype in (bool, np.uint8)),
            *(np.full(ranged, np.nan) for _ in range(2)),
        )

    def add(self, cells: Cells, rows: Rows, plan: Plan) -> None:
        """Add these rows in."""
        order = np.flatnonzero(rows.live)
        order = order[np.argsort(rows.group[order], kind="stable")]
        step = min(_BLOCK_ROWS, max(8, _BLOCK_CELLS // max(1, len(plan.weight))))
        for start in range(0, len(order), step):
            self._add_block(cells, rows, plan, order[start : start + step])

    def _add_block(self, cells: Cells, rows: Rows, plan: Plan, block: Ints) -> None:
        codes = rows.group[block]
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        groups = codes[starts]
        member = (groups[:, None] == codes).astype(np.float64)
        value, weights = cells.value[block], rows.weights[block]
        if len(plan.ranged):
            ranged = value[:, plan.ranged]
            for found, pick in ((self.least, np.fmin), (self.most, np.fmax)):
                found[groups] = pick(found[groups], _by_group(pick, ranged, starts))

        weight = weights[:, plan.weight]
        with np.errstate(all="ignore"):
            value *= weight
        used = np.isfinite(value)
        if cells.coverage is None and used.all():
            self.weight[groups] += (member @ weights)[:, plan.weight]
            self.time[groups] += (member @ rows.time[block])[:, None]
        else:
            unused = ~used
            self.gap[groups] |= _by_group(np.logical_or, unused & (weight != 0), starts)
            share = (used | (weight == 0)).astype(np.float64)
            value[unused] = weight[unused] = 0
            if cells.coverage is not None:
                # A member that covers part of its time has about that part of its weight.
                coverage = np.nan_to_num(cells.coverage[block], nan=1.0)
                share *= np.where(used, coverage, 1.0)
                coverage[:, ~plan.is_mean] = 1
                value *= coverage
                weight *= coverage
                self.qualities[groups] |= _by_group(
                    np.logical_or, used & (coverage < 1), starts
                ) * np.uint8(1 << APPROXIMATE)
            self.weight[groups] += member @ weight
            self.time[groups] += (member * rows.time[block]) @ share
        self.total[groups] += member @ value
        if cells.quality is not None:
            quality = np.nan_to_num(cells.quality[block]).astype(np.uint8)
            quality[~used] = EXACT
            self.qualities[groups] |= _by_group(np.bitwise_or, np.uint8(1) << quality, starts)


def _by_group(pick: np.ufunc, cells: NDArray[Any], starts: Ints) -> NDArray[Any]:
    # `reduceat` walks down columns, which is several times slower than `reduce` across rows.
    if len(starts) > 4:
        return pick.reduceat(cells, starts, axis=0)
    return np.stack([pick.reduce(part, axis=0) for part in np.split(cells, starts[1:])])
