"""The tour, as a newcomer takes it: cell by cell, then with a file of their own."""

import shutil

import nbformat

from tests.browser import lab
from tests.support import CASES

TOUR = lab.ROOT / "notebooks" / "01-tour.ipynb"


def test_a_newcomer_can_follow_the_tour(server, browser):
    shutil.copy(TOUR, server.notebooks)
    page = lab.guarded_page(browser)
    tour = lab.Notebook(server, page, lab.FRONT_END, TOUR.name)
    try:
        for _ in nbformat.read(TOUR, as_version=4).cells:
            tour.command("notebook:run-cell-and-select-next")
            tour.settle()
        assert not page.locator(".jp-OutputArea [data-mime-type$='stderr']").count()
        assert "DRAM" in tour.text()
        assert (server.notebooks / "softmax.html").exists()

        page.get_by_label("Search", exact=True).first.fill("split_heads")
        tour.settle()
        page.locator(".gw-list tbody tr").first.click()
        tour.press("L1TEX")
        assert "LSU data" in tour.text()

        page.locator(".gw input[type=file]").last.set_input_files(CASES / "nvtx-operators.csv")
        page.locator(".gw-list tbody tr", has_text="nn::dense").wait_for()
        assert tour.value("mine.ds.source.values[0]") == "nvtx-operators.csv"
        assert page.problems == []
    finally:
        tour.close()
