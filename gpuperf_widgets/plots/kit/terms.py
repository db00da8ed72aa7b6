"""Tooltips that give the glossary's definition of a term where a view first uses it."""

from __future__ import annotations

import re

from markupsafe import Markup

from gpuperf_widgets.metrics.catalog.glossary import GLOSSARY
from gpuperf_widgets.plots.kit.markup import tag

_TERMS = [term for terms in GLOSSARY.values() for term in terms if term.pattern]
#: Data, code and legends, words that have a tooltip or a click already, and the tags themselves.
_NOT_PROSE = (
    r"<tbody.*?</tbody>|<pre.*?</pre>|<code.*?</code>|<svg.*?</svg>"
    r'|<div class="gw-legend">.*?</div>'
    r'|<[^>]* (?:title="|role="link")[^>]*>[^<]*|<[^>]*>'
)
# A term stands alone, unlike the same letters in `block/warp_sum`. A sign stands before a number.
_BEFORE, _AFTER = r"(?<![^\s(>])", r"(?:(?<!\w)|(?=[.,;:)]*(?:[\s<]|$)|&#39;s))"
_ANY_TERM = "|".join(f"({term.pattern})" for term in _TERMS)
_PIECE = re.compile(f"{_NOT_PROSE}|{_BEFORE}(?:{_ANY_TERM}){_AFTER}", re.DOTALL)


def explained(html: Markup) -> Markup:
    """Give the first use of each term in some HTML a tooltip with its definition."""
    seen = set()

    def marked(match: re.Match[str]) -> str:
        if match.lastindex is None or match.lastindex in seen:
            return match[0]
        seen.add(match.lastindex)
        term = _TERMS[match.lastindex - 1]
        return tag("abbr", match[0], cls="gw-term", title=f"{term.name}: {term.meaning}")

    return Markup(_PIECE.sub(marked, str(html)))
