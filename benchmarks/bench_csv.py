"""A wide Nsight Compute CSV, against a bare `pandas.read_csv` and against ten times its size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Figure, Measured, measure

LAUNCHES, METRICS = 2_000, 1_000
# Linear growth is ten times. The rest allows for caches and noise.
LINEAR = 12.5

_IDENTITY = "ID,Process ID,Process Name,Host Name,Kernel Name,Context,Stream,Block Size,Grid Size"
_KINDS = (
    ("sum", "", "{:.0f}", 1e7),
    ("avg", "cycle", "{:.2f}", 1e6),
    ("avg.pct_of_peak_sustained_elapsed", "%", "{:.2f}", 100),
    ("sum.per_second", "Gbyte/s", "{:.6f}", 900),
)


def _line(cells: list[str]) -> str:
    return '"' + '","'.join(cells) + '"\n'


def write_csv(path: Path, launches: int, grouped: bool = False) -> Path:
    """Write a raw page as ncu quotes it, with random values so that no cache can help."""
    kinds = [_KINDS[j % len(_KINDS)] for j in range(METRICS)]
    header = [*_IDENTITY.split(","), "Device", "CC", "device__attribute_display_name"]
    values = _line([form.replace(":", ":,") if grouped else form for _, _, form, _ in kinds])
    tops, random = np.array([top for *_, top in kinds]), np.random.default_rng(0)
    with path.open("w") as file:
        file.write(_line(header + [f"sm__counter{j}.{kind[0]}" for j, kind in enumerate(kinds)]))
        file.write(_line([""] * len(header) + [unit for _, unit, _, _ in kinds]))
        for i in range(launches):
            launch = [str(i), "1", "app", "host", f"void step<{i % 50}>(float *, int)", "1", "7"]
            launch += ["(256, 1, 1)", f"({i + 1}, 1, 1)", "0", "8.6", "NVIDIA A10"]
            file.write(_line(launch)[:-1] + "," + values.format(*tops * random.random(METRICS)))
    return path


def _timed(module: str, function: str, path: Path, repeats: int = 3) -> Measured:
    """Time a reader, after one launch's file has made it import all that it needs."""
    first = write_csv(path.with_name("one-launch.csv"), 1)
    setup = f"from {module} import {function}; {function}({str(first)!r})"
    return measure(setup, f"{function}({str(path)!r})", repeats)


_ours = partial(_timed, "gpuperf_widgets", "open_profile")
_pandas = partial(_timed, "pandas", "read_csv")


def figures(scratch: Path) -> Iterator[Figure]:
    """Measure, with the input files written to `scratch`."""
    size = f"{LAUNCHES:,} launches by {METRICS:,} metrics"
    plain = write_csv(scratch / "wide.csv", LAUNCHES)
    ours = _ours(plain)
    yield Figure(f"wide CSV, {size}", "s", ours.seconds, "read_csv", _pandas(plain).seconds, 2)

    grouped = write_csv(scratch / "wide-grouped.csv", LAUNCHES, grouped=True)
    seconds, peer = _ours(grouped).seconds, _pandas(grouped).seconds
    yield Figure("the same with thousands separators", "s", seconds, "read_csv", peer, 2)

    large = write_csv(scratch / "wide-large.csv", 10 * LAUNCHES)
    ten = _ours(large, repeats=2)
    large.unlink()
    work = "wide CSV, ten times the launches"
    yield Figure(work, "s", ten.seconds, "a tenth of it", ours.seconds, LINEAR)
    yield Figure(work, "MB", ten.extra_mb, "a tenth of it", ours.extra_mb, LINEAR)
