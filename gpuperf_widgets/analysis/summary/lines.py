"""What a summary holds about each row: its values, how sure each is, and what to say beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.findings import findings_from
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.overview import overview_columns, row_noun
from gpuperf_widgets.analysis.summary.rates import rates_of
from gpuperf_widgets.analysis.verdict.wording import with_coverage
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Floats, Ints, objects

#: The columns that every summary has, in their order, with their units.
UNITS = {
    "launches": "",
    "time": "ns",
    "share": "%",
    "flops_per_second": "FLOP/s",
    "bytes_per_second": "byte/s",
    "pct_of_roof": "%",
    "limiter": "",
    "pct_of_peak": "%",
    "finding": "",
}
#: The further column of a summary of variants.
SPEEDUP = "speedup"


@dataclass(frozen=True)
class Summary:
    """Four tables with the same rows.

    Attributes
    ----------
    values
        The columns of `UNITS`, and then any metrics.
    quality, coverage
        As `metric` gives them, for each column that holds a measured figure.
    remarks
        What a view says beside the values. `name` names the row, and `unrecorded` says why a group
        is left over. `precisions` and `roof` say what `flops_per_second` and `pct_of_roof` are of,
        and `uncounted` marks the rows that lack them for want of tensor counts. `detail` follows
        the limiter, and `covered` is the percentage of the time that has counters. `code` and
        `location` are the finding's. `failed` and some coordinates are the row's own.
        Variants also have `variant`, their name; `ran`, the kernels that set them apart; and the
        speed-up's `proviso`.
    units
        Each column's base unit.
    noun
        What one row is, such as `launch`.
    notes
        Sentences on how variants compare as wholes.
    """

    values: pd.DataFrame
    quality: pd.DataFrame
    coverage: pd.DataFrame
    remarks: pd.DataFrame
    units: dict[str, str]
    noun: str
    notes: Sequence[str] = ()

    def take(self, rows: Ints) -> Summary:
        """Keep the rows at these positions, in this order."""
        return replace(
            self,
            values=self.values.take(rows),
            quality=self.quality.take(rows),
            coverage=self.coverage.take(rows),
            remarks=self.remarks.take(rows),
        )


def summary_of_rows(
    table: Table, metrics: Sequence[str] = (), shares: Floats | None = None
) -> Summary:
    """Summarise a table's own rows, in its order. `shares` replaces their shares of its time."""
    facts = Facts(table)
    return summary_from(facts, findings_from(facts), metrics, shares)


def summary_from(
    facts: Facts, findings: pd.DataFrame, metrics: Sequence[str] = (), shares: Floats | None = None
) -> Summary:
    """Do the same for a caller that has the facts, and the findings about the rows, at hand."""
    table = facts.table
    if taken := [name for name in metrics if name in UNITS or name == SPEEDUP]:
        raise ValueError(f"a summary has its own column {taken[0]!r}. Name the metric otherwise")
    lines, rates = overview_columns(table, facts.verdicts), rates_of(table)
    time = table.cycles.duration
    finding = _first_findings(findings, table.size)
    figures: dict[str, Column] = {
        "time": time,
        "share": replace(time, value=lines["share"] if shares is None else shares),
        "flops_per_second": rates.flops,
        "bytes_per_second": rates.traffic,
        "pct_of_roof": rates.of_roof,
        "pct_of_peak": facts.verdicts.figure.column,
        **{name: table[name] for name in metrics},
    }
    values: dict[str, Any] = {name: column.value for name, column in figures.items()}
    values |= {"launches": lines["launches"], "finding": finding["summary"]}
    values["limiter"] = lines["limiter"]
    remarks = {
        "name": lines["name"],
        "precisions": rates.precisions,
        "roof": rates.roof,
        "uncounted": rates.uncounted,
        "detail": objects(map(with_coverage, lines["detail"], lines["covered"])),
        "code": finding["code"],
        "location": finding["location"],
        "simulated": facts.coordinate("simulated").astype(bool),
        **{name: lines[name] for name in ("unrecorded", "covered", "failed")},
        **{name: facts.coordinate(name) for name in ("tool", "kernel_name", "label")},
    }
    units = UNITS | {name: table.unit(table.full_name(name)) for name in metrics}
    index = pd.Index(facts.coordinate("kernel"), name="kernel")
    quality, coverage = _marks(figures)
    return Summary(
        pd.DataFrame({name: values[name] for name in units}, index),
        pd.DataFrame(quality, index),
        pd.DataFrame(coverage, index),
        pd.DataFrame(remarks, index),
        units,
        row_noun(table),
    )


def _first_findings(findings: pd.DataFrame, size: int) -> dict[str, Any]:
    """Return the words of each row's first finding, which are empty where it has none."""
    rows, first = np.unique(findings["row"].to_numpy(), return_index=True)
    found = {}
    for name in ("summary", "code", "location"):
        found[name] = np.full(size, "", object)
        found[name][rows] = findings[name].to_numpy()[first]
    return found


def _marks(figures: dict[str, Column]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return each figure's quality, which is empty where it has no value, and its coverage."""
    quality, coverage = {}, {}
    for name, column in figures.items():
        marked = marks(column)
        quality[name] = np.where(column.known, marked["quality"][1], "")
        coverage[name] = marked["coverage"][1]
    return quality, coverage
