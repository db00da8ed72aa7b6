"""`join`: which launches match, and which of the two times each figure belongs to."""

import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.overview import overview, profile_facts, trace_caution
from gpuperf_widgets.metrics.table import cells
from gpuperf_widgets.metrics.table.table import Table
from tests.support import ELAPSED, profile
from tests.support.saved_sample import VERSION_1

TIME, BYTES, CYCLES = "gpu__time_duration.sum", "dram__bytes.sum", "sm__cycles_elapsed.avg"
RATE, CLOCK, ISSUED = f"{BYTES}.per_second", f"{CYCLES}.per_second", f"sm__inst_issued{ELAPSED}"
SMALL, LARGE = "(8, 1, 1)", "(64, 1, 1)"


def traced(names, times=None, **rows):
    rows = {"source": "run.sqlite", "tool": "nsys", "start": np.arange(len(names))} | rows
    times = times or [1000] * len(names)
    return profile({TIME: times}, kernel_name=list(names), demangled=list(names), **rows)


def profiled(names, columns=None, **rows):
    """Each launch's bytes are its position, so a joined row's bytes say which it matched."""
    columns = columns or {TIME: [2000] * len(names), BYTES: list(range(len(names)))}
    return profile(columns, kernel_name=list(names), demangled=list(names), **rows)


def matches(trace, counters):
    return np.nan_to_num(gw.metric(gw.join(trace, counters), BYTES).values, nan=-1).tolist()


def value(ds, name):
    return gw.metric(ds, name).values


def test_names_match_with_their_template_arguments_however_a_tool_spells_them():
    torch = "void at::(anonymous namespace)::scale<4, {}>(float const*)"
    ncu = "void at::<unnamed>::scale<(int)4, (bool){}>(const T1 *)"
    trace = traced([torch.format("true"), torch.format("false"), "void scale<8, false>(float*)"])
    assert matches(trace, profiled([ncu.format(0), ncu.format(1)])) == [1, 0, -1]


@pytest.mark.parametrize("detail", ["grid", "block", "operator", "shapes"])
def test_a_detail_counts_where_both_sides_have_it(detail):
    trace = traced("aaaa", **{detail: [LARGE, SMALL, "(1, 1, 1)", ""]})
    assert matches(trace, profiled("aa", **{detail: [SMALL, LARGE]})) == [1, 0, -1, 0]


def test_launches_match_in_order_on_each_gpu_and_begin_again():
    trace = traced("aaaaa", device=[0, 0, 0, 1, 1], start=[30.0, 10.0, 20.0, 0.0, 1.0])
    assert matches(trace, profiled("aa")) == [0, 0, 1, 0, 1]


def test_a_later_launch_takes_the_match_of_its_own_shapes_and_other_shapes_are_pointed_out():
    trace = traced("aaaaa", shapes=["[1]", "[2]", "[2]", "[1]", "[3]"], grid=SMALL)
    with pytest.warns(gw.ProfileWarning, match="20 % of the time of run.sqlite .* other input"):
        assert matches(trace, profiled("aa", grid=SMALL))[:4] == [0, 1, 1, 0]


def test_without_shapes_a_very_different_time_puts_a_match_in_doubt():
    """One grid serves two sizes of product, and only the first two launches were profiled."""
    trace = traced("aaaaaa", [20e3, 21e3, 60e3, 22e3, 17e3, 60e3], grid=SMALL)
    with pytest.warns(gw.ProfileWarning, match="^60 % of the time .* may do other work"):
        assert matches(trace, profiled("aa", grid=SMALL)) == [0, 1] * 3


def test_a_doubt_about_nearly_all_the_time_is_a_plain_number():
    trace = traced("aa", [1, 9999], shapes=["[1]", "[2]"], grid=SMALL)
    with pytest.warns(gw.ProfileWarning, match="^100 % of the time"):
        gw.join(trace, profiled("a", grid=SMALL))


def runs(*parts):
    named = [part.assign_coords(source=f"{at}.ncu-rep") for at, part in enumerate(parts)]
    return xr.concat(named, "kernel", data_vars="all", coords="all", join="outer")


