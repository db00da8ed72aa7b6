"""Open a file as a stream, with any compression and archive taken off."""

from __future__ import annotations

import gzip
import io
import os
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self, TypeAlias, cast

import zstandard

from gpuperf_widgets.errors import NotAProfile, ProfileError, warn
from gpuperf_widgets.readers.streams import limits

OneSource: TypeAlias = str | os.PathLike[str] | IO[bytes]

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
#: The member that makes a zip archive a saved profile, in every version of that format.
SAVED_MARK = "gpuperf/zarr.json"
#: What reading or decompressing a damaged file can raise.
DAMAGE = (OSError, zlib.error, zipfile.BadZipFile, tarfile.TarError, zstandard.ZstdError)
#: How much of a file is looked at to tell its format and its encoding.
HEAD_BYTES = 4096

_PIECE_BYTES = 1 << 20
_MAX_WRAPPERS = 4
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_TAR_MAGIC, _TAR_MAGIC_AT = (b"ustar\0", b"ustar  \0"), 257
# A `gzip.open` object says that it can seek, but does so by unpacking everything.
_CHEAP_TO_SEEK = (io.BytesIO, io.BufferedReader, io.BufferedRandom, io.FileIO)


@dataclass(frozen=True)
class Options:
    """The arguments of `open_profile` that a reader may need."""

    rows: str | None = None
    decimal: str | None = None
    #: Whether a reader that can leave the values in the file, for Dask, should do so.
    lazy: bool = False


@dataclass(frozen=True)
class Source:
    """One file, open at its first byte.

    `head` is a copy of its first bytes. `path` is set only if the file lies on disk uncompressed,
    so that a handle can read it again later. `size` is set only if the stream can seek.
    """

    name: str
    stream: IO[bytes]
    head: bytes
    path: Path | None = None
    size: int | None = None
    #: Set if the file is being unpacked.
    allowance: Allowance | None = None


class Allowance:
    """How much one file may unpack to, over all its layers and members."""

    def __init__(self, packed: Source) -> None:
        self._packed, self._spent = packed, 0

    def spend(self, size: int) -> None:
        """Count unpacked bytes, and refuse the file once they are too many."""
        self._spent += size
        self._check(self._spent, self._packed.stream.tell())

    def check_room_for(self, size: int) -> None:
        """Refuse the file now, if even the whole of it may not unpack to so many bytes."""
        if self._packed.size is not None:
            self._check(size, self._packed.size)

    def _check(self, unpacked: int, packed: int) -> None:
        by_ratio = limits.UNPACKED_RATIO * packed
        limit = min(max(by_ratio, limits.UNPACKED_FREELY), limits.UNPACKED_BYTES)
        if unpacked > limit:
            raise ProfileError(
                f"{self._packed.name}: its decompressed size in bytes is over the limit of "
                f"{limit:,}. If you trust the file, decompress it first."
            )


class _Forward(io.RawIOBase):
    """A stream that cannot seek, and gives `head` and then the bytes of `inner`.

    Damage raises a `ProfileError`. Compressed data that is cut short ends with a warning.
    """

    def __init__(
        self, name: str, inner: Any, head: bytes = b"", allowance: Allowance | None = None
    ) -> None:
        self._name, self._inner, self._allowance = name, inner, allowance
        self._pending, self._position = memoryview(head), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._pending and self._inner is not None:
            self._pending = memoryview(self._more(min(len(buffer), _PIECE_BYTES)))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        self._position += size
        return size

    def _more(self, size: int) -> bytes:
        try:
            read = getattr(self._inner, "read1", self._inner.read)
            data = read(size)
        except EOFError:
            warn(f"{self._name} is cut short: its compressed data ends early.")
            data, self._inner = b"", None
        except DAMAGE as error:
            raise ProfileError(f"{self._name} is damaged: {error}") from None
        if not isinstance(data, bytes | bytearray):
            raise open_as_text(self._name)
        if self._allowance is not None:
            self._allowance.spend(len(data))
        return bytes(data)


