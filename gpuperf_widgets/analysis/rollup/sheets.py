"""Sums laid out for checking by hand: a column for each term, and the equations on their totals."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.aggregation.by_hand import Worked
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.schema import Floats, Ints


class Term(NamedTuple):
    """One column of a sheet, with a value for each kernel, and the formula that they came from.

    A term that does not add up over kernels has the weights that it is averaged with in `mean_by`.
    """

    label: str
    values: Floats
    origin: str = ""
    estimated: bool = False
    mean_by: Floats | None = None

    @classmethod
    def of(cls, label: str, column: Column, mean_by: Floats | None = None) -> Term:
        estimated = bool(column.quality[column.known].any())
        return cls(label, column.value, column.how, estimated, mean_by)

    def over(self, kernels: Ints | slice = slice(None)) -> float:
        """Return the term for some kernels taken together. Those that lack it are left out."""
        values = self.values[kernels]
        known = np.isfinite(values)
        if len(values) == 1 or not known.any():
            return float(values[0])
        if self.mean_by is None:
            return float(values[known].sum())
        if (values == values[0]).all():
            return float(values[0])
        weights = np.nan_to_num(self.mean_by[kernels][known])
        return float(ratio(values[known] @ weights, weights.sum()))


class Equation(NamedTuple):
    """`factor × Σ top / Σ bottom`, or without a `bottom` just `Σ top`."""

    formula: str
    unit: str
    top: Term
    bottom: Term | None = None
    factor: float = 1

    @property
    def result(self) -> float:
        divisor = 1 if self.bottom is None else self.bottom.over()
        return float(self.factor * ratio(self.top.over(), divisor))


@dataclass(frozen=True)
class Sheet:
    """A table of terms, and what follows from it. `size` says how much each kernel matters."""

    terms: list[Term]
    size: Floats
    equations: list[Equation] = field(default_factory=list)


def listing(value: Term, time: Floats) -> Sheet:
    """List the kernels' values, where nothing is added up."""
    return Sheet([value._replace(mean_by=np.zeros_like(time))], time)


def of_formula(terms: list[Term], value: Term, time: Floats) -> Sheet:
    """List the kernels' terms of a formula, and what it gives for each kernel alone."""
    return Sheet([*terms, *listing(value, time).terms], time)


def total(value: Term, unit: str) -> Sheet:
    return Sheet([value], value.values, [Equation("Σ value", unit, value)])


def scaled_total(value: Term, scale: Term, unit: str) -> Sheet:
    """Add up values that are first brought to one scale, as samples at different intervals are."""
    product = Term("Value × scale", value.values * scale.values)
    unaveraged = np.zeros_like(scale.values)
    terms = [value, scale._replace(mean_by=unaveraged), product]
    return Sheet(terms, product.values, [Equation("Σ (value × scale)", unit, product)])


def weighted_mean(value: Term, weight: Term, noun: str, unit: str) -> Sheet:
    """Average the values. `noun` is the weight's name in the formula, such as `cycles`."""
    weight = weight._replace(values=np.where(np.isfinite(value.values), weight.values, np.nan))
    symbol = "%" if unit == "%" else "value"
    product = Term(f"{symbol.title()} × {noun}", value.values * weight.values)
    equation = Equation(f"Σ ({symbol} × {noun}) / Σ {noun}", unit, product, weight)
    return Sheet(
        [value._replace(mean_by=weight.values), weight, product], weight.values, [equation]
    )


def from_counts(worked: Worked) -> Sheet | None:
    """Work a percentage of peak out from counts, if each kernel has its count, peak and cycles."""
    if not np.isfinite(worked.result):
        return None
    count, cycles = Term.of("Count", worked.count), Term.of("Cycles", worked.cycles)
    most = Term("Peak × cycles", worked.most)
    peak = Term.of("Peak per cycle", worked.peak, mean_by=cycles.values)
    percent = Term("% of peak", 100 * ratio(count.values, most.values), mean_by=most.values)
    equation = Equation("100 × Σ count / Σ (peak × cycles)", "%", count, most, factor=100)
    return Sheet([count, peak, cycles, most, percent], most.values, [equation])


def with_total(counts: Sheet, unit: str) -> Sheet:
    """Make a sheet `from_counts` give the total count first, and put the largest counts on top."""
    (percentage,) = counts.equations
    count = percentage.top
    return replace(
        counts, size=count.values, equations=[Equation("Σ count", unit, count), percentage]
    )
