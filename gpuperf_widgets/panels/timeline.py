"""The Timeline panel."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.analysis.timeline.tracks import Tracks, window_within
from gpuperf_widgets.metrics.search.find_metrics import Finder
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import button
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.panels.kit.picker import Picker
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.time_axis import SPAN_SOURCE, WINDOW_RANGE, Stretch
from gpuperf_widgets.plots.kit.view import Shown
from gpuperf_widgets.plots.timeline import TimelineState, Viewport

_ZOOM_STEP = 3
#: By what factor each of these buttons widens the window, and by how many widths it moves it.
_MOVES = {"Zoom out": (_ZOOM_STEP, 0.0), "◀": (1, -0.5), "▶": (1, 0.5)}


class Timeline(Panel):
    """A launch's or a capture's sampled signals, in rows on one time axis.

    You can also set each option later, as an attribute. Times are in ns from the row's start.
    `data` holds each signal's `mean`, `least` and `most` over the span, with its metric and pass.
    `least` and `most` are samples. A mean from the launch's ordinary counter can lie outside them.

    Parameters
    ----------
    ds
        A profile with PM sampling, Nsight Systems' GPU metrics, or raw counts over time.
    kernels
        The label of the row to show. By default the costliest.
    span
        ``(begin, end)`` of the time to measure. Dragging sets it. By default the whole row.
    window
        ``(begin, end)`` of the time to show. Zooming sets it.
    metrics
        Further sampled metrics, each to get a row of its own.

    Notes
    -----
    A signal that is zero throughout is listed but not drawn, and no share of a peak is drawn above
    100 %. A throughput labelled "subset" leaves parts out, usually the tensor pipe. A span of fewer
    than 50 samples is approximate.

    With no span, a mean is what `metric` gives, which is the ordinary counter if the report has
    one. The samples come from another run of the launch, so the panel names any sampled percentage
    that is 5 points or more from its counter. Samples measure the whole GPU, and the headline says
    when the SMs were active for 10 points longer than the listed kernels ran.

    A long trace is drawn in at most 600 steps. Each is the mean of its samples, with a pale band
    out to their extremes, so no peak is lost. Zooming fetches the detail.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> panel = gw.Timeline(gw.example(), kernels=13, span=(0, 20_000))
    >>> bool(panel.data["mean"].sel(signal="active/SMs active") > 50)
    True
    """

    _topic = TOPICS["timeline"]

    span = traitlets.Any(None).tag(redraw=True)
    window = traitlets.Any(None).tag(redraw=True)
    metrics = traitlets.Any(()).tag(redraw=True)

    _tracks: Tracks | None = None
    _last_row: object = None
    _viewport = Viewport()

    @traitlets.validate("span", "window")
    def _checked_stretch(self, proposal: Any) -> Stretch | None:
        if (given := proposal["value"]) is None:
            return None
        ends = list(given) if hasattr(given, "__len__") else []
        if len(ends) == 2 and all(isinstance(x, Real) and math.isfinite(x) for x in ends):
            begin, end = map(float, ends)
            if begin < end:
                return begin, end
        raise traitlets.TraitError(
            f"{proposal['trait'].name} must be (begin, end) in ns, with begin first, not {given!r}"
        )

    @traitlets.validate("metrics")
    def _checked_metrics(self, proposal: Any) -> tuple[str, ...]:
        given = proposal["value"]
        names = tuple(given) if isinstance(given, list | tuple) else (given,)
        if not all(isinstance(name, str) for name in names):
            raise traitlets.TraitError(f"metrics must be names, not {given!r}")
        return names

    def _controls(self) -> list[w.Widget]:
        self._picker = part(Picker, self._add_signal, placeholder="Add a signal")
        self._plot.observe(self._on_browser_change, "reported")
        self._movers = {
            move: button(label, partial(self._move, *move)) for label, move in _MOVES.items()
        }
        self._resetter = button("Reset", self._reset)
        zoom_in = button("Zoom in", self._zoom_in)
        return [zoom_in, *self._movers.values(), self._resetter, self._picker]

    def _reset_stale(self, selection: Selection) -> None:
        row = (selection.labels[0], selection.rows.ds["handle"].values[0])
        if self._last_row not in (None, row):
            self._reset()
        self._last_row = row

    def _state(self) -> TimelineState:
        options = self._options()
        return TimelineState(**options, viewport=self._viewport, has_header=self._is_embedded)

    def _update_controls(self, shown: Shown) -> None:
        self._resetter.disabled = not self._has_changed_options()
        if shown.for_controls is None:
            self._tracks = None
            return
        tracks, self._viewport = shown.for_controls
        self._tracks = tracks
        not_yet_added = [name for name in tracks.available if name not in self.metrics]
        self._picker.finder = Finder(not_yet_added)
        here = window_within(tracks.extent, self.window)
        for move, mover in self._movers.items():
            there = window_within(tracks.extent, here, *move)
            mover.disabled = math.dist(here, there) < 1e-6 * (here[1] - here[0])

    def _add_signal(self, name: str) -> None:
        self.metrics = (*self.metrics, name)

    def _on_browser_change(self, change: Any) -> None:
        """Follow a span that was dragged out, or a zoom with the wheel."""
        if self._holding or self._tracks is None:
            return
        old, new = change["old"], change["new"]
        if (span := new.get(SPAN_SOURCE)) and span != old.get(SPAN_SOURCE):
            left, right = span["left"][0], span["right"][0]
            self.span = (left, right) if left < right else None
        seen = new.get(WINDOW_RANGE)
        if seen and seen != old.get(WINDOW_RANGE) and seen["start"] < seen["end"]:
            window = window_within(self._tracks.extent, (seen["start"], seen["end"]))
            if window != self._viewport.window:
                # The browser is there already, so it is not told to move.
                self._viewport = self._viewport._replace(window=window)
                self.window = None if window == self._tracks.extent else window

    def _zoom_in(self) -> None:
        """Zoom to the span, or on the middle if there is none or it already fills the window."""
        if self._tracks is None:
            return
        if self.span and window_within(self._tracks.extent, self.span) != self._viewport.window:
            self.window = self.span
        else:
            self._move(factor=1 / _ZOOM_STEP)

    def _move(self, factor: float = 1, shift: float = 0) -> None:
        if self._tracks is not None:
            window = window_within(self._tracks.extent, self.window, factor, shift)
            self.window = None if window == self._tracks.extent else window

    def _reset(self) -> None:
        with self._held():
            self.span, self.window, self.metrics = None, None, ()
