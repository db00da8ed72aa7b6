"""Gathers launches from any layout, and turns their cells into numbers as they arrive."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.metrics.catalog.names import is_sampled, parse
from gpuperf_widgets.metrics.catalog.units import unit_of
from gpuperf_widgets.readers.ncu_printed import labels, problems
from gpuperf_widgets.readers.ncu_printed.launch import Key, Launch
from gpuperf_widgets.readers.ncu_printed.scales import is_unit, to_base
from gpuperf_widgets.readers.ncu_printed.two_forms import TwoForms
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.numbers import Numbers, is_value
from gpuperf_widgets.schema import Floats, Notes

#: Limits on one file. Without them a small text could need gigabytes before `CELLS` is reached.
LAUNCHES = 1_000_000
METRICS = 100_000

# Text that can pass for a number, such as the list "0,1", must not decide the decimal mark.
_TEXT_METRIC = re.compile(
    r"(breakdown|group):.*|device__attribute_display_name|launch__tpc_enabled"
)
# A printed unit is checked only where the metric's name says for sure what it measures.
_CHECKED_UNITS = ("ns", "hz", "byte", "byte/s", "%")
_CHECKED_PREFIXES = ("gpu__", "dram__", "gpc__")


@dataclass(eq=False)
class Layout:
    """What each cell of a launch is. Launches that print the same rows share one layout."""

    keys: Sequence[Key]
    #: Each cell's metric.
    names: list[str]
    #: What brings each cell to its base unit. NaN marks a value that is to be dropped.
    factors: Floats
    #: The positions of the metrics that are always text.
    text_cells: list[int]
    #: The positions of the cells that were printed with no unit.
    unitless_cells: list[int]
    #: The `breakdown:` lists that these rows imply.
    breakdowns: dict[str, str]
    #: The positions at which a launch has had no plain number. See `Numbers.read`.
    irregular_cells: set[int] = field(default_factory=set)


class Result(NamedTuple):
    """A launch's values, as printed. A summary has averages, then minima, then maxima."""

    launch: Launch
    layout: Layout
    values: Floats
    text: Notes[str]


class Results:
    """Everything read from one file so far."""

    def __init__(self, name: str, decimal: str | None) -> None:
        self.name = name
        self.problems = problems.Problems(name)
        self.numbers = Numbers(name, decimal)
        self._two_forms, self._numbers_with_point = TwoForms(), Numbers(name, ".")
        self.found: list[Result] = []
        self._expected = 0
        self.units: dict[str, str] = {}
        self._layouts: dict[tuple[tuple[Key, ...], str, bool], Layout] = {}
        # Launches with equal texts, and rows with equal keys, share one object to save memory.
        self._texts: dict[Notes[str], Notes[str]] = {}
        self._keys: dict[tuple[str, ...], Key] = {}

    @property
    def text_names(self) -> set[str]:
        """The metrics that are text by nature, or had text for a value."""
        names = {name for name in self.units if _TEXT_METRIC.fullmatch(name)}
        for text in self._texts:
            names.update(text)
        return names

    def expect(self, launches: int, metrics: int = 0) -> None:
        """Learn that the file has at least so many launches and metrics, before they are read."""
        self._expected = max(self._expected, launches)
        self.check(metrics=metrics)

    def check(self, launches: int = 0, metrics: int = 0) -> None:
        """Refuse the file if it is past a limit. The arguments count what is not added yet."""
        launches = max(launches + len(self.found), self._expected)
        metrics = max(metrics, len(self.units))
        limits.check(self.name, "the number of launches", launches, LAUNCHES)
        limits.check(self.name, "the number of metrics", metrics, METRICS)
        limits.check(self.name, "launches times metrics", launches * metrics, limits.CELLS)

    def key(self, section: str, table: str, label: str, unit: str) -> Key:
        """Return the key of a row, as the same object for every launch that has the row."""
        fields = section, table, label, unit
        if (key := self._keys.get(fields)) is None:
            key = self._keys[fields] = Key(*fields)
            limits.check(self.name, "the number of different rows", len(self._keys), 10 * METRICS)
        return key

    def layout(self, keys: Sequence[Key], launch: Launch) -> Layout:
        """Work out what a launch's cells are, once for all launches that print the same."""
        identity = tuple(keys), launch.cc, bool(launch.launches)
        if (layout := self._layouts.get(identity)) is None:
            layout = self._layouts[identity] = self._new_layout(keys, launch)
        return layout

    def _new_layout(self, keys: Sequence[Key], launch: Launch) -> Layout:
        names = labels.metric_names(keys, launch.cc)
        factors = [
            self._note_unit(key, name, launch) for key, name in zip(keys, names, strict=True)
        ]
        text_cells = [i for i, name in enumerate(names) if _TEXT_METRIC.fullmatch(name)]
        key_of_cell = [*keys] * (3 if launch.launches else 1)
        unitless = [i for i, key in enumerate(key_of_cell) if not key.unit]
        breakdowns = labels.breakdowns(keys, names)
        return Layout(keys, names, np.array(factors), text_cells, unitless, breakdowns)

    def _note_unit(self, key: Key, name: str, launch: Launch) -> float:
        """Record a metric's base unit, and return the factor for its cell, or NaN to drop it."""
        factor, printed = to_base(key.unit)
        expected = unit_of(name) if labels.is_name(name) else ""
        self.units[name] = self.units.get(name) or expected or printed
        if is_sampled(name):
            return np.nan  # The one number that ncu prints for a series of samples is meaningless.
        is_checked = expected in _CHECKED_UNITS and name.startswith(_CHECKED_PREFIXES)
        if is_checked and printed not in ("", expected):
            self.problems.note(problems.BAD_UNIT, launch.line, f"{key.label} in {key.unit}")
            return np.nan
        return factor

    def add(self, launch: Launch, layout: Layout, cells: list[str]) -> None:
        """Read a launch's cells, and keep the result. The list of cells may be changed.

        A summary has three cells for each metric: all the averages, the minima, then the maxima.
        """
        names = layout.names
        text = layout.breakdowns | _take_out_text(layout, cells)

        def place(i: int) -> str:
            return f"{names[i % len(names)]}, in the launch at line {launch.line}"

        is_unified = self._two_forms.unify(cells, layout.unitless_cells)
        numbers = self._numbers_with_point if is_unified else self.numbers
        values, not_numbers = numbers.read(cells, layout.irregular_cells, place)
        for i, cell in not_numbers.items():
            key, name = layout.keys[i % len(names)], names[i % len(names)]
            if _should_be_number(key, name, cell):
                self.problems.note(problems.BAD_VALUE, launch.line, f"{cell[:24]} for {name}")
            else:
                text.setdefault(name, cell)
        notes = Notes(text)
        self.found.append(Result(launch, layout, values, self._texts.setdefault(notes, notes)))
        self.check()


