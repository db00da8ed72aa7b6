"""`save`: one file that `open_profile` reads. docs/reference/saved-profiles.md has the layout."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.names import COVERED_DURATION
from gpuperf_widgets.metrics.defined.definitions import definitions_of
from gpuperf_widgets.metrics.samples.reduction import ReducedHandle
from gpuperf_widgets.metrics.table.cells import deferred_blocks, is_deferred
from gpuperf_widgets.metrics.table.pace import COUNTERS_SOURCE
from gpuperf_widgets.readers import saved
from gpuperf_widgets.readers.saved import counters as saved_counters
from gpuperf_widgets.readers.saved import work_logs
from gpuperf_widgets.readers.saved.json_values import dtype_name, dumps, encoded
from gpuperf_widgets.readers.saved.save_code import write_code
from gpuperf_widgets.readers.saved.zarr_reader import Archive, detach_readers
from gpuperf_widgets.readers.saved.zarr_writer import ZippedZarr
from gpuperf_widgets.readers.streams.replacing import FileKind, replacing
from gpuperf_widgets.readers.streams.source import SAVED_MARK, zip_archive
from gpuperf_widgets.schema import (
    CODE_HANDLE,
    WORK_LOG,
    Handle,
    as_profile,
    distinct_objects,
    objects,
    source_name,
)

_UNUSABLE_NAME = re.compile(r"|gpuperf|.*zarr\.json|__.*|\.+|.*[/\\\0\ud800-\udfff].*", re.DOTALL)
_TIME_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# xarray would act on these, and change the numbers or fail.
_DECODING_ATTRS = ("coordinates", "scale_factor", "add_offset", "_FillValue", "missing_value")


def _is_saved_profile(file: IO[bytes]) -> bool:
    try:
        return SAVED_MARK in zip_archive("", file).namelist()
    except ProfileError:
        return False


SAVED_PROFILE = FileKind("a saved profile", ".gpuperf", _is_saved_profile)


def save(ds: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a profile or a rollup to one file, with its counters and quality marks.

    The file is a zipped Zarr 3 store. It is written beside `path` and then renamed, so a write
    that fails leaves an older file whole.

    It keeps what `hotspots` needs, which includes the compiled code, the paths of its sources and
    any source text in the report. To leave those out, save ``ds.drop_vars("code_handle")``.

    Parameters
    ----------
    ds
        A profile. Your own coordinates, variables and attributes are saved too.
    path
        By convention it ends in ``.gpuperf``. It may be the saved profile that `ds` came from.

    Raises
    ------
    ProfileError
        If `path` exists and is not a saved profile. That file is left as it is.

    Notes
    -----
    Your coordinates and variables may hold booleans, numbers, text and NumPy's times. pandas' own
    types come back as NumPy's. Attributes may also hold None, bytes, dates, arrays, and lists,
    tuples and dicts of these. Anything else is a `TypeError` that names it.

    Counters take most of the time and space. Saving ``ds.drop_vars("handle")`` leaves them out, and
    with them the metrics that are computed from samples.

    Several saved profiles open as one. Coordinates over `kernel` are joined, attributes are kept
    where the files agree, and variables over other dimensions are left out with a warning.

    Examples
    --------
    >>> import gpuperf_widgets as gw, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "lavamd.gpuperf")
    >>> gw.save(gw.example("lavamd"), path)
    >>> gw.open_profile(path).sizes["kernel"]
    1
    """
    ds, target = as_profile(ds), Path(path).expanduser().resolve()
    require_zarr()
    with replacing(path, SAVED_PROFILE) as partial:
        with partial.open("wb") as file:
            _write(ds, file, partial.parent)
        # What could not be opened again must not replace anything.
        saved.profile_in(Archive(target.name, partial), _placeholder)
        detach_readers(target)


def require_zarr() -> None:
    """Say how to install the extra, if it is missing."""
    try:
        found = import_module("zarr").__version__
    except ImportError:
        found = "0."
    if int(found.partition(".")[0]) < 3:
        raise ImportError("Saving needs Zarr 3: pip install 'gpuperf-widgets[store]'")


def _placeholder(archive: Archive, name: str) -> NDArray[Any]:
    return np.broadcast_to(0.0, archive.array(name).shape)


@contextmanager
def _saving(ds: xr.Dataset, what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, RecursionError) as error:
        raise TypeError(
            f"{what} of {source_name(ds)} cannot be saved: {error}. Drop it or convert it to text."
        ) from None


def _write(ds: xr.Dataset, file: IO[bytes], folder: Path) -> None:
    names = [
        name for name in (*ds.data_vars, *ds.coords) if name not in (*saved.NOTES, *saved.HANDLES)
    ]
    listed = [str(name) for name in names if name in ds.coords and name not in ds.dims]
    with _saving(ds, "an attribute"):
        attrs = encoded(ds.attrs)
    with ZippedZarr(file) as store:
        own = {saved.VERSION_KEY: _version(ds), "coordinates": " ".join(listed)}
        store.group("", _plain(ds.attrs) | own)
        entries = []
        for name in names:
            with _saving(ds, f"the variable {name!r}"):
                entry = _write_variable(store, name, ds.variables[name])
            entries.append(entry | {"coordinate": name in ds.coords})
        store.group(saved.GROUP, {"attrs": attrs, "variables": entries})
        for name in saved.NOTES:
            with _saving(ds, f"the coordinate {name!r}"):
                _write_notes(store, name, ds[name].values)
        with _saving(ds, "a launch's counters"):
            _write_counters(store, ds["handle"].values, folder)
        write_code(store, ds[CODE_HANDLE].values, folder)
        work_logs.write(store, ds[WORK_LOG].values)


