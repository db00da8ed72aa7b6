"""What people type when they look for a metric, and the words that names have for it."""

#: Words that say nothing of which metric is wanted.
FILLERS = frozenset(
    (
        *("a", "an", "and", "are", "by", "did", "do", "does", "for", "from", "how", "i", "in"),
        *("is", "it", "many", "me", "metric", "much", "my", "number", "of", "on", "show", "that"),
        *("the", "to", "was", "were", "what", "which", "with"),
        *("any", "at", "has", "have", "kernel", "there", "this", "why"),
    )
)

#: Words that fit all of a unit's metrics, although their descriptions may not have them.
UNIT_WORDS = {"l1tex": "L1 cache", "lts": "L2 cache", "dram": "device memory", "device": "GPU"}

#: Each word, in the singular, with those that may stand for it in a name or a description.
SYNONYMS = {
    "vram": ("dram",),
    "hbm": ("dram",),
    "gddr": ("dram",),
    "fb": ("dram",),
    "l1": ("l1tex",),
    "l2": ("lts",),
    "smem": ("shared",),
    "shmem": ("shared",),
    "gmem": ("global",),
    "lmem": ("local",),
    "memory": ("mem",),
    "instruction": ("inst",),
    "load": ("ld",),
    "store": ("st",),
    "atomic": ("atom",),
    "reduction": ("red",),
    "written": ("write",),
    "reg": ("register",),
    "block": ("cta",),
    "cluster": ("cga",),
    "time": ("duration",),
    "runtime": ("duration",),
    "latency": ("duration",),
    "clock": ("frequency",),
    "speed": ("frequency", "throughput"),
    "bandwidth": ("throughput", "second"),
    "bw": ("bandwidth", "throughput"),
    "utilization": ("throughput", "pct"),
    "utilisation": ("throughput", "pct"),
    "usage": ("throughput", "pct", "use"),
    "sol": ("throughput",),
    "traffic": ("byte", "sector"),
    "transaction": ("sector", "wavefront"),
    "coalesced": ("coalescing", "uncoalesced"),
    "coalescing": ("uncoalesced",),
    "uncoalesced": ("coalescing",),
    "divergence": ("divergent",),
    "stall": ("stalled",),
    "spill": ("spilling",),
    "sync": ("barrier",),
    "syncthread": ("barrier",),
    "float": ("fp32",),
    "double": ("fp64",),
    "half": ("fp16",),
    "mma": ("tensor",),
    "matmul": ("tensor",),
    "icache": ("icc",),
    "sfu": ("xu",),
    "sb": ("scoreboard",),
    "sampling": ("sample",),
    "missed": ("miss",),
    "accessing": ("aperture",),
    "system": ("sysmem",),
    "request": ("requested",),
    "clc": ("workid",),
    "explicit": ("memdesc",),
    "percent": ("pct",),
    "percentage": ("pct",),
    "average": ("avg",),
    "mean": ("avg",),
    "total": ("sum",),
    "maximum": ("max",),
    "minimum": ("min",),
}

_COMPRESSION = "lrc__average_ilc_output_sector_compression_achieved_rate"
_HALF = "derived__{}__sass_thread_inst_executed_op_{}".format
#: Labels that ncu prints for more than one metric, so that no reader can go by them. A search can.
LOOSE_LABELS = {
    "SM Frequency": ("sm__cycles_elapsed.avg.per_second", "smsp__cycles_elapsed.avg.per_second"),
    "L2 Compression Input Sectors": ("lts__gcomp_input_sectors.sum", "lrc__ilc_input_sectors.sum"),
    "L2 Compression Success Rate": ("lrc__average_ilc_input_sector_success_rate.pct",),
    "L2 Compression Ratio": (f"{_COMPRESSION}.pct", f"{_COMPRESSION}.ratio"),
    "Maximum Sampling Interval": tuple(
        f"profiler__pmsampler_interval_{measure}" for measure in ("time", "cycles")
    ),
    "Predicated-On HFMA Operations Per Cycle": (_HALF("smsp", "hfma_pred_on_x4"),),
    "Theoretical Predicated-On HFMA Operations": (_HALF("sm", "hfma_pred_on_x4"),),
}

_USED_BYTES = "smsp__sass_average_data_bytes_per_sector_mem_global_op_{}.{}".format
_LOAD_EFFICIENCY = (_USED_BYTES("ld", "pct"), _USED_BYTES("ld", "ratio"))
_STORE_EFFICIENCY = (_USED_BYTES("st", "pct"), _USED_BYTES("st", "ratio"))
#: What programmers call a metric, often after nvprof, where its name has other words.
EVERYDAY_NAMES = {
    "bandwidth": ("dram__bytes.sum.per_second",),
    "memory bandwidth": ("dram__bytes.sum.per_second",),
    "threads per block": ("launch__block_size",),
    "shared memory usage": ("launch__shared_mem_per_block",),
    "warp execution efficiency": ("smsp__thread_inst_executed_per_inst_executed.ratio",),
    "global load efficiency": _LOAD_EFFICIENCY,
    "gld efficiency": _LOAD_EFFICIENCY,
    "global store efficiency": _STORE_EFFICIENCY,
    "gst efficiency": _STORE_EFFICIENCY,
}
