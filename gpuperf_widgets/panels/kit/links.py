"""Brings clicks on the links in a panel's HTML to Python."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from gpuperf_widgets.panels.kit.bridge import Scripted, widget_module, widget_text
from gpuperf_widgets.plots.kit.embedding import static_text


class Link(NamedTuple):
    """What was clicked, as `plots.kit.links` wrote it. Without a `topic` it stays in its panel."""

    options: dict[str, Any]
    topic: str = ""
    row: str = ""

    def rows_among(self, labels: Sequence[Hashable]) -> list[Hashable]:
        """Return the link's row, or nothing if the selection changed while it was on its way."""
        return [label for label in labels if str(label) == self.row][:1]


class Links(Scripted):
    """An unseen part of a panel. It calls `follow` with each link that is clicked in the panel."""

    _esm = widget_module(static_text("links.js"), widget_text("links.js"))

    def __init__(self, follow: Callable[[Link], None], **traits: Any) -> None:
        super().__init__(**traits)

        def receive(_: object, message: dict[str, Any], buffers: object) -> None:
            try:
                follow(Link(**message))
            finally:
                self.send({})  # the page shows that it is waiting until this arrives

        self.on_msg(receive)
