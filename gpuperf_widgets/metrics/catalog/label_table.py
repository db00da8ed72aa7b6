"""Which metric each label of the details page stands for, from release 2019 to 2026."""

from collections.abc import Iterator

from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.names import DURATION, pct

SPEED_OF_LIGHT = "GPU Speed Of Light"
ROOFLINE = "Roofline"
COMPUTE = "Compute Workload Analysis"
MEMORY = "Memory Workload Analysis"
DISTRIBUTION = "GPU and Memory Workload Distribution"
WARP_STATES = "Warp State Statistics"
SOURCE = "Source Counters"

_UNIT_PREFIXES = {"L1": "l1tex", "L2": "lts", "MC Channel": "mcc"}

# A row is a metric's name followed by its labels. Older labels come last.
_Row = tuple[str, ...]
_Rows = tuple[_Row, ...]

_DRAM_CLOCK = ("dram__cycles_elapsed.avg.per_second", "DRAM Frequency", "Memory Frequency")
_ELAPSED = ("gpc__cycles_elapsed.max", "Elapsed Cycles")
_WAVES = ("launch__waves_per_multiprocessor", "Waves Per SM")
_ISSUE_RATE = ("smsp__issue_active.avg.per_cycle_active", "Issued Warp Per Scheduler")
_EXECUTED = ("smsp__inst_executed.sum", "Executed Instructions")
_SOURCE_EXECUTED = ("inst_executed", "Instructions Executed")
_WARP_LIMITS: _Rows = (
    ("smsp__maximum_warps_avg_per_active_cycle", "Theoretical Warps Per Scheduler"),
    ("smsp__warps_active.avg.peak_sustained", "GPU Maximum Warps Per Scheduler"),
)
_CONFIGURATION: _Rows = (
    ("launch__block_size", "Block Size"),
    ("launch__cluster_size", "Cluster Size"),
    ("launch__registers_per_thread", "Registers Per Thread"),
    ("launch__shared_mem_per_block_dynamic", "Dynamic Shared Memory Per Block"),
    ("sm__maximum_warps_per_active_cycle_pct", "Theoretical Occupancy"),
    (KEYS["occupancy"][0], "Achieved Occupancy"),
)
_L1_BYTES = "derived__l1tex__lsu_writeback_bytes_mem_lgds.sum"
_L2_BYTES = "derived__lts__lts2xbar_bytes.sum"


def unit_prefix(unit: str) -> str:
    """Return how metrics' names begin for a hardware unit, given as labels spell it."""
    return _UNIT_PREFIXES.get(unit, unit.lower())


def _floating_point_rows() -> Iterator[_Row]:
    # Half-precision adds, multiplies and operations are absent: a release doubled their
    # values and kept their labels.
    counter = "sass_thread_inst_executed_op_{}_pred_on".format
    for op in ("fadd", "fmul", "ffma", "dadd", "dmul", "dfma", "hfma"):
        label = f"Predicated-On {op} Thread Instructions Executed Per Cycle"
        yield f"smsp__{counter(op)}.sum.per_cycle_elapsed", label
    for op in ("ffma", "dfma", "hfma"):
        label = f"Theoretical Predicated-On {op} Thread Instructions Executed"
        yield f"sm__{counter(op)}.sum.peak_sustained", label
    for op in ("ffma", "dfma"):
        yield f"derived__smsp__{counter(op)}_x2", f"Predicated-On {op} Operations Per Cycle"
        label = f"Theoretical Predicated-On {op} Operations"
        yield f"derived__sm__{counter(op)}_x2", label, f"{label} Per Cycle"


def _read_and_write_rows() -> Iterator[_Row]:
    for op, access in (("read", "Loads"), ("write", "Stores")):
        sectors = f"lts__t_sectors_op_{op}.sum"
        yield f"pcie__{op}_bytes.sum.per_second", f"PCIe {op} bandwidth"
        yield f"lts__t_sector_op_{op}_hit_rate.pct", f"L2 Hit Rate For {access}"
        yield f"{sectors}.per_second", f"L2 Throughput {access}"
        yield f"{sectors}.pct_of_peak_sustained_elapsed", f"L2 Cache {op} Bandwidth"


