"""Panels in a notebook that is scrolled, saved, and opened again with no kernel."""

import json

import pytest

import gpuperf_widgets as gw

_ADD_CELLS = """(sources) => {
  const notebook = jupyterapp.shell.currentWidget.content;
  const cells = sources.map((source) => ({ cell_type: "code", source }));
  notebook.model.sharedModel.insertCells(0, cells);
}"""
_SCROLL_TO = "(cell) => jupyterapp.shell.currentWidget.content.scrollToItem(cell, 'start')"
_TALL_CELLS = ["\n" * 60] * 12
_LAVAMD_NS = "62,080,000"


def test_a_plot_that_is_off_screen_is_drawn_when_it_comes_back(notebook):
    scroll_away_change_and_come_back(notebook)


@pytest.mark.parametrize("new_notebook", ["full"], indirect=True)
def test_so_is_a_plot_that_was_taken_off_the_page(new_notebook):
    scroll_away_change_and_come_back(new_notebook)


def scroll_away_change_and_come_back(notebook):
    page = notebook.page
    first = "panel = gw.SpeedOfLight(gw.example(), kernels=13); panel"
    page.evaluate(_ADD_CELLS, [first, *_TALL_CELLS, "1"])
    notebook.command("notebook:run-all-cells")
    notebook.settle()
    page.evaluate(_SCROLL_TO, 0)
    page.wait_for_selector(".gw-plot[data-state=ready] canvas")
    sm = gw.metric(gw.example().sel(kernel=13), "sm").item()
    assert notebook.columns("units")["value"][0] == pytest.approx(sm)

    page.evaluate(_SCROLL_TO, len(_TALL_CELLS))
    page.wait_for_timeout(1000)
    notebook.execute("panel.unit = 'L2'")
    page.wait_for_timeout(1000)
    page.evaluate(_SCROLL_TO, 0)
    page.wait_for_selector(".gw-plot[data-state=ready] canvas")
    assert all(name.startswith("lts__") for name in notebook.columns("parts")["metric"])
    assert not page.get_by_text("could not be drawn").count()


def test_a_saved_notebook_shows_its_numbers_with_no_kernel(notebook):
    page = notebook.page
    notebook.run("gw.explore(gw.example('lavamd'))")
    saved_figure = page.locator("table.dataframe td", has_text=_LAVAMD_NS)
    assert saved_figure.count() == 1
    assert not saved_figure.is_visible()

    notebook.command("docmanager:save")
    assert notebook.path.stat().st_size < 20_000
    _, saved = json.loads(notebook.path.read_text())["cells"][0]["outputs"]
    assert _LAVAMD_NS in "".join(saved["data"]["text/plain"])

    notebook.reload_with_a_new_kernel()
    complaint = page.get_by_text("model not found")
    complaint.wait_for(state="attached")
    assert saved_figure.is_visible()
    assert not complaint.is_visible()
