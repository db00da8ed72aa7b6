"""`metrics=`: which columns to keep, decided without ever holding all the files at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.search.missing import unknown_metric
from gpuperf_widgets.metrics.selection import matching, with_needs
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.readers.joining import join_profiles, with_plain_marks
from gpuperf_widgets.schema import is_broadcast, source_name

_SAMPLE_ROWS = 16


class Needs(NamedTuple):
    """What one profile needs kept."""

    #: The metrics that were asked for, with their weights and parts.
    names: frozenset[str]
    #: The patterns that matched some metric.
    matched: frozenset[str]
    #: A few typical rows with all their metrics, to work out what several files need together.
    sample: xr.Dataset


def needs_of(ds: xr.Dataset, patterns: Sequence[str]) -> Needs:
    """Work out what one profile needs by itself."""
    table = Table(ds)
    wanted: set[str] = set()
    matched = set()
    for pattern in patterns:
        if names := matching(table, pattern):
            wanted.update(names)
            matched.add(pattern)
    needed = with_needs(table, sorted(wanted))["metric"].values.tolist()
    return Needs(frozenset(needed), frozenset(matched), _typical_rows(ds))


def _typical_rows(ds: xr.Dataset) -> xr.Dataset:
    """Return one row for each set of metrics that some launch has."""
    first: dict[bytes, int] = {}
    for row, present in enumerate(np.packbits(np.isfinite(ds["value"].values), axis=1)):
        first.setdefault(present.tobytes(), row)
    return with_plain_marks(ds.isel(kernel=list(first.values())[:_SAMPLE_ROWS]))


def names_to_keep(needs: Sequence[Needs], patterns: Sequence[str]) -> frozenset[str]:
    """Return the metrics that the profiles need, each alone and all together.

    Together they may need more: a weight that all of them have, or another chip's name for a
    counter.
    """
    sample = join_profiles([one.sample for one in needs])
    everyone = [*needs, needs_of(sample, patterns)] if len(needs) > 1 else needs
    matched = frozenset().union(*(one.matched for one in everyone))
    if patterns and not matched:
        raise unknown_metric(Table(sample), patterns[0])
    for pattern in patterns:
        if pattern not in matched:
            warn(f"{source_name(sample)} has no metric that matches {pattern!r}.")
    return frozenset().union(*(one.names for one in everyone))


def only(ds: xr.Dataset, names: frozenset[str]) -> xr.Dataset:
    """Return the profile with those of its columns that are named."""
    columns = [column for column, name in enumerate(ds["metric"].values) if name in names]
    kept = ds.isel(metric=np.array(columns, np.intp))
    for name in ("quality", "coverage"):
        # Selecting columns has spelt out marks that took no memory.
        if name in ds and ds[name].size and is_broadcast(ds[name].values):
            uniform = np.broadcast_to(ds[name].values.flat[0], kept[name].shape)
            kept[name] = kept[name].copy(data=uniform)
    return kept
