"""Counts the launches of a large text without parsing it, so that a refusal is quick.

The count may be too low, as for a CSV with no ids. Such a text meets the limits as it is parsed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from gpuperf_widgets.readers.ncu_printed import results
from gpuperf_widgets.readers.ncu_printed.csv_header import Header, find_header
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.text import Chunks, decoded_blocks

#: The end of the console's line that names a launch, or a summary of launches.
_TITLE = re.compile(
    r", (?:Context \d+, Stream \d+(?:, Device \d+, CC \d+[.,]\d)?"
    r"|Invocations [1-9]\d*|[1-9]\d* invocations?) *\n"
)
_WORDS_OF_A_HEADER = ("Kernel Name", "kernel name", "KERNEL NAME", "Function Name")
# A log's own lines may have those words too.
_LINES_TRIED = 100


def count_launches(found: results.Results, text: Chunks) -> None:
    """Tell `found` how many launches are to come, if they could be more than the limits allow."""
    # A launch takes at least a line, and a value at least a byte.
    if text.lines <= results.LAUNCHES and text.size <= limits.CELLS:
        return
    titles, table = 0, None
    for block in decoded_blocks(found.name, text.pieces):
        titles += len(_TITLE.findall(block))
        found.expect(titles)
        if table := table or _Table.begun_in(block):
            table.take(block)
            found.expect(titles + table.launches, table.metrics)


class _Table:
    """Counts the ids under a CSV's header, with any delimiter, quoting and order of columns."""

    def __init__(self, line: str, header: Header) -> None:
        self._line, self._wrapped, self._row = line, header.wrapped, _row_pattern(header)
        self._ids: set[str] | None = None
        self._earlier = 0
        self.metrics = len({title for title in header.cells if "__" in title})

    @classmethod
    def begun_in(cls, block: str) -> _Table | None:
        """Return the first table of a block that has a column of ids."""
        for words in _WORDS_OF_A_HEADER:
            for line in _lines_with(words, block):
                if (header := find_header(line)) and "id" in header.index:
                    return cls(line, header)
        return None

    @property
    def launches(self) -> int:
        return self._earlier + len(self._ids or ())

    def take(self, block: str) -> None:
        """Read whole lines. Each run that was appended has the header again, and its own ids."""
        first, *runs = block.split(self._line)
        self._add(first)
        for run in runs:
            self._earlier, self._ids = self.launches, set()
            self._add(run)

    def _add(self, lines: str) -> None:
        if self._ids is not None:
            text = f"\n{lines}"
            if self._wrapped:
                text = text.replace('\n"', "\n").replace('""', '"')
            self._ids.update(self._row.findall(text))


def _lines_with(words: str, block: str) -> Iterable[str]:
    end = 0
    for _ in range(_LINES_TRIED):
        if (at := block.find(words, end)) < 0 or (end := block.find("\n", at)) < 0:
            return
        yield block[block.rfind("\n", 0, at) + 1 : end]


def _row_pattern(header: Header) -> re.Pattern[str]:
    """Match a row up to the last cell that describes its launch, and capture its id."""
    mark, before = re.escape(header.delimiter), header.index["id"]
    cell = rf'(?:(?:"[^"\n]*+")++|[^"\n{mark}]*+)'
    # Where the header is quoted as ncu quotes it, a line that is not is the program's own.
    quote = '"' if header.quoted and not header.wrapped else '"?'
    after = max(header.identity) - before
    own_id = rf"{quote}(\d{{1,20}})(?:\.0)?{quote}"
    cells = rf"(?:{cell}{mark}){{{before}}}{own_id}(?:{mark}{cell}){{{after}}}"
    return re.compile(rf"\n{cells}(?=[{mark}\n])")
