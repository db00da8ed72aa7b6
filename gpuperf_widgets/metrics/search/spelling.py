"""Telling a misspelt name from one that is right but was not collected."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from gpuperf_widgets.metrics.catalog.aliases import KEYS, modern
from gpuperf_widgets.metrics.catalog.meanings import counters, qualifiers
from gpuperf_widgets.metrics.catalog.meanings.tool_metrics import SELF_NAMED, TOOL_METRICS
from gpuperf_widgets.metrics.catalog.names import RATIO_SUFFIXES, ROLLUPS, parse
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.search.describing import meaning_of
from gpuperf_widgets.metrics.search.words import name_words, nearest_words, words_of

_PREFIX = re.compile(r"(?:\w+:)?(?:(?:(?!__)\w)+\.)*(?=\w+__)")
_SUBMETRIC = re.compile(
    r"(?:(?:pct_of_)?peak_(?:sustained|burst)(?:_(?:active|elapsed|region|frame))?"
    r"(?:\.per_second)?|per_cycle_(?:active|elapsed|in_region|in_frame)|per_second)?"
)
_RATIO = re.compile(
    r"\w+__(?:sass_)?average_\w+|\w+_hit_rate(?:_realtime)?|\w+_per_(?:warp|inst)_\w+"
)
_USUAL_SUFFIXES = ("sum", "avg.pct_of_peak_sustained_elapsed", "pct", "ratio")
_SUFFIXES = [
    f"{rollup}.{sub}".rstrip(".")
    for rollup in ROLLUPS
    for sub in (*qualifiers.SUBMETRICS, *qualifiers.PEAKS)
    if sub not in RATIO_SUFFIXES
]


def is_known(name: str) -> bool:
    """Whether this is a short key, or a counter whose meaning is known with suffixes that fit."""
    _, counter, suffix = _split(modern(name))
    return name in KEYS or (meaning_of(counter) is not None and _fits(counter, suffix))


def respelt(name: str, recorded: Collection[str]) -> str | None:
    """Return the metric that a misspelt name was meant to be, or None if it may be right.

    NVIDIA has thousands of counters whose meaning is not known here. So a name counts as misspelt
    only if mending it gives one that is known, or that is among the `recorded` names.
    """
    if is_known(name) or len(name) > 256:
        return None
    if "__" not in name:
        short_names = [*KEYS, *(other for other in recorded if "__" not in other)]
        if close := difflib.get_close_matches(name.lower(), short_names, 1, 0.8):
            return None if close[0] == name else close[0]
    prefix, counter, suffix = _split(name.strip())
    own = {parse(other).counter for other in recorded}
    meant = next((one for one in _mendings(counter, own) if one in own or meaning_of(one)), counter)
    if meant == counter and "__" not in counter:
        return None
    mended = ".".join(filter(None, (prefix + meant, _fitting_suffix(meant, suffix, recorded))))
    return None if mended == name else mended


def _split(name: str) -> tuple[str, str, str]:
    """Split a name into its prefix, counter and suffixes, however wrong each may be."""
    prefix = found[0] if (found := _PREFIX.match(name[:256])) else ""
    counter, _, suffix = name.removeprefix(prefix).partition(".")
    return prefix, counter, suffix


def _fits(counter: str, suffix: str) -> bool:
    """Whether a counter takes these suffixes. Given none, ncu records the usual ones."""
    rollup, _, sub = suffix.partition(".")
    if not suffix:
        return True
    if counter.startswith(("derived__", "profiler__replayer_bytes")):
        return suffix in _SUFFIXES
    if counter in TOOL_METRICS or counter.startswith(tuple(SELF_NAMED)):
        return False
    is_judged = meaning_of(counter) is not None
    if suffix in RATIO_SUFFIXES:
        return not is_judged or bool(_RATIO.fullmatch(counter))
    if is_judged and (_RATIO.fullmatch(counter) or (is_throughput(counter) and "pct" not in sub)):
        return False
    return rollup in ROLLUPS and bool(_SUBMETRIC.fullmatch(sub))


def _fitting_suffix(counter: str, suffix: str, recorded: Collection[str]) -> str:
    """Keep suffixes that fit. Else take the nearest that do, or failing that the usual ones."""
    if _fits(counter, suffix):
        return suffix
    own = [_split(name)[2] for name in recorded if f"{counter}." in name]
    fitting = [one for one in (*own, *_USUAL_SUFFIXES, *_SUFFIXES) if _fits(counter, one)]
    if suffix.startswith(("pct_of", "per_", "peak")):
        suffix = f"avg.{suffix}"
    return next(iter(difflib.get_close_matches(suffix.lower(), fitting, 1, 0.65) + fitting), "")


def _mendings(counter: str, own: Collection[str]) -> Iterator[str]:
    """Yield what a counter's name may have been meant to be, likeliest first."""
    yield counter
    yield (counter := counter.lower())
    with_unit = counter
    if "__" not in counter:
        for unit in filter(counter.startswith, counters.UNITS):
            yield f"{unit}__{counter.removeprefix(unit).lstrip('_')}"
        with_unit = counter.replace("_", "__", 1)
    yield from _alike(counter, own)
    known = sorted(name_words().union(*(other.split("_") for other in own)))
    words = with_unit.split("_")
    for at, word in enumerate(words):
        if word and word not in known:
            near = nearest_words(word, known)
            yield from ("_".join([*words[:at], one, *words[at + 1 :]]) for one in near)
            words[at] = near[0] if near else word
    yield from _alike("_".join(words), own)


def _alike(counter: str, own: Collection[str]) -> Iterator[str]:
    """Yield the counters that differ only in their underscores, plurals or order of words."""
    sorted_words, letters = _skeleton(counter)
    stems = (f"{unit}__{stem}" for unit, table in counters.COUNTERS.items() for stem in table)
    for other in (*sorted(own), *stems, *TOOL_METRICS):
        its_words, its_letters = _skeleton(other)
        if its_words == sorted_words or its_letters == letters:
            yield other


@lru_cache(maxsize=1 << 12)
def _skeleton(counter: str) -> tuple[list[str], str]:
    words = words_of(counter)
    return sorted(words), "".join(words)
