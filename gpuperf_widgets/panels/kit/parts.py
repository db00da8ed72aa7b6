"""Widgets that share their layouts and styles.

ipywidgets gives each widget a layout and a style of its own. Both are widgets too, so they would be
two thirds of the messages that open a panel.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import ipywidgets as w

_Widget = TypeVar("_Widget", bound=w.Widget)
_made: dict[tuple[type, frozenset[tuple[str, str]]], w.Widget] = {}


class _SharedLayout(w.Layout):  # type: ignore[misc]
    """A layout that is replaced, and never changed."""


def part(
    kind: type[_Widget],
    *arguments: Any,
    classes: tuple[str, ...] = (),
    layout: Mapping[str, str] | None = None,
    **traits: Any,
) -> _Widget:
    """Make a widget inside a panel, with these CSS `classes`. Do not change its layout or style."""
    if hasattr(kind, "style"):
        traits["style"] = _shared(kind.style.klass, {})
    shared_layout = _shared(_SharedLayout, layout or {})
    made: _Widget = kind(*arguments, layout=shared_layout, _dom_classes=classes, **traits)
    return made


def set_display(widget: w.Widget, display: str | None) -> None:
    """Set the `display` of any widget's layout, whether that is shared or its own."""
    layout = widget.layout
    if not isinstance(layout, _SharedLayout):
        layout.display = display
    elif layout.display != display:
        wanted = {name: getattr(layout, name) for name in layout.keys} | {"display": display}
        given = {name: value for name, value in wanted.items() if value and name[0] != "_"}
        widget.layout = _shared(_SharedLayout, given)


def _shared(kind: type, traits: Mapping[str, str]) -> w.Widget:
    """Return the one widget of this kind with these traits. It is made again if it was closed."""
    key = (kind, frozenset(traits.items()))
    if key not in _made or _made[key].comm is None:
        _made[key] = kind(**traits)
    return _made[key]
