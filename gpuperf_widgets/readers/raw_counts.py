"""Raw counts as a CSV file: the tidy table that `from_counters` takes."""

from __future__ import annotations

import csv
import math
import unicodedata
from collections.abc import Iterator
from itertools import islice, repeat
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.counts.from_counters import from_counters
from gpuperf_widgets.metrics.counts.tidy import DIMS, TIMING
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.delimited import (
    FENCE,
    LINES_BEFORE_TABLE,
    lines,
    number,
    numbers,
)
from gpuperf_widgets.readers.streams.source import Options, Source
from gpuperf_widgets.readers.streams.text import decoded_head
from gpuperf_widgets.schema import KINDS, ROW_DEFAULTS, Floats, objects

_NUMBER_COLUMNS = ("value", "start", *TIMING)
_WHOLE_NUMBER_COLUMNS = tuple(
    name for name, default in ROW_DEFAULTS.items() if type(default) is int
)
_OTHER_NAMES = {"pass": "replay_pass"}
_REMARK_COLUMNS = ("comment", "comments", "description", "note", "notes", "remark", "remarks")
_KEYS = ("counter", "kernel_name", *DIMS)
_BATCH_ROWS = 512
_MAX_ROWS = 5_000_000
# `from_counters` holds several copies of the full array, and builds a Dataset for each launch.
_MAX_CELLS = limits.CELLS // 5
_MAX_LAUNCH_COUNTERS = 2_000_000


class _Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]


def _column_name(cell: str) -> str:
    """Spell a header's cell as `from_counters` does, so that `Replay Pass` is `replay_pass`."""
    name = "_".join(cell.strip(' "').lower().split())
    return _OTHER_NAMES.get(name, name)


def _header(head: bytes) -> _Header | None:
    """Find the header among a file's first lines. A title may stand above it."""
    first_lines = decoded_head(head).split("\n")[:LINES_BEFORE_TABLE]
    for position, line in enumerate(first_lines):
        for delimiter in ",;\t|":
            columns = [_column_name(cell) for cell in line.split(delimiter)]
            if "counter" in columns and "value" in columns:
                return _Header(position, delimiter, columns)
    return None


def claims(source: Source) -> bool:
    """Whether this is a table with `counter` and `value` columns."""
    return _header(source.head) is not None


def read(source: Source, options: Options) -> xr.Dataset:
    """Read the table, and reduce it as `from_counters` does."""
    header = _header(source.head)
    assert header is not None
    cells = _without_remarks(source.name, _columns(source, header))
    decimal = options.decimal or _decimal(source.name, header.delimiter, cells)
    frame = pd.DataFrame({name: _typed(source.name, name, cells[name], decimal) for name in cells})
    _check_size(source.name, {key: frame[key].nunique() for key in _KEYS if key in frame})
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            profile = from_counters(frame)
    except ProfileError as error:
        raise ProfileError(f"{source.name}: {error}") from None
    if missing := int(frame["value"].isna().sum()):
        warn(
            f"{source.name} has rows with no value, which its totals leave out: {missing:,} in all."
        )
    if "source" in frame:
        return profile
    sources = objects([source.name] * profile.sizes["kernel"])
    return profile.assign_coords(source=("kernel", sources))


def _extents(labels: dict[str, int]) -> Iterator[tuple[str, int, int]]:
    """From each column's number of labels, yield what the table unfolds to, with its limit."""
    sizes = {key: labels[key] for key in ("counter", *DIMS) if key in labels}
    if "kernel" not in labels and "kernel_name" in labels:
        sizes["kernel"] = labels["kernel_name"]
    yield " times ".join(sizes), math.prod(sizes.values()), _MAX_CELLS
    pairs = sizes["counter"] * sizes.get("kernel", 1)
    yield "launches times counters", pairs, _MAX_LAUNCH_COUNTERS


def _check_size(source: str, labels: dict[str, int]) -> None:
    """Refuse a table that would unfold to too large an array."""
    for what, size, limit in _extents(labels):
        limits.check(source, what, size, limit)


def _records(source: Source, header: _Header) -> Iterator[list[str]]:
    """Yield the rows under the header, without blank rows and comments."""
    above = header.line + 1
    body = islice(lines(source.name, source.stream, above + _MAX_ROWS), above, None)
    # A quoted cell that runs over several lines needs its newlines back.
    ended_lines = map(add, body, repeat("\n"))
    reader = csv.reader(ended_lines, delimiter=header.delimiter, skipinitialspace=True)
    width = max(position for position, name in enumerate(header.columns) if name) + 1
    commented_rows = []
    try:
        for row in reader:
            if len(row) == width and row[0][:1].isalnum():
                yield row  # Nearly every row is like this, and needs no closer look.
                continue
            if not "".join(row).strip() or row[0].startswith(FENCE):
                continue
            line = above + reader.line_num
            if row[0].startswith("#"):
                if _has_count(row, header):
                    commented_rows.append(line)
                continue
            if len(row) < width or "".join(row[width:]).strip():
                raise ProfileError(
                    f"{source.name}, line {line}, has {len(row)} cells, but the header has {width}."
                )
            yield row
    except csv.Error as error:
        raise ProfileError(f"{source.name} is no valid CSV: {error}.") from None
    if commented_rows:
        warn(
            f"{source.name} has rows of counts that begin with '#', which are left out as "
            f"comments: {len(commented_rows):,} in all, the first at line {commented_rows[0]}."
        )


