"""`rollup`: what the counters would have given had a group's kernels run back to back as one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import xarray as xr

from gpuperf_widgets.aggregation.combining import Combined, combine
from gpuperf_widgets.aggregation.describing import describe_groups, own_coordinates
from gpuperf_widgets.aggregation.filling import fill_gaps
from gpuperf_widgets.aggregation.formulas import Worked, with_flops_summed, with_formulas
from gpuperf_widgets.aggregation.grouping import NAME, By, group_rows, idle_patterns
from gpuperf_widgets.aggregation.members import Members
from gpuperf_widgets.aggregation.pooling import pool
from gpuperf_widgets.aggregation.split_runs import split_over_runs
from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.catalog.aliases import modern
from gpuperf_widgets.metrics.catalog.names import BASES, is_sampled, parse, pct
from gpuperf_widgets.metrics.catalog.parts import known_parts
from gpuperf_widgets.metrics.peaks import doubts_about_peaks
from gpuperf_widgets.metrics.rules import Method, is_share_of_peak, rule_for
from gpuperf_widgets.metrics.table.chunked import rehearse
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.extending import with_columns
from gpuperf_widgets.metrics.table.recorded import ALL_SPANS, FAILED_MEMBERS
from gpuperf_widgets.metrics.table.table import Peaks, Table
from gpuperf_widgets.schema import (
    EXACT,
    MIXED,
    SOUND_MEMBERS,
    Floats,
    Ints,
    Mask,
    Notes,
    make_profile,
    objects,
    source_name,
)

THROUGHPUTS = ("pooled", "time_weighted")


@dataclass(frozen=True)
class Rolled:
    """A rollup, with what went into it and the warnings that it is due."""

    profile: xr.Dataset
    members: Members
    busiest_part: dict[str, list[str]]
    notes: list[str]
    formulas: dict[str, Worked] = field(default_factory=dict)


def rollup(
    ds: xr.Dataset,
    by: By = None,
    *,
    depth: int | None = None,
    match: str = NAME,
    skipna: bool = False,
    throughput: str = "pooled",
    peaks: Peaks | None = None,
) -> xr.Dataset:
    """Total kernels into groups, each metric by its own rule.

    Counts add up, and each rate, percentage or ratio is weighted by what it is relative to.
    `explain` shows the arithmetic.

    Parameters
    ----------
    ds
        A profile, or an earlier rollup.
    by
        How to form groups. Kernels that fit none form ``(no range)`` or ``(other)``.

        - ``None`` makes one group of everything.
        - ``"nvtx"`` groups by NVTX path.
        - The name of a `kernel` coordinate, such as ``"category"``, ``"operator"`` or ``"label"``,
          or a list of such names, groups by their values.
        - An array gives each kernel's group.
        - A dict maps each group's name to a regular expression, which is searched for in
          `kernel_name`. The first match wins.
    depth
        How many levels of the NVTX path to keep.
    match
        What patterns search. ``"demangled"`` is the full signature, with its template arguments.
    skipna
        Where some kernels lack a metric, give the figure for the rest, with its `coverage`.
    throughput
        ``"pooled"`` says how busy a unit's busiest part was. ``"time_weighted"`` says how close
        each kernel ran to its own limit.
    peaks
        Peak per instance and cycle, by counter. Adds those counters' percentages of peak.

    Returns
    -------
    xarray.Dataset
        A profile with one row per group, labelled by the group's name.

    Notes
    -----
    Groups keep the order of their first launch, and any coordinate of your own that is the same
    throughout each. A GPU Trace marker is not counted beside its parent. A peak from `peaks` never
    replaces a recorded figure. It gets a warning if it differs by over 2 % from the recorded one,
    or puts a kernel above 105 % of peak.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.rollup(gw.example(), by="nvtx", depth=1).kernel.values.tolist()
    ['block', '(no range)']
    """
    table = Table(ds, peaks)
    rolled = roll(table, by, depth=depth, match=match, skipna=skipna, throughput=throughput)
    for note in rolled.notes:
        warn(note)
    return rolled.profile


def roll(
    table: Table,
    by: By = None,
    *,
    depth: int | None = None,
    match: str = NAME,
    skipna: bool = False,
    throughput: str = "pooled",
) -> Rolled:
    """Do `rollup`'s work, and return its warnings instead of issuing them."""
    if throughput not in THROUGHPUTS:
        raise ValueError(f"throughput must be one of {THROUGHPUTS}, not {throughput!r}")
    if not table.size:
        raise ProfileError("the profile has no kernels to roll up.")
    rolled = _roll_columns(table, by, depth, match, skipna, throughput)
    if not table.definitions:
        return rolled

    def roll_some(rows: Table, codes: Ints) -> xr.Dataset:
        return _roll_columns(rows, codes, None, NAME, True, throughput).profile

    profile, formulas, notes = with_formulas(rolled.members, rolled.profile, roll_some)
    return replace(rolled, profile=profile, formulas=formulas, notes=[*rolled.notes, *notes])


