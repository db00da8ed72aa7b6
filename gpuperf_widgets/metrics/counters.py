"""`counters`: what the hardware counted during a launch."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from gpuperf_widgets.errors import MissingMetric, ProfileError
from gpuperf_widgets.metrics.counts.over_instances import PEAK
from gpuperf_widgets.metrics.ncu_command import command_for
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import Handle, source_name


def position_of(ds: xr.Dataset, label: Hashable) -> int:
    """Return the row that has this `kernel` label."""
    labels = ds["kernel"].values
    rows = [row for row, found in enumerate(labels.tolist()) if found == label]
    if len(rows) > 1:
        raise ProfileError(
            f"{len(rows)} rows of {source_name(ds)} are labelled {label!r}. Number them afresh: "
            "ds.assign_coords(kernel=range(ds.sizes['kernel']))"
        )
    if not rows:
        some = ", ".join(map(repr, labels[:5].tolist())) + (", ..." if len(labels) > 5 else "")
        raise KeyError(f"{source_name(ds)} has no kernel {label!r}. Its labels are: {some}")
    return rows[0]


def counters(ds: xr.Dataset, kernel: Hashable | Sequence[Hashable]) -> xr.Dataset:
    """Return what the hardware counted during a launch, by unit instance, pass and time.

    Parameters
    ----------
    ds
        A profile.
    kernel
        A launch's label. A list of labels adds a `kernel` dimension, padded with NaN. A counter
        then keeps its attribute ``peak_sustained`` only if the launches agree on it.

    Returns
    -------
    xarray.Dataset
        One variable for each counter, laid out as the notes describe.

    Raises
    ------
    MissingMetric
        If the launch has no counters over instances or time.

    Notes
    -----
    There is one variable for each counter, over ``(instance, replay_pass, time)``, with NaN where
    it was not collected. A dimension that the source does not resolve has length 1. `time` counts
    samples, because each pass has its own clock. `timestamp` marks a sample's start, in ns from the
    launch's start, and ``origin + timestamp`` is the sampler's own time. `interval` is a sample's
    length, `duration` is each pass's length, and `switched_out` is the share of a sample that
    belongs to another context.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.counters(gw.example(), 3)["sm__inst_executed"].dims
    ('instance', 'replay_pass', 'time')
    """
    table = Recorded(ds)
    if isinstance(kernel, xr.DataArray | np.ndarray):
        kernel = np.asarray(kernel).tolist()
    if not isinstance(kernel, list | tuple | range):
        return _one_launch(table, kernel)
    if not kernel:
        raise ValueError("kernel is an empty list")
    return _stacked([_one_launch(table, label) for label in kernel])


def _stacked(launches: list[xr.Dataset]) -> xr.Dataset:
    """Join launches along a new `kernel` dimension, with NaN for whatever one of them lacks."""
    launches = [launch.drop_dims("span", errors="ignore") for launch in launches]
    dims = list(launches[0].sizes)
    templates: dict[Hashable, xr.Variable] = {}
    for launch in launches:
        templates.update(launch.data_vars.variables)
    # xarray pads only along dimensions that have labels, so they get some for the join.
    labelled = [_numbered(_with_every_counter(launch, templates), dims) for launch in launches]
    stacked = xr.concat(labelled, "kernel", data_vars="all", coords="all", join="outer")
    stacked = stacked.drop_vars([dim for dim in dims if dim not in launches[0].coords])
    # xarray keeps only the first launch's attributes, which need not hold for the others.
    _drop_differing_peaks(stacked, launches)
    return _with_each_origin(stacked, launches)


def _drop_differing_peaks(stacked: xr.Dataset, launches: list[xr.Dataset]) -> None:
    """Keep a counter's peak only if it is the same in every launch that has the counter."""
    for name, variable in stacked.data_vars.variables.items():
        peaks = {launch.variables[name].attrs.get(PEAK) for launch in launches if name in launch}
        if len(peaks) > 1:
            variable.attrs = {key: value for key, value in variable.attrs.items() if key != PEAK}


def _with_each_origin(stacked: xr.Dataset, launches: list[xr.Dataset]) -> xr.Dataset:
    """Add `source` and `simulated` as coordinates, where the launches differ in them."""
    for name in ("source", "simulated"):
        values = [launch.attrs[name] for launch in launches]
        if len(set(values)) > 1:
            stacked = stacked.assign_coords({name: ("kernel", values)})
    return stacked.assign_attrs(simulated=any(launch.attrs["simulated"] for launch in launches))


def _with_every_counter(launch: xr.Dataset, templates: dict[Hashable, xr.Variable]) -> xr.Dataset:
    """Add an empty variable for each counter that the launch lacks."""
    absent = {}
    for name, template in templates.items():
        if name not in launch:
            shape = [launch.sizes[dim] for dim in template.dims]
            absent[name] = template.dims, np.full(shape, np.nan), template.attrs
    return launch.assign(absent)


def _numbered(launch: xr.Dataset, dims: list[Hashable]) -> xr.Dataset:
    return launch.assign_coords({dim: np.arange(launch.sizes[dim]) for dim in dims})


def _one_launch(table: Recorded, label: Any) -> xr.Dataset:
    row = table.ds.isel(kernel=position_of(table.ds, label))
    handle = row["handle"].item()
    if isinstance(handle, Handle):
        found = handle.load().assign_coords(kernel=label)
        return found.assign_attrs(source=source_name(row), simulated=bool(row["simulated"]))
    if row["kind"] == "group":
        raise MissingMetric(f"{label!r} is a group. Counters belong to the launches in it.")
    raise MissingMetric.with_command(
        f"{source_name(row)} has no counters over time or instances for kernel {label!r}.",
        command_for(table, "timeline"),
    )
