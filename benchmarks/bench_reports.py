"""Every scalar of a large binary report, beside NVIDIA's own readers."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Measured, measure
from benchmarks.inputs import FULL_SET, MANY_LAUNCHES, READY, repeated

# Report, launches, metrics, and the most time and memory allowed as shares of `ncu_report`'s.
CASES = ((FULL_SET, 500, 2107, 1 / 40, 1 / 20), (MANY_LAUNCHES, 2000, 779, 1 / 30, None))

_NCU_REPORT = """
    context = ncu_report.load_report(path)
    launches = 0
    for r in range(context.num_ranges()):
        found = context.range_by_idx(r)
        for a in range(found.num_actions()):
            action, launches = found.action_by_idx(a), launches + 1
            for name in action.metric_names():
                action.metric_by_name(name).value()
    assert launches == expected
"""
_BYTES = """
    with open(path, "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
"""
_NCU_CSV = """
    command = ["ncu", "--import", path, "--csv", "--page", "raw"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
"""


def _ours(path: Path, launches: int, metrics: int, repeats: int) -> Measured:
    work = f"assert gw.open_profile({str(path)!r}).value.shape == {launches, metrics}"
    return measure(READY, work, repeats)


def figures(scratch: Path) -> Iterator[Figure]:
    for name, launches, metrics, time_share, memory_share in CASES:
        path = repeated(name, launches, scratch)
        given = f"path, expected = {str(path)!r}, {launches}"
        work = f"{launches:,} launches by {metrics:,} metrics ({path.stat().st_size / 1e6:.0f} MB)"
        ours = _ours(path, launches, metrics, 5)
        peer = measure(f"import ncu_report; {given}", _NCU_REPORT, 1)
        yield Figure(work, "s", ours.seconds, "`ncu_report`", peer.seconds, time_share)
        yield Figure(
            "the same, peak memory", "MB", ours.peak_mb, "`ncu_report`", peer.peak_mb, memory_share
        )
        if shutil.which("ncu"):
            peer = measure(f"import subprocess; {given}", _NCU_CSV, 1)
            yield Figure("the same", "s", ours.seconds, "`ncu --import --csv`", peer.seconds)
        else:
            print("ncu is not on PATH, so `ncu --import --csv` is left out.", file=sys.stderr)
        peer = measure(f"buffer = bytearray(1 << 20); {given}", _BYTES)
        yield Figure("the same", "s", ours.seconds, "reading the bytes", peer.seconds)

        path.unlink()
        path = repeated(name, 10 * launches, scratch)
        large, tenth = _ours(path, 10 * launches, metrics, 5), f"{launches:,} launches"
        yield Figure(
            f"{10 * launches:,} such launches", "s", large.seconds, tenth, ours.seconds, 10
        )
        yield Figure("the same, added memory", "MB", large.extra_mb, tenth, ours.extra_mb, 10)
        path.unlink()
