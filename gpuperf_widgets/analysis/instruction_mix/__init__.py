"""The instruction mix: how many warp instructions of each opcode a kernel executed."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.instruction_mix.counts import METRICS, TOTAL, Mix, Mixes, metric_in
from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.analysis.results import PERCENT, result
from gpuperf_widgets.errors import MissingMetric, warn
from gpuperf_widgets.metrics.catalog.opcodes import CATEGORIES, opcode_of
from gpuperf_widgets.metrics.code import launches_of
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import command_for, lacking
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import CODE_HANDLE, objects, source_name

_BY_OPCODE, _INSTRUCTIONS = ("kernel", "opcode"), {"units": "inst"}


def instruction_mix(ds: xr.Dataset) -> xr.Dataset:
    """Return the warp instructions that each kernel or operator executed, by opcode.

    An instruction counts once for each warp that ran it, however many of its threads took part.
    So the mix says what was issued, and not where the time went.

    Parameters
    ----------
    ds
        A profile from a Nsight Compute report with the section ``InstructionStats``, or its rollup.

    Returns
    -------
    xarray.Dataset
        - ``count(kernel, opcode)``, its ``share`` in %, and ``total(kernel)``. Opcodes have no
          modifiers, and the commonest comes first. A row that has no counts is NaN. So is an
          operator in which some launches have none, unless it was rolled up with ``skipna``.
        - ``category(opcode)``, such as ``fp64``, ``conversion`` or ``local_memory``, and
          ``meaning(opcode)``, which says what the opcode does.

    Raises
    ------
    MissingMetric
        If no row has counts by opcode.

    Notes
    -----
    The counts come from binary reports and saved profiles, and not from CSV or console output. On a
    GeForce GPU an FP64 instruction costs 32 or 64 times what an FP32 one does, so a small share can
    still be the limit.

    An instruction that compares numbers has the category of their type, and address arithmetic is
    ``integer``. Copies between global and shared memory are ``global_memory``. Constants, textures,
    surfaces, tensor memory and pointers of unknown space are ``other_memory``. An opcode that is
    newer than this package is ``other``. The profile's own coordinate `category` is left out of the
    result.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> mix = gw.instruction_mix(gw.example("sobelDouble"))  # doctest: +SKIP
    >>> mix["count"].groupby("category").sum().to_pandas()  # doctest: +SKIP
    """
    return opcode_counts(Table(ds))


def has_mix(table: Table) -> bool:
    """Whether any launch has counts by opcode. None of them is read."""
    return any(map(metric_in, launches_of(filter(None, table.ds[CODE_HANDLE].values))))


def opcode_counts(table: Table) -> xr.Dataset:
    """Do `instruction_mix`'s work on a Table."""
    recorded = table.first(map(table.literal, METRICS))
    mixes = _usable_mixes(table, recorded)
    overall = sum((mix.counts for mix in mixes.values()), Counter[str]())
    opcodes = sorted(overall, key=lambda opcode: (-overall[opcode], opcode))
    count, total = np.full((table.size, len(opcodes)), np.nan), np.full(table.size, np.nan)
    for row, mix in mixes.items():
        count[row], total[row] = [mix.counts[opcode] for opcode in opcodes], mix.counts.total()
    # The table's own total knows whether a row's counts are borrowed, or cover part of its time.
    marked = replace(recorded.or_else(Column.of(total)), value=total)
    described = list(map(opcode_of, opcodes))
    variables = {
        "count": (_BY_OPCODE, count, _INSTRUCTIONS),
        "share": (_BY_OPCODE, 100 * ratio(count, total[:, None]), PERCENT),
        "total": ("kernel", total, _INSTRUCTIONS),
    }
    coords = {
        "opcode": objects(opcodes),
        "meaning": ("opcode", objects(one.meaning for one in described)),
        **marks(marked),
    }
    # `category` is also the name of a row's coordinate, which gives way here.
    categories = ("opcode", objects(one.category for one in described))
    return result(table, variables, coords | {"category": categories})


def by_category(mix: xr.Dataset, name: str) -> xr.DataArray:
    """Add up a result's `count` or `share` over `(kernel, category)`, in the catalog's order."""
    of_opcode, values = mix["category"].values, mix[name].values
    present = [category for category in CATEGORIES if category in of_opcode]
    sums = np.zeros((len(values), len(present)))
    for at, category in enumerate(present):
        sums[:, at] = values[:, of_opcode == category].sum(axis=1)
    return xr.DataArray(sums, {"category": objects(present)}, ("kernel", "category"))


def _usable_mixes(table: Table, recorded: Column) -> dict[int, Mix]:
    """Read each row's mix. A partial one is kept only where the rollup kept its total."""
    reader, mixes, partial = Mixes(), {}, 0
    for row, cell in enumerate(table.ds[CODE_HANDLE].values):
        mix = None if table.failed[row] else reader.of(cell)
        if mix and (mix.complete or (recorded.coverage[row] < 1 and recorded.known[row])):
            mixes[row] = mix
        elif mix:
            partial += 1
    gaps = (
        f"{source_name(table.ds)} has {plural(partial, 'operator')} in which only some launches "
        "have counts by opcode. Roll up with skipna=True to add up those that do."
    )
    if not mixes:
        raise _nothing_in(table, recorded, gaps if partial else "")
    if partial:
        warn(gaps)
    return mixes


def _nothing_in(table: Table, recorded: Column, cause: str) -> MissingMetric:
    if not cause and not recorded.empty:
        cause = (
            f"{source_name(table.ds)} has the total of {TOTAL}, but not its opcodes. They are "
            "read only from the binary report, or from a profile saved with its code."
        )
    if not cause:
        return lacking(table, "counts by opcode", "instruction_mix")
    return MissingMetric.with_command(cause, command_for(table, "instruction_mix"))
