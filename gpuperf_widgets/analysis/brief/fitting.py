"""Leaving things out of a brief until it fits, and counting them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.analysis.brief.document import Brief, Finding, Row, with_texts
from gpuperf_widgets.analysis.labels import shorten
from gpuperf_widgets.schema import Floats

#: A brief is shorter than this, in characters.
LIMIT = 16_000
#: How many kernels, stalls or lines are listed for a row, and the % that all but the first need.
FEW, _LEAST_SHARE = 3, 5.0


class Room(NamedTuple):
    """The most of each thing in a brief, and the most characters in one text."""

    rows: int = 10
    details: int = 5
    findings: int = 6
    pairs: int = 5
    warnings: int = 6
    width: int = 700


#: What gives way, in this order. The last step fits even if every character needs an escape.
_STEPS = (
    {"findings": 3},
    {"details": 4},
    {"details": 3},
    {"findings": 2},
    {"details": 2},
    {"rows": 6, "pairs": 3},
    {"details": 1},
    {"rows": 3, "pairs": 1, "warnings": 3},
    {"findings": 1, "width": 300},
    {"details": 0, "width": 100},
    {"rows": 1, "pairs": 0, "findings": 0, "warnings": 1, "width": 40},
)


def leading(amounts: Floats, shares: Floats) -> list[int]:
    """Return the positions of the few largest amounts that are worth a mention."""
    order = [at for at in np.argsort(-amounts, kind="stable")[:FEW].tolist() if amounts[at] > 0]
    return order[:1] + [at for at in order[1:] if not shares[at] < _LEAST_SHARE]


def fitted(brief: Brief, write: Callable[[Brief], str], size: Callable[[str], int] = len) -> str:
    """Write as much of a brief as stays under the `LIMIT`."""
    text = ""
    for room in _rooms():
        if size(text := write(within(brief, room))) < LIMIT:
            break
    return text


def _rooms() -> Iterator[Room]:
    yield (room := Room())
    for step in _STEPS:
        yield (room := room._replace(**step))


def within(brief: Brief, room: Room) -> Brief:
    """Keep what there is room for, and add the rest to the counts of what is left out."""
    rows = [_row(row, room, at < room.details) for at, row in enumerate(brief.rows[: room.rows])]
    kept = replace(
        brief,
        rows=rows,
        findings=brief.findings[: room.findings],
        warnings=brief.warnings[: room.warnings],
    )
    before = brief.left_out
    left_out = replace(
        before,
        rows=before.rows + len(brief.rows) - len(rows),
        share_pct=rows[-1].rest_pct,
        details=sum(row.details is None for row in rows),
        findings=_findings_of(brief, len(rows)) - _findings_shown(kept),
        warnings=len(brief.warnings) - len(kept.warnings),
    )
    if (whole := brief.baseline) is not None:
        part = replace(
            whole, pairs=whole.pairs[: room.pairs], unpaired=whole.unpaired[: room.pairs]
        )
        kept = replace(kept, baseline=part)
        left_out = replace(
            left_out,
            pairs=before.pairs + len(whole.pairs) - len(part.pairs),
            unpaired=before.unpaired + len(whole.unpaired) - len(part.unpaired),
        )
    return _cut(replace(kept, left_out=left_out), room.width)


def _row(row: Row, room: Room, in_detail: bool) -> Row:
    if row.details is None or not in_detail:
        return replace(row, details=None)
    findings = _first_findings(row.details.findings, room.findings)
    return replace(row, details=replace(row.details, findings=findings))


def _first_findings(findings: list[Finding], most: int) -> list[Finding]:
    """Keep the first few, and those on the measurement itself, which rank last but bear on all."""
    return [one for at, one in enumerate(findings) if at < most or one.topic == "trust"]


def _findings_of(brief: Brief, rows: int) -> int:
    return len(brief.findings) + sum(row.findings for row in brief.rows[:rows])


def _findings_shown(brief: Brief) -> int:
    return len(brief.findings) + sum(len(row.details.findings) for row in brief.rows if row.details)


def _cut(brief: Brief, width: int) -> Brief:
    too_long = set()

    def cut(text: str) -> str:
        if len(text) <= width:
            return text
        too_long.add(text)
        return shorten(text, width)

    brief = with_texts(brief, cut)
    texts = len(too_long) + sum(row.is_name_cut for row in brief.rows)
    return replace(brief, left_out=replace(brief.left_out, texts=texts))
