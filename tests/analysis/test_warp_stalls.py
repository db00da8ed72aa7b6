import numpy as np
import pytest

import gpuperf_widgets as gw
from tests.support import profile, real

PER_ISSUE = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio".format
PER_WARP = "smsp__warp_issue_stalled_{}_per_warp_active.pct".format


def test_a_partial_set_is_not_rescaled():
    found = gw.warp_stalls(profile({PER_WARP("barrier"): 10, PER_WARP("long_scoreboard"): 30}))
    assert found.share.sel(reason="long_scoreboard").item() == 30
    assert found.not_collected.item() == 60
    assert found.cycles.isnull().all()


def test_partial_cycles_have_shares_only_with_the_total():
    columns = {PER_ISSUE("wait"): 2, PER_ISSUE("selected"): 1}
    assert gw.warp_stalls(profile(columns)).share.isnull().all()
    found = gw.warp_stalls(
        profile(columns | {"smsp__average_warp_latency_per_inst_issued.ratio": 10})
    )
    assert found.share.sel(reason="wait").item() == 20
    assert found.not_collected.item() == 70


def test_sample_twins_and_other_spellings():
    sampled = "smsp__pcsamp_warps_issue_stalled_{}".format
    counts = {
        sampled("no_instructions"): 30,
        sampled("no_instructions_not_issued"): 25,
        sampled("selected"): 10,
    }
    found = gw.warp_stalls(profile(counts | {"smsp__pcsamp_sample_count": 100})).isel(kernel=0)
    assert found.share.to_series().to_dict() == {"no_instruction": 30, "selected": 10}
    assert found.cycles.sel(reason="no_instruction") == 3
    assert set(found.quality.values) == {"approximate"}


def test_an_operator_without_weights_has_its_members_range():
    ds = profile({"gpu__time_duration.sum": [1, 2], PER_WARP("wait"): [20, 50]})
    found = gw.warp_stalls(gw.rollup(ds))
    assert np.isnan(found.share.item())
    assert (found.least.item(), found.most.item()) == (20, 50)


def test_counted_and_sampled_stalls_agree_on_a_real_kernel():
    ds = real("ncu-rep/h100pcie-*").isel(kernel=[0])
    counted = gw.warp_stalls(ds)
    sampled = gw.warp_stalls(
        ds.isel(metric=["average_warps_issue" not in m for m in ds.metric.values])
    )
    assert (counted.family.item(), sampled.family.item()) == ("per_issue", "sampled")
    assert counted.share.sum() == pytest.approx(100)
    assert abs(counted.share - sampled.share).max() < 3


def test_nothing_recorded():
    with pytest.raises(gw.MissingMetric, match="no warp-stall metrics.*WarpStateStats"):
        gw.warp_stalls(profile({"gpu__time_duration.sum": 1}))
