"""The hardware's units, and what each of their counters counts before it is narrowed down."""

from typing import NamedTuple


class Unit(NamedTuple):
    """A unit's name within a sentence, and what its instances are called if it has several."""

    name: str
    instances: str = "instances"


UNITS = {
    "sm": Unit("the SM", "SMs"),
    "smsp": Unit("the SM sub-partition", "warp schedulers"),
    "tpc": Unit("the TPC (a pair of SMs)", "TPCs"),
    "gpc": Unit("the GPC (a group of SMs)", "GPCs"),
    "l1tex": Unit("L1 (L1TEX)", "L1 caches"),
    "lts": Unit("L2", "L2 slices"),
    "syslts": Unit("the system L2", "slices"),
    "lrc": Unit("the coalescer of L2 requests"),
    "dram": Unit("DRAM (device memory)", "channels"),
    "dramc": Unit("the DRAM controller", "controllers"),
    "fbpa": Unit("the DRAM partition", "partitions"),
    "mcc": Unit("the memory controller channel", "channels"),
    "idc": Unit("the indexed constant cache"),
    "gcc": Unit("the GPC's cache of constants and code"),
    "ctc": Unit("the chip-to-chip link"),
    "nvlrx": Unit("the NVLink receiver"),
    "nvltx": Unit("the NVLink sender"),
    "pcie": Unit("PCIe", ""),
    "gpu": Unit("the GPU", ""),
    "sys": Unit("the GPU's system interface", ""),
    "gr": Unit("the graphics and compute engine", ""),
    "fe": Unit("the command front end", ""),
    "rtcore": Unit("the ray tracing core", "RT cores"),
    "pda": Unit("the primitive distributor"),
    "vaf": Unit("vertex attribute fetch"),
    "pes": Unit("the primitive engine"),
    "raster": Unit("the rasteriser"),
    "prop": Unit("the pixel ordering stage (PROP)"),
    "zrop": Unit("the depth and stencil stage (ZROP)"),
    "crop": Unit("the colour blending stage (CROP)"),
    "rop": Unit("the depth and blending stage (ROP)"),
}
#: The units that have the same counters as another.
SAME_COUNTERS = {"smsp": "sm", "tpc": "sm", "syslts": "lts", "fbpa": "dram"}

#: The counters that any unit can have. `{unit}` stands for its name.
OF_ANY_UNIT = {
    "cycles_elapsed": "Clock cycles of {unit}",
    "cycles_active": "Cycles in which {unit} was busy",
    "throughput": "Throughput of {unit}: how busy its busiest part was",
    "read_throughput": "Read throughput of {unit}",
    "write_throughput": "Write throughput of {unit}",
}

