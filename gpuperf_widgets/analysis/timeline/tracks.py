"""A row's signals as the tracks of a timeline: their figures over a span, and steps to draw."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.labels import short_names
from gpuperf_widgets.analysis.thresholds import SATURATED
from gpuperf_widgets.analysis.timeline.lanes import in_lanes
from gpuperf_widgets.analysis.timeline.passes import cut_to_launch, missed_launch, timed_counters
from gpuperf_widgets.analysis.timeline.signals import SampledPass, Signal, find_signal
from gpuperf_widgets.analysis.timeline.track_table import (
    ROWS,
    SM_ACTIVE,
    THROUGHPUT_ROWS,
    Row,
)
from gpuperf_widgets.analysis.timeline.warp_slots import whole_slots
from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.metrics.catalog.parts import is_throughput
from gpuperf_widgets.metrics.counters import position_of
from gpuperf_widgets.metrics.samples.integrals import EXACT_FROM_SAMPLES
from gpuperf_widgets.metrics.samples.reduction import LEAST_COVERAGE, is_replayed, spans_of
from gpuperf_widgets.metrics.search.near import offering
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import (
    APPROXIMATE,
    EXACT,
    QUALITIES,
    Floats,
    as_profile,
    objects,
    row_coords,
)

_FALLBACK_TRACKS = 6
#: The index, in `Tracks.figures`, of the share of SMs that are active.
SM_ACTIVE_SIGNAL = f"active/{SM_ACTIVE}"
#: The shortest stretch of time that can be zoomed to.
NARROWEST_NS = 10.0
#: A tail begins when the active SMs fall below this fraction of their peak for good.
_TAIL_LEVEL = 0.75
#: It must last for this fraction of the launch, and have this many samples with some work.
_TAIL_SHARE, _TAIL_SAMPLES = 0.15, 3
#: A sampled percentage disagrees with the ordinary counters from this many points.
_DISAGREEMENT = 5.0


class Steps(NamedTuple):
    """A track over steps from `edges[:-1]` to `edges[1:]`; the arrays are over `(signal, step)`.

    Where a step holds several samples, the track is `thinned`, and `least` and `most` keep their
    extremes. A stacked track's are those of its running total, up to each signal.
    """

    edges: Floats
    mean: Floats
    least: Floats
    most: Floats
    thinned: bool


@dataclass(frozen=True)
class Track:
    """One row of the timeline. One that was `added` by name has a metric's name for a title."""

    key: str
    title: str
    stacked: bool
    signals: tuple[Signal, ...]
    added: bool = False

    @property
    def unit(self) -> str:
        return self.signals[0].unit

    @property
    def passes(self) -> list[int]:
        return sorted({signal.replay_pass for signal in self.signals})

    def steps(self, begin: float, end: float, steps: int) -> Steps:
        """Return the samples from `begin` to `end`, in no more than `steps` steps."""
        near = [signal.between(begin, end) for signal in self.signals]
        sample_edges = _sample_edges(near, steps)
        edges = np.linspace(begin, end, steps + 1) if sample_edges is None else sample_edges
        left, right = edges[:-1], edges[1:]
        mean = np.array([signal.mean(left, right)[0] for signal in near])
        if sample_edges is not None:
            tops = np.nancumsum(mean, axis=0) if self.stacked else mean
            return Steps(edges, mean, tops, tops, thinned=False)
        drawn = _running_totals(near) if self.stacked else near
        least, most = zip(*(signal.extremes(left, right) for signal in drawn), strict=True)
        return Steps(edges, mean, np.array(least), np.array(most), thinned=True)


def _sample_edges(signals: list[Signal], steps: int) -> Floats | None:
    """Return the edges of all the signals' samples, unless they make more than `steps` steps."""
    one_per_pass = {signal.replay_pass: signal for signal in signals}.values()
    if any(len(signal.value) > steps for signal in one_per_pass):
        return None
    starts = [signal.timestamp for signal in one_per_pass]
    ends = [signal.end for signal in one_per_pass]
    edges: Floats = np.unique(np.round(np.concatenate(starts + ends), 3))
    return edges if 1 < len(edges) <= steps + 1 else None


def _running_totals(signals: list[Signal]) -> list[Signal]:
    """Stack the signals: each becomes the sum of itself and those before it."""
    finest = max(signals, key=lambda signal: len(signal.value))
    totals = np.nancumsum([signal.at_samples_of(finest) for signal in signals], axis=0)
    return [replace(finest, value=total) for total in totals]


