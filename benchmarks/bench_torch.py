"""A long PyTorch trace: opening it and breaking its time down, against HolisticTraceAnalysis.

That package has its own bounds on what it needs, so it goes in an environment of its own.
GPUPERF_HTA_PYTHON names a Python that has it. Without that, it is installed in a temporary one.
"""

import gzip
import json
import os
import subprocess
import venv
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Measured, measure

SEED = "torch/a100-nccl-training.pt.trace.json.gz"
SIZE = 100_000_000
HTA = "HolisticTraceAnalysis"

_IDS = ("correlation", "External id", "Ev Idx")
_THEIRS = """
analysis = TraceAnalysis(trace_dir={folder!r}, include_last_profiler_step=True)
found = analysis.get_temporal_breakdown(visualize=False)
found.to_json({result!r}, orient="records")
"""


def write_trace(path: Path, size: int) -> Path:
    """Repeat the real trace's events, each time later and with new ids, up to `size` bytes."""
    seed = json.loads(gzip.decompress((Path(os.environ["GPUPERF_CORPUS"]) / SEED).read_bytes()))
    events = seed.pop("traceEvents")
    timed = [event for event in events if event["ph"] == "X"]
    period = int(max(x["ts"] + x["dur"] for x in timed) - min(x["ts"] for x in timed)) + 1
    path.parent.mkdir()
    with path.open("w") as file:
        file.write(json.dumps(seed, indent=1)[:-1] + ', "traceEvents": [\n')
        file.write(json.dumps(events)[1:-1])
        events = [event for event in events if event["ph"] != "M"]
        while file.tell() < size:
            for event in events:
                _move_on(event, period)
            file.write(",\n" + json.dumps(events)[1:-1])
        file.write("]}")
    return path


def _move_on(event: dict, period: int) -> None:
    event["ts"] += period
    if event.get("name", "").startswith("ProfilerStep#"):
        event["name"] = f"ProfilerStep#{int(event['name'].partition('#')[2]) + 10}"
    for holder, keys in ((event, ("id",)), (event.get("args", {}), _IDS)):
        for key in holder.keys() & keys:
            holder[key] += 1_000_000


def _python_with_hta(scratch: Path) -> str:
    if given := os.environ.get("GPUPERF_HTA_PYTHON"):
        return given
    venv.create(scratch / "hta", with_pip=True)
    python = str(scratch / "hta/bin/python")
    subprocess.run([python, "-m", "pip", "install", "-q", f"{HTA}==0.5.0"], check=True)
    return python


def _ours(path: Path, repeats: int) -> Measured:
    # A trace of one kernel sets off the imports that would otherwise be timed.
    setup = """
        import gpuperf_widgets as gw
        gw.time_breakdown(gw.open_profile("tests/cases/torch.pt.trace.json"))
    """
    return measure(setup, f"gw.time_breakdown(gw.open_profile({str(path)!r}))", repeats)


def _agreement(path: Path, theirs: dict[str, float]) -> Iterator[Figure]:
    """HTA rounds each start up to a whole µs and each end down, so kernels get shorter."""
    import gpuperf_widgets as gw

    found = gw.time_breakdown(gw.open_profile(path)).isel(device=0)
    pairs = {
        "window": (found.window, "kernel_time(us)"),
        "compute time": (found.time.sel(activity="compute"), "compute_time(us)"),
        "idle time": (found.time.sel(activity="idle"), "idle_time(us)"),
    }
    for name, (ours, column) in pairs.items():
        yield Figure(f"its {name}", "ms", ours.item() / 1e6, HTA, theirs[column] / 1e3)


def figures(scratch: Path) -> Iterator[Figure]:
    path, result = write_trace(scratch / "one/t.json", SIZE), scratch / "hta.json"
    megabytes, ours = path.stat().st_size / 1e6, _ours(path, 3)
    theirs = _THEIRS.format(folder=str(path.parent), result=str(result))
    setup = "from hta.trace_analysis import TraceAnalysis"
    peer = measure(setup, theirs, 1, _python_with_hta(scratch))
    work = f"opening {megabytes:.0f} MB of JSON and breaking its time down"
    yield Figure(work, "s of CPU", ours.cpu_seconds, HTA, peer.cpu_seconds, 1 / 5)
    yield Figure("the same, peak memory", "MB", ours.peak_mb, HTA, peer.peak_mb, 1)
    yield from _agreement(path, json.loads(result.read_text())[0])
    larger = write_trace(scratch / "ten/t.json", 10 * path.stat().st_size)
    times, ten = larger.stat().st_size / path.stat().st_size, _ours(larger, 3)
    work = f"{times:.1f} times as much"
    yield Figure(work, "s of CPU", ten.cpu_seconds, "the first", ours.cpu_seconds, times)
    yield Figure("the same, added memory", "MB", ten.extra_mb, "the first", ours.extra_mb, times)
