"""`record`: run a program under ncu, and open what it recorded."""

from __future__ import annotations

import os
import shlex
import shutil
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from gpuperf_widgets.analysis.labels import plural
from gpuperf_widgets.analysis.plan import coverage_text, gpu_of, plan_of
from gpuperf_widgets.errors import OnlyDurations, ProfileError, warn
from gpuperf_widgets.metrics.ncu_command import Command, filtered_command
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.readers.open_profile import open_profile
from gpuperf_widgets.recording import process
from gpuperf_widgets.recording.console import Console, say
from gpuperf_widgets.recording.destination import Destination
from gpuperf_widgets.recording.failures import NO_NCU, failure, nothing_profiled

_File = str | os.PathLike[str]
_METRICS = "--metrics"


class Recording(NamedTuple):
    """A report, and its profile."""

    path: Path
    profile: xr.Dataset


class Request(NamedTuple):
    """`record`'s arguments, under the same names."""

    command: _File | Sequence[_File]
    panels: str | Iterable[str | type] | type | None
    output: _File | None
    gpu: str | float | None
    kernel_name: str | None
    nvtx_include: str | Sequence[str] | None
    launch_skip: int | None
    launch_count: int | None
    trace: xr.Dataset | _File | None
    timeout: float | None
    ncu_args: str | Sequence[str]


def record(
    command: _File | Sequence[_File],
    *,
    panels: str | Iterable[str | type] | type | None = None,
    output: _File | None = None,
    gpu: str | float | None = None,
    kernel_name: str | None = None,
    nvtx_include: str | Sequence[str] | None = None,
    launch_skip: int | None = None,
    launch_count: int | None = None,
    trace: xr.Dataset | _File | None = None,
    timeout: float | None = None,
    ncu_args: str | Sequence[str] = (),
) -> xr.Dataset:
    """Run a program under Nsight Compute, and return its profile.

    It needs an NVIDIA GPU, and `ncu` on PATH. It asks for what `ncu_command` does, and shows the
    progress and the program's output meanwhile.

    Parameters
    ----------
    command
        The program and its arguments, as a list. A line is split as a shell would split it, but no
        shell runs. Leading ``NAME=value`` words set environment variables.
    panels, gpu
        What to record, and for which GPU, as in `ncu_command`.
    output
        The report's name, which must be new, or a folder. In a folder, by default the current one,
        reports are numbered: ``profile.ncu-rep``, ``profile-2.ncu-rep`` and so on.
    kernel_name
        Profile only the kernel of this name, or with ``"regex:gemm"`` those that match.
    nvtx_include
        Profile only launches in this NVTX range, or in any of several. A push/pop range needs a
        slash after its name: ``"step/"``.
    launch_skip, launch_count
        Of the launches that pass the filters, leave out the first so many, and profile so many.
    trace
        A Nsight Systems or PyTorch trace of the program, or its file. A few launches of its
        costliest kernels are profiled, for `join`. Give no `kernel_name` or `launch_skip` with it.
    timeout
        The most seconds to run. Reaching it is an error.
    ncu_args
        Any other arguments for ncu, such as ``["--clock-control", "none"]``. Any ``--metrics``
        are recorded beside those that the panels need, and ``--clock-control`` or
        ``--import-source`` replaces what would have been chosen.

    Returns
    -------
    xarray.Dataset
        The profile. Its report stays on disk.

    Raises
    ------
    ProfileError
        If ncu or the program fails, or no kernel is profiled. The message says what to do, and
        names the report if it holds launches from before the failure.
    FileExistsError
        If `output` names a file that exists. Nothing has run then.

    Notes
    -----
    ncu refuses most options if it is given them twice, and ``--nvtx`` and ``-o`` are always given.

    An interrupt or the time limit first interrupts ncu and the program, so that ncu can close its
    report and unlock the GPU's clocks. After five seconds, or at a second interrupt, they are
    killed with every process that they started. Background processes are also ended after a
    successful run. Only a daemon, which has left both its parent and its session, is out of reach.
    On Windows, ncu is killed without being interrupted first.

    A plain ``kill`` of Python, or closing its terminal, ends the recording in the same way, unless
    this was called on another thread than the main one. After ``kill -9``, ncu may go on running,
    and its report stays in a folder whose name begins with ``recording-``.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.record(["./app"], kernel_name="regex:gemm", launch_count=5)  # doctest: +SKIP
    """
    filters = (kernel_name, nvtx_include, launch_skip, launch_count, trace)
    return recorded(Request(command, panels, output, gpu, *filters, timeout, ncu_args)).profile


