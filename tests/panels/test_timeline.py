"""The Timeline panel, without a browser."""

import numpy as np
import pandas as pd
import pytest
import traitlets
import xarray as xr

import gpuperf_widgets as gw
from benchmarks.bench_traces import sent_bytes
from gpuperf_widgets.analysis.timeline.lanes import in_lanes, visible
from gpuperf_widgets.analysis.timeline.track_table import ROWS
from tests.support import real
from tests.support.exports import launch, nsys, pushed


def column(panel, source, name):
    found = panel._plot.columns[source][name]
    return found if isinstance(found, list) else np.frombuffer(found["bytes"], found["dtype"])


@pytest.fixture
def trace(tmp_path):
    signals = {
        "SM Active": [0, 100, 100, 0],
        "Compute Warps in Flight": [0, 70, 50, 0],
        "Unallocated Warps in Active SMs": [0, 30, 50, 0],
        "DRAM Read Throughput": [0, 40, 20, 0],
        "DRAM Write Throughput": [0, 30, 10, 0],
        "PCIe RX Throughput": [60, 0, 0, 0],
        "PCIe Read Requests to BAR1": [5, 0, 0, 0],
    }
    samples = {0: ([0, 1000, 2000, 3000], signals)}
    path = tmp_path / "run.sqlite"
    nsys(path, samples, [launch(1000, 3000)], [pushed(0, 3500, "step")], [(0, 900)])
    return gw.open_profile(path, rows="trace")


def test_a_span_gives_its_own_figures(trace):
    panel = gw.Timeline(trace)
    assert panel.data["mean"].sel(signal="dram/Read") == 15
    panel.span = (1500, 3000)
    found = panel.data.sel(signal="dram/Read")
    assert found["mean"] == pytest.approx((40 * 500 + 20 * 1000) / 1500)
    assert (found["least"], found["most"], found.quality) == (20, 40, "approximate")
    assert "DRAM, at ≈43.3 %" in panel._repr_mimebundle_()["text/plain"]
    panel.span = (9000, 9999)
    assert panel.data["mean"].isnull().all()


def test_warp_slots_stack_up_to_all_of_them(trace):
    panel = gw.Timeline(trace)
    assert column(panel, "track warps", "top0")[:4].tolist() == [0, 70, 50, 0]
    assert column(panel, "track warps", "top2")[:4].tolist() == [100] * 4
    assert column(panel, "track dram", "top1")[:4].tolist() == [0, 70, 30, 0]


def test_zoom_and_span_change_only_the_data(trace):
    panel = gw.Timeline(trace)
    before = panel._plot.figure
    panel.window, panel.span = (1000, 2000), (1200, 1300)
    assert panel._plot.figure == before
    assert column(panel, "lanes", "title") == ["step", "k"]


def test_a_count_is_added_as_a_rate(trace):
    panel = gw.Timeline(trace, metrics="pcie__rx_requests_aperture_bar1_op_read.sum")
    assert panel.data["mean"].values[-1] == 5 / 4e-6
    panel.metrics = "nothing"
    assert "no samples of" in panel._view.headline


@pytest.mark.parametrize("bad", [(2, 1), (0, np.inf), 5, "ab", (1, 2, 3)])
def test_a_span_is_checked(trace, bad):
    with pytest.raises(traitlets.TraitError, match="begin first"):
        gw.Timeline(trace, span=bad)


def test_a_long_trace_keeps_its_peaks_regains_detail_and_stays_small():
    count, spike = 40_000, 27_777
    values = np.ones(count)
    values[spike] = 93
    names = {wanted.metrics[0] for row in ROWS for wanted in row.signals}
    signals = dict.fromkeys(names, ("time", values))
    panel = gw.Timeline(gw.from_counters(xr.Dataset(signals, {"interval": 100.0})))
    assert sent_bytes(panel) < 1_000_000
    assert column(panel, "track units", "mean0").max() < 5
    assert column(panel, "track units", "most0").max() == 93
    # Two peaks of 93 % are stacked, and reach the head of their row.
    assert column(panel, "track dram", "most1").max() == 108
    panel.window = (100 * (spike - 50), 100 * (spike + 50))
    assert column(panel, "track units", "mean0")[49:52].tolist() == [1, 93, 1]


