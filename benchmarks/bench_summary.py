"""`summary` beside `diagnose` of the same rollup."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, measure
from benchmarks.inputs import FULL_SET, READY, corpus_report

_SETUP = READY + "; gw.summary, gw.diagnose; ops = gw.rollup(gw.open_profile({path!r}), {by!r})"
_ROLLUPS = {
    "a full report": (FULL_SET, "ncu-rep", "kernel_name"),
    "143 launches": ("rtx2070s-2023.3-alife-thrust-143k.ncu-rep", "ncu-rep", "kernel"),
    "a PyTorch trace": ("h100-qwen.pt.trace.json.gz", "torch", "operator"),
}


def figures(scratch: Path) -> Iterator[Figure]:
    for title, (name, folder, by) in _ROLLUPS.items():
        setup = _SETUP.format(path=str(corpus_report(name, folder)), by=by)
        ours, peer = (measure(setup, f"gw.{call}(ops)", 5) for call in ("summary", "diagnose"))
        yield Figure(
            f"`summary` of {title}", "s", ours.cpu_seconds, "`diagnose`", peer.cpu_seconds, 1.5
        )
