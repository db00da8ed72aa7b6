"""The terms that the screens use. The manual's glossary and the tooltips are both made from it."""

from typing import NamedTuple


class Term(NamedTuple):
    """A term, what it means, and the pattern that finds it in a sentence.

    A term with no pattern gets no tooltip, because it is too common or has other meanings.
    """

    name: str
    meaning: str
    pattern: str = ""


GLOSSARY = {
    "The GPU": (
        Term(
            "SM",
            "A streaming multiprocessor, one of the many processors that run a kernel's threads.",
            "SMs?",
        ),
        Term(
            "Unit",
            "A part of the GPU with counters of its own, such as the SM, L2 or DRAM.",
        ),
        Term("Instance", "One copy of a unit, such as one SM.", "[Ii]nstances?"),
        Term(
            "Pipe",
            "The part of an SM that runs one kind of instruction. The tensor pipe multiplies "
            "matrices.",
            "(?<![Ww]orld )(?<![Ss]creen )[Pp]ipes?",
        ),
        Term("L1TEX", "Each SM's first-level cache, shared memory and texture unit.", "L1TEX"),
        Term("LSU", "The load-store unit, which sends memory instructions to L1TEX.", "LSU"),
        Term("L2", "The cache that all SMs share.", "L2"),
        Term("DRAM", "The GPU's main memory.", "DRAM"),
    ),
    "Work": (
        Term("Kernel", "A function that runs on the GPU. A launch is one run of it."),
        Term(
            "Operator",
            "A group of launches that do one job, such as those of a PyTorch operator.",
            "[Oo]perators?",
        ),
        Term(
            "NVTX range", "A span of time that a program names for profilers.", "NVTX(?: ranges?)?"
        ),
        Term("Warp", "A group of 32 threads that run each instruction together.", "[Ww]arps?"),
        Term(
            "Block",
            "A group of threads that run on one SM and can share memory. A launch's blocks form "
            "its grid.",
            r"blocks|(?<=\d )block|[Bb]lock size",
        ),
        Term(
            "Wave",
            "As many blocks as the GPU holds at once. A partly filled last wave leaves a tail.",
            "[Ww]aves?",
        ),
        Term(
            "Occupancy",
            "The share of an SM's room for warps that is filled. Theoretical occupancy is the most "
            "that a kernel's resources allow.",
            "[Oo]ccupancy",
        ),
        Term(
            "Issue", "The start of a warp's next instruction.", "[Ii]nstruction issue|issue slots?"
        ),
        Term("Stall", "A cycle in which a warp cannot issue, and the reason.", "[Ss]talls?"),
        Term(
            "Latency",
            "Waiting for results. It is the limit when SMs have work but no unit is busy.",
            "(?<!Fixed )[Ll]atency",
        ),
        Term("IPC", "Warp instructions executed per active cycle.", "IPC"),
        Term("SASS", "The GPU's machine instructions.", "SASS"),
    ),
    "Memory": (
        Term("Global memory", "Data that all threads can reach, which is kept in DRAM."),
        Term(
            "Shared memory",
            "A small, fast memory in each SM, which the threads of a block share.",
        ),
        Term("Sector", "An aligned piece of 32 bytes, the least that caches move.", "[Ss]ectors?"),
        Term(
            "Wavefront",
            "As much of a warp's memory request as L1TEX can serve in one cycle.",
            "[Ww]avefronts?",
        ),
        Term(
            "Coalesced",
            "A warp's threads touch neighbouring addresses, and so need few sectors.",
            "(?:[Uu]nc|[Cc])oalesc(?:ed|ing)",
        ),
        Term(
            "Bank conflict",
            "A warp's threads need different words from one bank of shared memory, which takes "
            "extra wavefronts.",
            "[Bb]ank conflicts?",
        ),
        Term(
            "Excess",
            "The sectors or wavefronts beyond what the best pattern of access would need.",
            "[Ee]xcess",
        ),
        Term(
            "Local memory",
            "A thread's private data that is kept in DRAM and its caches, not in registers.",
            "[Ll]ocal memory",
        ),
    ),
    "Measurements": (
        Term("Metric", "A named figure about a launch, such as its duration or a hardware count."),
        Term("Trace", "A record of when each kernel ran in a real run."),
        Term(
            "Pass",
            "One replay of a launch. The GPU counts only a few things at once, so a profile needs "
            "several.",
            r"[Rr]eplay pass(?:es)?|(?<=\d )pass(?:es)?|[Pp]ass(?= \d)",
        ),
        Term(
            "Throughput",
            "The percentage of peak of a unit's busiest part. NVIDIA also calls it speed of light.",
            "[Tt]hroughputs?",
        ),
        Term(
            "Active cycles",
            "The cycles in which a unit had work. Elapsed cycles are all those of the launch.",
            "(?:[Aa]ctive|[Ee]lapsed) cycles",
        ),
        Term(
            "Roofline",
            "A chart of operations per second against operations per byte, under the roof that "
            "the GPU's peaks set.",
            "[Rr]oof(?:line)?",
        ),
        Term(
            "Rollup",
            "The figures that a group of launches would give if they ran back to back as one.",
            "[Rr]ollups?|[Rr]olled[ -]up",
        ),
        Term(
            "Pooled",
            "A group's throughput, found by rolling up each part and then taking the busiest.",
            "[Pp]ooled",
        ),
        Term(
            "Time-weighted",
            "The mean of the launches' own throughputs, weighted by time. It is never below the "
            "pooled figure.",
            "[Tt]ime-weighted",
        ),
        Term("Limiter", "What holds a kernel back, such as its busiest unit or latency."),
        Term(
            "Time at stake",
            "The time that a finding is about. It is not a predicted saving.",
            "[Aa]t stake",
        ),
        Term("≈", "An estimate, such as a figure that was sampled, deduced or borrowed.", "≈"),
        Term("≤", "An upper bound. The true figure is this or less.", "≤"),
        Term("≥", "A lower bound. The true figure is this or more.", "≥"),
    ),
}