def _roll_columns(
    table: Table, by: By, depth: int | None, match: str, skipna: bool, throughput: str
) -> Rolled:
    """Roll each column up by its rule. That leaves the user's formulas to be evaluated."""
    groups = group_rows(table.ds, by, depth, match)
    notes = idle_patterns([table.ds], by, match) + doubts_about_peaks(table)
    table = _with_peaks(table, notes)
    rehearse(table, _read_weights_and_parts)
    groups = groups.ignoring(table.vacant)
    members = Members(table, groups)
    notes += _failure_notes(table)
    # A traced launch that `join` found no match for is no gap in the recording.
    skipping = groups.any(table.pace.share < 1) | bool(skipna)
    result = combine(members, skipping)
    unreadable = fill_gaps(members, result, skipping)
    if not skipna and (split := split_over_runs(members, result)).any():
        skipping |= split
        result = combine(members, skipping)
        unreadable = fill_gaps(members, result, skipping)
        notes.append(_split_runs_note(objects(groups.labels)[split].tolist()))
    notes += unreadable

    rows = describe_groups(members)
    mixed = (rows["gpu"] == MIXED) | (rows["cc"] == MIXED)
    stats = _member_stats(members, result, skipping, mixed)
    busiest = {}
    if throughput == "pooled":
        busiest = _pool_groups_of_several(members, result)
    else:
        _use_time_weighted(table, stats, result)
    if mixed.any():
        result.value[np.ix_(mixed, [is_share_of_peak(name) for name in table.names])] = np.nan
        notes.append(_mixed_gpus_note(objects(groups.labels)[mixed].tolist()))

    known = np.isfinite(result.value)
    for group in np.flatnonzero(~known.any(axis=1) & (members.count > 0)).tolist():
        stats[group][SOUND_MEMBERS] = float(members.count[group])
    profile = make_profile(
        result.value,
        table.names,
        table.units,
        quality=np.where(known, result.quality, EXACT),
        coverage=np.where(known, result.seen, 0.0),
        labels=objects(members.groups.labels),
        members=[Notes(own) for own in stats],
        **rows,
    )
    profile = profile.assign_coords(own_coordinates(members)).assign_attrs(table.ds.attrs)
    return Rolled(with_flops_summed(members, profile, skipping), members, busiest, notes)


def _pool_groups_of_several(members: Members, result: Combined) -> dict[str, list[str]]:
    """Pool the throughputs, but let a group of one keep its member's own figures."""
    lone = members.count == 1
    kept = result.value[lone], result.quality[lone]
    busiest = pool(members, members.table.index, result)
    result.value[lone], result.quality[lone] = kept
    return busiest


def _use_time_weighted(table: Table, stats: list[dict[str, float]], result: Combined) -> None:
    """Replace the throughputs by the time-weighted ones in `stats`.

    The two differ where the members are pooled groups themselves.
    """
    for position, name in enumerate(table.names):
        if _on_both_bases(name):
            key = _stat_key("time_weighted", name)
            for group, own in enumerate(stats):
                result.value[group, position] = own.get(key, result.value[group, position])


def _with_peaks(table: Table, notes: list[str]) -> Table:
    """Record, as columns, the percentages that the user's peaks give. Note any that give none."""
    wanted = {counter: _peak_and_percentages(counter) for counter in table.peaks}
    rehearse(table, lambda trial: [trial.resolve(name) for name in chain(*wanted.values())])
    added: dict[str, Column] = {}
    for counter, (peak, *percentages) in wanted.items():
        if all(table.resolve(name).empty for name in percentages):
            notes.append(
                f"peaks names {counter}, but {source_name(table.ds)} lacks its count or cycles."
            )
            continue
        for name in (peak, *percentages):
            if not table.resolve(name).empty:
                added[name] = table.resolve(name)
    return Table(with_columns(table, added), table.peaks) if added else table


def _peak_and_percentages(counter: str) -> list[str]:
    return [f"{counter}.avg.peak_sustained", *(pct(counter, basis) for basis in BASES)]