class _Chain:
    """Gives the bytes of one stream, and then those of another."""

    def __init__(self, first: IO[bytes], second: IO[bytes]) -> None:
        self._first, self._second = first, second

    def read(self, size: int) -> bytes:
        return self._first.read(size) or self._second.read(size)


def read_ahead(source: Source, size: int, copy: IO[bytes]) -> Source:
    """Copy about `size` of a stream's next bytes, and return a source that still gives them.

    `copy` is left at its end, and must be at its start when that source is read.
    """
    while copy.tell() < size and (piece := source.stream.read(_PIECE_BYTES)):
        copy.write(piece)
    stream = io.BufferedReader(_Forward(source.name, _Chain(copy, source.stream)), 1 << 16)
    return replace(source, stream=stream)


class _Zstd:
    """Decompresses zstd data. Unlike the library's own reader, it notices a cut."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed, self._unused = packed, b""
        self._frame: Any = None

    def read(self, size: int) -> bytes:
        # Small reads are the only bound on the output, as one kilobyte can unpack to 32 MB.
        while packed := self._unused or self._packed.read(1024):
            self._frame = self._frame or zstandard.ZstdDecompressor().decompressobj()
            data: bytes = self._frame.decompress(packed)
            self._unused = b""
            if self._frame.eof:
                self._unused, self._frame = self._frame.unused_data, None
            if data:
                return data
        if self._frame is not None:
            raise EOFError
        return b""


def open_as_text(name: str) -> ProfileError:
    """Return the error for a file object that gives text, not bytes."""
    return ProfileError(f"{name} is open as text. Open it with 'rb', or use from_text().")


def name_of(stream: object) -> str:
    """Return a file object's name, without its folder."""
    name = getattr(stream, "name", None)
    return os.path.basename(name) if isinstance(name, str) and name else "<file object>"


def _as_source(name: str, stream: Any, path: Path | None = None) -> Source:
    """Look at a stream's first bytes, and return a source that still begins with them."""
    if isinstance(stream, _CHEAP_TO_SEEK) and stream.seekable() and stream.tell() == 0:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        try:
            head = stream.read(HEAD_BYTES)
        except OSError as error:
            raise ProfileError(f"{name} cannot be read: {error}") from None
        stream.seek(0)
        return Source(name, cast(IO[bytes], stream), head, path, size)
    forward, head = _Forward(name, stream), b""
    while len(head) < HEAD_BYTES and (more := forward.read(HEAD_BYTES - len(head))):
        head += more
    return Source(name, io.BufferedReader(_Forward(name, forward, head), 1 << 16), head)


@contextmanager
def opened(item: Path | IO[bytes], name: str | None = None) -> Iterator[Source]:
    """Open a file for the length of the block. A file object from the caller is left open."""
    if not isinstance(item, Path):
        yield _as_source(name or name_of(item), item)
        return
    try:
        stream = item.open("rb")
    except OSError as error:
        raise ProfileError(f"{item}: {error.strerror}.") from None
    with stream:
        yield _as_source(name or item.name, stream, item.resolve())


@contextmanager
def seekable(source: Source) -> Iterator[Source]:
    """Yield `source` if it can seek, or else a temporary copy of it that can."""
    if source.size is not None:
        yield source
        return
    with tempfile.TemporaryFile() as copy:
        while piece := source.stream.read(_PIECE_BYTES):
            copy.write(piece)
            limits.check(source.name, "its size in bytes", copy.tell(), limits.UNPACKED_BYTES)
        size = copy.tell()
        copy.seek(0)
        yield Source(source.name, copy, source.head, None, size)


def unpack(source: Source) -> Generator[Source, None, None]:
    """Yield the files inside gzip, zstd, zip or tar data, or else `source` itself.

    A saved profile is a zip archive too. It is yielded whole, and can seek.
    """
    return _unpack(source, 0, Allowance(source))


