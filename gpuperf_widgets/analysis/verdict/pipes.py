"""Which of the SM's pipes are at a limit."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.analysis.roofline import counts_operations
from gpuperf_widgets.analysis.thresholds import IDLE, LEVEL, LIMIT
from gpuperf_widgets.analysis.verdict.figure import Figure
from gpuperf_widgets.analysis.verdict.limit import Limit
from gpuperf_widgets.analysis.verdict.loads import Loads
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.names import parse, pct
from gpuperf_widgets.metrics.catalog.parts import ROUNDING
from gpuperf_widgets.metrics.flops.scalar import SCALAR, has_narrow_fp64, scalar_work
from gpuperf_widgets.metrics.flops.tensor import tensor_work
from gpuperf_widgets.metrics.table.cycles import PARTITIONS_PER_SM
from gpuperf_widgets.schema import APPROXIMATE, LOWER_BOUND, Mask

#: With no pipe metric, the two stalls that FP64 causes must take this share of warp time, in %.
FP64_STALLS = 50.0
#: From GA10x on, FP32 can take every issue slot, so instruction issue is always at least as busy
#: as the FMA pipe. FP32 still counts as the limit when it falls short by at most this fraction.
FP32_LEVEL = 0.25

#: Blackwell's TC is not among these. It is the matrix units' controller, and also runs copies.
_TENSOR = tuple(parse(name).counter for name in KEYS["tensor"])
_ISSUE = ("sm__issue_active", "sm__inst_issued", "sm__inst_executed")
_FMA = ("sm__pipe_fma_cycles_active", "sm__inst_executed_pipe_fma", "smsp__inst_executed_pipe_fma")
_FP64 = ("sm__pipe_fp64_cycles_active", "sm__inst_executed_pipe_fp64")
_FP64_OF_PARTITION = "smsp__inst_executed_pipe_fp64"
#: Pieces of the names of SM parts whose load no FP64, tensor or issue limit accounts for.
_INDEPENDENT_PARTS = ("_alu", "_xu", "fmaheavy", "_adu", "idc__", "_cbu")


class Pipe(NamedTuple):
    """A pipe's use over elapsed and over active cycles."""

    elapsed: Figure
    active: Figure

    @property
    def level(self) -> Figure:
        """How busy the pipe is: over active cycles where those are known."""
        return self.active.or_else(self.elapsed)

    @property
    def overall(self) -> Figure:
        """How busy the pipe is: over elapsed cycles where those are known."""
        return self.elapsed.or_else(self.active)


