"""`explore`: every panel, driven by one list."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import xarray as xr

from gpuperf_widgets.panels.explore.explorer import Explorer
from gpuperf_widgets.panels.explore.variants import VariantExplorer


def explore(ds: xr.Dataset | Mapping[Any, xr.Dataset] | None = None) -> Explorer:
    """Show a list of a profile's kernels or operators, whose selection drives every panel.

    Without a profile, it asks for a file or pasted text.

    Given a dict of name to profile, it lists those variants side by side as `summary` does, with
    each one's speed-up over the first. The panels then show one kernel in all its variants.

    Returns
    -------
    ipywidgets.Widget
        Its traits are `by` and `depth` (as for `rollup`, with ``"kernel"`` for single launches);
        `kernels`, the selected rows' labels; and `tab`, a panel's class name. `ds` is the profile,
        `panel` the panel on show, and `data` the selected rows as a profile.

        With variants it also has `pair_by`, which is `compare`'s `by`, and `variant`. Set that to
        a name to explore one variant alone, with its launches, and to None to see all again.

    Notes
    -----
    The list opens on the most telling grouping. That is categories if PyTorch's operators were
    recorded, and otherwise your own NVTX ranges. With neither, it is categories for more than
    twelve different kernels, and otherwise labels or single launches. Categories are passed over if
    more than a quarter of the time is in ``other``.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> explorer = gw.explore(gw.example())
    >>> explorer.kernels, explorer.tab = ["block/attention/softmax"], "WarpStalls"
    >>> explorer.panel.data.launches.item()
    2
    """
    if isinstance(ds, Mapping) and not isinstance(ds, xr.Dataset):
        return VariantExplorer(ds)
    return Explorer(ds)
