import numpy as np
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.compare import comparison_of
from gpuperf_widgets.analysis.compare.conditions import parse_condition
from gpuperf_widgets.analysis.compare.gate_wording import figures, reason, telling_checks
from gpuperf_widgets.analysis.compare.gates import judge
from gpuperf_widgets.schema import APPROXIMATE, EXACT, LOWER_BOUND, UPPER_BOUND, make_profile

READ, RATE = "dram__bytes_read.sum", "dram__bytes_read.sum.per_second"
REGISTERS, TIME = "launch__registers_per_thread", "gpu__time_duration.sum"
UNITS = {READ: "byte", RATE: "byte/s", REGISTERS: "register/thread", TIME: "ns"}
NAN = float("nan")


def profile(launches, metric=READ, quality=EXACT, time=1000.0):
    """Make a profile from launches written as `a=100 a=110 b=7`."""
    names, values = zip(*(launch.split("=") for launch in launches.split()), strict=True)
    cells = np.column_stack([np.array(values, float), np.broadcast_to(time, len(names))])
    units, marks = [UNITS[metric], "ns"], [quality, EXACT]
    return make_profile(cells, [metric, TIME], units, quality=marks, kernel_name=list(names))


def judged(before, after, condition, by="name"):
    before, after = (profile(ds) if isinstance(ds, str) else ds for ds in (before, after))
    return judge(comparison_of(before, after, by), parse_condition(condition))


def not_passed(outcome):
    return [(check.name, check.scope) for check in outcome.checks if not check.passed]


@pytest.mark.parametrize(
    ("after", "limit", "passed"),
    [
        (105, ">+5%", True),
        (105.001, ">+5%", False),
        (1, ">+5%", True),
        (95, "<-5%", True),
        (94, "<-5%", False),
        (95, ">-10%", False),  # it had to fall by a tenth
        (89, ">-10%", True),
        (104, "<+5%", False),
        (100, ">+0%", True),
        (128, ">128", True),
        (129, "> 128", False),
        (127, "<1.28e2", False),
        (1501, ">1.5kB", False),
        (1500, ">1.5 kB", True),
    ],
)
def test_limits(after, limit, passed):
    assert judged("a=100", f"a={after}", READ + limit).passed is passed


def test_one_pair_fails_however_well_the_total_does():
    outcome = judged("a=1000 b=10 c=10", "a=500 b=11 c=20", "dram_read_bytes>+5%")
    assert [check.name for check in telling_checks(outcome)] == ["c", "b"]


@pytest.mark.parametrize(
    ("after", "limit", "passed"),
    [(0, ">+5%", True), (0, "<-5%", True), (1, ">+500%", False), (1, "<-5%", True)],
)
def test_a_zero_baseline(after, limit, passed):
    outcome = judged("a=0", f"a={after}", READ + limit)
    assert outcome.passed is passed
    assert figures(outcome.checks[0], "byte")[2] == ("from zero" if after else "+0.00 %")


def test_a_change_from_a_negative_value_keeps_its_direction():
    assert judged("a=-100", "a=-50", f"{READ}>+5%").passed is False


@pytest.mark.parametrize("limit", [">+5%", ">150"])
@pytest.mark.parametrize(
    ("before", "after"),
    [("a=100 b=nan", "a=100 b=1"), ("a=100 b=1", "a=900 b=nan"), ("b=1 b=1", "b=1 b=nan")],
)
def test_a_pair_without_the_metric_cannot_be_told_even_beside_a_failure(before, after, limit):
    assert judged(before, after, READ + limit).passed is None


def test_a_failed_launch_is_no_saving():
    after = profile("a=100 a=nan", time=[1000, NAN])
    assert judged("a=100 a=100", after, f"{READ}>+5%").checks[0].doubt == "failed"


def test_a_figure_for_part_of_a_group_is_no_saving():
    before, after = (
        gw.rollup(profile(launches), "kernel_name", skipna=True)
        for launches in ("a=100 a=100", "a=150 a=nan")
    )
    assert judged(before, after, f"{READ}>+5%").passed is None


