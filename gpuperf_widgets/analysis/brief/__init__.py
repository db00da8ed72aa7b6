"""The brief: all that matters about a profile, as data that fits on a page or two.

It decides nothing. It gathers the conclusions of the summary, the findings and the other analyses.
"""

from __future__ import annotations

import math
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperf_widgets.aggregation.grouping import contained, group_rows
from gpuperf_widgets.analysis.brief.baseline import baseline_of
from gpuperf_widgets.analysis.brief.details import (
    Detailer,
    Wishes,
    findings_in,
    kernels_in,
)
from gpuperf_widgets.analysis.brief.document import (
    NAME_WIDTH,
    VERSION,
    Brief,
    Details,
    Gap,
    LeftOut,
    Profile,
    Row,
    WallTime,
)
from gpuperf_widgets.analysis.brief.fitting import Room
from gpuperf_widgets.analysis.compare.runs import Comparison
from gpuperf_widgets.analysis.findings import findings_from, profile_findings_of
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.labels import profile_title, shortened_names
from gpuperf_widgets.analysis.levels import LAUNCHES, Level, level_of
from gpuperf_widgets.analysis.overview import (
    costliest,
    covered_share,
    is_rolled_up,
    profile_facts,
    time_shares,
    total_time,
    trace_caution,
)
from gpuperf_widgets.analysis.summary import telling_grouping
from gpuperf_widgets.analysis.summary.lines import UNITS, Summary, summary_from
from gpuperf_widgets.analysis.summary.wording import WORDS, cells, heading, worth_showing
from gpuperf_widgets.analysis.time_breakdown import wording
from gpuperf_widgets.analysis.time_breakdown.gpus import whole_trace_gpus
from gpuperf_widgets.analysis.verdict.record import State
from gpuperf_widgets.metrics.catalog.gpus import BY_CC
from gpuperf_widgets.metrics.from_trace import beyond_ncu, plan_command
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.ncu_command import command_for, recorder, too_old_for
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import MIXED, Floats, Ints, Mask, Tool, tools_of

#: After the first, a row needs this percentage of the time to be described in detail.
LEAST_SHARE = 2.0
_NESTED = "Some rows lie inside others, so their shares add up to more than 100 %."
#: The summary's figures, with their keys in a brief.
_FIGURES = {
    "time": "time_ns",
    "share": "share_pct",
    **{key: key for key in ("flops_per_second", "bytes_per_second", "pct_of_roof", "pct_of_peak")},
}
#: The panel whose command records each thing. That of a unit or a time is `speed_of_light`.
_PANELS: dict[str, str] = {
    Gap.STALLS: "warp_stalls",
    Gap.OCCUPANCY: "occupancy",
    Gap.FLOPS: "roofline",
    Gap.HOT_LINES: "hotspots",
    Gap.LINE_TABLE: "hotspots",
}


def usual_level(table: Table) -> Level:
    """Group a profile as `summary` does unless it is told otherwise."""
    return level_of(table, LAUNCHES if is_rolled_up(table) else telling_grouping(table))


def brief_of(level: Level, wishes: Wishes, comparison: Comparison | None = None) -> Brief:
    """Describe a profile at one level. `fitted` then cuts the result down to size."""
    table = level.launches
    for name in wishes.metrics:
        required(table, name)
    nested = contained(level.rows.ds, group_rows(level.rows.ds))
    rows = _rows(level, nested, wishes)
    overlap = nested.any() and math.isfinite(rows[0].share_pct)
    cautions = [trace_caution(table, "--rows trace"), _NESTED if overlap else ""]
    brief = Brief(
        version=VERSION,
        profile=_profile(table),
        warnings=list(filter(None, [*level.notes, *cautions])),
        baseline=None,
        wall_time=_wall_time(table),
        findings=findings_in(profile_findings_of(table)),
        rows=rows,
        collect=_collect(table, [row.details for row in rows if row.details]),
        left_out=LeftOut(rows=level.rows.size - len(rows)),
    )
    return brief if comparison is None else _with_baseline(brief, comparison)


def _with_baseline(brief: Brief, comparison: Comparison) -> Brief:
    result = comparison.result
    baseline = baseline_of(result)
    left_out = replace(
        brief.left_out,
        pairs=result.sizes["kernel"] - len(baseline.pairs),
        unpaired=result.sizes["unpaired"] - len(baseline.unpaired),
    )
    warnings = [*result.attrs["warnings"], *brief.warnings]
    return replace(brief, baseline=baseline, warnings=warnings, left_out=left_out)


def _profile(table: Table) -> Profile:
    ds = table.ds
    return Profile(
        source=profile_title(ds),
        tools=tools_of(ds),
        gpus=[gpu for gpu in pd.unique(ds["gpu"].values) if gpu not in ("", MIXED)][:3],
        simulated=bool(ds["simulated"].values.any()),
        launches=int(ds["launches"].values.sum()),
        time_ns=total_time(table),
        covered_pct=covered_share(table) if table.pace.applies else math.nan,
        summary=" · ".join(profile_facts(table)),
    )


