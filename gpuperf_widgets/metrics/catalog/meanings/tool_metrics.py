"""The metrics that a profiler works out or looks up, and that follow no pattern of the hardware."""

from gpuperf_widgets.metrics.catalog.names import COVERED_DURATION, FLOPS, PROFILED_DURATION

_CURVE = "A curve of {}"
_BY_INSTRUCTION = "{}, for each instruction"
_RESOURCES = {
    "block_size": "block size",
    "register_count": "registers per thread",
    "shared_mem_size": "shared memory per block",
    "barrier_count": "barriers per block",
    "cluster_size": "cluster size",
}
_LIMITS = {
    "blocks": "its number of block slots",
    "registers": "its registers",
    "shared_mem": "its shared memory",
    "warps": "its warp slots",
    "barriers": "its barriers",
}

_LAUNCH = {
    "block_size": "Threads in a block",
    "grid_size": "Blocks in the grid",
    "thread_count": "Threads in the whole grid",
    "cluster_size": "Blocks in a cluster",
    "preferred_cluster_size": "Blocks in a cluster of the preferred size",
    "user_grid_size": "Size of the grid as the program gave it",
    **{
        f"{shape}_dim_{axis}": f"Size of {words} along {axis}"
        for shape, words in (
            ("block", "a block"),
            ("grid", "the grid"),
            ("cluster", "a cluster"),
            ("preferred_cluster", "the preferred cluster"),
            ("user_grid", "the grid as the program gave it"),
        )
        for axis in "xyz"
    },
    "registers_per_thread": "Registers that each thread uses",
    "registers_per_thread_allocated": "Registers that each thread holds, after rounding up",
    "shared_mem_per_block": "All the shared memory that a block asks for",
    "shared_mem_per_block_allocated": "Shared memory that a block holds, after rounding up",
    "shared_mem_per_block_static": "Shared memory of a block that the kernel's code declares",
    "shared_mem_per_block_dynamic": "Shared memory of a block that was asked for at launch",
    "shared_mem_per_block_driver": "Shared memory of a block that the driver keeps for itself",
    "shared_mem_config_size": "The part of each SM's L1 that was set aside as shared memory",
    "persisting_l2_cache_size": "The part of L2 that was set aside for persisting accesses",
    "stack_size": "Size of each thread's stack",
    "barrier_count": "Barriers that a block uses",
    "waves_per_multiprocessor": "Waves: how many times over the grid fills all the SMs",
    **{
        f"occupancy_limit_{key}": f"Blocks that fit on an SM, going only by {words}"
        for key, words in _LIMITS.items()
    },
    **{
        f"occupancy_per_{key}": _CURVE.format(f"possible occupancy against {words}")
        for key, words in _RESOURCES.items()
    },
    "occupancy_cluster_pct": "Occupancy that the clusters allow",
    "occupancy_cluster_gpu_pct": "Occupancy of the whole GPU, given the clusters",
    "cluster_max_active": "The most clusters that can run at once",
    "cluster_max_potential_size": "The largest cluster that this launch could have",
    "cluster_scheduling_policy": "How clusters were placed on SMs",
    "func_cache_config": "The kernel's preference between L1 cache and shared memory",
    "sm_count": "SMs that the launch could use",
    "tpc_count": "TPCs (pairs of SMs) that the launch could use",
    "tpc_enabled": "Which TPCs the launch could use",
    "context_id": "Number of the CUDA context",
    "device_id": "Number of the GPU",
    "stream_id": "Number of the stream",
    "kernel_name": "The kernel's name",
    "function_pcs": "Addresses at which the kernel's functions begin",
    "uses_cdp": "Whether the kernel can launch others (dynamic parallelism)",
    "uses_green_context": "Whether it ran in a green context, on part of the GPU",
    "uses_mps": "Whether it ran under the Multi-Process Service",
    "uses_vgpu": "Whether it ran on a virtual GPU",
    "uses_blocks_as_clusters": "Whether its grid was given in clusters",
    "uses_nvlink_centric_scheduling": "Whether its blocks were scheduled to favour NVLink",
}
_PROFILER = {
    "replayer_passes": "Times that the profiler ran the launch to collect everything",
    "replayer_passes_type_warmup": "Times that the profiler ran the launch only to warm up",
    "replayer_bytes_mem_accessible": "Bytes of memory that the launch could reach",
    "replayer_bytes_mem_backed_up": "Bytes of memory that the profiler saved, to replay the launch",
    "pmsampler_buffer_size_bytes": "Size of the buffer for samples over time",
    "pmsampler_dropped_samples": "Samples over time that were lost",
    "pmsampler_merged_samples": "Samples over time that were merged with others",
    "pmsampler_interval_cycles": "Cycles between samples over time",
    "pmsampler_interval_time": "Time between samples over time",
    "pmsampler_pass_groups": "Groups of passes in which metrics were sampled over time",
    "pmwarpsampling_interval_cycles": "Cycles between samples of warp states over time",
}
_SAMPLER = {
    "sample_count": "Samples taken of warps' places in the code",
    "aggregated_passes": "Passes whose samples of the code were added up",
    "buffer_overflow": "Whether the buffer for samples of the code overflowed",
    "buffer_size_bytes": "Size of the buffer for samples of the code",
    "dropped_bytes": "Bytes of samples of the code that were lost",
    "samples_data_dropped": "Samples of the code that were lost",
    "interval": "The setting that chose how often the code was sampled",
    "interval_cycles": "Cycles between samples of the code",
}

