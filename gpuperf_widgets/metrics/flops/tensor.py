"""Tensor-core work. Its counters form a tree, in which a parent must not be added to its child."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuperf_widgets.metrics.catalog.gpus import BY_CC, Trait, capabilities_with
from gpuperf_widgets.metrics.flops.scalar import (
    Done,
    Work,
    as_roof,
    known_total,
    peak_rate,
    sm_clock,
)
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.schema import UPPER_BOUND, Mask

if TYPE_CHECKING:
    from gpuperf_widgets.metrics.table.table import Table

_COUNTER = re.compile(
    r"sm(?:sp)?__ops_path_tensor(?:_op_(?P<op>[a-z]+))?_src_(?P<src>\w+?)"
    r"(?:_dst_(?P<dst>[a-z0-9]+))?(?:_sparsity_(?P<sparsity>on|off))?(?:_realtime)?"
)
_COUNT, _RATE = ".sum", ".sum.per_second"
_NEVER_SPARSE = frozenset(("fp64", "int1"))
# A parent and its children are counted in different passes, so they differ by up to this fraction.
_AGREEMENT = 0.02


class Node(NamedTuple):
    """A counter, and the work that it covers. An empty field covers every value."""

    counter: str
    types: frozenset[str]
    op: str
    dst: str
    sparsity: str

    @property
    def filters(self) -> tuple[str, str, str]:
        """The fields that narrow a counter to a part of its input types' work."""
        return self.op, self.dst, self.sparsity

    @property
    def breadth(self) -> int:
        """A measure of how much it covers, which is greater for a parent than for its children."""
        return len(self.types) + self.filters.count("")

    @property
    def label(self) -> str:
        """Such as `BF16` or `sparse INT8`."""
        types = "/".join(sorted(self.types)).upper()
        return f"sparse {types}" if self.sparsity == "on" else types

    def overlaps(self, other: Node) -> bool:
        """Whether some operation would be counted by both."""
        if self.types.isdisjoint(other.types):
            return False
        pairs = zip(self.filters, other.filters, strict=True)
        return not any(mine and theirs and mine != theirs for mine, theirs in pairs)


@once_per_table
def _nodes(table: Table) -> list[Node]:
    """List the recorded counters, the broadest first."""
    found = []
    for counter in table.families:
        if match := _COUNTER.fullmatch(counter):
            op, src, dst, sparsity = match.groups("")
            found.append(Node(counter, frozenset(src.split("_")), op, dst, sparsity))
    return sorted(found, key=lambda node: (-node.breadth, node.counter))


def _disjoint(columns: Iterable[tuple[Node, Column]]) -> dict[Node, Column]:
    """In each row, keep the counters that overlap none kept before them."""
    kept: dict[Node, Column] = {}
    for node, column in columns:
        for other, taken in kept.items():
            if taken.rows & column.rows and node.overlaps(other):
                column = column.where(~taken.known)
        if not column.empty:
            kept[node] = column
    return kept


def _total(table: Table, columns: dict[Node, Column]) -> Column:
    kept = _disjoint(columns.items())
    return known_total(table, list(kept.values()), _whole(table, kept))


def _whole(table: Table, kept: dict[Node, Column]) -> Mask:
    """Mark the rows whose counters cover every input type of their chip, dense and sparse."""
    ccs, whole = table.ds["cc"].values, np.zeros(table.size, bool)
    for cc in BY_CC.keys() & set(ccs):
        input_types = BY_CC[cc].tensor.split()
        rows = (ccs == cc) & bool(input_types)
        for input_type, sparsity in product(input_types, ("off", "on")):
            rows &= _covered(table, kept, input_type, sparsity)
        whole |= rows
    return whole


def _covered(table: Table, kept: dict[Node, Column], input_type: str, sparsity: str) -> Mask:
    """Mark the rows that have a counter for this kind of work."""
    covered = np.zeros(table.size, bool)
    for node, column in kept.items():
        if input_type in node.types and node.sparsity in ("", sparsity):
            covered |= column.known
    return covered


@once_per_table
def _peak(table: Table, node: Node) -> Column:
    peak = as_roof(table, peak_rate(table, node.counter, sm_clock(table)))
    if node.sparsity or node.types <= _NEVER_SPARSE:
        return peak
    # A parent's peak is that of its fastest child: sparse, at twice what dense work can reach.
    dense_only = np.isin(table.ds["cc"].values, capabilities_with(Trait.DENSE_TENSOR_ONLY))
    return peak.overlaid(peak.marked(UPPER_BOUND), ~dense_only)


def _mixed_roof(table: Table, nodes: list[Node], rates: dict[Node, Column], rate: Column) -> Column:
    """The rate that this mix of types would reach if each ran at its own peak.

    Of counters that overlap, the first in `nodes` is used. The roof is NaN unless those that are
    used add up to the whole `rate`.
    """
    if not (rate.value > 0).any():
        return table.nothing
    peaks = {node: _peak(table, node) for node in nodes}
    kept = _disjoint((node, rates[node].where(peaks[node].known)) for node in nodes)
    everywhere = np.ones(table.size, bool)
    busy = {node: column.where(column.value > 0) for node, column in kept.items()}
    done = known_total(table, list(busy.values()), everywhere)
    time = known_total(table, [column / peaks[node] for node, column in busy.items()], everywhere)
    roof = replace(done / time, how="operations / Σ (each type's operations / its peak)")
    return roof.where(np.abs(done.value - rate.value) <= _AGREEMENT * rate.value)


def _dense_fp16_roof(table: Table) -> Column:
    """The roof to show a kernel that does no tensor work."""
    fp16 = [node for node in _nodes(table) if "fp16" in node.types and node.dst != "fp16"]

    def highest(sparsity: str) -> Column:
        best = table.nothing
        for peak in (_peak(table, node) for node in fp16 if node.sparsity == sparsity):
            best = best.overlaid(peak, peak.value > np.nan_to_num(best.value))
        return best

    return highest("off").or_else(highest(""))


def _each(table: Table, nodes: list[Node], suffix: str) -> dict[Node, Column]:
    return {node: table[node.counter + suffix] for node in nodes}


@once_per_table
def tensor_done(table: Table) -> Done:
    """Count the tensor cores' operations, on every input type."""
    nodes = _nodes(table)
    return Done(*(_total(table, _each(table, nodes, suffix)) for suffix in (_COUNT, _RATE)))


def tensor_work(table: Table) -> tuple[Work, NDArray[np.object_]]:
    """Return the tensor cores' work, and the input type that each row's roof stands for."""
    nodes = _nodes(table)
    rates, counts = _each(table, nodes, _RATE), _each(table, nodes, _COUNT)
    count, rate = tensor_done(table)

    # The narrowest counters have the most exact peaks, but may not cover all the work.
    orders = (nodes[::-1], nodes)
    busy_roof = table.first(_mixed_roof(table, order, rates, rate) for order in orders)
    idle_roof = _dense_fp16_roof(table).where(~(rate.value > 0))

    # The type is that of the narrowest counter with the most work.
    types, most = np.where(idle_roof.known, "FP16", "").astype(object), np.zeros(table.size)
    for node in reversed(nodes):
        amount = rates[node].or_else(counts[node]).value
        more = amount > most * (1 + _AGREEMENT)
        types[more], most[more] = node.label, amount[more]
    return Work(count, rate, busy_roof.or_else(idle_roof)), types
