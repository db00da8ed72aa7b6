"""A long Nsight Systems export: opening it against pandas, and what its timeline sends."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.harness import Figure, measure

LABELS = [
    *("GPC Clock Frequency", "SYS Clock Frequency", "GR Active", "SMs Active", "SM Issue"),
    *("Sync Compute in Flight", "Async Compute in Flight", "Tensor Active"),
    *(f"{shader} Warps in Flight" for shader in ("Vertex/Tess/Geometry", "Pixel", "Compute")),
    *("Unallocated Warps in Active SMs", "DRAM Read Bandwidth", "DRAM Write Bandwidth"),
    *("PCIe RX Throughput", "PCIe TX Throughput"),
]
ROWS = 10_000_000

_EXPORT = """
PRAGMA journal_mode = OFF;
CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS
    (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {samples}) SELECT i FROM n;
CREATE TABLE GPU_METRICS AS SELECT i * 100000 rawTimestamp, i * 100000 timestamp, typeId, metricId,
    (i * 7919 + metricId * 31) % 101 value FROM n CROSS JOIN TARGET_INFO_GPU_METRICS;
CREATE TABLE StringIds AS SELECT i id, 'kernel_' || i value FROM n WHERE i < 50;
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT i * 100000 + 9 start, i * 100000 + 900000 end,
    0 deviceId, 7 streamId, i correlationId, 1 << 24 globalPid, i % 47 shortName,
    i % 47 demangledName, 80 gridX, 1 gridY, 1 gridZ, 256 blockX, 1 blockY, 1 blockZ
    FROM n WHERE i % 10 = 0;
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT start - 5 start, globalPid + 1 globalTid,
    correlationId FROM CUPTI_ACTIVITY_KIND_KERNEL;
CREATE TABLE NVTX_EVENTS AS SELECT i * 100000 start, (i + 49) * 100000 end, 59 eventType,
    'layer_' || (i % 1200) text, (1 << 24) + 1 globalTid FROM n WHERE i % 50 = 0;
"""


def write_export(path: Path, rows: int) -> Path:
    """Write samples at 10 kHz, with a launch to every ten and an NVTX range to every fifty."""
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName)")
        insert = "INSERT INTO TARGET_INFO_GPU_METRICS VALUES (281479271677952, ?, ?)"
        db.executemany(insert, enumerate(LABELS))
        db.executescript(_EXPORT.format(samples=rows // len(LABELS)))
    return path


def sent_bytes(panel: Any) -> int:
    """Measure the state of a panel's widgets, as JSON and buffers. BokehJS is not the panel's."""
    buffers: list[bytes] = []
    states, pending = [], [panel]
    while pending:
        widget = pending.pop()
        states.append(widget.get_state())
        pending += getattr(widget, "children", ())
    text = json.dumps(states, default=buffers.append)
    return len(text) + sum(map(len, buffers))


def figures(scratch: Path) -> Iterator[Figure]:
    import gpuperf_widgets as gw

    path = write_export(scratch / "long.sqlite", ROWS)
    ours = measure(
        "import gpuperf_widgets as gw; gw.open_profile", f"gw.open_profile({str(path)!r})", 2
    )
    read = f"pandas.read_sql('SELECT * FROM GPU_METRICS', sqlite3.connect({str(path)!r}))"
    peer = measure("import pandas, sqlite3", read, 2)
    work = f"Nsight Systems export, {ROWS:,} metric rows"
    yield Figure(work, "s", ours.seconds, "pandas.read_sql", peer.seconds, 1.5)
    yield Figure(work, "MB", ours.peak_mb, "pandas.read_sql", peer.peak_mb)
    panel = gw.Timeline(gw.open_profile(path, rows="trace"))
    yield Figure("its timeline, sent to the browser", "MB", sent_bytes(panel) / 1e6, "limit", 1, 1)
    path.unlink()
