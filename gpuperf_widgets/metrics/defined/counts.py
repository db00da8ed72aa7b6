"""A number or an array that is given in place of a formula, as a column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import EXACT, QUALITIES, Floats, source_name


def count_column(table: Table, name: str, given: Any) -> Column:
    """Return each row's count. One number stands for each launch, and an array for each row."""
    if isinstance(given, pd.Series):
        given = xr.DataArray(given.to_numpy(), {"kernel": given.index.to_numpy()}, "kernel")
    if isinstance(given, xr.DataArray) and given.dims == ("kernel",):
        given = _aligned(table, name, given)
    value = _numbers(name, given)
    if not value.ndim:
        value = value * _counted_launches(table)
    elif value.shape != (table.size,):
        size = len(value) if value.ndim == 1 else " × ".join(map(str, value.shape))
        raise ValueError(
            f"{name} has {size} values, but {source_name(table.ds)} needs {table.size}: one for "
            "each of its rows."
        )
    # What `metric` returned keeps its marks through arithmetic.
    marks: Mapping[Any, Any] = given.coords if isinstance(given, xr.DataArray) else {}
    quality = np.full(table.size, EXACT, np.uint8)
    for flag, word in enumerate(QUALITIES):
        quality[np.asarray(marks.get("quality", ""), object) == word] = flag
    coverage = np.broadcast_to(np.asarray(marks.get("coverage", 1.0), np.float64), table.size)
    return Column(value, quality, coverage, name)


def _aligned(table: Table, name: str, given: xr.DataArray) -> xr.DataArray:
    """Put labelled counts in the order of the profile's rows."""
    labels, own = table.ds["kernel"].to_index(), given.indexes.get("kernel")
    if own is None or own.equals(labels):
        return given
    if not own.is_unique:
        raise ValueError(f"{name} has several values for kernel {own[own.duplicated()][0]}.")
    positions = own.get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(
            f"{name} has no value for kernel {labels[positions < 0].tolist()[0]!r} of "
            f"{source_name(table.ds)}. Its labels must be those of ds.kernel. To go by position, "
            "pass its .values."
        )
    return given.isel(kernel=positions)


def _numbers(name: str, given: Any) -> Floats:
    wrong = TypeError(
        f"{name} must be a formula as text, a number, or an array with a number for each row, "
        f"not {given!r:.60}"
    )
    if given is None or isinstance(given, bool | bytes):
        raise wrong
    try:
        array = np.asarray(given)
        # Python's integers can be too large for NumPy's, and None stands for a gap.
        if array.dtype.kind not in "iufbO" or any(isinstance(item, str) for item in array.flat):
            raise wrong
        value = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise wrong from None
    if np.isinf(value).any():
        raise ValueError(f"{name} has an infinite count. Use NaN for one that is not known.")
    return value


def _counted_launches(table: Table) -> Floats:
    """Return each row's launches. A group's failed ones are left out, as from all its figures."""
    launches = table.ds["launches"].values - table.failed_members
    return np.where(launches > 0, launches, np.nan)
