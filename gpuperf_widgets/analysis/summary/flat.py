"""A rollup as a flat table, and that table as CSV that is safe in a spreadsheet."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.labels import TIME_COVERAGE
from gpuperf_widgets.analysis.overview import time_shares
from gpuperf_widgets.metrics.counts.over_instances import DURATION_COUNTER
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.table.table import Table

#: What a summary shows unless told otherwise, with plain labels.
USUAL_METRICS = {"sm": "SM", "memory": "Memory", "l1tex": "L1TEX", "l2": "L2", "dram": "DRAM"}
_OTHER_LABELS = {
    "tensor": "Tensor",
    "occupancy": "Occupancy",
    "ipc": "IPC",
    "l1_hit_rate": "L1 hit rate",
    "l2_hit_rate": "L2 hit rate",
    "dram_read_bytes": "DRAM reads",
    "dram_write_bytes": "DRAM writes",
}
_FALLBACK_METRICS = 4
#: What makes a spreadsheet take a cell for a formula, if the cell begins with it.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def metric_label(name: str) -> str:
    return USUAL_METRICS.get(name) or _OTHER_LABELS.get(name, name)


def default_metrics(table: Table) -> list[str]:
    """Choose the unit throughputs, or what a profile has instead, and then the user's own."""
    return [*_usual_metrics(table), *table.definitions]


def _usual_metrics(table: Table) -> list[str]:
    usual = [key for key in USUAL_METRICS if not table[key].empty]
    if len(usual) > 1:
        return usual
    keys = [*usual, *(key for key in _OTHER_LABELS if not table[key].empty)]
    return (keys or _hardware_metrics(table))[:_FALLBACK_METRICS]


def _hardware_metrics(table: Table) -> list[str]:
    """List what was measured, percentages first, without the duration or any extremes."""
    found = []
    for family in table.families.values():
        for parsed, name in family.items():
            is_duration = parsed.counter == DURATION_COUNTER
            if parsed.is_hardware and not is_duration and parsed.rollup not in ("min", "max"):
                found.append(name)
    return sorted(found, key=lambda name: "pct" not in name)


def summary_frame(table: Table, metrics: Sequence[str]) -> pd.DataFrame:
    """Return each row's launches, time and metrics, with each metric's quality beside it.

    `attrs["units"]` has the metrics' units.
    """
    ds = table.ds
    columns: dict[str, Any] = {
        "launches": ds["launches"].values,
        "duration_ns": table.cycles.duration.value,
        "time_pct": time_shares(table),
    }
    if ((timed := table.cycles.duration).coverage[timed.known] < 1).any():
        columns[TIME_COVERAGE] = marks(timed)["coverage"][1]
    metrics = [name for name in dict.fromkeys(metrics) if name not in columns]
    for name in metrics:
        column = table[name]
        marked = marks(column)
        columns[name] = column.value
        columns[f"{name}_quality"] = np.where(column.known, marked["quality"][1], "")
        if (column.coverage[column.known] < 1).any():
            columns[f"{name}_coverage"] = marked["coverage"][1]
    if ds["simulated"].values.any():
        columns["simulated"] = ds["simulated"].values
    frame = pd.DataFrame(columns, index=pd.Index(ds["kernel"].values, name="operator"))
    frame.attrs["units"] = {name: table.unit(table.full_name(name)) for name in metrics}
    return frame


def spreadsheet_csv(frame: pd.DataFrame, index: bool = True) -> str:
    """Write CSV in which text that a spreadsheet would run as a formula gets a leading `'`."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    flat = frame.reset_index() if index else frame
    columns = {}
    for name, cells in flat.items():
        is_numeric = cells.dtype.kind in "iufb"
        columns[inert(name)] = cells if is_numeric else cells.map(inert)
    # Quoting all text also keeps it in one cell where the list separator is a semicolon.
    return pd.DataFrame(columns).to_csv(
        index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
    )
