"""Findings as cards that open to their evidence and advice."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from markupsafe import Markup

from gpuperf_widgets.analysis.findings import findings_from, profile_findings_of
from gpuperf_widgets.analysis.findings.facts import Facts
from gpuperf_widgets.analysis.labels import plural, short_names
from gpuperf_widgets.analysis.verdict.wording import unknown_limits
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.kit.links import leading_to, link
from gpuperf_widgets.plots.kit.markup import folded, join, muted, note, tag
from gpuperf_widgets.plots.kit.terms import explained
from gpuperf_widgets.plots.time_breakdown.bars import lead_html

_MOST_CARDS = 30


def findings_html(table: Table, first: int, topic: str = "", least: float = 0.0) -> Markup:
    """Diagnose some rows, and show the `first` findings with the rest folded away.

    With a `topic`, only its findings are kept, and those on how far the profile can be trusted.
    Those with less than `least` ns at stake are always folded.
    """
    facts = Facts(table)
    findings = findings_from(facts)
    if topic:
        findings = findings[findings["topic"].isin([topic, "trust"])]
    unknown = "" if topic else unknown_limits(facts.verdicts)
    if findings.empty and not unknown:
        return Markup()
    names = dict(zip(table.ds["kernel"].values.tolist(), short_names(table.ds), strict=True))
    cards = [_row_card(finding, names) for finding in findings.head(_MOST_CARDS).itertuples()]
    if len(findings) > _MOST_CARDS:
        cards.append(note(f"diagnose() lists {len(findings) - _MOST_CARDS:,} more."))
    if (minor := findings["time_at_stake"].to_numpy() < least).any():
        first = min(first, int(minor.argmax()))
    shown, rest = cards[:first], cards[first:]
    if rest:
        noun = "more finding" if first else "minor finding"
        shown.append(folded(plural(len(findings) - first, noun), *rest))
    if unknown:
        shown.append(note(unknown))
    return tag("div", *shown, cls="gw-findings")


def profile_findings_html(table: Table) -> Markup:
    """Show what holds for a profile as a whole. For a trace, where its time goes comes first."""
    cards = [_row_card(finding, {}) for finding in profile_findings_of(table).itertuples()]
    return join(lead_html(table), tag("div", *cards, cls="gw-findings") if cards else "")


def _row_card(finding: Any, names: Mapping[Hashable, str]) -> Markup:
    """Write one finding. Where several rows were diagnosed, it begins with its row's name."""
    whose = muted(names[finding.kernel], ": ") if len(names) > 1 and finding.kernel in names else ""
    summary = join(whose, finding.summary, _where(finding))
    return card(finding, summary, is_warning=finding.topic == "trust")


def card(finding: Any, summary: str, is_warning: bool = False) -> Markup:
    """Write a summary that opens to a finding's `advice`, `code` and `evidence`."""
    return tag(
        "details",
        explained(join(tag("summary", summary), tag("p", finding.advice))),
        note(finding.code, " · ", finding.evidence),
        cls="gw-finding gw-warn" if is_warning else "gw-finding",
    )


def _where(finding: Any) -> Markup:
    """Write a finding's line as a link that shows it."""
    if not finding.location:
        return Markup()
    file, _, line = finding.location.rpartition(":")
    options = {"rank": finding.located_by, "file": file, "line": int(line), "unfolded": []}
    action = leading_to("hotspots", finding.kernel, opened=False, **options)
    lead = " Warps wait at " if finding.topic == "warp_stalls" else " Look at "
    return join(lead, link(action, finding.location, title="Show this line"), ".")
