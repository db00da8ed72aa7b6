"""The parts of a name that narrow a counter down, and those that say how it is expressed."""

#: Memory spaces and operations, which read together: "global memory" and "loads".
SPACES = {
    "global": "global memory",
    "local": "local memory",
    "shared": "shared memory",
    "dshared": "distributed shared memory",
    "lg": "local and global memory",
    "lgds": "local, global and distributed shared memory",
    "surface": "surface",
    "texture": "texture",
    "generic": "generic-address",
}
OPERATIONS = {
    "ld": "loads",
    "st": "stores",
    "read": "reads",
    "write": "writes",
    "atom": "atomics",
    "atom_dot_alu": "atomics other than compare-and-swap",
    "atom_dot_cas": "compare-and-swap atomics",
    "red": "reductions",
    "redas": "asynchronous reductions",
    "stas": "asynchronous stores",
    "ldgsts": "asynchronous copies (cp.async, LDGSTS)",
    "ldsm": "matrix loads (LDSM)",
    "stsm": "matrix stores (STSM)",
    "ldc": "constant loads",
    "tma_ld": "bulk loads (TMA)",
    "tma_st": "bulk stores (TMA)",
    "tma_red": "bulk reductions (TMA)",
    "gmma": "warpgroup matrix instructions",
    "tex": "TEX instructions",
    "branch": "branches",
    "misc": "miscellaneous operations",
}

#: The SM's pipes, as they follow `pipe_` in a name.
PIPES = {
    "alu": "the ALU pipe (integer, logic)",
    "aluheavy": "the heavy ALU pipe",
    "fma": "the FMA pipe (FP32, integer multiply)",
    "fmaheavy": "the heavy FMA pipe (FP32, integer multiply)",
    "fmalite": "the light FMA pipe (FP32)",
    "fma_type_fp16": "the FMA pipe on FP16",
    "fp16": "the FP16 pipe (half precision)",
    "fp64": "the FP64 pipe (double precision)",
    "fp64_op_fp64": "the FP64 pipe on scalars",
    "fp64_op_dmma": "the FP64 pipe on matrices (DMMA)",
    "xu": "the XU pipe (transcendentals, conversions)",
    "lsu": "the load/store pipe",
    "tex": "the texture pipe",
    "adu": "the ADU pipe (indexed constants, barriers)",
    "cbu": "the CBU pipe (branches)",
    "ipa": "the IPA pipe (interpolation)",
    "uniform": "the uniform pipe",
    "tma": "the bulk copy pipe (TMA)",
    "tmem": "the tensor memory pipe",
    "tc": "the tensor controller (TC)",
    "workid": "the pipe for cluster launch control",
    "shared": "the pipe that tensor work has in common with FP16 or FP64",
    "tensor": "the tensor core pipe",
    "tensor_op_hmma": "the tensor core pipe on floats (HMMA)",
    "tensor_op_imma": "the tensor core pipe on integers (IMMA)",
    "tensor_op_dmma": "the tensor core pipe on FP64 (DMMA)",
    "tensor_op_gmma": "the tensor core pipe on warpgroup instructions (GMMA)",
    "tensor_subpipe_hmma": "the tensor core pipe on floats (HMMA)",
    "tensor_subpipe_imma": "the tensor core pipe on integers (IMMA)",
    "tensor_subpipe_dmma": "the tensor core pipe on FP64 (DMMA)",
    "tensor_type_hmma_hgmma_qgmma_imma_igmma_bmma_bgmma": "the tensor core pipe on all but FP64",
}

_PRECISIONS = {"h": "FP16", "f": "FP32", "d": "FP64"}
_ARITHMETIC = {"add": "adds", "mul": "multiplies", "fma": "fused multiply-adds"}
_EVICTIONS = {
    "first": "evict-first",
    "last": "evict-last",
    "normal": "normal eviction",
    "normal_demote": "demote-to-normal",
}

#: Everything else that narrows a counter down, wherever it stands in the name.
NARROWINGS = {
    **{f"pipe_{pipe}": f"in {words}" for pipe, words in PIPES.items()},
    **{
        f"op_{letter}{operation}": f"for {precision} {words}"
        for letter, precision in _PRECISIONS.items()
        for operation, words in _ARITHMETIC.items()
    },
    **{f"op_memory_{bits}b": f"for {bits}-bit memory accesses" for bits in (8, 16, 32, 64, 128)},
    **{f"evict_{key}": f"under the {words} policy" for key, words in _EVICTIONS.items()},
    **{
        f"memdesc_explicit_{case}prop_evict_{key}": f"whose L2 {case} policy is {words}"
        for case in ("hit", "miss")
        for key, words in _EVICTIONS.items()
    },
    "size_64b": "on 64 bits",
    "pred_on": "not predicated off",
    "pred_off": "predicated off",
    "pred_on_any": "with some thread not predicated off",
    "pred_off_all": "with every thread predicated off",
    "lookup_hit": "hits only",
    "lookup_miss": "misses only",
    "data_promoted": "fetched by sector promotion",
    "data_ecc": "for error correction data",
    "cache_access": "that go through L1",
    "cache_bypass": "that bypass L1",
    "srcunit_tex": "from the SMs' L1",
    "srcunit_gcc": "from the caches of constants and code",
    "srcunit_ce": "from the copy engines",
    "srcunit_ltcfabric": "from the other L2 partition",
    "srcunit_crop": "from colour blending",
    "srcunit_zrop": "from depth testing",
    "srcunit_raster": "from the rasteriser",
    "srcunit_pe": "from the primitive engine",
    "srcnode_gpc": "from the GPCs",
    "srcnode_hub": "from the hub (host interface and copy engines)",
    "srcnode_fbp": "from the memory partitions",
    "aperture_device": "to addresses in DRAM",
    "aperture_sysmem": "to addresses in host memory",
    "aperture_peer": "to addresses on another GPU",
    **{f"aperture_bar{bar}": f"to the address window BAR{bar}" for bar in range(3)},
    "queue_sync": "on the synchronous queue",
    "queue_async": "on the asynchronous queue",
    "shader_cs": "of compute shaders and kernels",
    "shader_ps": "of pixel shaders",
    "shader_vtg": "of vertex, tessellation and geometry shaders",
    "shader_3d": "of graphics shaders",
}

#: How the instances are combined. `{}` stands for what they are called.
ROLLUPS = {
    "sum": "total of all {}",
    "avg": "mean of the {}",
    "min": "lowest of the {}",
    "max": "highest of the {}",
}
SUBMETRICS = {
    "": "",
    "per_second": "per second",
    "per_cycle_active": "per active cycle",
    "per_cycle_elapsed": "per elapsed cycle",
    "pct_of_peak_sustained_active": "percent of peak over active cycles",
    "pct_of_peak_sustained_elapsed": "percent of peak over elapsed cycles",
    "pct_of_peak_burst_active": "percent of the burst peak over active cycles",
    "pct_of_peak_burst_elapsed": "percent of the burst peak over elapsed cycles",
    "pct": "in percent",
    "ratio": "",
}
#: The submetrics that give what the hardware could do, and not what it did.
PEAKS = {
    "peak_sustained": "per cycle",
    "peak_sustained_active": "over the active cycles",
    "peak_sustained_elapsed": "over the elapsed cycles",
    "peak_sustained_active.per_second": "over the active cycles, per second",
    "peak_sustained_elapsed.per_second": "per second",
    "max_rate": "",
}
