"""The breakdown in words, for the panel, the report and the command line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from gpuperf_widgets.analysis.labels import duration, percent
from gpuperf_widgets.analysis.overview import has_counters, time_shares
from gpuperf_widgets.analysis.thresholds import LARGE
from gpuperf_widgets.analysis.time_breakdown.activity import (
    ACTIVITIES,
    COMMUNICATION,
    COMPUTE,
    COPY,
    IDLE,
)
from gpuperf_widgets.analysis.time_breakdown.gaps import Cause
from gpuperf_widgets.analysis.time_breakdown.gpus import GpuTime, whole_trace_gpus
from gpuperf_widgets.analysis.time_breakdown.losses import whole_trace_losses
from gpuperf_widgets.metrics.catalog.categories import COMPILED, Category
from gpuperf_widgets.metrics.from_trace import beyond_ncu, plan_command
from gpuperf_widgets.metrics.operators import has_operators
from gpuperf_widgets.metrics.table.table import Table

ACTIVITY_NAMES = {COMPUTE: "Compute", COMMUNICATION: "Communication", COPY: "Memcpy", IDLE: "Idle"}
CAUSE_NAMES = {
    Cause.LATE: "The launch came late",
    Cause.SYNC: "A synchronisation",
    Cause.QUEUED: "Between queued kernels",
    Cause.UNKNOWN: "The launch was not recorded",
}
_BECAUSE = {
    Cause.LATE: "because launches come late",
    Cause.SYNC: "after synchronisations",
    Cause.QUEUED: "between kernels that were already queued",
    Cause.UNKNOWN: "before launches that were not recorded",
}


class NextStep(NamedTuple):
    """Some sentences, and a command that completes the last of them, or ""."""

    text: str
    command: str


def shares(gpus: Sequence[GpuTime]) -> dict[str, float]:
    """Return each activity's percentage of all the GPUs' windows."""
    window = sum(gpu.window.length for gpu in gpus)
    return {name: 100 * sum(gpu.time[name] for gpu in gpus) / window for name in ACTIVITIES}


def headline(gpus: Sequence[GpuTime]) -> tuple[str, list[str]]:
    """Return the start of a sentence, and the activities that end it, largest first."""
    window = duration(sum(gpu.window.length for gpu in gpus) / len(gpus))
    start = f"The GPU's {window} of wall time:"
    if len(gpus) > 1:
        start = f"The wall time of {len(gpus)} GPUs, {window} each on average:"
    ranked = sorted(shares(gpus).items(), key=lambda pair: -pair[1])
    return start, [f"{percent(x)} {ACTIVITY_NAMES[name].lower()}" for name, x in ranked if x]


def idle_sentence(gpu: GpuTime) -> str:
    """Say how long one GPU is idle, and the largest cause."""
    if gpu.gaps.empty:
        return f"{gpu.name} is never idle."
    cause = max(gpu.idle, key=gpu.idle.__getitem__)
    total, part = duration(gpu.time[IDLE]), duration(gpu.idle[cause])
    share = "all" if part == total else part
    return f"{gpu.name} is idle for {total}, {share} of it {_BECAUSE[cause]}."


def next_step(table: Table) -> NextStep:
    """Say what to do about a whole trace's largest loss, and its kernels if they take longer."""
    gpus, largest = whole_trace_gpus(table), whole_trace_losses(table)[:1]
    steps, command = [loss.advice for loss in largest], ""
    if sum(gpu.time[COMPUTE] for gpu in gpus) > sum(loss.time for loss in largest):
        steps.append(_about_kernels(table))
        if not (has_counters(table) or beyond_ncu(table.ds)):
            command = plan_command(table.ds)
            steps.append("To see what limits each, get the ncu command from:")
    return NextStep(" ".join(steps), command)


def _about_kernels(table: Table) -> str:
    """Name the categories that compute for longest."""
    times = pd.Series(time_shares(table)).groupby(table.ds["category"].values).sum()
    times = times.drop(["", Category.OTHER, Category.COMMUNICATION], errors="ignore")
    large = times[times >= 100 * LARGE].nlargest(2)
    if large.empty:
        return "Speed up the costliest kernels."
    parts = " and ".join(f"{percent(share)} {name}" for name, share in large.items())
    text = f"Speed up the kernels, whose time is {parts}."
    if Category.ELEMENTWISE in large and has_operators(table.ds) and not _is_compiled(table):
        text += " torch.compile fuses elementwise operators."
    return text


def _is_compiled(table: Table) -> bool:
    """Whether most of the elementwise time is in kernels that torch.compile wrote."""
    rows = table.ds["category"].values == Category.ELEMENTWISE
    by_label = pd.Series(time_shares(table)[rows]).groupby(table.ds["label"].values[rows]).sum()
    return bool(2 * by_label.filter(regex=COMPILED).sum() > by_label.sum())
