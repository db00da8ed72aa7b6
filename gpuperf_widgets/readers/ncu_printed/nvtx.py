"""NVTX ranges, as a CSV cell and as the console lists them."""

from __future__ import annotations

import re

from gpuperf_widgets.readers.ncu_printed.launch import UNNAMED
from gpuperf_widgets.schema import join_path

_BETWEEN = re.compile(r'" {1,4}(?:\d{1,20} {1,4})?"')
# Nothing is escaped and names hold colons, so a name ends where the typed fields begin.
_PAYLOAD = r":Json(?:Registered)?:|:(?:none:none|(?i:u?int(?:32|64)|float|double):[^:]{0,64})"
_SHORT_TAIL = re.compile(_PAYLOAD + r"\Z")
_LONG_TAIL = re.compile(_PAYLOAD + r":(?:none:none|A?RGB:\w{1,16}):[A-Za-z]{4,12}:")
_NUMBERED = re.compile(r"<\d{1,20},(.*)>")
_STATE = "== NVTX State =="


def is_column(header: str) -> bool:
    """Whether a CSV column lists ranges."""
    return "range:pl_type" in header.lower()


def from_cells(cells: list[tuple[str, str]]) -> str:
    """Return the path in a row's NVTX cells, each given after its column's header."""
    ordered = sorted(cells, key=lambda pair: "start/stop" not in pair[0].lower())
    return join_path(name for header, cell in ordered for name in _names(header.lower(), cell))


def _names(header: str, cell: str) -> list[str]:
    listed = cell.partition('"')[2].rstrip().removesuffix('"')
    before = header.partition("range:")[0].count(":")
    tail = _LONG_TAIL if "msg" in header else _SHORT_TAIL
    names = []
    for item in _BETWEEN.split(listed) if listed else ():
        rest = item.split(":", before)[-1]
        match = tail.search(rest)
        message = rest[match.end() :] if match else ""
        name = rest[: match.start()] if match else rest
        names.append(name or (message if message not in ("", "none") else UNNAMED))
    return names


class ConsoleRanges:
    """Follows the NVTX blocks under a launch's title, or above the titles of a summary."""

    def __init__(self) -> None:
        self._started: list[str] = []
        self._pushed: list[str] = []
        self._block: list[str] | None = None
        self._summary_indent: int | None = None
        self._stale = False
        self._path: str | None = None

    @property
    def path(self) -> str:
        """The ranges listed last."""
        if self._path is None:
            self._path = join_path([*self._started, *self._pushed])
        return self._path

    def take(self, line: str, text: str) -> bool:
        """Read a line, stripped as `text`, if it belongs to a block."""
        indent = len(line) - len(line.lstrip())
        if text == _STATE:
            self._summary_indent, self._stale = indent, True
        elif text.startswith(("NVTX Start/End", "NVTX Push/Pop")):
            self._block = self._started if "Start/End" in text else self._pushed
        elif not (text.startswith("<") and text.endswith(">")):
            return False
        elif self._block is not None and (match := _NUMBERED.fullmatch(text)):
            self._block.append(match[1] or UNNAMED)
        elif self._summary_indent is not None:
            if self._stale:
                self._started, self._pushed, self._stale = [], [], False
            is_domain = text == "<default domain>" or indent <= self._summary_indent
            self._pushed += [] if is_domain else [text[1:-1] or UNNAMED]
        self._path = None
        return True

    def next_launch(self, summary: bool) -> None:
        """Pass a title. In a summary, the ranges above it hold until others are listed."""
        self._block, self._stale = None, True
        if not summary or self._summary_indent is None:
            self._started, self._pushed, self._summary_indent, self._path = [], [], None, None
