"""The source line that a finding is about, where the report says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gpuperf_widgets.analysis.hotspots.counts import Instructions, distinct, instructions_of
from gpuperf_widgets.analysis.hotspots.inlining import CHARGES, OWN, location, owner_of
from gpuperf_widgets.analysis.hotspots.measures import CAUSED_EARLIER, CAVEATS, measure_of
from gpuperf_widgets.analysis.labels import percent
from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.code import CodeHandle, Line, launches_of

#: With less than this share of what a finding is about, in %, no one line is to blame.
LEAST_SHARE = 10.0
#: A line that leads with fewer stall samples than this may lead by chance.
LEAST_SAMPLES = 10


class Located(NamedTuple):
    """A line as `file:line`, the evidence for it, and a caveat on how to read it."""

    location: str = ""
    evidence: str = ""
    caveat: str = ""


def locate(code_handle: object, column: str) -> Located:
    """Find the line of a row's code that has the most of one of the hotspots' columns."""
    launches = list(launches_of([code_handle]))
    try:
        if not has_line_table(distinct(launches)):
            return Located()
        found = instructions_of(launches, only=column)
    except ProfileError as error:
        warn(f"{error} Its findings have no location.")
        return Located()
    if found.damaged:
        warn(found.cautions[-1])
    amounts = _by_line(found, column)
    # Of lines that tie, the first is named: a load stands before the store of its result.
    line = max(sorted(filter(None, amounts)), key=amounts.__getitem__, default=None)
    if line is None:
        return Located()
    share = 100 * amounts[line] / found.columns[column].clip(min=0).sum()
    if share < LEAST_SHARE or amounts[line] < amounts.get(None, 0):
        return Located()
    if column in found.reasons:
        once, taken = distinct(launches), amounts
        if len(once) < found.launches:
            taken = _by_line(instructions_of(once, only=column), column)
        if taken[line] < LEAST_SAMPLES:
            return Located()
        if amounts[line] < _in_routines(found, column):
            return Located()
    where = location(*line)
    evidence = f"{where} has {percent(share)} of the {measure_of(column).noun}"
    if None in launches:
        evidence += " in the launches that recorded them"
    return Located(where, evidence, _caveat(line, column))


def _caveat(line: Line, column: str) -> str:
    """Say where the line that has the count is not the one to change."""
    where, said = location(*line), []
    if column in CAVEATS:
        said.append(CAVEATS[column])
    if column in CAUSED_EARLIER:
        said.append(f"So look at what comes before {where}.")
    if owner_of(line.path) != OWN:
        said.append(f"{where} is a library's line, and the report names no caller of yours.")
    return " ".join(said)


def _in_routines(found: Instructions, column: str) -> float:
    """Add a column up over the compiler's subroutines."""
    return float(found.columns[column][[bool(one and one.routine) for one in found.places]].sum())


def has_line_table(launches: Iterable[CodeHandle]) -> bool:
    return any(module.has_lines() for launch in launches for module in launch.load([]).modules)


def _by_line(found: Instructions, column: str) -> dict[Line | None, float]:
    """Add a column up by line. Code without a line is under None.

    The compiler's subroutines are left out, since the table does not say which line called them.
    """
    amounts: dict[Line | None, float] = defaultdict(float)
    if column in found.columns:
        for place, amount in zip(found.places, found.columns[column].tolist(), strict=True):
            if amount > 0 and not (place and place.routine):
                amounts[place and CHARGES["user"](place)] += amount
    return amounts
