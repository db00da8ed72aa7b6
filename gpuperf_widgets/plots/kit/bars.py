"""Bars: percentages of peak on a track, in one column or in a grid, and stacked segments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuperf_widgets.analysis.labels import percent
from gpuperf_widgets.analysis.thresholds import LIMIT, SATURATED
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.models import Model, Source

ROW_HEIGHT, TITLE_HEIGHT = 26, 26
_STACK_ROW_HEIGHT, _STACK_AXIS_HEIGHT = 32, 54
#: The text on a coloured segment, which is dark in every theme.
_ON_COLOUR = "#14171a"
_GRID_ROW_HEIGHT, _HEADINGS_HEIGHT, _LINE_HEIGHT = 34, 22, 14


class Bar(NamedTuple):
    """One cell. `mark` draws a tick at a second value, and a bar that is not `strong` is paler."""

    row: int
    column: int
    value: float
    quality: str
    colour: str
    title: str
    detail: str = ""
    metric: str = ""
    mark: float = math.nan
    strong: bool = True


def bar_grid(
    name: str,
    rows: Sequence[str],
    bars: Sequence[Bar],
    *,
    columns: Sequence[str] = ("",),
    axis_label: str = "% of peak",
    chosen: int | None = None,
    title: str = "",
    margin: int = 0,
    thresholds: bool = True,
) -> Figure:
    """Draw bars from a data source called `name`.

    `chosen` is the position of the outlined bar, or -1 for none. Without it the bars cannot be
    clicked. `margin` is the least width of the rows' labels, which lines figures up. `thresholds`
    suit only percentages of peak.
    """
    is_grid, has_headings = len(columns) > 1, any(columns)
    # A bar is 100 wide. Its number stands beside it, or above it in a grid, where room is short.
    pitch = 104 + 2 * len(columns) if is_grid else 119
    height = _GRID_ROW_HEIGHT * len(rows) + 24 if is_grid else ROW_HEIGHT * len(rows) + 46
    height += (_HEADINGS_HEIGHT if has_headings else 0) + (TITLE_HEIGHT if title else 0)
    height += _LINE_HEIGHT * max((label.count("\n") for label in columns), default=0)
    plot = Figure(
        height,
        x_range=(-4 if is_grid else -1, pitch * len(columns)),
        y_range=(len(rows) - 0.5, -0.5),
        title=title,
        min_border_left=margin,
        frame_align=bool(margin),
    )
    plot.y_axis.name_ticks(dict(enumerate(rows)))
    plot.x_axis.update(axis_label=axis_label)
    plot.x_axis.fix_ticks([] if is_grid else [0, 20, 40, LIMIT, SATURATED, 100])
    if has_headings:
        middles: dict[float, str] = {
            pitch * column + 50: label for column, label in enumerate(columns)
        }
        plot.add_named_axis(middles, "above")

    source = Source(_bar_data(bars, pitch, is_grid), name=name)
    _draw_bars(plot, source, is_grid, marked=any(math.isfinite(bar.mark) for bar in bars))
    if thresholds and not is_grid:
        _annotate(plot, bars)
    _add_targets(plot, source, chosen)
    return plot


def stacked_bars(source: Source, rows: Sequence[str], axis_end: float, axis_label: str) -> Figure:
    """Draw a bar of segments for each row. A single row is not named.

    `source` has each segment's `y`, `left`, `middle`, `right`, `colour`, `text` and tooltip.
    """
    plot = Figure(
        _STACK_ROW_HEIGHT * len(rows) + _STACK_AXIS_HEIGHT,
        x_range=(0, axis_end),
        y_range=(len(rows) - 0.5, -0.5),
        grid="x",
        min_border_right=14,
    )
    plot.y_axis.name_ticks(dict(enumerate(rows)) if len(rows) > 1 else {})
    plot.x_axis.update(axis_label=axis_label)
    box: dict[str, Any] = {"y": "y", "left": "left", "right": "right", "height": 0.74}
    outlined = {"line_color": theme.INK, "line_width": 2}
    bars = plot.draw(source, "HBar", outlined, fill_color="colour", line_color=theme.PAPER, **box)
    style = theme.text_style(11, _ON_COLOUR, "center")
    plot.draw(source, "Text", x="middle", y="y", text="text", **style)
    plot.add_tooltip(bars)
    plot.add_clicks(bars)
    return plot


def _draw_bars(plot: Figure, source: Source, is_grid: bool, marked: bool) -> None:
    cell: dict[str, Any] = {"y": "bar_y", "left": "left", "line_color": None}
    cell["height"] = 0.3 if is_grid else 0.68
    plot.draw(source, "HBar", right="end", fill_color=theme.TRACK, **cell)
    plot.draw(source, "HBar", right="right", fill_color="colour", fill_alpha="alpha", **cell)
    if marked:
        ends: dict[str, Any] = {"x0": "mark", "x1": "mark", "y0": "top", "y1": "bottom"}
        plot.draw(source, "Segment", **ends, line_color=theme.INK, line_width=2)
    style = theme.text_style(11 if is_grid else 12)
    style |= {"x": "left", "y_offset": -6} if is_grid else {"x": "end", "x_offset": 6}
    plot.draw(source, "Text", y="y", text="text", **style)


def _annotate(plot: Figure, bars: Sequence[Bar]) -> None:
    """Draw the thresholds across a single column, and say which of its bars have no value."""
    dotted = {"line_color": theme.MUTED, "line_alpha": 0.5, "line_dash": [2, 3]}
    for level in (LIMIT, SATURATED):
        plot.add(Model("Span", location=level, dimension="height", **dotted))
    style = theme.text_style(11, theme.MUTED)
    for bar in bars:
        if math.isnan(bar.value):
            plot.add(Model("Label", x=1.5, y=bar.row, text="not collected", **style))


def _add_targets(plot: Figure, source: Source, chosen: int | None) -> None:
    """Cover each cell with an invisible box, which has the tooltip and takes the click."""
    box: dict[str, Any] = {"left": "from", "right": "reach", "height": 0.94, "border_radius": 3}
    outlined = None if chosen is None else {"line_color": theme.MUTED}
    targets = plot.draw(source, "HBar", outlined, y="y", fill_color=None, line_color=None, **box)
    plot.add_tooltip(targets)
    if chosen is not None:
        source.selected = [chosen] if chosen >= 0 else []
        plot.add_clicks(targets)


def _bar_data(bars: Sequence[Bar], pitch: int, is_grid: bool) -> dict[str, Any]:
    y = np.array([bar.row for bar in bars], float)
    left = pitch * np.array([bar.column for bar in bars], float)
    values = np.array([bar.value for bar in bars], float)
    marks = np.array([bar.mark for bar in bars], float)
    texts = [percent(bar.value, bar.quality) for bar in bars]
    # In a grid a bar is thinner, and lies lower to make room for its number.
    bar_y, half_tick = (y + 0.2, 0.22) if is_grid else (y, 0.42)
    return {
        "y": y,
        "bar_y": bar_y,
        "top": bar_y - half_tick,
        "bottom": bar_y + half_tick,
        "from": left - 3 if is_grid else left,
        "left": left,
        # A bar stops at the end of its track. Its text has the real value, which can pass 100.
        "right": left + np.minimum(values, 100),
        "mark": left + np.minimum(marks, 100),
        "end": left + 100,
        "reach": left + (103 if is_grid else pitch - 1),
        "value": values,
        "text": texts,
        "alpha": [1.0 if bar.strong else 0.5 for bar in bars],
        "colour": [bar.colour for bar in bars],
        "title": [f"{bar.title}: {text}" for bar, text in zip(bars, texts, strict=True)],
        "detail": [bar.detail for bar in bars],
        "metric": [bar.metric for bar in bars],
    }
