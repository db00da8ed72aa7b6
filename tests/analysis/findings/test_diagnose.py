"""`diagnose` as a whole, on published and real profiles."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpuperf_widgets as gw
from gpuperf_widgets.analysis import findings
from tests.support import ELAPSED, corpus_files, corpus_path, ncu_sample, opened, profile, real

TOPICS = {"speed_of_light", "warp_stalls", "l1tex_paths", "occupancy", "timeline", "trust"}
TOPICS |= {"operators", "time_breakdown"}
DOCUMENTED = set(
    re.findall(
        r"^\| `(\w+)` \|",
        (Path(__file__).parents[3] / "docs/reference/findings.md").read_text(),
        re.M,
    )
)


def test_lavamd():
    found = gw.diagnose(gw.example("lavamd"))
    assert found["code"].tolist() == ["fp64_bound", "tail_effect"]
    assert "86 % of active cycles" in found["summary"][0]
    assert not found["advice"].str.contains("tex", case=False).any()
    assert found["time_at_stake"][0] == pytest.approx(0.7627 * 62.08e6, rel=1e-3)


@pytest.mark.parametrize(
    ("sample", "codes"),
    [
        ("sobelDouble", ["fp64_bound"]),
        ("sobelFloat", ["issue_bound", "uncoalesced"]),
        ("transposeCoalesced", ["bank_conflicts", "l1tex_bound"]),
        ("transposeNoBankConflicts", ["dram_bound"]),
        ("addConstDouble3", ["dram_bound", "uncoalesced"]),
        ("addConstDouble", ["dram_bound"]),
    ],
)
def test_nvidias_samples(sample, codes):
    assert gw.diagnose(ncu_sample(sample))["code"].tolist() == codes


@pytest.mark.parametrize(
    ("pattern", "name", "first"),
    [
        ("ncu-rep/t4-*", "matrix_addition2D", "uncoalesced"),
        ("ncu-rep/rtx4090-*seqalign*", "fill_matrix", "small_grid"),
        ("ncu-rep/rtx3070-2022.3*", "daxpy_kernel", "dram_bound"),
        ("ncu-rep/a10g-2023.1-nan*", "gmem_coalesce", "l1tex_bound"),
        ("ncu-rep/a100-2024.3-tensorcore*", "SquaredSumsKernel", "divergence"),
        ("ncu-rep/gtx1660s*", "trace", "failed_launch"),
        ("nsys/a100-serial*", "vectorAdd", "dram_bound"),
    ],
)
def test_real_kernels(pattern, name, first):
    found = gw.diagnose(real(pattern)).query("scope == 'row'")
    assert found["code"][found["kernel_name"] == name].iloc[0] == first


def test_the_time_spent_waiting_for_copies_matches_the_copies_that_were_traced():
    ds = gw.open_profile(corpus_path("nsys/a100-serial*"), rows="trace")
    spans = gw.counters(ds, 0)
    copying = (spans["span_end"] - spans["span_start"])[spans["span_kind"] == "copy"].sum().item()
    first = gw.diagnose(ds).query("scope == 'row'").iloc[0]
    assert first["code"] == "idle_during_copy"
    assert first["time_at_stake"] == pytest.approx(copying, rel=0.1)


@pytest.mark.parametrize(
    "path", corpus_files("ncu-rep/*", "ncu-csv/*", "ncu-text/*", "nsys/*", "gputrace/*")
)
def test_every_real_profile_gets_well_formed_findings(path):
    ds = opened(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gw.ProfileWarning)
        whole = gw.rollup(ds.isel(kernel=slice(1)) if ds["outline"].values.any() else ds)
    for rows in (ds, whole):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            found = gw.diagnose(rows)
        assert set(found["code"]) <= DOCUMENTED
        assert set(found["topic"]) <= TOPICS
        assert found["time_at_stake"].dropna().is_monotonic_decreasing
        for one in found.itertuples():
            assert (" = " if one.scope == "row" else " of ") in one.evidence, one
            assert re.fullmatch(r"[^\n]+\.", one.summary), one
            assert not re.search(r"\bnan\b|–|\binf\b", one.summary + one.evidence), one


def test_every_code_is_documented():
    source = "".join(path.read_text() for path in Path(findings.__file__).parent.glob("*.py"))
    codes = set(re.findall(r'(?:Finding\(\s*"|"(?=\w+_bound"))(\w+)"', source))
    assert len(codes) > 25
    assert codes <= DOCUMENTED
    analysis = "".join(p.read_text() for p in Path(findings.__file__).parents[1].rglob("*.py"))
    assert [code for code in DOCUMENTED if f'"{code}"' not in analysis] == []


def test_nothing_recorded_gives_an_empty_table_with_the_same_columns():
    columns = list(gw.diagnose(gw.example("lavamd")).columns)
    assert columns[:5] == ["kernel", "code", "summary", "evidence", "advice"]
    for ds in (profile({"lts__t_sectors.sum": 5}), gw.example().isel(kernel=[])):
        found = gw.diagnose(ds)
        assert found.empty
        assert list(found.columns) == columns


def test_kernels_rank_by_time_not_by_percentage():
    ds = profile({"gpu__time_duration.sum": [1e5, 1e6], f"gpu__dram_throughput{ELAPSED}": [99, 70]})
    assert gw.diagnose(ds)["kernel"].tolist() == [1, 0]


def test_a_rows_findings_do_not_depend_on_the_other_rows():
    ds = gw.example()
    before, whole = ds.copy(deep=True), gw.diagnose(ds)
    parts = (
        ds.isel(kernel=3),
        ds.sortby("kernel_name"),
        ds.where(ds["kernel"] % 4 == 0, drop=True),
        xr.concat([ds.isel(kernel=[6]), ds.isel(kernel=[0])], "kernel"),
    )
    for part in parts:
        expected = whole[whole["kernel"].isin(np.atleast_1d(part["kernel"].values))]
        found = [f.sort_values(["kernel", "code"]) for f in (gw.diagnose(part), expected)]
        pd.testing.assert_frame_equal(*(f.reset_index(drop=True) for f in found))
    xr.testing.assert_identical(ds, before)


def test_operators_are_named_by_label_and_marked_as_simulated():
    ops = gw.rollup(gw.example(), by="nvtx")
    records = json.loads(gw.diagnose(ops).to_json(orient="records"))
    assert {record["kernel"] for record in records} <= set(ops["kernel"].values)
    assert {record["simulated"] for record in records} == {True}


def test_a_bound_is_called_one():
    columns = {"gpu__time_duration.sum": [1e6, 1e6], f"lts__throughput{ELAPSED}": [90, 80]}
    (found,) = gw.diagnose(gw.rollup(profile(columns))).itertuples()
    assert "≤85 %" in found.summary
    assert "(upper bound)" in found.evidence
    assert found.quality == "approximate"
