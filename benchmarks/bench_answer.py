"""The time from a large report to its findings, beside the time to read it."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, measure
from benchmarks.inputs import FULL_SET, READY, repeated

LAUNCHES = 500
_READY = f"{READY}; gw.rollup, gw.diagnose"
_READ = "ds = gw.open_profile({path!r})"
_ANSWER = "; assert len(gw.diagnose(gw.rollup(ds, by='kernel_name')))"
_UNSAMPLED = "; ds = ds.isel(metric=[not n.startswith('pmsampling:') for n in ds.metric.values])"


def figures(scratch: Path) -> Iterator[Figure]:
    path = repeated(FULL_SET, LAUNCHES, scratch)
    read = _READ.format(path=str(path))
    alone, answer = measure(_READY, read, 5), measure(_READY, read + _ANSWER, 5)
    work = f"opening, rolling up and diagnosing {LAUNCHES} launches"
    yield Figure(work, "s", answer.seconds, "opening alone", alone.seconds, 3)
    unsampled = measure(_READY, read + _UNSAMPLED + _ANSWER, 5)
    work = "the same, without the metrics that are sampled over time"
    yield Figure(work, "s", unsampled.seconds, "opening alone", alone.seconds)

    path.unlink()
    read = _READ.format(path=str(repeated(FULL_SET, 10 * LAUNCHES, scratch)))
    large = measure(_READY, read + _ANSWER, 5)
    work, tenth = f"opening, rolling up and diagnosing {10 * LAUNCHES:,}", f"{LAUNCHES} launches"
    yield Figure(work, "s", large.seconds, tenth, answer.seconds, 10)
    yield Figure("the same, added memory", "MB", large.extra_mb, tenth, answer.extra_mb, 10)
