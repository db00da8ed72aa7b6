"""A report's cubins, and its counts by instruction and by opcode, decoded when asked for."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.code import (
    SAMPLER_SETTINGS,
    Code,
    CodeHandle,
    Counts,
    is_about_code,
    no_counts,
)
from gpuperf_widgets.readers.cubin import Cubin, Image, clean_path
from gpuperf_widgets.readers.ncu_report.messages import decode, numbers, text
from gpuperf_widgets.readers.ncu_report.samples import fingerprint
from gpuperf_widgets.readers.ncu_report.scalars import heads_of, named
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.schema import Notes, objects

#: A source entry begins with its reference, and then its cubin if it has one.
_SOURCE_HEAD_BYTES, _CUBIN_TAG = 12, b"\x22"
_SPOOL_MEMORY_BYTES = 8 << 20
_UNKNOWN_PROCESS = -1


class Extent(NamedTuple):
    """Where an entry lies in a `Store`, its process, and where it lay in the report."""

    offset: int
    size: int
    process: int
    position: int


class Spool:
    """Copies of the entries of a report that cannot be read twice. Large ones go to disk."""

    def __init__(self, data: bytes = b"") -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._turn, self.size = threading.Lock(), 0
        self.append(data)

    def append(self, data: bytes) -> None:
        self.size += self._file.write(data)

    def read(self, offset: int, size: int) -> bytes:
        with self._turn:
            self._file.seek(offset)
            return self._file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.read(0, self.size),)


class Store:
    """A report's entries, in its file or in a `Spool`. `sources` are those that hold modules."""

    def __init__(self, name: str, where: Path | Spool, sources: list[Extent]) -> None:
        self.name, self.where, self.sources = name, where, sources
        self._modules: dict[Extent, Cubin] = {}

    def keep(self, pieces: Iterable[bytes], position: int, size: int, process: int) -> Extent:
        """Note an entry of the report. Its `pieces` are taken only if there is a spool."""
        if not isinstance(self.where, Spool):
            return Extent(position, size, process, position)
        offset = self.where.size
        for piece in pieces:
            self.where.append(piece)
        return Extent(offset, size, process, position)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.where, self.sources)

    def __deepcopy__(self, memo: object) -> Store:
        return self

    def read(self, offset: int, size: int) -> bytes:
        if isinstance(self.where, Spool):
            return self.where.read(offset, size)
        try:
            with self.where.open("rb") as file:
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            raise self.gone(f"cannot be read ({error.strerror})") from None

    def gone(self, problem: str) -> ProfileError:
        return ProfileError(
            f"{self.name} {problem} since it was opened, and its code is read on demand. "
            "Open it again."
        )

    @cached_property
    def _by_reference(self) -> dict[int, list[list[Extent]]]:
        """Each reference's modules. An entry without a cubin adds to the module before it."""
        found: dict[int, list[list[Extent]]] = defaultdict(list)
        for extent in self.sources:
            head = self.read(extent.offset, min(extent.size, _SOURCE_HEAD_BYTES))
            reference, rest = _reference_in(head)
            earlier = [one for one in found[reference] if one[0].process == extent.process]
            if earlier and not rest.startswith(_CUBIN_TAG):
                earlier[-1].append(extent)
            else:
                found[reference].append([extent])
        return found

    def module(self, reference: int, launch: Extent) -> Cubin | None:
        """Return the module that a launch means. Every process numbers its modules alike."""
        processes = (launch.process, _UNKNOWN_PROCESS)
        own = [one for one in self._by_reference.get(reference, ()) if one[0].process in processes]
        if not own:
            return None
        entries = ([one for one in own if one[0].position < launch.position] or own[:1])[-1]
        if entries[0] not in self._modules:
            self._modules[entries[0]] = Cubin(self.name, partial(self._image, entries))
        return self._modules[entries[0]]

    def _image(self, entries: list[Extent]) -> Image:
        cubin, loads = b"", []
        files: dict[str, bytes] = {}
        for offset, size, *_ in entries:
            limits.check(self.name, "the size of a module in bytes", size, limits.ENTRY_BYTES)
            with self.decoding("module"):
                entry = decode("Source", self.read(offset, size))
            cubin = cubin or entry.cubin
            loads += [(load.address, load.symbol) for load in entry.loads.functions]
            files |= {clean_path(text(file.name)): file.content for file in entry.files.items}
        return Image(cubin, loads, files)

    @contextmanager
    def decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except DecodeError:
            raise ProfileError(f"{self.name} has a damaged {what}.") from None


