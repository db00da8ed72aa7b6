"""What a report holds: some operators and kernels, and every panel's view of each."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as w
import xarray as xr
from bokeh.models import Plot, TapTool

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.analysis.levels import Level
from gpuperf_widgets.analysis.overview import costliest, overview
from gpuperf_widgets.metrics.table import Table
from gpuperf_widgets.panels.base import Panel
from gpuperf_widgets.panels.catalogue import PANELS, selection_for
from gpuperf_widgets.panels.comparison import Compare
from gpuperf_widgets.panels.operators import Rollup
from gpuperf_widgets.plots.embedding import split_figure
from gpuperf_widgets.plots.findings import findings_html
from gpuperf_widgets.plots.markup import Html, join, note, tag
from gpuperf_widgets.plots.rows import cells, headings
from gpuperf_widgets.plots.view import View

# Reading samples can fail with a message that names the file's folder.
_FOLDER = re.compile(r"(?<![\w.<])(?:[A-Za-z]:)?(?:[/\\][^/\\<>\n]+)+[/\\]")


@contextmanager
def closing_widgets() -> Iterator[None]:
    """Close the widgets made meanwhile. A report borrows panels, and never displays them."""
    made: list[w.Widget] = []
    previous = w.Widget._widget_construction_callback
    w.Widget.on_widget_constructed(made.append)
    try:
        yield
    finally:
        w.Widget.on_widget_constructed(previous)
        for widget in made:
            widget.close()


def offered_panels(table: Table, by: By, depth: int | None) -> list[Panel]:
    """Make the panels that may have something for this profile."""
    panels = [k._embedded(table) for k in PANELS if k is not Compare and k._has_data(table)]
    for panel in panels:
        if isinstance(panel, Rollup):
            panel.by, panel.depth = by, depth
    return panels


def listing(level: Level, panels: list[Panel], most: int) -> dict[str, Any]:
    """Describe a level's costliest rows, with their findings and views."""
    table, rows = level.rows, costliest(level.rows, most).tolist()
    grouped = bool((table.ds["kind"].values == "group").all())
    lines = overview(table)
    columns = headings(lines, grouped)
    shown = zip(rows, lines.iloc[rows].itertuples(), strict=True)
    noun, left = "operator" if grouped else "row", table.size - len(rows)
    return {
        "columns": [column._asdict() for column in columns],
        "rows": [
            {
                "cells": cells(line, columns, grouped),
                "findings": findings_html(Table(table.ds.isel(kernel=[row])), first=3),
                "views": {panel._title: _view(panel, level, row) for panel in panels},
            }
            for row, line in shown
        ],
        "left_out": note(f"{plural(left, noun)} with less time left out.") if left else "",
    }


def _view(panel: Panel, level: Level, row: int) -> dict[str, Any]:
    panel._table, labels = selection_for(type(panel), level, [row])
    panel._holding, panel.kernels = True, labels
    view = panel._view_of(panel._table, labels)
    if panel.data is None:
        view.headline = Html(_FOLDER.sub("", view.headline))
    return packed(view) | {"empty": panel.data is None}


def comparison(baseline: xr.Dataset, ds: xr.Dataset, by: By) -> dict[str, Any]:
    """Describe the comparison with a baseline."""
    panel = Compare(baseline, ds, by=by)
    return packed(panel._view_of(panel._table, panel.kernels))


def packed(view: View) -> dict[str, Any]:
    """Turn a view into plain data. With no kernel to answer a click, nothing can be clicked."""
    found: dict[str, Any] = {
        "above": join(tag("div", view.headline, cls="gw-headline"), view.above),
        "below": view.below,
    }
    if view.figure is not None:
        for model in view.figure.references():
            if isinstance(model, Plot):
                model.tools = [tool for tool in model.tools if not isinstance(tool, TapTool)]
        found["figure"], found["columns"], found["selection"] = split_figure(view.figure)
    return found


def as_text(data: bytes) -> str:
    return b64encode(data).decode("ascii")
