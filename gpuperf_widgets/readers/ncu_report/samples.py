"""PM sampling in a Nsight Compute report, decoded when it is asked for."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

import numpy as np
import xarray as xr
import zstandard
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.names import is_sampled
from gpuperf_widgets.metrics.catalog.units import unit_of
from gpuperf_widgets.metrics.samples.reduction import PassSamples, ReplayedHandle
from gpuperf_widgets.readers.ncu_report.messages import decode, messages, text
from gpuperf_widgets.readers.ncu_report.scalars import heads_of
from gpuperf_widgets.readers.ncu_report.series import Series, decoded_series
from gpuperf_widgets.readers.ncu_report.windows import Pass, locate
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.schema import COUNTER_DIMS, Floats, Notes, Times, make_counters

_BOOKKEEPING = re.compile(r"profiler__(pmsampler|timestamp_workload)_.*")
#: This much of a metric's start is enough to find it again.
_TELLING_BYTES = 24
#: It is quicker to skip so many unwanted metrics than to read them. They are often large.
_WIDEST_GAP = 32


def belongs_to_sampling(name: str) -> bool:
    """Whether decoding a launch's samples needs this metric."""
    return is_sampled(name) or bool(_BOOKKEEPING.fullmatch(name))


def fingerprint(heads: NDArray[np.bytes_]) -> int:
    """Identify a launch by its scalars."""
    return zlib.crc32(heads.tobytes())


def packed(encoded: Iterable[bytes]) -> bytes:
    """Compress the metrics that a handle must hold because its file cannot be read again."""
    return zstandard.compress(messages()["Range"](metrics=encoded).SerializeToString(), 1)


class Stretch(NamedTuple):
    """The bytes of a launch that hold its metrics from position `first` on, and their checksum."""

    first: int
    start: int
    size: int
    checksum: int


def runs_of(positions: list[int]) -> list[slice]:
    """Return the runs of a launch's metrics that hold these positions, and few others."""
    runs: list[slice] = []
    for at in positions:
        start = runs.pop().start if runs and at - runs[-1].stop <= _WIDEST_GAP else at
        runs.append(slice(start, at + 1))
    return runs


