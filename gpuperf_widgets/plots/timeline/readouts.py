"""The tooltip that gives a row's values at the pointer.

One serves all the rows, because each tooltip and its target slow BokehJS's first drawing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuperf_widgets.analysis.labels import NO_VALUE
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.models import Model, Source
from gpuperf_widgets.plots.kit.theme import FONT
from gpuperf_widgets.plots.kit.time_axis import Stretch
from gpuperf_widgets.plots.timeline.rows import Row

_TOOLTIP = (
    f'<div style="display:flex;gap:10px;white-space:pre;font:12px/1.4 {FONT}">'
    '<div>@labels</div><b style="text-align:right">@row{custom}</b></div>'
)
_VALUES = """
const [{data}, count, unit] = rows[value];
const step = data.x.findLastIndex((edge) => edge <= special_vars.x);
const means = Array.from({length: count}, (_, i) => data[`mean${i}`][step]);
return means.map((mean) => (isFinite(mean) ? `${+mean.toFixed(2)} ${unit}` : none)).join("\\n");
"""


class Readout(NamedTuple):
    """A row whose `source` has steps that begin at `x`, with `mean0` for the first label."""

    row: Row
    source: Source
    labels: Sequence[str]
    unit: str


def add_readouts(plot: Figure, extent: Stretch, readouts: Sequence[Readout]) -> None:
    """Cover each row with an invisible box that has the tooltip."""
    boxes = {
        "row": list(range(len(readouts))),
        "top": [one.row.top for one in readouts],
        "bottom": [one.row.bottom for one in readouts],
        "labels": ["\n".join(one.labels) for one in readouts],
    }
    edges = {"left": extent[0], "right": extent[1], "top": "top", "bottom": "bottom"}
    target = plot.draw(Source(boxes), "Quad", None, fill_color=None, line_color=None, **edges)
    rows = [(one.source, len(one.labels), one.unit) for one in readouts]
    values = Model("CustomJSHover", args={"rows": rows, "none": NO_VALUE}, code=_VALUES)
    tool = Model("HoverTool", renderers=[target], tooltips=_TOOLTIP, point_policy="follow_mouse")
    tool.update(formatters={"@row": values})
    plot.add_tools(tool)
