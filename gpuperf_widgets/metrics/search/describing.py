"""A metric in plain words, put together from its unit, its counter and its suffixes.

A counter is described only if every part of its name is known. One unknown word could turn its
meaning round, so for any other the description says no more than whose counter it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from gpuperf_widgets.metrics.catalog.aliases import modern
from gpuperf_widgets.metrics.catalog.meanings import counters, qualifiers
from gpuperf_widgets.metrics.catalog.meanings.tool_metrics import (
    SELF_NAMED,
    SERIES,
    TOOL_METRICS,
    WELL_KNOWN,
)
from gpuperf_widgets.metrics.catalog.names import Name, is_sampled, parse
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS, REASONS, SAME_AS

_TENSOR_PATH = (
    r"ops_path_tensor(?:_op_(?P<op>[a-z]+mma))?_src_(?P<src>(?:(?:bf|fp|tf|int)\d+_?)+?)"
    r"(?:_dst_(?P<dst>(?:bf|fp|int)\d+))?(?:_sparsity_(?P<sparsity>on|off))?"
)
_SPARSITY = {"on": "sparse only", "off": "dense only"}
_ONLY_A_SUM = "A profile has only the sum of these values, which means nothing"
_LONGEST_NAME = 256


class Meaning(NamedTuple):
    """What a counter counts, and any further sentence that explains a term in that."""

    counts: str
    aside: str = ""


@lru_cache(maxsize=1 << 14)
def describe(name: str) -> str:
    """Say what a metric is. The text is empty if the name is not one of NVIDIA's."""
    parsed = parse(modern(name))
    meaning = meaning_of(parsed.counter)
    counts = meaning.counts if meaning else _undescribed(parsed)
    if not counts:
        return ""
    if parsed.sub in qualifiers.PEAKS:
        counts = f"Hardware peak, not a measurement, of: {counts}"
    elif parsed.counter.endswith("__cycles_elapsed") and parsed.sub == "per_second" and meaning:
        counts = counts.replace("Clock cycles", "Clock frequency")
        parsed = parsed._replace(sub="")
    elif known_as := WELL_KNOWN.get(str(parsed._replace(prefix=""))):
        counts = f"{known_as}: {counts[0].lower()}{counts[1:]}"
    is_level = bool(meaning) and parsed.counter.partition("__")[2].startswith(counters.LEVELS)
    expressed = expression(parsed.unit, parsed.rollup, parsed.sub, is_level)
    sentences = [counts, expressed, _sampling(name), meaning.aside if meaning else ""]
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)


@cache
def expression(unit: str, rollup: str, sub: str, is_level: bool = False) -> str:
    """Say how a counter is expressed: per what, and over which of the unit's instances."""
    per = qualifiers.PEAKS.get(sub, qualifiers.SUBMETRICS.get(sub, f"as .{sub}"))
    if is_level and not sub:
        per = "added up over cycles"
    elif is_level and sub.startswith("per_cycle"):
        per = per.replace("per ", "in the average ")
    instances = counters.UNITS[unit].instances if unit in counters.UNITS else "instances"
    is_single = not instances and rollup in ("sum", "avg")
    over = "" if is_single else qualifiers.ROLLUPS.get(rollup, "").format(instances or "instances")
    return ", ".join(filter(None, (per, over)))


def _sampling(name: str) -> str:
    if not is_sampled(name):
        return ""
    is_partial = is_throughput(name) and parse(name).namespace
    return "Sampled over time, perhaps from only some parts" if is_partial else "Sampled over time"


def _undescribed(parsed: Name) -> str:
    """Say what can be said of a counter whose meaning is not known."""
    for start, words in SELF_NAMED.items():
        if parsed.counter.startswith(start):
            return words.format(parsed.counter.removeprefix(start).replace("_", " "))
    if parsed.counter.startswith("derived_"):
        return "A figure that Nsight Compute works out from others, with no description here"
    if parsed.unit in counters.UNITS:
        return f"A counter of {counters.UNITS[parsed.unit].name}, with no description here"
    if ": " in parsed.counter:
        return "Printed under this label, which does not tell for certain which metric it is"
    return ""


