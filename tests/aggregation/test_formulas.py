"""The user's own metrics in a rollup, a join and a comparison."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.compare import compared, wording
from gpuperf_widgets.metrics.table import cells
from tests import support
from tests.aggregation.test_join import BYTES, profiled, traced
from tests.support.own_metrics import INSTRUCTIONS, READ, TIME, WRITE, defined, figures, launches

NAN = np.nan


def with_coverage(ds, name):
    found = gw.metric(ds, name)
    return [found.item(), found.coverage.item()]


def test_counts_add_up_and_a_ratio_is_that_of_the_totals():
    groups = gw.rollup(defined(), "kernel_name")
    assert figures(groups, "needed") == [1200, 3000]
    assert_allclose(figures(groups, "waste"), [1800 / 1200, 8000 / 3000])
    # The last launch has no value of its own, as it divides by zero. Its bytes still count.
    assert_allclose(figures(groups, "per_inst"), [1800 / 70, 8000 / 100])


def test_a_rollup_of_rollups_is_the_direct_one():
    twice = gw.rollup(gw.rollup(defined(), "nvtx"))
    assert_allclose(twice.value.sel(metric=["waste", "needed"]), [[9800 / 4200, 4200]])


def test_a_name_that_looks_like_a_counter_is_still_the_users():
    ds = gw.define(launches(), inst_executed_per_ns=f"{INSTRUCTIONS} / duration", peak="900")
    assert figures(gw.rollup(ds), "inst_executed_per_ns") == [0.17]
    assert figures(gw.rollup(ds), "peak") == [900]


@pytest.mark.filterwarnings("ignore:.*collection failed")
@pytest.mark.parametrize("levels", [0, 1, 2])
def test_defining_before_or_after_a_rollup_is_the_same_even_with_a_failed_launch(levels):
    ds = launches(**{name: [100, NAN, 200, 300] for name in (TIME, READ, WRITE, INSTRUCTIONS)})
    for by in ["kernel_name", None][:levels]:
        ds = gw.rollup(ds, by)
    whole = gw.rollup(gw.define(ds, n=5, each="duration / n"))
    assert (figures(whole, "n"), figures(whole, "each")) == ([15], [200 / 5])


@pytest.mark.parametrize("chunks", [None, 3])
def test_with_skipna_every_term_is_of_the_same_launches(chunks):
    # Each term covers 70 % of the time, but not the same 70 %.
    ds = launches(**{READ: [NAN, 900, NAN, 2000], INSTRUCTIONS: [10, NAN, 100, 50]})
    ds = ds.chunk(kernel=chunks) if chunks else ds
    ds = gw.define(ds, x=f"{READ} / {INSTRUCTIONS}", rate=f"{READ} / duration", y="x * rate")
    assert np.isnan(figures(gw.rollup(ds), "x"))
    whole = gw.rollup(ds, skipna=True)
    assert_allclose(with_coverage(whole, "x"), [2000 / 50, 0.4])
    assert_allclose(with_coverage(whole, "rate"), [2900 / 700, 0.7])
    assert_allclose(with_coverage(whole, "y"), [40 * 5, 0.4])
    assert_allclose(with_coverage(gw.rollup(whole), "x"), [40, 0.4])
    twice = gw.rollup(gw.rollup(ds, np.array(list("pppq")), skipna=True), skipna=True)
    assert_allclose(with_coverage(twice, "x"), [40, 0.4])


def test_terms_over_different_times_give_no_figure():
    whole = gw.rollup(launches(**{READ: [NAN, 900, 1, 1]}), skipna=True)
    with pytest.warns(gw.ProfileWarning, match="define it first"):
        assert np.isnan(figures(gw.define(whole, x=f"{READ} / {INSTRUCTIONS}"), "x"))


def test_explain_shows_the_terms():
    found = gw.explain(defined(), "waste", "kernel_name")
    assert found.formula == "dram_bytes / needed"
    first = found.groups.loc["a"]
    assert first[["value", "dram_bytes", "needed"]].tolist() == [1.5, 1800, 1200]
    assert found.groups.loc["b", "plain_mean"] == 3
    assert found.kernels["dram_bytes"].tolist() == [1200, 600, 4000, 4000]
    assert gw.explain(defined(), "needed").formula == "sum(value)"


def test_explain_says_why_there_is_no_figure():
    (note,) = gw.explain(defined(), "per_inst", "kernel").notes
    assert "divides by zero" in note
    (note,) = gw.explain(defined(launches(**{INSTRUCTIONS: [1, NAN, 1, 1]})), "per_inst").notes
    assert note.startswith(f"1 of 4 kernels lack {INSTRUCTIONS}. That makes their group NaN")


@pytest.mark.parametrize("deferred", [False, True])
def test_a_join_evaluates_again_with_the_traced_time(monkeypatch, deferred):
    if deferred:
        monkeypatch.setattr(cells, "DEFERRED_CELLS", 8)
    counters = profiled("ab", {TIME: [2000, 2000], BYTES: [4000, 1000]})
    counters = gw.define(counters, rate="dram_bytes / duration")
    trace = gw.define(traced("aabc", [1000, 500, 500, 2000]), needed=500)
    ds = gw.define(gw.join(trace, counters), waste="dram_bytes / needed")
    assert cells.is_deferred(ds.value.variable) == deferred
    assert_allclose(figures(ds, "rate"), [4, 8, 2, NAN])
    assert gw.metric(ds, "rate").quality.values[0] == "approximate"
    whole = gw.rollup(ds)
    assert_allclose(with_coverage(whole, "rate"), [9000 / 2000, 0.5])
    assert_allclose(with_coverage(whole, "waste"), [9000 / 1500, 0.5])
    assert_allclose(with_coverage(whole, "needed"), [2000, 1])
    twice = gw.rollup(gw.rollup(ds, np.array(list("xyxy"))))
    assert_allclose(with_coverage(twice, "rate"), [9000 / 2000, 0.5])


@pytest.mark.parametrize("written_out", [False, True])
def test_a_change_to_a_long_join_does_not_reach_what_was_defined_on_it(monkeypatch, written_out):
    monkeypatch.setattr(cells, "DEFERRED_CELLS", 1)
    joined = gw.join(traced("aa"), profiled("a", {TIME: [2000], BYTES: [4000]}))
    if written_out:
        joined.load()
    defined = gw.define(joined, twice="2 * dram_bytes")
    joined["value"].loc[{"metric": BYTES}] = 1.0
    assert_allclose(figures(defined, BYTES), [4000, 4000])


def test_a_join_refuses_two_meanings_of_a_name():
    with pytest.raises(gw.ProfileError, match="x is defined in two ways in run.sqlite and test"):
        gw.join(gw.define(traced("a"), x=1), gw.define(profiled("a"), x="duration"))


def test_a_comparison_has_them_and_lists_them():
    before, after = (
        gw.define(defined(ds), spare="needed - dram_bytes")
        for ds in (launches(), launches(**{WRITE: [0] * 4}))
    )
    result = gw.compare(before, after, by="all")
    assert_allclose(result.after.sel(metric=["waste", "needed"]), [[7000 / 4200, 4200]])
    listed = {one.label: one for one in wording.evidence(compared(before, after, "all"), 0)}
    assert (listed["waste"].change, listed["spare"].change) == ("-28.6 %", "+2,800")
    assert listed["per_inst [byte/inst]"].after == "41.2"
    one_sided = wording.evidence(compared(launches(), after, "all"), 0)
    assert one_sided[-1].change == "not known"


def test_a_comparison_warns_of_two_meanings():
    with pytest.warns(gw.ProfileWarning, match="x is duration before, but a count for each launch"):
        gw.compare(gw.define(launches(), x="duration"), gw.define(launches(), x=1))


def test_frames_are_compared_by_the_mean_frame():
    frames = support.profile({TIME: [100, 300]}, kind="frame", tool="gpu_trace", kernel_name="f")
    ds = gw.define(frames, pixels=50, per_ns="pixels / duration", us="duration / 1000")
    found = gw.compare(ds, ds, by="all").before.sel(metric=["pixels", "per_ns", "us"])
    assert_allclose(found, [[50, 0.25, 0.2]])


def test_a_summary_has_them():
    table = gw.summary(defined(), metrics=["waste", "needed"])
    assert table.loc["a", ["waste", "needed"]].tolist() == [1.5, 1200]


def test_explain_names_a_term_that_a_group_has_no_value_of():
    ds = gw.define(launches(launch__block_size=[32, 64, 32, 32]), x="launch__block_size / 32")
    (note,) = gw.explain(ds, "x").notes
    assert note.startswith("The term launch__block_size has no value")


def test_the_flops_of_a_formula_are_the_sum_where_kernels_have_different_counters():
    fma = "smsp__sass_thread_inst_executed_op_{}fma_pred_on.sum".format
    ds = launches(**{fma("f"): [100, 200, 300, NAN], fma("d"): [NAN, NAN, 50, NAN]})
    whole = gw.rollup(gw.define(ds, x="dram_bytes / flops"), skipna=True)
    assert_allclose(with_coverage(whole, "x"), [5800 / 1300, 0.6])
    assert gw.metric(whole, "x").quality.item() == "upper_bound"
    assert gw.metric(whole, "flops").attrs["units"] == "FLOP"
