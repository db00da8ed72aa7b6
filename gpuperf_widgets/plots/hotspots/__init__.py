"""Hotspots: a source listing with a bar beside each line."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from gpuperf_widgets.analysis.hotspots import as_result
from gpuperf_widgets.analysis.hotspots.inlining import base_name, location
from gpuperf_widgets.analysis.hotspots.listing import ROUTINE_NOTE, Listing, instructions_in
from gpuperf_widgets.analysis.hotspots.measures import CAVEATS, MEASURES, measure_of
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.analysis.labels import percent, plural, shorten
from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.catalog.stall_reasons import reason_of
from gpuperf_widgets.metrics.code import Line
from gpuperf_widgets.plots.hotspots.listings import Listings
from gpuperf_widgets.plots.kit.links import link, setting
from gpuperf_widgets.plots.kit.markup import folded, join, live_note, muted, note, strong, tag
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown, View

_SAVED_ROWS, _FILES_SHOWN = 10, 6
#: With fewer samples than this, a line's share is uncertain by several percentage points.
_FEW_SAMPLES = 400


@dataclass(frozen=True)
class HotspotsState:
    """The options that the `Hotspots` panel describes.

    A listing that is to be `shared` has no links and no folders, and text only `with_text`.
    """

    rank: str = "samples"
    order: str | None = None
    file: str | None = None
    line: int | None = None
    opened: bool = False
    unfolded: Sequence[Sequence[int]] = ()
    source_root: str | os.PathLike[str] | None = None
    inlined: str = "user"
    shared: bool = False
    with_text: bool = True


class Choices(NamedTuple):
    """What the controls offer: the labels and names of the columns to rank by, and the rest."""

    ranks: Sequence[tuple[str, str]] = ()
    rank: str | None = None
    order: str = "source"
    has_inlining: bool = False
    lacks_text: bool = False


def hotspots_view(selection: Selection, state: HotspotsState) -> Shown:
    """Add the selected rows up, and list their code around one line."""
    rows = selection.table, selection.labels
    found = selection.memo.get("instructions", rows, lambda: instructions_in(selection.rows))
    listing = selection.memo.get(
        "listing",
        (*rows, state.inlined, state.source_root),
        lambda: Listing(found, state.inlined, _root(state.source_root)),
    )
    ranks = listing.counted()
    if not ranks:
        raise ProfileError("Nothing was counted at any instruction of these launches.")
    rank = state.rank if state.rank in ranks else ranks[0]
    chosen = _chosen(listing, rank, state)
    cautions = listing.shortfalls()
    if state.with_text:
        cautions += listing.text_shortfalls(chosen.path)
    if state.rank not in (rank, HotspotsState.rank):
        cautions.append(f"No {measure_of(state.rank).noun} were counted here.")
    for caution in cautions:
        warn(caution)

    order = state.order or _best_order(listing)
    live, in_order = not state.shared, order == "source"
    body = Listings(
        listing, rank, in_order, chosen, state.opened, state.unfolded, live, state.with_text
    ).html()
    data = as_result(listing, listing.by_line)
    view = View(
        _conclusion(listing, rank, chosen),
        above=_files(listing, rank, chosen.path) if in_order else Markup(),
        below=join(body, _footnotes(listing, state)),
        numbers=_numbers(data),
    )
    lacks_text = not all(text.lines for text in listing.texts.values())
    labelled = [(_rank_label(column), column) for column in ranks]
    return Shown(data, view, Choices(labelled, rank, order, listing.has_inlining, lacks_text))


def _best_order(listing: Listing) -> str:
    """Rank lines that have no text, since a file of bare numbers says less than the ranking."""
    return "ranked" if listing.has_lines and not listing.has_text else "source"


def _root(folder: str | os.PathLike[str] | None) -> SourceRoot | None:
    try:
        return None if folder is None else SourceRoot(folder)
    except OSError as error:
        raise ProfileError(str(error)) from None


def _rank_label(column: str) -> str:
    return MEASURES[column].label if column in MEASURES else f"Samples: {reason_of(column).label}"


def _chosen(listing: Listing, rank: str, state: HotspotsState) -> Line:
    """Return the hottest line among those that have the file and the number asked for."""
    lines = listing.by_line
    if state.file is not None:
        ending = "/" + state.file.replace("\\", "/").lstrip("/")
        in_file = ("/" + lines["file"]).str.endswith(ending)
        if in_file.any():
            lines = lines[in_file]
        else:
            warn(f"None of this code comes from {base_name(ending) or 'outside its files'}.")
    if state.line is not None:
        if (lines["line"] == state.line).any():
            lines = lines[lines["line"] == state.line]
        else:
            warn(f"No instruction is charged to line {state.line:,}.")
    hottest = lines.sort_values(["file", "line"]).nlargest(1, rank).iloc[0]
    return Line(hottest["file"], int(hottest["line"]))


def _conclusion(listing: Listing, rank: str, chosen: Line) -> Markup:
    lines = listing.by_line
    if not listing.has_lines:
        record = listing.by_instruction.nlargest(1, rank).iloc[0]
        subject = join("The hottest instruction")
    else:
        record = lines[listing.is_at(lines, chosen)].iloc[0]
        subject = strong(location(*chosen)) if chosen.path else join("Code with no line")
        if chosen.path and (lines[rank] >= record[rank]).sum() == 1:
            subject = join("The hottest line, ", subject, ",")
    share = strong(percent(100 * record[rank] / lines[rank].sum()))
    said = join(subject, " has ", share, f" of the {measure_of(rank).noun}")
    reason = record["stall"] if rank == "samples" else rank
    if reason and rank == "samples":
        part = tag("span", percent(100 * record[reason] / record["samples"]), cls="gw-whole")
        stall = strong(reason_of(reason).label)
        said = join(said, ". Its main stall is ", stall, ", with ", part, " of its samples")
    routine = listing.routines.get(chosen) if chosen.path else None
    caveat = ROUTINE_NOTE.format(routine) if routine else CAVEATS.get(reason, "")
    return join(said, ". ", muted(caveat))


def _files(listing: Listing, rank: str, chosen: str) -> Markup:
    """Offer each file with its share, the largest first. The smallest are folded away."""
    if len(set(listing.by_line["file"])) == 1:
        return Markup()
    amounts = listing.by_line.groupby("file")[rank].sum().sort_values(ascending=False)
    chips: list[Markup] = []
    rest: list[Markup] = []
    for path, amount in amounts.items():
        name = shorten(base_name(str(path)), 44) or "no line"
        share = muted(" ", percent(100 * amount / amounts.sum()))
        action = setting(file=path, line=None, opened=False, unfolded=[])
        cls = "gw-chip gw-chosen" if path == chosen else "gw-chip"
        is_shown = len(chips) < _FILES_SHOWN or path == chosen
        (chips if is_shown else rest).append(link(action, name, share, cls=cls, title=str(path)))
    if rest:
        chips.append(folded(plural(len(rest), "more file"), tag("div", *rest, cls="gw-chips")))
    return tag("div", *chips, cls="gw-chips")


def _footnotes(listing: Listing, state: HotspotsState) -> Markup:
    found, samples = listing.found, listing.found.samples_taken
    facts = [plural(len(found.addresses), "instruction")]
    if samples:
        facts.append(plural(round(samples), "stall sample"))
    text = " with ".join(facts)
    text += f", added up over {plural(found.launches, 'launch')}." if found.launches > 1 else "."
    if 0 < samples < _FEW_SAMPLES:
        text += " With so few samples, their shares are rough."
    if not state.with_text:
        text += " Source text and SASS are left out of this report."
    hint = live_note("Click a line for its instructions, or a heading or a colour to rank by it.")
    return join(note(text), hint if listing.has_lines else "")


def _numbers(data: pd.DataFrame) -> pd.DataFrame:
    """Return what a saved notebook keeps: the hottest lines, without their folders or text."""
    top = data.head(_SAVED_ROWS)
    lines = zip(top["file"], top["line"], strict=True)
    names = [location(path, line) if path else "no line" for path, line in lines]
    return top[["samples", "share", "stall", "instructions"]].set_axis(names)
