"""Occupancy: achieved against theoretical, what each resource allows, and what-if curves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.layouts import column, row
from bokeh.models import BasicTicker, ColumnDataSource, LayoutDOM
from bokeh.plotting import figure

from gpuperf_widgets.analysis.capacity import KIB
from gpuperf_widgets.analysis.labels import NO_VALUE, percent, plural, row_names, short_names
from gpuperf_widgets.analysis.residency import LIMITS, RESOURCE_LABELS, THEORETICAL
from gpuperf_widgets.analysis.slots import UNKNOWN
from gpuperf_widgets.analysis.what_if import Trial
from gpuperf_widgets.metrics.aliases import KEYS
from gpuperf_widgets.plots import theme
from gpuperf_widgets.plots.markup import Html, join, legend, muted, note, strong, table
from gpuperf_widgets.plots.slots import (
    ROW_SOURCE,
    launch_reasons,
    slot_bars,
    slot_figure,
    slot_legend,
)
from gpuperf_widgets.plots.view import View, marks_key

#: Each setting: its name, its axis, and the axis's unit in the setting's.
SETTINGS = {
    "block_size": ("Block size", "Threads per block", 1),
    "registers": ("Registers", "Registers per thread", 1),
    "shared": ("Shared memory", "Shared memory per block (KiB)", KIB),
}
_FULL = 99.99
_PALE = theme.BLUE + "55"


def setting_text(name: str, value: float) -> str:
    """Write a block size, a register count or a size of shared memory."""
    return f"{value / KIB:.4g} KiB" if name == "shared" else f"{value:.0f}"


def occupancy_view(found: xr.Dataset, at: int, trial: Trial | None) -> View:
    """Show all of `found`'s rows, and the resources of the one in position `at`."""
    one, several = found.isel(kernel=at), found.sizes["kernel"] > 1
    name = short_names(found)[at]
    whose = f" in {name}" if several else ""
    # A trace's launches are shown like any others, where their shape is known.
    traced = "slots" in found and not np.isfinite(found["theoretical"].values).any()
    figures: list[LayoutDOM] = [slot_figure(found, at) if traced else _rows_figure(found, at)]
    if (limits := _limits_figure(one, trial, whose)) is not None:
        figures.append(limits)
    if trial is not None:
        curves = [_curve(name, trial) for name in SETTINGS]
        figures.append(row(curves, sizing_mode="stretch_width"))
    headline = _conclusion(one)
    key = legend([("Achieved", theme.BLUE), ("Theoretical", _PALE)])
    reasons = launch_reasons(one) if "slots" in one and trial is None else ""
    return View(
        join(muted(name, ": ") if several else "", headline),
        column(figures, sizing_mode="stretch_width"),
        above=join(_outcome(trial), slot_legend(found) if traced else key),
        below=join(_numbers(one, trial), reasons, marks_key(headline)),
        numbers=pd.DataFrame(
            {v: found[v].values for v in ("achieved", "theoretical", "waves", "limiter")},
            row_names(found),
        ).rename(columns={"achieved": "achieved %", "theoretical": "theoretical %"}),
    )


def _figures(one: xr.Dataset) -> tuple[str, str]:
    return (
        percent(one["achieved"].item(), one["quality"].item()),
        percent(one["theoretical"].item(), one["theoretical_quality"].item()),
    )


def _conclusion(one: xr.Dataset) -> Html:
    (achieved, theoretical), limiter = _figures(one), one["limiter"].item()
    if achieved == theoretical == NO_VALUE:
        return join("No occupancy figure was collected for this row.")
    if theoretical == NO_VALUE:
        lead = join("Warps fill ", strong(achieved), " of the slots of active SMs")
    elif achieved == NO_VALUE:
        lead = join("Occupancy can reach ", strong(theoretical))
    else:
        lead = join("Occupancy is ", strong(achieved), " of a possible ", strong(theoretical))
    full = one["theoretical"].item() > _FULL
    if limiter != UNKNOWN and not full:
        unsure = "probably " if one["basis"].item() == "deduced" else ""
        lead = join(lead, f", {unsure}limited by ", strong(RESOURCE_LABELS[limiter]))
    if (waves := one["waves"].item()) < 0.995:
        size = f"{waves:.2f}" if waves >= 0.005 else "under 0.01"
        return join(lead, ", but ", strong("the grid"), f" is only {size} of a wave.")
    return join(lead, ": no resource holds it back." if full else ".")


def _changes(trial: Trial) -> list[str]:
    return [n for n in SETTINGS if trial.changed[n].item() != trial.launched[n].item()]


def _outcome(trial: Trial | None) -> Html:
    if trial is None or not _changes(trial):
        return Html()
    before, after = (case["theoretical"].item() for case in (trial.launched, trial.changed))
    resource = RESOURCE_LABELS[trial.changed["limiter"].item()]
    if after == 0:
        return join("With these settings ", strong("the launch would fail"), f", for {resource}.")
    verb = "stay at" if after == before else f"go from {percent(before)} to"
    why = f", limited by {resource}" if after < 100 else ""
    return join(
        f"With these settings, theoretical occupancy would {verb} ",
        strong(percent(after)),
        why,
        ".",
    )


