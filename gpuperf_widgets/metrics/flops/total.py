"""The short key `flops`: the operations of every precision and of the tensor cores, in all."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpuperf_widgets.metrics.flops.scalar import SCALAR, Done, known_total, scalar_done
from gpuperf_widgets.metrics.flops.tensor import tensor_done
from gpuperf_widgets.metrics.table.column import Column

if TYPE_CHECKING:
    from gpuperf_widgets.metrics.table.table import Table


def total_flops(table: Table) -> Column:
    """Add up the operations that the roofline counts. Without one kind, that is a lower bound."""
    scalar = [_amount(table, scalar_done(table, precision)) for precision in SCALAR]
    tensor = _amount(table, tensor_done(table))
    if tensor.empty and all(column.empty for column in scalar):
        return table.nothing
    # An idle pipe did no work, whichever of its counters were recorded.
    idle = (table["tensor"].value == 0) & ~(tensor.value > 0)
    has_all = np.all([column.known for column in scalar], axis=0) & (tensor.known | idle)
    found = known_total(table, [*scalar, tensor.where(~idle)], has_all)
    kinds = {precision.name: column for precision, column in zip(SCALAR, scalar, strict=True)}
    counted = [name for name, column in (kinds | {"tensor": tensor}).items() if not column.empty]
    return replace(found, how=f"({' + '.join(counted)} operations)")


def _amount(table: Table, done: Done) -> Column:
    """Return the count, or else what the rate amounts to: a printed page has only rates."""
    if table.complete(done.amount):
        return done.amount
    return done.amount.or_else(table.pace.as_profiled(done.rate) * table.cycles.seconds)
