"""`compare`: what changed between two runs, for each kernel or operator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from gpuperf_widgets.aggregation.grouping import By, idle_patterns
from gpuperf_widgets.analysis.compare import caveats
from gpuperf_widgets.analysis.compare.changes import LABELS, explaining, label_of
from gpuperf_widgets.analysis.compare.pairing import (
    ORDER,
    Part,
    is_pair,
    pair_rows,
    with_telling_names,
)
from gpuperf_widgets.analysis.compare.runs import Comparison, Run, Side, ran_same_kernels
from gpuperf_widgets.analysis.results import PERCENT
from gpuperf_widgets.analysis.verdict import Verdicts
from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.ncu_command import command_for
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import (
    APPROXIMATE,
    CODE_HANDLE,
    EXACT,
    PROFILER_NAMES,
    QUALITIES,
    Flags,
    Floats,
    objects,
    source_name,
    tools_of,
)

SIDES = ("before", "after")
_BY_METRIC, _BY_SIDE = ("kernel", "metric"), ("kernel", "side")
_NS, _HZ = {"units": "ns"}, {"units": "hz"}
_SM_CLOCK = "sm__cycles_elapsed.avg.per_second"
_GPC_CLOCK = "gpc__cycles_elapsed.avg.per_second"
_SLOWEST_GPC = "gpc__cycles_elapsed.max"


def compare(before: xr.Dataset, after: xr.Dataset, *, by: By = None) -> xr.Dataset:
    """Pair the kernels or operators of two profiles, and say what changed in each pair.

    Each side of a pair is a rollup of its launches, or the mean of its frames. A
    `ProfileWarning` says when GPUs, clocks or launch counts differ.

    Parameters
    ----------
    before, after
        Profiles of any format, or rollups.
    by
        By default rows pair by PyTorch operator where both sides have operators, else by NVTX path,
        then by name, and then by their place among the paired ones, which finds renamed and fused
        kernels. ``"nvtx"``, ``"name"`` and ``"order"`` use one rule alone, and ``"all"`` makes one
        pair of everything. A coordinate's name, a list of them or a dict of patterns groups both
        sides as `rollup` does.

    Returns
    -------
    xarray.Dataset
        - ``before`` and ``after`` over ``(kernel, metric)``, with short keys among the metrics.
          ``metric_defined`` marks those from `define`.
        - ``speedup(kernel)``: time before over time after; `cycle_speedup` is the same in clock
          cycles, and `launch_speedup` per launch, where both sides ran the same kernels.
        - ``limiter(kernel, side)``, and ``evidence(kernel, rank)``: the metrics that explain most.
        - ``unpaired_duration(unpaired)``: what only one side ran, with `unpaired_side`.
        - ``total(side)``: all the time, paired or not, in ns.

    Notes
    -----
    Evidence is ranked by the size of a change times the load on the unit concerned, because twice
    the DRAM traffic explains nothing while DRAM is idle. It proves no cause.

    A single NVTX range around the same kernels on both sides is passed over, so that they pair by
    name. Operators of different names never pair by their place. To cut NVTX paths at a depth, roll
    both profiles up first.

    The result also has `duration`, `launches`, `clock` and `dram_clock` over ``(kernel, side)``.
    `speedup` is NaN where a launch failed or has no duration.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.example("lavamd")
    >>> gw.compare(ds, ds).speedup.item()
    1.0
    """
    result = compared(before, after, by)
    for note in result.attrs["warnings"]:
        warn(note)
    return published(result)


def published(result: xr.Dataset) -> xr.Dataset:
    """Return a result of `compared` as users get it."""
    return result.drop_vars(["pair_name", "renamed_to", "verdict", "code"])


def compared(before: xr.Dataset, after: xr.Dataset, by: By = None) -> xr.Dataset:
    """Do `compare`'s work, and leave its warnings in the attribute `warnings`.

    So that views can shorten a pair's label, the result also has the label's two halves:
    `pair_name`, and `renamed_to` where the sides differ. `verdict` holds each side's `Verdict`,
    and `code` its `code_handle`, from which a view reads the instruction mix of one pair.
    """
    return comparison_of(before, after, by).result


def comparison_of(before: xr.Dataset, after: xr.Dataset, by: By = None) -> Comparison:
    """Do `compared`'s work, and keep the two sides, from which any further metric can be read."""
    tables = launched(before), launched(after)
    for name, table in zip(SIDES, tables, strict=True):
        if not table.size:
            raise ProfileError(f"the profile given as {name!r} has no kernels to compare.")
    parts = pair_rows(tables[0].ds, tables[1].ds, by)
    pairs = numbered([part for part in parts if is_pair(part)])
    per_frame = not (isinstance(by, str) and by == ORDER)
    sides = []
    for name, table in zip(SIDES, tables, strict=True):
        alone = [part for part in parts if len(getattr(part, name)) and not is_pair(part)]
        run = Run(table, [getattr(part, name) for part in pairs + alone], per_frame)
        sides.append(Side(name, run, len(pairs), alone))
    result = _with_metrics(_with_limiters(times_of(pairs, sides, by), sides), sides)
    return Comparison(result, sides)


