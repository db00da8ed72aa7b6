"""The list in `explore`: its selection, the trail and the keyboard."""

import pytest

import gpuperf_widgets as gw


def test_the_selection_is_counted_and_a_roofline_click_moves_it(notebook):
    page = notebook.page
    notebook.run("explorer = gw.explore(gw.example()); explorer")
    rows, search = page.locator(".gw-list tbody tr"), page.get_by_label("Search", exact=True)
    search.fill("adapter")
    assert notebook.text(".gw-tally") == "1 selected, 1 hidden by the search"
    for row in range(3):
        rows.nth(row).get_by_role("checkbox").click()
    ticked = notebook.value("explorer.kernels")
    assert ["adapter" in name for name in ticked] == [True] * 3
    assert notebook.text(".gw-tally") == "3 selected"

    # Rows that the user chose stay selected through another search, and the list says so.
    search.fill("mlp/up_proj")
    notebook.settle()
    rows.first.get_by_role("checkbox").click()
    assert notebook.text(".gw-tally") == "4 selected, 3 hidden by the search"
    notebook.press("Clear")
    assert notebook.value("explorer.kernels") == ["block/mlp/up_proj"]
    assert not page.locator(".gw-tally").is_visible()

    notebook.press("Roofline")
    points = notebook.columns("points")
    at = points["x"].index(min(points["x"]))
    notebook.click("points", points["x"][at], points["y"][at])
    (clicked,) = notebook.value("explorer.kernels")
    assert clicked != "block/mlp/up_proj"
    assert notebook.value("explorer.panel.kernels") == [clicked]
    assert search.input_value() == ""
    assert page.locator(".gw-list tr[aria-selected=true]").get_attribute("title") == clicked


@pytest.mark.main
def test_the_keyboard_goes_down_the_trail_and_back(notebook):
    page = notebook.page
    notebook.run("explorer = gw.explore(gw.example()); explorer.depth = 1; explorer")
    cells = page.locator(".jp-Cell").count()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            notebook.settle()

    page.locator(".gw-list tbody tr").first.click()
    press("Enter")
    assert notebook.value("explorer.depth") == 2
    page.get_by_label("Search", exact=True).fill("attention")
    notebook.settle()
    press("ArrowDown", "ArrowRight", "End")
    ring = page.locator(".gw-cursor").evaluate("(el) => getComputedStyle(el).outlineStyle")
    assert ring == "solid"
    (last,) = notebook.value("explorer.kernels")
    press("Shift+ArrowUp", "Control+ArrowUp", "Space")
    assert len(notebook.value("explorer.kernels")) == 3
    press("Escape")
    assert notebook.value("explorer.kernels") == [last]

    press("Enter")
    stops = page.locator(".gw-trail :is(button, b)").all_inner_texts()
    assert stops == ["All", "block", "block/attention", last]
    launches = (gw.example().nvtx == last).sum().item()
    assert page.locator(".gw-list tbody tr").count() == launches

    press("Backspace")
    assert notebook.value("explorer.kernels") == [last]
    page.locator(".gw-trail").get_by_role("button", name="block", exact=True).click()
    assert notebook.value("[explorer.depth, explorer.kernels]") == [2, ["block/attention"]]
    assert page.get_by_label("Search", exact=True).input_value() == "attention"
    press("ArrowLeft")
    assert not page.locator(".gw-trail").is_visible()
    # None of those keys reached the notebook, where they would add or leave a cell.
    assert page.locator(".jp-Cell").count() == cells


def test_names_keep_their_room_on_a_narrow_page(notebook):
    notebook.page.set_viewport_size({"width": 520, "height": 1500})
    notebook.run("gw.explore(gw.example())")
    assert notebook.page.locator(".gw-list tbody td").nth(1).bounding_box()["width"] > 100
