"""The Occupancy panel."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.analysis.occupancy.capacity import KIB, MAX_BLOCK_SIZE, MAX_REGISTERS
from gpuperf_widgets.analysis.occupancy.what_if import Trial
from gpuperf_widgets.panels.kit.base import FocusedPanel
from gpuperf_widgets.panels.kit.controls import set_visible
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.panels.kit.slider import Slider
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.markup import refusal
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.terms import explained
from gpuperf_widgets.plots.kit.view import Shown
from gpuperf_widgets.plots.occupancy import SETTING_OPTIONS, try_settings
from gpuperf_widgets.plots.occupancy.what_if import SETTINGS, outcome


class Occupancy(FocusedPanel):
    """Achieved against theoretical occupancy, what limits it, and what a change would do.

    You can also set each option later, as an attribute. `data` is `occupancy`'s result. For a
    row whose launch attributes are known it adds `what_if_theoretical`, `what_if_waves` and
    `what_if_limiter`.

    Parameters
    ----------
    ds
        A profile or a rollup.
    kernels
        Labels of the rows to show. By default the costliest.
    focus
        The label of the row whose resources are shown. A click sets it.
    block_size, registers, shared_memory
        What to try on that row: threads per block, registers per thread, and bytes per block.
        None keeps the launch's own value. Choosing another row resets all three.

    Notes
    -----
    The grid keeps its number of threads, so a larger block means fewer blocks. Shared memory and
    registers do not follow the block size, so change those too if yours would. The part of L1TEX
    that is set aside as shared memory grows as the driver would let it, unless it was the only
    limit. Fewer registers may spill, which no calculation can foresee.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.Occupancy(gw.example("lavamd"), registers=40).data.what_if_theoretical.item()
    100.0
    """

    _topic = TOPICS["occupancy"]

    block_size = traitlets.CInt(None, allow_none=True, min=1, max=MAX_BLOCK_SIZE).tag(redraw=True)
    registers = traitlets.CInt(None, allow_none=True, min=1, max=MAX_REGISTERS).tag(redraw=True)
    shared_memory = traitlets.CInt(None, allow_none=True, min=0).tag(redraw=True)

    #: The label of the row that the settings are tried on.
    _subject: Hashable = None
    _tried: Trial | None = None

    def _controls(self) -> list[w.Widget]:
        self._sliders = {}
        for name, setting in SETTINGS.items():
            slider = part(
                Slider,
                self.traits()[SETTING_OPTIONS[name]].min,
                self._refuse,
                label=setting.label,
                unit="KiB" if setting.unit == KIB else "",
                scale=setting.unit,
            )
            slider.observe(partial(self._on_slider, SETTING_OPTIONS[name]), "value")
            self._sliders[name] = slider
        self._reset = part(w.Button, description="As launched")
        self._reset.on_click(self._as_launched)
        self._outcome = part(w.HTML, layout={"flex": "1 1 70%"})
        return [*self._sliders.values(), self._reset, self._outcome]

    def _on_slider(self, trait: str, change: Any) -> None:
        if not self._holding:
            setattr(self, trait, change["new"])

    def _refuse(self, reason: str) -> None:
        self._outcome.value = refusal(reason)

    def _as_launched(self, button: Any = None) -> None:
        with self._held():
            self.block_size = self.registers = self.shared_memory = None

    def _reset_stale(self, selection: Selection) -> None:
        super()._reset_stale(selection)
        subject = selection.labels[selection.focused(self.focus)]
        if self._subject not in (None, subject):
            self._as_launched()
        self._subject = subject

    def _update_controls(self, shown: Shown) -> None:
        self._move_sliders(shown.for_controls)

    def _move_sliders(self, tried: Trial | None) -> None:
        """Put the sliders where the traits are, with a stop at the launch's own values."""
        self._tried = tried
        for control in self._bar.children:
            set_visible(control, tried is not None)
        self._reset.disabled = not self._state().changes
        if tried is None:
            return
        self._outcome.value = outcome(tried)
        for name, slider in self._sliders.items():
            with slider.hold_sync():
                slider.stops = tried.sweeps[name][name].values.astype(int).tolist()
                slider.value = int(tried.changed[name].item())

    def _redraw(self, change: Any = None) -> None:
        is_setting = change is not None and change["name"] in SETTING_OPTIONS.values()
        if self._holding or not is_setting or self._tried is None:
            super()._redraw(change)
            return
        # Building the figures again would make a slider lag, and only their data changes.
        with self._quietly():
            what_if = try_settings(self._selection(), self._state())
            self._data, self._below.value = what_if.data, explained(what_if.below)
            self._move_sliders(what_if.tried)
            self._plot.set_columns(what_if.sources)