def times_of(pairs: Sequence[Part], sides: Sequence[Side], by: By) -> xr.Dataset:
    """Return the part of a comparison that is about time, with its `warnings`."""
    tables = [side.run.rows for side in sides]
    shown = with_telling_names(pairs, [table.ds for table in tables])
    result = xr.Dataset(
        coords={
            "kernel": objects(part.label for part in pairs),
            "pair_name": ("kernel", objects(part.name for part in shown)),
            "renamed_to": ("kernel", objects(part.renamed_to for part in shown)),
            "paired_by": ("kernel", objects(part.how for part in pairs)),
            "side": objects(SIDES),
        }
    )
    for step in (_with_origins, _with_times, _with_unpaired):
        result = step(result, sides)
    untimed = next((table for table in tables if table.cycles.duration.empty), tables[1])
    result = result.assign_attrs(collect=command_for(untimed, "compare"))
    idle = idle_patterns([table.ds for table in tables], by)
    unlike = caveats.unlike_definitions(*(table.definitions for table in tables))
    return result.assign_attrs(warnings=[*idle, *caveats.caveats(result), *unlike])


def launched(ds: xr.Dataset) -> Table:
    """Leave out the rows that stand for no launch."""
    table = Table(ds)
    return Table(table.ds.isel(kernel=~table.vacant)) if table.vacant.any() else table


def numbered(pairs: Sequence[Part]) -> list[Part]:
    """Number the labels that repeat. An NVTX range and a kernel outside it can share a name."""
    seen: Counter[str] = Counter()
    found = []
    for pair in pairs:
        seen[pair.label] += 1
        number = f" ({seen[pair.label]})" if seen[pair.label] > 1 else ""
        if pair.renamed_to:
            found.append(pair._replace(renamed_to=pair.renamed_to + number))
        else:
            found.append(pair._replace(name=pair.name + number))
    return found


def _by_side(sides: Sequence[Side], get: Callable[[Run], Any]) -> Any:
    """Take a value for each part from both runs, and return those of the pairs, side by side."""
    return np.stack([get(side.run)[: side.pairs] for side in sides], axis=1)


def _profilers(table: Table) -> str:
    return ", ".join(PROFILER_NAMES[tool] for tool in tools_of(table.ds))


def _listed(table: Table, coordinate: str) -> str:
    return ", ".join(sorted(set(table.ds[coordinate].values) - {""}))


