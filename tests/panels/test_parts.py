"""Widgets that share their layouts, and what opening a panel leaves behind."""

import gc

import ipywidgets as w
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.panels.kit.controls import set_visible
from gpuperf_widgets.panels.kit.parts import part


def test_hiding_one_part_leaves_the_others_and_its_width_alone():
    one, other = (part(w.Text, layout={"width": "30px"}) for _ in range(2))
    assert (one.layout, one.style) == (other.layout, other.style)
    set_visible(one, False)
    assert (one.layout.display, one.layout.width, other.layout.display) == ("none", "30px", None)
    set_visible(one, True)
    assert one.layout is other.layout


def test_a_layout_that_was_closed_is_made_again():
    part(w.Text, layout={"width": "31px"}).layout.close()
    assert part(w.Text, layout={"width": "31px"}).layout.comm is not None


def test_a_click_leaves_no_blank_panel_and_the_collector_as_it_was():
    usual, explorer = gc.get_threshold(), gw.explore(gw.example().isel(kernel=[10, 18]))
    explorer.tab = "WarpStalls"
    assert "gw-blank" not in explorer.panel._dom_classes
    with pytest.raises(ValueError, match="nonsense"):
        explorer.by = "nonsense"
    assert gc.get_threshold() == usual
