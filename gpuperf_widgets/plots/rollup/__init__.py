"""A rollup: its operators, one figure worked out by hand, and the result to take away."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from gpuperf_widgets.aggregation.grouping import NAME, By, passed_over
from gpuperf_widgets.aggregation.rollup import Rolled
from gpuperf_widgets.analysis.labels import duration, percent, plural, shorten
from gpuperf_widgets.analysis.overview import group_noun
from gpuperf_widgets.analysis.rollup import roll_metrics, typed_percentages
from gpuperf_widgets.analysis.rollup.working import Working
from gpuperf_widgets.analysis.summary.flat import default_metrics, spreadsheet_csv
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.kit.markup import caution, folded, heading, join, live, note, strong, tag
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown, View, marks_key
from gpuperf_widgets.plots.rollup.by_hand import working_html
from gpuperf_widgets.plots.rollup.operators import (
    OPERATOR_SOURCE,
    Chart,
    chart_of,
    operator_clicks,
    operator_figure,
    operator_table,
)

#: The value of `by` with which the groups are those in `picks`.
PICKED = "picked"
_LIVE_HINT = "Click a bar for its arithmetic."
_MOST_LINKED_BYTES = 100_000
#: A longer line of Python, such as one that lists many picked kernels, is folded away.
_LONGEST_OPEN_CODE = 300


@dataclass(frozen=True, eq=False)
class RollupState:
    """The arguments of `rollup`, the metrics to show, and the figure to work out by hand.

    `metrics` are by default the unit throughputs, and `metric` is the first of them. `operator` is
    by default that of the selected launch or, without `follows_selection`, the costliest.
    """

    by: By = None
    depth: int | None = None
    match: str = NAME
    picks: Mapping[str, Sequence[Hashable]] = field(default_factory=dict)
    metrics: Sequence[str] | None = None
    skipna: bool = False
    throughput: str = "pooled"
    peaks: Mapping[str, float] = field(default_factory=dict)
    operator: str | None = None
    metric: str | None = None
    follows_selection: bool = True

    @property
    def is_picked(self) -> bool:
        return isinstance(self.by, str) and self.by == PICKED

    @property
    def code(self) -> str:
        """The line of Python that gives this rollup of the profile `ds`."""
        return f"gw.rollup({self._arguments()})"

    def table_code(self, metrics: Sequence[str]) -> str:
        """Return the line of Python that gives the table of these metrics, as a DataFrame."""
        return f"gw.Rollup({self._arguments()}, metrics={list(metrics)!r}).data"

    def _arguments(self) -> str:
        if self.is_picked:
            by = f"ds.kernel.to_series().map({self._group_of_kernel()!r})"
        elif self.by is None or isinstance(self.by, str | list | tuple | Mapping):
            by = repr(self.by)
        else:
            by = f"np.array({np.asarray(self.by).tolist()!r})"
        arguments, defaults = ["ds", f"by={by}"], RollupState()._options()
        for name, value in self._options().items():
            if value != defaults[name]:
                arguments.append(f"{name}={value!r}")
        return ", ".join(arguments)

    def roll(self, table: Table, metrics: Sequence[str]) -> tuple[Rolled, pd.DataFrame]:
        """Roll some metrics up as the state says, and return their summary too."""
        by = self.by
        if self.is_picked:
            by = table.ds["kernel"].to_series().map(self._group_of_kernel())
        try:
            return roll_metrics(table, metrics, by=by, **self._options())
        except ValueError as error:  # such as a pattern that is half typed
            raise ProfileError(str(error)) from None

    def _group_of_kernel(self) -> dict[Hashable, str]:
        groups: dict[Hashable, str] = {}
        for group, kernels in self.picks.items():
            groups |= dict.fromkeys(kernels, group)
        return groups

    def _options(self) -> dict[str, Any]:
        """Return `rollup`'s keyword arguments. `depth` and `match` apply only to some groupings."""
        keys = [self.by] if isinstance(self.by, str) else self.by
        by_range = isinstance(keys, list | tuple) and "nvtx" in keys
        return {
            "depth": self.depth if by_range else None,
            "match": self.match if isinstance(self.by, Mapping) else NAME,
            "skipna": self.skipna,
            "throughput": self.throughput,
            "peaks": self.peaks,
        }


