"""The breakdown as plain HTML, which can also head a page."""

from __future__ import annotations

from collections.abc import Sequence

from markupsafe import Markup

from gpuperf_widgets.analysis.labels import duration, percent, shorten
from gpuperf_widgets.analysis.time_breakdown import wording
from gpuperf_widgets.analysis.time_breakdown.activity import ACTIVITIES
from gpuperf_widgets.analysis.time_breakdown.gpus import GpuTime, whole_trace_gpus
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.markup import code, join, strong, tag

COLOURS = dict(zip(ACTIVITIES, (theme.BLUE, theme.PINK, theme.AMBER, theme.GREY), strict=True))
#: The least percentage whose part of a bar has room for its name.
_NAMED = 12


def lead_html(table: Table) -> Markup:
    """Say where a whole trace's time goes and what to do next. Other profiles get nothing."""
    if not (gpus := whole_trace_gpus(table)):
        return Markup()
    text, command = wording.next_step(table)
    advice = text and tag("p", strong("Next: "), text, " ", code(command), cls="gw-advice")
    return join(tag("div", headline_html(gpus), cls="gw-headline"), stacked_bar(gpus), advice)


def headline_html(gpus: Sequence[GpuTime]) -> Markup:
    start, (largest, *rest) = wording.headline(gpus)
    return join(start, " ", strong(largest), *(f", {part}" for part in rest), ".")


def stacked_bar(gpus: Sequence[GpuTime]) -> Markup:
    """Draw the activities of some GPUs together as the parts of one bar."""
    parts = []
    for activity, share in wording.shares(gpus).items():
        name = wording.ACTIVITY_NAMES[activity]
        style = f"width:{share:.2f}%;background:{COLOURS[activity]}"
        text = name if share >= _NAMED else ""
        parts.append(tag("span", text, style=style, title=f"{name}: {percent(share)}"))
    return tag("div", *parts, cls="gw-stack")


def gpu_cells(gpu: GpuTime) -> list[str]:
    """Return a GPU's name, its window, its bar and each activity's share."""
    shares = map(percent, wording.shares([gpu]).values())
    return [shorten(gpu.name), duration(gpu.window.length), stacked_bar([gpu]), *shares]