_SM = {
    "cycles_active": "Cycles in which {unit} held at least one warp",
    "throughput": "Compute throughput of {unit}: how busy its busiest pipe or path was",
    "instruction_throughput": "How busy the SM's busiest issue slot or arithmetic pipe was",
    "instruction_throughput_internal_activity": "An unnamed part of SM instruction throughput",
    "memory_throughput": "How busy the SM's busiest path for memory instructions was",
    "memory_throughput_internal_activity": "An unnamed part of the SM's memory throughput",
    "inst_executed": "Warp instructions executed",
    "inst_issued": "Warp instructions issued, with any replays",
    "thread_inst_executed": "Instructions executed, counted once for each thread",
    "issue_active": "Cycles in which a scheduler issued an instruction",
    "issue_inst0": "Active cycles in which a scheduler issued nothing",
    "warps_active": "Resident warps",
    "warps_eligible": "Warps that were ready to issue",
    "warps_inactive_sm_active": "Empty warp slots on SMs that were at work",
    "warps_launched": "Warps started",
    "threads_launched": "Threads started",
    "ctas_active": "Resident thread blocks",
    "ctas_launched": "Thread blocks started",
    "average_inst_executed_per_warp": "Instructions that the average warp executed",
    "average_threads_launched_per_warp": "Threads that the average warp started with",
    "average_warp_latency_per_inst_issued": "Cycles that a warp spent on each instruction issued",
    "average_warps_active_per_inst_executed": "Cycles that a warp spent per instruction executed",
    "thread_inst_executed_per_inst_executed": "Active threads in a warp instruction, of 32",
    "average_thread_inst_executed_per_inst_executed": "Active threads in a warp instruction, of 32",
    "thread_inst_executed_pred_on_per_inst_executed": (
        "Threads in a warp instruction that were active and not predicated off, of 32"
    ),
    "branch_targets": "Branch targets taken",
    "branch_targets_threads_divergent": "Branch targets on which a warp's threads diverged",
    "branch_targets_threads_uniform": "Branch targets that all of a warp's active threads took",
    "average_branch_targets_threads_uniform": "Share of branch targets taken without divergence",
    "average_data_bytes_per_sector": "Bytes used of each 32-byte sector (coalescing)",
    "bytes": "Bytes asked for",
    "mem_tensor_cycles_active": "Cycles in which tensor memory was busy",
    "mio_inst_issued": "Instructions issued to the memory and special-function queues (MIO)",
    "mio2rf_writeback_active": "Cycles in which MIO returned results to registers",
    "mio_pq_read_cycles_active": "Cycles in which MIO's operand queue was read",
    "mio_pq_write_cycles_active": "Cycles in which MIO's operand queue was written",
    "icc_requests": "Requests to the instruction cache",
    "icc_request_hit_rate": "Hit rate of the instruction cache",
    "dcc_requests": "Requests to the cache of constant data",
    "dcc_request_hit_rate": "Hit rate of the cache of constant data",
    "imc_requests": "Requests to the cache of immediate constants",
    "imc_request_hit_rate": "Hit rate of the cache of immediate constants",
    "sm_rf_registers_allocated": "Registers held",
    "l1tex_mem_shared_data_compute_bytes_allocated": "Bytes of shared memory held by compute work",
    "l1tex_mem_shared_data_isbe_bytes_allocated": "Bytes of L1 held for vertex-stage attributes",
    "l1tex_mem_shared_data_tram_bytes_allocated": "Bytes of L1 held for pixel shaders' attributes",
}
_L1TEX = {
    "t_requests": "Requests to L1",
    "t_sectors": "32-byte sectors looked up in L1",
    "t_bytes": "Bytes looked up in L1",
    "t_sector_hit_rate": "Cache hit rate of L1, by sector",
    "t_output_wavefronts": "Wavefronts (passes) that left L1's tag stage",
    "average_t_sectors_per_request": "Sectors in each request to L1 (coalescing)",
    "data_bank_conflicts": "Bank conflicts in L1",
    "data_bank_reads": "Reads of L1's data banks",
    "data_bank_writes": "Writes to L1's data banks",
    "data_bytes_write": "Bytes written to L1's data banks",
    "data_pipe_lsu_wavefronts": "Wavefronts (passes) through L1's load/store data path",
    "data_pipe_tex_wavefronts": "Wavefronts (passes) through L1's texture data path",
    "f_wavefronts": "Wavefronts (passes) through the texture filter",
    "lsuin_requests": "Instructions that entered L1's load/store path",
    "tmain_requests": "Instructions that entered the bulk copy unit (TMA)",
    "texin_sm2tex_req_cycles_active": "Cycles in which the SM sent texture requests to L1",
    "lsu_writeback_active": "Cycles in which L1's load/store path returned data to the SM",
    "tex_writeback_active": "Cycles in which L1's texture path returned data to the SM",
    "m_l1tex2xbar_req_cycles_active": "Cycles in which L1 sent requests out to the crossbar",
    "m_l1tex2xbar_write_bytes": "Bytes that L1 sent out, to L2 or another SM",
    "m_l1tex2xbar_write_sectors": "32-byte sectors that L1 sent out, to L2 or another SM",
    "m_xbar2l1tex_read_bytes": "Bytes that L1 received, from L2 or another SM",
    "m_xbar2l1tex_read_sectors": "32-byte sectors that L1 received, from L2 or another SM",
}
_L2 = {
    "t_requests": "Requests to {unit}",
    "t_tag_requests": "Tag lookups in {unit}",
    "t_sectors": "32-byte sectors looked up in {unit}",
    "t_sectors_requested": "32-byte sectors asked of {unit}",
    "t_bytes": "Bytes looked up in {unit}",
    "t_sector_hit_rate": "Cache hit rate of {unit}, by sector",
    "average_t_sector_hit_rate": "Cache hit rate of {unit}, by sector",
    "t_sector_throughput": "Throughput of sector lookups in {unit}",
    "d_sectors": "32-byte sectors read or written in the data banks of {unit}",
    "d_sectors_fill_device": "32-byte sectors that {unit} filled from DRAM",
    "d_sectors_fill_sysmem": "32-byte sectors that {unit} filled from host memory",
    "d_atomic_input_cycles_active": "Cycles in which the atomic unit of {unit} took input",
    "d_decomp_input_sectors": "Sectors that {unit} had to decompress",
    "lts2xbar_cycles_active": "Cycles in which {unit} sent responses",
    "syslts2xbar_cycles_active": "Cycles in which {unit} sent responses",
    "xbar2lts_cycles_active": "Cycles in which {unit} received requests",
    "xbar2syslts_cycles_active": "Cycles in which {unit} received requests",
    "gcomp_input_sectors": "Sectors that entered the data compressor of {unit}",
    "gcomp_output_sectors": "Sectors that left the data compressor of {unit}",
    "xcomp_gxc_sectors_input": "Sectors that entered the GXC compressor of {unit}",
    "xcomp_gxc_sectors_output": "Sectors that left the GXC compressor of {unit}",
    "average_xcomp_gxc_sector_input_compression_rate": "Compression ratio of GXC, over all data",
    "average_gcomp_input_sector_success_rate": "Share of sectors that compression could shrink",
    "average_gcomp_output_sector_compression_achieved_rate": "Compression ratio, where it worked",
}
_ALWAYS_ACTIVE = "Clock cycles of {unit}, busy or not"
_DRAM = {
    "bytes": "Bytes read from or written to DRAM",
    "bytes_read": "Bytes read from DRAM",
    "bytes_write": "Bytes written to DRAM",
    "sectors": "32-byte sectors read from or written to DRAM",
    "dram_sectors": "32-byte sectors read from or written to DRAM",
    "sectors_read": "32-byte sectors read from DRAM",
    "sectors_write": "32-byte sectors written to DRAM",
}
_GPU = {
    "time_duration": "Duration: the time that the work took on the GPU",
    "dram_throughput": "Throughput of DRAM (device memory)",
    "compute_memory_throughput": "Memory throughput: the busiest part of L1, L2 and DRAM",
    "compute_memory_access_throughput": "How busy the busiest stage inside L1, L2 or DRAM was",
    "compute_memory_request_throughput": "How busy the busiest link of SM, L1, L2 and DRAM was",
    "compute_memory_access_throughput_internal_activity": "An unnamed stage inside the caches",
    "compute_memory_request_throughput_internal_activity": "An unnamed link between the caches",
    "engine_cycles_active_any_asyncce": "Cycles in which an asynchronous copy engine was busy",
    "engine_cycles_active_any_syncce": "Cycles in which a synchronous copy engine was busy",
}

