"""The Compare panel."""

from __future__ import annotations

from typing import Any

import ipywidgets as w
import traitlets
import xarray as xr

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.compare import compared
from gpuperf_widgets.analysis.compare.pairing import NVTX, PAIRINGS, pairing_label
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.compare import CompareState, pairs_of
from gpuperf_widgets.plots.kit.markup import caution
from gpuperf_widgets.schema import as_profile


class Compare(Panel):
    """Two runs side by side: what became of the time and the limiter, and why.

    You can also set `by` and `kernels` later, as attributes. `data` is `compare`'s result. As a tab
    of `explore`, this panel compares the first two selected rows.

    Parameters
    ----------
    before, after
        Profiles of any format, or rollups.
    by
        How to pair their rows, as in `compare`.
    kernels
        The label of the pair to explain. By default the one whose time changed most.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.Compare(gw.example("lavamd"), gw.example("lavamd")).data.speedup.item()
    1.0
    """

    _topic = TOPICS["compare"]
    _lists_rows = False

    by = traitlets.Any(None)

    def __init__(
        self, before: xr.Dataset, after: xr.Dataset, *, by: By = None, kernels: Any = None
    ) -> None:
        self._runs = before, after
        self._result, self._paired_by = compared(before, after, by), by
        pairs, _ = pairs_of(self._result)
        self._start(pairs, embedded=False)
        self.by = by
        self._show_pairs(kernels)
        self.observe(self._on_by, "by")

    def _controls(self) -> list[w.Widget]:
        if self._is_embedded:
            return []
        has_ranges = any(any(as_profile(run)["nvtx"].values) for run in self._runs)
        labels = [label for label, by in PAIRINGS.items() if by != NVTX or has_ranges]
        self._buttons = part(w.ToggleButtons, options=labels, description="Pair by")
        self._buttons.observe(self._on_button, "value")
        return [self._buttons]

    def _state(self) -> CompareState:
        return CompareState(None if self._is_embedded else self._result)

    def _show_pairs(self, kernels: Any = None) -> None:
        label = pairing_label(self.by)
        self._buttons.value = label if label in self._buttons.options else None
        pairs, most_changed = pairs_of(self._result)
        with self._held():
            self._table, self.kernels = pairs, most_changed if kernels is None else kernels

    def _on_button(self, change: Any) -> None:
        if change["new"] not in (None, pairing_label(self.by)):
            try:
                self.by = PAIRINGS[change["new"]]
            except ProfileError as error:
                self._above.value = caution(str(error)) + self._view.above

    def _on_by(self, change: Any) -> None:
        try:
            if self.by is not self._paired_by:
                self._result, self._paired_by = compared(*self._runs, self.by), self.by
        finally:
            # After an error, the trait and the buttons go back to what is on show.
            self.by = self._paired_by
            self._show_pairs()
