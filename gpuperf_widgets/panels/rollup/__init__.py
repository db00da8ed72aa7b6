"""The Rollup panel."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import count
from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.aggregation.grouping import MATCHES, By
from gpuperf_widgets.aggregation.rollup import THROUGHPUTS
from gpuperf_widgets.analysis.levels import Level, default_grouping
from gpuperf_widgets.analysis.rollup import typed_percentages
from gpuperf_widgets.analysis.summary.flat import default_metrics, spreadsheet_csv
from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.table.table import Table, checked_peaks
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import set_visible
from gpuperf_widgets.panels.rollup.grouping_form import GroupingForm
from gpuperf_widgets.panels.rollup.patterns import parse_patterns
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.markup import caution, join
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown
from gpuperf_widgets.plots.rollup import RollupState


class Rollup(Panel):
    """Group kernels into operators, and see how each percentage of peak comes about.

    You can also set each option later, as an attribute. `data` has the result as a DataFrame,
    `csv` has it as text, and `code` is the call to `rollup` that gives the same groups.

    Parameters
    ----------
    ds
        A profile.
    by, depth, match, skipna, throughput, peaks
        As for `rollup`. By default, a PyTorch trace's operators, else NVTX ranges if there are any,
        else kernel names. With ``by="picked"`` the groups are `picks`, a dict of name to kernel
        labels.
    metrics
        Names or short keys. By default the unit throughputs. Each of `peaks` adds its percentage.
    operator, metric
        The figure to work out by hand. A click sets both.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.Rollup(gw.example(), depth=1).code
    "gw.rollup(ds, by='nvtx', depth=1)"
    """

    _topic = TOPICS["rollup"]

    by = traitlets.Any().tag(redraw=True)
    depth = traitlets.Int(None, allow_none=True, min=1).tag(redraw=True)
    match = traitlets.Enum(MATCHES, RollupState.match).tag(redraw=True)
    picks: traitlets.Dict[str, list[Hashable]] = traitlets.Dict().tag(redraw=True)
    metrics: traitlets.List[str] = traitlets.List(traitlets.Unicode()).tag(redraw=True)
    skipna = traitlets.Bool(RollupState.skipna).tag(redraw=True)
    throughput = traitlets.Enum(THROUGHPUTS, RollupState.throughput).tag(redraw=True)
    peaks: traitlets.Dict[str, float] = traitlets.Dict().tag(redraw=True)
    operator = traitlets.Unicode(None, allow_none=True).tag(redraw=True)
    metric = traitlets.Unicode(None, allow_none=True).tag(redraw=True)

    #: Why the last thing typed into a control was refused. It is shown once.
    _complaint = ""
    #: In `explore`, the level whose grouping was last taken over.
    _followed: Level | None = None

    @property
    def csv(self) -> str:
        """`data` as CSV. A name that a spreadsheet would run as a formula stays text."""
        return "" if self.data is None else spreadsheet_csv(self.data)

    @property
    def code(self) -> str:
        """The line of Python that gives this rollup of the profile `ds`."""
        return self._state().code

    @traitlets.default("by")
    def _usual_by(self) -> str:
        return default_grouping(self._table)

    @traitlets.default("metrics")
    def _usual_metrics(self) -> list[str]:
        return default_metrics(self._table)

    @traitlets.validate("metrics")
    def _known_metrics(self, proposal: Any) -> list[str]:
        table = Table(self._table.ds, self.peaks)
        for name in proposal["value"]:
            required(table, name)
        return list(dict.fromkeys(proposal["value"]))

    @traitlets.validate("peaks")
    def _valid_peaks(self, proposal: Any) -> dict[str, float]:
        return checked_peaks(proposal["value"])

    def _controls(self) -> list[w.Widget]:
        self._form = GroupingForm(self, self._table)
        return self._form.rows

    def _show(self, table: Table, kernels: Sequence[Hashable]) -> None:
        with self._held():
            self.operator = None  # so that the selected launch's operator is worked out
            super()._show(table, kernels)

    def _follow(self, level: Level, by: By, depth: int | None) -> None:
        """Single launches are nothing to roll up, so for them the operators stay as they are."""
        if level is not self._followed and level.rows is not level.launches:
            with self._quietly():
                self.by, self.depth = by, depth
        self._followed = level

    def _reset_stale(self, selection: Selection) -> None:
        if self.metric not in (metrics := self._shown_metrics()):
            self.metric = next(iter(metrics), None)

    def _shown_metrics(self) -> list[str]:
        return list(dict.fromkeys([*self.metrics, *typed_percentages(self._table, self.peaks)]))

    def _state(self) -> RollupState:
        return RollupState(**self._options(), follows_selection=self._is_embedded)

    def _compute(self, selection: Selection) -> Shown:
        shown = super()._compute(selection)
        if self._complaint:
            shown.view.above = join(caution(self._complaint), shown.view.above)
            self._complaint = ""
        return shown

    def _update_controls(self, shown: Shown) -> None:
        self._form.refresh(shown.for_controls or "")
        if self._list is not None:
            set_visible(self._list, self._state().is_picked)

    def _add_metric(self, name: str) -> None:
        with self._held():
            try:
                self.metrics, self.metric = [*self.metrics, name], name
            except MissingMetric as error:
                self._complaint = str(error)

    def _drop_metric(self) -> None:
        """Drop the chosen metric, and with a percentage the peak that was typed in for it."""
        counter = typed_percentages(self._table, self.peaks).get(self.metric or "")
        with self._held():
            self.metrics = [name for name in self.metrics if name != self.metric]
            self.peaks = {name: peak for name, peak in self.peaks.items() if name != counter}

    def _type_patterns(self, text: str) -> None:
        # Held, it is drawn again even if only the patterns' order changed, which `==` ignores.
        with self._held():
            try:
                self.by = parse_patterns(text)
            except ValueError as error:
                self._complaint = str(error)

    def _make_group(self, label: str) -> None:
        """Move the selected kernels into a group. Only a named one takes them out of another."""
        chosen = set(self.kernels)
        owners = [group for group, kernels in self.picks.items() if chosen & set(kernels)]
        with self._held():
            if owners and not label:
                self._complaint = (
                    f"Selected kernels are already in {owners[0]!r}. Select others, or type the "
                    "name of the group to move them to."
                )
                return
            picks = {}
            for group, kernels in self.picks.items():
                picks[group] = [kernel for kernel in kernels if kernel not in chosen]
            unused = (name for number in count(1) if (name := f"group {number}") not in picks)
            label = label or next(unused)
            picks.setdefault(label, []).extend(self.kernels)
            self.picks = {group: kernels for group, kernels in picks.items() if kernels}
            self.operator = label

    def _type_peak(self, counter: str, text: str) -> None:
        others = {name: peak for name, peak in self.peaks.items() if name != counter}
        with self._held():
            try:
                self.peaks = others | ({counter: float(text)} if text.strip() else {})
            except ValueError:
                self._complaint = f"A peak is a positive number, such as 4 or 0.5, not {text!r}."
