"""`roofline`: each kernel's arithmetic against what the GPU's pipes and memories allow."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.analysis.results import Texts, side_by_side
from gpuperf_widgets.analysis.roofline.traffic import LEVELS, Traffic, level_traffic
from gpuperf_widgets.analysis.thresholds import TENSOR_IN_USE
from gpuperf_widgets.metrics.flops.scalar import SCALAR, Work, scalar_work
from gpuperf_widgets.metrics.flops.tensor import tensor_work
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import command_for, lacking
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Floats, objects, row_coords

PRECISIONS = (*(precision.name for precision in SCALAR), "tensor")

COUNTED, NO_FLOPS, UNRECORDED, FAILED = "counted", "no_flops", "not_recorded", "failed"
TENSOR_UNCOUNTED = "tensor_not_counted"
_OPERATIONS = re.compile(r"thread_inst_executed_op_[dfh](add|mul|fma)|ops_path_tensor")

Arrays = dict[str, NDArray[Any]]
#: The dimensions of the figures that have more than `kernel`.
_DIMS = {
    **dict.fromkeys(("performance", "peak", "coverage"), ("kernel", "precision")),
    **dict.fromkeys(("traffic", "bandwidth"), ("kernel", "level")),
    **dict.fromkeys(("intensity", "attainable"), ("kernel", "precision", "level")),
}
_UNITS = {
    **dict.fromkeys(("performance", "peak", "attainable"), "FLOP/s"),
    **dict.fromkeys(("traffic", "bandwidth"), "byte/s"),
    "intensity": "FLOP/byte",
    "duration": "ns",
    "tensor_active": "%",
}


def roofline(ds: xr.Dataset) -> xr.Dataset:
    """Place each kernel or operator under the roofs of its GPU, at the launch's own clocks.

    Parameters
    ----------
    ds
        A profile or a rollup.

    Returns
    -------
    xarray.Dataset
        Over `precision` (FP64, FP32, FP16, tensor) and `level` (DRAM, L2, L1):

        - `performance` and its roof `peak`, in FLOP/s; `traffic` and its roof `bandwidth`, in
          byte/s; `intensity`, in FLOP/byte. Each has a ``<name>_quality`` coordinate.
        - `attainable`: the lower of the two roofs at the kernel's intensity.
        - `dominant`: the precision that is closest to its peak; `tensor_type`: the input type
          that the tensor roof stands for; `tensor_active`, that pipe's load; `duration`, in ns.
        - `status`: ``counted``, ``no_flops``, ``tensor_not_counted`` (the tensor pipe was busy,
          but its operations were not recorded), ``not_recorded`` or ``failed``.
        - After `join`, the rates are the traced run's and the roofs the profiled one's, so a rate
          can pass its roof. Divide it by `traced_speedup` for the rate as it was profiled.

    Raises
    ------
    MissingMetric
        If no floating-point or tensor operations were recorded.

    Notes
    -----
    An operator's point is its total operations over its total time and bytes.

    An addition or a multiplication is one operation, and a multiply-add is two. Packed instructions
    count double. For FP16 we follow Nsight Compute in taking both halves of a register as used.
    Compilers also load constants with ``HFMA2``, so a little FP16 work shows in kernels that have
    none. Tensor operations include integer types. A total that lacks one of its instructions or
    tensor types is a lower bound.

    Transcendentals, conversions and comparisons are not FLOPs, but they take time, and only
    multiply-adds reach the roof. So a kernel can be limited by compute well under its roof.

    At L2 and L1 the bytes are those of Nsight Compute's chart, which counts loads only. Without
    those counters they are all the sectors looked up. Traffic and roof always come from the same
    counter, which the coordinate `traffic_formula` names. Check that it is the same before you
    compare two reports' intensities.

    A roof is the recorded peak times the launch's clock. Without a recorded peak it is estimated
    from the chip's units, its bus width, or the traffic and its percentage of peak, and is drawn
    dashed. It is NaN without a clock, and for a group over several GPU models. The tensor roof is
    the rate that the kernel's own mix of types would reach if each ran at its peak. Where only the
    sparse peak was recorded, it is an upper bound. A kernel with no tensor work shows dense FP16.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> roofs = gw.roofline(gw.example())
    >>> roofs["intensity"].dims
    ('kernel', 'precision', 'level')
    """
    result = roofs_of(Table(ds))
    return result if "kernel" in ds.dims else result.isel(kernel=0)


@once_per_table
def counts_operations(table: Table) -> bool:
    """Whether a profile has any counter of floating-point or tensor operations."""
    return any(map(_OPERATIONS.search, table.families))


def roofs_of(table: Table) -> xr.Dataset:
    """Do `roofline`'s work on a Table."""
    if not (arrays := roof_arrays(table, list(LEVELS))):
        raise lacking(table, "counts of floating-point operations", "roofline")
    formulas = (_formula(level_traffic(table, level)) for level in LEVELS)
    coords: dict[str, Any] = {
        **row_coords(table.ds),
        "precision": objects(PRECISIONS),
        "level": objects(LEVELS),
        "traffic_formula": ("level", objects(formulas)),
    }
    data: dict[str, Any] = {}
    for name, array in arrays.items():
        dims = dims_of(name)
        if name.endswith(("quality", "coverage")):
            coords[name] = (dims, array)
        else:
            data[name] = (dims, array, {"units": _UNITS[name]} if name in _UNITS else {})
    return xr.Dataset(data, coords, {"collect": command_for(table, "roofline")})


