"""The timeline's figure: lanes of kernels and ranges, then a row for each track."""

from __future__ import annotations

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import duration, quantity, scale_of, shorten
from gpuperf_widgets.analysis.timeline.lanes import visible
from gpuperf_widgets.analysis.timeline.track_table import FREE, IDLE, SM_ACTIVE, WARPS
from gpuperf_widgets.analysis.timeline.tracks import Steps, Track, Tracks
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.models import Model, Source
from gpuperf_widgets.plots.kit.time_axis import Stretch, TimeAxis, time_ticks
from gpuperf_widgets.plots.timeline.readouts import Readout, add_readouts
from gpuperf_widgets.plots.timeline.rows import LEGEND_LINE, Room, Row, Rows, area_entry, line_entry

_LANE_SOURCE = "lanes"
# These bound what a view sends: the steps of one signal (about one for each pixel), the steps of
# all signals together, and the bars in the lanes.
_MOST_STEPS, _MOST_STEPS_IN_ALL, _MOST_BARS = 600, 40_000, 500
_LANE_HEIGHT, _LEAST_TRACK_HEIGHT = 19, 58
#: How far a track's row reaches below its least value and above its ceiling, as shares of that.
_FOOT_ROOM, _HEAD_ROOM = 0.04, 0.08
#: How many letters fit across the lanes, and how many a bar must have room for to get its name.
_LETTERS_ACROSS, _FEWEST_LETTERS = 56, 5

_COLOURS = {
    **theme.UNIT_COLOURS,
    **dict.fromkeys((SM_ACTIVE, WARPS, "Compute", "Issue", "Sync"), theme.BLUE),
    "Async": theme.AMBER,
    "Engine active": theme.SLATE,
    "Vertex, geometry": theme.OLIVE,
    "Pixel": theme.PINK,
    FREE: theme.SKY,
    IDLE: theme.GREY,
    "L1": theme.UNIT_COLOURS["L1TEX"],
    "Read": theme.UNIT_COLOURS["DRAM"],
    "Write": theme.OLIVE,
    "To the GPU": theme.UNIT_COLOURS["PCIe"],
    "From the GPU": theme.SLATE,
}
_SPAN_COLOURS = {"kernel": theme.BLUE, "copy": theme.PINK, "range": theme.SLATE}
_DASHES: tuple[list[int], ...] = ([], [5, 2], [1, 2], [7, 2, 1, 2], [3, 5])


def colours_of(track: Track) -> list[str]:
    """Give each signal its concept's colour, or else one that the track has not used."""
    fixed = [_COLOURS.get(signal.name) for signal in track.signals]
    unused = [colour for colour in theme.SERIES if colour not in fixed]
    spare = cycle(unused or theme.SERIES)
    return [colour or next(spare) for colour in fixed]


def drawn_part(track: Track) -> Track:
    """Leave out the signals that are zero throughout, unless all are."""
    active = tuple(signal for signal in track.signals if signal.peak > signal.trough)
    return replace(track, signals=active or track.signals)


def passes_text(numbers: list[int]) -> str:
    noun = "passes" if len(numbers) > 1 else "pass"
    return f"{noun} {', '.join(map(str, numbers))}"


