"""Sort a trace's events by what they are, and put their times on one clock."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from gpuperf_widgets.errors import NotAProfile, ProfileError, warn
from gpuperf_widgets.progress import progress
from gpuperf_widgets.schema import Floats, Times

MODULE_PREFIX = "nn.Module: "
STEP_PREFIX = "ProfilerStep#"

_NO_ARGUMENTS = msgspec.Raw(b"{}")
#: Few enough for a batch to stay in the processor's cache.
_EVENTS_AT_A_TIME = 1_000
_LONGEST_TRACE_US = 30 * 24 * 3600 * 1e6
#: Each `cat`, under its new and its old spelling, and the list of `Events` that it goes to.
_LISTS = {
    **dict.fromkeys(("kernel", "Kernel"), "kernels"),
    **dict.fromkeys(("gpu_memcpy", "Memcpy", "gpu_memset", "Memset"), "copies"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), "calls"),
    **dict.fromkeys(("cpu_op", "Operator"), "operators"),
    "user_annotation": "annotations",
    "python_function": "modules",
    "cuda_profiler_range": "counted",
}


class Event(msgspec.Struct, gc=False):
    """One event, with its times in µs. Its `args` are decoded only if they are needed."""

    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float | None = None
    dur: float | None = None
    args: msgspec.Raw = _NO_ARGUMENTS


@dataclass
class Events:
    """The events of the file `name` that have a duration. `counted` are kernels with counters."""

    name: str
    kernels: list[Event] = field(default_factory=list)
    copies: list[Event] = field(default_factory=list)
    calls: list[Event] = field(default_factory=list)
    operators: list[Event] = field(default_factory=list)
    annotations: list[Event] = field(default_factory=list)
    modules: list[Event] = field(default_factory=list)
    counted: list[Event] = field(default_factory=list)

    def arguments(self, events: Sequence[Event], kind: Any) -> list[Any]:
        """Decode each event's `args` as this type."""
        decode = msgspec.json.Decoder(kind, strict=False).decode
        try:
            return list(map(decode, map(attrgetter("args"), events)))
        except (msgspec.DecodeError, RecursionError) as error:
            raise ProfileError(f"{self.name} is damaged: in an event's args: {error}.") from None


def sorted_events(name: str, undecoded: list[msgspec.Raw]) -> Events:
    """Decode the events, and keep the kinds that are read.

    `undecoded` is emptied on the way, so that the decoded events can take its memory.
    """
    events = Events(name)
    lists = {category: getattr(events, kind) for category, kind in _LISTS.items()}
    decode = msgspec.json.Decoder(Event, strict=False).decode
    names: dict[str, str] = {}
    count, is_trace = len(undecoded), not undecoded or b'"ph"' in bytes(undecoded[0])
    undecoded.reverse()
    with progress(name, count, "event") as advance_to:
        while undecoded:
            advance_to(count - len(undecoded))
            try:
                batch = list(map(decode, reversed(undecoded[-_EVENTS_AT_A_TIME:])))
            except (msgspec.DecodeError, RecursionError) as error:
                if not is_trace:
                    raise NotAProfile(f"{name} is JSON, but no PyTorch profiler trace.") from None
                raise ProfileError(f"{name} is damaged: in an event: {error}.") from None
            del undecoded[-_EVENTS_AT_A_TIME:]
            for event in batch:
                if event.cat in lists and event.ph == "X":
                    lists[event.cat].append(event)
                    # Equal names become one object, and the list now tells the category.
                    event.name, event.cat = names.setdefault(event.name, event.name), None
    events.modules = [one for one in events.modules if one.name.startswith(MODULE_PREFIX)]
    _move_steps(events)
    return events


def _move_steps(events: Events) -> None:
    """Older versions list the steps among the operators."""
    steps = [one for one in events.operators if one.name.startswith(STEP_PREFIX)]
    if steps:
        events.annotations += steps
        events.operators = [one for one in events.operators if not one.name.startswith(STEP_PREFIX)]


def drop_untimed_work(events: Events) -> None:
    """The profiler writes zeros for the times of GPU work whose record it got incomplete."""
    before = len(events.kernels) + len(events.copies)
    events.kernels = [one for one in events.kernels if one.ts != 0 or one.dur != 0]
    events.copies = [one for one in events.copies if one.ts != 0 or one.dur != 0]
    if lost := before - len(events.kernels) - len(events.copies):
        warn(f"{events.name}: {lost:,} kernels or copies have no times, and are left out.")


def _microseconds(events: Sequence[Event]) -> tuple[Floats, Floats]:
    """Return the events' starts and durations, with NaN for one that is missing."""
    return _column(events, "ts"), _column(events, "dur")


def _column(events: Iterable[Event], name: str) -> Floats:
    return np.fromiter(map(attrgetter(name), events), np.float64)


class Clock:
    """Whole nanoseconds since the first event of a trace."""

    def __init__(self, events: Events) -> None:
        starts, durations = _microseconds([*events.kernels, *events.copies] or events.counted)
        with np.errstate(all="ignore"):
            plausible = (durations >= 0).all() and np.ptp(starts) + durations.max() < (
                _LONGEST_TRACE_US
            )
        if not plausible:
            raise ProfileError(
                f"{events.name} is damaged: a kernel or a copy has a time that is missing, a "
                "negative duration, or a start that is months from the others."
            )
        first = float(starts.min())
        on_cpu = chain(events.calls, events.operators, events.annotations)
        earlier = _column(on_cpu, "ts")
        earlier = earlier[earlier > first - _LONGEST_TRACE_US]
        self._origin = float(math.floor(earlier.min(initial=first)))

    def spans(self, events: Sequence[Event]) -> tuple[Times, Times]:
        """Return when the events start and end. One with no usable duration takes no time."""
        starts, durations = _microseconds(events)
        # A `ts` is up to 1e18 ns, which float64 would round: the origin goes first.
        start = _nanoseconds(starts - self._origin)
        return start, start + _nanoseconds(durations)


def _nanoseconds(microseconds: Floats) -> Times:
    bounded = np.clip(np.nan_to_num(microseconds), 0, 2 * _LONGEST_TRACE_US)
    whole: Times = np.rint(bounded * 1000).astype(np.int64)
    return whole
