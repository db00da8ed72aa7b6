"""Occupancy: achieved against theoretical, what each resource allows, and what-if curves."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import NO_VALUE, percent, plural, row_names, short_names
from gpuperf_widgets.analysis.occupancy import LIMITS, RESOURCE_LABELS, THEORETICAL, Residency
from gpuperf_widgets.analysis.occupancy.slots import UNKNOWN
from gpuperf_widgets.analysis.occupancy.what_if import Trial, trial
from gpuperf_widgets.analysis.occupancy.wording import FULL, conclusion
from gpuperf_widgets.analysis.verdict.wording import LEAST_WAVES
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Figure, stacked
from gpuperf_widgets.plots.kit.markup import join, legend, muted, note
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key
from gpuperf_widgets.plots.occupancy.slots import (
    ROW_SOURCE,
    Layer,
    bar_data,
    capital,
    launch_reasons,
    slot_bars,
    slot_figure,
    slot_legend,
)
from gpuperf_widgets.plots.occupancy.what_if import (
    Sources,
    curve_sources,
    curves,
    differs,
    limited_by,
    trial_table,
    wave_texts,
)
from gpuperf_widgets.plots.verdict import sentence_html

_LIMIT_SOURCE = "limits"
_PALE = theme.BLUE + "55"
_COLOURS = {"achieved": theme.BLUE, "theoretical": _PALE}
_NUMBERS = {
    "achieved": "achieved %",
    "theoretical": "theoretical %",
    "waves": "waves",
    "limiter": "limiter",
}
#: Each setting that can be tried, with the option of `OccupancyState` that holds it.
SETTING_OPTIONS = {"block_size": "block_size", "registers": "registers", "shared": "shared_memory"}


@dataclass(frozen=True)
class OccupancyState:
    """The settings to try on the row `focus`. One that is None stays as it was launched."""

    focus: object = None
    block_size: int | None = None
    registers: int | None = None
    shared_memory: int | None = None

    @property
    def changes(self) -> dict[str, int]:
        """The settings that are given, under the names that `trial` takes."""
        given = {name: getattr(self, option) for name, option in SETTING_OPTIONS.items()}
        return {name: value for name, value in given.items() if value is not None}


class WhatIf(NamedTuple):
    """All that other settings change in a view: the result, some sources, and the table."""

    data: xr.Dataset
    tried: Trial | None
    sources: Sources
    below: Markup
    residency: Residency


def occupancy_view(selection: Selection, state: OccupancyState) -> Shown:
    """Show the occupancy of the selected rows, and the resources of one.

    For the controls it returns the `Trial`, if that row's launch attributes are known.
    """
    data, tried, sources, below, residency = try_settings(selection, state)
    row, several = selection.focused(state.focus), data.sizes["kernel"] > 1
    name = short_names(data)[row]

    # A trace is shown by what holds its warp slots, unless its launches' shapes are known.
    by_slots = "slots" in data and not np.isfinite(data["theoretical"].values).any()
    figures: list[Figure] = [slot_figure(data, row) if by_slots else _rows_figure(data, row)]
    if limits := sources.get(_LIMIT_SOURCE):
        title = "What each resource alone would allow" + (f" in {name}" if several else "")
        figures.append(slot_bars(_LIMIT_SOURCE, limits["title"], limits, layers=1, title=title))
    if tried is not None:
        figures.append(curves(tried))

    numbers = {heading: data[variable].values for variable, heading in _NUMBERS.items()}
    view = View(
        join(muted(name, ": ") if several else "", sentence_html(conclusion(residency, row))),
        stacked(figures),
        above=slot_legend(data) if by_slots else _legend(data),
        below=below,
        numbers=pd.DataFrame(numbers, row_names(data)),
        clicks={ROW_SOURCE: [{"focus": label} for label in selection.labels]},
    )
    return Shown(data, view, tried)


def try_settings(selection: Selection, state: OccupancyState) -> WhatIf:
    """Try the settings without building a figure, which is too slow to follow a slider."""
    residency, row = Residency(selection.rows), selection.focused(state.focus)
    data, tried = residency.dataset(), trial(residency, row, state.changes)
    one = data.isel(kernel=row)
    sources = {} if tried is None else curve_sources(tried)
    if limits := _limit_bars(one, tried):
        sources[_LIMIT_SOURCE] = limits
    if tried is not None:
        names = ("theoretical", "waves", "limiter")
        data = data.assign({f"what_if_{name}": tried.changed[name].variable for name in names})
    return WhatIf(data, tried, sources, _details(one, tried), residency)


def _legend(data: xr.Dataset) -> Markup:
    drawn = [name for name in _COLOURS if data[name].notnull().any()]
    return legend((capital(name), _COLOURS[name]) for name in drawn)


def _achieved(one: xr.Dataset) -> str:
    return percent(one["achieved"].item(), one["quality"].item())


def _theoretical(one: xr.Dataset) -> str:
    return percent(one["theoretical"].item(), one["theoretical_quality"].item())


def _known(one: xr.Dataset, name: str) -> bool:
    return math.isfinite(one[name].item())


def _achieved_of_theoretical(one: xr.Dataset) -> str:
    texts = {"achieved": _achieved(one), "theoretical": _theoretical(one)}
    return " of ".join(text for name, text in texts.items() if _known(one, name)) or NO_VALUE


def _rows_figure(data: xr.Dataset, chosen: int) -> Figure:
    """Draw each row's achieved occupancy over its theoretical one."""
    count = data.sizes["kernel"]
    rows = [data.isel(kernel=row) for row in range(count)]
    texts = [_achieved_of_theoretical(one) for one in rows]
    limits = [
        "The limit is not known" if one["limiter"] == UNKNOWN else f"Limited by {limited_by(one)}"
        for one in rows
    ]
    captions = {
        "text": texts,
        "title": row_names(data),
        "detail": [f"{text}. {limit}." for text, limit in zip(texts, limits, strict=True)],
        "metric": [f"{KEYS['occupancy'][0]}, {THEORETICAL}"] * count,
    }
    layers = [
        Layer(np.zeros(count), data["theoretical"].values, [_PALE] * count),
        Layer(np.zeros(count), data["achieved"].values, [theme.BLUE] * count),
    ]
    return slot_bars(
        ROW_SOURCE,
        short_names(data, 26) if count > 1 else ["Occupancy"],
        bar_data(layers, captions),
        layers=len(layers),
        axis_label="% of an active SM's warp slots",
        chosen=chosen if count > 1 else None,
    )


