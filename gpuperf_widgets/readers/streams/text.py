"""Bytes to plain text, whatever the encoding, the line ends and the terminal's codes."""

from __future__ import annotations

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.progress import progress
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.source import HEAD_BYTES, Source

CHUNK_BYTES = 1 << 20
# A line that holds a result is longer than this, so real text meets `TEXT_BYTES` first.
_BYTES_PER_LINE = 32
# Left to choose among all code pages, the library misreads the few accents in a table of numbers.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x19\x1c-\x1f]")
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[ -/]{0,2}[@-~]|\][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\)|\([A-Z0-9]|[=>])"
)
# A NUL is what is left of UTF-16 that PowerShell appended to another encoding.
_INVISIBLE = ("\0", "\ufeff", "\u200b", "\x1a")
_AS_WINDOWS = "gpuperf_widgets.cp1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Read undecodable bytes as code page 1252. One log can mix it with UTF-8 at any point."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def _decoder(head: bytes) -> codecs.IncrementalDecoder:
    """Return a decoder for the file that begins with these bytes."""
    match = None
    # A profile in UTF-16 or UTF-32 is full of zero bytes. Other files need not load the library.
    if head.count(0) > 1:
        from charset_normalizer import from_bytes

        # The library rules out an encoding for a character cut in two, or for colour codes.
        sample = head[: len(head) // 4 * 4].replace(b"\x1b", b" ")
        match = from_bytes(sample, cp_isolation=_ENCODINGS).best()
    return codecs.getincrementaldecoder(match.encoding if match else "utf_8")(_AS_WINDOWS)


def _plain(text: str) -> str:
    """Give decoded text plain newlines and spaces, and take out what does not print."""
    for mark in _INVISIBLE:
        text = text.replace(mark, "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    # Web pages pad with no-break spaces, and some locales group digits with them.
    return text.replace("\xa0", " ").replace("\u202f", " ").replace("\u2009", " ")


def decoded_head(head: bytes) -> str:
    """Return the start of a file as plain text, for telling its format."""
    return _plain(_decoder(head).decode(head))


def is_text(head: bytes) -> bool:
    """Whether the file that begins with these bytes is text, and not binary data."""
    text = _decoder(head).decode(head)
    has_few_control_codes = len(_CONTROL.findall(text)) <= len(text) // 100
    return has_few_control_codes and "\0" * 4 not in text[:256]


def decoded_blocks(name: str, chunks: Iterable[bytes]) -> Iterator[str]:
    """Decode a file's chunks to blocks of whole lines. Only the last block can lack its newline."""
    decoder, unfinished_line = None, ""
    for chunk in chunks:
        decoder = decoder or _decoder(chunk[:HEAD_BYTES])
        text = unfinished_line + decoder.decode(chunk)
        # A final CR may be the first half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        unfinished_line = text[end:]
        limits.check(name, "a line's length in characters", len(unfinished_line), limits.LINE_BYTES)
        yield _plain(text[:end])
    if decoder is not None:
        yield _plain(unfinished_line + decoder.decode(b"", final=True))


class Chunks(NamedTuple):
    """All the bytes of a file, their number, and the number of its lines."""

    pieces: deque[bytes]
    size: int
    lines: int


def read_blocks(source: Source, check: Callable[[Chunks], None] | None = None) -> Iterator[str]:
    """Yield a file's text as `decoded_blocks` does, once its size is known to be within limits.

    `check` is first given all the file's bytes, so that it can refuse them too.
    """
    chunks = _read_chunks(source)
    if check is not None:
        check(chunks)
    return decoded_blocks(source.name, _with_progress(source.name, chunks.pieces))


def _read_chunks(source: Source) -> Chunks:
    """Read the whole file before any is parsed, so that input past a limit is refused quickly."""
    name = source.name
    limits.check(name, "the text's size in bytes", source.size or 0, limits.TEXT_BYTES)
    chunks: deque[bytes] = deque()
    size = line_length = line_count = 0
    while chunk := source.stream.read(CHUNK_BYTES):
        line_end = b"\n" if b"\n" in chunk else b"\r"
        first_end = chunk.find(line_end)
        line_length += len(chunk) if first_end < 0 else first_end
        limits.check(name, "a line's length in bytes", line_length, limits.LINE_BYTES)
        if first_end >= 0:
            line_length = len(chunk) - chunk.rfind(line_end) - 1
        size += len(chunk)
        # NumPy counts several times as fast as `bytes.count`.
        line_count += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(line_end)))
        limits.check(name, "the text's size in bytes", size, limits.TEXT_BYTES)
        limits.check(name, "the number of lines", line_count, limits.TEXT_BYTES // _BYTES_PER_LINE)
        chunks.append(chunk)
    return Chunks(chunks, size, line_count)


def _with_progress(name: str, chunks: deque[bytes]) -> Iterator[bytes]:
    """Yield the chunks under a progress bar, and let go of each one to free its memory."""
    done = 0
    with progress(name, sum(map(len, chunks))) as advance_to:
        while chunks:
            done += len(chunks[0])
            yield chunks.popleft()
            advance_to(done)
