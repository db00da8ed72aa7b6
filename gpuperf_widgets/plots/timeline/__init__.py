"""The timeline as a view: its conclusion, its figures, and a span's numbers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import duration, percent, plural, quantity
from gpuperf_widgets.analysis.thresholds import IDLE
from gpuperf_widgets.analysis.timeline.lanes import busy_share
from gpuperf_widgets.analysis.timeline.track_table import WARPS
from gpuperf_widgets.analysis.timeline.tracks import (
    SM_ACTIVE_SIGNAL,
    Track,
    Tracks,
    busiest_signal,
    window_within,
)
from gpuperf_widgets.analysis.verdict.wording import listed
from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.plots.kit.markup import (
    code,
    join,
    live,
    muted,
    note,
    sentences,
    strong,
    swatch,
    table,
    tag,
)
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.time_axis import Stretch
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key
from gpuperf_widgets.plots.timeline.tracks import (
    colours_of,
    drawn_part,
    passes_text,
    timeline_figure,
)
from gpuperf_widgets.schema import QUALITIES

#: If the SMs were active for this many points more than the listed kernels ran, they had other
#: work too.
_UNLISTED = 10.0
#: Below this many samples, a step in a signal says little about when anything changed.
_FEW_SAMPLES = 5
#: A signal that covers less of the time than this gets a remark.
_WELL_COVERED = 0.95
#: The samples' run and the timed run count as equally long within this fraction.
_SAME_TIME = 0.02
_ENTRY_STYLE = "white-space:nowrap;margin-right:10px"


class Viewport(NamedTuple):
    """The window that the browser shows, and how many times Python has moved it."""

    window: Stretch | None = None
    turn: int = 0


@dataclass(frozen=True)
class TimelineState:
    """The time to measure, the time to show, and further metrics to draw.

    `viewport` is where the browser stands. It is told to move only if `window` lies elsewhere.
    `has_header` is whether the page has a header, which says how to open the whole capture.
    """

    span: Stretch | None = None
    window: Stretch | None = None
    metrics: tuple[str, ...] = ()
    viewport: Viewport = field(default_factory=Viewport)
    has_header: bool = False


def timeline_view(selection: Selection, state: TimelineState) -> Shown:
    """Show the first selected row's signals, and their figures over the span or the whole row.

    For the controls it returns the `Tracks`, and the `Viewport` that the browser is to have.
    """
    row, label = selection.rows.ds, selection.labels[0]
    asked = (label, row["handle"].values[0], state.metrics)
    tracks = selection.memo.get("tracks", asked, lambda: Tracks(row, label, state.metrics))
    figures = tracks.figures(state.span)
    window, viewport = window_within(tracks.extent, state.window), state.viewport
    if window != viewport.window:
        viewport = Viewport(window, viewport.turn + 1)

    drawn, thinned = timeline_figure(tracks, window, viewport.turn, state.span)
    means = _means_table(tracks, figures, state.span is not None)
    numbers = figures[["mean", "most"]].to_dataframe()
    remarks = [*_remarks(tracks, figures, thinned), *_neighbours(tracks, state.has_header)]
    view = View(
        _conclusion(tracks, figures, state.span),
        drawn,
        above=_disagreement(tracks),
        below=join(means, sentences(remarks), marks_key(means)),
        numbers=numbers[["mean", "most", "metric_unit", "replay_pass"]],
    )
    return Shown(figures, view, (tracks, viewport))


def _conclusion(tracks: Tracks, figures: xr.Dataset, span: Stretch | None) -> Markup:
    begin, end = figures.attrs["begin"], figures.attrs["end"]
    when = f"{duration(end - begin)} from {duration(begin)}" if span else duration(end - begin)
    subject = muted(f"{tracks.name}, {when}: ")
    if figures["mean"].isnull().all():
        return join(subject, "There are no samples here.")
    found = join(
        _what_ran(tracks, figures) if tracks.lanes and (tracks.is_trace or span) else "",
        _busiest(tracks, figures),
        "" if span else _tail(tracks, end),
    )
    return join(subject, found or "No throughput was sampled.")


def _what_ran(tracks: Tracks, figures: xr.Dataset) -> Markup:
    begin, end = figures.attrs["begin"], figures.attrs["end"]
    kernels, running = busy_share(tracks.spans, "kernel", begin, end)
    copies, copying = busy_share(tracks.spans, "copy", begin, end)
    ran = join("No kernel ran")
    if kernels:
        share = strong(percent(100 * running))
        ran = join(plural(kernels, "kernel"), " ran for ", share, " of the time")
    copied = f", and copies took {percent(100 * copying)}" if copies else ""
    return join(ran, copied, ". ", _unlisted_work(figures, running))


def _unlisted_work(figures: xr.Dataset, kernel_share: float) -> Markup:
    """Point out activity that no listed kernel explains.

    Samples measure the whole GPU, but a capture lists only the kernels that it traced.
    """
    if SM_ACTIVE_SIGNAL not in figures.indexes["signal"]:
        return Markup()
    active = figures.sel(signal=SM_ACTIVE_SIGNAL)
    mean = active["mean"].item()
    if active["quality"].item() == "exact" and mean - 100 * kernel_share >= _UNLISTED:
        cause = ", on work that is not listed (another process, graphics, or a CUDA graph). "
        return join("Yet SMs were active for ", strong(percent(mean)), cause)
    return Markup()


def _busiest(tracks: Tracks, figures: xr.Dataset) -> Markup:
    busiest = busiest_signal(figures, tracks.replayed)
    if busiest is None:
        return Markup()
    name, mean, quality = busiest
    if mean < IDLE:
        return join(f"No sampled signal averages {IDLE:.0f} % of its peak. ")
    level = strong(percent(mean, quality))
    return join(
        "Of those sampled, the busiest signal is ", strong(name), ", at ", level, " of peak. "
    )


def _tail(tracks: Tracks, end: float) -> Markup:
    start = tracks.tail()
    if start is None:
        return Markup()
    late = tracks.figures((start, end)).sel(signal=SM_ACTIVE_SIGNAL)
    active = percent(late["mean"].item(), late["quality"].item())
    detail = f": for the last {duration(end - start)}, only {active} of the SMs are active."
    return join("It has a ", strong("tail"), detail)


def _means_table(tracks: Tracks, figures: xr.Dataset, over_span: bool) -> Markup:
    rows, first = [], 0
    for track in tracks.tracks:
        rows.append(["Added" if track.added else track.title, _means(track, figures, first)])
        first += len(track.signals)
    return table(["", "Mean over the span" if over_span else "Mean"], rows, "lw")


def _means(track: Track, figures: xr.Dataset, first: int) -> Markup:
    """Write the mean of each of a track's signals, which `figures` has from position `first` on.

    A signal that is not drawn is written paler.
    """
    drawn = drawn_part(track)
    colours = dict(zip(drawn.signals, colours_of(drawn), strict=True))
    entries: list[str] = []
    for at, signal in enumerate(track.signals, first):
        mean, unit = figures["mean"].values[at], signal.unit
        if signal in colours:
            value = strong(quantity(mean, unit, figures["quality"].values[at]))
            entry = join(swatch(colours[signal]), signal.label, " ", value)
        else:
            entry = muted(signal.label, " ", quantity(mean, unit))
        highest = quantity(figures["most"].values[at], unit)
        title = f"{signal.metric}\npass {signal.replay_pass}, highest sample {highest}"
        entries += [tag("span", entry, title=title, style=_ENTRY_STYLE), " "]
    return join(*entries)


def _remarks(tracks: Tracks, figures: xr.Dataset, thinned: bool) -> list[str]:
    texts = [live("Drag to measure a span, and click to let it go."), "Ctrl and the wheel zoom."]
    if thinned:
        texts += ["Each step is the mean of several samples, and the pale band their extremes."]
    if figures["subset"].values.any():
        texts += ["A subset leaves some of a unit's parts out; the SM's may omit the tensor pipe."]
    if 0 < (samples := int(figures["samples"].max())) < _FEW_SAMPLES:
        texts += [f"This time holds only {plural(samples, 'sample')}, too few to show its course."]
    if tracks.replayed and any(parse(name).unit == "pcie" for name in figures["metric"].values):
        texts += ["PCIe samples can include the profiler's own traffic."]
    if tracks.missed:
        texts += [f"The samples of {passes_text(tracks.missed)} missed the launch."]
    return texts + _remarks_on_means(tracks, figures)


def _neighbours(tracks: Tracks, has_header: bool) -> list[str]:
    if not tracks.among_others:
        return []
    whole = join(" For the whole capture, open it with ", code('rows="trace"'), ".")
    return [join("The launch is shown among its neighbours.", "" if has_header else whole)]


def _remarks_on_means(tracks: Tracks, figures: xr.Dataset) -> list[str]:
    """Explain a mean that is missing, that is not the samples' own, or that looks impossible."""
    texts, labels = [], figures["label"].values
    sampled = figures["samples"].values > 0
    if (coverage := figures["coverage"].values[sampled].min(initial=1)) < _WELL_COVERED:
        texts += [f"Some signals cover only {percent(100 * coverage)} of this time."]
    if (sampled & np.isnan(figures["mean"].values) & (figures["coverage"].values < 1)).any():
        texts += ["Samples of less than half a launch give no mean for it."]
    if figures["counted"].values.any():
        texts += [
            "A mean with no ≈ is the launch's ordinary counter, as in the other tabs. "
            "The samples come from another run of it."
        ]
    if WARPS in labels[figures["counted"].values]:
        texts += [f"{WARPS} is a share of every SM's slots, while occupancy leaves idle SMs out."]
    spanned, timed = tracks.own[1], tracks.listed_duration
    if tracks.replayed and abs(spanned - timed) > _SAME_TIME * timed:
        texts += [f"The samples span {duration(spanned)}; the timed run took {duration(timed)}."]
    negative = [signal.trough < 0 and signal.unit == "%" for signal in tracks.signals]
    if any(negative):
        texts += [
            f"The sampler itself gives values below zero for {', '.join(labels[negative])}. "
            "It compares counters that need not balance within one sample, so do not rely on it."
        ]
    return texts


def _disagreement(tracks: Tracks) -> Markup:
    """Say where the other tabs give a figure that is far from the samples', and which to go by."""
    figures = []
    for track, signal in tracks.disagreeing():
        value, quality = signal.ordinary
        figures += [f"{percent(value, QUALITIES[quality])} for {signal.name} ({track.title})"]
    if not figures:
        return Markup()
    return note(
        f"The ordinary counters give {listed(figures)}. The other tabs go by those: use the "
        "samples of these signals only for their course over time."
    )
