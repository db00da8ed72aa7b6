"""The Instances panel in JupyterLab."""


def test_a_click_chooses_the_counter_and_the_menu_the_pass(notebook):
    notebook.run("panel = gw.Instances(gw.example(), kernels=13); panel")
    assert "uneven" in notebook.text()
    notebook.page.locator(".gw .widget-dropdown", has_text="Pass").locator("select").select_option(
        "2"
    )
    assert notebook.value("panel.replay_pass") == 2
    expected = notebook.value("panel.data['total'].sel(replay_pass=2).values")
    assert notebook.columns("totals")["total"] == expected
    counter = notebook.columns("spread")["metric"][1]
    notebook.click("spread", 5, 1)
    assert notebook.value("panel.counter") == counter
    assert counter in notebook.text()
