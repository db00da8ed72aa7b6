"""Walks through a log, and gives each line to the parser for CSV or for console text."""

from __future__ import annotations

import re
from functools import partial

from gpuperf_widgets.errors import NotAProfile, ProfileError
from gpuperf_widgets.readers.ncu_printed import other_formats, problems
from gpuperf_widgets.readers.ncu_printed.console import Console
from gpuperf_widgets.readers.ncu_printed.counting import count_launches
from gpuperf_widgets.readers.ncu_printed.csv_header import Header, find_header
from gpuperf_widgets.readers.ncu_printed.csv_rows import CsvTable, LongTable, WideTable
from gpuperf_widgets.readers.ncu_printed.gui_csv import GuiTable, SidewaysTable
from gpuperf_widgets.readers.ncu_printed.results import Results
from gpuperf_widgets.readers.streams.prefixes import without_prefix
from gpuperf_widgets.readers.streams.source import Source
from gpuperf_widgets.readers.streams.text import read_blocks

_MESSAGE = re.compile(r"==(PROF|WARNING|ERROR)==")
# Until a result has begun, a stretch of text with none of these cannot matter.
_SIGNS_OF_RESULTS = (
    *("==", "__", "ernel", "ERNEL", ", Context "),
    *("nvocation", "Section:", "Metric", "---", "@"),
)
_SMALLEST_BLOCK_TO_SKIP = 1 << 16
# How much of a text with no results is searched for signs of another format.
_HEAD_CHARACTERS = 1 << 14
_MOST_RANKS = 10_000
# How many of ncu's messages of each level are kept, to quote in an error.
_MESSAGES_KEPT = 4
_REPORT = "==PROF== Report:"
_FORMATS = (
    "Nsight Compute reports, CSV and console output, Nsight Systems SQLite exports, "
    "PyTorch profiler traces, Nsight Graphics GPU Trace exports and saved profiles"
)


def _table_type(header: Header) -> type[CsvTable]:
    if header.is_from_gui:
        return GuiTable
    return LongTable if header.is_long else WideTable


class _Stream:
    """The output of one process: console text, or CSV from a header on."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._console = Console(results)
        self._table: CsvTable | SidewaysTable | None = None
        # The first part of a row that one of ncu's messages broke in two.
        self._interrupted = ""
        self.had_header = False

    @property
    def is_in_name(self) -> bool:
        """Whether a name with newlines in it is being read, so that an empty line counts."""
        return self._console.is_in_name if self._table is None else self._table.is_in_cell

    def interrupt(self, number: int, before: str) -> None:
        """Read the text that stands before one of ncu's messages. It may be half of a row."""
        if not before.strip():
            return
        parser = self._table or self._console
        if not self._interrupted and parser.is_unfinished(before):
            self._interrupted = before
        else:
            self.take(number, before, ended=True)

    def take(self, number: int, line: str, ended: bool) -> None:
        """Read a line. `ended` is false for a last line with no newline."""
        if self._interrupted:
            line, self._interrupted = self._interrupted + line, ""
        if self._table is not None and self._console.is_title(line):
            self._end_table()
        if header := find_header(line):
            self._end_results()
            self._table = _table_type(header)(header, self._results)
            self.had_header = True
        elif self._table is not None and self._table.take(number, line, ended):
            pass
        elif sideways := self._sideways_table(number, line):
            self._end_results()
            self._table = sideways
        else:
            self._console.take(number, line, ended)

    def _sideways_table(self, number: int, line: str) -> SidewaysTable | None:
        """Return the GUI's table that a line begins. In ncu's own output, it is the program's."""
        if isinstance(self._table, LongTable | WideTable) or self._console.is_in_launch:
            return None
        return SidewaysTable.begun_by(number, line, self._results)

    def _end_results(self) -> None:
        self._end_table()
        self._console.end_launch()

    def _end_table(self) -> None:
        if self._table is not None:
            self._table.finish()
        self._table = None

    def finish(self, number: int) -> None:
        if self._interrupted:
            self.take(number, "", ended=False)
        self._end_table()
        self._console.finish(number)


