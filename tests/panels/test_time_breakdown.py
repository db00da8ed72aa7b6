import json

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.cli import main
from tests.support import corpus_path, exports
from tests.support.torch_traces import A100, as_file, document, kernel, on_cpu, trace, training

# Of 6,880 µs, the gaps are 5,110, 120 and 110 µs.
IDLE = "77.6 % idle"


@pytest.fixture(scope="module")
def ds():
    return gw.open_profile(as_file(training()))


def test_the_menus_follow_the_traits_and_set_them(ds):
    panel = gw.TimeBreakdown(ds, within="forward", occurrence=-1)
    menus = panel._menus
    assert (menus["occurrence"].label, panel.data.window.item()) == ("Run 2", 300_000)
    menus["within"].value = "ProfilerStep#2"
    assert (panel.occurrence, panel.data.window.item()) == (None, 900_000)
    panel.within = "missing"
    assert panel.data is None
    menus["within"].label = "The whole trace"
    assert IDLE in panel._view.headline


def test_names_stay_text():
    name = "<img src=x>"
    marked = [on_cpu(cat, name, 0, 99) for cat in ("cpu_op", "user_annotation")]
    panel = gw.TimeBreakdown(trace(*marked, kernel(5, 9, call=1), kernel(60, 70, call=50)))
    panel.within = name
    for html in (panel._view.headline, panel._view.above, panel._view.below):
        assert "&lt;img" in html
        assert "<img" not in html


def test_it_leads_explore_the_report_and_the_summary(ds, tmp_path, capsys):
    explorer = gw.explore(ds)
    assert explorer.tab == "TimeBreakdown"
    assert IDLE in explorer._overall.value
    assert IDLE in gw.report(ds, tmp_path / "r.html").read_text().partition("</header>")[0]
    (path := tmp_path / "t.json").write_text(json.dumps(training()))
    main(["summary", str(path)])
    assert IDLE in capsys.readouterr().out.split("\n\n")[1]
    main(["summary", str(path), "--format", "json"])
    assert json.loads(capsys.readouterr().out)["time_breakdown"][0]["time_ns"]["idle"] == 5_340_000


@pytest.mark.parametrize(("gpu", "is_offered"), [(A100, True), ({"name": "AMD MI250"}, False)])
def test_busy_kernels_lead_to_the_plan_on_nvidia(gpu, is_offered):
    busy = trace(kernel(5, 90, "ampere_sgemm_64x64_nn"), deviceProperties=[{"id": 0, **gpu}])
    lead = gw.explore(busy)._overall.value
    assert "100.0 % matmul" in lead
    assert ("gpuperf plan --from t.json" in lead) == is_offered


def test_a_trace_with_counters_still_opens_on_them(tmp_path):
    samples = {0: ([0, 4000, 8000], {"SM Active": [20, 50, 0]})}
    path = exports.nsys(tmp_path / "run.sqlite", samples, [exports.launch(1000, 2000)])
    explorer = gw.explore(gw.open_profile(path))
    assert explorer.tab == "Timeline"
    assert "100.0 % compute" in explorer._overall.value


def test_the_menu_begins_with_the_steps_and_has_no_range_without_work():
    ranges = {"step 1": (0, 99), "zero_grad": (1, 5), "forward": (6, 50), "step 2": (100, 199)}
    marked = [on_cpu("user_annotation", name, *times) for name, times in ranges.items()]
    panel = gw.TimeBreakdown(trace(*marked, kernel(20, 30, call=10), kernel(120, 130, call=110)))
    labels = [label for label, _ in panel._menus["within"].options]
    assert labels == ["The whole trace", "step 1", "step 2", "forward"]


@pytest.mark.parametrize(
    ("gpu", "remedy"), [(A100, "gpuperf plan --from t.json"), ({"name": "MI250"}, "ran on MI250")]
)
def test_a_tab_that_needs_counters_gives_the_same_way_as_the_lead(gpu, remedy):
    view = gw.WarpStalls(trace(kernel(5, 90), deviceProperties=[{"id": 0, **gpu}]))._view
    assert remedy in view.headline + view.above
    assert "your_program" not in view.headline + view.above


@pytest.mark.parametrize(
    ("name", "is_advised"), [("vectorized_elementwise_kernel", True), ("triton_poi_fused_0", False)]
)
def test_torch_compile_is_not_advised_for_what_it_wrote(name, is_advised):
    busy = trace(on_cpu("cpu_op", "aten::mul", 0, 4), kernel(5, 90, name, call=1))
    assert ("torch.compile" in gw.explore(busy)._overall.value) == is_advised


def test_a_summary_and_a_report_put_what_costs_most_first(tmp_path, capsys):
    events = document(
        kernel(5, 50),
        on_cpu("cpu_op", "aten::eq", 10, 14),
        kernel(50, 52, call=11),
        on_cpu("cpu_op", "aten::mm", 20, 24),
        kernel(52, 9000, call=21),
    )
    (path := tmp_path / "t.json").write_text(json.dumps(events))
    main(["summary", str(path)])
    found, _, table = capsys.readouterr().out.partition("Operator ")
    lines = table.splitlines()[1:]
    assert [line.split()[0] for line in lines] == ["aten::mm", "(other)", "aten::eq"]
    assert "no operator was recorded" in lines[1]
    assert ("* aten::mm [small_grid]" in found, "aten::eq" in found) == (True, False)
    main(["report", str(path), "-o", str(tmp_path / "r.html")])
    header = (tmp_path / "r.html").read_text().partition("</header>")[0]
    assert header.index("aten::mm") < header.index("more finding") < header.index("aten::eq")


def test_times_alone_do_not_blame_the_occupancy_of_pytorchs_matrix_kernels():
    with pytest.warns(gw.ProfileWarning, match="before the recording began"):
        ds = gw.open_profile(corpus_path("torch/h100-qwen.pt.trace.json.gz"))
    products = gw.rollup(ds, "operator").sel(kernel=["aten::mm", "aten::_flash_attention_forward"])
    assert "low_occupancy" not in gw.diagnose(products)["code"].tolist()


@pytest.mark.filterwarnings("ignore::gpuperf_widgets.ProfileWarning")
def test_a_trace_joined_to_counts_alone_opens_on_its_breakdown():
    names = ("a100-alexnet", "a100-alexnet-cupti-metrics")
    pair = [gw.open_profile(corpus_path(f"torch/{name}.pt.trace.json.gz")) for name in names]
    explorer = gw.explore(gw.join(*pair))
    assert explorer.tab == "TimeBreakdown"
    explorer.tab = "SpeedOfLight"
    assert "has counters" not in explorer.panel._view.above
    explorer.tab = "Roofline"
    assert "has counters" in explorer.panel._view.above
