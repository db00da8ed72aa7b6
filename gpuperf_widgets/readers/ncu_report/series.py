"""A launch's sampled series, decoded with a short cut for those that share their timestamps.

A sample that is a double takes 25 bytes: tags and a timestamp, and then the double's 8 bytes. The
signals of one pass differ only in those 8, so the timestamps are decoded once for each pass.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from gpuperf_widgets.readers.ncu_report.messages import decode, numbers
from gpuperf_widgets.schema import Floats, Times

_SAMPLE_BYTES, _STAMP_BYTES = 25, 17
_OPENING = b"\x1a\x17\x0a\x0a\x28"
#: The bytes before a double: the tags and lengths of an instance and its key, the key's 9 bytes,
#: and the tags and length of the double. `_FIXED_BITS` leaves out the key's 7 bits in each byte.
_STAMP = np.frombuffer(_OPENING + b"\x80" * 8 + b"\0\x12\x09\x19", np.uint8)
_FIXED_BITS = np.frombuffer(b"\xff" * 5 + b"\x80" * 9 + b"\xff" * 3, np.uint8)
_KEY_BYTES, _KEY_PLACES = slice(5, 14), 128 ** np.arange(9, dtype=np.int64)
_FEWEST_SAMPLES = 32


class Series:
    """A metric's instances. Most of the sampler's bookkeeping is never read, so they are lazy."""

    def __init__(self, instances: Any) -> None:
        self._instances = instances

    def times(self) -> Times:
        # NumPy takes a list far more quickly than one of protobuf's containers.
        return np.array(self._instances.keys.u64[:], np.uint64).view(np.int64)

    def values(self) -> Floats:
        return numbers(self._instances.values)

    def texts(self) -> list[bytes]:
        return list(self._instances.values.text)


class _Doubles(Series):
    """Instances whose times and values are at hand."""

    def __init__(self, times: Times, values: Floats) -> None:
        self._times, self._values = times, values

    def times(self) -> Times:
        return self._times

    def values(self) -> Floats:
        return self._values

    def texts(self) -> list[bytes]:
        return []


class _Cut(NamedTuple):
    """A metric cut into 25-byte samples. `stamps` has the bytes before each of the `values`."""

    name: int
    stamps: bytes
    values: Floats


def decoded_series(encoded: Iterable[bytes]) -> Iterator[tuple[int, Series]]:
    """Yield each metric's name id and its instances."""
    clocks: dict[bytes, Times | None] = {}
    for data in encoded:
        cut = _cut(data)
        if cut and cut.stamps not in clocks:
            clocks[cut.stamps] = _times_in(cut.stamps)
        if cut and (times := clocks[cut.stamps]) is not None:
            yield cut.name, _Doubles(times, cut.values)
        else:
            message = decode("Series", data)
            yield message.name, Series(message.instances)


def _cut(data: bytes) -> _Cut | None:
    """Cut a metric as if all its samples were doubles, unless the bytes round them rule it out."""
    start = data.find(_OPENING, 0, _SAMPLE_BYTES)
    count = (len(data) - start) // _SAMPLE_BYTES
    if start < 0 or count < _FEWEST_SAMPLES:
        return None
    before, after = data[:start], data[start + count * _SAMPLE_BYTES :]
    try:
        decode("Series", before)  # Only then do the samples begin between two fields.
        others = decode("Series", before + after)
    except DecodeError:
        return None
    if others.HasField("instances"):
        return None
    stamps = np.ndarray(count, f"V{_STAMP_BYTES}", data, start, (_SAMPLE_BYTES,))
    values: Floats = np.ndarray(count, "<f8", data, start + _STAMP_BYTES, (_SAMPLE_BYTES,))
    return _Cut(others.name, stamps.tobytes(), values)


def _times_in(stamps: bytes) -> Times | None:
    """Decode the timestamps, provided that each sample is framed as a key and one double."""
    rows = np.frombuffer(stamps, np.uint8).reshape(-1, _STAMP_BYTES)
    if (rows & _FIXED_BITS).tobytes() != _STAMP.tobytes() * len(rows):
        return None
    times: Times = (rows[:, _KEY_BYTES] & 0x7F).astype(np.int64) @ _KEY_PLACES
    return times
