"""The sum by hand adds up as it stands on the screen, and gives the figure that `rollup` gives."""

import re
from html import unescape

import numpy as np
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.analysis.levels import default_grouping
from gpuperf_widgets.analysis.rollup import roll_metrics
from gpuperf_widgets.analysis.rollup.working import Working
from gpuperf_widgets.analysis.summary.flat import default_metrics
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.rollup.by_hand import working_html
from tests.aggregation.test_rules import TIME, TWO_LIMITS
from tests.support import ELAPSED, corpus_files, opened, profile
from tests.support.own_metrics import defined

pytestmark = pytest.mark.filterwarnings("ignore::gpuperf_widgets.ProfileWarning")

FILES = ("ncu-rep/*", "ncu-csv/*", "ncu-text/*", "nsys/a100-*", "gputrace/*-[3m]*")
OTHER_METRICS = (
    *("duration", "ipc", "occupancy", "l2_hit_rate"),
    *("dram_read_bytes", "smsp__inst_executed.sum", "smsp__pcsamp_sample_count"),
)
#: Six digits are written, and a result has two decimals.
DIGITS = {"rel": 3e-5, "abs": 1e-9}


def plain(html):
    return unescape(re.sub("<.*?>", "", html))


def figure(text):
    return float(text.split()[0].replace(",", "").replace("–", "nan"))


class Screen:
    """The first table and equation of a working, read back from its HTML."""

    def __init__(self, html):
        html = str(html)  # Some versions of Markup escape what it is partitioned at.
        self.text = plain(html)
        header, *rows = re.findall("<tr>(.*?)</tr>", html.partition("</table>")[0])
        self.header = list(map(plain, re.findall("<th.*?>(.*?)</th>", header)))
        self.lines, self.opened = [], []
        for row in rows:
            cells = dict(
                zip(self.header, map(plain, re.findall("<td.*?>(.*?)</td>", row)), strict=True)
            )
            (self.opened if "gw-inner" in row else self.lines).append(cells)
        self.total = self.lines.pop() if self.lines[-1]["Kernel"] == "Σ" else None
        equation = re.match("</div></div><pre>(.*?)</pre>", html.partition("</table>")[2])
        self.steps = plain(equation[1]).split(" = ") if equation else None

    def check(self, expected):
        """Do what a reader with a calculator would."""
        result = figure(self.steps[-1])
        assert result == pytest.approx(expected, rel=3e-5, abs=0.0051)
        summed = [name for name in self.header[1:] if self.total[name] and name != "Time"]
        for name in summed:
            assert _sum(self.lines, name) == pytest.approx(figure(self.total[name]), **DIGITS)
            if self.opened:
                assert _sum(self.opened, name) == pytest.approx(
                    _sum(self.lines[-1:], name), **DIGITS
                )
        *_, product = summed
        if " × " in product:
            at = self.header.index(product)
            for line in self.lines + self.opened:
                left, right, both = (figure(line[name]) for name in self.header[at - 2 : at + 1])
                assert np.isnan(left * right) or left * right == pytest.approx(both, **DIGITS)
        totals = [self.total[name] for name in summed]
        if len(self.steps) == 2:
            assert self.steps[1].split()[0] in totals
            return
        factor, top, bottom = re.fullmatch(r"(100 × )?(\S+) / (\S+)", self.steps[1]).groups()
        assert {top, bottom} <= set(totals)
        quotient = (100 if factor else 1) * figure(top) / figure(bottom)
        assert quotient == pytest.approx(result, rel=3e-5, abs=0.0051)


def _sum(lines, name):
    return np.nansum([figure(line[name]) for line in lines])


def by_hand(ds, metric, **options):
    return Screen(
        gw.Rollup(ds, by=None, metrics=[metric], **options)._below.value.partition("By hand")[2]
    )


def check_every_sum(ds):
    table = Table(ds)
    others = [name for name in OTHER_METRICS if not table[name].empty]
    metrics = list(dict.fromkeys([*default_metrics(table), *others]))
    for by in (None, default_grouping(table)):
        rolled, _ = roll_metrics(table, metrics, by=by)
        largest = int(rolled.members.count.argmax())
        if rolled.members.count[largest] < 2:
            continue
        whole = gw.rollup(ds, by).isel(kernel=[largest])
        for name in metrics:
            screen = Screen(working_html(Working(table, rolled, largest, name, "pooled")))
            expected = Table(whole)[name].value.item()
            if np.isnan(expected):
                assert screen.steps is None
                assert "give no figure" in screen.text
            elif "follows from other metrics" in screen.text:
                arithmetic = re.search(r"its own\..*? = (.*?) = ", screen.text)[1]
                worked_out = eval(arithmetic.replace("×", "*").replace(",", ""))
                assert worked_out == pytest.approx(expected, **DIGITS)
            elif name.endswith("peak_sustained"):
                assert {figure(line[screen.header[-1]]) for line in screen.lines} == {expected}
            else:
                assert screen.steps, (by, name, screen.text)
                screen.check(expected)


