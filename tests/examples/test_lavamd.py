"""The derivations in the forum thread follow from its figures."""

import pytest

import gpuperf_widgets as gw
from tests.support import ACTIVE, ELAPSED


def figure(name):
    return gw.metric(gw.example("lavamd"), name).item()


def test_ipc_is_per_active_cycle():
    assert figure("smsp__inst_executed.avg.per_cycle_active") == pytest.approx(0.020181, abs=5e-7)


def test_the_tail():
    assert figure("sm__cycles_active" + ELAPSED) == pytest.approx(88.2, abs=0.05)


def test_four_sub_partitions_share_the_fp64_pipe():
    pipe = figure("smsp__inst_executed_pipe_fp64" + ACTIVE)
    assert 4 * pipe == pytest.approx(86.5, abs=0.05)
    assert figure("sm__throughput" + ACTIVE) == pytest.approx(86.5, abs=0.05)


def test_l1_is_the_memory_figure_once_both_are_over_elapsed_cycles():
    assert figure("l1tex") == pytest.approx(figure("memory"), abs=0.005)


def test_waves_and_occupancy_follow_from_the_launch():
    blocks = figure("launch__occupancy_limit_registers")
    sms = figure("device__attribute_multiprocessor_count")
    assert figure("launch__grid_size") / (blocks * sms) == pytest.approx(1.47, abs=0.005)
    slots = figure("device__attribute_max_threads_per_multiprocessor")
    assert 100 * blocks * figure("launch__block_size") / slots == pytest.approx(83.33, abs=0.005)


def test_the_clock_is_the_cards_base_clock():
    assert figure("sm__cycles_elapsed.avg.per_second") == pytest.approx(1.44e9, rel=1e-3)


def test_it_is_credited_and_nothing_is_made_up():
    ds = gw.example("lavamd")
    assert "169513" in ds.attrs["origin"]
    assert "169513" in ds["source"].item()
    assert not ds["simulated"].item()
    for name in ("tensor", "l2_hit_rate", "dram_read_bytes"):
        with pytest.raises(gw.MissingMetric):
            gw.metric(ds, name)
    with pytest.raises(gw.MissingMetric):
        gw.counters(ds, 0)
