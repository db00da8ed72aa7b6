"""When each verdict and finding is given, with the thresholds that the rules themselves use."""

from functools import partial

from docs.generate.tables import table
from gpuperf_widgets.analysis import verdict
from gpuperf_widgets.analysis.findings import compute, grid, latency, traces, trust, waste
from gpuperf_widgets.analysis.labels import duration
from gpuperf_widgets.analysis.thresholds import IDLE, LARGE, LIMIT, SATURATED
from gpuperf_widgets.analysis.time_breakdown.losses import PAUSE
from gpuperf_widgets.analysis.verdict import loads, pipes


def _pct(percent: float) -> str:
    return f"{percent:.3g} %"


def _share(fraction: float) -> str:
    return _pct(round(100 * fraction))


VERDICTS = {
    "A unit, such as DRAM": f"It is at {_pct(LIMIT)} of its peak or more. The SM and L1TEX do not "
    f"count if SMs have no work for over {_share(verdict.MOSTLY_IDLE)} of the time.",
    "GPU idle": f"The GPU has work for under {_pct(SATURATED)} of a frame, range or trace, unless "
    "even more of the time goes to warps that wait.",
    "Too little work": f"SMs have no work for over {_share(verdict.MOSTLY_IDLE)} of the time. If "
    f"no unit is busy, {_share(verdict.OFTEN_IDLE)} can be enough, and so is a grid of under "
    f"{verdict.THIN:g} waves.",
    "No common limit": "No unit is busy over a group of kernels that may each fill another one.",
    "Latency": "The SM and memory were both measured, and no unit is busy.",
    "Not known": "No measured unit is busy, but an unmeasured one could be.",
}

BUSY_UNITS = {
    "fp64_bound": "The FP64 pipe. On GeForce-class chips it can be deduced, when the stalls that "
    f"it causes take {_pct(pipes.FP64_STALLS)} of warp time.",
    "fp32_bound": f"The FP32 pipe, within {_share(pipes.FP32_LEVEL)} of the busiest unit.",
    "tensor_bound": "The tensor pipe.",
    "issue_bound": "Instruction issue, unless `fp32_bound` holds.",
    "sm_bound": "Another part of the SM.",
    "l1tex_bound": "L1TEX, with its busiest stage.",
    "l2_bound": "L2, unless DRAM is busier.",
    "dram_bound": "DRAM.",
    "memory_bound": "A level of memory that was not recorded.",
    "system_memory_bound": "The memory that a GB10 (DGX Spark) shares with the CPU.",
    "unmeasured_dram": "Possibly DRAM, on a GPU that has no counters for it.",
    "pcie_bound": "PCIe, in a trace.",
    "rt_core_bound": "The ray-tracing cores, in a trace.",
    "world_pipe_bound": "A geometry unit, in a trace.",
    "screen_pipe_bound": "A raster, depth or colour unit, in a trace.",
}

NEEDLESS_WORK = {
    "bank_conflicts": f"{_share(waste.EXCESS)} of shared-memory wavefronts are in excess. Without "
    f"the ideal count, the conflict counter must reach {_share(waste.COUNTED_CONFLICTS)}.",
    "uncoalesced": f"{_share(waste.EXCESS)} of global sectors are in excess. Without the ideal "
    f"count, requests average over {waste.FULL_REQUEST} sectors (twice that on Blackwell), or "
    f"{_share(waste.UNUSED_BYTES)} of their bytes go unused.",
    "local_memory": f"Local memory takes {_share(waste.LOCAL)} of the sectors loaded and stored.",
    "divergence": f"An instruction averages under {compute.DIVERGENT:g} of a warp's threads.",
    "partial_warps": "A block is smaller than a warp, or its warps average under "
    f"{compute.DIVERGENT:g} threads.",
    "tc_overhead": f"Blackwell's tensor controller is {compute.TC_GAP:g} points busier than the "
    "tensor pipe.",
}

WAITING = {
    "latency_bound": "No unit is busy. The largest stall is named if it takes "
    f"{_pct(latency.DOMINANT)} of warp time.",
    "no_common_limit": "No unit is busy over a group of different kernels.",
    "dominant_stall": f"Throughputs were not recorded, and one stall takes {_pct(latency.ALONE)} "
    "of warp time.",
    "low_occupancy": f"No unit is known to be busy, and occupancy is at most {_pct(latency.LOW)}. "
    f"Either a resource holds it there, or it is under {_share(latency.SHORTFALL)} of the "
    "theoretical.",
    "small_grid": f"There are fewer blocks than SMs, or under {verdict.THIN:g} waves with no unit "
    f"busy. L2 and DRAM are under {_pct(SATURATED)}.",
    "tail_effect": f"There are under {grid.FEW_WAVES:g} waves, and a partial last one leaves SMs "
    "idle.",
    "imbalance": f"There is no tail, yet SMs are idle for {_share(grid.UNEVEN)} of the time.",
    "idle_sms": f"SMs are idle for {_share(grid.NOTABLY_IDLE)} of a group of different grids.",
    "short_kernel": f"A launch lasts under {duration(loads.SHORT)}.",
}

SPANS = {
    "gpu_idle": f"The GPU has work for under {_pct(SATURATED)} of the time.",
    "idle_during_copy": f"The GPU is idle while PCIe is at {_pct(traces.TRANSFER)} or more.",
    "async_compute": f"Compute is on the graphics queue for {_pct(IDLE)} of the time, the async "
    "queue is idle, and no unit is busy.",
}

WHOLE_PROFILE = {
    "layout_conversion": "A library's transposes and padding, such as NCHW to NHWC.",
    "tensor_copies": "PyTorch's kernels that only copy or cast a tensor.",
    "launch_bound": f"Gaps of under {duration(PAUSE)} before a launch that came late.",
    "cpu_pauses": "Longer gaps before a launch that came late.",
    "sync_bound": "Gaps that a synchronisation caused.",
    "queued_gaps": "Gaps between kernels that were already queued.",
    "idle_gaps": "Gaps whose launching calls were not recorded.",
    "exposed_communication": "Communication with no compute beside it.",
    "waiting_on_copies": "Copies with no kernel beside them.",
}

TRUST = {
    "failed_launch": "A launch has no duration and no counters.",
    "unlocked_clocks": "Clocks were not locked, and there were several passes.",
    "impossible_percentage": f"A percentage that cannot pass 100 is over {trust.IMPOSSIBLE:g}.",
    "rate_above_peak": "In a joined profile, DRAM's bytes over the traced time pass "
    f"{_pct(trust.IMPOSSIBLE)} of its peak.",
    "hidden_tensor": "A single-pass SM figure leaves out a busier tensor pipe.",
    "async_overlap": f"Async compute runs beside drawing for {_pct(IDLE)} of the time, so the "
    "counters hold both.",
}


def _codes(heading: str, findings: dict[str, str]) -> str:
    return table(("Code", heading), [(f"`{code}`", text) for code, text in findings.items()])


BLOCKS = {
    "verdicts": partial(table, ("Verdict", "Holds when"), VERDICTS.items()),
    "busy_units": partial(_codes, "What is busy", BUSY_UNITS),
    "needless_work": partial(_codes, "Holds when", NEEDLESS_WORK),
    "waiting": partial(_codes, "Holds when", WAITING),
    "spans": partial(_codes, "Holds when", SPANS),
    "whole_profile": partial(_codes, f"{_share(LARGE)} of the time goes to", WHOLE_PROFILE),
    "trust": partial(_codes, "Holds when", TRUST),
}
