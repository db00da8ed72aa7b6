"""A summary as plain text in columns."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from gpuperf_widgets.analysis.summary.wording import Cell
from gpuperf_widgets.errors import printable
from gpuperf_widgets.plots.summary.sheet import Sheet, Written

#: A metric's name that is longer than this goes over several lines of the header.
_HEADING_WIDTH = 24
_GAP = "  "
_JOINT = re.compile(r"(?<=[_.])(?!_)")


def sheet_text(sheet: Sheet) -> str:
    """Write a sheet with its notes."""
    marks = ["SIMULATED"] if sheet.summary.remarks["simulated"].any() else []
    return printable("\n".join([*marks, table_text(sheet), *sheet.notes]))


def table_text(sheet: Sheet, width: float = math.inf) -> str:
    """Write a sheet's table, in which a finding is given by its code.

    To keep within `width`, first the remarks on the figures are left out, and then the findings.
    If that is not enough, it keeps the remarks and continues in a table under the first.
    """
    codes = [Cell(code) for code in sheet.summary.remarks["code"]]
    whole = [c._replace(cells=codes) if c.key == "finding" else c for c in sheet.columns]
    terse = list(map(_without_remarks, whole))
    for columns in (whole, terse, [column for column in terse if column.key != "finding"]):
        if _width(text := _table(columns)) <= width:
            return text
    names, *others = (column for column in whole if column.key != "finding")
    tables, taken = [[names]], (start := _width(_table([names])))
    for column in others:
        own = len(_GAP) + _width(_table([column]))
        if taken + own > width and len(tables[-1]) > 1:
            tables.append([names])
            taken = start
        tables[-1].append(column)
        taken += own
    return "\n\n".join(map(_table, tables))


def _width(text: str) -> int:
    return max(map(len, text.splitlines()))


def _without_remarks(column: Written) -> Written:
    if column.is_words:
        return column
    return column._replace(cells=[cell._replace(remark="") for cell in column.cells])


def _table(columns: Sequence[Written]) -> str:
    headings = [_heading_lines(column.heading) for column in columns]
    height = max(map(len, headings))
    written = [
        _column(column, [""] * (height - len(heading)) + heading)
        for column, heading in zip(columns, headings, strict=True)
    ]
    sides = "".join("l" if column.is_words else "r" for column in columns)
    return aligned(list(zip(*written, strict=True)), sides)


def _heading_lines(heading: str) -> list[str]:
    lines = [""]
    for piece in _JOINT.split(heading):
        if lines[-1] and len(lines[-1] + piece) > _HEADING_WIDTH:
            lines.append("")
        lines[-1] += piece
    return lines


def _column(column: Written, heading: list[str]) -> list[str]:
    if column.is_words:
        form = "{} {}" if column.key == "limiter" else "{} ({})"
        texts = (form.format(*cell) if cell.remark else cell.text for cell in column.cells)
        return [*heading, *(printable(" ".join(text.split())) for text in texts)]
    # Numbers are set to the right, so their remarks are padded to leave them in line.
    width = max(len(cell.remark) for cell in column.cells)
    lines = [(line, "") for line in heading]
    lines += [(f"{cell.text} {cell.partial}".rstrip(), cell.remark) for cell in column.cells]
    return [f"{figure} {remark:{width}}" if width else figure for figure, remark in lines]


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Lay cells out in columns. `sides` has a letter for each: `l` or `r`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = zip(row, widths, sides, strict=True)
        padded = [text.ljust(n) if side == "l" else text.rjust(n) for text, n, side in cells]
        lines.append(_GAP.join(padded).rstrip())
    return "\n".join(lines)
