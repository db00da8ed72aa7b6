"""Any metric of a profile by name: recorded, found under another name, or derived."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import product
from numbers import Real

import numpy as np
import xarray as xr

from gpuperf_widgets.metrics.catalog import totals
from gpuperf_widgets.metrics.catalog.aliases import (
    KEYS,
    aliases,
    counter_aliases,
    modern,
    partition_twin,
)
from gpuperf_widgets.metrics.catalog.names import DURATION, FLOPS, Name, parse
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.catalog.ratios import PLAIN_PERCENTAGES, ratio_of
from gpuperf_widgets.metrics.flops.total import total_flops
from gpuperf_widgets.metrics.table import dram, equations
from gpuperf_widgets.metrics.table.column import Column, total
from gpuperf_widgets.metrics.table.cycles import (
    NS_PER_SECOND,
    PARTITIONS_PER_SM,
    Cycles,
    clock_unit,
)
from gpuperf_widgets.metrics.table.equations import Term
from gpuperf_widgets.metrics.table.pace import Pace, is_work_rate
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import APPROXIMATE, LOWER_BOUND, Mask

Peaks = Mapping[str, float]

# The submetrics that can be carried over between an SM's counter and its sub-partitions'.
_ADDITIVE = ("", "per_second", "per_cycle_elapsed")
(_DRAM_THROUGHPUT,) = KEYS["dram"]
# From this active share, rounding to whole percents changes a quotient by at most a tenth.
_LEAST_COARSE_SHARE = 0.1


def checked_peaks(peaks: Peaks | None) -> dict[str, float]:
    """Return `peaks` as a dict, or say what is wrong with it."""
    if not isinstance(peaks, Mapping | None):
        raise TypeError(f"peaks maps a counter to its peak per instance and cycle, not {peaks!r}")
    for counter, peak in (peaks or {}).items():
        if parse(counter).rollup or "__" not in counter:
            raise ValueError(f"peaks takes bare counters such as 'sm__inst_executed': {counter!r}")
        if not isinstance(peak, Real) or not math.isfinite(peak) or peak <= 0:
            raise ValueError(f"the peak of {counter} must be a positive number, not {peak!r}")
    return dict(peaks or {})


class Table(Recorded):
    """A profile as columns. What is neither recorded nor derivable is an `empty` column."""

    def __init__(self, ds: xr.Dataset, peaks: Peaks | None = None) -> None:
        super().__init__(ds)
        self.pace = Pace(self)
        self.cycles = Cycles(self, self.pace)
        self.peaks = checked_peaks(peaks)
        self._resolved: dict[tuple[str, bool], Column] = {}
        self._terms: dict[tuple[str, str, bool], dict[Term, Column]] = {}
        self._from_own: dict[Name, Column] = {}
        #: The results of functions that are marked `once_per_table`.
        self.kept: dict[Hashable, object] = {}

    def __getitem__(self, name: str) -> Column:
        """Return a metric by full name or short key.

        As a last resort it comes from a twin: the same counter in another namespace, such as
        `pmsampling:`, or with the suffix `_realtime`.
        """
        attempts = product((False, True), KEYS.get(name, (name,)))
        return self.first(self.resolve(full_name, twins) for twins, full_name in attempts)

    def scratch(self) -> Table:
        """Return a view with its own cache of columns, whose memory is freed when it is dropped."""
        view = copy.copy(self)
        view._columns, view._resolved, view._terms, view._from_own = {}, {}, {}, {}
        view.kept = {}
        return view

    def full_name(self, name: str) -> str:
        """Return the metric that a short key stands for here, and any other name as it is."""
        names = KEYS.get(name, (name,))
        if len(names) == 1:
            return names[0]
        return next((choice for choice in names if not self.resolve(choice).empty), names[0])

    def resolve(self, name: str, twins: bool = False) -> Column:
        """Return a metric by full name, looking into other namespaces only with `twins`."""
        if (name, twins) not in self._resolved:
            self._resolved[name, twins] = self.nothing  # ends a circular derivation
            self._resolved[name, twins] = self.first(self._routes(name, twins))
        return self._resolved[name, twins]

    def variants(self, name: str) -> list[str]:
        """List the columns that hold this counter and suffix in any namespace, subsets included."""
        wanted = parse(modern(name))
        return [
            recorded
            for parsed, recorded in self._family(wanted.counter, realtime=True)
            if parsed.suffixes == wanted.suffixes
        ]

    def _family(self, counter: str, realtime: bool) -> Iterator[tuple[Name, str]]:
        """Yield a counter's columns under all its spellings, and optionally with `_realtime`."""
        spellings = counter_aliases(counter)
        if realtime:
            bare = counter_aliases(counter.removesuffix("_realtime"))
            spellings = (*spellings, *bare, *(f"{spelling}_realtime" for spelling in bare))
        for spelling in dict.fromkeys(spellings):
            yield from self.families.get(spelling, {}).items()

    def _relatives(self, wanted: Name, twins: bool) -> Iterator[tuple[Name, str]]:
        """Yield the columns that measure the same counter as a metric."""
        # A throughput in another namespace has other parts, so it is a different metric.
        any_namespace = not is_throughput(wanted.counter)
        for parsed, name in self._family(wanted.counter, twins):
            is_twin = twins and (any_namespace or parsed.namespace == wanted.namespace)
            if parsed.prefix == wanted.prefix or is_twin:
                yield parsed, name

    def _routes(self, name: str, twins: bool) -> Iterator[Column]:
        """Yield the ways to get a metric, best first."""
        wanted = parse(modern(name))
        yield self.recorded(name)
        if self.pace.applies and is_work_rate(name):
            yield from self._traced_rates(wanted, twins)
            return
        if twins:
            for parsed, other in self._relatives(wanted, twins):
                if parsed.suffixes == wanted.suffixes:
                    yield self.literal(other)
        if str(wanted) == DURATION:
            yield self.cycles.duration
        elif name == FLOPS and not twins:
            yield total_flops(self)
        elif wanted.is_hardware and wanted.rollup:
            derived = self._submetric(wanted, twins)
            if wanted.basis == "active":
                derived = self._unless_rounding_noise(derived, clock_unit(name))
            yield derived.where(~self.mixed) if "peak" in wanted.sub else derived
            if _DRAM_THROUGHPUT in aliases(name):
                rate = self.pace.as_profiled(self.resolve("dram__bytes.sum.per_second"))
                yield dram.share_of_peak(self, rate)
        elif not wanted.prefix:
            yield from self._quotients(wanted)

    def _traced_rates(self, wanted: Name, twins: bool) -> Iterator[Column]:
        """Yield the ways to derive a joined profile's rate of work."""
        yield self.pace.as_traced(self._submetric(wanted, twins))
        # Counters that were recorded with no duration have no rate of their own.
        count = self.resolve(str(wanted._replace(sub="")), twins)
        yield self.pace.per_traced_ns(count) * NS_PER_SECOND

    def _as_profiled(self, name: str, column: Column) -> Column:
        """Return a metric as the equations need it, with any rate over the profiled time."""
        return self.pace.as_profiled(column) if is_work_rate(name) else column

    @cached_property
    def excused(self) -> Mask:
        return self.failed | self.pace.unmatched

    def _unless_rounding_noise(self, derived: Column, unit: str) -> Column:
        """Drop what was restated over active cycles from readings too coarse for that.

        Nsight Systems reads in whole percents. A unit that issues once in a sample reads 1 %
        active and 1 % busy, which would make it fully busy while active.
        """
        if derived.empty or not (coarse := self.cycles.from_nsys).any():
            return derived
        rarely_active = self.cycles.active_share(unit).value < _LEAST_COARSE_SHARE
        marked = derived.overlaid(derived.marked(APPROXIMATE), coarse)
        return marked.where(~(coarse & rarely_active))

    def _quotients(self, wanted: Name) -> Iterator[Column]:
        """Yield a ratio as the quotient of its two counters."""
        ratio = ratio_of(str(wanted))
        plain = wanted.sub == "ratio" or PLAIN_PERCENTAGES.fullmatch(wanted.counter)
        if ratio and ratio.numerator and plain:
            for rollup in ("sum", "avg"):
                top, bottom = (self.resolve(f"{counter}.{rollup}") for counter in ratio)
                if not self.has(f"{ratio.numerator}.{rollup}"):
                    top = top.marked(APPROXIMATE)  # pieced together from several passes
                yield top * (100 if wanted.sub == "pct" else 1) / bottom

    def _submetric(self, wanted: Name, twins: bool) -> Column:
        """Derive a metric from its counter's other metrics, or else from related counters."""
        target, unit = wanted.suffixes, clock_unit(str(wanted))
        known = dict(self._recorded_terms(wanted, twins))

        def solved(estimate: bool) -> bool:
            given = partial(self._given, unit=unit, estimate=estimate)
            equations.solve(target, known, given, self.complete)
            return self.complete(known.get(target, self.nothing))

        if not solved(estimate=False):
            if not wanted.prefix:
                for term, column in self._from_other_counters(wanted.counter, unit):
                    equations.add(known, term, column)
                    if self.complete(known.get(target, self.nothing)):
                        break
            if not solved(estimate=False):
                solved(estimate=True)
        return known.get(target, self.nothing)

    def _recorded_terms(self, wanted: Name, twins: bool) -> dict[Term, Column]:
        """Return the recorded metrics of a metric's counter, and its peak."""
        key = wanted.prefix, wanted.counter, twins
        if key not in self._terms:
            known: dict[Term, Column] = {}
            for parsed, name in self._relatives(wanted, twins):
                if parsed.rollup:
                    column = self._as_profiled(name, self.literal(name))
                    equations.add(known, parsed.suffixes, column)
            equations.add(known, ("avg", "peak_sustained"), self.peak(wanted.counter))
            self._terms[key] = known
        return self._terms[key]

    def _given(self, term: Term, unit: str, estimate: bool) -> Column:
        """Return a quantity of the whole unit that the equations take as given."""
        cycles = self.cycles
        if term == equations.SECONDS:
            # A link between chips is timed by a clock of its own.
            return cycles.seconds.estimate() if unit == "ctc" else cycles.seconds
        if term == equations.INSTANCES:
            return cycles.instances(unit)
        if term == equations.CLOCK:
            return cycles.clock(unit)
        if term == equations.SHARE:
            share = cycles.active_share(unit)
            if estimate:
                return share.or_else(cycles.of(unit, "active") / cycles.estimated_elapsed(unit))
            return share
        if estimate and term[1] == "elapsed":
            return cycles.estimated_elapsed(unit)
        return cycles.of(unit, term[1])

    def peak(self, counter: str) -> Column:
        """Return a counter's peak where the user gave it, or it is the same on every chip."""
        for alias in counter_aliases(counter):
            if (peak := self.peaks.get(alias, totals.PEAKS.get(alias))) is not None:
                return Column.of(np.full(self.size, float(peak)), f"{peak:g}")
        return self.literal(totals.ATTRIBUTE_PEAKS.get(counter, ""))

    def _from_other_counters(self, counter: str, unit: str) -> Iterator[tuple[Term, Column]]:
        """Yield those of a counter's metrics that other counters imply."""
        yield from self._from_cycles(counter, unit)
        yield from self._from_partition_twin(counter, unit)
        yield from self._from_addends(counter)

    def _from_cycles(self, counter: str, unit: str) -> Iterator[tuple[Term, Column]]:
        if counter == f"{unit}__cycles_elapsed":
            yield ("avg", ""), self.cycles.of(unit, "elapsed")
        elif counter == f"{unit}__cycles_active":
            yield ("avg", ""), self.cycles.of(unit, "active")
            yield ("avg", "per_cycle_elapsed"), self.cycles.active_share(unit)

    def _from_partition_twin(self, counter: str, unit: str) -> Iterator[tuple[Term, Column]]:
        twin = partition_twin(counter)
        if not twin or twin not in self.families:
            return
        per_instance = PARTITIONS_PER_SM if unit == "sm" else 1 / PARTITIONS_PER_SM
        for sub in _ADDITIVE:
            yield ("sum", sub), self._from_own_columns(Name("", twin, "sum", sub))
            yield ("avg", sub), self._from_own_columns(Name("", twin, "avg", sub)) * per_instance

    def _from_own_columns(self, wanted: Name) -> Column:
        """Derive a metric from its own counter alone, so that two twins do not ask each other."""
        if wanted in self._from_own:
            return self._from_own[wanted]
        relatives = self._relatives(wanted, twins=False)
        known = {
            parsed.suffixes: self._as_profiled(name, self.literal(name))
            for parsed, name in relatives
        }
        if not (peak := self.peak(wanted.counter)).empty:
            known.setdefault(("avg", "peak_sustained"), peak.constant())
        given = partial(self._given, unit=wanted.unit, estimate=False)
        equations.solve(wanted.suffixes, known, given, self.complete)
        return self._from_own.setdefault(wanted, known.get(wanted.suffixes, self.nothing))

    def _from_addends(self, counter: str) -> Iterator[tuple[Term, Column]]:
        addends, factor, complete = self._addends(counter)
        if not addends:
            return
        for sub in ("", "per_second"):
            names = [str(Name("", addend, "sum", sub)) for addend in addends]
            found = self._as_profiled(names[0], total(map(self.resolve, names))) * factor
            yield ("sum", sub), found if complete else found.marked(LOWER_BOUND)

    def _addends(self, counter: str) -> tuple[Sequence[str], float, bool]:
        """Return the counters that add up to this one, a factor, and whether none is missing."""
        if counter == "l1tex__t_sectors":
            with_sums = [
                other
                for other, names in self.families.items()
                if Name("", other, "sum", "") in names
            ]
            paths, complete = totals.l1_sector_paths(with_sums)
            return paths, 1, complete
        for alias in counter_aliases(counter):
            if alias in totals.TOTALS:
                return *totals.TOTALS[alias], True
        return (), 1, True
