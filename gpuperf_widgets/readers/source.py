"""Turn what the user names into open streams, with any compression taken off."""

from __future__ import annotations

import glob
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import zstandard

from gpuperf_widgets.errors import ProfileError, warn

OneSource: TypeAlias = str | os.PathLike[str] | IO[bytes]

_HEAD_BYTES = 4096
_MAX_WRAPPERS = 4
_DAMAGE = (OSError, zlib.error, zipfile.BadZipFile, zstandard.ZstdError)


@dataclass(frozen=True)
class Options:
    """The arguments of `open_profile` that a reader may need."""

    rows: str | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Source:
    """One file, open at its first byte.

    `path` is set only where these very bytes lie on disk, so that a handle can come back for
    them. `size` is known only then, or for a seekable object.
    """

    name: str
    stream: IO[bytes]
    head: bytes
    path: Path | None = None
    size: int | None = None


class _Unpacked(io.RawIOBase):
    """A forward-only stream whose failures are `ProfileError`s. One cut short just ends."""

    def __init__(self, name: str, inner: Any, head: bytes = b"") -> None:
        self._name, self._inner, self._head = name, inner, head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), 1 << 20)
        data, self._head = self._head[:size], self._head[size:]
        if not data and self._inner is not None:
            try:
                data = getattr(self._inner, "read1", self._inner.read)(size)
            except EOFError:
                warn(f"{self._name} is cut short: its compressed data ends early.")
                self._inner = None
            except _DAMAGE as error:
                raise ProfileError(f"{self._name} is damaged: {error}") from None
        buffer[: len(data)] = data
        return len(data)


def expand(source: OneSource | Iterable[OneSource]) -> list[Path | IO[bytes]]:
    """List the files, folders and file objects that `source` stands for."""
    if isinstance(source, io.TextIOBase):
        raise ProfileError(
            f"{_name_of(source)} is open as text. Open it with 'rb', or use from_text()."
        )
    if hasattr(source, "read"):
        return [source]  # type: ignore[list-item]
    if isinstance(source, str | os.PathLike):
        return list(_matches(os.fspath(source)))
    if isinstance(source, bytes | bytearray | memoryview):
        return [io.BytesIO(source)]
    if not isinstance(source, Iterable):
        raise TypeError(f"expected a path, a list of paths or a binary file, got {source!r}")
    found = [one for item in source for one in expand(item)]
    if not found:
        raise ProfileError("no files were given.")
    return found


def _matches(text: str) -> list[Path]:
    if "\n" in text:
        raise ProfileError("this looks like a profile's text, not a path. Use from_text().")
    path = os.path.expanduser(text)
    if os.path.exists(path):
        return [Path(path)]
    if found := sorted(glob.glob(path, recursive=True)):
        return [Path(match) for match in found]
    cause = "no file matches this pattern" if glob.has_magic(path) else "no such file"
    raise ProfileError(f"{text}: {cause}.")


def _name_of(stream: object) -> str:
    name = getattr(stream, "name", None)
    return os.path.basename(name) if isinstance(name, str) and name else "<file object>"


def _sniff(name: str, stream: Any, path: Path | None = None) -> Source:
    if getattr(stream, "seekable", bool)() and stream.tell() == 0:
        head, size = stream.read(_HEAD_BYTES), stream.seek(0, os.SEEK_END)
        stream.seek(0)
        return Source(name, stream, head, path, size)
    head = b""
    while len(head) < _HEAD_BYTES and (more := stream.read(_HEAD_BYTES - len(head))):
        head += more
    return Source(name, io.BufferedReader(_Unpacked(name, stream, head)), head)


@contextmanager
def opened(item: Path | IO[bytes]) -> Iterator[Source]:
    """Open a file. A file object stays open: it is the caller's."""
    if not isinstance(item, Path):
        yield _sniff(_name_of(item), item)
        return
    try:
        stream = item.open("rb")
    except OSError as error:
        raise ProfileError(f"{item}: {error.strerror}.") from None
    with stream:
        yield _sniff(item.name, stream, item.resolve())


def unpack(source: Source, depth: int = 0) -> Iterator[Source]:
    """Yield the files inside gzip, zstd or zip data, or `source` itself if it is none of them."""
    inner: Iterable[tuple[str, Any]]
    if source.head.startswith(b"\x1f\x8b"):
        inner = [(source.name, gzip.GzipFile(fileobj=source.stream))]
    elif source.head.startswith(b"\x28\xb5\x2f\xfd"):
        reader = zstandard.ZstdDecompressor().stream_reader(
            source.stream, read_across_frames=True, closefd=False
        )
        inner = [(source.name, reader)]
    elif source.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        inner = _zip_members(source)
    else:
        yield source
        return
    if depth == _MAX_WRAPPERS:
        raise ProfileError(f"{source.name} is packed more than {_MAX_WRAPPERS} times over.")
    for name, stream in inner:
        yield from unpack(_sniff(name, _Unpacked(name, stream)), depth + 1)


def _zip_members(source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    stream = source.stream if source.size is not None else io.BytesIO(source.stream.read())
    try:
        with zipfile.ZipFile(stream) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir()
                and not member.filename.startswith("__MACOSX/")
                and not member.filename.endswith(".DS_Store")
            ]
            if not members:
                raise ProfileError(f"{source.name} is a zip archive with no files in it.")
            for member in members:
                with archive.open(member) as inner:
                    yield f"{source.name}:{member.filename}", inner
    except (*_DAMAGE, NotImplementedError, RuntimeError, UnicodeDecodeError) as error:
        raise ProfileError(f"{source.name} is a zip archive that cannot be read: {error}") from None
