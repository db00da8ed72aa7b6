"""`diagnose`: run every rule, write out what holds, and rank it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.aggregation.grouping import Groups
from gpuperf_widgets.analysis.findings import (
    compute,
    grid,
    joined,
    latency,
    memory,
    traces,
    trust,
    whole_profile,
)
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.findings.finding import NEGLIGIBLE, Finding, Wording
from gpuperf_widgets.analysis.findings.location import Located, locate
from gpuperf_widgets.analysis.overview import total_time
from gpuperf_widgets.analysis.thresholds import MINOR
from gpuperf_widgets.analysis.time_breakdown.gpus import is_whole_trace
from gpuperf_widgets.analysis.verdict.figure import Figure
from gpuperf_widgets.analysis.verdict.wording import partly_covered
from gpuperf_widgets.metrics.ncu_command import PROGRAM
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.progress import counted
from gpuperf_widgets.schema import APPROXIMATE, CODE_HANDLE, EXACT, QUALITIES, Floats, Mask, objects

_RULES = (
    compute.rules,
    memory.rules,
    grid.rules,
    latency.rules,
    traces.rules,
    trust.rules,
    joined.rules,
)
#: The values of the `scope` column.
ROW, PROFILE = "row", "profile"
COLUMNS = (
    *("kernel", "code", "summary", "evidence", "advice"),
    *("topic", "time_at_stake", "quality", "kernel_name", "simulated"),
    *("label", "scope", "location"),
)
#: The further columns that views read: a finding's position, and the count that located it.
INTERNAL = ["row", "located_by"]


class _Entry(NamedTuple):
    """One finding, written out for one row."""

    row: int
    share: float
    code: str
    summary: str
    evidence: str
    advice: str
    topic: str
    quality: str
    location: str = ""
    located_by: str = ""


def diagnose(ds: xr.Dataset) -> pd.DataFrame:
    """Say what limits each kernel or operator, and what to try, most important first.

    A rule whose evidence was not recorded stays silent, so the result can be empty.

    Parameters
    ----------
    ds
        A profile or a rollup.

    Returns
    -------
    pandas.DataFrame
        One row for each finding, with these columns:

        - `kernel`, `kernel_name`, `label` and `simulated` are those of the profile's row.
        - `code` is a stable name, such as ``"dram_bound"``, and `summary` is one sentence.
        - `evidence` has the metrics and values that it rests on, and `advice` says what to try.
        - `time_at_stake`, in ns, is the part of the kernel's time that the finding is about. It
          ranks findings and predicts no speed-up. Those that have none come last.
        - `location` is the source line, as ``file:line``, or empty if the report does not say.
        - `topic` names the analysis that shows more, or is ``"trust"`` for a doubt about the data.
        - `quality` is ``"approximate"`` where the finding rests on an estimate or a bound.
        - `scope` is ``"row"``, or ``"profile"`` for a finding about the whole profile, whose
          `kernel` is the costliest row concerned.

    Notes
    -----
    pandas cuts long text short. ``pd.set_option("display.max_colwidth", None)`` shows all of it.

    The time at stake depends on the kind of finding:

    - For a busy unit, it is the time that the unit is busy, less what its causes account for.
    - For bank conflicts, it is the cycles of the excess wavefronts. For uncoalesced accesses and
      local memory, it is the time that the worst-hit level of memory spends on the excess.
    - For divergence, it is the missing threads' share of the issue slots.
    - For latency, it is the time with work on the SMs, less the busiest unit's time. Low occupancy
      has that waiting time, times the share of warp slots that are empty.
    - For a small grid, it is the unused SMs' or slots' share of the time. For a tail or an
      imbalance, it is the SMs' idle time, which is ``sm__cycles_active.max`` less ``.avg``. Where
      that was not recorded, it is estimated.
    - For a short kernel, it is the fixed cost of its launches.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.diagnose(gw.example("lavamd"))["code"].tolist()
    ['fp64_bound', 'tail_effect']
    """
    table = Table(ds)
    return with_profile_findings(findings_of(table), table).drop(columns=INTERNAL)


def profile_findings_of(table: Table) -> pd.DataFrame:
    """Return the findings about the profile as a whole, each under the costliest row concerned."""
    facts, entries, times = Facts(table), [], []
    for rule in whole_profile.RULES if table.size else ():
        for found in rule(table):
            row = int(np.argmax(np.where(found.rows, np.nan_to_num(facts.duration.value), -1)))
            words = (found.summary, found.evidence, found.advice, found.topic, found.quality)
            entries.append(_Entry(row, np.nan, found.code, *words))
            times.append(found.time_at_stake)
    return _ranked(entries, facts, np.array(times)).assign(scope=PROFILE)


def with_profile_findings(
    findings: pd.DataFrame, table: Table, groups: Groups | None = None
) -> pd.DataFrame:
    """Add the findings about a whole profile to those about its rows or about their `groups`."""
    whole = profile_findings_of(table)
    if groups is not None:
        rows = groups.codes[whole["row"].to_numpy()]
        whole = whole.assign(row=rows, kernel=objects(groups.labels)[rows])
    if whole.empty or findings.empty:
        return findings if whole.empty else whole
    both = pd.concat([whole, findings])
    return both.sort_values("time_at_stake", ascending=False, kind="stable", ignore_index=True)


def least_to_lead(table: Table) -> float:
    """Return the ns that a finding needs at stake to follow a trace's breakdown. Elsewhere, 0."""
    return MINOR * total_time(table) if is_whole_trace(table.ds) else 0.0


