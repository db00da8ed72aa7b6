"""Nsight Compute's binary reports: `.ncu-rep`, `.ncu-repz`, `.nsight-cuprof-report`."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from gpuperf_widgets.errors import ProfileError, warn
from gpuperf_widgets.metrics.catalog.names import DURATION, is_sampled
from gpuperf_widgets.metrics.catalog.units import unit_of
from gpuperf_widgets.metrics.operators.signatures import function_name
from gpuperf_widgets.progress import progress
from gpuperf_widgets.readers.attributes import device_coordinates
from gpuperf_widgets.readers.ncu_report import samples as ncu_samples
from gpuperf_widgets.readers.ncu_report.blocks import MAGIC, Blocks, Entry
from gpuperf_widgets.readers.ncu_report.code import CodeNames, Extent, ReportCode, Store
from gpuperf_widgets.readers.ncu_report.messages import decode, text
from gpuperf_widgets.readers.ncu_report.nvtx import nvtx_path
from gpuperf_widgets.readers.ncu_report.scalars import heads_of, scalars
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.source import Options, Source
from gpuperf_widgets.schema import Floats, Notes, Tool, format_dims, make_profile

# Enough metrics to spread NumPy's overhead over, and few enough bytes to stay in the cache.
_BATCH_METRICS = 16_000
_BATCH_BYTES = 4 << 20
# Past this share of a limit, the results still to come may be counted before they are decoded.
_SHARE_OF_LIMIT = 0.01
_AHEAD_IN_MEMORY = 64 << 20
_COORDINATES = (
    *("kind", "kernel_name", "demangled", "grid", "block"),
    *("nvtx", "clocks", "process", "stream"),
)

_T = TypeVar("_T")
_Ids = NDArray[np.uint32]
#: The ids of a launch's metrics that belong to sampling, by name, and their positions.
_Sampling = tuple[Notes[int], tuple[int, ...]]


def claims(source: Source) -> bool:
    """Whether this is a binary report."""
    return source.head.startswith(MAGIC)


def read(source: Source, options: Options) -> xr.Dataset:
    """Read every result, streaming."""
    blocks = Blocks(source)
    results = _Results(source, blocks.strings, blocks.store)
    try:
        with (
            progress(source.name, source.size) as advance_to,
            SpooledTemporaryFile(_AHEAD_IN_MEMORY) as ahead,
        ):
            looked_ahead = False
            for entry in blocks:
                results.add(entry)
                if not looked_ahead and results.head_for_a_limit(blocks.position):
                    results.check_room_for(blocks.results_in_all(results.share_of_limit, ahead))
                    looked_ahead = True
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
    process: int
    #: A kernel's reference to its module, still encoded.
    module: bytes | None
    ids: _Ids = field(init=False)
    values: Floats = field(init=False)
    texts: tuple[tuple[int, str], ...] = ()
    held: bytes | None = None
    stretches: tuple[ncu_samples.Stretch, ...] = ()
    #: Where a copy of the result lies, if the report cannot be read again.
    copy: Extent | None = None


class _Results:
    """Gathers results. Metrics are kept by name id, because a name may come after its use."""

    def __init__(self, source: Source, strings: list[str], store: Store) -> None:
        self._source, self._strings, self._store = source, strings, store
        self.launches: list[_Launch] = []
        self._paths = lru_cache(maxsize=16)(partial(nvtx_path, source.name))
        self._rows: list[tuple[Any, ...]] = []
        self._shared: dict[Any, Any] = {}
        self._layouts: dict[bytes, _Ids] = {}
        self._runs: dict[int, list[slice]] = {}
        self._batch: list[tuple[_Launch, list[bytes], Any, bytes]] = []
        self._batch_metrics = self._batch_bytes = self._cells = self._text_size = 0
        # By name id. The last entry stands for ids with no name yet, which may be sampled ones.
        self._sampling = np.ones(1, bool)
        self._code_names = CodeNames(strings).among

    def add(self, entry: Entry) -> None:
        result = decode(entry.message, entry.data)
        self._rows.append(self._row(entry, result))
        count = len(result.metrics)
        limits.check(self._source.name, "the number of one launch's metrics", count, limits.NAMES)
        encoded = result.metrics[:]
        heads = heads_of(encoded)
        launch = _Launch(
            entry.message,
            entry.offset,
            len(entry.data),
            ncu_samples.fingerprint(heads),
            entry.process,
            result.source if entry.message == "Kernel" else None,
        )
        self.launches.append(launch)
        self._batch.append((launch, encoded, heads, entry.data))
        self._batch_metrics += count
        self._batch_bytes += len(entry.data)
        if self._batch_metrics > _BATCH_METRICS or self._batch_bytes > _BATCH_BYTES:
            self.flush()

    @property
    def share_of_limit(self) -> float:
        """How much of the nearest limit the results so far take up."""
        return max(self._cells / limits.CELLS, len(self.launches) / limits.RESULTS)

    def head_for_a_limit(self, position: int) -> bool:
        """Whether the file may pass a limit, judging by the results up to this byte."""
        share, size = self.share_of_limit, self._source.size
        return share > _SHARE_OF_LIMIT and (size is None or share * size > position / 2)

    def check_room_for(self, count: int) -> None:
        """Refuse the file now, if this many results with the metrics so far are over a limit."""
        self.flush()
        name, cells = self._source.name, count * len(self._numeric_names())
        limits.check(name, "the number of results", count, limits.RESULTS)
        limits.check(name, "launches times metrics", cells, limits.CELLS)

    def _row(self, entry: Entry, result: Any) -> tuple[Any, ...]:
        """Return a result's `_COORDINATES`."""
        has_stream = entry.message != "Range" and result.HasField("stream")
        row = (*_identity(entry, result), self._paths(result.nvtx, result.thread), _clocks(result))
        row = self._shared.get(row) or self._share(row, row)
        return (*row, entry.process, result.stream if has_stream else -1)

    def _share(self, item: _T, texts: Iterable[str]) -> _T:
        """Keep the one copy of something that many launches have."""
        self._text_size += sum(map(len, texts))
        what = "the size of its names and texts in bytes"
        limits.check(self._source.name, what, self._text_size, limits.TEXT_BYTES)
        self._shared[item] = item
        return item

    def flush(self) -> None:
        if not self._batch:
            return
        self._cells += self._batch_metrics
        limits.check(self._source.name, "launches times metrics", self._cells, limits.CELLS)
        everything: list[bytes] = []
        for _, encoded, _, _ in self._batch:
            everything += encoded
        ids, values, texts = scalars(everything, np.concatenate([b[2] for b in self._batch]))
        places = list(texts)
        named = tuple(zip(ids[places].tolist(), texts.values(), strict=True))
        start = 0
        for launch, encoded, heads, data in self._batch:
            end = start + len(encoded)
            key = ids[start:end].astype(np.uint32).tobytes()
            if key not in self._layouts:
                self._layouts[key] = np.frombuffer(key, np.uint32)
            launch.ids, launch.values = self._layouts[key], values[start:end]
            own = named[bisect_left(places, start) : bisect_left(places, end)]
            launch.texts = self._shared.get(own) or self._share(own, (value for _, value in own))
            if self._source.path is None:
                launch.held = self._sampling_metrics(launch.ids, encoded)
                if self._may_have_code(launch.ids):
                    launch.copy = self._store.keep([data], launch.offset, len(data), launch.process)
            elif runs := self._sampled_runs(launch.ids):
                launch.stretches = tuple(ncu_samples.stretches_of(data, encoded, heads, runs))
            start = end
        self._batch, self._batch_metrics, self._batch_bytes = [], 0, 0

    def _sampled_runs(self, ids: _Ids) -> list[slice]:
        """Return the runs of a layout's metrics that hold all its sampling, once all are named."""
        if id(ids) not in self._runs:
            if ids.max(initial=0) >= len(self._strings):
                return []
            self._runs[id(ids)] = ncu_samples.runs_of(self._maybe_sampling(ids))
        return self._runs[id(ids)]

    def _sampling_metrics(self, ids: _Ids, encoded: list[bytes]) -> bytes | None:
        wanted = self._maybe_sampling(ids)
        return ncu_samples.packed(encoded[i] for i in wanted) if wanted else None

    def _maybe_sampling(self, ids: _Ids) -> list[int]:
        """Return the positions of the metrics that belong to sampling, or have no name yet."""
        if new := self._strings[len(self._sampling) - 1 :]:
            flags = [*map(ncu_samples.belongs_to_sampling, new), True]
            self._sampling = np.concatenate([self._sampling[:-1], flags])
        positions: list[int] = np.flatnonzero(self._sampling.take(ids, mode="clip")).tolist()
        return positions

    def _may_have_code(self, ids: _Ids) -> bool:
        return bool(ids.max(initial=0) >= len(self._strings) or self._code_names(ids))

    def _code_handle(self, launch: _Launch) -> ReportCode | None:
        names = self._code_names(launch.ids)
        if not names:
            return None
        extent = launch.copy or Extent(launch.offset, launch.size, launch.process, launch.offset)
        return ReportCode(
            self._store, extent, launch.message, launch.checksum, names, launch.module
        )

    def used_ids(self) -> _Ids:
        return np.unique(np.concatenate(list(self._layouts.values())))

    def _numeric_names(self) -> list[str]:
        """Name the metrics that some launch has as other than text."""
        numeric = np.zeros(len(self._strings) + 1, bool)
        for launch in {(id(one.ids), id(one.texts)): one for one in self.launches}.values():
            ids = launch.ids[~np.isin(launch.ids, [number for number, _ in launch.texts])]
            numeric.put(ids, True, mode="clip")
        return sorted(set(compress(self._strings, numeric)))

    def profile(self) -> xr.Dataset:
        strings, count, names = self._strings, len(self.launches), self._numeric_names()
        limits.check(self._source.name, "launches times metrics", count * len(names), limits.CELLS)
        index = {name: j for j, name in enumerate(names)}
        # The scalar stored for a sampled metric is garbage: its column stays NaN.
        sampled = np.array([*map(is_sampled, strings), False])
        column_of = np.where(sampled, -1, [*(index.get(name, -1) for name in strings), -1])

        # Rows are written as the batches are freed, so the two are never both whole in memory.
        value = np.empty((count, len(names)))
        handles, layout = [], None
        sampling: dict[int, _Sampling | None] = {}
        for row, launch in zip(value, self.launches, strict=True):
            if launch.ids is not layout:
                layout, columns = launch.ids, column_of.take(launch.ids, mode="clip")
                kept = np.flatnonzero(columns >= 0)
                columns = columns[kept]
            if id(layout) not in sampling:
                any_sampled = sampled.take(launch.ids, mode="clip").any()
                sampling[id(layout)] = self._sampling_in(launch.ids) if any_sampled else None
            row.fill(np.nan)
            row[columns] = launch.values[kept]
            del launch.values
            duration = float(row[index[DURATION]]) if DURATION in index else np.nan
            own = sampling[id(layout)]
            handles.append(own and self._handle(launch, own, duration))
        texts = self._notes()
        rows: dict[str, Any] = dict(zip(_COORDINATES, zip(*self._rows, strict=True), strict=True))
        rows |= device_coordinates(value, index, texts)
        units = [unit_of(name) for name in names]
        return make_profile(
            value,
            names,
            units,
            source=self._source.name,
            tool=Tool.NCU,
            text=texts,
            handle=handles,
            code_handle=[self._code_handle(launch) for launch in self.launches],
            **rows,
        )

    def _notes(self) -> list[Notes[str]]:
        """Return each launch's text metrics by name. Launches with the same ones share them."""
        strings, notes = self._strings, {}
        distinct = {id(launch.texts): launch.texts for launch in self.launches}
        for key, texts in distinct.items():
            notes[key] = Notes((strings[i], value) for i, value in texts if i < len(strings))
        return [notes[id(launch.texts)] for launch in self.launches]

    def _sampling_in(self, ids: _Ids) -> _Sampling:
        names, positions = {}, []
        for position, number in enumerate(ids.tolist()):
            named = number < len(self._strings)
            if named and ncu_samples.belongs_to_sampling(self._strings[number]):
                names[self._strings[number]] = number
                positions.append(position)
        return Notes(names), tuple(positions)

    def _handle(
        self, launch: _Launch, sampling: _Sampling, duration: float
    ) -> ncu_samples.ReportSamples:
        path = str(self._source.path or self._source.name)
        where = (path, launch.offset, launch.size, launch.checksum, launch.message)
        return ncu_samples.ReportSamples(*where, duration, *sampling, launch.held, launch.stretches)


def _identity(entry: Entry, result: Any) -> tuple[str, ...]:
    """Return a result's kind, short name, full name, grid and block."""
    if entry.message == "Kernel":
        return ("kernel", *_kernel_names(result), _dims(result.grid), _dims(result.block))
    name, grid, block = entry.workload, "", ""
    if entry.message == "CommandList":
        name = text(result.name) or name
        if result.launches:
            # Of several launches, ncu shows the last.
            grid, block = _dims(result.launches[-1].grid), _dims(result.launches[-1].block)
    return ("range", name, name, grid, block)


def _clocks(result: Any) -> str:
    if not result.HasField("clocks"):
        return ""
    return "locked" if result.clocks.locked else "unlocked"


def _kernel_names(result: Any) -> tuple[str, str]:
    """Return the short and the full name. A name that the user gave replaces both."""
    if result.renamed:
        return function_name(text(result.renamed)), text(result.renamed)
    return text(result.function or result.mangled), text(result.demangled or result.mangled)


def _dims(dims: Any) -> str:
    return format_dims(dims.x, dims.y, dims.z)
