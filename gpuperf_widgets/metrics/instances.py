"""Counters reduced over their instances, so that each pass or sample is a row of a Table."""

from collections.abc import Hashable, Mapping

import numpy as np
import xarray as xr

from gpuperf_widgets.metrics.column import ratio
from gpuperf_widgets.metrics.names import ROLLUPS, parse
from gpuperf_widgets.metrics.table import Peaks, Table
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.schema import Floats, make_profile


def is_raw(name: str) -> bool:
    """Whether a variable holds bare counts, not a metric that is already over all instances."""
    parsed = parse(name)
    return not (parsed.rollup or parsed.sub) and parse(f"{name}.sum").is_hardware


def over_instances(name: str, counts: Floats) -> dict[str, Floats]:
    """Reduce the first axis. Units with fewer instances than the axis are padded with NaN."""
    present = np.isfinite(counts)
    number = present.sum(axis=0)
    summed = np.where(number > 0, np.where(present, counts, 0.0).sum(axis=0), np.nan)
    mean = ratio(summed, number)
    if not is_raw(name):
        return {name: mean}
    if parse(name).counter == "gpu__time_duration":
        return {f"{name}.sum": mean}
    reduced = (summed, mean, np.fmin.reduce(counts, axis=0), np.fmax.reduce(counts, axis=0))
    return {f"{name}.{rollup}": values for rollup, values in zip(ROLLUPS, reduced, strict=True)}


def table_of(columns: Mapping[str, Floats], peaks: Peaks | None, source: str = "") -> Table:
    """Make a Table whose rows are the cells of equally shaped arrays."""
    value = np.stack([column.ravel() for column in columns.values()]).T
    units = [unit_of(name) for name in columns]
    return Table(make_profile(value, list(columns), units, source=source), peaks)


def sample_table(counters: xr.Dataset, peaks: Peaks | None) -> tuple[Table, dict[Hashable, int]]:
    """Return a Table with a row for each sample, and the dimensions that the rows unfold to."""
    sizes = {dim: size for dim, size in counters.sizes.items() if dim != "instance"}
    shape = {"instance": counters.sizes.get("instance", 1), **sizes}
    columns: dict[str, Floats] = {}
    for name, variable in counters.data_vars.variables.items():
        own = {**shape, "instance": variable.sizes.get("instance", 1)}
        columns |= over_instances(str(name), variable.set_dims(own).values.astype(np.float64))
    if "interval" in counters.coords:
        interval = counters["interval"].variable.set_dims(sizes).values
        columns.setdefault("gpu__time_duration.sum", interval.astype(np.float64))
    return table_of(columns, peaks, counters.attrs.get("source", "")), sizes
