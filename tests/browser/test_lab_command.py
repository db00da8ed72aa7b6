import sys
from pathlib import Path

from tests.browser import lab
from tests.support import CASES


def test_lab_opens_with_the_file_already_in_explore(browser, tmp_path):
    gpuperf = Path(sys.executable).with_name("gpuperf")
    command = [gpuperf, "lab", CASES / "operator-max-of-parts.csv", "--no-browser"]
    server = lab.Server(tmp_path, command=command)
    try:
        page = lab.guarded_page(browser)
        notebook = lab.Notebook(server, page, name="explore-operator-max-of-parts.ipynb")
        page.wait_for_selector(".gw-plot canvas")
        assert notebook.columns("units")["value"][0] == 80
        page.locator(".gw-list tbody tr", has_text="gather").click()
        assert notebook.columns("units")["value"][0] == 90
        assert page.problems == []
        notebook.close()
    finally:
        server.close()
