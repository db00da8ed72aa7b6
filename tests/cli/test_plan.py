"""`gpuperf plan --from`, and `--counters` for the commands that take it."""

import argparse
import csv
import json
import re
import shlex
import subprocess
from collections import Counter

import pytest

from gpuperf_widgets.analysis.plan import coverage_text, plan_of
from gpuperf_widgets.cli import lab, main
from gpuperf_widgets.metrics.table.table import Table
from tests.support import CASES, corpus_files, corpus_path, ncu, opened, profile

TIME = "gpu__time_duration.sum"
COUNTERS = """\
"ID","Kernel Name","gpu__time_duration.sum","sm__throughput.avg.pct_of_peak_sustained_elapsed"
"","","ns","%"
"0","{name}","800000","91"
"""


def planned(capsys, trace):
    """Return the command's words, and what it says of them."""
    assert main(["plan", "--from", str(trace), "--panels", "speed_of_light", "./run"]) == 0
    out, err = capsys.readouterr()
    return shlex.split(out), err


def after(words, flag):
    return words[words.index(flag) + 1]


def test_the_costliest_kernels_are_chosen_and_nccls_are_not():
    names = ["ncclDevKernel_AllReduce", *["gemm"] * 5, "gemm_small", "relu"]
    trace = profile(
        {TIME: [500, 80, 80, 80, 80, 80, 30, 70]},
        kernel_name=names,
        label=names,
        category=["communication"] + ["other"] * 7,
        grid=["(1, 1, 1)"] * 5 + ["(2, 1, 1)"] * 3,
        shapes=["", "[1]", "[1]", "[2]", "[2]", "", "", ""],
    )
    plan = plan_of(Table(trace))
    assert [name for name in dict.fromkeys(names) if re.search(plan.pattern, name)] == [
        "gemm",
        "relu",
    ]
    assert (plan.kernels.to_dict(), plan.communication) == ({"gemm": 40, "relu": 7}, 50)
    assert (plan.each, plan.launches) == (3, 3 + 1 + 1)


def test_enough_launches_are_taken_to_reach_each_operator():
    operators = ["aten::add", "aten::add", "aten::add", "aten::sub"]
    trace = profile({TIME: [1] * 4}, kernel_name="add", label="add", operator=operators)
    assert plan_of(Table(trace)).each == 4


def test_a_mangled_kernel_does_not_select_all_of_cutlass_and_is_said_not_to_join():
    names = ["_ZN7cutlass6KernelINS_4conv8ConvolveILi64EEEEEvv", "void cutlass::Kernel<gemm>()"]
    plan = plan_of(Table(profile({TIME: [95, 5]}, demangled=names, label=["conv", "gemm"])))
    assert re.search(plan.pattern, "void cutlass::Kernel<cutlass::conv::Convolve<(int)64>>()")
    assert plan.kernels.to_dict() == {"conv": 95}
    assert "mangled names for 95.0 %, which join cannot match" in coverage_text(plan)


def test_the_command_goes_alone_to_standard_output(capsys):
    words, said = planned(capsys, CASES / "emit-nvtx-before.sqlite")
    assert (words[0], words[-1]) == ("ncu", "./run")
    assert after(words, "--kernel-id").count(":") == 4
    assert "100.0 % of the time" in said
    assert "warning" not in said


def imported(report, *filters):
    """List the names and times of the launches that ncu itself selects in a report."""
    command = [ncu(), "--import", report, "--csv", "--page", "raw", "--print-units", "base"]
    done = subprocess.run([*command, "--metrics", TIME, *filters], capture_output=True, check=True)
    rows = list(csv.DictReader(done.stdout.decode().splitlines()))[1:]
    return [(row["Kernel Name"], float(row[TIME].replace(",", ""))) for row in rows]


