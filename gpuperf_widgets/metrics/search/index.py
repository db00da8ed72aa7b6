"""Ranks metrics' names by how well they answer some words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from gpuperf_widgets.metrics.catalog import label_table
from gpuperf_widgets.metrics.catalog.aliases import KEYS, aliases, modern
from gpuperf_widgets.metrics.catalog.meanings.qualifiers import PEAKS
from gpuperf_widgets.metrics.catalog.meanings.synonyms import (
    EVERYDAY_NAMES,
    FILLERS,
    LOOSE_LABELS,
    SYNONYMS,
    UNIT_WORDS,
)
from gpuperf_widgets.metrics.catalog.meanings.tool_metrics import SELF_NAMED, SERIES, WELL_KNOWN
from gpuperf_widgets.metrics.catalog.names import BASES, Name, parse, pct
from gpuperf_widgets.metrics.catalog.parts import PART_LABELS
from gpuperf_widgets.metrics.catalog.stall_reasons import REASONS
from gpuperf_widgets.metrics.search.describing import meaning_of
from gpuperf_widgets.metrics.search.words import nearest_words, real_words, words_of
from gpuperf_widgets.schema import Floats

# What a word is worth where it stands, and by how it matches.
_LEADING, _IN_NAME, _IN_DESCRIPTION, _IN_SUFFIX, _IN_ASIDE = 1.1, 1.0, 0.8, 0.7, 0.3
_SYNONYM, _BEGINNING, _MISTYPED, _INSIDE = 0.95, 0.7, 0.7, 0.4
# What is added for text that is a whole name or label, or that stands as it is in a name.
_WHOLE_NAME, _WHOLE_LABEL, _UNBROKEN = 20.0, 10.0, 0.25
# How likely a metric is to be wanted, whatever the words.
_OWN, _LABELLED, _EXTREME_OR_PEAK, _SAMPLED, _INCIDENTAL = 0.5, 0.15, -0.3, -0.2, -0.4
_KEYED = {
    alias: 0.35 - 0.001 * place
    for place, (key, names) in enumerate(KEYS.items())
    for name in (key, *names)
    for alias in aliases(name)
}
_INCIDENTAL_NAMES = (*SELF_NAMED, *SERIES, "derived_temp")
_NAME_IN_TEXT = re.compile(r"\b[\w.:]+__[\w.]*\w")
#: This "per" is no word to search by, or "sectors per request" would find sectors per second.
_PER_TIME = re.compile(r"(?<![a-z])per[ _](?=sec(?!t)|cycle)")
#: Text beyond this is not searched, so that a paste by mistake takes no time.
_LONGEST_TEXT = 300

#: What each word of some part of a name is worth there.
_Words = dict[str, float]


class Index:
    """Some metrics' names, ready to be searched. `extra` has words for the user's own ones.

    A name is indexed in three parts, since thousands of names have few distinct counters and fewer
    suffixes: its counter, what stands round the counter, and the labels that it alone has.
    """

    def __init__(self, names: Sequence[str], extra: Mapping[str, str]) -> None:
        self.names = list(names)
        self._lower = [name.lower() for name in self.names]
        self._words: list[_Words] = [{}]  # part 0 has none
        self._labelled: dict[str, list[int]] = defaultdict(list)
        counters: dict[str, int] = {}
        surroundings: dict[tuple[str, str, str], int] = {}
        parts, generality = [], []
        for at, name in enumerate(self.names):
            parsed = parse(name)
            counter, around = parsed.counter, (parsed.prefix, parsed.rollup, parsed.sub)
            if counter not in counters:
                counters[counter] = self._add(_counter_words(counter))
            if around not in surroundings:
                suffixes = _PER_TIME.sub("", " ".join(around))
                surroundings[around] = self._add(_weighted(suffixes, _IN_SUFFIX))
            own = self._add_own(at, name.removeprefix(parsed.prefix), extra.get(name))
            parts.append((counters[counter], surroundings[around], own))
            generality.append(_generality(parsed))
        self._known = set[str]().union(*self._words)
        self._parts = np.array(parts, np.intp).reshape(-1, 3)
        self._standing, self._generality = _standings(names, extra), np.array(generality)

    def _add(self, words: _Words) -> int:
        self._words.append(words)
        return len(self._words) - 1

    def _add_own(self, at: int, name: str, extra: str | None) -> int:
        labels = _labels().get(name)
        if labels is None and extra is None:
            return 0
        for label in labels or ():
            self._labelled[" ".join(words_of(label))].append(at)
        words = _weighted(" ".join(labels or ()), _IN_NAME)
        return self._add(_weighted(extra or "", _IN_DESCRIPTION) | words)

    def search(self, text: str) -> list[str]:
        """List the names that match, best first."""
        score = self._scores(text.strip()[:_LONGEST_TEXT].lower())
        found = np.flatnonzero(score > 0)
        order = np.argsort(-(score + self._standing + self._generality)[found], kind="stable")
        return [self.names[at] for at in found[order]]

    def _scores(self, text: str) -> Floats:
        words = words_of(_PER_TIME.sub("", text.replace("%", " pct ")))
        unbroken = "_".join(text.split())
        is_within = np.array([unbroken in name or text in name for name in self._lower], bool)
        is_part_of_a_name = "_" in text and is_within.any()
        score = self._by_words(words)
        if is_part_of_a_name:
            score = score * is_within
        else:
            score[self._labelled.get(" ".join(words_of(text)), [])] += _WHOLE_LABEL
        if is_part_of_a_name or len(text) > 3 or not words:
            score += _UNBROKEN * is_within
        # A name can also come with other text round it, as in a line that was pasted.
        for whole in {text, *_NAME_IN_TEXT.findall(text)}.intersection(self._lower):
            score[self._lower.index(whole)] += _WHOLE_NAME
        return score

    def _by_words(self, words: list[str]) -> Floats:
        """Score the names that have every word. A few words that mean nothing are passed over."""
        wanted = list(dict.fromkeys(word for word in words if word not in FILLERS)) or words
        if not wanted:
            return np.zeros(len(self.names))
        scores = [self._score_of(self._matches(word)) for word in wanted]
        total: Floats = np.sum(scores, axis=0) * np.all(scores, axis=0)
        return total

    def _matches(self, word: str) -> dict[str, float]:
        """Return the indexed words that a typed one stands for, each with how well it does."""
        found: dict[str, float] = {}
        if len(word) > 3:
            found |= {other: _INSIDE for other in self._known if word in other}
        if len(word) > 2 or word not in self._known:
            found |= {other: _BEGINNING for other in self._known if other.startswith(word)}
        found |= {other: _SYNONYM for other in SYNONYMS.get(word, ()) if other in self._known}
        if word in self._known:
            found[word] = 1.0
        if found or word in real_words():
            return found
        for meant in nearest_words(word, sorted({*real_words(), *self._known}))[:1]:
            found = {other: _MISTYPED * fit for other, fit in self._matches(meant).items()}
        return found

    def _score_of(self, matches: Mapping[str, float]) -> Floats:
        by_part = np.zeros(len(self._words))
        for part, words in enumerate(self._words):
            if shared := words.keys() & matches.keys():
                by_part[part] = max(matches[word] * words[word] for word in shared)
        best: Floats = by_part[self._parts].max(axis=1)
        return best


def search(names: Sequence[str], text: str, extra: Mapping[str, str] | None = None) -> list[str]:
    """List the names that match, best first. Blank text lists all, the best known first."""
    extra = extra or {}
    if text.strip():
        return _index_of(tuple(names), tuple(extra.items())).search(text)
    return [names[at] for at in np.argsort(-_standings(names, extra), kind="stable")]


@lru_cache(maxsize=8)
def _index_of(names: tuple[str, ...], extra: tuple[tuple[str, str], ...]) -> Index:
    """Return the index of these names. It is kept for the next search among them."""
    return Index(names, dict(extra))


@lru_cache(maxsize=1 << 12)
def _weighted(text: str, worth: float) -> _Words:
    return dict.fromkeys(words_of(text), worth)


@lru_cache(maxsize=1 << 14)
def _counter_words(counter: str) -> _Words:
    words: _Words = {}
    parsed = parse(modern(KEYS.get(counter, (counter,))[0]))
    if meaning := meaning_of(parsed.counter):
        words |= _weighted(meaning.aside, _IN_ASIDE)
        for clause in meaning.counts.split(", "):  # many counters share each
            words |= _weighted(clause, _IN_DESCRIPTION)
    in_name = words_of(counter)
    words |= dict.fromkeys(in_name, _IN_NAME) | _weighted(UNIT_WORDS.get(parsed.unit, ""), _IN_NAME)
    if "__" in counter:  # the unit, and the first word of what it counts
        words |= dict.fromkeys(in_name[:2], _LEADING)
    return words


def _standings(names: Sequence[str], own: Container[str]) -> Floats:
    return np.array([_OWN if name in own else _standing(name) for name in names])


@lru_cache(maxsize=1 << 14)
def _standing(name: str) -> float:
    parsed = parse(name)
    is_labelled = name.removeprefix(parsed.prefix) in _labels()
    standing = _KEYED.get(name, _LABELLED * is_labelled)
    if parsed.rollup in ("min", "max") or parsed.sub in PEAKS:
        standing += _EXTREME_OR_PEAK
    if parsed.prefix:
        standing += _SAMPLED
    return standing + _INCIDENTAL * parsed.counter.startswith(_INCIDENTAL_NAMES)


def _generality(parsed: Name) -> float:
    """Put a counter before those that narrow it down, and its usual form before its others."""
    # A count reads best as a total, and a percentage is the same for the total and the mean.
    is_unusual = parsed.rollup == ("sum" if "pct" in parsed.sub else "avg")
    return -0.02 * parsed.counter.count("_") - 0.01 * is_unusual - 0.005 * bool(parsed.sub)


@cache
def _labels() -> dict[str, list[str]]:
    """Return each metric's short key and the labels that ncu prints for it, on any chip."""
    found = defaultdict(list)
    for label, name in _labelled_names():
        for alias in aliases(name):
            found[alias].append(label)
            if (counter := parse(alias).counter) != alias:  # as raw counts name it
                found[counter].append(label)
    return dict(found)


