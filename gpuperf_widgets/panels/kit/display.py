"""How a widget appears in a notebook: live, and as its numbers once the kernel has gone."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import ipywidgets as w
from IPython.display import publish_display_data
from markupsafe import Markup

from gpuperf_widgets.plots.kit.markup import join, plain_text, tag
from gpuperf_widgets.plots.kit.view import View

_MOST_ROWS = 30
_BUSY = "gw-busy"
_NEVER = 2**30
_WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
_SAVED_NOTE = "These are the figures from when the cell ran. Run it again for the live panel."
# The style sheet comes with the live widget, so the saved output brings the little that it needs.
_SAVED_STYLE = Markup(
    ".gw-saved .gw-title { font-size: 16px; font-weight: 650; }"
    ".gw-saved .gw-badge { padding: 0 7px; border-radius: 9px; background: #e69f0048; }"
)
# The first rule hides the saved output while its widget is on the page. The second hides the
# complaint that JupyterLab puts in place of a widget that it cannot find.
_ONE_OR_THE_OTHER = Markup(
    "body:has(.{live}) :is(.{saved}, .jp-OutputArea-child:has(.{saved})),"
    ".jp-OutputArea-child:has(+ .jp-OutputArea-child .{saved}):not(:has(.{live}))"
    "{{ display: none; }}"
)


class Displayed(w.VBox):  # type: ignore[misc]
    """A widget whose conclusion and numbers stay in a saved notebook.

    They are an output of their own, because JupyterLab picks the widget out of a MIME bundle even
    when it has no kernel to get the widget from.
    """

    #: The widget that this one is a part of, which shows the sign of work for both.
    _host: Displayed | None = None

    def _saved_view(self) -> View:
        """Return what a saved notebook keeps: the headline, and `numbers` or else `above`."""
        raise NotImplementedError

    def _ipython_display_(self, **options: Any) -> None:
        live, saved = f"gw-live-{self.model_id}", f"gw-saved-{self.model_id}"
        self.add_class(live)
        text, html = _static_forms(self._saved_view())
        style = tag("style", _SAVED_STYLE, _ONE_OR_THE_OTHER.format(live=live, saved=saved))
        html = tag("div", style, html, tag("p", tag("small", _SAVED_NOTE)), cls=saved)
        publish_display_data({_WIDGET_TYPE: self._reference(), "text/plain": repr(self)})
        publish_display_data({"text/plain": text, "text/html": str(html)})

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Return every form in one bundle, for hosts that are not IPython."""
        text, html = _static_forms(self._saved_view())
        return {_WIDGET_TYPE: self._reference(), "text/plain": text, "text/html": str(html)}

    def _reference(self) -> dict[str, Any]:
        return {"version_major": 2, "version_minor": 0, "model_id": self.model_id}


def working(method: Callable[..., None]) -> Callable[..., None]:
    """Mark a `Displayed` widget as busy while a method runs. The page shows it if that lasts."""

    @wraps(method)
    def marked(self: Displayed, *arguments: Any) -> None:
        whole = self._host or self
        if _BUSY in whole._dom_classes:
            return method(self, *arguments)
        whole.add_class(_BUSY)
        try:
            with _full_collection_put_off():
                return method(self, *arguments)
        finally:
            whole.remove_class(_BUSY)

    return marked


@contextmanager
def _full_collection_put_off() -> Iterator[None]:
    """Collect only young garbage meanwhile. To go over all objects takes as long as a whole view.

    If that falls due, it is done afterwards, while the page draws.
    """
    usual = gc.get_threshold()
    gc.set_threshold(*usual[:2], _NEVER)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def send_now() -> None:
    """Wait until the widgets' messages have left, so that the page works while Python does.

    A kernel sends from a thread, which hardly runs while Python computes. Flushing waits for it.
    """
    sys.stdout.flush()


def _static_forms(view: View) -> tuple[str, Markup]:
    """Write a view's conclusion and numbers as plain text and as HTML."""
    html = join(tag("div", view.headline), view.above if view.numbers is None else "")
    text = plain_text(html)
    if view.numbers is not None:
        options: dict[str, Any] = {"max_rows": _MOST_ROWS, "float_format": "{:,.2f}".format}
        text += "\n\n" + view.numbers.to_string(**options)
        html = join(html, Markup(view.numbers.to_html(border=0, **options)))
    return text, tag("div", html, cls="gw-saved tex2jax_ignore mathjax_ignore")
