"""The roofline's picture: one row's roofs, and a point for each kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.labels import SIGNS, duration, percent, quantity, shorten
from gpuperf_widgets.analysis.roofline.placing import precision_label
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.models import Model, Source

POINT_SOURCE = "points"
PRECISION_COLOURS = {
    "FP64": theme.PINK,
    "FP32": theme.BLUE,
    "FP16": theme.OLIVE,
    "tensor": theme.UNIT_COLOURS["Tensor"],
}
_LEVEL_UNITS = {"DRAM": "DRAM", "L2": "L2", "L1": "L1TEX"}
_HEIGHT = 380
_SMALLEST_DOT, _LARGEST_DOT = 7, 26
_SI_TICKS = """
const step = Math.min(5, Math.max(0, Math.floor(Math.log10(tick) / 3 + 1e-9)));
return `${+(tick / 1000 ** step).toPrecision(3)} ${" kMGTP"[step]}`.trim();
"""
_PLAIN_TICKS = (
    "return tick < 1e-4 || tick >= 1e7 ? tick.toExponential(0) : `${+tick.toPrecision(3)}`;"
)


class Roof(NamedTuple):
    """A limit in FLOP/s or byte/s."""

    label: str
    value: float
    quality: str
    colour: str

    def caption(self, unit: str) -> str:
        return f"{self.label}  {quantity(self.value, unit, self.quality)}"


class _Line(NamedTuple):
    roof: Roof
    x: list[float]
    y: list[float]


class _Caption(NamedTuple):
    """Words that end above a point, and `offset` pixels to its right."""

    x: float
    y: float
    text: str
    offset: int


def _flat_roofs(one: xr.Dataset) -> list[Roof]:
    """List the known peaks. Equal ones, such as a GeForce's FP32 and FP16, share a line."""
    roofs: list[Roof] = []
    peaks, qualities = one["peak"].values, one["peak_quality"].values
    for name, peak, quality in zip(one["precision"].values, peaks, qualities, strict=True):
        label = precision_label(name, one["tensor_type"].item())
        level_with = np.flatnonzero(np.isclose([roof.value for roof in roofs], peak, rtol=0.02))
        if level_with.size:
            shared = roofs[level_with[0]]
            sign = SIGNS[quality] if quality != shared.quality else ""
            roofs[level_with[0]] = shared._replace(label=f"{shared.label}, {sign}{label}")
        elif np.isfinite(peak):
            roofs.append(Roof(label, peak, quality, PRECISION_COLOURS[name]))
    return roofs


def _log_range(values: Sequence[float], below: float, above: float) -> tuple[float, float]:
    """Return a range that holds the positive values, with these factors to spare at its ends."""
    positive = [value for value in values if value > 0]
    return min(positive, default=1) / below, max(positive, default=1) * above


def roof_chart(one: xr.Dataset, points: pd.DataFrame) -> Figure:
    """Draw the roofs of `one` row at one level, and `points`, the costliest first."""
    level, flats = one["level"].item(), _flat_roofs(one)
    colour = theme.UNIT_COLOURS[_LEVEL_UNITS[level]]
    slope = Roof(level, one["bandwidth"].item(), one["bandwidth_quality"].item(), colour)
    peaks = [roof.value for roof in flats]
    # A ridge is the intensity at which the memory's slope meets a flat roof.
    ridges = [peak / slope.value for peak in peaks]
    left, right = _log_range([*points["intensity"], *ridges], 4, 40)
    bottom, top = _log_range([*points["performance"], *peaks], 3, 2.5)
    plot = _log_figure((left, right), (bottom, top), level)

    lines, captions = [], []
    for roof, ridge in zip(flats, ridges, strict=True):
        lines.append(_Line(roof, [np.fmax(ridge, left), right], [roof.value] * 2))
        captions.append(_Caption(right, roof.value, roof.caption("FLOP/s"), -4))
    if slope.value > 0:
        start, end = max(left, bottom / slope.value), max(ridges, default=right)
        lines.append(_Line(slope, [start, end], [start * slope.value, end * slope.value]))
        # The caption goes above the middle of the slope, where no point can lie.
        x = np.sqrt(start * min(end, top / slope.value))
        captions.append(_Caption(x, x * slope.value, slope.caption("byte/s"), -8))
    _draw_roofs(plot, lines)
    _write(plot, captions)
    _add_points(plot, points, one["traffic_formula"].item())
    return plot


