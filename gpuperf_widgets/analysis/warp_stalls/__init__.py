"""Warp stalls: where warps spend their time, from whichever metric family was recorded."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.results import PERCENT, Texts, any_known, result, side_by_side
from gpuperf_widgets.metrics.catalog.stall_reasons import ON_EVERY_CHIP, REASONS, SAME_AS
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import lacking
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import APPROXIMATE, Floats, Mask, objects

#: The metric families, best first.
FAMILIES = {
    "per_issue": "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio",
    "per_warp": "smsp__warp_issue_stalled_{}_per_warp_active.pct",
    "sampled": "smsp__pcsamp_warps_issue_stalled_{}",
}
# `_not_issued` samples and `_pipe_` sub-reasons are parts of other reasons.
_REASON = re.compile(
    r"smsp__(?:average_warps|warps?|pcsamp_warps)_issue_stalled_"
    r"(?!\w*(?:_not_issued|_pipe_l1tex|_pipe_mio))(\w+?)(?:_per_(?:issue|warp)_active)?"
)

_BY_REASON = ("kernel", "reason")

#: A column for each stall reason.
Columns = dict[str, Column]


class _Reading(NamedTuple):
    """Each reason's share and cycles. `whole` marks the rows that have every reason."""

    share: Columns
    cycles: Columns
    whole: Mask


def warp_stalls(ds: xr.Dataset) -> xr.Dataset:
    """Return where warps spend their time, by stall reason.

    Parameters
    ----------
    ds
        A profile or a rollup.

    Returns
    -------
    xarray.Dataset
        - ``share(kernel, reason)`` in % of warp time, and ``cycles(kernel, reason)`` per issued
          instruction. The reason ``selected`` is no stall: it is the time spent issuing.
        - ``not_collected(kernel)``: the rest of 100 % where only some reasons were recorded.
        - ``family(kernel)``: ``per_issue``, ``per_warp`` or ``sampled``, the metrics used.
        - ``least`` and ``most``: the range of an operator's launches, in that family's unit. They
          are given where its own figures are NaN, because the weights were not recorded.

    Raises
    ------
    MissingMetric
        If no stall metric was recorded.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.warp_stalls(gw.example("lavamd")).share.idxmax("reason").item()
    'tex_throttle'
    """
    return stall_shares(Table(ds))


def stall_shares(table: Table) -> xr.Dataset:
    """Do `warp_stalls`'s work on a Table."""
    reasons = _recorded_reasons(table)
    if not reasons:
        raise lacking(table, "warp-stall metrics", "warp_stalls")
    (share, cycles, whole), family = _best_reading(table, reasons)
    least, most, family = _member_ranges(table, reasons, family)
    if (family == "").all():
        raise lacking(table, "warp-stall metrics", "warp_stalls")

    def by_reason(columns: Columns) -> Floats:
        return side_by_side([*columns.values()], table.size)

    shares = by_reason(share)
    rest = np.where(whole, 0.0, np.maximum(100 - np.nansum(shares, axis=1), 0))
    variables = {
        "share": (_BY_REASON, shares, PERCENT),
        "cycles": (_BY_REASON, by_reason(cycles), {"units": "cycle/inst"}),
        "not_collected": ("kernel", np.where(any_known(share.values()), rest, np.nan), PERCENT),
        "family": ("kernel", family),
        "least": (_BY_REASON, by_reason(least)),
        "most": (_BY_REASON, by_reason(most)),
    }
    coords = {
        "reason": objects(reasons),
        **marks([share[reason].or_else(cycles[reason]) for reason in reasons], _BY_REASON),
        "cycles_quality": marks([*cycles.values()], _BY_REASON)["quality"],
    }
    return result(table, variables, coords)


def _recorded_reasons(table: Table) -> list[str]:
    """List the reasons that any family has: the known ones in their order, then new ones."""
    present = set()
    for counter in table.families:
        if match := _REASON.fullmatch(counter):
            present.add(SAME_AS.get(match[1], match[1]))
    known = [reason for reason in REASONS if reason in present]
    return known + sorted(present - REASONS.keys())


