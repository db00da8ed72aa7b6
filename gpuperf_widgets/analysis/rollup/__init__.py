"""What the Rollup panel shows: operators, and the arithmetic of one operator's metric."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpuperf_widgets.aggregation.rollup import Rolled, roll
from gpuperf_widgets.analysis.summary.flat import summary_frame
from gpuperf_widgets.metrics.catalog.names import BASES, pct
from gpuperf_widgets.metrics.selection import matching, with_needs
from gpuperf_widgets.metrics.table.table import Peaks, Table


def typed_percentages(table: Table, peaks: Peaks) -> dict[str, str]:
    """Map the percentage that each of the user's peaks gives to its counter."""
    if not peaks:
        return {}
    with_peaks, found = Table(table.ds, peaks), {}
    for counter in peaks:
        names = [pct(counter, basis) for basis in BASES]
        if name := next((name for name in names if not with_peaks.resolve(name).empty), None):
            found[name] = counter
    return found


def roll_metrics(
    table: Table, metrics: Sequence[str], peaks: Peaks | None = None, **options: Any
) -> tuple[Rolled, pd.DataFrame]:
    """Roll up just what these metrics need, and return their summary too."""
    with_peaks = Table(table.ds, peaks) if peaks else table
    recorded: list[str] = []
    for name in ("duration", *metrics):
        recorded += matching(with_peaks, name)
    needed = with_needs(with_peaks, recorded)
    rolled = roll(Table(needed, peaks), **options)
    return rolled, summary_frame(Table(rolled.profile, peaks), metrics)
