import io

import numpy as np
import pandas as pd
import pytest
import traitlets
import xarray as xr

import gpuperf_widgets as gw
from tests.aggregation.test_rules import TIME, TWO_LIMITS
from tests.support import ELAPSED, profile


def text(panel):
    return panel._repr_mimebundle_()["text/plain"]


def test_a_missing_section_is_said_not_drawn():
    panel = gw.WarpStalls(profile(TWO_LIMITS))
    assert panel.data is None
    assert not panel._plot.figure
    assert "test.ncu-rep has no warp-stall metrics" in text(panel)
    assert "--section WarpStateStats" in text(panel)
    assert "Collect them with:\nncu " in text(panel)


def test_an_operator_has_pooled_and_time_weighted_figures():
    below = gw.SpeedOfLight(gw.rollup(profile(TWO_LIMITS)))._below.value
    assert (
        below.index("Pooled")
        < below.index("60.0 %")
        < below.index("Time-weighted")
        < below.index("82.5 %")
    )


def test_nothing_near_its_peak():
    columns = {f"{c}{ELAPSED}": 12 for c in ("sm__throughput", "gpu__compute_memory_throughput")}
    assert "Latency is the limit" in text(gw.SpeedOfLight(profile(columns)))


def test_bad_options():
    ds = profile(TWO_LIMITS)
    with pytest.raises(TypeError, match="no option 'bases'"):
        gw.SpeedOfLight(ds, bases="active")
    with pytest.raises(traitlets.TraitError):
        gw.SpeedOfLight(ds, basis="busy")
    with pytest.raises(KeyError, match="no kernel 7"):
        gw.SpeedOfLight(ds, kernels=7)
    with pytest.raises(TypeError, match="open_profile"):
        gw.explore("step.ncu-rep")
    with pytest.raises(gw.ProfileError, match="no kernels"):
        gw.explore(ds.isel(kernel=[]))


def test_panels_take_what_xarray_makes():
    ds = profile(TWO_LIMITS)
    assert gw.SpeedOfLight(ds.isel(kernel=1)).kernels == [1]
    assert gw.SpeedOfLight(xr.concat([ds, ds], "kernel")).data.sizes["kernel"] == 4
    assert gw.explore(ds.where(ds.kernel > 0, drop=True)).kernels == [1]


def test_new_data_keeps_the_figure():
    panel = gw.WarpStalls(gw.example(), kernels=3)
    figure, columns = panel._plot.figure, panel._plot.columns
    panel.kernels = [4]
    assert panel._plot.columns != columns
    assert panel._plot.figure is figure


@pytest.mark.parametrize(
    "options",
    [
        {"by": {"mm": "gemm"}, "throughput": "time_weighted"},
        {"by": None, "skipna": True},
        {"by": "picked", "picks": {"pair": [3, 6]}},
        {"by": np.arange(30) // 10},
        {
            "depth": 2,
            "metrics": ["sm", "ipc", "dram_read_bytes", "l2_hit_rate"],
            "metric": "l2_hit_rate",
        },
    ],
)
def test_the_python_line_reproduces_the_rollup(options):
    panel = gw.Rollup(gw.example(), **options)
    again = eval(panel.code, {"gw": gw, "np": np, "ds": gw.example()})
    assert again.kernel.values.tolist() == panel.data.index.tolist()
    for name in panel.metrics:
        np.testing.assert_allclose(panel.data[name], gw.metric(again, name))


def test_typing_a_peak_gives_the_percentage():
    counts = {
        TIME: [1, 1],
        "lts__t_requests.avg": [100, 500],
        "lts__cycles_elapsed.avg": [100, 300],
    }
    panel = gw.Rollup(profile(counts), by=None, metrics=["lts__t_requests.avg"])
    assert "No peak was recorded" in panel._below.value
    panel._form._peak.value = "two"
    assert "positive number" in panel._above.value
    panel._form._peak.value = "2"
    assert "100 × 600 / 800 = 75.00 %" in panel._below.value
    assert "peaks={'lts__t_requests': 2.0}" in panel.code


def test_a_bad_pattern_or_metric_is_said_in_the_panel():
    panel = gw.Rollup(profile(TWO_LIMITS), by={"a": "k0"})
    panel._form._add.enter("no_such__metric.sum")
    assert "cannot be derived" in panel._above.value
    panel._form._patterns.value = "a = ("
    assert "no regular expression" in panel._head.value
    panel._form._patterns.value = "a = k1; k0"
    assert panel.data.index.tolist() == ["k0", "a"]


def test_csv_keeps_a_formula_as_text():
    panel = gw.Rollup(profile(TWO_LIMITS, kernel_name=["=cmd()", "-a;@b"]))
    saved = pd.read_csv(io.StringIO(panel.csv))
    assert saved.operator.tolist() == ["'=cmd()", "'-a;@b"]
    assert saved.sm.tolist() == [80, 90]


def test_a_higher_bound_is_named_beside_the_limiter():
    units = {"gpu__compute_memory_throughput": [40, 60], "lts__throughput": [40, 60]}
    units |= {"dram__cycles_active": [40, 20], "lts__t_sectors": [10, 60]}
    ds = profile({TIME: [1, 1]} | {name + ELAPSED: cells for name, cells in units.items()})
    assert "L2 may be busier, at up to 50.0 %" in text(gw.SpeedOfLight(gw.rollup(ds)))


def test_traces_are_counted_as_traces():
    ds = profile({TIME: [5, 5]}, kind="trace", launches=[0, 4])
    assert "2 traces" in gw.explore(ds)._title.value


def test_explore_is_marked_as_busy_once_for_each_step_and_not_afterwards():
    explorer = gw.explore(gw.example().isel(kernel=[10, 18]))
    marks = []
    explorer.observe(lambda change: marks.append("gw-busy" in change["new"]), "_dom_classes")
    explorer.tab = "WarpStalls"
    explorer.by = "category"
    explorer.panel.measure = "cycles"
    assert marks == [True, False] * 3
    with pytest.raises(ValueError, match="nonsense"):
        explorer.by = "nonsense"
    assert marks[6:] == [True, False]
