"""Rules about memory: which level is full, and traffic that need not be there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpuperf_widgets.analysis.findings.compute import loads_and_stores
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.findings.finding import (
    NEGLIGIBLE,
    Figure,
    Finding,
    limit_words,
    remainder,
)
from gpuperf_widgets.analysis.l1tex_stages import STAGE
from gpuperf_widgets.analysis.labels import quantity
from gpuperf_widgets.analysis.thresholds import LIMIT, SATURATED
from gpuperf_widgets.metrics.column import Column, ratio, total
from gpuperf_widgets.metrics.totals import SECTOR_BYTES
from gpuperf_widgets.schema import Floats, Mask

#: Sectors or wavefronts are worth a finding when this fraction of them is in excess.
EXCESS = 0.1
#: The hardware's conflict counter also counts arbitration, so it needs a larger fraction.
COUNTED_CONFLICTS = 0.25
#: A warp's widest loads, 16 bytes a thread, need this many sectors. Blackwell's need twice that.
FULL_REQUEST = 16
_WIDER_LOADS = ("10.0", "10.3", "11.0", "12.0", "12.1")
#: Local memory is worth a finding from this fraction of L1's sectors.
LOCAL = 0.2
#: Below this hit rate, in %, a cache mostly misses.
MOSTLY_MISSES = 50.0

SECTORS_PER_WAVEFRONT = 4
_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_{}_op_{}.sum"
_PER_REQUEST = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_{}.ratio"


def _excess(actual: Figure, ideal: Figure) -> Floats:
    return 1 - ratio(ideal.value, actual.value)


def _sectors(facts: Facts, space: str) -> Figure:
    names = [_SECTORS.format(space, op) for op in ("ld", "st")]
    return Figure(" + ".join(names), total(map(facts.table.resolve, names)), "")


def _part_of_l1(facts: Facts, space: str) -> Floats:
    """The fraction of L1TEX's traffic that goes to global or to local memory."""
    shared = facts.counted("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum").value
    others = _sectors(facts, "local" if space == "global" else "global").value
    own = _sectors(facts, space).value
    return ratio(own, own + others + SECTORS_PER_WAVEFRONT * np.nan_to_num(shared))


def _could_matter(facts: Facts, excess: Floats, share: Floats) -> Mask:
    """With no throughput recorded, at least the SMs must have had work."""
    found: Mask = np.isfinite(share) | ~(facts.working * excess < NEGLIGIBLE)
    return found


def _bank_conflicts(facts: Facts) -> Finding:
    actual, ideal = (facts.counted(f"memory_l1_wavefronts_shared{x}") for x in ("", "_ideal"))
    counted = ~(actual.known & ideal.known)
    conflicts, wavefronts = (
        facts.counted(f"l1tex__data_{what}_mem_shared.sum").where(counted)
        for what in ("bank_conflicts_pipe_lsu", "pipe_lsu_wavefronts")
    )
    excess = np.where(counted, ratio(conflicts.value, wavefronts.value), _excess(actual, ideal))
    stage = facts.percent("l1tex__data_pipe_lsu_wavefronts_mem_shared")
    # The data stage serves at most one wavefront a cycle.
    cycles = facts.table.cycles.of("sm", "elapsed").value * facts.launch.sm_count
    busy = np.where(stage.known, stage.value / 100, ratio(actual.or_else(wavefronts).value, cycles))

    def summary(row: int) -> str:
        if counted[row]:
            return (
                "Shared memory probably has bank conflicts: the hardware counted "
                f"{conflicts[row]} in {wavefronts[row]} wavefronts."
            )
        more, times = actual.value[row] - ideal.value[row], 1 / max(1 - excess[row], 1e-9)
        return (
            f"Bank conflicts cost {quantity(more)} excess wavefronts in shared memory, "
            f"which takes {times:.3g} times the ideal number."
        )

    return Finding(
        "bank_conflicts",
        "l1tex_paths",
        (excess >= np.where(counted, COUNTED_CONFLICTS, EXCESS))
        & _could_matter(facts, excess, busy),
        busy * np.minimum(excess, 1),
        summary,
        "Put the threads of a warp on different banks: pad each row of a tile by one element "
        "(tile[32][33]), or swizzle its index.",
        [actual, ideal, conflicts, wavefronts, stage],
        counted,
    )


