"""A time axis: its ticks, its zoom, and a span dragged out on it."""

from __future__ import annotations

from typing import Any

from gpuperf_widgets.analysis.timeline.tracks import NARROWEST_NS
from gpuperf_widgets.metrics.catalog.units import TIME_UNITS
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.models import Model, Source

WINDOW_RANGE, SPAN_SOURCE = "window", "span"
Stretch = tuple[float, float]

_TICKS = """
const most = Math.max(...ticks.map(Math.abs));
const [scale, unit] = units.find(([size]) => most >= size) ?? units.at(-1);
const step = ticks.length > 1 ? (ticks[1] - ticks[0]) / scale : 1;
const digits = Math.max(0, Math.min(9, -Math.floor(Math.log10(step) + 1e-6)));
return `${(tick / scale).toFixed(digits)} ${unit}`;
"""
# The window travels as data, so that more detail after a zoom needs no new figure. `turn` counts
# the times that Python moved the window. The browser follows only when it goes up, so a late answer
# to the browser's own zoom does not pull the window back.
_FOLLOW = """
const {start, end, turn} = wanted.data;
if (turn.length && range.turn !== turn[0]) {
  range.turn = turn[0];
  range.setv({start: start[0], end: end[0]});
}
"""
_DRAG = """
const {x0, x1} = cb_obj.geometry;
if (cb_obj.final && x0 != x1) {
  span.data = {left: [Math.min(x0, x1)], right: [Math.max(x0, x1)], at: [Date.now()]};
}
"""
_CLEAR = "span.data = {left: [0], right: [0], at: [Date.now()]};"


def time_ticks(plot: Figure, label: str) -> None:
    """Label an axis of ns in the unit that suits the zoom."""
    formatter = Model("CustomJSTickFormatter", args={"units": TIME_UNITS}, code=_TICKS)
    plot.x_axis.update(formatter=formatter, axis_label=label)


class TimeAxis:
    """Makes a figure that zooms along time, with a crosshair and a selected span."""

    def __init__(self, extent: Stretch, window: Stretch, turn: int, span: Stretch | None) -> None:
        self._range = Model(
            "Range1d", start=extent[0], end=extent[1], name=WINDOW_RANGE, tags=["report"]
        )
        self._range.update(bounds=extent, min_interval=NARROWEST_NS)
        wanted = {"start": [window[0]], "end": [window[1]], "turn": [turn]}
        self._wanted = Source(wanted, name="wanted")
        self._follow = Model(
            "CustomJS", args={"range": self._range, "wanted": self._wanted}, code=_FOLLOW
        )
        self._wanted.update(js_property_callbacks={"change:data": [self._follow]})
        left, right = span or (0.0, 0.0)
        chosen = {"left": [left], "right": [right], "at": [0]}
        self._span = Source(chosen, name=SPAN_SOURCE, tags=["report"])
        self._drag = Model("CustomJS", args={"span": self._span}, code=_DRAG)
        self._clear = Model("CustomJS", args={"span": self._span}, code=_CLEAR)
        self._crosshair = Model("Span", dimension="height", line_color=theme.MUTED)

    def figure(self, height: int, **options: Any) -> Figure:
        """Return the figure. The `options` are those of `Figure`."""
        plot = Figure(height, self._range, **options)
        shade: dict[str, Any] = {"fill_color": theme.BLUE, "fill_alpha": 0.14, "line_color": None}
        plot.draw(self._span, "VStrip", x0="left", x1="right", **shade).update(level="annotation")
        drag = Model("BoxSelectTool", dimensions="width", renderers=[])
        # A plain wheel must go on scrolling the notebook.
        zoom = Model(
            "WheelZoomTool", dimensions="width", modifiers={"ctrl": True}, maintain_focus=False
        )
        plot.add_tools(drag, zoom, Model("CrosshairTool", overlay=self._crosshair))
        plot.toolbar.update(active_drag=drag, active_scroll=zoom)
        plot.update(
            js_event_callbacks={"selectiongeometry": [self._drag], "tap": [self._clear]},
            js_property_callbacks={"change:inner_width": [self._follow]},  # at the first layout
        )
        return plot
