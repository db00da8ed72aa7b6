"""`define`: names, counts, and what xarray may do to a profile afterwards."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.summary.flat import summary_frame
from gpuperf_widgets.metrics.table.table import Table
from tests.support import profile
from tests.support.own_metrics import READ, TIME, defined, figures, launches


def test_the_input_and_what_its_user_added_are_left_alone():
    ds = launches().assign(loss=("kernel", [1, 2, 3, 4])).assign_attrs(note="mine")
    before = ds.copy(deep=True)
    found = defined(ds)
    xr.testing.assert_identical(ds, before)
    assert (found.note, found.loss.values.tolist()) == ("mine", [1, 2, 3, 4])
    assert found.value.sel(metric="waste").values.tolist() == [2, 1, 4, 2]
    assert not any(found.coverage.values.strides + found.quality.values.strides)


def test_metric_gives_the_formula_and_asks_only_for_what_a_recording_would_mend():
    found = gw.metric(defined(), "per_inst")
    assert found.attrs == {
        "units": "byte/inst",
        "metric": "per_inst",
        "formula": "dram_bytes / smsp__inst_executed.sum",
    }
    gap = gw.metric(defined(launches(**{READ: [1, np.nan, 1, 1]})), "waste")
    assert "--metrics dram__bytes.sum " in gap.collect


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (5, [5, 5, 5, 5]),
        (2**70, [2.0**70] * 4),
        (np.float32(0.5), [0.5] * 4),
        ([1, 2, None, 4], [1, 2, np.nan, 4]),
        (np.array([True, False, True, True]), [1, 0, 1, 1]),
        (pd.Series([9, 4, 3, 2, 1], index=[7, 3, 2, 1, 0]), [1, 2, 3, 4]),
        (xr.DataArray([4, 3, 2, 1], {"kernel": [3, 2, 1, 0]}), [1, 2, 3, 4]),
    ],
)
def test_counts(given, expected):
    np.testing.assert_array_equal(figures(gw.define(launches(), n=given), "n"), expected)


def test_counts_that_come_from_a_metric_keep_its_quality():
    ds = profile({TIME: [1, 2], READ: [3, 4]}, quality=np.array([[0, 0], [0, 1]]))
    found = gw.metric(gw.define(ds, n=gw.metric(ds, READ) * 2), "n")
    assert found.quality.values.tolist() == ["exact", "approximate"]


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ([1, 2], ValueError, "n has 2 values, but test.ncu-rep needs 4"),
        (np.ones((4, 2)), ValueError, "4 × 2 values"),
        (pd.Series([1, 2, 3, 4], index=list("abcd")), ValueError, "no value for kernel 0"),
        (np.inf, ValueError, "infinite"),
        *((bad, TypeError, "must be a formula") for bad in (None, True, len, {}, ["1"] * 4, 1j)),
    ],
)
def test_counts_that_are_refused(given, error, words):
    with pytest.raises(error, match=words):
        gw.define(launches(), n=given)


@pytest.mark.parametrize("name", ["flops", "duration", "inst_executed", "sm__mine", "mine"])
def test_a_name_that_is_taken(name):
    ds = gw.define(launches(inst_executed=[1] * 4), mine="duration")
    with pytest.raises(ValueError, match=f"the name '{name}' is taken"):
        gw.define(ds, **{name: "2 * dram_bytes"})


def test_no_metric_can_hide_a_column_of_a_summary():
    ds = gw.example("lavamd")
    flat = summary_frame(Table(ds), ["sm"]).reset_index()
    for name in {*gw.summary({"a": ds, "b": ds}).columns, *flat.columns}:
        with pytest.raises(ValueError, match="is taken"):
            gw.define(launches(), **{name: 1})


@pytest.mark.parametrize("name", ["", "a b", "a.b", "2x", "_x", "lambda", "é", "x\ny=1"])
def test_what_cannot_be_a_name(name):
    with pytest.raises(ValueError, match="cannot be a metric's name"):
        gw.define(launches(), **{name: 1})


def test_a_cell_can_be_run_again_and_a_definition_replaced():
    xr.testing.assert_identical(defined(defined()), defined())
    with pytest.raises(ValueError, match=r"drop_sel\(metric='needed'\)"):
        gw.define(defined(), needed=1)
    again = gw.define(defined().drop_sel(metric="needed"), needed=100)
    assert figures(again, "waste") == [12, 6, 40, 40]


@pytest.mark.parametrize(
    ("change", "waste"),
    [
        (lambda ds: ds.isel(kernel=[0, 2]), 5200 / 1600),
        (lambda ds: ds.sel(kernel=2), 4),
        (lambda ds: ds.where(ds.kernel_name == "a", drop=True), 1800 / 1200),
        (lambda ds: ds.transpose(), 9800 / 4200),
        (lambda ds: ds.chunk(kernel=3), 9800 / 4200),
        (lambda ds: pickle.loads(pickle.dumps(ds)), 9800 / 4200),
        (lambda ds: xr.concat([ds.isel(kernel=[0]), ds.isel(kernel=[1])], "kernel"), 1800 / 1200),
    ],
)
def test_definitions_outlast_xarray(change, waste):
    assert figures(gw.rollup(change(defined())), "waste") == pytest.approx([waste])


def test_one_launch_without_its_dimension():
    assert gw.metric(gw.define(launches().isel(kernel=0), x="duration / 4"), "x").values == 25


def test_stacked_profiles_share_a_formula_but_cannot_disagree_on_one():
    first, second = launches().isel(kernel=[0]), launches().isel(kernel=[1])
    own = gw.define(second, x="dram_bytes / duration")
    options = {"join": "outer", "coords": "different", "compat": "equals"}
    assert figures(gw.rollup(xr.concat([first, own], "kernel", **options)), "x") == [4.5]
    both = xr.concat([gw.define(first, x="duration"), own], "kernel", **options)
    with pytest.raises(gw.ProfileError, match="x is defined in two ways"):
        gw.rollup(both)
    assert figures(gw.rollup(both.drop_sel(metric="x")), "duration") == [400]


def test_a_selection_that_loses_a_term_keeps_the_values_but_cannot_be_rolled_up():
    some = defined().sel(metric=[TIME, "waste", "needed"])
    assert figures(some, "waste") == [2, 1, 4, 2]
    with pytest.warns(gw.ProfileWarning, match="waste is NaN.*no longer has its term dram_bytes"):
        assert np.isnan(figures(gw.rollup(some), "waste"))


def test_a_chunked_profile_stays_chunked():
    found = defined(launches().chunk(kernel=3))
    assert found.value.chunks == ((3, 1), (7,))
    xr.testing.assert_equal(found.compute(), defined())


def test_rows_that_were_stacked_on_without_a_formula_get_its_values(tmp_path):
    gw.save(defined().isel(kernel=[0]), tmp_path / "a.gpuperf")
    gw.save(launches().isel(kernel=[1]), tmp_path / "b.gpuperf")
    ds = gw.open_profile([tmp_path / "a.gpuperf", tmp_path / "b.gpuperf"])
    assert figures(ds, "per_inst") == [1200 / 10, 600 / 60]
    assert gw.explain(ds, "per_inst").kernels["value"].tolist() == [120, 10]
    np.testing.assert_array_equal(figures(ds, "waste"), [2, np.nan])


def test_launches_are_counted_with_a_count():
    with pytest.raises(gw.MissingMetric, match="define the count n=1"):
        gw.define(launches(), x="dram_bytes / launches")
