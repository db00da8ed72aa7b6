"""Formulas that are right for one launch, but mislead when they are evaluated on totals."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gpuperf_widgets.metrics.defined.definitions import Definitions, inputs_of, needed_for
from gpuperf_widgets.metrics.defined.evaluation import evaluate_all
from gpuperf_widgets.metrics.rules import Method, rule_for
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Floats, Mask

#: Amounts of work that a rollup does not add up, because they describe the launch.
_SIZES = ("launch__grid_size", "launch__thread_count", "launch__waves_per_multiprocessor")
#: Leaves room for rounding with `//`, and for a small number that is added to a divisor.
_TOLERANCE = 0.02


def doubts_about_growth(
    table: Table, definitions: Definitions, names: list[str], counts: Mapping[str, Column]
) -> dict[str, str]:
    """Word a warning for each of these formulas that is neither a total nor a ratio of totals.

    If every launch ran twice, a total would double and a ratio would stay as it is. `counts` are
    columns that the table does not have yet.
    """
    needed = needed_for(definitions, names)
    inputs = {term: counts.get(term) or table[term] for term in inputs_of(needed, needed)}
    totals = [
        term
        for term in inputs
        if term in needed or rule_for(table.full_name(term)).method is Method.SUM
    ]

    def with_twice(*terms: str) -> dict[str, Floats]:
        changed = inputs | {term: inputs[term] * 2 for term in terms if term in inputs}
        found = evaluate_all(table, needed, changed)
        return {name: result.column.value for name, result in found.items()}

    once, twice, with_sizes = with_twice(), with_twice(*totals), with_twice(*totals, *_SIZES)
    doubts = {}
    for name in filter(once.__contains__, names):
        growth = ratio(twice[name], once[name])
        if (np.isfinite(growth) & ~_near(growth, 1) & ~_near(growth, 2)).any():
            doubts[name] = (
                f"{name} is neither a total nor a ratio of totals, so its value for a group depends"
                " on how many launches the group has. Counts add up, and numbers in a formula do "
                "not. Give all the work of one launch as one count, as in needed=2*4096**3, and "
                "write constants into the formula."
            )
        elif (_near(growth, 2) & _near(ratio(with_sizes[name], once[name]), 1)).any():
            size = next(term for term in inputs_of(needed, [name]) if term in _SIZES)
            doubts[name] = (
                f"{name} divides a total by {size}, which does not add up, so its value for a "
                "group grows with the group's launches. Define the count n=1, and divide by "
                f"(n * {size})."
            )
    return doubts


def _near(values: Floats, factor: float) -> Mask:
    return np.isclose(values, factor, _TOLERANCE)
