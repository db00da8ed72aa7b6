"""From samples over time to one figure for the launch."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from math import fsum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.metrics.catalog.ratios import ratio_of
from gpuperf_widgets.metrics.samples.integrals import adds_up
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.schema import Floats, Handle, Mask

#: What ran during a trace: coordinates over `span`, with times in ns from the row's start.
SPAN_FIELDS = ("kind", "name", "start", "end", "stream", "depth", "bytes")
SPAN_COORDS = tuple(f"span_{field}" for field in SPAN_FIELDS)

#: Samples that cover less than this share of a launch give no figure for it.
LEAST_COVERAGE = 0.5
_MOSTLY = 0.5
_LARGEST = np.finfo(np.float64).max
#: Whatever its suffix says, this is sampled over all cycles: one SM with 32 warps reads 32 for the
#: whole GPU, and a sample that is a third busy reads a third.
_ALWAYS_OVER_ELAPSED = "tpc__warps_active_realtime"
# A hit rate is weighted by its cache's lookups. Where those were not sampled in the same pass,
# these signals stand in for them, as they rise and fall together.
_STAND_INS = {
    "l1tex": ("l1tex__t_sectors", "l1tex__data_pipe_lsu_wavefronts", "l1tex__throughput"),
    "lts": ("lts__t_sectors", "lts__throughput"),
}


class ReducedHandle(Handle):
    """A handle whose samples the reader has already reduced, so they cannot fill a row's gaps."""


class PassSamples(NamedTuple):
    """The samples of one pass: `values` is over `(signal, time)`, and the times are as in Counters.

    `switched_out` is the share of each sample's time that another context had.
    """

    names: tuple[str, ...]
    values: Floats
    timestamp: Floats
    interval: Floats
    duration: float
    switched_out: Floats


class ReplayedHandle(Handle):
    """A replayed launch's handle, which gives its samples without the cost of making a Dataset."""

    @abstractmethod
    def passes(self) -> Iterable[PassSamples]:
        """Decode the samples that `load` would give."""


def spans_of(counters: xr.Dataset) -> pd.DataFrame:
    """Return the kernels, copies and ranges that Counters hold, if any."""
    columns: dict[str, Any] = {}
    for field, coordinate in zip(SPAN_FIELDS, SPAN_COORDS, strict=True):
        columns[field] = counters[coordinate].values if coordinate in counters.coords else []
    return pd.DataFrame(columns)


def is_replayed(counters: xr.Dataset) -> bool:
    """Whether a launch ran alone on the GPU, in passes that were sampled before and after it."""
    return "origin" in counters.coords


def within_launch(counters: xr.Dataset) -> xr.Dataset:
    """Cut Counters to the launch. Samples outside it are NaN, and those at its edges shrink.

    Raw counts are the launch's own by definition, and are returned as they are.
    """
    replayed = is_replayed(counters)
    if not replayed and "span" not in counters.dims:
        return counters
    window = _Window(
        counters["timestamp"].values,
        counters["interval"].values,
        counters["duration"].values[:, None],
        counters["switched_out"].values if "switched_out" in counters.coords else None,
    )
    cut = {}
    for name, variable in counters.data_vars.variables.items():
        values = window.cut((str(name),), variable.values[None], replayed)[0]
        cut[name] = variable.copy(data=values)
    times = {
        "timestamp": counters["timestamp"].variable.copy(data=window.begin),
        "interval": counters["interval"].variable.copy(data=window.inside),
    }
    return counters.assign(cut).assign_coords(times)


