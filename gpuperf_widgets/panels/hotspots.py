"""The Hotspots panel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.analysis.hotspots.inlining import CHARGES
from gpuperf_widgets.analysis.hotspots.measures import MEASURES
from gpuperf_widgets.metrics.catalog.stall_reasons import REASONS
from gpuperf_widgets.panels.kit.base import Panel
from gpuperf_widgets.panels.kit.controls import offer, set_visible, toggle
from gpuperf_widgets.panels.kit.parts import part
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.hotspots import Choices, HotspotsState
from gpuperf_widgets.plots.kit.selection import Selection
from gpuperf_widgets.plots.kit.view import Shown

_ORDERS = {"Source": "source", "Ranked": "ranked"}
_CHARGES = {"Your line": "user", "Innermost": "innermost", "As ncu": "ncu"}


class Hotspots(Panel):
    """A kernel's source, with each line's stall samples beside it, split by reason.

    You can also set each option later, as an attribute. `data` is `hotspots`'s result by line.

    Parameters
    ----------
    ds
        A profile from a Nsight Compute report with the section ``SourceCounters``, or its rollup.
    kernels
        Labels of the rows to add up. By default the costliest row.
    rank
        What the bars show: one of `hotspots`'s columns of counts, a stall reason,
        ``"local_sectors"``, ``"idle_threads"`` or ``"fp64_instructions"``.
    order
        ``"source"`` lists one file, and ``"ranked"`` the hottest lines of all files. By default,
        lines are ranked only where there is no source text.
    file, line
        The line to show, by default the hottest. The end of the file's path is enough.
    opened
        Whether that line's instructions are listed. A click on a line sets `file`, `line` and this.
    unfolded
        Stretches with few samples are folded away. This lists the first and last line of each one
        to show all the same. A click on a fold adds it.
    source_root, inlined
        As for `hotspots`.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.Hotspots(gw.example("transposeCoalesced"), rank="excess_wavefronts")  # doctest: +SKIP
    """

    _topic = TOPICS["hotspots"]
    _adds_rows_up = True

    rank = traitlets.Unicode(HotspotsState.rank).tag(redraw=True)
    order = traitlets.Enum(list(_ORDERS.values()), None, allow_none=True).tag(redraw=True)
    file = traitlets.Unicode(None, allow_none=True).tag(redraw=True)
    line = traitlets.CInt(None, allow_none=True, min=0).tag(redraw=True)
    opened = traitlets.Bool(False).tag(redraw=True)
    unfolded: traitlets.List[Any] = traitlets.List().tag(redraw=True)
    source_root = traitlets.Any(None).tag(redraw=True)
    inlined = traitlets.Enum(list(CHARGES), HotspotsState.inlined).tag(redraw=True)

    #: What the last drawing ranked, and the line that was asked for then.
    _drawn: tuple[object, object] | None = None

    @traitlets.validate("rank")
    def _checked_rank(self, proposal: Any) -> str:
        known = [*MEASURES, *REASONS, *(() if self.data is None else self.data.columns[9:])]
        if proposal["value"] not in known:
            choices = ", ".join(dict.fromkeys(known))
            raise traitlets.TraitError(f"rank must be one of {choices}, not {proposal['value']!r}")
        return str(proposal["value"])

    def _controls(self) -> list[w.Widget]:
        self._ranks = part(w.Dropdown, description="Rank by")
        self._orders = part(w.ToggleButtons, options=list(_ORDERS.items()))
        self._charges = toggle(self, "inlined", _CHARGES, "Inlined code")
        self._folder = part(
            w.Text,
            description="Sources",
            placeholder="their folder, then Enter",
            continuous_update=False,
        )
        self._ranks.observe(lambda change: self._from_control("rank", change["new"]), "value")
        self._orders.observe(lambda change: self._from_control("order", change["new"]), "value")
        self._folder.observe(
            lambda change: self._from_control("source_root", change["new"].strip() or None), "value"
        )
        return [self._ranks, self._orders, self._charges, self._folder]

    def _from_control(self, trait: str, value: Any) -> None:
        if not self._holding:
            self.set_trait(trait, value)

    def _set_options(self, options: Mapping[str, Any]) -> None:
        if "line" in options:
            self._drawn = None  # the line is meant, even if it was chosen before
        super()._set_options(options)

    def _reset_stale(self, selection: Selection) -> None:
        """Go to the hottest line of what is now ranked, unless a line was asked for with it."""
        ranked = selection.table, selection.labels, self.rank, self.inlined
        if self._drawn and self._drawn[0] != ranked and self._drawn[1] == (self.file, self.line):
            self.file, self.line, self.opened, self.unfolded = None, None, False, []
        self._drawn = ranked, (self.file, self.line)

    def _update_controls(self, shown: Shown) -> None:
        choices = shown.for_controls or Choices()
        offer(self._ranks, choices.ranks, choices.rank)
        self._orders.value = choices.order
        self._folder.value = str(self.source_root or "")
        set_visible(self._ranks, bool(choices.ranks))
        set_visible(self._orders, bool(choices.ranks))
        set_visible(self._charges, choices.has_inlining)
        set_visible(self._folder, choices.lacks_text or self.source_root is not None)