def test_runs_that_collected_other_metrics_are_merged():
    memory = profiled("aac", {TIME: [2200, 4400, 500], RATE: [1e9, 2e9, 4e9]})
    compute = profiled("aab", {TIME: [2000, 4000, 900], CYCLES: [1, 2, 3], ISSUED: [10, 20, 30]})
    joined, nan = gw.join(traced("aaabcd"), runs(memory, compute)), np.nan
    assert_allclose(value(joined, ISSUED), [10, 20, 10, 30, nan, nan])
    assert_allclose(value(joined, "profiled_duration"), [2000, 4000, 2000, 900, 500, nan])
    # Each rate stands for the bytes of its own run.
    assert_allclose(value(joined, RATE), [2.2e9, 8.8e9, 2.2e9, nan, 2e9, nan])


def test_runs_with_the_same_metrics_hold_further_launches():
    parts = (profiled("a", {TIME: [2000], BYTES: [count]}) for count in (5, 7))
    assert matches(traced("aaa"), runs(*parts)) == [5, 7, 5]


def test_merged_runs_that_took_very_different_times_are_pointed_out():
    first = profiled("ab", {TIME: [1000, 1000], BYTES: [1, 2]})
    second = profiled("ab", {TIME: [3000, 1100], ISSUED: [10, 20]})
    with pytest.warns(gw.ProfileWarning, match="^50 % of the time .* may not fit together"):
        gw.join(traced("ab"), runs(first, second))


def test_a_long_trace_is_joined_and_rolled_up_without_writing_out_its_values(monkeypatch):
    monkeypatch.setattr(cells, "DEFERRED_CELLS", 200_000)
    columns = {f"l1tex__t_count{n}.sum": [n] for n in range(1000)}
    trace, counters = traced("a" * 10_000), profiled("a", columns | {TIME: [2000]})
    tracemalloc.start()
    try:
        found = value(gw.rollup(gw.join(trace, counters)), "l1tex__t_count7.sum")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert found == 70_000
    assert peak < 8 * 10_000 * 1000 / 4


def test_the_end_of_the_step_before_a_pytorch_trace_does_not_upset_the_order():
    trace = traced("aaa", tool="torch", operator=["", "aten::mm", "aten::mm"], grid=SMALL)
    assert matches(trace, profiled("aa", grid=SMALL))[1:] == [0, 1]


def test_the_end_of_the_step_before_is_in_doubt_where_the_profiled_shapes_differ():
    calls = {"operator": ["", "aten::mm", "aten::mm"], "shapes": ["", "[1]", "[2]"]}
    counters = profiled("aa", grid=SMALL, **{name: own[1:] for name, own in calls.items()})
    with pytest.warns(gw.ProfileWarning, match="^33 % of the time .* may do other work"):
        gw.join(traced("aaa", tool="torch", grid=SMALL, **calls), counters)


def test_a_failed_launch_lends_nothing_and_keeps_its_turn():
    counters = profiled("aaab", {TIME: [1, np.nan, 1, np.nan], BYTES: [0, np.nan, 2, np.nan]})
    assert matches(traced("aaab"), counters) == [0, 0, 2, -1]


def test_only_the_launches_on_the_profiled_model_match():
    trace = traced("aa", gpu=["NVIDIA A100-SXM4-40GB", "NVIDIA H100"])
    assert matches(trace, profiled("a", gpu="A100-SXM4-40GB")) == [0, -1]


