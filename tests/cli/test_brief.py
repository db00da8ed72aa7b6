import contextlib
import csv
import io
import json
import re
import shlex
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.brief import document
from gpuperf_widgets.analysis.verdict.record import Certainty, State
from gpuperf_widgets.cli import main
from gpuperf_widgets.schema import join_path
from tests.support import ELAPSED, corpus_files, corpus_path, ncu_sample_path, opened, profile
from tests.support.markdown import AWKWARD_NAMES, kinds, texts

TIME = "gpu__time_duration.sum"
EXAMPLE = "example:transformer_block"


def printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(["brief", *map(str, words)]) == 0
    return out.getvalue()


def as_json(*words):
    return json.loads(printed(*words, "--format", "json"), parse_constant=pytest.fail)


def write_csv(path, times):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([at, name, time] for at, (name, time) in enumerate(times.items()))
        header = [["ID", "Kernel Name", TIME], ["", "", "ns"]]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([*header, *rows])
    return path


def saved(path, times, **rows):
    busy = [90.0] * len(times)
    gw.save(profile({TIME: times, f"gpu__dram_throughput{ELAPSED}": busy}, **rows), path)
    return path


@pytest.fixture(scope="module")
def example():
    return as_json(EXAMPLE, "--baseline", "example:lavamd", "--by", "kernel_name")


def keys_in(part, path=""):
    if isinstance(part, list):
        return set().union(*(keys_in(item, path) for item in part))
    if not isinstance(part, dict) or path.endswith(("quality", "coverage")):
        return set()
    below = (keys_in(item, f"{path}.{key}") for key, item in part.items())
    return {f"{path[1:]}: {' '.join(part)}"}.union(*below)


def test_the_keys_of_version_1(example):
    assert example["version"] == 1
    assert keys_in(example) >= {
        ": version profile warnings baseline wall_time findings rows collect left_out",
        "profile: source tools gpus simulated launches time_ns covered_pct summary",
        "baseline: source simulated speedup time_ns summary pairs unpaired",
        "baseline.unpaired: name side time_ns",
        "rows: name launches time_ns share_pct flops_per_second bytes_per_second pct_of_roof "
        "limiter pct_of_peak quality coverage details",
        "rows.details: verdict kernels evidence stalls occupancy hot_lines findings not_measured "
        "notes",
        "rows.details.verdict: state certainty unit part summary",
        "rows.details.evidence: name value unit quality coverage",
        "rows.details.stalls: reason share_pct cycles quality",
        "rows.details.findings: code summary evidence advice location time_at_stake_ns quality",
        "left_out: rows share_pct details findings pairs unpaired warnings texts",
    }


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "brief.md").read_text("utf-8")
    parts = [part for part in vars(document).values() if is_dataclass(part)]
    keys = {one.name for part in parts for one in fields(part) if not one.metadata}
    assert keys | {*document.Gap, *State, *Certainty} <= set(re.findall(r"`(\w+)`", manual))


def test_simulated_data_is_labelled(example):
    assert example["profile"]["simulated"] is True
    assert "SIMULATED" in printed(EXAMPLE).splitlines()[0]


def assert_agrees(found, ds):
    """Check a brief against the public functions."""
    table = gw.summary(ds)
    assert len(found["rows"]) + found["left_out"]["rows"] == len(table)
    for row, line in zip(found["rows"], table.to_dict("records"), strict=False):
        assert (row["launches"], row["limiter"]) == (line["launches"], line["limiter"])
        names = {"time": "time_ns", "share": "share_pct"}
        for name in (*names, "flops_per_second", "bytes_per_second", "pct_of_roof", "pct_of_peak"):
            value = row[names.get(name, name)]
            expected = pytest.approx(line[name], rel=1e-5, nan_ok=True)
            assert (float("nan") if value is None else value) == expected
        if row["details"]:
            first = [finding["summary"] for finding in row["details"]["findings"][:1]]
            assert "".join(first) == line["finding"]


def test_it_agrees_with_the_analyses():
    found, ds = as_json(EXAMPLE), gw.example()
    assert_agrees(found, ds)
    rolled, row = gw.rollup(ds, "kernel_name"), found["rows"][0]
    one = rolled.sel(kernel=[gw.summary(ds).index[0]])
    shares = gw.warp_stalls(one).share.squeeze().to_series().drop(["selected", "not_selected"])
    stall, occupancy = row["details"]["stalls"][0], row["details"]["occupancy"]
    assert (stall["reason"], stall["share_pct"]) == (
        shares.idxmax(),
        pytest.approx(shares.max(), 1e-5),
    )
    assert occupancy["achieved_pct"] == pytest.approx(gw.occupancy(one).achieved.item(), 1e-5)


