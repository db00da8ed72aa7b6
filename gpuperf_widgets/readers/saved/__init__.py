"""Profiles that `save` wrote. docs/reference/saved-profiles.md has the layout."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.defined.definitions import definitions_of
from gpuperf_widgets.readers.saved import code as saved_code
from gpuperf_widgets.readers.saved import counters as saved_counters
from gpuperf_widgets.readers.saved import work_logs
from gpuperf_widgets.readers.saved.json_values import decoded, dtype_named
from gpuperf_widgets.readers.saved.older_files import NEWER_COORDINATES, with_newer_coordinates
from gpuperf_widgets.readers.saved.zarr_reader import Archive
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.source import Options, Source
from gpuperf_widgets.schema import (
    CODE_HANDLE,
    PROFILE_DIMS,
    QUALITIES,
    ROW_DEFAULTS,
    WORK_LOG,
    Notes,
    objects,
)

VERSION = 1
#: The same layout, for a joined profile. A release that knows nothing of its two times would work
#: out wrong clocks and shares, so it must refuse the file.
JOINED_VERSION = 2
#: The same again, for a profile with metrics of the user's own, whether it is joined or not. A
#: release that knows nothing of them would neither add up their counts nor evaluate their formulas.
DEFINED_VERSION = 3
VERSION_KEY = "gpuperf_format_version"
GROUP = "gpuperf"
CELL_VARIABLES = ("value", "quality", "coverage")
#: The coordinates that hold `Notes`, and the type of their entries.
NOTES: dict[str, type] = {"text": str, "members": float}
#: The coordinates that are stored as groups of their own.
HANDLES = ("handle", CODE_HANDLE, WORK_LOG)

_LAZY_CELLS = 1 << 22

ReadCells = Callable[[Archive, str], Any]


def read(source: Source, options: Options) -> xr.Dataset:
    """Read the table. Counters stay in the file until they are asked for."""
    archive = Archive(source.name, source.path or source.stream)
    return profile_in(archive, _lazy_cells if options.lazy else _all_cells)


def profile_in(archive: Archive, read_cells: ReadCells) -> xr.Dataset:
    """Put a profile together, with what `read_cells` gives for each of its three variables."""
    with archive.reading():
        version = archive.metadata("")["attributes"][VERSION_KEY]
        if version not in (VERSION, JOINED_VERSION, DEFINED_VERSION):
            raise ProfileError(
                f"{archive.name} is a saved profile of format version {version!r:.20}, and this "
                f"release reads up to version {DEFINED_VERSION}. A newer one wrote it: "
                "pip install --upgrade gpuperf-widgets"
            )
        manifest = archive.metadata(GROUP)["attributes"]
        variables: dict[str, Any] = {}
        coords: dict[str, Any] = {}
        for entry in manifest["variables"]:
            name = entry["name"]
            is_cells = name in CELL_VARIABLES
            if is_cells and (
                tuple(entry["dims"]) != PROFILE_DIMS or archive.array(name).dtype.kind == "O"
            ):
                raise ValueError(f"{name} is no table of numbers over kernels and metrics")
            data = read_cells(archive, name) if is_cells else _other(archive, entry)
            variable = xr.Variable(entry["dims"], data, decoded(entry["attrs"]), fastpath=True)
            (coords if entry["coordinate"] else variables)[_own_name(archive, name)] = variable
        rows = {name: _notes(archive, name) for name in NOTES} | {"handle": _handles(archive)}
        if archive.has(saved_code.GROUP):
            rows[CODE_HANDLE] = saved_code.code_handles(archive)
        if (logs := work_logs.read(archive)) is not None:
            rows[WORK_LOG] = logs
        coords |= {name: xr.Variable("kernel", row, fastpath=True) for name, row in rows.items()}
        ds = _checked(xr.Dataset(variables, coords, decoded(manifest["attrs"])))
        # A formula that cannot be used is found now, and not in the midst of a rollup.
        definitions_of(ds, set(ds["metric"].values), archive.name)
        return ds


def _own_name(archive: Archive, name: str) -> str:
    """Keep a user's variable that was saved before a profile needed its name."""
    if name not in (CODE_HANDLE, WORK_LOG):
        return name
    warn(f"A profile needs the name {name!r}, so that of {archive.name} is now 'own_{name}'.")
    return f"own_{name}"