def _with_origins(result: xr.Dataset, sides: Sequence[Side]) -> xr.Dataset:
    """Add what each side is: its GPU, its file, its tool and so on."""
    tables = [side.run.rows for side in sides]
    return result.assign_coords(
        gpu=("side", objects(_listed(table, "gpu") for table in tables)),
        cc=("side", objects(_listed(table, "cc") for table in tables)),
        clocks=("side", objects(_listed(table, "clocks") for table in tables)),
        source=("side", objects(source_name(table.ds) for table in tables)),
        tool=("side", objects(map(_profilers, tables))),
        simulated=("side", [bool(table.ds["simulated"].values.any()) for table in tables]),
        frames=("side", [int(side.run.frames.max()) for side in sides]),
    )


def _measured_alike(sides: Sequence[Side], *ways: str | Callable[[Table], Column]) -> Floats:
    """Measure both sides of each pair in the first way that works for both.

    A way is a metric's name, or a function that derives one.
    """
    found = np.full((sides[0].pairs, len(sides)), np.nan)
    for way in ways:
        cells = np.empty_like(found)
        for position, side in enumerate(sides):
            column = side.run.table[way] if isinstance(way, str) else way(side.run.table)
            cells[:, position] = column.value[: side.pairs]
        take = np.isnan(found[:, 0]) & (cells > 0).all(axis=1)
        found[take] = cells[take]
    return found


def _before_over_after(cells: Floats) -> Floats:
    return ratio(cells[:, 0], cells[:, 1])


def _sm_clocks(sides: Sequence[Side]) -> Floats:
    return _measured_alike(
        sides,
        _SM_CLOCK,
        _GPC_CLOCK,
        lambda table: table[_SM_CLOCK].or_else(table[_GPC_CLOCK]),
        lambda table: table[_SLOWEST_GPC] / table.cycles.seconds,
    )


def _with_times(result: xr.Dataset, sides: Sequence[Side]) -> xr.Dataset:
    duration = _by_side(sides, lambda run: run.duration.value)
    launches = _by_side(sides, lambda run: run.launches)
    failed = _by_side(sides, lambda run: run.failed)
    inexact = (_by_side(sides, lambda run: run.duration.quality) != EXACT).any(axis=1)
    speedup = _before_over_after(np.where(duration > 0, duration, np.nan))
    per_launch = speedup / _before_over_after(launches)

    clock = _sm_clocks(sides)
    cycles = _measured_alike(sides, _SLOWEST_GPC, "sm__cycles_elapsed.avg")
    in_cycles = speedup * _before_over_after(clock)
    use_counted_cycles = np.isnan(in_cycles) & ~failed.any(axis=1)
    in_cycles = np.where(use_counted_cycles, _before_over_after(cycles), in_cycles)

    def time_in_timed_pairs(run: Run) -> Floats:
        unpaired = run.table.size - len(speedup)
        return run.time(np.pad(np.isfinite(speedup), (0, unpaired)))

    return result.assign(
        speedup=("kernel", speedup),
        cycle_speedup=("kernel", in_cycles),
        launch_speedup=("kernel", np.where(ran_same_kernels(sides), per_launch, np.nan)),
        duration=(_BY_SIDE, duration, _NS),
        counted=(_BY_SIDE, _by_side(sides, time_in_timed_pairs), _NS),
        launches=(_BY_SIDE, launches),
        failed=(_BY_SIDE, failed),
        clock=(_BY_SIDE, clock, _HZ),
        dram_clock=(_BY_SIDE, _measured_alike(sides, "dram__cycles_elapsed.avg.per_second"), _HZ),
        total=("side", [side.run.total_time for side in sides], _NS),
    ).assign_coords(quality=("kernel", objects(QUALITIES)[np.where(inexact, APPROXIMATE, EXACT)]))


