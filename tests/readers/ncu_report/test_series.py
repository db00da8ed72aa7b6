"""The short cut for samples that are doubles gives what protobuf gives, whatever the bytes."""

import random
import struct
from dataclasses import replace

import pytest
from google.protobuf.message import DecodeError

import gpuperf_widgets as gw
from gpuperf_widgets.readers.ncu_report import series
from gpuperf_widgets.readers.ncu_report.messages import decode, messages
from tests.support.report_writer import SIGNAL, report, sampled

TIMES = [1_700_000_000_000_000_000 + 1000 * step for step in range(40)]


def encoded(name, scale, times=TIMES):
    data = messages()["Series"](name=name).SerializeToString()
    for step, when in enumerate(times):
        key = messages()["Value"](u64=when).SerializeToString()
        data += b"\x1a\x17\x0a\x0a" + key + b"\x12\x09\x19" + struct.pack("<d", scale * step)
    return data + b"\x20\x01"


def plain(pairs):
    try:
        return [(name, one.times().tolist(), one.values().tobytes()) for name, one in pairs]
    except DecodeError:
        return None


def by_protobuf(metrics):
    for data in metrics:
        message = decode("Series", data)
        yield message.name, series.Series(message.instances)


def test_signals_share_their_times_only_with_those_of_their_own_pass():
    later = [when + 1 for when in TIMES]
    found = dict(series.decoded_series([encoded(1, 1), encoded(300, 2), encoded(3, 3, later)]))
    assert found[1].times() is found[300].times()
    assert (found[300].times().tolist(), found[3].times().tolist()) == (TIMES, later)
    assert found[300].values().tolist() == list(range(0, 80, 2))


@pytest.mark.parametrize("place", [slice(0, 30), slice(-30, None), slice(None)])
def test_damaged_samples_read_as_protobuf_reads_them(place):
    rng, sound = random.Random(0), encoded(2, 2)
    for _ in range(500):
        damaged, at = bytearray(sound), rng.choice(range(len(sound))[place])
        damaged[at : at + rng.choice([0, 1, 1, 2])] = rng.choice([b"", b"\x1a", rng.randbytes(1)])
        metrics = [encoded(1, 1), bytes(damaged), bytes(damaged)]
        assert plain(series.decoded_series(metrics)) == plain(by_protobuf(metrics))


def test_samples_are_read_from_their_stretches_or_else_from_the_whole_launch(tmp_path):
    launch, other = sampled(level=20.0), SIGNAL.replace("sm__", "tpc__")
    launch.metrics |= {f"sm__m{n}.sum": n for n in range(100)}
    launch.metrics[other] = sampled(level=30.0).metrics[SIGNAL]
    path = report(sampled(), launch).at(tmp_path / "r.ncu-rep")
    handle = gw.open_profile(path).handle.values[1]
    first, second = handle.stretches
    assert first.size + second.size < handle.size / 2
    only_the_stretches = replace(handle, size=0)
    misplaced = replace(handle, stretches=(first, second._replace(start=1)))
    for one in (only_the_stretches, misplaced):
        assert one.load()[other].values.ravel().tolist() == [30.0] * 3
        assert one.load()[SIGNAL].values.ravel().tolist() == [20.0] * 3
    report(sampled(), sampled(level=20.0, name="a longer name")).at(path)
    with pytest.raises(gw.ProfileError, match="has changed"):
        handle.load()
