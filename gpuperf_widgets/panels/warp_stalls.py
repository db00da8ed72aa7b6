"""The WarpStalls panel."""

from __future__ import annotations

import ipywidgets as w
import traitlets

from gpuperf_widgets.panels.kit.base import FocusedPanel
from gpuperf_widgets.panels.kit.controls import toggle
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.warp_stalls import WarpStallsState


class WarpStalls(FocusedPanel):
    """Where warps spend their time, stacked and ranked, for kernels or operators.

    You can also set each option later, as an attribute. `data` is `warp_stalls`'s result.

    Parameters
    ----------
    ds
        A profile or a rollup.
    kernels
        Labels of the rows to show. By default the costliest.
    measure
        ``"share"`` of warp time, or ``"cycles"`` per issued instruction.
    reason, focus
        The reason to explain, and the label of the row to rank. A click sets both.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.WarpStalls(gw.example("lavamd")).data.share.idxmax("reason").item()
    'tex_throttle'
    """

    _topic = TOPICS["warp_stalls"]
    _chosen_with_focus = ("reason",)

    measure = traitlets.Enum(("share", "cycles"), WarpStallsState.measure).tag(redraw=True)
    reason = traitlets.Unicode(None, allow_none=True).tag(redraw=True)

    def _controls(self) -> list[w.Widget]:
        options = {"Share of warp time": "share", "Cycles per instruction": "cycles"}
        return [toggle(self, "measure", options)]
