"""The Metrics tab of `explore`."""

from __future__ import annotations

from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import linked, set_visible
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.view import Shown


class Metrics(Panel):
    """Every metric of the selected rows, side by side.

    `text` holds the words to search for, as for `find_metrics`. With `differing`, only the metrics
    on which the rows disagree are listed. `data` has the values of all that match, on every `page`.
    """

    _topic = TOPICS["metrics"]

    text = traitlets.Unicode().tag(redraw=True)
    differing = traitlets.Bool(False).tag(redraw=True)
    page = traitlets.Int(0, min=0).tag(redraw=True)

    def _controls(self) -> list[w.Widget]:
        self._box = part(
            w.Text,
            classes=("gw-search",),
            placeholder="Search: bank conflicts, L2 hit rate, part of a name…",
        )
        self._differing = part(w.Checkbox, description="Only those that differ", indent=False)
        return [
            linked(self, "text", self._box),
            linked(self, "differing", self._differing),
        ]

    @traitlets.observe("text", "differing")
    def _back_to_the_first_page(self, change: Any) -> None:
        with self._quietly():
            self.page = 0

    def _update_controls(self, shown: Shown) -> None:
        set_visible(self._differing, (shown.for_controls or 1) > 1)