# What the accesses of all instructions took. Releases have had several names for each.
_ACCESS_COSTS = {
    "l1_tag_requests_global": "L1 tag lookups for global memory accesses",
    "l1_sectors_global": "L1 sectors for global memory accesses",
    "l1_sectors_shared": "L1 sectors for shared memory accesses",
    "l1_transactions_global": "L1 transactions for global memory accesses",
    "l1_wavefronts_shared": "Wavefronts (passes) for shared memory accesses",
    "shared_transactions": "Transactions for shared memory accesses",
    **{
        f"l2_{key}_{space}": f"L2 {words} for {space} memory accesses"
        for key, words in (
            ("theoretical_sectors", "sectors called for, whether or not L1 hit,"),
            ("sectors", "sectors"),
            ("transactions", "transactions"),
        )
        for space in ("global", "local")
    },
}
_IDEAL = "{}, had the access pattern been ideal"


def _excess(cost: str) -> str:
    cause = "bank conflicts" if "shared" in cost else "uncoalesced access"
    return f"{_ACCESS_COSTS[cost]}, beyond the ideal: the cost of {cause}"


_SPILLS = "Warp instructions executed to spill registers"
_DIRECTIONS = (("", ""), ("_op_read", ", reads only"), ("_op_write", ", writes only"))
_SOURCE = {
    "inst_executed": "Warp instructions executed, added up over the code",
    "branch_inst_executed": "Branch instructions executed, added up over the code",
    "thread_inst_executed": "Instructions executed, once for each thread, added up over the code",
    "thread_inst_executed_true": "Thread instructions not predicated off, added up over the code",
    "memory_type": _BY_INSTRUCTION.format("A code for the memory space"),
    "memory_access_type": _BY_INSTRUCTION.format("A code for the kind of memory access"),
    "memory_access_size_type": _BY_INSTRUCTION.format("The width of the memory access"),
    **{f"memory_{cost}": words for cost, words in _ACCESS_COSTS.items()},
    **{f"memory_{cost}_ideal": _IDEAL.format(words) for cost, words in _ACCESS_COSTS.items()},
    **{f"memory_ideal_{cost}": _IDEAL.format(words) for cost, words in _ACCESS_COSTS.items()},
    **{
        f"sass__inst_executed_{space}_{access}": f"Warp instructions for {space} memory {access}"
        + (", with any register spills" if space == "local" else "")
        for space in ("global", "local", "shared")
        for access in ("loads", "stores")
    },
    **{
        f"sass__inst_executed_register_spilling{space}{direction}": f"{_SPILLS}{where}{way}"
        for space, where in (
            ("", ""),
            ("_mem_local", " to local memory"),
            ("_mem_shared", " to shared memory"),
        )
        for direction, way in _DIRECTIONS
    },
    **{
        f"sass__{count}_per_opcode{split}": f"{counted}, which the report splits by {parts}"
        for count, counted in (
            ("inst_executed", "Warp instructions executed"),
            ("thread_inst_executed", "Thread instructions executed"),
            ("thread_inst_executed_true", "Thread instructions not predicated off"),
        )
        for split, parts in (
            ("", "opcode"),
            ("_category", "kind of opcode"),
            ("_with_modifier_all", "opcode and all modifiers"),
            ("_with_modifier_selective", "opcode and some modifiers"),
        )
    },
}

