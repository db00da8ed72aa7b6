"""Rules about a profile as a whole, which no single row shows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.labels import duration, plural
from gpuperf_widgets.analysis.overview import total_time
from gpuperf_widgets.analysis.thresholds import LARGE
from gpuperf_widgets.analysis.time_breakdown.losses import whole_trace_losses
from gpuperf_widgets.metrics.catalog.categories import CHANNEL_ORDER, COPIES, Category
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import MIXED, Mask


class ProfileFinding(NamedTuple):
    """What a rule found. `rows` marks those that it is about, and `time_at_stake` is in ns."""

    code: str
    topic: str
    rows: Mask
    time_at_stake: float
    summary: str
    evidence: str
    advice: str
    quality: str = "exact"


class _Overhead(NamedTuple):
    """Kernels that compute nothing: what they do, in words, and how to do without them."""

    code: str
    doing: str
    advice: str


_CHANNEL_ORDER = _Overhead(
    "layout_conversion",
    "converting tensors between NCHW and NHWC, which channels_last avoids",
    "cuDNN's tensor-core convolutions work in NHWC, so each one converts its input and its output. "
    "In PyTorch, call .to(memory_format=torch.channels_last) on the model and on its input.",
)
_ANY_LAYOUT = _Overhead(
    "layout_conversion",
    "converting, transposing or padding tensors for a library",
    "Keep tensors in the layout that the library computes in, with sizes that are multiples of 8. "
    "For convolutions in PyTorch, that is channels_last.",
)
_COPIES = _Overhead(
    "tensor_copies",
    "copying tensors or changing their data type",
    "Look for .to(), .float(), .contiguous() and .clone(), and for reshape() after a transpose. "
    "torch.compile can fuse such copies into the kernels next to them.",
)


def _overheads(table: Table) -> Iterator[ProfileFinding]:
    """Say when much of the time goes to kernels that only move data about."""
    layout = table.ds["category"].values == Category.LAYOUT
    only_channel_order = _labelled(table, CHANNEL_ORDER)[layout].all()
    yield from _if_large(table, _CHANNEL_ORDER if only_channel_order else _ANY_LAYOUT, layout)
    yield from _if_large(table, _COPIES, _labelled(table, COPIES), told_by="label")


def _labelled(table: Table, pattern: re.Pattern[str]) -> Mask:
    codes, labels = pd.factorize(table.ds["label"].values, use_na_sentinel=False)
    return np.array([bool(pattern.search(str(label))) for label in labels], bool)[codes]


def _if_large(
    table: Table, overhead: _Overhead, rows: Mask, told_by: str = "category"
) -> Iterator[ProfileFinding]:
    """Report these rows' share. `told_by` is the coordinate by which they were picked."""
    ds, total = table.ds, total_time(table)
    time = float(np.nansum(table.cycles.duration.value[rows]))
    # A profile of these kernels alone was filtered, and says nothing about their share.
    if not LARGE * total <= time < total or rows.all():
        return
    # A group of different kernels may hold more of them.
    may_be_more = bool((ds[told_by].values == MIXED).any())
    share = f"{'At least ' if may_be_more else ''}{100 * time / total:.0f} %"
    launches = plural(int(ds["launches"].values[rows].sum()), "launch")
    labels = [str(label) for label in pd.unique(ds["label"].values[rows]) if label != MIXED]
    yield ProfileFinding(
        overhead.code,
        "operators",
        rows,
        time,
        f"{share} of all the kernels' time goes to {overhead.doing}.",
        "; ".join([f"{duration(time)} of {duration(total)}, in {launches}", *labels[:3]]),
        overhead.advice,
        "approximate" if may_be_more else "exact",
    )


def _wall_time(table: Table) -> Iterator[ProfileFinding]:
    """Say when much of a trace's wall time has no compute."""
    everyone = np.ones(table.size, bool)
    for loss in whole_trace_losses(table):
        words = (loss.summary, loss.evidence, loss.advice)
        yield ProfileFinding(loss.code, "time_breakdown", everyone, loss.time, *words)


RULES: tuple[Callable[[Table], Iterator[ProfileFinding]], ...] = (
    _wall_time,
    _overheads,
)
