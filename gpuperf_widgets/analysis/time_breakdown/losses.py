"""The wall time in which a GPU does not compute: which parts are large, and what to do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.labels import duration, percent, plural, shorten
from gpuperf_widgets.analysis.thresholds import LARGE
from gpuperf_widgets.analysis.time_breakdown.activity import COMMUNICATION, COPY
from gpuperf_widgets.analysis.time_breakdown.gaps import Cause
from gpuperf_widgets.analysis.time_breakdown.gpus import GpuTime, idle_before, whole_trace_gpus
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.metrics.work_log import Work

#: A launch takes the CPU some µs. One that is this many ns late was held up by other work.
PAUSE = 1e6


class Loss(NamedTuple):
    """A large part of the windows of all the GPUs. `time` is in ns."""

    code: str
    time: int
    summary: str
    evidence: str
    advice: str


class _Idling(NamedTuple):
    """The idle time of one cause, in the gaps where it is from `least` to `most` ns."""

    code: str
    cause: str
    reason: str
    advice: str
    least: float = 1
    most: float = np.inf


_IDLING = (
    _Idling(
        "launch_bound",
        Cause.LATE,
        "because the CPU launches kernels more slowly than they run",
        "Launch fewer and larger kernels: use CUDA graphs, a larger batch or, in PyTorch, "
        'torch.compile(mode="reduce-overhead"). Tracing slows the CPU, above all with stacks and '
        "shapes, so check the step's time without it.",
        most=PAUSE,
    ),
    _Idling(
        "cpu_pauses",
        Cause.LATE,
        f"in pauses of {duration(PAUSE)} or more, while the CPU does something else",
        "Find what the CPU does in the longest gaps, such as loading data, allocating or "
        "compiling. If they are only warm-up, choose a later step in the time breakdown.",
        least=PAUSE,
    ),
    _Idling(
        "sync_bound",
        Cause.SYNC,
        "after synchronisations, which keep the CPU from queueing work ahead",
        "Synchronise less often. In PyTorch, look for .item(), .cpu(), printing a tensor, indexing "
        "with a mask, and .to() without non_blocking=True.",
    ),
    _Idling(
        "queued_gaps",
        Cause.QUEUED,
        "between kernels that were already queued",
        "Fuse short kernels or use CUDA graphs, because each kernel takes a µs or so to start. In "
        "a much longer gap, the work waits for an event, for paging or for another process.",
    ),
    _Idling(
        "idle_gaps",
        Cause.UNKNOWN,
        "in gaps whose launching calls were not recorded",
        "To see why the GPU is idle, record the CPU's calls too: "
        "nsys profile --trace=cuda,nvtx, or ProfilerActivity.CPU in PyTorch.",
    ),
)


def losses(gpus: Sequence[GpuTime]) -> list[Loss]:
    """List the large losses, largest first."""
    window = sum(gpu.window.length for gpu in gpus)
    found = [*_idling(gpus, window), *_communication(gpus, window), *_copies(gpus, window)]
    return sorted(found, key=lambda loss: -loss.time)


@once_per_table
def whole_trace_losses(table: Table) -> list[Loss]:
    """Do the same for all of a whole trace. Any other profile has none."""
    gpus = whole_trace_gpus(table)
    return losses(gpus) if gpus else []


def _of_window(gpus: Sequence[GpuTime], time: int, window: int) -> str:
    over = f" on {len(gpus)} GPUs together" if len(gpus) > 1 else ""
    return f"{duration(time)} of {duration(window)}{over}"


def _idling(gpus: Sequence[GpuTime], window: int) -> Iterator[Loss]:
    every_gap = pd.concat([gpu.gaps for gpu in gpus])
    subject = "The GPU is" if len(gpus) == 1 else "The GPUs are"
    for kind in _IDLING:
        times = every_gap[kind.cause].to_numpy()
        own = (kind.least <= times) & (times < kind.most)
        if (time := int(times[own].sum())) >= LARGE * window:
            gaps = every_gap.loc[own, ["before"]].assign(time=times[own])
            most = idle_before(gaps)["time"].head(3).items()
            before = ", ".join(f"{shorten(str(name))} ({duration(ns)})" for name, ns in most)
            yield Loss(
                kind.code,
                time,
                f"{subject} idle for {percent(100 * time / window)} of the time {kind.reason}.",
                f"{_of_window(gpus, time, window)}, in {plural(len(gaps), 'gap')}; before {before}",
                kind.advice,
            )


def _exposed(gpus: Sequence[GpuTime], activity: str, window: int) -> tuple[int, str]:
    """Return the ns that go to an activity, and the evidence for them."""
    time, hidden = sum(x.time[activity] for x in gpus), sum(x.hidden[activity] for x in gpus)
    more = f"{duration(hidden)} more" if hidden else "none"
    return time, f"{_of_window(gpus, time, window)}; {more} is hidden by compute"


def _communication(gpus: Sequence[GpuTime], window: int) -> Iterator[Loss]:
    time, evidence = _exposed(gpus, COMMUNICATION, window)
    if time >= LARGE * window:
        yield Loss(
            "exposed_communication",
            time,
            f"For {percent(100 * time / window)} of the time, communication runs with no compute "
            "to hide it.",
            evidence,
            "Overlap communication with compute, or send less. A collective also waits for the "
            "slowest rank, which is the one that spends the least time communicating.",
        )


def _copies(gpus: Sequence[GpuTime], window: int) -> Iterator[Loss]:
    time, evidence = _exposed(gpus, COPY, window)
    if time < LARGE * window:
        return
    copying = pageable = crossing = 0
    for gpu in gpus:
        copies = gpu.activity.work[gpu.activity.work["kind"] != Work.KERNEL]
        exposed = (gpu.activity.counted[COPY] & gpu.window).between(copies["start"], copies["end"])
        copying += int(exposed.sum())
        pageable += int(exposed[copies["pageable"]].sum())
        crossing += int(exposed[copies["kind"].isin([Work.TO_DEVICE, Work.TO_HOST])].sum())
    advice = "Keep the data on the GPU, or copy it on a stream of its own while kernels run."
    if 2 * pageable > copying:
        advice += " Most of it is pageable memory, which is slow to copy: pin it."
    elif 2 * crossing < copying:
        advice = "Work in place: most of the copying fills memory or moves it between GPU buffers."
    summary = f"For {percent(100 * time / window)} of the time, a copy runs and no kernel does."
    yield Loss("waiting_on_copies", time, summary, evidence, advice)
