"""`join`: a trace's real times, with the counters of the launches that a profiler measured."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.aggregation.lending import UNLIKE, Loan, loan_of
from gpuperf_widgets.aggregation.matching import signatures_of
from gpuperf_widgets.aggregation.shared_rows import SharedRows
from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.catalog.aliases import modern
from gpuperf_widgets.metrics.catalog.names import (
    COVERED_DURATION,
    DURATION,
    PROFILED_DURATION,
    parse,
)
from gpuperf_widgets.metrics.defined.define import evaluated_again
from gpuperf_widgets.metrics.defined.definitions import merged
from gpuperf_widgets.metrics.table.cells import cells_of
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.metrics.table.pace import COUNTERS_SOURCE, is_work_rate
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.progress import progress
from gpuperf_widgets.schema import (
    APPROXIMATE,
    CELL_DEFAULTS,
    CODE_HANDLE,
    EXACT,
    PROFILER_NAMES,
    ROW_DEFAULTS,
    Floats,
    Mask,
    Notes,
    Tool,
    distinct_objects,
    make_profile,
    objects,
    source_name,
)

#: The most values in a joined profile, which is 4 GB of them.
_MOST_CELLS = 500_000_000
#: The coordinates that say how the counters were measured, or lead to more of them.
_BORROWED = ("clocks", "handle", CODE_HANDLE)
_BORROWED_IF_UNKNOWN = ("gpu", "cc", "grid", "block")


def join(trace: xr.Dataset, counters: xr.Dataset) -> xr.Dataset:
    """Give each launch of a trace the counters of its match in another profile.

    Nsight Compute runs launches alone, with cold caches and locked clocks, so its times are not
    the real ones. A trace has the real times, and how often each launch ran.

    A launch matches on its name with template arguments, then on its grid, block, operator and
    shapes where both sides have them, and then on order. One profiled launch can stand for many.

    Parameters
    ----------
    trace
        The launches of a Nsight Systems or PyTorch trace. Any counters of its own are left out.
    counters
        Launches of the same program on the same GPU model, usually from Nsight Compute. Files
        that collected different metrics are matched one by one, and their metrics are merged.

    Returns
    -------
    xarray.Dataset
        A profile with the trace's rows and `duration`. The metric `profiled_duration` is the
        match's, and `covered_duration` is the traced time that has counters. Rates of work, such
        as bytes per second, are over the traced time. Clocks, peaks, percentages and stalls stay
        as they were measured. Every borrowed figure is ``approximate``. A launch with no match
        has NaN, and a rollup's `coverage` says what share of the time each figure covers.

    Raises
    ------
    ProfileError
        If the two ran on different GPU models, if either has rows that are not single launches,
        or if no launch matches.

    Notes
    -----
    Spellings that differ between tools, such as ``false`` and ``(bool)0``, count as the same. Among
    several matches, the first goes to the first traced launch and the second to the second,
    beginning again when they run out and for each GPU and process. A later launch prefers the match
    of an earlier one with the same operator and shapes.

    A warning gives the share of the time in launches that may have borrowed from other work. These
    have other shapes than the profiled ones, or have no shapes and took twice or half as long, or
    were launched before the recording began. To remove the doubt, trace whole steps with shapes,
    and run ncu under ``emit_nvtx(record_shapes=True)``.

    Where several files have a metric, it comes from the file with the most metrics, as do the
    timeline and the hotspots. A warning says where one match took 1.5 times as long as another.

    If you select metrics with ``sel``, keep `profiled_duration` and `covered_duration`, because
    clocks and rates are derived from them. Traced launches share their match's values in memory,
    but reading all of ``ds["value"]`` writes them out, so 500 million values are the most allowed.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> trace = gw.open_profile("trace.sqlite")  # doctest: +SKIP
    >>> ds = gw.join(trace, gw.open_profile("counters.ncu-rep"))  # doctest: +SKIP
    >>> gw.summary(ds)  # doctest: +SKIP
    """
    traced, profiled = Table(trace), Table(counters)
    with progress("join", 4, "step") as advance_to:
        _check(traced, profiled)
        both = f"{source_name(traced.ds)} and {source_name(profiled.ds)}"
        definitions = merged(both, traced.definitions, profiled.definitions)
        advance_to(1)
        loan = loan_of(traced, profiled)
        if (loan.rows < 0).all():
            raise ProfileError(_why_none_matched(traced, profiled))
        _warn_of_doubts(traced, profiled, loan)
        advance_to(2)
        joined = _cells(traced, profiled, loan)
        advance_to(3)
        own = traced.ds.drop_dims("metric").assign_coords(_coordinates(traced, loan))
    joined = joined.assign_coords(own.coords.variables).assign(own.data_vars.variables)
    joined = joined.assign_attrs(traced.ds.attrs | {COUNTERS_SOURCE: source_name(profiled.ds)})
    return evaluated_again(joined, definitions)


def _check(trace: Table, counters: Table) -> None:
    for table in (trace, counters):
        ds = table.ds
        if table.pace.applies:
            raise ProfileError(
                f"{source_name(ds)} is joined already. To use the counters of several files, open "
                "them together: join(trace, open_profile([first, second]))."
            )
        single = (ds["kind"].values == "kernel") & (ds["launches"].values == 1)
        if not table.size or not single.all():
            raise ProfileError(
                f"join matches single launches, and {source_name(ds)} has "
                f"{'rows of another kind' if table.size else 'none'}. Open the profile itself, "
                "with rows='kernel', and roll up after joining."
            )
    name = source_name(trace.ds)
    if (trace.ds["tool"].values == Tool.NCU).any():
        raise ProfileError(
            f"{name} is from {PROFILER_NAMES[Tool.NCU]}, whose times are not those of a real run. "
            "The trace goes first, and the counters second."
        )
    if not trace.literal(DURATION).known.all():
        raise ProfileError(f"{name} has launches with no duration, so it cannot be the trace.")
    if not counters.measured.everything or not _has_counters(counters):
        raise ProfileError(
            f"{source_name(counters.ds)} has no counters. For the command that records them, "
            f"run: gpuperf plan --from {name}"
        )


def _is_duration(name: str) -> bool:
    return parse(modern(name)).counter == parse(DURATION).counter


def _has_counters(table: Table) -> bool:
    """Whether a profile measured anything but a trace's times."""
    from_ncu = bool((table.ds["tool"].values == Tool.NCU).any())
    return from_ncu or not all(_is_duration(table.names[j]) for j in table.measured.everything)


