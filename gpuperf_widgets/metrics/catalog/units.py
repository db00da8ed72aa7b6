"""Units. A report stores no unit for a metric, so its base unit is worked out from its name."""

import re
from functools import lru_cache

from gpuperf_widgets.metrics.catalog.names import FLOPS, parse

#: The units in which times are shown, largest first, each with its length in ns.
TIME_UNITS = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1.0, "ns"))

# Each table pairs a pattern with a unit, and its first match wins. This one is for names with no
# rollup suffix.
_WHOLE_NAMES = (
    (r"(device|numa|nvlink|c2clink)__.*", ""),
    (r"(gpu__time|profiled|covered)_duration|profiler__pmsampler_interval_time", "ns"),
    (FLOPS, "FLOP"),
    (r"(gpc|dram)__frequency", "hz"),
    (r"gpc__elapsed_cycles_max|sm__elapsed_cycles_avg|.*_interval_cycles", "cycle"),
    (r"derived__pct_occupancy_per_register_count", "%/register"),
    (r"derived__pct_occupancy_per_shared_mem_size", "%/byte"),
    (r"derived__pct_occupancy_per_block_size|.*_pct", "%"),
    (r"launch__registers_per_thread.*", "register/thread"),
    (r"launch__shared_mem_per_block.*", "byte/block"),
    (r"launch__(shared_mem_config|persisting_l2_cache)_size|.*_bytes", "byte"),
    (r"launch__(block_dim_.|occupancy_limit_.*|cluster_max_potential_size)", "block"),
    (r"launch__cluster_max_active", "cluster"),
    (r"launch__sm_count", "SM"),
    (r"launch__thread_count|derived__(derivative_)?avg_thread_.*", "thread"),
    (r"profiler__replayer_passes.*|smsp__pcsamp_aggregated_passes", "pass"),
    (r".*_(dropped|merged)_samples|.*_samples_data_dropped", "sample"),
    # Samples of warps, like the other reasons, but ncu labels these two so.
    (r"smsp__pcsamp_warps_issue_stalled_branch_resolving.*|smsp__branch_targets_.*", "branches"),
    (r"smsp__pcsamp_warps_issue_stalled_no_instructions.*", "inst"),
    (r".*_warps_avg_per_active_cycle|smsp__pcsamp_warps_.*", "warp"),
    (r"derived__memory_l2_.*_excessive", "sector"),
    (r"memory_l(1_(tag_requests|wavefronts)|2_theoretical_sectors)_.*", "sectors"),
    (r"memory_(ideal_.*|l2_(sectors|transactions)_.*|shared_transactions)", "byte"),
    (r".*_per_opcode.*|.*_evict_type", ""),
    (r".*inst_executed.*", "inst"),
)
# Names that end in `.ratio` or `.max_rate`.
_RATIOS = (
    (r".*bytes_per_sector.*", "byte/sector"),
    (r".*sectors_per_request.*", "sector"),
    (r".*warp_latency_per_inst_issued|.*warps_active_per_inst_executed", "cycle"),
    (r".*warp_latency_issue_stalled_.*", "inst/warp"),
    (r".*_per_issue_active", "inst"),
)
# What a counter counts.
_COUNTERS = (
    (r"gpu__time_.*", "ns"),
    (r"derived__l1tex__.*|gcc__xbar2gcc_sectors.*", ""),
    (r".*(wavefronts|bank_conflicts|l1tex_+t_requests|ops_path_tensor).*", ""),
    (r".*bytes.*", "byte"),
    (r".*sectors.*", "sector"),
    (r".*(cycles|writeback_active|sm__[di]cc_requests).*", "cycle"),
    (r".*requests.*", "request"),
    (r".*inst_(executed|issued).*", "inst"),
    (r".*branch_targets.*", "branches"),
    (r".*__threads_.*", "thread"),
    (r".*__warps_.*", "warp"),
    (r".*ctas.*", "block"),
)
# Counters that add a level up every cycle, so that dividing by cycles gives the level back.
_LEVELS = re.compile(r".*__(warps_(in)?(active|eligible)|ctas_active|ctas_launched_realtime).*")


def time_unit(ns: float) -> tuple[float, str]:
    """Return the largest unit that a time fills at least once: its length in ns, and its name."""
    for length, name in TIME_UNITS:
        if abs(ns) >= length:
            return length, name
    return TIME_UNITS[-1]


@lru_cache(maxsize=1 << 12)
def _first(table: tuple[tuple[str, str], ...], counter: str) -> str:
    return next((unit for pattern, unit in table if re.fullmatch(pattern, counter)), "")


@lru_cache(maxsize=1 << 16)
def unit_of(name: str) -> str:
    """Return a metric's base unit, as `ncu --print-units base` spells it."""
    _, counter, rollup, sub = parse(name)
    if len(counter) > 512:
        return ""
    if sub == "pct" or sub.startswith("pct_of_peak"):
        return "%"
    if sub in ("ratio", "max_rate"):
        return _first(_RATIOS, counter)
    if not rollup:
        return _first(_WHOLE_NAMES, counter) or ("" if sub else _raw_counter_unit(counter))
    base = _first(_COUNTERS, counter)
    if sub.endswith("per_second"):
        if "ops_path_tensor" in counter or counter.startswith("derived__l1tex"):
            return ""
        return "hz" if base == "cycle" else f"{base or 1}/s"
    if sub == "peak_sustained" or sub.startswith("per_cycle"):
        if _LEVELS.fullmatch(counter):
            return base
        return "" if base in ("", "cycle") else f"{base}/cycle"
    return base


def _raw_counter_unit(counter: str) -> str:
    """The unit of a bare hardware counter, as Counters name them."""
    raw = re.fullmatch(r"(?!derived)\w+__\w+(?<!_type)", counter)
    return _first(_COUNTERS, counter) if raw and parse(f"{counter}.sum").is_hardware else ""
