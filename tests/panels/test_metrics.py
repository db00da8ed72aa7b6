"""The Metrics tab of `explore`."""

import numpy as np
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.export.content import report_content
from gpuperf_widgets.plots.catalogue import TOPICS
from gpuperf_widgets.plots.kit.markup import plain_text
from gpuperf_widgets.plots.kit.selection import selectable
from gpuperf_widgets.schema import UPPER_BOUND, Notes
from tests.support import profile

READ, WRITE = "dram__bytes_read.sum", "dram__bytes_write.sum"


@pytest.fixture
def ds():
    columns = {
        "gpu__time_duration.sum": [3000, 2000, 1000],
        READ: [1_234_567, 2_000_000, 5],
        WRITE: [np.nan, np.nan, 7],
        "launch__block_size": [128, 128, 256],
    }
    return profile(columns, text=Notes(launch__func_cache_config="<img src=x>"))


def tab_of(ds, kernels):
    explorer = gw.explore(ds)
    explorer.by, explorer.kernels, explorer.tab = "kernel", kernels, "Metrics"
    return explorer


def shown(panel):
    return plain_text(panel._view.headline + panel._view.above)


def test_rows_stand_side_by_side_and_the_words_stay_when_they_change(ds):
    explorer = tab_of(ds, [1, 0])
    panel = explorer.panel
    panel._box.value = "dram__bytes_"
    assert panel.data.to_dict("index") == {READ: {1: 2_000_000, 0: 1_234_567}}
    assert "1 metric matches “dram__bytes_”." in shown(panel)
    assert "Total of all channels. 2 MB 1.23 MB" in shown(panel)
    assert 'title="1,234,567 byte"' in panel._above.value
    assert "Left out: 1 metric with no value" in shown(panel)
    explorer.kernels = [0, 2]
    assert panel.data.loc[WRITE].isna().tolist() == [True, False]
    assert "– 7 B" in shown(panel)


def test_five_rows_keep_the_names_that_tell_them_apart():
    names = [f"max_{step}_pass_kernel" for step in ("first", "final", "fused", "fast", "full")]
    ds = profile({"gpu__time_duration.sum": [1] * 5}, kernel_name=names, demangled=names)
    text = shown(tab_of(ds, [0, 1, 2, 3, 4]).panel)
    assert [name for name in names if name not in text] == []


def test_only_those_that_differ(ds):
    explorer = tab_of(ds, [0, 1])
    explorer.panel.differing = True
    assert set(explorer.panel.data.index) == {"gpu__time_duration.sum", READ}
    assert "2 metrics with the same value in every row" in shown(explorer.panel)
    explorer.kernels = [0]
    assert len(explorer.panel.data) == 4


def test_an_operator_has_its_rolled_up_values(ds):
    explorer = gw.explore(ds.assign_coords(kernel_name=("kernel", ["a", "a", "b"])))
    explorer.by, explorer.kernels, explorer.tab = "kernel_name", ["a"], "Metrics"
    assert explorer.panel.data.loc[READ, "a"] == 3_234_567


def test_an_own_metric_is_listed_first_with_its_formula_on_the_rolled_up_terms(ds):
    own = gw.define(ds, rate="dram_read_bytes / duration")
    explorer = gw.explore(own.assign_coords(kernel_name=("kernel", ["a", "a", "b"])))
    explorer.by, explorer.kernels, explorer.tab = "kernel_name", ["a"], "Metrics"
    assert explorer.panel.data["a"].head(1).to_dict() == {"rate": 3_234_567 / 5000}


def test_a_bound_and_a_partial_figure_are_marked(ds):
    ds = ds.assign(quality=ds["quality"] + np.uint8(UPPER_BOUND), coverage=ds["coverage"] / 2)
    text = shown(tab_of(ds, [0]).panel)
    assert "≤1.23 MB (of 50 % of the" in text
    assert "≤ upper bound" in text


def test_texts_and_words_stay_text(ds):
    panel = tab_of(ds, [0]).panel
    assert "&lt;img" in panel._above.value
    panel.text = "<script>"
    assert "<img" not in panel._above.value
    assert "No metric matches “&lt;script&gt;”" in panel._head.value


def test_thousands_of_metrics_come_a_page_at_a_time():
    panel = tab_of(profile({f"m{number}": 1 for number in range(250)}), [0]).panel
    panel.page = 2
    assert (panel._above.value.count("<code>"), len(panel.data)) == (50, 250)
    assert "201 to 250 of 250" in shown(panel)
    panel.text = "m"
    assert "1 to 100 of 250" in shown(panel)


def test_the_report_has_no_such_tab(ds):
    _, content = report_content(selectable(ds), None, None, TOPICS["hotspots"].state())
    assert "Rollup" in content["tabs"]
    assert "Metrics" not in content["tabs"]