def _reference_in(head: bytes) -> tuple[int, bytes]:
    """Decode the first field of a source entry, and return it with the bytes after it."""
    for end in range(2, len(head) + 1):
        if head[end - 1] < 0x80:
            try:
                return decode("Reference", head[:end]).reference, head[end:]
            except DecodeError:
                break
    return 0, b""


class CodeNames:
    """Picks the metrics about code out of a report's `strings`, which grow while it is read."""

    def __init__(self, strings: list[str]) -> None:
        self._strings, self._seen = strings, 0
        self._numbers: list[int] = []
        self._by_layout: dict[int, Notes[int]] = {}

    def among(self, ids: NDArray[np.uint32]) -> Notes[int]:
        """Map the names of those that a launch has to their ids. Launches share their `ids`."""
        strings = self._strings
        if self._seen < len(strings):
            self._numbers += [
                n for n in range(self._seen, len(strings)) if is_about_code(strings[n])
            ]
            self._seen, self._by_layout = len(strings), {}
        if id(ids) not in self._by_layout:
            found = {strings[n]: n for n in ids[np.isin(ids, self._numbers)].tolist()}
            only_settings = found.keys() <= set(SAMPLER_SETTINGS)
            self._by_layout[id(ids)] = Notes({} if only_settings else found)
        return self._by_layout[id(ids)]


@dataclass(eq=False, repr=False, slots=True)
class ReportCode(CodeHandle):
    """The launch whose result lies at `extent`. `ids` has its metrics' numbers in the report."""

    store: Store
    extent: Extent
    message: str
    checksum: int
    ids: Notes[int]
    #: A kernel's encoded reference to its module, which saves reading the result to find it.
    module: bytes | None

    @property
    def identity(self) -> str:
        return f"{self.checksum:08x}-{self.extent.size:x}"

    @property
    def names(self) -> Collection[str]:
        return self.ids.keys()

    def load(self, names: Iterable[str]) -> Code:
        store, wanted = self.store, {self.ids[name]: name for name in names if name in self.ids}
        if not wanted and self.module is not None:
            with store.decoding("reference to a module"):
                return Code({}, self._modules([decode("Reference", self.module).reference]))
        try:
            result = decode(f"{self.message}Code", store.read(*self.extent[:2]))
        except DecodeError:
            raise store.gone("has changed") from None
        counts = self._counts_in(result.metrics[:], wanted) if wanted else {}
        references = [result.source.reference] if self.message == "Kernel" else result.references
        return Code(counts, self._modules(references))

    def _modules(self, references: Iterable[int]) -> tuple[Cubin, ...]:
        modules = [self.store.module(reference, self.extent) for reference in references]
        return tuple(filter(None, modules))

    def _counts_in(self, encoded: list[bytes], wanted: dict[int, str]) -> dict[str, Counts]:
        heads = heads_of(encoded)
        if fingerprint(heads) != self.checksum:
            raise self.store.gone("has changed")
        counts = {}
        with self.store.decoding("count by instruction"):
            for number, total, data in named(encoded, heads, wanted):
                counts[wanted[number]] = self._counts(wanted[number], total, data)
        return counts

    def _counts(self, name: str, total: float, encoded: bytes) -> Counts:
        instances = decode("Series", encoded).instances
        keys, values = instances.keys, numbers(instances.values)
        if not keys.text and not keys.u64:
            return no_counts(total)
        found = objects(map(text, keys.text)) if keys.text else np.array(keys.u64[:], np.uint64)
        if len(found) != len(values):
            raise ProfileError(f"{self.store.name}: {name} has not one key for each value.")
        return Counts(total, found, values)
