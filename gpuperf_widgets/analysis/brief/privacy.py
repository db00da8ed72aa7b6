"""Taking folders and host names out of what a brief quotes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.table.pace import COUNTERS_SOURCE
from gpuperf_widgets.schema import as_profile, join_path, objects, split_path

# The lengths are bounded so that no name, however long, makes a search slow.
_FOLDER = r"[^\s/\\:;,()<>\"']{1,255}+"
_SPACED_FOLDER = rf"{_FOLDER}(?: {_FOLDER}){{0,3}}+"
_SEPARATOR = r"(?:\\?/|\\{1,2})"  # an NVTX path has a backslash before a slash that is in a name
#: The folders of a path that starts at a root, a drive, a share or a home folder.
_ROOTED = re.compile(
    rf"(?<![^\s\"'(\[<=:,@])(?:[A-Za-z]:|~\w{{0,32}})?{_SEPARATOR}{{1,3}}+"
    rf"(?:{_SPACED_FOLDER}{_SEPARATOR}){{1,99}}+"
)
_RELATIVE = rf"(?<![^\s\"'(\[<=:,@])(?:{_FOLDER}{_SEPARATOR}){{1,99}}+"
#: The folders before a source file, in a name.
_BEFORE_SOURCE = re.compile(rf"{_RELATIVE}(?=[\w.-]{{1,255}}\.(?:py|cuh?|[ch](?:pp)?|cc|jl)\b)")
#: The folders before any file, in a message about files.
_BEFORE_FILE = re.compile(rf"{_RELATIVE}(?=[\w.-]{{1,255}}\.[A-Za-z])")
#: PyTorch's `tensorboard_trace_handler` names a trace `HOST_PID.TIME.pt.trace.json`.
_HOST = re.compile(r"(?<![\w.-])[\w.-]{1,255}(?=_\d+\.\d{10,}\.pt\.trace\.json)")
_NAMES = ("kernel_name", "label", "operator", "shapes")
_PATHS_OF_NAMES = ("nvtx", "module")


def without_roots(text: str) -> str:
    """Cut each full path in any text down to its last name."""
    return _ROOTED.sub("", text) if "/" in text or "\\" in text else text


def _name(text: str) -> str:
    return _BEFORE_SOURCE.sub("", without_roots(text)) if "/" in text or "\\" in text else text


def _path_of_names(path: str) -> str:
    return join_path(map(_name, split_path(path))) if "\\" in path else path


def _file(source: str) -> str:
    return _HOST.sub("HOST", re.split(r"[/\\]", source)[-1])


def _renamed(values: Iterable[object], rename: Callable[[str], str]) -> dict[str, str]:
    """Map the texts that change to their new names, which a number keeps apart if need be."""
    renamed = {text: rename(text) for text in values if isinstance(text, str)}
    changed = {old: new for old, new in renamed.items() if new != old}
    uses = Counter(renamed.keys() - changed.keys())
    for old, new in changed.items():
        uses[new] += 1
        changed[old] = f"{new} ({uses[new]})" if uses[new] > 1 else new
    return changed


def private(ds: xr.Dataset) -> tuple[xr.Dataset, dict[str, str]]:
    """Return a profile whose names hold no folder or host, and the new names of its files.

    This comes before any analysis, as a path can no longer be told once a message has cut it short.
    """
    ds = as_profile(ds)
    ways: dict[str, Callable[[str], str]] = {"source": _file}
    ways |= dict.fromkeys(_NAMES, _name) | dict.fromkeys(_PATHS_OF_NAMES, _path_of_names)
    texts = {name: pd.unique(ds.variables[name].values) for name in ways}
    changes = {name: _renamed(texts[name], way) for name, way in ways.items()}
    if ds["kernel"].dtype == object:  # a rollup's keys are the values of another coordinate
        known = {old: new for changed in changes.values() for old, new in changed.items()}
        changes["kernel"] = _renamed(ds["kernel"].values, lambda key: known.get(key, key))
    for name, changed in changes.items():
        if changed:
            cells = objects(changed.get(cell, cell) for cell in ds[name].values)
            ds = ds.assign_coords({name: ("kernel", cells)})
    if lender := ds.attrs.get(COUNTERS_SOURCE):
        ds = ds.assign_attrs({COUNTERS_SOURCE: private_message(lender, {})})
    return ds, changes["source"]


def private_message(text: str, files: Mapping[str, str]) -> str:
    """Take the folders and hosts out of a reader's message. `files` are those from `private`."""
    for old in sorted(files, key=len, reverse=True):
        text = text.replace(old, files[old])
    return _HOST.sub("HOST", _BEFORE_FILE.sub("", without_roots(text)))