def stretches_of(
    data: bytes, encoded: list[bytes], heads: NDArray[np.bytes_], runs: list[slice]
) -> Iterator[Stretch]:
    """Find runs of a launch's metrics among its bytes. A checksum tells if that went wrong."""
    passed = end = 0
    for run in runs:
        own = encoded[run]
        end += sum(map(len, encoded[passed : run.start]))
        first_at = data.find(own[0][:_TELLING_BYTES], end)
        last_at = data.find(own[-1][:_TELLING_BYTES], first_at + sum(map(len, own[:-1])))
        # Before a metric stand a tag of one byte, and its length with 7 bits to a byte.
        start = max(first_at - 1 - (len(own[0]).bit_length() + 6) // 7, 0)
        passed, end = run.stop, max(last_at + len(own[-1]), start)
        yield Stretch(run.start, start, end - start, fingerprint(heads[run]))


@dataclass(frozen=True)
class ReportSamples(ReplayedHandle):
    """Where a launch's samples are: at `offset` in the file at `path`, or else in `held`.

    `names` has the id of each metric that belongs to sampling, and `positions` say which of the
    launch's metrics in the file they are. Their `stretches` save reading the others.
    """

    path: str
    offset: int
    size: int
    checksum: int
    message: str = field(compare=False)
    duration: float = field(compare=False)
    names: Notes[int] = field(compare=False, repr=False)
    positions: tuple[int, ...] = field(compare=False, repr=False)
    held: bytes | None = field(default=None, compare=False, repr=False)
    stretches: tuple[Stretch, ...] = field(default=(), compare=False, repr=False)

    def load(self) -> xr.Dataset:
        return _counters(_decoded(self.path, self._series(), self.duration))

    def passes(self) -> Iterable[PassSamples]:
        return _decoded(self.path, self._series(), self.duration).passes.values()

    def _series(self) -> dict[str, Series]:
        """Return the instances of each metric that belongs to sampling."""
        names = {number: name for name, number in self.names.items()}
        try:
            series = list(decoded_series(self._encoded()))
        except DecodeError:
            raise ProfileError(f"{self.path}: the samples of a launch are corrupt.") from None
        return {names[number]: one for number, one in series if number in names}

    def _encoded(self) -> list[bytes]:
        if self.held is not None:
            return list(decode("Range", zstandard.decompress(self.held)).metrics)
        problem = "has changed"
        whole = Stretch(0, 0, self.size, self.checksum)
        try:
            with open(self.path, "rb") as file:
                for stretches in (self.stretches, [whole]):
                    if encoded := self._metrics_in(file, stretches):
                        return [encoded[at] for at in self.positions]
        except OSError as error:
            problem = f"cannot be read ({error.strerror})"
        raise ProfileError(
            f"{self.path} {problem} since it was opened, and samples are read on demand. "
            "Open it again."
        )

    def _metrics_in(self, file: IO[bytes], stretches: Iterable[Stretch]) -> dict[int, bytes]:
        """Read metrics by position. There are none if they are not those that were there before."""
        found: dict[int, bytes] = {}
        for stretch in stretches:
            file.seek(self.offset + stretch.start)
            try:
                encoded: list[bytes] = decode(self.message, file.read(stretch.size)).metrics[:]
            except DecodeError:
                return {}
            if fingerprint(heads_of(encoded)) != stretch.checksum:
                return {}
            found.update(enumerate(encoded, stretch.first))
        return found


def _signals(path: str, series: dict[str, Series]) -> dict[str, tuple[Times, Floats]]:
    """Return the timestamps and the values of each metric that has samples."""
    signals = {}
    for name, one in series.items():
        if is_sampled(name) and len(times := one.times()):
            if len(values := one.values()) != len(times):
                raise ProfileError(f"{path}: {name} does not have one timestamp for each sample.")
            signals[name] = times, values
    return signals


def _pass_numbers(series: dict[str, Series], began: dict[str, int]) -> tuple[dict[str, int], int]:
    """Return the pass that took each signal, and the number of passes.

    `began` holds each signal's first timestamp.
    """
    listed = series.get("profiler__pmsampler_pass_groups")
    groups = listed.texts() if listed else []
    pass_of: dict[str, int] = {}
    for number, group in enumerate(groups):
        pass_of |= dict.fromkeys(text(group).split(","), number)
    # Warp samples are listed in no group, but share the clock of the pass that took them.
    pass_at = {start: pass_of[name] for name, start in began.items() if name in pass_of}
    count = len(groups)
    for name, start in began.items():
        if name not in pass_of:
            pass_of[name] = pass_at.setdefault(start, count)
            count = max(count, pass_of[name] + 1)
    return pass_of, max(count, 1)


class _Decoded(NamedTuple):
    """A launch's samples. `passes` and `origins` have only those of its passes that took any."""

    names: list[str]
    shape: tuple[int, int]  # the number of passes, and the most samples in one
    passes: dict[int, PassSamples]
    origins: dict[int, int]


def _decoded(path: str, series: dict[str, Series], duration: float) -> _Decoded:
    """Lay a launch's samples out by pass, with each pass's times counted from the launch."""
    signals = _signals(path, series)
    began = {name: int(times[0]) for name, (times, _) in signals.items()}
    pass_of, count = _pass_numbers(series, began)
    taken: dict[int, list[str]] = {}
    for name in signals:
        taken.setdefault(pass_of[name], []).append(name)
    clocks = {n: _clock([signals[name][0] for name in taken[n]]) for n in sorted(taken)}
    longest = max(map(len, clocks.values()), default=1)
    cells = len(signals) * count * longest
    limits.check(path, "a launch's signals times passes times samples", cells, limits.CELLS)

    values, sampled = {}, {}
    for number, times in clocks.items():
        values[number] = _on_clock(times, [signals[name] for name in taken[number]])
        own = dict(zip(taken[number], values[number], strict=True))
        sampled[number] = _pass(series, number, times, own)
    decoded = _Decoded(list(signals), (count, longest), {}, {})
    for number, (origin, length) in locate(sampled, duration).items():
        one = sampled[number]
        # Timestamps are near 1.7e18 ns, where float64 steps by 256: subtract as integers.
        timestamp = (one.times - origin).astype(np.float64)
        decoded.origins[number] = origin
        decoded.passes[number] = PassSamples(
            tuple(taken[number]),
            values[number],
            timestamp,
            one.interval,
            length,
            one.switched_out(origin, length),
        )
    return decoded


def _clock(each: list[Times]) -> Times:
    """Return, in order, the times at which any of a pass's signals was sampled."""
    first, *others = {id(times): times for times in each}.values()
    if all(_same(first, times) for times in others) and (first[1:] > first[:-1]).all():
        return first
    return np.unique(np.concatenate([first, *others]))


def _same(first: Times, second: Times) -> bool:
    return first is second or first.tobytes() == second.tobytes()


def _on_clock(clock: Times, signals: list[tuple[Times, Floats]]) -> Floats:
    """Return a row for each signal, with NaN at the times at which it has no sample."""
    rows = np.full((len(signals), len(clock)), np.nan)
    for row, (times, values) in zip(rows, signals, strict=True):
        at = slice(None) if _same(times, clock) else np.searchsorted(clock, times)
        row[at] = values
    return rows


def _counters(decoded: _Decoded) -> xr.Dataset:
    """Put the passes side by side, padded with NaN."""
    shape = decoded.shape
    timestamp, interval, switched_out = (np.full(shape, np.nan) for _ in range(3))
    origins, durations = np.zeros(shape[0], np.int64), np.full(shape[0], np.nan)
    variables = {name: np.full((1, *shape), np.nan) for name in decoded.names}
    for number, one in decoded.passes.items():
        used = slice(len(one.timestamp))
        origins[number], durations[number] = decoded.origins[number], one.duration
        timestamp[number, used], interval[number, used] = one.timestamp, one.interval
        switched_out[number, used] = one.switched_out
        for name, values in zip(one.names, one.values, strict=True):
            variables[name][0, number, used] = values
    units = {name: unit_of(name) for name in variables}
    return make_counters(variables, timestamp, interval, durations, units=units).assign_coords(
        origin=("replay_pass", origins), switched_out=(COUNTER_DIMS[1:], switched_out)
    )


def _pass(series: dict[str, Series], number: int, times: Times, signals: dict[str, Floats]) -> Pass:
    edges = [series.get(f"profiler__timestamp_workload_{e}_{number}") for e in ("start", "end")]
    stamps = [int(when) for edge in edges if edge is not None for when in edge.times()[:1]]
    workload = (stamps[0], stamps[1]) if len(stamps) == 2 and stamps[0] < stamps[1] else None
    trace = series.get(f"profiler__pmsampler_ctxsw_{number}")
    switches = zip(trace.times().tolist(), trace.values(), strict=False) if trace else ()
    interval = np.empty(len(times))
    interval[:-1] = times[1:] - times[:-1]
    interval[-1] = _median(interval[:-1]) if len(times) > 1 else _stated_interval(series, number)
    events = [(when, bool(running)) for when, running in switches]
    return Pass(times, interval, signals, workload, sorted(events))


def _median(values: Floats) -> float:
    """Do `np.median`'s work in a fraction of its time, which counts once for every pass."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def _stated_interval(series: dict[str, Series], number: int) -> float:
    """Return the interval that the sampler was set to, for a pass that has only one sample."""
    stated = series.get("profiler__pmsampler_interval_time")
    intervals = stated.values() if stated else np.zeros(0)
    return float(intervals[number]) if number < len(intervals) and intervals[number] > 0 else np.nan
