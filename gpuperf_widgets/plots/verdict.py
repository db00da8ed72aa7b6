"""A verdict as a sentence of HTML."""

from __future__ import annotations

from markupsafe import Markup

from gpuperf_widgets.analysis.verdict.record import Verdict
from gpuperf_widgets.analysis.verdict.wording import Key, sentence
from gpuperf_widgets.plots.kit.markup import join, strong


def verdict_html(verdict: Verdict) -> Markup:
    """Write a verdict in full, with its key words in bold."""
    return sentence_html(sentence(verdict))


def sentence_html(pieces: list[str]) -> Markup:
    """Join the pieces of a sentence, with those that are `Key` in bold."""
    return join(*(strong(text) if isinstance(text, Key) else text for text in pieces))
