"""What a sampler reports of a simulated pass: percentages over all instances, by time."""

from collections.abc import Mapping

import numpy as np

from gpuperf_widgets.examples.chips import Chip
from gpuperf_widgets.metrics.names import pct
from gpuperf_widgets.metrics.parts import KNOWN_PARTS
from gpuperf_widgets.schema import Floats

# Each signal is the largest of its counters' percentages.
_TRIAGE = {
    # The single-pass subset: it has no tensor pipe.
    "TriageSCG.sm__throughput": (
        "sm__inst_executed",
        "sm__inst_executed_pipe_alu",
        "sm__inst_executed_pipe_xu",
        "smsp__inst_executed_pipe_fma",
        "smsp__inst_executed_pipe_fmaheavy",
    ),
    "SM_A.TriageSCG.l1tex__throughput": (
        "l1tex__data_pipe_lsu_wavefronts",
        "l1tex__data_pipe_tex_wavefronts",
        "l1tex__f_wavefronts",
        "l1tex__lsu_writeback_active",
        "l1tex__tex_writeback_active",
    ),
    "LTS.TriageSCG.lts__throughput": tuple(KNOWN_PARTS["lts__throughput"]),
}
_EVERYWHERE = {
    "pmsampling:sm__pipe_tensor_cycles_active_realtime": ("sm__pipe_tensor_cycles_active",),
    "pmsampling:sm__pipe_tc_cycles_active_realtime": ("sm__pipe_tc_cycles_active",),
    "pmsampling:sm__inst_executed_realtime": ("sm__inst_executed",),
    "pmsampling:sm__inst_executed_pipe_alu_realtime": ("sm__inst_executed_pipe_alu",),
    "pmsampling:dramc__throughput": ("dram__bytes",),
    "pmsampling:dramc__read_throughput": ("dram__bytes_read",),
    "pmsampling:dramc__write_throughput": ("dram__bytes_write",),
}


def sampled_signals(counts: Mapping[str, Floats], chip: Chip) -> dict[str, Floats]:
    """Return the signals whose counters this pass has, each as one instance."""
    peaks = chip.peaks

    def percent(counter: str) -> Floats:
        cycles = counts[f"{counter.partition('__')[0]}__cycles_elapsed"].sum(axis=0)
        found: Floats = 100 * counts[counter].sum(axis=0) / (peaks[counter] * cycles)
        return found

    signals = _EVERYWHERE if chip.has_tc else _EVERYWHERE | _TRIAGE
    return {
        pct(name): np.max(parts, axis=0, keepdims=True)
        for name, counters in signals.items()
        if (parts := [percent(counter) for counter in counters if counter in counts])
    }