class Tracks:
    """What a timeline shows of one row. Times are in ns from the row's start."""

    def __init__(self, ds: xr.Dataset, kernel: Hashable, extra: Sequence[str] = ()) -> None:
        counters = timed_counters(ds, kernel)
        ds = as_profile(ds)
        launch = Table(ds.isel(kernel=[position_of(ds, counters["kernel"].item())]))
        self.row = {name: coord[0] for name, coord in row_coords(launch.ds).items()}
        self.is_trace = launch.ds["kind"].item() == "trace"
        self.name = launch.ds["kernel_name"].item() if self.is_trace else short_names(launch.ds)[0]
        #: The row's time as the list gives it. A replayed launch's samples are of another run.
        self.listed_duration = float(launch.cycles.duration.value[0])
        self._source = counters.attrs["source"]
        self.replayed = is_replayed(counters)
        self.lanes, self.spans = in_lanes(spans_of(counters))
        # A traced launch is shown among its neighbours. A replayed one has only the profiler's
        # own work around it, which is cut off.
        cut = counters if "span" in counters.dims else cut_to_launch(counters)
        self.cut = cut
        passes = [SampledPass(cut, number, launch) for number in range(cut.sizes["replay_pass"])]
        self._passes = [one for one in passes if one.columns]
        sampled = np.isfinite(counters["timestamp"].values).any(axis=1)
        #: The passes whose samples lie wholly outside the launch.
        self.missed = [one.number for one in passes if sampled[one.number] and not one.columns]
        if not self._passes:
            raise missed_launch(launch, self._source, counters["kernel"].item())
        #: The names of all the metrics that were sampled.
        self.available = list(dict.fromkeys(chain(*(one.columns for one in self._passes))))
        self.tracks = self._standard()
        if not (self.tracks or extra):
            extra = self.available[:_FALLBACK_TRACKS]
        self.tracks += [self._single(name) for name in dict.fromkeys(extra)]
        begin = min(float(one.timestamp[0]) for one in self._passes)
        end = max(float(one.timestamp[-1] + one.interval[-1]) for one in self._passes)
        #: The row's own time, and all the time that can be shown. Sampling can stop early.
        self.own = (begin, end)
        if self.replayed or "span" in cut.dims:
            self.own = (0.0, float(cut["duration"].max()))
        self.extent = (min(begin, self.own[0]), max(end, self.own[1]))
        #: Whether this is a launch with its neighbours in view.
        self.among_others = "span" in cut.dims and (begin < 0 or end > self.own[1] + 1)

    @property
    def signals(self) -> list[Signal]:
        return [signal for track in self.tracks for signal in track.signals]

    def _standard(self) -> list[Track]:
        found: dict[str, Track] = {}
        for row in ROWS:
            if row.key not in found and (signals := self._signals(row)):
                found[row.key] = Track(row.key, row.title, row.stacked, tuple(signals))
        return list(found.values())

    def _signals(self, row: Row) -> list[Signal]:
        found = (find_signal(self._passes, *wanted) for wanted in row.signals)
        signals = [_marked_if_subset(signal) for signal in found if signal is not None]
        if row.key == "warps":
            signals = whole_slots(signals, self._passes)
        metrics, ordinary = dict(row.signals), self._passes[0].ordinary
        return [replace(signal, ordinary=ordinary(metrics[signal.name])) for signal in signals]

    def _single(self, name: str) -> Track:
        signal = find_signal(self._passes, name, [name])
        if signal is None:
            raise MissingMetric(
                f"{self._source} has no samples of {name!r}. {offering(name, self.available)}"
            )
        signal = replace(signal, name=parse(name).counter)
        return Track(name, signal.metric, stacked=False, signals=(signal,), added=True)

    def tail(self) -> float | None:
        """Return when a launch's SMs began to run out of work, if that was well before its end."""
        active = next((signal for signal in self.signals if signal.name == SM_ACTIVE), None)
        if active is None or self.lanes or self.is_trace or active.peak < SATURATED:
            return None
        last_full = int(np.flatnonzero(active.value >= _TAIL_LEVEL * active.peak)[-1])
        tail_begins = float(active.end[last_full])
        begin, end = self.own
        is_long = active.end[-1] - tail_begins >= _TAIL_SHARE * (end - begin)
        has_work = (active.value[last_full + 1 :] > 0).sum() >= _TAIL_SAMPLES
        return tail_begins if is_long and has_work else None

    def disagreeing(self) -> list[tuple[Track, Signal]]:
        """List the signals whose mean over the launch is far from the ordinary counters' figure."""
        found = []
        for track in self.tracks:
            for signal in track.signals:
                gap = abs(signal.overall.value - signal.ordinary.value)
                if signal.unit == "%" and gap >= _DISAGREEMENT:
                    found.append((track, signal))
        return found

    def figures(self, span: tuple[float, float] | None = None) -> xr.Dataset:
        """Return each signal's `mean`, `least` and `most` over a span, or the row's own time.

        The mean of the row's own time is `metric`'s figure, wherever that has one. It is `counted`
        if an ordinary counter gave it, and not the samples. `least` and `most` are always samples,
        so such a mean can lie outside them.
        """
        begin, end = span or self.own
        signals, tracks = self.signals, [track for track in self.tracks for _ in track.signals]
        summaries = np.array([_summarised(signal, begin, end) for signal in signals])
        mean, least, most, covered, samples = summaries.T
        # A metric with no rollup suffix is a ratio, whose mean over time is an estimate.
        estimated = np.array([one.estimated or not parse(one.metric).rollup for one in signals])
        cuts_samples = span is not None or self.among_others
        rough = estimated | self.replayed | (cuts_samples & (samples < EXACT_FROM_SAMPLES))
        quality = np.where(rough, APPROXIMATE, EXACT)
        coverage = np.minimum(np.round(covered / (end - begin), 6), 1)
        counted = np.zeros(len(signals), bool)
        if span is None:
            overall, its_quality = np.array([signal.overall for signal in signals]).T
            known = np.isfinite(overall)
            counted = known & self.replayed & (its_quality == EXACT)
            too_little = self.replayed & (coverage < LEAST_COVERAGE)
            mean = np.where(known, overall, np.where(too_little, np.nan, mean))
            quality = np.where(known, its_quality, quality).astype(np.intp)
        described = {
            "signal": objects(map(_index_of, tracks, signals)),
            "track": objects(track.title for track in tracks),
            "track_key": objects(track.key for track in tracks),
            "subset": np.array([signal.subset for signal in signals]),
            "label": objects(signal.label for signal in signals),
            "metric": objects(signal.metric for signal in signals),
            "metric_unit": objects(signal.unit for signal in signals),
            "replay_pass": np.array([signal.replay_pass for signal in signals]),
            "quality": objects(QUALITIES)[quality],
            "coverage": coverage,
            "counted": counted,
            "samples": samples,
        }
        return xr.Dataset(
            {"mean": ("signal", mean), "least": ("signal", least), "most": ("signal", most)},
            {**self.row, **{name: ("signal", cells) for name, cells in described.items()}},
            {"begin": begin, "end": end},
        )


