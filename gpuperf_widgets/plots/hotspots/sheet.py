"""The table of a listing: a bar, a place, the code and some counts in each row."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from gpuperf_widgets.analysis.hotspots.listing import COUNTS, Listing
from gpuperf_widgets.analysis.hotspots.measures import MEASURES, measure_of
from gpuperf_widgets.analysis.labels import percent, quantity
from gpuperf_widgets.metrics.catalog.stall_reasons import reason_of
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.links import link, setting
from gpuperf_widgets.plots.kit.markup import join, legend, muted, tag
from gpuperf_widgets.plots.kit.stall_colours import stall_colour

#: The counts of a line or of an instruction, by column.
Record = Mapping[Any, Any]

#: A reason is in the legend if it fills more than this share of the longest bar in some row.
_LEGEND_SHARE = 0.02
#: A segment shorter than this share of the longest bar could not be seen.
_VISIBLE_SHARE = 0.001


class Sheet:
    """Writes rows whose bars show the column `rank`. A `live` sheet has links."""

    def __init__(self, listing: Listing, rank: str, longest: float, live: bool) -> None:
        """`longest` is the amount that fills a bar."""
        frame, reasons = listing.by_line, listing.found.reasons
        self.rank, self.live, self.total = rank, live, frame[rank].sum()
        self._longest = longest
        self._segments = list(reasons) if rank == "samples" and reasons else [rank]
        wanted = dict.fromkeys(("samples", *COUNTS, rank))
        self._columns = [column for column in wanted if column == rank or frame[column].any()]
        self._in_legend: set[str] = set()

    def share(self, amount: float) -> str:
        """Write an amount of the ranked column as a share of the whole."""
        return percent(100 * amount / self.total)

    def row(
        self, record: Record | None, place: str, code: str, cls: str = "", **attributes: str
    ) -> Markup:
        """Write a line or an instruction. A line without code has no `record`."""
        amount = record[self.rank] if record else 0
        cells = [
            tag("td", self.share(amount) if amount > 0 else "", cls="gw-share"),
            tag("td", self._bar(record) if record and amount > 0 else "", cls="gw-heat"),
            tag("td", place, cls="gw-place"),
            tag("td", code, cls="gw-code", title=Markup.escape(code).striptags()),
        ]
        for column in self._columns:
            cells.append(tag("td", _count(record and record[column]), cls=self._class_of(column)))
        return tag("tr", *cells, cls=cls, **attributes)

    def fold(self, text: str, amount: float, cls: str = "", **attributes: str) -> Markup:
        """Write one row for all that is left out at some place."""
        share = tag("td", self.share(amount) if amount > 0 else "", cls="gw-share")
        words = tag("td", text)
        blanks = [tag("td", cls=self._class_of(column)) for column in self._columns]
        gap = tag("td", "⋯", cls="gw-place")
        return tag("tr", share, tag("td"), gap, words, *blanks, cls=f"gw-fold {cls}", **attributes)

    def _bar(self, record: Record) -> Markup:
        segments = []
        for name in self._segments:
            length = record[name] / self._longest
            if length > _LEGEND_SHARE:
                self._in_legend.add(name)
            if length > _VISIBLE_SHARE:
                style = f"width:{100 * length:.1f}%;background:{_colour(name)}"
                title = f"{measure_of(name).label}: {quantity(record[name])}"
                segments.append(tag("i", style=style, title=title))
        return tag("span", *segments)

    def html(self, rows: Sequence[Markup], place: str, code: str) -> Markup:
        """Put rows under their headings, after a legend of the colours in them."""
        head = tag(
            "tr",
            tag("th", "Share", colspan="2", cls="gw-l"),
            tag("th", place, cls="gw-place"),
            tag("th", code, cls="gw-l"),
            *(
                tag("th", self._heading(column), cls=self._class_of(column))
                for column in self._columns
            ),
        )
        table = tag("table", tag("thead", head), tag("tbody", *rows))
        reasons = [name for name in self._segments if name in self._in_legend - MEASURES.keys()]
        key = legend((self._legend_entry(name), _colour(name)) for name in reasons)
        return join(key if reasons else "", tag("div", table, cls="gw-listing"))

    def _class_of(self, column: str) -> str:
        """Mark the columns that a narrow page leaves out."""
        return "gw-r" if column == self.rank else "gw-r gw-spare"

    def _heading(self, column: str) -> str:
        measure = measure_of(column)
        if column == self.rank:
            return tag("b", measure.label)
        if not self.live:
            return measure.label
        return link(setting(rank=column), measure.label, cls="", title=f"Rank by {measure.noun}")

    def _legend_entry(self, name: str) -> str:
        reason = reason_of(name)
        if not self.live or name == self.rank:
            return tag("span", reason.label, title=reason.meaning)
        return link(setting(rank=name), reason.label, cls="", title=reason.meaning)


def _colour(column: str) -> str:
    return theme.SLATE if column in MEASURES else stall_colour(column)


def _count(value: Any) -> str:
    if value is None or not math.isfinite(value):
        return ""
    return quantity(round(value)) if value else muted("·")