REFUSED = {
    "run.sqlite ran on H100, and test.ncu-rep ran on H200": lambda: (
        traced("a", gpu="H100", cc="9.0"),
        profiled("a", gpu="H200", cc="9.0"),
    ),
    "different GPU models": lambda: (traced("a", cc="8.0"), profiled("a", cc="8.6")),
    "trace goes first": lambda: (profiled("a"), traced("a")),
    "has no counters.*plan --from": lambda: (traced("a"), traced("a")),
    "share no kernel": lambda: (traced("a"), profiled("b")),
    r"traced with grid \(8, 1, 1\), and profiled with grid \(64": lambda: (
        traced("a", grid=SMALL),
        profiled("a", grid=LARGE),
    ),
    "single launches": lambda: (gw.rollup(traced("aa")), profiled("a")),
    "joined already": lambda: (gw.join(traced("a"), profiled("a")), profiled("a")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_joined_is_refused(message):
    with pytest.raises(gw.ProfileError, match=message):
        gw.join(*REFUSED[message]())


@pytest.fixture(params=["recorded", "derived", "recorded, a row at a time"])
def joined(request, monkeypatch):
    """`a` ran twice as fast as under ncu, `b` four times, and `c` has no match."""
    if "," in request.param:
        monkeypatch.setattr(cells, "DEFERRED_CELLS", 1)
    columns = {TIME: [2000, 4000], BYTES: [1000, 6000], CYCLES: [2000, 6000], ISSUED: [10, 50]}
    if request.param != "derived":
        columns |= {RATE: [0.5e9, 1.5e9], CLOCK: [1e9, 1.5e9]}
    trace = traced("abac", [1000, 1000, 1000, 2000], nvtx=["x", "x", "y", "y"])
    return gw.join(trace.assign_coords(mine=("kernel", [1, 2, 3, 4])), profiled("ab", columns))


def test_rates_of_work_follow_the_real_time_and_nothing_else_does(joined):
    nan = np.nan
    assert_allclose(value(joined, "duration"), [1000, 1000, 1000, 2000])
    assert_allclose(value(joined, "profiled_duration"), [2000, 4000, 2000, nan])
    assert_allclose(value(joined, RATE), [1e9, 6e9, 1e9, nan])
    assert_allclose(value(joined, CLOCK), [1e9, 1.5e9, 1e9, nan])
    assert_allclose(value(joined, ISSUED), [10, 50, 10, nan])
    assert set(gw.metric(joined, "duration").quality.values) == {"exact"}
    for name in ("profiled_duration", BYTES, RATE, CLOCK):
        assert set(gw.metric(joined, name).quality.values[:3]) == {"approximate"}
    assert joined["mine"].values.tolist() == [1, 2, 3, 4]


def test_its_values_can_be_selected_copied_and_changed_like_any_others(joined):
    assert joined["value"].sel(metric=BYTES)[1].item() == 6000
    whole = pickle.loads(pickle.dumps(joined))["value"].values
    assert_allclose(joined["value"][[3, 1], :0:-2], whole[[3, 1], :0:-2])
    assert_allclose(joined["value"].T[[0, 2]], whole.T[[0, 2]])
    changed = joined.copy(deep=True)
    changed["value"].loc[{"metric": BYTES}] = 5.0
    assert_allclose(value(changed, BYTES), 5)
    assert_allclose(value(joined, BYTES), [1000, 6000, 1000, np.nan])


@pytest.mark.parametrize("first", [None, "nvtx", "kernel_name"])
def test_a_rollup_is_that_of_the_matched_launches_and_says_what_it_covers(joined, first):
    whole = gw.rollup(gw.rollup(joined, by=first) if first else joined)
    expected = {
        BYTES: 8000,
        "profiled_duration": 8000,
        RATE: 8000 / 3000e-9,
        CLOCK: 10_000 / 8000e-9,
        ISSUED: (10 * 4000 + 50 * 6000) / 10_000,
    }
    for name, figure in expected.items():
        found = gw.metric(whole, name)
        assert (found.item(), found.coverage.item()) == pytest.approx((figure, 0.6)), name
    assert value(whole, "duration") == 5000
    assert "60.0 % of the time has counters, from test.ncu-rep" in profile_facts(Table(whole))


def test_a_selection_of_metrics_gives_no_clock_from_the_traced_time(joined):
    some = joined.sel(metric=[TIME, CYCLES])
    assert value(gw.rollup(some), "duration") == 5000
    with pytest.raises(gw.MissingMetric):
        gw.metric(some, CLOCK)
    both_times = joined.sel(metric=[TIME, CYCLES, "profiled_duration", "covered_duration"])
    assert value(both_times, CLOCK)[0] == pytest.approx(1e9)


def test_a_gap_is_filled_from_its_own_row_when_rows_are_read_in_blocks(monkeypatch):
    monkeypatch.setattr(cells, "DEFERRED_CELLS", 1)
    columns = {TIME: [2000, 2000], BYTES: [1000, 6000], RATE: [0.5e9, np.nan]}
    whole = gw.rollup(gw.join(traced("abb"), profiled("ab", columns)))
    assert_allclose(whole["value"].sel(metric=RATE), 13_000 / 3000e-9)


def test_explain_gives_the_rollups_figure_and_names_the_unmatched(joined):
    found = gw.explain(joined, RATE)
    assert found.groups["value"].item() == pytest.approx(8000 / 3000e-9)
    assert [note for note in found.notes if "lack" in note or "Collect" in note] == []
    assert "1 of 4 launches have no match" in " ".join(found.notes)


def test_what_the_counters_lack_is_said_of_their_file(tmp_path):
    joined = gw.join(traced("a"), profiled("a", source="few.ncu-rep"))
    gw.save(joined, tmp_path / "a.gpuperf")
    for ds in (joined, gw.rollup(joined), gw.open_profile(tmp_path / "a.gpuperf")):
        for ask in (gw.warp_stalls, lambda ds: gw.metric(ds, "l2_hit_rate")):
            with pytest.raises(
                gw.MissingMetric, match=r"with the counters of few\.ncu-rep, has no"
            ):
                ask(ds)


def test_counts_with_no_time_of_their_own_get_rates_from_the_trace():
    joined = gw.join(traced("aab", [1000, 3000, 500]), profiled("a", {BYTES: [6000]}))
    assert_allclose(value(joined, RATE), [6e9, 2e9, np.nan])
    assert_allclose(value(gw.rollup(joined), RATE), 3e9)


def test_a_verdict_says_how_much_of_the_time_it_rests_on_and_a_rate_when_it_passes_its_peak():
    units = {"sm__throughput": 10, "gpu__compute_memory_throughput": 90, "gpu__dram_throughput": 90}
    columns = {TIME: [2e5]} | {unit + ELAPSED: [level] for unit, level in units.items()}
    joined = gw.join(traced("ab", [1e5, 3e5]), profiled("a", columns))
    assert overview(Table(joined))["covered"].tolist() == [100, 0]
    shown = gw.SpeedOfLight(gw.rollup(joined))._view
    assert "Only 25.0 % of (all)" in shown.above
    findings = gw.diagnose(gw.rollup(joined)).set_index("code")
    assert "Only 25.0 % of its time has counters" in findings["summary"]["dram_bound"]
    assert findings["time_at_stake"]["dram_bound"] == pytest.approx(0.9e5)
    assert "180 % of the peak" in findings["summary"]["rate_above_peak"]


@pytest.mark.parametrize("options", [{}, {"chunks": "auto"}, {"metrics": [RATE, CLOCK]}])
def test_it_is_saved_under_a_version_that_older_releases_refuse(joined, tmp_path, options):
    gw.save(joined, path := tmp_path / "joined.gpuperf")
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("zarr.json"))["attributes"]["gpuperf_format_version"] == 2
    whole = gw.rollup(gw.open_profile(path, **options))
    assert_allclose([value(whole, RATE), value(whole, CLOCK)], [[8000 / 3000e-9], [1.25e9]])


def test_the_heading_gives_both_times_of_the_launches_that_match():
    joined = gw.join(traced("aab"), profiled("a"))
    assert "takes 2 µs in the trace takes 4 µs under ncu" in trace_caution(Table(joined))


def test_the_reference_file_of_version_2_opens_whole(joined):
    """It was saved from `joined`, once, and never changes."""
    saved = gw.open_profile(VERSION_1.with_name("version-2.gpuperf"))
    for name in ("duration", "profiled_duration", BYTES, RATE, CLOCK, ISSUED):
        xr.testing.assert_equal(gw.metric(saved, name).variable, gw.metric(joined, name).variable)
    whole = gw.rollup(saved)
    assert_allclose([value(whole, RATE), value(whole, CLOCK)], [[8000 / 3000e-9], [1.25e9]])
