"""Ranks metrics' names by how well they answer some words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from gpuperf_widgets.metrics.catalog import label_table
from gpuperf_widgets.metrics.catalog.aliases import KEYS, aliases, modern
from gpuperf_widgets.metrics.catalog.meanings.qualifiers import PEAKS
from gpuperf_widgets.metrics.catalog.meanings.synonyms import FILLERS, SYNONYMS
from gpuperf_widgets.metrics.catalog.meanings.tool_metrics import WELL_KNOWN
from gpuperf_widgets.metrics.catalog.names import BASES, Name, parse
from gpuperf_widgets.metrics.search.describing import meaning_of
from gpuperf_widgets.metrics.search.words import nearest_words, real_words, words_of
from gpuperf_widgets.schema import Floats

# What a word is worth where it stands, and by how it matches.
_IN_NAME, _IN_DESCRIPTION, _IN_SUFFIX, _IN_ASIDE = 1.0, 0.8, 0.7, 0.3
_SYNONYM, _BEGINNING, _MISTYPED, _INSIDE = 0.95, 0.7, 0.7, 0.4
# What is added for text that is a whole name or label, or that stands as it is in a name.
_WHOLE_NAME, _WHOLE_LABEL, _UNBROKEN = 20.0, 10.0, 0.25
#: Text beyond this is not searched, so that a paste by mistake takes no time.
_LONGEST_TEXT = 300

_Words = tuple[tuple[str, float], ...]


class Index:
    """Some metrics' names, ready to be searched. `extra` has further words for some of them.

    A name is indexed in three parts, since thousands of names have few distinct counters and fewer
    suffixes: its counter, what stands round the counter, and the labels that it alone has.
    """

    def __init__(self, names: Sequence[str], extra: Mapping[str, str] | None = None) -> None:
        self.names = list(names)
        self._lower = [name.lower() for name in self.names]
        #: For each word, the parts that have it and what it is worth in each.
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._labelled: dict[str, list[int]] = defaultdict(list)
        self._part_count = 1  # part 0 has no words
        counters: dict[str, int] = {}
        surroundings: dict[tuple[str, str, str], int] = {}
        parts, standing = [], []
        for at, name in enumerate(self.names):
            parsed = parse(name)
            counter, around = parsed.counter, (parsed.prefix, parsed.rollup, parsed.sub)
            if counter not in counters:
                counters[counter] = self._add(_counter_words(counter))
            if around not in surroundings:
                surroundings[around] = self._add(_weighted(" ".join(around), _IN_SUFFIX))
            own = self._add_own(at, name, (extra or {}).get(name))
            parts.append((counters[counter], surroundings[around], own))
            standing.append(_standing(parsed, is_labelled=bool(own)))
        self._parts = np.array(parts, np.intp).reshape(-1, 3)
        self._standing = np.array(standing)

    def _add(self, words: _Words) -> int:
        part = self._part_count
        for word, worth in words:
            self._postings[word].append((part, worth))
        self._part_count += 1
        return part

    def _add_own(self, at: int, name: str, extra: str | None) -> int:
        labels = _labels().get(name)
        if labels is None and extra is None:
            return 0
        for label in labels or ():
            self._labelled[" ".join(words_of(label))].append(at)
        words = _weighted(" ".join(labels or ()), _IN_NAME)
        return self._add(words + _weighted(extra or "", _IN_DESCRIPTION))

    def search(self, text: str) -> list[str]:
        """List the names that match, best first. Blank text lists all, the best known first."""
        text = text.strip()[:_LONGEST_TEXT].lower()
        score = self._scores(text) if text else np.ones(len(self.names))
        found = np.flatnonzero(score > 0)
        order = np.argsort(-(score + self._standing)[found], kind="stable")
        return [self.names[at] for at in found[order]]

    def _scores(self, text: str) -> Floats:
        words = words_of(text.replace("%", " pct "))
        unbroken = "_".join(text.split())
        is_within = np.array([unbroken in name or text in name for name in self._lower], bool)
        is_part_of_a_name = "_" in text and is_within.any()
        score = self._by_words(words)
        if is_part_of_a_name:
            score = score * is_within
        if is_part_of_a_name or len(text) > 3 or not words:
            score = score + _UNBROKEN * is_within
        for label in dict.fromkeys(map(" ".join, (words, words_of(text)))):
            score[self._labelled.get(label, [])] += _WHOLE_LABEL
        if text in self._lower:
            score[self._lower.index(text)] += _WHOLE_NAME
        return score

    def _by_words(self, words: list[str]) -> Floats:
        """Score the names that have every word. A few words that mean nothing are passed over."""
        wanted = list(dict.fromkeys(word for word in words if word not in FILLERS)) or words
        scores = []
        for word in wanted:
            matches = self._matches(word)
            if matches or word in real_words() or not word.isalpha():
                scores.append(self._score_of(matches))
        if 2 * len(scores) <= len(wanted):
            return np.zeros(len(self.names))
        total: Floats = np.sum(scores, axis=0) * np.all(scores, axis=0)
        return total

    def _matches(self, word: str) -> dict[str, float]:
        """Return the indexed words that a typed one stands for, each with how well it does."""
        found = {}
        if len(word) > 3:
            found |= {other: _INSIDE for other in self._postings if word in other}
        if len(word) > 2 or word not in self._postings:
            found |= {other: _BEGINNING for other in self._postings if other.startswith(word)}
        found |= {other: _SYNONYM for other in SYNONYMS.get(word, ()) if other in self._postings}
        if word in self._postings:
            found[word] = 1.0
        if found or word in real_words():
            return found
        for meant in nearest_words(word, sorted({*real_words(), *self._postings}))[:1]:
            found = {other: _MISTYPED * fit for other, fit in self._matches(meant).items()}
        return found

    def _score_of(self, matches: Mapping[str, float]) -> Floats:
        by_part = [0.0] * self._part_count
        for word, fit in matches.items():
            for part, worth in self._postings[word]:
                by_part[part] = max(by_part[part], fit * worth)
        best: Floats = np.array(by_part)[self._parts].max(axis=1)
        return best


@lru_cache(maxsize=8)
def index_of(names: tuple[str, ...], extra: tuple[tuple[str, str], ...] = ()) -> Index:
    """Return the index of these names. It is kept for the next search among them."""
    return Index(names, dict(extra))


def _weighted(text: str, worth: float) -> _Words:
    return tuple(dict.fromkeys(words_of(text), worth).items())


@lru_cache(maxsize=1 << 14)
def _counter_words(counter: str) -> _Words:
    words: dict[str, float] = {}
    if meaning := meaning_of(parse(modern(counter)).counter):
        words |= dict.fromkeys(words_of(meaning.aside), _IN_ASIDE)
        words |= dict.fromkeys(words_of(meaning.counts), _IN_DESCRIPTION)
    return tuple((words | dict.fromkeys(words_of(counter), _IN_NAME)).items())


def _standing(parsed: Name, is_labelled: bool) -> float:
    """Rate how likely a metric is to be wanted, whatever the words: general ones before others."""
    standing = -0.02 * parsed.counter.count("_")
    if is_labelled:
        standing += 0.15
    if parsed.rollup in ("min", "max") or parsed.sub in PEAKS:
        standing -= 0.3
    if parsed.prefix:
        standing -= 0.2
    if parsed.counter.startswith(("device__", "profiler__", "nvlink__", "numa__", "derived_temp")):
        standing -= 0.4
    # A count reads best as a total, and a percentage is the same for the total and the mean.
    if parsed.rollup == ("sum" if "pct" in parsed.sub else "avg"):
        standing -= 0.01
    return standing - 0.005 * bool(parsed.sub)


@cache
def _labels() -> dict[str, list[str]]:
    """Return each metric's short key and the labels that ncu prints for it, on any chip."""
    found = defaultdict(list)
    for label, name in _labelled_names():
        for alias in aliases(name):
            found[alias].append(label)
    return dict(found)


def _labelled_names() -> Iterable[tuple[str, str]]:
    for key, names in KEYS.items():
        yield key, key
        yield from ((key, name) for name in names)
    for (_, label), name in (label_table.NAMES | label_table.BEFORE_HOPPER).items():
        yield label, name
    for label, start in label_table.EITHER_BASIS.items():
        yield from ((label, start + basis) for basis in BASES)
    for name, label in WELL_KNOWN.items():
        yield label, name