def _overlaid(columns: Columns, others: Columns, take: Mask) -> Columns:
    return {reason: column.overlaid(others[reason], take) for reason, column in columns.items()}


def _best_reading(table: Table, reasons: list[str]) -> tuple[_Reading, Texts]:
    """Take each row from the first family that gives shares, or else the first that gives cycles.

    Also return each row's family, which is empty where there is none.
    """
    share = cycles = dict.fromkeys(reasons, table.nothing)
    family, whole = np.full(table.size, "", object), np.zeros(table.size, bool)
    for name in FAMILIES:
        reading = _read(table, name, reasons)
        first_shares = any_known(reading.share.values()) & ~any_known(share.values())
        first_cycles = any_known(reading.cycles.values()) & (family == "")
        take = first_shares | first_cycles
        family[take], whole[take] = name, reading.whole[take]
        share = _overlaid(share, reading.share, take)
        cycles = _overlaid(cycles, reading.cycles, take)
        if (any_known(share.values()) | table.failed).all():
            break
    return _Reading(share, cycles, whole), family


def _member_ranges(
    table: Table, reasons: list[str], family: Texts
) -> tuple[Columns, Columns, Texts]:
    """For operators that have no `family`, find the least and the most of their kernels' figures.

    Also return the families, now with those that the ranges come from.
    """
    least = most = dict.fromkeys(reasons, table.nothing)
    for name, template in FAMILIES.items():
        if (family != "").all():
            break
        lowest = {reason: table.member_stat("min", template.format(reason)) for reason in reasons}
        highest = {reason: table.member_stat("max", template.format(reason)) for reason in reasons}
        take = (family == "") & any_known(lowest.values())
        least, most = _overlaid(least, lowest, take), _overlaid(most, highest, take)
        family = np.where(take, name, family)
    return least, most, family


def _read(table: Table, family: str, reasons: list[str]) -> _Reading:
    """Read one family. It records either shares or cycles, and the other is derived."""
    recorded = {reason: table.resolve(FAMILIES[family].format(reason)) for reason in reasons}
    if all(column.empty for column in recorded.values()):
        return _Reading(recorded, recorded, np.zeros(table.size, bool))
    essential = [recorded.get(reason, table.nothing).known for reason in ON_EVERY_CHIP]
    whole: Mask = np.all(essential, axis=0)
    summed = _sum_of_reasons(table, recorded).where(whole)

    if family == "per_issue":
        total = summed if whole.all() else summed.or_else(_cycles_per_instruction(table))
        share = {reason: column * 100 / total for reason, column in recorded.items()}
        return _Reading(share, recorded, whole)
    share = recorded
    if family == "sampled":
        total = summed.or_else(table.literal("smsp__pcsamp_sample_count"))
        share = {
            reason: (samples * 100 / total).marked(APPROXIMATE)
            for reason, samples in recorded.items()
        }
    return _Reading(share, _cycles_from_shares(table, share), whole)


def _sum_of_reasons(table: Table, recorded: Columns) -> Column:
    total = np.nansum([column.value for column in recorded.values()], axis=0)
    # The reasons are recorded together, so one of them has the quality and coverage of all.
    issuing = recorded.get("selected", table.nothing)
    return Column(total, issuing.quality, issuing.coverage, "the sum of all reasons")


def _cycles_per_instruction(table: Table) -> Column:
    """The cycles that a warp spends, in any state, for each instruction that it issues."""
    executed = table.resolve("smsp__average_warps_active_per_inst_executed.ratio")
    issued = table.resolve("smsp__average_warp_latency_per_inst_issued.ratio")
    return issued.or_else(executed.marked(APPROXIMATE))


def _cycles_from_shares(table: Table, shares: Columns) -> Columns:
    # A warp is `selected` for one cycle per instruction, which gives the other shares their scale.
    selected, in_all = shares.get("selected", table.nothing), _cycles_per_instruction(table)
    return {
        reason: (share / selected).or_else(share * in_all / 100) for reason, share in shares.items()
    }
