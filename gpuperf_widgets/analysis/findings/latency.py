"""Rules for rows in which no unit is busy: what warps wait for, and why there are too few."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.findings.finding import NEGLIGIBLE, Finding, remainder
from gpuperf_widgets.analysis.findings.grid import small_grid
from gpuperf_widgets.analysis.occupancy import LIMITS, RESOURCE_LABELS, THEORETICAL, binding_words
from gpuperf_widgets.analysis.results import Texts
from gpuperf_widgets.analysis.thresholds import IDLE, TENSOR_IN_USE
from gpuperf_widgets.analysis.verdict.figure import Figure
from gpuperf_widgets.analysis.verdict.record import State
from gpuperf_widgets.analysis.verdict.wording import busiest_verb
from gpuperf_widgets.metrics.catalog.categories import Category
from gpuperf_widgets.metrics.catalog.stall_reasons import QUEUE_FULL
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.schema import Floats, Mask, Tool, objects

#: Occupancy is low up to this, in %.
LOW = 50.0
#: Achieved occupancy falls short below this fraction of the theoretical.
SHORTFALL = 0.6
#: A stall is named from this share of warp time, in %.
DOMINANT = 20.0
#: It is a finding by itself from this share.
ALONE = 50.0


class _Wait(NamedTuple):
    """What stalled warps are doing, and what to do about it."""

    activity: str
    advice: str


_WAITS = {
    "long_scoreboard": _Wait(
        "waiting for global or local memory",
        "Put more loads in flight before their results are used: unroll, widen them, or prefetch. "
        "Shorten chains of dependent loads, and reuse data in shared memory.",
    ),
    "short_scoreboard": _Wait(
        "waiting for shared memory, constants, shuffles, special functions or dynamic branches",
        "Keep hot values in registers, and put independent work between such an instruction and "
        "its use. On a GeForce-class chip, check for FP64 too.",
    ),
    "wait": _Wait(
        "waiting for the result of the instruction before",
        "Interleave independent work: unroll, and keep several accumulators. A debug build (-G) "
        "looks like this too.",
    ),
    "barrier": _Wait(
        "waiting at barriers",
        "Even out the work before each __syncthreads(), use fewer of them, or use smaller "
        "blocks, so that others run while one waits.",
    ),
    "membar": _Wait(
        "waiting at memory fences", "Use fewer fences, at the narrowest scope that is correct."
    ),
    "lg_throttle": _Wait(
        "waiting for room in the queue of global and local accesses",
        "Make fewer, wider and better coalesced accesses. More warps will not help.",
    ),
    "mio_throttle": _Wait(
        "waiting for room in the queue for shared memory and special functions",
        "Make fewer and wider shared-memory accesses. More warps will not help.",
    ),
    "tex_throttle": _Wait(
        "waiting for room in the texture queue",
        "Make fewer texture requests or, on a GeForce-class chip, use less FP64, which fills the "
        "same queue.",
    ),
    "math_pipe_throttle": _Wait(
        "waiting for an arithmetic pipe",
        "The pipe is used in bursts: overlap the arithmetic phases with the memory phases.",
    ),
    "imc_miss": _Wait(
        "waiting for constants and kernel arguments",
        "Each warp pays this when it starts: give threads more work each.",
    ),
    "no_instruction": _Wait(
        "waiting for instructions to be fetched",
        "Give threads more work if the kernel is short, or unroll and inline less if it is large.",
    ),
    "branch_resolving": _Wait(
        "waiting for branch targets", "Unroll loops, and use fewer branches."
    ),
    "drain": _Wait(
        "waiting for their last stores", "Coalesce the stores, and spread them over the kernel."
    ),
    "sleeping": _Wait("asleep", "Find what they are waiting for, and shorten the sleeps."),
    "gmma": _Wait(
        "waiting for warpgroup matrix instructions", "Keep more of them in flight before waiting."
    ),
}

#: How to fit more warps on an SM, by the resource that runs out.
_MORE_WARPS = {
    "registers": "Use fewer registers per thread (__launch_bounds__, -maxrregcount), and watch "
    "for spills.",
    "shared_memory": "Use less shared memory per block, or share it among more threads.",
    "blocks": "Use larger blocks: these are too small to fill an SM.",
    "warps": "Choose a block size that divides the SM's warp slots, such as 128 or 256.",
    "barriers": "Use fewer named barriers per block.",
    "clusters": "Use smaller clusters, or blocks of which several fit an SM.",
    "attributes": "Pass fewer attributes between shader stages, or pack them. Too little work in "
    "flight looks the same.",
    "pixel_order": "Even out the running time of neighbouring pixels.",
    "blocks_or_shared_memory": "Use larger blocks if they are of a warp or two, else less shared "
    "memory. Too little work in flight looks the same.",
}


def _at_stake(facts: Facts, state: State) -> Floats:
    """The time spent waiting, but enough for the finding to be listed where it is the verdict."""
    is_verdict = facts.verdicts.state == state
    return np.where(is_verdict, np.maximum(facts.waiting, NEGLIGIBLE), facts.waiting)


def _worst_stall(facts: Facts, rows: Mask) -> tuple[Figure, Texts]:
    """Return `facts.worst_stall`, but spare the work if no row needs it."""
    return facts.worst_stall if rows.any() else (facts.nothing, np.full(facts.size, "", object))


def _latency(facts: Facts, rows: Mask) -> Finding:
    stall, reason = _worst_stall(facts, rows)
    named, top = stall.value >= DOMINANT, facts.top
    # A thin grid is why its warps wait, and has its own finding. Only a stall would add to that.
    explained = facts.verdicts.thin & np.isfinite(facts.launch.grid)
    explained &= facts.verdicts.state == State.TOO_LITTLE_WORK

    def summary(row: int) -> str:
        verdict = facts.verdicts[row]
        is_verdict = verdict.state == State.LATENCY
        text = "Latency is the limit" if is_verdict else "While SMs have work, they mostly wait"
        if top.value[row] < IDLE:
            text += f": no unit reaches {IDLE:.0f} % of its peak"
        else:
            text += f": the busiest unit {busiest_verb(verdict)} {verdict.unit}, at {top[row]}"
        if named[row] and reason[row] in _WAITS:
            activity = _WAITS[reason[row]].activity
            return f"{text}, and warps spend {stall[row]} of their time {activity}."
        return f"{text}."

    def advice(row: int) -> str:
        if named[row] and reason[row] in _WAITS:
            return _WAITS[reason[row]].advice
        text = "Give the schedulers more independent work: more warps, or more for each thread."
        if stall.known[row] or facts.residency.traced:
            return text
        return f"{text} See what warps wait for with: {facts.command('warp_stalls')}"

    evidence = [facts.unit("SM"), top.where(top.value > facts.unit("SM").value), stall]
    share = _at_stake(facts, State.LATENCY)
    if (rows & named & explained).any() and (cause := small_grid(facts)).share is not None:
        share = remainder(share, np.where(explained & cause.rows, cause.share, 0))
    return Finding(
        "latency_bound",
        "warp_stalls",
        rows & (named | ~explained),
        share,
        summary,
        advice,
        evidence,
        located_by=lambda i: reason[i] if named[i] else "",
    )


def _stall_alone(facts: Facts) -> Finding:
    """Report the largest stall where no throughputs were recorded to judge it by."""
    rows = ~facts.all_units_known & ~facts.verdicts.any_limit
    stall, reason = _worst_stall(facts, rows)
    return Finding(
        "dominant_stall",
        "warp_stalls",
        rows & (stall.value >= ALONE) & np.isin(reason, list(_WAITS)),
        np.full(facts.size, np.nan),
        lambda i: f"Warps spend {stall[i]} of their time {_WAITS[reason[i]].activity}.",
        lambda i: (
            f"{_WAITS[reason[i]].advice} It matters only if no unit is near its peak, which was "
            f"not recorded. Check with: {facts.command('speed_of_light')}"
        ),
        [stall],
        located_by=lambda i: reason[i],
    )


def _mixed_limits(facts: Facts, rows: Mask) -> Finding:
    return Finding(
        "no_common_limit",
        "speed_of_light",
        rows,
        _at_stake(facts, State.MIXED),
        lambda i: (
            f"Over its {facts.launches[i]:,.0f} launches the busiest unit is at {facts.top[i]} of "
            "its peak: they wait, or are limited by different units."
        ),
        "Diagnose the launches themselves. If some fill the SM and others memory, fusing or "
        "overlapping them uses both at once.",
        [facts.unit("SM"), facts.unit("Memory")],
    )


def _is_library_matrix_kernel(facts: Facts) -> Mask:
    """Mark PyTorch's matrix kernels, which trade warps for larger tiles on purpose."""
    tiled = (Category.MATMUL, Category.CONVOLUTION, Category.ATTENTION)
    is_torch: Mask = facts.coordinate("tool") == Tool.TORCH
    return is_torch & np.isin(facts.coordinate("category"), tiled)


