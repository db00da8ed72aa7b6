"""A profile's cells, in memory or in Dask chunks, and the two ways to get at them.

`fold` does a job on each chunk of rows. `Gathered` brings a few whole columns to this process.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, count, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from gpuperf_widgets.progress import counted, hidden, progress
from gpuperf_widgets.schema import CELL_DEFAULTS, PROFILE_DIMS, Floats, Ints, Mask, is_broadcast

#: A column, or several of which only each row's largest value is wanted.
Key: TypeAlias = int | tuple[int, ...]

#: In the `encoding` of values that are worked out as they are read, as those of `join` are.
DEFERRED = "gpuperf_deferred"
#: Deferred values are read in blocks of about this many cells.
DEFERRED_CELLS = 1 << 22

_T = TypeVar("_T")
_BLOCK_ROWS = 1024
_MERGED_AT_ONCE = 8
_MOST_NEIGHBOURS = 64
_REHEARSED_ROWS = 1024


class Cells(NamedTuple):
    """A profile's three variables. `quality` and `coverage` are None where all is exact or 1."""

    value: Floats
    quality: NDArray[Any] | None
    coverage: Floats | None

    @classmethod
    def of(cls, value: Any, quality: Any, coverage: Any) -> Cells:
        """Wrap a profile's arrays, and leave out marks that are the default throughout."""
        quality = _unless_default(quality, "quality")
        coverage = _unless_default(coverage, "coverage")
        return cls(np.asarray(value, np.float64), quality, coverage)

    def take(self, index: Any) -> Cells:
        """Return a copy of the cells at a NumPy index."""
        return Cells._make(None if array is None else array[index].copy() for array in self)


def _unless_default(array: NDArray[Any] | None, variable: str) -> NDArray[Any] | None:
    if array is None or not is_broadcast(array):
        return array
    return None if (array.flat[:1] == CELL_DEFAULTS[variable]).all() else array


def is_chunked(ds: xr.Dataset) -> bool:
    """Whether the values are a Dask array."""
    return ds.variables["value"].chunks is not None


class DeferredCells(BackendArray):
    """Values over kernels and metrics that are worked out as they are read."""

    shape: tuple[int, int]

    @abstractmethod
    def cells(self, rows: Ints, columns: Ints) -> Floats:
        """Return the cells of these rows and columns, as a new array."""

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, Any]) -> Floats:
        """Return the cells at an integer, a slice or an array of them for each axis."""
        rows, columns = (np.arange(size)[part] for size, part in zip(self.shape, key, strict=True))
        return self.cells(rows.ravel(), columns.ravel()).reshape(rows.shape + columns.shape)

    def as_variable(self) -> xr.Variable:
        """Wrap the array as xarray wraps one in a file: `.values` writes it out, and keeps it."""
        source: Any = self  # xarray passes anything on to a back end, but its types name only files
        return xr.open_dataset(source, engine=_Backend, cache=True).variables["value"]


class _Backend(BackendEntrypoint):
    """Opens `DeferredCells` lazily, by the steps of xarray's guide to adding a back end."""

    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None) -> xr.Dataset:
        lazy = indexing.LazilyIndexedArray(filename_or_obj)
        return xr.Dataset({"value": xr.Variable(PROFILE_DIMS, lazy, encoding={DEFERRED: True})})


def is_deferred(value: xr.Variable) -> bool:
    """Whether values are worked out as they are read, and are too many to read all at once."""
    return DEFERRED in value.encoding and value.size > DEFERRED_CELLS


