"""The operators of a rollup: each one's time and percentages of peak, as a chart and a table."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import (
    duration,
    marked_duration,
    marked_quantity,
    percent,
    plural,
    short_path,
    shorten,
)
from gpuperf_widgets.analysis.summary.flat import metric_label
from gpuperf_widgets.metrics.catalog.names import parse, pct
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.bars import Bar, bar_grid
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.markup import join, meter, note, table, tag
from gpuperf_widgets.plots.kit.view import Click

OPERATOR_SOURCE = "operators"
_DRAWN_ROWS, _DRAWN_METRICS, _LISTED_ROWS = 12, 5, 100
_HEADING_LINES = 4
_TIME = "time_pct"


class Chart(NamedTuple):
    """The part of a `summary_frame` that is drawn."""

    lines: pd.DataFrame
    columns: list[str]


def chart_of(frame: pd.DataFrame, operator: str, metrics: Collection[str | None]) -> Chart:
    """Choose the costliest operators, in launch order, and the percentages that fit.

    This operator and these metrics are always among them.
    """
    costliest = np.argsort(-frame["duration_ns"].fillna(0).to_numpy(), kind="stable")[:_DRAWN_ROWS]
    percentages = [name for name, unit in frame.attrs["units"].items() if unit == "%"]
    fitting = sorted(percentages, key=lambda name: name not in metrics)[:_DRAWN_METRICS]
    rows = np.union1d(costliest, np.flatnonzero(frame.index == operator))
    time = [_TIME] if frame[_TIME].notna().any() else []
    return Chart(frame.iloc[rows], [*time, *(name for name in percentages if name in fitting)])


def operator_clicks(chart: Chart) -> list[Click]:
    """Say what a click on each bar chooses. A bar of time leaves the metric as it is."""
    return [
        {"operator": operator} if column == _TIME else {"operator": operator, "metric": column}
        for operator, column in product(chart.lines.index, chart.columns)
    ]


def operator_figure(chart: Chart, operator: str, metric: str | None) -> Figure:
    """Draw the chart, with an outline around one operator's metric."""
    bars = []
    for row, (name, line) in enumerate(_named_lines(chart.lines)):
        detail = f"{name}: {duration(line['duration_ns'])}, {plural(line['launches'], 'launch')}"
        for at, column in enumerate(chart.columns):
            value, quality = line[column], line.get(f"{column}_quality") or "exact"
            bars.append(Bar(row, at, value, quality, _colour(column), _label(column), detail))
    cells = list(product(chart.lines.index, chart.columns))
    only_time = chart.columns == [_TIME]
    headings = [_heading(column) for column in chart.columns]
    return bar_grid(
        OPERATOR_SOURCE,
        [short_path(str(name), 26) for name in chart.lines.index],
        bars,
        columns=[_wrapped(heading, 70 // len(headings)) for heading in headings],
        axis_label="% of all time" if only_time else "% of all time, and % of peak",
        thresholds=not only_time,
        chosen=cells.index((operator, metric)) if (operator, metric) in cells else -1,
    )


def _named_lines(frame: pd.DataFrame) -> list[tuple[str, dict[Any, Any]]]:
    return list(zip(map(str, frame.index), frame.to_dict("records"), strict=True))


def _label(column: str) -> str:
    return "Time" if column == _TIME else metric_label(column)


def short_label(name: str, width: int) -> str:
    """Fit a metric's label into a width. Of a percentage of peak, the counter says most."""
    counter = parse(name).counter
    if name == pct(counter):
        return f"{shorten(counter, width - 2)} %"
    return shorten(metric_label(name), width)


def _heading(column: str) -> str:
    """Head a metric with its label, or with its counter's name if it has no label."""
    label = _label(column)
    return parse(column).counter if label == column else label


def _wrapped(heading: str, width: int) -> str:
    """Break a heading into lines after its spaces and underscores, since every word may matter."""
    lines = [""]
    for word in re.split(r"(?<=[_ .])(?=[^_ .])", heading):
        if lines[-1] and len(lines[-1] + word) > width and len(lines) < _HEADING_LINES:
            lines.append("")
        lines[-1] += word
    return "\n".join(shorten(line, width) for line in lines)


def _colour(column: str) -> str:
    return theme.GREY if column == _TIME else theme.UNIT_COLOURS.get(_label(column), theme.SKY)


def operator_table(frame: pd.DataFrame, noun: str) -> Markup:
    """Write a `summary_frame` out. Of a long one, only the costliest lines are written."""
    # What the chart cannot draw comes first, so that it is in sight even if the table is wide.
    units = dict(sorted(frame.attrs["units"].items(), key=lambda item: item[1] == "%"))
    listed = frame if len(frame) <= _LISTED_ROWS else frame.nlargest(_LISTED_ROWS, "duration_ns")
    rows = [_cells(name, line, units) for name, line in _named_lines(listed)]
    metrics = [tag("span", short_label(name, 34), title=name) for name in units]
    header = [noun.capitalize(), "Launches", "Time", "Share", *metrics]
    written = table(header, rows, "lrrr" + "r" * len(units))
    if left_out := len(frame) - len(listed):
        return join(written, note(f"{left_out:,} shorter operators are left out."))
    return written


def _cells(name: str, line: dict[Any, Any], units: dict[str, str]) -> list[str]:
    share = meter(line[_TIME], theme.GREY, percent(line[_TIME]))
    figures = [marked_quantity(line, metric, unit) for metric, unit in units.items()]
    launches, time = f"{line['launches']:,}", marked_duration(line)
    return [shorten(name, 60), launches, time, share, *figures]