#: Each unit's own counters, without the unit's prefix.
COUNTERS = {
    "sm": _SM,
    "l1tex": _L1TEX,
    "lts": _L2,
    "dram": _DRAM,
    "gpu": _GPU,
    "gpc": {"cgas_active": "Resident block clusters", "cgas_launched": "Block clusters started"},
    "idc": {
        "requests": "Requests to {unit}",
        "request_hit_rate": "Hit rate of {unit}",
        "request_cycles_active": "Cycles in which {unit} served requests",
    },
    "gcc": {
        "average_cache_request_hit_rate": "Hit rate of {unit}",
        "cache_requests_type_constant": "Requests for constants to {unit}",
        "cache_requests_type_instruction": "Requests for code to {unit}",
        "xbar2gcc_sectors": "32-byte sectors that {unit} received from L2",
    },
    "lrc": {
        "lts2lrc_sectors": "32-byte sectors that {unit} received from L2",
        "xbar2gpc_sectors": "32-byte sectors that {unit} delivered to the GPCs",
        "ilc_input_sectors": "Sectors that entered the inline data compressor",
        "average_ilc_input_sector_success_rate": "Share of sectors that compression could shrink",
        "average_ilc_output_sector_compression_achieved_rate": "Compression ratio, where it worked",
    },
    "ctc": {
        "rx_bytes_data_user": "Payload bytes received over {unit}",
        "tx_bytes_data_user": "Payload bytes sent over {unit}",
    },
    "nvlrx": {"bytes": "Bytes received over NVLink"},
    "nvltx": {"bytes": "Bytes sent over NVLink"},
    "pcie": {
        "cycles_active": _ALWAYS_ACTIVE,
        "read_bytes": "Bytes read over PCIe",
        "write_bytes": "Bytes written over PCIe",
        "rx_requests": "Requests that arrived over PCIe",
    },
    "gr": {
        "compute_cycles_active": "Cycles with compute work in flight",
        "ctas_launched": "Thread blocks started",
        "dispatch_count": "Compute launches dispatched",
        "workids_requested": "Requests to take over a block's work (cluster launch control)",
        "workids_granted_as_ctas": "Units of work that were started as thread blocks",
        "workids_granted": "Granted requests to take over a block's work (cluster launch control)",
    },
    "fe": {
        "cycles_active": _ALWAYS_ACTIVE,
        "draw_count": "Draw calls",
        "pixel_shader_barriers": "Barriers between pixel shaders",
        "cycles_stalled_cmd_wfi": "Cycles in which the front end waited for the GPU to go idle",
        "output_ops_cmd_go_idle": "Commands that told the GPU to go idle",
        "output_ops_cmd_subchsw": "Switches between kinds of work (subchannels)",
    },
    "rtcore": {"cycles_executed": "Cycles in which {unit} was at work"},
    "pda": {"input_prims": "Primitives that entered the pipeline"},
    "raster": {
        "zcull_input_samples": "Samples given to the coarse depth test",
        "zcull_input_samples_op_accepted": "Samples that passed the coarse depth test",
    },
    "prop": {
        "input_pixels_type_3d": "Pixels of 3D work that entered {unit}",
        "prop2crop_pixels": "Pixels sent on to colour blending",
        "prop2zrop_pixels": "Pixels sent to the depth test",
        "prop2zrop_pixels_op_passed": "Pixels that passed the depth test",
        "prop2zrop_pixels_stage_latez": "Pixels sent to the depth test after shading",
    },
}

