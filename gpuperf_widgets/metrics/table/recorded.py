"""What a profile recorded, column by column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.metrics.catalog.aliases import aliases, modern
from gpuperf_widgets.metrics.catalog.names import Name, is_sampled, parse
from gpuperf_widgets.metrics.catalog.units import unit_of
from gpuperf_widgets.metrics.defined.definitions import Definition, definitions_of
from gpuperf_widgets.metrics.samples.reduction import (
    ReducedHandle,
    sampled_coverage,
    sampled_figures,
)
from gpuperf_widgets.metrics.table.cells import (
    Cells,
    Gathered,
    Rehearsal,
    cells_at,
    cells_of,
    fold,
    is_chunked,
    is_deferred,
    largest,
)
from gpuperf_widgets.metrics.table.column import Column, bits_of
from gpuperf_widgets.progress import counted
from gpuperf_widgets.schema import (
    APPROXIMATE,
    EXACT,
    MIXED,
    SOUND_MEMBERS,
    Floats,
    Handle,
    Ints,
    Mask,
    as_profile,
    distinct_objects,
)

#: The key in `members` that marks a group made of frames, ranges or whole traces alone.
ALL_SPANS = "all:spans"
#: The key in `members` of how many of a group's launches failed, if any did.
FAILED_MEMBERS = "count:failed"
_KEPT_NAME_LISTS = 8
_TIMING = re.compile(r"gpu__time_(duration|active)|\w+__cycles_(elapsed|active)")


class _Measured(NamedTuple):
    """The positions of the columns that the hardware measures."""

    timing: list[int]  # just the times and cycles
    everything: list[int]


class Recorded:
    """Access to a profile's columns. `touched` collects the names that have been read."""

    def __init__(self, ds: xr.Dataset) -> None:
        self.ds = _with_coordinates_loaded(as_profile(ds))
        self.size: int = self.ds.sizes["kernel"]
        self.names: list[str] = self.ds["metric"].values.tolist()
        self.index = {name: j for j, name in enumerate(self.names)}
        self.nothing = Column.of(np.full(self.size, np.nan))
        self._exact = np.broadcast_to(np.uint8(EXACT), self.size)
        self._whole = np.broadcast_to(1.0, self.size)
        self.touched: set[str] = set()
        self._is_deferred = is_deferred(self.ds.variables["value"])
        self._columns: dict[str, Column] = {}
        self._figures: dict[int, tuple[dict[str, float], dict[str, float]]] = {}

    @cached_property
    def gathered(self) -> Gathered | Rehearsal | None:
        """Where the columns of a Dask-backed profile are kept."""
        if not is_chunked(self.ds):
            return None
        timing = [j for j in self.measured.timing if parse(self.names[j]).rollup != "min"]
        return Gathered(self.ds, partial(_failed, *self.measured), timing)

    @cached_property
    def _in_memory(self) -> Cells:
        return cells_of(self.ds)

    def _stored(self, name: str) -> Cells:
        j = self.index[name]
        if self.gathered is not None:
            return self.gathered.column(j)
        if self._is_deferred:
            return cells_at(self.ds, np.s_[:, j])
        value, quality, coverage = self._in_memory
        return Cells(
            value[:, j],
            None if quality is None else quality[:, j],
            None if coverage is None else coverage[:, j],
        )

    def announce(self, names: Iterable[str]) -> None:
        """Say that these columns are about to be read, so that Dask gets them in one pass."""
        if self.gathered is not None and (columns := [self.index[name] for name in names]):
            self.gathered.fetch(columns)

    def peek(self, name: str) -> Floats:
        """Return a column's stored values, without keeping them."""
        return np.array(self._stored(name).value)

    def largest(self, names: Sequence[str]) -> Floats:
        """Return each row's largest stored value in these columns."""
        columns = tuple(self.index[name] for name in names)
        if self.gathered is not None:
            return self.gathered.column(columns).value
        if self._is_deferred:
            return reduce(np.fmax, map(self.peek, names))
        return largest(self._in_memory.value, columns)

    def literal(self, name: str) -> Column:
        """Return the column of exactly this name. A sampled one is computed from its samples."""
        if name not in self.index:
            return self.nothing
        if name not in self._columns:
            value, quality, coverage = self._stored(name)
            column = Column(
                np.array(value) if self.gathered is None else value,
                self._exact if quality is None else _filled(quality, EXACT, np.uint8),
                self._whole if coverage is None else _filled(coverage, 1.0, np.float64),
                name,
            )
            if is_sampled(name):
                column = column.or_else(self._from_samples(name, ~column.known))
            self._columns[name] = column
            self.touched.add(name)
        return self._columns[name]

    def _from_samples(self, name: str, wanted: Mask) -> Column:
        wanted = wanted & self._has_samples
        codes, handles = self._handles
        value, coverage = np.full(len(handles), np.nan), np.ones(len(handles))
        needed = pd.unique(codes[wanted]).tolist()
        for code in counted(needed, "samples", len(needed), "launch"):
            # The figures are kept here, although `sampled_figures` has a cache. Each column goes
            # over all rows, so a bounded cache would lose each row before its next use.
            if code not in self._figures:
                handle = handles[code]
                self._figures[code] = sampled_figures(handle), sampled_coverage(handle)
            figures, covered = self._figures[code]
            value[code], coverage[code] = figures.get(name, np.nan), covered.get(name, 1.0)
        value = np.where(wanted, value[codes], np.nan)
        coverage = np.where(wanted, coverage[codes], 1.0)
        return Column(value, np.full(self.size, APPROXIMATE, np.uint8), coverage, name)

    @cached_property
    def _handles(self) -> tuple[Ints, list[Any]]:
        """Each row's number among the distinct handles, and those. Joined rows share theirs."""
        return distinct_objects(self.ds["handle"].values)

    @cached_property
    def _has_samples(self) -> Mask:
        """The rows with samples that have not been reduced to figures yet."""
        handles = self.ds["handle"].values
        kinds = {kind for kind in set(map(type, handles)) if issubclass(kind, Handle)}
        unreduced = {kind for kind in kinds if not issubclass(kind, ReducedHandle)}
        if not unreduced:
            return np.zeros(self.size, bool)
        return np.array([type(handle) in unreduced for handle in handles])

    def recorded(self, name: str) -> Column:
        """Return a metric as recorded, under this name or the one that each row's chip has."""

        def routes() -> Iterator[Column]:
            yield self.literal(name)  # usually enough, and then the aliases are not worked out
            yield from map(self.literal, aliases(name)[1:])

        return self.first(routes())

    def has(self, name: str) -> bool:
        """Whether there is a column for the metric, even an empty one."""
        return any(alias in self.index for alias in aliases(name))

    def complete(self, column: Column) -> bool:
        """Whether every row that could have a value has one."""
        return not column.empty and not self._expected & ~column.rows

    @cached_property
    def _expected(self) -> int:
        return bits_of(~self.excused)

    @cached_property
    def excused(self) -> Mask:
        """The rows that cannot have a value."""
        return self.failed

    def first(self, routes: Iterable[Column]) -> Column:
        """Take each row's value from the first route that has one, trying no more than needed."""
        found = self.nothing
        for route in routes:
            found = found.or_else(route)
            if self.complete(found):
                break
        return found

    @cached_property
    def units(self) -> list[str]:
        """Each column's unit: the recorded one, else the one that its name implies."""
        if "metric_unit" not in self.ds:
            return [unit_of(name) for name in self.names]
        pairs = zip(self.names, self.ds["metric_unit"].values, strict=True)
        return [unit if isinstance(unit, str) else unit_of(name) for name, unit in pairs]

    def unit(self, name: str) -> str:
        """Return any metric's unit."""
        return self.units[self.index[name]] if name in self.index else unit_of(name)

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """The columns that are the user's own, in the order in which they were defined."""
        return definitions_of(self.ds, self.index)

    @cached_property
    def families(self) -> dict[str, dict[Name, str]]:
        """Each counter's columns, as a map from the modern name to the name that was recorded."""
        return _families(tuple(self.names))

    @cached_property
    def mixed(self) -> Mask:
        """Rows that total launches on different GPU models."""
        found: Mask = (self.ds["gpu"].values == MIXED) | (self.ds["cc"].values == MIXED)
        return found

    @cached_property
    def is_span(self) -> Mask:
        """Frames, ranges, whole traces and groups of them, which include the time between work."""
        kinds = self.ds["kind"].values
        found: Mask = ~np.isin(kinds, ("kernel", "group"))
        for row, stats in self._summarised:
            found[row] = ALL_SPANS in stats
        return found

    def sms_if_unnamed(self) -> Floats:
        """Return each row's number of SMs if some row's GPU has no name, and otherwise NaN.

        The printed details page names no GPU, so there the SMs are all that tells models apart.
        """
        if not (self.ds["gpu"].values == "").any():
            return self.nothing.value
        partial_gpu = self.literal("launch__uses_green_context").value > 0
        return self.literal("launch__sm_count").where(~partial_gpu).value

    @cached_property
    def measured(self) -> _Measured:
        return _measured(tuple(self.names))

    @cached_property
    def failed(self) -> Mask:
        """Launches whose collection failed: no duration, no cycles and no other activity."""
        if self.gathered is not None:
            failed = self.gathered.failed().copy()
        else:
            find = partial(_failed, *self.measured)
            failed = np.concatenate(fold(self.ds, lambda rows: lambda cells: find(cells.value)))
        if failed.any() and not isinstance(self.gathered, Rehearsal):
            self._clear_untimed_files(failed)
            self._clear_groups(failed)
        return failed

    @cached_property
    def vacant(self) -> Mask:
        """The rows that stand for no launch, as `reindex` adds them. `failed` has them too."""
        found: Mask = self.failed & (self.ds["launches"].values == 0)
        return found

    def cells_in(self, rows: Ints) -> Floats:
        """Return all the stored values of a few rows."""
        return np.asarray(self.ds["value"].variable[rows].values)

    def _clear_untimed_files(self, failed: Mask) -> None:
        """Judge a file that asked for no time as if it were alone, so that its zeros are counts."""
        timing, everything = self.measured
        sources = self.ds["source"].values
        for source in set(sources[failed]) if len(pd.unique(sources)) > 1 else ():
            own = sources == source
            sound = np.flatnonzero(own & ~failed)[:1]
            if len(sound) and np.isnan(self.cells_in(sound)[:, timing]).all():
                rows = np.flatnonzero(own & failed)
                failed[rows] = _failed([], everything, self.cells_in(rows))

    def _clear_groups(self, failed: Mask) -> None:
        """A group can lack its figures through gaps or missing weights, though no launch failed."""
        groups = np.flatnonzero(failed & (self.ds["kind"].values == "group"))
        if len(groups):
            sound = [SOUND_MEMBERS in stats for stats in self.ds["members"].values[groups]]
            failed[groups] = np.isnan(self.cells_in(groups)).all(axis=1) & ~np.array(sound)

    @cached_property
    def _summarised(self) -> list[tuple[int, dict[str, float]]]:
        """The rows that keep statistics of their members, with those statistics."""
        members = self.ds["members"].values
        return [(row, members[row]) for row in np.flatnonzero(members).tolist()]

    @property
    def failed_members(self) -> Floats:
        """How many of each group's launches failed. It is 0 for a row that is no group."""
        failed = np.zeros(self.size)
        for row, stats in self._summarised:
            failed[row] = stats.get(FAILED_MEMBERS, 0)
        return failed

    def member_stat(self, stat: str, name: str) -> Column:
        """Return a group's `time_weighted`, `min` or `max` of its members, where it keeps one."""
        if not self._summarised:
            return self.nothing
        keys = [f"{stat}:{alias}" for alias in aliases(name)]
        value = np.full(self.size, np.nan)
        for row, stats in self._summarised:
            value[row] = next((stats[key] for key in keys if key in stats), np.nan)
        return Column.of(value, name)