def _index_of(track: Track, signal: Signal) -> str:
    return f"{track.key}/{signal.label}"


def _summarised(signal: Signal, begin: float, end: float) -> list[float]:
    """Return a stretch's mean, least and most, the ns that have samples, and their number."""
    near = signal.between(begin, end)
    stretch = np.array([begin], np.float64), np.array([end], np.float64)
    (mean,), (covered,) = near.mean(*stretch)
    (least,), (most,) = near.extremes(*stretch)
    return [mean, least, most, covered, len(near.value) if covered > 0 else 0]


def _marked_if_subset(signal: Signal) -> Signal:
    """A throughput in a Triage namespace leaves parts out, and must not pass for the whole."""
    subset = is_throughput(signal.metric) and bool(parse(signal.metric).namespace)
    return replace(signal, subset=subset)


class Load(NamedTuple):
    """A signal's name in a sentence, its mean in % of peak, and that mean's quality."""

    name: str
    mean: float
    quality: str


def busiest_signal(figures: xr.Dataset, replayed: bool) -> Load | None:
    """Return the unit, pipe or stage that is nearest its peak."""
    loads, dram = [], []
    names = ("track_key", "metric", "label", "mean", "quality", "metric_unit")
    columns = [figures[name].values for name in names]
    for key, metric, label, mean, quality, unit in zip(*columns, strict=True):
        # A replayed launch's PCIe samples include the profiler's own traffic. In one report they
        # are 70 times the writes that the launch's counter has.
        foreign = replayed and parse(metric).unit == "pcie"
        if key in THROUGHPUT_ROWS and unit == "%" and np.isfinite(mean) and not foreign:
            loads.append(Load(THROUGHPUT_ROWS[key].format(label), float(mean), quality))
            if key == "dram":
                dram.append(loads[-1])
    if len(dram) > 1:  # reads and writes share the bus
        quality = max((load.quality for load in dram), key=QUALITIES.index)
        loads.append(Load("DRAM", sum(load.mean for load in dram), quality))
    # Units are listed first, so on a tie the last wins: a pipe or a stage says more than its unit.
    return max(reversed(loads), key=lambda load: round(load.mean, 1), default=None)


def window_within(
    extent: tuple[float, float],
    window: tuple[float, float] | None,
    factor: float = 1,
    shift: float = 0,
) -> tuple[float, float]:
    """Widen a window by `factor`, move it by `shift` of its width, and keep it inside `extent`."""
    begin, end = window or extent
    width = max((end - begin) * factor, NARROWEST_NS)
    whole = extent[1] - extent[0]
    if width >= whole or np.isclose(width, whole):
        return extent
    unchanged = width == end - begin and shift == 0
    if unchanged and extent[0] <= begin and end <= extent[1]:
        return begin, end  # exactly, with no rounding
    begin = (begin + end - width) / 2 + shift * width
    begin = min(max(begin, extent[0]), extent[1] - width)
    return begin, begin + width
