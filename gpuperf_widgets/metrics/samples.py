"""From samples over time to one figure for the launch."""

from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.column import ratio
from gpuperf_widgets.metrics.names import is_count
from gpuperf_widgets.schema import Floats, Handle

#: What ran during a trace: coordinates over `span`, with times in ns from the row's start.
SPAN_FIELDS = ("kind", "name", "start", "end", "stream", "depth", "bytes")
SPAN_COORDS = tuple(f"span_{field}" for field in SPAN_FIELDS)


class ReducedHandle(Handle):
    """Samples whose figures are already in the profile, so that a NaN there is final."""


def spans_of(counters: xr.Dataset) -> pd.DataFrame:
    """Return the kernels, copies and ranges that Counters hold, if any."""
    pairs = zip(SPAN_FIELDS, SPAN_COORDS, strict=True)
    return pd.DataFrame({f: counters[c].values if c in counters.coords else [] for f, c in pairs})


def overlap(counters: xr.Dataset) -> Floats:
    """Return the ns of each sample, over `(replay_pass, time)`, that lie inside the launch."""
    begin = counters["timestamp"].values
    end = np.minimum(begin + counters["interval"].values, counters["duration"].values[:, None])
    inside: Floats = np.nan_to_num(np.clip(end - np.maximum(begin, 0), 0, None))
    return inside


def over_launch(name: str, samples: Floats, inside: Floats) -> float:
    """Reduce one signal, over `(replay_pass, time)`, to its figure. Passes are averaged."""
    used = np.isfinite(samples) & (inside > 0)
    passes = used.any(axis=1)
    if not passes.any():
        return np.nan
    values = np.where(used, samples, 0.0)
    if is_count(name):
        # The GPU idles around a replayed launch, so all that an edge sample counted is its own.
        return float(values.sum(axis=1)[passes].mean())
    weights = np.where(used, inside, 0.0)
    return float(ratio((values * weights).sum(axis=1), weights.sum(axis=1))[passes].mean())


def sampled_figures(handle: Handle) -> dict[str, float]:
    """Return the launch's figure for each sampled signal that the profile leaves to its samples."""
    return {} if isinstance(handle, ReducedHandle) else _figures(handle)


@lru_cache(maxsize=1 << 14)
def _figures(handle: Handle) -> dict[str, float]:
    counters = handle.load()
    inside = overlap(counters)
    return {
        str(name): over_launch(str(name), signal.values[0], inside)
        for name, signal in counters.data_vars.variables.items()
    }