class Pipes:
    """The use of the pipes that have a finding of their own, and the SM's `limits`."""

    def __init__(self, loads: Loads) -> None:
        self._loads = loads
        self.narrow_fp64 = has_narrow_fp64(loads.table)
        self.fp32 = self._or_from_operations(self._pipe(*_FMA), "FP32")
        self.fp64 = self._or_from_operations(self._fp64(), "FP64")
        self.tensor = self._or_from_operations(self._pipe(*_TENSOR), "tensor")
        self.issue = self._pipe(*_ISSUE)

    def _pipe(self, *counters: str) -> Pipe:
        loads = self._loads
        return Pipe(loads.percent(*counters), loads.percent(*counters, basis="active"))

    def _fp64(self) -> Pipe:
        """Return the use of the FP64 pipe, from the SM's counters or else from a sub-partition's.

        A sub-partition sees only its own share of a narrow unit, so its figure is multiplied up.
        """
        whole = self._pipe(*_FP64)
        if self._loads.table.complete(whole.level.column):
            return whole
        found = []
        for figure, basis in zip(whole, ("elapsed", "active"), strict=True):
            own = self._loads.percent(_FP64_OF_PARTITION, basis=basis)
            shared = (own.column * PARTITIONS_PER_SM).marked(APPROXIMATE)
            name = f"{PARTITIONS_PER_SM} × {pct(_FP64_OF_PARTITION, basis)}"
            found.append(figure.or_else(own.overlaid(Figure(name, shared), self.narrow_fp64)))
        return Pipe(*found)

    def _or_from_operations(self, pipe: Pipe, precision: str) -> Pipe:
        """Where a pipe was not measured, use the roofline's share of that precision's peak.

        The pipe is at least that busy, since an addition takes as long as a multiply-add.
        """
        table = self._loads.table
        if table.complete(pipe.level.column) or not counts_operations(table):
            return pipe
        scalar = next((known for known in SCALAR if known.name == precision), None)
        work = scalar_work(table, scalar) if scalar else tensor_work(table)[0]
        share = (work.rate / work.peak * 100).marked(LOWER_BOUND).where(~pipe.level.known)
        counted = Figure(f"{precision} operations per second, of their peak", share)
        return pipe._replace(elapsed=pipe.elapsed.or_else(counted))

    def _limit(self, code: str, part: str, pipe: Pipe, level: float = LEVEL) -> Limit:
        load = pipe.level.value
        rows = (load >= LIMIT) & self._loads.leads(pipe.overall, level)
        return Limit(code, "SM", rows, pipe.overall, load, part)

    @cached_property
    def fp64_stalls(self) -> tuple[Figure, Figure]:
        """`tex_throttle` and `short_scoreboard`, in the rows in which FP64 may well cause them."""
        loads, level = self._loads, self.fp64.level
        sm_is_busy = loads.while_active(loads.unit("SM")) >= LIMIT
        suspect = self.narrow_fp64 & np.where(level.known, level.value >= LIMIT, sm_is_busy)
        if not suspect.any():
            return loads.nothing, loads.nothing
        throttle, scoreboard = loads.stall("tex_throttle"), loads.stall("short_scoreboard")
        blamed = suspect & (np.nansum([throttle.value, scoreboard.value], axis=0) >= FP64_STALLS)
        return throttle.where(blamed), scoreboard.where(blamed)

    def _fp64_limit(self) -> Limit:
        loads, measured = self._loads, self._limit("fp64_bound", "FP64 pipe", self.fp64)
        # With no pipe metric, FP64 is deduced from warps that stall on the texture queue while
        # L1TEX is idle: texture requests cannot be what fills that queue.
        sm, l1tex = loads.unit("SM"), loads.unit("L1TEX").or_else(loads.unit("Memory"))
        throttle, _ = self.fp64_stalls
        deduced = ~self.fp64.level.known & (throttle.value >= IDLE) & (l1tex.value < IDLE)
        figure = measured.figure.overlaid(sm, deduced)
        load = np.where(deduced, loads.while_active(sm), measured.load)
        rows = measured.rows | deduced
        return Limit(measured.code, "SM", rows, figure, load, measured.part, deduced)

    @cached_property
    def loads_and_stores(self) -> Mask:
        """Rows whose SM figure counts load and store instructions, which is L1TEX's work."""
        loads = self._loads
        lsu = loads.percent("sm__inst_executed_pipe_lsu").value
        # Where that pipe was not recorded, an SM figure equal to the Memory figure gives it away.
        lsu = np.where(np.isnan(lsu), loads.unit("Memory").value, lsu)
        found: Mask = np.abs(lsu - loads.unit("SM").value) <= ROUNDING
        return found

    def _other_limit(self, fp32: Mask, named: list[Limit]) -> Limit:
        """Find a busy SM whose limit is none of the pipes that have a finding of their own."""
        loads = self._loads
        sm, (part, _) = loads.contender("SM"), loads.busiest_part("SM")
        # Another limit usually explains the busiest part too: FP64 and tensor work also fill a
        # shared pipe. An independent part counts all the same, unless FP32 is the limit.
        explained = np.any([limit.rows for limit in named], axis=0)
        independent = np.isin(part.name, list(filter(_is_independent, set(part.name))))
        load = loads.while_active(sm)
        rows = (load >= LIMIT) & loads.leads(sm) & ~self.loads_and_stores
        return Limit("sm_bound", "SM", rows & (~explained | (independent & ~fp32)), sm, load)

    def limits(self) -> list[Limit]:
        """Return the SM's limits. Of two that are equally busy, the first says more."""
        fp32 = self._limit("fp32_bound", "FP32 arithmetic", self.fp32, FP32_LEVEL)
        # From GA10x on, FP16 runs on this pipe too. Such a kernel must not be advised to use FP16.
        is_fp16 = self._pipe("sm__inst_executed_pipe_fp16").level.value >= fp32.load
        fp32 = fp32.where(~is_fp16)
        named = [
            self._limit("tensor_bound", "Tensor pipe", self.tensor),
            self._fp64_limit(),
            fp32,
            self._limit("issue_bound", "Instruction issue", self.issue).where(~fp32.rows),
        ]
        return [*named, self._other_limit(fp32.rows, named)]


def _is_independent(part: str) -> bool:
    return any(piece in part for piece in _INDEPENDENT_PARTS)
