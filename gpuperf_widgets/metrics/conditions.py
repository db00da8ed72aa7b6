"""What `metric` returns: an array whose comparisons can select a profile's rows.

In `ds.where(condition)` and `ds.assign_coords(x=condition)`, xarray lets the condition's `quality`
and `coverage` coordinates replace the profile's variables of the same names.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import xarray as xr


def _without_marks(test: Callable[..., Any]) -> Any:
    @wraps(test)
    def method(*args: Any, **kwargs: Any) -> Any:
        result = test(*args, **kwargs)
        if not isinstance(result, xr.DataArray):
            return result
        return result.drop_vars(("quality", "coverage"), errors="ignore")

    return method


class DataArray(xr.DataArray):
    """An ordinary DataArray, except that a test of it has no `quality` or `coverage`."""

    __slots__ = ()

    __lt__ = _without_marks(xr.DataArray.__lt__)
    __le__ = _without_marks(xr.DataArray.__le__)
    __gt__ = _without_marks(xr.DataArray.__gt__)
    __ge__ = _without_marks(xr.DataArray.__ge__)
    __eq__ = _without_marks(xr.DataArray.__eq__)
    __ne__ = _without_marks(xr.DataArray.__ne__)
    isin = _without_marks(xr.DataArray.isin)
    isnull = _without_marks(xr.DataArray.isnull)
    notnull = _without_marks(xr.DataArray.notnull)
