"""The headings and cells of the list of kernels or operators."""

from __future__ import annotations

from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import duration, percent, shorten
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.markup import badge, join, meter, muted, swatch, tag

_LONGEST_NAME = 120


class Heading(NamedTuple):
    """A column of the list: the key that sorts it, and how it looks."""

    key: str
    label: str
    align: str
    width: str
    title: str = ""


def headings(lines: pd.DataFrame, grouped: bool, noun: str) -> list[Heading]:
    """Choose the columns that these lines have something for. `noun` is what a line is."""
    title = noun.capitalize() if grouped else "Kernel"
    found = [Heading("order", title, "l", "", "Sort by launch order")]
    if grouped or (lines["launches"] > 1).any():
        found.append(Heading("launches", "Launches", "r", "76px"))
    if lines["duration"].notna().any():
        found += [
            Heading("duration", "Time", "r", "72px"),
            Heading("share", "Share of time", "r", "112px"),
        ]
    if (lines["covered"] < 100).any():
        found.append(Heading("covered", "Counters", "r", "76px", "How much of its time has them"))
    if lines["throughput"].notna().any():
        found.append(Heading("limiter", "Limit", "l", "25%", "What limits it"))
        found.append(Heading("throughput", "% of peak", "r", "118px", "That of the busiest unit"))
    return _for_variants(found, lines) if "speedup" in lines else found


def _for_variants(usual: list[Heading], lines: pd.DataFrame) -> list[Heading]:
    """Give the room of the two meters to the speed-ups and to the variants' names."""
    width = f"{84 + 6 * max(map(len, lines['proviso']))}px"
    instead = {
        "order": Heading("order", "Variant", "l", "", "Keep the variants of each kernel together"),
        "share": Heading("speedup", "Speed-up", "r", width, "Over the first variant"),
    }
    return [instead.get(each.key, each) for each in usual if each.key != "throughput"]


def cells(line: Any, columns: list[Heading], grouped: bool, opens: bool = False) -> list[Markup]:
    """Write one of `overview`'s lines. With `opens`, the number of launches is a link."""
    colour = theme.UNIT_COLOURS.get(line.limiter, theme.GREY)
    launches = join(f"{line.launches:,}")
    if opens:
        launches = tag("span", launches, " ›", cls="gw-open", title="Show what is in it (Enter)")
    written = {
        "order": _name_cell(line, grouped),
        "launches": launches,
        "duration": join(duration(line.duration, line.duration_quality)),
        "share": meter(line.share, theme.GREY, percent(line.share)),
        "covered": join(percent(line.covered)) if line.covered else muted("none"),
        "limiter": _limit_cell(line, colour),
        "throughput": meter(line.throughput, colour, percent(line.throughput, line.quality)),
    }
    if hasattr(line, "speedup"):
        proviso = muted(f"({line.proviso}) ") if line.proviso else ""
        written |= {"order": _variant_cell(line), "speedup": join(proviso, line.speedup_text)}
    return [written[column.key] for column in columns]


def _variant_cell(line: Any) -> Markup:
    """Name the work, the variant and what it ran. The variant's name is the last to be cut."""
    work, variant, ran = (
        shorten(text, _LONGEST_NAME) for text in (line.work, line.variant, line.ran)
    )
    failed = badge("failed", "warn") if line.failed else ""
    parts = [work and tag("span", work), tag("b", failed, variant), ran and muted(ran)]
    return tag("div", *parts, cls="gw-variant")


def _limit_cell(line: Any, colour: str) -> Markup:
    return join(swatch(colour), line.limiter, muted(" ", line.detail)) if line.limiter else Markup()


def _name_cell(line: Any, grouped: bool) -> Markup:
    failed = badge("failed", "warn") if line.failed else ""
    name = shorten(line.name, _LONGEST_NAME)
    context = f"{line.operator} {line.shapes}".strip() or line.nvtx
    if line.unrecorded:
        return join(failed, name, muted("  ", shorten(line.unrecorded, _LONGEST_NAME)))
    if context and not grouped:
        return join(failed, name, muted("  ", shorten(context, _LONGEST_NAME)))
    if line.nvtx and "/" in name:
        # The style sheet cuts a path that is too long at its start, since its end says most.
        return join(failed, tag("div", tag("bdi", name), cls="gw-path"))
    return join(failed, name)
