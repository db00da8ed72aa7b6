"""The rows under one CSV header, told apart from whatever else the log holds."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from operator import itemgetter

from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.readers.ncu_printed import nvtx, problems
from gpuperf_widgets.readers.ncu_printed.csv_header import Header, from_first_cell, split, unwrap
from gpuperf_widgets.readers.ncu_printed.launch import UNNAMED, Launch, capability, dims
from gpuperf_widgets.readers.ncu_printed.results import Layout, Results, Rows
from gpuperf_widgets.readers.ncu_printed.scales import is_unit
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.numbers import is_value, whole

# The most lines that a quoted cell is taken to run over.
_LINES_IN_A_CELL = 100
# How much of the program's output may stand before a row on the same line.
_LONGEST_OUTPUT_BEFORE_ROW = 4000
_MOST_COLUMNS_IF_LONG = 1000
# What is left of a row that was cut within its first cell, or just after it.
_STUMP = re.compile(r'"\d*"?.?')


class CsvTable(ABC):
    """Picks one table's rows out of a log's lines, and splits them. A subclass reads the cells."""

    def __init__(self, header: Header, results: Results) -> None:
        self._header, self._results = header, results
        self._index, self._identity = header.index, header.identity
        self._fewest_cells = max(self._identity) + 1
        self._nvtx_columns = [
            (title, j) for title, j in self._index.items() if nvtx.is_column(title)
        ]
        delimiter = re.escape(header.delimiter)
        # ncu's own rows begin with two ids or, in the row of units, with two empty cells.
        self._row_start = re.compile(
            rf'"(\d{{1,20}}"{delimiter}"\d{{1,20}}|"{delimiter}"")"?{delimiter}'
        )
        # A looser test, which also passes rows whose columns have been moved.
        self._row_like = re.compile(
            rf'"[^"]*+"{delimiter}"' if header.quoted else rf'"?\d+"?{delimiter}'
        )
        # The lines of a row whose quoted cell is still open, and the number of the first one.
        self._held: list[str] = []
        self._held_at = 0
        self._first_result = len(results.found)
        self._ids: list[int] = []
        self._last_name = UNNAMED

    def is_unfinished(self, line: str) -> bool:
        """Whether a line is the first part of a row."""
        return bool(self._row_like.match(line)) and self._closed(line) is None

    @property
    def is_in_cell(self) -> bool:
        """Whether the next line, even an empty one, continues a quoted cell."""
        return bool(self._held)

    def _closed(self, row: str) -> str | None:
        """Return a row as valid CSV, or None if its last cell is still open."""
        valid: str | None = row
        if self._nvtx_columns and self._header.quoted:
            valid = nvtx.with_quotes_doubled(row)
        return None if valid is None or valid.count('"') % 2 == 1 else valid

    def take(self, number: int, line: str, ended: bool) -> bool:
        """Read a line if it is a row. `ended` is false for a last line with no newline."""
        line = unwrap(line) if self._header.wrapped else line
        if self._held and (self._row_start.match(line) or len(self._held) > _LINES_IN_A_CELL):
            self._drop_held(problems.BAD_ROW)
        if self._held:
            self._hold(line)
            if '"' not in line:
                return True
            number, line = self._held_at, "\n".join(self._held)
        elif self._header.quoted and not self._row_like.match(line):
            first_cell = self._row_start.search(line, 0, _LONGEST_OUTPUT_BEFORE_ROW)
            line = from_first_cell(line, first_cell, self._header.delimiter)
        closed = self._closed(line)
        if closed is None and (self._held or self._row_like.match(line)):
            self._held_at, self._held = number, self._held or [line]
            return True
        self._held = []
        return self._take_whole(number, closed or line, ended)

    def _hold(self, line: str) -> None:
        self._held.append(line)
        size = sum(map(len, self._held))
        limits.check(self._results.name, "a row's length", size, limits.LINE_BYTES)

    def _take_whole(self, number: int, line: str, ended: bool) -> bool:
        """Read a line that has no open cell. Return False if it is none of this table's."""
        cells = split(line, self._header.delimiter)
        if len(cells) >= self._fewest_cells:
            if not any(map(str.strip, cells)):
                self._blank_row()
                return True
            if self._row(number, cells, line, ended):
                return True
        if not ended and (self._row_like.match(line) or _STUMP.fullmatch(line)):
            self._results.problems.note(problems.CUT_SHORT, number, line)
            return True
        if self._resembles_row(cells, line):
            self._results.problems.note(problems.BAD_ROW, number, line)
            return True
        return False

    def _resembles_row(self, cells: list[str], line: str) -> bool:
        """Whether a line is a damaged row, and not the program's output or a topology table."""
        if len(cells) >= len(self._header.cells) or (len(cells) > 3 and self._last_name in cells):
            return True
        if self._header.quoted:
            return bool(self._row_start.match(line))
        return 2 * len(cells) > self._fewest_cells + 1 and is_value(cells[0])

    def _drop_held(self, problem: str) -> None:
        self._results.problems.note(problem, self._held_at, self._held[0])
        self._held = []

    def _cell(self, cells: list[str], column: str) -> str:
        """Return a row's cell in this column, or "" if the table or the row lacks it."""
        j = self._index.get(column, len(cells))
        return cells[j].strip() if j < len(cells) else ""

    def _launch(self, number: int, cells: list[str]) -> Launch | None:
        """Read the cells that say what was launched. Return None if they make no sense."""
        name = self._cell(cells, "kernel name")
        launch_id = self._count(cells, "id", default=len(self._ids))
        process = self._count(cells, "process id", default=-1)
        invocations = self._count(cells, "invocations", default=0)
        if launch_id < 0 or ("invocations" in self._index and invocations < 1):
            return None
        has_bad_process = "process id" in self._index and process < 0
        if "id" not in self._index and (not name or has_bad_process):
            return None
        self._ids.append(launch_id)
        self._last_name = name or UNNAMED
        return Launch(
            number,
            demangled=name or UNNAMED,
            nvtx=nvtx.from_cells([(title, cells[j]) for title, j in self._nvtx_columns]),
            grid=dims(self._cell(cells, "grid size")),
            block=dims(self._cell(cells, "block size")),
            stream=whole(self._cell(cells, "stream")),
            device=whole(self._cell(cells, "device")),
            cc=capability(self._cell(cells, "cc")),
            process=process,
            launches=invocations if self._header.is_long and "average" in self._index else 0,
        )

    def _count(self, cells: list[str], column: str, default: int) -> int:
        """Read a whole number, or -1 for a bad one. A table without the column gives `default`."""
        return whole(self._cell(cells, column)) if column in self._index else default

    def _blank_row(self) -> None:  # noqa: B027
        """Take note of a row of empty cells. By default it means nothing."""

    @abstractmethod
    def _row(self, number: int, cells: list[str], line: str, ended: bool) -> bool:
        """Read a row's cells. Return False if they do not fit this table."""

    def finish(self) -> None:
        """End the table. Launches that a spreadsheet has sorted go back into their order."""
        if self._held:
            self._drop_held(problems.CUT_SHORT)
        found, ids = self._results.found, self._ids
        own = found[self._first_result :]
        if len(own) == len(ids) == len(set(ids)):
            by_id = dict(zip(ids, own, strict=True))
            found[self._first_result :] = [by_id[launch_id] for launch_id in sorted(ids)]