def _limit_bars(one: xr.Dataset, tried: Trial | None) -> dict[str, Any]:
    """Return a bar for each resource whose limit is known: the occupancy that it alone allows."""
    known = np.isfinite(one["block_limit"].values)
    resources = one["resource"].values[known]
    if one["limiter"].item() not in resources or not _known(one, "theoretical"):
        return {}
    if tried is not None and differs(tried):
        case = tried.changed.reindex(resource=resources, fill_value={"binding": False})
        blocks, allowed = case["block_limit"].values, case["allowed"].values
    else:
        case, blocks = one, one["block_limit"].values[known]
        if fewest := blocks[resources != "clusters"].min():
            allowed = blocks * one["theoretical"].item() / fewest
        else:
            allowed = np.where(blocks > 0, np.nan, 0)
    texts = [_blocks(count) for count in blocks]
    captions = {
        "text": texts,
        "title": [capital(RESOURCE_LABELS[resource]) for resource in resources],
        "detail": [f"Room on each SM: {text}." for text in texts],
        "metric": [LIMITS.get(resource, "launch__cluster_max_active") for resource in resources],
    }
    binding = case["binding"].sel(resource=resources).values & (case["theoretical"].item() < FULL)
    colours = np.where(binding, theme.AMBER, theme.GREY).tolist()
    return bar_data([Layer(np.zeros(len(resources)), allowed, colours)], captions)


def _blocks(count: float) -> str:
    if math.isnan(count):
        return NO_VALUE
    return f"{count:.2f} blocks" if count % 1 else plural(int(count), "block")


def _details(one: xr.Dataset, tried: Trial | None) -> Markup:
    """Return what stands under the figure."""
    key = marks_key(_achieved(one), _theoretical(one))
    if tried is not None:
        return join(trial_table(one, tried), key)
    parts = []
    if _known(one, "waves") and one["waves"].item() >= LEAST_WAVES:
        waves, last = wave_texts(one)
        parts.append(note(f"Waves: {waves}; the last is {last}."))
    if one["launches"].item() > 1 and _known(one, "theoretical"):
        parts.append(note("Its launches differ in shape: choose one to try other settings."))
    if "slots" in one:
        parts.append(launch_reasons(one))
    return join(*parts, key)
