"""Findings as cards that open to their evidence and advice."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.plots.markup import Html, folded, join, muted, note, tag

_AT_MOST = 30


def finding_cards(findings: pd.DataFrame, names: Mapping[Hashable, str], first: int) -> Html:
    """Show the `first` findings, and fold the rest. `names` labels them, if there are several."""
    cards = [_card(one, names) for one in findings.head(_AT_MOST).itertuples()]
    if not cards:
        return Html()
    rest = (
        folded(plural(len(cards) - first, "more finding"), *cards[first:]) if cards[first:] else ""
    )
    return tag("div", *cards[:first], rest, cls="gw-findings")


def _card(finding: Any, names: Mapping[Hashable, str]) -> Html:
    whose = muted(names[finding.kernel], ": ") if len(names) > 1 and finding.kernel in names else ""
    return tag(
        "details",
        tag("summary", whose, finding.summary),
        tag("p", finding.advice),
        note(join(finding.code, " · ", finding.evidence)),
        cls="gw-finding gw-warn" if finding.topic == "trust" else "gw-finding",
    )