def _log_figure(x_range: tuple[float, float], y_range: tuple[float, float], level: str) -> Figure:
    plot = Figure(_HEIGHT, x_range, y_range, grid="xy", scale="Log")
    # There is no toolbar, which BokehJS would take as long to draw as the whole chart.
    plot.add_tools(Model("BoxZoomTool"))
    ranges = {name: plot.properties[name] for name in ("x_range", "y_range")}
    zoom_out = Model("CustomJS", args=ranges, code="x_range.reset(); y_range.reset();")
    plot.update(js_event_callbacks={"doubletap": [zoom_out]})
    for axis, code, label in (
        (plot.x_axis, _PLAIN_TICKS, f"FLOP per byte of {level} traffic"),
        (plot.y_axis, _SI_TICKS, "FLOP/s"),
    ):
        axis.update(formatter=Model("CustomJSTickFormatter", code=code), axis_label=label)
        axis.update(ticker=Model("LogTicker", desired_num_ticks=8, mantissas=[1]))
    return plot


def _draw_roofs(plot: Figure, lines: Sequence[_Line]) -> None:
    data = {
        "xs": [line.x for line in lines],
        "ys": [line.y for line in lines],
        "colour": [line.roof.colour for line in lines],
        "dash": ["solid" if line.roof.quality == "exact" else "dashed" for line in lines],
    }
    plot.draw(Source(data), "MultiLine", line_color="colour", line_width=2, line_dash="dash")


def _write(plot: Figure, captions: Sequence[_Caption]) -> None:
    data = {name: [getattr(one, name) for one in captions] for name in _Caption._fields}
    style = theme.text_style(11, align="right")
    plot.draw(Source(data), "Text", text="text", x_offset="offset", y_offset=-8, **style)


def _detail(point: Any) -> str:
    rate = quantity(point.performance, "FLOP/s", point.performance_quality)
    intensity = quantity(point.intensity, "FLOP/byte", point.intensity_quality)
    text = f"{point.label}: {rate} at {intensity}"
    if point.of_roof > 0:
        text += f", {percent(point.of_roof, point.roof_quality)} of its roof"
    partial = " Its tensor work was not counted." if point.partial else ""
    return f"{text}. {duration(point.duration)}.{partial}"


def _add_points(plot: Figure, points: pd.DataFrame, formula: str) -> None:
    share = (points["duration"] / points["duration"].max()).fillna(0).to_numpy()
    data = {
        "x": points["intensity"].to_numpy(),
        "y": points["performance"].to_numpy(),
        "size": np.maximum(_LARGEST_DOT * np.sqrt(share), _SMALLEST_DOT),
        "colour": [PRECISION_COLOURS[name] for name in points["precision"]],
        "alpha": np.where(points["partial"], 0.05, 0.65),
        "title": [shorten(name, 120) for name in points["name"]],
        "detail": list(map(_detail, points.itertuples())),
        "metric": [formula] * len(points),
    }
    source = Source(data, name=POINT_SOURCE, selected=np.flatnonzero(points["selected"]))
    look: dict[str, Any] = {"fill_color": "colour", "line_color": "colour", "fill_alpha": "alpha"}
    outlined = {"line_color": theme.INK, "line_width": 2}
    dots = plot.draw(source, "Scatter", outlined, size="size", **look)
    plot.add_tooltip(dots)
    plot.add_clicks(dots)
