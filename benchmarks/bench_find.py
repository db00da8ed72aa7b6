"""Searching a report's 2,100 metrics, beside opening that report."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, measure
from benchmarks.inputs import FULL_SET, READY, corpus_report

_REPEATS = 7
_SEARCHES = {
    "two words": "bank conflicts",
    "a mistyped name": "sm__thruput",
    "a word that derives the FLOPs": "tensor",
    "no words, which describes them all": "",
}


def figures(scratch: Path) -> Iterator[Figure]:
    opening = f"ds = gw.open_profile({str(corpus_report(FULL_SET))!r})"
    ready = f"{READY}; gw.find_metrics"
    opened = f"{ready}; {opening}; assert ds.sizes['metric'] >= 2100"
    first = measure(ready, opening, _REPEATS).seconds
    for what, text in _SEARCHES.items():
        search = measure(opened, f"assert len(gw.find_metrics(ds, {text!r}))", _REPEATS).seconds
        yield Figure(f"a first find_metrics, {what}", "s", search, "a first opening", first, 1)

    again = measure(opened, opening, _REPEATS).seconds
    searched = f"{opened}; gw.find_metrics(ds, 'occupancy')"
    later = measure(searched, "assert len(gw.find_metrics(ds, 'bank conflicts'))", _REPEATS).seconds
    yield Figure("a later find_metrics", "s", later, "a later opening", again, 1)
