"""The explorer of several variants: all of them side by side, or any one alone."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import ipywidgets as w
import numpy as np
import traitlets
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.compare.pairing import PAIRINGS, pairing_label
from gpuperf_widgets.analysis.compare.variants import line_up
from gpuperf_widgets.analysis.levels import LAUNCHES, Grouping
from gpuperf_widgets.analysis.overview import costliest, has_counters
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.panels.explore.explorer import DIAGNOSED_ROWS, Explorer
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import set_visible
from gpuperf_widgets.panels.kit.display import working
from gpuperf_widgets.plots.catalogue import topics_for
from gpuperf_widgets.plots.kit.header import header_html
from gpuperf_widgets.plots.kit.markup import badge, join
from gpuperf_widgets.plots.kit.selection import labels_at, selectable
from gpuperf_widgets.plots.kit.topic import Topic
from gpuperf_widgets.plots.variants import stack_of, variants_header
from gpuperf_widgets.schema import Ints

_TOGETHER = "Side by side"
_COSTLIEST_FIRST, _IN_ORDER = ["duration", True], ["order", False]


class VariantExplorer(Explorer):
    """The widget that `explore` returns for a dict of profiles."""

    variant = traitlets.Any(None)
    pair_by = traitlets.Any(None)

    def __init__(self, profiles: Mapping[Hashable, xr.Dataset]) -> None:
        self._profiles = dict(profiles)
        self._lineup = line_up(self._profiles)
        self._stack = stack_of(self._lineup)
        super().__init__(None)
        names = [(str(key), place) for place, key in enumerate(self._profiles, 1)]
        self._chooser = w.Dropdown(
            options=[(_TOGETHER, 0), *names], tooltip="Which variants to show"
        )
        self._pairing = w.Dropdown(tooltip="How the variants' rows are paired")
        self._pairing.options = [f"Pair: {title}" for title in PAIRINGS]
        self._tools.children = [self._chooser, self._pairing, self._grouping]
        self._opener.value = False
        keys, ways = [None, *self._profiles], list(PAIRINGS.values())
        self._on(self._chooser, "index", lambda place: self.set_trait("variant", keys[place]))
        self._on(self._pairing, "index", lambda place: self.set_trait("pair_by", ways[place]))
        self._show_variant()

    @property
    def _is_together(self) -> bool:
        return self._table is self._stack.table

    @traitlets.validate("variant")
    def _checked_variant(self, proposal: Any) -> Any:
        if proposal["value"] not in (offered := [None, *self._profiles]):
            raise traitlets.TraitError(
                f"variant must be one of {offered}, not {proposal['value']!r}"
            )
        return proposal["value"]

    @traitlets.validate("by")
    def _checked_by(self, proposal: Any) -> Any:
        by = proposal["value"]
        if self._is_together and not (isinstance(by, str) and by == LAUNCHES):
            raise traitlets.TraitError(
                "by would add different variants up. Set pair_by, or first choose a variant"
            )
        return by

    @traitlets.validate("pair_by")
    def _checked_pairing(self, proposal: Any) -> Any:
        # To pair the variants is the only way to check it, so the result is kept.
        self._lineup = line_up(self._profiles, proposal["value"])
        return proposal["value"]

    @traitlets.observe("pair_by")
    def _pair_again(self, change: Any) -> None:
        self._stack = stack_of(self._lineup)
        if self.variant is None:
            self._show_variant()

    @traitlets.observe("variant")
    @working
    def _show_variant(self, change: Any = None) -> None:
        """Show the chosen variant or all of them, on the same tab if there still is one."""
        tab = None if self._level is None else self.tab
        if self.variant is None:
            self._list.sort = _IN_ORDER
            self._load(self._stack.table, variants_header(self._lineup, self._stack.table), tab)
        else:
            table = selectable(self._profiles[self.variant])
            self._list.sort = _COSTLIEST_FIRST
            self._load(table, join(badge(str(self.variant)), header_html(table)), tab)
        label = pairing_label(self.pair_by)
        with self._quietly():
            self._chooser.index = [None, *self._profiles].index(self.variant)
            self._pairing.index = None if label is None else list(PAIRINGS).index(label)

    def _load(self, table: Table, header: Markup, tab: str | None = None) -> None:
        super()._load(table, header, tab)
        # Setting `ds` shows a profile that is none of the variants.
        set_visible(self._chooser, self._is_together or self.variant is not None)
        set_visible(self._pairing, self._is_together)

    def _offer(self, table: Table) -> tuple[dict[str, Grouping], list[Topic], Markup]:
        if not self._is_together:
            return super()._offer(table)
        # What needs single launches or a whole trace is shown for one variant at a time.
        topics = [t for t in topics_for(table) if not (t.wants_launches or t.ignores_rows)]
        if not has_counters(table):
            topics.sort(key=lambda topic: topic.name != "compare")
        return {_TOGETHER: Grouping(LAUNCHES)}, topics, Markup()

    def _new_panel(self, topic: Topic) -> Panel:
        panel = super()._new_panel(topic)
        if self._is_together and topic.name == "hotspots":
            # It adds its rows' samples up, which means nothing for different variants.
            panel._topic = replace(topic, max_rows=1)
        return panel

    def _fill_list(self) -> None:
        if not self._is_together:
            return super()._fill_list()
        self._list.fill(self._rows, variants=self._stack.listed)

    def _suggested_rows(self) -> Ints:
        if not self._is_together:
            return super()._suggested_rows()
        pieces = self._stack.places["piece"].to_numpy()
        # The costliest piece may be one that a single variant has, with nothing to set beside it.
        shared = pieces[np.bincount(pieces)[pieces] > 1]
        return np.flatnonzero(pieces == (shared if len(shared) else pieces)[0])[:DIAGNOSED_ROWS]

    @working
    def _open_row(self, row: int) -> None:
        """From the list of variants, go to the row's own variant, and select its work there."""
        if not self._is_together:
            return super()._open_row(row)
        place = self._stack.places.iloc[row]
        variant = self._lineup.variants[place["variant"]]
        self.variant = variant.key
        launches = np.flatnonzero(~self._table.vacant)[variant.run.members[place["row"]]]
        holding, by_cost = self._trail.here.level.row_of[launches], costliest(self._rows)
        self.kernels = labels_at(self._rows, by_cost[np.isin(by_cost, holding)])
