"""Where each row stands under its roof, at one level of memory and one precision."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.roofline import PRECISIONS, TENSOR_UNCOUNTED
from gpuperf_widgets.metrics.table.column import ratio

_FIGURES = ("performance", "intensity", "peak", "bandwidth")
_COPIED = ("attainable", "traffic", "coverage", "duration", "status", "precision", "gpu")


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
    wanted = np.full(roofs.sizes["kernel"], precision) if precision else roofs["dominant"].values
    # A row with no dominant precision is read at the first.
    positions = pd.Index(PRECISIONS).get_indexer(pd.Index(wanted)).clip(0)
    own = roofs.sel(level=level).isel(precision=xr.DataArray(positions, dims="kernel"))
    qualities = [f"{name}_quality" for name in _FIGURES]
    lines = {name: own.variables[name].values for name in (*_FIGURES, *qualities, *_COPIED)}
    traced = np.full(len(wanted), np.nan)
    if "traced_speedup" in roofs:
        speedup = roofs["traced_speedup"].values
        traced = np.where(np.isfinite(speedup), lines["performance"], np.nan)
        for rate in ("performance", "traffic"):
            lines[rate] = lines[rate] / np.nan_to_num(speedup, nan=1.0)
    sloped = lines["attainable"] < lines["peak"]
    roof_quality = np.where(sloped, lines["bandwidth_quality"], lines["peak_quality"])
    exact = (roof_quality == "exact") & (lines["performance_quality"] == "exact")
    derived = {
        "traced": traced,
        "label": list(map(precision_label, lines["precision"], roofs["tensor_type"].values)),
        "has_precision": wanted != "",
        "partial": lines["status"] == TENSOR_UNCOUNTED,
        "of_roof": 100 * ratio(lines["performance"], lines["attainable"]),
        "sloped": sloped,
        "roof_quality": np.where(exact, "exact", "approximate"),
    }
    return pd.DataFrame(lines | derived)
