import pytest

import gpuperf_widgets as gw
from tests.browser import lab
from tests.browser.test_explore import HOSTILE, HOSTILE_PROFILE

VALUES = "() => [...Bokeh.documents.at(-1).get_model_by_name('units').data.value]"


@pytest.fixture
def visit(browser):
    page = lab.guarded_page(browser)

    def go(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#panel[data-state=ready]")
        return page

    yield go
    assert page.problems == []
    page.context.close()


def click(page, locator):
    locator.click()
    page.wait_for_selector("#panel[data-state=ready]")


@pytest.mark.main
def test_the_choice_of_operator_and_tab_works_offline(visit, tmp_path):
    ds = gw.example().isel(kernel=[9, 10, 17, 18, 19])
    page = visit(gw.report(ds, tmp_path / "r.html", baseline=ds))
    sm = gw.metric(gw.rollup(ds, "nvtx"), "sm")
    for name in ("block/mlp/up_proj", "block/attention/softmax"):
        click(page, page.locator("#rows tr", has_text=name))
        assert page.evaluate(VALUES)[0] == pytest.approx(sm.sel(kernel=name).item())
    assert page.locator("#comparison canvas").count()

    click(page, page.get_by_role("button", name="Launches"))
    assert page.locator("#left-out").inner_text() == "1 launch with less time left out."
    tabs = page.locator("#tabs button").all()
    assert len(tabs) == 9
    for tab in tabs:
        click(page, tab)
        assert page.locator("#panel :is(canvas, .gw-memory)").count()
        assert "simulated" in page.locator("#panel .gw-headline").inner_text()


def test_on_a_phone_names_have_room_and_nothing_dead_can_be_dragged(visit, tmp_path):
    page = visit(gw.report(gw.example().isel(kernel=[10, 18]), tmp_path / "r.html"))
    page.set_viewport_size({"width": 390, "height": 1500})
    rows = page.locator("#rows tbody tr")
    rows.first.press("ArrowDown")
    assert (
        rows.last.evaluate("(row) => row === document.activeElement && row.ariaSelected") == "true"
    )
    for row in rows.all():
        assert row.locator("td").first.bounding_box()["width"] > 300

    click(page, page.get_by_role("button", name="Timeline"))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#panel .gw-plot").evaluate("(el) => el.scrollWidth") >= 600
    canvas = page.locator("#panel .bk-events")
    canvas.hover()
    box = canvas.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.35 * box["width"], box["y"] + box["height"] / 2, steps=5)
    page.mouse.up()
    page.wait_for_timeout(300)
    assert page.evaluate("Bokeh.documents.at(-1).get_model_by_name('span').data.right[0]") == 0


def test_names_stay_text(visit, tmp_path):
    made = {"gw": gw}
    exec(HOSTILE_PROFILE, made)
    page = visit(gw.report(made["ds"], tmp_path / "r.html", by="kernel"))
    assert all(name in page.locator("#rows").inner_text() for name in HOSTILE)
    for row in page.locator("#rows tbody tr").all():
        click(page, row)
        for tab in page.locator("#tabs button").all():
            click(page, tab)
            assert page.locator("main img, main script").count() == 0
    assert page.evaluate("window.hacked") is None