def _per_request(facts: Facts) -> tuple[Figure, Floats]:
    """The worse of loads and stores, and the least fraction of all their sectors in excess."""
    most = np.where(np.isin(facts.coordinate("cc"), _WIDER_LOADS), 2, 1) * FULL_REQUEST
    worst, wasted, weights = facts.nothing, np.zeros(facts.size), np.zeros(facts.size)
    for op in ("ld", "st"):
        figure, sectors = facts.counted(_PER_REQUEST.format(op)), _SECTORS.format("global", op)
        weight = np.nan_to_num(facts.counted(sectors).value, nan=1.0) * figure.known
        wasted += weight * np.nan_to_num(np.maximum(1 - ratio(most, figure.value), 0))
        weights += weight
        worst = worst.overlaid(figure, figure.known & ~(figure.value <= worst.value))
    return replace(worst, unit=""), ratio(wasted, weights)


def _uncoalesced(facts: Facts) -> tuple[Finding, dict[str, Floats]]:
    """Also return the share of the time that each level spends on the excess."""
    name = "memory_l2_theoretical_sectors_global"
    actual, ideal = facts.counted(name), facts.counted(f"{name}_ideal")
    guessed = ~(actual.known & ideal.known)
    excess, per_request = _excess(actual, ideal), facts.nothing
    if guessed.any():
        per_request, least = _per_request(facts)
        excess = np.where(guessed, least, excess)

    needed = ideal.value + np.nan_to_num(_sectors(facts, "local").value)

    def reaching(sectors: Floats, unknown: Floats | float) -> Floats:
        # The cache above absorbs some of the excess: a level has only what exceeds the ideal.
        beyond = np.clip(1 - ratio(needed, sectors), 0, np.nan_to_num(excess))
        return np.where(np.isnan(beyond), unknown, beyond)

    dram = facts.counted("dram__bytes.sum").value / SECTOR_BYTES
    l2 = facts.counted("lts__t_sectors_srcunit_tex.sum").value
    fractions = {
        "L1TEX": excess * np.nan_to_num(_part_of_l1(facts, "global"), nan=1.0),
        "L2": reaching(l2, excess),
        "DRAM": reaching(dram, 0),
    }
    shares = {unit: facts.unit(unit).value / 100 * part for unit, part in fractions.items()}
    share = np.fmax.reduce(list(shares.values()))
    share = np.where(np.isnan(share), facts.unit("Memory").value / 100 * excess, share)

    def summary(row: int) -> str:
        if guessed[row]:
            return (
                f"Global accesses are not coalesced: a request touches {per_request[row]} sectors, "
                "more than even the widest access needs."
            )
        return (
            f"Global accesses are not coalesced: {100 * excess[row]:.0f} % of the sectors that "
            "they touch are in excess."
        )

    def advice(row: int) -> str:
        text = (
            "Let neighbouring threads touch neighbouring addresses: use a structure of arrays, "
            "make threadIdx.x the fastest index, or stage the data through shared memory."
        )
        if facts.memory_busy[row] < LIMIT:
            return f"{text} It matters only as far as memory is busy, and no cache is at a limit."
        return text

    evidence = [actual, ideal, per_request.where(guessed), facts.unit("L1TEX"), facts.unit("L2")]
    rows = (excess >= EXCESS) & _could_matter(facts, excess, share)
    found = Finding("uncoalesced", "l1tex_paths", rows, share, summary, advice, evidence)
    return found, {unit: np.where(rows, part, 0) for unit, part in shares.items()}


def _local_memory(facts: Facts) -> Finding:
    local, other = _sectors(facts, "local"), _sectors(facts, "global")
    part = ratio(local.value, local.value + other.value)
    registers = Figure("launch__registers_per_thread", Column.of(facts.launch.registers), "")
    in_l1 = _part_of_l1(facts, "local") * facts.unit("L1TEX").value
    share = np.fmax(in_l1, part * facts.unit("L2").value) / 100
    return Finding(
        "local_memory",
        "l1tex_paths",
        (part >= LOCAL) & _could_matter(facts, part, share),
        share,
        lambda i: f"Local memory takes {100 * part[i]:.0f} % of the sectors loaded and stored.",
        "These are register spills, arrays indexed at run time, or a debug build (-G). Check "
        "with -Xptxas -v; allow more registers, or unroll so that indices are constants.",
        [local, other, registers],
    )


