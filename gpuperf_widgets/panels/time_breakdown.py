"""The TimeBreakdown panel."""

from __future__ import annotations

from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.analysis.labels import shorten
from gpuperf_widgets.analysis.time_breakdown.gpus import range_counts, ranges_with_work
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import offer, set_visible
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown
from gpuperf_widgets.plots.time_breakdown.view import TimeBreakdownState

#: A menu has no more entries than this. Any other can be set in Python.
_MOST_ENTRIES = 500
#: What a menu holds for a trait's None, which to a menu would mean that nothing is chosen.
_ALL = ()


class TimeBreakdown(Panel):
    """Where a trace's wall time goes on each GPU, and why the GPU was idle.

    You can also set each option later, as an attribute. `data` is `time_breakdown`'s result.

    Parameters
    ----------
    ds
        A Nsight Systems or PyTorch trace.
    within, occurrence
        The name of a step or range, and which run of it, as for `time_breakdown`.
    device
        The GPU to show over time, as a label of `data.device`. By default the first.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> trace = gw.open_profile("step.pt.trace.json.gz")  # doctest: +SKIP
    >>> gw.TimeBreakdown(trace, within="ProfilerStep#6")  # doctest: +SKIP
    """

    _topic = TOPICS["time_breakdown"]
    _lists_rows = False

    within = traitlets.Unicode(None, allow_none=True).tag(redraw=True)
    occurrence = traitlets.CInt(None, allow_none=True).tag(redraw=True)
    device = traitlets.CInt(None, allow_none=True).tag(redraw=True)

    def _controls(self) -> list[w.Widget]:
        self._counts = range_counts(self._table.ds)
        self._offered = ranges_with_work(self._table.ds)[:_MOST_ENTRIES]
        self._menus = {
            "within": part(w.Dropdown, tooltip="The step or range to break down"),
            "occurrence": part(w.Dropdown, tooltip="Which run of that range"),
            "device": part(w.Dropdown, tooltip="The GPU to show over time"),
        }
        for trait, menu in self._menus.items():
            menu.observe(lambda change, trait=trait: self._choose(trait, change["new"]), "value")
        return list(self._menus.values())

    def _choose(self, trait: str, value: Any) -> None:
        if self._holding:
            return
        with self._held():
            if trait == "within":
                self.occurrence = None
            setattr(self, trait, None if value == _ALL else value)

    def _reset_stale(self, selection: Selection) -> None:
        if self.within is None:
            self.occurrence = None

    def _state(self) -> TimeBreakdownState:
        return TimeBreakdownState(**self._options(), under_lead=self._is_embedded)

    def _update_controls(self, shown: Shown) -> None:
        names = dict.fromkeys([*self._offered, self.within])
        ranges = [(shorten(name, 60), name) for name in names if name is not None]
        self._offer("within", [("The whole trace", _ALL), *ranges], self.within)
        count = self._counts.get(self.within or "", 0)
        places = dict.fromkeys([*range(min(count, _MOST_ENTRIES) * (count > 1)), self.occurrence])
        runs = [(f"Run {at % max(count, 1) + 1:,}", at) for at in places if at is not None]
        self._offer("occurrence", [(f"All {count:,} runs", _ALL), *runs], self.occurrence)
        gpus, focus = shown.for_controls or ([], None)
        devices = [(shorten(gpu.name), gpu.device) for gpu in gpus] or [("", _ALL)]
        self._offer("device", devices, focus and focus.device)

    def _offer(self, trait: str, options: list[Any], value: Any) -> None:
        offer(self._menus[trait], options, _ALL if value is None else value)
        set_visible(self._menus[trait], len(options) > 1)

    def __repr__(self) -> str:
        return f"TimeBreakdown(within={self.within!r}, occurrence={self.occurrence!r})"
