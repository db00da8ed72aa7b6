"""Which rows of one profile correspond to which rows of another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.aggregation.grouping import By, group_rows
from gpuperf_widgets.analysis.results import Texts
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.kernel_names import LAUNCHERS
from gpuperf_widgets.metrics.operators import has_operators, labels_of
from gpuperf_widgets.metrics.operators.ranges import plain_paths
from gpuperf_widgets.schema import Ints, objects, source_name

#: The ways to pair that have a name of their own. Any other `by` is passed on to `group_rows`.
NVTX, NAME, ORDER, ALL = "nvtx", "name", "order", "all"
OPERATOR = "operator"
#: The ways that a menu offers, by their labels.
PAIRINGS = {"Best match": None, "NVTX": NVTX, "Name": NAME, "Order": ORDER, "Totals": ALL}
_MOST_NAMES = 3


def pairing_label(by: By) -> str | None:
    """Return the label of a way of pairing, or None if the menus do not offer it."""
    labels = {pairing: label for label, pairing in PAIRINGS.items()}
    return labels.get(by) if isinstance(by, str | None) else None


class Part(NamedTuple):
    """Rows of each profile that are compared as one. In an unpaired part, one side has none.

    `renamed_to` is empty unless the second profile has another name for them.
    """

    name: str
    how: str
    before: Ints
    after: Ints
    renamed_to: str = ""

    def rows(self, side: int) -> Ints:
        """Return its rows in the first profile (0) or the second (1)."""
        return self.after if side else self.before

    @property
    def label(self) -> str:
        return f"{self.name} → {self.renamed_to}" if self.renamed_to else self.name


def pair_rows(before: xr.Dataset, after: xr.Dataset, by: By) -> list[Part]:
    """Put every row of both profiles into a part, in the order of the first profile."""
    sides, way = (before, after), by if isinstance(by, str) else ""
    names = [row_names(ds) for ds in sides]
    if by is None:
        parts = _automatic(sides, names)
    elif way == ORDER:
        parts = _row_by_row(names)
    elif way == NAME:
        parts = _by_key(names, NAME)
    else:
        labels = [_group_labels(ds, None if way == ALL else by) for ds in sides]
        parts = _by_key(labels, way or "label")

    def first_row(part: Part) -> int:
        """What only the second profile has comes last."""
        return int(part.before[0] if len(part.before) else len(names[0]) + part.after[0])

    return sorted(parts, key=first_row)


def _group_labels(ds: xr.Dataset, by: By) -> Texts:
    groups = group_rows(ds, by)
    return objects(groups.labels)[groups.codes]


def row_names(ds: xr.Dataset) -> Texts:
    """Name each row in a way that holds from run to run. All frames have the same name."""
    kinds, names, paths = (ds[name].values for name in ("kind", "kernel_name", "nvtx"))
    found = np.where((kinds == "range") & (paths != ""), plain_paths(paths), names)
    found = np.where((kinds == "frame") | (found == ""), kinds, found)
    if (kinds == "group").any():
        found = np.where(kinds == "group", objects(map(str, ds["kernel"].values)), found)
    return found


def _rows_by(keys: Texts, rows: Ints) -> dict[str, Ints]:
    """Sort these rows by their keys."""
    codes, unique = pd.factorize(keys[rows])
    order = np.argsort(codes, kind="stable")
    pieces = np.split(rows[order], np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(unique, pieces, strict=False))


def _by_key(keys: Sequence[Texts], how: str, rows: Sequence[Ints] | None = None) -> list[Part]:
    """Make a part for each key. `rows` says which rows of each side to use, if not all."""
    rows = rows or [np.arange(len(side)) for side in keys]
    before, after = (_rows_by(side, own) for side, own in zip(keys, rows, strict=True))
    none = np.zeros(0, np.intp)
    return [Part(key, how, before.get(key, none), after.get(key, none)) for key in before | after]


def with_telling_names(pairs: Sequence[Part], sides: Sequence[xr.Dataset]) -> list[Part]:
    """Rename, for views, each pair that has only a name such as `Kernel2`."""
    renamed = list(pairs)
    for at, pair in enumerate(pairs):
        if pair.how == NAME and LAUNCHERS.fullmatch(pair.name):
            ran = (labels_of(ds.isel(kernel=pair.rows(side))) for side, ds in enumerate(sides))
            name, renamed_to = _name_and_renaming(*(sorted(set(labels)) for labels in ran))
            renamed[at] = pair._replace(name=name, renamed_to=renamed_to)
    return renamed


def is_pair(part: Part) -> bool:
    return bool(len(part.before) and len(part.after))


def added_up(names: Sequence[str]) -> str:
    """Join the names of what ran together, and count those that there is no room for."""
    if len(names) > _MOST_NAMES:
        return f"{' + '.join(names[: _MOST_NAMES - 1])} + {len(names) - _MOST_NAMES + 1} more"
    return " + ".join(names)


def _name_and_renaming(before: Sequence[str], after: Sequence[str]) -> tuple[str, str]:
    """Return a part's `name` and `renamed_to`, from the names of what each side ran."""
    old, new = added_up(before), added_up(after)
    if old and new and old != new:
        return old, new
    return old or new, ""


