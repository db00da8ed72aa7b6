"""Text past a limit is refused before its rows are parsed, and text at the limit opens whole."""

import gzip
import io

import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.readers import ncu_report, raw_counts
from gpuperf_widgets.readers.gpu_trace import files
from gpuperf_widgets.readers.ncu_printed import results, scanning
from gpuperf_widgets.readers.ncu_report import blocks
from gpuperf_widgets.readers.streams import limits, source, text
from tests.support.report_writer import Report, Result, message, prefixed, report

LONG = '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
LONG_ROWS = '"{0}","k","sm__a.sum","","1"\n"{0}","k","sm__b.sum","","2"\n'
WIDE = '"ID","Kernel Name","sm__a.sum","sm__b.sum"\n"","","",""\n'
WIDE_ROW = '"{0}","k","1","2"\n'
RESAVED = "Kernel Name;ID;Metric Name;Metric Unit;Metric Value\r\n"
RESAVED_ROWS = '"k;""x""";{0};sm__a.sum;;1\r\n"k;""x""";{0};sm__b.sum;;2\r\n'
WRAPPED = '"ID,""Kernel Name"",""sm__a.sum"",""sm__b.sum"""\n","""","""","""""\n'
WRAPPED_ROW = '"{0},""k"",""1"",""2"""\n'
CONSOLE = """  k{0}() (1, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
    Section: Command line profiler metrics
    sm__a.sum  1
    sm__b.sum  2
"""


def opened(content):
    return gw.open_profile(io.BytesIO(content.encode()))


def never(*_):
    raise AssertionError("the rows were parsed")


@pytest.mark.parametrize(
    ("header", "rows", "limit", "found"),
    [
        (LONG, LONG_ROWS, (results, "LAUNCHES", 50), "launches is 51,"),
        (WIDE, WIDE_ROW, (results, "LAUNCHES", 50), "launches is 51,"),
        (WIDE, WIDE_ROW, (limits, "CELLS", 100), "metrics is 102,"),
        (RESAVED, RESAVED_ROWS, (results, "LAUNCHES", 50), "launches is 51,"),
        (WRAPPED, WRAPPED_ROW, (limits, "CELLS", 100), "metrics is 102,"),
        ("", LONG + LONG_ROWS.format(0), (results, "LAUNCHES", 50), "launches is 51,"),
        ("", CONSOLE, (results, "LAUNCHES", 50), "launches is 51,"),
    ],
)
def test_a_text_has_its_launches_counted_first(monkeypatch, header, rows, limit, found):
    monkeypatch.setattr(*limit)
    monkeypatch.setattr(text, "CHUNK_BYTES", 100)
    output = "".join(f'"{n}","loss"\n' for n in range(100, 200))
    within = output + header + "".join(map(rows.format, range(50)))
    assert opened(within).value.values.tolist() == [[1, 2]] * 50
    monkeypatch.setattr(scanning._Log, "take_block", never)
    with pytest.raises(gw.ProfileError, match=found):
        opened(within + rows.format(50))


def test_console_text_of_too_many_values_is_refused_at_its_first_launch(monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 100)
    assert opened("".join(map(CONSOLE.format, range(50)))).value.shape == (50, 2)
    monkeypatch.setattr(results.Results, "add", never)
    with pytest.raises(gw.ProfileError, match="metrics is 102,"):
        opened("".join(map(CONSOLE.format, range(51))))


@pytest.mark.parametrize("window", [4, 9, 50, 1 << 14])
def test_a_reports_whole_blocks_are_counted_wherever_a_read_ends(monkeypatch, window):
    made = report(*(Result(metrics={f"a__{'b' * n}.sum": n}) for n in range(1, 30)))
    monkeypatch.setattr(blocks, "_WINDOW_BYTES", window)
    for size, whole in ((len(made.data), 29), (len(made.data) - 1, 28), (made.ends[-2] + 6, 28)):
        stream = io.BytesIO(made.data[:size])
        assert blocks._count_results(stream, len(Report().data), size) == whole


def test_code_that_is_too_large_to_unpack_is_refused_by_its_stated_size():
    size = 2 << 30
    block = prefixed(message({1: 1, 5: size + 4})) + size.to_bytes(4, "little")
    with pytest.raises(gw.ProfileError, match="decompressed size"):
        gw.open_profile(io.BytesIO(gzip.compress(Report().data + block)))


def test_a_gpu_trace_table_has_its_rows_counted_first(monkeypatch):
    def regimes(rows):
        table = b"flattened_event_name\tsm__a.sum\tsm__b.sum\tnote\n" + b"m\t1\t2\tx\n\n" * rows
        with pytest.warns(UserWarning, match="name no metric"):
            return files.read_regimes("t", files.rows_of("t", io.BytesIO(table)), None)[1]

    monkeypatch.setattr(limits, "CELLS", 200)
    assert regimes(50).values.shape == (50, 2, 1)
    monkeypatch.setattr(files, "_numbers", never)
    with pytest.raises(gw.ProfileError, match="rows times values is 102,"):
        regimes(51)


def test_raw_counts_are_refused_as_soon_as_their_labels_are_too_many(monkeypatch):
    monkeypatch.setattr(raw_counts, "_MAX_CELLS", 20)
    monkeypatch.setattr(raw_counts, "_BATCH_ROWS", 5)
    rows = "".join(f"sm__m{n},{n},1\n" for n in range(100))
    with pytest.raises(gw.ProfileError, match="counter times instance is 25,"):
        opened(f"counter,instance,value\n{rows}")


def test_two_spellings_of_a_label_count_once(monkeypatch):
    monkeypatch.setattr(raw_counts, "_MAX_CELLS", 2)
    ds = opened("counter,instance,value\nsm__a,1,3\nsm__b,1.0,4\n")
    assert gw.metric(ds, "sm__b.sum").item() == 4


def test_a_compressed_report_goes_on_after_the_part_that_was_read_ahead(monkeypatch):
    made = report(*(Result(metrics={"a__b.sum": n}) for n in range(200)))
    monkeypatch.setattr(limits, "RESULTS", 200)
    monkeypatch.setattr(blocks, "_MOST_AHEAD", len(made.data) // 2)
    monkeypatch.setattr(ncu_report._Results, "share_of_limit", 1)
    monkeypatch.setattr(ncu_report, "_AHEAD_IN_MEMORY", 100)
    monkeypatch.setattr(source, "_PIECE_BYTES", 100)
    ds = gw.open_profile(io.BytesIO(gzip.compress(made.data)))
    assert ds.value.values.ravel().tolist() == list(range(200))
