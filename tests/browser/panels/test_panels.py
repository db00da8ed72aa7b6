"""In a real notebook: change a control, click a bar, and check both the plot and Python."""

import pytest

import gpuperf_widgets as gw


@pytest.mark.main
def test_speed_of_light(notebook):
    kernel = gw.example().sel(kernel=13)
    notebook.run("panel = gw.SpeedOfLight(gw.example(), kernels=13); panel")
    assert "simulated" in notebook.text()
    elapsed = gw.metric(kernel, "sm").item()
    assert notebook.columns("units")["value"][0] == pytest.approx(elapsed)

    notebook.click("units", 50, 3)
    assert notebook.value("panel.unit") == "L2"
    assert all(name.startswith("lts__") for name in notebook.columns("parts")["metric"])

    notebook.press("Active")
    assert notebook.value("panel.basis") == "active"
    active = notebook.columns("units")["value"][0]
    assert active == pytest.approx(notebook.value("panel.data.throughput.sel(unit='SM').item()"))
    assert active > elapsed * 1.05

    notebook.execute("panel.kernels = [3, 6]")
    assert len(notebook.columns("units")["value"]) == 10


def test_a_reloaded_page_shows_the_panel_as_it_now_is(notebook):
    notebook.run("panel = gw.SpeedOfLight(gw.example(), kernels=13); panel")
    notebook.click("units", 50, 3)
    notebook.execute("panel.kernels = [3, 6]")
    notebook.reload()
    assert len(notebook.columns("units")["value"]) == 10


def test_warp_stalls(notebook):
    notebook.run("panel = gw.WarpStalls(gw.example('lavamd')); panel")
    assert "TEX throttle" in notebook.text()
    assert max(notebook.columns("stalls")["value"]) == pytest.approx(60.509659)

    notebook.click("stalls", 20, 0)
    assert notebook.value("panel.reason") == "short_scoreboard"
    assert "37.3 %" in notebook.text()

    notebook.press("Cycles per instruction")
    drawn = max(notebook.columns("stalls")["value"])
    assert drawn == pytest.approx(notebook.value("panel.data.cycles.max().item()"))
    assert drawn != pytest.approx(60.509659)


def test_l1tex_paths(notebook):
    notebook.run("panel = gw.L1texPaths(gw.example('texture_filter')); panel")
    outlined = "() => Bokeh.documents.at(-1).get_model_by_name('stages').selected.indices"
    (busiest,), stages = notebook.page.evaluate(outlined), notebook.columns("stages")
    notebook.click("stages", 4, 1)  # beside every stage
    assert notebook.page.evaluate(outlined) == [busiest]
    for explained in (notebook.value("panel.data.busiest.item()"), None):
        notebook.click("stages", stages["x"][busiest], stages["y"][busiest])
        assert notebook.value("panel.stage") == explained
    notebook.click("stages", 1, 1)
    assert notebook.value("panel.stage") == "t_stage"
    assert notebook.page.get_by_text("Looks up cache tags").first.is_visible()

    before = notebook.columns("stages")["value"]
    notebook.page.locator(".gw-list tbody tr").last.click()
    after = notebook.columns("stages")["value"]
    assert after != before
    assert after == pytest.approx(notebook.value("panel.data.throughput.values[0]"), nan_ok=True)


def test_a_page_that_stalls_while_widgets_load(new_notebook):
    notebook = new_notebook
    notebook.page.evaluate(
        """() => {
          const create = URL.createObjectURL;
          URL.createObjectURL = (blob) => {
            for (const start = Date.now(); Date.now() - start < 2200; );
            return create(blob);
          };
        }"""
    )
    notebook.run("panel = gw.SpeedOfLight(gw.example('lavamd')); panel")
    notebook.page.wait_for_selector(".gw-plot canvas")
    assert notebook.columns("units")["value"][0] == pytest.approx(76.27)
    notebook.press("Active")
    assert notebook.columns("units")["value"][0] == pytest.approx(86.5, abs=0.05)
