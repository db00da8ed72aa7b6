"""`example` and `list_examples`."""

from functools import cache

import xarray as xr

from gpuperf_widgets.examples.lavamd import lavamd_profile
from gpuperf_widgets.examples.simulated import simulated_profile


@cache
def _embedded(name: str) -> xr.Dataset:
    return lavamd_profile() if name == "lavamd" else simulated_profile(name)


def example(name: str = "transformer_block") -> xr.Dataset:
    """Return an example profile."""
    ds = _embedded(name).copy()
    ds["value"] = ds["value"].copy()
    return ds


def list_examples() -> None:
    """List."""
