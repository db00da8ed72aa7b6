"""Check raw counts, in either form, and give them all four dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.instances import is_raw
from gpuperf_widgets.schema import COUNTER_DIMS, ROW_DEFAULTS, objects

DIMS = ("kernel", *COUNTER_DIMS)
_TIMING = ("timestamp", "interval")
_TIMING_DIMS = ("kernel", "replay_pass", "time")


def standard_counts(counts: xr.Dataset | pd.DataFrame) -> xr.Dataset:
    """Return float counts over `DIMS`, with `timestamp`, `interval` and `duration`."""
    if isinstance(counts, pd.DataFrame):
        counts = _from_tidy(counts)
    if not isinstance(counts, xr.Dataset):
        raise TypeError(f"counts must be a Dataset or a DataFrame, not {type(counts).__name__}")
    described = [name for name in (*_TIMING, "duration", *ROW_DEFAULTS) if name in counts.data_vars]
    counts = counts.set_coords(described)
    if not counts.data_vars or 0 in counts.sizes.values():
        raise ProfileError("counts holds no counters.")
    sizes = {dim: counts.sizes.get(dim, 1) for dim in DIMS}
    variables = {
        name: _spread(str(name), variable, sizes)
        for name, variable in counts.data_vars.variables.items()
    }
    coords: dict[Any, Any] = {}
    for name in ROW_DEFAULTS.keys() & counts.coords.keys():
        if set(counts[name].dims) - {"kernel"}:
            raise ProfileError(f"counts: {name} must be the same throughout a launch.")
        coords[name] = counts[name].variable
    labels = np.atleast_1d(counts["kernel"].values) if "kernel" in counts.coords else np.zeros(0)
    if "kernel_name" not in coords and labels.dtype.kind in "OUT":
        coords["kernel_name"] = ("kernel", objects(map(str, labels)))
    return xr.Dataset(variables, coords | _timing(counts, sizes))


def _spread(name: str, variable: xr.Variable, sizes: dict[str, int]) -> xr.Variable:
    """Give a counter every dimension. What it does not resolve, it holds once, not repeated."""
    if extra := [dim for dim in variable.dims if dim not in DIMS]:
        raise ProfileError(f"counts: {name} has the dimension {extra[0]!r}; use {DIMS}.")
    if variable.dtype.kind not in "iuf":
        raise ProfileError(f"counts: {name} holds {variable.dtype} values, not numbers.")
    if "__" not in name:
        raise ProfileError(f"counts: {name!r} is no counter's name, which reads unit__counter.")
    own = {
        d: n if d in variable.dims or d in ("kernel", "replay_pass") else 1
        for d, n in sizes.items()
    }
    values = variable.set_dims(own).values
    if is_raw(name) and ((values < 0).any() or np.isinf(values).any()):
        raise ProfileError(f"counts: {name} has negative or infinite counts.")
    if own["time"] < sizes["time"] and name != "gpu__time_duration" and is_raw(name):
        raise ProfileError(
            f"counts: {name} has no time dimension, but other counters have {sizes['time']} "
            "samples. Give it one too, or total the others over time."
        )
    whole = np.full(tuple(sizes.values()), np.nan)
    whole[:, : own["instance"], :, : own["time"]] = values
    return xr.Variable(DIMS, whole)


def _timing(counts: xr.Dataset, sizes: dict[str, int]) -> dict[str, Any]:
    shape = {dim: sizes[dim] for dim in _TIMING_DIMS}
    found = {}
    for name in _TIMING:
        variable = counts.variables.get(name, xr.Variable((), np.nan))
        if set(variable.dims) - shape.keys() or variable.dtype.kind not in "iuf":
            raise ProfileError(f"counts: {name} must be numbers of ns, over {_TIMING_DIMS}.")
        found[name] = variable.set_dims(shape).values.astype(np.float64)
    timestamp, interval = found["timestamp"], found["interval"]
    # A shorter launch or pass is padded, and an interval given once must not count there.
    used = xr.Variable(_TIMING_DIMS, np.zeros(interval.shape, bool))
    for variable in counts.data_vars.variables.values():
        present = variable.notnull()
        if "time" in variable.dims or sizes["time"] == 1:
            used = used | (present.any("instance") if "instance" in present.dims else present)
    interval = np.where(used.transpose(*_TIMING_DIMS).values, interval, np.nan)
    elapsed = np.nancumsum(interval, axis=-1)
    if "timestamp" not in counts.variables:
        timestamp = elapsed - interval
    duration = np.where(np.isfinite(interval).any(axis=-1), elapsed[..., -1], np.nan)
    return {
        "timestamp": (_TIMING_DIMS, timestamp),
        "interval": (_TIMING_DIMS, interval),
        "duration": (_TIMING_DIMS[:2], duration),
    }


def _from_tidy(frame: pd.DataFrame) -> xr.Dataset:
    frame = frame.reset_index() if any(frame.index.names) else frame
    if missing := [name for name in ("counter", "value") if name not in frame]:
        raise ProfileError(f"counts needs a {missing[0]!r} column; it has {list(frame.columns)}.")
    allowed = ("counter", "value", *DIMS, *_TIMING, *ROW_DEFAULTS)
    if extra := [name for name in frame.columns if name not in allowed]:
        raise ProfileError(f"counts has the column {extra[0]!r}, which is none of {allowed[:8]}.")
    if frame.empty:
        raise ProfileError("counts holds no counters.")
    if "kernel" not in frame and "kernel_name" in frame:
        frame = frame.assign(kernel=frame["kernel_name"])
    keys = [name for name in ("counter", *DIMS) if name in frame]
    if blank := [name for name in keys if frame[name].isna().any()]:
        raise ProfileError(f"counts: the {blank[0]!r} column has empty cells.")
    if len(twice := frame.loc[frame.duplicated(keys), keys]):
        raise ProfileError(
            f"counts has several values for {twice.iloc[0].to_dict()}. "
            f"Tell them apart with a column out of {DIMS}."
        )
    # Launches keep the order in which they appear; the other dimensions are sorted.
    factors = {key: pd.factorize(frame[key], sort=key in COUNTER_DIMS) for key in keys}

    def unfolded(column: str, over: list[str]) -> tuple[list[str], Any]:
        numbers = pd.to_numeric(frame[column], errors="coerce")
        if len(bad := frame[column][numbers.isna() & frame[column].notna()]):
            raise ProfileError(f"counts: {bad.iloc[0]!r} in the {column!r} column is no number.")
        cells = np.full([1, *(len(factors[key][1]) for key in over)], np.nan)
        given = numbers.notna().to_numpy()
        where = (np.zeros(given.sum(), int), *(factors[key][0][given] for key in over))
        cells[where] = numbers.to_numpy(np.float64, na_value=np.nan)[given]
        return over, cells[0]

    _, cube = unfolded("value", keys)
    coords: dict[str, Any] = {
        name: unfolded(name, [key for key in keys if key in _TIMING_DIMS])
        for name in _TIMING
        if name in frame
    }
    launch = factors["kernel"][0] if "kernel" in factors else np.zeros(len(frame), int)
    for name in ROW_DEFAULTS.keys() & set(frame.columns):
        grouped = frame[name].groupby(launch)
        if (grouped.nunique() > 1).any():
            raise ProfileError(f"counts: {name} must be the same throughout a launch.")
        cells = [ROW_DEFAULTS[name] if pd.isna(x) else x for x in grouped.first()]
        is_text = isinstance(ROW_DEFAULTS[name], str)
        coords[name] = ("kernel", objects(map(str, cells) if is_text else cells))
    if "kernel" in factors:
        coords["kernel"] = np.asarray(factors["kernel"][1])
    names = factors["counter"][1]
    return xr.Dataset({str(n): (keys[1:], cube[i]) for i, n in enumerate(names)}, coords)
