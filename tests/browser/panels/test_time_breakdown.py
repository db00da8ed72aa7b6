import json

from tests.support.torch_traces import training


def test_choosing_a_step(notebook, tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps(training()))
    notebook.run(f"explorer = gw.explore(gw.open_profile({str(path)!r})); explorer")
    assert "77.6 % idle" in notebook.text()
    notebook.page.locator("select", has_text="The whole trace").select_option("ProfilerStep#2")
    assert notebook.value("explorer.panel.data.window.item()") == 900_000
    assert notebook.columns("over_time")["right"][-1] == 900_000
