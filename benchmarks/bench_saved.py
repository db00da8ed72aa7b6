"""A saved profile, beside the report that it was converted from."""

from collections.abc import Iterator
from pathlib import Path

import gpuperf_widgets as gw
from benchmarks.harness import Figure, measure
from benchmarks.inputs import MANY_LAUNCHES, READY, repeated

LAUNCHES = 2000


def figures(scratch: Path) -> Iterator[Figure]:
    report, saved = repeated(MANY_LAUNCHES, LAUNCHES, scratch), scratch / "saved.gpuperf"
    gw.save(gw.open_profile(report), saved)
    # Its size is not shown: repeated launches compress far better than real ones.
    ours, peer = (measure(READY, f"gw.open_profile({str(p)!r})").seconds for p in (saved, report))
    yield Figure(f"opening {LAUNCHES:,} saved launches", "s", ours, "opening the report", peer)
