"""Descriptions say what a metric is, or that they cannot."""

import re

import pytest

from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.metrics.search.describing import describe, meaning_of
from tests.support import ACTIVE, corpus_files, opened

UNDESCRIBED = "no description here"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
            "Bank conflicts in L1, for shared memory loads. Total of all L1 caches.",
        ),
        (
            "lts__t_sectors_aperture_sysmem_op_write_lookup_miss.max.per_second",
            "32-byte sectors looked up in L2, to addresses in host memory, for writes, misses "
            "only. Per second, highest of the L2 slices.",
        ),
        (
            f"sm__pipe_fp64_cycles_active{ACTIVE}",
            "Cycles in which the FP64 pipe (double precision) was busy. Percent of peak over "
            "active cycles, mean of the SMs.",
        ),
        (
            "dram__bytes.sum.peak_sustained",
            "Hardware peak, not a measurement, of: Bytes read from or written to DRAM. Per cycle, "
            "total of all channels.",
        ),
        ("sm__warps_active.sum", "Resident warps. Added up over cycles, total of all SMs."),
        ("sm__cycles_elapsed.avg.per_second", "Clock frequency of the SM. Mean of the SMs."),
        ("pmsampling:pcie__read_bytes.sum", "Bytes read over PCIe. Sampled over time."),
        ("pcie__cycles_active.sum", "Clock cycles of PCIe, busy or not."),
        ("launch__grid_size", "Blocks in the grid."),
        ("device__attribute_warp_size", "A fixed property of the GPU: warp size."),
        ("my_column", ""),
    ],
)
def test_a_description(name, text):
    assert describe(name) == text


@pytest.mark.parametrize(
    "counter",
    [
        "lts__t_sectors_except_op_read",
        "lts__t_sectors_op_readahead",
        "sm__pipe_new_cycles_active",
        "smsp__warps_issue_stalled_new_reason",
        "sm__ops_path_tensor_src_fp16_per_warp",
    ],
)
def test_one_unknown_word_leaves_a_counter_undescribed(counter):
    assert re.fullmatch(f"A counter of [^,]+, with {UNDESCRIBED}.", describe(counter))


def test_the_sum_of_a_curve_is_not_passed_off_as_occupancy():
    assert "means nothing" in describe("derived__pct_occupancy_per_block_size")


def test_every_short_key_is_described():
    assert all(meaning_of(parse(name).counter) for names in KEYS.values() for name in names)


@pytest.mark.parametrize("path", corpus_files("ncu-rep/*", "nsys/a4000-*", "gputrace/*-game"))
def test_nearly_all_real_metrics_are_described(path):
    texts = [describe(name) for name in opened(path)["metric"].values]
    assert sum(not text or UNDESCRIBED in text for text in texts) <= 0.02 * len(texts)


#: What ncu's own text may say of a counter, and what ours must then say too.
_FACTS = {
    r"that missed|tag-miss": "misses only",
    r"that hit$|tag-hit and data-hit": "hits only|[Hh]it rate",
    r"global loads": "global.* (loads|copies)",
    r"(local|global|surface) stores": r"\1.* stores",
    r"alias of \w+_elapsed": "Clock cycles",
    r"for reads": "reads",
    r"for writes": "writes",
    r"\(sysmem\)": "host memory",
    r"\(peermem\)": "another GPU",
    r"\(vidmem\)": "DRAM",
    r"all threads predicated off": "every thread predicated off",
    r"# of thread instructions": "each thread",
    r"# of warp instructions executed": "Warp instructions executed",
    r"# of (bytes|sectors|cycles)(?! (each|per))\b": r"(?i)\1|hit rate",
}


def test_descriptions_agree_with_ncus_facts_in_other_words(nvidias_metrics):
    known = {
        name: text for name, text in nvidias_metrics.items() if meaning_of(parse(name).counter)
    }
    assert len(known) > 3000
    wrong = [
        (name, theirs)
        for name, theirs in known.items()
        for fact, ours in _FACTS.items()
        if (found := re.search(fact, theirs)) and not re.search(found.expand(ours), describe(name))
    ]
    assert wrong == []

    def runs(text):
        words = re.findall(r"\w+", text.lower())
        return {tuple(words[at : at + 6]) for at in range(len(words) - 5)}

    assert [name for name, text in known.items() if runs(text) & runs(describe(name))] == []