def _has_text(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


def _without_false_zeros(names: list[str], values: list[str]) -> list[str]:
    """Blank the zeros that stand for the measurements of a launch that failed.

    The raw page prints 0 all down a column that has no positive value, even for NaN.
    """
    kept = []
    for name, cell in zip(names, values, strict=True):
        is_measured = parse(name).is_hardware or name.startswith(("derived__", "sass__"))
        kept.append("" if cell == "0" and is_measured else cell)
    return kept


class WideTable(CsvTable):
    """The raw page: a row of units, then a row for each launch."""

    def __init__(self, header: Header, results: Results) -> None:
        super().__init__(header, results)
        identity = set(self._identity)
        self._columns = [j for j, cell in enumerate(header.cells) if cell and j not in identity]
        results.check(metrics=len(self._columns))
        self._width = max([*self._columns, *identity]) + 1
        # With fewer than two positions, `itemgetter` would not return a tuple.
        self._pick = itemgetter(*self._columns, 0, 0)
        self._units: list[str] | None = None
        self._had_blank_row = False
        self._layout_by_cc: dict[str, Layout] = {}

    def _blank_row(self) -> None:
        """The row of units is blank if none of the metrics has a unit."""
        self._had_blank_row = True

    def _row(self, number: int, cells: list[str], line: str, ended: bool) -> bool:
        is_short = len(cells) < self._width
        # A spreadsheet may leave off a row's last empty cells. ncu never does.
        may_be_trimmed = ended and not self._header.quoted and 2 * len(cells) > self._width
        if _has_text(cells[self._width :]) or (is_short and not may_be_trimmed):
            return False
        cells += [""] * (self._width - len(cells))
        values = list(self._pick(cells)[:-2])
        if self._is_row_of_units(cells, values):
            self._units = [unit.strip() for unit in values]
            self._layout_by_cc = {}
            return True
        if (launch := self._launch(number, cells)) is None:
            return False
        if is_short:
            self._results.problems.note(problems.SHORT_ROW, number, line)
        if launch.cc not in self._layout_by_cc:
            self._layout_by_cc[launch.cc] = self._layout(launch)
        layout = self._layout_by_cc[launch.cc]
        if launch.failed:
            values = _without_false_zeros(layout.names, values)
        self._results.add(launch, layout, values)
        return True

    def _is_row_of_units(self, cells: list[str], values: list[str]) -> bool:
        if self._cell(cells, "kernel name") or self._cell(cells, "process id"):
            return False
        return any(is_unit(value.strip()) for value in values)

    def _layout(self, launch: Launch) -> Layout:
        results = self._results
        names = [self._header.cells[j] for j in self._columns]
        if self._units is None and not self._had_blank_row and names:
            results.problems.note(problems.NO_UNITS, launch.line, names[0])
        units = self._units or [""] * len(names)
        keys = [results.key("", "", name, unit) for name, unit in zip(names, units, strict=True)]
        return results.layout(keys, launch)


class LongTable(CsvTable):
    """The details page, `--metrics` or a summary: a row for each metric of each launch."""

    def __init__(self, header: Header, results: Results) -> None:
        super().__init__(header, results)
        index, self._width = self._index, len(header.cells)
        limits.check(results.name, "the number of columns", self._width, _MOST_COLUMNS_IF_LONG)
        if "metric unit" not in index:
            results.problems.note_for_file(problems.NO_UNIT_COLUMN)
        summary_columns = self._present("minimum", "maximum", "average")
        self._value_columns = self._present("metric value") or summary_columns
        # An absent column reads the empty cell that each row is given at its end.
        absent = self._width
        key_titles = ("section name", "body item label", "metric name", "metric unit")
        key_columns = [index.get(title, absent) for title in key_titles]
        self._key_cells = itemgetter(*key_columns)
        self._rule_column = index.get("rule name", absent)
        launch_columns = self._identity
        if "id" in index:
            launch_columns = self._present("id", "process id", "kernel name")
        self._launch_cells = itemgetter(*launch_columns)
        # A spreadsheet may have sorted the rows, so every launch stays open until the table ends.
        self._open_launches: dict[object, Rows] = {}
        self._all_launches: list[Rows] = []
        self._last_launch: Rows | None = None

    def _present(self, *titles: str) -> list[int]:
        """Return the positions of those of these columns that the table has."""
        return [self._index[title] for title in titles if title in self._index]

    def _row(self, number: int, cells: list[str], line: str, ended: bool) -> bool:
        cell_count = len(cells)
        if cell_count > self._width and _has_text(cells[self._width :]):
            return False
        cells += [""] * (self._width + 1 - cell_count)
        section, table, label, unit = map(str.strip, self._key_cells(cells))
        values = [cells[j] for j in self._value_columns]
        if not label and not _has_text(values):
            # This is a rule's advice. It still counts as a launch, which may have no other rows.
            is_complete = cell_count > self._index["metric name"]
            return is_complete and self._rows_of(number, cells) is not None
        if cells[self._rule_column].strip():
            return False  # An unquoted comma has pushed part of the value into the next column.
        if cell_count <= max(self._value_columns) and not self._may_be_trimmed(unit, ended):
            return False
        key = self._results.key(section, table, label or UNNAMED, unit)
        rows = self._rows_of(number, cells)
        if rows is not None and rows.starts_again(key, adjacent=rows is self._last_launch):
            # Another run, appended to the file, uses the same ids again.
            del self._open_launches[self._launch_cells(cells)]
            rows = self._rows_of(number, cells)
        if rows is not None:
            rows.append(key, values)
        self._last_launch = rows
        return rows is not None

    def _may_be_trimmed(self, unit: str, ended: bool) -> bool:
        """Whether a row may lack its value because a spreadsheet left off the empty last cells."""
        value_is_in_unit_column = unit[:1].isdigit() and is_value(unit)
        return ended and not self._header.quoted and not value_is_in_unit_column

    def _rows_of(self, number: int, cells: list[str]) -> Rows | None:
        """Return the rows so far of the launch that this row belongs to, which may be a new one."""
        identity = self._launch_cells(cells)
        if identity not in self._open_launches and (launch := self._launch(number, cells)):
            rows = self._open_launches[identity] = Rows(launch)
            self._all_launches.append(rows)
            self._results.check(launches=len(self._all_launches))
        return self._open_launches.get(identity)

    def finish(self) -> None:
        self._first_result = len(self._results.found)
        for rows in self._all_launches:
            rows.hand_to(self._results)
        super().finish()
