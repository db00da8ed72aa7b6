"""Rows with their own scales in one plot, whose titles, labels and legends are HTML.

BokehJS takes about as long for each plot, title or legend as for all the lines in it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from markupsafe import Markup

from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Ends, Figure
from gpuperf_widgets.plots.kit.markup import join, tag
from gpuperf_widgets.plots.kit.models import Model, Source
from gpuperf_widgets.plots.kit.time_axis import TimeAxis

# In pixels. The style sheet's rules for `gw-row-…` leave the same room.
_LEFT_MARGIN, _RIGHT_MARGIN, _AXIS_HEIGHT, _TITLE_HEIGHT, _GAP = 84, 138, 46, 20, 8
_TOP_MARGIN = 4  # with none, the crosshair and a dragged box would leave marks on the top edge
LEGEND_LINE = 14


class Room(NamedTuple):
    """What a row needs: its `height` in pixels, and a `title` above that if it has one."""

    height: int
    title: str = ""

    @property
    def whole_height(self) -> int:
        return _GAP + (_TITLE_HEIGHT if self.title else 0) + self.height


class Row(NamedTuple):
    """The part of a plot from `top` to `bottom` pixels, over which values go through `ends`."""

    plot: Figure
    top: int
    bottom: int
    ends: Ends

    @property
    def scale_name(self) -> str:
        return f"row at {self.top}"

    def draw(self, source: Source, kind: str, **look: Any) -> Model:
        """Draw glyphs on this row's scale, as `Figure.draw` does."""
        renderer = self.plot.draw(source, kind, **look)
        renderer.update(y_range_name=self.scale_name)
        return renderer

    def pixel_of(self, value: float) -> float:
        low, high = self.ends
        return self.top + (self.bottom - self.top) * (high - value) / (high - low)

    def value_at(self, pixel: float) -> float:
        low, high = self.ends
        return high - (high - low) * (pixel - self.top) / (self.bottom - self.top)

    def label(self, labels: Mapping[float, str], cls: str = "") -> None:
        """Write in the left margin, beside some values."""
        for value, text in labels.items():
            self.write(self.pixel_of(value), f"gw-row-label {cls}".strip(), text)

    def write(self, pixel: float, cls: str, *html: str) -> None:
        self.plot.overlay += tag("div", *html, cls=cls, style=f"top:{pixel:.1f}px")


class Rows:
    """A plot on a time axis, which hands out a row for each of `rooms`, from the top."""

    def __init__(self, axis: TimeAxis, rooms: Iterable[Room]) -> None:
        self._rooms, self._used = list(rooms), 0
        self._height = sum(room.whole_height for room in self._rooms)
        self._ranges: dict[str, Model] = {}
        self._levels: list[float] = []
        self.plot = axis.figure(
            _TOP_MARGIN + self._height + _AXIS_HEIGHT, y_range=(self._height, 0), grid="x", left=[],
            min_border_left=_LEFT_MARGIN, min_border_right=_RIGHT_MARGIN,
            min_border_top=_TOP_MARGIN, min_border_bottom=_AXIS_HEIGHT, extra_y_ranges=self._ranges,
        )  # fmt: skip
        levels = Model("FixedTicker", ticks=self._levels)
        self.plot.add(Model("Grid", dimension=1, ticker=levels, grid_line_color=theme.GRID))

    def next_row(self, ends: Ends, grid: Iterable[float] = ()) -> Row:
        """Take the next row. `ends` are the values at its foot and head, and `grid` gets lines."""
        room = self._rooms.pop(0)
        self._used += room.whole_height
        row = Row(self.plot, self._used - room.height, self._used, ends)
        whole = Model("Range1d", start=row.value_at(self._height), end=row.value_at(0))
        self._ranges[row.scale_name] = whole
        self._levels += map(row.pixel_of, grid)
        if room.title:
            row.write(row.top - _TITLE_HEIGHT, "gw-row-title", room.title)
        return row


def line_entry(label: str, colour: str, dash: Iterable[int], hides: str) -> Markup:
    """Make a legend's entry for a line. A click on it hides the renderers named `hides`."""
    dashes = " ".join(map(str, dash))
    line = tag("path", d="M0 5H14", style=f"stroke:{colour};stroke-dasharray:{dashes or 'none'}")
    words = join(tag("svg", line), label)
    return tag("button", words, data_hides=hides, title=f"Hide or show {label}")


def area_entry(label: str, colour: str, alpha: float) -> Markup:
    """Make a legend's entry for an area."""
    patch = tag("path", d="M0 0H14V10H0Z", style=f"fill:{colour};opacity:{alpha}")
    return tag("span", tag("svg", patch), label)
