"""The Metrics tab and the metric picker in JupyterLab."""

import pytest


def test_the_tab_follows_the_typing(notebook):
    notebook.run("explorer = gw.explore(gw.example()); explorer")
    notebook.press("Metrics")
    notebook.page.get_by_placeholder("Search: bank").press_sequentially("l2 hit rtae")
    assert "“l2 hit rtae”" in notebook.text()
    assert notebook.text(".gw-metrics td code") == "lts__t_sector_hit_rate.pct"


@pytest.mark.main
def test_the_picker_by_keys_and_by_mouse(notebook):
    notebook.run("panel = gw.Instances(gw.example(), kernels=13); panel")
    page = notebook.page
    box, lines = page.get_by_placeholder("Search the counters"), page.locator(".gw-found code")
    box.fill("dram bytes")
    notebook.settle()
    second = lines.nth(1).inner_text()
    assert second.startswith("dram__bytes")
    box.press("ArrowDown")
    box.press("Enter")
    assert notebook.value("panel.counter") == second == box.input_value()

    box.fill("zzzz")
    assert notebook.text(".gw-found") == "No metric here matches."
    box.press("Escape")
    assert (box.input_value(), page.locator(".gw-found").is_visible()) == (second, False)

    box.click()
    lines.get_by_text("sm__cycles_active", exact=True).click()
    assert notebook.value("panel.counter") == "sm__cycles_active"
