"""A profile with further columns. Cells that are chunked or deferred stay as they are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.metrics.table.cells import DeferredCells, is_deferred
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import CELL_DEFAULTS, PROFILE_DIMS, Floats, Ints, objects


def with_columns(
    table: Recorded, columns: Mapping[str, Column], units: Mapping[str, str] | None = None
) -> xr.Dataset:
    """Return a profile that records these columns too, or instead of its own."""
    ds, units = table.ds, units or {}
    names = [*table.names, *(name for name in columns if name not in table.index)]
    position = {name: j for j, name in enumerate(names)}
    places = np.array([position[name] for name in columns], np.intp)
    cells = {}
    for part, default in CELL_DEFAULTS.items():
        usual = xr.Variable(PROFILE_DIMS, np.broadcast_to(default, ds["value"].shape))
        old = ds.variables.get(part, usual)
        new = np.stack([getattr(column, part) for column in columns.values()], axis=1)
        new = np.where(np.isnan(new), default, new).astype(np.result_type(old.dtype, new.dtype))
        cells[part] = _extended(old.transpose(*PROFILE_DIMS), new, places, len(names))
        cells[part].attrs = old.attrs
    rest = ds.drop_vars([*CELL_DEFAULTS, "metric_unit"], errors="ignore")
    if len(names) > len(table.names):
        rest = rest.reindex(metric=objects(names), copy=False).assign_coords(metric=objects(names))
    all_units = objects(units.get(name, table.unit(name)) for name in names)
    return rest.assign(cells).assign_coords(
        metric_unit=xr.Variable("metric", all_units, fastpath=True)
    )


def _extended(old: xr.Variable, new: NDArray[Any], places: Ints, width: int) -> xr.Variable:
    """Widen one variable, and put the `new` columns at these places."""
    if old.chunks is not None:
        # The new columns go after the old ones. `order` then picks them in place of any others.
        order, rows = np.arange(width), {"kernel": old.chunks[0]}
        order[places] = old.shape[1] + np.arange(len(places))
        added = xr.Variable(PROFILE_DIMS, new).chunk(rows)
        whole: xr.Variable = xr.Variable.concat([old, added], "metric")
        return whole.isel(metric=order).chunk({**rows, "metric": -1})
    if is_deferred(old):
        # The copy keeps later writes to `old` out. It copies no cells that are yet to be read.
        return _Overlaid(old.copy(), new, places, width).as_variable()
    cells, shape = old.values, (len(new), width)
    # Marks that are the same in every row, or in every cell, are kept only once.
    if len(new) and not cells.strides[0] and (new == new[0]).all():
        cells, new = cells[:1], new[:1]
        if not cells.strides[1] and cells.size and (new == cells[0, 0]).all():
            return xr.Variable(PROFILE_DIMS, np.broadcast_to(new[0, 0], shape))
    wide = np.empty((len(new), width), new.dtype)
    wide[:, : cells.shape[1]], wide[:, places] = cells, new
    return xr.Variable(PROFILE_DIMS, wide if wide.shape == shape else np.broadcast_to(wide, shape))


class _Overlaid(DeferredCells):
    """Deferred values, with some columns added or replaced."""

    def __init__(self, old: xr.Variable, new: Floats, places: Ints, width: int) -> None:
        self._old, self._new = old, new
        #: For each column, its place among the new ones, or -1.
        self._source = np.full(width, -1)
        self._source[places] = np.arange(len(places))
        self.shape, self.dtype = (len(new), width), new.dtype

    def cells(self, rows: Ints, columns: Ints) -> Floats:
        source = self._source[columns]
        # A new column is read as the first of the old ones, and then written over.
        cells = np.array(self._old[rows, np.where(source < 0, columns, 0)].values)
        cells[:, source >= 0] = self._new[np.ix_(rows, source[source >= 0])]
        return cells