def timeline_figure(
    tracks: Tracks, window: Stretch, turn: int, span: Stretch | None
) -> tuple[Figure, bool]:
    """Draw the tracks, and say if any is thinned. Another window or span changes only the data."""
    drawn = [drawn_part(track) for track in tracks.tracks]
    lanes = [Room(_LANE_HEIGHT * len(tracks.lanes))] if tracks.lanes else []
    rows = Rows(TimeAxis(tracks.extent, window, turn, span), [*lanes, *map(_room_for, drawn)])
    if tracks.lanes:
        _draw_lanes(rows, tracks, window)
    signal_count = sum(len(track.signals) for track in drawn)
    step_count, thinned = min(_MOST_STEPS, _MOST_STEPS_IN_ALL // signal_count), False
    readouts = []
    for track in drawn:
        steps = track.steps(*window, max(step_count, 1))
        thinned |= steps.thinned
        # A track that some window could thin always has its bands, so that its shape is constant.
        can_thin = _sample_count(track) > step_count // 2
        readouts.append(_draw_track(rows, track, steps, can_thin))
    add_readouts(rows.plot, tracks.extent, readouts)
    whose = "capture" if tracks.is_trace else "launch"
    time_ticks(rows.plot, f"time from the {whose}'s start")
    return rows.plot, thinned


def _room_for(track: Track) -> Room:
    title = f"Signal {shorten(track.title, 50)}" if track.added else track.title
    height = max(_LEAST_TRACK_HEIGHT, LEGEND_LINE * len(track.signals))
    return Room(height, f"{title}  ·  {passes_text(track.passes)}")


def _sample_count(track: Track) -> int:
    """Count the samples of a track's passes. Signals of one pass are sampled together."""
    by_pass = {signal.replay_pass: len(signal.value) for signal in track.signals}
    return sum(by_pass.values())


def _scale(track: Track) -> tuple[float, float, str]:
    """Return the top of the axis, the number that values are divided by, and their unit then."""
    peaks = [signal.peak for signal in track.signals]
    if track.unit == "%":
        return 100 if track.stacked else max(100, *peaks), 1, "%"
    top = (sum(peaks) if track.stacked else max(peaks)) or 1
    divisor, symbol = scale_of(top, track.unit)
    return top, divisor, symbol


def _columns(
    track: Track, steps: Steps, divisor: float, can_thin: bool, highest: float
) -> dict[str, Any]:
    """Return a track's data. What is only drawn stops at `highest`, to stay inside its row."""

    def column(values: Any) -> Any:
        """Scale a value for each step, and repeat the last, since there is one more edge."""
        with np.errstate(over="ignore"):
            return (np.append(values, values[-1]) / divisor).astype(np.float32)

    data = {"x": steps.edges}
    tops = np.nancumsum(steps.mean, axis=0)
    for i in range(len(track.signals)):
        data[f"mean{i}"] = column(steps.mean[i])
        if track.stacked:
            data[f"top{i}"] = np.minimum(column(tops[i]), highest)
        if can_thin:
            data[f"most{i}"] = np.minimum(column(np.nan_to_num(steps.most[i])), highest)
        if can_thin and not track.stacked:
            data[f"least{i}"] = column(np.nan_to_num(steps.least[i]))
    return data


def _draw_track(rows: Rows, track: Track, steps: Steps, can_thin: bool) -> Readout:
    top, divisor, symbol = _scale(track)
    ceiling = top / divisor
    lowest = min(signal.trough for signal in track.signals) / divisor - _FOOT_ROOM * ceiling
    highest = (1 + _HEAD_ROOM) * ceiling
    if track.unit == "%":
        ticks: dict[float, str] = {level: f"{level} %" for level in (0, 50, 100)}
    else:
        ticks = {level: quantity(level * divisor, track.unit) for level in (0, ceiling)}
    row = rows.next_row((lowest, highest), grid=ticks)
    row.label(ticks, "gw-muted")

    source = Source(_columns(track, steps, divisor, can_thin, highest), name=f"track {track.key}")
    legend = (_stack if track.stacked else _overlay)(row, source, track, can_thin)
    if not track.added:
        row.write(row.top, "gw-row-legend", *legend)
    labels = ["value"] if track.added else [signal.label for signal in track.signals]
    return Readout(row, source, labels, symbol)


def _overlay(row: Row, source: Source, track: Track, can_thin: bool) -> list[Markup]:
    """Draw each signal as a line, and return the legend's entries."""
    colours, legend = colours_of(track), []
    for i, (signal, colour) in enumerate(zip(track.signals, colours, strict=True)):
        name = f"{track.key}/{signal.label}"
        if can_thin:
            _area(row, source, f"least{i}", f"most{i}", colour, 0.25).update(name=name)
        earlier_of_this_colour = colours[:i].count(colour)
        dash = _DASHES[earlier_of_this_colour % len(_DASHES)]
        line: dict[str, Any] = {"line_color": colour, "line_width": 1.5, "line_dash": dash}
        row.draw(source, "Step", x="x", y=f"mean{i}", mode="after", **line).update(name=name)
        legend.append(line_entry(signal.label, colour, dash, hides=name))
    return legend


def _stack(row: Row, source: Source, track: Track, can_thin: bool) -> list[Markup]:
    """Draw each signal as an area on top of the one before, and return the legend's entries."""
    colours, legend = colours_of(track), []
    busy = [i for i, signal in enumerate(track.signals) if signal.name not in (FREE, IDLE)]
    for i, (signal, colour) in enumerate(zip(track.signals, colours, strict=True)):
        below, alpha = f"top{i - 1}" if i else 0, 0.85 if i in busy else 0.35
        _area(row, source, below, f"top{i}", colour, alpha)
        legend.append(area_entry(signal.label, colour, alpha))
    if can_thin and busy:
        _area(row, source, f"top{busy[-1]}", f"most{busy[-1]}", colours[busy[0]], 0.3)
    return legend[::-1]


def _area(row: Row, source: Source, low: str | int, high: str, colour: str, alpha: float) -> Model:
    """Fill the steps between two columns."""
    look: dict[str, Any] = {"step_mode": "after", "fill_color": colour, "fill_alpha": alpha}
    return row.draw(source, "VAreaStep", x="x", y1=low, y2=high, **look)


def _draw_lanes(rows: Rows, tracks: Tracks, window: Stretch) -> None:
    row = rows.next_row((len(tracks.lanes) - 0.5, -0.5))
    row.label(dict(enumerate(tracks.lanes)))
    bars = visible(tracks.spans, *window, _MOST_BARS)
    source = Source(_lane_data(bars, window), name=_LANE_SOURCE)
    box: dict[str, Any] = {"left": "left", "right": "right", "top": "top", "bottom": "bottom"}
    box |= {"fill_color": "colour", "fill_alpha": 0.4, "line_color": "colour", "line_width": 0.7}
    row.plot.add_tooltip(row.draw(source, "Quad", **box))
    row.draw(source, "Text", x="at", y="y", text="text", x_offset=3, **theme.text_style(11))


def _lane_data(bars: pd.DataFrame, window: Stretch) -> dict[str, Any]:
    left, right = bars["start"].to_numpy(np.float64), bars["end"].to_numpy(np.float64)
    lane = bars["lane"].to_numpy(np.float32)
    begin, end = window
    text_start = np.maximum(left, begin)
    letters = (np.minimum(right, end) - text_start) / (end - begin) * _LETTERS_ACROSS
    # A bar that starts inside an earlier one gets no name, since the two names would overlap.
    latest_end = pd.Series(right).groupby(lane).cummax()
    earlier_end = latest_end.groupby(lane).shift().fillna(-np.inf).to_numpy()
    letters[earlier_end > text_start] = 0
    names = [shorten(name[:2000], 120) for name in bars["name"]]
    return {
        "left": left,
        "right": right,
        "at": text_start,
        "y": lane,
        "top": lane - 0.42,
        "bottom": lane + 0.42,
        "colour": [_SPAN_COLOURS.get(kind, theme.GREY) for kind in bars["kind"]],
        "text": list(map(_fitted, names, letters)),
        "title": names,
        "detail": list(map(_bar_detail, bars["busy"], left, bars["bytes"])),
        "metric": [f"stream {number}" if number >= 0 else "" for number in bars["stream"]],
    }


def _fitted(name: str, letters: float) -> str:
    return shorten(name, int(letters)) if letters >= _FEWEST_LETTERS else ""


def _bar_detail(busy: float, start: float, size: float) -> str:
    text = f"{duration(busy)} from {duration(start)}"
    return f"{text}, {quantity(size, 'byte')}" if size >= 0 else text
