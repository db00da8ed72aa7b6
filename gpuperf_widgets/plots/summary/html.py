"""A summary as a notebook's output. It needs no widget, so it brings its own style."""

from __future__ import annotations

from importlib.resources import files

from markupsafe import Markup

from gpuperf_widgets.analysis.labels import shorten
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.markup import badge, join, muted, note, swatch, tag
from gpuperf_widgets.plots.summary.sheet import NAME, Sheet, Written

_STYLE = Markup(
    files("gpuperf_widgets.plots.kit").joinpath("static/summary.css").read_text("utf-8")
)
#: Words of more characters than this may run over several lines.
_UNBROKEN = 24


def sheet_html(sheet: Sheet) -> Markup:
    """Write a sheet with its notes."""
    remarks = sheet.summary.remarks
    # A finding is a whole sentence, so it gets a line of its own under its row's figures.
    columns = [column for column in sheet.columns if column.key != "finding"]
    findings = next((column for column in sheet.columns if column.key == "finding"), None)
    headings = [tag("th", column.heading, cls="gw-words" * column.is_words) for column in columns]
    rows = []
    for row, name in enumerate(columns[0].cells):
        cells = [_cell(sheet, column, row) for column in columns]
        rows.append(tag("tr", *cells, cls="gw-first" * bool(name.text)))
        if findings is not None and findings.cells[row].text:
            rows.append(_finding_row(sheet, findings.cells[row].text, row, len(columns)))
    table = tag("table", tag("thead", tag("tr", *headings)), tag("tbody", *rows))
    simulated = badge("simulated", "warn") if remarks["simulated"].any() else ""
    parts = [tag("style", _STYLE), simulated, table, *map(note, sheet.notes)]
    return tag("div", *parts, cls="gw-summary tex2jax_ignore mathjax_ignore")


def _finding_row(sheet: Sheet, finding: str, row: int, columns: int) -> Markup:
    own = sheet.summary.remarks.iloc[row]
    text = f"{finding} See {own['location']}." if own["location"] else finding
    indent = tag("td") if "variant" in own else ""
    span = str(columns - bool(indent))
    return tag(
        "tr", indent, tag("td", text, cls="gw-words gw-found", colspan=span, title=own["code"])
    )


def _cell(sheet: Sheet, column: Written, row: int) -> Markup:
    cell, key = column.cells[row], column.key
    values, remarks = sheet.summary.values, sheet.summary.remarks
    colour = theme.UNIT_COLOURS.get(values["limiter"].iat[row], theme.GREY)
    below = join(*(muted(words) for words in (cell.remark, cell.partial) if words))
    if column.is_words:
        mark = swatch(colour) if key == "limiter" and cell.text else ""
        title = shorten(remarks["name"].iat[row], 300) if key == NAME else ""
        wraps = len(cell.text) > _UNBROKEN or len(cell.remark) > _UNBROKEN
        return tag("td", mark, cell.text, below, cls="gw-words" + " gw-wraps" * wraps, title=title)
    if key in ("share", "pct_of_peak"):
        below = join(_bar(values[key].iat[row], theme.GREY if key == "share" else colour), below)
    return tag("td", cell.text, below)


def _bar(percent: float, colour: str) -> Markup:
    if not percent >= 0:
        return Markup()
    filled = tag("i", style=f"width:{min(percent, 100):.0f}%;background:{colour}")
    return tag("span", filled, cls="gw-bar")
