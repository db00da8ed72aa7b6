"""What a profile is: the two Datasets, and how to build and check them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from gpuperf_widgets.errors import ProfileError, warn

Floats = NDArray[np.float64]
Flags = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Ints = NDArray[np.intp]
#: Whole nanoseconds. Timestamps are too large for float64 to hold exactly.
Times = NDArray[np.int64]

EXACT, APPROXIMATE, UPPER_BOUND, LOWER_BOUND = range(4)
QUALITIES = ("exact", "approximate", "upper_bound", "lower_bound")
KINDS = ("kernel", "range", "frame", "trace", "group")
PROFILE_DIMS = ("kernel", "metric")
COUNTER_DIMS = ("instance", "replay_pass", "time")

#: A profile's variables over `(kernel, metric)`, and what each holds for a metric that is absent.
CELL_DEFAULTS: dict[str, Any] = {"value": np.nan, "quality": np.uint8(EXACT), "coverage": 1.0}

#: A group's text coordinate where its members differ.
MIXED = "(mixed)"
#: In `members`, of a group that gaps have left without any value: how many members did not fail.
SOUND_MEMBERS = "count:sound"

_V = TypeVar("_V")


class Tool:
    """The values of the `tool` coordinate. It is empty where the tool is not known."""

    NCU = "ncu"
    NSYS = "nsys"
    TORCH = "torch"
    GPU_TRACE = "gpu_trace"
    COUNTS = "counts"


#: The tools that are profilers, under the names that messages call them by.
PROFILER_NAMES = {
    Tool.NCU: "Nsight Compute",
    Tool.NSYS: "Nsight Systems",
    Tool.TORCH: "the PyTorch profiler",
    Tool.GPU_TRACE: "GPU Trace",
}


class Notes(dict[str, _V]):
    """A read-only mapping that many rows can share.

    It is a dict because NumPy would unpack any other mapping, and not store it as one element.
    """

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)

    def __repr__(self) -> str:
        return f"<{len(self)} entries>"

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this mapping is shared between rows and cannot be changed")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


class Handle(ABC):
    """Loads one launch's Counters on demand. Subclasses are picklable and compare by value."""

    @abstractmethod
    def load(self) -> xr.Dataset:
        """Decode the Counters, as `make_counters` shapes them."""


#: The coordinate that leads to a row's code and its counts by instruction. See `metrics/code`.
CODE_HANDLE = "code_handle"
#: The coordinate that holds what a trace knows beyond its launches. See `metrics/work_log`.
WORK_LOG = "work_log"

#: Every coordinate over `kernel`, with the value that stands for "not known". All are always
#: present, so that any two profiles concatenate.
ROW_DEFAULTS: dict[str, Any] = {
    "kernel_name": "",
    "demangled": "",
    "label": "",  # this and `category` are derived, in `metrics/operators`
    "category": "",
    "operator": "",  # "aten::mm"
    "shapes": "",  # the operator's input sizes: "[[8, 4], [4, 2]]"
    "module": "",  # the `nn.Module`s around it, as `join_path` writes them
    "nvtx": "",
    "grid": "",  # "(x, y, z)", as ncu prints it
    "block": "",
    "stream": -1,
    "device": -1,
    "gpu": "",
    "cc": "",  # "8.6"
    "process": -1,
    "source": "",  # the file's name, with folders only where two files share one
    "tool": "",  # see `Tool`
    "kind": "kernel",
    "launches": 1,
    "start": np.nan,
    "clocks": "",  # "locked" or "unlocked"
    "simulated": False,
    "outline": "",  # for rows that contain each other: a child's is its parent's + "/" + an id
    "text": Notes(),  # text-valued metrics and `breakdown:` lists
    "members": Notes(),  # of a group: "time_weighted:NAME", "min:NAME" and "max:NAME"
    "handle": None,
    CODE_HANDLE: None,
    WORK_LOG: None,
}
#: The coordinates that are the package's own bookkeeping, and do not describe a row to its user.
INTERNAL_COORDS = ("text", "members", "handle", CODE_HANDLE, WORK_LOG, "outline")


def objects(items: Iterable[Any]) -> NDArray[np.object_]:
    """Return a 1-D object array, whatever the items are."""
    return np.fromiter(items, dtype=object)


def distinct_objects(array: NDArray[Any]) -> tuple[Ints, list[Any]]:
    """Return a number for each item, and the distinct items that those numbers stand for.

    Items are told apart by identity, which is quick for the `Notes` that rows share.
    """
    identities = np.fromiter(map(id, array), np.intp, len(array))
    _, first, codes = np.unique(identities, return_index=True, return_inverse=True)
    return codes, array[first].tolist()


def is_broadcast(array: NDArray[Any]) -> bool:
    """Whether an array is one value that is repeated without taking memory."""
    return not any(array.strides)