def _row_by_row(names: Sequence[Texts]) -> list[Part]:
    parts = []
    for row in range(max(map(len, names))):
        before, after = (np.arange(row, min(row + 1, len(side))) for side in names)
        name, renamed_to = _name_and_renaming(names[0][before].tolist(), names[1][after].tolist())
        parts.append(Part(f"{row}: {name}", ORDER, before, after, renamed_to))
    return parts


def _automatic(sides: Sequence[xr.Dataset], names: Sequence[Texts]) -> list[Part]:
    """Pair by operator or NVTX path, what is left by name, and the rest by its place in order."""
    before, after = (set(ds["kind"].values) for ds in sides)
    if before.isdisjoint(after):
        raise ProfileError(
            f"{source_name(sides[0])} holds {min(before)}s and {source_name(sides[1])} holds "
            f"{min(after)}s. Open or roll up both in the same way, or compare their totals "
            "by 'all'."
        )
    pairs = []
    if before | after == {"kernel"}:
        pairs = _by_operator(sides) or _by_path(sides, names)
    left = [np.flatnonzero(_pair_of_row(pairs, side, len(names[side])) < 0) for side in (0, 1)]
    named = _by_key(names, NAME, left)
    pairs += filter(is_pair, named)
    return pairs + _by_place(sides, pairs, [part for part in named if not is_pair(part)])


def _by_operator(sides: Sequence[xr.Dataset]) -> list[Part]:
    """Pair a framework's operators. Their paths may differ, by a step's number for example."""
    if not all(has_operators(ds) for ds in sides):
        return []
    found = _by_key([ds[OPERATOR].values for ds in sides], OPERATOR)
    return [part for part in found if part.label and is_pair(part)]


def _by_path(sides: Sequence[xr.Dataset], names: Sequence[Texts]) -> list[Part]:
    found = _by_key([plain_paths(ds["nvtx"].values) for ds in sides], NVTX)
    pairs = [part for part in found if part.label and is_pair(part)]
    # One range around the same kernels says less than their names do.
    if len(pairs) == 1 and set(names[0][pairs[0].before]) == set(names[1][pairs[0].after]):
        return []
    return pairs


def _pair_of_row(pairs: Sequence[Part], side: int, size: int) -> Ints:
    """Each row's pair, or -1."""
    found = np.full(size, -1)
    for at, part in enumerate(pairs):
        found[part.rows(side)] = at
    return found


def _by_place(sides: Sequence[xr.Dataset], pairs: list[Part], left: list[Part]) -> list[Part]:
    """Pair what is `left` where it follows the same paired kernel on both sides.

    As many on each side are taken for renamed kernels, and one against several for a fusion or a
    split. Anything else stays unpaired.
    """
    parts = []
    # By the pair that they follow: the parts that only the first side has, and only the second.
    gaps: dict[int, tuple[list[Part], list[Part]]] = {}
    for side, ds in enumerate(sides):
        preceding = _preceding_pair(_pair_of_row(pairs, side, ds.sizes["kernel"]))
        kinds, names = ds["kind"].values, ds["kernel_name"].values
        for part in left:
            if not len(part.rows(side)):
                continue
            row = part.rows(side)[0]
            # An operator that the user named is not the same as one with another name.
            if kinds[row] == "group" and part.label != names[row]:
                parts.append(part)
            else:
                gaps.setdefault(preceding[row], ([], []))[side].append(part)
    # Markers can lie inside each other, so several of them cannot be added up as one.
    nested = any((ds["outline"].values != "").any() for ds in sides)
    for gone, new in gaps.values():
        if len(gone) == len(new):
            parts += [_joined([old], [renamed]) for old, renamed in zip(gone, new, strict=True)]
        elif min(len(gone), len(new)) == 1 and not nested:
            parts.append(_joined(gone, new))
        else:
            parts += gone + new
    return parts


def _preceding_pair(pair_of_row: Ints) -> Ints:
    """Return, for each row, the pair of the nearest paired row before it, or -1."""
    paired_rows = np.where(pair_of_row >= 0, np.arange(len(pair_of_row)), -1)
    nearest = np.maximum.accumulate(paired_rows)
    return np.where(nearest >= 0, pair_of_row[nearest], -1)


def _joined(gone: Sequence[Part], new: Sequence[Part]) -> Part:
    name, renamed_to = _name_and_renaming([old.label for old in gone], [one.label for one in new])
    before = np.sort(np.concatenate([part.before for part in gone]))
    after = np.sort(np.concatenate([part.after for part in new]))
    return Part(name, ORDER, before, after, renamed_to)
