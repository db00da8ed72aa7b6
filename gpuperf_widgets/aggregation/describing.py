"""A group's coordinates: what its members have in common."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpuperf_widgets.aggregation.members import Members
from gpuperf_widgets.metrics.code import GroupCode, launches_of
from gpuperf_widgets.metrics.operators.ranges import plain_paths
from gpuperf_widgets.schema import (
    CODE_HANDLE,
    MIXED,
    ROW_DEFAULTS,
    Ints,
    Mask,
    Notes,
    distinct_objects,
    join_path,
    objects,
    row_coords,
    split_path,
)

_COMMON = (
    *("kernel_name", "demangled", "grid", "block"),
    *("label", "category", "operator", "shapes", "module"),
    *("source", "tool", "stream", "device", "process"),
)
# A row that does not say which GPU it ran on, or how, contradicts none that does.
_COMMON_WHERE_KNOWN = ("gpu", "cc", "clocks")


def describe_groups(members: Members) -> dict[str, Any]:
    """Return the groups' coordinates, all but `members`."""
    ds, groups = members.table.ds, members.groups
    # Rows that stand for no launch describe a group only if it has no others.
    vacant = members.table.vacant
    everyone = ~vacant | ~groups.any(~vacant)[groups.codes]
    # Failed launches describe a group only if it has no others.
    telling = members.live | (members.count == 0)[groups.codes]
    rows = {name: _common(members, name, everyone) for name in _COMMON}
    for name in _COMMON_WHERE_KNOWN:
        rows[name] = _common(members, name, telling & (ds[name].values != ""))
    rows["gpu"][_on_different_unnamed_gpus(members)] = MIXED
    paths = _distinct(members, *_plain_paths(ds["nvtx"].values), everyone)
    matched = telling & ~members.table.pace.unmatched
    with_texts = np.where(groups.any(matched)[groups.codes], matched, telling)
    texts = _distinct(members, *distinct_objects(ds["text"].values), with_texts)
    outlines = _distinct(
        members, *pd.factorize(ds["outline"].values), everyone & ~members.contained
    )
    alone = groups.total(everyone) == 1
    return {
        **rows,
        "nvtx": objects(map(_common_path, paths)),
        "text": objects(map(_agreed, texts)),
        "outline": objects(map(_joined_outline, outlines)),
        "kind": "group",
        "launches": groups.total(ds["launches"].values * ~members.contained),
        "start": groups.extreme(np.fmin, ds["start"].values),
        "simulated": groups.any(ds["simulated"].values),
        "handle": np.where(alone, ds["handle"].values[groups.first(everyone)], objects([None])),
        CODE_HANDLE: _code_of_members(members),
    }


def _code_of_members(members: Members) -> NDArray[Any] | None:
    """Give each group the code of those of its launches that count."""
    cells = members.table.ds[CODE_HANDLE].values
    if not any(cells):
        return None
    found: list[list[Any]] = [[] for _ in members.groups.labels]
    for group, cell in zip(members.groups.codes[members.live], cells[members.live], strict=True):
        found[group] += launches_of([cell])
    return objects(map(GroupCode.of, found))


def _on_different_unnamed_gpus(members: Members) -> Mask:
    """Mark the groups in which a GPU has no name, and the numbers of SMs show several models."""
    table, groups = members.table, members.groups
    sms = np.where(members.live, table.sms_if_unnamed(), np.nan)
    sms_differ = groups.extreme(np.fmin, sms) < groups.extreme(np.fmax, sms)
    return sms_differ & groups.any(members.live & (table.ds["gpu"].values == ""))


def own_coordinates(members: Members) -> dict[str, Any]:
    """Return the coordinates that the user added, where each is the same throughout each group."""
    groups, found = members.groups, {}
    first = groups.first(np.ones(members.table.size, bool))
    for name, variable in row_coords(members.table.ds).items():
        if name not in ROW_DEFAULTS and name != "kernel":
            values = variable.values
            if np.array_equal(values, values[first][groups.codes]):
                found[name] = ("kernel", values[first], variable.attrs)
    return found


def _common(members: Members, name: str, rows: Mask) -> NDArray[Any]:
    """Return each group's value of a coordinate, judging by the `rows` that are marked.

    Where they differ, a text is `MIXED`, and a number is the coordinate's default.
    """
    values, groups, default = members.table.ds[name].values, members.groups, ROW_DEFAULTS[name]
    if rows.all() and _all_equal(values):
        return values[np.zeros(len(groups), np.intp)]
    first = groups.first(rows)
    found = np.where(first >= 0, values[first], default).astype(values.dtype)
    differ = groups.any(rows & (values != found[groups.codes]))
    return np.where(differ, np.array(MIXED, object) if isinstance(default, str) else default, found)


def _all_equal(values: NDArray[Any]) -> bool:
    if values.dtype == object and isinstance(values[0], str):
        # A list sees at once that two items are the same object, as a reader's texts mostly are.
        return bool(values[-1] == values[0] and values.tolist().count(values[0]) == len(values))
    return bool((values == values[0]).all())


def _distinct(members: Members, codes: Any, values: Any, rows: Mask) -> list[list[Any]]:
    """List each group's distinct values in these rows. A row's value is `values[codes[row]]`."""
    found: list[list[Any]] = [[] for _ in members.groups.labels]
    # One number for each pair of group and value lets pandas find the distinct pairs.
    pairs = members.groups.codes[rows] * len(values) + codes[rows]
    for pair in pd.unique(pairs).tolist():
        group, code = divmod(pair, len(values))
        found[group].append(values[code])
    return found


def _plain_paths(paths: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Return a number for each row's plain path, and the paths that those numbers stand for."""
    codes, distinct = pd.factorize(paths)
    plain_codes, plain = pd.factorize(plain_paths(distinct))
    return plain_codes[codes], plain


def _common_path(paths: list[str]) -> str:
    """Return the NVTX ranges that all the paths begin with."""
    common = []
    for names in zip(*map(split_path, paths), strict=False):
        if len(set(names)) > 1:
            break
        common.append(names[0])
    return join_path(common)


def _joined_outline(outlines: list[str]) -> str:
    """A group has its members' places, provided that every member has one."""
    return "\n".join(outlines) if all(outlines) else ""


def _agreed(texts: list[Notes[str]]) -> Notes[str]:
    """Keep the text metrics on which all the members agree."""
    first, *others = texts
    if not others:
        return first
    agreed = {}
    for name, text in first.items():
        if all(other.get(name) == text for other in others):
            agreed[name] = text
    return Notes(agreed)
