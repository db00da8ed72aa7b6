"""What a brief says of each of the costliest rows, gathered from the other analyses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.analysis.brief.document import (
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
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.findings.location import LEAST_SAMPLES, has_line_table
from gpuperf_widgets.analysis.hotspots.counts import distinct, instructions_of
from gpuperf_widgets.analysis.hotspots.inlining import location
from gpuperf_widgets.analysis.hotspots.listing import Listing
from gpuperf_widgets.analysis.hotspots.measures import CAVEATS
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.analysis.labels import shorten, shortened_names
from gpuperf_widgets.analysis.occupancy.wording import conclusion
from gpuperf_widgets.analysis.overview import has_counters
from gpuperf_widgets.analysis.summary.flat import default_metrics
from gpuperf_widgets.analysis.throughputs.units import STANDARD
from gpuperf_widgets.analysis.verdict.wording import partly_covered, sentence
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS
from gpuperf_widgets.metrics.code import BY_ADDRESS, CodeHandle, launches_of
from gpuperf_widgets.metrics.ncu_command import recorder
from gpuperf_widgets.metrics.table.column import Column, join_quality
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import CODE_HANDLE, QUALITIES, Floats, Mask, Tool

#: The most characters in a name, and in a line of source.
NAME_WIDTH = 120
#: How many of each thing are listed for a row, and the share in % that all but the first need.
_MOST, _LEAST_SHARE = 3, 5.0
_OF_STALLS = ("share", "cycles", "quality", "cycles_quality")
_SAMPLES = "smsp__pcsamp_sample_count"
_SOME_REASONS = "Not every stall reason was recorded, and another may be larger."
_USUAL_METRICS = ("l1_hit_rate", "l2_hit_rate")


class Wishes(NamedTuple):
    """What a user asks for: more metrics, and the hot lines' text, perhaps from a folder."""

    metrics: Sequence[str] = ()
    with_text: bool = False
    source_root: SourceRoot | None = None


class _Lines(NamedTuple):
    hot: list[HotLine]
    notes: list[str]
    gap: Gap | None = None


def findings_in(frame: pd.DataFrame) -> list[Finding]:
    """Turn rows of `diagnose`'s table into a brief's."""
    columns = ("code", "summary", "evidence", "advice", "location", "time_at_stake", "quality")
    return list(map(Finding, *(frame[name].tolist() for name in (*columns, "topic"))))


def kernels_in(launches: Table, members: Mask, name: str) -> list[Kernel]:
    """List the costliest kernels of the row that has this name, unless the name says it all."""
    codes, labels = pd.factorize(launches.ds["label"].values[members])
    times = np.bincount(codes, np.nan_to_num(launches.cycles.duration.value[members]))
    if not times.sum() or (len(labels) == 1 and labels[0] in name):
        return []
    shares = times / times.sum() * 100
    order = [at for at in _leading(shares, shares) if labels[at]]
    names = shortened_names(labels[order].tolist(), [False] * len(order), NAME_WIDTH)
    return list(map(Kernel, names, shares[order].tolist()))


def _leading(amounts: Floats, shares: Floats) -> list[int]:
    """Return the positions of the few largest amounts that are worth a mention."""
    order = [at for at in np.argsort(-amounts, kind="stable")[:_MOST].tolist() if amounts[at] > 0]
    return order[:1] + [at for at in order[1:] if not shares[at] < _LEAST_SHARE]


