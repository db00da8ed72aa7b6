"""The L1texPaths panel."""

from __future__ import annotations

import traitlets

from gpuperf_widgets.analysis.l1tex_paths.stages import STAGE
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.plots.catalogue import TOPICS


class L1texPaths(Panel):
    """The load/store and texture pipelines of one kernel or operator, stage by stage.

    You can also set each option later, as an attribute. `data` is `l1tex_paths`'s result.

    Parameters
    ----------
    ds
        A profile or a rollup.
    kernels
        The label of the row to show. By default the costliest.
    stage
        The stage to explain. A click sets it, and a second click puts the explanation away.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.L1texPaths(gw.example(), kernels=6).data.verdict.item()
    'lsu_data'
    """

    _topic = TOPICS["l1tex_paths"]

    stage = traitlets.Enum(list(STAGE), None, allow_none=True).tag(redraw=True)
