"""A summary's cells in words, for a notebook, a terminal or a page."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.labels import NO_VALUE, partial_coverage, quantity, speedup_text
from gpuperf_widgets.analysis.summary.flat import metric_label
from gpuperf_widgets.analysis.summary.lines import SPEEDUP, UNITS, Summary
from gpuperf_widgets.analysis.verdict.wording import listed
from gpuperf_widgets.schema import Tool

_HEADINGS = {
    "launches": "Launches",
    "time": "Time",
    SPEEDUP: "Speed-up",
    "share": "Share",
    "flops_per_second": "Arithmetic",
    "bytes_per_second": "DRAM traffic",
    "pct_of_roof": "Of its roof",
    "limiter": "Limit",
    "pct_of_peak": "% of peak",
    "finding": "Top finding",
}
#: The remark that stands beside the values of a column.
_REMARKS = {
    SPEEDUP: "proviso",
    "flops_per_second": "precisions",
    "pct_of_roof": "roof",
    "limiter": "detail",
}
#: What a column is made from, and the panel whose metrics include that.
_RECORDED_FOR = {
    "time": ("the time", "speed_of_light"),
    "flops_per_second": ("FLOPs", "roofline"),
    "bytes_per_second": ("DRAM traffic", "roofline"),
    "pct_of_peak": ("unit throughputs", "speed_of_light"),
}
#: The columns that hold words.
WORDS = ("limiter", "finding")


class Cell(NamedTuple):
    """A value with its unit and mark, what it is of, and how little of the row it covers."""

    text: str
    remark: str = ""
    partial: str = ""


def heading(column: str) -> str:
    return _HEADINGS.get(column) or metric_label(column)


def name_heading(summary: Summary) -> str:
    """Say what the rows are. A group that bears its kernels' name is a kernel to the reader."""
    remarks = summary.remarks
    named = remarks["name"].isin([*remarks["kernel_name"], *remarks["label"]])
    launched = (summary.values["launches"] > 0) & (remarks["tool"] != Tool.GPU_TRACE)
    are_kernels = summary.noun == "launch" or (named & launched).all()
    return "Kernel" if are_kernels else summary.noun.capitalize()


def worth_showing(summary: Summary, columns: Sequence[Any]) -> list[Any]:
    """Leave out the usual columns that have nothing in them. Metrics were asked for, so stay."""
    values = {name: column.to_numpy() for name, column in summary.values.items()}
    empty = {name for name in UNITS if name not in WORDS and pd.isna(values[name]).all()}
    if not (values["flops_per_second"] > 0).any():
        empty.add("flops_per_second")
    if "pct_of_peak" in empty:
        empty.add("limiter")
    if SPEEDUP in values and (values["share"] == 100).all():
        empty.add("share")
    if not (values["finding"] != "").any():
        empty.add("finding")
    return [name for name in columns if name not in empty]


def cells(summary: Summary, column: str) -> list[Cell]:
    """Write one column."""
    values = summary.values[column].tolist()
    blank = [""] * len(values)
    remarks = summary.remarks[_REMARKS[column]].tolist() if column in _REMARKS else blank
    if column in WORDS:
        return list(map(Cell, values, remarks))
    if column == "launches":
        return [Cell(f"{count:,.10g}") for count in np.round(values, 1)]
    written = []
    marks = zip(summary.quality[column], remarks, _partials(summary, column), strict=True)
    for value, (quality, remark, partial) in zip(values, marks, strict=True):
        if not math.isfinite(value):
            written.append(Cell(NO_VALUE))
        elif column == SPEEDUP:
            written.append(Cell(speedup_text(value, quality), remark and f"({remark})"))
        else:
            written.append(Cell(quantity(value, summary.units[column], quality), remark, partial))
    return written


def _partials(summary: Summary, column: str) -> Iterator[str]:
    """Say how much of its row each value covers, unless the time or the limit says so already."""
    coverage, timed = summary.coverage[column].to_numpy(), summary.coverage["time"].to_numpy()
    said = np.isclose(100 * coverage, summary.remarks["covered"].to_numpy())
    said &= pd.notna(summary.values["pct_of_peak"].to_numpy()).any()
    if column in UNITS and column != "time":
        said |= np.isclose(coverage, timed)
    for own, is_said, is_timed in zip(coverage, said, timed == 1, strict=True):
        yield "" if is_said else partial_coverage(own, is_timed)


def on_what_is_missing(summary: Summary, columns: Sequence[str]) -> list[str]:
    """Say which of these columns lack figures, and how to get the command that records them."""
    values = summary.values
    lacking = [name for name in _RECORDED_FOR if name in columns and values[name].isna().all()]
    # A profile can hold the counts for a rate and lack only the time.
    lacking = ["time"] if "time" in lacking else lacking
    missing = dict(_RECORDED_FOR[name] for name in lacking)
    if "flops_per_second" in columns and summary.remarks["uncounted"].any():
        what, panel = _RECORDED_FOR["flops_per_second"]
        missing.pop(what, None)
        missing["the operations of the tensor cores"] = panel
    if not missing or summary.remarks["failed"].all():
        return []
    text = f"Not recorded: {listed(list(missing))}."
    if summary.remarks["tool"].isin([Tool.GPU_TRACE, Tool.COUNTS]).any():
        return [text]  # ncu is not the tool that would record them
    panels = ",".join(dict.fromkeys(missing.values()))
    return [f"{text} For the command, run: gpuperf plan --panels {panels}"]
