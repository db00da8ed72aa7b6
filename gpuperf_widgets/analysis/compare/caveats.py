"""Why a comparison's change in time may not be the code's doing."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.labels import quantity, shorten
from gpuperf_widgets.metrics.defined.definitions import Definitions, same_meaning
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.schema import Mask

#: Measured clocks wander by this much between runs even when they are locked.
CLOCK_TOLERANCE = 0.03
#: A change in time smaller than this is called none.
NO_CHANGE = 0.005


def times(speedup: float) -> str:
    """Put a ratio of time before to time after into words."""
    if not np.isfinite(speedup):
        return "not timed"
    if abs(speedup - 1) < NO_CHANGE:
        return "unchanged"
    if speedup > 1:
        decimals = 2 if speedup < 10 else 1
        return f"{speedup:,.{decimals}f}× faster"
    slowdown = 1 / speedup
    return f"{100 * (slowdown - 1):.1f} % slower" if slowdown < 2 else f"{slowdown:,.1f}× slower"


def unlike_definitions(before: Definitions, after: Definitions) -> Iterator[str]:
    """Name the user's metrics that do not mean the same on both sides."""
    for name, old in before.items():
        if name in after and not same_meaning(old, after[name]):
            yield f"{name} is {old.meaning} before, but {after[name].meaning} after."


def mean_clocks(result: xr.Dataset, variable: str = "clock") -> tuple[float, float]:
    """Return each side's mean clock over the pairs.

    Both sides get the same weights. Otherwise a change in the mix of kernels would look like a
    change of clock.
    """
    clocks = result[variable].values
    known = np.isfinite(clocks).all(axis=1)
    weights = np.nan_to_num(result["duration"].values[known].min(axis=1))
    weights = weights if weights.any() else np.ones(known.sum())
    old, new = ratio(weights @ clocks[known], weights.sum())
    return float(old), float(new)


def clocks_differ(old: float, new: float) -> bool:
    return bool(abs(new / old - 1) > CLOCK_TOLERANCE)


def speedup_in_cycles(result: xr.Dataset) -> float:
    """The pairs' clock cycles before, over their cycles after."""
    cycles = result["counted"].values * result["clock"].values
    before, after = cycles[np.isfinite(cycles).all(axis=1)].sum(axis=0)
    return float(ratio(before, after))


def recounted(result: xr.Dataset) -> Mask:
    """Mark the pairs that launched the same kernels another number of times."""
    launches = result["launches"].values
    found: Mask = np.isfinite(result["launch_speedup"].values) & (launches[:, 0] != launches[:, 1])
    return found


def caveats(result: xr.Dataset) -> list[str]:
    """List what a reader must know before believing a comparison."""
    return [*_hardware(result), *_clocks(result), *_work(result)]


def _differing(result: xr.Dataset, name: str) -> str:
    """Say how the sides differ in a coordinate. Empty if they agree, or if one does not say."""
    old, new = result[name].values
    if name == "gpu":
        old, new = old.replace("NVIDIA ", ""), new.replace("NVIDIA ", "")
    return f"{old} before, {new} after" if old and new and old != new else ""


def tools_differ(result: xr.Dataset) -> bool:
    return bool(_differing(result, "tool"))


def _hardware(result: xr.Dataset) -> Iterator[str]:
    capability = _differing(result, "cc")
    if gpus := _differing(result, "gpu") or (capability and f"compute capability {capability}"):
        yield f"The GPUs differ: {gpus}. Each percentage is of its own GPU's peak."
    if tools := _differing(result, "tool"):
        yield (
            f"The tools differ: {tools}. Nsight Compute runs each launch alone, by default with "
            "flushed caches and locked clocks, so its times are not a trace's."
        )


def _clocks(result: xr.Dataset) -> Iterator[str]:
    for variable, name in (("clock", "SM"), ("dram_clock", "DRAM")):
        old, new = mean_clocks(result, variable)
        if clocks_differ(old, new):
            text = (
                f"{name} clocks differ: {quantity(old, 'hz')} before, {quantity(new, 'hz')} after."
            )
            if name == "SM" and np.isfinite(cycles := speedup_in_cycles(result)):
                text += f" Counted in cycles, the paired work is {times(cycles)}."
            yield text
    if control := _differing(result, "clocks"):
        yield f"Control of the clocks differs: {control}."


def _some(result: xr.Dataset, pairs: Mask) -> str:
    first, more = result["kernel"].values[pairs][0], int(pairs.sum()) - 1
    return shorten(first, 60) + (f" and {more:,} more" if more else "")


def _work(result: xr.Dataset) -> Iterator[str]:
    failed = result["failed"].any("side").values
    untimed = np.isnan(result["speedup"].values) & ~failed
    if not result.sizes["kernel"]:
        yield "Nothing could be paired. Pair by 'order', or compare the totals by 'all'."
    if failed.any():
        yield f"Collection failed for launches of {_some(result, failed)}, so there is no speedup."
    if untimed.any():
        yield (
            f"There is no duration on both sides for {_some(result, untimed)}. Collect it with: "
            f"{result.attrs['collect']}"
        )
    if (pairs := recounted(result)).any():
        old, new = result["launches"].values[pairs][0]
        each = times(result["launch_speedup"].values[pairs][0])
        yield (
            f"Launch counts differ for {_some(result, pairs)}, and times are totals: "
            f"{old:,.0f} before, {new:,.0f} after, and {each} per launch"
            + (" for the first." if pairs.sum() > 1 else ".")
        )
