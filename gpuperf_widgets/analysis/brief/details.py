"""What a brief says of each of the costliest rows, gathered from the other analyses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.brief.document import (
    NAME_WIDTH,
    Details,
    Figure,
    Finding,
    Gap,
    HotLine,
    Kernel,
    Occupancy,
    Stall,
    Verdict,
)
from gpuperf_widgets.analysis.brief.fitting import FEW, leading
from gpuperf_widgets.analysis.brief.hot_lines import hot_lines_of
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.findings.location import LEAST_SAMPLES
from gpuperf_widgets.analysis.hotspots.measures import CAVEATS
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.analysis.labels import shortened_names
from gpuperf_widgets.analysis.occupancy.wording import conclusion
from gpuperf_widgets.analysis.overview import has_counters
from gpuperf_widgets.analysis.summary.flat import default_metrics
from gpuperf_widgets.analysis.throughputs.units import STANDARD
from gpuperf_widgets.analysis.verdict.wording import partly_covered, sentence
from gpuperf_widgets.metrics.catalog.names import FLOPS
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS
from gpuperf_widgets.metrics.ncu_command import recorder
from gpuperf_widgets.metrics.table.column import Column, join_quality
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import CODE_HANDLE, QUALITIES, Mask, Tool

_OF_STALLS = ("share", "cycles", "quality", "cycles_quality")
_SAMPLES = "smsp__pcsamp_sample_count"
_SOME_REASONS = "Not every stall reason was recorded, and another may be larger."
_BLURRED = "Its throughputs and occupancy are partly its neighbours', and count as not measured."
_USUAL_METRICS = ("l1_hit_rate", "l2_hit_rate")


class Wishes(NamedTuple):
    """What a user asks for: more metrics, and the hot lines' text, perhaps from a folder."""

    metrics: Sequence[str] = ()
    with_text: bool = False
    source_root: SourceRoot | None = None


def findings_in(frame: pd.DataFrame) -> list[Finding]:
    """Turn rows of `diagnose`'s table into a brief's."""
    columns = ("code", "summary", "evidence", "advice", "location", "time_at_stake", "quality")
    return list(map(Finding, *(frame[name].tolist() for name in (*columns, "topic"))))


def kernels_in(launches: Table, members: Mask, name: str) -> list[Kernel]:
    """List the costliest kernels of the row that has this name, unless the name says it all."""
    codes, labels = pd.factorize(launches.ds.variables["label"].values[members])
    times = np.bincount(codes, np.nan_to_num(launches.cycles.duration.value[members]))
    if not times.sum() or (len(labels) == 1 and labels[0] in name):
        return []
    shares = times / times.sum() * 100
    order = [at for at in leading(shares, shares) if labels[at]]
    names = shortened_names(labels[order].tolist(), [False] * len(order), NAME_WIDTH)
    return list(map(Kernel, names, shares[order].tolist()))


