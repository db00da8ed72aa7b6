"""Every panel's picker finds metrics as `find_metrics` does."""

import pytest

import gpuperf_widgets as gw
from tests.support import profile

TEX_ATOMICS = "lts__t_sectors_srcunit_tex_op_atom.sum"


@pytest.fixture
def rollup():
    names = ["gpu__time_duration.sum", "dram__bytes_read.sum", TEX_ATOMICS]
    return gw.Rollup(profile(dict.fromkeys(names, 1)), metrics=[])


def test_enter_takes_the_best_match_under_its_short_key(rollup):
    for text in ("L2 atomcs", "bytes read", "dram__bytes_read.sum.per_second"):
        assert rollup._form._add.listing(text)["leads"]
        rollup._form._add.enter(text)
    assert rollup.metrics == [TEX_ATOMICS, "dram_read_bytes", "dram__bytes_read.sum.per_second"]


def test_enter_never_swaps_a_whole_name_for_one_that_is_like_it(rollup):
    listing = rollup._form._add.listing("lts__t_sectors_op_atom.sum")
    assert (listing["lines"][0][0], listing["leads"]) == (TEX_ATOMICS, False)
    rollup._form._add.enter("lts__t_sectors_op_atom.sum")
    assert rollup.metrics == []
    assert "--metrics lts__t_sectors_op_atom.sum" in rollup._above.value


def test_the_timeline_offers_each_sampled_signal_once():
    panel = gw.Timeline(gw.example(), kernels=13)
    panel._picker.enter("no such thing")
    assert panel.metrics == ()
    panel._picker.enter("dram bytes written")
    (added,) = panel.metrics
    assert "dram__bytes_write" in added
    assert added not in dict(panel._picker.listing("")["lines"])


def test_instances_shows_the_counter_that_was_found():
    panel = gw.Instances(gw.example(), kernels=13)
    panel._picker.enter("L2 sectors")
    assert panel.counter == panel._picker.value == "lts__t_sectors"
    panel.counter = "lts__t_sectros"
    assert "Near matches: lts__t_sectors" in panel._head.value
