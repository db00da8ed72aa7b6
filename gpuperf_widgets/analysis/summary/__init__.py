"""The summary: a line for each kernel or operator, with its time, its rates and its limit."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.aggregation.grouping import OTHER, By
from gpuperf_widgets.aggregation.rollup import roll
from gpuperf_widgets.analysis.compare.pairing import ALL
from gpuperf_widgets.analysis.compare.variants import line_up
from gpuperf_widgets.analysis.levels import LABELS, LAUNCHES, NAMES, default_grouping
from gpuperf_widgets.analysis.overview import costliest, is_rolled_up, time_shares
from gpuperf_widgets.analysis.summary.lines import Summary, summary_of_rows
from gpuperf_widgets.analysis.summary.variants import side_by_side
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.kernel_names import LAUNCHERS
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Tool, tools_of


def usual_grouping(table: Table) -> str:
    """Return how a summary groups launches unless told: by kernel name, or PyTorch's operator."""
    return default_grouping(table) if tools_of(table.ds) == [Tool.TORCH] else NAMES


def telling_grouping(table: Table) -> By:
    """Refine that, so that kernels which share only a name such as `Kernel2` stay apart."""
    if (by := usual_grouping(table)) != NAMES:
        return by
    names, labels = table.ds[NAMES].values, table.ds[LABELS].values
    keys = names.copy()
    for name in filter(LAUNCHERS.fullmatch, pd.unique(names)):
        own = (names == name) & (labels != "")
        if len(set(labels[own])) > 1:
            keys[own] = labels[own]
    return by if (keys == names).all() else np.where(keys == "", OTHER, keys)


def summarise(
    table: Table, by: By = None, metrics: Sequence[str] | None = None, top: int | None = None
) -> tuple[Summary, list[str]]:
    """Summarise a profile, costliest first, and return the rollup's warnings with it."""
    if not table.size:
        raise ProfileError("the profile has no kernels to summarise.")
    metrics = list(table.definitions) if metrics is None else metrics
    for name in metrics:
        required(table, name)
    rows, notes = _rows(table, by)
    chosen = costliest(rows, top)
    if len(chosen) == rows.size:
        return summary_of_rows(rows, metrics).take(chosen), notes
    # Only the rows that are asked for are diagnosed.
    part = Table(rows.ds.isel(kernel=chosen))
    return summary_of_rows(part, metrics, shares=time_shares(rows)[chosen]), notes


def summarise_variants(
    profiles: Mapping[Hashable, xr.Dataset],
    by: By = None,
    metrics: Sequence[str] | None = None,
    top: int | None = None,
) -> tuple[Summary, list[str]]:
    """Set variants side by side, and return the warnings about comparing them."""
    lineup = line_up(profiles, by)
    tables = [variant.run.rows for variant in lineup.variants]
    if metrics is None:
        metrics = list(dict.fromkeys(name for table in tables for name in table.definitions))
    for name in metrics:
        # A metric is NaN in the variants that lack it, but one of them must have it.
        if all(table[name].empty for table in tables):
            required(tables[0], name)
    return side_by_side(lineup, metrics, top), lineup.warnings


def _rows(table: Table, by: By) -> tuple[Table, list[str]]:
    if by is None:
        by = LAUNCHES if is_rolled_up(table) else telling_grouping(table)
    way = by if isinstance(by, str) else ""
    if way == LAUNCHES:
        return table, []
    rolled = roll(table, None if way == ALL else by)
    return Table(rolled.profile), rolled.notes
