"""Measure a piece of work and its peer in one run, each in a fresh process."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent
#: The checkout whose package is measured. The inputs are always made by this one.
CHECKOUT = Path(os.environ.get("GPUPERF_CHECKOUT", ROOT)).resolve()

_SCRIPT = """\
import gc, json, sys, time, warnings
sys.path.insert(0, {checkout!r})
warnings.simplefilter("ignore")

def kilobytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field))

{setup}
gc.collect()  # or the set-up's objects are collected, by chance, in the time of the work
with open("/proc/self/clear_refs", "w") as refs:
    refs.write("5")  # forget the set-up's peak
before, start, used = kilobytes("VmRSS"), time.perf_counter(), time.process_time()
{work}
seconds, peak = time.perf_counter() - start, kilobytes("VmHWM")
print(json.dumps([seconds, peak / 1024, (peak - before) / 1024, time.process_time() - used]))
"""


@dataclass(frozen=True)
class Measured:
    """Wall time of the work; the process's peak memory, and the part that the work added."""

    seconds: float
    peak_mb: float
    extra_mb: float
    cpu_seconds: float = 0


@dataclass(frozen=True)
class Figure:
    """One line of the results. `ours / peer` must not exceed `at_most`, where there is one."""

    work: str
    unit: str
    ours: float
    peer_name: str
    peer: float
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return self.at_most is None or self.ours <= self.at_most * self.peer


@cache
def _compile_package() -> None:
    """Compile the package as pip would have, or else a reader's first import does it each time."""
    compileall.compile_dir(CHECKOUT / "gpuperf_widgets", quiet=1)


def measure(setup: str, work: str, repeats: int = 3, python: str = sys.executable) -> Measured:
    """Run `setup` untimed and then `work`, and return the quickest of a few runs. Linux only."""
    _compile_package()
    script = _SCRIPT.format(
        checkout=str(CHECKOUT), setup=textwrap.dedent(setup), work=textwrap.dedent(work)
    )
    runs = []
    for _ in range(repeats):
        done = subprocess.run(
            [python, "-c", script],
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
        )
        runs.append(Measured(*json.loads(done.stdout.splitlines()[-1])))
    return min(runs, key=lambda run: run.seconds)


def gpuperf(*arguments: object) -> list[str]:
    """Return a command that does what the installed `gpuperf` does, for `time_commands`."""
    script = "from gpuperf_widgets.cli import script; raise SystemExit(script())"
    return [sys.executable, "-c", script, *map(str, arguments)]


def time_commands(commands: Sequence[Sequence[str]], repeats: int) -> list[float]:
    """Return each command's best wall time. They run in turns, to meet the same conditions."""
    best = [float("inf")] * len(commands)
    with tempfile.TemporaryDirectory() as bytecode:
        # The first round compiles, as pip would have, even where Python is told to write nothing.
        env = {"PYTHONPYCACHEPREFIX": bytecode, **os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        for _ in range(repeats + 1):
            for at, command in enumerate(commands):
                start = time.perf_counter()
                subprocess.run(command, check=True, capture_output=True, cwd=CHECKOUT, env=env)
                best[at] = min(best[at], time.perf_counter() - start)
    return best
