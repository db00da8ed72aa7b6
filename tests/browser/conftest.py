from pathlib import Path

import pytest

from tests.browser import lab

_FAILED = pytest.StashKey[bool]()


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    item.stash[_FAILED] = report.failed
    return report


@pytest.fixture(scope="session")
def browser():
    if not lab.executable():
        pytest.skip(f"{lab.BROWSER.title()} is not on PATH")
    with lab.browser() as launched:
        yield launched


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    started = lab.Server(tmp_path_factory.mktemp("jupyter"), lean=True)
    yield started
    started.close()


@pytest.fixture(scope="session")
def spare_notebooks(server):
    """The notebook that the last test left in good order, if there is one."""
    spares = []
    yield spares
    for spare in spares:
        spare.close()


@pytest.fixture
def new_notebook(server, browser, request):
    """An empty notebook on a page and a kernel of its own, which take seconds to start.

    An indirect parameter gives the windowing mode, which is how cells off screen are treated.
    """
    opened = _open(server, browser, getattr(request, "param", lab.DEFAULT_WINDOWING))
    yield opened
    problems = list(opened.page.problems)
    opened.close()
    assert problems == []


@pytest.fixture
def notebook(server, browser, spare_notebooks, request):
    """An empty notebook with `gw` imported. It goes from test to test until one fails."""
    if lab.FRONT_END == "voila":
        yield request.getfixturevalue("new_notebook")
        return
    opened = spare_notebooks.pop() if spare_notebooks else _open(server, browser)
    yield opened
    if not request.node.stash[_FAILED]:
        opened.clear()
    problems = list(opened.page.problems)
    if request.node.stash[_FAILED] or problems:
        opened.close()
    else:
        spare_notebooks.append(opened)
    assert problems == []


def _open(server, browser, windowing=lab.DEFAULT_WINDOWING):
    page = lab.guarded_page(browser)
    if lab.FRONT_END == "voila":
        return lab.Dashboard(server, page)
    return lab.Notebook(server, page, lab.FRONT_END, windowing=windowing)