def _labelled_names() -> Iterable[tuple[str, str]]:
    for key, names in KEYS.items():
        yield key, key
        yield from ((key, name) for name in names)
    for (_, label), name in (label_table.NAMES | label_table.BEFORE_HOPPER).items():
        yield label, name
    for label, names in (LOOSE_LABELS | EVERYDAY_NAMES).items():
        yield from ((label, name) for name in names)
    for label, start in label_table.EITHER_BASIS.items():
        yield from ((label, start + basis) for basis in BASES)
    for label, pipe in label_table.PIPES.items():
        for counter in (f"sm__pipe_{pipe}_cycles_active", f"sm__inst_executed_pipe_{pipe}"):
            yield from ((label, pct(counter, basis)) for basis in BASES)
    for key, reason in REASONS.items():
        name = f"smsp__average_warps_issue_stalled_{key}_per_issue_active.ratio"
        yield from ((label, name) for label in (f"stall {key}", f"stall {reason.label}"))
    # A throughput's breakdown prints a part as its unit and its counter, as in "L2: T Sectors".
    units = {"l1tex": "l1", "lts": "l2", "fbpa": "dram"}
    for counter in PART_LABELS:
        unit, _, rest = counter.partition("__")
        yield f"{units.get(unit, unit)} {rest}", pct(counter)
    for name, label in WELL_KNOWN.items():
        yield label, name
