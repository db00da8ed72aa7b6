"""The Occupancy panel in JupyterLab."""

import pytest


@pytest.mark.main
def test_dragging_a_slider_shows_what_would_happen(notebook):
    notebook.run("panel = gw.Occupancy(gw.example('lavamd')); panel")
    assert "limited by registers" in notebook.text()
    slider = notebook.page.get_by_role("slider", name="Registers")
    track = slider.bounding_box()
    slider.hover()
    notebook.page.mouse.down()
    notebook.page.mouse.move(track["x"] + track["width"] + 20, track["y"], steps=5)
    notebook.page.mouse.up()
    assert notebook.value("panel.registers") == 255
    # 255 registers leave room for two blocks of four warps, of 48.
    assert notebook.columns("tried")["y"] == pytest.approx([100 / 6] * 3)
    assert "2 blocks" in notebook.columns("limits")["text"]
    notebook.press("As launched")
    assert notebook.value("panel.registers") is None
    assert notebook.page.get_by_label("Registers, typed").input_value() == "46"


def test_the_sliders_follow_the_row_and_take_typed_values(notebook):
    page = notebook.page
    boxes = page.locator(".gw-slider input[type=text]")

    def readouts():
        notebook.settle()
        return [box.input_value() for box in boxes.all()]

    notebook.run("explorer = gw.explore(gw.example()); explorer")
    notebook.press("Occupancy")
    page.locator(".gw-list tbody tr", has_text="block/mlp/up_proj").click()
    assert readouts() == ["128", "232", "48"]
    page.get_by_role("slider", name="Registers").press("ArrowLeft")
    assert notebook.value("explorer.panel.registers") == 224

    notebook.enter(boxes.nth(1), "101")
    notebook.enter(boxes.nth(2), "7.5 KiB")
    assert notebook.value("[explorer.panel.registers, explorer.panel.shared_memory]") == [101, 7680]
    assert readouts() == ["128", "101", "7.5"]
    notebook.enter(boxes.nth(0), "2000")
    assert "from 1 to 1024, not '2000'" in notebook.text(".gw-panel .gw-panel .gw-refusal")
    assert readouts() == ["128", "101", "7.5"]


def test_a_click_chooses_the_row(notebook):
    notebook.run("panel = gw.Occupancy(gw.example(), kernels=[0, 3]); panel")
    notebook.click("rows", 50, 1)
    assert notebook.value("panel.focus") == 3
    theoretical = notebook.value("panel.data.theoretical.sel(kernel=3).item()")
    assert notebook.columns("launched")["y"] == pytest.approx([theoretical] * 3)
