"""`timeline`: a launch's passes on one time axis."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.timeline.passes import cut_to_launch, in_order, missed_launch
from gpuperf_widgets.analysis.timeline.signals import Signal
from gpuperf_widgets.analysis.timeline.tracks import Tracks
from gpuperf_widgets.metrics.counts.from_counters import HeldCounters
from gpuperf_widgets.metrics.counts.over_instances import ESTIMATED
from gpuperf_widgets.metrics.samples.integrals import Stretches, adds_up
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import Floats, Handle

# A very short sample in one pass must not cut the whole of a long launch into steps that short.
_MAX_STEPS_PER_SAMPLE = 16
_NS = {"units": "ns"}
_ESTIMATE_PREFIX = "Estimated."


class _Clock(NamedTuple):
    """When each sample or step begins, and how long it is, in ns."""

    begin: Floats
    length: Floats

    @property
    def end(self) -> Floats:
        return self.begin + self.length

    def equals(self, other: _Clock) -> bool:
        return np.array_equal(self.begin, other.begin) and np.array_equal(self.length, other.length)


class _Pass:
    """One replay pass: the positions of its samples in the `order` of time, and their `clock`."""

    def __init__(self, counters: xr.Dataset, number: int) -> None:
        self.number, self.order = number, in_order(counters, number)
        begin, length = counters["timestamp"].values, counters["interval"].values
        self.clock = _Clock(begin[number, self.order], length[number, self.order])

    def stretches(self, axis: _Clock) -> Stretches | None:
        """Return how its samples fall into the axis's steps. None if they are those steps."""
        return None if self.clock.equals(axis) else Stretches(*self.clock, axis.begin, axis.end)


def timeline(ds: xr.Dataset, kernel: Hashable) -> xr.Dataset:
    """Return a launch's `counters` with all passes on one time axis, over `(instance, time)`.

    Samples before and after the launch are cut off. Passes whose samples differ in length or phase
    are spread over steps as long as the finest pass's, so that each count keeps its total and each
    level its mean over time. A counter that several passes collected is their mean.

    Parameters
    ----------
    ds
        A profile with samples: PM sampling, Nsight Systems' GPU metrics, or raw counts.
    kernel
        A row's label.

    Returns
    -------
    xarray.Dataset
        `time` is each step's start in ns from the launch's, and `interval` its length. Each
        variable names its passes in the attribute `replay_pass`, and is NaN where they have no
        sample. A trace keeps its kernels, copies and ranges as coordinates over `span`.

        `metric` on the result gives any signal that the Timeline panel shows. Those that need the
        launch's own clock or peaks are held as variables whose names start with ``Estimated.``.

    Raises
    ------
    MissingMetric
        If the row has no samples with times.

    Notes
    -----
    Steps can differ in length, so weight a mean by `interval`.

    In a Nsight Compute report, each pass has its own clock and starts sampling well before the
    launch. The launch is found by its timestamps, or else by the first SM activity after its
    context resumes. With neither, as under WSL or MIG, it is the stretch of its duration that holds
    the most SM activity. An edge sample with under a quarter of its time in the launch joins its
    neighbour.

    `metric` computes a sampled metric from the same samples, and marks it approximate. It takes the
    background off an edge sample, so that a short launch is not diluted, and leaves out samples
    that mostly belong to another context. If under half of the launch was sampled, the result is
    the ordinary counter or NaN.

    The coordinates over `span` are `span_kind`, `span_name`, `span_start`, `span_end`,
    `span_stream`, `span_depth` and `span_bytes`. A range's times are the CPU's.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> aligned = gw.timeline(gw.example(), 3)
    >>> aligned["sm__inst_executed"].dims
    ('instance', 'time')
    """
    tracks = Tracks(ds, kernel)
    cut = tracks.cut if tracks.replayed else cut_to_launch(tracks.cut)
    passes = [_Pass(cut, number) for number in range(cut.sizes["replay_pass"])]
    passes = [one for one in passes if len(one.order)]
    if not passes:
        raise missed_launch(Recorded(ds), cut.attrs["source"], kernel)
    axis = _common_axis([one.clock for one in passes])
    stretches = {one: one.stretches(axis) for one in passes}
    variables = {
        name: _aligned(str(name), variable, stretches, len(axis.begin))
        for name, variable in cut.data_vars.variables.items()
    }
    for signal in tracks.signals:
        if signal.estimated:
            name = _ESTIMATE_PREFIX + signal.metric
            variables[name] = _estimated(signal, axis, cut.sizes["instance"])
    coords: dict[Hashable, Any] = {
        name: coord.variable
        for name, coord in cut.coords.items()
        if {"replay_pass", "time"}.isdisjoint(coord.dims)
    }
    coords |= {"time": ("time", axis.begin, _NS), "interval": ("time", axis.length, _NS)}
    return xr.Dataset(variables, coords, cut.attrs)