def _checked(ds: xr.Dataset) -> xr.Dataset:
    for name in (ROW_DEFAULTS.keys() - set(NEWER_COORDINATES)) & ds.variables.keys():
        if ds.variables[name].dims != ("kernel",):
            raise ValueError(f"{name} is not over kernels")
    if not all(isinstance(name, str) for name in ds.variables["metric"].values):
        raise ValueError("a metric's name is not text")
    if not all(isinstance(kind, str) for kind in ds.variables["kind"].values):
        raise ValueError("a row's kind is not text")
    if "value" not in ds or any(ds.variables[dim].dims != (dim,) for dim in PROFILE_DIMS):
        raise ValueError("it has no table over kernels and metrics")
    return with_newer_coordinates(ds)


def _other(archive: Archive, entry: Any) -> NDArray[Any]:
    stored = archive.read(entry["name"])
    if entry["json"]:
        return objects(decoded(json.loads(item)) for item in stored.flat).reshape(stored.shape)
    dtype = dtype_named(entry["dtype"], stored.size)
    if stored.dtype.kind != {"U": "O", "M": "i", "m": "i"}.get(dtype.kind, dtype.kind):
        raise ValueError(f"{entry['name']} is not stored as its dtype {dtype} would be")
    return stored.astype(dtype, copy=False)


def _numbers(archive: Archive, path: str, lowest: int, count: int) -> list[int]:
    numbers: list[int] = archive.read(path).tolist()
    if not all(type(number) is int and lowest <= number < count for number in set(numbers)):
        raise ValueError(f"{path} refers to something that is not there")
    return numbers


def _notes(archive: Archive, name: str) -> NDArray[np.object_]:
    texts = archive.read(f"{GROUP}/{name}/distinct")
    distinct = [Notes(decoded(json.loads(text))) for text in texts]
    pairs = (pair for notes in distinct for pair in notes.items())
    if not all(isinstance(key, str) and isinstance(item, NOTES[name]) for key, item in pairs):
        raise ValueError(f"{name} has an entry of the wrong type")
    numbers = _numbers(archive, f"{GROUP}/{name}/index", 0, len(distinct))
    return objects(distinct[number] for number in numbers)


def _handles(archive: Archive) -> NDArray[np.object_]:
    kinds = (saved_counters.SavedCounters, saved_counters.ReducedCounters)
    reduced = archive.read(f"{saved_counters.GROUP}/reduced")
    return objects(
        kinds[bool(reduced[number])](archive.identity, number, archive) if number >= 0 else None
        for number in _numbers(archive, f"{saved_counters.GROUP}/index", -1, len(reduced))
    )


def _all_cells(archive: Archive, name: str) -> NDArray[Any]:
    array = archive.array(name)
    if array.size > limits.CELLS:
        raise ProfileError(
            f"{archive.name}: launches times metrics is {array.size:,}, over the limit of "
            f"{limits.CELLS:,}. Open it with chunks='auto'."
        )
    return _cells(archive, name, 0, array.length)


def _cells(archive: Archive, name: str, start: int, stop: int) -> NDArray[Any]:
    """Read some rows. `quality` and `coverage` take no memory if they are uniform."""
    array = archive.array(name)
    if name != "value" and array.size and start < stop:
        usual = None
        for block in archive.blocks(name, start, stop):
            usual = block.flat[0] if usual is None else usual
            if not (block == usual).all():
                break
        else:
            return np.broadcast_to(_valid(name, np.array(usual)), (stop - start, *array.shape[1:]))
    return _valid(name, archive.read(name, start, stop))


def _valid(name: str, cells: NDArray[Any]) -> NDArray[Any]:
    if name == "quality" and ((cells < 0).any() or (cells >= len(QUALITIES)).any()):
        raise ValueError("a quality mark is unknown")
    return cells


def _lazy_cells(archive: Archive, name: str) -> Any:
    from gpuperf_widgets.readers.lazy import from_blocks

    array = archive.array(name)
    rows, width = array.shape
    step = archive.array("value").step
    step *= max(1, _LAZY_CELLS // max(1, step * width))
    limits.check(archive.name, "the number of chunks", rows // step, limits.RESULTS)
    edges = [(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]
    blocks = [(stop - start, partial(_later, archive, name, start, stop)) for start, stop in edges]
    return from_blocks(blocks, width, array.dtype)


def _later(archive: Archive, name: str, start: int, stop: int) -> NDArray[Any]:
    with archive.reading(later=True):
        return _cells(archive, name, start, stop)
