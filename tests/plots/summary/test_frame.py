"""How a summary reads in a notebook, and that it stays a DataFrame of numbers."""

import pickle

import pandas as pd
import pytest

import gpuperf_widgets as gw
from tests.support import profile

TIME = "gpu__time_duration.sum"
SOFTMAX = "block/attention/softmax"


@pytest.fixture(scope="module")
def table():
    return gw.summary(gw.example(), "nvtx")


@pytest.mark.parametrize("write", [repr, lambda frame: frame._repr_html_()])
def test_units_and_marks_follow_their_rows(table, write):
    assert "simulated" in write(table).lower()
    for part in (
        table,
        table.sort_values("pct_of_peak"),
        table.query("limiter == 'DRAM'"),
        table[["time", "pct_of_peak"]],
        pickle.loads(pickle.dumps(table)),
    ):
        text = write(part).partition("</style>")[2] or write(part)
        line = text[text.index(SOFTMAX) :].partition("</tr>")[0].partition("\n")[0]
        assert "547 µs" in line
        assert "≈83.7 %" in line
        assert "≈ approximate" in text


def test_a_changed_column_is_never_given_the_old_unit(table):
    scaled = table.assign(time=table["time"] / 1000, mine="<b>")
    assert " ns" not in repr(scaled)
    assert "≈83.7 %" in repr(scaled)
    assert "&lt;b&gt;" in scaled._repr_html_()
    assert "time" not in scaled.quality


def test_other_tables_made_from_it_are_shown_as_pandas_shows_them(table):
    for other in (table.describe(), table.T, table.reset_index(), table.isna()):
        assert repr(other) == repr(pd.DataFrame(other))
    with pytest.raises(ValueError, match="no longer a summary's rows"):
        _ = table.reset_index().quality


def test_text_from_a_profile_stays_text():
    name = '<img src=x onerror="alert(1)">\x1b[2J'
    ds = profile({TIME: [1, 2]}, kernel_name=[name, "b"])
    for table in (gw.summary(ds), gw.summary({name: ds, "<script>": ds})):
        html = table._repr_html_()
        assert "&lt;img" in html
        assert "<img" not in html
        assert "<script" not in html
        assert "\x1b" not in repr(table)


def test_a_long_table_shows_its_costliest_rows_and_counts_the_rest():
    table = gw.summary(profile({TIME: range(1, 101)}))
    assert repr(table).splitlines()[1].startswith("k99 ")
    assert "80 more rows" in repr(table)
    with pd.option_context("display.max_rows", None):
        assert table._repr_html_().count("<tr") == 101
