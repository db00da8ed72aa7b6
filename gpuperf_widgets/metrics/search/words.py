"""Text as the words that a search compares, and the nearest word to a mistyped one."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from functools import cache, lru_cache

from gpuperf_widgets.metrics.catalog.meanings import counters, qualifiers
from gpuperf_widgets.metrics.catalog.meanings.synonyms import SYNONYMS
from gpuperf_widgets.metrics.catalog.meanings.tool_metrics import TOOL_METRICS
from gpuperf_widgets.metrics.catalog.stall_reasons import REASONS

_WORD = re.compile(r"[^\W_]+")
#: Two swapped letters in a word of four leave it this much alike.
_LEAST_LIKENESS = 0.75


def words_of(text: str) -> list[str]:
    """Split a name or a sentence into words, each in lower case and in the singular."""
    return list(map(_singular, _WORD.findall(text.lower())))


@lru_cache(maxsize=1 << 14)
def _singular(word: str) -> str:
    if word.endswith(("sses", "ches")) and word != "caches":
        return word[:-2]
    # Short words, such as `lts` and `was`, are no plurals.
    return word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] != "s" else word


def nearest_words(word: str, among: Iterable[str]) -> list[str]:
    """List the words that this one may be a mistyping of, nearest first.

    Digits are never taken for mistakes, since `l1` and `l2` or `fp16` and `fp64` are all real. Nor
    is a much shorter or longer word, such as `per` for `power`.
    """
    digits = _digits(word)
    near = difflib.get_close_matches(word, list(among), 5, _LEAST_LIKENESS)
    near.sort(key=lambda other: sorted(other) != sorted(word))  # swapped letters are likeliest
    near = [other for other in near if 3 * abs(len(other) - len(word)) <= len(other)]
    return [other for other in near if _digits(other) == digits]


def _digits(word: str) -> list[str]:
    return [letter for letter in word if letter.isdigit()]


@cache
def name_words() -> frozenset[str]:
    """Return the words of all the names whose meaning is known, as those names spell them."""
    names = [*counters.UNITS, *counters.OF_ANY_UNIT, *TOOL_METRICS, *REASONS, *qualifiers.SPACES]
    names += [*qualifiers.OPERATIONS, *qualifiers.NARROWINGS]
    names += [stem for stems in counters.COUNTERS.values() for stem in stems]
    names += [pattern.replace(r"(\w+)", "") for pattern in counters.STALLS]
    return frozenset(_WORD.findall(" ".join([*names, *counters.OTHER_WORDS])))


@cache
def real_words() -> frozenset[str]:
    """Return the words that are no mistake, even where a profile has no metric with them."""
    texts = [*name_words(), *SYNONYMS, *TOOL_METRICS.values(), *qualifiers.NARROWINGS.values()]
    texts += [text for stems in counters.COUNTERS.values() for text in stems.values()]
    return frozenset(words_of(" ".join(texts)))