@pytest.mark.parametrize("path", corpus_files(*FILES))
def test_it_adds_up_on_real_profiles(path):
    ds = opened(path)
    if ds.sizes["kernel"] == 1:
        ds = ds.isel(kernel=[0, 0]).assign_coords(kernel=[0, 1])
    if not Table(ds).failed.all():
        check_every_sum(ds)


def test_it_adds_up_on_the_example():
    check_every_sum(gw.example())


def test_without_cycles_it_shows_the_sum_over_time():
    screen = by_hand(profile({TIME: [100, 300], f"lts__throughput{ELAPSED}": [80, 40]}), "l2")
    assert screen.steps == ["Σ (% × time) / Σ time", "20,000 / 400", "50.00 %"]
    assert "–" not in screen.text


def test_a_throughput_derived_from_bytes_is_not_called_pooled_or_a_bound():
    bus = {"global_memory_bus_width": [4, 4], "memory_clock_rate": [1e6, 1e6]}
    counts = {"dram__bytes_read.sum": [80, 120], "dram__bytes_write.sum": [0, 0]}
    counts |= {f"device__attribute_{name}": values for name, values in bus.items()}
    ds = profile({TIME: [100, 300], **counts})
    screen = by_hand(ds, "dram")
    screen.check(50)
    for text in (screen.text, repr(gw.explain(ds, "dram"))):
        assert "upper bound" not in text
        assert "parts" not in text


def test_a_pooled_throughput_adds_up_its_busiest_part():
    by_hand(profile(TWO_LIMITS), "sm").check(60)
    by_hand(profile(TWO_LIMITS), "sm", throughput="time_weighted").check(82.5)


@pytest.mark.parametrize("kernels", [20, 200])
def test_the_largest_kernels_are_shown_and_the_rest_opens(kernels):
    counts = np.arange(1, kernels + 1)
    ds = profile({TIME: counts[::-1], "dram__bytes_read.sum": counts})
    screen = by_hand(ds, "dram_read_bytes")
    *shown, rest = (figure(line["Value, byte"]) for line in screen.lines)
    assert (shown, rest) == (counts[:-9:-1].tolist(), counts[:-8].sum())
    assert figure(screen.opened[0]["Value, byte"]) == kernels - 8
    screen.check(counts.sum())


def test_a_count_over_all_instances_is_added_up_as_one():
    counts = {"sm__inst_executed.sum": [108_000, 216_000], "sm__cycles_elapsed.avg": [500, 1000]}
    ds = profile({TIME: [1, 2], "launch__sm_count": [108, 108], **counts})
    screen = by_hand(ds, "sm__inst_executed.sum")
    assert screen.total["Count"] == "324,000"
    assert "all 108 instances" in screen.text
    assert "100 × 324,000 / 648,000 = 50.00 %" in screen.text


def test_with_gaps_skipped_only_the_kernels_that_count_are_in_the_sum():
    ds = profile({TIME: [1, 3, 4], f"lts__throughput{ELAPSED}": [80, 40, np.nan]})
    assert by_hand(ds, "l2").steps is None
    assert "makes their group NaN" in by_hand(ds, "l2").text
    skipped = by_hand(ds, "l2", skipna=True)
    skipped.check(50)
    assert "1 of 3 kernels lack this metric. The figure is that of the rest." in skipped.text


def test_a_cross_check_is_off_by_the_difference_of_the_written_figures():
    ds = profile({TIME: [1, 3], f"lts__throughput{ELAPSED}": [10.0, 10.0088]})
    screen = by_hand(ds, "l2")
    assert screen.steps[-1] == "10.01 %"
    assert "10.00 %-0.01" in screen.text


def test_a_group_that_covers_part_of_its_time_has_that_part_of_its_weight():
    ds = profile({TIME: [1, 3, 4], f"lts__t_sectors{ELAPSED}": [80, np.nan, 30]})
    groups = gw.rollup(ds, np.array([0, 0, 1]), skipna=True)
    by_hand(groups, f"lts__t_sectors{ELAPSED}", skipna=True).check(40)


def test_notes_are_about_the_operator_on_show():
    ds = profile(
        {TIME: [1] * 4, "dram__bytes_read.sum": [1, 2, 3, np.nan]}, kernel_name=list("aabb")
    )
    assert "lack this metric" not in gw.Rollup(ds, operator="a")._below.value
    assert "1 of 2 kernels lack this metric" in gw.Rollup(ds, operator="b")._below.value


def test_a_peak_is_asked_for_only_where_it_would_be_of_use():
    panel = gw.Rollup(profile({TIME: [1, 2], "lts__t_bytes.sum": [32, 64]}))
    assert "Type one in" not in panel._below.value
    assert panel._form._peak.layout.display == "none"
    assert f"lts__t_bytes{ELAPSED}" in panel._below.value


def test_a_users_formula_is_worked_out_from_the_totals_of_its_terms():
    table = Table(defined())
    rolled, frame = roll_metrics(table, default_metrics(table), by="kernel_name")
    assert frame["waste"].tolist() == [1.5, 8000 / 3000]
    page = plain(working_html(Working(table, rolled, 0, "waste", "pooled")))
    assert "dram_bytes / needed = 1,800 / 1,200 = 1.5" in page
    assert "Σ value = 1,200" in plain(working_html(Working(table, rolled, 0, "needed", "pooled")))
