"""The levels at which a profile can be looked at: launches, or operators of some kind."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.aggregation.rollup import roll
from gpuperf_widgets.analysis.labels import plural_noun
from gpuperf_widgets.analysis.overview import costliest, row_noun, time_shares
from gpuperf_widgets.metrics.catalog.categories import Category
from gpuperf_widgets.metrics.operators import has_operators
from gpuperf_widgets.metrics.operators.ranges import plain_paths
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import MIXED, Ints, Mask, Tool, split_path, tools_of

#: The values of `by` that give single launches, NVTX ranges and kernel names.
LAUNCHES, RANGES, NAMES = "kernel", "nvtx", "kernel_name"
CATEGORIES, OPERATORS, SHAPES, LABELS, MODULES = "category", "operator", "shapes", "label", "module"
#: A profile with no more rows than this is first shown launch by launch, not by kernel name.
_FEW_ROWS = 12
#: Categories say too little where more than this percentage of the time is in `other`.
_MOST_OTHER = 25
_MOST_DEPTHS = 6
_FRAMEWORK_KEYS = {"By operator": OPERATORS, "By input shapes": SHAPES, "By module": MODULES}
_OTHER_KEYS = {"By file": "source", "By stream": "stream", "By device": "device"}


class Grouping(NamedTuple):
    """The arguments of `rollup` that give a level."""

    by: str | None
    depth: int | None = None


@dataclass(frozen=True)
class Level:
    """The rows at one level, the row that each launch belongs to, and the rollup's warnings."""

    launches: Table
    rows: Table
    row_of: Ints
    notes: list[str]

    def launches_in(self, rows: list[int]) -> Ints:
        """Return the launches of these rows, row by row, with each row's costliest first."""
        by_cost = costliest(self.launches)
        place_of_row = pd.Index(rows).get_indexer(pd.Index(self.row_of[by_cost]))
        wanted = place_of_row >= 0
        found: Ints = by_cost[wanted][np.argsort(place_of_row[wanted], kind="stable")]
        return found


def level_of(table: Table, by: By, depth: int | None = None, within: Mask | None = None) -> Level:
    """Roll a profile up, unless `by` is `LAUNCHES`.

    With `within`, only the marked launches form rows, and the row of any other is -1.
    """
    if within is not None:
        part = level_of(Table(table.ds.isel(kernel=within)), by, depth)
        row_of = np.full(table.size, -1)
        row_of[within] = part.row_of
        return Level(table, part.rows, row_of, part.notes)
    if isinstance(by, str) and by == LAUNCHES:
        return Level(table, table, np.arange(table.size), [])
    rolled = roll(table, by, depth=depth)
    return Level(table, Table(rolled.profile), rolled.members.groups.codes, rolled.notes)


def finer_grouping(launches: Table, by: By, depth: int | None) -> Grouping:
    """Choose how to list the launches of one row, which `by` and `depth` formed.

    The way down leads from category to operator to shapes to launches, and through the kernels'
    labels where one of those was not recorded. A range first opens to the next NVTX level that
    tells its launches apart.
    """
    if not isinstance(by, str) or launches.size == 1:
        return Grouping(LAUNCHES)
    if by == RANGES and depth is not None:
        paths = [tuple(split_path(path)) for path in pd.unique(_keys(launches, RANGES))]
        for deeper in range(depth + 1, max(map(len, paths)) + 1):
            if len({path[:deeper] for path in paths}) > 1:
                return Grouping(RANGES, deeper)
    if has_operators(launches.ds):
        if by in (CATEGORIES, MODULES) or (by == RANGES and _count(launches, OPERATORS) > 1):
            return Grouping(OPERATORS)
        if by == OPERATORS and launches.ds[SHAPES].values.any():
            return Grouping(SHAPES)
    through_labels = by in (CATEGORIES, OPERATORS, NAMES) and _divides(launches, LABELS)
    return Grouping(LABELS if through_labels else LAUNCHES)


