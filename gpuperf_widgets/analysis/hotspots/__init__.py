"""Hotspots: the lines and the instructions at which a kernel spends its time."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.hotspots.listing import COUNTS, Listing, instructions_in
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.counters import position_of
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import as_profile, objects

_IDENTITY = {"line": (), "instruction": ("address", "function", "offset", "sass")}


def hotspots(
    ds: xr.Dataset,
    kernel: Hashable | Sequence[Hashable],
    *,
    by: str = "line",
    source_root: str | os.PathLike[str] | None = None,
    inlined: str = "user",
) -> pd.DataFrame:
    """Return the source lines or the instructions of a kernel, with the most stall samples first.

    A warp is sampled at the instruction that it waits to issue. So a wait for memory shows at the
    line that *uses* the loaded value, and excess sectors at the line that loads it.

    Parameters
    ----------
    ds
        A profile from a Nsight Compute report with the section ``SourceCounters``, or its rollup.
    kernel
        A value of ``ds.kernel``, or a list of them, which are added up.
    by
        ``"line"`` or ``"instruction"``.
    source_root
        A folder with the sources, for files whose text is not in the report. They are matched by
        the end of their paths.
    inlined
        The line that inlined code is charged to. ``"user"`` is the innermost line outside CUDA's
        and libraries' headers. ``"innermost"`` is the instruction's own. ``"ncu"`` is the one that
        Nsight Compute's ``source_info()`` gives, which can be either of those.

    Returns
    -------
    pandas.DataFrame
        - `file`, `line` and `text`. Code with no line has a row with an empty `file` and no `line`.
        - `samples`, their `share` in %, the main `stall`, and the samples of each stall reason.
        - `instructions` executed by warps, `excess_sectors` of global memory, and
          `excess_wavefronts` of shared memory. What was not recorded is NaN.
        - By instruction, also its `address`, its `function`, its `offset` in that, and its `sass`
          where ``nvdisasm`` is installed.

    Raises
    ------
    MissingMetric
        If nothing was recorded by instruction. Where only the lines, the text or the samples are
        missing, a `ProfileWarning` says how to get them.

    Notes
    -----
    A barrier shows at a line after it. A full queue, as in MIO throttle, stalls any line that needs
    the queue, whichever line filled it. The compiler puts its own subroutines, such as a slow
    division, on the kernel's last line, and a warning says when one has 10 % of the samples. Older
    compilers do not record where code was inlined, so its line stays in the header.

    Launches that were sampled at different rates are scaled to the finest rate, with a warning.
    After `join`, a profiled launch counts once for each traced launch that it stands for.

    Text that is stored in the report comes first. Otherwise the file under `source_root` whose path
    has the longest ending in common with the compiler's is used. Nothing outside that folder is
    read, even through a link. A warning says when several files fit, or when a file has another
    size than the one that was compiled. An edit that keeps the size cannot be noticed, nor can most
    edits where the compiler recorded no size.

    A damaged cubin or line table costs the lines of its kernels, with a warning, but not their
    counts. DWARF line tables up to version 4 are read. ``nvdisasm`` 13 refuses code for Pascal and
    Volta.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> lines = gw.hotspots(gw.example("transposeCoalesced"), 0)  # doctest: +SKIP
    >>> lines[["line", "text", "share", "stall"]].head(3)  # doctest: +SKIP
    """
    if by not in _IDENTITY:
        raise ValueError(f"by must be 'line' or 'instruction', not {by!r}")
    root = None if source_root is None else SourceRoot(source_root)
    listing = Listing(instructions_in(_rows(as_profile(ds), kernel)), inlined, root)
    hottest_file = next(filter(None, listing.by_line["file"]), "")
    cautions = [*listing.shortfalls(), *listing.text_shortfalls(hottest_file)]
    cautions += listing.misleading_lines()
    frame = listing.by_line if by == "line" else listing.by_instruction
    if by == "instruction":
        sass, problem = listing.sass(frame.index.tolist())
        frame, cautions = frame.assign(sass=objects(sass)), [*cautions, problem]
    for caution in filter(None, cautions):
        warn(caution)
    return as_result(listing, frame, _IDENTITY[by])


def _rows(ds: xr.Dataset, kernel: Hashable | Sequence[Hashable]) -> Table:
    if isinstance(kernel, xr.DataArray | np.ndarray | pd.Index | pd.Series):
        kernel = np.asarray(kernel).tolist()
    labels = kernel if isinstance(kernel, list | tuple | range) else [kernel]
    if not labels:
        raise ValueError("kernel is an empty list")
    return Table(ds.isel(kernel=[position_of(ds, label) for label in dict.fromkeys(labels)]))


def as_result(listing: Listing, frame: pd.DataFrame, identity: Sequence[str] = ()) -> pd.DataFrame:
    """Give one of a listing's tables the public columns."""
    text = objects(map(listing.text_at, frame["file"], frame["line"]))
    frame = frame.assign(text=text, line=frame["line"].astype("Int64").mask(frame["line"] == 0))
    first = (*identity, "file", "line", "text", "samples", "share", "stall")
    return frame[[*first, *COUNTS, *listing.found.reasons]].reset_index(drop=True)