class _Window:
    """The part of each sample that lies in the launch: its `begin`, and the ns `inside`."""

    def __init__(
        self,
        timestamp: Floats,
        interval: Floats,
        duration: Floats | float,
        switched_out: Floats | None,
    ) -> None:
        self._timestamp, self._interval = timestamp, interval
        begin = np.maximum(timestamp, 0)
        inside = np.minimum(timestamp + interval, duration) - begin
        self._own: Mask = inside > 0
        if switched_out is not None:
            self._own &= ~(switched_out > _MOSTLY)
        self.begin = np.where(self._own, begin, np.nan)
        self.inside = np.where(self._own, inside, np.nan)
        self._share = ratio(self.inside, interval)

    def cut(self, names: tuple[str, ...], values: Floats, replayed: bool) -> Floats:
        """Cut signals to the launch. `values` is over `(signal, ..., time)`."""
        counts, activities = _counts_and_activities(names)
        cut = np.where(self._own, values, np.nan)
        if not replayed:
            cut[counts] *= self._share
        elif counts or activities:
            amounts = np.concatenate([values[counts], values[activities] * self._interval])
            own = self._without_background(amounts)
            cut[counts] = own[: len(counts)]
            cut[activities] = ratio(own[len(counts) :], self.inside)
        return cut

    def _without_background(self, amounts: Floats) -> Floats:
        """Subtract what the GPU did outside the launch from the samples that straddle its ends.

        The rate outside is read from the neighbouring sample. It is mostly zero, but a display
        keeps DRAM busy.
        """
        interval = self._interval
        time_before = np.minimum(np.maximum(-self._timestamp, 0), interval)
        time_after = np.maximum(interval * (1 - self._share) - time_before, 0)
        with np.errstate(all="ignore"):
            rates = amounts / interval
        rates[~np.isfinite(rates)] = 0
        background = np.zeros(amounts.shape)
        background[..., 1:] = rates[..., :-1] * time_before[..., 1:]
        background[..., :-1] += rates[..., 1:] * time_after[..., :-1]
        own = amounts - np.minimum(np.maximum(background, 0), np.maximum(amounts, 0))
        return np.where(np.isfinite(self._share), own, np.nan)