def test_counters_need_no_duration():
    before, after = (profile(text).sel(metric=[READ]) for text in ("a=1 a=1", "a=1.5"))
    assert judged(before, before, f"{READ}>+5%").passed is True
    assert judged(before, after, f"{READ}>+5%").passed is False


def test_the_side_that_lacks_a_metric_is_named():
    comparison = comparison_of(profile("a=1", REGISTERS), profile("a=1"))
    outcome = judge(comparison, parse_condition(f"{READ}>5"))
    assert outcome.passed is None
    assert reason(outcome, comparison.result).startswith("the first profile lacks the metric. ")


@pytest.mark.parametrize(
    ("before", "after", "limit", "expected"),
    [
        ("a=100", "a=100 new=6", ">+5%", [("", "total")]),
        ("a=100", "a=100 new=4", ">+5%", []),
        ("a=100", "a=100 new=nan", ">+5%", [("", "total")]),
        ("a=100 gone=50", "a=100", ">+5%", []),
        ("a=100 gone=50", "a=100", "<-5%", [("", "total")]),
        ("a=100 gone=50", "a=110", ">+5%", [("a", "pair")]),
        ("a=100 gone=900", "a=100 new=201", ">200", [("new", "new")]),
        ("a=1000 old=10", "renamed=20 a=1000", ">+5%", [("", "unpaired")]),
        ("a=1000 old=10", "renamed=10 a=1000", ">+5%", []),
    ],
)
def test_unpaired_rows(before, after, limit, expected):
    assert not_passed(judged(before, after, READ + limit)) == expected


def test_nothing_paired_cannot_be_told():
    assert judged("a=1", "b=1", f"{READ}>5").passed is None


def test_new_rows_that_no_check_covers_are_counted():
    comparison = comparison_of(profile("a=32", REGISTERS), profile("a=32 b=99", REGISTERS))
    outcome = judge(comparison, parse_condition(f"{REGISTERS}>+0%"))
    assert outcome.passed is True
    assert "for want of a baseline: 1 new row" in reason(outcome, comparison.result)


def test_a_count_must_hold_in_total_and_per_launch():
    condition = f"{READ}>+5%"
    assert not_passed(judged("a=100 a=100", "a=150", condition)) == [("a", "per_launch")]
    assert not_passed(judged("a=100", "a=100 a=100", condition)) == [("a", "pair")]
    assert judged("a=100 a=100", "a=100", condition).passed is True
    assert judged("a=100 a=100", "a=150", condition, by="all").passed is True


def test_a_derived_count_is_checked_per_launch_and_a_rate_is_not():
    before, after = profile("a=1e9 a=1e9", RATE), profile("a=1.5e9", RATE)
    assert not_passed(judged(before, after, f"{READ}>+5%")) == [("a", "per_launch")]
    assert [check.scope for check in judged(before, after, f"{RATE}>+60%").checks] == ["pair"]


@pytest.mark.parametrize(
    ("limit", "passed"),
    [(">64", True), (">63", False), ("<32", True), ("<33", False), (">+5%", None)],
)
def test_launches_that_disagree_on_a_setting_are_each_held_to_a_value(limit, passed):
    ds = profile("a=48 a=32 a=64", REGISTERS)
    assert judged(ds, ds, REGISTERS + limit).passed is passed


@pytest.mark.parametrize(("after", "passed"), [("b2=64 a=16", False), ("b2=64 c=8 a=16", None)])
def test_a_setting_of_a_kernel_that_was_renamed_and_moved(after, passed):
    before, after = profile("a=16 b=32", REGISTERS), profile(after, REGISTERS)
    assert judged(before, after, f"{REGISTERS}>+5%", by=None).passed is passed


@pytest.mark.parametrize("time", [[1e9, 1e-9], [1000, NAN]])
@pytest.mark.parametrize(("metric", "limit"), [(READ, ">+5%"), (RATE, ">+5%"), (REGISTERS, ">128")])
def test_a_launch_without_the_metric_is_not_overlooked_however_short(time, metric, limit):
    before, after = profile("a=9 a=9", metric), profile("a=9 a=nan", metric, time=time)
    assert judged(before, after, metric + limit).passed is None


