"""A comparison and its gates as a page, for a terminal or in Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import xarray as xr

from gpuperf_widgets.analysis.compare import gate_wording, wording
from gpuperf_widgets.analysis.compare.caveats import times
from gpuperf_widgets.analysis.compare.gates import Outcome
from gpuperf_widgets.analysis.compare.pairing import ORDER
from gpuperf_widgets.analysis.labels import duration, shorten, signs_in
from gpuperf_widgets.cli import markdown, printable

_MOST_LISTED, _MOST_EXPLAINED = 20, 3
_NAME_WIDTH, _MARKDOWN_NAME_WIDTH, _FIGURE_WIDTH = 44, 60, 13
_WORDS = {True: "PASS", False: "FAIL", None: "CANNOT TELL"}
_FIGURES = ("Before", "After", "Change")


class Gates(NamedTuple):
    """What became of `--fail-slower-than` with its `limit`, of each `--fail-if`, and of all."""

    on_time: wording.Gate | None
    limit: float | None
    on_metrics: list[Outcome]
    passed: bool | None


class _Sheet(NamedTuple):
    """A table of a name, two figures and a remark. `more` counts the rows that it leaves out."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    more: int = 0


def _sources(result: xr.Dataset) -> str:
    simulated = " · SIMULATED" if result["simulated"].values.any() else ""
    return " → ".join(result["source"].values) + simulated


def _pairs(result: xr.Dataset, width: int) -> _Sheet:
    order, rows = wording.by_impact(result).tolist(), []
    for pair in order[:_MOST_LISTED]:
        change = times(result["speedup"].values[pair])
        if result["paired_by"].values[pair] == ORDER:
            change += " (paired by order)"
        durations = map(duration, result["duration"].values[pair])
        rows.append([wording.pair_name(result, pair, width), *durations, change])
    return _Sheet(("Pair", *_FIGURES), rows, len(order) - len(rows))


