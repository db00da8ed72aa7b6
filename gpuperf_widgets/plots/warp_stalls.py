"""Warp stalls: stacked for every row, and ranked and explained for one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import NO_VALUE, SIGNS, percent, plural, row_names, short_names
from gpuperf_widgets.analysis.warp_stalls import FAMILIES, stall_shares
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS, reason_of
from gpuperf_widgets.metrics.code import BY_ADDRESS, has_counts
from gpuperf_widgets.plots.hotspots.leads import lines_with
from gpuperf_widgets.plots.kit.bars import stacked_bars
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.links import leading_to, link
from gpuperf_widgets.plots.kit.markup import (
    folded,
    heading,
    join,
    legend,
    meter,
    muted,
    note,
    strong,
    table,
    tag,
)
from gpuperf_widgets.plots.kit.models import Source
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.stall_colours import stall_colour
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key

_STALL_SOURCE = "stalls"
_NOT_COLLECTED, _NOT_COLLECTED_COLOUR = "Not collected", "rgba(128,138,152,0.2)"
_REASONS_UNFOLDED = 6
#: A reason is in the legend if it has more than this share of some row's bar.
_LEGEND_SHARE = 0.01
#: A segment has room for its number if it is wider than this share of the axis.
_LABELLED_SHARE = 1 / 16
_OTHER_MEASURE = {"share": "cycles", "cycles": "share"}

_ORIGINS = {
    "per_issue": "From cycles counted per issued instruction.",
    "per_warp": "From shares of warp time, counted in hardware.",
    "sampled": "From program-counter samples.",
}


@dataclass(frozen=True)
class WarpStallsState:
    """`reason` is explained for the row `focus`: by default, the first row's largest stall."""

    measure: str = "share"
    reason: str | None = None
    focus: object = None


class _Amounts(NamedTuple):
    """One reason in one row, with its share and its cycles as text."""

    reason: str
    share: str
    cycles: str


def warp_stalls_view(selection: Selection, state: WarpStallsState) -> Shown:
    """Show the stalls of the selected rows, and rank and explain those of one."""
    stalls = stall_shares(selection.rows)
    row, measure, remark = selection.focused(state.focus), state.measure, Markup()
    one = stalls.isel(kernel=row)
    if stalls[measure].isnull().all():
        measure = _OTHER_MEASURE[measure]
        remark = note(
            "The total cycles per instruction were not recorded, so this is all that there is."
        )
    if stalls[measure].isnull().all():
        return Shown(stalls, _range_view(one))

    reasons = stalls["reason"].values.tolist()
    reason = state.reason if state.reason in reasons else None
    whose = muted(short_names(stalls)[row], ": ")
    has_code = has_counts(selection.rows.ds.isel(kernel=[row]), BY_ADDRESS)
    ranking = _ranking(one, measure, whose if stalls.sizes["kernel"] > 1 else "", has_code)
    # The last segment of each bar is what was not collected, which has no reason.
    segments = product(selection.labels, [*reasons, None])
    view = View(
        join(whose, _conclusion(one, reason)),
        _figure(stalls, measure, row, reason),
        above=join(remark, _legend(stalls, measure)),
        below=join(lines_with(selection, row, reason) if reason else "", ranking),
        numbers=pd.DataFrame(stalls[measure].values.T, reasons, row_names(stalls)),
        clicks={_STALL_SOURCE: [{"focus": label, "reason": each} for label, each in segments]},
    )
    return Shown(stalls, view)


def _cycles(value: float, quality: str) -> str:
    return f"{SIGNS[quality]}{value:.2f}" if math.isfinite(value) else NO_VALUE


def _amounts(one: xr.Dataset) -> list[_Amounts]:
    shares = map(percent, one["share"].values, one["quality"].values)
    cycles = map(_cycles, one["cycles"].values, one["cycles_quality"].values)
    return list(map(_Amounts, one["reason"].values, shares, cycles))


def _legend(stalls: xr.Dataset, measure: str) -> Markup:
    values = stalls[measure].values
    shares_of_bar = values / np.nansum(values, axis=1, keepdims=True).clip(1e-9)
    visible = stalls["reason"].values[(shares_of_bar > _LEGEND_SHARE).any(axis=0)]
    entries = [(reason_of(reason).label, stall_colour(reason)) for reason in visible]
    if measure == "share" and (stalls["not_collected"] > 0).any():
        entries.append((_NOT_COLLECTED, _NOT_COLLECTED_COLOUR))
    return legend(entries)


def _conclusion(one: xr.Dataset, chosen: str | None) -> Markup:
    reason = chosen or _largest_stall(one)
    if reason is None:
        return join("No stall was collected for this row.")
    cell = one.sel(reason=reason)
    share = cell["share"].item()
    if math.isfinite(share):
        amount = join(strong(percent(share, cell["quality"].item())), " of warp time")
    else:
        cycles = _cycles(cell["cycles"].item(), cell["cycles_quality"].item())
        amount = join(strong(cycles), " cycles per instruction")
    if chosen:
        opening = ""
    elif share > one["not_collected"].item():
        opening = "The largest stall is "
    else:
        opening = "Of the stalls recorded, the largest is "
    described = reason_of(reason)
    return join(opening, strong(described.label), ", at ", amount, ". ", muted(described.meaning))


