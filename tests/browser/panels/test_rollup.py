"""Every control of the Rollup panel, in a real notebook."""

import base64
import io

import pandas as pd
import pytest

import gpuperf_widgets as gw


def enter(notebook, placeholder, text):
    notebook.enter(notebook.page.get_by_placeholder(placeholder), text)


def group_by(notebook, label):
    notebook.page.locator(".gw select").first.select_option(label=label)
    notebook.settle()


@pytest.mark.main
def test_grouping(notebook):
    page = notebook.page
    notebook.run("ds = gw.example(); panel = gw.Rollup(ds); panel")
    page.locator(".gw select").nth(1).select_option(label="level 2")
    assert notebook.value("panel.code") == "gw.rollup(ds, by='nvtx', depth=2)"

    bars = notebook.columns("operators")
    notebook.click("operators", bars["left"][11] + 50, 1)
    assert notebook.value("[panel.operator, panel.metric]") == ["block/attention", "dram"]
    truth = gw.metric(gw.rollup(gw.example(), "nvtx", depth=2), "dram").sel(
        kernel="block/attention"
    )
    assert bars["value"][11] == pytest.approx(truth.item())
    by_hand = float(notebook.text(".gw pre").split()[-2])
    assert by_hand == pytest.approx(truth.item(), abs=0.005)

    link = page.get_by_text("Download CSV").get_attribute("href")
    saved = pd.read_csv(io.BytesIO(base64.b64decode(link.partition(",")[2])), index_col=0)
    assert saved.loc["block/attention", "dram"] == pytest.approx(truth.item())

    group_by(notebook, "Picked kernels")
    page.locator(".gw-list tbody tr").nth(1).click()
    page.get_by_placeholder("Name for the selected kernels").fill("mine")
    notebook.settle()
    notebook.press("Make group")
    assert notebook.value("panel.data.launches.to_dict()") == {"(other)": 29, "mine": 1}
    assert notebook.value("eval(panel.code).launches.values") == [29, 1]
    notebook.press("Make group")
    assert notebook.value("list(panel.picks)") == ["mine"]
    assert page.get_by_text("already in 'mine'").is_visible()
    notebook.press("Clear groups")
    assert notebook.value("panel.data.launches.to_dict()") == {"(other)": 30}

    inner = page.locator(".gw-sheet").first.locator(".gw-inner")
    assert inner.count() == 22
    assert not inner.first.is_visible()
    page.get_by_text("22 more").first.click()
    assert inner.last.is_visible()

    group_by(notebook, "Name patterns")
    enter(notebook, "matmul = gemm", "big = sgemm; big = softmax(?=_); a =")
    assert page.get_by_text("has no pattern").is_visible()
    enter(notebook, "matmul = gemm", "big = sgemm; big = softmax(?=_); fill = masked_fill")
    assert page.get_by_text("matches only full signatures").is_visible()
    notebook.press("In signatures")
    launches = notebook.value("panel.data.launches.to_dict()")
    ds = gw.example()
    assert launches["big"] == ds.demangled.str.contains("sgemm|softmax_").sum()
    assert launches["fill"] == ds.demangled.str.contains("masked_fill").sum()


SPARSE = """
import numpy as np
from gpuperf_widgets.schema import make_profile
names = ["gpu__time_duration.sum", "lts__cycles_elapsed.avg", "lts__t_requests.avg", "x__y.sum"]
cells = np.array([[1, 100, 100, 7], [3, 300, 500, np.nan]])
ds = make_profile(cells, names, ["ns", "cycle", "", ""], kernel_name="k")
panel = gw.Rollup(ds, metrics=["x__y.sum"]); panel
"""


def test_metrics_and_peaks(notebook):
    page = notebook.page
    notebook.run(SPARSE)
    assert page.get_by_text("give no figure").is_visible()
    page.get_by_text("Skip gaps").click()
    assert notebook.text(".gw pre") == "Σ value = 7"

    enter(notebook, "Add a metric", "lts__t_requests.avg")
    enter(notebook, "per instance and cycle", "0.01")
    assert page.get_by_text("is too low").is_visible()
    enter(notebook, "per instance and cycle", "2")
    assert not page.get_by_text("is too low").count()
    assert notebook.columns("operators")["value"] == [100, 75]
    notebook.press("x__y.sum")
    notebook.press("Drop metric")
    assert notebook.value("panel.metrics") == ["lts__t_requests.avg"]


def test_in_explore(notebook):
    notebook.run("ds = gw.example(); explorer = gw.explore(ds); explorer")
    notebook.press("Rollup")
    group_by(notebook, "By NVTX level 1")
    assert "30 launches in 2 operators" in notebook.text()
    notebook.page.locator(".gw-list tbody tr").nth(1).locator("td").nth(1).click()
    assert "By hand: (no range)" in notebook.text(".gw-heading")
    notebook.page.locator(".gw-list tbody tr").nth(0).locator("td").nth(1).click()
    for label, throughput in [("Time-weighted", "time_weighted"), ("Pooled", "pooled")]:
        notebook.press(label)
        ops = gw.rollup(gw.example(), "nvtx", depth=1, throughput=throughput)
        expected = gw.metric(ops, "sm").sel(kernel="block").item()
        assert float(notebook.text(".gw pre").split()[-2]) == pytest.approx(expected, abs=0.005)


def test_a_users_formula(notebook):
    own = "gw.define(gw.example(), needed=2e9, waste='flops / needed')"
    notebook.run(f"panel = gw.Rollup({own}, depth=1); panel")
    notebook.press("waste")
    in_block = gw.example().nvtx.str.startswith("block").values
    truth = gw.metric(gw.example(), "flops")[in_block].mean().item() / 2e9
    worked = notebook.text(".gw pre")
    assert worked.startswith("flops / needed = ")
    assert float(worked.split()[-1]) == pytest.approx(truth, rel=1e-5)
