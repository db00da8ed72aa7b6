"""The explorer of one profile."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as w
import traitlets
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.levels import LAUNCHES, RANGES, Grouping, Level, useful_levels
from gpuperf_widgets.analysis.overview import costliest, is_rolled_up, trace_caution
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.panels.catalogue import panel_of
from gpuperf_widgets.panels.kit.base import Panel, label_list
from gpuperf_widgets.panels.kit.bridge import Plot
from gpuperf_widgets.panels.kit.controls import button, set_visible, styled
from gpuperf_widgets.panels.kit.display import Displayed, send_now, working
from gpuperf_widgets.panels.kit.links import Link, Links
from gpuperf_widgets.panels.kit.row_list import RowList
from gpuperf_widgets.panels.kit.trail import Trail
from gpuperf_widgets.panels.kit.upload import Upload
from gpuperf_widgets.plots.catalogue import TOPICS, topics_for
from gpuperf_widgets.plots.findings import findings_html, profile_findings_html
from gpuperf_widgets.plots.kit.header import header_html
from gpuperf_widgets.plots.kit.markup import join, note, tag
from gpuperf_widgets.plots.kit.selection import labels_at, positions, rows_of, selectable
from gpuperf_widgets.plots.kit.topic import Topic
from gpuperf_widgets.plots.kit.view import View
from gpuperf_widgets.schema import Ints

#: Findings are shown for this many of the selected rows.
DIAGNOSED_ROWS = 8
_WHOLE_CAPTURE = "Whole capture"


class Explorer(Displayed):
    """The widget that `explore` returns. Only the panel on show is kept up to date."""

    by = traitlets.Any(LAUNCHES)
    depth = traitlets.Int(None, allow_none=True, min=1)
    kernels = traitlets.Any(None)
    tab = traitlets.Unicode(panel_of(next(iter(TOPICS.values()))).__name__)

    def __init__(self, ds: xr.Dataset | None) -> None:
        #: The rows in the list. There are none until there is a profile.
        self._level: Level | None = None
        #: The topics that the profile has data for, and the panels made so far, by their tabs.
        self._topics: dict[str, Topic] = {}
        self._panels: dict[str, Panel] = {}
        self._quiet = False
        super().__init__()
        self._title = w.HTML(tag("span", "Open a profile", cls="gw-title"))
        self._grouping = w.Dropdown(tooltip="What a row of the list stands for")
        self._opener = w.ToggleButton(description="Open…", tooltip="Upload a file or paste text")
        self._upload = Upload(self._uploaded)
        self._whole = button(_WHOLE_CAPTURE, self._open_whole_capture)
        self._list = RowList(self._open_row, self._go_back, visible_rows=6)
        self._findings, self._stage = w.HTML(), w.Box()
        self._tabs = styled(w.ToggleButtons(), "gw-tabs")
        self._overall = w.HTML()
        self._body = w.VBox([self._overall, self._list, self._findings, self._tabs, self._stage])
        self._tools = styled(w.HBox([self._whole, self._grouping, self._opener]), "gw-controls")
        blank = Plot()
        blank.show(None)  # an empty plot brings the style sheet to the page
        self.children = [
            styled(w.HBox([self._title, self._tools]), "gw-top"),
            self._upload,
            self._body,
            blank,
            Links(self._follow_link),
        ]
        styled(self, "gw", "gw-panel")

        self._opener.observe(lambda change: set_visible(self._upload, change["new"]), "value")
        self._on(self._grouping, "value", self._choose_grouping)
        self._on(self._tabs, "value", lambda name: self.set_trait("tab", name))
        self._on(self._list, "selected", self._choose_rows)
        for widget in (self._body, self._whole, self._grouping, self._upload):
            set_visible(widget, False)
        self._opener.value = ds is None
        self.ds = ds

    @property
    def ds(self) -> xr.Dataset | None:
        """The profile, whether given or uploaded. Setting it shows another."""
        return None if self._level is None else self._table.ds

    @ds.setter
    def ds(self, profile: xr.Dataset | None) -> None:
        if profile is not None:
            table = selectable(profile)
            self._load(table, header_html(table))

    @property
    def panel(self) -> Panel | None:
        """The panel on show."""
        return self._panels.get(self.tab)

    @property
    def data(self) -> xr.Dataset | None:
        """The selected rows, as a profile."""
        return None if self._level is None else self._rows.ds.sel(kernel=self.kernels)

    @property
    def _rows(self) -> Table:
        assert self._level is not None
        return self._level.rows

    def _on(self, control: w.Widget, trait: str, action: Callable[[Any], None]) -> None:
        """Call `action` with each new value that the user gives a control's trait."""

        def changed(change: Any) -> None:
            if not self._quiet:
                action(change["new"])

        control.observe(changed, trait)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Set traits and controls without reacting to them."""
        outer, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = outer

    @traitlets.validate("kernels")
    def _checked_kernels(self, proposal: Any) -> list[Hashable]:
        try:
            return label_list(self._rows, proposal["value"])
        except KeyError:
            if len(self._trail.stops) == 1:
                raise
        # Only the rows of one operator are listed, and these may be among the others.
        self._regroup()
        return label_list(self._rows, proposal["value"])

    @traitlets.validate("tab")
    def _checked_tab(self, proposal: Any) -> str:
        offered = list(self._topics)
        if proposal["value"] not in offered:
            raise traitlets.TraitError(f"tab must be one of {offered}, not {proposal['value']!r}")
        return str(proposal["value"])

    def _uploaded(self, ds: xr.Dataset, cautions: list[str]) -> None:
        table = selectable(ds)
        header = header_html(table, f"the button “{_WHOLE_CAPTURE}”")
        self._load(table, join(header, *map(note, cautions)))
        set_visible(self._whole, bool(trace_caution(table)))
        self._opener.value = False

    def _open_whole_capture(self) -> None:
        self._upload.open_files(rows="trace")
        self._opener.value = bool(self._upload.problem)

    @working
    def _load(self, table: Table, header: Markup, tab: str | None = None) -> None:
        """Show a profile, on `tab` if it has that one."""
        self._table, self._panels = table, {}
        self._levels, topics, self._overall.value = self._offer(table)
        self._topics = {panel_of(topic).__name__: topic for topic in topics}
        set_visible(self._overall, bool(self._overall.value))
        self._title.value = self._header = header
        set_visible(self._whole, False)
        with self._quietly():
            self._grouping.options = list(self._levels)
            self._tabs.options = [(topic.title, tab) for tab, topic in self._topics.items()]
            self.tab = tab if tab in self._topics else next(iter(self._topics))
            self.by, self.depth = next(iter(self._levels.values()))
        set_visible(self._grouping, len(self._levels) > 1)
        set_visible(self._list, table.size > 1)
        set_visible(self._body, True)
        self._regroup()

    def _offer(self, table: Table) -> tuple[dict[str, Grouping], list[Topic], Markup]:
        """Return a profile's groupings and topics, and what holds for it as a whole."""
        return useful_levels(table), topics_for(table), profile_findings_html(table)

    @working
    def _choose_grouping(self, label: str) -> None:
        self._trail.regroup(*self._levels[label])
        self._arrive()

    def _choose_rows(self, rows: list[int]) -> None:
        self.kernels = labels_at(self._rows, rows)

    @working
    def _open_row(self, row: int) -> None:
        # A second click on the link can arrive after the list has changed.
        if is_rolled_up(self._rows) and row < self._rows.size:
            self._trail.open(row, self._list.query)
            self._arrive()

    def _go_back(self, place: int) -> None:
        self._trail.back_to(place)
        self._arrive()

    @traitlets.observe("by", "depth")
    @working
    def _regroup(self, change: Any = None) -> None:
        """List all the rows that `by` and `depth` give."""
        if self._quiet:
            return
        depth = self.depth if isinstance(self.by, str) and self.by == RANGES else None
        self._trail = Trail(self._table, self.by, depth)
        self._show_stop()

    def _arrive(self) -> None:
        """Follow a move along the trail."""
        with self._quietly():
            self.by, self.depth = self._trail.here.by, self._trail.here.depth
        self._show_stop()

    @working
    def _show_stop(self) -> None:
        """List the rows at the trail's end. Select what was selected there, or the costliest."""
        here = self._trail.here
        self._level = here.level
        labels = (label for label, grouping in self._levels.items() if here.is_grouped(*grouping))
        with self._quietly():
            # A grouping that was set in Python may have no entry in the menu.
            self._grouping.value = next(labels, None)
            self.kernels = here.kernels or labels_at(self._rows, self._suggested_rows())
            self._list.show_trail([stop.name for stop in self._trail.stops])
            self._fill_list()
            self._list.select(positions(self._rows, self.kernels), suggested=not here.kernels)
        self._select()

    def _fill_list(self) -> None:
        here = self._trail.here
        self._list.fill(self._rows, None if here.within is None else self._table, here.query)

    def _suggested_rows(self) -> Ints:
        return costliest(self._rows, 1)

    @traitlets.observe("kernels")
    @working
    def _select(self, change: Any = None) -> None:
        if self._quiet or self._level is None:
            return
        rows = positions(self._rows, self.kernels)
        if rows != self._list.selected:
            with self._quietly():
                self._list.select(rows)
        self._show_tab()
        chosen = rows_of(self._rows, rows[:DIAGNOSED_ROWS])
        self._findings.value = join(*map(note, self._level.notes), findings_html(chosen, first=2))

    def _follow_link(self, link: Link) -> None:
        """Select the link's row alone, and show it in the link's tab with the link's options."""
        if rows := link.rows_among(self.kernels):
            self.kernels, self.tab = rows, panel_of(TOPICS[link.topic]).__name__
            self._panels[self.tab]._set_options(link.options)

    def _new_panel(self, topic: Topic) -> Panel:
        panel = panel_of(topic)._embedded(self._table)
        panel._lead, panel._host = self._follow_link, self

        def follow(kernels: list[Hashable]) -> None:
            if panel is self.panel:
                self.kernels = kernels

        # A click in a panel can select rows. One that is given launches chooses only among them.
        if not topic.wants_launches:
            self._on(panel, "kernels", follow)
        return panel

    @traitlets.observe("tab")
    @working
    def _show_tab(self, change: Any = None) -> None:
        if self._quiet or self._level is None:
            return
        topic = self._topics[self.tab]
        if self.tab not in self._panels:
            self._panels[self.tab] = self._new_panel(topic)
            # The page builds the blank panel while Python works out what it is to show.
            self._stage.children = [self._panels[self.tab]]
            send_now()
        panel, top = self._panels[self.tab], self._trail.stops[0]
        with self._quietly():
            panel._follow(top.level, top.by, top.depth)
            panel._show(*topic.rows_for(self._level, positions(self._rows, self.kernels)))
            self._tabs.value = self.tab
        self._stage.children = [panel]

    def _saved_view(self) -> View:
        if self.panel is None:
            return View(join("No profile is open."))
        overall = Markup(self._overall.value)
        headline = join(self._header, overall, tag("p", self.panel._view.headline))
        return View(headline, numbers=self._list.numbers())

    def __repr__(self) -> str:
        return f"Explorer(kernels={self.kernels!r}, tab={self.tab!r})"