def roof_arrays(table: Table, at: Sequence[str]) -> Arrays:
    """Return `roofline`'s figures `at` some levels of memory, or none if no work was recorded."""
    tensor, tensor_type = tensor_work(table)
    works = [*(scalar_work(table, precision) for precision in SCALAR), tensor]
    if all(work.rate.empty and work.amount.empty for work in works):
        return {}
    levels = [level_traffic(table, level) for level in at]
    figures = {
        "performance": [work.rate for work in works],
        "peak": [work.peak for work in works],
        "traffic": [level.rate for level in levels],
        "bandwidth": [level.peak for level in levels],
        "intensity": [_intensity(work, level) for work, level in product(works, levels)],
    }
    sizes = {"kernel": table.size, "precision": len(works), "level": len(levels)}
    found: Arrays = {}
    for name, columns in figures.items():
        shape, marked = [sizes[dim] for dim in dims_of(name)], marks(columns)
        found[name] = side_by_side(columns, table.size).reshape(shape)
        found[f"{name}_quality"] = marked["quality"][1].reshape(shape)
        if name == "performance":
            found["coverage"] = marked["coverage"][1].reshape(shape)
    with np.errstate(invalid="ignore"):
        slopes = found["intensity"] * found["bandwidth"][:, None]
    amounts = side_by_side([work.rate.or_else(work.amount) for work in works], table.size)
    if table.pace.applies:
        found["traced_speedup"] = table.pace.speedup.value
    return found | {
        "attainable": np.minimum(found["peak"][..., None], slopes),
        "duration": table.cycles.duration.value,
        "dominant": _dominant(amounts, found["performance"], found["peak"]),
        "tensor_type": tensor_type,
        "tensor_active": table["tensor"].value,
        "status": _status(table, amounts),
    }


def dims_of(name: str) -> Sequence[str]:
    """Return the dimensions of one of those arrays."""
    return _DIMS.get(name.removesuffix("_quality"), ("kernel",))


def _formula(level: Traffic) -> str:
    return level.rate.or_else(level.amount).how


def _intensity(work: Work, level: Traffic) -> Column:
    """Divide the rates, or else the counts: a profile with no times still has an intensity."""
    return (work.rate / level.rate).or_else(work.amount / level.amount)


def _dominant(amounts: Floats, performance: Floats, peak: Floats) -> Texts:
    """The precision nearest its own roof; where a roof is unknown, the one with the most work."""
    working, share = amounts > 0, ratio(performance, peak)
    comparable = (np.isfinite(share) | ~working).all(axis=1, keepdims=True)
    score = np.where(working, np.where(comparable, share, amounts), -1)
    return np.where(working.any(axis=1), objects(PRECISIONS)[score.argmax(axis=1)], "")


def _status(table: Table, amounts: Floats) -> Texts:
    tensor_ops, fp32_ops = (amounts[:, PRECISIONS.index(name)] for name in ("tensor", "FP32"))
    uncounted = (table["tensor"].value >= TENSOR_IN_USE) & ~(tensor_ops > 0)
    # The first case that holds is the status.
    cases = {
        FAILED: table.failed,
        UNRECORDED: np.isnan(amounts).all(axis=1),
        TENSOR_UNCOUNTED: uncounted,
        COUNTED: (amounts > 0).any(axis=1),
        # No tensor work, say, tells nothing about a kernel whose FP32 work was not counted.
        NO_FLOPS: fp32_ops == 0,
    }
    return np.select(list(cases.values()), list(cases), UNRECORDED).astype(object)
