"""The arithmetic behind one operator's metric, written out with its real numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from gpuperf_widgets.aggregation.by_hand import Worked
from gpuperf_widgets.analysis.labels import duration, number, percent, quantity, shorten
from gpuperf_widgets.analysis.rollup.sheets import Equation, Sheet, Term
from gpuperf_widgets.analysis.rollup.working import OfPeak, Working
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.markup import (
    code,
    folded,
    heading,
    join,
    live,
    meter,
    muted,
    note,
    sentences,
    strong,
    table,
    tag,
)
from gpuperf_widgets.schema import Ints

#: How many kernels have a line of their own: at first, and once the line for the rest is opened.
_SHOWN, _SHOWN_WHEN_OPEN = 8, 150
_MOST_TERMS_BESIDE_TIME = 3
_WHY_COUNTS_DIFFER = (
    "This is not quite the rollup's figure, which weights the kernels' own percentages. Printed "
    "figures are rounded, and a count can come from another replay pass than the cycles."
)


def working_html(working: Working) -> Markup:
    """Show each kernel's terms, the result, and for a percentage of peak the cross-checks."""
    explanation = working.explanation
    result = quantity(working.value, explanation.unit, working.quality)
    operator, metric = shorten(working.operator, 60), muted("  ", explanation.metric, " = ")
    title = heading("By hand: ", operator, metric, result)
    if not working.names:
        return join(title, note("Every launch of this operator failed, so it has no figures."))
    parts = [title]
    if working.derivation is None or working.is_formula:
        why = [explanation.why] if len(working.names) > 1 else []
        parts.append(sentences([*why, *explanation.notes]))
    if working.part:
        parts.append(note("The busiest part is ", code(working.part), "."))
    parts += [_sheet(working, working.sheet), _instead_of_a_sum(working)]
    if working.of_peak is not None:
        parts += _of_peak(working, working.of_peak)
    return join(*parts, _checks(working))


def _number(value: float) -> str:
    """Write a term without trailing zeros, which would claim digits that were never printed."""
    text = number(value)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def _figure(value: float, unit: str) -> str:
    if unit == "%" and (value == 0 or abs(value) >= 1):
        return f"{value:,.2f} %"
    return f"{_number(value)} {unit}".rstrip()


def _equation(equation: Equation) -> Markup:
    steps = [equation.formula, _figure(equation.result, equation.unit)]
    if equation.bottom is not None:
        factor = "" if equation.factor == 1 else f"{equation.factor:g} × "
        steps.insert(
            1, f"{factor}{_number(equation.top.over())} / {_number(equation.bottom.over())}"
        )
    return tag("pre", " = ".join(steps))


def _sheet(working: Working, sheet: Sheet) -> Markup:
    """Write a sheet's table, its equations, and where its terms come from."""
    header = ["Kernel", "Time", *(term.label for term in sheet.terms), "Share"]
    lines = list(_kernel_lines(working, sheet))
    if (sheet.equations or working.is_formula) and len(working.names) > 1:
        totals = [_number(term.over()) if term.mean_by is None else "" for term in sheet.terms]
        lines.append([*map(strong, ["Σ", duration(working.durations.sum()), *totals]), ""])
    if not _shows_time(working, sheet):
        header, *lines = ([name, *rest] for name, _, *rest in (header, *lines))
    if not sheet.equations or len(working.names) == 1:
        header, *lines = (cells[:-1] for cells in (header, *lines))
    written = tag("div", table(header, lines, "l" + "r" * (len(header) - 1)), cls="gw-sheet")
    origins = [_origin(term) for term in sheet.terms if term.origin]
    sources = folded("Where these come from", *origins) if origins else ""
    return join(written, *map(_equation, sheet.equations), sources)


def _shows_time(working: Working, sheet: Sheet) -> bool:
    """The time is left out where it is unknown, is a term itself, or does not fit."""
    is_term = any(np.array_equal(term.values, working.durations) for term in sheet.terms)
    fits = len(sheet.terms) <= _MOST_TERMS_BESIDE_TIME
    return fits and not is_term and not np.isnan(working.durations).all()


