"""What `MissingMetric` says of a misspelt name, and of one that was not collected."""

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.metrics.search.spelling import respelt
from tests.support import ELAPSED, corpus_files, opened, profile

SM, READ, HIT_RATE = (
    f"sm__throughput{ELAPSED}",
    "dram__bytes_read.sum",
    "lts__t_sector_hit_rate.pct",
)
REGISTERS = "launch__registers_per_thread"


def error_for(name):
    with pytest.raises(gw.MissingMetric, match=r"test\.ncu-rep has no") as caught:
        gw.metric(profile(dict.fromkeys([SM, READ, HIT_RATE, REGISTERS], 1)), name)
    return caught.value


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("sm__thruput", SM),
        (f"sm__thruput{ELAPSED}", SM),
        ("sm__throughput", SM),
        ("sm__throughput.avg", SM),
        ("sm__throughput.pct_of_peak_sustained_elapsed", SM),
        (SM.upper(), SM),
        ("dram__bytes_raed.sum", READ),
        ("dram_bytes_read.sum", READ),
        ("dram__read_bytes.sum", READ),
        ("dram__byte_read.sum", READ),
        ("dram__bytes_read.summ", READ),
        ("dram__bytes_read.pct", READ),
        ("lts__t_sector_hit_rate.sum", HIT_RATE),
        ("launch__regsiters_per_thread", REGISTERS),
        ("launch__registers_per_thread.sum", REGISTERS),
        ("L2 Hit Rate", HIT_RATE),
        ("registers", REGISTERS),
    ],
)
def test_a_misspelt_name_gets_near_matches_and_no_command(name, near):
    error = error_for(name)
    assert f"Near matches: {near}" in str(error)
    assert not error.command
    assert "ncu " not in str(error)


@pytest.mark.parametrize(
    "name", ["dram__bytes_write.sum", "dram__bytes_read.max", "l1tex__t_sector_hit_rate.pct"]
)
def test_a_right_name_that_was_not_collected_gets_its_command(name):
    error = error_for(name)
    assert error.advice == "Collect it with:"
    assert f"--metrics {name} " in error.command


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("lts__t_sectros_op_atom.sum", "lts__t_sectors_op_atom.sum"),
        (
            "l1text_bytes_pipe_lsu_mem_global_op_ld.sum",
            "l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum",
        ),
        ("smsp__inst_executed.total", "smsp__inst_executed.sum"),
    ],
)
def test_a_misspelling_of_what_was_not_collected_gets_the_right_command(name, meant):
    error = error_for(name)
    assert f"Did you mean {meant}?" in str(error)
    assert f"--metrics {meant} " in error.command


def test_a_slip_that_makes_another_real_word_gets_the_name_it_nearly_is():
    ds = profile({READ: 1, "lts__t_sectors_aperture_device_op_red.sum": 1})
    with pytest.raises(gw.MissingMetric, match=f"Near matches: {READ}"):
        gw.metric(ds, "dram__bytes_red.sum")


def test_a_mistyped_short_key():
    assert "Did you mean occupancy?" in str(error_for("ocupancy"))


def test_a_name_that_cannot_be_judged_gets_its_command_with_a_doubt():
    error = error_for("lts__t_sectors_op_membar.sum")
    assert "--query-metrics" in error.advice
    assert "--metrics lts__t_sectors_op_membar.sum " in error.command


@pytest.mark.parametrize("name", ["", "a; rm -r b__c", "x__" * 10**4], ids=len)
def test_text_that_is_no_name_gets_no_command(name):
    assert not error_for(name).command


def test_no_name_that_ncu_lists_is_taken_for_a_misspelling(nvidias_metrics):
    assert [name for name in nvidias_metrics if respelt(name, [SM, READ])] == []


@pytest.mark.parametrize("path", corpus_files("ncu-rep/rtx5090-*", "ncu-rep/*pascal*"))
def test_no_recorded_name_is_taken_for_a_misspelling(path):
    assert [name for name in opened(path)["metric"].values if respelt(name, [SM, READ])] == []
