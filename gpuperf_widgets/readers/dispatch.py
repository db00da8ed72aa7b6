"""`open_profile`: tell a file's format by its content, and read it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import numpy as np
import xarray as xr

from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.collect import unknown_metric
from gpuperf_widgets.metrics.selection import matching, with_needs
from gpuperf_widgets.metrics.table import Table
from gpuperf_widgets.readers.source import OneSource, Options, Source, expand, opened, unpack
from gpuperf_widgets.schema import KINDS, join_profiles, source_name

#: Modules with `claims(source)` and `read(source, options)`. The first to claim a file reads it.
_READERS = ("ncu_report", "nsys", "gpu_trace", "raw_counts", "ncu_printed")


def open_profile(
    source: OneSource | Iterable[OneSource],
    *,
    metrics: str | Sequence[str] | None = None,
    rows: str | None = None,
    decimal: str | None = None,
) -> xr.Dataset:
    """Read a profile. The format is told by content, and may be gzip-, zstd- or zip-packed.

    Parameters
    ----------
    source
        A path, a glob pattern, a binary file object, or a list of them.
    metrics
        Glob patterns, names or short keys to keep, with the weights and parts that they need.
    rows
        The `kind` of row to read. By default launches, else what the source has.
    decimal
        ``"."`` or ``","``, for text whose numbers could be read either way.

    Raises
    ------
    ProfileError
        If a file cannot be read. The message names the file and the cause.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.open_profile("runs/*.ncu-rep", metrics=["sm", "dram__*"])  # doctest: +SKIP
    """
    if rows is not None and rows not in KINDS:
        raise ValueError(f"rows must be one of {KINDS}, not {rows!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    options = Options(rows, decimal)
    patterns = [metrics] if isinstance(metrics, str) else metrics
    parts = [_rows_of_kind(ds, rows) for item in expand(source) for ds in _read(item, options)]
    joined = join_profiles(parts)
    return joined if patterns is None else _only(joined, patterns)


def _read(item: Path | IO[bytes], options: Options) -> Iterator[xr.Dataset]:
    if isinstance(item, Path) and item.is_dir():
        yield import_module(f"{__package__}.gpu_trace").read_folder(item, options)
        return
    with opened(item) as outer:
        for source in unpack(outer):
            yield _read_one(source, options)


def _read_one(source: Source, options: Options) -> xr.Dataset:
    if not source.head:
        raise ProfileError(f"{source.name} is empty.")
    if source.head.startswith(b"version https://git-lfs"):
        raise ProfileError(f"{source.name} is a Git LFS pointer, not a report. Run `git lfs pull`.")
    for name in _READERS:
        if not find_spec(f"{__package__}.{name}"):
            continue
        reader = import_module(f"{__package__}.{name}")
        if reader.claims(source):
            found: xr.Dataset = reader.read(source, options)
            return found
    raise ProfileError(
        f"{source.name} is no profile in a known format: it begins with {source.head[:16]!r}."
    )


def _rows_of_kind(ds: xr.Dataset, rows: str | None) -> xr.Dataset:
    kinds = ds["kind"].values
    present = list(dict.fromkeys(kinds))
    if rows is not None and rows not in present:
        raise ProfileError(f"{source_name(ds)} has no {rows} rows, only: {', '.join(present)}.")
    if len(present) == 1 or (rows is None and "kernel" not in present):
        return ds
    keep = np.flatnonzero(kinds == (rows or "kernel"))
    if rows is None:
        other = next(kind for kind in present if kind != "kernel")
        warn(
            f"{source_name(ds)} also has {len(kinds) - len(keep)} results that are not kernel "
            f"launches (ranges or graphs). Read those with rows={other!r}."
        )
    return ds.isel(kernel=keep).assign_coords(kernel=np.arange(len(keep)))


def _only(ds: xr.Dataset, patterns: Sequence[str]) -> xr.Dataset:
    table = Table(ds)
    found = {pattern: matching(table, pattern) for pattern in patterns}
    for pattern in (pattern for pattern, names in found.items() if not names):
        if not any(found.values()):
            raise unknown_metric(table, pattern)
        warn(f"{source_name(ds)} has no metric that matches {pattern!r}.")
    return with_needs(table, [name for names in found.values() for name in names])
