"""The arithmetic behind one operator's metric: the sum that the rollup really did."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpuperf_widgets.aggregation import formulas
from gpuperf_widgets.aggregation.by_hand import Check, Worked, work_out
from gpuperf_widgets.aggregation.explain import explanation_of, rule_applied
from gpuperf_widgets.aggregation.rollup import Rolled
from gpuperf_widgets.analysis.labels import short_names
from gpuperf_widgets.analysis.rollup import sheets
from gpuperf_widgets.analysis.rollup.sheets import Sheet, Term
from gpuperf_widgets.metrics.catalog.aliases import modern
from gpuperf_widgets.metrics.catalog.names import BASES, parse, pct
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.counts.over_instances import DURATION_COUNTER
from gpuperf_widgets.metrics.ncu_command import command_for
from gpuperf_widgets.metrics.rules import Method, Weight, rule_for, rule_in
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Floats

#: Two results are the same if they differ by less than this fraction, which no shown digit tells.
_SAME = 1e-6


@dataclass(frozen=True)
class OfPeak:
    """The percentage of peak that belongs to a figure, and how far counts and peaks explain it.

    Attributes
    ----------
    name, worked
        The percentage, and its terms.
    sheet
        Its sum from the counts, where that is not the working's own sheet.
    takes_peak
        Whether its peak was typed in, or is the one thing that is missing.
    command
        What collects it, where it is unknown and no peak would give it.
    """

    name: str
    worked: Worked
    sheet: Sheet | None = None
    takes_peak: bool = False
    command: str = ""


class Working:
    """How one group's metric came about, kernel by kernel. `table` is the whole profile.

    Attributes
    ----------
    value, quality
        The rollup's figure.
    names, durations
        Those of the group's kernels, in the order of a sheet's values.
    part
        The busiest part, where the figure is that of a throughput's part.
    """

    def __init__(
        self, table: Table, rolled: Rolled, group: int, name: str, throughput: str
    ) -> None:
        members = rolled.members
        rows = (members.groups.codes == group) & members.live
        self._rolled, self._group, self._name = rolled, group, name
        self._own = Table(table.ds.isel(kernel=np.flatnonzero(rows)), members.table.peaks)
        self.explanation = explanation_of(rolled, name, throughput, about=group)
        self._rows, self._formula = rows, rolled.formulas.get(name)
        self._kernels = self.explanation.kernels[rows]
        self._outcome = self.explanation.groups.iloc[group]
        self._rule = rule_applied(members.table, self.explanation.metric, throughput)
        self.operator = members.groups.labels[group]
        self.value, self.quality = float(self._outcome["value"]), str(self._outcome["quality"])
        self.names = short_names(self._own.ds, 36)
        self.durations = self._own.cycles.duration.value
        busiest = rolled.busiest_part.get(self.explanation.metric)
        self.part = busiest[group] if busiest and np.isfinite(self.value) else ""

    @cached_property
    def sheet(self) -> Sheet:
        """The sheet whose first equation gives `value`. With no equation it only lists the kernels.

        Counts and peaks say most, so they are preferred wherever they give that very figure.
        """
        if self._formula is not None:
            return sheets.of_formula(self._terms(self._formula), self._values(), self.durations)
        counts, used = self._counts, self._sum_used()
        if counts is not None and self._is_count:
            counts = sheets.with_total(counts, self.explanation.unit)
        for sheet in (counts, used):
            if sheet is not None and np.isclose(sheet.equations[0].result, self.value, _SAME, 0):
                return sheet
        return sheets.listing(self._values(), self.durations)

    @property
    def is_formula(self) -> bool:
        """Whether the metric is one of the user's formulas."""
        return self._formula is not None

    @property
    def is_from_counts(self) -> bool:
        """Whether `sheet` has the counts, peaks and cycles."""
        return self._counts is not None and self.sheet.terms is self._counts.terms

    @cached_property
    def derivation(self) -> tuple[str, dict[str, float]] | None:
        """Where the figure is no sum over kernels but follows from other totals: how, and those."""
        if self._formula is not None and np.isfinite(self.value):
            terms = self._formula.terms.items()
            return self.explanation.formula, {term: own.value[self._group] for term, own in terms}
        if self.sheet.equations or len(self.names) < 2 or not np.isfinite(self.value):
            return None
        totals = Table(self._rolled.profile.isel(kernel=[self._group]), self._own.peaks)
        formula = totals[self._name].how
        if formula in totals.index:
            return None
        return formula, {name: totals.literal(name).value[0] for name in sorted(totals.touched)}

    @cached_property
    def of_peak(self) -> OfPeak | None:
        if self._worked is None:
            return None
        worked, name = self._worked, self._percentage
        found = OfPeak(name, worked, None if self.is_from_counts else self._counts)
        if worked.counter in self._own.peaks or self._lacks_only_its_peak(worked):
            return replace(found, takes_peak=True)
        if worked.percent.empty and self._is_count:
            return replace(found, command=command_for(self._own, metrics=[name]))
        return found

    @property
    def checks(self) -> list[Check]:
        """The other ways to work a percentage of several kernels out, as far as they can be."""
        if self._worked is None or self._is_count or len(self.names) < 2:
            return []
        return [check for check in self._worked.checks if np.isfinite(check.value)]

    @property
    def _is_count(self) -> bool:
        return self._rule.method is Method.SUM

    @cached_property
    def _percentage(self) -> str:
        return self.part or _percentage_for(self.explanation.metric)

    @cached_property
    def _worked(self) -> Worked | None:
        """The percentage's terms. A group with no figure, or on several GPU models, has none."""
        if not self._percentage or not np.isfinite(self.value):
            return None
        if Table(self._rolled.profile).mixed[self._group]:
            return None
        return work_out(self._own, self._percentage, parse(self.explanation.metric).rollup)

    @cached_property
    def _counts(self) -> Sheet | None:
        return None if self._worked is None else sheets.from_counts(self._worked)

    def _lacks_only_its_peak(self, worked: Worked) -> bool:
        """Find out whether a peak would be of use, by trying one."""
        if not worked.peak.empty or is_throughput(self._percentage):
            return False
        trial = work_out(Table(self._own.ds, {worked.counter: 1.0}), self._percentage)
        return bool(np.isfinite(trial.result))

    def _values(self) -> Term:
        """Return each kernel's value: of the busiest part where the rollup took that."""
        pooled = bool(self._outcome.get("busiest_part"))
        unit = self.explanation.unit
        values = self._kernels["part" if pooled else "value"].to_numpy()
        column = self._rolled.members.table[self.part if pooled else self._name]
        origin = "" if self._name in self._own.definitions else column.how
        return Term(f"Value, {unit}" if unit else "Value", values, origin)

    def _terms(self, formula: formulas.Worked) -> list[Term]:
        """Return each kernel's terms of a user's formula. Only counts add up over kernels."""
        table, terms = self._rolled.members.table, []
        for name in formula.terms:
            column = table[name].where(formula.rows)
            is_count = rule_in(table, table.full_name(name)).method is Method.SUM
            unaveraged = None if is_count else np.zeros(len(self.names))
            origin = table.definitions[name].text if name in table.definitions else column.how
            terms.append(Term(name, column.value[self._rows], origin, mean_by=unaveraged))
        return terms

    def _sum_used(self) -> Sheet | None:
        """Lay out the rule's sum. A group of one needs none, and some rules add nothing up."""
        if len(self.names) < 2:
            return None
        values, unit = self._values(), self.explanation.unit
        weights, origin = self._kernels["weight"].to_numpy(), self._outcome["weight_from"]
        if self._is_count and self._rule.weight == Weight():
            return sheets.total(values, unit)
        if self._is_count:
            return sheets.scaled_total(values, Term("Scale", weights, origin), unit)
        if self._rule.method not in (Method.MEAN, Method.POOL):
            return None
        label, noun = self._weight_names(weights)
        return sheets.weighted_mean(values, Term(label, weights, origin), noun, unit)

    def _weight_names(self, weights: Floats) -> tuple[str, str]:
        """Name the weights for a heading and a formula. Many are only proportional to cycles."""
        if np.array_equal(weights, self.durations, equal_nan=True):
            return "Time, ns", "time"
        weight = rule_for(self.part).weight if self.part else self._rule.weight
        if weight.kind in BASES:
            cycles = self._own.cycles
            for known in (cycles.of(weight.of, weight.kind), cycles.estimated_elapsed(weight.of)):
                if np.allclose(weights, known.value, equal_nan=True):
                    return "Cycles", "cycles"
        return "Weight", "weight"


def _percentage_for(name: str) -> str:
    """Name the percentage of peak that belongs to a metric, if it is one counter's."""
    parsed = parse(modern(name))
    if parsed.rollup not in ("avg", "sum") or parsed.counter == DURATION_COUNTER:
        return ""
    if parsed.sub.startswith("pct_of_peak"):
        return str(parsed)
    is_count = rule_for(name).method is Method.SUM and not parsed.sub
    return parsed.prefix + pct(parsed.counter) if is_count else ""
