import numpy as np
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.metrics.catalog.names import Name, parse
from gpuperf_widgets.schema import Notes
from tests.support import ACTIVE, ELAPSED, profile

nan = np.nan


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("sm__x.avg.per_second", ("", "sm__x", "avg", "per_second")),
        ("pmsampling:SM_A.TriageSCG.sm__x.sum", ("pmsampling:SM_A.TriageSCG.", "sm__x", "sum", "")),
        ("l1tex__x.max_rate", ("", "l1tex__x", "", "max_rate")),
        (
            "sm__x.max.peak_sustained_elapsed.per_second",
            ("", "sm__x", "max", "peak_sustained_elapsed.per_second"),
        ),
        ("GPUTrace.WorldPipe_throughput.avg", ("GPUTrace.", "WorldPipe_throughput", "avg", "")),
        ("breakdown:sm__x.avg", ("", "breakdown:sm__x.avg", "", "")),
        ("Some Section: A Label", ("", "Some Section: A Label", "", "")),
    ],
)
def test_names_split_and_rejoin(name, parts):
    assert parse(name) == Name(*parts)
    assert str(parse(name)) == name


@pytest.mark.parametrize(
    ("suffix", "published", "digits"),
    [
        ("peak_sustained", 4, 9),
        ("peak_sustained_elapsed", 2398115.26, 0),
        ("pct_of_peak_sustained_elapsed", 33.57, 1),
        ("per_cycle_active", 1.40, 2),
        ("per_cycle_elapsed", 1.34, 2),
    ],
)
def test_nvidias_published_example(suffix, published, digits):
    recorded = {"sm__cycles_active.avg": 2297660.79 / 4, "sm__cycles_elapsed.avg": 2398115.26 / 4}
    ds = profile(recorded | {"sm__inst_executed" + ACTIVE: 35.03})
    found = gw.metric(ds, f"sm__inst_executed.avg.{suffix}")
    assert found.item() == pytest.approx(published, abs=0.5 * 10**-digits)
    assert found.quality == "exact"


def test_ipc_per_sub_partition_and_per_sm():
    ds = profile(
        {
            "smsp__inst_executed.avg": 1591320.264706,
            "smsp__cycles_active.avg": 78852638.301471,
            "sm__cycles_active.avg": 78852663.25,
        }
    )
    per_partition = gw.metric(ds, "smsp__inst_executed.avg.per_cycle_active")
    assert per_partition.item() == pytest.approx(0.020181, abs=5e-7)
    assert per_partition.formula == "smsp__inst_executed.avg / smsp__cycles_active.avg"
    assert gw.metric(ds, "ipc").item() == pytest.approx(4 * 0.020181, abs=2e-6)


def test_each_row_uses_its_own_chips_name():
    hmma = "sm__pipe_tensor_op_hmma_cycles_active"
    ds = profile(
        {
            hmma + ELAPSED: [50, 30, nan],
            f"{hmma}_v2" + ELAPSED: [nan, 60, nan],
            "sm__pipe_tensor_subpipe_hmma_cycles_active" + ELAPSED: [nan, nan, 70],
        }
    )
    assert gw.metric(ds, "tensor").values.tolist() == [50, 60, 70]
    assert gw.metric(ds, hmma + ELAPSED).values.tolist() == [50, 30, 70]


def test_pascals_names():
    ds = profile({"sm__sol_pct": [10, 30], "gpu__time_duration": [1, 3]})
    assert gw.metric(gw.rollup(ds), "sm").item() == 25


def test_a_triage_throughput_is_another_metric_but_a_triage_counter_is_not():
    ds = profile({f"SM_A.TriageSCG.sm__{c}{ELAPSED}": 6.5 for c in ("throughput", "cycles_active")})
    assert gw.metric(ds, "TriageSCG.sm__throughput" + ELAPSED).item() == 6.5
    assert gw.metric(ds, "sm__cycles_active" + ELAPSED).item() == 6.5
    with pytest.raises(gw.MissingMetric):
        gw.metric(ds, "sm")


def test_only_a_neighbour_on_the_same_clock_lends_its_cycles():
    counts = {"sm__inst_executed.avg": 100, "dram__bytes.avg": 100}
    ds = profile(counts | {"gpc__cycles_elapsed.max": 50})
    found = gw.metric(ds, "sm__inst_executed" + ELAPSED)
    assert (found.item(), found.quality) == (50, "approximate")
    with pytest.raises(gw.MissingMetric):
        gw.metric(ds, "dram__bytes" + ELAPSED, peaks={"dram__bytes": 8})


def test_a_gap_is_nan_and_says_what_to_collect():
    found = gw.metric(profile({"dram__bytes_read.sum": [1, nan]}), "dram_read_bytes")
    np.testing.assert_array_equal(found, [1, nan])
    assert found.coverage.values.tolist() == [1, 0]
    assert "dram__bytes_read.sum" in found.attrs["collect"]


def test_text_metrics():
    ds = profile(
        {"launch__grid_size": [1, 2]}, text=[Notes(launch__func_cache_config="L1"), Notes()]
    )
    assert gw.metric(ds, "launch__func_cache_config").values.tolist() == ["L1", ""]