@lru_cache(maxsize=1 << 14)
def meaning_of(counter: str) -> Meaning | None:
    """Say what a bare counter counts, or return None if any part of its name is unknown."""
    if counter in TOOL_METRICS:
        return Meaning(TOOL_METRICS[counter], _ONLY_A_SUM if counter.startswith(SERIES) else "")
    unit, _, rest = counter.partition("__")
    if unit not in counters.UNITS or len(counter) > _LONGEST_NAME:
        return None
    if "_issue_stalled_" in rest:
        return _stall(rest)
    # These change how a thing is counted, but not what.
    rest = rest.removesuffix("_realtime").removesuffix("_v2").removeprefix("sass_")
    if counter.startswith(("sm__sass_l1tex_", "smsp__sass_l1tex_")):
        unit, rest = "l1tex", rest.removeprefix("l1tex_")
    counts = _stem(unit, rest) or _pipe_cycles(rest) or _tensor_path(rest) or _narrowed(unit, rest)
    return Meaning(counts) if counts else None


def _stem(unit: str, stem: str) -> str:
    own = counters.COUNTERS.get(counters.SAME_COUNTERS.get(unit, unit), {})
    words = own.get(stem) or counters.OF_ANY_UNIT.get(stem, "")
    return words.replace("{unit}", counters.UNITS[unit].name)


def _stall(rest: str) -> Meaning | None:
    for pattern, words in counters.STALLS.items():
        if (found := re.fullmatch(pattern, rest)) and (
            (key := SAME_AS.get(found[1], found[1])) in REASONS
        ):
            label, _, meaning = REASONS[key]
            state = f"“{label}”" if key in NOT_STALLS else f"“{label}”, a stall"
            return Meaning(words.format(reason=state), meaning.rstrip("."))
    return None


def _pipe_cycles(rest: str) -> str:
    if not (rest.startswith("pipe_") and rest.endswith("_cycles_active")):
        return ""
    pipe = qualifiers.PIPES.get(rest.removeprefix("pipe_").removesuffix("_cycles_active"))
    return f"Cycles in which {pipe} was busy" if pipe else ""


def _tensor_path(rest: str) -> str:
    if not (rest.startswith("ops_") and (path := re.fullmatch(_TENSOR_PATH, rest))):
        return ""
    inputs = path["src"].upper().replace("_", " or ")
    parts = [
        f"Arithmetic operations of the tensor cores with {inputs} input",
        path["dst"] and f"giving {path['dst'].upper()}",
        path["op"] and f"by {path['op'].upper()} instructions",
        _SPARSITY.get(path["sparsity"]),
    ]
    return ", ".join(filter(None, parts))


def _narrowed(unit: str, rest: str) -> str:
    """Describe a counter as a known one with qualifiers, such as `t_sectors` and `lookup_hit`."""
    narrowings = []

    def take(found: re.Match[str]) -> str:
        narrowings.append(_narrowing(found))
        return ""

    stem = _stem(unit, _qualifier().sub(take, rest))
    return ", ".join([stem, *narrowings]) if stem else ""


def _narrowing(found: re.Match[str]) -> str:
    if found["other"]:
        return qualifiers.NARROWINGS[found["other"]]
    space = qualifiers.SPACES.get(found["space"] or found["op_space"], "")
    operation = qualifiers.OPERATIONS.get(found["op"] or found["space_op"] or found["bare_op"], "")
    return " ".join(filter(None, ("for", space, operation or "accesses")))


@cache
def _qualifier() -> re.Pattern[str]:
    """Match one qualifier. A memory space implies its pipe, so such a pipe is taken in with it."""
    space, operation = _any_of(qualifiers.SPACES), _any_of(qualifiers.OPERATIONS)
    forms = (
        rf"(?:pipe_(?:lsu|tex)_)?mem_(?P<space>{space})(?:_(?:op|cmd)_(?P<op>{operation}))?",
        rf"op_(?P<op_space>{space})(?:_(?P<space_op>{operation}))?",
        rf"op_(?P<bare_op>{operation})",
        rf"(?P<other>{_any_of(qualifiers.NARROWINGS)})",
    )
    # These look like qualifiers, but belong to a counter's own name.
    own = "pipe_..._wavefronts|mem_shared_data"
    return re.compile(rf"_(?!{own})(?:{'|'.join(forms)})(?=_|$)")


def _any_of(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))
