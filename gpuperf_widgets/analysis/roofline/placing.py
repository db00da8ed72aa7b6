"""Where each row stands under its roof, at one level of memory and one precision."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.roofline import PRECISIONS, TENSOR_UNCOUNTED, Arrays, dims_of
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.schema import Ints, objects

_FIGURES = ("performance", "intensity", "peak", "bandwidth")
_COPIED = ("attainable", "traffic", "coverage", "duration", "status")


def precision_label(precision: str, tensor_type: str) -> str:
    return f"Tensor {tensor_type}".strip() if precision == "tensor" else precision


def placed(roofs: xr.Dataset, level: str, precision: str | None = None) -> pd.DataFrame:
    """Return a line for each row of `roofline`'s result, in its order.

    Without a `precision`, each row is at its dominant one. Besides `roofline`'s figures there are:

    - `of_roof`: the performance as a percentage of the roof above it, with its `roof_quality`, and
      `sloped`: whether that roof is the memory's.
    - `traced`: a joined row's performance in the traced run. Its `performance` and `traffic` are
      then as they were profiled, which is when the roofs held.
    - `partial`: whether the row's tensor work went uncounted.
    - `label`: the precision in words, and `has_precision`: whether the row has one.
    """
    arrays = {str(name): variable.values for name, variable in roofs.variables.items()}
    lines = placed_arrays(arrays, list(arrays["level"]).index(level), precision)
    return pd.DataFrame(lines | {"gpu": arrays["gpu"]})


def placed_arrays(roofs: Arrays, level: int, precision: str | None = None) -> Arrays:
    """Do the same with the result of `roof_arrays`, given the position of a level in it."""
    size = len(roofs["dominant"])
    wanted = np.full(size, precision) if precision else roofs["dominant"]
    # A row with no dominant precision is read at the first.
    positions = (wanted[:, None] == objects(PRECISIONS)).argmax(axis=1)
    at: dict[str, Ints | int] = {"kernel": np.arange(size), "precision": positions, "level": level}
    names = (*_FIGURES, *(f"{name}_quality" for name in _FIGURES), *_COPIED)
    lines = {name: roofs[name][tuple(at[dim] for dim in dims_of(name))] for name in names}
    lines["precision"] = objects(PRECISIONS)[positions]
    traced = np.full(size, np.nan)
    if "traced_speedup" in roofs:
        speedup = roofs["traced_speedup"]
        traced = np.where(np.isfinite(speedup), lines["performance"], np.nan)
        for rate in ("performance", "traffic"):
            lines[rate] = lines[rate] / np.nan_to_num(speedup, nan=1.0)
    sloped = lines["attainable"] < lines["peak"]
    roof_quality = np.where(sloped, lines["bandwidth_quality"], lines["peak_quality"])
    exact = (roof_quality == "exact") & (lines["performance_quality"] == "exact")
    return lines | {
        "traced": traced,
        "label": objects(map(precision_label, lines["precision"], roofs["tensor_type"])),
        "has_precision": wanted != "",
        "partial": lines["status"] == TENSOR_UNCOUNTED,
        "of_roof": 100 * ratio(lines["performance"], lines["attainable"]),
        "sloped": sloped,
        "roof_quality": np.where(exact, "exact", "approximate"),
    }
