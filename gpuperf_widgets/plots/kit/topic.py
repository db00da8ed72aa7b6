"""What every topic offers, and how a panel or the report asks it for a view."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gpuperf_widgets.analysis.labels import plural, short_names
from gpuperf_widgets.analysis.levels import Level
from gpuperf_widgets.analysis.overview import row_noun
from gpuperf_widgets.analysis.verdict.wording import partly_covered
from gpuperf_widgets.errors import MissingMetric, ProfileError, ProfileWarning
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.kit.markup import join, note
from gpuperf_widgets.plots.kit.selection import Selection, labels_at
from gpuperf_widgets.plots.kit.view import Shown, problem_view, simulated_badge


def _always(table: Table) -> bool:
    return True


@dataclass(frozen=True)
class Topic:
    """One tab of `explore` and of the report.

    Attributes
    ----------
    name
        The name of its modules in `analysis`, `plots` and `panels`, and of its findings' topic.
    title
        The tab's label.
    view
        The function from a `Selection` and a state to a `Shown`. Where there is nothing to show,
        it raises `MissingMetric` or `ProfileError`.
    state
        The dataclass of its options, each of which has a default.
    has_data
        Says whether a profile has anything for it. If not, it gets no tab.
    can_lead
        Says whether it has figures for a profile that it has a tab for, so that it can come first.
    min_rows, max_rows
        How many selected rows it needs, and how many fit. The report selects one at a time.
    wants_launches
        Whether it gets the launches in the selected operators, and not the operators.
    wants_grouping
        Whether its state has `by` and `depth`, which the report sets to its own.
    shows_all
        Whether it shows the whole profile, so that no selected row is left out.
    ignores_rows
        Whether its view is the same whichever rows are selected, so that the report draws it once.
    has_findings
        Whether its panel, when used alone, leads with the topic's findings.
    in_report
        Whether the offline report has it too.
    """

    name: str
    title: str
    view: Callable[[Selection, Any], Shown]
    state: type
    has_data: Callable[[Table], bool] = _always
    min_rows: int = 1
    max_rows: int = 8
    wants_launches: bool = False
    wants_grouping: bool = False
    shows_all: bool = False
    ignores_rows: bool = False
    has_findings: bool = False
    in_report: bool = True
    can_lead: Callable[[Table], bool] = _always

    def rows_for(self, level: Level, rows: list[int]) -> tuple[Table, list[Hashable]]:
        """Return the profile and the labels to show when these rows of a level are selected."""
        if self.ignores_rows:
            return level.launches, labels_at(level.launches, [0])
        if self.wants_launches:
            return level.launches, labels_at(level.launches, level.launches_in(rows))
        return level.rows, labels_at(level.rows, rows)

    def show(self, selection: Selection, state: Any, redact: Callable[[str], str] = str) -> Shown:
        """Return the topic's view, with any warning or error written into it.

        `redact` can take out of those messages what their reader should not see.
        """
        with caught_warnings() as cautions:
            try:
                shown = self.view(selection, state)
            except (MissingMetric, ProfileError) as error:
                shown = Shown(None, problem_view(error, redact))
        if selection.count > self.max_rows and not self.shows_all:
            cautions.append(_left_out(selection))
        if shown.data is not None and not self.ignores_rows and selection.table.pace.applies:
            cautions += _partly_covered(selection)
        notes = [note(redact(text)) for text in dict.fromkeys(cautions)]
        shown.view.headline = join(simulated_badge(selection.table.ds), shown.view.headline)
        shown.view.above = join(*notes, shown.view.above)
        return shown


def _partly_covered(selection: Selection) -> list[str]:
    """Name the selected rows of a joined profile whose figures hold for only part of their time."""
    rows = selection.rows
    pairs = zip(short_names(rows.ds), 100 * rows.pace.share, strict=True)
    return list(filter(None, (partly_covered(covered, f"{name}'s") for name, covered in pairs)))


def _left_out(selection: Selection) -> str:
    rows = selection.rows
    shown = f"{short_names(rows.ds)[0]}, one" if rows.size == 1 else rows.size
    return f"Showing {shown} of the {plural(selection.count, row_noun(rows))} in the selection."


@contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """Collect `ProfileWarning`s to show on the page. In a widget's callback nobody sees them."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ProfileWarning)
        yield texts
    for one in caught:
        if issubclass(one.category, ProfileWarning):
            texts.append(str(one.message))
        else:
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