def _largest_stall(one: xr.Dataset) -> str | None:
    amounts = one["share"] if one["share"].notnull().any() else one["cycles"]
    stalled = amounts.where(~one["reason"].isin(NOT_STALLS)).values
    if np.isnan(stalled).all():
        return None
    return str(one["reason"].values[np.nanargmax(stalled)])


def _figure(stalls: xr.Dataset, measure: str, row: int, reason: str | None) -> Figure:
    data, axis_end = _segments(stalls, measure)
    source = Source(data, name=_STALL_SOURCE)
    if reason is not None:
        reasons = stalls["reason"].values.tolist()
        source.selected = [row * (len(reasons) + 1) + reasons.index(reason)]

    unit = "% of warp time" if measure == "share" else "cycles per issued instruction"
    return stacked_bars(source, short_names(stalls), axis_end, unit)


def _segments(stalls: xr.Dataset, measure: str) -> tuple[dict[str, Any], float]:
    """Return the columns that describe every row's segments, and where the axis ends."""
    count, in_shares = stalls.sizes["kernel"], measure == "share"
    not_collected = stalls["not_collected"].values * in_shares
    widths = np.nan_to_num(np.column_stack([stalls[measure].values, not_collected]))
    right = widths.cumsum(axis=1)
    axis_end = max(round(float(right.max()), 2), 100 if in_shares else 0) or 1.0

    tooltips = []
    for row, name in enumerate(row_names(stalls)):
        tooltips += _tooltips(stalls.isel(kernel=row), name, not_collected[row])
    titles, details, metrics = zip(*tooltips, strict=True)
    decimals, narrowest = 0 if in_shares else 1, axis_end * _LABELLED_SHARE
    data = {
        "y": np.repeat(np.arange(count), widths.shape[1]),
        "colour": [*map(stall_colour, stalls["reason"].values), _NOT_COLLECTED_COLOUR] * count,
        "title": list(titles),
        "detail": list(details),
        "metric": list(metrics),
        "text": [f"{width:.{decimals}f}" if width > narrowest else "" for width in widths.flat],
        "left": (right - widths).ravel(),
        "right": right.ravel(),
        "middle": (right - widths / 2).ravel(),
        "value": widths.ravel(),
    }
    return data, axis_end


def _tooltips(one: xr.Dataset, name: str, not_collected: float) -> list[tuple[str, str, str]]:
    """Return the title, detail and metric of each segment of one row's bar."""
    metric_pattern, found = FAMILIES.get(one["family"].item(), ""), []
    for reason, share, cycles in _amounts(one):
        described = reason_of(reason)
        title = f"{described.label}: {share}, {cycles} cycles"
        found.append((title, f"{name}. {described.meaning}", metric_pattern.format(reason)))
    title = f"{_NOT_COLLECTED}: {percent(not_collected)}"
    return [*found, (title, "Reasons that this profile did not record.", "")]


def _ranking(one: xr.Dataset, measure: str, whose: str, has_code: bool) -> Markup:
    """List one row's reasons, largest first. `whose` names the row, where there are several."""
    rows = _ranked_rows(one, measure, has_code)
    if not rows:
        return Markup()
    header = ["Reason", measure.title(), _OTHER_MEASURE[measure].title(), "What the warp does"]

    def listed(some: list[list[str]]) -> Markup:
        return tag("div", table(header, some, "lrrw"), cls="gw-ranked")

    largest, smaller = rows[:_REASONS_UNFOLDED], rows[_REASONS_UNFOLDED:]
    origin = _ORIGINS[one["family"].item()]
    if (not_collected := one["not_collected"].item()) > 0:
        origin += f" Not collected: {percent(not_collected)} of warp time."
    return join(
        heading(whose, "Reasons, largest first") if whose else "",
        listed(largest),
        folded(plural(len(smaller), "smaller reason"), listed(smaller)) if smaller else "",
        note(origin),
        marks_key(*(cells[1] for cells in rows)),
    )


def _ranked_rows(one: xr.Dataset, measure: str, has_code: bool) -> list[list[str]]:
    values, amounts, rows = one[measure].values, _amounts(one), []
    for at in np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]:
        reason, share, cycles = amounts[at]
        measured, other = (share, cycles) if measure == "share" else (cycles, share)
        described, metric = reason_of(reason), FAMILIES[one["family"].item()].format(reason)
        bar = meter(100 * values[at] / (np.nanmax(values) or 1), stall_colour(reason), measured)
        label = tag("span", described.label, title=metric)
        if has_code:
            options = {"rank": reason, "file": None, "line": None}
            label = link(leading_to("hotspots", one["kernel"].item(), **options), label)
        rows.append([label, bar, other, muted(described.meaning)])
    return rows


def _range_view(one: xr.Dataset) -> View:
    """For an operator whose stalls cannot be rolled up, show their range over its kernels."""
    unit = "%" if one["family"].item() == "per_warp" else "cycles per instruction"
    ranges = one[["least", "most"]].reset_coords(drop=True).to_dataframe().dropna()
    ranges = ranges.sort_values("most", ascending=False)
    rows = [
        [reason_of(str(reason)).label, f"{least:.2f}", f"{most:.2f}"]
        for reason, least, most in ranges.itertuples()
    ]
    return View(
        join(
            "These kernels' stalls cannot be combined: some lack them, or their weight. "
            "Here is their range."
        ),
        below=join(
            table(["Reason", f"Least, {unit}", f"Most, {unit}"], rows, "lrr"),
            note("Collect smsp__inst_issued.sum and smsp__warps_active.sum with the stalls."),
        ),
        numbers=ranges,
    )
