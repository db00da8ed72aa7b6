"""`--define`, in each command that takes it."""

import csv
import gzip
import io
import json
import sys
from types import SimpleNamespace

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.cli import main
from tests.aggregation.test_join import BYTES, profiled, traced
from tests.support.own_metrics import INSTRUCTIONS, TIME, WRITE, figures, launches

OWN = ["--define", "waste = dram_bytes/needed", "--define", "needed=2*10**2"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("define")
    profiles = {
        "old": launches(),
        "new": launches(**{WRITE: [2000] * 4}),
        "trace": traced("aa"),
        "counters": profiled("a", {TIME: 2000, BYTES: 4000}),
    }
    for name, ds in profiles.items():
        gw.save(ds, folder / name)
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def csv_column(capsys, name):
    return [float(row[name]) for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]


def test_summary_shows_them_and_numbers_alone_add_up(capsys):
    assert main(["summary", "old", *OWN, "--format", "csv"]) == 0
    assert csv_column(capsys, "waste") == [1800 / 400, 8000 / 400]
    assert main(["summary", "old", *OWN]) == 0
    assert "waste" in capsys.readouterr().out


def test_they_are_defined_after_the_join(capsys):
    rate = ["--define", "rate=dram_bytes/duration", "--format", "csv"]
    assert main(["summary", "trace", "--counters", "counters", *rate]) == 0
    assert csv_column(capsys, "rate") == [4]


def test_compare_shows_them_and_gates_on_them(capsys):
    assert main(["compare", "old", "new", *OWN]) == 0
    assert "waste" in capsys.readouterr().out
    assert main(["compare", "old", "new", *OWN, "--fail-if", "waste>+5%"]) == 1
    assert main(["compare", "new", "old", *OWN, "--fail-if", "waste>+5%"]) == 0


def test_convert_keeps_the_terms_that_metrics_leaves_out():
    assert main(["convert", "old", "-o", "some", "--metrics", "waste", *OWN]) == 0
    ds = gw.open_profile("some")
    assert INSTRUCTIONS not in ds.metric
    assert figures(gw.rollup(ds), "waste") == [9800 / 800]


def test_the_report_shows_them(monkeypatch):
    contents, compress = [], gzip.compress
    monkeypatch.setattr(
        gzip, "compress", lambda *a, **k: contents.append(a[0]) or compress(*a, **k)
    )
    assert main(["report", "old", "-o", "page.html", *OWN]) == 0
    assert any(b"waste" in content for content in contents)


def test_labs_notebook_defines_them(folder, monkeypatch):
    monkeypatch.setattr("gpuperf_widgets.cli.lab.find_spec", lambda name: True)
    no_server = SimpleNamespace(serve=lambda *args, **options: None)
    monkeypatch.setitem(sys.modules, "gpuperf_widgets.cli.lab_server", no_server)
    monkeypatch.setattr(gw, "explore", lambda ds: None)
    assert main(["lab", "old", *OWN]) == 0
    (cell,) = json.loads((folder / "explore-old.ipynb").read_text())["cells"]
    exec(cell["source"], names := {})
    assert figures(gw.rollup(names["ds"]), "waste") == [9800 / 800]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["x"], "takes NAME=FORMULA"),
        (["x=1", "--define", "x=2"], "has it twice"),
        (["x=duration^2"], "x = duration^2\n                ^"),
        (["flops=1"], "is taken"),
    ],
)
def test_a_bad_definition_is_reported_before_any_file_is_read(capsys, options, words):
    assert main(["summary", "absent", "--define", *options]) == 2
    assert words in capsys.readouterr().err
