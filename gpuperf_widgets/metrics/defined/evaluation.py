"""A formula's value in each row, with the quality and the coverage that its terms give it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuperf_widgets.metrics.catalog.names import DURATION
from gpuperf_widgets.metrics.defined.definitions import Definitions, in_order, inputs_of, needed_for
from gpuperf_widgets.metrics.defined.formula import Formula, Node, calculated
from gpuperf_widgets.metrics.table.chunked import rehearse
from gpuperf_widgets.metrics.table.column import Column, join_quality, quotient_quality
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import APPROXIMATE, EXACT, Flags, Floats, Mask

#: Two coverages that differ by less than this are the same.
_SAME_TIME = 1e-8


class Evaluated(NamedTuple):
    """A formula's column, and the terms as they went into it.

    `uneven` marks the rows that have every term, but over different parts of their time. They are
    NaN, since the bytes of some launches over the FLOPs of others would be no ratio of anything.
    """

    column: Column
    terms: dict[str, Column]
    uneven: Mask


def evaluate_all(
    table: Table, definitions: Definitions, counts: Mapping[str, Column] | None = None
) -> dict[str, Evaluated]:
    """Evaluate every formula. `counts` are columns to use beside the table's, or in their place."""
    known, found = dict(counts or {}), {}
    inputs = [name for name in inputs_of(definitions, definitions) if name not in known]
    rehearse(table, lambda trial: [trial[name] for name in inputs])
    for name in in_order(definitions):
        if formula := definitions[name].formula:
            terms = {term: known.get(term) or table[term] for term in formula.terms}
            found[name] = _evaluate(table, formula, terms)
            known[name] = found[name].column
    return found


def in_every_row(table: Table, name: str) -> Column:
    """Return a metric. A formula is also evaluated in rows that were stacked on without it."""
    column = table[name]
    if column.known.all() or name not in table.definitions or not table.definitions[name].formula:
        return column
    found = evaluate_all(table, needed_for(table.definitions, [name]))[name].column
    # Terms that cover a part of a group's time may be those of different launches.
    return column.or_else(found.where(~(found.coverage < 1)))


def _evaluate(table: Table, formula: Formula, terms: dict[str, Column]) -> Evaluated:
    coverage, usable = np.full(table.size, np.nan), ~table.failed
    for column in terms.values():
        coverage, usable = np.fmin(coverage, column.coverage), usable & column.known
    uneven = np.zeros(table.size, bool)
    for name, column in terms.items():
        if table.full_name(name) == DURATION:
            terms[name] = column = _time_covered(column, coverage)
        uneven |= usable & (column.coverage > coverage + _SAME_TIME)
    value, quality = _worked_out(formula.tree, terms)
    value = np.where(usable & ~uneven, value, np.nan)
    known = np.isfinite(value)
    quality = np.where(known, quality, EXACT).astype(np.uint8)
    column = Column(value, quality, np.where(known, coverage, np.nan), formula.text)
    return Evaluated(column, terms, uneven)


def _time_covered(duration: Column, coverage: Floats) -> Column:
    """Cut a whole duration down to the share of it that the other terms cover."""
    part = replace(duration, value=duration.value * coverage, coverage=coverage)
    return duration.overlaid(part, (duration.coverage == 1) & (coverage < 1))


def _worked_out(node: Node, terms: Mapping[str, Column]) -> tuple[Any, Any]:
    """Return the value and the quality of a part of a formula."""
    if isinstance(node, float):
        return np.float64(node), np.uint8(EXACT)
    if isinstance(node, str):
        return terms[node].value, terms[node].quality
    left, left_quality = _worked_out(node.left, terms)
    right, right_quality = _worked_out(node.right, terms)
    value = calculated(node.operator, left, right)
    if node.operator == "%":  # a remainder neither rises nor falls with its terms
        return value, np.where((left_quality != EXACT) | (right_quality != EXACT), APPROXIMATE, 0)
    with_left, with_right = _falls(node.operator, left, right, value)
    return value, join_quality(_turned(left_quality, with_left), _turned(right_quality, with_right))


def _falls(operator: str, left: Any, right: Any, value: Any) -> tuple[Any, Any]:
    """Mark where a result falls as its left term grows, and where it falls as its right does."""
    if operator in ("+", "-"):
        return False, operator == "-"
    if operator == "*":
        return right < 0, left < 0
    if operator == "**":
        return np.sign(right) * np.sign(value) * np.sign(left) < 0, left < 1
    return right < 0, left >= 0


def _turned(quality: Any, falls: Any) -> Flags:
    """Swap upper and lower bounds where the result moves against the term."""
    return np.where(falls, quotient_quality(EXACT, quality), quality)