def _low_occupancy(facts: Facts, waiting: Mask) -> Finding:
    """Find too few warps, in any of three ways.

    A resource has `capped` the theoretical occupancy; or a `traced` row, which has no theoretical
    figure, fills few slots; or the achieved occupancy falls `short` of the theoretical.
    """
    residency = facts.residency
    achieved = Figure(facts.table.full_name("occupancy"), residency.achieved)
    theoretical, waves = Figure(THEORETICAL, residency.theoretical), residency.waves.value
    limiter, basis = residency.limiter
    # In a grid of less than one wave, more room on the SMs would stay empty.
    capped = (theoretical.value <= LOW) & ~(waves < 1) & np.isin(limiter, list(_MORE_WARPS))
    traced = (basis != "") & ~theoretical.known & (achieved.value <= LOW)
    short = (achieved.value < np.minimum(SHORTFALL * theoretical.value, LOW)) & (waves >= 1)
    # With no throughput recorded, a low ceiling is worth knowing but may not matter.
    unsure = capped & (theoretical.value < LOW) & ~facts.all_units_known
    unsure &= ~facts.verdicts.any_limit & ~_is_library_matrix_kernel(facts)
    rows = (waiting & (capped | short | traced)) | unsure
    stall, reason = _worst_stall(facts, rows)
    rows &= ~(np.isin(reason, QUEUE_FULL) & (stall.value >= DOMINANT))
    tensor = facts.metric("tensor").value if rows.any() else facts.nothing.value
    names = objects(LIMITS.get(name, f"blocks per SM by {name}") for name in limiter)
    limit = Figure(names, Column.of(residency.blocks), "").where(capped & (limiter != "clusters"))

    def summary(row: int) -> str:
        if traced[row]:
            resource = RESOURCE_LABELS.get(limiter[row], "")
            how = "probably for lack of" if basis[row] == "deduced" else "for lack of"
            return f"Warps fill only {achieved[row]} of active SMs' slots, {how} {resource}."
        if short[row]:
            return f"Occupancy is {achieved[row]}, though the SMs have room for {theoretical[row]}."
        resources = binding_words(limiter[row], objects(residency.limits)[residency.binding[row]])
        got = f" ({achieved[row]} achieved)" if achieved.known[row] else ""
        return f"Occupancy is held to {theoretical[row]} by {resources}{got}."

    def advice(row: int) -> str:
        if short[row]:
            return (
                "Warps of a block finish at different times, or blocks end as fast as they can be "
                "launched. Even out the work between warps, or give each block more."
            )
        text = _MORE_WARPS[limiter[row]]
        if limiter[row] == "shared_memory" and residency.carveout_binds[row]:
            text = "Raise the shared-memory carve-out: the SM has more than is configured."
        if tensor[row] >= TENSOR_IN_USE:
            return f"{text} Matrix kernels often trade warps for larger tiles on purpose."
        return f"{text} It matters only if no unit is near its peak." if unsure[row] else text

    share = facts.waiting * (1 - achieved.or_else(theoretical).value / 100)
    return Finding(
        "low_occupancy",
        "occupancy",
        rows,
        np.where(unsure, np.nan, share),
        summary,
        advice,
        [achieved, theoretical, limit],
        estimated=traced & (basis == "deduced"),
    )


def rules(facts: Facts) -> Iterator[Finding]:
    """Yield the findings about waiting."""
    verdicts = facts.verdicts
    waiting = verdicts.nothing_busy & ~verdicts.kernels_differ
    yield _latency(facts, waiting)
    yield _mixed_limits(facts, verdicts.state == State.MIXED)
    yield _stall_alone(facts)
    yield _low_occupancy(facts, waiting)