def _memory_space_rows() -> Iterator[_Row]:
    for space in ("global", "local"):
        for op, access in (("ld", "Loads"), ("st", "Stores")):
            part, words = f"mem_{space}_op_{op}", f"{space} {access}"
            bytes_per_sector = f"smsp__sass_average_data_bytes_per_sector_{part}"
            yield f"l1tex__t_sector_pipe_lsu_{part}_hit_rate.pct", f"L1TEX Hit Rate For {words}"
            yield f"l1tex__t_sectors_pipe_lsu_{part}.sum.per_second", f"L1TEX Throughput {words}"
            yield f"{bytes_per_sector}.ratio", f"Average Bytes Per Sector For {words}"
            yield f"{bytes_per_sector}.max_rate", f"Maximum Bytes Per Sector For {words}"


def _access_width_rows() -> Iterator[_Row]:
    for bits in (8, 16, 32, 64, 128):
        label = f"Memory Instructions Executed ({bits} Bit)"
        yield f"smsp__sass_inst_executed_op_memory_{bits}b.sum", label


def _spilling_rows() -> Iterator[_Row]:
    for space in ("local", "shared"):
        yield f"derived__{space}_spilling_requests", f"{space} Memory Spilling Requests"
        yield f"derived__{space}_spilling_requests_pct", f"{space} Memory Spilling Request Overhead"


def _distribution_rows() -> Iterator[_Row]:
    for unit in ("SM", "SMSP", "L1", "L2", "DRAM", "MC Channel"):
        yield f"{unit_prefix(unit)}__cycles_active.avg", f"Average {unit} Active Cycles"
        yield f"{unit_prefix(unit)}__cycles_elapsed.sum", f"Total {unit} Elapsed Cycles"


def _occupancy_curve_rows() -> Iterator[_Row]:
    for resource in ("Block Size", "Register Count", "Shared Mem Size"):
        name = "occupancy_per_" + resource.lower().replace(" ", "_")
        yield f"launch__{name}", f"# Warps Per {resource}", f"Warp Occupancy Per {resource}"
        yield f"derived__pct_{name}", f"% Occupancy Per {resource}"


def _excess_rows() -> Iterator[_Row]:
    for label in (
        "L1 Wavefronts Shared",
        "L2 Theoretical Sectors Global",
        "L1 Sectors Shared",
        "L2 Sectors Global",
    ):
        name = "memory_" + label.lower().replace(" ", "_")
        yield name, label
        yield f"{name}_ideal", f"{label} Ideal"
        yield f"derived__{name}_excessive", f"{label} Excessive"


