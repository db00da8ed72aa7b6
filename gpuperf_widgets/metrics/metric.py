"""`metric`: asking a profile for a metric by name."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.conditions import DataArray
from gpuperf_widgets.metrics.counts.over_instances import sample_table
from gpuperf_widgets.metrics.defined.definitions import inputs_of
from gpuperf_widgets.metrics.defined.evaluation import in_every_row
from gpuperf_widgets.metrics.ncu_command import command_for
from gpuperf_widgets.metrics.peaks import doubts_about_peaks
from gpuperf_widgets.metrics.search.missing import unknown_metric
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Peaks, Table
from gpuperf_widgets.schema import QUALITIES, Floats, objects, row_coords

_QUALITY_NAMES = objects(QUALITIES)


def marks(columns: Column | Sequence[Column], dims: Sequence[str] = ("kernel",)) -> dict[str, Any]:
    """Return `quality` (as text) and `coverage` coordinates. Several columns make a second axis."""
    if isinstance(columns, Column):
        quality, coverage = columns.quality, _coverage(columns)
    else:
        quality = np.stack([column.quality for column in columns], axis=-1)
        coverage = np.stack([_coverage(column) for column in columns], axis=-1)
    return {"quality": (tuple(dims), _QUALITY_NAMES[quality]), "coverage": (tuple(dims), coverage)}


def _coverage(column: Column) -> Floats:
    """Return coverage as users see it: 1 for a constant, and 0 where there is no value."""
    return np.where(column.known, np.nan_to_num(column.coverage, nan=1.0), 0.0)


def _checked(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a metric's name is a string, not {name!r}")
    return name


def required(table: Table, name: str) -> Column:
    """Return a metric, or raise `MissingMetric` if the profile knows nothing of it."""
    column = in_every_row(table, _checked(name))
    if column.empty and not any(map(table.has, KEYS.get(name, (name,)))):
        # Failed launches and groups of different GPUs lack even the common metrics. For a short
        # key, which cannot be a typing mistake, they get NaN and no error.
        excused = name in KEYS and (table.failed | table.mixed).all()
        if not excused:
            raise unknown_metric(table, name)
    return column


def metric(ds: xr.Dataset, name: str, *, peaks: Peaks | None = None) -> xr.DataArray:
    """Return one metric, as recorded or derived from what was.

    Parameters
    ----------
    ds
        A profile or a rollup. Or the result of `counters` or `timeline`, which is reduced over
        `instance` only.
    name
        NVIDIA's full name, or a short key such as ``"sm"``, ``"dram"`` or ``"ipc"``.
    peaks
        Peak per instance and cycle, by counter, for those whose peak was not recorded.

    Returns
    -------
    xarray.DataArray
        With `quality` and `coverage` coordinates, and `units` and `formula` attributes. Where
        some values are NaN, the attribute `collect` has the command that would record them.

    Raises
    ------
    MissingMetric
        If the metric was not recorded and cannot be derived.

    Notes
    -----
    For each row, the name is taken literally if it was recorded. Otherwise the same counter is
    looked for under that chip's name for it, and then it is derived. Any term of these follows from
    the others, where the cycles are those of the counter's own unit::

        x.avg.pct_of_peak_sustained_elapsed = 100 * x.avg.per_cycle_elapsed / x.avg.peak_sustained
        x.avg.per_cycle_elapsed = x.avg / cycles_elapsed.avg
        x.avg.per_cycle_active = x.avg / cycles_active.avg
        x.sum = x.avg * instances
        x.sum.per_second = x.sum / duration

    A derivation that borrows the cycles of another unit on the same clock is approximate. A
    throughput in a namespace, such as ``TriageSCG.sm__throughput``, covers only some of the full
    one's parts, so ``"sm"`` never stands for it.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ipc = gw.metric(gw.example("lavamd"), "smsp__inst_executed.avg.per_cycle_active")
    >>> round(ipc.item(), 6)
    0.020181
    """
    if _is_counters(ds):
        return _of_counters(ds, name, peaks)
    table = Table(ds, peaks)
    found = _text_metric(table, name) if _checked(name) not in table.index else None
    if found is None:
        column = required(table, name)
        for doubt in doubts_about_peaks(table):
            warn(doubt)
        coords = {**row_coords(table.ds), **marks(column)}
        attrs = _attributes(table, name, column)
        found = DataArray(column.value.copy(), coords, ("kernel",), name, attrs)
    return found if "kernel" in ds.dims else found.isel(kernel=0)


def _is_counters(ds: object) -> bool:
    """Whether this is what `counters` returns, and not a profile."""
    if not isinstance(ds, xr.Dataset) or "value" in ds:
        return False
    return "instance" in ds.sizes or "time" in ds.sizes


def _attributes(table: Table, name: str, column: Column) -> dict[str, str]:
    full = table.full_name(name)
    attrs = {"units": table.unit(full), "metric": full, "formula": column.how or full}
    if name in table.definitions:
        attrs["formula"] = table.definitions[name].text or name
    # No recording would mend a formula that divides by zero, or a gap in the user's own counts.
    recordable = [
        term for term in inputs_of(table.definitions, [name]) if term not in table.definitions
    ]
    if lacking := [term for term in recordable if not table[term].known.all()]:
        attrs["collect"] = command_for(table, metrics=lacking)
    return attrs


def _text_metric(table: Table, name: str) -> xr.DataArray | None:
    texts = table.ds["text"].values
    if not any(name in text for text in texts):
        return None
    values = objects(text.get(name, "") for text in texts)
    present = Column.of(np.where(values == "", np.nan, 0.0))
    return DataArray(values, {**row_coords(table.ds), **marks(present)}, ("kernel",), name)


def _of_counters(counts: xr.Dataset, name: str, peaks: Peaks | None) -> xr.DataArray:
    table, sizes = sample_table(counts, peaks)
    column = required(table, name)
    dims, shape = tuple(sizes), tuple(sizes.values())
    coords: dict[Hashable, Any] = {
        key: coord.variable for key, coord in counts.coords.items() if set(coord.dims) <= set(dims)
    }
    for key, (_, cells) in marks(column).items():
        coords[key] = dims, cells.reshape(shape)
    attrs = _attributes(table, name, column)
    return xr.DataArray(column.value.reshape(shape), coords, dims, name, attrs)
