"""Where the launch lies among each pass's PM samples.

Newer reports stamp its start and end. Older ones have only a trace of context switches, and on
WSL, MIG or in a container not even that: then the SMs' own activity shows when it ran.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.metrics.samples.integrals import Stretches
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.schema import Floats, Times

# These signals are zero while no kernel runs.
_SM_SIDE = re.compile(r"(sm|smsp|tpc|l1tex)__(?!cycles_elapsed|\w*inactive)\w+")
# These are also above zero whenever one does.
_ALWAYS = re.compile(r"(sm|smsp|tpc)__(cycles_active|inst_executed|warps_active)(_realtime)?")
# In reports that stamp both the launch and the context switches, the launch starts 2 to 5 µs after
# its context resumes, and the first activity comes about 1 µs after that.
_USUAL_LEAD_NS = 3000
_MOST_LEAD_NS = 20_000
_START_UP_NS = 1000


@dataclass(frozen=True)
class Pass:
    """One pass's samples, on the sampler's clock. `switches` say when its context ran."""

    times: Times
    interval: Floats
    signals: dict[str, Floats]
    workload: tuple[int, int] | None
    switches: list[tuple[int, bool]]

    @cached_property
    def begin(self) -> Floats:
        """The start of each sample, in ns after the first sample's."""
        return np.asarray(self.times - self.times[0], np.float64)

    @cached_property
    def runs(self) -> list[tuple[float, float]]:
        """The stretches in which the context was on the GPU, in ns after the first sample."""
        found: list[tuple[float, float]] = []
        for when, running in self.switches:
            at = float(when - int(self.times[0]))
            is_open = bool(found) and found[-1][1] == math.inf
            if running and not is_open:
                found.append((at, math.inf))
            elif is_open and not running:
                found[-1] = (found[-1][0], at)
        return found

    def matching(self, pattern: re.Pattern[str]) -> list[Floats]:
        return [x for name, x in self.signals.items() if pattern.fullmatch(parse(name).counter)]

    def switched_out(self, origin: int, length: float) -> Floats:
        """Return the share of each sample's time in the launch that another context had."""
        if len(self.runs) < 2 or math.isnan(length):
            return np.zeros(len(self.times))
        start = origin - int(self.times[0])
        ends = np.array([run[1] for run in self.runs[:-1]])
        resumes = np.array([run[0] for run in self.runs[1:]])
        edges = (self.begin, self.begin + np.nan_to_num(self.interval))
        begin, end = (np.clip(edge, start, start + length) for edge in edges)
        lost = Stretches(ends, resumes - ends, begin, end).total(resumes - ends)
        shares: Floats = np.nan_to_num(ratio(lost, end - begin))
        return shares


def locate(passes: dict[int, Pass], duration: float) -> dict[int, tuple[int, float]]:
    """Return when the launch began in each pass, and how long it ran: NaN if the pass missed it."""
    seen = {n: _by_activity(one, duration) for n, one in passes.items() if not one.workload}
    # The time from a context's resuming to the launch, in each pass that shows both.
    leads = []
    for number, found in seen.items():
        if found and passes[number].runs:
            leads.append(found[0] - passes[number].runs[0][0])
    lead = float(np.median(leads)) if leads else _USUAL_LEAD_NS
    windows = {}
    for number, one in passes.items():
        if one.workload:
            began, ended = one.workload
            start, length = float(began - int(one.times[0])), float(ended - began)
        elif found := seen[number]:
            start, length = found
        elif one.runs:
            start, length = one.runs[0][0] + lead, duration
        else:
            start, length = 0.0, math.nan
        if not one.workload:
            length = _with_switches(one.runs, start, length)
        windows[number] = int(one.times[0]) + round(start), _unless_missed(one, start, length)
    return windows


def _activity(one: Pass) -> Floats:
    """Return how busy each sample is, from 0 to 1."""
    signals = one.matching(_ALWAYS) or one.matching(_SM_SIDE)
    if not signals and not one.runs:
        signals = one.matching(re.compile(r"(?!\w+__cycles_elapsed).*"))
    busy = np.zeros(len(one.times))
    for signal in signals:
        size = np.abs(np.where(np.isfinite(signal), signal, 0))
        busy += size / size.max() if size.any() else 0
    return busy / busy.max() if busy.any() else busy


def _by_activity(one: Pass, duration: float) -> tuple[float, float] | None:
    """Estimate the launch's start and length from the SMs' activity, if there is any."""
    busy, begin = _activity(one), one.begin
    end = begin + np.nan_to_num(one.interval)
    resumed = one.runs[0][0] if one.runs else -math.inf
    active = np.flatnonzero((busy > 0) & (end > resumed))
    if not len(active) or (one.runs and begin[active[0]] > resumed + _MOST_LEAD_NS):
        return None
    # The samples that a launch could reach, if it began in each of the active ones.
    reach = np.searchsorted(begin, end[active] + (duration if duration > 0 else math.inf))
    running = np.concatenate([[0], np.cumsum(busy)])
    best = 0 if one.runs else int(np.argmax(running[reach] - running[active]))
    first, last = active[best], active[active < reach[best]][-1]

    def part_in_launch(edge: int, inner: int) -> float:
        """Judge an edge sample by how busy it is, against its neighbour inside the launch."""
        return float(min(1.0, busy[edge] / (busy[inner] or 1)) * (end[edge] - begin[edge]))

    head = part_in_launch(first, min(first + 1, last))
    tail = part_in_launch(last, max(last - 1, first))
    start, stop = end[first] - head, begin[last] + tail
    if not duration > 0:
        return max(start, resumed), stop - max(start, resumed)
    slack = max(duration - (stop - start), 0 if len(one.runs) > 1 else -math.inf)
    # Where the samples show more than the duration, the edge samples are emptier than they look.
    start -= min(slack / 2, _START_UP_NS)
    start = max(min(start, end[first] - 1), resumed)
    return start, max(duration, begin[last] + 1 - start)


def _with_switches(runs: list[tuple[float, float]], start: float, length: float) -> float:
    """Lengthen a launch by the time for which other contexts held it up."""
    left, stop = length, start + length
    for began, ended in runs if length > 0 else ():
        if ended > start:
            stop = min(ended, max(began, start) + left)
            left -= stop - max(began, start)
        if left <= 0:
            break
    return stop - start


def _unless_missed(one: Pass, start: float, length: float) -> float:
    """Return `length`, or NaN if no SM was active then, as the pass sampled some other moment."""
    witnesses = one.matching(_ALWAYS)
    if not witnesses:
        return length
    inside = (one.begin < start + length) & (one.begin + one.interval > start)
    was_active = any(np.count_nonzero(np.abs(signal[inside]) > 0) for signal in witnesses)
    return length if was_active or not inside.any() else math.nan
