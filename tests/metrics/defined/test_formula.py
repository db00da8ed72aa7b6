"""What a formula may hold, what it comes to, and how an error points at its fault."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuperf_widgets as gw
from gpuperf_widgets.metrics.defined.formula import BadFormula, parse_formula
from gpuperf_widgets.schema import QUALITIES
from tests.support import profile
from tests.support.own_metrics import INSTRUCTIONS, TIME, launches

NAN = np.nan
pytestmark = pytest.mark.filterwarnings("ignore:x is neither a total")


def result(formula, ds=None):
    return gw.metric(gw.define(launches() if ds is None else ds, x=formula), "x")


def marked(message):
    """The part of the formula that a message has carets beneath."""
    lines = str(message).splitlines()
    at = next(number for number, line in enumerate(lines) if set(line.strip()) == {"^"})
    return lines[at - 1][lines[at].index("^") : len(lines[at])]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("dram_bytes / duration", [12, 2, 20, 10]),
        (" -duration\n + 2 * (dram__bytes_write.sum - 1e2) ", [100, 700, -400, 3400]),
        ("dram__bytes_read.sum.per_second / 1_000_000_000", [10, 0, 20, 5]),
        ("(duration / 100) ** 2 + 2 ** -1", [1.5, 9.5, 4.5, 16.5]),
        ("duration // 150 + duration % 150", [100, 2, 51, 102]),
        ("2 ** 10", [1024] * 4),
        (f"duration / {INSTRUCTIONS}", [10, 5, 2, NAN]),
        (f"1 / (1 / {INSTRUCTIONS})", [10, 60, 100, NAN]),
        (f"(1 / {INSTRUCTIONS}) ** 0", [1, 1, 1, NAN]),
        ("(200 - duration) ** 0.5", [10, NAN, 0, NAN]),
        ("10 ** duration", [1e100, 1e300, 1e200, NAN]),
        ("duration / 0 + 0 % 0", [NAN] * 4),
    ],
)
def test_arithmetic(formula, expected):
    np.testing.assert_allclose(result(formula), expected)


def test_a_sampled_metric_can_be_named_with_its_colon():
    name = "pmsampling:dram__bytes.sum"
    assert result(f"2 * {name}", profile({TIME: 1, name: 4, "dram__bytes.sum": 7})).item() == 8


@pytest.mark.parametrize(
    ("formula", "fault", "words"),
    [
        ("1 + __import__('os').getcwd()", "__import__('os').getcwd()", "not plain arithmetic"),
        ("2 * max(duration, 1)", "max(duration, 1)", "not plain arithmetic"),
        ("duration.__class__ + 1", "duration.__class__", "not plain arithmetic"),
        ("(1 + duration).real", "(1 + duration).real", "not plain arithmetic"),
        ("duration[0] / 2", "duration[0]", "not plain arithmetic"),
        ("1 + (duration > 2)", "duration > 2", "not plain arithmetic"),
        ("1 + (lambda: 2)", "lambda: 2", "not plain arithmetic"),
        ("'a' * 9", "'a'", "not plain arithmetic"),
        ("duration * True", "True", "not plain arithmetic"),
        ("duration * 2j", "2j", "not plain arithmetic"),
        ("1 << 40", "1 << 40", "not plain arithmetic"),
        ("duration ^ 2", "^", r"a power is written \*\*"),
        ("duration × 2", "×", "the character '×'"),
        ("duration # / 2", "#", "the character '#'"),
        ("duration\0", "?", "the character"),
        ("2 * (duration + 1", "(", "never closed"),
        ("duration / / 2", "/", "cannot be read"),
        ("duration /", "", "cannot be read"),
        ("9 ** 9 ** 9", "9 ** 9", "the limit is 100"),
        ("(9 ** 99) ** 99", "(9 ** 99) ** 99", "too large"),
        ("duration * 1e999", "1e999", "too large"),
        ("1 + " + "9" * 400, "9" * 400, "too large"),
    ],
)
def test_the_error_points_at_the_fault(formula, fault, words):
    with pytest.raises(ValueError, match=f"the formula of x .*{words}") as caught:
        result(formula)
    assert marked(caught.value) == fault


@pytest.mark.parametrize(
    "formula", ["", "1+" * 5000 + "1", "1+" * 900 + "1", "-" * 1900 + "1", "(" * 900 + ")" * 900]
)
def test_a_formula_is_bounded_in_size(formula):
    with pytest.raises(BadFormula):
        result(formula)


@given(st.text("ab_.:19e+-*/%^()[], '\n\0é", max_size=30))
def test_any_text_is_parsed_or_refused(text):
    with contextlib.suppress(BadFormula):
        formula = parse_formula("x", text)
        for name, (start, end) in formula.terms.items():
            assert formula.text[start:end].lstrip("( ")[0] == name[0]


def test_an_unknown_term_is_pointed_at_with_its_near_matches():
    with pytest.raises(gw.MissingMetric, match="dram_bytes") as caught:
        result("duration / dram_byts")
    assert marked(caught.value) == "dram_byts"
    with pytest.raises(gw.MissingMetric) as caught:
        result("dram_bytes / flops")
    assert marked(caught.value) == "flops"
    assert "Roofline" in caught.value.command
    with pytest.raises(gw.MissingMetric, match="your own needed"):
        gw.define(launches(), needed=5, x="neded / 2")


@pytest.mark.parametrize(
    ("formulas", "cycle"),
    [({"a": "1 + a"}, "a → a"), ({"a": "b", "b": "c / 2", "c": "duration * a"}, "a → b → c → a")],
)
def test_a_cycle_is_named(formulas, cycle):
    with pytest.raises(ValueError, match=cycle) as caught:
        gw.define(launches(), **formulas)
    assert marked(caught.value) == cycle.split(" → ")[1]


@pytest.mark.parametrize(
    ("formula", "quality"),
    [
        ("2 * x__exact.sum", "exact"),
        ("x__exact.sum / x__near.sum", "approximate"),
        ("x__exact.sum / x__least.sum", "upper_bound"),
        ("x__least.sum / x__most.sum", "lower_bound"),
        ("x__least.sum / x__least.sum", "approximate"),
        ("100 - x__most.sum", "lower_bound"),
        ("-2 * x__most.sum", "lower_bound"),
        ("(1 - x__exact.sum) / x__least.sum", "lower_bound"),
        ("x__least.sum ** 2", "lower_bound"),
        ("x__least.sum ** -1", "upper_bound"),
        ("0.5 ** x__least.sum", "upper_bound"),
        ("x__least.sum % 3", "approximate"),
    ],
)
def test_a_bound_turns_where_the_result_moves_against_its_term(formula, quality):
    names = [f"x__{word}.sum" for word in ("exact", "near", "most", "least")]
    ds = profile(dict.fromkeys(names, 4), quality=np.arange(len(QUALITIES)))
    assert result(formula, ds).quality.item() == quality


@pytest.mark.parametrize(
    ("formula", "unit"),
    [
        ("dram_bytes / duration", "byte/ns"),
        ("dram_read_bytes - dram_write_bytes", "byte"),
        ("dram_read_bytes / dram_bytes", ""),
        ("1 / duration", "1/ns"),
        ("dram_bytes / duration * 1e9", ""),
        ("dram_bytes + duration", ""),
        ("dram_bytes * duration", ""),
    ],
)
def test_a_unit_is_given_only_where_it_is_sure(formula, unit):
    assert result(formula).units == unit


def test_a_long_formula_is_quoted_only_around_its_fault():
    with pytest.raises(ValueError, match="a power is written") as caught:
        gw.define(launches(), x="duration + " * 30 + "1 ^ 2" + " + duration" * 30)
    _, quoted, marks = str(caught.value).splitlines()
    assert len(quoted) < 120
    assert quoted[marks.index("^") - 2 :].startswith("1 ^ 2")
