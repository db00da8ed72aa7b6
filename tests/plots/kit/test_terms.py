import re

import pytest
from markupsafe import Markup

import gpuperf_widgets as gw
from gpuperf_widgets.export.content import _packed
from gpuperf_widgets.plots.kit.markup import code, join, note, plain_text, strong, table, tag
from gpuperf_widgets.plots.kit.terms import explained


def tooltips(html):
    found = re.findall(r'<abbr class="gw-term" title="([^"]*)">([^<]*)</abbr>', html)
    return [(word, Markup(title).unescape()) for title, word in found]


def test_the_first_use_of_each_term_is_explained_and_no_word_changes():
    html = note(strong("L1TEX"), " is at ≈81 %: an SM's warps take 2 wavefronts, and warps wait.")
    found = tooltips(explained(html))
    assert [word for word, _ in found] == ["L1TEX", "≈", "SM", "warps", "wavefronts"]
    assert found[3][1] == "Warp: A group of 32 threads that run each instruction together."
    assert plain_text(explained(html)) == plain_text(html)


@pytest.mark.parametrize(
    "html",
    [
        join("block/warp_sum, warp::sum, wave.cu:12, apply<SM> and LSUIN"),
        join("The rate can pass its peak."),
        code("warp = 1"),
        tag("span", "L2", title="The hit rate of L2"),
        table(["Name"], [["warp"]], "l"),
    ],
)
def test_names_code_and_other_tooltips_are_left_alone(html):
    assert explained(html) == html


def test_panels_and_the_report_explain_a_view_alike():
    panel = gw.Occupancy(gw.example("lavamd"))
    in_report = _packed(panel._view)
    headline = tooltips(in_report["above"])
    assert "Occupancy" in [meaning.partition(":")[0] for _, meaning in headline]
    assert set(headline) <= set(tooltips(panel._head.value + panel._above.value))
    assert tooltips(in_report["below"]) == tooltips(panel._below.value) != []
