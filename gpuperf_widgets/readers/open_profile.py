"""`open_profile`: one profile from any number of files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import xarray as xr

from gpuperf_widgets.progress import counted
from gpuperf_widgets.readers.copies import fingerprints, warn_of_copies
from gpuperf_widgets.readers.formats import held_warnings, read_input
from gpuperf_widgets.readers.inputs import Input, check_folders, inputs
from gpuperf_widgets.readers.joining import joined
from gpuperf_widgets.readers.streams.source import OneSource, Options
from gpuperf_widgets.schema import KINDS


def open_profile(
    source: OneSource | Iterable[OneSource],
    *,
    metrics: str | Sequence[str] | None = None,
    rows: str | None = None,
    decimal: str | None = None,
    chunks: int | str | Mapping[str, int | str] | None = None,
) -> xr.Dataset:
    """Read a profile from any supported file.

    It reads Nsight Compute's reports, CSV and console output, Nsight Systems' SQLite exports,
    PyTorch traces, GPU Trace exports, raw counts, and what `save` wrote. The format is told from
    the content, inside gzip, zstd, zip and tar too.

    Parameters
    ----------
    source
        A file, a folder, a glob pattern, a binary file object, or a list of them.
    metrics
        Glob patterns, names or short keys to keep, with the weights and parts that they need.
    rows
        What each row is: ``"kernel"`` for a launch, ``"range"``, ``"frame"``, or ``"trace"`` for
        the whole capture. By default launches, or else the kind that the source has.
    decimal
        ``"."`` or ``","``, for text whose numbers could be read either way.
    chunks
        Leave the values in the files, for Dask's workers to read: ``"auto"`` for a chunk per
        file, or a number of launches per chunk. `metric`, `rollup` and `save` go chunk by chunk.

    Returns
    -------
    xarray.Dataset
        A profile. `value` holds its numbers over ``(kernel, metric)``, and the coordinates on
        `kernel` describe each row. Read a metric with `metric`.

    Raises
    ------
    ProfileError
        If a file cannot be read. The message names the file and the cause.

    Notes
    -----
    A folder gives every profile in it and in its subfolders, in natural order of name (``rank2``
    before ``rank10``). Hidden files are skipped, and one warning names the files that are no
    profiles. A folder that holds a GPU Trace export stands for that export alone. A file that is
    given twice is read once. Two files with the same launches, such as a report and its CSV, are
    both read, with a warning. Archives in xz, bzip2, 7-Zip or RAR must be unpacked first.

    ``xarray.open_dataset(path, engine="gpuperf")`` reads a profile too.

    In a Nsight Systems export, the sampled signals' display names become NVIDIA's names for their
    counters, and a name with no known counter is kept. `start` is in ns of the session. If the
    export was made with ``--ts-normalize``, the date is taken off and kept as the metric
    ``time_origin``, in ns since 1970. An export without kernels has a row for each GPU's capture.

    A GPU Trace export has six digits for each value. ``GPUTRACE_FRAME.xls`` has the frames' metrics
    and ``FRAME.xls`` their times. ``GPUTRACE_REGIMES.xls`` has the markers' metrics, and
    ``D3DPERF_EVENTS.xls`` their times and nesting. ``REPRO_INFO.xls`` names the GPU and its clocks.

    With `chunks`, give the analyses and panels the rollup, or a selection after ``.compute()``. A
    rollup reads each file at least twice, so ``ds.persist()`` helps if the values fit in the
    workers' memory. The files must not change meanwhile.

    Dask's default scheduler uses threads, which bounds memory but is no faster. For speed, start a
    ``distributed.Client`` whose workers have one thread each, the same release of this package, and
    the files at the same absolute paths. A worker needs about 200 MB and twice the values of the
    largest report. Your own process needs 3 to 4 kB for each launch during a rollup. It also holds
    the samples of compressed reports, Nsight Systems exports and raw counts.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.open_profile("kernels.ncu-rep", metrics=["sm", "dram__*"])  # doctest: +SKIP
    """
    if rows is not None and rows not in KINDS:
        raise ValueError(f"rows must be one of {KINDS}, not {rows!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    options = Options(rows, decimal)
    patterns = None if metrics is None else _patterns(metrics)
    given = inputs(source)
    if chunks is not None:
        from gpuperf_widgets.readers.lazy import open_lazily

        return open_lazily(given, options, patterns, chunks)
    if patterns is None:
        found = [read_input(one, options) for one in _with_progress(given)]
        check_folders(given, found)
        parts = list(chain.from_iterable(found))
    else:
        parts = _some_metrics(given, options, patterns)
    if len(parts) > 1:
        warn_of_copies(chain.from_iterable(map(fingerprints, parts)))
    return joined(parts)


def _patterns(metrics: str | Sequence[str]) -> list[str]:
    patterns = [metrics] if isinstance(metrics, str) else list(metrics)
    if not patterns or not all(isinstance(pattern, str) for pattern in patterns):
        raise ValueError(f"metrics takes one or more names or patterns, not {metrics!r}")
    return patterns


def _with_progress(given: list[Input]) -> Iterator[Input]:
    return counted(given, "profiles", len(given), "file")


def _some_metrics(given: list[Input], options: Options, patterns: list[str]) -> list[xr.Dataset]:
    """Read the inputs, and keep only the metrics that match.

    Each file is cut down before the next is read. If a later file shows that a dropped metric is
    needed after all, the earlier one is read again.
    """
    from gpuperf_widgets.readers.keeping import names_to_keep, needs_of, only

    all_needs, first_reading = [], []
    for one in _with_progress(given):
        parts = read_input(one, options)
        needs = [needs_of(ds, patterns) for ds in parts]
        all_needs += needs
        dropped: set[str] = set()
        can_be_read_again = isinstance(one.item, Path) and one.item.is_file()
        if len(given) > 1 and can_be_read_again:
            needed = frozenset().union(*(need.names for need in needs))
            dropped = {name for ds in parts for name in ds["metric"].values} - needed
            parts = [only(ds, needed) for ds in parts]
        first_reading.append((parts, dropped))

    check_folders(given, [parts for parts, _ in first_reading])
    names = names_to_keep(all_needs, patterns)
    kept = []
    for one, (parts, dropped) in zip(given, first_reading, strict=True):
        if dropped & names:
            with held_warnings():
                parts = read_input(one, options)
        kept += [only(ds, names) for ds in parts]
    return kept