# Each selection of rows is a new table with the same names, so these two are kept and shared.
@lru_cache(maxsize=_KEPT_NAME_LISTS)
def _families(names: tuple[str, ...]) -> dict[str, dict[Name, str]]:
    found: dict[str, dict[Name, str]] = {}
    for name in names:
        parsed = parse(modern(name))
        found.setdefault(parsed.counter, {})[parsed] = name
    return found


@lru_cache(maxsize=_KEPT_NAME_LISTS)
def _measured(names: tuple[str, ...]) -> _Measured:
    index = {name: j for j, name in enumerate(names)}
    measured = _Measured(timing=[], everything=[])
    for family in _families(names).values():
        for parsed, name in family.items():
            if parsed.shows_activity:
                measured.everything.append(index[name])
                if _TIMING.fullmatch(parsed.counter):
                    measured.timing.append(index[name])
    return measured


def _with_coordinates_loaded(ds: xr.Dataset) -> xr.Dataset:
    """Load the coordinates that `Dataset.chunk` made lazy. They are small, and needed often."""
    if not is_chunked(ds):
        return ds
    loaded = {}
    for name, coord in ds.coords.variables.items():
        if coord.chunks is not None:
            loaded[name] = xr.Variable(coord.dims, coord.values, coord.attrs, fastpath=True)
    return ds.assign_coords(loaded) if loaded else ds


def _filled(cells: NDArray[Any], usual: float, dtype: type) -> NDArray[Any]:
    """Return quality or coverage cells, with the usual value wherever none is stored."""
    return np.where(np.isnan(cells), usual, cells).astype(dtype, copy=False)


def _failed(timing: list[int], measured: list[int], value: Floats) -> Mask:
    """Mark the rows that have no time, no cycles, and no other sign that the GPU did anything."""
    suspects = np.arange(len(value) if measured else 0)
    for j in timing:
        suspects = suspects[~np.isfinite(value[suspects, j])]
    # A failed launch keeps some zeros, so a zero does not clear a row that lacks its time. But a
    # run with `--metrics` may not have asked for time at all, and then a zero is a real count.
    for j in measured:
        if not len(suspects):
            break
        cells = value[suspects, j]
        suspects = suspects[~np.isfinite(cells) | ((cells == 0) & bool(timing))]
    failed = np.zeros(len(value), bool)
    failed[suspects] = True
    return failed
