"""Stack the profiles of several files, with all that a saved one may add to the schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from gpuperf_widgets.errors import warn
from gpuperf_widgets.schema import EXACT, ROW_DEFAULTS, join_profiles, objects

#: A profile's variables over `(kernel, metric)`, and what each holds for a metric that is absent.
ABSENT: dict[str, Any] = {"value": np.nan, "quality": np.uint8(EXACT), "coverage": 1.0}


def with_plain_marks(ds: xr.Dataset) -> xr.Dataset:
    """Undo what `where`, `concat` or `drop_vars` did to `quality` and `coverage`."""
    for name in ("quality", "coverage"):
        if name not in ds:
            ds = ds.assign({name: xr.full_like(ds["value"], ABSENT[name], type(ABSENT[name]))})
        elif name == "quality" and ds[name].dtype != np.uint8:
            quality = ds[name].fillna(EXACT).astype(np.uint8)
            ds = ds.assign(quality=quality, coverage=ds.get("coverage", quality * 0 + 1).fillna(1))
    return ds


def joined(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Stack profiles that are in memory."""
    if len(parts) == 1:
        return parts[0]
    return with_extras(join_profiles([with_plain_marks(part) for part in parts]), parts)


def with_extras(whole: xr.Dataset, parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Add the parts' group labels, further variables over `kernel`, and common attributes."""
    if all(part["kernel"].dtype.kind not in "iu" for part in parts):
        whole = whole.assign_coords(kernel=objects(x for p in parts for x in p["kernel"].values))
    known, lost = {"kernel", "metric", "metric_unit", *ABSENT, *ROW_DEFAULTS}, []
    extras = {name: part for part in parts for name in part.variables if name not in known}
    for name, owner in extras.items():
        if all(part[name].dims in ((), ("kernel",)) for part in parts if name in part.variables):
            found = {name: ("kernel", _stacked(parts, name), owner[name].attrs)}
            whole = whole.assign_coords(found) if name in owner.coords else whole.assign(found)
        else:
            lost.append(str(name))
    if lost:
        warn(f"Left out, as they are not over kernels alone: {', '.join(lost)}. Open one file.")
    attrs = {key: value for part in parts for key, value in part.attrs.items()}
    disputed = {k for part in parts for k, v in part.attrs.items() if repr(v) != repr(attrs[k])}
    return whole.assign_attrs({key: value for key, value in attrs.items() if key not in disputed})


def _stacked(parts: Sequence[xr.Dataset], name: Any) -> Any:
    columns = [
        np.broadcast_to(
            part[name].values if name in part.variables else np.nan, len(part["kernel"])
        )
        for part in parts
    ]
    kinds = {column.dtype.kind for column in columns}
    if len(kinds) > 1 and not kinds <= set("iuf"):
        return objects(item for column in columns for item in column)
    return np.concatenate(columns)
