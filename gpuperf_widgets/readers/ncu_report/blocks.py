"""The framing of a Nsight Compute report: length-prefixed messages, in blocks."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any, NamedTuple

from google.protobuf.message import DecodeError

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.readers.ncu_report.code import Spool, Store
from gpuperf_widgets.readers.ncu_report.messages import decode, text
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.source import Source, read_ahead

MAGIC = b"NVR\0"
_VERSION = 7
_LENGTH = struct.Struct("<I")
_WINDOW_BYTES = 1 << 14
# A stream is copied ahead only if its results are so small that a limit comes within this many
# bytes. Larger ones take longer to unpack than to decode, so counting them first would gain little.
_MOST_AHEAD = 4 << 30
# Results follow a block's sources and graph topologies in this order: header field, message, name.
_RESULTS = (
    ("kernels", "Kernel", ""),
    ("ranges", "Range", "range"),
    ("command_lists", "CommandList", "command list"),
    ("graphs", "Stream", "graph"),
)


class Entry(NamedTuple):
    """One result, still encoded. `workload` is empty for a kernel."""

    message: str
    workload: str
    data: bytes
    offset: int
    process: int


class _CutShort(Exception):
    pass


def _outline(header: bytes) -> tuple[int, int]:
    """Return the size of a block, with this header and its length, and its number of results."""
    block = decode("Block", header)
    results = sum(getattr(block, field) for field, _, _ in _RESULTS)
    if not header or 4 * results > block.size:
        raise DecodeError
    return 4 + len(header) + block.size, results


def _count_results(stream: IO[bytes], first_block: int, size: int) -> int:
    """Count the results in whole blocks. Both positions are from where the stream stands."""
    start, at, count, blocks = stream.tell(), first_block, 0, 0
    # Small blocks come many to a read, and their headers are much alike.
    outline, length_at = lru_cache(maxsize=1024)(_outline), _LENGTH.unpack_from
    with suppress(DecodeError, struct.error):
        while count <= limits.RESULTS and blocks < 3 * limits.RESULTS:
            stream.seek(start + at)
            window, within = stream.read(_WINDOW_BYTES), 0
            (length,) = length_at(window)
            if length > limits.ENTRY_BYTES:
                break
            if 4 + length > len(window):
                within, results = _outline(window[4:] + stream.read(4 + length - len(window)))
                count += results * (at + within <= size)
            while within + 4 <= len(window):
                end = within + 4 + length_at(window, within)[0]
                if end > len(window):
                    break
                step, results = outline(window[within + 4 : end])
                within, blocks = within + step, blocks + 1
                if at + within <= size:
                    count += results
            at += within
    return count


class Blocks:
    """Iterates over a report's results.

    `strings` grows on the way, and is whole only at the end: a result may use a name that a
    later block defines. `store` learns where the compiled code lies.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.position = 0
        self.store = Store(source.name, source.path or Spool(), [])
        self.strings: list[str] = []
        self.cut_short = False
        self._results = self._others = self._text = self._block_end = 0

    def __iter__(self) -> Iterator[Entry]:
        try:
            self._read(len(MAGIC))
            version = decode("FileHeader", self._read(self._length())).version
            if version > _VERSION:
                raise ProfileError(
                    f"{self._source.name} is a report of format version {version}, and the "
                    f"newest known is {_VERSION}. Export it: ncu --import FILE --csv --page raw"
                )
            yield from self._blocks()
        except _CutShort:
            self.cut_short = True

    def _blocks(self) -> Iterator[Entry]:
        default_process = -1
        while first := self._source.stream.read(1):
            self.position += 1
            length = int.from_bytes(first + self._read(3), "little")
            if not length:
                raise self.corrupt("a block has no header")
            header = decode("Block", self._read(length))
            self._check_counts(header)
            self.strings += map(text, header.strings.items)
            if header.session.HasField("id"):
                default_process = header.session.id
            process = header.process.id if header.HasField("process") else default_process
            end = self._block_end = self.position + header.size
            for _ in range(header.sources):
                self._keep_source(self._length(end), process)
            for _ in range(header.topologies):
                self._skip(self._length(end))
            for field, message, workload in _RESULTS:
                for _ in range(getattr(header, field)):
                    size, offset = self._length(end), self.position
                    yield Entry(message, workload, self._read(size), offset, process)
            if self.position < end:
                raise self.corrupt("a block holds data that is no source and no known result")

    def _check_counts(self, header: Any) -> None:
        name, counts = self._source.name, [getattr(header, field) for field, _, _ in _RESULTS]
        if 4 * (header.sources + header.topologies + sum(counts)) > header.size:
            raise self.corrupt("a block lists more entries than it has room for")
        self._results += sum(counts)
        # An empty block or source costs time but no memory, so they get a looser bound.
        self._others += 1 + header.sources + header.topologies
        limits.check(name, "the number of results", self._results, limits.RESULTS)
        limits.check(name, "the number of blocks and sources", self._others, 3 * limits.RESULTS)
        names = len(self.strings) + len(header.strings.items)
        limits.check(name, "the number of metric names", names, limits.NAMES)
        self._text += header.strings.ByteSize()
        limits.check(name, "the size of its names in bytes", self._text, limits.ENTRY_BYTES)

    def results_in_all(self, share: float, copy: IO[bytes]) -> int:
        """Count the results of the whole file, from the headers of the blocks still to come.

        The count is never too high, and stops at damage. `share` is how much of a limit the results
        so far take up. A stream that cannot seek is put in `copy`, which must then stay open.
        """
        stream, size = self._source.stream, self._source.size
        if size is None:
            if self.position > share * _MOST_AHEAD:
                return 0
            self._source = read_ahead(self._source, _MOST_AHEAD, copy)
            stream, size = copy, self.position + copy.tell()
            copy.seek(0)
        resume_at = stream.tell()
        later = _count_results(stream, self._block_end - self.position, size - self.position)
        stream.seek(resume_at)
        return 0 if self._block_end > size else self._results + later

    def corrupt(self, cause: str) -> ProfileError:
        """Return the error for damage at the current position."""
        return ProfileError(f"{self._source.name} is corrupt near byte {self.position:,}: {cause}.")

    def _length(self, end: int | None = None) -> int:
        length = int.from_bytes(self._read(4), "little")
        if end is not None and self.position + length > end:
            raise self.corrupt(f"an entry of {length:,} bytes runs past the end of its block")
        return length

    def _read(self, size: int) -> bytes:
        limits.check(self._source.name, "an entry's size in bytes", size, limits.ENTRY_BYTES)
        data = self._source.stream.read(size)
        self.position += len(data)
        if len(data) < size:
            raise _CutShort
        return data

    def _pieces(self, size: int) -> Iterator[bytes]:
        for done in range(0, size, 1 << 20):
            yield self._read(min(size - done, 1 << 20))

    def _keep_source(self, size: int, process: int) -> None:
        start = self.position
        # An entry over the limit will never be read, so a stream's need not be copied.
        pieces = self._pieces(size) if size <= limits.ENTRY_BYTES else ()
        self.store.sources.append(self.store.keep(pieces, start, size, process))
        self._skip(start + size - self.position)

    def _skip(self, size: int) -> None:
        if self._source.allowance is not None:
            self._source.allowance.check_room_for(self.position + size)
        if self._source.size is None:
            for _ in self._pieces(size):
                pass
        elif self.position + size > self._source.size:
            raise _CutShort
        else:
            self.position = self._source.stream.seek(size, os.SEEK_CUR)
