"""One line of a console table: by its columns, or by its words where a paste has lost those."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpuperf_widgets.readers.ncu_printed.labels import is_known, is_name
from gpuperf_widgets.readers.ncu_printed.numbers import is_value
from gpuperf_widgets.readers.ncu_printed.scales import is_unit

_RULE = re.compile(r"[-–—]{3,}")
_GAP = re.compile(r" {2,}|\t")
_TEXT_VALUE = re.compile(r"(?:cudaFunc)?CachePrefer\w+|Policy\w+|all")
_LONGEST = 600


class Row(NamedTuple):
    """`cells` is a value, or a summary's minimum, maximum and average."""

    label: str
    unit: str
    cells: tuple[str, ...]


class Ruler(NamedTuple):
    """A line of dashes, which gives each column's start and end."""

    spans: tuple[tuple[int, int], ...]

    @property
    def indent(self) -> int:
        return self.spans[0][0]

    @property
    def end(self) -> int:
        return self.spans[-1][1]

    def cut(self, line: str) -> Row | None:
        """Split a line that keeps to the columns. It must have no trailing spaces."""
        if len(line) > self.end or line[: self.indent].strip():
            return None
        if any(line[end : end + 1].strip() for _, end in self.spans):
            return None
        label, unit, *cells = (line[start:end].strip() for start, end in self.spans)
        # A single value is set flush right, so one that ends early has moved or been cut.
        misplaced = len(cells) == 1 and cells[0] and len(line) < self.end
        if misplaced or " " in unit or (unit[:1].isdigit() and not is_unit(unit)):
            return None
        return None if label and line[self.indent] == " " else Row(label, unit, tuple(cells))


def ruler(line: str) -> Ruler | None:
    """Return the columns, if the line is a ruler of at least three."""
    if len(line) > 4 * _LONGEST or line.strip("-–— "):
        return None
    spans = tuple(match.span() for match in _RULE.finditer(line))
    return Ruler(spans) if len(spans) >= 3 else None


def by_words(text: str, summary: bool) -> Row | None:
    """Read a row whatever its spacing, if its label or its unit vouches for it."""
    words = text.split() if len(text) < _LONGEST else []
    spaced = _GAP.split(text)[0].strip() if words else ""
    for count in range(min(len(words) - 1, 12), 0, -1):
        label, rest = " ".join(words[:count]), words[count:]
        unit = rest.pop(0) if is_unit(rest[0]) else ""
        known = is_known(label)
        if not (
            known or (label == spaced and (unit or is_name(label))) or (unit and ": " in label)
        ):
            continue
        if cells := _cells(text, rest, summary, known):
            return Row(label, unit, cells)
    return None


def _cells(text: str, words: list[str], summary: bool, known: bool) -> tuple[str, ...]:
    words = [word for word in words if word != "(!)"]
    value = " ".join(words)
    if summary and len(words) > 1:
        # Digits may be grouped by spaces, and then only wider gaps separate the three values.
        three = (
            words if len(words) == 3 else [c.strip() for c in _GAP.split(text) if c.strip()][-3:]
        )
        whole = " ".join(three).replace("(!) ", "") == value and len(three) == 3
        return tuple(three) if whole and all(map(is_value, three)) else ()
    valid = is_value(value) and not value.startswith("(")
    return (value,) if value and (valid or (known and _TEXT_VALUE.fullmatch(value))) else ()


def resembles_row(text: str) -> bool:
    """Whether a line that could not be read may hold a metric, rather than a program's output."""
    words = text[:_LONGEST].split()
    labelled = any(is_known(" ".join(words[:n])) for n in range(1, min(len(words), 8) + 1))
    measured = is_value(words[-1]) and (len(words) == 1 or is_unit(words[-2]) or "  " in text)
    return labelled or (measured and any(map(str.isdigit, words[-1]))) or "__" in words[0]