class Detailer:
    """Gives the `Details` of any row of some facts."""

    def __init__(self, facts: Facts, wishes: Wishes) -> None:
        self._facts, self._table, self._wishes = facts, facts.table, wishes

    def details(
        self, row: int, findings: list[Finding], kernels: list[Kernel], has_flops: bool
    ) -> Details:
        verdict, table = self._facts.verdicts[row], self._table
        stalls, occupancy = self._stalls(row), self._occupancy(row)
        code, wishes = self._facts.coordinate(CODE_HANDLE)[row], self._wishes
        hot = hot_lines_of(code, wishes.with_text, wishes.source_root)
        lacks = {
            Gap.TIME: not table.cycles.duration.known[row],
            **dict.fromkeys(verdict.unmeasured, True),
            Gap.STALLS: not stalls,
            Gap.OCCUPANCY: verdict.blurred or not occupancy or math.isnan(occupancy.achieved_pct),
        }
        if not self._is_graphics:
            lacks |= {Gap.FLOPS: not has_flops} | ({hot.gap: True} if hot.gap else {})
        words = f"{''.join(sentence(verdict))} {partly_covered(verdict.covered)}".rstrip()
        return Details(
            Verdict(verdict.state, verdict.certainty, verdict.unit, verdict.part, words),
            kernels,
            self._evidence(row, has_flops),
            stalls,
            occupancy,
            hot.lines,
            findings,
            [str(gap) for gap, is_lacking in lacks.items() if is_lacking],
            [
                *([_BLURRED] if verdict.blurred else []),
                *self._stall_notes(row, stalls, hot.lines),
                *hot.notes,
                *_caveats(hot.lines, findings),
            ],
        )

    @cached_property
    def _is_graphics(self) -> bool:
        return recorder(self._table) == Tool.GPU_TRACE

    @cached_property
    def _own_metrics(self) -> list[str]:
        """Those to give where there are no throughputs. Occupancy has a line of its own."""
        if not has_counters(self._table):
            return []
        return [FLOPS, *(name for name in default_metrics(self._table) if name != "occupancy")]

    def _evidence(self, row: int, has_flops: bool) -> list[Figure]:
        """List the usual units and the busiest others, the hit rates, and any other metrics."""
        table, units = self._table, self._facts.units
        known = [name for name, unit in units.items() if unit.known[row]]
        if "PCIe" in known and not table.is_span[row]:
            known.remove("PCIe")  # those are the copies that happened to run beside a kernel
        others = [name for name in known if name not in STANDARD]
        quiet = sorted(others, key=lambda name: -units[name].value[row])[FEW:]
        found = [_figure(name, units[name].column, "%", row) for name in known if name not in quiet]
        # Without throughputs or FLOPs, a profile was recorded for the metrics that it does have.
        own = [] if known or has_flops else self._own_metrics
        asked = [*self._wishes.metrics, *table.definitions]
        for name in dict.fromkeys([*_USUAL_METRICS, *own, *asked]):
            # The usual ones are not worth decoding samples for.
            column = table[name] if name in asked else table.resolve(table.full_name(name))
            if column.known[row] or name in asked:
                found.append(_figure(name, column, table.unit(table.full_name(name)), row))
        return found

    def _stalls(self, row: int) -> list[Stall]:
        if (found := self._facts.stalls) is None:
            return []
        data = {name: found.variables[name].values[row] for name in _OF_STALLS}
        reasons = found.variables["reason"].values
        in_shares = np.isfinite(data["share"]).any()
        amounts = np.where(
            np.isin(reasons, NOT_STALLS), 0, data["share" if in_shares else "cycles"]
        )
        quality = data["quality" if in_shares else "cycles_quality"]
        return [
            Stall(reasons[at], float(data["share"][at]), float(data["cycles"][at]), quality[at])
            for at in leading(amounts, data["share"])
        ]

    def _stall_notes(self, row: int, stalls: list[Stall], hot: list[HotLine]) -> list[str]:
        is_largest = self._facts.worst_stall[1][row] != ""
        notes = [_SOME_REASONS] if stalls and not is_largest else []
        found, samples = self._facts.stalls, self._table.literal(_SAMPLES).value[row]
        is_sampled = found is not None and found.variables["family"].values[row] == "sampled"
        by_chance = []
        if stalls and is_sampled and samples * stalls[0].share_pct / 100 < LEAST_SAMPLES:
            by_chance.append("a stall")
        if hot and hot[0].samples < LEAST_SAMPLES:
            by_chance.append("a line")
        if by_chance:
            notes.append(f"With so few stall samples, {' or '.join(by_chance)} may lead by chance.")
        return notes

    def _occupancy(self, row: int) -> Occupancy | None:
        residency, launch = self._facts.residency, self._facts.launch
        achieved, theoretical = residency.achieved, residency.theoretical
        if not (achieved.known[row] or theoretical.known[row]):
            return None
        qualities = [own.quality[row] * own.known[row] for own in (achieved, theoretical)]
        return Occupancy(
            achieved_pct=float(achieved.value[row]),
            theoretical_pct=float(theoretical.value[row]),
            quality=QUALITIES[int(join_quality(*qualities))],
            limiter=residency.limiter[0][row],
            waves=float(residency.waves.value[row]),
            blocks=float(launch.grid[row]),
            threads_per_block=float(launch.block_size[row]),
            registers_per_thread=float(launch.registers[row]),
            shared_bytes_per_block=float(launch.shared[row]),
            summary="".join(conclusion(residency, row)),
        )


def _caveats(lines: list[HotLine], findings: list[Finding]) -> list[str]:
    """Say how to read the hottest line, unless the advice of a finding about it does."""
    if not lines or lines[0].stall not in CAVEATS:
        return []
    said = [one.location for one in findings if one.topic == "warp_stalls"]
    return [] if lines[0].location in said else [CAVEATS[lines[0].stall]]


def _figure(name: str, column: Column, unit: str, row: int) -> Figure:
    coverage = float(np.nan_to_num(column.coverage[row], nan=1.0)) * bool(column.known[row])
    return Figure(name, float(column.value[row]), unit, QUALITIES[column.quality[row]], coverage)