@pytest.mark.parametrize(
    "report",
    corpus_files("ncu-rep/*alife-thrust*", "ncu-rep/*pytorch-basic*", "ncu-rep/*linear-basic*"),
)
def test_ncu_selects_the_share_of_time_that_the_plan_states(report, capsys):
    words, said = planned(capsys, report)
    base = ["--kernel-name-base", after(words, "--kernel-name-base")]
    kernels, _, _ = after(words, "--kernel-id").rpartition(":")
    everything, chosen = imported(report), imported(report, *base, "--kernel-id", f"{kernels}:")
    share = 100 * sum(time for _, time in chosen) / sum(time for _, time in everything)
    assert share >= 90
    assert f"with {share:.1f} % of the time" in said
    # In a report, ncu numbers the invocations of all the selected kernels together.
    assert imported(report, *base, "--kernel-id", after(words, "--kernel-id")) == chosen[:2]


def test_a_plan_from_a_trace_selects_the_kernel_in_the_same_programs_report(capsys):
    words, _ = planned(capsys, corpus_path("nsys-runs/b200-cublaslt.sqlite"))
    filters = words[words.index("--kernel-name-base") :][:4]
    assert len(imported(corpus_path("ncu-rep/b200-2025.2-cublaslt-*"), *filters)) == 1
    assert imported(corpus_path("ncu-rep/*pytorch-basic*"), *filters) == []


@pytest.mark.parametrize("path", corpus_files("torch/h100-qwen*", "nsys-runs/*2gpu-before*"))
def test_the_pattern_covers_most_of_a_real_trace_and_none_of_nccl(path):
    ds = opened(path)
    plan, times = plan_of(Table(ds)), Counter()
    for name, time in zip(ds["demangled"].values, ds["value"].sel(metric=TIME).values, strict=True):
        times[name] += time
    chosen = [name for name in times if re.search(plan.pattern, name)]
    assert not any("nccl" in name for name in chosen)
    assert 100 * sum(map(times.get, chosen)) / times.total() == pytest.approx(plan.kernels.sum())
    assert plan.launches < ds.sizes["kernel"] / 10


def test_a_trace_of_another_makers_gpu_is_refused(capsys):
    assert main(["plan", "--from", str(corpus_path("torch/mi250*"))]) == 2
    assert "Nsight Compute cannot profile" in capsys.readouterr().err


@pytest.fixture
def pair(tmp_path):
    """A trace whose `aten::mm` has 80 % of the time, and counters for that kernel alone."""
    trace = CASES / "emit-nvtx-before.sqlite"
    ds = opened(trace)
    name = ds["demangled"].values[ds["operator"].values == "aten::mm"][0]
    (counters := tmp_path / "counters.csv").write_text(COUNTERS.format(name=name))
    return str(trace), str(counters)


def test_summary_joins(pair, capsys):
    trace, counters = pair
    assert main(["summary", trace, "--counters", counters, "--by", "all", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    (row,) = found["operators"]
    assert (row["duration_ns"], row["sm"], row["sm_coverage"]) == pytest.approx((1.5e6, 91, 0.8))
    assert found["time_with_counters_pct"] == pytest.approx(80)
    assert main(["summary", trace, "--counters", counters, "--by", "all"]) == 0
    assert re.search(r"SM \(for 80.0 % of its time\) +≤91.0 %", capsys.readouterr().out)


def test_report_joins_and_never_replaces_the_counters(pair, tmp_path, capsys):
    trace, counters = pair
    assert main(["report", trace, "--counters", counters, "-o", counters]) == 2
    assert "is an input" in capsys.readouterr().err
    assert main(["report", trace, "--counters", counters, "-o", str(tmp_path / "a.html")]) == 0
    assert "80.0 % of the time has counters" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore::gpuperf_widgets.ProfileWarning")
def test_labs_notebook_joins(pair, tmp_path):
    trace, counters = pair
    args = argparse.Namespace(files=[trace], counters=counters, rows=None, decimal=None)
    (cell,) = json.loads(lab.write_notebook(args, tmp_path).read_text("utf-8"))["cells"]
    exec(cell["source"].removesuffix("gw.explore(ds)"), names := {})
    assert names["ds"].attrs["counters_source"] == "counters.csv"
