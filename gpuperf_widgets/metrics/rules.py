"""How each kind of metric combines when kernels are grouped."""

import re
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from gpuperf_widgets.metrics.catalog.aliases import modern
from gpuperf_widgets.metrics.catalog.names import (
    BASES,
    COVERED_DURATION,
    FLOPS,
    PROFILED_DURATION,
    parse,
)
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.catalog.ratios import ratio_of
from gpuperf_widgets.metrics.table.cycles import clock_unit
from gpuperf_widgets.metrics.table.pace import is_work_rate
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import APPROXIMATE, EXACT, LOWER_BOUND, UPPER_BOUND

PROFILED = "profiled"
SAMPLING_INTERVAL = "smsp__pcsamp_interval_cycles"
SAMPLING_PASSES = "smsp__pcsamp_aggregated_passes"


class Method(Enum):
    """What becomes of the members' values."""

    SUM = "sum"
    MEAN = "weighted mean"
    POOL = "largest pooled part"
    SAME = "kept where all agree"
    LEAST = "smallest"
    MOST = "largest"
    NONE = "no rule"


class Weight(NamedTuple):
    """What decides how much a member of a group counts.

    `kind` is one of these:

    - `elapsed` or `active`: those cycles of the unit that `of` names;
    - `count`: the counter that `of` names;
    - `duration`: the member's time. If `of` is `PROFILED`, a joined member's time under ncu;
    - `sampling`: the cycles that one program-counter sample stands for;
    - `one`: every member counts the same.
    """

    kind: str = "one"
    of: str = ""


class Rule(NamedTuple):
    """A method, its weight, and the best quality that the result can have."""

    method: Method
    weight: Weight = Weight()
    quality: int = EXACT


_SAME, _SUM, _NONE = Rule(Method.SAME), Rule(Method.SUM), Rule(Method.NONE)

# Metrics with no rollup suffix. First match wins.
_BY_NAME = (
    (f"{PROFILED_DURATION}|{COVERED_DURATION}|{FLOPS}", _SUM),
    (r"profiler__.*|.*__pcsamp_buffer_.*", _NONE),
    (r"(launch|device|numa|nvlink|c2clink)__.*|derived__pct_occupancy.*", _SAME),
    (r"sm(sp)?__maximum_warps_.*", Rule(Method.MEAN, Weight("active", "sm"))),
    (r"smsp__pcsamp_(warps_.*|sample_count)", Rule(Method.SUM, Weight("sampling"), APPROXIMATE)),
    # A group's samples are restated at its finest interval and its most passes.
    (r"smsp__pcsamp_interval(_cycles)?", Rule(Method.LEAST)),
    (SAMPLING_PASSES, Rule(Method.MOST)),
    (r"derived__smsp__.*_x[24]", Rule(Method.MEAN, Weight("elapsed", "smsp"))),
    (r"derived__sm__.*_x[24]", _SAME),
    (r"memory_(l1_|l2_|ideal_|shared_).*|derived__.*_(excessive|spilling_requests)", _SUM),
    (r"(sass__)?(thread_)?inst_executed.*|smsp__branch_targets_threads_divergent", _SUM),
    (r"smsp__sass_inst_executed_memdesc_explicit_(hit|miss)prop.*", _SUM),
)
_BOUNDS = {"max": UPPER_BOUND, "min": LOWER_BOUND}


@lru_cache(maxsize=1 << 16)
def rule_for(name: str) -> Rule:
    """Return a metric's rule. The last suffix decides."""
    parsed = parse(modern(name))
    if ratio := ratio_of(name):
        return Rule(Method.MEAN, Weight("count", ratio.denominator))
    if not parsed.is_hardware:
        return _rule_by_name(parsed.counter)
    last = parsed.sub.rpartition(".")[2]
    if last in ("peak_sustained", "max_rate"):
        return _SAME
    # Combining each launch's busiest or idlest instance gives only a bound, as that instance can
    # differ between launches. A peak is the same for every instance, so it stays exact.
    quality = EXACT if parsed.sub.startswith("peak") else _BOUNDS.get(parsed.rollup, EXACT)
    if last in ("", "peak_sustained_elapsed", "peak_sustained_active"):
        return Rule(Method.SUM, quality=quality)
    if last == "per_second":
        return Rule(
            Method.MEAN, Weight("duration", "" if is_work_rate(name) else PROFILED), quality
        )
    if parsed.basis in BASES and last.startswith(("pct_of_peak", "per_cycle")):
        method = Method.POOL if is_throughput(name) else Method.MEAN
        return Rule(method, Weight(parsed.basis, clock_unit(name)), quality)
    return _NONE


def rule_in(table: Recorded, name: str) -> Rule:
    """Return a metric's rule in a profile. A user's formula has none: its terms have theirs."""
    if (definition := table.definitions.get(name)) is None:
        return rule_for(name)
    return _NONE if definition.formula else _SUM


def _rule_by_name(counter: str) -> Rule:
    for pattern, rule in _BY_NAME:
        if re.fullmatch(pattern, counter):
            return rule
    return _NONE


def is_share_of_peak(name: str) -> bool:
    """Whether a metric is relative to one GPU model's peak."""
    return "pct_of_peak" in modern(name) or name == "sm__maximum_warps_per_active_cycle_pct"
