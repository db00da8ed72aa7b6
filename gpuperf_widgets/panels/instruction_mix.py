"""The InstructionMix panel."""

from __future__ import annotations

import ipywidgets as w
import traitlets

from gpuperf_widgets.metrics.catalog.opcodes import CATEGORIES
from gpuperf_widgets.panels.kit.base import FocusedPanel
from gpuperf_widgets.panels.kit.controls import toggle
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.instruction_mix import InstructionMixState


class InstructionMix(FocusedPanel):
    """The warp instructions of kernels or operators, by category and by opcode.

    You can also set each option later, as an attribute. `data` is `instruction_mix`'s result.

    Parameters
    ----------
    ds
        A profile or a rollup.
    kernels
        Labels of the rows to show. By default the costliest.
    measure
        ``"share"`` of each row's instructions, or their ``"count"``.
    category, focus
        The category whose opcodes are listed, and the label of their row. A click sets both.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.InstructionMix(gw.example("sobelDouble"), category="fp64")  # doctest: +SKIP
    """

    _topic = TOPICS["instruction_mix"]
    _chosen_with_focus = ("category",)

    measure = traitlets.Enum(("share", "count"), InstructionMixState.measure).tag(redraw=True)
    category = traitlets.Enum(list(CATEGORIES), None, allow_none=True).tag(redraw=True)

    def _controls(self) -> list[w.Widget]:
        choices = [("All opcodes", ""), *((label, name) for name, label in CATEGORIES.items())]
        menu = part(w.Dropdown, options=choices, layout={"width": "170px"})
        # To a menu, None means that nothing is chosen, so "all" has a value of its own there.
        both_ways = (lambda category: category or "", lambda value: value or None)
        traitlets.link((self, "category"), (menu, "value"), both_ways)
        return [toggle(self, "measure", {"Share": "share", "Count": "count"}), menu]
