"""`gpuperf metrics`."""

import json

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.cli import main
from tests.support import profile

HOSTILE = "=bank\x1b[2J"


@pytest.fixture
def path(tmp_path):
    names = ["l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "dram__bytes_read.sum", HOSTILE]
    names += [f"device__attribute_thing_{number}" for number in range(30)]
    gw.save(profile(dict.fromkeys(names, 1)), tmp_path / "a.gpuperf")
    return str(tmp_path / "a.gpuperf")


def test_words_need_no_quotes(path, capsys):
    assert main(["metrics", path, "bytes", "read"]) == 0
    assert capsys.readouterr().out == (
        "dram__bytes_read.sum  [byte]\n    Bytes read from DRAM. Total of all channels.\n"
    )


def test_words_can_follow_an_option(path, capsys):
    assert main(["metrics", path, "--top", "1", "bytes", "read"]) == 0
    assert capsys.readouterr().out.startswith("dram__bytes_read.sum")


def test_a_long_table_says_what_it_left_out(path, capsys):
    main(["metrics", path, "thing"])
    out = capsys.readouterr().out
    assert (out.count("device__"), out.splitlines()[-1][:17]) == (20, "20 of 30 metrics.")
    main(["metrics", path])
    assert capsys.readouterr().out.count("device__") == 30


def test_json_and_csv_have_every_match_unless_told(path, capsys):
    main(["metrics", path, "thing", "--format", "json"])
    found = json.loads(capsys.readouterr().out)
    assert (len(found), list(found[0])) == (30, ["name", "unit", "description"])
    main(["metrics", path, "thing", "--format", "csv", "--top", "3"])
    assert len(capsys.readouterr().out.splitlines()) == 4


def test_a_name_stays_text(path, capsys):
    main(["metrics", path, "bank"])
    assert "=bank\\x1b[2J" in capsys.readouterr().out
    main(["metrics", path, "bank", "--format", "csv"])
    assert "\"'=bank" in capsys.readouterr().out


def test_exit_statuses(path, capsys):
    assert main(["metrics", path, "tensor"]) == 1
    assert "matches 'tensor'" in capsys.readouterr().err
    assert main(["metrics", path, "--top", "0"]) == 2
    assert main(["metrics", f"{path}.absent", "bank"]) == 2
