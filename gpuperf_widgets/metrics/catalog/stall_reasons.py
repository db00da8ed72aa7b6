"""Why a warp does not issue, in plain words."""

from typing import NamedTuple


class Reason(NamedTuple):
    """A reason's label, the family of causes that it belongs to, and what it means."""

    label: str
    cause: str
    meaning: str


_MEMORY, _PIPE, _SYNC = "Waiting for data", "Pipe or queue full", "Synchronisation"
_FETCH, _OTHER, _READY = "Instruction fetch", "Other", "Not stalled"

REASONS = {
    "long_scoreboard": Reason(
        "Long scoreboard",
        _MEMORY,
        "Waits for a global, local or texture load to come back (nvprof: stall_memory_dependency).",
    ),
    "short_scoreboard": Reason(
        "Short scoreboard",
        _MEMORY,
        "Waits for shared memory, a constant load, a shuffle, a transcendental or a dynamic "
        "branch; on GeForce-class chips also FP64.",
    ),
    "wait": Reason(
        "Fixed latency", _MEMORY, "Waits a known few cycles for an earlier instruction's result."
    ),
    "imc_miss": Reason(
        "Constant miss", _MEMORY, "Waits for a constant or kernel argument that missed its cache."
    ),
    "gmma": Reason(
        "Warpgroup MMA",
        _MEMORY,
        "Waits for the warpgroup's matrix instruction, or its other warps.",
    ),
    "math_pipe_throttle": Reason(
        "Math pipe throttle", _PIPE, "The arithmetic pipe that it needs is taken by other warps."
    ),
    "lg_throttle": Reason(
        "LG throttle",
        _PIPE,
        "The queue of global and local accesses is full: too many, too narrow.",
    ),
    "mio_throttle": Reason(
        "MIO throttle",
        _PIPE,
        "The queue for shared memory, special functions and branches is full.",
    ),
    "tex_throttle": Reason(
        "TEX throttle",
        _PIPE,
        "The texture queue is full; on GeForce-class chips FP64 instructions fill it too.",
    ),
    "dispatch_stall": Reason(
        "Dispatch", _PIPE, "The dispatcher holds it back, often over a register port conflict."
    ),
    "barrier": Reason(
        "Barrier", _SYNC, "Waits at __syncthreads() for the rest of its block (nvprof: stall_sync)."
    ),
    "membar": Reason(
        "Memory fence", _SYNC, "Waits at a fence for earlier writes to become visible."
    ),
    "drain": Reason("Drain", _SYNC, "Has finished, and waits for its last stores to complete."),
    "sleeping": Reason("Sleeping", _SYNC, "All its threads are asleep, yielded or blocked."),
    "no_instruction": Reason(
        "No instruction",
        _FETCH,
        "Waits for code: an instruction cache miss, or a very short kernel.",
    ),
    "branch_resolving": Reason("Branch resolving", _FETCH, "Waits to learn where a branch leads."),
    "misc": Reason("Miscellaneous", _OTHER, "A hardware reason that has no counter of its own."),
    "not_selected": Reason(
        "Not selected", _READY, "Could issue, but another warp did: there are warps to spare."
    ),
    "selected": Reason("Issuing", _READY, "Issues an instruction. This is the work, not a stall."),
}

#: Other spellings of a reason.
SAME_AS = {"no_instructions": "no_instruction", "warpgroup_arrive": "gmma"}
#: Every chip has these, so a set that lacks one is partial.
ON_EVERY_CHIP = REASONS.keys() - {"imc_miss", "gmma", "branch_resolving"}
#: States in which a warp is held up by nothing.
NOT_STALLS = ("selected", "not_selected")


#: The reasons in which a warp waits for room in a queue that all warps share.
QUEUE_FULL = ("lg_throttle", "mio_throttle", "tex_throttle")


def reason_of(name: str) -> Reason:
    """Describe any reason, even one that is new."""
    return REASONS.get(name, Reason(name, _OTHER, "See NVIDIA's Profiling Guide."))