@pytest.mark.filterwarnings("ignore::gpuperf_widgets.ProfileWarning")
@pytest.mark.parametrize(
    "path",
    corpus_files(
        *("ncu-rep/h800*", "ncu-rep/gtx1070*", "ncu-rep/rtx2070s*", "ncu-source/rtx5070*"),
        *("ncu-text/cc86-metrics*", "nsys/a100-launch*", "torch/h100-bert*", "gputrace/*-markers"),
    ),
)
def test_real_profiles(path):
    found = as_json(path)
    assert_agrees(found, opened(path))
    assert "corpus" not in json.dumps(found)
    if found["collect"].startswith("gpuperf plan --panels"):
        assert main(shlex.split(found["collect"])[1:]) == 0


def test_a_joined_trace_has_its_wall_time_and_marks_what_it_borrowed():
    trace, counters = corpus_path("nsys-runs/b200*"), corpus_path("ncu-rep/b200*")
    found = as_json(trace, "--counters", counters)
    time = gw.time_breakdown(opened(trace))
    idle = 100 * (time["time"].sel(activity="idle") / time["window"]).item()
    assert found["wall_time"]["share_pct"]["idle"] == pytest.approx(idle, 1e-5)
    assert found["rows"][0]["quality"]["pct_of_peak"] == "approximate"
    assert found["profile"]["covered_pct"] == 100


def test_hot_lines_have_no_folder_and_text_only_if_asked_for():
    path = ncu_sample_path("transposeCoalesced")
    expected = gw.hotspots(opened(path), 0).head(3)
    lines = as_json(path, "--source")["rows"][0]["details"]["hot_lines"]
    assert [line["location"] for line in lines] == [
        f"sharedBankConflicts.cu:{number}" for number in expected["line"]
    ]
    assert [line["share_pct"] for line in lines] == pytest.approx(list(expected["share"]), 1e-5)
    assert [line["stall"] for line in lines] == list(expected["stall"])
    assert lines[0]["text"] == expected["text"][0].strip()
    for form in ("markdown", "json"):
        page = printed(path, "--format", form)
        assert lines[0]["location"] in page
        assert "threadIdx" not in page
        assert "/sharedBankConflicts" not in page


def test_what_is_left_out_is_counted(tmp_path):
    times = {f"k{number}": number for number in range(1, 26)}
    found = as_json(path := write_csv(tmp_path / "p.csv", times))
    assert [row["name"] for row in found["rows"]] == [f"k{n}" for n in range(25, 15, -1)]
    assert found["left_out"]["share_pct"] == pytest.approx(100 * 120 / 325, 1e-5)
    assert "Left out: 15 more rows with 36.9 % of the time; the details of 5" in printed(path)


def test_nested_markers_count_once_in_what_is_left_out(tmp_path):
    names, outline = list("abcdefghijkl"), ["0", *(f"0/{at}" for at in range(10)), "1"]
    rows = {"kernel_name": names, "kind": "range", "outline": outline}
    found = as_json(saved(tmp_path / "p.gpuperf", [99.0, *[9.0] * 10, 1.0], **rows))
    assert (found["left_out"]["rows"], found["left_out"]["share_pct"]) == (2, 1)
    assert "inside others" in found["warnings"][0]


def test_findings_that_are_left_out_are_counted(tmp_path):
    left_out = as_json(saved(tmp_path / "p.gpuperf", [1e6] * 12))["left_out"]
    assert (left_out["rows"], left_out["details"], left_out["findings"]) == (2, 5, 5)


@pytest.mark.parametrize("form", ["markdown", "json"])
@pytest.mark.parametrize("letter", ["x", "`", "😀", "\U000e0001", "_ "])
def test_it_fits_however_long_the_names(tmp_path, form, letter):
    def write(name, first):
        names = [f"{at}{letter * 3000}{at}" for at in range(first, first + 30)]
        rows = {"kernel_name": names, "label": names, "gpu": names, "source": names}
        return saved(tmp_path / name, [1e6] * 30, **rows)

    words = write("a.gpuperf", 0), "--baseline", write("b.gpuperf", 10), "--format", form
    page = printed(*words, "--by", "kernel_name")
    assert len(page.encode()) < 16_000
    if form == "json":
        found = json.loads(page)
        assert len(found["rows"]) + found["left_out"]["rows"] == 30
        assert found["left_out"]["texts"]
    else:
        assert re.search(r"Left out: \d+ more rows .* long texts", page)


