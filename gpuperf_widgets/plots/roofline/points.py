"""Where each row lies on a roofline at one level and precision, or why it has no point there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.labels import row_names, short_names
from gpuperf_widgets.analysis.roofline import (
    FAILED,
    NO_FLOPS,
    TENSOR_UNCOUNTED,
    UNRECORDED,
)
from gpuperf_widgets.analysis.roofline.placing import placed

_STATUS_TEXTS = {
    FAILED: "collection failed",
    UNRECORDED: "its operations were not recorded",
    TENSOR_UNCOUNTED: "it uses the tensor cores, whose operations were not recorded",
    NO_FLOPS: "its FLOP count is zero",
}


class _Absence(NamedTuple):
    """A reason to have no point: the lines it holds for, and whether collecting more would help."""

    holds: Any
    text: Any
    unrecorded: Any


def roofline_lines(
    roofs: xr.Dataset, selected: Sequence[int], level: str, precision: str | None
) -> pd.DataFrame:
    """Return a line for each row, the costliest first. The index is the rows' positions.

    Besides the columns of `placed` there are `absent`, which says why the row has no point or is
    empty, and `unrecorded`: whether that is for want of data.
    """
    lines = placed(roofs, level, precision)
    lines["name"] = row_names(roofs)
    lines["short"] = short_names(roofs, 28)
    lines["selected"] = lines.index.isin(selected)
    holds, texts, unrecorded = zip(*_absences(lines, level), strict=True)
    lines["absent"] = np.select(holds, texts, "")
    lines["unrecorded"] = np.select(holds, unrecorded, False)
    return lines.sort_values("duration", ascending=False, kind="stable")


def _absences(lines: pd.DataFrame, level: str) -> list[_Absence]:
    """List the reasons to have no point. The first that holds for a line is the one given."""
    status, label = lines["status"], lines["label"]
    no_rate, no_intensity = lines["performance"].isna(), lines["intensity"].isna()
    no_work = (lines["performance"] == 0) | (lines["intensity"] == 0)
    return [
        _Absence(
            status.isin([FAILED, UNRECORDED]) | ~lines["has_precision"],
            status.map(_STATUS_TEXTS),
            status.isin([UNRECORDED, TENSOR_UNCOUNTED]),
        ),
        _Absence(no_work, "its " + label + " count is zero", False),
        _Absence(lines["traffic"] == 0, f"it moved no bytes at {level}", False),
        _Absence(
            no_rate & no_intensity, label + " work per second or per byte was not recorded", True
        ),
        _Absence(no_intensity, f"its {level} traffic was not recorded", True),
        _Absence(no_rate, "its duration was not recorded", True),
    ]


def costliest_and_selected(lines: pd.DataFrame, count: int) -> pd.DataFrame:
    """Keep the first `count` lines, and any others that are selected."""
    return lines.iloc[np.flatnonzero((np.arange(len(lines)) < count) | lines["selected"])]
