"""Each row's rates of arithmetic and of DRAM traffic, and how near that comes to its roof."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuperf_widgets.analysis.results import Texts, quality_flags
from gpuperf_widgets.analysis.roofline import (
    COUNTED,
    NO_FLOPS,
    PRECISIONS,
    Arrays,
    counts_operations,
    roof_arrays,
)
from gpuperf_widgets.analysis.roofline.placing import placed_arrays, precision_label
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
    roofs = roof_arrays(table, [_LEVEL]) if counts_operations(table) else {}
    if not roofs:
        nothing, blank = table.nothing, np.full(table.size, "", object)
        return Rates(nothing, traffic, nothing, blank, blank, np.zeros(table.size, bool))
    lines = placed_arrays(roofs, level=0)
    status, coverage = lines["status"], lines["coverage"]
    quality = quality_flags(lines["roof_quality"])
    of_roof = Column(lines["of_roof"], quality, coverage, "")
    # Beside tensor work that nobody counted, the rest is too small a part to stand for the row.
    return Rates(
        flops=_all_precisions(table, roofs).where(np.isin(status, (COUNTED, NO_FLOPS))),
        traffic=traffic,
        of_roof=of_roof.where(status == COUNTED),
        precisions=_notable_precisions(roofs),
        roof=np.where(lines["sloped"], _LEVEL, lines["label"]),
        uncounted=lines["partial"],
    )


def _all_precisions(table: Table, roofs: Arrays) -> Column:
    """Add up the precisions' rates. The sum is as sure as the count of all the operations."""
    rates = roofs["performance"]
    known = np.isfinite(rates)
    quality = table["flops"].quality
    for own in np.where(rates > 0, quality_flags(roofs["performance_quality"]), 0).T:
        quality = join_quality(quality, own)
    coverage = np.where(known, roofs["coverage"], 1).min(axis=1)
    total = Column(np.nansum(rates, axis=1), quality, coverage, "")
    return total.where(known.sum(axis=1) > 0)


def _notable_precisions(roofs: Arrays) -> Texts:
    rates = np.nan_to_num(roofs["performance"])
    notable = rates > _NOTABLE * rates.sum(axis=1, keepdims=True)
    names = objects(PRECISIONS)
    return objects(
        " + ".join(precision_label(name, tensor_type) for name in names[own])
        for own, tensor_type in zip(notable, roofs["tensor_type"], strict=True)
    )
