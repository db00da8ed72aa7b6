"""Check raw counts, in either form, and give them all four dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.instances import is_raw
from gpuperf_widgets.metrics.names import parse
from gpuperf_widgets.schema import COUNTER_DIMS, ROW_DEFAULTS, Floats, objects

DIMS = ("kernel", *COUNTER_DIMS)
_DURATION = "gpu__time_duration"
_TIMING = ("timestamp", "interval")
_TIMING_DIMS = ("kernel", "replay_pass", "time")


def standard_counts(counts: xr.Dataset | pd.DataFrame) -> xr.Dataset:
    """Return float counts over `DIMS`, with the coordinates that `_timing` describes."""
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
        str(name): _spread(str(name), variable, sizes)
        for name, variable in counts.data_vars.variables.items()
    }
    _match_instances(variables)
    coords: dict[Any, Any] = {}
    for name in ROW_DEFAULTS.keys() & counts.coords.keys():
        if set(counts[name].dims) - {"kernel"}:
            raise ProfileError(f"counts: {name} must be the same throughout a launch.")
        coords[name] = counts[name].variable
    labels = np.atleast_1d(counts["kernel"].values) if "kernel" in counts.coords else np.zeros(0)
    if "kernel_name" not in coords and labels.dtype.kind in "OUT":
        coords["kernel_name"] = ("kernel", objects(map(str, labels)))
    return xr.Dataset(variables, coords | _timing(counts, variables, sizes))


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
    if own["time"] < sizes["time"] and name != _DURATION and is_raw(name):
        raise ProfileError(
            f"counts: {name} has no time dimension, but other counters have {sizes['time']} "
            "samples. Give it one too, or total the others over time."
        )
    whole = np.full(tuple(sizes.values()), np.nan)
    whole[:, : own["instance"], :, : own["time"]] = values
    return xr.Variable(DIMS, whole, variable.attrs)


def _match_instances(variables: dict[str, xr.Variable]) -> None:
    """Check that a unit's counters agree on its instances. Cycles given once hold for all."""
    units: dict[str, dict[str, Any]] = {}
    for name, variable in variables.items():
        if is_raw(name) and name != _DURATION:
            seen = np.isfinite(variable.values).any(axis=-1)
            units.setdefault(parse(name).unit, {})[name] = seen
    for unit, counters in units.items():
        known = np.any([seen.any(axis=-1) for seen in counters.values()], axis=0)
        expected = known.sum(axis=1)[:, None]
        for name, seen in counters.items():
            number = seen.sum(axis=1)
            short = (number > 0) & (number < expected)
            if short.any() and name == f"{unit}__cycles_elapsed" and number.max() == 1:
                once = np.fmax.reduce(variables[name].values, axis=1, keepdims=True)
                variables[name].values = np.where(known[..., None, None], once, np.nan)
            elif short.any():
                row, replay = np.argwhere(short)[0]
                raise ProfileError(
                    f"counts: {name} has {number[row, replay]} of the {expected[row, 0]} instances "
                    f"that the {unit} counters have. Give each instance its count, even a zero."
                )


def _nanoseconds(counts: xr.Dataset, name: str, shape: dict[str, int]) -> Floats:
    variable = counts.variables.get(name, xr.Variable((), np.nan))
    if set(variable.dims) - shape.keys() or variable.dtype.kind not in "iuf":
        raise ProfileError(f"counts: {name} must be numbers of ns, over {tuple(shape)}.")
    values: Floats = variable.set_dims(shape).values.astype(np.float64)
    if np.isinf(values).any() or (name != "timestamp" and (values < 0).any()):
        raise ProfileError(f"counts: {name} has negative or infinite times.")
    return values


def _timing(
    counts: xr.Dataset, variables: dict[str, xr.Variable], sizes: dict[str, int]
) -> dict[str, Any]:
    """Return each sample's `timestamp`, `interval`, time `inside` the launch and whether a raw
    counter was `sampled` in it, and each pass's `duration`."""
    shape = {dim: sizes[dim] for dim in _TIMING_DIMS}
    timestamp, interval = (_nanoseconds(counts, name, shape) for name in _TIMING)
    given = _nanoseconds(counts, "duration", {dim: shape[dim] for dim in _TIMING_DIMS[:2]})
    used, sampled = np.zeros((2, *interval.shape), bool)
    for name, variable in variables.items():
        present = np.isfinite(variable.values).any(axis=1)
        used |= present
        sampled |= present & (is_raw(name) and name != _DURATION)
    # A shorter launch or pass is padded, and an interval given once must not count there.
    interval = np.where(used, interval, np.nan)
    elapsed = np.nancumsum(interval, axis=-1)
    timed = np.isfinite(interval).any(axis=-1) & (np.isfinite(interval) | ~used).all(axis=-1)
    inside = np.where(timed[..., None], np.nan_to_num(interval), 1.0)
    # With a duration of its own, a pass may have samples from before and after the launch.
    clipped = np.minimum(timestamp + interval, given[..., None]) - np.maximum(timestamp, 0)
    inside = np.where(np.isfinite(clipped), np.maximum(clipped, 0), inside)
    if "timestamp" not in counts.variables:
        timestamp = elapsed - interval
    duration = np.where(np.isfinite(given), given, np.where(timed, elapsed[..., -1], np.nan))
    return {
        "timestamp": (_TIMING_DIMS, timestamp),
        "interval": (_TIMING_DIMS, interval),
        "inside": (_TIMING_DIMS, inside),
        "sampled": (_TIMING_DIMS, sampled),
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
