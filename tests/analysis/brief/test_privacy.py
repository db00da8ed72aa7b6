import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.brief.privacy import private, private_message, without_roots
from gpuperf_widgets.schema import join_path
from tests.support import profile


def named(**rows):
    size = len(next(iter(rows.values())))
    return profile({"gpu__time_duration.sum": [1.0] * size}, **rows)


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("f<(lambda at /home/ann/src/k.cu:3:1)>", "f<(lambda at k.cu:3:1)>"),
        ("/Users/Ann Lee/my work/model.py(12): forward", "model.py(12): forward"),
        (r"C:\Users\ann\k.cu", "k.cu"),
        (r"\\server\share\k.cu", "k.cu"),
        ("~/secret/run", "run"),
        ("load file:///data/secret/x.bin", "load file:x.bin"),
        ("secret/nn/module.py(1501): call", "module.py(1501): call"),
        ("load/store", "load/store"),
        ("model/layers.0.attn", "model/layers.0.attn"),
        ("operator/(a, b)", "operator/(a, b)"),
    ],
)
def test_names_lose_their_folders_and_nothing_else(name, kept):
    ds, _ = private(named(kernel_name=[name], nvtx=[join_path(["step", name])]))
    assert ds["kernel_name"].item() == kept
    assert ds["nvtx"].item() == join_path(["step", kept])


def test_files_that_differ_only_in_their_folders_stay_apart():
    ds, files = private(named(source=["node1/p.csv", "node2/p.csv", "node1/p.csv"]))
    assert ds["source"].values.tolist() == ["p.csv", "p.csv (2)", "p.csv"]
    assert private_message("node2/p.csv is cut short.", files) == "p.csv (2) is cut short."


def test_a_rollups_keys_lose_their_folders():
    ds, _ = private(gw.rollup(named(nvtx=[join_path(["/home/ann/a.py"])]), "nvtx"))
    assert ds["kernel"].item() == "a.py"


def test_the_host_in_a_pytorch_traces_name():
    name = "gpu-07.corp_4242.1700000000123.pt.trace.json.gz"
    assert private(named(source=[name]))[1] == {name: "HOST_4242.1700000000123.pt.trace.json.gz"}
    assert "corp" not in private_message(f"{name} is read once.", {})


def test_our_own_sentences_are_left_alone():
    text = "418 GB/s, a / b, …/fwd/gemm; run: ncu --nvtx-include step/ -o profile ./your_program"
    assert without_roots(text) == private_message(text, {}) == text