def _wall_time(table: Table) -> WallTime | None:
    if not (gpus := whole_trace_gpus(table)):
        return None
    start, parts = wording.headline(gpus)
    window = sum(gpu.window.length for gpu in gpus) / len(gpus)
    words = f"{start} {', '.join(parts)}."
    return WallTime(len(gpus), window, wording.shares(gpus), words, *wording.next_step(table))


def _rows(level: Level, nested: Mask, wishes: Wishes) -> list[Row]:
    """List the costliest rows. Only they are diagnosed, so that a large profile is no slower."""
    room, every = Room(), level.rows
    listed = costliest(every, room.rows)
    # With none to leave out, the table is used as it is, with the columns that it has derived.
    is_all = len(listed) == every.size
    own, places = (np.arange(every.size), listed) if is_all else (listed, np.arange(len(listed)))
    facts = Facts(every if is_all else Table(every.ds.isel(kernel=own)))
    findings, shares = findings_from(facts), time_shares(every)
    summary = summary_from(facts, findings, shares=shares[own])
    found, owners = findings_in(findings), findings["row"].to_numpy()
    detailer, rows = Detailer(facts, wishes), []
    lines = _lines(summary, _rest(np.where(nested, 0, shares), listed), places)
    for rank, (row, place, line) in enumerate(zip(listed, places.tolist(), lines, strict=True)):
        its = [found[at] for at in np.flatnonzero(owners == place)]
        details = None
        if rank == 0 or (rank < room.details and not line.share_pct < LEAST_SHARE):
            kernels = kernels_in(level.launches, level.row_of == row, line.name)
            details = detailer.details(place, its, kernels, math.isfinite(line.flops_per_second))
        rows.append(replace(line, details=details, findings=len(its)))
    return rows


def _rest(shares: Floats, listed: Ints) -> Floats:
    """Return the share of the time that is left after each listed row."""
    own = np.nan_to_num(shares)
    left = np.round(own.sum() - np.cumsum(own[listed]), 9) + 0.0
    return left if own.any() else np.full(len(listed), np.nan)


def _lines(summary: Summary, rest: Floats, places: Ints) -> list[Row]:
    """Turn these lines of a summary into rows, as yet without their details."""
    values, quality, coverage = (
        {name: column.tolist() for name, column in frame.items()}
        for frame in (summary.values, summary.quality, summary.coverage)
    )
    whole_names = summary.remarks["name"].tolist()
    unrecorded = summary.remarks["unrecorded"].tolist()
    names = shortened_names(whole_names, [summary.noun != "launch"] * len(places), NAME_WIDTH)
    shown = worth_showing(summary, [name for name in UNITS if name != "finding"])
    words = {heading(name): [_cell(name, *cell) for cell in cells(summary, name)] for name in shown}
    rows = []
    for at, left in zip(places.tolist(), rest.tolist(), strict=True):
        marks = {key: quality[name][at] for name, key in _FIGURES.items()}
        parts = {key: coverage[name][at] for name, key in _FIGURES.items()}
        row = Row(
            name=names[at],
            launches=int(values["launches"][at]),
            limiter=values["limiter"][at],
            **{key: values[name][at] for name, key in _FIGURES.items()},
            quality={key: mark for key, mark in marks.items() if mark not in ("", "exact")},
            coverage={key: part for key, part in parts.items() if 0 < part < 1},
            details=None,
            cells={title: own[at] for title, own in words.items()},
            rest_pct=left,
            findings=0,
            unrecorded=unrecorded[at],
            is_name_cut=len(whole_names[at]) > NAME_WIDTH,
        )
        rows.append(row)
    return rows


def _cell(column: str, text: str, remark: str, partial: str) -> str:
    aside = f"({remark})" if remark and column not in WORDS else remark
    return " ".join(filter(None, [text, aside, partial]))


def _collect(table: Table, details: list[Details]) -> str:
    """Return the command that leads to what these rows lack, or for graphics work the settings."""
    sound = [own for own in details if own.verdict.state != State.FAILED]
    gaps = [gap for own in sound for gap in own.not_measured]
    if not gaps or beyond_ncu(table.ds):
        return ""
    if recorder(table) == Tool.GPU_TRACE:
        return command_for(table, "warp_stalls" if Gap.STALLS in gaps else "speed_of_light")
    if whole_trace_gpus(table) and not is_rolled_up(table):
        return plan_command(table.ds)
    panels = dict.fromkeys(_PANELS.get(gap, "speed_of_light") for gap in gaps)
    ccs = set(table.ds["cc"].values)
    families = [BY_CC[cc] for cc in ccs & BY_CC.keys()]
    possible = ",".join(panel for panel in panels if not too_old_for(panel, families))
    gpu = ["--gpu", *ccs] if len(ccs) == len(families) == 1 else []
    return shlex.join(["gpuperf", "plan", "--panels", possible, *gpu]) if possible else ""
