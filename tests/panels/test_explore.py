import pytest

import gpuperf_widgets as gw
from tests.aggregation.test_rules import TIME
from tests.support import CASES, profile, real


@pytest.fixture
def opened():
    """An explorer that lists the launches of the range `a`."""
    ds = profile({TIME: [10, 30, 40, 20]}, nvtx=["a", "a", "b", "b"], kernel_name=list("xyxy"))
    explorer = gw.explore(ds)
    explorer._open_row(0)
    return explorer


def test_shares_inside_an_operator_are_of_the_whole_profile(opened):
    assert opened.kernels == [1]
    assert opened._list.numbers()["% of time"].tolist() == [30, 10]


def test_the_menu_regroups_the_open_operator_or_leads_back(opened):
    opened._grouping.value = "By kernel name"
    assert opened._list.numbers()["ns"].to_dict() == {"y": 30, "x": 10}
    opened._grouping.value = "By NVTX range"
    assert opened._list.numbers()["ns"].to_dict() == {"b": 60, "a": 40}
    assert opened.kernels == ["a"]


def test_python_can_select_a_launch_of_another_operator(opened):
    opened.kernels = [3]
    assert opened.panel.kernels == opened._list.selected == [3]
    assert len(opened._list.numbers()) == 4
    with pytest.raises(KeyError, match="no kernel 9"):
        opened.kernels = [9]


def test_a_saved_notebook_keeps_the_mark_of_an_estimate():
    saved = gw.explore(gw.example())._repr_mimebundle_()["text/plain"].splitlines()
    (softmax,) = (line for line in saved if line.startswith("block/attention/softmax "))
    assert softmax.endswith("≈83.7 %")


def test_it_opens_on_a_tab_that_has_figures():
    assert gw.explore(gw.open_profile(CASES / "hit-rate-and-rates.csv")).tab == "MemoryTraffic"
    # With nothing but times, the first tab says what to collect.
    assert gw.explore(profile({TIME: [1]})).tab == "SpeedOfLight"


def test_a_trace_with_counters_and_no_times_opens_on_its_counters():
    assert gw.explore(real("torch/*cupti-metrics*")).panel.data is not None
