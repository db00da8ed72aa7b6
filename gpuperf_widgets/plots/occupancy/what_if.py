"""What another block size, register count or shared memory would do: curves, and a table."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from markupsafe import Markup

from gpuperf_widgets.analysis.labels import NO_VALUE, percent
from gpuperf_widgets.analysis.occupancy import RESOURCE_LABELS, binding_words
from gpuperf_widgets.analysis.occupancy.capacity import KIB
from gpuperf_widgets.analysis.occupancy.what_if import Trial
from gpuperf_widgets.analysis.verdict.wording import LEAST_WAVES
from gpuperf_widgets.plots.kit import theme
from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.markup import join, muted, note, strong, table
from gpuperf_widgets.plots.kit.models import Source
from gpuperf_widgets.schema import Floats

#: The columns of some data sources, by the sources' names.
Sources = dict[str, dict[str, Any]]


class Setting(NamedTuple):
    """A setting's name, its axis, and that axis's unit."""

    label: str
    axis: str
    unit: int = 1


SETTINGS = {
    "block_size": Setting("Block size", "Threads per block"),
    "registers": Setting("Registers", "Registers per thread"),
    "shared": Setting("Shared memory", "Shared KiB per block", KIB),
}
# The three curves share one figure, which draws in a third of the time of three. Each curve is
# 1 wide, and starts this far from the one before.
_PITCH = 1.2


def setting_text(name: str, value: float) -> str:
    """Write a block size, a register count or a size of shared memory."""
    return f"{value / KIB:.4g} KiB" if name == "shared" else f"{value:.0f}"


def differs(trial: Trial) -> bool:
    """Whether any setting is other than as launched."""
    return any(trial.changed[name].item() != trial.launched[name].item() for name in SETTINGS)


def limited_by(case: xr.Dataset) -> str:
    """Name the resources that limit one row, or one case that was tried."""
    return binding_words(case["limiter"].item(), case["resource"].values[case["binding"].values])


def outcome(trial: Trial) -> Markup:
    """Say what the settings would do."""
    if not differs(trial):
        return muted("Move a slider to see what would happen.")
    before, after = trial.launched["theoretical"].item(), trial.changed["theoretical"].item()
    resource = RESOURCE_LABELS[trial.changed["limiter"].item()]
    if after == 0:
        return join("With these settings ", strong("the launch would fail"), f", for {resource}.")
    verb = "stay at" if after == before else f"go from {percent(before)} to"
    why = f", limited by {limited_by(trial.changed)}" if after < 100 else ""
    return join(f"Theoretical occupancy would {verb} ", strong(percent(after)), why, ".")


def _x_of(trial: Trial, name: str, values: Any) -> Floats:
    """Return where values of one setting lie on the axis that the three curves share."""
    within_curve: Floats = np.minimum(np.asarray(values, float) / trial.ends[name], 1)
    return within_curve + _PITCH * list(SETTINGS).index(name)


def curve_sources(trial: Trial) -> Sources:
    """Return the data of `curves`: the curves, and their dots as launched and as tried."""
    xs: list[Any] = []
    ys: list[Any] = []
    for name, sweep in trial.sweeps.items():
        # A curve is a staircase, where each value holds from the stop before it up to its own.
        # A NaN parts it from the next curve.
        xs += [np.repeat(_x_of(trial, name, sweep[name].values), 2)[:-1], [np.nan]]
        ys += [np.repeat(sweep["theoretical"].values, 2)[1:], [np.nan]]
    return {
        "curves": {"x": np.concatenate(xs), "y": np.concatenate(ys)},
        "launched": _dots(trial, trial.launched),
        "tried": _dots(trial, trial.changed),
    }


def _dots(trial: Trial, case: xr.Dataset) -> dict[str, Any]:
    return {
        "x": [float(_x_of(trial, name, case[name].item())) for name in SETTINGS],
        "y": [case["theoretical"].item()] * len(SETTINGS),
    }


def curves(trial: Trial) -> Figure:
    """Draw theoretical occupancy against each setting, with the other two held."""
    span = (-0.05, _PITCH * len(SETTINGS) - 0.1)
    plot = Figure(200, x_range=span, y_range=(-6, 108), min_border_top=14, frame_align=False)
    plot.y_axis.update(axis_label="Theoretical (%)")
    plot.y_axis.fix_ticks([0, 25, 50, 75, 100])
    plot.x_axis.name_ticks(_ticks(trial))
    plot.x_axis.update(major_label_text_color=theme.MUTED, major_label_text_font_size="11px")
    titles = {_PITCH * at + 0.5: setting.axis for at, setting in enumerate(SETTINGS.values())}
    plot.add_named_axis(titles, "below")
    _draw_grid(plot)

    sources = {name: Source(data, name=name) for name, data in curve_sources(trial).items()}
    plot.draw(sources["curves"], "Line", line_color=theme.BLUE, line_width=2)
    ring: dict[str, Any] = {"size": 12, "fill_color": None, "line_color": theme.INK}
    plot.draw(sources["launched"], "Scatter", **ring)
    plot.draw(sources["tried"], "Scatter", size=6, fill_color=theme.INK, line_color=theme.INK)
    return plot


def _ticks(trial: Trial) -> dict[float, str]:
    """Give each curve about four steps, each a power of two long."""
    ticks = {}
    for name, setting in SETTINGS.items():
        step = 2 ** round(math.log2(trial.ends[name] / 4))
        # The most registers is 255, and gets the tick for 256.
        for stop in np.arange(0, trial.ends[name] + 2, step):
            ticks[float(_x_of(trial, name, stop))] = f"{stop / setting.unit:g}"
    return ticks


def _draw_grid(plot: Figure) -> None:
    """Draw level lines behind each curve, with a gap between one curve and the next."""
    starts, levels = np.meshgrid(_PITCH * np.arange(len(SETTINGS)), range(0, 101, 25))
    source = Source({"left": starts.ravel(), "right": starts.ravel() + 1, "y": levels.ravel()})
    plot.draw(source, "Segment", x0="left", y0="y", x1="right", y1="y", line_color=theme.GRID)


def wave_texts(case: xr.Dataset) -> list[str]:
    """Write the number of waves, and how full the last is."""
    waves, tail = case["waves"].item(), case["tail"].item()
    if not math.isfinite(waves):
        return [NO_VALUE, NO_VALUE]
    if waves < LEAST_WAVES:
        return ["<0.01", NO_VALUE]
    return [f"{waves:,.2f}", f"{100 - tail:.0f} % full"]


def trial_table(one: xr.Dataset, trial: Trial) -> Markup:
    """Set the launch beside the settings tried."""

    def cells(label: str, case: xr.Dataset, with_waves: xr.Dataset) -> list[str]:
        settings = (setting_text(name, case[name].item()) for name in SETTINGS)
        theoretical = percent(case["theoretical"].item(), one["theoretical_quality"].item())
        blocks = f"{case['blocks'].item():.0f}"
        return [label, *settings, blocks, theoretical, *wave_texts(with_waves)]

    # The launch's own waves are those recorded, which need no SM count.
    rows = [cells("○ As launched", trial.launched, one)]
    if differs(trial):
        rows.append(cells("● What if", trial.changed, trial.changed))
    names = (setting.label for setting in SETTINGS.values())
    header = ["", *names, "Blocks per SM", "Theoretical", "Waves", "Last wave"]
    caveat = (
        "A wave is as many blocks as the GPU holds at once; a partial one matters only among few. "
        "More occupancy helps only a kernel that waits on latency."
    )
    return join(table(header, rows, "l" + "r" * 7), note(caveat))
