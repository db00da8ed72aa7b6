"""`gpuperf summary` on a small report, beside starting Python and importing xarray."""

import compileall
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import gpuperf_widgets as gw
from benchmarks.harness import Figure
from tests.support import corpus_path

_REPEATS = 9


def figures(scratch: Path) -> Iterator[Figure]:
    # As pip would. An editable install has no bytecode where Python is told to write none.
    compileall.compile_dir(Path(gw.__file__).parent, quiet=1)
    report = corpus_path("ncu-rep/rtx3070-2022.3-*")
    ours = [str(Path(sys.executable).with_name("gpuperf")), "summary", str(report)]
    commands = (ours, [sys.executable, "-c", "import xarray"])
    best = [float("inf")] * 2
    for _ in range(_REPEATS):  # in turns, so that both meet the same conditions
        for at, command in enumerate(commands):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            best[at] = min(best[at], time.perf_counter() - start)
    yield Figure("`gpuperf summary`, 3 launches", "s", best[0], "`import xarray`", best[1], 1.5)