_SECTIONS: dict[str, _Rows] = {
    SPEED_OF_LIGHT: (
        (DURATION, "Duration"),
        (KEYS["sm"][0], "Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]", "SOL SM"),
        (KEYS["memory"][0], "Memory Throughput", "Memory [%]", "SOL Memory"),
        (KEYS["dram"][0], "DRAM Throughput", "SOL DRAM", "SOL FB"),
        (KEYS["l2"][0], "L2 Cache Throughput", "SOL L2 Cache", "SOL L2"),
        # The one figure of this table that is over active cycles.
        (
            pct("l1tex__throughput", "active"),
            "L1/TEX Cache Throughput",
            "SOL L1/TEX Cache",
            "SOL TEX",
        ),
        ("gpc__cycles_elapsed.avg.per_second", "SM Frequency"),
        ("sm__cycles_active.avg", "SM Active Cycles"),
        _DRAM_CLOCK,
        _ELAPSED,
        _WAVES,
    ),
    ROOFLINE: (
        _DRAM_CLOCK,
        ("dram__bytes.sum.per_second", "DRAM Bandwidth"),
        ("dram__bytes.sum.peak_sustained", "Theoretical DRAM Bytes Accessible"),
        ("l1tex__cycles_elapsed.avg.per_second", "L1/TEX Cache Frequency"),
        ("lts__cycles_elapsed.avg.per_second", "L2 Cache Frequency"),
        (f"{_L1_BYTES}.per_second", "L1 Cache Bandwidth (Global/Local)", "L1/TEX Cache Bandwidth"),
        (f"{_L1_BYTES}.peak_sustained", "Theoretical L1/TEX Cache Bytes Accessible"),
        (f"{_L2_BYTES}.per_second", "L2 Cache Bandwidth"),
        (f"{_L2_BYTES}.peak_sustained", "Theoretical L2 Cache Bytes Accessible"),
        ("lts__lts2xbar_cycles_active.sum.per_second", "L2 active writeback cycles per second"),
        ("lts__lts2xbar_cycles_active.sum.peak_sustained", "L2 peak writeback cycles"),
        *_floating_point_rows(),
    ),
    COMPUTE: (
        (KEYS["ipc"][0], "Executed Ipc Active"),
        ("sm__inst_executed.avg.per_cycle_elapsed", "Executed Ipc Elapsed"),
        ("sm__inst_issued.avg.per_cycle_active", "Issued Ipc Active"),
    ),
    MEMORY: (
        ("dram__bytes.sum.per_second", "Memory Throughput", "DRAM Bandwidth"),
        (pct("gpu__compute_memory_access_throughput"), "Mem Busy"),
        (pct("gpu__compute_memory_request_throughput"), "Max Bandwidth"),
        (pct("sm__memory_throughput"), "Mem Pipes Busy"),
        (KEYS["l1_hit_rate"][0], "L1/TEX Hit Rate", "L1 Hit Rate"),
        (KEYS["l2_hit_rate"][0], "L2 Hit Rate"),
        (KEYS["dram"][0], "DRAM Throughput"),
        (KEYS["l1tex"][0], "L1TEX Throughput"),
        (KEYS["l2"][0], "L2 Throughput"),
        _SOURCE_EXECUTED,
        ("launch__persisting_l2_cache_size", "L2 Persisting Size"),
        ("l1tex__cycles_active.sum", "Active L1TEX Cycles"),
        ("l1tex__cycles_elapsed.sum", "Cycles Elapsed"),
        ("l1tex__t_sectors.sum", "L1TEX Sectors"),
        ("l1tex__t_sectors.sum.pct_of_peak_sustained_elapsed", "L1TEX Cache Bandwidth"),
        ("lts__t_sectors.sum", "L2 Cache Sectors"),
        ("lts__t_sectors_lookup_miss.sum", "L2 Sector Misses"),
        ("lts__t_sectors_lookup_miss_data_promoted.sum", "L2 Sector Misses from Promotion"),
        ("derived__lts__t_sectors_lookup_miss_data_promoted_pct", "L2 Sector Promotion Misses"),
        (pct("lts__t_sectors_srcunit_tex"), "L2 Cache Sector Throughput For TEX"),
        ("lts__t_sectors_srcunit_tex_lookup_miss.sum", "Missed L2 Cache Sectors For TEX"),
        *_read_and_write_rows(),
        *_memory_space_rows(),
        *_access_width_rows(),
        *_spilling_rows(),
    ),
    DISTRIBUTION: tuple(_distribution_rows()),
    "Scheduler Statistics": (
        ("smsp__warps_active.avg.per_cycle_active", "Active Warps Per Scheduler"),
        ("smsp__warps_eligible.avg.per_cycle_active", "Eligible Warps Per Scheduler"),
        ("smsp__warps_active.avg.peak_sustained", "Theoretical Active Warps Per Scheduler"),
        (pct("smsp__issue_active", "active"), "One or More Eligible"),
        (pct("smsp__issue_inst0", "active"), "No Eligible"),
        _ISSUE_RATE,
        *_WARP_LIMITS,
    ),
    WARP_STATES: (
        ("smsp__average_warp_latency_per_inst_issued.ratio", "Warp Cycles Per Issued Instruction"),
        (
            "smsp__average_warps_active_per_inst_executed.ratio",
            "Warp Cycles Per Executed Instruction",
        ),
        ("smsp__thread_inst_executed_per_inst_executed.ratio", "Avg. Active Threads Per Warp"),
        (
            "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
            "Avg. Not Predicated Off Threads Per Warp",
        ),
        _ISSUE_RATE,
    ),
    "Instruction Statistics": (
        ("smsp__inst_executed.avg", "Avg. Executed Instructions Per Scheduler"),
        ("smsp__inst_issued.avg", "Avg. Issued Instructions Per Scheduler"),
        ("smsp__inst_issued.sum", "Issued Instructions"),
        ("sass__inst_executed_register_spilling_mem_local", "Local Memory Spilling Requests"),
        ("sass__inst_executed_register_spilling_mem_shared", "Shared Memory Spilling Requests"),
        (
            "sass__inst_executed_per_opcode_category",
            "Executed Instructions by SASS Opcode Category",
        ),
        (
            "sass__inst_executed_per_opcode",
            "Executed Warp-Level Instructions By Basic SASS Opcode",
            "Executed Instructions By Basic SASS Opcode",
        ),
        _EXECUTED,
        _SOURCE_EXECUTED,
    ),
    "Launch Statistics": (
        ("launch__grid_size", "Grid Size"),
        ("launch__thread_count", "Threads"),
        ("launch__sm_count", "# SMs"),
        ("launch__tpc_count", "# TPCs"),
        ("launch__tpc_enabled", "Enabled TPC IDs"),
        ("launch__stack_size", "Stack Size"),
        ("launch__func_cache_config", "Function Cache Configuration"),
        ("launch__cluster_scheduling_policy", "Cluster Scheduling Policy"),
        ("launch__preferred_cluster_size", "Preferred Cluster Size"),
        ("launch__shared_mem_config_size", "Shared Memory Configuration Size"),
        ("launch__shared_mem_per_block_driver", "Driver Shared Memory Per Block"),
        ("launch__shared_mem_per_block_static", "Static Shared Memory Per Block"),
        ("launch__uses_green_context", "Uses Green Context"),
        _WAVES,
        *_CONFIGURATION,
    ),
    "Occupancy": (
        ("sm__warps_active.avg.per_cycle_active", "Achieved Active Warps Per SM"),
        ("sm__maximum_warps_avg_per_active_cycle", "Theoretical Active Warps per SM"),
        ("launch__occupancy_limit_blocks", "Block Limit SM"),
        ("launch__occupancy_limit_registers", "Block Limit Registers"),
        ("launch__occupancy_limit_shared_mem", "Block Limit Shared Mem"),
        ("launch__occupancy_limit_warps", "Block Limit Warps"),
        ("launch__occupancy_limit_barriers", "Block Limit Barriers"),
        ("launch__barrier_count", "Block Barrier Count"),
        *_occupancy_curve_rows(),
        ("launch__shared_mem_per_block", "Shared Memory Per Block"),
        ("launch__cluster_max_active", "Max Active Clusters"),
        ("launch__cluster_max_potential_size", "Max Cluster Size"),
        ("launch__occupancy_cluster_pct", "Cluster Occupancy"),
        ("launch__occupancy_cluster_gpu_pct", "Overall GPU Occupancy"),
        *_CONFIGURATION,
        *_WARP_LIMITS,
    ),
    SOURCE: (
        ("smsp__inst_executed_op_branch.sum", "Branch Instructions"),
        ("derived__smsp__inst_executed_op_branch_pct", "Branch Instructions Ratio"),
        ("smsp__sass_average_branch_targets_threads_uniform.pct", "Branch Efficiency"),
        ("smsp__sass_branch_targets_threads_divergent.avg", "Avg. Divergent Branches"),
        ("smsp__branch_targets_threads_divergent", "Divergent Branches"),
        ("smsp__pcsamp_sample_count", "# Samples"),
        ("derived__avg_thread_executed", "Avg. Threads Executed", "Avg Thread Executed"),
        ("derived__avg_thread_executed_true", "Avg. Predicated-On Threads Executed"),
        ("thread_inst_executed", "Thread Instructions Executed"),
        ("thread_inst_executed_true", "Predicated-On Thread Instructions Executed"),
        ("memory_l1_tag_requests_global", "L1 Tag Requests Global"),
        ("memory_l2_theoretical_sectors_local", "L2 Theoretical Sectors Local"),
        ("derived__memory_l1_conflicts_shared_nway", "L1 Conflicts Shared N-Way"),
        *_excess_rows(),
        ("l1tex__cycles_active.sum", "L1 Active Cycles"),
        ("l1tex__cycles_elapsed.sum", "L1 Elapsed Cycles"),
        ("lts__cycles_active.sum", "L2 Active Cycles"),
        ("lts__cycles_elapsed.sum", "L2 Elapsed Cycles"),
        _ELAPSED,
        _EXECUTED,
        _SOURCE_EXECUTED,
    ),
    "PM Sampling": (
        ("profiler__pmsampler_pass_groups", "# Pass Groups"),
        ("profiler__pmsampler_dropped_samples", "Dropped Samples"),
        ("profiler__pmsampler_buffer_size_bytes", "Maximum Buffer Size"),
        (DURATION, "Duration"),
        _ELAPSED,
    ),
}


