"""A row's hottest source lines, as the hotspots rank them, without building their tables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuperf_widgets.analysis.brief.document import NAME_WIDTH, Gap, HotLine
from gpuperf_widgets.analysis.brief.fitting import leading
from gpuperf_widgets.analysis.findings.location import has_line_table
from gpuperf_widgets.analysis.hotspots.counts import Instructions, distinct, instructions_of
from gpuperf_widgets.analysis.hotspots.inlining import CHARGES, location
from gpuperf_widgets.analysis.hotspots.listing import Listing
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.analysis.labels import shorten
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS
from gpuperf_widgets.metrics.code import BY_ADDRESS, Line, launches_of
from gpuperf_widgets.schema import Mask

_INLINED = "user"
_NO_SAMPLES = "It has no hot lines, because no stall sample was taken while it ran."


class HotLines(NamedTuple):
    """The hottest lines, cautions about them, and what was not measured if there are none."""

    lines: list[HotLine]
    notes: list[str]
    gap: Gap | None = None


def hot_lines_of(code_handle: object, with_text: bool, root: SourceRoot | None) -> HotLines:
    """Rank the lines of one row's code by their stall samples."""
    launches = list(launches_of([code_handle]))
    profiled = distinct(launches)
    if not any(any(map(BY_ADDRESS.fullmatch, one.names)) for one in profiled):
        return HotLines([], [], Gap.HOT_LINES)
    try:
        if not has_line_table(profiled):
            return HotLines([], [], Gap.LINE_TABLE)
        return _ranked(instructions_of(launches, only="samples"), with_text, root)
    except ProfileError as error:
        return HotLines([], [str(error)], Gap.HOT_LINES)


def _ranked(found: Instructions, with_text: bool, root: SourceRoot | None) -> HotLines:
    notes = list(dict.fromkeys(found.cautions))
    charged = [place and CHARGES[_INLINED](place) for place in found.places]
    lines: list[Line] = sorted(set(filter(None, charged)))
    if "samples" not in found.columns:
        return HotLines([], notes, Gap.HOT_LINES)
    if not charged:
        return HotLines([], notes or [_NO_SAMPLES])
    if not lines:
        return HotLines([], notes, Gap.LINE_TABLE)
    # Code without a line is counted after the last line, and only in the total.
    numbers = {line: at for at, line in enumerate(lines)}
    codes = np.array([numbers[line] if line else len(lines) for line in charged])
    samples = np.bincount(codes, found.columns["samples"]).astype(np.float64)
    shares = 100 * samples / samples.sum()
    chosen = leading(samples[: len(lines)], shares)
    texts = [""] * len(chosen)
    if with_text or any(place and place.routine for place in found.places):
        listing = Listing(found, _INLINED, root)
        notes += listing.misleading_lines()
        if with_text:
            texts = [shorten(listing.text_at(*lines[at]), NAME_WIDTH) for at in chosen]
            notes += listing.text_shortfalls(lines[chosen[0]].path)
    hot = []
    for at, text in zip(chosen, texts, strict=True):
        where, stall = location(*lines[at]), _main_stall(found, codes == at)
        hot.append(HotLine(where, float(samples[at]), float(shares[at]), stall, text))
    return HotLines(hot, notes)


def _main_stall(found: Instructions, instructions: Mask) -> str:
    stalls = (reason for reason in found.reasons if reason not in NOT_STALLS)
    amounts = {"": 0.0} | {reason: found.columns[reason][instructions].sum() for reason in stalls}
    return max(amounts, key=amounts.__getitem__)
