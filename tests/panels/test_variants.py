"""`explore` of a dict of profiles."""

import pytest
import traitlets

import gpuperf_widgets as gw
from tests.support import ELAPSED, ncu_sample, profile

TIME, SM = "gpu__time_duration.sum", f"sm__throughput{ELAPSED}"


@pytest.fixture
def variants():
    names = ["fill", "gemm", "gemm"]
    return {
        16: profile({TIME: [200, 300, 500], SM: [5, 30, 30]}, kernel_name=names),
        32: profile({TIME: [600, 100, 300], SM: [5, 90, 90]}, kernel_name=names),
    }


def test_the_list_is_the_summary_and_the_panels_show_one_kernel_in_every_variant(variants):
    explorer, table = gw.explore(variants), gw.summary(variants)
    listed = explorer._list.numbers()
    assert listed.index.tolist() == ["gemm · 16", "gemm · 32", "fill · 16", "fill · 32"]
    assert listed["speed-up"].tolist() == table["speedup"].tolist() == [1, 2, 1, 1 / 3]
    assert listed["% of time"].tolist() == [80, 40, 20, 60]
    assert explorer.panel.data["throughput"].sel(unit="SM").values.tolist() == [30, 90]
    explorer.tab = "Compare"
    assert explorer.panel.data["speedup"].item() == 2


def test_a_row_opens_to_its_own_variant_and_the_menu_leads_back(variants):
    explorer = gw.explore(variants)
    explorer.tab = "WarpStalls"
    explorer._open_row(1)
    assert (explorer.variant, explorer.kernels, explorer.tab) == (32, [2, 1], "WarpStalls")
    assert explorer._chooser.label == "32"
    explorer.by = "kernel_name"
    explorer._chooser.index = 0
    assert (explorer.variant, explorer.kernels) == (None, ["gemm · 16", "gemm · 32"])


def test_variants_can_be_paired_in_another_way_but_never_added_up(variants):
    explorer = gw.explore(variants)
    explorer._pairing.label = "Pair: Totals"
    assert explorer.pair_by == "all"
    assert explorer._list.numbers()["ns"].to_dict() == {"16": 1000, "32": 1000}
    with pytest.raises(traitlets.TraitError, match="would add different variants up"):
        explorer.by = "kernel_name"
    with pytest.raises(traitlets.TraitError, match="variant must be one of"):
        explorer.variant = 64
    with pytest.raises(ValueError, match="cannot group by 'colour'"):
        explorer.pair_by = "colour"
    assert explorer.pair_by == "all"


def test_hotspots_never_adds_up_the_samples_of_different_variants():
    naive, padded = map(ncu_sample, ("transposeCoalesced", "transposeNoBankConflicts"))
    explorer = gw.explore({"naive": naive, "padded": padded})
    explorer.tab = "Hotspots"
    assert explorer.panel.data["samples"].sum() == gw.hotspots(naive, 0)["samples"].sum()
    assert "Showing naive" in explorer.panel._view.above


def test_it_opens_on_shared_work_and_says_when_launch_counts_differ():
    old = profile({TIME: [900, 10, 10]}, kernel_name=["setup", "gemm", "gemm"])
    explorer = gw.explore({"old": old, "new": profile({TIME: 8}, kernel_name="gemm")})
    assert explorer.kernels == ["gemm · old", "gemm · new"]
    assert "1.25× per launch" in "".join(explorer._list.page["rows"][2]["cells"])
