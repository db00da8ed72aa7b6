"""L1TEX: how busy each stage of its two pipelines is, and which one matters."""

from __future__ import annotations

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis import thresholds
from gpuperf_widgets.analysis.l1tex_paths.stages import (
    HIT_RATES,
    LSU,
    REQUEST_LIMITED,
    SPACES,
    STAGE,
    STAGES,
    TEX,
    Stage,
)
from gpuperf_widgets.analysis.results import PERCENT, Texts, busiest, largest, result, side_by_side
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.gpus import Trait, capabilities_with
from gpuperf_widgets.metrics.catalog.names import pct
from gpuperf_widgets.metrics.catalog.ratios import ratio_of
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import lacking
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import UPPER_BOUND, Floats, Mask, objects

#: A profile that lacks one of these stages may lack the busiest one.
_ESSENTIAL_STAGES = ("lsu_data", "tex_data", "lsu_writeback")
_BY_STAGE, _BY_ACCESS = ("kernel", "stage"), ("kernel", "access")


def l1tex_paths(ds: xr.Dataset) -> xr.Dataset:
    """Return the throughput of each L1TEX stage, over elapsed cycles, and a verdict.

    Parameters
    ----------
    ds
        A profile or a rollup.

    Returns
    -------
    xarray.Dataset
        - ``throughput(kernel, stage)`` in % of peak.
        - ``verdict(kernel)``: the busiest stage, or ``request_limited``, ``idle`` or ``unknown``.
        - ``busiest(kernel)`` is that stage whatever the verdict, ``limiting(kernel)`` says if it is
          busy enough to be called a limit, and ``look_for(kernel)`` names the usual causes.
        - ``lsu_data(kernel, space)``: that stage's throughput by memory space.
        - ``hit_rate(kernel, access)``; for an operator that lacks the weights, the members' range
          as ``hit_rate_least`` and ``hit_rate_most``.

    Raises
    ------
    MissingMetric
        If no stage was recorded.

    Notes
    -----
    L1TEX has two sides, one for loads and stores and one for textures, and each is a row of stages.
    The verdict is ``idle`` if no stage reaches 10 %, and ``request_limited`` if the recorded stages
    of the busy side are all within 15 % of its busiest. It is ``unknown`` if too few stages were
    recorded to account for the unit. Whether L1TEX limits the kernel is for `diagnose` to say.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.l1tex_paths(gw.example()).throughput.dims
    ('kernel', 'stage')
    """
    return stage_throughputs(Table(ds))


def stage_throughputs(table: Table) -> xr.Dataset:
    """Do `l1tex_paths`'s work on a Table."""
    # Samples stand in for a stage only in a profile that has no counters for the stages.
    sampled = not table.complete(table.resolve(pct(STAGE["lsu_data"].counters[0])))
    stages = {stage.name: _stage(table, stage, sampled) for stage in STAGES}
    if all(column.empty for column in stages.values()):
        raise lacking(table, "L1TEX stage metrics", "l1tex_paths")
    names, values = objects(stages), side_by_side([*stages.values()], table.size)
    at, top = busiest(values)
    top_stage = np.where(np.isfinite(top), names[at], "")
    verdict = _verdicts(table, values, top_stage, top)
    spaces = [table.resolve(pct(counter), sampled) for counter in SPACES.values()]
    hits = [hit_rate_of(table, name, sampled) for name in HIT_RATES.values()]
    counted_together = np.isin(table.ds["cc"].values, capabilities_with(Trait.WRITEBACK_IN_FILTER))
    filter_has_writeback = counted_together | ~stages["tex_writeback"].known
    variables = {
        "throughput": (_BY_STAGE, values, PERCENT),
        "verdict": ("kernel", verdict),
        "busiest": ("kernel", top_stage),
        "limiting": ("kernel", (top >= thresholds.LIMIT) & (verdict != "unknown")),
        "look_for": ("kernel", objects(map(_look_for, verdict, filter_has_writeback))),
        "lsu_data": (("kernel", "space"), side_by_side(spaces, table.size), PERCENT),
        "hit_rate": (_BY_ACCESS, side_by_side(hits, table.size), PERCENT),
        "hit_rate_least": (_BY_ACCESS, _members_hit_rates(table, "min"), PERCENT),
        "hit_rate_most": (_BY_ACCESS, _members_hit_rates(table, "max"), PERCENT),
    }
    coords = {
        "stage": names,
        "path": ("stage", objects(stage.path for stage in STAGES)),
        "space": objects(SPACES),
        "access": objects(HIT_RATES),
        **marks([*stages.values()], _BY_STAGE),
        "hit_rate_quality": marks(hits, _BY_ACCESS)["quality"],
    }
    return result(table, variables, coords)


