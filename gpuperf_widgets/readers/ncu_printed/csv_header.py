"""The header of a CSV: where it is, how its lines split, and what each column holds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from gpuperf_widgets.readers.ncu_printed import nvtx

_LANDMARK = re.compile(r"kernel[ _]name|process[ _]id", re.IGNORECASE)
#: The columns that say which launch a row belongs to.
IDENTITY = (
    *("id", "process id", "process name", "host name", "kernel name", "kernel time", "context"),
    *("stream", "block size", "grid size", "device", "cc", "invocations", "domain"),
    *("series id", "combination"),
)
_DELIMITER_AFTER = re.compile(r'"{0,2} *([,;\t|])')
_DELIMITER_BEFORE = re.compile(r'([,;\t|]) *"{0,2}\Z')
_FIRST_CELL = re.compile(r'"(?:ID|Process ID|Domain)"')
# A landmark is among the first columns, unless someone has moved those to the end.
_NEAR = 500


@lru_cache(maxsize=8)
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    # Not `csv.reader`: its limit on a cell's length is global, and real cells are longer.
    return re.compile(rf'(?: *+"((?:[^"]++|"")*+)" *+|([^{delimiter}]*+))[{delimiter}]')


def split(line: str, delimiter: str) -> list[str]:
    """Split a line into cells. A cell whose quotes are broken keeps them."""
    quotes = line.count('"')
    if not quotes:
        return line.split(delimiter)
    bare = line.removesuffix(delimiter)
    if bare[0] == bare[-1] == '"':
        cells = bare[1:-1].split(f'"{delimiter}"')
        if 2 * len(cells) == quotes:
            return cells
    # Quotes are mostly in the first cells only, so the rest can be split plainly.
    end = line.find(delimiter, line.rfind('"'))
    head, tail = (line, []) if end < 0 else (line[:end], line[end + 1 :].split(delimiter))
    found = _cell_pattern(delimiter).findall(head + delimiter)
    return [plain or quoted.replace('""', '"') for quoted, plain in found] + tail


def unwrap(line: str) -> str:
    """Undo a spreadsheet that took the whole line for one cell, and quoted it."""
    line = line.rstrip(";\t")
    return line[1:-1].replace('""', '"') if line[:1] == line[-1:] == '"' else line


@dataclass(frozen=True)
class Header:
    """`index` finds a column by its name in lower case. `quoted` is true as ncu writes them."""

    cells: list[str]
    index: dict[str, int]
    delimiter: str
    quoted: bool
    wrapped: bool

    @property
    def is_long(self) -> bool:
        """Whether each metric has a row, rather than a column."""
        return "metric name" in self.index

    @property
    def identity(self) -> list[int]:
        """The columns that together tell launches apart."""
        return [j for name, j in self.index.items() if name in IDENTITY or nvtx.is_column(name)]


def _normal(cell: str) -> str:
    return (
        cell.lower() if nvtx.is_column(cell) else " ".join(cell.lower().replace("_", " ").split())
    )


def find_header(line: str) -> Header | None:
    """Return the header that a line holds, perhaps after some of the program's output."""
    match = _LANDMARK.search(line, 0, _NEAR) or _LANDMARK.search(
        line, max(len(line) - _NEAR, _NEAR - 20)
    )
    if not match:
        return None
    before = line[max(match.start() - 20, 0) : match.start()]
    beside = _DELIMITER_AFTER.match(line, match.end()) or _DELIMITER_BEFORE.search(before)
    if not beside:
        return None
    delimiter = beside[1]
    if wrapped := before.endswith('""'):
        line = unwrap(line)
    first = _FIRST_CELL.search(line, 0, _NEAR)
    if first and not line[: first.start()].rstrip(" ").endswith(delimiter):
        line = line[first.start() :]
    cells = [cell.strip() for cell in split(line, delimiter)]
    index = {_normal(cell): j for j, cell in enumerate(cells) if cell}
    long = "metric name" in index and ("metric value" in index or "average" in index)
    ncus = index.keys() >= {"kernel name", "process id"}
    wide = "metric name" not in index and (ncus or any("__" in cell for cell in cells))
    if not (long or wide) or not index.keys() & {"kernel name", "process id"}:
        return None
    return Header(cells, index, delimiter, line.lstrip().startswith('"'), wrapped)
