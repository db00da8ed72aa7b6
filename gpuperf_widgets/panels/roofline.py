"""The Roofline panel."""

from __future__ import annotations

import ipywidgets as w
import traitlets

from gpuperf_widgets.analysis.roofline import PRECISIONS
from gpuperf_widgets.analysis.roofline.placing import precision_label
from gpuperf_widgets.analysis.roofline.traffic import LEVELS
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import toggle
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.view import Shown
from gpuperf_widgets.plots.roofline import RooflineState


class Roofline(Panel):
    """Every kernel or operator as a point under the GPU's roofs, sized by its time.

    You can also set each option later, as an attribute. `data` is `roofline`'s result.

    Parameters
    ----------
    ds
        A profile or a rollup.
    kernels
        Labels of the rows to mark. The first one's roofs are drawn. By default the costliest.
    level
        ``"DRAM"``, ``"L2"`` or ``"L1"``.
    precision
        ``"FP64"``, ``"FP32"``, ``"FP16"`` or ``"tensor"``. By default each row's dominant one.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.Roofline(gw.example(), level="L2").data.sizes["kernel"]
    30
    """

    _topic = TOPICS["roofline"]

    level = traitlets.Enum(list(LEVELS), RooflineState.level).tag(redraw=True)
    precision = traitlets.Enum(PRECISIONS, None, allow_none=True).tag(redraw=True)

    def _controls(self) -> list[w.Widget]:
        # A row of buttons takes None to mean that none is pressed, so "" stands in for it there.
        named = [(precision_label(name, ""), name) for name in PRECISIONS]
        buttons = part(w.ToggleButtons, options=[("Dominant", ""), *named], description="Precision")
        to_button_and_back = (lambda name: name or "", lambda name: name or None)
        traitlets.link((self, "precision"), (buttons, "value"), transform=to_button_and_back)
        self._levels = toggle(self, "level", {name: name for name in LEVELS}, "Memory")
        return [self._levels, buttons]

    def _update_controls(self, shown: Shown) -> None:
        self._levels.disabled = not shown.for_controls