def _why_none_matched(trace: Table, counters: Table) -> str:
    start = f"No launch of {source_name(trace.ds)} has a match in {source_name(counters.ds)}"
    if counters.failed.all():
        return f"{start}: collection failed for all the profiled launches."
    ours, theirs = signatures_of(trace), signatures_of(counters)
    if not len(shared := np.flatnonzero(pd.Index(ours).isin(theirs))):
        return (
            f"{start}: they share no kernel. The trace begins with {ours[0][:80]}, and the "
            f"counters with {theirs[0][:80]}. Names must have their template arguments."
        )
    row, other = shared[0], np.flatnonzero(theirs == ours[shared[0]])[0]
    return (
        f"{start}. {trace.ds['label'].values[row][:80]} was traced with {_details(trace, row)}, "
        f"and profiled with {_details(counters, other)}. Run both with the same inputs."
    )


def _details(table: Table, row: int) -> str:
    named = {name: table.ds[name].values[row] for name in ("grid", "block", "operator", "shapes")}
    return ", ".join(f"{name} {text}" for name, text in named.items() if text) or "no details"


def _warn_of_doubts(trace: Table, counters: Table, loan: Loan) -> None:
    def launches(marked: Mask) -> str:
        times = trace.cycles.duration.value
        share = 100 * ratio(times[marked].sum(), times.sum())
        return f"{float(f'{share:.2g}'):g} % of the time of {source_name(trace.ds)} is in launches"

    if loan.doubtful.any():
        warn(
            f"{launches(loan.doubtful)} that may have other input shapes than their match in "
            f"{source_name(counters.ds)}, and so may do other work. Profile more launches or, with "
            "PyTorch, pass record_shapes=True to the trace and to emit_nvtx under ncu --nvtx."
        )
    if loan.unlike.any():
        warn(
            f"{launches(loan.unlike)} whose matches in {source_name(counters.ds)} differ in their "
            f"time by a factor of {UNLIKE} or more, so their merged metrics may not fit together. "
            "Record the runs with the same inputs and clocks."
        )


