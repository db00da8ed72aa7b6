"""What a report holds: some operators and kernels, and every topic's view of each."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any

import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.compare import compared
from gpuperf_widgets.analysis.findings import least_to_lead
from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.analysis.levels import LAUNCHES, NAMES, Level, default_grouping, level_of
from gpuperf_widgets.analysis.overview import costliest, is_rolled_up, overview, row_noun
from gpuperf_widgets.errors import warn
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.catalogue import TOPICS, topics_for
from gpuperf_widgets.plots.compare import CompareState, pairs_of
from gpuperf_widgets.plots.findings import findings_html, profile_findings_html
from gpuperf_widgets.plots.hotspots import HotspotsState
from gpuperf_widgets.plots.kit.embedding import split_figure
from gpuperf_widgets.plots.kit.figure import remove_selecting
from gpuperf_widgets.plots.kit.header import header_html
from gpuperf_widgets.plots.kit.markup import join, note, tag
from gpuperf_widgets.plots.kit.row_list import cells, headings
from gpuperf_widgets.plots.kit.selection import Memo, Selection, rows_of
from gpuperf_widgets.plots.kit.terms import explained
from gpuperf_widgets.plots.kit.topic import Topic
from gpuperf_widgets.plots.kit.view import View
from gpuperf_widgets.progress import progress

#: How many rows the first list has, and how many launches are listed after a list of operators.
_MOST_ROWS, _MOST_LAUNCHES = 8, 4
_DIAGNOSED_ROWS = 200
_FOLDER = re.compile(r"(?<![\w.<])(?:[A-Za-z]:)?(?:[/\\][^/\\<>\n]+)+[/\\]")


def report_content(
    table: Table, by: By, depth: int | None, code: HotspotsState
) -> tuple[Markup, dict[str, Any]]:
    """Return the top of the report's page, and the lists and views that its script shows."""
    if by is None:
        by = LAUNCHES if is_rolled_up(table) else default_grouping(table)
    operators, launches = level_of(table, by, depth), level_of(table, LAUNCHES)
    for text in operators.notes:
        warn(text)
    each_name_once = isinstance(by, str) and by == NAMES and operators.rows.size == table.size
    if operators.rows is table or each_name_once:
        main_rows, listed = table, {"Launches": (launches, _MOST_ROWS)}
    else:
        main_rows = operators.rows
        listed = {"Operators": (operators, _MOST_ROWS), "Launches": (launches, _MOST_LAUNCHES)}
    row_count = sum(min(level.rows.size, most) for level, most in listed.values())
    with progress("report", row_count, "row") as advance_to:
        views = _Views(table, by, depth, code, advance_to)
        lists = {title: _listing(level, most, views) for title, (level, most) in listed.items()}
    notes = [note(_without_folders(text)) for text in operators.notes]
    findings = join(profile_findings_html(table), _overall_findings(main_rows, table))
    header = join(header_html(table), *notes, findings)
    return header, {
        "lists": lists,
        "tabs": views.titles(),
        "views": views.drawn,
        "code_tab": TOPICS["hotspots"].title,
    }


def comparison_content(baseline: xr.Dataset, ds: xr.Dataset, by: By) -> dict[str, Any]:
    """Return the view of a comparison with a baseline."""
    result, topic = compared(baseline, ds, by), TOPICS["compare"]
    pairs, most_changed = pairs_of(result)
    selection = Selection(pairs, most_changed, topic.max_rows, Memo())
    return _packed(topic.show(selection, CompareState(result), _without_folders).view)


def _without_folders(message: str) -> str:
    """Take folders out of a message. One from the operating system can hold a file's whole path."""
    return _FOLDER.sub("", message)


def _overall_findings(rows: Table, launches: Table) -> Markup:
    """Diagnose the costliest rows together. A single row's findings stand in its list."""
    if rows.size == 1:
        return Markup()
    diagnosed = Table(rows.ds.isel(kernel=costliest(rows, _DIAGNOSED_ROWS)))
    return findings_html(diagnosed, first=3, least=least_to_lead(launches))


class _Views:
    """Draws each view once. A row of a list refers to its views by their places in `drawn`."""

    def __init__(
        self,
        table: Table,
        by: By,
        depth: int | None,
        code: HotspotsState,
        advance_to: Callable[[int], None],
    ) -> None:
        self._advance_to, self._rows_done = advance_to, 0
        self._topics = [topic for topic in topics_for(table) if topic.in_report]
        self._grouping, self._memo = {"by": by, "depth": depth}, Memo()
        self._code = code
        self._places: dict[Hashable, int] = {}
        self._with_data: set[str] = set()
        self.drawn: list[dict[str, Any]] = []

    def titles(self) -> list[str]:
        """List the topics that had data for some row."""
        return [topic.title for topic in self._topics if topic.name in self._with_data]

    def of(self, level: Level, row: int) -> dict[str, int]:
        """Return the place of each topic's view of a row, by the topic's title."""
        places = {topic.title: self._place(topic, level, row) for topic in self._topics}
        self._rows_done += 1
        self._advance_to(self._rows_done)
        return places

    def _state(self, topic: Topic) -> Any:
        if topic.state is HotspotsState:
            return self._code
        return topic.state(**self._grouping) if topic.wants_grouping else topic.state()

    def _place(self, topic: Topic, level: Level, row: int) -> int:
        table, labels = topic.rows_for(level, [row])
        key = (topic.name, id(table), *labels)
        if key not in self._places:
            selection = Selection(table, labels, topic.max_rows, self._memo)
            shown = topic.show(selection, self._state(topic), _without_folders)
            if shown.data is not None:
                self._with_data.add(topic.name)
            self._places[key] = len(self.drawn)
            self.drawn.append(_packed(shown.view))
        return self._places[key]


def _listing(level: Level, most: int, views: _Views) -> dict[str, Any]:
    """Describe a level's costliest rows, with their findings and views."""
    table, grouped = level.rows, is_rolled_up(level.rows)
    lines = overview(table)
    columns, positions = headings(lines, grouped, row_noun(table)), costliest(table, most).tolist()
    listed = zip(positions, lines.iloc[positions].itertuples(), strict=True)
    rows = [
        {
            "label": str(table.ds["kernel"].values[position]),
            "cells": cells(line, columns, grouped),
            "findings": findings_html(rows_of(table, [position]), first=3),
            "views": views.of(level, position),
        }
        for position, line in listed
    ]
    noun, left = row_noun(table) if grouped else "launch", table.size - len(rows)
    return {
        "columns": [column._asdict() for column in columns],
        "rows": rows,
        "left_out": note(f"{plural(left, noun)} with less time left out.") if left else "",
    }


def _packed(view: View) -> dict[str, Any]:
    """Turn a view into plain data. Nothing in it can be selected, since no kernel would answer."""
    packed: dict[str, Any] = {
        "above": explained(join(tag("div", view.headline, cls="gw-headline"), view.above)),
        "below": explained(view.below),
    }
    if view.figure is not None:
        remove_selecting(view.figure)
        packed["figure"], packed["columns"], packed["selection"] = split_figure(view.figure)
    return packed
