"""The roofline as a view: a conclusion, the chart, and the kernels that have no point on it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import duration, percent, plural, quantity
from gpuperf_widgets.analysis.roofline import roofs_of
from gpuperf_widgets.analysis.roofline.placing import precision_label
from gpuperf_widgets.analysis.verdict import wording
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.plots.kit.markup import (
    folded,
    join,
    legend,
    live,
    muted,
    note,
    sentences,
    strong,
    table,
    tag,
)
from gpuperf_widgets.plots.kit.selection import Selection, labels_at
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key
from gpuperf_widgets.plots.roofline.chart import POINT_SOURCE, PRECISION_COLOURS, roof_chart
from gpuperf_widgets.plots.roofline.points import (
    costliest_and_selected,
    roofline_lines,
)

_MOST_POINTS, _MOST_LISTED, _MOST_ABSENT = 300, 8, 30
_NUMBERS = {
    "label": "precision",
    "intensity": "FLOP/byte",
    "performance": "FLOP/s",
    "attainable": "roof, FLOP/s",
}


@dataclass(frozen=True)
class RooflineState:
    """The level of memory, and the precision. By default each row is at its dominant precision."""

    level: str = "DRAM"
    precision: str | None = None


def roofline_view(selection: Selection, state: RooflineState) -> Shown:
    """Show every row of the profile as a point, and conclude on the first that is selected.

    For the controls it returns whether any row did arithmetic that a level of memory could bound.
    """
    profile, row, level = selection.table, selection.positions[0], state.level
    roofs = selection.memo.get("roofs", profile, lambda: roofs_of(profile))
    lines = roofline_lines(roofs, selection.positions, level, state.precision)
    points = costliest_and_selected(lines[lines["absent"] == ""], _MOST_POINTS)
    has_figures = (lines["intensity"] > 0) | (lines["performance"] > 0)
    listed = costliest_and_selected(lines[has_figures], _MOST_LISTED)

    # A row with no roofs of its own borrows those of the costliest point.
    has_roofs = np.isfinite(roofs["peak"].values[row]).any()
    owner = row if has_roofs or points.empty else points.index[0]
    own_roofs = roofs.isel(kernel=owner).sel(level=level)
    uncounted = _uncounted_precisions(roofs)
    remarks = _on_the_chart(own_roofs, points, lines["short"][owner])
    if (traced := lines["traced"][row]) > 0:
        rate = quantity(traced, "FLOP/s", lines["performance_quality"][row])
        remarks.insert(0, f"These rates are as profiled. In the traced run it reached {rate}.")
    remarks += _on_what_is_missing(lines, points, uncounted)

    headline = _headline(lines, row, level, uncounted)
    figures = _figures_table(listed, level) if len(lines) > 1 and len(listed) else Markup()
    view = View(
        headline,
        roof_chart(own_roofs, points) if len(points) else None,
        above=_legend(points),
        below=join(
            sentences(remarks) if remarks else "",
            _how_to_collect(roofs.attrs["collect"], lines, points, uncounted),
            figures,
            marks_key(headline, figures),
            _not_on_the_chart(lines),
        ),
        numbers=listed.set_index("name")[list(_NUMBERS)].rename(columns=_NUMBERS),
        clicks={POINT_SOURCE: [{"kernels": [one]} for one in labels_at(profile, points.index)]},
    )
    has_work = (roofs["performance"] > 0).any() or (roofs["intensity"] > 0).any()
    return Shown(roofs, view, bool(has_work))


def _headline(lines: pd.DataFrame, row: int, level: str, uncounted: list[str]) -> Markup:
    line = lines.loc[row]
    whose = muted(str(line["short"]), ": ") if len(lines) > 1 else ""
    may_hide_work = "tensor" in uncounted and not line["absent"]
    reservation = muted(" Any tensor work is not counted.") if may_hide_work else ""
    return join(whose, _conclusion(line, level), reservation)


def _conclusion(line: Any, level: str) -> Markup:
    if line["partial"]:
        end = ", so it has no point." if line["absent"] else "."
        return join("It uses the tensor cores, but ", strong("their work was not counted"), end)
    rate = strong(quantity(line["performance"], "FLOP/s", line["performance_quality"]))
    intensity = strong(quantity(line["intensity"], "FLOP/byte", line["intensity_quality"]))
    if line["absent"]:
        if line["performance"] > 0 or line["intensity"] > 0:
            known = rate if line["performance"] > 0 else intensity
            return join(line["label"], " at ", known, ", but no point: ", line["absent"], ".")
        return join("No point: ", line["absent"], ".")
    lead = join(line["label"], " at ", rate, " and ", intensity)
    if not line["of_roof"] > 0:
        if line["bandwidth"] > 0:
            return join(lead, f". The {line['label']} peak was not recorded.")
        if line["peak"] > 0:
            return join(lead, f". The {level} bandwidth was not recorded.")
        return join(lead, ". Its roofs were not recorded.")
    roof = f"what {level} bandwidth allows there" if line["sloped"] else f"the {line['label']} peak"
    return join(lead, ": ", strong(percent(line["of_roof"], line["roof_quality"])), f" of {roof}.")


def _legend(points: pd.DataFrame) -> Markup:
    drawn = set(points["precision"])
    if len(drawn) < 2:
        return Markup()
    colours = PRECISION_COLOURS.items()
    return legend((precision_label(name, ""), colour) for name, colour in colours if name in drawn)


def _figures_table(lines: pd.DataFrame, level: str) -> Markup:
    def cells(line: Any) -> list[str]:
        roof = level if line.sloped else "peak"
        of_which = muted(f" of {roof}" if line.of_roof > 0 else "")
        return [
            strong(line.short) if line.selected else line.short,
            duration(line.duration),
            join(line.label, muted(" only") if line.partial else ""),
            quantity(line.intensity, "", line.intensity_quality),
            quantity(line.performance, "FLOP/s", line.performance_quality),
            join(percent(line.of_roof, line.roof_quality), of_which),
        ]

    header = ["", "Time", "Precision", "FLOP/byte", "Performance", "Of its roof"]
    return table(header, map(cells, lines.itertuples()), "wrlrrr")


def _on_the_chart(own_roofs: xr.Dataset, points: pd.DataFrame, owner: str) -> list[str]:
    """Say how to read the chart. `owner` names the row whose roofs are drawn."""
    texts: list[str] = []
    has_peak = own_roofs["peak"].notnull()
    if len(points) > 1:
        texts.append(join("Area is time.", live(" Click a point to select it.")))
        if has_peak.any():
            texts.append(f"The roofs are those of {owner}, at its clocks.")
    elif len(points) and not points["selected"].any():
        texts.append(f"The point is that of {points['short'].iloc[0]}.")
    if points["gpu"].nunique() > 1:
        texts.append("The points ran on different GPU models, each with roofs of its own.")
    estimated_peak = (has_peak & (own_roofs["peak_quality"] != "exact")).any()
    if len(points) and (estimated_peak or own_roofs["bandwidth_quality"] != "exact"):
        texts.append("A roof that is dashed, or marked ≈, is an estimate.")
    if points["partial"].any():
        texts.append("A hollow point leaves out its kernel's tensor work, which was not counted.")
    if len(points):
        texts.append("Drag to zoom in, and double-click to zoom out.")
    return texts


def _on_what_is_missing(
    lines: pd.DataFrame, points: pd.DataFrame, uncounted: list[str]
) -> list[str]:
    texts = []
    if uncounted:
        kinds = wording.listed(uncounted)
        texts.append(f"Any {kinds} work is missing here, as it was not recorded.")
    if (placeable := int((lines["absent"] == "").sum())) > len(points):
        texts.append(f"Showing the {_MOST_POINTS} costliest of {placeable:,} points.")
    if (least := points["coverage"].min()) < 1:
        texts.append(f"Some points cover as little as {percent(100 * least)} of their time.")
    return texts


def _how_to_collect(
    command: str, lines: pd.DataFrame, points: pd.DataFrame, uncounted: list[str]
) -> Markup:
    """Give the command: in the open if a selected row needs it, and folded if another does."""
    if (lines["partial"] & lines["selected"]).any():
        return join(note("Collect it with:"), tag("pre", command))
    lacks_work = (lines["unrecorded"] | lines["partial"]).any()
    if uncounted or lacks_work or points["attainable"].isna().any():
        return folded("Collect what is missing", tag("pre", command))
    return Markup()


def _uncounted_precisions(roofs: xr.Dataset) -> list[str]:
    """List the precisions of which no row has any record.

    A recorded load on the tensor pipe counts as a record of tensor work, even if it is zero.
    """
    recorded = roofs["performance"].notnull() | roofs["intensity"].notnull().any("level")
    uncounted: list[str] = roofs["precision"].values[~recorded.any("kernel").values].tolist()
    if "tensor" in uncounted and roofs["tensor_active"].notnull().any():
        uncounted.remove("tensor")
    return uncounted


def _not_on_the_chart(lines: pd.DataFrame) -> Markup:
    absent = lines[lines["absent"] != ""]
    if absent.empty or len(lines) == 1:
        return Markup()
    summary = f"Not on the chart: {len(absent):,} of {len(lines):,}"
    if (share := float(ratio(absent["duration"].sum(), lines["duration"].sum()))) > 0:
        summary += f", with {percent(100 * share)} of the time"
    listed = absent.head(_MOST_ABSENT)
    rows = zip(listed["short"], map(duration, listed["duration"]), listed["absent"], strict=True)
    parts = [table(["", "Time", "Why"], rows, "lrw")]
    if rest := len(absent) - len(listed):
        parts.append(note(f"And {plural(rest, 'other')}: see `status` in the panel's data."))
    return folded(summary, *parts)