def _row_coordinate(name: str, given: Any, count: int) -> NDArray[Any]:
    """Return a coordinate's values in its own dtype, given one for each row or one for all."""
    default = ROW_DEFAULTS[name]
    dtype = np.dtype(type(default) if isinstance(default, int | float) else object)
    if isinstance(given, np.ndarray):
        return given.astype(dtype, copy=False)
    if isinstance(given, list | tuple | range):
        return np.fromiter(given, dtype=dtype)
    filled = np.empty(count, dtype)
    filled.fill(given)
    return filled


def _compact(given: ArrayLike, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    """Broadcast to `shape`. If all the cells are equal, only one of them is kept in memory."""
    array: NDArray[Any] = np.asarray(given, dtype)
    if array.size > 1 and not is_broadcast(array) and array.min() == array.max():
        array = np.asarray(array.flat[0])
    return array if array.shape == shape else np.broadcast_to(array, shape)


def make_profile(
    value: Floats,
    metrics: Sequence[str],
    units: Sequence[str],
    *,
    quality: ArrayLike = EXACT,
    coverage: ArrayLike = 1.0,
    labels: ArrayLike | None = None,
    **rows: Any,
) -> xr.Dataset:
    """Build a Profile. Each of `rows` is a key of `ROW_DEFAULTS`: one value, or one per row."""
    if unknown := rows.keys() - ROW_DEFAULTS.keys():
        raise TypeError(f"not coordinates of a profile: {sorted(unknown)}")
    count = value.shape[0]
    flags = {
        "flag_values": np.arange(len(QUALITIES), dtype=np.uint8),
        "flag_meanings": " ".join(QUALITIES),
    }
    coords: dict[str, Any] = {
        "kernel": np.arange(count) if labels is None else labels,
        "metric": objects(metrics),
        "metric_unit": xr.Variable("metric", objects(units), fastpath=True),
    }
    for name, default in ROW_DEFAULTS.items():
        column = _row_coordinate(name, rows.get(name, default), count)
        coords[name] = xr.Variable("kernel", column, fastpath=True)
    return xr.Dataset(
        {
            "value": (PROFILE_DIMS, value),
            "quality": (PROFILE_DIMS, _compact(quality, np.uint8, value.shape), flags),
            "coverage": (PROFILE_DIMS, _compact(coverage, np.float64, value.shape)),
        },
        coords,
    )


def as_profile(ds: xr.Dataset) -> xr.Dataset:
    """Return `ds` with both dimensions and every coordinate, whatever xarray has done to it.

    Selecting one label drops a dimension, and `concat` can spread `metric_unit` over kernels.
    `quality` and `coverage` are left as they are: after `where` or `concat` they may be floats
    with NaN where the value is NaN.
    """
    _require_profile(ds)
    for dim in PROFILE_DIMS:
        if dim not in ds.dims:
            ds = ds.expand_dims(dim)
    for name in ROW_DEFAULTS:
        ds = with_name_freed(ds, name)
    mended = _missing_row_coordinates(ds) | _filled_row_coordinates(ds)
    if "metric_unit" in ds.variables and ds.variables["metric_unit"].dims != ("metric",):
        mended["metric_unit"] = _one_unit_per_metric(ds)
    if mended:
        ds = ds.assign_coords(mended)
    if any(ds[name].dims != PROFILE_DIMS for name in ("value", "quality") if name in ds):
        ds = ds.transpose(*PROFILE_DIMS, ...)
    return ds


def _require_profile(ds: xr.Dataset) -> None:
    if not isinstance(ds, xr.Dataset):
        raise TypeError(
            f"expected a profile, got {type(ds).__name__}. Open one with open_profile(path)."
        )
    if "value" not in ds or any(dim not in ds.variables for dim in PROFILE_DIMS):
        raise ProfileError(
            "this Dataset is not a profile: it has no value(kernel, metric). "
            "Raw counts become one through from_counters(counts)."
        )
    if "quality" in ds.coords and ds["quality"].dtype.kind in "OUT":
        raise ProfileError(
            f"{source_name(ds)} has lost its `quality` and `coverage`: in `where` or "
            "`assign_coords`, xarray replaced them with the coordinates of a result. Select with "
            "ds.isel(kernel=condition), or pass result.reset_coords(drop=True)."
        )
    if extra := [dim for dim in ds["value"].dims if dim not in PROFILE_DIMS]:
        raise ProfileError(
            f"{source_name(ds)} has values over {extra[0]!r}, and a profile's are over kernel and "
            "metric. Select one, or join profiles with xr.concat(profiles, 'kernel')."
        )


def _missing_row_coordinates(ds: xr.Dataset) -> dict[str, xr.Variable]:
    """Build the coordinates that `ds` lacks, or has as one value for all of its rows."""
    count, built = ds.sizes["kernel"], {}
    for name, default in ROW_DEFAULTS.items():
        found = ds.variables.get(name)
        if found is None:
            column = _row_coordinate(name, default, count)
            built[name] = xr.Variable("kernel", column, fastpath=True)
        elif found.ndim == 0:
            column = _row_coordinate(name, found.values.item(), count)
            built[name] = xr.Variable("kernel", column, found.attrs, fastpath=True)
    return built


def _filled_row_coordinates(ds: xr.Dataset) -> dict[str, xr.Variable]:
    """Fill in the rows that `reindex` or `align` added with NaN. They stand for no launch."""
    launches = ds.variables.get("launches")
    if launches is None or launches.dims != ("kernel",) or launches.dtype.kind != "f":
        return {}
    added, filled = np.isnan(launches.values), {}
    for name, default in (ROW_DEFAULTS | {"launches": 0}).items():
        found = ds.variables.get(name)
        if found is not None and found.ndim == 1:
            column = _row_coordinate(name, default, len(added))
            column[~added] = found.values[~added]
            filled[name] = xr.Variable("kernel", column, found.attrs, fastpath=True)
    return filled


def _one_unit_per_metric(ds: xr.Dataset) -> xr.Variable:
    """Take each metric's unit from the first row that has one."""
    sizes = {dim: ds.sizes[dim] for dim in PROFILE_DIMS}
    units = []
    for column in ds.variables["metric_unit"].set_dims(sizes).values.T:
        units.append(next((unit for unit in column if isinstance(unit, str)), None))
    return xr.Variable("metric", objects(units), fastpath=True)


def with_name_freed(ds: xr.Dataset, name: str) -> xr.Dataset:
    """Rename a variable or dimension that has a row coordinate's name and cannot serve as one."""
    found = ds.variables.get(name)
    fits = name not in ds.dims if found is None else found.dims in ((), ("kernel",))
    if fits:
        return ds
    other = f"own_{name}"
    while other in ds.variables or other in ds.dims:
        other = f"own_{other}"
    warn(
        f"{source_name(ds)} has a {name!r} that is not over kernels alone. A profile needs that "
        f"name, so yours is now called {other!r}."
    )
    return ds.rename({name: other})


def tools_of(ds: xr.Dataset) -> list[str]:
    """List the profilers that recorded a profile's rows, in the order of `PROFILER_NAMES`."""
    tools = ds.variables["tool"].values
    return [tool for tool in PROFILER_NAMES if (tools == tool).any()]


def row_coords(ds: xr.Dataset) -> dict[str, xr.Variable]:
    """Return the coordinates that say what each row is, for a result over `kernel`."""
    return {
        str(name): coord.variable
        for name, coord in ds.coords.items()
        if coord.dims == ("kernel",) and name not in INTERNAL_COORDS
    }


def make_counters(
    variables: Mapping[str, Floats],
    timestamp: Floats,
    interval: Floats,
    duration: ArrayLike,
    *,
    units: Mapping[str, str] | None = None,
) -> xr.Dataset:
    """Build one launch's Counters from arrays over `(instance, replay_pass, time)`.

    A sample covers `timestamp` to `timestamp + interval`, in ns from the launch's start. In each
    pass the launch runs from 0 to that pass's `duration`; samples may lie outside it.
    """
    ns = {"units": "ns"}
    return xr.Dataset(
        {
            name: (COUNTER_DIMS, array, {"units": units[name]} if units else {})
            for name, array in variables.items()
        },
        {
            "replay_pass": np.arange(timestamp.shape[0]),
            "timestamp": (COUNTER_DIMS[1:], timestamp, ns),
            "interval": (COUNTER_DIMS[1:], interval, ns),
            "duration": ("replay_pass", np.asarray(duration, np.float64), ns),
        },
    )


def source_name(ds: xr.Dataset) -> str:
    """Name the profile in a message: its file, or the first few of them."""
    found = np.atleast_1d(ds["source"].values) if "source" in ds.coords else ()
    names = [name for name in dict.fromkeys(found) if name and name != MIXED]
    if len(names) > 3:
        return f"{', '.join(names[:2])} and {len(names) - 2} more files"
    return ", ".join(names) or "this profile"


def join_path(names: Iterable[str]) -> str:
    """Join NVTX range names, outermost first, into a path."""
    # Backslashes are doubled only where they would otherwise escape a separator.
    return "/".join(
        re.sub(r"(?<!\\)(\\++)(?=/|\Z)", r"\1\1", name).replace("/", r"\/") for name in names
    )


def split_path(path: str) -> list[str]:
    """Undo `join_path`."""
    if "\\" not in path:
        return path.split("/") if path else []
    *closed, last = path.split("/")
    names: list[list[str]] = [[]]
    for piece in closed:
        text = piece.rstrip("\\")
        doubled, escapes = divmod(len(piece) - len(text), 2)
        names[-1].append(text + "\\" * doubled + "/" * escapes)
        if not escapes:
            names.append([])
    text = last.rstrip("\\")
    names[-1].append(text + "\\" * ((len(last) - len(text) + 1) // 2))
    return ["".join(pieces) for pieces in names]


def format_dims(x: int, y: int, z: int) -> str:
    """Write a grid or block size as the `grid` and `block` coordinates hold it."""
    return f"({x}, {y}, {z})"
