"""`summary` of one profile: its figures, and that they are the list's and the panels'."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.labels import percent
from tests.support import CASES, ELAPSED, corpus_path, nvidia_report, profile, real

TIME, BYTES = "gpu__time_duration.sum", "dram__bytes.sum"
FFMA = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
COLUMNS = [
    *("launches", "time", "share", "flops_per_second", "bytes_per_second"),
    *("pct_of_roof", "limiter", "pct_of_peak", "finding"),
]


@pytest.fixture(scope="module")
def operators():
    return gw.rollup(gw.example(), "nvtx")


def test_launches_are_grouped_by_name_and_the_costliest_come_first():
    ds = profile({TIME: [10, 30, 20, 40], BYTES: [100, 0, 500, 80]}, kernel_name=list("abac"))
    table = gw.summary(ds, metrics=["dram_bytes"])
    assert list(table.columns) == [*COLUMNS, "dram_bytes"]
    assert table.index.tolist() == ["c", "a", "b"]
    assert table["launches"].tolist() == [1, 2, 1]
    assert table["share"].tolist() == [40, 30, 30]
    assert_allclose(table["bytes_per_second"], [2e9, 20e9, 0])
    assert table["flops_per_second"].isna().all()
    assert table.attrs["units"]["dram_bytes"] == "byte"
    assert gw.summary(ds, "kernel").index.tolist() == [3, 1, 2, 0]
    assert gw.summary(ds, "all")["time"].tolist() == [100]
    assert gw.summary(ds.sel(kernel=1))["time"].tolist() == [30]


def test_kernels_that_share_only_a_launchers_name_stay_apart():
    labels = [f"cutlass_80_simt_sgemm_{n}_nn" for n in (64, 128)]
    ds = profile({TIME: [1, 2]}, kernel_name=["Kernel2"] * 2, label=labels)
    assert gw.summary(ds).index.tolist() == labels[::-1]
    assert gw.summary(ds, "kernel_name").index.tolist() == ["Kernel2"]


def test_flops_are_those_of_every_precision_and_of_the_tensor_cores():
    table = gw.summary(gw.open_profile(CASES / "tensor-flops.csv"))
    # In 100 µs, one has 8e9 tensor operations and 1e6 FMULs, and one 1e6 FADDs and 2e6 FFMAs.
    assert_allclose(table["flops_per_second"][["gemm", "bias"]], [8.001e13, 5e10])
    assert table.quality["flops_per_second"].tolist() == ["lower_bound"] * 2


def test_uncounted_tensor_work_gives_no_rate_rather_than_a_tiny_one():
    tensor = f"sm__pipe_tensor_cycles_active{ELAPSED}"
    table = gw.summary(profile({TIME: [2000, 1000], FFMA: [5, 500], tensor: [80, 0]}))
    assert_allclose(table["flops_per_second"], [np.nan, 1e9])
    assert "operations of the tensor cores" in repr(table)


def test_it_agrees_with_the_list_the_findings_and_the_roofline(operators):
    table = gw.summary(operators)
    assert table.equals(gw.summary(gw.example(), "nvtx"))
    explorer = gw.explore(operators)
    listed = explorer._list.numbers()
    assert listed.index.tolist() == table.index.tolist()
    assert_allclose(listed["% of time"], table["share"])
    peaks = map(percent, table["pct_of_peak"], table.quality["pct_of_peak"])
    assert listed["% of peak"].tolist() == list(peaks)
    assert all(map(str.startswith, listed["limit"], table["limiter"]))
    findings = gw.diagnose(operators).query("scope == 'row'")
    assert findings.groupby("kernel")["summary"].first().to_dict() == table["finding"].to_dict()
    explorer.tab = "Roofline"
    for name, share in table["pct_of_roof"].dropna().head(4).items():
        explorer.kernels = [name]
        assert percent(share) in explorer.panel._view.headline


def test_the_top_rows_are_those_of_the_whole_table(operators):
    assert gw.summary(operators, top=3).equals(gw.summary(operators).head(3))


def test_a_joined_profile_has_the_traces_time_and_the_profiled_share_of_peak():
    trace = profile({TIME: [1000, 3000]}, tool="nsys", start=[0.0, 1.0], demangled=["k0", "k1"])
    counters = profile({TIME: 2000, BYTES: 4000, f"dram__throughput{ELAPSED}": 90}, demangled="k0")
    table = gw.summary(gw.join(trace, counters))
    assert table["time"].to_dict() == {"k1": 3000, "k0": 1000}
    assert_allclose(table[["bytes_per_second", "pct_of_peak"]], [[np.nan] * 2, [4e9, 90]])
    assert table.quality["bytes_per_second"].tolist() == ["", "approximate"]
    assert "(no counters)" in repr(table)


def test_a_users_own_metrics_are_shown_unless_others_are_asked_for():
    ds = profile({TIME: [10, 30], BYTES: [100, 20]}, kernel_name=["a", "a"])
    ds = gw.define(ds, per_ns="dram_bytes / duration")
    assert gw.summary(ds)["per_ns"].tolist() == [3]
    assert gw.summary(ds, metrics="per_ns")["per_ns"].tolist() == [3]
    assert list(gw.summary(ds, metrics=[]).columns) == COLUMNS


def test_a_failed_launch_comes_last_and_says_so():
    with pytest.warns(gw.ProfileWarning, match="collection failed"):
        table = gw.summary(real("ncu-rep/h800-*"))
    assert np.isnan(table["time"].iloc[-1])
    assert "flash_fwd_kernel (failed)" in repr(table)


def test_real_figures_are_nvidias():
    path = corpus_path("ncu-rep/rtx5070ti-*")
    launches, table = nvidia_report(path)[0], gw.summary(real("ncu-rep/rtx5070ti-*"), "kernel")
    for row, launch in enumerate(launches):
        assert table["time"][row] == launch[TIME].value()
        assert_allclose(table["bytes_per_second"][row], launch[f"{BYTES}.per_second"].value())


def test_a_pytorch_trace_is_summarised_by_operator():
    ds = real("torch/h100-bert-small*")
    table, times = gw.summary(ds), gw.metric(ds, "duration").values
    assert_allclose(table["time"]["aten::addmm"], times[ds["operator"] == "aten::addmm"].sum())
    assert_allclose(table["share"].sum(), 100)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"top": 0}, ValueError, "top counts"),
        ({"top": 1.5}, ValueError, "top counts"),
        ({"metrics": ["sm"]}, gw.MissingMetric, "has no 'sm'"),
        ({"by": "colour"}, ValueError, "cannot group by 'colour'"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        gw.summary(profile({TIME: [1]}), **options)
