"""The metrics to offer in place of one that a profile lacks."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.metrics.search.index import search

_MOST = 3


def near_matches(name: str, among: Sequence[str]) -> list[str]:
    """List a few names that have the same counter, or else look alike or have the same words."""
    counter = parse(name).counter
    same_counter = [other for other in search(among, "") if parse(other).counter == counter]
    if "." in name:
        same_counter = difflib.get_close_matches(name, same_counter, _MOST, 0)

    def alike(likeness: float) -> list[str]:
        return difflib.get_close_matches(name[:300], among, _MOST, likeness)

    near = same_counter or alike(0.95) or search(among, name) or search(among, counter)
    return (near or alike(0.8))[:_MOST]


def offering(name: str, among: Sequence[str]) -> str:
    """Write a sentence that offers the near matches or, if there are none, some of the names."""
    if near := near_matches(name, among):
        return f"Near matches: {', '.join(near)}."
    return f"Some that it has: {', '.join(among[:5])}."
