"""The view of all of the selected rows' metrics: a table that can be searched."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from markupsafe import Markup

from gpuperf_widgets.analysis import labels
from gpuperf_widgets.analysis.metrics import Matches, Sheet
from gpuperf_widgets.plots.kit.links import link, setting
from gpuperf_widgets.plots.kit.markup import join, muted, note, strong, table, tag
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key
from gpuperf_widgets.schema import QUALITIES

_PAGE_LENGTH = 100
#: How many characters the rows' headings share, and the fewest that one gets. They wrap.
_ALL_HEADINGS, _NARROWEST_HEADING = 96, 26
_JOINT = re.compile(r"(?<=[^_][_./])(?!_)")


@dataclass(frozen=True)
class MetricsState:
    """The words to search for, whether to list only what differs between rows, and the page."""

    text: str = ""
    differing: bool = False
    page: int = 0


def metrics_view(selection: Selection, state: MetricsState) -> Shown:
    """List a page of the matching metrics. `for_controls` is the number of rows side by side."""
    rows = selection.rows
    sheet = selection.memo.get("sheet", rows, lambda: Sheet(rows))
    found = sheet.matches(state.text, state.differing)
    pages = math.ceil(len(found.names) / _PAGE_LENGTH)
    page = max(0, min(state.page, pages - 1))
    names = found.names[page * _PAGE_LENGTH : (page + 1) * _PAGE_LENGTH]
    listing = _listing(sheet, names) if names else Markup()
    pager = _pager(page, pages, len(found.names)) if pages > 1 else Markup()
    above = join(listing, pager, _left_out(found), marks_key(listing))
    view = View(_headline(found, state, rows.size), above=above)
    return Shown(sheet.frame(found.names), view, rows.size)


def _headline(found: Matches, state: MetricsState, row_count: int) -> Markup:
    count, text = len(found.names), labels.shorten(state.text, 80)
    subject = strong(labels.plural(count, "metric")) if count else "No metric"
    ending = "s" if count <= 1 else ""
    claims = [f"match{ending and 'es'} “{text}”"] if text else []
    if state.differing and row_count > 1:
        claims.append(f"differ{ending} between the rows")
    elif not text or (not count and found.without_value):
        claims.append(f"{'has' if ending else 'have'} a value here")
    return join(subject, " ", " and ".join(claims), ".")


def _left_out(found: Matches) -> Markup:
    causes = (
        (found.alike, "with the same value in every row"),
        (found.without_value, "with no value for this selection"),
    )
    parts = [f"{labels.plural(count, 'metric')} {cause}" for count, cause in causes if count]
    return note(f"Left out: {', and '.join(parts)}.") if parts else Markup()


def _listing(sheet: Sheet, names: list[str]) -> Markup:
    ds, describe = sheet.rows.ds, sheet.finder.description
    width = max(_NARROWEST_HEADING, _ALL_HEADINGS // sheet.rows.size)
    titled = zip(labels.short_names(ds, width), labels.row_names(ds), strict=True)
    header = ["Metric", *(tag("span", _wrapping(short), title=whole) for short, whole in titled)]
    lines = [
        [join(tag("code", _wrapping(name)), muted(describe(name))), *_values(sheet, name)]
        for name in names
    ]
    return tag("div", table(header, lines, "w" + "r" * sheet.rows.size), cls="gw-metrics")


def _wrapping(name: str) -> Markup:
    """Let a name wrap between its words. It is still copied whole."""
    return Markup("<wbr>").join(_JOINT.split(name))


def _values(sheet: Sheet, name: str) -> list[str]:
    """Write a metric's value in each row, with all of its digits in a tooltip."""
    unit, written = sheet.finder.unit(name), list[str]()
    for row, cell in enumerate(sheet.cells(name)):
        if cell is None:
            written.append(labels.NO_VALUE)
        elif isinstance(cell, str):
            written.append(tag("span", labels.shorten(cell, 28), title=cell))
        else:
            whole = f"{labels.number(cell)} {unit}".strip()
            written.append(tag("span", _marked(sheet, name, row, unit), title=whole))
    return written


def _marked(sheet: Sheet, name: str, row: int, unit: str) -> str:
    column, duration = sheet.column(name), sheet.rows.cycles.duration
    line = {
        "value": column.value[row],
        "value_quality": QUALITIES[column.quality[row]],
        "value_coverage": column.coverage[row],
        "duration_ns": duration.value[row],
        labels.TIME_COVERAGE: duration.coverage[row],
    }
    return labels.marked_quantity(line, "value", unit)


def _pager(page: int, pages: int, count: int) -> Markup:
    first, last = page * _PAGE_LENGTH + 1, min((page + 1) * _PAGE_LENGTH, count)
    parts: list[str] = []
    for label, other in (("Previous", page - 1), ("Next", page + 1)):  # each stays in its place
        parts += [link(setting(page=other), label) if 0 <= other < pages else label, " · "]
    return note(*parts, f"{first:,} to {last:,} of {count:,}")
