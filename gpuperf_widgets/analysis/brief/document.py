"""What a brief holds. The fields are the keys of its JSON, so one that changes needs a new version.

A number that is not known is NaN here, and null in JSON. Times are in ns, and a key that has `pct`
in it is a percentage. A `quality` is one of `QUALITIES`. A `summary` is for people, and its words
may change at any time.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

VERSION = 1
#: The most characters in a name, and in a line of source.
NAME_WIDTH = 120
#: The metadata of a field that only the Markdown uses.
NOT_IN_JSON = {"json": False}

_T = TypeVar("_T")


class Gap(StrEnum):
    """What `not_measured` can list, beside the names of units."""

    TIME = "time"
    STALLS = "stalls"
    OCCUPANCY = "occupancy"
    FLOPS = "flops"
    HOT_LINES = "hot_lines"
    LINE_TABLE = "line_table"


@dataclass(frozen=True)
class Profile:
    """What was profiled. `covered_pct` is the share of a joined trace's time that has counters."""

    source: str
    tools: list[str]
    gpus: list[str]
    simulated: bool
    launches: int
    time_ns: float
    covered_pct: float
    summary: str


@dataclass(frozen=True)
class WallTime:
    """Where a trace's time goes. `window_ns` is the mean of the GPUs', and `command` may be ""."""

    gpus: int
    window_ns: float
    share_pct: dict[str, float]
    summary: str
    advice: str
    command: str


@dataclass(frozen=True)
class Finding:
    """A row of `diagnose`."""

    code: str
    summary: str
    evidence: str
    advice: str
    location: str
    time_at_stake_ns: float
    quality: str
    topic: str = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Verdict:
    """What limits a row: a `State`, a `Certainty`, and the limiting or else the busiest unit."""

    state: str
    certainty: str
    unit: str
    part: str
    summary: str


@dataclass(frozen=True)
class Figure:
    """A unit's throughput or a metric. `coverage` is the fraction of the row that it is for."""

    name: str
    value: float
    unit: str
    quality: str
    coverage: float


@dataclass(frozen=True)
class Kernel:
    """One of the kernels in a row, with its share of the row's time."""

    name: str
    share_pct: float


@dataclass(frozen=True)
class Stall:
    """A stall reason's share of warp time, and its cycles for each instruction issued."""

    reason: str
    share_pct: float
    cycles: float
    quality: str


@dataclass(frozen=True)
class Occupancy:
    """A row's occupancy and its launch. What its launches do not have in common is not known."""

    achieved_pct: float
    theoretical_pct: float
    quality: str
    limiter: str
    waves: float
    blocks: float
    threads_per_block: float
    registers_per_thread: float
    shared_bytes_per_block: float
    summary: str


@dataclass(frozen=True)
class HotLine:
    """A source line's stall samples, their share and main reason, and its text if asked for."""

    location: str
    samples: float
    share_pct: float
    stall: str
    text: str


@dataclass(frozen=True)
class Details:
    """All that is said of one of the costliest rows. `notes` say how to read the rest."""

    verdict: Verdict
    kernels: list[Kernel]
    evidence: list[Figure]
    stalls: list[Stall]
    occupancy: Occupancy | None
    hot_lines: list[HotLine]
    findings: list[Finding]
    not_measured: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Row:
    """A line of `summary`. `quality` and `coverage` list only the inexact and the partial."""

    name: str
    launches: int
    time_ns: float
    share_pct: float
    flops_per_second: float
    bytes_per_second: float
    pct_of_roof: float
    limiter: str
    pct_of_peak: float
    quality: dict[str, str]
    coverage: dict[str, float]
    details: Details | None
    #: The summary's own words, under their headings.
    cells: dict[str, str] = field(metadata=NOT_IN_JSON)
    #: The share of the time that is in neither this row nor one before it.
    rest_pct: float = field(metadata=NOT_IN_JSON)
    #: How many findings it has, shown or not.
    findings: int = field(metadata=NOT_IN_JSON)
    #: Why it is a group of leftovers, if it is.
    unrecorded: str = field(metadata=NOT_IN_JSON)
    is_name_cut: bool = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Change:
    """A metric that explains a pair's change, with the `quality` of each side."""

    metric: str
    before: float
    after: float
    unit: str
    quality: list[str]
    summary: str


@dataclass(frozen=True)
class Pair:
    """A pair of `compare`. Each list has the baseline's figure, and then this profile's."""

    name: str
    paired_by: str
    time_ns: list[float]
    launches: list[float]
    speedup: float
    evidence: list[Change]
    summary: str


@dataclass(frozen=True)
class Unpaired:
    """What only one `side` ran, `before` or `after`."""

    name: str
    side: str
    time_ns: float


@dataclass(frozen=True)
class Baseline:
    """The change from another profile. `speedup` is that of the paired work alone."""

    source: str
    simulated: bool
    speedup: float
    time_ns: list[float]
    summary: str
    pairs: list[Pair]
    unpaired: list[Unpaired]


@dataclass(frozen=True)
class LeftOut:
    """How many of each thing the brief omits.

    `share_pct` is the omitted rows' share of the time. `details` counts the listed rows that have
    none, `findings` those about the listed rows or the whole, and `texts` those that were cut.
    """

    rows: int = 0
    share_pct: float = 0.0
    details: int = 0
    findings: int = 0
    pairs: int = 0
    unpaired: int = 0
    warnings: int = 0
    texts: int = 0


@dataclass(frozen=True)
class Brief:
    """The whole. `findings` are about no single row, and `collect` gets what was not measured."""

    version: int
    profile: Profile
    warnings: list[str]
    baseline: Baseline | None
    wall_time: WallTime | None
    findings: list[Finding]
    rows: list[Row]
    collect: str
    left_out: LeftOut


def with_texts(part: _T, change: Callable[[str], str]) -> _T:
    """Return any part of a brief with each of its texts changed. Keys stay as they are."""
    found: Any = part
    if isinstance(part, str):
        found = change(part)
    elif isinstance(part, list):
        found = [with_texts(item, change) for item in part]
    elif isinstance(part, dict):
        found = {key: with_texts(item, change) for key, item in part.items()}
    elif is_dataclass(part) and not isinstance(part, type):
        changed = {one.name: with_texts(getattr(part, one.name), change) for one in fields(part)}
        found = replace(part, **changed)
    result: _T = found
    return result
