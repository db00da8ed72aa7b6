"""The values of a joined profile, in which many traced launches share one profiled launch's row.

Written out they can take gigabytes, so they are worked out only as they are read.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from gpuperf_widgets.metrics.table.cells import DEFERRED
from gpuperf_widgets.schema import PROFILE_DIMS, Floats, Ints, Mask


class SharedRows(BackendArray):
    """An array whose row `i` is `shared[rows[i]]`, with two changes.

    The columns that `scaled` marks are multiplied by `scale[i]`. Those in `own` are replaced.
    """

    def __init__(
        self, shared: Floats, rows: Ints, scaled: Mask, scale: Floats, own: dict[int, Floats]
    ) -> None:
        self._shared, self._rows, self._own = shared, rows, own
        self._scaled, self._scale = scaled, scale
        self.shape, self.dtype = (len(rows), shared.shape[1]), shared.dtype

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, Any]) -> Floats:
        """Return the cells at an integer, a slice or an array of them for each axis."""
        rows, columns = (np.arange(size)[part] for size, part in zip(self.shape, key, strict=True))
        shape, rows, columns = rows.shape + columns.shape, rows.ravel(), columns.ravel()
        cells: Floats = self._shared.take(columns, axis=1).take(self._rows[rows], axis=0)
        cells[:, self._scaled[columns]] *= self._scale[rows, None]
        for place in np.flatnonzero(np.isin(columns, list(self._own))):
            cells[:, place] = self._own[columns[place]][rows]
        return cells.reshape(shape)

    def as_variable(self) -> xr.Variable:
        """Wrap the array as xarray wraps one in a file: `.values` writes it out, and keeps it."""
        return xr.open_dataset(self, engine=_Backend, cache=True).variables["value"]


class _Backend(BackendEntrypoint):
    """Opens `SharedRows` lazily, by the steps of xarray's guide to adding a back end."""

    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None) -> xr.Dataset:
        lazy = indexing.LazilyIndexedArray(filename_or_obj)
        return xr.Dataset({"value": xr.Variable(PROFILE_DIMS, lazy, encoding={DEFERRED: True})})
