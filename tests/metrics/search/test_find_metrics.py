"""`find_metrics`, on a small profile and on real ones."""

import csv
import io
import subprocess

import pytest
import xarray as xr

import gpuperf_widgets as gw
from gpuperf_widgets.schema import Notes
from tests.support import ACTIVE, ELAPSED, corpus_files, corpus_path, ncu, opened, profile, real

CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"
STORE_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"
SM, OCCUPANCY = f"sm__throughput{ELAPSED}", f"sm__warps_active{ACTIVE}"
SCOREBOARD = "smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio"
NAMES = [
    STORE_CONFLICTS,
    CONFLICTS,
    "sm__throughput.max.pct_of_peak_sustained_elapsed",
    SM,
    OCCUPANCY,
    SCOREBOARD,
    f"sm__memory_throughput{ELAPSED}",
    f"sm__pipe_fp64_cycles_active{ACTIVE}",
    "l1tex__t_sector_hit_rate.pct",
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
    "device__attribute_max_registers_per_thread",
    "launch__occupancy_limit_registers",
    "launch__registers_per_thread",
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "gpu__time_duration.sum",
    "my <b>own</b> column",
]
TEXTS = Notes({"launch__func_cache_config": "CachePreferNone", f"breakdown:{SM}": "a,b"})


@pytest.fixture(scope="module")
def ds():
    return profile(dict.fromkeys(NAMES, 1), text=TEXTS)


def names(ds, text):
    return gw.find_metrics(ds, text)["name"].tolist()


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("bank conflicts", CONFLICTS),
        ("Bank conflict of shared stores", STORE_CONFLICTS),
        ("how many registers?", "launch__registers_per_thread"),
        ("bytes written to VRAM", "dram__bytes_write.sum"),
        ("double precision", f"sm__pipe_fp64_cycles_active{ACTIVE}"),
        ("time", "gpu__time_duration.sum"),
        ("ank_conflicts_pipe_lsu_mem_shared_o", STORE_CONFLICTS),
        ("throughput.max", "sm__throughput.max.pct_of_peak_sustained_elapsed"),
        ("scoreb", SCOREBOARD),
        ("Achieved Occupancy", OCCUPANCY),
        ("Compute (SM) Throughput", SM),
        ("Mem Pipes Busy", f"sm__memory_throughput{ELAPSED}"),
        ("Block Limit Registers", "launch__occupancy_limit_registers"),
        ("Stall Long Scoreboard", SCOREBOARD),
        ("Function Cache Configuration", "launch__func_cache_config"),
        ("sm", SM),
        (f"    {STORE_CONFLICTS}     %    1,024", STORE_CONFLICTS),
        ("sm__thruput", SM),
        ("ocupancy", OCCUPANCY),
        ("bnak conflcits", CONFLICTS),
        ("kernel time", "gpu__time_duration.sum"),
        ("are there any local loads?", "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"),
        ("<b>own", "my <b>own</b> column"),
    ],
)
def test_the_best_match(ds, text, best):
    assert names(ds, text)[0] == best


@pytest.mark.parametrize(
    "text", ["L2 hit rate", "TLB hit rate", "power", "fp16", "tensor", "flops", "(*", "x" * 10**6]
)
def test_what_the_profile_lacks_is_not_answered_with_something_else(ds, text):
    found = gw.find_metrics(ds, text)
    assert found.empty
    assert found.columns.tolist() == ["name", "unit", "description"]


def test_a_part_of_a_name_finds_only_the_names_that_have_it(ds):
    assert names(ds, "dram__bytes_") == ["dram__bytes_read.sum", "dram__bytes_write.sum"]


def test_blank_text_lists_all_that_metric_gives(ds):
    found = names(ds, " ")
    assert sorted(found) == sorted([*NAMES, "launch__func_cache_config", "dram_bytes"])
    assert [gw.metric(ds, name).size for name in found] == [1] * len(found)


