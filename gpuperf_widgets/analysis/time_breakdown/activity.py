"""What one GPU was doing at each instant of a trace."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.time_breakdown.gaps import CAUSES, Cause, gaps_in
from gpuperf_widgets.analysis.time_breakdown.spans import Spans
from gpuperf_widgets.metrics.catalog.categories import Category
from gpuperf_widgets.metrics.operators import category_of
from gpuperf_widgets.metrics.operators.labelling import label_of
from gpuperf_widgets.metrics.work_log import Work, WorkLog
from gpuperf_widgets.schema import objects

COMPUTE, COMMUNICATION, COPY, IDLE = ACTIVITIES = ("compute", "communication", "copy", "idle")

_MADE: WeakKeyDictionary[WorkLog, dict[int, Activity]] = WeakKeyDictionary()


def activity_of(log: WorkLog, device: int) -> Activity:
    """Return a GPU's activity, which is worked out once for as long as its log lives."""
    made = _MADE.setdefault(log, {})
    if device not in made:
        made[device] = Activity(log, device)
    return made[device]


class Activity:
    """One GPU, from its first work to its last.

    Attributes
    ----------
    work
        Its part of the log. The extra column `title` is the operator, or else the work's own name.
    whole
        The window.
    counted
        The instants that go to each activity. No two activities share one.
    hidden
        The instants at which communication, or a copy, ran beside compute.
    """

    def __init__(self, log: WorkLog, device: int) -> None:
        work = log.work[log.work["device"] == device]
        codes, names = pd.factorize(work["name"].to_numpy())
        labels = objects(map(label_of, names))
        is_kernel = work["kind"].to_numpy() == Work.KERNEL
        talks = np.array([category_of(x) == Category.COMMUNICATION for x in labels], bool)[codes]
        operators = work["operator"].to_numpy()
        own = np.where(is_kernel, labels[codes], names[codes])
        self.work = work.assign(title=np.where(operators != "", operators, own))
        start, end = work["start"].to_numpy(), work["end"].to_numpy()
        kinds = (is_kernel & ~talks, is_kernel & talks, ~is_kernel)
        compute, communication, copy = (Spans(start[rows], end[rows]) for rows in kinds)
        kernels, busy = compute | communication, Spans(start, end)
        self.whole = Spans(busy.start[:1], busy.end[-1:])
        self.counted = {
            COMPUTE: compute,
            COMMUNICATION: communication - compute,
            COPY: copy - kernels,
            IDLE: self.whole - busy,
        }
        self.hidden = {COMMUNICATION: communication & compute, COPY: copy & compute}
        self._gaps = gaps_in(log, self.work, busy)

    def calls_of(self, process: object) -> pd.DataFrame:
        """Return a process's work in the order of its calls. An unrecorded call is at its start."""
        work = self.work[self.work["process"].isin([process, -1])]
        called = work["called"].fillna(work["start"])
        return work[["start", "end"]].assign(called=called).sort_values("called", kind="stable")

    def window_of(self, ranges: pd.DataFrame) -> Spans:
        """Return the GPU's time that belongs to some ranges on the CPU, if they launched any work.

        A range's time begins with the range or, if the GPU was behind, when it had finished the
        work from before. It ends with the range or with its last work, whichever is later. So one
        step's time ends where the next one's begins.
        """
        starts, ends = [], []
        for process, own in ranges.groupby("process"):
            calls = self.calls_of(process)
            called, start, end = (calls[name].to_numpy() for name in ("called", "start", "end"))
            finished = np.append(0, np.maximum.accumulate(end))
            for opened, closed in own[["start", "end"]].to_numpy().tolist():
                first, stop = np.searchsorted(called, [opened, closed])
                if first < stop:
                    starts.append(min(start[first:stop].min(), max(opened, finished[first])))
                    ends.append(max(closed, end[first:stop].max()))
        return Spans(starts, ends) & self.whole

    def gaps(self, window: Spans) -> pd.DataFrame:
        """Return the gaps in a window, longest first.

        The columns are `start`, `time`, `before`, the time of each cause, and the main `cause`.
        """
        gaps = self._gaps
        time = window.between(gaps["start"], gaps["end"])
        waiting = window.between(gaps["start"], gaps["waited"])
        causes = gaps["cause"].to_numpy()
        by_cause = {cause: (time - waiting) * (causes == cause) for cause in CAUSES}
        found = gaps[["start", "before"]].assign(
            time=time,
            cause=gaps["cause"].where(2 * waiting <= time, Cause.SYNC),
            **by_cause | {Cause.SYNC: waiting},
        )
        return found[time > 0].sort_values("time", ascending=False, kind="stable")
