"""Nsight Compute's binary reports: `.ncu-rep`, `.ncu-repz`, `.nsight-cuprof-report`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from google.protobuf.message import DecodeError

from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.names import DURATION, is_sampled
from gpuperf_widgets.metrics.units import unit_of
from gpuperf_widgets.readers import limits, ncu_samples
from gpuperf_widgets.readers.attributes import device_coordinates
from gpuperf_widgets.readers.ncu_blocks import MAGIC, Blocks, Entry
from gpuperf_widgets.readers.ncu_messages import decode, text
from gpuperf_widgets.readers.ncu_nvtx import nvtx_path
from gpuperf_widgets.readers.ncu_scalars import heads_of, scalars
from gpuperf_widgets.readers.progress import progress
from gpuperf_widgets.readers.source import Options, Source
from gpuperf_widgets.schema import Floats, Ints, Notes, format_dims, make_profile

# Enough metrics to spread NumPy's overhead over, and few enough bytes to stay in the cache.
_BATCH_METRICS = 16_000
_BATCH_BYTES = 4 << 20


def claims(source: Source) -> bool:
    """Whether this is a binary report."""
    return source.head.startswith(MAGIC)


def read(source: Source, options: Options) -> xr.Dataset:
    """Read every result, streaming."""
    blocks = Blocks(source)
    results = _Results(source, blocks.strings)
    try:
        with progress(source.name, source.size) as advance_to:
            for entry in blocks:
                results.add(entry)
                advance_to(blocks.position)
        results.flush()
    except DecodeError:
        raise blocks.corrupt("a message cannot be decoded") from None
    if not results.launches:
        if blocks.cut_short:
            raise ProfileError(f"{source.name} is cut short before its first complete launch.")
        raise ProfileError(
            f"{source.name} is a report with no launches. Did ncu's kernel filter match any?"
        )
    unnamed = sum(number >= len(blocks.strings) for number in results.used_ids().tolist())
    if blocks.cut_short:
        lost = f" The names of {unnamed} metrics were lost with it." if unnamed else ""
        warn(
            f"{source.name} is cut short: read its {len(results.launches)} complete launches, "
            f"and the rest is missing.{lost}"
        )
    elif unnamed:
        raise ProfileError(f"{source.name} is corrupt: {unnamed} metrics have no name.")
    return results.profile()


@dataclass(slots=True)
class _Launch:
    message: str
    offset: int
    size: int
    checksum: int
    ids: Ints = field(init=False)
    values: Floats = field(init=False)
    texts: tuple[tuple[int, str], ...] = ()
    held: bytes | None = None


class _Results:
    """Gathers results. Metrics are kept by name id, because a name may come after its use."""

    def __init__(self, source: Source, strings: list[str]) -> None:
        self._source, self._strings = source, strings
        self.launches: list[_Launch] = []
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._shared: dict[Any, Any] = {}
        self._layouts: dict[bytes, Ints] = {}
        self._batch: list[tuple[_Launch, list[bytes], Any]] = []
        self._batch_metrics = self._batch_bytes = self._cells = 0
        self._sampling: list[bool] = []

    def add(self, entry: Entry) -> None:
        result = decode(entry.message, entry.data)
        row = {
            "kind": "range" if entry.workload else "kernel",
            "nvtx": nvtx_path(result.nvtx, result.thread),
            "process": entry.process,
            "stream": result.stream
            if entry.message != "Range" and result.HasField("stream")
            else -1,
            "clocks": ("unlocked", "locked")[result.clocks.locked] * result.HasField("clocks"),
            "kernel_name": entry.workload or text(result.function or result.mangled),
            "demangled": entry.workload or text(result.demangled or result.mangled),
            "grid": "" if entry.workload else _dims(result.grid),
            "block": "" if entry.workload else _dims(result.block),
        }
        for name, value in row.items():
            self._rows[name].append(self._shared.setdefault(value, value))
        encoded = result.metrics[:]
        heads = heads_of(encoded)
        launch = _Launch(
            entry.message, entry.offset, len(entry.data), ncu_samples.fingerprint(heads)
        )
        self.launches.append(launch)
        self._batch.append((launch, encoded, heads))
        self._batch_metrics += len(encoded)
        self._batch_bytes += len(entry.data)
        if self._batch_metrics > _BATCH_METRICS or self._batch_bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._batch:
            return
        self._cells += self._batch_metrics
        limits.check(self._source.name, "launches times metrics", self._cells, limits.CELLS)
        everything: list[bytes] = []
        for _, encoded, _ in self._batch:
            everything += encoded
        ids, values, texts = scalars(everything, np.concatenate([b[2] for b in self._batch]))
        start = 0
        for launch, encoded, _ in self._batch:
            end = start + len(encoded)
            key = ids[start:end].tobytes()
            launch.ids = self._layouts.setdefault(key, np.frombuffer(key, np.intp))
            launch.values = values[start:end]
            own = tuple((int(ids[at]), value) for at, value in texts.items() if start <= at < end)
            launch.texts = self._shared.setdefault(own, own)
            if self._source.path is None:
                launch.held = self._sampling_metrics(launch.ids, encoded)
            start = end
        self._batch, self._batch_metrics, self._batch_bytes = [], 0, 0

    def _sampling_metrics(self, ids: Ints, encoded: list[bytes]) -> bytes | None:
        self._sampling += map(ncu_samples.belongs_to_sampling, self._strings[len(self._sampling) :])
        # An id with no name yet may turn out to be a sampled metric's.
        wanted = np.array([*self._sampling, True])[np.minimum(ids, len(self._sampling))]
        return (
            ncu_samples.packed(encoded[i] for i in np.flatnonzero(wanted)) if wanted.any() else None
        )

    def used_ids(self) -> Ints:
        return np.unique(np.concatenate(list(self._layouts.values())))

    def profile(self) -> xr.Dataset:
        strings, count = self._strings, len(self.launches)
        notes = {
            texts: Notes((strings[i], value) for i, value in texts if i < len(strings))
            for texts in {launch.texts for launch in self.launches}
        }
        used = {strings[i] for i in self.used_ids().tolist() if i < len(strings)}
        names = sorted(used.difference(*notes.values()))
        limits.check(self._source.name, "launches times metrics", count * len(names), limits.CELLS)
        index = {name: j for j, name in enumerate(names)}
        # The scalar stored for a sampled metric is garbage: its column stays NaN.
        column_of = np.array([-1 if is_sampled(s) else index.get(s, -1) for s in strings] + [-1])

        value = np.full((count, len(names)), np.nan)
        plans: dict[int, tuple[Ints, Ints, Notes[int] | None]] = {}
        handles = []
        for row, launch in enumerate(self.launches):
            if id(launch.ids) not in plans:
                columns = column_of[np.minimum(launch.ids, len(strings))]
                kept = np.flatnonzero(columns >= 0)
                plans[id(launch.ids)] = kept, columns[kept], self._sampling_names(launch.ids)
            kept, columns, sampling = plans[id(launch.ids)]
            value[row, columns] = launch.values[kept]
            del launch.values
            duration = value[row, index[DURATION]] if DURATION in index else np.nan
            handles.append(sampling and self._handle(launch, sampling, float(duration)))
        texts = [notes[launch.texts] for launch in self.launches]
        rows: dict[str, Any] = {**self._rows, **device_coordinates(value, index, texts)}
        units = [unit_of(name) for name in names]
        return make_profile(
            value, names, units, source=self._source.name, text=texts, handle=handles, **rows
        )

    def _sampling_names(self, ids: Ints) -> Notes[int] | None:
        named = ((self._strings[i], i) for i in ids.tolist() if i < len(self._strings))
        found = Notes((name, i) for name, i in named if ncu_samples.belongs_to_sampling(name))
        return found if any(map(is_sampled, found)) else None

    def _handle(
        self, launch: _Launch, names: Notes[int], duration: float
    ) -> ncu_samples.ReportSamples:
        path = str(self._source.path or self._source.name)
        where = (path, launch.offset, launch.size, launch.checksum, launch.message)
        return ncu_samples.ReportSamples(*where, duration, names, launch.held)


def _dims(dims: Any) -> str:
    return format_dims(dims.x, dims.y, dims.z)
