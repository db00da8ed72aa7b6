"""The Occupancy panel in JupyterLab."""

import pytest


def test_dragging_a_slider_shows_what_would_happen(notebook):
    notebook.run("panel = gw.Occupancy(gw.example('lavamd')); panel")
    assert "limited by registers" in notebook.text()
    slider = notebook.page.locator(".gw .widget-slider", has_text="Registers")
    track = slider.locator(".noUi-base").bounding_box()
    slider.locator(".noUi-handle").hover()
    notebook.page.mouse.down()
    notebook.page.mouse.move(track["x"] + track["width"] + 20, track["y"], steps=5)
    notebook.page.mouse.up()
    assert notebook.value("panel.registers") == 255
    # 255 registers leave room for two blocks of four warps, of 48.
    assert notebook.columns("tried")["y"] == pytest.approx([100 / 6] * 3)
    assert "2 blocks" in notebook.columns("limits")["text"]
    notebook.press("As launched")
    assert notebook.value("panel.registers") is None
    assert slider.locator(".widget-readout").inner_text() == "46"


def test_a_click_chooses_the_row(notebook):
    notebook.run("panel = gw.Occupancy(gw.example(), kernels=[0, 3]); panel")
    notebook.click("rows", 50, 1)
    assert notebook.value("panel.focus") == 3
    theoretical = notebook.value("panel.data.theoretical.sel(kernel=3).item()")
    assert notebook.columns("launched")["y"] == pytest.approx([theoretical] * 3)
