"""Decode the scalars of many encoded metrics at once.

A report holds millions of tiny messages, and making a Python object of each would take most of
the time. Nearly all begin `08 <name> 12 <length> <tag> <number>`, within their first 16 bytes or
so. NumPy cuts every message to that head and decodes all the heads together. The rest (text, no
value, any other layout) go through protobuf.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuperf_widgets.readers.ncu_report.messages import decode, text
from gpuperf_widgets.schema import Floats, Ints, Mask

_HEAD = 24
_NAME_TAG, _VALUE_TAG = 0x08, 0x12
_DOUBLE_TAG, _U32_TAG, _U64_TAG = 0x19, 0x20, 0x28
_LONGEST_VARINT = 10
_CACHED_BYTES = 4096
_TOP_BITS = np.uint64(0x8080_8080_8080_8080)
#: The steps that close the gaps between 8 groups of 7 bits: how far to shift, and what stays put.
_PACKING = (
    (np.uint64(1), np.uint64(0x00FF_00FF_00FF_00FF)),
    (np.uint64(2), np.uint64(0x0000_FFFF_0000_FFFF)),
    (np.uint64(4), np.uint64(0x0000_0000_FFFF_FFFF)),
)


class Scalars(NamedTuple):
    """Each message's name id and number (NaN if it has none), and the texts by position."""

    ids: Ints
    values: Floats
    texts: dict[int, str]


def heads_of(encoded: list[bytes]) -> NDArray[np.bytes_]:
    """Cut each message to the part that holds its name and scalar."""
    return np.fromiter(encoded, f"S{_HEAD}", len(encoded))


def _name_ids(rows: NDArray[np.uint8]) -> tuple[Ints, NDArray[np.uint8], Mask]:
    """Return each head's name id, 1 where that takes a second byte, and where the id is sure."""
    low = rows[:, 1]
    wide: NDArray[Any] = low >> 7
    high = rows[:, 2] * wide
    ids = (low & 0x7F) | (high.astype(np.intp) << 7)
    return ids, wide, (rows[:, 0] == _NAME_TAG) & (high < 0x80)


def named(
    encoded: list[bytes], heads: NDArray[np.bytes_], wanted: Collection[int]
) -> Iterator[tuple[int, float, bytes]]:
    """Yield the name id, the number and the bytes of the few messages that have these ids."""
    ids, _, sure = _name_ids(heads.view(np.uint8).reshape(-1, _HEAD))
    for position in np.flatnonzero(np.isin(ids, list(wanted), kind="sort") | ~sure).tolist():
        name, value = _one(encoded[position])
        if name in wanted:
            yield name, np.nan if isinstance(value, str) else value, encoded[position]


def scalars(encoded: list[bytes], heads: NDArray[np.bytes_]) -> Scalars:
    """Decode messages, given their `heads_of`."""
    flat = heads.view(np.uint8)
    rows = flat.reshape(-1, _HEAD)
    ids, wide, sure = _name_ids(rows)
    at = np.arange(2, len(flat), _HEAD) + wide
    length, tag = flat[at + 1], flat[at + 2]
    usual = sure & (flat[at] == _VALUE_TAG)
    doubles = usual & (tag == _DOUBLE_TAG) & (length == 9)
    integers = usual & ((tag == _U64_TAG) | (tag == _U32_TAG))
    integers &= (length > 1) & (length <= 1 + _LONGEST_VARINT)

    values = np.full(len(rows), np.nan)
    if doubles.any():
        unaligned = np.ndarray(len(flat) - 7, "<f8", flat, strides=(1,))
        values[doubles] = unaligned[at[doubles] + 3]
    values[integers] = _varints(flat, at[integers] + 3)

    texts = {}
    for position in np.flatnonzero(~(doubles | integers)).tolist():
        data = encoded[position]
        name, value = (_remembered if len(data) < _CACHED_BYTES else _one)(data)
        ids[position] = name
        if isinstance(value, str):
            texts[position] = value
        else:
            values[position] = value
    return Scalars(ids, values, texts)


def _varints(flat: NDArray[np.uint8], at: Ints) -> NDArray[np.uint64]:
    """Decode varints, which have 7 bits in a byte. A byte's top bit says that another follows."""
    words = np.ndarray(len(flat) - 7, "<u8", flat, strides=(1,))[at]
    last_bytes = ~words & _TOP_BITS
    words &= (last_bytes ^ (last_bytes - np.uint64(1))) & ~_TOP_BITS
    for shift, low_halves in _PACKING:
        words = (words & low_halves) | ((words & ~low_halves) >> shift)
    longer = np.flatnonzero(last_bytes == 0)
    for step in range(8, _LONGEST_VARINT):
        byte = flat[at[longer] + step]
        words[longer] |= (byte & 0x7F).astype(np.uint64) << np.uint64(7 * step)
        longer = longer[byte >= 0x80]
    return words


def _one(data: bytes) -> tuple[int, float | str]:
    metric = decode("Metric", data)
    for _, value in metric.value.ListFields():
        return metric.name, text(value) if isinstance(value, bytes) else float(value)
    return metric.name, np.nan


_remembered = lru_cache(maxsize=1024)(_one)
