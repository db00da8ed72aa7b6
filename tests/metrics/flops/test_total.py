"""The short keys `flops` and `dram_bytes`."""

import numpy as np
import pytest

import gpuperf_widgets as gw
from tests import support
from tests.support import profile

TENSOR = f"sm__pipe_tensor_cycles_active{support.ELAPSED}"


def instructions(*ops):
    return {f"smsp__sass_thread_inst_executed_op_{op}_pred_on.sum": 10 for op in ops}


FP32, FP64, FP16 = (instructions(f"{p}fma", f"{p}add", f"{p}mul") for p in "fdh")


@pytest.mark.parametrize(
    ("columns", "expected", "quality"),
    [
        (FP32 | FP64 | FP16 | {TENSOR: 0}, 160, "exact"),
        (FP32 | FP64 | FP16 | {TENSOR: 40}, 160, "lower_bound"),
        (FP32 | FP64 | FP16, 160, "lower_bound"),
        (FP32 | FP64 | {TENSOR: 0}, 80, "lower_bound"),
        (FP32 | {"sm__ops_path_tensor_src_fp16.sum": 1000}, 1040, "lower_bound"),
    ],
)
def test_flops_are_exact_only_with_every_kind_of_work(columns, expected, quality):
    flops = gw.metric(profile({"gpu__time_duration.sum": 5} | columns, cc="8.6"), "flops")
    assert (flops.item(), flops.quality.item(), flops.units) == (expected, quality, "FLOP")


def test_without_counts_the_error_names_the_sections():
    with pytest.raises(gw.MissingMetric, match="--section SpeedOfLight_RooflineChart"):
        gw.metric(profile({"gpu__time_duration.sum": 5}), "flops")


def test_adding_two_matrices_takes_one_operation_for_each_element():
    assert gw.metric(support.real("ncu-rep/t4-2024.2-matadd*"), "flops").item() == 1000 * 1000


def test_they_are_what_the_roofline_and_the_traffic_show_and_they_add_up():
    ds = gw.example()
    flops, traffic = gw.metric(ds, "flops"), gw.metric(ds, "dram_bytes")
    roofs = gw.roofline(ds)
    done = roofs.performance.sum("precision") * roofs.duration / 1e9
    np.testing.assert_allclose(flops, done, rtol=0.005)  # each replay pass has its own duration
    links = gw.memory_traffic(ds)["bytes"].sel(link=["dram_to_l2", "l2_to_dram"])
    np.testing.assert_allclose(traffic, links.sum("link"))
    assert gw.metric(gw.rollup(ds), "flops").item() == pytest.approx(flops.sum().item())
    assert gw.explain(ds, "flops").formula == "sum(value)"