def _l1tex(facts: Facts, waste: Floats) -> Finding:
    unit = facts.unit("L1TEX")
    # In a details page, an SM figure equal to Memory's is the only trace of the LSUIN stage.
    by_count = loads_and_stores(facts) & facts.leads(facts.unit("SM"))
    unit = unit.or_else(facts.unit("SM").where(by_count))
    active = facts.while_active(unit)
    rows = (active >= LIMIT) & facts.leads(unit)
    paths = facts.l1tex if rows.any() else None
    stage, hits = facts.busiest_stage(unit) if rows.any() else facts.nothing, facts.nothing
    verdict = look_for = np.full(facts.size, "", object)
    if paths is not None:
        verdict = np.where(stage.known, paths.variables["verdict"].values, "")
        look_for, hits = paths.variables["look_for"].values, facts.metric("l1_hit_rate")

    def summary(row: int) -> str:
        text = f"L1TEX is {limit_words(active[row])}, at {facts.of_peak(unit, row)}"
        if verdict[row] in STAGE:
            return f"{text}, in its {STAGE[verdict[row]].label} stage."
        if verdict[row] == "request_limited":
            return f"{text}, through the number of requests: all stages of the path are level."
        return f"{text}."

    def advice(row: int) -> str:
        if verdict[row] in ("lsu_data", "tex_data") and hits.value[row] < MOSTLY_MISSES:
            return (
                f"Look for {look_for[row]}. Only {hits[row]} of lookups hit, so unless this is "
                "shared memory, the wait is probably further out, in L2 or DRAM."
            )
        if verdict[row] in (*STAGE, "request_limited"):
            return f"Look for {look_for[row]}."
        if by_count[row]:
            return f"Look for {STAGE['lsuin'].look_for}."
        if paths is not None:
            return "No recorded stage accounts for it. Start with coalescing and the access count."
        return f"Find the stage with: {facts.command('l1tex_paths')}"

    share, evidence = remainder(unit.value / 100, waste), [unit, stage, hits, facts.sm_active]
    return Finding("l1tex_bound", "l1tex_paths", rows, share, summary, advice, evidence)


def _l2(facts: Facts, waste: Floats) -> Finding:
    unit, (part, label) = facts.unit("L2"), facts.busiest_part("L2")
    dram = facts.unit("DRAM")
    # Everything that DRAM moves passes through L2, which is then busy but not the cause.
    rows = (unit.value >= LIMIT) & facts.leads(unit) & ~(dram.value >= unit.value)
    hits = facts.metric("l2_hit_rate") if rows.any() else facts.nothing

    def summary(row: int) -> str:
        where = f" ({label[row]})" if label[row] else ""
        return f"L2 is {limit_words(unit.value[row])}, at {unit[row]} of its peak{where}."

    def advice(row: int) -> str:
        if "atomic" in label[row]:
            return "Make fewer global atomics: combine them within the warp or block first."
        return (
            "Send less traffic to L2: reuse data in registers or shared memory, use larger tiles, "
            "and keep accesses coalesced."
        )

    return Finding(
        "l2_bound",
        "speed_of_light",
        rows,
        remainder(unit.value / 100, waste),
        summary,
        advice,
        [unit, part, hits],
    )


def _dram(facts: Facts, waste: Floats) -> Finding:
    unit = facts.unit("DRAM")
    rate = replace(facts.counted("dram__bytes.sum.per_second"), unit="byte/s")

    def summary(row: int) -> str:
        moving = f" ({rate[row]})" if rate.known[row] else ""
        return f"DRAM is {limit_words(unit.value[row])}, at {unit[row]} of its bandwidth{moving}."

    def advice(row: int) -> str:
        text = (
            "Move fewer bytes: fuse with the kernels before and after, use narrower types, or "
            "tile so that data is reused while it is in cache."
        )
        if unit.value[row] >= SATURATED:
            return f"{text} Little else can help this near the peak."
        return f"{text} More loads in flight (wider, or unrolled) may use the remaining bandwidth."

    rows, share = (unit.value >= LIMIT) & facts.leads(unit), remainder(unit.value / 100, waste)
    return Finding("dram_bound", "speed_of_light", rows, share, summary, advice, [unit, rate])


def _some_level(facts: Facts, named: Mask) -> Finding:
    unit = facts.unit("Memory")
    return Finding(
        "memory_bound",
        "speed_of_light",
        (unit.value >= LIMIT) & facts.leads(unit) & ~named,
        unit.value / 100,
        lambda i: f"Memory is {limit_words(unit.value[i])}, at {unit[i]}, in a level not recorded.",
        lambda i: f"Find the level with: {facts.command('l1tex_paths')}",
        [unit],
    )


def rules(facts: Facts) -> Iterator[Finding]:
    """Yield the findings about memory. A cause takes its share of the time from the limit."""
    conflicts, (uncoalesced, waste) = _bank_conflicts(facts), _uncoalesced(facts)
    assert conflicts.share is not None
    waste["L1TEX"] = np.fmax(waste["L1TEX"], np.where(conflicts.rows, conflicts.share, 0))
    levels = [
        rule(facts, waste[unit]) for unit, rule in (("L1TEX", _l1tex), ("L2", _l2), ("DRAM", _dram))
    ]
    yield from (conflicts, uncoalesced, _local_memory(facts), *levels)
    yield _some_level(facts, np.any([level.rows for level in levels], axis=0))