@pytest.mark.parametrize(
    ("was", "now", "limit", "passed"),
    [
        (EXACT, UPPER_BOUND, ">+20%", True),
        (EXACT, UPPER_BOUND, ">+5%", None),
        (EXACT, LOWER_BOUND, ">+20%", None),
        (EXACT, LOWER_BOUND, ">+5%", False),
        (UPPER_BOUND, EXACT, ">+20%", None),
        (UPPER_BOUND, EXACT, ">+5%", False),
        (LOWER_BOUND, UPPER_BOUND, ">+20%", True),
        (UPPER_BOUND, UPPER_BOUND, ">120", True),
        (EXACT, UPPER_BOUND, "<120", False),
        (EXACT, UPPER_BOUND, "<100", None),
        (EXACT, LOWER_BOUND, "<100", True),
        (EXACT, LOWER_BOUND, "<120", None),
        (EXACT, APPROXIMATE, ">+20%", True),
        (APPROXIMATE, APPROXIMATE, ">+5%", False),
    ],
)
def test_a_bound_decides_only_what_it_proves(was, now, limit, passed):
    before, after = profile("a=100", quality=was), profile("a=110", quality=now)
    assert judged(before, after, READ + limit).passed is passed


def counted(**operations):
    """Make a profile that has counted only some kinds of operation, so `flops` is a lower bound."""
    names = [f"smsp__sass_thread_inst_executed_op_{op}_pred_on.sum" for op in operations]
    cells = np.array([[*operations.values(), 100, 1000]], float)
    ds = make_profile(cells, [*names, READ, TIME], ["inst"] * len(names) + ["byte", "ns"])
    return gw.define(ds, bytes_per_flop="dram_read_bytes / flops")


@pytest.mark.parametrize("condition", ["flops>+5%", "bytes_per_flop<-5%"])
def test_two_bounds_give_a_change_only_if_they_leave_out_the_same(condition):
    assert judged(counted(ffma=10), counted(ffma=10), condition).passed is True
    assert judged(counted(ffma=10), counted(dfma=10), condition).passed is None
    comparison = comparison_of(counted(ffma=10), counted(ffma=11))
    outcome = judge(comparison, parse_condition(condition))
    assert outcome.passed is False
    assert figures(outcome.checks[0], "")[2].startswith("≈")
    assert "the change in the bound" in reason(outcome, comparison.result)


def test_defined_counts_are_checked_per_launch_and_defined_ratios_on_their_totals():
    def defined(launches, **more):
        return gw.define(profile(launches, **more), kb=f"{READ} / 1000", pace=f"{READ} / duration")

    before = defined("a=100 a=300", time=[100, 900])  # 0.4 in all, where the mean would be 0.67
    after = defined("a=400")
    assert not_passed(judged(before, after, "kb>+5%")) == [("a", "per_launch")]
    assert [check.change for check in judged(before, after, "pace<-1%").checks] == [0]


def test_an_estimate_is_marked():
    comparison = comparison_of(profile("a=100"), profile("a=110", quality=APPROXIMATE))
    outcome = judge(comparison, parse_condition(f"{READ}>+20%"))
    assert figures(outcome.checks[0], "byte") == ("100 B", "≈110 B", "≈+10.00 %")
    assert "estimates" in reason(outcome, comparison.result)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dram_bytes", "quotes"),
        (">5", "expected a metric"),
        ("sm>", "expected a metric"),
        ("sm>=5", "expected a metric"),
        ("1<sm<5", "expected a metric"),
        ("sm>nan", "expected a metric"),
        ("sm>1,5", "expected a metric"),
        ("sm>1e999", "too large"),
        ("sm<-5", "needs a %"),
    ],
)
def test_a_bad_condition(text, message):
    with pytest.raises(ValueError, match=message):
        parse_condition(text)


def test_a_limit_is_in_the_metrics_unit():
    assert parse_condition("duration>2us").limit("ns") == 2000
    assert parse_condition("sm<50%").limit("%") == 50
    with pytest.raises(ValueError, match="from 0 to 100"):
        parse_condition("sm<0.5").limit("%")
    with pytest.raises(ValueError, match=r"give its sign: \+5%"):
        parse_condition("dram_bytes>5%").limit("byte")
    with pytest.raises(ValueError, match="not measured in ms"):
        parse_condition("dram_bytes>5ms").limit("byte")