def _with_limiters(result: xr.Dataset, sides: Sequence[Side]) -> xr.Dataset:
    def each_verdict(run: Run) -> Any:
        return objects(run.verdicts[part] for part in range(run.table.size))

    def both(read: Callable[[Verdicts], Any]) -> Any:
        return _by_side(sides, lambda run: read(run.verdicts))

    return result.assign(
        verdict=(_BY_SIDE, _by_side(sides, each_verdict)),
        code=(_BY_SIDE, _by_side(sides, lambda run: run.table.ds[CODE_HANDLE].values)),
        limiter=(_BY_SIDE, both(lambda found: found.metric)),
        limiter_label=(_BY_SIDE, both(lambda found: objects(map(str, found.labels)))),
        limiter_unit=(_BY_SIDE, both(lambda found: found.unit)),
        limiter_quality=(_BY_SIDE, both(lambda found: found.quality)),
        limiter_complete=(_BY_SIDE, both(lambda found: found.loads.all_units_known)),
        limiter_throughput=(_BY_SIDE, both(lambda found: found.figure.value), PERCENT),
    )


def _cells(side: Side, names: Sequence[str], derived: set[str]) -> tuple[Floats, Flags]:
    """Return one side's values and qualities, over `(pair, metric)`.

    To derive a metric is slow, so that is done only for those in `derived`.
    """
    table = side.run.table
    value = np.full((table.size, len(names)), np.nan)
    quality = np.zeros(value.shape, np.uint8)
    recorded_quality = table.ds["quality"].values
    for at, name in enumerate(names):
        if name in derived:
            column = side.run.stalls.get(name) or table[name]
            value[:, at], quality[:, at] = column.value, column.quality
        elif name in table.index:
            value[:, at], quality[:, at] = table.peek(name), recorded_quality[:, table.index[name]]
        else:  # this chip may have another name for it
            column = table.recorded(name)
            value[:, at], quality[:, at] = column.value, column.quality
    return value[: side.pairs], quality[: side.pairs]


def _unit_of(name: str, before: Table, after: Table) -> str:
    full_name = KEYS[name][0] if name in KEYS else name
    return (after if name in after.index else before).unit(full_name)


def _with_metrics(result: xr.Dataset, sides: Sequence[Side]) -> xr.Dataset:
    """Add every metric that either side has, and the few that explain each pair's change."""
    before, after = (side.run.table for side in sides)
    limiters = result["limiter"].values
    may_explain = {*KEYS, *LABELS, *limiters.ravel()} - {""}
    names = [*KEYS, *sorted({*may_explain, *before.names, *after.names} - KEYS.keys())]
    old, old_quality = _cells(sides[0], names, may_explain)
    new, new_quality = _cells(sides[1], names, may_explain)
    keep = np.isfinite(old).any(axis=0) | np.isfinite(new).any(axis=0)
    names, old, new = objects(names)[keep].tolist(), old[:, keep], new[:, keep]
    units = [_unit_of(name, before, after) for name in names]
    labels = [label_of(name) if name in may_explain else name for name in names]
    return result.assign_coords(
        before_quality=(_BY_METRIC, objects(QUALITIES)[old_quality[:, keep]]),
        after_quality=(_BY_METRIC, objects(QUALITIES)[new_quality[:, keep]]),
        metric=objects(names),
        metric_unit=("metric", objects(units)),
        metric_label=("metric", objects(labels)),
        metric_defined=("metric", np.isin(names, [*before.definitions, *after.definitions])),
    ).assign(
        before=(_BY_METRIC, old),
        after=(_BY_METRIC, new),
        evidence=(("kernel", "rank"), explaining(old, new, names, units, list(limiters.T))),
    )


def _with_unpaired(result: xr.Dataset, sides: Sequence[Side]) -> xr.Dataset:
    labels, side_names = [], []
    for side in sides:
        labels += [part.label for part in side.unpaired]
        side_names += [side.name] * len(side.unpaired)
    durations = np.concatenate([side.run.duration.value[side.pairs :] for side in sides])
    launches = np.concatenate([side.run.launches[side.pairs :] for side in sides])
    return result.assign_coords(
        unpaired=objects(labels), unpaired_side=("unpaired", objects(side_names))
    ).assign(
        unpaired_duration=("unpaired", durations, _NS), unpaired_launches=("unpaired", launches)
    )
