"""A brief in Markdown."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from gpuperf_widgets.analysis.brief.document import (
    Baseline,
    Brief,
    Details,
    Figure,
    Finding,
    Gap,
    HotLine,
    Occupancy,
    Row,
    Stall,
)
from gpuperf_widgets.analysis.compare import SIDES
from gpuperf_widgets.analysis.compare.caveats import times
from gpuperf_widgets.analysis.compare.pairing import NVTX, OPERATOR, ORDER
from gpuperf_widgets.analysis.labels import (
    duration,
    partial_coverage,
    percent,
    plural,
    quantity,
    shortened_names,
    signs_in,
)
from gpuperf_widgets.analysis.summary.flat import metric_label
from gpuperf_widgets.analysis.summary.wording import heading
from gpuperf_widgets.analysis.throughputs.units import UNIT
from gpuperf_widgets.analysis.verdict.record import State
from gpuperf_widgets.analysis.verdict.wording import listed
from gpuperf_widgets.cli.markdown import bullets, code, page, table, text
from gpuperf_widgets.metrics.catalog.stall_reasons import reason_of
from gpuperf_widgets.metrics.ncu_command import LINE_TABLE_ADVICE
from gpuperf_widgets.schema import PROFILER_NAMES

_TABLE_NAME_WIDTH = 64
_OTHER_METRICS = "Other metrics: find them with `gpuperf metrics`, and add them with `--metrics`."
#: The advice that has been written out, with the number of its row.
_Said = dict[str, int]
_GROUPS = {OPERATOR: "operators", NVTX: "ranges"}
_GAPS: dict[str, str] = {
    Gap.TIME: "time",
    Gap.STALLS: "stalls",
    Gap.OCCUPANCY: "achieved occupancy",
    Gap.FLOPS: "FLOP/s",
    Gap.HOT_LINES: "hot lines",
    Gap.LINE_TABLE: "hot lines (the code has no line table)",
}


def as_markdown(brief: Brief) -> str:
    """Write a brief: the whole first, then each costly row, and last what is missing."""
    said: _Said = {}
    gaps = [own.not_measured for own in _described(brief) if own.verdict.state != State.FAILED]
    is_timed = math.isfinite(brief.rows[0].time_ns)
    shared = [gap for gap in gaps[0] if all(gap in own for own in gaps)] if gaps else []
    blocks = [
        *_opening(brief),
        *(_baseline(brief.baseline) if brief.baseline else ()),
        "## Where the time goes" if is_timed else "## What ran, in order, with no times",
        *_whole(brief),
        _rows(brief),
    ]
    for number, row in enumerate(brief.rows, 1):
        if row.details:
            blocks += _details(number, row, row.details, shared, said)
    key = signs_in(*blocks)
    return page(*blocks, *_closing(brief, shared), key)


def _opening(brief: Brief) -> Iterator[str]:
    profile = brief.profile
    yield f"# {code(profile.source)}{' · SIMULATED' if profile.simulated else ''}"
    yield text(" · ".join([profile.summary, *(PROFILER_NAMES[tool] for tool in profile.tools)]))
    yield bullets([f"**Warning:** {text(warning)}" for warning in brief.warnings])


def _baseline(baseline: Baseline) -> Iterator[str]:
    yield f"## Change from {code(baseline.source)}{' · SIMULATED' if baseline.simulated else ''}"
    yield text(baseline.summary)
    rows = [["Pair", "Before", "After", "Change"]]
    for pair in baseline.pairs:
        change = times(pair.speedup) + (" (paired by order)" if pair.paired_by == ORDER else "")
        rows.append([code(pair.name), *map(duration, pair.time_ns), change])
    # A kernel that both sides ran is still unpaired where it ran outside every paired group.
    groups = [_GROUPS[pair.paired_by] for pair in baseline.pairs if pair.paired_by in _GROUPS]
    outside = f" (outside the paired {groups[0]})" if groups else ""
    for alone in baseline.unpaired:
        cells = [duration(alone.time_ns if alone.side == side else math.nan) for side in SIDES]
        rows.append([code(alone.name), *cells, f"only {alone.side}{outside}"])
    if len(rows) > 1:
        yield table(rows, right=(1, 2))
    for pair in baseline.pairs:
        if pair.evidence and len(baseline.pairs) > 1:
            yield f"{code(pair.name)}: {text(pair.summary)}".rstrip()
        yield bullets([text(change.summary) for change in pair.evidence])


def _whole(brief: Brief) -> Iterator[str]:
    """Write what holds for the whole profile. The next step takes the place of what it repeats."""
    wall_time = brief.wall_time
    step = wall_time.advice if wall_time else ""
    yield text(wall_time.summary) if wall_time else ""
    yield bullets(
        [_finding(one, "" if one.advice in step else one.advice) for one in brief.findings]
    )
    if wall_time and step:
        yield f"**Next:** {text(step)} {code(wall_time.command)}".rstrip()


def _described(brief: Brief) -> list[Details]:
    return [row.details for row in brief.rows if row.details]


def _rows(brief: Brief) -> str:
    rows, titles = brief.rows, list(brief.rows[0].cells)
    names = shortened_names([row.name for row in rows], [True] * len(rows), _TABLE_NAME_WIDTH)
    cells = [["", "Name", *titles]]
    for number, (row, name) in enumerate(zip(rows, names, strict=True), 1):
        named = f"{code(name)} {row.unrecorded}".rstrip()
        cells.append([str(number), named, *map(text, row.cells.values())])
    return table(cells, [at for at, title in enumerate(titles, 2) if title != heading("limiter")])


def _details(
    number: int, row: Row, details: Details, shared: Sequence[str], said: _Said
) -> list[str]:
    """Describe a row, if anything is known of it. `shared` is what no row has measured."""
    verdict, kernels = details.verdict, []
    for kernel in details.kernels:
        share = "" if kernel.share_pct == 100 else f" {percent(kernel.share_pct)}"
        kernels.append(code(kernel.name) + share)
    gaps = [gap for gap in details.not_measured if gap not in shared]
    units = [figure for figure in details.evidence if figure.name in UNIT]
    lines = {
        "Kernels": ", ".join(kernels),
        "Of peak": _figures(units),
        "Metrics": _figures([figure for figure in details.evidence if figure not in units]),
        "Main stalls": _stalls(details.stalls),
        "": text(details.occupancy.summary) if details.occupancy else "",
        "Launch": _launch(details.occupancy) if details.occupancy else "",
        "Hot lines": _hot_lines(details.hot_lines),
        "Note": text(" ".join(details.notes)),
        "Not measured": "" if verdict.state == State.FAILED else _gaps(gaps),
    }
    items = [f"{title}: {line}" if title else line for title, line in lines.items() if line]
    # With no counters at all, the end of the page says so once.
    is_blank = verdict.state == State.UNKNOWN and not verdict.unit
    findings = []
    for finding in details.findings:
        first = said.setdefault(finding.advice, number)
        advice = finding.advice if first == number else f"as for row {first}."
        findings.append(_finding(finding, advice))
    body = [
        "" if is_blank else f"**{text(verdict.summary)}**",
        bullets(items),
        bullets(findings, numbered=True),
    ]
    cost = f" · {percent(row.share_pct)} of the time" if math.isfinite(row.share_pct) else ""
    return [f"## {number}. {code(row.name)}{cost}", *body] if any(body) else []


def _figures(figures: Sequence[Figure]) -> str:
    """List figures. If they all cover the same part of the row, that is said once."""
    parts = [partial_coverage(figure.coverage, True) for figure in figures]
    alike = len(set(parts)) == 1
    written = []
    for figure, part in zip(figures, parts, strict=True):
        value = quantity(figure.value, figure.unit, figure.quality)
        written.append(f"{metric_label(figure.name)} {value} {'' if alike else part}".rstrip())
    return text(f"{', '.join(written)} {parts[0] if alike else ''}")


def _stalls(stalls: Sequence[Stall]) -> str:
    if not stalls:
        return ""
    in_shares = math.isfinite(stalls[0].share_pct)
    written = []
    for stall in stalls:
        value, unit = (stall.share_pct, "%") if in_shares else (stall.cycles, "")
        written.append(f"{reason_of(stall.reason).label} {quantity(value, unit, stall.quality)}")
    return text(f"{', '.join(written)} {'of warp time' if in_shares else 'cycles per instruction'}")


def _launch(occupancy: Occupancy) -> str:
    counts = {
        "block": occupancy.blocks,
        "thread": occupancy.threads_per_block,
        "register": occupancy.registers_per_thread,
    }
    scopes = {"thread": " a block", "register": " a thread"}
    launch = [
        plural(round(count), noun) + scopes.get(noun, "")
        for noun, count in counts.items()
        if math.isfinite(count)
    ]
    if occupancy.shared_bytes_per_block > 0:
        launch.append(f"{quantity(occupancy.shared_bytes_per_block, 'byte')} of shared memory")
    return ", ".join(launch)


def _hot_lines(lines: Sequence[HotLine]) -> str:
    if not lines:
        return ""
    items = []
    for line in lines:
        stall = f", main stall {text(reason_of(line.stall).label)}" if line.stall else ""
        item = f"{code(line.location)} {percent(line.share_pct)}{stall}"
        items.append(f"{item}: {code(line.text)}" if line.text else item)
    return "".join(["by share of the stall samples", *(f"\n  - {item}" for item in items)])


def _finding(finding: Finding, advice: str) -> str:
    where = f" at {code(finding.location)}" if finding.location else ""
    lines = [f"{code(finding.code)}{where}: {text(finding.summary)}"]
    if advice:
        lines.append(f"Advice: {text(advice)}")
    if finding.evidence:
        lines.append(f"Evidence: {code(finding.evidence)}")
    return "\n   - ".join(lines)


def _gaps(gaps: Sequence[str]) -> str:
    units = ["the whole SM" if gap == "SM" else gap for gap in gaps if gap not in _GAPS]
    peaks = [f"the % of peak of {listed(units)}"] if units else []
    return text("; ".join([*peaks, *(_GAPS[gap] for gap in gaps if gap in _GAPS)]))


def _closing(brief: Brief, shared: Sequence[str]) -> Iterator[str]:
    items = [f"Not measured: {_gaps(shared)}."] if shared else []
    if brief.collect.startswith("gpuperf "):
        items.append(f"This prints the command that records what is missing: {code(brief.collect)}")
    elif brief.collect:
        items.append(f"To measure what is missing, make {text(brief.collect)}.")
    if any(Gap.LINE_TABLE in details.not_measured for details in _described(brief)):
        items.append(f"For hot lines: {text(LINE_TABLE_ADVICE)}")
    yield "## Not in this brief"
    yield bullets([*items, _OTHER_METRICS, _left_out(brief)])


def _left_out(brief: Brief) -> str:
    left = brief.left_out
    share = f" with {percent(left.share_pct)} of the time" if math.isfinite(left.share_pct) else ""
    parts = (
        (left.rows, f"{plural(left.rows, 'more row')}{share}"),
        (left.details, f"the details of {plural(left.details, 'listed row')}"),
        (left.findings, plural(left.findings, "finding")),
        (left.pairs, plural(left.pairs, "pair")),
        (left.unpaired, plural(left.unpaired, "unpaired row")),
        (left.warnings, plural(left.warnings, "warning")),
        (left.texts, f"part of {plural(left.texts, 'long text')}"),
    )
    omitted = "; ".join(words for count, words in parts if count)
    return f"Left out: {omitted}." if omitted else "No row and no finding was left out."