def test_a_baseline(tmp_path):
    before = write_csv(tmp_path / "a.csv", {"a": 300, "gone": 7, "b": 100})
    after = write_csv(tmp_path / "b.csv", {"a": 100, "b": 100})
    baseline = as_json(after, "--baseline", before)["baseline"]
    assert (baseline["speedup"], baseline["time_ns"]) == (2, [407, 200])
    assert [(pair["name"], pair["speedup"]) for pair in baseline["pairs"]] == [("a", 3), ("b", 1)]
    assert baseline["unpaired"] == [{"name": "gone", "side": "before", "time_ns": 7}]
    assert "2.00× faster" in printed(after, "--baseline", before)


def test_what_was_not_measured_comes_with_a_command(tmp_path):
    found = as_json(write_csv(tmp_path / "p.csv", {"a": 1}))
    assert {"SM", "DRAM", "stalls", "hot_lines"} <= set(found["rows"][0]["details"]["not_measured"])
    assert main(shlex.split(found["collect"])[1:]) == 0


def test_a_command_in_the_advice_is_one_span_and_ends_it():
    page = printed(corpus_path("ncu-source/rtx2070-2021*"))
    commands = [span for span in texts(page, "codespan") if "your_program" in span]
    assert set(commands) == {"ncu --nvtx --section SpeedOfLight -o profile ./your_program"}
    assert page.count("your_program`\n") == len(commands)
    assert "no stall sample was taken" in page
    assert "hotspots" not in page  # recording them again would not help


def test_a_launch_shorter_than_a_sample_says_whose_figures_it_has():
    rows = as_json(corpus_path("nsys/rtx3090-gemm.schema3.7*"))["rows"]
    long, short = (row["details"] for row in rows[:2])
    assert (long["notes"], "occupancy" in long["not_measured"]) == ([], False)
    assert ("neighbours" in short["notes"][0], "occupancy" in short["not_measured"]) == (True, True)
    assert max(figure["value"] for figure in short["evidence"]) < 10  # as its verdict says


def test_a_kernel_that_both_sides_ran_is_unpaired_outside_the_ranges(tmp_path):
    before = saved(tmp_path / "a.gpuperf", [5.0] * 3, kernel_name="k", nvtx=["a", "b", ""])
    after = saved(tmp_path / "b.gpuperf", [5.0] * 2, kernel_name="k", nvtx=["a", "b"])
    assert "only before (outside the paired ranges)" in printed(after, "--baseline", before)


@pytest.mark.parametrize("form", ["markdown", "json"])
def test_no_folder_shows_in_a_name_or_a_warning(tmp_path, capsys, form):
    top = tmp_path / "secret-top"
    write_csv(top / "secret-a" / "p.csv", {"a": 1, "b": "n/a"})
    write_csv(top / "secret-b" / "p.csv", {"a": 2})
    (top / "secret-a" / "notes.md").write_text("hello")
    ranges = [join_path(["step", f"/home/secret/{'secret' * 30}/model.py"])]
    baseline = saved(tmp_path / "b.gpuperf", [5.0], nvtx=ranges)
    page = printed(top, "--baseline", baseline, "--by", "nvtx", "--format", form)
    assert "notes.md" in page
    assert "model.py" in page
    assert "secret" not in page + capsys.readouterr().err
    assert "secret-a" in printed(top, "--paths", "--format", form)


def test_names_stay_text(tmp_path):
    names = list(AWKWARD_NAMES)
    path = saved(tmp_path / "p.gpuperf", [1e6] * len(names), kernel_name=names, label=names)
    page = printed(path, "--baseline", path, "--paths")
    assert set(names) <= {cell.replace("\\|", "|") for cell in texts(page, "table_cell")}
    assert not kinds(page) & {"link", "image", "inline_html", "block_html", "emphasis"}


def test_a_metric_that_is_asked_for():
    (row,) = as_json("example:lavamd", "--metrics", "ipc", "--define", "twice=2*ipc")["rows"]
    expected = gw.metric(gw.example("lavamd"), "ipc").item()
    values = [figure["value"] for figure in row["details"]["evidence"][-2:]]
    assert values == pytest.approx([expected, 2 * expected], 1e-5)
    assert main(["brief", "example:lavamd", "--metrics", "nothing__here.sum"]) == 2
