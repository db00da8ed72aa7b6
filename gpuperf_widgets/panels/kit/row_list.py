"""A searchable, sortable list of a profile's rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from gpuperf_widgets.analysis.labels import percent, plural, short_path, shorten
from gpuperf_widgets.analysis.overview import is_rolled_up, overview, row_noun, total_time
from gpuperf_widgets.analysis.verdict.wording import with_coverage
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.panels.kit.bridge import Scripted, widget_module, widget_text
from gpuperf_widgets.plots.kit.row_list import cells, headings
from gpuperf_widgets.schema import Mask

_PAGE_ROWS = 40
#: A row that is selected from outside the list is scrolled to, if it is no further down than this.
_FURTHEST_REVEALED = 1000
_SEARCHED = (
    "name",
    "nvtx",
    "operator",
    "shapes",
    "category",
    "module",
    "signature",
    "limiter",
    "detail",
)
_NUMBERS = {
    "launches": "launches",
    "duration": "ns",
    "speedup": "speed-up",
    "share": "% of time",
    "limiter": "limit",
    "throughput": "% of peak",
}


class RowList(Scripted):
    """The list. Rows are sent to the browser only as far down as the user has scrolled.

    `selected` holds positions in the profile, `unmatched` those of them that the search hides, and
    `suggested` whether they are only the default, which nobody chose. `sort` holds a column's key
    and whether it descends.

    With `on_open`, an operator's number of launches is a link that calls it with the position.
    `on_back` is called with the place of a stop on the `trail` that was clicked.
    """

    _esm = widget_module(widget_text("rows.js"))

    page: traitlets.Dict[str, Any] = traitlets.Dict().tag(sync=True)
    selected: traitlets.List[int] = traitlets.List().tag(sync=True)
    unmatched: traitlets.List[int] = traitlets.List().tag(sync=True)
    suggested = traitlets.Bool(False).tag(sync=True)
    trail: traitlets.List[dict[str, str]] = traitlets.List().tag(sync=True)
    query = traitlets.Unicode().tag(sync=True)
    sort: traitlets.List[Any] = traitlets.List(["duration", True]).tag(sync=True)
    limit = traitlets.Int(_PAGE_ROWS).tag(sync=True)
    visible_rows = traitlets.Int(5).tag(sync=True)

    def __init__(
        self,
        on_open: Callable[[int], None] | None = None,
        on_back: Callable[[int], None] | None = None,
        **traits: Any,
    ) -> None:
        #: Every row's line, and those that the search finds, sorted.
        self._lines = self._matches = pd.DataFrame()
        self._on_open, self._on_back = on_open, on_back
        super().__init__(page={"columns": [], "rows": [], "summary": ""}, **traits)
        self.on_msg(self._receive)

    def fill(
        self,
        table: Table,
        whole: Table | None = None,
        query: str = "",
        variants: pd.DataFrame | None = None,
    ) -> None:
        """List a profile's rows. If they are part of a `whole`, their shares are of its time.

        Rows that are `variants` bring columns of their own.
        """
        self._grouped, self._noun = is_rolled_up(table), row_noun(table)
        signatures = table.ds["demangled"].values
        self._lines = overview(table).assign(order=np.arange(table.size), signature=signatures)
        if whole is not None:
            self._lines["share"] = 100 * ratio(
                self._lines["duration"].to_numpy(), total_time(whole)
            )
        if variants is not None:
            self._lines = self._lines.assign(**{str(name): own for name, own in variants.items()})
            self._noun = "row"
        self._columns = headings(self._lines, self._grouped, self._noun)
        with self.hold_sync():
            self.query = query
            self._restart()

    def show_trail(self, names: Sequence[str]) -> None:
        """Name the stops on the way down to these rows."""
        self.trail = [{"name": short_path(name, 60), "title": shorten(name, 300)} for name in names]

    def select(self, rows: list[int], suggested: bool = False) -> None:
        """Select rows from outside the list, and bring the first into view."""
        with self.hold_sync():
            if rows[0] not in self._matches.index:
                self.query = ""
            place = self._matches.index.tolist().index(rows[0])
            if self.limit <= place < _FURTHEST_REVEALED:
                self.limit = place + _PAGE_ROWS
            self.selected, self.suggested = rows, suggested
        self.send({"reveal": True})

    def numbers(self) -> pd.DataFrame:
        """Return the list as a table, in its present order."""
        lines = self._matches.set_index("name").rename_axis(None)
        # A limit keeps its hedge, and a figure that is an estimate or a bound its mark.
        lines["detail"] = list(map(with_coverage, lines["detail"], lines["covered"]))
        lines["limiter"] = (lines["limiter"] + " " + lines["detail"]).str.strip()
        lines["throughput"] = list(map(percent, lines["throughput"], lines["quality"]))
        return lines[[name for name in _NUMBERS if name in lines]].rename(columns=_NUMBERS)

    def _receive(self, _: object, message: dict[str, int], buffers: object) -> None:
        if "open" in message and self._on_open is not None:
            self._on_open(message["open"])
        elif "back" in message and self._on_back is not None:
            self._on_back(message["back"])

    @traitlets.observe("query", "sort")
    def _restart(self, change: Any = None) -> None:
        """Find the lines that have every word of the query, sort them, and send the first."""
        if self._lines.empty:
            return
        lines = self._lines
        for word in self.query.lower().split():
            lines = lines[_mentions(lines, word)]
        key, descending = self.sort
        self._matches = lines.sort_values(key, ascending=not descending, kind="stable")
        with self.hold_sync():
            self.limit = _PAGE_ROWS
            self._send_page()
            self._find_unmatched()

    @traitlets.observe("selected")
    def _find_unmatched(self, change: Any = None) -> None:
        self.unmatched = [row for row in self.selected if row not in self._matches.index]

    @traitlets.observe("limit")
    def _send_page(self, change: Any = None) -> None:
        lines, total = self._matches, plural(len(self._lines), self._noun)
        self.page = {
            "columns": [column._asdict() for column in self._columns],
            "rows": [self._row(line) for line in lines.head(self.limit).itertuples()],
            "more": len(lines) > self.limit,
            "summary": f"{len(lines):,} of {total}" if self.query else total,
            "sort": self.sort,
        }

    def _row(self, line: Any) -> dict[str, Any]:
        full_name = line.name if self._grouped else line.signature or line.name
        opens = self._grouped and self._on_open is not None
        return {
            "position": int(line.order),
            "cells": cells(line, self._columns, self._grouped, opens),
            "title": shorten(full_name, 300),
        }


def _mentions(lines: pd.DataFrame, word: str) -> Mask:
    found = np.zeros(len(lines), bool)
    for column in _SEARCHED:
        # Many lines share a text, and each distinct text is searched only once.
        codes, texts = pd.factorize(lines[column])
        found |= np.array([word in text.lower() for text in texts], bool)[codes]
    return found