def _has_count(row: list[str], header: _Header) -> bool:
    position = header.columns.index("value")
    return position < len(row) and row[position][:1].isdigit()


def _columns(source: Source, header: _Header) -> dict[str, list[str]]:
    """Return the cells of each named column."""
    # A column with no name is the row number that pandas writes.
    positions = {name: position for position, name in enumerate(header.columns) if name}
    for name in positions:
        if header.columns.count(name) > 1:
            raise ProfileError(f"{source.name} has the column {name!r} twice.")
    columns: dict[str, list[str]] = {name: [] for name in positions}
    # Labels repeat in many rows, so equal ones share one string to save memory.
    labels: dict[str, dict[str, str]] = {name: {} for name in positions if name != "value"}
    records, checked, text_size = _records(source, header), False, 0
    while batch := list(islice(records, _BATCH_ROWS)):
        by_column = list(zip(*batch, strict=False))
        text_size += sum(len("".join(cells)) for cells in by_column)
        limits.check(source.name, "the size of its text", text_size, limits.TEXT_BYTES)
        for name, position in positions.items():
            cells = by_column[position]
            if name == "value":
                columns[name] += map(str.strip, cells)
                continue
            known = labels[name]
            known.update({cell: _tidy(cell) for cell in set(cells).difference(known)})
            columns[name] += map(known.__getitem__, cells)
        spellings = {name: len(known) for name, known in labels.items()}
        if not checked and any(size > limit for _, size, limit in _extents(spellings)):
            _check_size(source.name, _fewest_labels(labels))
            checked = True
    return columns


def _tidy(cell: str) -> str:
    """An accented letter has two encodings, and a launch's rows may mix them."""
    return unicodedata.normalize("NFC", cell.strip())


def _fewest_labels(labels: dict[str, dict[str, str]]) -> dict[str, int]:
    """Count each key's labels so far, where `1` and `1.0` are one, with either decimal mark."""
    counts = {}
    for name in labels.keys() & _KEYS:
        cells = list(labels[name].values())
        counts[name] = min(pd.Series(_typed("", name, cells, mark)).nunique() for mark in ".,")
    return counts


def _without_remarks(source: str, cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """Leave out the columns of remarks. Any other unknown column may matter, and is refused."""
    remarks = [name for name in cells if name in _REMARK_COLUMNS]
    if remarks:
        warn(f"{source} has a column of remarks, which is left out: {remarks[0]!r}.")
    return {name: column for name, column in cells.items() if name not in remarks}


def _numbers_with_marks(cells: dict[str, list[str]]) -> Iterator[str]:
    for name in _NUMBER_COLUMNS:
        for cell in cells.get(name, ()):
            if "," in cell or "." in cell:
                yield cell


def _decimal(source: str, delimiter: str, cells: dict[str, list[str]]) -> str:
    """Decide on the decimal mark once for the file, or say that it cannot be told."""
    ambiguous = ""
    for cell in _numbers_with_marks(cells):
        fitting_marks = [mark for mark in ".," if number(cell, mark) is not None]
        if len(fitting_marks) == 1:
            return fitting_marks[0]
        if fitting_marks and not ambiguous:
            ambiguous = cell
    # Where commas separate the cells, the decimal mark is taken to be a point.
    if ambiguous and delimiter != ",":
        raise ProfileError(
            f"{source}: {ambiguous!r} could be a fraction or thousands. "
            "Pass decimal='.' or decimal=','."
        )
    return "."


def _typed(source: str, name: str, cells: list[str], decimal: str) -> Any:
    """Convert a column's cells to the type that `from_counters` expects under its name."""
    where = f"{source}, column {name!r}"
    if name in _NUMBER_COLUMNS:
        return numbers(where, cells, decimal)
    if name in _WHOLE_NUMBER_COLUMNS:
        return _whole(where, numbers(where, cells, decimal))
    if name == "simulated":
        return [cell.lower() not in ("", "0", "false", "no") for cell in cells]
    if name == "kind" and (other := set(cells) - {"", *KINDS}):
        raise ProfileError(f"{where}: {min(other)[:40]!r} is none of {KINDS}.")
    if name in DIMS and (labels := _numeric_labels(where, cells, decimal)) is not None:
        return labels
    return pd.Series(objects(cell or None for cell in cells), dtype=object)


def _numeric_labels(where: str, cells: list[str], decimal: str) -> Any:
    """Return labels as numbers, so that 10 sorts after 2, or None if some of them are text."""
    # In a number's cell, brackets hold a remark that is dropped. In a label they are part of it.
    if any("(" in cell for cell in cells):
        return None
    try:
        labels = numbers(where, cells, decimal)
    except ProfileError:
        return None
    return pd.to_numeric(pd.Series(labels), downcast="integer")


def _whole(where: str, values: Floats) -> Floats:
    known = values[np.isfinite(values)]
    if (known != np.round(known)).any() or (np.abs(known) > 2**53).any():
        raise ProfileError(f"{where} must hold whole numbers.")
    return values
