"""A box that finds metrics as you type, the way `find_metrics` does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import traitlets

from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.metrics.search.find_metrics import Finder
from gpuperf_widgets.metrics.search.spelling import is_known
from gpuperf_widgets.panels.kit.bridge import Scripted, widget_module, widget_text

_MOST_LISTED = 60


class Picker(Scripted):
    """Lists what `finder` has for the typed words, and calls `on_pick` with the name chosen.

    The box shows `value` while it is not in use. With `takes_any`, Enter also passes on text that
    matches nothing, so that the panel can say what to collect.
    """

    _esm = widget_module(widget_text("picker.js"))

    label = traitlets.Unicode().tag(sync=True)
    placeholder = traitlets.Unicode().tag(sync=True)
    value = traitlets.Unicode().tag(sync=True)
    takes_any = traitlets.Bool(False).tag(sync=True)

    def __init__(self, on_pick: Callable[[str], None], **traits: Any) -> None:
        super().__init__(**traits)
        self.finder = Finder(())
        self._on_pick = on_pick
        self.add_class("gw-picker-host")
        self.on_msg(lambda _, message, __: self._receive(message))

    def _receive(self, message: dict[str, str]) -> None:
        if "picked" in message:
            self._on_pick(message["picked"])
        elif "entered" in message:
            self.enter(message["entered"])
        else:
            self.send(self.listing(message["typed"]))

    def listing(self, text: str) -> dict[str, Any]:
        """Return what the list shows for some text, and whether Enter would take its first line."""
        found = self.finder.search(text)
        leads = bool(found) and self._meant(text, found) == found[0]
        if not found:
            note = "No metric here matches."
        elif text.strip() and not leads:
            note = f"{text.strip()} is not among the metrics here. These are like it."
        elif len(found) > _MOST_LISTED:
            note = f"{_MOST_LISTED} of {plural(len(found), 'metric')}. Type words to narrow them."
        else:
            note = ""
        lines = [(name, self.finder.description(name)) for name in found[:_MOST_LISTED]]
        return {"typed": text, "lines": lines, "leads": leads, "note": note}

    def enter(self, text: str) -> None:
        """Take the text as it stands, with no line of the list chosen."""
        meant = self._meant(text, self.finder.search(text))
        if meant is None and self.takes_any:
            meant = text.strip()
        if meant:
            self._on_pick(meant)

    def _meant(self, text: str, found: list[str]) -> str | None:
        """Return the best match, unless the text is the whole name of some other metric."""
        text = text.strip()
        if not text or not found:
            return None
        is_whole_name = "." in text and is_known(text)
        return None if is_whole_name and not found[0].endswith(text) else found[0]
