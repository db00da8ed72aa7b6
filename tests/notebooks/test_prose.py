"""The check on the tutorials' figures must be able to fail."""

import pytest

from tests.notebooks.prose import expression_for, faults

CLAIMS = ["DRAM is at {dram:.1f} %", "it takes {passes}", "given: sectors of 32 bytes"]
PROSE = (
    "DRAM is at 83.7 % on the A100, in sectors of 32 bytes, and it takes 3.\n"
    "1. Run `gw.Instances(ds, kernels=28)` on [FP64](03-low-ipc.ipynb).\n"
    "```python\nx = 1\n```\n"
)


def check(prose, claims=CLAIMS, dram=83.71):
    return faults(prose, eval(expression_for(claims), {"dram": dram, "passes": 3}))


def test_names_code_links_and_numbering_are_no_figures():
    assert check(PROSE) == []


def test_a_changed_result_fails():
    assert "the prose does not say: DRAM is at 83.8 %" in check(PROSE, dram=83.8)


@pytest.mark.parametrize(
    ("old", "new"),
    [("83.7", "83.6"), ("takes 3", "takes 30"), ("takes 3", "takes 3.5"), ("32", "64")],
)
def test_changed_prose_fails(old, new):
    assert check(PROSE.replace(old, new))[0].startswith("the prose does not say")


@pytest.mark.parametrize(
    "added",
    ["L2 is at 83.7 %.", "It is 2x faster.", "It takes `12.5` µs.", "Twice as fast.", "Half idle."],
)
def test_a_new_figure_fails(added):
    (fault,) = check(PROSE + added)
    assert fault.startswith("nothing checks")


def test_a_figure_typed_into_a_claim_is_not_checked_by_it():
    (fault,) = check(PROSE, ["DRAM is at 83.7 %", *CLAIMS[1:]])
    assert fault.startswith("nothing checks 83.7")
