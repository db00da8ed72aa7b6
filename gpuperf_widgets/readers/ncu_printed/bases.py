"""Rows whose label stayed the same when a release moved them from active to elapsed cycles.

The text does not name its release, but the same table gives IPC on both bases, to compare with.
"""

from collections.abc import Callable

import numpy as np

from gpuperf_widgets.readers.ncu_printed.label_table import COMPUTE, EITHER_BASIS, NAMES
from gpuperf_widgets.readers.ncu_printed.labels import under_label
from gpuperf_widgets.schema import Floats, Ints, Mask

#: The name that each such row has until its basis is known, and its metric's name but for that.
PENDING = {under_label(COMPUTE, label): stem for label, stem in EITHER_BASIS.items()}

# Four schedulers issue one instruction a cycle each.
_PERCENT_PER_IPC = 25
_ROUNDING = 0.005
# Active and elapsed cycles can come from different passes.
_SLACK = 1.01


def rows_by_basis(column: Callable[[str], Floats], process: Ints, dated: Mask) -> dict[str, Mask]:
    """Say which rows are on which basis. `dated` marks those known to be from an old release."""
    busy = column(under_label(COMPUTE, "Issue Slots Busy")) / _PERCENT_PER_IPC
    issued, active, elapsed = (
        column(NAMES[COMPUTE, label])
        for label in ("issued ipc active", "executed ipc active", "executed ipc elapsed")
    )
    share_at_most = (elapsed + _ROUNDING) / np.maximum(active - _ROUNDING, 1e-9)
    not_active = busy * _SLACK < issued - 2 * _ROUNDING
    not_elapsed = busy > (issued + 2 * _ROUNDING) * share_at_most * _SLACK
    # One process was profiled by one release, so any of its launches can decide for all.
    on_active = np.isin(process, process[not_elapsed | dated])
    on_elapsed = np.isin(process, process[not_active & ~dated])
    return {"active": on_active & ~on_elapsed, "elapsed": on_elapsed & ~on_active}
