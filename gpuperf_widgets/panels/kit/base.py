"""What all panels share: a profile, a selection of its rows, and a view that follows traits."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import ipywidgets as w
import numpy as np
import traitlets
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.levels import Level
from gpuperf_widgets.analysis.overview import costliest
from gpuperf_widgets.metrics.counters import position_of
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.panels.kit.bridge import Plot
from gpuperf_widgets.panels.kit.controls import set_visible, styled
from gpuperf_widgets.panels.kit.display import Displayed, send_now, working
from gpuperf_widgets.panels.kit.links import Link, Links
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.panels.kit.row_list import RowList
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.findings import findings_html
from gpuperf_widgets.plots.kit.markup import join, tag
from gpuperf_widgets.plots.kit.selection import Memo, Selection, labels_at, positions, selectable
from gpuperf_widgets.plots.kit.terms import explained
from gpuperf_widgets.plots.kit.topic import Topic
from gpuperf_widgets.plots.kit.view import Shown, View

#: The class of a panel that has not been drawn yet.
_BLANK = "gw-blank"


def label_list(table: Table, given: Any) -> list[Hashable]:
    """Return one label or several as a list, each checked against the profile."""
    labels = list(given) if isinstance(given, list | tuple) else np.atleast_1d(given).tolist()
    if not labels:
        raise traitlets.TraitError("kernels must name at least one row")
    for label in labels:
        if label not in table.ds.indexes["kernel"]:
            position_of(table.ds, label)  # raises, naming the labels that there are
    return list(dict.fromkeys(labels))


class Panel(Displayed):
    """A topic's view of some rows, which is drawn again when a trait tagged `redraw` changes.

    A subclass names its `_topic`, and has such a trait for each option of the topic's state. It
    can add controls, and can override the other methods that are marked as its own below.
    """

    _topic: Topic
    #: Whether the panel, when it is used alone, has a list of the profile's rows.
    _lists_rows: ClassVar[bool] = True
    #: Whether it adds the selected rows up, and so starts with only one.
    _adds_rows_up: ClassVar[bool] = False

    kernels = traitlets.Any(help="Labels of the selected rows.").tag(redraw=True)

    def __init__(self, ds: xr.Dataset, *, kernels: Any = None, **state: Any) -> None:
        self._start(selectable(ds), embedded=False, **state)
        count = 1 if self._topic.shows_all or self._adds_rows_up else self._topic.max_rows
        usual = labels_at(self._table, costliest(self._table, count))
        with self._held():
            self.kernels = usual if kernels is None else kernels
        if self._list is not None:
            self._list.suggested = kernels is None

    @classmethod
    def _embedded(cls, table: Table) -> Self:
        """Make a panel for `explore`, with no list of its own. It stays blank until `_show`."""
        panel = cls.__new__(cls)
        panel._start(table, embedded=True)
        return panel

    def _start(self, table: Table, embedded: bool, **state: Any) -> None:
        options = self.class_trait_names(redraw=True)
        if unknown := state.keys() - options:
            known = ", ".join(options)
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)!r}, only: {known}")
        self._table, self._is_embedded, self._memo = table, embedded, Memo()
        #: While this is true, a change to a trait or a control draws nothing.
        self._holding = True
        self._data: Any = None
        self._view = View(Markup())
        super().__init__(**state)
        self._plot = part(Plot)
        self._head, self._above, self._below = (part(w.HTML) for _ in range(3))
        self._list = RowList() if not embedded and self._lists_rows and table.size > 1 else None
        self._bar = part(w.HBox, self._controls(), classes=("gw-controls",))
        parts = [self._list, self._head, self._bar, self._above, self._plot, self._below]
        #: Where a link to another topic leads. Used alone, a panel shows that topic's below it.
        self._lead: Callable[[Link], None] = self._show_below
        self._second: Panel | None = None
        links = part(Links, self._on_link)
        with self.hold_sync():
            self.children = [*(one for one in parts if one is not None), links]
            styled(self, "gw", "gw-panel", _BLANK)
        self._plot.on_click(self._on_click)
        self.observe(self._redraw, options)
        if self._list is not None:
            self._list.fill(table)
            self._list.observe(self._on_list, "selected")
        self._holding = False

    @property
    def data(self) -> Any:
        """The numbers on show: the analysis function's result for the selected rows."""
        return self._data

    # A subclass's own methods. The last four are called in this order for each drawing.

    def _controls(self) -> list[w.Widget]:
        """Make the controls that stand above the figure."""
        return []

    def _follow(self, level: Level, by: By, depth: int | None) -> None:
        """Take over the grouping with which `explore` lists the whole profile."""

    def _reset_stale(self, selection: Selection) -> None:
        """Reset the traits that were chosen for other rows than these."""

    def _state(self) -> Any:
        """Return the topic's state."""
        return self._topic.state(**self._options())

    def _compute(self, selection: Selection) -> Shown:
        return self._topic.show(selection, self._state())

    def _update_controls(self, shown: Shown) -> None:
        """Bring the controls into line with what is shown, which may be only an error."""

    # The machinery.

    @traitlets.validate("kernels")
    def _checked_kernels(self, proposal: Any) -> list[Hashable]:
        return label_list(self._table, proposal["value"])

    def _options(self) -> dict[str, Any]:
        """Return the traits that change the view, other than the selection."""
        options: dict[str, Any] = self.trait_values(redraw=True)
        del options["kernels"]
        return options

    def _chosen_rows(self) -> list[int]:
        return positions(self._table, self.kernels)

    def _selection(self) -> Selection:
        return Selection(self._table, self.kernels, self._topic.max_rows, self._memo)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Change traits and controls without drawing."""
        outer, self._holding = self._holding, True
        try:
            yield
        finally:
            self._holding = outer

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Change several traits, and then draw once."""
        with self._quietly():
            yield
        self._redraw()

    def _show(self, table: Table, kernels: Sequence[Hashable]) -> None:
        with self._held():
            self._table, self.kernels = table, list(kernels)

    def _on_list(self, change: Any) -> None:
        self.kernels = labels_at(self._table, change["new"])

    def _on_click(self, source: str, glyph: int) -> None:
        """Set the traits that the view lists for the glyph that was clicked."""
        clicks = self._view.clicks.get(source, ())
        if glyph < len(clicks):  # the view may have changed while the click was on its way
            self._set_options(clicks[glyph])

    def _set_options(self, options: Mapping[str, Any]) -> None:
        with self._held():
            for trait, value in options.items():
                self.set_trait(trait, value)

    def _on_link(self, link: Link) -> None:
        if link.topic:
            self._lead(link)
        else:
            self._set_options(link.options)

    def _show_below(self, link: Link) -> None:
        from gpuperf_widgets.panels.catalogue import panel_of  # it imports this module

        if rows := link.rows_among(self.kernels):
            self._drop_second()
            self._second = panel_of(TOPICS[link.topic])._embedded(self._table)
            self._second._set_options({"kernels": rows, **link.options})
            self.children = [*self.children, styled(self._second, "gw-second")]

    @traitlets.observe("kernels")
    def _drop_second(self, change: Any = None) -> None:
        if self._second is not None:
            self.children, self._second = self.children[:-1], None

    def _redraw(self, change: Any = None) -> None:
        if not self._holding and self.kernels:
            self._draw()

    @working
    def _draw(self) -> None:
        with self._quietly():
            selection = self._selection()
            self._reset_stale(selection)
            shown = self._compute(selection)
            self._data, self._view = shown.data, shown.view
            self._update_controls(shown)
            if self._list is not None and self._list.selected != self._chosen_rows():
                self._list.select(self._chosen_rows())
            headline = tag("div", shown.view.headline, cls="gw-headline")
            self._head.value = join(self._findings(selection), explained(headline))
            self._above.value = explained(shown.view.above)
            self._below.value = explained(shown.view.below)
            self._plot.show(shown.view.figure)
            # With nothing to show, the controls are of use only to undo a change that was made.
            set_visible(self._bar, shown.data is not None or self._has_changed_options())
            self.remove_class(_BLANK)
        send_now()

    def _findings(self, selection: Selection) -> Markup:
        """Return the topic's findings on the row that the headline is about."""
        if self._is_embedded or not self._topic.has_findings:
            return Markup()
        rows = selection.rows
        if rows.size > 1:
            rows = Table(rows.ds.isel(kernel=[selection.focused(self._options().get("focus"))]))
        return findings_html(rows, first=1, topic=self._topic.name)

    def _has_changed_options(self) -> bool:
        # An option can be an array, so they are compared as they print.
        options = self._options().items()
        return any(repr(value) != repr(self.trait_defaults(name)) for name, value in options)

    def _saved_view(self) -> View:
        return self._view

    def __repr__(self) -> str:
        return f"{type(self).__name__}(kernels={self.kernels!r})"


class FocusedPanel(Panel):
    """A panel that shows several rows, and goes into detail on the one labelled `focus`."""

    #: The traits that a click sets together with `focus`, and that are reset with it.
    _chosen_with_focus: ClassVar[tuple[str, ...]] = ()

    focus = traitlets.Any(None).tag(redraw=True)

    def _reset_stale(self, selection: Selection) -> None:
        if self.focus is not None and self.focus not in selection.labels:
            for trait in ("focus", *self._chosen_with_focus):
                setattr(self, trait, None)
