"""What can be counted at an instruction, and which of a launch's metrics give it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuperf_widgets.analysis.warp_stalls import FAMILIES
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.gpus import WARP_SIZE
from gpuperf_widgets.metrics.catalog.stall_reasons import QUEUE_FULL, SAME_AS, reason_of
from gpuperf_widgets.metrics.code import BY_ADDRESS, SAMPLER_SETTINGS, Counts, Module
from gpuperf_widgets.schema import Floats


class Measure(NamedTuple):
    """A column's heading, its name within a sentence, and how it is worked out.

    Each of `sums` maps metrics to their factors. The later ones are older releases' spellings.
    """

    label: str
    noun: str
    sums: tuple[dict[str, int], ...] = ()


FP64 = "fp64_instructions"
MEASURES = {
    "samples": Measure("Stall samples", "stall samples", ({"smsp__pcsamp_sample_count": 1},)),
    "instructions": Measure("Instructions", "instructions executed", ({"inst_executed": 1},)),
    "excess_sectors": Measure(
        "Excess sectors",
        "excess sectors of global memory",
        (
            {
                "memory_l2_theoretical_sectors_global": 1,
                "memory_l2_theoretical_sectors_global_ideal": -1,
            },
            {"memory_l2_sectors_global": 1, "memory_l2_sectors_global_ideal": -1},
            {"memory_l2_transactions_global": 1, "memory_ideal_l2_transactions_global": -1},
        ),
    ),
    "excess_wavefronts": Measure(
        "Excess wavefronts",
        "excess wavefronts of shared memory",
        (
            {"memory_l1_wavefronts_shared": 1, "memory_l1_wavefronts_shared_ideal": -1},
            {"memory_shared_transactions": 1, "memory_ideal_shared_transactions": -1},
        ),
    ),
    "local_sectors": Measure(
        "Local sectors",
        "sectors of local memory",
        (
            {"memory_l2_theoretical_sectors_local": 1},
            {"memory_l2_sectors_local": 1},
            {"memory_l2_transactions_local": 1},
        ),
    ),
    "idle_threads": Measure(
        "Idle threads",
        "threads that sit an instruction out",
        (
            {"inst_executed": WARP_SIZE, "thread_inst_executed": -1},
            {"inst_executed": WARP_SIZE, "thread_inst_executed_true": -1},
        ),
    ),
    FP64: Measure("FP64 instructions", "FP64 instructions"),
}

_STALLED = FAMILIES["sampled"].format("")
_PER_OPCODE = "sass__inst_executed_per_opcode"
#: The opcodes of FP64 arithmetic, with the numbers that encode them.
_FP64_OPERATIONS = {"DMUL": 0x28, "DADD": 0x29, "DSETP": 0x2A, "DFMA": 0x2B}
#: Counts by address and by opcode come from different passes, which may differ by this fraction.
_BETWEEN_PASSES = 0.01

_USES = "A warp waits at the instruction that uses a result, not at the one that asked for it."
_AFTER = "A warp that waits at a {} is seen at an instruction after it."
#: The columns whose cause lies before the instruction at which they are counted.
CAUSED_EARLIER = {
    **dict.fromkeys(("long_scoreboard", "short_scoreboard", "wait", "gmma"), _USES),
    "barrier": _AFTER.format("barrier"),
    "membar": _AFTER.format("fence"),
    "branch_resolving": _AFTER.format("branch"),
    "sleeping": _AFTER.format("sleep"),
    "drain": "A warp waits at its exit for stores that it made earlier.",
    "idle_threads": "Threads are idle after the branch that parted them, and not at it.",
}
#: What to keep in mind about the line at which a column is counted.
CAVEATS = CAUSED_EARLIER | dict.fromkeys(
    QUEUE_FULL, "A warp waits wherever it next needs the queue, which other lines may have filled."
)


def measure_of(column: str) -> Measure:
    """Describe one of `MEASURES`, or the samples of a stall reason."""
    label = reason_of(column).label
    return MEASURES.get(column) or Measure(label, f"{label} samples")


@lru_cache(maxsize=256)
def _reason_in(name: str) -> str:
    """Return the stall reason whose samples a metric counts, or else an empty text."""
    if not (name.startswith(_STALLED) and BY_ADDRESS.fullmatch(name)):
        return ""
    reason = name.removeprefix(_STALLED)
    return SAME_AS.get(reason, reason)


def metrics_for(names: Collection[str], only: str | None) -> list[str]:
    """Pick the metrics that one column needs, or that all of them need."""
    columns = list(MEASURES) if only is None else [only]
    needed = set(SAMPLER_SETTINGS)
    if FP64 in columns:
        needed |= {_PER_OPCODE, "inst_executed"}
    for column in columns:
        needed.update(*measure_of(column).sums)
    stalls = [name for name in names if _reason_in(name)]
    needed.update(name for name in stalls if only in (None, "samples", _reason_in(name)))
    return [name for name in names if name in needed]


def by_address(counts: Mapping[str, Counts]) -> tuple[NDArray[np.uint64], dict[str, Floats]]:
    """Join one launch's metrics, each of which has its own list of addresses, into columns."""
    usable = {name: one for name, one in counts.items() if _is_by_address(name, one)}
    keys = [np.zeros(0, np.uint64), *(one.keys for one in usable.values())]
    addresses = np.unique(np.concatenate(keys))
    spread = {
        name: np.bincount(addresses.searchsorted(one.keys), one.values, len(addresses))
        for name, one in usable.items()
    }
    columns: dict[str, Any] = {
        _reason_in(name): spread[name] for name in spread if _reason_in(name)
    }
    if columns:
        columns["samples"] = sum(columns.values())  # old releases give no count by address
    for column, measure in MEASURES.items():
        if terms := next((terms for terms in measure.sums if terms.keys() <= spread.keys()), None):
            columns[column] = sum(spread[name] * factor for name, factor in terms.items())
    return addresses, columns


def _is_by_address(name: str, counts: Counts) -> bool:
    """A total that is not broken down says nothing of any address, unless it is zero.

    Nor does a collection that failed, which can keep its addresses with values that are no counts.
    """
    is_spread = (len(counts.keys) > 0 or counts.total == 0) and np.isfinite(counts.values).all()
    return bool(BY_ADDRESS.fullmatch(name) and counts.keys.dtype == np.uint64 and is_spread)


def fp64_total(counts: Mapping[str, Counts]) -> float:
    """Return how many FP64 instructions a launch executed, or NaN if it has no opcodes."""
    opcodes = counts.get(_PER_OPCODE)
    if opcodes is None or opcodes.keys.dtype != object:
        return math.nan
    return float(opcodes.values[np.isin(opcodes.keys, list(_FP64_OPERATIONS))].sum())


def fp64_by_address(
    addresses: list[int], executed: Floats | None, modules: tuple[Module, ...], total: float
) -> Floats | None:
    """Return the FP64 instructions among those `executed` at each address, if that is known.

    A report has no opcodes by address, so they are read from the code. NVIDIA does not publish
    the encoding, so the result counts only if it adds up to the report's own `total`.
    """
    if math.isnan(total) or executed is None:
        return None
    operations: dict[int, int] = {}
    for module in modules if total else ():
        try:
            operations |= module.operations(addresses)
        except ProfileError:
            return None
    is_fp64 = [operations.get(address, 0) in _FP64_OPERATIONS.values() for address in addresses]
    found = np.where(is_fp64, executed, 0.0)
    return found if math.isclose(found.sum(), total, rel_tol=_BETWEEN_PASSES) else None
