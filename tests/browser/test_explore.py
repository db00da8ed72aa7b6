import pytest

HOSTILE = [
    '<img src=x onerror="window.hacked=1">',
    "</script><script>window.hacked=1</script>",
    "$$\\frac{a}{b}$$",
    "@title @{metric}{safe} $x \\[x\\]",
]
HOSTILE_PROFILE = f"""
import numpy as np
names = np.array({HOSTILE!r}, object)
ds = gw.example().isel(kernel=[3, 6, 10, 13])
ds = ds.assign_coords({{n: ("kernel", names) for n in ("kernel_name", "demangled", "nvtx")}})
ds = ds.assign_coords({{n: ("kernel", names[[0] * 4]) for n in ("source", "gpu")}})
"""


@pytest.mark.main
def test_the_list_drives_every_tab(notebook):
    page = notebook.page
    notebook.run("explorer = gw.explore(gw.example()); explorer")
    rows = page.locator(".gw-list tbody tr")
    page.get_by_label("Search", exact=True).first.fill("split_heads")
    notebook.settle()
    assert rows.count() == 1
    rows.first.get_by_text("split_heads").click()
    assert notebook.value("explorer.kernels") == ["block/attention/split_heads"]
    assert "bank conflicts" in notebook.text(".gw-findings").lower()

    notebook.press("L1TEX")
    assert notebook.value("explorer.tab") == "L1texPaths"
    assert "LSU data" in notebook.text()

    rows.first.locator(".gw-open").click()
    assert notebook.value("explorer.by") == "kernel"
    assert rows.count() == 2
    rows.last.click(modifiers=["Control"])
    notebook.press("Speed of light")
    assert sorted(notebook.value("explorer.panel.data.kernel.values")) == [6, 7]
    assert len(notebook.columns("units")["value"]) == 10

    notebook.press("All")
    assert notebook.value("explorer.kernels") == ["block/attention/split_heads"]
    page.locator(".gw-top select").select_option(label="Launches")
    notebook.settle()
    page.locator(".gw-list th", has_text="Kernel").click()
    notebook.settle()
    assert rows.first.inner_text().strip().startswith("#0 ")

    for tab in page.locator(".gw-tabs button").all():
        tab.click()
        assert notebook.text()
    assert notebook.value("explorer.tab") == "Metrics"


def test_the_dark_theme(notebook):
    label_colour = """() => [...Bokeh.index.all_views()]
        .find((view) => view.model.type === "LinearAxis").model.axis_label_text_color"""
    notebook.run("gw.explore(gw.example('lavamd'))")
    light = notebook.page.evaluate(label_colour)
    notebook.dark()
    dark = notebook.page.evaluate(label_colour)
    notebook.dark(False)
    assert int(dark[1:3], 16) > int(light[1:3], 16) + 40


@pytest.mark.main
def test_names_stay_text_in_every_panel(notebook):
    page = notebook.page
    notebook.run(f"{HOSTILE_PROFILE}explorer = gw.explore(ds); explorer")
    listed = page.locator(".gw-list").inner_text()
    assert all(name in listed for name in HOSTILE)
    notebook.execute("explorer.kernels = [3, 6, 10, 13]")
    for row, name in enumerate(HOSTILE):
        page.mouse.move(*notebook.point("units", 50, row))
        tooltip = page.locator(".bk-tooltip-content", has_text=name)
        tooltip.first.wait_for()
    for grouping in ("'kernel'", "'nvtx'"):
        notebook.execute(f"explorer.by = {grouping}")
        notebook.execute("explorer.kernels = explorer._rows.ds.kernel.values")
        for tab in page.locator(".gw-tabs button").all():
            tab.click()
            notebook.settle()
            assert page.locator(".gw img, .gw script, .gw mjx-container").count() == 0
            assert not page.evaluate(
                "[...Bokeh.index.all_views()].some((v) => v.model.type === 'TeX')"
            )
    assert page.evaluate("window.hacked") is None


def test_slow_work_shows_a_sign_until_it_ends(notebook):
    notebook.run("explorer = gw.explore(gw.example().isel(kernel=[10, 18])); explorer")
    notebook.execute("import time; explorer.panel.observe(lambda change: time.sleep(3), 'kernels')")
    sign = "getComputedStyle(document.querySelector('.gw-panel'), '::before')"
    notebook.page.locator(".gw-list tbody tr[aria-selected=false]").first.click()
    notebook.page.wait_for_function(f"{sign}.content !== 'none' && {sign}.visibility === 'visible'")
    notebook.page.wait_for_function(f"{sign}.content === 'none'")
