"""The Instances panel."""

from __future__ import annotations

from functools import partial
from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.metrics.search.find_metrics import Finder
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import offer, set_visible
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.panels.kit.picker import Picker
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.instances import Choices
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown


class Instances(Panel):
    """How evenly a launch loads each unit's instances: its SMs, L2 slices and DRAM channels.

    With raw counts it shows each instance over time, and each pass. Nsight Compute records only
    the least, the mean and the greatest instance, and then it shows that spread.

    You can also set each option later, as an attribute. `data` has `min`, `avg`, `max` and
    `imbalance` over `counter`. With raw counts it also has the chosen counter's
    ``counts(instance, replay_pass, time)``, ``total(instance, replay_pass)`` and `pass_total`.

    Parameters
    ----------
    ds
        A profile.
    kernels
        The label of the row to show. By default the costliest.
    counter
        A counter's name without suffixes, such as ``"sm__cycles_active"``. A click sets it.
    replay_pass
        The pass to draw. By default the first that counted it.

    Notes
    -----
    `imbalance` is ``(max - avg) / max`` in %, which is the share of the busiest instance's work
    that an even split would save. Below 10 % a counter is called even, unless an instance counts
    less than three quarters of the mean.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.Instances(gw.example(), kernels=13).data["counts"].dims
    ('instance', 'replay_pass', 'time')
    """

    _topic = TOPICS["instances"]

    counter = traitlets.Unicode(None, allow_none=True).tag(redraw=True)
    replay_pass = traitlets.Int(None, allow_none=True).tag(redraw=True)

    _last_row: object = None

    def _controls(self) -> list[w.Widget]:
        choose = partial(self.set_trait, "counter")
        self._picker = part(Picker, choose, label="Counter", placeholder="Search the counters")
        self._passes = part(w.Dropdown, description="Pass", layout={"width": "110px"})
        self._passes.observe(self._on_pass, "value")
        return [self._picker, self._passes]

    def _on_pass(self, change: Any) -> None:
        if not self._holding:
            self.replay_pass = change["new"]

    def _compute(self, selection: Selection) -> Shown:
        row = (selection.table, selection.labels[0])
        is_another_row, self._last_row = self._last_row not in (None, row), row
        shown = super()._compute(selection)
        choices: Choices | None = shown.for_controls
        if is_another_row and choices is not None and choices.counter is None:
            # The counter was chosen for the row before, and this row does not have it.
            self.counter = None
            return super()._compute(selection)
        return shown

    def _update_controls(self, shown: Shown) -> None:
        choices: Choices | None = shown.for_controls
        if choices is None:
            return
        if shown.data is not None and self.replay_pass not in choices.passes:
            self.replay_pass = None
        self._picker.finder = Finder(sorted(choices.counters))
        self._picker.value = choices.counter or ""
        offer(self._passes, choices.passes, choices.replay_pass)
        set_visible(self._passes, len(choices.passes) > 1)
