"""What people type when they look for a metric, and the words that names have for it."""

#: Words that say nothing of which metric is wanted.
FILLERS = frozenset(
    (
        *("a", "an", "and", "are", "by", "did", "do", "does", "for", "from", "how", "i", "in"),
        *("is", "it", "many", "me", "metric", "much", "my", "number", "of", "on", "show", "that"),
        *("the", "to", "was", "were", "what", "which", "with"),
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
    "bandwidth": ("throughput",),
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
    "sfu": ("xu",),
    "percent": ("pct",),
    "percentage": ("pct",),
    "average": ("avg",),
    "mean": ("avg",),
    "total": ("sum",),
    "maximum": ("max",),
    "minimum": ("min",),
}
