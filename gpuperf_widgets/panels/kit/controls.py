"""Controls that are tied to a panel's traits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets as w
import traitlets

from gpuperf_widgets.panels.kit.parts import part, set_display
from gpuperf_widgets.plots.kit.markup import note


def toggle(owner: w.Widget, trait: str, options: Mapping[str, Any], label: str = "") -> w.Widget:
    """Make a row of buttons for a trait. `options` has each button's label and value."""
    made = part(
        w.ToggleButtons,
        options=list(options.items()),
        value=getattr(owner, trait),
        description=label,
    )
    return linked(owner, trait, made)


def button(label: str, action: Callable[[], None]) -> w.Widget:
    """Make a button that is only as wide as its label."""
    made = part(w.Button, description=label)
    made.on_click(lambda _: action())
    return made


def offer(control: w.Widget, options: Sequence[Any], value: Any) -> None:
    """Set a control's options and value. Options that have not changed are not sent again."""
    if list(control.options) != list(options):
        control.options = options
    control.value = value


def hint(text: str) -> w.Widget:
    """Make a quiet line that says what a click does."""
    return part(w.HTML, note(text))


def linked(owner: w.Widget, trait: str, control: w.Widget) -> w.Widget:
    """Keep a control's value and a trait equal."""
    traitlets.link((owner, trait), (control, "value"))
    return control


def styled(widget: w.Widget, *classes: str) -> w.Widget:
    for name in classes:
        widget.add_class(name)
    return widget


def set_visible(widget: w.Widget, visible: bool) -> None:
    set_display(widget, None if visible else "none")
