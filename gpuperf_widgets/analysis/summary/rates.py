"""Each row's rates of arithmetic and of DRAM traffic, and how near that comes to its roof."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.results import Texts, if_recorded, quality_flags
from gpuperf_widgets.analysis.roofline import (
    COUNTED,
    NO_FLOPS,
    PRECISIONS,
    counts_operations,
    roofs_of,
)
from gpuperf_widgets.analysis.roofline.placing import placed, precision_label
from gpuperf_widgets.analysis.roofline.traffic import level_traffic
from gpuperf_widgets.metrics.table.column import Column, join_quality
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Mask, objects

_LEVEL = "DRAM"
#: A precision is named if it has this fraction of a row's operations.
_NOTABLE = 0.1


class Rates(NamedTuple):
    """FLOP/s, DRAM bytes/s and the percentage of the roof, and what the first and last are of.

    `uncounted` marks the rows that used the tensor cores, whose operations were not recorded.
    """

    flops: Column
    traffic: Column
    of_roof: Column
    precisions: Texts
    roof: Texts
    uncounted: Mask


def rates_of(table: Table) -> Rates:
    """Read the rates off the roofline, as its panel first shows it."""
    traffic = level_traffic(table, _LEVEL).rate.where(~table.failed)
    roofs = (
        if_recorded(lambda own: roofs_of(own, [_LEVEL]), table)
        if counts_operations(table)
        else None
    )
    if roofs is None:
        nothing, blank = table.nothing, np.full(table.size, "", object)
        return Rates(nothing, traffic, nothing, blank, blank, np.zeros(table.size, bool))
    lines = placed(roofs, _LEVEL)
    status, coverage = lines["status"].to_numpy(), lines["coverage"].to_numpy()
    quality = quality_flags(lines["roof_quality"].to_numpy())
    of_roof = Column(lines["of_roof"].to_numpy(), quality, coverage, "")
    # Beside tensor work that nobody counted, the rest is too small a part to stand for the row.
    return Rates(
        flops=_all_precisions(table, roofs).where(np.isin(status, (COUNTED, NO_FLOPS))),
        traffic=traffic,
        of_roof=of_roof.where(status == COUNTED),
        precisions=_notable_precisions(roofs),
        roof=np.where(lines["sloped"], _LEVEL, lines["label"].to_numpy()),
        uncounted=lines["partial"].to_numpy(),
    )


def _all_precisions(table: Table, roofs: xr.Dataset) -> Column:
    """Add up the precisions' rates. The sum is as sure as the count of all the operations."""
    rates = roofs.variables["performance"].values
    known = np.isfinite(rates)
    quality = table["flops"].quality
    for own in np.where(rates > 0, quality_flags(roofs["performance_quality"].values), 0).T:
        quality = join_quality(quality, own)
    coverage = np.where(known, roofs["coverage"].values, 1).min(axis=1)
    return Column(np.nansum(rates, axis=1), quality, coverage, "").where(known.any(axis=1))


def _notable_precisions(roofs: xr.Dataset) -> Texts:
    rates = np.nan_to_num(roofs.variables["performance"].values)
    notable = rates > _NOTABLE * rates.sum(axis=1, keepdims=True)
    names = objects(PRECISIONS)
    return objects(
        " + ".join(precision_label(name, tensor_type) for name in names[own])
        for own, tensor_type in zip(notable, roofs["tensor_type"].values, strict=True)
    )