def _aligned(
    name: str, variable: xr.Variable, stretches: dict[_Pass, Stretches | None], steps: int
) -> xr.Variable:
    """Put a counter on the common axis, as the mean of the passes that collected it."""
    by_pass = {}
    for one, own_stretches in stretches.items():
        samples = variable.values[:, one.number, one.order]
        if not np.isfinite(samples).any():
            continue
        if own_stretches is not None:
            samples = np.stack([own_stretches.reduce(name, instance)[0] for instance in samples])
        by_pass[one.number] = samples
    mean = _mean(name, list(by_pass.values()), (variable.sizes["instance"], steps))
    attrs = {**variable.attrs, "replay_pass": tuple(by_pass)}
    return xr.Variable(("instance", "time"), mean, attrs)


def _estimated(signal: Signal, axis: _Clock, instances: int) -> xr.Variable:
    """Put a signal of the whole GPU on the common axis. NaN pads it, as it does any small unit."""
    values = np.full((instances, len(axis.begin)), np.nan)
    values[0], _ = signal.mean(axis.begin, axis.end)
    attrs = {"units": signal.unit, "replay_pass": (signal.replay_pass,), ESTIMATED: 1}
    return xr.Variable(("instance", "time"), values, attrs)


def has_samples(ds: xr.Dataset) -> bool:
    """Whether a profile has counters over time. Raw counts may have only their totals."""
    handle = next((one for one in ds["handle"].values if isinstance(one, Handle)), None)
    if isinstance(handle, HeldCounters):
        return bool((handle.load()["interval"].count("time") > 1).any())
    return handle is not None


def _common_axis(clocks: list[_Clock]) -> _Clock:
    """Cover all the passes with steps as long as the finest one's samples."""
    if all(clocks[0].equals(other) for other in clocks):
        return clocks[0]
    # Each pass's own ends are edges too, so that it covers any step wholly or not at all.
    ends = np.unique([(clock.begin[0], clock.end[-1]) for clock in clocks])
    finest = min(float(np.median(clock.length)) for clock in clocks)
    most_steps = _MAX_STEPS_PER_SAMPLE * sum(len(clock.begin) for clock in clocks)
    step = max(finest, np.ptp(ends) / most_steps)
    regular = ends[0] + step * np.arange(np.ceil(np.ptp(ends) / step))
    # An edge that differs from an end only by rounding would leave a sliver of a step.
    clear_of_ends = np.abs(regular[:, None] - ends).min(axis=1) > step * 1e-9
    edges = np.union1d(regular[clear_of_ends], ends)
    return _Clock(edges[:-1], np.diff(edges))


def _mean(name: str, passes: list[Floats], shape: tuple[int, int]) -> Floats:
    if not passes:
        return np.full(shape, np.nan)
    present = np.isfinite(passes)
    total = np.where(present, passes, 0.0).sum(axis=0)
    # After a pass has ended, its counts are zero: it is still averaged in, so that the totals hold.
    # Its levels are unknown, and are left out.
    averaged = present.any(axis=-1, keepdims=True) if adds_up(name) else present
    return np.where(present.any(axis=0), ratio(total, averaged.sum(axis=0)), np.nan)