def _unpack(source: Source, depth: int, allowance: Allowance) -> Generator[Source, None, None]:
    def inside(name: str, stream: Any) -> Iterator[Source]:
        if depth == _MAX_WRAPPERS:
            raise ProfileError(f"{source.name} is packed more than {_MAX_WRAPPERS} times over.")
        unpacked = _as_source(name, _Forward(name, stream, allowance=allowance))
        return _unpack(replace(unpacked, allowance=allowance), depth + 1, allowance)

    if source.head.startswith(_GZIP_MAGIC):
        yield from inside(source.name, gzip.GzipFile(fileobj=source.stream, mode="rb"))
    elif source.head.startswith(_ZSTD_MAGIC):
        yield from inside(source.name, _Zstd(source.stream))
    elif source.head.startswith(ZIP_MAGIC):
        with seekable(source) as whole, zip_archive(whole.name, whole.stream) as archive:
            if SAVED_MARK in archive.namelist():
                yield whole
                return
            for member in _files_in(whole.name, archive):
                with zip_errors(whole.name):
                    stream = archive.open(member)
                with stream:
                    yield from inside(f"{source.name}:{member.filename}", stream)
    elif source.head.startswith(_TAR_MAGIC, _TAR_MAGIC_AT):
        for name, member_stream in _files_in_tar(source):
            yield from inside(f"{source.name}:{name}", member_stream)
    else:
        yield source


def _files_in_tar(source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file's name and content, in one pass. Nothing is written to disk."""
    count = 0
    try:
        with tarfile.open(fileobj=source.stream, mode="r|", tarinfo=_WholeHeader) as archive:
            for member in archive:
                name = member.name.removeprefix("./")
                if member.isdir() or not _is_content(name):
                    continue
                if member.isfile() and (stream := archive.extractfile(member)):
                    count += 1
                    yield name, stream
                else:
                    warn(f"{source.name}:{name} is a link or a device, and is left out.")
    except ProfileError:
        raise
    except (*DAMAGE, ValueError, OverflowError, RecursionError) as error:
        raise ProfileError(
            f"{source.name} is a tar archive that is cut short or cannot be read: {error}"
        ) from None
    if not count:
        raise NotAProfile(f"{source.name} is a tar archive with no files in it.")
    # A checksum of the compression around the archive is checked only at its end.
    while source.stream.read(_PIECE_BYTES):
        pass


class _WholeHeader(tarfile.TarInfo):
    """Refuses a cut or damaged header, which `tarfile` would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None


@contextmanager
def zip_errors(name: str) -> Iterator[None]:
    """Turn the many errors that `zipfile` can raise into a `ProfileError`."""
    try:
        yield
    except ProfileError:
        raise
    except (*DAMAGE, EOFError, RuntimeError, ValueError, OverflowError, struct.error) as error:
        raise ProfileError(
            f"{name} is a zip archive that is cut short or cannot be read: {error}"
        ) from None


def zip_archive(name: str, stream: Any) -> zipfile.ZipFile:
    """Read a zip archive's table of contents."""
    with zip_errors(name):
        archive = zipfile.ZipFile(stream)
    # `zipfile` unpacks bzip2 and LZMA with no bound on the output.
    methods = {member.compress_type for member in archive.infolist()}
    if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ProfileError(f"{name} is a zip archive that does not use deflate. Unzip it first.")
    return archive


def _is_content(name: str) -> bool:
    """Whether a member is a file, and not a folder or something that macOS added."""
    is_added = name.startswith("__MACOSX/") or name.rpartition("/")[2].startswith("._")
    return not is_added and not name.endswith(("/", ".DS_Store"))


def _files_in(name: str, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if _is_content(member.filename)]
    if not members:
        raise ProfileError(f"{name} is a zip archive with no files in it.")
    return members