def _rows_figure(found: xr.Dataset, chosen: int) -> figure:
    rows = [found.isel(kernel=i) for i in range(found.sizes["kernel"])]
    texts = [" of ".join(t for t in _figures(one) if t != NO_VALUE) or NO_VALUE for one in rows]
    limiters = [RESOURCE_LABELS.get(name, "not known") for name in found["limiter"].values]
    details = {
        "text": texts,
        "title": row_names(found),
        "detail": [f"{text}. Limit: {name}." for text, name in zip(texts, limiters, strict=True)],
        "metric": [f"{KEYS['occupancy'][0]}, {THEORETICAL}"] * len(rows),
    }
    layers = [
        (np.zeros(len(rows)), found[name].values, [colour] * len(rows))
        for name, colour in (("theoretical", _PALE), ("achieved", theme.BLUE))
    ]
    several = len(rows) > 1
    return slot_bars(
        ROW_SOURCE,
        short_names(found, 26) if several else ["Occupancy"],
        layers,
        details,
        axis_label="% of an active SM's warp slots",
        chosen=chosen if several else None,
    )


def _limits_figure(one: xr.Dataset, trial: Trial | None, whose: str) -> figure | None:
    changed = trial is not None and bool(_changes(trial))
    source = trial.changed if trial is not None and changed else one
    limits = {r: n for r, n in source["block_limit"].to_series().items() if math.isfinite(n)}
    limiter, theoretical = source["limiter"].item(), source["theoretical"].item()
    if limiter not in limits or math.isnan(theoretical):
        return None
    if trial is not None and changed:
        allowed = trial.changed["allowed"].sel(resource=list(limits)).values
    else:
        least = min(n for resource, n in limits.items() if resource != "clusters")
        allowed = np.array(list(limits.values())) * theoretical / max(least, 1)
    labels = [_capital(RESOURCE_LABELS[str(resource)]) for resource in limits]
    texts = [plural(int(n), "block") if n % 1 == 0 else f"{n:.2f} blocks" for n in limits.values()]
    details = {
        "text": texts,
        "title": labels,
        "detail": [f"Room for {text} on each SM." for text in texts],
        "metric": [LIMITS.get(str(resource), "launch__cluster_max_active") for resource in limits],
    }
    binding = [resource == limiter and theoretical < _FULL for resource in limits]
    colours = [theme.AMBER if binds else theme.GREY for binds in binding]
    return slot_bars(
        "limits",
        labels,
        [(np.zeros(len(labels)), allowed, colours)],
        details,
        title=f"What each resource alone would allow{' with these settings' if changed else whose}",
    )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _curve(name: str, trial: Trial) -> figure:
    sweep, (_, axis, unit) = trial.sweeps[name], SETTINGS[name]
    values = sweep[name].values
    end = values.max() / unit
    plot = theme.make_figure(
        190, x_range=(-0.04 * end, 1.05 * end), y_range=(-4, 106), min_width=150, min_border_top=14
    )
    plot.xaxis.axis_label, plot.yaxis.ticker = axis, [0, 25, 50, 75, 100]
    plot.xaxis.ticker = BasicTicker(desired_num_ticks=3)
    plot.yaxis.axis_label = "Theoretical occupancy (%)" if name == "block_size" else None
    plot.xgrid.visible = False
    points = {"x": values / unit, "y": sweep["theoretical"].values}
    curve = ColumnDataSource(points, name=f"by_{name}")
    plot.step("x", "y", source=curve, mode="before", line_color=theme.BLUE, line_width=2)
    for case, kind, style in (
        (trial.launched, "launched", {"size": 12, "fill_color": None, "line_color": theme.INK}),
        (trial.changed, "chosen", {"size": 7, "color": theme.AMBER}),
    ):
        point: dict[str, Any] = {"x": [case[name].item() / unit], "y": [case["theoretical"].item()]}
        plot.scatter("x", "y", source=ColumnDataSource(point, name=f"{kind}_{name}"), **style)
    return plot


def _waves_cells(waves: float, last: float) -> list[str]:
    if not math.isfinite(waves):
        return [NO_VALUE, NO_VALUE]
    return [f"{waves:,.2f}", f"{percent(100 - last)} full" if waves >= 0.005 else NO_VALUE]


def _numbers(one: xr.Dataset, trial: Trial | None) -> Html:
    waves = _waves_cells(one["waves"].item(), one["tail"].item())
    if trial is None:
        remarks = [f"Waves: {waves[0]}; the last is {waves[1]}."] * (waves[1] != NO_VALUE)
        if one["launches"].item() > 1 and math.isfinite(one["theoretical"].item()):
            remarks.append("Its launches differ in shape: choose one to try other settings.")
        return join(*map(note, remarks))

    def cells(label: str, case: xr.Dataset, waves: Sequence[str]) -> list[Any]:
        settings = (setting_text(name, case[name].item()) for name in SETTINGS)
        blocks, theoretical = case["blocks"].item(), case["theoretical"].item()
        return [label, *settings, f"{blocks:.0f}", percent(theoretical), *waves]

    rows = [cells("○ As launched", trial.launched, waves)]
    if _changes(trial):
        then = _waves_cells(trial.changed["waves"].item(), trial.changed["tail"].item())
        rows.append(cells("● What if", trial.changed, then))
    names = (name for name, *_ in SETTINGS.values())
    header = ["", *names, "Blocks per SM", "Theoretical", "Waves", "Last wave"]
    caveat = (
        "A wave is as many blocks as the GPU holds at once; a partial one matters only among few. "
        "More occupancy helps only a kernel that waits on latency."
    )
    return join(table(header, rows, "l" + "r" * 7), note(caveat))
