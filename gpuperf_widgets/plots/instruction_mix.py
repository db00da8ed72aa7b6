"""The instruction mix: categories stacked for every row, and the opcodes of one explained."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.instruction_mix import by_category, opcode_counts
from gpuperf_widgets.analysis.instruction_mix.change import Change, changes
from gpuperf_widgets.analysis.instruction_mix.counts import TOTAL, Mixes
from gpuperf_widgets.analysis.labels import (
    percent,
    plural,
    quantity,
    row_names,
    scale_of,
    short_names,
)
from gpuperf_widgets.metrics.catalog import opcodes
from gpuperf_widgets.metrics.catalog.opcodes import CATEGORIES, opcode_of
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.bars import stacked_bars
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.markup import (
    folded,
    heading,
    join,
    legend,
    live_note,
    meter,
    muted,
    note,
    strong,
    swatch,
    table,
    tag,
)
from gpuperf_widgets.plots.kit.models import Source
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key
from gpuperf_widgets.schema import Floats

_MIX_SOURCE = "mix"
_OPCODES_UNFOLDED, _OPCODES_IN_A_CHANGE = 10, 4
#: A segment has room for its number if it is wider than this share of the axis.
_LABELLED_SHARE = 1 / 16
#: The categories that cost more than their share suggests, and the share in % from which the
#: headline gives each.
_COSTLY = {opcodes.FP64: 0.1, opcodes.CONVERSION: 1.0, opcodes.LOCAL: 0.1}

# Floating point is blue or violet, other work on registers green, memory warm, and control grey.
_COLOURS = {
    opcodes.FP64: theme.PINK,
    opcodes.FP32: theme.BLUE,
    opcodes.FP16: theme.SKY,
    opcodes.TENSOR: theme.VIOLET,
    opcodes.SPECIAL: "#b9a5ee",
    opcodes.CONVERSION: "#e6b3d0",
    opcodes.INTEGER: theme.TEAL,
    opcodes.MOVE: "#8fd3c7",
    opcodes.UNIFORM: theme.OLIVE,
    opcodes.GLOBAL: theme.RED,
    opcodes.SHARED: theme.AMBER,
    opcodes.LOCAL: "#b97a48",
    opcodes.OTHER_MEMORY: "#e8c468",
    opcodes.CONTROL: theme.SLATE,
    opcodes.OTHER: theme.GREY,
}


@dataclass(frozen=True)
class InstructionMixState:
    """The opcodes of the row `focus` are listed: all of them, or those of one `category`."""

    measure: str = "share"
    category: str | None = None
    focus: object = None


def instruction_mix_view(selection: Selection, state: InstructionMixState) -> Shown:
    """Show the categories of the selected rows, and list the opcodes of one."""
    rows = selection.table, selection.labels
    mix = selection.memo.get("instruction_mix", rows, lambda: opcode_counts(selection.rows))
    counts, shares = by_category(mix, "count"), by_category(mix, "share")
    categories, row = counts["category"].values.tolist(), selection.focused(state.focus)
    one, whose = mix.isel(kernel=row), muted(short_names(mix)[row], ": ")
    own = dict(zip(categories, shares.values[row].tolist(), strict=True))
    chosen = state.category if state.category in categories else None
    selected = [] if chosen is None else [row * len(categories) + categories.index(chosen)]
    lead = _conclusion(one, own, state.category)
    segments = product(selection.labels, categories)
    clicks = [{"focus": label, "category": category} for label, category in segments]
    for at in selected:
        clicks[at] = {**clicks[at], "category": None}
    view = View(
        join(whose, lead),
        _figure(mix, counts, shares, state.measure, selected),
        above=legend((CATEGORIES[category], _COLOURS[category]) for category in categories),
        below=join(
            _ranking(one, state.category, whose if len(counts) > 1 else ""), marks_key(lead)
        ),
        numbers=pd.DataFrame(mix[state.measure].values.T, mix["opcode"].values, row_names(mix)),
        clicks={_MIX_SOURCE: clicks},
    )
    return Shown(mix, view)


def _conclusion(one: xr.Dataset, shares: dict[str, float], chosen: str | None) -> Markup:
    total = one["total"].item()
    if not total > 0:
        return join("No instructions were counted by opcode for this row.")
    executed = strong(quantity(total, "", one["quality"].item()))
    if chosen:
        share = strong(percent(shares.get(chosen, 0)))
        return join(
            strong(CATEGORIES[chosen]), " is ", share, " of ", executed, " warp instructions."
        )
    top = max(shares, key=shares.__getitem__)
    costly = [
        join(" ", CATEGORIES[category], " is ", strong(percent(shares[category])), ".")
        for category, least in _COSTLY.items()
        if category != top and shares.get(category, 0) >= least
    ]
    largest = join(strong(CATEGORIES[top]), ", at ", strong(percent(shares[top])))
    return join(
        "Of ", executed, " warp instructions, the largest category is ", largest, ".", *costly
    )


def _figure(
    mix: xr.Dataset, counts: xr.DataArray, shares: xr.DataArray, measure: str, selected: list[int]
) -> Figure:
    in_shares = measure == "share"
    scale, prefix = (1, "") if in_shares else scale_of(np.nanmax(mix["total"].values), "")
    widths = np.nan_to_num((shares if in_shares else counts).values) / scale
    axis_end = 100.0 if in_shares else float(widths.sum(axis=1).max()) or 1.0
    source = Source(_segments(mix, counts, shares, widths), name=_MIX_SOURCE)
    wide = widths.ravel() > axis_end * _LABELLED_SHARE
    numbers = [f"{width:.0f}" if in_shares else quantity(width) for width in widths.flat]
    source.data["text"] = np.where(wide, numbers, "").tolist()
    source.selected = selected

    names = short_names(mix)
    for row in np.flatnonzero(mix["total"].isnull().values):
        names[row] += " (not collected)"
    in_units = f"warp instructions, {prefix}".removesuffix(", ")
    label = "% of warp instructions" if in_shares else in_units
    return stacked_bars(source, names, axis_end, label)


def _segments(
    mix: xr.Dataset, counts: xr.DataArray, shares: xr.DataArray, widths: Floats
) -> dict[str, Any]:
    categories, right = counts["category"].values.tolist(), widths.cumsum(axis=1)
    cells = list(product(row_names(mix), categories))
    figures = zip(cells, shares.values.flat, counts.values.flat, strict=True)
    return {
        "y": np.repeat(np.arange(len(widths)), len(categories)),
        # A segment with no width is not drawn, so that its outline hides no neighbour.
        "left": np.where(widths > 0, right - widths, np.nan).ravel(),
        "right": right.ravel(),
        "middle": (right - widths / 2).ravel(),
        "value": widths.ravel(),
        "colour": [_COLOURS[category] for _, category in cells],
        "title": [
            f"{CATEGORIES[category]}: {percent(share)}, {quantity(count)} instructions"
            for (_, category), share, count in figures
        ],
        "detail": [name for name, _ in cells],
        "metric": [TOTAL] * len(cells),
    }


def _ranking(one: xr.Dataset, category: str | None, whose: str) -> Markup:
    """List one row's opcodes, commonest first. `whose` names the row, where there are several."""
    counts, shares = np.nan_to_num(one["count"].values), one["share"].values
    listed = (counts > 0) & ((one["category"].values == category) | (category is None))
    rows: list[list[str]] = []
    for at in np.flatnonzero(listed)[np.argsort(-counts[listed], kind="stable")]:
        name = one["opcode"].values[at]
        own, meaning = opcode_of(name)
        bar = meter(100 * counts[at] / counts.max(), _COLOURS[own], percent(shares[at]))
        count = tag("span", quantity(counts[at]), title=f"{counts[at]:,.0f}")
        label = tag("span", swatch(_COLOURS[own]), name, title=CATEGORIES[own])
        rows.append([label, bar, count, muted(meaning or "is not described in this package")])
    if not rows:
        return Markup()

    def tabled(some: list[list[str]]) -> Markup:
        header = ["Opcode", "Share", "Count", "What it does"]
        return tag("div", table(header, some, "lrrw"), cls="gw-ranked")

    commonest, rarer = rows[:_OPCODES_UNFOLDED], rows[_OPCODES_UNFOLDED:]
    coverage = one["coverage"].item()
    return join(
        heading(whose, "Opcodes, commonest first") if whose else "",
        tabled(commonest),
        folded(plural(len(rarer), "rarer opcode"), tabled(rarer)) if rarer else "",
        note(f"These counts cover {coverage:.0%} of this operator's time.") if coverage < 1 else "",
        note(
            "An instruction counts once for each warp, however few of its threads took part. "
            "Instructions differ in cost, so these are not shares of the time."
        ),
        live_note("Click a segment to list its opcodes alone, and again to list all."),
    )


