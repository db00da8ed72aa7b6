"""`example` and `list_examples`."""

from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

import pandas as pd
import xarray as xr

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.examples import downloads, installed
from gpuperf_widgets.examples.lavamd import lavamd_profile
from gpuperf_widgets.examples.simulator.profile import simulated_profile
from gpuperf_widgets.metrics.operators import with_operators
from gpuperf_widgets.readers.open_profile import open_profile
from gpuperf_widgets.schema import ROW_DEFAULTS, make_profile


class Entry(NamedTuple):
    """A row of `list_examples`."""

    description: str
    needs: str
    simulated: bool
    origin: str
    licence: str


def _simulated(description: str) -> Entry:
    return Entry(description, "nothing", True, "simulated by gpuperf-widgets", "MIT")


_EMBEDDED = {
    "transformer_block": _simulated("30 launches under nested NVTX ranges, with many limiters"),
    "lavamd": Entry(
        "Rodinia's lavaMD on an RTX 3080: why is the IPC 0.02?",
        "nothing",
        False,
        "figures published in thread 169513 of the NVIDIA Developer Forums",
        "figures only, quoted with credit",
    ),
    "texture_filter": _simulated("Four image filters, each with another limit in the texture path"),
    "blackwell_gemm": _simulated("One matrix product three ways: tensor against TC activity"),
}
_OFFLINE = f"These examples need no network or other software: {', '.join(_EMBEDDED)}."


def _entries() -> dict[str, Entry]:
    entries = dict(_EMBEDDED)
    for name, download in downloads.DOWNLOADS.items():
        entries[name] = Entry(
            download.description, "download", False, download.url, download.licence
        )
    for name, path in installed.sample_reports().items():
        sample = path.parent.name
        entries[name] = Entry(
            description=installed.DESCRIPTIONS.get(name, f"The {sample} sample"),
            needs="Nsight Compute",
            simulated=False,
            origin=f"NVIDIA's sample {sample}, as installed with Nsight Compute",
            licence="Nsight Compute's own",
        )
    return entries


def list_examples() -> pd.DataFrame:
    """List what `example` can open here.

    Returns
    -------
    pandas.DataFrame
        Indexed by `name`, with `description`, `needs` (``"nothing"``, ``"download"`` or
        ``"Nsight Compute"``), `simulated`, `origin` and `licence`. Nsight Compute's samples are
        listed only where it is installed.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.list_examples().loc["lavamd", "needs"]
    'nothing'
    """
    entries = _entries()
    return pd.DataFrame(list(entries.values()), pd.Index(list(entries), name="name"))


def example(name: str = "transformer_block") -> xr.Dataset:
    """Return an example profile, with its credit in the attributes `origin` and `licence`.

    Parameters
    ----------
    name
        One of `list_examples`. A report that needs a download is fetched once and cached, or
        taken from the folder that the environment variable ``GPUPERF_EXAMPLES`` names.

    Returns
    -------
    xarray.Dataset
        A profile, as `open_profile` returns one.

    Raises
    ------
    ProfileError
        If there is no such example, or it cannot be fetched.

    Notes
    -----
    The simulated examples teach how to read a profile. They say nothing about how fast a real GPU
    or library is: the kernel names imitate real ones, but no such code ran. ``transformer_block``
    is one forward pass on a chip with the units and peaks of an RTX A4000. In it, launch 0 is
    limited by latency, 3 by the tensor pipe, 4 by issue, 6 by bank conflicts, 10 by DRAM, 12 by L2,
    13 by a tail, 23 by FP32 arithmetic, and 28 by a small grid.

    A download is checked against its SHA-256 hash, and kept in the folder ``gpuperf-widgets`` of
    your user cache. In the folder that ``GPUPERF_EXAMPLES`` names, a report is ``NAME.ncu-rep`` and
    a trace ``NAME.pt.trace.json.gz``, there or in the subfolders ``ncu-rep`` and ``torch``. Those
    files are not checked.

    NVIDIA's sample reports are read where Nsight Compute is installed, under NVIDIA's licence. They
    are looked for beside the ``ncu`` on PATH, and then in the usual places of an installation.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.example().sizes["kernel"]
    30
    """
    if not isinstance(name, str):
        raise TypeError(f"an example's name is a string, not {name!r}")
    entries = _EMBEDDED if name in _EMBEDDED else _entries()
    if name not in entries:
        raise ProfileError(_unknown(name, list(entries)))
    if name in _EMBEDDED:
        ds = _copy(_built(name))
    elif name in downloads.DOWNLOADS:
        try:
            path = downloads.fetch(name)
        except ProfileError as error:
            raise ProfileError(f"{error} {_OFFLINE}") from error.__cause__
        ds = open_profile(path)
    else:
        ds = open_profile(installed.sample_reports()[name])
    return ds.assign_attrs(origin=entries[name].origin, licence=entries[name].licence)


def _unknown(name: str, names: list[str]) -> str:
    """Word the error for a name that is not among the examples."""
    if name in installed.DESCRIPTIONS:
        return (
            f"{name} is a sample report of Nsight Compute, which was not found. Install it with "
            f"its samples and put ncu on PATH. {_OFFLINE}"
        )
    near = [known for known in names if name and name in known] or get_close_matches(name, names)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return f"There is no example {name!r}.{hint} The examples are: {', '.join(names)}."


@cache
def _built(name: str) -> xr.Dataset:
    return lavamd_profile() if name == "lavamd" else simulated_profile(name)


def _copy(ds: xr.Dataset) -> xr.Dataset:
    """Copy a cached example, so that one caller's changes do not reach the next.

    xarray's deep copy would expand `quality` and `coverage`, each held as one number, into arrays.
    """
    names, units = (ds[name].values.tolist() for name in ("metric", "metric_unit"))
    rows = {name: ds[name].values.copy() for name in ROW_DEFAULTS}
    return with_operators(make_profile(ds["value"].values.copy(), names, units, **rows))
