"""A timeline's figures, against `metric` and against the launch's ordinary counters."""

import numpy as np
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.timeline.tracks import Tracks
from gpuperf_widgets.metrics.samples.reduction import sampled_figures
from gpuperf_widgets.metrics.table.table import Table
from tests.support import ELAPSED, corpus_files, opened, real
from tests.support.exports import SM_ACTIVE, launch, nsys

REPORTS = corpus_files("ncu-rep/*-pm*")


def sampled_launches(ds):
    """Yield each sampled launch's label, and a profile of it alone."""
    for row in np.flatnonzero(ds.handle.values).tolist():
        yield ds.kernel.values[row], ds.isel(kernel=[row])


def by_metric(one, names):
    table = Table(one)
    return np.array([table[name].value[0] for name in names])


@pytest.mark.parametrize("path", REPORTS)
def test_every_sampled_launch_agrees_with_metric(path):
    for label, one in sampled_launches(opened(path)):
        if np.isnan(list(sampled_figures(one.handle.item()).values())).all():
            with pytest.raises(gw.MissingMetric, match="missed the launch"):
                Tracks(one, label)
            continue
        tracks = Tracks(one, label)
        whole, drawn = tracks.figures(), tracks.figures(tracks.own)
        expected, means = by_metric(one, whole.metric.values), drawn["mean"].values
        known, counted = np.isfinite(expected), whole.counted.values
        estimated = np.array([signal.estimated for signal in tracks.signals])
        assert known.any()
        np.testing.assert_allclose(whole["mean"][known], expected[known], rtol=1e-9)
        # What is drawn has the same mean, but for samples that jitter a little past the peak.
        own = known & ~counted & ~estimated
        np.testing.assert_allclose(means[own], expected[own], rtol=1e-4, atol=1e-9)
        # A derived signal is near the ordinary counter, which another run of the launch gave.
        derived = known & estimated
        short = drawn.samples.min() < 5
        np.testing.assert_allclose(means[derived], expected[derived], rtol=0.25 if short else 0.05)
        assert (drawn["most"][drawn.metric_unit == "%"].fillna(0) <= 100 + 1e-9).all()


@pytest.mark.parametrize("path", corpus_files("nsys/a100-serial*", "nsys/*3.24*"))
def test_a_traced_launch_agrees_with_metric(path):
    for label, one in list(sampled_launches(opened(path)))[::10]:
        tracks = Tracks(one, label)
        drawn = tracks.figures(tracks.own)
        expected = by_metric(one, drawn.metric.values)
        known = np.isfinite(expected)
        assert known.any()
        np.testing.assert_allclose(drawn["mean"][known], expected[known], atol=1e-9)


def assert_every_signal_is_in_python(ds, label):
    tracks, aligned = Tracks(ds, label), gw.timeline(ds, label)
    drawn = tracks.figures(tracks.own)
    for signal, mean in zip(tracks.signals, drawn["mean"].values, strict=True):
        found = gw.metric(aligned, signal.metric)
        assert found.notnull().any(), signal.metric
        if signal.weight is None:
            assert found.weighted(aligned.interval).mean() == pytest.approx(mean, rel=0.02, abs=0.1)


@pytest.mark.parametrize("path", [*REPORTS, *corpus_files("nsys/*3.24*")])
def test_every_signal_of_a_real_launch_is_in_python(path):
    label, one = next(sampled_launches(opened(path)))
    assert_every_signal_is_in_python(one, label)


def test_every_signal_of_the_example_is_in_python():
    assert_every_signal_is_in_python(gw.example(), 13)


def test_a_derived_signal_is_marked_as_an_estimate():
    active = gw.metric(gw.timeline(real("ncu-rep/*cutlass*"), 1), SM_ACTIVE)
    assert set(active.quality.values) == {"approximate"}
    assert active.weighted(active.interval).mean() == pytest.approx(64.83, rel=0.02)


def test_the_extremes_are_samples_though_the_counter_lies_outside_them():
    ds = real("ncu-rep/rtx3070ti-*-beamform-pm-*")
    hits = Tracks(ds, 1).figures().sel(signal="hit_rates/L2")
    samples = gw.metric(gw.timeline(ds, 1), hits.metric.item())
    assert hits.counted
    assert hits["most"] == pytest.approx(samples.max().item(), abs=0.01)
    assert hits["mean"] > hits["most"] + 1


def test_a_sliver_of_a_sample_joins_its_neighbour():
    ds, name = real("ncu-rep/*cutlass*"), "pmsampling:l1tex__data_pipe_lsu_wavefronts.avg"
    assert gw.timeline(ds, 1).interval.values.tolist() == [11_040]
    assert gw.timeline(ds, 1)[name].item() == pytest.approx(7.2037 + 1738.5741, rel=1e-6)
    drawn = Tracks(ds, 1).figures().sel(signal="l1tex/LSU data")
    assert drawn["most"] == pytest.approx(15.04, abs=0.01)


def test_one_busy_sm_is_a_share_of_all_warp_slots():
    tracks = Tracks(real("ncu-rep/*seqalign*"), 1)
    warps = tracks.figures((100_000, 200_000))["mean"].sel(signal="warps/Warps")
    assert warps == pytest.approx(100 * 32 / (128 * 48), rel=1e-3)


def test_warp_slots_add_up_over_the_whole_launch():
    whole = Tracks(real("ncu-rep/t4-*-pm-*"), 0).figures()
    assert whole["mean"].sel(signal="active/SMs active") == pytest.approx(94.41, abs=0.01)
    assert whole["mean"][whole.track_key == "warps"].sum() == pytest.approx(100)


def test_a_traced_hit_rate_is_weighted_alike_in_the_profile_and_in_a_span(tmp_path):
    hits, lookups = "l1tex__t_sector_hit_rate.pct", "l1tex__t_sectors" + ELAPSED
    samples = {0: ([0, 100, 200], {hits: [90, 10, 0], lookups: [30, 10, 0]})}
    ds = gw.open_profile(nsys(tmp_path / "run.sqlite", samples, [launch(0, 300)]))
    assert gw.metric(ds, hits).item() == 70
    assert Tracks(ds, 0).figures((0, 300))["mean"].sel(signal="hit_rates/L1") == 70
