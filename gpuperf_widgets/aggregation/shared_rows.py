"""The values of a joined profile, in which many traced launches share one profiled launch's row.

Written out they can take gigabytes, so they are worked out only as they are read.
"""

from __future__ import annotations

import numpy as np

from gpuperf_widgets.metrics.table.cells import DeferredCells
from gpuperf_widgets.schema import Floats, Ints, Mask


class SharedRows(DeferredCells):
    """An array whose row `i` is `shared[rows[i]]`, with two changes.

    The columns that `scaled` marks are multiplied by `scale[i]`. Those in `own` are replaced.
    """

    def __init__(
        self, shared: Floats, rows: Ints, scaled: Mask, scale: Floats, own: dict[int, Floats]
    ) -> None:
        self._shared, self._rows, self._own = shared, rows, own
        self._scaled, self._scale = scaled, scale
        self.shape, self.dtype = (len(rows), shared.shape[1]), shared.dtype

    def cells(self, rows: Ints, columns: Ints) -> Floats:
        cells: Floats = self._shared.take(columns, axis=1).take(self._rows[rows], axis=0)
        cells[:, self._scaled[columns]] *= self._scale[rows, None]
        for place in np.flatnonzero(np.isin(columns, list(self._own))):
            cells[:, place] = self._own[columns[place]][rows]
        return cells
