"""A slow step shows a bar in a terminal or a notebook, and nothing in a log."""

import io
import sys

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets import progress
from tests.aggregation.test_join import profiled, traced
from tests.support.report_writer import report, sampled


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Reading and rolling up, with every step counted as slow."""
    files = [
        report(sampled("a"), sampled("b")).at(tmp_path / "r.ncu-rep"),
        report(sampled("a", 20.0)).at(tmp_path / "s.ncu-rep"),
    ]
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    return lambda **options: gw.rollup(gw.open_profile(files, **options), by="kernel_name")


def on_terminal(work, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    work()
    out, err = capsys.readouterr()
    assert out == ""
    return err


def test_a_terminal_shows_each_slow_step(work, capsys, monkeypatch):
    shown = on_terminal(work, capsys, monkeypatch)
    for bar in ("r.ncu-rep:", "profiles:  50%", "rollup:  50%", "samples:  33%"):
        assert bar in shown


def test_a_report_has_one_bar_for_its_operators_and_launches(work, tmp_path, capsys, monkeypatch):
    ds = gw.example().isel(kernel=[9, 10]).assign_coords(nvtx=("kernel", ["step", "step"]))
    shown = on_terminal(lambda: gw.report(ds, tmp_path / "r.html"), capsys, monkeypatch)
    assert "report:  33%" in shown


def test_a_quick_step_shows_nothing(work, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e9)
    assert on_terminal(work, capsys, monkeypatch) == ""


def test_a_chunked_rollup_has_one_bar_for_all_its_chunks(work, capsys, monkeypatch):
    pytest.importorskip("dask")
    shown = on_terminal(lambda: work(chunks=2), capsys, monkeypatch)
    assert "chunks:" in shown
    assert "samples:" not in shown


def test_a_log_gets_no_bar(work, capsys):
    work()
    assert capsys.readouterr() == ("", "")


def test_a_notebook_gets_its_bar_where_it_is_not_painted_red(work, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdout", cell := Cell())
    work()
    assert "samples:" in cell.getvalue()
    assert capsys.readouterr().err == ""


def test_a_join_shows_its_steps_and_its_matching(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    shown = on_terminal(lambda: gw.join(traced("ab"), profiled("ab")), capsys, monkeypatch)
    assert "join:  25%" in shown
    assert "matching:  50%" in shown


def test_findings_show_a_bar_because_locating_them_takes_long(capsys, monkeypatch):
    ds = gw.example("lavamd").isel(kernel=[0, 0]).assign_coords(kernel=[0, 1])
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert "findings:  50%" in on_terminal(lambda: gw.diagnose(ds), capsys, monkeypatch)
