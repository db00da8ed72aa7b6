"""The matrix products by which `sums` adds up a block of rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuperf_widgets.schema import Floats, Ints

#: The most rows in a block.
BLOCK_ROWS = 256
# BLAS starts threads for a larger product, which is 50 times slower on a machine that is busy.
_PRODUCT_SIZE = 1 << 18
#: Weighting this many columns in vain costs about as much as one more product.
_WIDEST_GAP = 48


class Spans(NamedTuple):
    """Runs of columns, each with the kind of weight by which one product adds it up.

    Related metrics sort together, so a few runs hold all the columns of a kind, among some others.
    `own` has, for each column, the position in all the products of the total by its own kind.
    """

    runs: list[tuple[int, slice]]
    own: Ints

    @classmethod
    def of(cls, kind_of_column: Ints) -> Spans:
        columns = np.argsort(kind_of_column, kind="stable")
        kinds, widest = kind_of_column[columns], _PRODUCT_SIZE // BLOCK_ROWS
        apart = (np.diff(columns) > _WIDEST_GAP) | (np.diff(columns // widest) != 0)
        runs, own, done = [], np.empty_like(columns), 0
        for run in np.split(columns, np.flatnonzero(apart | (np.diff(kinds) != 0)) + 1):
            first, last = int(run[0]), int(run[-1])
            runs.append((int(kind_of_column[first]), slice(first, last + 1)))
            own[run] = done + run - first
            done += last + 1 - first
        return cls(runs, own)

    def totals(self, by_kind: Floats, value: Floats) -> Floats:
        """Add up each column of some rows, whose weights are over `(kind, row)`."""
        with np.errstate(all="ignore"):
            products = [by_kind[kind] @ value[:, columns] for kind, columns in self.runs]
        return np.concatenate(products).take(self.own)


class Runs(NamedTuple):
    """The `groups` of a block whose rows are sorted by group, and the row at which each starts.

    `membership` is over `(group, row)`, with 1 where the row is in the group and 0 elsewhere.
    """

    groups: Ints
    starts: Ints
    membership: Floats

    @classmethod
    def of(cls, group_of_row: Ints) -> Runs:
        starts = np.flatnonzero(np.diff(group_of_row, prepend=-1))
        groups = group_of_row[starts]
        return cls(groups, starts, (groups[:, None] == group_of_row).astype(np.float64))

    def total(self, cells: Floats) -> Floats:
        """Add up each group's rows."""
        return product(self.membership, cells)

    def reduce(self, pick: np.ufunc, cells: NDArray[Any]) -> NDArray[Any]:
        """Reduce each group's rows in another way than by adding."""
        # `reduceat` walks down columns, which is several times slower than `reduce` across rows.
        if len(self.starts) > 4:
            return pick.reduceat(cells, self.starts, axis=0)
        return np.stack([pick.reduce(run, axis=0) for run in np.split(cells, self.starts[1:])])


def product(left: Floats, right: Floats) -> Floats:
    """Multiply two matrices, in pieces that are too small for BLAS to start threads."""
    step = max(1, _PRODUCT_SIZE // left.size)
    if right.shape[1] <= step:
        return left @ right
    return np.hstack([left @ right[:, at : at + step] for at in range(0, right.shape[1], step)])