def deferred_blocks(value: xr.Variable) -> list[slice]:
    """Cut deferred values into the runs of rows that are read at once."""
    rows, step = len(value), max(DEFERRED_CELLS // value.shape[1], 1)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def cells_of(ds: xr.Dataset) -> Cells:
    """Return all of a profile's cells."""
    return Cells.of(*(ds.variables[name].values if name in ds else None for name in CELL_DEFAULTS))


def cells_at(ds: xr.Dataset, index: Any) -> Cells:
    """Return the cells at an index, without reading any others."""
    variables = map(ds.variables.get, CELL_DEFAULTS)
    return Cells.of(*(None if found is None else found[index].values for found in variables))


def fold(
    ds: xr.Dataset,
    job_for: Callable[[slice], Callable[[Cells], _T]],
    merge: Callable[[Sequence[_T]], _T] | None = None,
) -> list[_T]:
    """Run `job_for(rows)` on the cells of each chunk, in one pass on Dask's current scheduler.

    Return the results in order, or, with `merge`, the one that the workers merge them into.
    """
    if not is_chunked(ds):
        return _fold_here(ds, job_for, merge)
    from dask.callbacks import Callback
    from dask.delayed import delayed

    sizes = ds["value"].data.chunks[0]
    rows = [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
    value, quality, coverage = (_row_blocks(ds.variables.get(name), rows) for name in CELL_DEFAULTS)
    results = []
    for own_rows, *arrays in zip(rows, value, quality, coverage, strict=True):
        task = delayed(partial(_on_chunk, job_for(own_rows)))
        results.append(task(*arrays))
    # Each result is an argument of its own, because Dask optimises the graph again for any list.
    while merge is not None and len(results) > 1:
        task, starts = delayed(partial(_merged, merge)), range(0, len(results), _MERGED_AT_ONCE)
        results = [task(*results[start : start + _MERGED_AT_ONCE]) for start in starts]
    done = count(1)
    # Dask calls back only from its local schedulers. A cluster shows progress on its dashboard.
    with (
        progress("chunks", None, "task") as advance_to,
        Callback(posttask=lambda *_: advance_to(next(done))),
    ):
        return list(delayed(partial(_merged, tuple))(*results).compute())


def _fold_here(
    ds: xr.Dataset,
    job_for: Callable[[slice], Callable[[Cells], _T]],
    merge: Callable[[Sequence[_T]], _T] | None,
) -> list[_T]:
    """Do `fold` in this thread: on all the cells at once, or on each block of deferred ones."""
    if not is_deferred(ds.variables["value"]):
        return [job_for(slice(None))(cells_of(ds))]
    blocks = list(deferred_blocks(ds.variables["value"]))
    each = counted(blocks, "chunks", len(blocks), "block")
    results = [job_for(rows)(cells_at(ds, rows)) for rows in each]
    return results if merge is None else [merge(results)]


def _row_blocks(variable: xr.Variable | None, rows: list[slice]) -> list[Any]:
    """Cut a variable into these runs of whole rows. A Dask array's pieces stay uncomputed."""
    if variable is None:
        return [None] * len(rows)
    if variable.chunks is None:
        return [variable.values[run] for run in rows]
    sizes = tuple(run.stop - run.start for run in rows)
    return list(variable.chunk({"kernel": sizes, "metric": -1}).data.to_delayed().ravel())


def _on_chunk(job: Callable[[Cells], _T], value: Any, quality: Any, coverage: Any) -> _T:
    with hidden():
        return job(Cells.of(value, quality, coverage))


def _merged(merge: Callable[[Sequence[_T]], Any], *results: _T) -> Any:
    return merge(results)


def largest(value: Floats, columns: Sequence[int]) -> Floats:
    """Return each row's largest value in these columns."""
    picked, maxima = list(columns), []
    # Picking columns copies them, so take a few rows at a time.
    for start in range(0, max(len(value), 1), _BLOCK_ROWS):
        block = value[start : start + _BLOCK_ROWS].T[picked]
        maxima.append(np.fmax.reduce(block, axis=0))
    return np.concatenate(maxima)


class Rehearsal:
    """Stands in for `Gathered` in a trial run on a few `rows`, to learn what a job will read.

    It fetches nothing. A column that it does not have is noted in `missed`, and holds `stand_in`.
    """

    def __init__(
        self, rows: Ints, columns: dict[Key, Cells], failed: Mask, stand_in: float
    ) -> None:
        self.rows, self._columns, self._failed, self._stand_in = rows, columns, failed, stand_in
        self.missed: set[Key] = set()

    def column(self, key: Key) -> Cells:
        self.fetch([key])
        return self._columns.get(key) or Cells(np.full(len(self.rows), self._stand_in), None, None)

    def failed(self) -> Mask:
        return self._failed

    def fetch(self, keys: Iterable[Key]) -> None:
        self.missed |= set(keys) - self._columns.keys()


class Gathered:
    """The columns of a chunked profile that have been fetched so far.

    Each fetch reads every file, so callers first learn from a `rehearsal` what they will ask for.
    `failed` finds the failed launches in a chunk's values. `usual` are the columns that nearly
    every job reads.
    """

    def __init__(self, ds: xr.Dataset, failed: Callable[[Floats], Mask], usual: list[int]) -> None:
        self._ds, self._find_failed, self._usual = ds, failed, usual
        self._size, self._width = ds.variables["value"].shape
        self._columns: dict[Key, Cells] = {}
        self._failed: Mask | None = None
        self._misses = 0

    def column(self, key: Key) -> Cells:
        """Return one column."""
        if key not in self._columns:
            self.fetch([key, *self._likely_next(key)])
            self._misses += 1
        return self._columns[key]

    def _likely_next(self, key: Key) -> list[int]:
        """Guess which columns will be asked for after this one, to save passes over the files.

        Related metrics sort together, so they are its neighbours. Each time that a column turns
        out not to have been fetched, the guess takes in more of them.
        """
        if isinstance(key, tuple) or not self._misses:
            return []
        reach = min(4**self._misses, _MOST_NEIGHBOURS)
        neighbours = range(max(key - reach, 0), min(key + reach + 1, self._width))
        return [*neighbours, *self._usual]

    def failed(self) -> Mask:
        """Mark the failed launches. Every fetch finds them on its way."""
        if self._failed is None:
            self.fetch(self._usual)
        assert self._failed is not None
        return self._failed

    def rehearsal(self, stand_in: float) -> Rehearsal:
        """Return a rehearsal on rows that differ in which columns are missing or zero."""
        failed = np.zeros(self._size, bool) if self._failed is None else self._failed
        # Each column adds a digit in base 3 to a row's pattern: missing, a number, or zero.
        patterns = failed.astype(np.uint64)
        for cells in self._columns.values():
            patterns = patterns * np.uint64(3) + np.isfinite(cells.value) + (cells.value == 0)
        _, first_of_each = np.unique(patterns, return_index=True)
        rows = np.sort(first_of_each)[:_REHEARSED_ROWS]
        columns = {key: cells.take(rows) for key, cells in self._columns.items()}
        return Rehearsal(rows, columns, failed[rows], stand_in)

    def fetch(self, keys: Iterable[Key]) -> None:
        """Get these columns, in one pass."""
        wanted = list(set(keys) - self._columns.keys())
        if not wanted and self._failed is not None:
            return
        job = partial(_some_columns, wanted, self._find_failed)
        chunks = fold(self._ds, lambda rows: job)
        self._failed = np.concatenate([failed for failed, _ in chunks])
        for key in wanted:
            self._columns[key] = _joined([columns.pop(key) for _, columns in chunks])


def _some_columns(
    keys: list[Key], failed: Callable[[Floats], Mask], cells: Cells
) -> tuple[Mask, dict[Key, Cells]]:
    def column(key: Key) -> Cells:
        if isinstance(key, tuple):
            return Cells(largest(cells.value, key), None, None)
        return cells.take(np.s_[:, key])

    return failed(cells.value), {key: column(key) for key in keys}


def _joined(pieces: list[Cells]) -> Cells:
    """Put one column together from its piece in each chunk."""

    def whole(variable: str) -> Any:
        if all(getattr(piece, variable) is None for piece in pieces):
            return None
        arrays = []
        for piece in pieces:
            array = getattr(piece, variable)
            if array is None:
                array = np.full(len(piece.value), CELL_DEFAULTS[variable])
            arrays.append(array)
        return np.concatenate(arrays)

    return Cells(whole("value"), whole("quality"), whole("coverage"))
