"""The SpeedOfLight panel."""

from __future__ import annotations

import ipywidgets as w
import traitlets

from gpuperf_widgets.analysis.throughputs.units import UNIT
from gpuperf_widgets.metrics.catalog.names import BASES
from gpuperf_widgets.panels.kit.base import FocusedPanel
from gpuperf_widgets.panels.kit.controls import hint, toggle
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.speed_of_light import SpeedOfLightState


class SpeedOfLight(FocusedPanel):
    """Each unit against its peak, for kernels or operators side by side.

    You can also set each option later, as an attribute. `data` is `speed_of_light`'s result.

    Parameters
    ----------
    ds
        A profile or a rollup.
    kernels
        Labels of the rows to show. By default the costliest.
    basis
        ``"elapsed"`` or ``"active"`` cycles.
    unit, focus
        The unit whose parts are shown, and the row's label. A click sets both.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.SpeedOfLight(gw.example("lavamd")).data.limiter_unit.item()
    'SM'
    """

    _topic = TOPICS["speed_of_light"]
    _chosen_with_focus = ("unit",)

    basis = traitlets.Enum(BASES, SpeedOfLightState.basis).tag(redraw=True)
    unit = traitlets.Enum(list(UNIT), None, allow_none=True).tag(redraw=True)

    def _controls(self) -> list[w.Widget]:
        bases = {"Elapsed": "elapsed", "Active": "active"}
        return [toggle(self, "basis", bases, "Cycles"), hint("Click a unit for its parts.")]
