"""The controls that build a Rollup panel's groups and choose its metrics."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import ipywidgets as w

from gpuperf_widgets.aggregation.grouping import NAME, SIGNATURE
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.search.find_metrics import ProfileFinder
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.panels.kit.controls import linked, offer, set_visible, toggle
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.panels.kit.picker import Picker
from gpuperf_widgets.panels.rollup.patterns import written
from gpuperf_widgets.plots.rollup import PICKED
from gpuperf_widgets.plots.rollup.operators import short_label
from gpuperf_widgets.schema import ROW_DEFAULTS, split_path

if TYPE_CHECKING:
    from gpuperf_widgets.panels.rollup import Rollup

# The modes of the menu that are not themselves values of `by`.
_PATTERN, _ALL, _GIVEN = "pattern", "all", "given"
_ALL_LEVELS = "all levels"
_MODES = {
    "NVTX range": "nvtx",
    "Category": "category",
    "Operator": "operator",
    "Module": "module",
    "Kernel label": "label",
    "Kernel name": "kernel_name",
    "Full signature": "demangled",
    "Name patterns": _PATTERN,
    "Picked kernels": PICKED,
    "Stream": "stream",
    "GPU": "gpu",
    "File": "source",
    "Everything": _ALL,
}


class GroupingForm:
    """Sets the panel's traits when a control changes. `refresh` sets the controls from them."""

    def __init__(self, panel: Rollup, table: Table) -> None:
        self._panel, self._refreshing = panel, False
        #: The counter whose peak can be typed in, or "".
        self._counter = ""
        #: The patterns that the panel last had.
        self._last_patterns: Mapping[str, str] = {}
        #: The coordinates that this profile did not record, which would give no groups.
        self._unknown = {name for name in _MODES.values() if _is_unknown(table, name)}
        nvtx_paths = set(table.ds["nvtx"].values)
        lines = [self._grouping_controls(nvtx_paths), self._metric_controls(table)]
        self.rows = [part(w.HBox, line, classes=("gw-controls", "gw-line")) for line in lines]

    def _grouping_controls(self, nvtx_paths: set[str]) -> list[w.Widget]:
        panel = self._panel
        self._mode = part(w.Dropdown, description="Group by")
        self._on(self._mode, self._choose_mode)

        deepest = max(len(split_path(path)) for path in nvtx_paths)
        self._depths: dict[str, int | None] = {_ALL_LEVELS: None}
        self._depths |= {f"level {level}": level for level in range(1, deepest + 1)}
        self._depth = part(w.Dropdown, options=list(self._depths))
        self._on(self._depth, lambda label: panel.set_trait("depth", self._depths[label]))

        example = "matmul = gemm|sgemv; norm = norm"
        self._patterns = part(
            w.Text, placeholder=example, continuous_update=False, layout={"width": "300px"}
        )
        self._on(self._patterns, panel._type_patterns)
        self._match = toggle(panel, "match", {"In names": NAME, "In signatures": SIGNATURE})

        self._name = part(w.Text, placeholder="Name for the selected kernels")
        make, clear = (
            part(w.Button, description="Make group"),
            part(w.Button, description="Clear groups"),
        )
        make.on_click(self._make_group)
        clear.on_click(lambda _: panel.set_trait("picks", {}))
        self._picking = [self._name, make, clear]

        throughputs = {"Pooled": "pooled", "Time-weighted": "time_weighted"}
        skip = part(w.Checkbox, description="Skip gaps", indent=False, tooltip="skipna")
        self._pooling = toggle(panel, "throughput", throughputs)
        options = [self._pooling, linked(panel, "skipna", skip)]
        return [self._mode, self._depth, self._patterns, self._match, *self._picking, *options]

    def _metric_controls(self, table: Table) -> list[w.Widget]:
        self._chips = part(w.ToggleButtons, description="Work out")
        self._on(self._chips, lambda name: self._panel.set_trait("metric", name))
        self._drop = part(w.Button, description="Drop metric", tooltip="Remove the chosen metric")
        self._drop.on_click(lambda _: self._panel._drop_metric())

        self._add = part(Picker, self._add_metric, takes_any=True, placeholder="Add a metric")
        self._add.finder = ProfileFinder(table, numbers_only=True)

        self._peak = part(
            w.Text,
            placeholder="per instance and cycle",
            description="Peak",
            continuous_update=False,
        )
        self._on(self._peak, lambda text: self._panel._type_peak(self._counter, text))
        return [self._chips, self._drop, self._add, self._peak]

    def _on(self, control: w.Widget, action: Callable[[Any], None]) -> None:
        """Call `action` with each new value that the user gives a control."""

        def changed(change: Any) -> None:
            if not self._refreshing:
                action(change["new"])

        control.observe(changed, "value")

    def _choose_mode(self, mode: str) -> None:
        special = {_PATTERN: self._last_patterns, _ALL: None}
        self._panel.by = special.get(mode, mode)

    def _make_group(self, _: object) -> None:
        self._panel._make_group(self._name.value.strip())
        self._name.value = ""

    def _add_metric(self, name: str) -> None:
        """Add a metric under its short key if it has one, as the usual metrics are."""
        keys = (key for key, names in KEYS.items() if names == (name,))
        self._panel._add_metric(next(keys, name))

    def refresh(self, counter: str) -> None:
        """Show the panel's state. `counter` is the one whose peak can be typed in, if any."""
        self._refreshing = True
        try:
            self._refresh_grouping()
            self._refresh_metrics(counter)
        finally:
            self._refreshing = False

    def _refresh_grouping(self) -> None:
        by, mode = self._panel.by, _mode_of(self._panel.by)
        modes = _MODES | ({"As given in Python": _GIVEN} if mode == _GIVEN else {})
        useless = self._unknown - {mode}
        offer(self._mode, [entry for entry in modes.items() if entry[1] not in useless], mode)
        depth_labels = {depth: label for label, depth in self._depths.items()}
        self._depth.value = depth_labels.get(self._panel.depth, _ALL_LEVELS)
        # Text that was refused leaves the patterns as they were, and stays to be mended.
        if isinstance(by, Mapping) and by is not self._last_patterns:
            self._last_patterns, self._patterns.value = by, written(by)
        set_visible(self._depth, mode == "nvtx" and len(self._depths) > 2)
        for control in (self._patterns, self._match):
            set_visible(control, mode == _PATTERN)
        for control in self._picking:
            set_visible(control, mode == PICKED)

    def _refresh_metrics(self, counter: str) -> None:
        panel, self._counter = self._panel, counter
        chips = [(short_label(name, 28), name) for name in panel._shown_metrics()]
        offer(self._chips, chips, panel.metric)
        for control in (self._chips, self._drop, self._pooling):
            set_visible(control, bool(chips))
        self._peak.value = f"{panel.peaks[counter]:g}" if counter in panel.peaks else ""
        set_visible(self._peak, bool(counter))


def _mode_of(by: Any) -> str:
    if by is None:
        return _ALL
    if isinstance(by, Mapping):
        return _PATTERN
    return by if isinstance(by, str) and by in _MODES.values() else _GIVEN


def _is_unknown(table: Table, name: str) -> bool:
    return name in ROW_DEFAULTS and bool((table.ds[name].values == ROW_DEFAULTS[name]).all())