def _cells(trace: Table, counters: Table, loan: Loan) -> xr.Dataset:
    """Build a profile of the joined values."""
    # A trace's own samples were taken at other clocks, and would not add up with the borrowed.
    own = [name for name in trace.names if not parse(name).is_hardware]
    lent = [name for name in counters.names if not _is_duration(name)]
    names = sorted({*own, *lent, DURATION, PROFILED_DURATION, COVERED_DURATION})
    if trace.size * len(names) > _MOST_CELLS:
        raise ProfileError(
            f"{trace.size:,} launches of {source_name(trace.ds)} times {len(names):,} metrics is "
            f"over the limit of {_MOST_CELLS:,}. Select a step of the trace, or open the counters "
            "with metrics=[...]."
        )
    column = {name: position for position, name in enumerate(names)}
    source = cells_of(loan.launches.isel(metric=[counters.index[name] for name in lent]))

    def laid_out(cells: Floats, fill: float) -> Floats:
        """Put the lent cells under the joined columns, and add a last row for no match."""
        table = np.full((len(cells) + 1, len(names)), fill)
        table[:-1, [column[name] for name in lent]] = np.where(np.isnan(cells), fill, cells)
        return table

    shared, duration = laid_out(source.value, np.nan), trace.literal(DURATION).value
    profiled = np.append(loan.duration, np.nan)[loan.rows]
    replaced = {column[PROFILED_DURATION]: profiled}
    replaced[column[COVERED_DURATION]] = np.where(loan.rows >= 0, duration, 0)
    quality = np.full(len(names), APPROXIMATE, np.uint8)
    quality[column[COVERED_DURATION]] = EXACT
    for name in {*own, DURATION}:
        recorded, borrowed = trace.literal(name), shared[loan.rows, column[name]]
        if not (np.isfinite(borrowed) & ~recorded.known).any():
            quality[column[name]] = EXACT
        replaced[column[name]] = np.where(recorded.known, recorded.value, borrowed)
    rates = np.array([is_work_rate(name) for name in names])
    value = SharedRows(shared, loan.rows, rates, ratio(profiled, duration), replaced)

    coverage = CELL_DEFAULTS["coverage"]
    if source.coverage is not None and (source.coverage < 1).any():
        coverage = laid_out(source.coverage, coverage)[loan.rows]
    units = [(counters if name in counters.index else trace).unit(name) for name in names]
    blank = np.broadcast_to(np.nan, value.shape)
    joined = make_profile(blank, names, units, quality=quality, coverage=coverage)
    return joined.assign(value=value.as_variable())


def _coordinates(trace: Table, loan: Loan) -> dict[str, xr.Variable]:
    """Return the coordinates that the counters add to the trace's."""

    def borrowed(name: str) -> NDArray[Any]:
        # The last item is for the rows of -1.
        return objects([*loan.launches[name].values, ROW_DEFAULTS[name]])[loan.rows]

    found = {name: borrowed(name) for name in _BORROWED}
    for name in _BORROWED_IF_UNKNOWN:
        own = trace.ds[name].values
        found[name] = np.where(own == "", borrowed(name), own)
    found["simulated"] = trace.ds["simulated"].values | borrowed("simulated").astype(bool)
    found["text"] = _merged_texts(trace.ds["text"].values, borrowed("text"))
    return {name: xr.Variable("kernel", column, fastpath=True) for name, column in found.items()}


def _merged_texts(own: NDArray[Any], borrowed: NDArray[Any]) -> NDArray[Any]:
    """Merge two `text` coordinates, so that rows which shared their notes still do."""
    (own_codes, ours), (other_codes, theirs) = distinct_objects(own), distinct_objects(borrowed)
    codes, pairs = pd.factorize(own_codes * len(theirs) + other_codes)
    places = (divmod(pair, len(theirs)) for pair in pairs.tolist())
    return objects(Notes({**theirs[j], **ours[i]}) for i, j in places)[codes]
