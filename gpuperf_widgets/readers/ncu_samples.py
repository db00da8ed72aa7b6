"""PM sampling in a Nsight Compute report, decoded when it is asked for."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
import zstandard
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.names import is_sampled
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.readers.ncu_messages import decode, messages, text
from gpuperf_widgets.readers.ncu_scalars import heads_of, scalars
from gpuperf_widgets.schema import Floats, Handle, Notes, make_counters

Times = NDArray[np.int64]

_BOOKKEEPING = re.compile(r"profiler__(pmsampler|timestamp_workload)_.*")


def belongs_to_sampling(name: str) -> bool:
    """Whether decoding a launch's samples needs this metric."""
    return is_sampled(name) or bool(_BOOKKEEPING.fullmatch(name))


def fingerprint(heads: NDArray[np.bytes_]) -> int:
    """Identify a launch by its scalars."""
    return zlib.crc32(heads.tobytes())


def packed(encoded: Iterable[bytes]) -> bytes:
    """Compress the metrics that a handle must hold because its file cannot be read again."""
    return zstandard.compress(messages()["Range"](metrics=encoded).SerializeToString(), 1)


@dataclass(frozen=True)
class ReportSamples(Handle):
    """Where a launch's samples are: at `offset` in the file at `path`, or else in `held`."""

    path: str
    offset: int
    size: int
    checksum: int
    message: str = field(compare=False)
    duration: float = field(compare=False)
    names: Notes[int] = field(compare=False, repr=False)
    held: bytes | None = field(default=None, compare=False, repr=False)

    def load(self) -> xr.Dataset:
        try:
            encoded = self._encoded()
            by_id = {number: name for name, number in self.names.items()}
            series = {
                by_id[number]: decode("Series", data).instances
                for number, data in zip(
                    scalars(encoded, heads_of(encoded)).ids, encoded, strict=True
                )
                if number in by_id
            }
        except DecodeError:
            raise ProfileError(f"{self.path}: the samples of a launch are corrupt.") from None
        return _counters(self.path, series, self.duration)

    def _encoded(self) -> list[bytes]:
        if self.held is not None:
            return list(decode("Range", zstandard.decompress(self.held)).metrics)
        problem = "has changed"
        try:
            with open(self.path, "rb") as file:
                file.seek(self.offset)
                encoded = list(decode(self.message, file.read(self.size)).metrics)
            if fingerprint(heads_of(encoded)) == self.checksum:
                return encoded
        except OSError as error:
            problem = f"cannot be read ({error.strerror})"
        except DecodeError:
            pass
        raise ProfileError(
            f"{self.path} {problem} since it was opened, and samples are read on demand. "
            "Open it again."
        )


def _numbers(values: Any) -> Floats:
    return np.array([*values.double, *values.u64, *values.u32, *values.single], np.float64)


def _times(instances: Any) -> Times:
    return np.array(instances.keys.u64, np.uint64).astype(np.int64)


def _counters(path: str, series: dict[str, Any], duration: float) -> xr.Dataset:
    listed = series.get("profiler__pmsampler_pass_groups")
    groups = [text(group).split(",") for group in listed.values.text] if listed else []
    group_of = {name: number for number, group in enumerate(groups) for name in group}
    signals = {}
    for name, instances in series.items():
        if is_sampled(name) and len(times := _times(instances)):
            if len(values := _numbers(instances.values)) != len(times):
                raise ProfileError(f"{path}: {name} has not one timestamp for each sample.")
            signals[name] = times, values
    # Warp samples are listed in no group, but share the clock of the pass that took them.
    starts = {int(t[0]): group_of[name] for name, (t, _) in signals.items() if name in group_of}
    count = len(groups)
    for name, (times, _) in signals.items():
        if name not in group_of:
            group_of[name] = starts.setdefault(int(times[0]), count)
            count = max(count, group_of[name] + 1)
    clocks = [np.zeros(0, np.int64) for _ in range(max(count, 1))]
    for name, (times, _) in signals.items():
        clocks[group_of[name]] = np.union1d(clocks[group_of[name]], times)

    shape = (len(clocks), max(1, *map(len, clocks)))
    timestamp, interval = np.full(shape, np.nan), np.full(shape, np.nan)
    origins, durations = np.zeros(len(clocks), np.int64), np.full(len(clocks), np.nan)
    variables = {name: np.full((1, *shape), np.nan) for name in signals}
    for name, (times, values) in signals.items():
        variables[name][0, group_of[name], np.searchsorted(clocks[group_of[name]], times)] = values
    for number, times in enumerate(clocks):
        if len(times):
            own = [
                v[0, number, : len(times)] for n, v in variables.items() if group_of[n] == number
            ]
            origins[number], durations[number] = _window(series, number, times, own, duration)
            # Timestamps are near 1.7e18 ns, where float64 steps by 256: subtract as integers.
            timestamp[number, : len(times)] = times - origins[number]
            gaps = np.diff(times)
            interval[number, : len(times)] = [*gaps, np.median(gaps) if len(gaps) else duration]
    units = {name: unit_of(name) for name in variables}
    found = make_counters(variables, timestamp, interval, durations, units=units)
    return found.assign_coords(origin=("replay_pass", origins))


def _window(
    series: dict[str, Any], number: int, times: Times, signals: list[Floats], duration: float
) -> tuple[int, float]:
    """Return when the launch began in a pass, on the sampler's clock, and how long it ran."""
    edges = [series.get(f"profiler__timestamp_workload_{e}_{number}") for e in ("start", "end")]
    if all(edge is not None and edge.keys.u64 for edge in edges):
        start, end = (int(_times(edge)[0]) for edge in edges)
        return start, float(end - start)
    switches = series.get(f"profiler__pmsampler_ctxsw_{number}")
    if switches is not None:
        pairs = zip(_times(switches), _numbers(switches.values), strict=False)
        if resumed := [int(when) for when, running in pairs if running]:
            return resumed[0], duration
    busy = np.flatnonzero((np.nan_to_num(signals) != 0).any(axis=0))
    return int(times[busy[0] if len(busy) else 0]), duration
