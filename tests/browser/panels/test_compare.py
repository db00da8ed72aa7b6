import pytest

pytestmark = pytest.mark.browser


def test_a_click_explains_a_pair_and_a_button_pairs_afresh(notebook):
    notebook.run("ds = gw.example(); panel = gw.Compare(ds, ds.drop_sel(kernel=6)); panel")
    pairs = notebook.columns("pairs")
    assert pairs["after"][0] < pairs["before"][0]
    notebook.click("pairs", pairs["before"][2] / 2, 2)
    assert notebook.value("panel.kernels") == [pairs["title"][2]]
    assert notebook.text(".gw-heading") == pairs["title"][2]

    notebook.press("Totals")
    total = notebook.value("gw.metric(ds, 'duration').sum().item()")
    assert notebook.value("panel.by") == "all"
    assert notebook.columns("pairs")["before"] == pytest.approx([total / 1e6])