def _names_by_label() -> dict[tuple[str, str], str]:
    names = {}
    for section, rows in _SECTIONS.items():
        for name, *labels in rows:
            for label in labels:
                names[section, label.lower()] = name
    return names


#: The metric's name for each pair of a section and a label in lower case.
NAMES = _names_by_label()

#: From Hopper on, these stand for another unit's counters in some releases.
BEFORE_HOPPER = {
    (MEMORY, "l2 compression success rate"): "lts__average_gcomp_input_sector_success_rate.pct",
    (MEMORY, "l2 compression ratio"): (
        "lts__average_gcomp_output_sector_compression_achieved_rate.ratio"
    ),
}

#: What Pascal recorded in place of today's metric, where the label is the same.
ON_PASCAL = {
    pct("l1tex__throughput", "active"): KEYS["l1tex"][0],
    "sm__cycles_active.avg": "sm__cycles_elapsed.avg",
}

_PIPES_NAMED_AS_LABELLED = (
    *("adu", "alu", "cbu", "fma", "fp16", "fp64", "lsu"),
    *("tc", "tex", "tma", "tmem", "uniform", "xu"),
)
#: Each label of the pipe utilization tables, in lower case, and its pipe in metrics' names.
PIPES = {
    **{pipe: pipe for pipe in _PIPES_NAMED_AS_LABELLED},
    "fma (fp16)": "fma_type_fp16",
    "fp64 (dmma)": "fp64_op_dmma",
    "fp64 (fp64)": "fp64_op_fp64",
    "shared (fp16+tensor)": "shared",
    "shared (fp64+tensor)": "shared",
    "tensor (all)": "tensor",
    "tensor (fp)": "tensor_op_hmma",
    "tensor (int)": "tensor_op_imma",
    "tensor (dp)": "tensor_op_dmma",
    "tensor (warp group)": "tensor_op_gmma",
    "workid/clc": "workid",
}

#: Rows over active cycles in older releases, and over elapsed cycles from 2025.3 at the latest.
EITHER_BASIS = {
    "Issue Slots Busy": "sm__inst_issued.avg.pct_of_peak_sustained_",
    "Max. Issued Slots Busy": "sm__inst_issued.max.pct_of_peak_sustained_",
    "SM Busy": "sm__instruction_throughput.avg.pct_of_peak_sustained_",
}