def mix_change_html(before: object, after: object) -> Markup:
    """Set side by side the mixes of the rows with these `code_handle`s, if both have one."""
    reader = Mixes()
    old = reader.whole(before) if after else None
    new = reader.whole(after) if old else None
    if not old or not new:
        return Markup()
    had, has = old.counts.total(), new.counts.total()
    changed = changes(old, new)
    if not changed:
        return note(
            "The instruction mix is the same."
            if old == new
            else "The instruction mix hardly changed."
        )
    rows = [["All", quantity(had), quantity(has), _signed(has - had), ""]]
    rows += map(_change_cells, changed)
    header = ["Warp instructions", "Before", "After", "Change", "By opcode"]
    return join(heading("What changed in the instruction mix"), table(header, rows, "lrrrw"))


def _signed(change: int) -> str:
    return f"{'+' if change > 0 else '−' * (change < 0)}{quantity(abs(change))}"


def _change_cells(change: Change) -> list[str]:
    largest = list(change.opcodes.items())[:_OPCODES_IN_A_CHANGE]
    named = [
        tag("span", f"{name} {_signed(move)}", cls="gw-whole", title=opcode_of(name).meaning)
        for name, move in largest
    ]
    return [
        join(swatch(_COLOURS[change.category]), CATEGORIES[change.category]),
        quantity(change.before),
        quantity(change.after),
        _signed(change.after - change.before),
        muted(Markup(", ").join(named)),
    ]