#: The ways to count warps by why they did not issue. `{reason}` stands for the reason.
STALLS = {
    r"average_warps_issue_stalled_(\w+)_per_issue_active": (
        "Cycles per issued instruction (ncu's unit: inst) that a warp spent in the state {reason}"
    ),
    r"average_warp_latency_issue_stalled_(\w+)": (
        "Cycles of its whole life that the average warp spent in the state {reason}"
    ),
    r"warp_issue_stalled_(\w+)_per_warp_active": "Share of warps' time in the state {reason}",
    r"pcsamp_warps_issue_stalled_(\w+)_not_issued": (
        "Samples of a warp in the state {reason}, in cycles when its scheduler issued nothing"
    ),
    r"pcsamp_warps_issue_stalled_(\w+)": "Samples of a warp in the state {reason}",
    r"warps_issue_stalled_(\w+)": "Warps in the state {reason}",
}

#: The beginnings of the counters that add up how much there is of something, in every cycle.
LEVELS = (
    *("warps_active", "warps_eligible", "warps_inactive", "warps_issue_stalled"),
    *("ctas_active", "cgas_active", "sm_rf_registers", "l1tex_mem_shared_data"),
)

#: Words of real names that no table here has as a key. Each could pass for a mistyping of another.
OTHER_WORDS = (
    *("realtime", "sass", "ops", "path", "src", "dst", "sparsity", "cmd"),
    *("gds", "mioc", "unexecuted"),
)