def default_grouping(table: Table) -> str:
    """Return what forms operators unless a user says: NVTX ranges if there are any, else names.

    The ranges of a PyTorch trace are only its steps and annotations, so it has its own default.
    """
    if _is_torch_trace(table):
        return OPERATORS if has_operators(table.ds) else LABELS
    return RANGES if any(table.ds["nvtx"].values) else NAMES


def rows_title(table: Table) -> str:
    """Say what a profile's own rows are, such as `Launches` or `Frames`."""
    return plural_noun(row_noun(table)).title()


def useful_levels(table: Table) -> dict[str, Grouping]:
    """Label the groupings that give this profile different rows. The best to start at is first."""
    levels = {rows_title(table): Grouping(LAUNCHES)}
    if table.size == 1:
        return levels
    if _divides(table, CATEGORIES):
        levels["By category"] = Grouping(CATEGORIES)
    if has_operators(table.ds):
        recorded = {title: key for title, key in _FRAMEWORK_KEYS.items() if _keys(table, key).any()}
        levels |= {title: Grouping(key) for title, key in recorded.items()}
    if _labels_say_more(table):
        levels["By kernel label"] = Grouping(LABELS)
    if _count(table, NAMES) < table.size:
        levels["By kernel name"] = Grouping(NAMES)
    if any(table.ds["nvtx"].values):
        levels["By NVTX range"] = Grouping(RANGES)
        deepest = max(len(split_path(path)) for path in pd.unique(_keys(table, RANGES)))
        for depth in range(1, min(deepest, _MOST_DEPTHS + 1)):
            levels[f"By NVTX level {depth}"] = Grouping(RANGES, depth)
    for label, key in _OTHER_KEYS.items():
        if _divides(table, key):
            levels[label] = Grouping(key)
    levels["All as one"] = Grouping(None)
    start = _starting_level(table)
    if start.by != LAUNCHES and MIXED in _keys(table, str(start.by)):
        start = Grouping(LAUNCHES)  # a rollup's own rows say more than one called "(mixed)"
    return dict(sorted(levels.items(), key=lambda level: level[1] != start))


def _starting_level(table: Table) -> Grouping:
    """Choose the most telling grouping among those that shorten the list."""
    if has_operators(table.ds) and _divides(table, OPERATORS):
        fewer = _count(table, CATEGORIES) < _count(table, OPERATORS)
        return Grouping(CATEGORIES if fewer and _categories_tell(table) else OPERATORS)
    if _divides(table, RANGES) and not _is_torch_trace(table):
        return Grouping(RANGES)
    if table.size <= _FEW_ROWS:
        return Grouping(LAUNCHES)
    if _count(table, LABELS) > _FEW_ROWS and _categories_tell(table):
        return Grouping(CATEGORIES)
    if _labels_say_more(table):
        return Grouping(LABELS)
    return Grouping(NAMES if _divides(table, NAMES) else LAUNCHES)


def _is_torch_trace(table: Table) -> bool:
    return tools_of(table.ds) == [Tool.TORCH]


def _categories_tell(table: Table) -> bool:
    unknown = np.isin(_keys(table, CATEGORIES), (Category.OTHER, MIXED, ""))
    unknown_share = float(np.nansum(time_shares(table)[unknown]))
    return _divides(table, CATEGORIES) and unknown_share <= _MOST_OTHER


def _labels_say_more(table: Table) -> bool:
    """Whether labels shorten the list, and are not just the kernels' names."""
    return _divides(table, LABELS) and bool((_keys(table, LABELS) != _keys(table, NAMES)).any())


def _keys(table: Table, key: str) -> NDArray[Any]:
    """Return a coordinate's values as they count for grouping."""
    values = table.ds[key].values
    return plain_paths(values) if key == RANGES else values


def _count(table: Table, key: str) -> int:
    return len(pd.unique(_keys(table, key)))


def _divides(table: Table, key: str) -> bool:
    """Whether a coordinate gives several groups, but fewer than there are rows."""
    return 1 < _count(table, key) < table.size
