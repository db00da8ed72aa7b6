"""How long it takes to refuse a file that is just over a limit, or is damaged at its very end."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Figure, measure
from benchmarks.inputs import READY
from gpuperf_widgets.readers.streams import limits
from tests.support.report_writer import Report, Result, message, prefixed

_REFUSE = """
    try:
        gw.open_profile({path!r})
    except gw.ProfileError as error:
        assert {cause!r} in str(error), error
    else:
        raise AssertionError("it was opened")
"""
_LIMIT = "over the limit"
_LONG_HEADER = b'"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'


def _report(launches: int, metrics: int) -> bytes:
    result = Result(metrics={f"sm__m{n}.sum": n for n in range(metrics)})
    made = Report().block(result)
    first = made.data
    return first + made.block(result).data[len(first) :] * (launches - 1)


def _gzipped(launches: int, metrics: int) -> bytes:
    return gzip.compress(_report(launches, metrics), 1)


def _long_csv() -> bytes:
    rows = (b'"%d","k","sm__m.sum","","1"\n' % n for n in range(limits.RESULTS + 1))
    return _LONG_HEADER + b"".join(rows)


def _resaved_csv() -> bytes:
    return _long_csv().replace(b'"', b"").replace(b",", b";").replace(b"\n", b"\r\n")


def _resaved_wide_csv() -> bytes:
    header = b"ID,Process ID,Kernel Name" + b"".join(b",sm__m%d.sum" % n for n in range(1000))
    rows = (b"\n%d,7,k" % n + b",1" * 1000 for n in range(limits.CELLS // 1000 + 1))
    return header + b"".join(rows)


def _console() -> bytes:
    title = b"  k() (1, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 8.6\n"
    table = b"    Section: Command line profiler metrics\n    sm__cycles_active.sum  cycle  1\n"
    return (title + table) * (limits.RESULTS + 1)


def _bomb(start: bytes, filling: bytes) -> bytes:
    return gzip.compress(start) + gzip.compress(filling * ((16 << 20) // len(filling))) * 250


def _code_bomb() -> bytes:
    size = 4000 << 20
    block = prefixed(message({1: 1, 5: size + 4})) + size.to_bytes(4, "little")
    return _bomb(Report().data + block, b"\0")


def _raw_counts() -> bytes:
    rows = (b"%d,sm__m%d,1\n" % divmod(n, 1000) for n in range(2_001_000))
    return b"kernel,counter,value\n" + b"".join(rows)


def _wide_regimes() -> bytes:
    header = b"flattened_event_name" + b"\tsm__m.sum" * 1000
    return header + (b"\na" + b"\t1" * 1000) * (limits.CELLS // 2000 + 1)


def _trace() -> bytes:
    event = b'{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 1},\n'
    return b'{"traceEvents": [' + event * 1_000_000 + b"{]"


#: What is wrong, how to make the file, and words from the error.
_CASES: tuple[tuple[str, Callable[[], bytes], str], ...] = (
    ("a report of too many launches", lambda: _report(limits.RESULTS + 1, 1), _LIMIT),
    ("the same, gzipped", lambda: _gzipped(limits.RESULTS + 1, 1), _LIMIT),
    ("the same with 20 metrics, gzipped", lambda: _gzipped(limits.RESULTS + 1, 20), _LIMIT),
    ("a report of too many values", lambda: _report(limits.CELLS // 2000 + 1, 2000), _LIMIT),
    ("a CSV of too many launches", _long_csv, _LIMIT),
    ("the same, saved again by a spreadsheet", _resaved_csv, _LIMIT),
    ("a wide CSV of too many values, saved again", _resaved_wide_csv, _LIMIT),
    ("console text of too many launches", _console, _LIMIT),
    ("a gzip bomb of compiled code", _code_bomb, _LIMIT),
    ("a gzip bomb of text", lambda: _bomb(b"", b"x" * 63 + b"\n"), _LIMIT),
    ("raw counts in too many lines", lambda: b"counter,value\n" + b"a,1\n" * 5_000_001, _LIMIT),
    (
        "a GPU Trace table of too many lines",
        lambda: b"flattened_event_name\tsm__m.sum\n" + b"a\t1\n" * 2_000_000,
        _LIMIT,
    ),
    ("raw counts of too many launches and counters", _raw_counts, _LIMIT),
    ("a GPU Trace table of too many values", _wide_regimes, _LIMIT),
    ("a PyTorch trace of a million events, damaged at its end", _trace, ""),
)


def figures(scratch: Path) -> Iterator[Figure]:
    path = scratch / "refused"
    for what, make, cause in _CASES:
        size = path.write_bytes(make())
        refusal = measure(READY, _REFUSE.format(path=str(path), cause=cause), 1)
        yield Figure(f"refusing {what} ({size / 1e6:,.1f} MB)", "s", refusal.seconds, "a wait", 2)