class Detailer:
    """Gives the `Details` of any row of some facts."""

    def __init__(self, facts: Facts, wishes: Wishes) -> None:
        self._facts, self._table, self._wishes = facts, facts.table, wishes

    def details(
        self, row: int, findings: list[Finding], kernels: list[Kernel], has_flops: bool
    ) -> Details:
        verdict, table = self._facts.verdicts[row], self._table
        stalls, occupancy = self._stalls(row), self._occupancy(row)
        # A finding that places a stall says in its advice how to read such a line.
        lines = self._lines(
            row, any(one.location and one.topic == "warp_stalls" for one in findings)
        )
        lacks = {
            Gap.TIME: not table.cycles.duration.known[row],
            **dict.fromkeys(verdict.unmeasured, True),
            Gap.STALLS: not stalls,
            Gap.OCCUPANCY: occupancy is None or math.isnan(occupancy.achieved_pct),
        }
        if not self._is_graphics:
            lacks |= {Gap.FLOPS: not has_flops, lines.gap or "": lines.gap is not None}
        words = f"{''.join(sentence(verdict))} {partly_covered(verdict.covered)}".rstrip()
        return Details(
            Verdict(verdict.state, verdict.certainty, verdict.unit, verdict.part, words),
            kernels,
            self._evidence(row),
            stalls,
            occupancy,
            lines.hot,
            findings,
            [str(gap) for gap, is_lacking in lacks.items() if is_lacking],
            [*self._stall_notes(row, stalls, lines.hot), *lines.notes],
        )

    @cached_property
    def _is_graphics(self) -> bool:
        return recorder(self._table) == Tool.GPU_TRACE

    @cached_property
    def _own_metrics(self) -> list[str]:
        return default_metrics(self._table) if has_counters(self._table) else []

    def _evidence(self, row: int) -> list[Figure]:
        """List the usual units and the busiest others, the hit rates, and any other metrics."""
        table, units = self._table, self._facts.units
        known = [name for name, unit in units.items() if unit.known[row]]
        others = [name for name in known if name not in STANDARD]
        quiet = sorted(others, key=lambda name: -units[name].value[row])[_MOST:]
        found = [_figure(name, units[name].column, "%", row) for name in known if name not in quiet]
        # A profile with no throughputs was recorded for the sake of the metrics that it does have.
        own = [] if known else self._own_metrics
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
            for at in _leading(amounts, data["share"])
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

    @cached_property
    def _residency(self) -> xr.Dataset | None:
        residency = self._facts.residency
        return None if residency.empty else residency.dataset()

    def _occupancy(self, row: int) -> Occupancy | None:
        if self._residency is None:
            return None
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
            summary="".join(conclusion(self._residency.isel(kernel=row))),
        )

    def _lines(self, row: int, is_located: bool) -> _Lines:
        launches = list(launches_of([self._facts.coordinate(CODE_HANDLE)[row]]))
        profiled = distinct(launches)
        if not any(any(map(BY_ADDRESS.fullmatch, one.names)) for one in profiled):
            return _Lines([], [], Gap.HOT_LINES)
        try:
            if not has_line_table(profiled):
                return _Lines([], [], Gap.LINE_TABLE)
            return self._hot_lines(launches, is_located)
        except ProfileError as error:
            return _Lines([], [str(error)], Gap.HOT_LINES)

    def _hot_lines(self, launches: list[CodeHandle | None], is_located: bool) -> _Lines:
        found, wishes = instructions_of(launches, only="samples"), self._wishes
        listing = Listing(found, "user", wishes.source_root)
        notes = list(dict.fromkeys(found.cautions))
        if not found.addresses:
            return _Lines([], notes, Gap.HOT_LINES)
        if not listing.has_lines:
            return _Lines([], notes, Gap.LINE_TABLE)
        lines = listing.by_line
        names = ("file", "line", "samples", "share", "stall")
        paths, numbers, samples, shares, stalls = (lines[name].to_numpy() for name in names)
        chosen, hot = _leading(np.where(paths != "", samples, 0), shares), []
        for at in chosen:
            text = listing.text_at(paths[at], numbers[at]) if wishes.with_text else ""
            where, text = location(paths[at], numbers[at]), shorten(text, NAME_WIDTH)
            hot.append(HotLine(where, float(samples[at]), float(shares[at]), stalls[at], text))
        notes += listing.misleading_lines()
        if hot[0].stall in CAVEATS and not is_located:
            notes.append(CAVEATS[hot[0].stall])
        if wishes.with_text:
            notes += listing.text_shortfalls(paths[chosen[0]])
        return _Lines(hot, notes)


def _figure(name: str, column: Column, unit: str, row: int) -> Figure:
    coverage = float(np.nan_to_num(column.coverage[row], nan=1.0)) * bool(column.known[row])
    return Figure(name, float(column.value[row]), unit, QUALITIES[column.quality[row]], coverage)
