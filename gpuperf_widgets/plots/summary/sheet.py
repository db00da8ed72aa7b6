"""A summary in words, laid out in columns, which HTML and plain text then only have to set."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from gpuperf_widgets.analysis.labels import number, plural, shortened_names, signs_in
from gpuperf_widgets.analysis.summary import wording
from gpuperf_widgets.analysis.summary.lines import SPEEDUP, Summary
from gpuperf_widgets.analysis.summary.wording import Cell

#: The key of the column that names the rows.
NAME = "(name)"


class Written(NamedTuple):
    """One column. `key` is its name in the summary, and empty for a column of the user's."""

    key: str
    heading: str
    cells: list[Cell]
    is_words: bool


class Sheet(NamedTuple):
    """A summary's rows, its columns in words, and the notes that go under them."""

    summary: Summary
    columns: list[Written]
    notes: list[str]


def sheet_of(
    summary: Summary,
    keys: Sequence[str],
    name_width: int,
    others: pd.DataFrame | None = None,
    more: int = 0,
) -> Sheet:
    """Write some of a summary's columns, and any `others`. `more` rows were left out."""
    asked, keys = keys, wording.worth_showing(summary, keys) or keys
    columns = [
        Written(key, wording.heading(key), wording.cells(summary, key), key in wording.WORDS)
        for key in keys
    ]
    if others is not None:
        columns += [_plain(name, values) for name, values in others.items()]
    # A speed-up is read beside its time, and the finding is long enough to hide what follows it.
    places = {"launches": -3, "time": -2, SPEEDUP: -1, "finding": 1}
    columns.sort(key=lambda column: places.get(column.key, 0))
    columns = [*_row_headings(summary, name_width), *columns]
    figures = (cell.text for column in columns if not column.is_words for cell in column.cells)
    notes = [
        f"… and {plural(more, 'more row')}." if more else "",
        signs_in(*figures),
        *(summary.notes if SPEEDUP in keys else ()),
        *wording.on_what_is_missing(summary, asked),
    ]
    return Sheet(summary, columns, list(filter(None, notes)))


def _row_headings(summary: Summary, width: int) -> list[Written]:
    """Name the rows. Variants of one row that follow each other share its name."""
    remarks = summary.remarks
    full = remarks["name"].tolist()
    distinct = list(dict.fromkeys(full))
    are_paths = [summary.noun != "launch"] * len(distinct)
    short = dict(zip(distinct, shortened_names(distinct, are_paths, width), strict=True))
    states = ["failed" if failed else "" for failed in remarks["failed"]]
    title = wording.name_heading(summary)
    if "variant" not in remarks:
        beside = [state or why for state, why in zip(states, remarks["unrecorded"], strict=True)]
        return [Written(NAME, title, list(map(Cell, map(short.__getitem__, full), beside)), True)]
    names = [Cell(short[name] if name != last else "") for last, name in pairwise([None, *full])]
    ran = shortened_names(remarks["ran"].tolist(), [False] * len(full), width)
    beside = [state or own for state, own in zip(states, ran, strict=True)]
    own = shortened_names(remarks["variant"].tolist(), [False] * len(full), width)
    variants = list(map(Cell, own, beside))
    return [Written(NAME, title, names, True), Written("", "Variant", variants, True)]


def _plain(name: Any, values: pd.Series[Any]) -> Written:
    write = number if values.dtype.kind == "f" and values.dtype != "Float64" else str
    cells = [Cell(write(value)) for value in values]
    return Written("", str(name), cells, values.dtype.kind not in "iuf")
