import argparse
import io
import json
import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from gpuperf_widgets.cli import lab, main
from tests.support import CASES, corpus_path

NVTX = str(CASES / "nvtx-operators.csv")


def run(capsys, *argv):
    status = main([str(word) for word in argv])
    return status, *capsys.readouterr()


def test_csv_and_json(capsys):
    _, out, _ = run(capsys, "summary", NVTX, "--by", "nvtx", "--format", "csv")
    times = pd.read_csv(io.StringIO(out), index_col=0).duration_ns.to_dict()
    assert times == {"fwd/nn::dense": 120_000, "fwd": 30_000, "(no range)": 250_000}
    _, out, _ = run(capsys, "summary", NVTX, "--depth", 1, "--format", "json")
    assert json.loads(out)["operators"][0]["duration_ns"] == 150_000


def test_the_table_leads_with_findings_and_says_simulated(capsys):
    status, out, _ = run(capsys, "summary", "example:transformer_block", "--by", "nvtx")
    assert status == 0
    assert out.index("SIMULATED") < out.index("_bound]") < out.index("Operator")


def test_a_time_that_only_one_of_two_runs_recorded_is_marked(capsys):
    _, out, _ = run(capsys, "summary", *sorted(CASES.glob("split-run-*.csv")))
    # Ten launches took 50 µs each in one run, and read 100,000 sectors each in the other.
    assert "20 launches · 500 µs (of 50 % of the launches)" in out.splitlines()[0]
    assert "≈500 µs (of 50 % of the launches)" in out
    assert "32 MB (of 50 % of the launches)" in out


def test_the_table_is_costliest_first_and_csv_is_in_launch_order(capsys):
    _, out, _ = run(capsys, "summary", NVTX, "--by", "nvtx")
    assert out.index("(no range)") < out.index("fwd/nn::dense") < out.index("fwd ")
    _, out, _ = run(capsys, "summary", NVTX, "--by", "nvtx", "--format", "csv")
    assert [line.split('"')[1] for line in out.splitlines()[1:]] == [
        "fwd/nn::dense",
        "fwd",
        "(no range)",
    ]


def test_the_table_fits_the_terminal_and_loses_no_figure(capsys, monkeypatch):
    figures = []
    for columns in (250, 160, 80):
        monkeypatch.setenv("COLUMNS", str(columns))
        _, out, _ = run(capsys, "summary", "example:transformer_block")
        table = out[out.index("Kernel  ") :]
        assert max(map(len, table.splitlines())) <= columns
        assert ("FLOP/s FP32" in table) == (columns != 160)
        figures.append(sorted(re.findall(r"[\d.]+ %", table)))
    assert figures[0] == figures[1] == figures[2] != []


def test_a_defined_metric_is_a_column_in_every_format(capsys):
    argv = ["summary", NVTX, "--by", "all", "--define", "twice=2*duration"]
    assert "800,000" in run(capsys, *argv)[1]
    (row,) = json.loads(run(capsys, *argv, "--format", "json")[1])["operators"]
    assert row["twice"] == 800_000


def test_counters_without_times_fit_a_terminal(capsys):
    _, out, _ = run(capsys, "summary", corpus_path("torch/*cupti-metrics*"))
    assert "GFLOP" in out
    assert max(map(len, out.splitlines())) <= 100


def test_a_real_report(capsys):
    report = corpus_path("ncu-rep/rtx2070s-*")
    _, out, _ = run(capsys, "summary", report, "--by", "all", "--metrics", "sm")
    assert "≈25.5 %" in out


def test_gaps_are_null_and_warnings_go_to_stderr(capsys):
    argv = [
        "summary",
        CASES / "missing-values.csv",
        "--by",
        "all",
        "--metrics",
        "sm",
        "--format",
        "json",
    ]
    _, out, err = run(capsys, *argv)
    assert json.loads(out)["operators"][0]["sm"] is None
    assert err.startswith("gpuperf: warning: missing-values.csv: collection failed")
    (row,) = json.loads(run(capsys, *argv, "--skipna")[1])["operators"]
    assert (row["sm"], row["sm_coverage"]) == (60, 0.25)


def test_names_stay_text(capsys, tmp_path):
    path = tmp_path / "odd.csv"
    path.write_text((CASES / "nvtx-operators.csv").read_text().replace('"relu"', '"=cmd\x07"'))
    assert "\"'=cmd" in run(capsys, "summary", path, "--format", "csv")[1]
    assert "\x07" not in run(capsys, "summary", path)[1]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["summary", "absent.csv"], "absent.csv: no such file"),
        (["summary", NVTX, "--by", "colour"], "cannot group by 'colour'"),
        (["summary", NVTX, "--metrics", "sm"], "has no 'sm'"),
        (["report", NVTX, "-o", "no/folder/r.html"], "does not exist"),
        (["report", NVTX, "-o", NVTX], "is an input"),
        (["lab", "absent.csv"], "no such file"),
    ],
)
def test_bad_input_is_one_line_and_status_2(capsys, monkeypatch, argv, message):
    monkeypatch.setattr("gpuperf_widgets.cli.lab.find_spec", lambda name: True)
    status, out, err = run(capsys, *argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_lab_writes_a_notebook_that_opens_the_file(tmp_path):
    path = tmp_path / "it's odd.csv"
    path.write_bytes((CASES / "nvtx-operators.csv").read_bytes())
    args = argparse.Namespace(files=[str(path)], rows=None, decimal=".", counters=None)
    first, second = (lab.write_notebook(args, tmp_path) for _ in range(2))
    assert first != second
    notebook = nbformat.read(first, 4)
    nbformat.validate(notebook)
    names = {}
    exec(notebook.cells[0].source, names)
    assert names["ds"].sizes["kernel"] == 4


def test_no_widget_library_loads_until_a_panel_is_asked_for():
    script = f"""
import sys, gpuperf_widgets as gw
from gpuperf_widgets.cli import main
main(["summary", {NVTX!r}])
assert not {{"bokeh", "ipywidgets"}} & sys.modules.keys()
gw.SpeedOfLight
assert "bokeh" in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