def test_a_whole_name_that_can_be_derived_comes_first(ds):
    best = gw.find_metrics(ds, "dram__bytes_read.sum.per_second").iloc[0]
    assert best[["name", "unit"]].tolist() == ["dram__bytes_read.sum.per_second", "byte/s"]


def test_rollups_and_single_rows_are_searched_and_left_unchanged(ds):
    before = ds.copy(deep=True)
    for other in (gw.rollup(ds), ds.isel(kernel=0), ds):
        assert names(other, "bank conflicts") == [CONFLICTS, STORE_CONFLICTS]
    xr.testing.assert_identical(ds, before)
    assert names(ds.isel(metric=[]), "bank") == []


def test_own_metrics_are_found_by_name_and_by_formula(ds):
    own = gw.define(ds, read_share="dram_read_bytes / dram_bytes", useful_work=5)
    for profile_with_them in (own, gw.rollup(own)):
        best = gw.find_metrics(profile_with_them, "read shaer").iloc[0]
        assert best["name"] == "read_share"
        assert best["description"] == "Your own metric: dram_read_bytes / dram_bytes."
        assert "read_share" in names(profile_with_them, "dram")
        listed = names(profile_with_them, "")
        assert set(listed[:2]) == {"read_share", "useful_work"}
        assert not [name for name in listed if ":" in name]
    with pytest.raises(gw.MissingMetric, match=r"Near matches: read_share\."):
        gw.metric(own, "read_shaer")


def test_wrong_arguments(ds):
    with pytest.raises(TypeError, match="one string"):
        gw.find_metrics(ds, ["bank", "conflicts"])
    with pytest.raises(TypeError, match="open_profile"):
        gw.find_metrics("a.ncu-rep", "bank")


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("bandwidth", "dram__bytes.sum.per_second"),
        ("threads per block", "launch__block_size"),
        ("shared memory usage", "launch__shared_mem_per_block"),
        ("register spills", "sass__inst_executed_local_loads"),
        ("gld_efficiency", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio"),
    ],
)
def test_everyday_names(text, best):
    assert names(real("ncu-rep/h100pcie-*"), text)[0] == best


def test_sectors_per_request_is_offered_where_its_terms_are():
    loads = "l1tex__t_{}_pipe_lsu_mem_global_op_ld.sum".format
    rate = "lts__t_sectors_requested.sum.per_second"
    ds = profile({loads("sectors"): 96, loads("requests"): 8, rate: 1})
    assert names(ds, "sectors per second") == [rate]
    (found,) = names(ds, "sectors per request")
    assert gw.metric(ds, found).values.tolist() == [12]


def test_pascal_answers_to_todays_words():
    ds = real("ncu-rep/gtx1070ti-*")
    assert names(ds, "achieved occupancy")[0] == "sm__active_warps_avg_per_active_cycle_pct"


@pytest.mark.parametrize("path", corpus_files("ncu-rep/rtx5090-*", "nsys/a4000-*"))
def test_every_name_finds_itself_first(path):
    ds = opened(path)
    some = ds["metric"].values[:: 1 + ds.sizes["metric"] // 100].tolist()
    assert [names(ds, name)[0] for name in some] == some


@pytest.mark.parametrize("report", ["h100pcie-*", "rtx3080-*", "rtx5070ti-*"])
def test_the_labels_that_ncu_prints_find_their_metrics(report):
    path = corpus_path(f"ncu-rep/{report}")

    def printed(form):
        command = [ncu(), "--import", path, "--csv", "-c", "1", "--print-metric-name", form]
        rows = csv.DictReader(io.StringIO(subprocess.check_output(command, text=True)))
        return [row["Metric Name"] for row in rows if row["Metric Name"]]

    ds, pairs = opened(path), set(zip(printed("label"), printed("name"), strict=True))
    pairs = {(label, name) for label, name in pairs if name in ds["metric"].values}
    assert len(pairs) > 40
    # "Memory Throughput" stands for two metrics.
    assert [(label, name) for label, name in pairs if name not in names(ds, label)[:2]] == []