def _stage(table: Table, stage: Stage, sampled: bool) -> Column:
    column = largest([table.resolve(pct(counter), sampled) for counter in stage.counters])
    if stage.stand_in and not table.complete(column):
        return column.or_else(table.resolve(pct(stage.stand_in), sampled))
    return column


def hit_rate_of(table: Table, name: str, sampled: bool) -> Column:
    """Read a hit rate, with NaN in place of the 0 that is recorded where nothing was looked up."""
    rate = table.resolve(name, sampled)
    return rate if rate.empty else rate.where(_may_have_lookups(table, name))


def _may_have_lookups(table: Table, name: str) -> Mask:
    """Mark the rows that are not known to lack the lookups of which a hit rate is a share."""
    if (ratio := ratio_of(name)) is None:
        return np.ones(table.size, bool)
    # Texture sectors are recorded for all operations together.
    counters = (ratio.denominator, ratio.denominator.partition("_op_")[0])
    lookups = table.first(table.resolve(f"{counter}.sum") for counter in counters)
    found: Mask = lookups.value != 0
    return found


def _members_hit_rates(table: Table, extreme: str) -> Floats:
    """Return the `min` or `max` of the hit rates of each operator's kernels, where it is kept."""
    columns = []
    for name in HIT_RATES.values():
        rate = table.member_stat(extreme, name)
        columns.append(rate if rate.empty else rate.where(_may_have_lookups(table, name)))
    return side_by_side(columns, table.size)


def _verdicts(table: Table, values: Floats, top_stage: Texts, top: Floats) -> Texts:
    verdict = top_stage.astype(object)
    for path in (LSU, TEX):
        verdict[_level_along(path, values, top_stage, top)] = REQUEST_LIMITED
    verdict[top < thresholds.IDLE] = "idle"
    verdict[np.isnan(top) | _may_lack_busiest(table, values, top)] = "unknown"
    return verdict


def _level_along(path: str, values: Floats, top_stage: Texts, top: Floats) -> Mask:
    """Mark the rows whose busiest stage is on this path, with its other stages about as busy."""
    names = [stage.name for stage in STAGES if stage.path == path]
    on_path = values[:, np.isin(list(STAGE), names)]
    any_lower = (on_path < thresholds.nearly(top)[:, None]).any(axis=1)
    several_recorded = np.isfinite(on_path).sum(axis=1) > 1
    found: Mask = np.isin(top_stage, names) & several_recorded & ~any_lower
    return found


def _may_lack_busiest(table: Table, values: Floats, top: Floats) -> Mask:
    """Mark the rows that lack stages, and whose busiest one does not account for L1TEX's figure."""
    lacks_stages = np.isnan(values[:, np.isin(list(STAGE), _ESSENTIAL_STAGES)]).any(axis=1)
    unit = table.resolve(KEYS["l1tex"][0]) if lacks_stages.any() else table.nothing
    figure = np.where(unit.quality == UPPER_BOUND, np.nan, unit.value)
    accounted = (top >= thresholds.nearly(figure)) | (figure < thresholds.IDLE)
    found: Mask = lacks_stages & ~accounted & (top < thresholds.LIMIT)
    return found


def _look_for(verdict: str, filter_has_writeback: bool) -> str:
    if verdict == REQUEST_LIMITED:
        return "ways to make fewer requests: each one costs the same at every stage"
    if verdict == "filter" and filter_has_writeback:
        return f"{STAGE['filter'].look_for}, or {STAGE['tex_writeback'].look_for}"
    return STAGE[verdict].look_for if verdict in STAGE else ""
