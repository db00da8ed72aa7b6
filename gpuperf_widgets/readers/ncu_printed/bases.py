"""Works out whether "SM Busy" and its like are over active or over elapsed cycles.

A release of ncu moved these rows from the one basis to the other, and kept their labels. The text
does not name its release, but the same table gives the instructions per cycle (IPC) on both bases,
and "Issue Slots Busy" often fits only one of them.
"""

from collections.abc import Callable

import numpy as np

from gpuperf_widgets.metrics.catalog.label_table import COMPUTE, EITHER_BASIS, NAMES
from gpuperf_widgets.readers.ncu_printed.labels import under_label
from gpuperf_widgets.schema import Floats, Ints, Mask

#: From each such row's temporary name to its metric's name, less the final `active` or `elapsed`.
PENDING = {under_label(COMPUTE, label): stem for label, stem in EITHER_BASIS.items()}

# Four schedulers issue one instruction a cycle each.
_PERCENT_PER_IPC = 25
# IPC is printed with two decimals.
_ROUNDING = 0.005
# Active and elapsed cycles can come from different passes.
_SLACK = 1.01


def rows_by_basis(
    column: Callable[[str], Floats], process: Ints, old_release: Mask
) -> dict[str, Mask]:
    """Say which launches are on which basis. A launch that cannot be told is on neither.

    `old_release` marks the launches that are known to have been printed before the change.
    """
    busy_as_ipc = column(under_label(COMPUTE, "Issue Slots Busy")) / _PERCENT_PER_IPC
    issued_active = column(NAMES[COMPUTE, "issued ipc active"])
    executed_active = column(NAMES[COMPUTE, "executed ipc active"])
    executed_elapsed = column(NAMES[COMPUTE, "executed ipc elapsed"])
    # The largest share of the elapsed cycles that can have been active.
    active_share = (executed_elapsed + _ROUNDING) / np.maximum(executed_active - _ROUNDING, 1e-9)
    too_low_for_active = busy_as_ipc * _SLACK < issued_active - 2 * _ROUNDING
    too_high_for_elapsed = busy_as_ipc > (issued_active + 2 * _ROUNDING) * active_share * _SLACK
    # One process was profiled by one release, so any of its launches can decide for all.
    on_active = np.isin(process, process[too_high_for_elapsed | old_release])
    on_elapsed = np.isin(process, process[too_low_for_active & ~old_release])
    return {"active": on_active & ~on_elapsed, "elapsed": on_elapsed & ~on_active}