def _version(ds: xr.Dataset) -> int:
    """Return the oldest version of the format whose readers understand all of a profile."""
    if definitions_of(ds, set(ds["metric"].values)):
        return saved.DEFINED_VERSION
    is_joined = COVERED_DURATION in ds["metric"] or COUNTERS_SOURCE in ds.attrs
    return saved.JOINED_VERSION if is_joined else saved.VERSION


def _plain(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes that any Zarr reader can take as they are."""
    found = {}
    for key, value in attrs.items():
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if isinstance(key, str) and key not in _DECODING_ATTRS:
            with suppress(TypeError, ValueError):
                dumps(value)
                found[key] = value
    return found


def _is_text(item: object) -> bool:
    # A file's name can hold surrogates, which UTF-8 cannot.
    return isinstance(item, str) and (item.isascii() or not re.search("[\ud800-\udfff]", item))


def _write_variable(store: ZippedZarr, name: Any, variable: xr.Variable) -> dict[str, Any]:
    if not all(isinstance(word, str) for word in (name, *variable.dims)):
        raise TypeError("its name and dimensions are not all text")
    if _UNUSABLE_NAME.fullmatch(name):
        raise TypeError("its name cannot be that of a Zarr array here")
    dims, attrs = [str(dim) for dim in variable.dims], _plain(variable.attrs)
    entry = {"name": name, "dims": dims, "attrs": encoded(variable.attrs), "json": False}
    if name in saved.CELL_VARIABLES and variable.chunks:
        from gpuperf_widgets.readers.lazy import computed_blocks

        store.array(name, dims, variable, attrs, computed_blocks(variable.data))
        return entry | {"dtype": dtype_name(variable.dtype)}
    if is_deferred(variable):
        blocks = (variable[rows].values for rows in deferred_blocks(variable))
        store.array(name, dims, variable, attrs, blocks)
        return entry | {"dtype": dtype_name(variable.dtype)}
    array = np.asarray(variable.values)
    entry["dtype"] = dtype_name(array.dtype)
    if array.dtype.kind in "Mm":
        if unit := _TIME_UNITS.get(np.datetime_data(array.dtype)[0]):
            attrs["units"] = f"{unit} since 1970-01-01" if array.dtype.kind == "M" else unit
        array = array.astype(np.int64)
    elif array.dtype.kind in "OUT":
        array = array.astype(object)
        if not all(map(_is_text, array.flat)):
            entry["json"] = True
            array = objects(dumps(encoded(item)) for item in array.flat).reshape(array.shape)
    store.array(name, dims, array, attrs)
    return entry


def _write_notes(store: ZippedZarr, name: str, rows: NDArray[Any]) -> None:
    codes, shared = distinct_objects(rows)
    # After `reindex`, a row that was not there has NaN.
    mappings = [notes if isinstance(notes, Mapping) else {} for notes in shared]
    texts = objects(
        dumps(encoded({k: saved.NOTES[name](v) for k, v in m.items()})) for m in mappings
    )
    distinct, numbers = np.unique(texts, return_inverse=True)
    path = f"{saved.GROUP}/{name}"
    store.group(path)
    store.array(f"{path}/index", ["kernel"], numbers[codes].astype(np.int64))
    store.array(f"{path}/distinct", ["distinct"], distinct)


def _write_counters(store: ZippedZarr, handles: NDArray[Any], folder: Path) -> None:
    numbers = {handle: 0 for handle in handles if isinstance(handle, Handle)}
    offsets = np.zeros((len(numbers) + 1, len(saved_counters.RUNS)), np.int64)
    store.group(path := saved_counters.GROUP)
    with ExitStack() as stack:
        # Zarr needs an array's length first, and all the counters may not fit in memory.
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in offsets[0]]
        for number, handle in enumerate(list(numbers)):
            runs, numbers[handle] = saved_counters.flattened(_loaded(handle)), number
            offsets[number + 1] = offsets[number] + [len(run) for run in runs]
            for spool, run in zip(spools, runs, strict=True):
                spool.write(run.tobytes())
        for (name, dtype), spool, length in zip(
            saved_counters.RUNS.items(), spools, offsets[-1].tolist(), strict=True
        ):
            like = np.broadcast_to(np.zeros((), dtype), length)
            store.array(f"{path}/{name}", [name], like, None, _read_back(spool, dtype))
    index = [numbers[handle] if isinstance(handle, Handle) else -1 for handle in handles]
    store.array(f"{path}/index", ["kernel"], np.array(index, np.int64))
    store.array(f"{path}/offsets", ["edge", "run"], offsets)
    reduced = np.array([isinstance(handle, ReducedHandle) for handle in numbers], bool)
    store.array(f"{path}/reduced", ["launch"], reduced)


def _loaded(handle: Handle) -> xr.Dataset:
    try:
        return handle.load()
    except ProfileError as error:
        raise ProfileError(
            f"{error} Nothing was saved. To save without counters, pass ds.drop_vars('handle')."
        ) from None


def _read_back(spool: IO[bytes], dtype: type) -> Iterator[NDArray[Any]]:
    spool.seek(0)
    while data := spool.read(1 << 20):
        yield np.frombuffer(data, dtype)
