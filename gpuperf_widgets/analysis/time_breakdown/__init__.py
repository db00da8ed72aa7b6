"""`time_breakdown`: where each GPU's wall time goes in a trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.time_breakdown.activity import ACTIVITIES
from gpuperf_widgets.analysis.time_breakdown.gaps import CAUSES
from gpuperf_widgets.analysis.time_breakdown.gpus import GpuTime, gpu_times, is_whole_trace
from gpuperf_widgets.errors import warn
from gpuperf_widgets.schema import as_profile, objects, source_name

_LONGEST_GAPS = 10
_NS = {"units": "ns"}


def time_breakdown(
    trace: xr.Dataset, *, within: str | None = None, occurrence: int | None = None
) -> xr.Dataset:
    """Split each GPU's wall time into compute, communication, copies and idle.

    Parameters
    ----------
    trace
        A Nsight Systems or PyTorch trace, opened with any `rows`.
    within
        The name of a step or range, such as ``"ProfilerStep#5"``. By default the window runs from
        each GPU's first work to its last.
    occurrence
        Which run of that range to take, counted from 0, or back from -1. By default all of them.

    Returns
    -------
    xarray.Dataset
        All times are in ns.

        - `time(device, activity)` adds up to `window(device)`. Each instant goes to the first
          activity that holds: ``compute``, ``communication``, ``copy``, ``idle``.
        - `hidden(device, activity)` is how long communication or copies ran beside compute.
        - `idle(device, cause)` splits the idle time by the causes in the notes.
        - `gap(device, longest)` has the ten longest gaps, with their `gap_start`, `gap_cause`, and
          the operator that each comes before, `gap_before`.
        - `device` is the GPU's number or, where files repeat a number, its position. `name`,
          `source`, `rank` and `gpu` say which it is.

    Raises
    ------
    ProfileError
        If the profile is no trace, or has no such range.

    Notes
    -----
    GPUs of different files are different devices. Selecting rows of the profile does not narrow the
    breakdown.

    The work that ends a gap decides the gap's cause:

    - ``late_launch``: the CPU had not finished launching it. This also covers a run of 32 short
      kernels during which the CPU gets no further ahead of the GPU. Those only seem to be queued,
      because a launch takes some µs to arrive.
    - ``synchronisation``: the launch was late, and its thread had waited for the GPU since its last
      launch. As much of the gap as that wait lasted counts here.
    - ``queued``: it had been launched in time. A µs or two is the cost of starting a kernel. In a
      longer gap it waits for an event, for paging or for another process.
    - ``unknown``: the launching call was not recorded.

    Ranges are marked on the CPU, and the GPU may be behind. So a range's window begins with the
    range or, if that is later, when the GPU has finished the work from before. It ends with the
    range or with the last work that the range launched.

    HolisticTraceAnalysis 0.5 can give other figures. It counts synchronisation events as work, cuts
    each kernel to whole µs, leaves out the last step, and puts communication and copies together.
    It gives its figures for each rank, and its causes of idle time for each stream.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> trace = gw.open_profile("step.pt.trace.json.gz")  # doctest: +SKIP
    >>> found = gw.time_breakdown(trace, within="ProfilerStep#6")  # doctest: +SKIP
    >>> (100 * found.time / found.window).to_pandas()  # doctest: +SKIP
    """
    ds = as_profile(trace)
    gpus = gpu_times(ds, within, occurrence)
    if caution := selection_caution(ds):
        warn(caution)
    return as_dataset(gpus)


def selection_caution(ds: xr.Dataset) -> str:
    """Say that a choice of rows does not narrow the breakdown, if there has been one."""
    if is_whole_trace(ds):
        return ""
    return (
        f"The rows of {source_name(ds)} are not exactly the traced launches. The breakdown counts "
        "all of the traced work on their GPUs. To narrow it, name a step or range as `within`."
    )


def as_dataset(gpus: Sequence[GpuTime]) -> xr.Dataset:
    """Put the GPUs' figures into the result of `time_breakdown`."""

    def over(dim: str, names: Sequence[str], found: list[dict[str, int]]) -> Any:
        cells = [[of_gpu.get(name, 0) for name in names] for of_gpu in found]
        return ("device", dim), np.array(cells, np.float64), _NS

    def of_gaps(column: str, missing: Any) -> Any:
        cells = np.full((len(gpus), _LONGEST_GAPS), missing, object if missing == "" else float)
        for row, gpu in zip(cells, gpus, strict=True):
            longest = gpu.gaps[column].to_numpy()[:_LONGEST_GAPS]
            row[: len(longest)] = longest
        return ("device", "longest"), cells, {} if missing == "" else _NS

    variables = {
        "time": over("activity", ACTIVITIES, [gpu.time for gpu in gpus]),
        "window": ("device", [float(gpu.window.length) for gpu in gpus], _NS),
        "hidden": over("activity", ACTIVITIES, [gpu.hidden for gpu in gpus]),
        "idle": over("cause", CAUSES, [gpu.idle for gpu in gpus]),
        "gap": of_gaps("time", np.nan),
        "gap_start": of_gaps("start", np.nan),
        "gap_cause": of_gaps("cause", ""),
        "gap_before": of_gaps("before", ""),
    }
    coords = {
        "device": [gpu.device for gpu in gpus],
        "activity": objects(ACTIVITIES),
        "cause": objects(CAUSES),
        "name": ("device", objects(gpu.name for gpu in gpus)),
        "source": ("device", objects(gpu.traced.source for gpu in gpus)),
        "rank": ("device", [gpu.traced.log.rank for gpu in gpus]),
        "gpu": ("device", objects(gpu.traced.gpu for gpu in gpus)),
    }
    return xr.Dataset(variables, coords)
