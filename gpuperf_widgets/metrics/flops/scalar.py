"""Floating-point work outside the tensor cores, and the most that the GPU could have done."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpuperf_widgets.metrics.catalog.gpus import (
    BY_CC,
    FP64_RATIO,
    FULL_FP64_RATIO,
    Fp64,
    capabilities_with,
)
from gpuperf_widgets.metrics.table.column import Column, total
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.schema import LOWER_BOUND, Mask

if TYPE_CHECKING:
    from gpuperf_widgets.metrics.table.table import Table


class Done(NamedTuple):
    """One precision's operations: in all, and per second."""

    amount: Column
    rate: Column


class Work(NamedTuple):
    """One precision's operations: in all, per second, and per second at best."""

    amount: Column
    rate: Column
    peak: Column


@dataclass(frozen=True, eq=False)
class Precision:
    """A precision's instructions, each with the operations that one thread does in it.

    The first instruction is the multiply-add, whose peak is the roof.
    """

    name: str
    operations: dict[str, int]


# FP16 instructions count as working on both halves of a register, as they do in Nsight Compute.
SCALAR = (
    Precision("FP64", {"dfma": 2, "dadd": 1, "dmul": 1}),
    Precision("FP32", {"ffma": 2, "fadd": 1, "fmul": 1, "ffma2": 4, "fadd2": 2, "fmul2": 2}),
    Precision("FP16", {"hfma": 4, "hadd": 2, "hmul": 2}),
)
_INSTRUCTION = re.compile(r"thread_inst_executed_op_([a-z0-9]+)")


def _counter(unit: str, op: str) -> str:
    return f"{unit}__sass_thread_inst_executed_op_{op}_pred_on"


@once_per_table
def sm_clock(table: Table) -> Column:
    """The SMs' clock during each launch, in Hz."""
    others = (table.cycles.clock(unit).estimate() for unit in ("smsp", "gpc"))
    return table.cycles.clock("sm").or_else(table.first(others))


def peak_rate(table: Table, counter: str, clock: Column) -> Column:
    """A counter's recorded peak over the whole GPU, per second."""
    instances = table.cycles.instances(counter.partition("__")[0])
    per_cycle = table.recorded(f"{counter}.sum.peak_sustained").or_else(
        table.recorded(f"{counter}.avg.peak_sustained") * instances
    )
    stated = table.recorded(f"{counter}.sum.peak_sustained_elapsed.per_second")
    return stated.or_else(per_cycle.constant() * clock)


def as_roof(table: Table, column: Column) -> Column:
    """Keep a roof where it means something: failed launches record peaks of zero."""
    return column.where((column.value > 0) & ~table.mixed & ~table.failed)


def known_total(table: Table, terms: Sequence[Column], whole: Mask) -> Column:
    """Add up the terms that each row has. Where they are not `whole`, that is a lower bound."""
    present = [term for term in terms if not term.empty]
    if not present:
        return table.nothing
    zero = Column.of(np.zeros(table.size))
    found = total(replace(term.overlaid(zero, ~term.known), how=term.how) for term in present)
    found = found.overlaid(found.marked(LOWER_BOUND), ~whole)
    return found.where(np.any([term.known for term in present], axis=0))


def scalar_work(table: Table, precision: Precision) -> Work:
    """Return a precision's operations with their roof."""
    return Work(*scalar_done(table, precision), _scalar_peak(table, precision))


@once_per_table
def _recorded_instructions(table: Table) -> set[str]:
    """Name the instructions, such as `ffma`, that a profile has any metric of."""
    return set(_INSTRUCTION.findall(" ".join(table.families)))


@once_per_table
def scalar_done(table: Table, precision: Precision) -> Done:
    """Count a precision's operations from its thread instructions."""
    counts, rates, needed = [], [], []
    for op, factor in precision.operations.items():
        done = _instruction_done(table, op, factor)
        counts.append(done.amount)
        rates.append(done.rate)
        needed.append(_has_instruction(table, op))

    def summed(terms: list[Column]) -> Column:
        lacking = [need & ~term.known for term, need in zip(terms, needed, strict=True)]
        return known_total(table, terms, ~np.any(lacking, axis=0))

    return Done(summed(counts), summed(rates))


def _instruction_done(table: Table, op: str, factor: int) -> Done:
    if op not in _recorded_instructions(table):
        return Done(table.nothing, table.nothing)
    counter = _counter("smsp", op)
    # The details page of some releases prints only this product.
    derived = table.literal(f"derived__{counter}_x{factor}") * sm_clock(table)
    rate = (table[f"{counter}.sum.per_second"] * factor).or_else(table.pace.as_traced(derived))
    return Done(table[f"{counter}.sum"] * factor, rate)


def _has_instruction(table: Table, op: str) -> Mask:
    """Mark the rows whose GPU has an instruction. Only the packed ones (`ffma2`) can be absent."""
    if not op.endswith("2"):
        return np.ones(table.size, bool)
    ccs, name = table.ds["cc"].values, _counter("smsp", op) + ".sum"
    return np.isin(ccs, [cc for cc in set(ccs) & BY_CC.keys() if BY_CC[cc].has(name)])


def _scalar_peak(table: Table, precision: Precision) -> Column:
    """Return the peak in operations per second: as recorded, or estimated from the GPU's family."""
    op, factor = next(iter(precision.operations.items()))
    counter, clock = _counter("sm", op), sm_clock(table)
    recorded = (peak_rate(table, counter, clock) * factor).or_else(
        table.literal(f"derived__{counter}_x{factor}").constant() * clock
    )
    rated = _rated_fma(table, precision) * table.cycles.instances("sm") * clock * factor
    return as_roof(table, recorded).or_else(as_roof(table, rated.estimate()))


def has_narrow_fp64(table: Table) -> Mask:
    """Mark the rows whose GPU has a narrow FP64 unit, by its family or by its own attribute."""
    says_so: Mask = table.literal(FP64_RATIO).value > FULL_FP64_RATIO
    return says_so | _in_families_with(table, Fp64.NARROW)


def _in_families_with(table: Table, fp64: Fp64) -> Mask:
    return np.isin(table.ds["cc"].values, capabilities_with(fp64))


def _may_be_cut_down(table: Table) -> Mask:
    """Mark the rows whose GPU has, or may have, less FP64 than the table lists for its family."""
    cut_down = has_narrow_fp64(table) & ~_in_families_with(table, Fp64.NARROW)
    cannot_tell = _in_families_with(table, Fp64.VARIES) & np.isnan(table.literal(FP64_RATIO).value)
    doubtful: Mask = cut_down | cannot_tell
    return doubtful


def _rated_fma(table: Table, precision: Precision) -> Column:
    """Return the multiply-adds per SM and cycle that the table of GPUs lists for each row."""
    ccs = table.ds["cc"].values
    per_sm = np.full(table.size, np.nan)
    for cc in BY_CC.keys() & set(ccs):
        per_sm[ccs == cc] = BY_CC[cc].fma[SCALAR.index(precision)]
    if precision.name == "FP64":
        per_sm[_may_be_cut_down(table)] = np.nan
    return Column.of(per_sm, f"the chip's {precision.name} multiply-adds per SM and cycle")
