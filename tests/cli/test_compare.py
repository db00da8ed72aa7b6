import json
import os
import subprocess
import sys

import pytest

from gpuperf_widgets.cli import main
from tests.support import ncu_sample_path, nvidia_report
from tests.support.markdown import AWKWARD_NAMES, kinds, texts

HEADER = '"ID","Kernel Name","gpu__time_duration.sum","dram__bytes_read.sum"\n"","","ns","byte"\n'


@pytest.fixture
def files(tmp_path):
    def write(*runs):
        paths = [tmp_path / f"run{i}.csv" for i in range(len(runs))]
        for path, times in zip(paths, runs, strict=True):
            rows = (f'"{i}","{k}","{t}","{t}"\n' for i, (k, t) in enumerate(times.items()))
            path.write_text(HEADER + "".join(rows))
        return list(map(str, paths))

    return write


@pytest.mark.parametrize(
    ("after", "options", "status", "last"),
    [
        ({"a": 104, "b": 104}, [], 0, "PASS: the total is 4.0 % slower"),
        ({"a": 112, "b": 100}, [], 1, "FAIL: the total is 6.00 % slower; the limit is 5 %."),
        ({"a": 108, "b": 100}, ["--each"], 1, "FAIL: a is 8.00 % slower"),
        ({"a": 150}, [], 1, "FAIL: the paired work, launch for launch, is 50.00 % slower"),
        ({"a": 150}, ["--by", "all"], 0, "PASS"),
        ({"a": 1, "b": "n/a"}, [], 2, "CANNOT TELL: some launches have no duration"),
        ({"a": 1, "b": "n/a"}, ["--depth", "1"], 2, "CANNOT TELL"),
        ({"x": 1, "y": 1, "z": 1}, [], 2, "CANNOT TELL: nothing could be paired"),
    ],
)
def test_the_exit_status(files, capsys, after, options, status, last):
    paths = files({"a": 100, "b": 100}, after)
    assert main(["compare", *paths, "--fail-slower-than", "5%", *options]) == status
    assert capsys.readouterr().out.splitlines()[-1].startswith(last)


def test_without_a_limit_it_only_reports(files, capsys):
    assert main(["compare", *files({"a": 100, "gone\x1b": 7, "b": 9}, {"a": 300, "b": 9})]) == 0
    out = capsys.readouterr().out
    assert "Largest change: a, 3.0× slower" in out
    assert "DRAM bytes read" in out
    assert "gone\\x1b" in out


def test_json(files, capsys):
    paths = files({"a": 100, "gone": 7, "b": "n/a"}, {"a": 50, "b": 9})
    assert main(["compare", *paths, "--format", "json", "--fail-slower-than", "0%"]) == 2
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert [pair["speedup"] for pair in found["pairs"]] == [2, None]
    assert found["unpaired"] == [
        {"name": "gone", "side": "before", "launches": 1, "duration_ns": 7}
    ]
    assert found["gate"]["passed"] is None


@pytest.mark.parametrize("limit", ["0.05", "nan%", "inf%", "five%"])
def test_a_limit_must_be_a_percentage(capsys, limit):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "a", "b", "--fail-slower-than", limit])
    assert "such as 5%" in capsys.readouterr().err


def test_a_closed_pipe_does_not_turn_a_failure_into_a_pass(files):
    reader, writer = os.pipe()
    os.close(reader)
    script = "import sys; from gpuperf_widgets.cli import main; sys.exit(main())"
    words = ["compare", *files({"a": 1}, {"a": 2}), "--fail-slower-than", "5%"]
    done = subprocess.run([sys.executable, "-c", script, *words], stdout=writer, check=False)
    os.close(writer)
    assert done.returncode == 1


GROWTH = ["--fail-if", "dram_read_bytes>+5%"]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--fail-if", "dram_read_bytes>+10%"], 0),
        (GROWTH, 1),
        ([*GROWTH, "--fail-if", "duration>1ms"], 1),
        (["--fail-if", "duration>1ms", "--fail-slower-than", "1%"], 1),
        ([*GROWTH, "--fail-slower-than", "50%"], 1),
        ([*GROWTH, "--fail-if", "l2_hit_rate<50%"], 2),
        (["--fail-if", "dram_read_bytes>5%"], 2),
        (["--fail", "1%"], 1),
        (["--define", "twice=2*dram_read_bytes", "--fail-if", "twice>215"], 1),
        (["--define", "twice=2*dram_read_bytes", "--fail-if", "twice>216"], 0),
    ],
)
@pytest.mark.parametrize("form", ["table", "json", "markdown"])
def test_the_worst_gate_gives_the_status(files, options, status, form):
    paths = files({"a": 100, "b": 100}, {"a": 108, "b": 100})
    assert main(["compare", *paths, *options, "--format", form]) == status


def test_every_row_that_fails_is_named(files, capsys):
    names = [f"kernel{number}" for number in range(30)]
    paths = files(dict.fromkeys([*names, "same"], 100), dict.fromkeys(names, 110) | {"same": 100})
    assert main(["compare", *paths, *GROWTH]) == 1
    verdict, _, *rows = capsys.readouterr().out.split("\n\n")[-1].splitlines()
    assert verdict == "FAIL: dram_read_bytes>+5%: past the limit in 30 pairs."
    assert [row.split()[0] for row in rows] == names


def test_a_condition_that_a_shell_has_cut_short(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "a", "b", "--fail-if", "dram_bytes"])
    assert "Put the condition in quotes" in capsys.readouterr().err


def test_conditions_in_json(files, capsys):
    paths = files({"a": 100, "b": 0}, {"a": 102, "b": 1})
    assert main(["compare", *paths, *GROWTH, "--format", "json"]) == 1
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    checks = found["fail_if"][0]["checks"]
    assert found["passed"] is False
    assert [(c["name"], c["change_pct"], c["passed"]) for c in checks] == [
        ("a", 2, True),
        ("b", None, False),
    ]


def test_markdown_keeps_names_as_text(files, capsys):
    before = {name: 100 + at for at, name in enumerate(AWKWARD_NAMES)}
    paths = files(before, {name: 2 * time for name, time in before.items()})
    assert main(["compare", *paths, *GROWTH, "--format", "markdown"]) == 1
    page = capsys.readouterr().out
    cells = [cell.replace("\\|", "|") for cell in texts(page, "table_cell")]
    assert all(cells.count(name) == 2 for name in AWKWARD_NAMES)
    assert texts(page, "strong") == ["FAIL:"]
    plain = {"heading", "paragraph", "blank_line", "text", "codespan", "strong"}
    assert {kind for kind in kinds(page) if not kind.startswith("table")} == plain


def test_markdown_has_the_warnings(files, capsys):
    assert main(["compare", *files({"a": 1}, {"a": "n/a"}), "--format", "markdown"]) == 0
    assert "**Warning:** " in capsys.readouterr().out


def test_a_gate_on_real_reports_has_nvidias_figures(capsys):
    paths = [ncu_sample_path(name) for name in ("addConstDouble", "addConstDouble3")]
    reports = [nvidia_report(path) for path in paths]
    old, new = (report[0][0]["lts__t_sectors.sum"].value() for report in reports)
    change = 100 * (new / old - 1)
    for limit, status in ((change + 0.01, 0), (change - 0.01, 1)):
        gate = ["--fail-if", f"lts__t_sectors.sum>{limit:+}%", "--format", "json"]
        assert main(["compare", *map(str, paths), *gate]) == status
        (check,) = json.loads(capsys.readouterr().out)["fail_if"][0]["checks"]
        assert (check["before"], check["after"]) == (old, new)
