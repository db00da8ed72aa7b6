"""The other names of a metric: its short key, and its spellings on other chips and on Pascal."""

import re
from functools import lru_cache

from gpuperf_widgets.metrics.catalog.names import DURATION, FLOPS, parse, pct

#: Short keys, and the metrics that they stand for, best first.
KEYS: dict[str, tuple[str, ...]] = {
    "duration": (DURATION,),
    "sm": (pct("sm__throughput"),),
    "memory": (pct("gpu__compute_memory_throughput"),),
    "l1tex": (pct("l1tex__throughput"),),
    "l2": (pct("lts__throughput"),),
    "dram": (pct("gpu__dram_throughput"),),
    # On Ada the counters without `_v2` reach only half of their peak.
    "tensor": (
        pct("sm__pipe_tensor_cycles_active_v2"),
        pct("sm__pipe_tensor_cycles_active"),
        pct("sm__pipe_tensor_op_hmma_cycles_active_v2"),
        pct("sm__pipe_tensor_op_hmma_cycles_active"),
    ),
    "occupancy": (pct("sm__warps_active", "active"),),
    "ipc": ("sm__inst_executed.avg.per_cycle_active",),
    "l1_hit_rate": ("l1tex__t_sector_hit_rate.pct",),
    "l2_hit_rate": ("lts__t_sector_hit_rate.pct",),
    "dram_read_bytes": ("dram__bytes_read.sum",),
    "dram_write_bytes": ("dram__bytes_write.sum",),
    "dram_bytes": ("dram__bytes.sum",),
    "flops": (FLOPS,),
}

#: Pascal's metric names, each with the name that later chips use.
_PASCAL = {
    "gpu__time_duration": DURATION,
    "sm__sol_pct": KEYS["sm"][0],
    "gpu__compute_memory_sol_pct": KEYS["memory"][0],
    "tex__sol_pct": KEYS["l1tex"][0],
    "ltc__sol_pct": KEYS["l2"][0],
    "fbpa__sol_pct": KEYS["dram"][0],
    "gpc__elapsed_cycles_max": "gpc__cycles_elapsed.max",
    "sm__elapsed_cycles_avg": "sm__cycles_elapsed.avg",
    "gpc__frequency": "gpc__cycles_elapsed.avg.per_second",
    "dram__frequency": "dram__cycles_elapsed.avg.per_second",
    "sm__active_warps_avg_per_active_cycle": "sm__warps_active.avg.per_cycle_active",
    "sm__active_warps_avg_per_active_cycle_pct": KEYS["occupancy"][0],
}
_TO_PASCAL = {new: old for old, new in _PASCAL.items()}

#: Interchangeable parts of a counter's name.
_SPELLINGS = (
    ("gpu__dram_throughput", "dram__throughput", "fbpa__throughput", "dramc__throughput"),
    ("dram__read_throughput", "dramc__read_throughput"),
    ("dram__write_throughput", "dramc__write_throughput"),
    ("dram__bytes_read", "dram__bytes_op_read"),
    ("dram__bytes_write", "dram__bytes_op_write"),
    ("dram__sectors_read", "dram__sectors_op_read"),
    ("dram__sectors_write", "dram__sectors_op_write"),
    ("tensor_op_hmma", "tensor_subpipe_hmma"),
    ("tensor_op_imma", "tensor_subpipe_imma"),
    ("tensor_op_dmma", "tensor_subpipe_dmma"),
    ("pipe_fp16", "pipe_fma_type_fp16"),
    ("mem_lg", "mem_lgds"),
    ("stalled_no_instruction", "stalled_no_instructions"),
    ("stalled_gmma", "stalled_warpgroup_arrive"),
    ("lts__t_sector_hit_rate", "lts__average_t_sector_hit_rate"),
)

# Events that an SM counts as the total of its four sub-partitions.
_PER_PARTITION = re.compile(
    r"(sm|smsp)__((sass_)?(thread_)?inst_(executed|issued)(_op_\w+)?|warps_(active|launched))"
)


def modern(name: str) -> str:
    """Return today's name for one of Pascal's, and any other unchanged."""
    return _PASCAL.get(name, name)


@lru_cache(maxsize=1 << 14)
def counter_aliases(counter: str) -> tuple[str, ...]:
    """List a counter's names on all chips, its own first."""
    # With an underscore at each end, a spelling matches only whole words of the name.
    padded = f"_{counter}_"
    found = [counter]
    for group in _SPELLINGS:
        for spelling in group:
            if f"_{spelling}_" in padded:
                found += [padded.replace(f"_{spelling}_", f"_{other}_")[1:-1] for other in group]
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=1 << 16)
def aliases(name: str) -> tuple[str, ...]:
    """List a metric's names on all chips, its own first."""
    parsed = parse(modern(name))
    names = [str(parsed._replace(counter=counter)) for counter in counter_aliases(parsed.counter)]
    on_pascal = [_TO_PASCAL[alias] for alias in names if alias in _TO_PASCAL]
    return tuple(dict.fromkeys([name, *names, *on_pascal]))


def partition_twin(counter: str) -> str | None:
    """Name the `smsp` counter that has the same total as an `sm` counter, or the reverse."""
    match = _PER_PARTITION.fullmatch(counter)
    if not match:
        return None
    other_unit = "smsp" if match[1] == "sm" else "sm"
    return f"{other_unit}__{match[2]}"
