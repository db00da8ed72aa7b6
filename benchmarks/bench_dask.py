"""A rollup of more values than the workers may hold, beside one process that holds them all."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Figure, measure
from benchmarks.inputs import MANY_LAUNCHES, READY, repeated

FILES, LAUNCHES, METRICS = 64, 2000, 779
WORKERS, LIMIT_MB = 2, 350

_CLUSTER = f"""
import os
from pathlib import Path
from dask.distributed import Client, LocalCluster
cluster = LocalCluster(
    n_workers={WORKERS}, threads_per_worker=1, memory_limit="{LIMIT_MB}MiB",
    host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs="ERROR",
    scheduler_kwargs={{"dashboard": False}},
)
client = Client(cluster)
pids = sorted(client.run(os.getpid).values())
"""
_WORK = """
groups = gw.rollup(gw.open_profile(pattern, chunks=chunks), by="kernel_name")
np.save(result, groups.value.values)
"""
_WORKERS_PEAKS = """
assert pids == sorted(client.run(os.getpid).values()), "a worker was restarted"
lines = [s for pid in pids for s in Path(f"/proc/{pid}/status").read_text().splitlines()]
Path(peaks).write_text(json.dumps([int(s.split()[1]) / 1024 for s in lines if "VmHWM" in s]))
client.close()
cluster.close()
"""


def figures(scratch: Path) -> Iterator[Figure]:
    report = repeated(MANY_LAUNCHES, LAUNCHES, scratch)
    for rank in range(FILES):
        os.link(report, scratch / f"rank{rank}.ncu-rep")
    results, peaks = [scratch / "chunked.npy", scratch / "whole.npy"], scratch / "peaks"
    paths = (str(scratch / "rank*"), str(peaks))
    given = f"{READY}\nimport numpy as np\npattern, peaks = {paths}\n"
    chunked = f"{given}chunks, result = 'auto', {str(results[0])!r}\n{_CLUSTER}"
    ours = measure(chunked, _WORK + _WORKERS_PEAKS, 1)
    peer = measure(f"{given}chunks, result = None, {str(results[1])!r}", _WORK, 1)
    np.testing.assert_allclose(*(np.load(path) for path in results), rtol=1e-9)

    size, limit = FILES * LAUNCHES * METRICS * 8 / 2**20, WORKERS * LIMIT_MB

    work = f"opening and rolling up {FILES} reports of {LAUNCHES:,} launches on {WORKERS} workers"
    yield Figure(work, "s", ours.seconds, "one process, no `chunks`", peer.seconds)
    yield Figure("the same, the client's peak", "MB", ours.peak_mb, "the same", peer.peak_mb)
    together = sum(json.loads(peaks.read_text()))
    yield Figure("the same, both workers' peaks", "MB", together, "their limits", limit, 1)
    yield Figure("the same, both workers' limits", "MB", limit, "the values", size, 1)