class _Log:
    """A whole file. Where lines are tagged with a rank, each rank is read on its own."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._streams: dict[str, _Stream] = {}
        self._number = 0
        self._launches_announced = 0
        self._begun = self._in_name = False
        self._head = ""
        # What stood before ncu's latest message on its line.
        self._before_message = ""
        # For each level, a dict that serves as a set which keeps its order.
        self._messages: dict[str, dict[str, None]] = {"ERROR": {}, "WARNING": {}, "PROF": {}}

    def take_block(self, block: str) -> None:
        """Read a block of whole lines. Only the file's last block may lack its final newline."""
        self._head += block[: _HEAD_CHARACTERS - len(self._head)]
        self._begun = self._begun or any(sign in block for sign in _SIGNS_OF_RESULTS)
        if not self._begun and len(block) >= _SMALLEST_BLOCK_TO_SKIP:
            self._number += block.count("\n")
            return
        *lines, rest = block.split("\n")
        for line in lines:
            self._number += 1
            if line or self._in_name:
                self._take(line, ended=True)
        if rest:
            self._number += 1
            self._take(rest, ended=False)

    def _take(self, line: str, ended: bool) -> None:
        rank, line = without_prefix(line)
        if rank not in self._streams:
            # A program that numbers its own lines must not use up the memory.
            rank = rank if len(self._streams) < _MOST_RANKS else ""
            self._streams.setdefault(rank, _Stream(self._results))
        if "==" in line and (message := _MESSAGE.search(line)):
            self._note_message(message[1], line[message.start() :].strip())
            self._before_message = line[: message.start()]
            self._streams[rank].interrupt(self._number, self._before_message)
        else:
            self._streams[rank].take(self._number, line, ended)
        self._in_name = self._streams[rank].is_in_name

    def _note_message(self, level: str, text: str) -> None:
        kept = self._messages[level]
        # The message that names the report comes last, so it has room of its own.
        room = 2 * _MESSAGES_KEPT if text.startswith(_REPORT) else _MESSAGES_KEPT
        if len(kept) < room:
            kept[text[:500]] = None
        if text.startswith("==PROF== Profiling") and ": 0%" in text:
            self._launches_announced += 1
        if level == "ERROR":
            self._results.problems.note(problems.NCU_ERROR, self._number, text)

    def finish(self) -> None:
        for stream in self._streams.values():
            stream.finish(self._number)
        if not self._results.units:
            raise self._why_empty()
        self._check_last_launch()
        self._check_launch_count()

    def _check_last_launch(self) -> None:
        """Notice a file that was cut between two lines, by a last launch that stops early."""
        if len(self._results.found) < 2:
            return
        previous, last = self._results.found[-2:]
        expected, printed = previous.layout.names, last.layout.names
        stops_early = len(printed) < len(expected) and printed == expected[: len(printed)]
        if stops_early and previous.launch.process == last.launch.process:
            self._results.problems.note(problems.CUT_SHORT, last.launch.line, last.launch.demangled)

    def _check_launch_count(self) -> None:
        announced = self._launches_announced
        printed = sum(max(result.launch.launches, 1) for result in self._results.found)
        if printed < announced:
            warning = f"tells of {announced:,} launches, but has the results of {printed:,}"
            self._results.problems.note_for_file(warning)

    def _why_empty(self) -> ProfileError:
        name, messages = self._results.name, self._messages
        if other := other_formats.what_it_is(self._head):
            return NotAProfile(f"{name} {other}")
        reports = [text for text in messages["PROF"] if text.startswith(_REPORT)]
        if said := messages["ERROR"] or messages["WARNING"]:
            error = NotAProfile if reports else ProfileError
            return error(f"{name} holds no results. ncu said: " + " ".join([*said, *reports]))
        if unread := self._results.problems.messages():
            return ProfileError(f"{name} holds no results that can be read. " + " ".join(unread))
        if reports:
            return NotAProfile(
                f"{name} holds no results, as ncu wrote them to a report. Open that: {reports[0]}"
            )
        if self._before_message.strip():
            return ProfileError(
                f"{name} is a log of ncu, but no results can be read from it. If each line begins "
                f"with something like {problems.excerpt(self._before_message)}, take that off."
            )
        if messages["PROF"] or self._results.found:
            return ProfileError(
                f"{name} is a log of ncu that ends before any results. Was it cut short?"
            )
        if any(stream.had_header for stream in self._streams.values()):
            return ProfileError(
                f"{name} has the header of an Nsight Compute CSV, but no metrics under it."
            )
        return NotAProfile(
            f"{name} is text, but no profile. The formats that can be read are {_FORMATS}."
        )


def scan(source: Source, decimal: str | None) -> Results:
    """Find every launch in a text."""
    results = Results(source.name, decimal)
    log = _Log(results)
    for block in read_blocks(source, partial(count_launches, results)):
        log.take_block(block)
    log.finish()
    return results