def _kernel_lines(working: Working, sheet: Sheet) -> Iterator[list[str]]:
    """Write a line for each of the largest kernels, and for the rest one line that opens."""
    shares = 100 * ratio(sheet.size, np.nansum(sheet.size))
    share = Term("Share", shares)

    def line(name: str, kernels: Ints) -> list[str]:
        cells = [_number(term.over(kernels)) for term in sheet.terms]
        part = share.over(kernels)
        time = duration(working.durations[kernels].sum())
        return [name, time, *cells, meter(part, theme.GREY, percent(part))]

    order = np.lexsort((-np.nan_to_num(working.durations), -np.nan_to_num(shares)))
    # One kernel more takes no more room than a line that stands for it.
    shown = len(order) if len(order) == _SHOWN + 1 else _SHOWN
    largest, rest, last = order[:shown], order[shown:], order[_SHOWN_WHEN_OPEN:]
    for kernel in largest:
        yield line(working.names[kernel], np.array([kernel]))
    if len(rest):
        yield line(folded(f"{len(rest):,} more"), rest)
    for kernel in order[shown:_SHOWN_WHEN_OPEN]:
        yield line(_inner(working.names[kernel]), np.array([kernel]))
    if len(last):
        yield line(_inner(f"the smallest {len(last):,}, which gw.explain lists"), last)


def _inner(name: str) -> Markup:
    """Mark a line that the style sheet shows only while the line for the rest is open."""
    return tag("span", name, cls="gw-inner")


def _origin(term: Term) -> Markup:
    return note(strong(term.label), ": ", code(term.origin), " (an estimate)" * term.estimated)


def _instead_of_a_sum(working: Working) -> Markup:
    """Say where the figure comes from if its sheet has no equation."""
    if working.sheet.equations:
        return Markup()
    if not math.isfinite(working.value):
        return note("These values give no figure for the operator.")
    if working.is_formula:
        return _filled_in(working)
    if len(working.names) == 1:
        return note("There is nothing to add up: the operator's figure is that of its one row.")
    if working.derivation is None:
        return note("Nothing is added up: the operator has the value that its kernels have.")
    return join(
        note("The figure follows from other metrics of the operator, each rolled up on its own."),
        _filled_in(working),
    )


def _filled_in(working: Working) -> Markup:
    """Write the formula, then the same with the operator's totals in it, and then its result."""
    assert working.derivation is not None
    formula, totals = working.derivation

    def figure_of(name: re.Match[str]) -> str:
        if name[0] not in totals:
            return name[0]
        figure = _number(totals[name[0]])
        return f"({figure})" if figure.startswith("-") else figure

    filled_in = re.sub(r"[\w.:]+", figure_of, formula)
    return tag(
        "pre", f"{formula} = {filled_in} = {_figure(working.value, working.explanation.unit)}"
    )


def _of_peak(working: Working, of_peak: OfPeak) -> Iterator[Markup]:
    """Show the counts behind a percentage of peak or the percentage of a count, or what lacks."""
    is_own = working.explanation.unit == "%"
    if working.is_from_counts:
        named = "" if is_own else join(" The percentage is ", code(of_peak.name), ".")
        yield note(_instances(of_peak.worked), named)
    elif of_peak.sheet is not None:
        result = _figure(of_peak.sheet.equations[0].result, "%")
        differs = is_own and result != _figure(working.value, "%")
        yield folded(
            f"From counts and peaks: {result}" if is_own else f"As a share of its peak: {result}",
            _sheet(working, of_peak.sheet),
            note(_instances(of_peak.worked), " ", _WHY_COUNTS_DIFFER * differs),
        )
    elif of_peak.takes_peak and of_peak.worked.peak.empty:
        gives = "the counts" if is_own else "its percentage of peak"
        ask = live(f" Type one in above to get {gives}.")
        yield note("No peak was recorded or follows from the rest.", ask)
    elif of_peak.command:
        yield note("Its percentage of peak was not recorded, and cannot be derived. To collect it:")
        yield tag("pre", of_peak.command)


def _instances(worked: Worked) -> str:
    """Say how many instances of the unit the counts and peaks stand for."""
    count = f"{worked.instances:,.0f} " if math.isfinite(worked.instances) else ""
    if worked.rollup == "sum":
        return f"Count and peak are totals over all {count}instances of the unit."
    return f"Count and peak are for one of the unit's {count}instances, on average."


def _checks(working: Working) -> Markup:
    """Show what other ways of combining the kernels would give, and how far off each is."""
    rows = []
    for check in working.checks:
        off_by = round(check.value, 2) - round(working.value, 2)  # as the two are written
        result = f"{check.value:,.2f} %"
        rows.append([code(check.formula), result, f"{off_by:+,.2f}", muted(check.remark)])
    return table(["Cross-check", "Result", "Off by", ""], rows, "wrrw") if rows else Markup()