def _evidence(result: xr.Dataset) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the metrics that explain the largest changes, under a title if there are several."""
    for pair in wording.by_impact(result)[:_MOST_EXPLAINED].tolist():
        changes = wording.evidence(result, pair)
        title = f"{wording.pair_name(result, pair, 80)}: {wording.limiter_change(result, pair)}"
        if rows := [[one.label, one.before, one.after, one.change] for one in changes]:
            yield title.strip() if result.sizes["kernel"] > 1 else "", rows


def _unpaired(result: xr.Dataset, width: int) -> _Sheet:
    listed = wording.unpaired_rows(result, _MOST_LISTED)[:_MOST_LISTED]
    rows = [[shorten(name, width), *rest] for name, *rest in listed]
    more = result.sizes["unpaired"] - len(rows)
    return _Sheet(("Unpaired", "Only", "Launches", "Time"), rows, more)


def _checks(outcome: Outcome, result: xr.Dataset, width: int, most: int) -> _Sheet:
    checks = gate_wording.telling_checks(outcome)
    rows = [
        [gate_wording.check_name(check, result, width), *gate_wording.figures(check, outcome.unit)]
        for check in checks[:most]
    ]
    title = "Nearest to the limit" if outcome.passed else "Row"
    return _Sheet((title, *_FIGURES), rows, len(checks) - len(rows))


def _on_time(gate: wording.Gate, limit: float | None) -> str:
    return f"{gate.reason}; the limit is {limit:g} %."


def _in_all(gates: Gates) -> str:
    """Count the outcomes, if there are several gates."""
    outcomes = [gate.passed for gate in (gates.on_time, *gates.on_metrics) if gate is not None]
    verbs = {True: "passed", False: "failed", None: "cannot be told"}
    counts = [f"{outcomes.count(each)} {verb}" for each, verb in verbs.items() if each in outcomes]
    return f"of {len(outcomes)} gates, {', '.join(counts)}." if len(outcomes) > 1 else ""


def as_text(result: xr.Dataset, gates: Gates) -> str:
    """Write the page for a terminal. It names every row that fails, and ends with the outcome."""
    blocks = [[_sources(result), wording.headline(result)]]
    if result.sizes["kernel"] > 1:
        blocks.append(_lines(_pairs(result, _NAME_WIDTH)))
    for title, rows in _evidence(result):
        lines = [_line(f"  {label}", *figures) for label, *figures in rows]
        blocks.append([title, *lines] if title else lines)
    blocks.append(_lines(_unpaired(result, _NAME_WIDTH)))
    outcomes = []
    for outcome in gates.on_metrics:
        most = max(_MOST_LISTED, sum(check.passed is False for check in outcome.checks))
        said = f"{outcome.condition.text}: {gate_wording.reason(outcome, result)}"
        said = f"{said} {gate_wording.command(outcome)}".rstrip()
        checks = _lines(_checks(outcome, result, _NAME_WIDTH, most))
        outcomes.append([f"{_WORDS[outcome.passed]}: {said}", *checks])
    if gates.on_time is not None:
        outcomes.append([f"{_WORDS[gates.on_time.passed]}: {_on_time(gates.on_time, gates.limit)}"])
    if in_all := _in_all(gates):
        outcomes.append([f"{_WORDS[gates.passed]}: {in_all}"])
    body, end = ("\n\n".join("\n".join(b) for b in part if b) for part in (blocks, outcomes))
    return printable("\n\n".join(filter(None, [body, signs_in(body, end), end])))


def _line(name: str, first: str, second: str, last: str, *, width: int = _FIGURE_WIDTH) -> str:
    return f"{name:{_NAME_WIDTH}} {first:>{width}} {second:>{width}}  {last}"


def _lines(sheet: _Sheet) -> list[str]:
    width = max([_FIGURE_WIDTH, *(len(cell) for row in sheet.rows for cell in row[1:3])])
    lines = [_line(*row, width=width) for row in (sheet.header, *sheet.rows)] if sheet.rows else []
    return [*lines, f"and {sheet.more:,} more"] if sheet.more else lines


def as_markdown(result: xr.Dataset, gates: Gates) -> str:
    """Write the page for a pull request: the outcome first, and the warnings with it."""
    blocks = [
        f"### {markdown.text(_sources(result))}",
        markdown.text(wording.headline(result)),
        *_markdown_gates(result, gates),
        *(f"**Warning:** {markdown.text(note)}" for note in result.attrs["warnings"]),
        _table(_pairs(result, _MARKDOWN_NAME_WIDTH)),
    ]
    for title, rows in _evidence(result):
        cells = [list(map(markdown.text, row)) for row in (("Metric", *_FIGURES), *rows)]
        blocks += [markdown.text(title), markdown.table(cells, right=(1, 2))]
    blocks.append(_table(_unpaired(result, _MARKDOWN_NAME_WIDTH)))
    return markdown.page(*blocks, signs_in(*blocks))


def _markdown_gates(result: xr.Dataset, gates: Gates) -> Iterator[str]:
    def verdict(passed: bool | None, words: str) -> str:
        return f"**{_WORDS[passed]}:** {words}"

    if in_all := _in_all(gates):
        yield verdict(gates.passed, in_all)
    if gates.on_time is not None:
        yield verdict(gates.on_time.passed, markdown.text(_on_time(gates.on_time, gates.limit)))
    for outcome in gates.on_metrics:
        why = markdown.text(gate_wording.reason(outcome, result))
        why = f"{why} {markdown.code(gate_wording.command(outcome))}".rstrip()
        yield verdict(outcome.passed, f"{markdown.code(outcome.condition.text)}: {why}")
        yield _table(_checks(outcome, result, _MARKDOWN_NAME_WIDTH, _MOST_LISTED))


def _table(sheet: _Sheet) -> str:
    if not sheet.rows:
        return ""
    rows = [[markdown.code(name), *map(markdown.text, rest)] for name, *rest in sheet.rows]
    if sheet.more:
        rows.append([f"and {sheet.more:,} more", "", "", ""])
    return markdown.table([sheet.header, *rows], right=(1, 2))
