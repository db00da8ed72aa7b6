"""A brief, from an opened profile to its text, beside `diagnose` of the same rollup."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, measure
from benchmarks.inputs import FULL_SET, READY, corpus_report, repeated

LAUNCHES = 500
_SETUP = f"""
{READY}; gw.rollup, gw.diagnose
import argparse
from gpuperf_widgets.cli import brief
brief.add_arguments(parser := argparse.ArgumentParser())
args = parser.parse_args(["FILE"])
ds = gw.open_profile({{path!r}})
"""
_ROLL = "ds = gw.rollup(ds, by={by!r})\n"
_BRIEF = "assert brief.written(brief.brief_for(args, ds)[0], 'markdown')"
_DIAGNOSE = "gw.diagnose(ds)"


def _cases(scratch: Path) -> Iterator[tuple[str, Path, str]]:
    """Yield each profile's description, its file, and what a brief groups it by."""
    yield f"{LAUNCHES} launches", repeated(FULL_SET, LAUNCHES, scratch), "kernel_name"
    with_lines = corpus_report("rtx5070ti-2025.3-softmax-5stage-5k.ncu-rep", "ncu-source")
    yield "five kernels with source lines", with_lines, "kernel_name"
    yield "a PyTorch trace", corpus_report("h100-qwen.pt.trace.json.gz", "torch"), "operator"


def figures(scratch: Path) -> Iterator[Figure]:
    for name, path, by in _cases(scratch):
        setup, roll = _SETUP.format(path=str(path)), _ROLL.format(by=by)
        ours, peer = measure(setup, _BRIEF, 5), measure(setup, roll + _DIAGNOSE, 5)
        yield Figure(
            f"a brief of {name}", "s", ours.cpu_seconds, "rollup, diagnose", peer.cpu_seconds, 1.5
        )
        ours, peer = measure(setup + roll, _BRIEF, 5), measure(setup + roll, _DIAGNOSE, 5)
        yield Figure(
            "the same, of its rollup", "s", ours.cpu_seconds, "diagnose", peer.cpu_seconds, 1.5
        )