def test_crowded_spans_merge_and_none_is_lost():
    start = np.arange(50_000) * 10.0
    spans = pd.DataFrame({"kind": "kernel", "name": "k", "start": start, "end": start + 4})
    spans = spans.assign(stream=np.arange(50_000) % 9, depth=0, bytes=np.nan)
    spans.loc[100, ["name", "end"]] = "long", 200_000
    lanes, placed = in_lanes(spans)
    bars = visible(placed, 0, 500_000, 300)
    assert lanes[-1] == "Other streams"
    assert len(bars) <= 300
    assert (bars["count"].sum(), bars["busy"].sum()) == (50_000, (spans.end - spans.start).sum())
    assert "long" in bars["name"].tolist()


def test_a_tail_is_named_and_a_new_row_starts_afresh():
    panel = gw.Timeline(gw.example(), kernels=13)
    assert "tail" in panel._view.headline
    assert "simulated" in panel._view.headline
    panel.span = (0, 1000)
    panel.kernels = 1
    assert panel.span is None
    assert "tail" not in panel._view.headline


def test_the_headline_names_the_pipe_and_not_the_samplers_pcie_traffic():
    panel = gw.Timeline(real("ncu-rep/rtx5090*-pm-*"), span=(100_000, 120_000))
    assert panel.data["mean"].sel(signal="units/PCIe") > 25
    assert "PCIe" not in panel._view.headline
    panel.span = (20_000, 50_000)
    assert "SM: Tensor" in panel._view.headline


def test_warp_samples_can_be_added():
    ds, name = real("ncu-rep/rtx5090*-pm-*"), "warpsampling:smsp__pcsamp_warps_issue_stalled_wait"
    added = gw.Timeline(ds, metrics=name).data.isel(signal=-1)
    seconds = (added.attrs["end"] - added.attrs["begin"]) * added.coverage.item() / 1e9
    assert added["mean"] * seconds == pytest.approx(gw.metric(ds, name).item(), rel=1e-4)


def test_activity_that_no_listed_kernel_explains_is_pointed_out(trace, tmp_path):
    samples = {0: ([0, 1000, 2000, 3000], {"SM Active": [100, 100, 100, 0]})}
    nsys(tmp_path / "shared.sqlite", samples, [launch(1000, 2000)])
    shared = gw.open_profile(tmp_path / "shared.sqlite", rows="trace")
    assert "work that is not listed" in gw.Timeline(shared)._view.headline
    assert "work that is not listed" not in gw.Timeline(trace)._view.headline


def test_a_time_of_few_samples_says_so(trace):
    assert "only 2 samples" in gw.Timeline(trace, span=(1000, 3000))._view.below
    assert "too few" not in gw.Timeline(gw.example(), kernels=13)._view.below


def test_a_replayed_launchs_pcie_samples_come_with_a_caution(trace):
    assert "own traffic" in gw.Timeline(real("ncu-rep/rtx5090-*"))._view.below
    assert "own traffic" not in gw.Timeline(trace)._view.below


def test_means_that_need_a_word_get_one(trace):
    t4 = gw.Timeline(real("ncu-rep/t4-*-pm-*"))
    assert "below zero for L1" in t4._view.below
    assert "ordinary counter" in t4._view.below
    t4.span = (10_000, 50_000)
    assert "ordinary counter" not in t4._view.below
    assert "give no mean" in gw.Timeline(real("ncu-rep/*beamform*"))._view.below
    for words in ("below zero", "ordinary counter", "give no mean"):
        assert words not in gw.Timeline(trace)._view.below


def test_explore_leaves_the_way_to_the_whole_capture_to_its_header(tmp_path):
    kernels = [launch(1000, 2000), launch(5000, 7000)]
    samples = {0: ([0, 4000, 8000], {"SM Active": [20, 50, 0]})}
    ds = gw.open_profile(nsys(tmp_path / "run.sqlite", samples, kernels))
    assert "whole capture" in gw.Timeline(ds)._view.below
    explorer = gw.explore(ds)
    explorer.tab = "Timeline"
    assert "whole capture" in explorer._title.value
    assert "among its neighbours" in explorer.panel._view.below
    assert "whole capture" not in explorer.panel._view.below


def test_only_the_buttons_that_would_do_something_can_be_pressed(trace):
    panel = gw.Timeline(trace)
    buttons = {each.description: each for each in panel._bar.children[:-1]}

    def usable_after(*labels):
        for label in labels:
            buttons[label].click()
        return [label for label, each in buttons.items() if not each.disabled]

    assert usable_after() == ["Zoom in"]
    assert usable_after("Zoom in") == list(buttons)
    assert usable_after("▶", "▶") == ["Zoom in", "Zoom out", "◀", "Reset"]
    assert usable_after("Zoom out") == ["Zoom in"]