def findings_of(table: Table) -> pd.DataFrame:
    """Do `diagnose`'s work on a Table. The extra column `row` is each finding's position in it."""
    return findings_from(Facts(table))


def findings_from(facts: Facts) -> pd.DataFrame:
    """Do the same for a caller that reads the facts too."""
    entries: list[_Entry] = []
    with np.errstate(all="ignore"):
        for rules in _RULES if facts.size else ():
            for finding in rules(facts):
                entries += _entries(finding, facts)
    return _ranked(entries, facts)


def _ranked(entries: list[_Entry], facts: Facts, at_stake: Floats | None = None) -> pd.DataFrame:
    """Put the entries in a table, with the most time at stake first."""
    columns: dict[str, Any] = {}
    for field in _Entry._fields:
        columns[field] = objects(getattr(entry, field) for entry in entries)
    rows, share = columns["row"].astype(np.intp), columns["share"].astype(np.float64)
    if at_stake is None:
        # What the counters show holds only for the part of a joined row's time that has them.
        pace = facts.table.pace
        at_stake = share * (facts.duration.value * np.where(pace.unmatched, 1, pace.share))[rows]
    columns |= {
        "row": rows,
        "time_at_stake": at_stake,
        "kernel": facts.coordinate("kernel")[rows],
        "kernel_name": facts.coordinate("kernel_name")[rows],
        "label": facts.coordinate("label")[rows],
        "scope": np.full(len(rows), ROW, object),
        "simulated": facts.coordinate("simulated")[rows].astype(bool),
    }
    # NaN sorts last. Rows without a duration are still ordered by their shares.
    order = np.lexsort((rows, columns["topic"] == "trust", -share, -at_stake))
    return pd.DataFrame({name: columns[name][order] for name in (*COLUMNS, *INTERNAL)})


def _entries(finding: Finding, facts: Facts) -> Iterator[_Entry]:
    """Write a finding out for each row in which it holds and matters."""
    rows, share = finding.rows, np.full(facts.size, np.nan)
    if finding.code != "failed_launch":
        rows = rows & ~facts.table.failed
    if finding.share is not None:
        share = np.minimum(finding.share, 1)
        rows = rows & ~(share < NEGLIGIBLE)
    if not rows.any():
        return
    inexact = _cites_inexact_figure(finding, facts)
    # The samples of a very short launch are also its neighbours'. Findings about occupancy stand
    # all the same, because they rest on the launch's own attributes.
    if finding.topic != "occupancy":
        rows = rows & ~(inexact & facts.blurred)
    approximate, covered = inexact | finding.estimated, 100 * facts.table.pace.share
    # After `join`, many rows have the same code. Equal handles need not, so they go by `id`.
    located: dict[tuple[int, str], Located] = {}
    for row in counted(np.flatnonzero(rows).tolist(), "findings", int(rows.sum()), "row"):
        where = Located()
        if column := _worded(finding.located_by, row):
            code = facts.coordinate(CODE_HANDLE)[row]
            if (id(code), column) not in located:
                located[id(code), column] = locate(code, column)
            where = located[id(code), column]
        yield _Entry(
            row=row,
            share=share[row],
            code=finding.code,
            summary=f"{_worded(finding.summary, row)} {partly_covered(covered[row])}".rstrip(),
            evidence="; ".join(filter(None, [_evidence(finding, row), where.evidence])),
            advice=_with_caveat(_worded(finding.advice, row), where.caveat),
            topic=finding.topic,
            quality=QUALITIES[APPROXIMATE if approximate[row] else EXACT],
            location=where.location,
            located_by=column,
        )


def _with_caveat(advice: str, caveat: str) -> str:
    """Join the two. A command has no full stop, so nothing may follow it."""
    return (f"{caveat} {advice}" if advice.endswith(PROGRAM) else f"{advice} {caveat}").strip()


def _cites_inexact_figure(finding: Finding, facts: Facts) -> Mask:
    """Mark the rows whose evidence includes an estimate or a bound."""
    inexact = facts.never
    for figure in finding.evidence:
        if isinstance(figure, Figure):
            inexact = inexact | (figure.known & (figure.column.quality != EXACT))
    return inexact


def _worded(wording: Wording, row: int) -> str:
    return wording if isinstance(wording, str) else wording(row)


def _evidence(finding: Finding, row: int) -> str:
    """Cite each piece of evidence that this row has, once."""
    cited = []
    for piece in finding.evidence:
        if not isinstance(piece, Figure):
            cited.append(piece(row))
        elif piece.known[row]:
            cited.append(piece.cite(row))
    return "; ".join(dict.fromkeys(filter(None, cited)))