_PER_CYCLE = "sass_thread_inst_executed_op_{}_pred_on_x{}".format
_FLOPS = (
    (_PER_CYCLE("ffma", 2), "FP32 fused multiply-adds"),
    (_PER_CYCLE("dfma", 2), "FP64 fused multiply-adds"),
    (_PER_CYCLE("hfma", 4), "FP16 fused multiply-adds"),
    (_PER_CYCLE("hadd", 2), "FP16 adds"),
    (_PER_CYCLE("hmul", 2), "FP16 multiplies"),
)
_DERIVED = {
    **{f"memory_{cost}_excessive": _excess(cost) for cost in _ACCESS_COSTS},
    **{
        f"pct_occupancy_per_{key}": _CURVE.format(f"possible occupancy in percent against {words}")
        for key, words in _RESOURCES.items()
    },
    **{f"smsp__{key}": f"FLOPs per cycle in {words}" for key, words in _FLOPS},
    **{f"sm__{key}": f"Hardware peak of FLOPs per cycle in {words}" for key, words in _FLOPS},
    "avg_thread_executed": _BY_INSTRUCTION.format("Active threads in a warp"),
    "avg_thread_executed_true": _BY_INSTRUCTION.format("Threads in a warp not predicated off"),
    "memory_l1_conflicts_shared_nway": _BY_INSTRUCTION.format("Ways of shared bank conflict"),
    "local_spilling_requests": "Requests to local memory that come of spilling registers",
    "shared_spilling_requests": "Requests to shared memory that come of spilling registers",
    "local_spilling_requests_pct": "Share of local memory requests that come of register spills",
    "shared_spilling_requests_pct": "Share of shared memory requests that come of register spills",
    "smsp__inst_executed_op_branch_pct": "Branches for each instruction, as a fraction of 1",
    "lts__t_sectors_lookup_miss_data_promoted_pct": "Share of L2 misses due to sector promotion",
    "l1tex__lsu_writeback_bytes_mem_lgds": "Bytes that L1's load/store path returned to the SM",
    "lts__lts2xbar_bytes": "Bytes that L2 sent in responses",
}

#: What each metric is, by its name without any suffix.
TOOL_METRICS = {
    **{f"launch__{name}": words for name, words in _LAUNCH.items()},
    **{f"profiler__{name}": words for name, words in _PROFILER.items()},
    **{f"smsp__pcsamp_{name}": words for name, words in _SAMPLER.items()},
    **{f"derived__{name}": words for name, words in _DERIVED.items()},
    **_SOURCE,
    "sm__maximum_warps_per_active_cycle_pct": "Theoretical occupancy: the warp slots it can fill",
    "sm__maximum_warps_avg_per_active_cycle": "The most warps of this launch that fit on an SM",
    "smsp__maximum_warps_avg_per_active_cycle": "The most warps of this launch for a scheduler",
    "WorldPipe_throughput": "Throughput of the busiest geometry stage of the graphics pipeline",
    "ScreenPipe_throughput": "Throughput of the busiest pixel stage of the graphics pipeline",
    FLOPS: "Floating-point operations of every precision, those of the tensor cores included",
    PROFILED_DURATION: "The time that the matching launch took under Nsight Compute",
    COVERED_DURATION: "The part of the traced time that has counters",
}

#: The beginnings of the names that stand for a series of values, of which a profile has the sum.
SERIES = (
    *("launch__occupancy_per_", "derived__pct_occupancy_per_", "derived__avg_thread_"),
    *("derived__memory_l1_conflicts_", "memory_type", "memory_access_"),
)

#: Families whose members' names already are plain words. `{}` stands for those words.
SELF_NAMED = {
    "device__attribute_": "A fixed property of the GPU: {}",
    "nvlink__": "A fact of the machine's NVLink wiring: {}",
    "c2clink__": "A fact of the machine's chip-to-chip link: {}",
    "numa__": "A fact of the machine's NUMA layout: {}",
    "profiler__": "A record that the profiler keeps of its own work: {}",
}

#: Ratios that people ask for, and that a report has the terms of but seldom records.
OFTEN_DERIVED = tuple(
    f"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_{access}.ratio"
    for access in ("ld", "st")
)

#: Whole names that have a better known meaning than their parts give.
WELL_KNOWN = {
    "sm__warps_active.avg.pct_of_peak_sustained_active": "Achieved occupancy",
    "sm__inst_executed.avg.per_cycle_active": "IPC",
    "sm__inst_executed.avg.per_cycle_elapsed": "IPC",
    "dram__bytes.sum.per_second": "DRAM bandwidth",
    "dram__bytes_read.sum.per_second": "DRAM read bandwidth",
    "dram__bytes_write.sum.per_second": "DRAM write bandwidth",
}