def _on_both_bases(name: str) -> list[str]:
    """Name a unit's throughput over elapsed and over active cycles. Empty for any other metric."""
    parsed = parse(modern(name))
    if rule_for(name).method is not Method.POOL or parsed.rollup != "avg" or is_sampled(name):
        return []
    return [
        name if basis == parsed.basis else parsed.prefix + pct(parsed.counter, basis)
        for basis in BASES
    ]


def _read_weights_and_parts(table: Table) -> None:
    """Ask for every whole column that a rollup needs besides its pass over the cells.

    This is rehearsed on a few rows, so that a chunked profile can fetch them all in one reading.
    """
    members = Members(table, group_rows(table.ds))
    _ = members.with_counters, table.pace.speedup, table.sms_if_unnamed()
    for name in table.names:
        for related in (name, *_on_both_bases(name)):
            members.weights(rule_for(related).weight)
            if rule_for(related).method is Method.POOL and not is_sampled(related):
                table.resolve(related)
        rule, parts = rule_for(name), [part for part in known_parts(name) if part in table.index]
        if rule.method is Method.POOL and parts:
            table.largest(parts)
        elif rule.weight.kind == "count" and np.isnan(members.weights(rule.weight).rows).any():
            table.peek(name)


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _failure_notes(table: Table) -> list[str]:
    failed = table.ds[["kernel_name"]].isel(kernel=table.failed & ~table.vacant)
    pairs = zip(failed["kernel"].values.tolist(), failed["kernel_name"].values, strict=True)
    names = [f"{label} ({name})" for label, name in pairs]
    text = f"{source_name(table.ds)}: collection failed for kernel {_some(names)}."
    return [f"{text} Such a launch is counted, but is left out of every figure."] if names else []


def _split_runs_note(labels: list[str]) -> str:
    return (
        f"The launches of {_some([repr(label) for label in labels])} were repeated in runs that "
        "collected different metrics. Each metric is that of the runs that have it, as its "
        "coverage says, and the number of launches is that of all the runs."
    )


def _mixed_gpus_note(labels: list[str]) -> str:
    return (
        f"The kernels of {_some([repr(label) for label in labels])} ran on different GPU "
        "models: totals add, but percentages of peak are NaN. Group by 'gpu' or 'cc' too."
    )


def _stat_key(stat: str, name: str) -> str:
    """The key under which `Table.member_stat` finds a figure in the `members` coordinate."""
    return f"{stat}:{name}"


def _member_stats(
    members: Members, result: Combined, skipna: Mask, mixed: Mask
) -> list[dict[str, float]]:
    """Return, for each group, what its rolled-up values cannot tell about its members.

    That is whether they are spans of time or launches, how many failed, the time-weighted mean of
    each throughput, and the range of each ratio that is NaN because its weights were not recorded.
    """
    table, groups = members.table, members.groups
    stats: list[dict[str, float]] = [{} for _ in groups.labels]

    def keep(key: str, values: Floats, wanted: Mask) -> None:
        for group in np.flatnonzero(wanted & np.isfinite(values)).tolist():
            stats[group][key] = float(values[group])

    keep(ALL_SPANS, np.ones(len(groups)), ~groups.any(~table.is_span))
    failed = groups.total(np.where(table.failed, table.ds["launches"].values, table.failed_members))
    keep(FAILED_MEMBERS, failed, failed > 0)
    for name in dict.fromkeys(chain(*map(_on_both_bases, table.names))):
        own = table.member_stat("time_weighted", name).or_else(table.resolve(name))
        if not own.empty:
            mean = members.mean(own, rule_for(name).weight, skipna)
            keep(_stat_key("time_weighted", name), mean, ~mixed)
    unknown = _unknown_ratios(table, result)
    table.announce(unknown)
    for name, lacking in unknown.items():
        for stat, pick in (("min", np.fmin), ("max", np.fmax)):
            own = table.member_stat(stat, name).or_else(Column.of(table.peek(name)))
            keep(
                _stat_key(stat, name), groups.extreme(pick, own.where(members.live).value), lacking
            )
    return stats


def _unknown_ratios(table: Table, result: Combined) -> dict[str, Mask]:
    """Return the ratios that are NaN in some groups, with those groups marked."""
    found = {}
    for name, position in table.index.items():
        if rule_for(name).weight.kind == "count":
            lacking = np.isnan(result.value[:, position])
            if lacking.any():
                found[name] = lacking
    return found