@lru_cache(maxsize=1 << 10)
def _counts_and_activities(names: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Return the positions of the signals that are counts, and of the others that are activity."""
    counts = [at for at, name in enumerate(names) if adds_up(name)]
    return counts, [at for at, name in enumerate(names) if _is_activity(name) and not adds_up(name)]


def true_basis(name: str) -> str:
    """Say whether a signal's samples are relative to `elapsed` or `active` cycles, if to either."""
    parsed = parse(name)
    return "elapsed" if parsed.basis and parsed.counter == _ALWAYS_OVER_ELAPSED else parsed.basis


def _is_activity(name: str) -> bool:
    """Whether a signal is work over elapsed time, which idle time dilutes."""
    parsed = parse(name)
    over_time = true_basis(name) == "elapsed" or parsed.sub == "per_second"
    return over_time and not parsed.counter.endswith("__cycles_elapsed")


def weight_of(name: str, sampled: Iterable[str]) -> str | None:
    """Name the signal, out of those `sampled`, by which to weight the samples of a ratio.

    With none, the caller weights them by time. That is a last resort, because an idle sample
    reads a hit rate of 0 and pulls the mean down.
    """
    return _weight_of(name, tuple(sampled))


@lru_cache(maxsize=1 << 12)
def _weight_of(name: str, sampled: tuple[str, ...]) -> str | None:
    parsed, wanted = parse(name), []
    if known := ratio_of(name):
        wanted = [known.denominator, *_STAND_INS.get(parsed.unit, ())]
    elif true_basis(name) == "active":
        wanted = [f"{parsed.unit}__cycles_active", "sm__cycles_active"]
    if not wanted:
        return None
    found = {
        parse(other).counter.removesuffix("_realtime"): other
        for other in sampled
        if adds_up(other) or _is_activity(other)
    }
    return next((found[counter] for counter in wanted if counter in found), None)


def sample_weights(name: str, signals: Mapping[str, Floats], interval: Floats) -> Floats | None:
    """Return what each sample of a ratio counts for, per ns. None where time is the weight."""
    other = weight_of(name, signals)
    if other is None:
        return None
    per_ns = ratio(signals[other], interval) if adds_up(other) else signals[other]
    positive = per_ns > 0
    return np.where(positive, np.minimum(per_ns, _LARGEST), 0.0) if positive.any() else None


def reduced(name: str, signals: Mapping[str, Floats], interval: Floats) -> float:
    """Reduce one signal of a pass to its total, or to its weighted mean."""
    present = np.isfinite(signals[name])
    values, weights = signals[name][present], interval[present]
    if adds_up(name):
        return float(values.sum())
    per_ns = sample_weights(name, signals, interval)
    if per_ns is not None and per_ns[present].any():
        weights = weights * per_ns[present]
    return float((values * weights).sum() / weights.sum())


class _Figure(NamedTuple):
    """A signal's figure for a launch, and the share of the launch that its samples cover."""

    value: float
    coverage: float


class _CutPass(NamedTuple):
    """One pass's samples, over `(signal, time)`, after they have been cut to the launch."""

    names: tuple[str, ...]
    values: Floats
    interval: Floats
    duration: float


def launch_figures(counters: xr.Dataset) -> dict[str, _Figure]:
    """Return each signal's figure for the launch, and the share of the launch that it covers.

    Passes are averaged. One that missed most of the launch does not count.
    """
    cut = within_launch(counters)
    names = tuple(map(str, cut.data_vars))
    if not names:
        return {}
    values = np.stack([cut.variables[name].values[0] for name in names], axis=1)
    each_pass = zip(values, cut["interval"].values, cut["duration"].values, strict=True)
    return _figures_over(_CutPass(names, *one) for one in each_pass)


def _cut_pass(one: PassSamples) -> _CutPass:
    window = _Window(one.timestamp, one.interval, one.duration, one.switched_out)
    values = window.cut(one.names, one.values, replayed=True)
    return _CutPass(one.names, values, window.inside, one.duration)


def _figures_over(passes: Iterable[_CutPass]) -> dict[str, _Figure]:
    by_pass: dict[str, list[_Figure]] = {}
    for one in passes:
        for name in one.names:
            by_pass.setdefault(name, [])
        for name, figure in _pass_figures(one):
            by_pass[name].append(figure)
    return {name: _mean_of_passes(figures) for name, figures in by_pass.items()}


def _pass_figures(one: _CutPass) -> Iterator[tuple[str, _Figure]]:
    """Yield the figure of each signal whose samples cover enough of the launch in this pass."""
    present = np.isfinite(one.values)
    alike: dict[bytes, list[int]] = {}  # most signals have the same samples
    for row, own in enumerate(present):
        alike.setdefault(own.tobytes(), []).append(row)
    alike.pop(bytes(len(one.interval)), None)
    signals = {one.names[row]: one.values[row] for row in sorted(chain(*alike.values()))}
    for rows in alike.values():
        own = present[rows[0]]
        interval = one.interval[own]
        time = float(interval.sum())
        covered = time / float(one.duration) if one.duration > 0 else 0
        if not LEAST_COVERAGE <= covered < np.inf:
            continue
        # The plain totals and means of all these signals are quicker to take at once.
        values = one.values.take(rows, axis=0).compress(own, axis=1)
        totals, by_time = values.sum(axis=1), (values * interval).sum(axis=1) / time
        coverage = min(round(covered, 6), 1)
        for row, total, mean in zip(rows, totals.tolist(), by_time.tolist(), strict=True):
            name = one.names[row]
            if adds_up(name):
                yield name, _Figure(total, coverage)
            elif weight_of(name, signals) is None:
                yield name, _Figure(mean, coverage)
            else:
                yield name, _Figure(reduced(name, signals, one.interval), coverage)


def _mean_of_passes(figures: list[_Figure]) -> _Figure:
    if not figures:
        return _Figure(np.nan, 1)
    if len(figures) == 1:
        return figures[0]
    values, coverages = zip(*figures, strict=True)
    return _Figure(fsum(values) / len(figures), fsum(coverages) / len(figures))


@lru_cache(maxsize=1 << 14)
def _figures_of(handle: Handle) -> tuple[dict[str, float], dict[str, float]]:
    """Return each signal's value, and its coverage."""
    if isinstance(handle, ReplayedHandle):
        figures = _figures_over(map(_cut_pass, handle.passes()))
    else:
        figures = launch_figures(handle.load())
    values = {name: figure.value for name, figure in figures.items()}
    coverages = {name: figure.coverage for name, figure in figures.items()}
    return values, coverages


def sampled_figures(handle: Handle) -> dict[str, float]:
    """Return the launch's figure for each sampled signal that the reader has not reduced."""
    return {} if isinstance(handle, ReducedHandle) else _figures_of(handle)[0]


def sampled_coverage(handle: Handle) -> dict[str, float]:
    """Return the share of the launch that each of `sampled_figures` covers."""
    return {} if isinstance(handle, ReducedHandle) else _figures_of(handle)[1]
