"""Choose what to make of a JSON file: rows of some kind, or an error that says why not."""

from __future__ import annotations

import io
import re
from dataclasses import replace

import msgspec
import xarray as xr

from gpuperf_widgets.errors import NotAProfile, ProfileError, warn
from gpuperf_widgets.readers.streams.source import Options, Source
from gpuperf_widgets.readers.streams.text import decoded_head
from gpuperf_widgets.readers.torch_trace import document, events, rows, work

_TRACE_KEY = re.compile(r'"(?:traceEvents|schemaVersion|deviceProperties|ph)"\s*:')
_RECORD = "torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])"


def read_json(source: Source, options: Options) -> xr.Dataset:
    """Read a row for each launch, or for each GPU's trace."""
    data = document.read_bytes(source)
    try:
        parsed = document.parse(source.name, data)
    except msgspec.DecodeError as error:
        if _TRACE_KEY.search(decoded_head(source.head)):
            raise ProfileError(
                f"{source.name} is a trace that is cut short or damaged ({error}). "
                "Let export_chrome_trace finish, or copy the file again."
            ) from None
        return _as_log(replace(source, stream=io.BytesIO(data)), options)
    return _profile(source.name, parsed, options.rows)


def _profile(name: str, parsed: document.Document, kind: str | None) -> xr.Dataset:
    if parsed.trace_events is None:
        raise NotAProfile(f"{name} is JSON, but no PyTorch profiler trace: it has no traceEvents.")
    if kind not in (None, "kernel", "trace"):
        raise ProfileError(
            f"{name} has no {kind} rows, only: kernel, trace. "
            "For annotations use rollup(ds, by='nvtx')."
        )
    found = events.sorted_events(name, parsed.trace_events)
    events.drop_untimed_work(found)
    devices = parsed.device_properties or []
    if found.counted and not found.kernels:
        warn(
            f"{name} was recorded with CUPTI metrics, so it has counters and no true durations. "
            "For the times, record it again without profiler_metrics."
        )
        return rows.launch_rows(name, work.counted_work(found), devices)
    if not found.kernels and not found.copies:
        raise _no_gpu_work(found)
    if found.counted:
        warn(f"{name} has both kernels' times and CUPTI metrics. Only the times are read.")
    launches = work.timed_work(found, parsed.rank)
    if launches.log is not None and (kind == "trace" or not found.kernels):
        return rows.trace_rows(name, launches.log, devices)
    return rows.launch_rows(name, launches, devices)


def _no_gpu_work(found: events.Events) -> ProfileError:
    if found.operators or found.annotations or found.calls:
        return ProfileError(
            f"{found.name} is a PyTorch trace with no GPU work. Run the model on a GPU, and "
            f"record it with: {_RECORD}"
        )
    return NotAProfile(
        f"{found.name} is JSON with none of the PyTorch profiler's events. "
        f"Record a trace with: {_RECORD}"
    )


def _as_log(source: Source, options: Options) -> xr.Dataset:
    """Read ncu's output for a program that began by printing JSON."""
    from gpuperf_widgets.readers import ncu_printed

    return ncu_printed.read(source, options)
