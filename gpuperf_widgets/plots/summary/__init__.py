"""`summary`: the one table about a profile, as a DataFrame that reads well."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.summary import summarise, summarise_variants
from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.summary.frame import SummaryFrame


def summary(
    ds: xr.Dataset | Mapping[Any, xr.Dataset],
    by: By = None,
    *,
    metrics: str | Sequence[str] | None = None,
    top: int | None = None,
) -> pd.DataFrame:
    """List the kernels or operators, costliest first, with their rates and what limits them.

    The values are plain numbers. A notebook shows them with their units, and with a sign before
    each estimate (≈) or bound (≤, ≥).

    Parameters
    ----------
    ds
        A profile or a rollup. Or a dict of name to profile, whose variants are set side by side.
    by
        What a row is, as for `rollup`, with ``"kernel"`` for single launches and ``"all"`` for one
        row. By default launches are grouped by kernel name, or in a PyTorch trace by operator,
        and a rollup keeps its rows. For variants it is `compare`'s `by`, with the same default.
    metrics
        Further columns, by metric name or short key. By default, those added with `define`.
    top
        Keep only this many of the costliest rows. Their shares are still of the whole time.

    Returns
    -------
    pandas.DataFrame
        Indexed by the rows' `kernel` labels. What was not recorded is NaN.

        - `launches`, their `time` in ns, and its `share` of the profile's time in %.
        - `flops_per_second`, of all precisions together, and `bytes_per_second`, at DRAM.
        - `pct_of_roof`: how near the row is to its roof, as the Roofline panel says: at DRAM, and
          for the precision that is closest to its peak.
        - `limiter`, such as ``"DRAM"`` or ``"Latency"``, and `pct_of_peak`, the throughput of that
          unit or else of the busiest one.
        - `finding`: the first thing that `diagnose` says about the row, or an empty string.
        - A column for each of `metrics`, in its base unit.

        Its properties `quality` and `coverage` are tables of the figures' marks, as `metric` gives
        them, and ``attrs["units"]`` has the units.

        Variants are indexed by `kernel` and `variant`, and a last column has each one's `speedup`
        over the first. It is NaN for work that the first does not have.

    Raises
    ------
    MissingMetric
        If one of `metrics` was not recorded and cannot be derived.

    Notes
    -----
    Each variant is paired with the first as `compare` pairs them, so a kernel may change its name
    or its template arguments. Kernels that one variant fuses are one row in all of them. A
    `ProfileWarning` says when GPUs, clocks or launch counts differ, and the table then shows the
    speed-up in cycles or per launch as well.

    If the variants are the kernels of one profile, split it: ``gw.summary({"naive":
    ds.sel(kernel=0), "tiled": ds.sel(kernel=1)})``. To list a template's instances apart, pass
    ``by="demangled"``.

    A row that uses the tensor cores has no FLOP/s unless those operations were recorded.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.example("lavamd")
    >>> gw.summary(ds, metrics=["occupancy"])["limiter"].tolist()
    ['SM']
    >>> gw.summary({"old": ds, "new": ds})["speedup"].tolist()
    [1.0, 1.0]
    """
    names = None if metrics is None else [metrics] if isinstance(metrics, str) else list(metrics)
    if top is not None and (
        isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 1
    ):
        raise ValueError(f"top counts the costliest rows from 1, not {top!r}")
    if isinstance(ds, Mapping) and not isinstance(ds, xr.Dataset):
        found, notes = summarise_variants(ds, by, names, top)
    else:
        found, notes = summarise(Table(ds), by, names, top)
    if notes:
        warn("\n".join(notes))
    return SummaryFrame.of(found)