def _take_out_text(layout: Layout, cells: list[str]) -> dict[str, str]:
    """Return the values of the metrics that are always text, and blank their cells."""
    text, count = {}, len(layout.names)
    for i in layout.text_cells:
        cell = cells[i].strip()
        is_missing = not cell or (cell[0] in "(nN" and is_value(cell))
        if not is_missing:
            # ncu may repeat the text in brackets, as the value of the metric's only instance.
            first = cell.partition(" (")[0]
            text[layout.names[i]] = first if cell == f"{first} ({first})" else cell
        cells[i::count] = [""] * (len(cells) // count)
    return text


def _should_be_number(key: Key, name: str, cell: str) -> bool:
    """Whether a cell that is no number is a damaged one, rather than a remark to keep as text."""
    has_unit = is_unit(key.unit) or bool(unit_of(name))
    return has_unit or parse(name).is_hardware or cell[0].isdigit()


class Rows:
    """The rows of one launch, where each metric has a line of its own."""

    __slots__ = ("_maxima", "_minima", "cells", "keys", "launch")

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.keys: list[Key] = []
        self.cells: list[str] = []
        self._minima: list[str] = []
        self._maxima: list[str] = []

    def append(self, key: Key, cells: Sequence[str]) -> None:
        """Add a value, or a summary's minimum, maximum and average."""
        self.keys.append(key)
        self.cells.append(cells[-1])
        if self.launch.launches:
            minimum, maximum = cells[:2] if len(cells) == 3 else ("", "")
            self._minima.append(minimum)
            self._maxima.append(maximum)

    def starts_again(self, key: Key, adjacent: bool = True) -> bool:
        """Whether a row repeats this launch's first row, and so begins another launch.

        `adjacent` says that it stands right under this launch's last row, in the same table.
        """
        if not self.keys or not _same_label(key, self.keys[0]):
            return False
        if to_base(key.unit)[1] != to_base(self.keys[0].unit)[1]:
            return False  # "Memory Throughput" is both a percentage and a byte rate.
        # A table of several columns repeats a label on adjacent rows.
        return not adjacent or not _same_label(key, self.keys[-1])

    def hand_to(self, results: Results) -> None:
        """Add the finished launch to the results, and let go of its cells."""
        results.check(metrics=len(self.keys))
        layout = results.layout(self.keys, self.launch)
        results.add(self.launch, layout, self.cells + self._minima + self._maxima)
        self.cells, self._minima, self._maxima = [], [], []


def _same_label(one: Key, other: Key) -> bool:
    return one.label == other.label and one.section == other.section and one.table == other.table
