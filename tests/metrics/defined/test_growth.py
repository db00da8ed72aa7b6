"""Formulas that would mislead in a rollup get a warning, and the others get none."""

import warnings

import pytest

import gpuperf_widgets as gw
from tests.support.own_metrics import figures, launches

GRID = "launch__grid_size"


def with_formula(formula, rows=slice(None)):
    ds = launches(**{GRID: [10] * 4, "launch__block_size": [32] * 4}).isel(kernel=rows)
    return gw.define(ds, n=1, side=64, fixed="1000", x=formula)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("2 * 4096**3 / duration", "x is neither a total nor a ratio"),
        ("fixed / duration", "x is neither"),
        ("dram_bytes - 500", "x is neither"),
        ("2 * side**3 / duration", "x is neither"),
        (f"dram_bytes / (4 * {GRID})", f"x divides a total by {GRID}"),
    ],
)
def test_a_formula_that_depends_on_the_number_of_launches(formula, words):
    with pytest.warns(gw.ProfileWarning, match=words):
        ds = with_formula(formula)
    assert gw.explain(ds, "x").notes[0].startswith(words)
    assert not gw.explain(ds, "x", "kernel").notes


@pytest.mark.parametrize(
    "formula",
    [
        "dram_bytes / 1e6",
        "dram_bytes / duration / fixed",
        "1 - side / dram_bytes",
        "dram_bytes / (duration + 1e-9)",
        "(dram_bytes + 3) // 4",
        "(dram_bytes / duration) ** 2",
        "2 * 4096**3 * n / duration",
        f"{GRID} * launch__block_size",
        "dram_bytes / launch__block_size",
        "0 * duration",
    ],
)
def test_totals_and_their_ratios(formula):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not gw.explain(with_formula(formula), "x").notes


def test_one_launch_needs_no_warning_and_the_advice_gives_the_right_figure():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert figures(with_formula("1000 / duration", [0]), "x") == [10]
        assert figures(gw.rollup(with_formula(f"dram_bytes / (n * {GRID})")), "x") == [9800 / 40]
