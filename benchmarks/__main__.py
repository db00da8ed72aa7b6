"""Run the benchmarks, and print each figure beside its peer's as a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Figure

NAMES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _ratio(value: float) -> str:
    return f"1/{_number(1 / value)}" if 0 < value < 0.5 else _number(value)


def row(figure: Figure) -> str:
    """Format one line of the table."""
    ours, peer = (f"{_number(value)} {figure.unit}" for value in (figure.ours, figure.peer))
    ratio = _ratio(figure.ours / figure.peer) if figure.peer else ""
    target = ""
    if figure.at_most is not None:
        target = f"at most {_ratio(figure.at_most)}: {'met' if figure.met else '**missed**'}"
    cells = (figure.work, ours, figure.peer_name, peer, ratio, target)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model or platform.machine()}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f} at the start."
    )


def main() -> int:
    """Return 1 if a target is missed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(NAMES)} (default: all)")
    names = parser.parse_args().names or NAMES
    if unknown := sorted(set(names) - set(NAMES)):
        parser.error(f"no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}")
    print(_machine(), end="\n\n")
    print("| work | ours | peer | peer's | ours / peer's | target |\n" + "|---" * 6 + "|")
    met = True
    for name in names:
        with tempfile.TemporaryDirectory(prefix="gpuperf-benchmarks-") as scratch:
            for figure in import_module(f"benchmarks.bench_{name}").figures(Path(scratch)):
                print(row(figure), flush=True)
                met &= figure.met
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