def recorded(request: Request) -> Recording:
    """Do `record`'s work, and return the report's path too."""
    _check(request)
    gpu, chosen = _from_trace(request)
    filters = [*chosen, *_filters(request)]
    command = filtered_command(filters, request.panels, gpu, request.command)
    if (ncu := shutil.which("ncu")) is None:
        raise ProfileError(NO_NCU)
    destination, console = Destination(request.output), Console(request.launch_count)
    with process.ending_as_an_interrupt():
        try:
            ending = _run(ncu, command, destination, console, request.timeout)
        finally:
            path = destination.finish()
        cause = failure(ending, console, request.timeout)
        if ending.stop is process.Stop.INTERRUPT:
            say(f"{cause}{_what_is_kept(path)}")
            raise KeyboardInterrupt
    if cause:
        raise ProfileError(f"{cause}{_what_is_kept(path)}")
    if path is None:
        raise ProfileError(nothing_profiled(console, filters))
    profile = open_profile(path)
    if console.errors:
        warn(f"{path} may be incomplete. ncu said: {console.errors[0]}")
    say(f"Recorded {_rows(profile)} in {path}")
    return Recording(path, profile)


def _check(request: Request) -> None:
    counts = (("launch_skip", request.launch_skip, 0), ("launch_count", request.launch_count, 1))
    for name, value, least in counts:
        is_count = isinstance(value, Integral) and not isinstance(value, bool) and value >= least
        if value is not None and not is_count:
            raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if request.timeout is not None and not request.timeout > 0:
        raise ValueError(f"timeout must be more than 0 seconds, not {request.timeout!r}")
    # ncu refuses --launch-skip beside the --kernel-id that a trace gives.
    if request.trace is not None and (request.kernel_name, request.launch_skip) != (None, None):
        raise ValueError(
            "a trace chooses the launches itself, so give no kernel's name and no launches to skip"
        )


def _from_trace(request: Request) -> tuple[str | float | None, list[str]]:
    """Return the GPU, and the filters that choose a trace's costliest kernels."""
    if (trace := request.trace) is None:
        return request.gpu, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OnlyDurations)
        table = Table(trace if isinstance(trace, xr.Dataset) else open_profile(trace))
    gpu, plan = gpu_of(table), plan_of(table)
    if not _filters(request):  # with more filters, the plan's figures would not hold
        say(coverage_text(plan))
    return request.gpu or gpu, plan.filters


def _filters(request: Request) -> list[str]:
    """Spell the filters as ncu does, and add the user's own arguments."""
    ranges, more = request.nvtx_include, request.ncu_args
    options = [
        ("--kernel-name", request.kernel_name),
        *(
            ("--nvtx-include", one)
            for one in ([ranges] if isinstance(ranges, str) else ranges or ())
        ),
        ("--launch-skip", request.launch_skip),
        ("--launch-count", request.launch_count),
    ]
    words = [word for flag, value in options if value is not None for word in (flag, str(value))]
    try:
        return [*words, *(shlex.split(more) if isinstance(more, str) else map(str, more))]
    except ValueError as error:
        raise ValueError(f"cannot split ncu_args {more!r}: {error}") from None


def _with_one_list_of_metrics(options: Sequence[str]) -> list[str]:
    """Join the user's metrics to the plan's, because ncu takes the option only once."""
    words, others, metrics = iter(options), [], []
    for word in words:
        flag, _, value = word.partition("=")
        if flag == _METRICS:
            metrics.append(value or next(words, ""))
        else:
            others.append(word)
    return [*others, _METRICS, ",".join(metrics)] if metrics else others


def _run(
    ncu: str, command: Command, destination: Destination, console: Console, timeout: float | None
) -> process.Ending:
    options = _with_one_list_of_metrics(command.options)
    words = [ncu, *options, "-o", destination.for_ncu, *command.program]
    # Python would hold its output back for a pipe, and lose it if the run is ended early.
    environment = {"PYTHONUNBUFFERED": "1", **os.environ, **command.environment}
    try:
        return process.run(words, environment, (console.hear_output, console.hear_errors), timeout)
    finally:
        console.close()


def _what_is_kept(path: Path | None) -> str:
    if path is None:
        return ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return f"\n{path} has the {_rows(open_profile(path))} recorded until then."
    except ProfileError as error:
        return f"\nncu left a report that does not open: {error}"


def _rows(profile: xr.Dataset) -> str:
    kind = str(profile["kind"].values[0])
    return plural(profile.sizes["kernel"], "launch" if kind == "kernel" else kind)
