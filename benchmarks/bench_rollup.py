"""A correct rollup, beside the plain mean that it replaces."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, measure

LAUNCHES, METRICS, GROUPS = 100_000, 1000, 100

_SETUP = f"""
import pandas as pd
import gpuperf_widgets as gw
from benchmarks.inputs import step_profile
ds, rollup = step_profile({LAUNCHES}, {METRICS}, {GROUPS}), gw.rollup
"""
_PANDAS = "frame = pd.DataFrame(ds.value.values, copy=False)"


def figures(scratch: Path) -> Iterator[Figure]:
    shape = (GROUPS, METRICS)
    ours = measure(_SETUP, f"assert rollup(ds, by='nvtx').value.shape == {shape}", 5)
    plain = f"assert frame.groupby(ds.nvtx.values).mean().shape == {shape}"
    peer = measure(_SETUP + _PANDAS, plain, 5)
    work = f"rollup of {LAUNCHES:,} launches by {METRICS:,} metrics into {GROUPS} groups"
    yield Figure(work, "s", ours.seconds, "pandas' `groupby().mean()`", peer.seconds, 3)
    size = LAUNCHES * METRICS * 8 / 2**20
    yield Figure("the same, added memory", "MB", ours.extra_mb, "the input's size", size, 0.5)
