"""A summary as plain text in columns."""

from __future__ import annotations

from collections.abc import Sequence

from gpuperf_widgets.analysis.labels import shorten
from gpuperf_widgets.errors import printable
from gpuperf_widgets.plots.summary.sheet import Sheet, Written

_LONGEST_FINDING = 70


def sheet_text(sheet: Sheet) -> str:
    """Write a sheet with its notes."""
    marks = ["SIMULATED"] if sheet.summary.remarks["simulated"].any() else []
    return printable("\n".join([*marks, table_text(sheet), *sheet.notes]))


def table_text(sheet: Sheet) -> str:
    """Write a sheet's table."""
    columns = [_column(column) for column in sheet.columns]
    sides = "".join("l" if column.is_words else "r" for column in sheet.columns)
    return aligned(list(zip(*columns, strict=True)), sides)


def _column(column: Written) -> list[str]:
    if column.key == "finding":
        texts = [cell.text for cell in column.cells]
        cut = _LONGEST_FINDING
        return [column.heading, *(f"{text[:cut]}…" if text[cut:] else text for text in texts)]
    if column.is_words:
        cells = [shorten(f"{cell.text} {cell.remark}", 120) for cell in column.cells]
        return [column.heading, *cells]
    # Numbers are set to the right, so their remarks are padded to leave them in line.
    width = max(len(cell.remark) for cell in column.cells)
    cells = []
    for cell in column.cells:
        figure = f"{cell.text} {cell.partial}".rstrip()
        cells.append(f"{figure} {cell.remark:{width}}" if width else figure)
    return [column.heading + " " * (width and width + 1), *cells]


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Lay cells out in columns. `sides` has a letter for each: `l` or `r`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = zip(row, widths, sides, strict=True)
        padded = [text.ljust(n) if side == "l" else text.rjust(n) for text, n, side in cells]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