def rollup_view(selection: Selection, state: RollupState) -> Shown:
    """Show every operator of the profile, and the arithmetic of one operator's metric.

    For the controls it returns the counter whose peak can be typed in, if there is one.
    """
    table, code = selection.table, state.code
    chosen = default_metrics(table) if state.metrics is None else list(state.metrics)
    typed = typed_percentages(table, state.peaks)
    metrics = list(dict.fromkeys([*chosen, *typed]))
    asked = (table, code, metrics)
    rolled, frame = selection.memo.get("rollup", asked, lambda: state.roll(table, metrics))
    metric = state.metric if state.metric in metrics else next(iter(metrics), None)
    group = _chosen_group(selection, state, rolled, frame)

    by_hand, counter = Markup(), None
    if metric is not None:
        working = Working(table, rolled, group, metric, state.throughput)
        by_hand = working_html(working)
        if working.of_peak is not None and working.of_peak.takes_peak:
            counter = working.of_peak.worked.counter
    operator = rolled.members.groups.labels[group]
    noun = group_noun(state.by)
    chart, numbers = chart_of(frame, operator, [metric, *typed]), operator_table(frame, noun)
    view = View(
        _conclusion(frame, noun),
        operator_figure(chart, operator, metric) if chart.columns else None,
        above=join(*map(caution, [*rolled.notes, *passed_over(table.ds, state.by, state.match)])),
        below=join(
            _all_the_numbers(frame, chart, numbers),
            by_hand,
            marks_key(numbers, by_hand),
            _take_away(frame, state.table_code(chosen), code, _LIVE_HINT if metric else ""),
        ),
        numbers=frame.drop(columns=[f"{name}_quality" for name in frame.attrs["units"]]),
        clicks={OPERATOR_SOURCE: operator_clicks(chart)},
    )
    return Shown(frame, view, counter)


def _chosen_group(
    selection: Selection, state: RollupState, rolled: Rolled, frame: pd.DataFrame
) -> int:
    """Return the position of the operator to work out by hand."""
    groups = rolled.members.groups
    if state.operator in groups.labels:
        return groups.labels.index(state.operator)
    if state.follows_selection or frame["duration_ns"].isna().all():
        return int(groups.codes[selection.positions[0]])
    by_time = frame.reset_index(drop=True).sort_values("duration_ns", ascending=False)
    # An operator of one launch has nothing to add up, so one of several launches comes first.
    return int(by_time.index[int(np.argmax(by_time["launches"] > 1))])


def _conclusion(frame: pd.DataFrame, noun: str) -> Markup:
    launches = plural(int(frame["launches"].sum()), "launch")
    opening = f"{launches} in {plural(len(frame), noun)}"
    if frame["time_pct"].isna().all():
        return join(opening, ". No duration was recorded.")
    costliest = frame.iloc[int(np.nanargmax(frame["time_pct"].to_numpy()))]
    time = strong(duration(costliest["duration_ns"]))
    if len(frame) == 1:
        return join(opening, ", taking ", time, ".")
    name, share = strong(shorten(str(costliest.name), 60)), percent(costliest["time_pct"])
    in_brackets = tag("span", f"({share}).", cls="gw-whole")
    return join(opening, ". The costliest is ", name, ", with ", time, " ", in_brackets)


def _all_the_numbers(frame: pd.DataFrame, chart: Chart, numbers: Markup) -> Markup:
    """Fold the table away if it is long, or if the chart already shows all that it holds."""
    is_long = len(chart.lines) < len(frame)
    is_drawn = frame.attrs["units"].keys() <= set(chart.columns)
    if chart.columns and (is_long or is_drawn):
        numbers = folded("All the numbers", numbers)
    if is_long:
        drawn = "The chart shows the costliest operators and the chosen one, in launch order."
        return join(note(drawn), numbers)
    return numbers


def _take_away(frame: pd.DataFrame, table_code: str, code: str, hint: str) -> Markup:
    """Offer the rollup as lines of Python and, unless it is large, as a CSV file."""
    csv, link = spreadsheet_csv(frame).encode(), Markup()
    if len(csv) < _MOST_LINKED_BYTES:
        address = f"data:text/csv;base64,{b64encode(csv).decode()}"
        link = tag("a", "Download CSV", href=address, download="rollup.csv", cls="gw-link") + " "
    lines = join(
        note("This table, as a DataFrame:"),
        tag("pre", table_code),
        note("The same operators with all their metrics, as a profile:"),
        tag("pre", code),
    )
    is_long = len(code) > _LONGEST_OPEN_CODE
    in_python = folded("In Python", lines) if is_long else join(heading("In Python"), lines)
    return join(in_python, note(link, live(hint)))
