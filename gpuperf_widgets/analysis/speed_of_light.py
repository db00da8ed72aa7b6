"""Speed of light: each unit against its peak, and the part that limits it."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.results import PERCENT, result, side_by_side
from gpuperf_widgets.analysis.throughputs import Throughputs
from gpuperf_widgets.analysis.throughputs.busiest import part_label
from gpuperf_widgets.analysis.throughputs.figures import Parts, UnitFigure
from gpuperf_widgets.analysis.throughputs.units import UNIT, basis_for
from gpuperf_widgets.analysis.verdict import Verdicts, verdicts_of
from gpuperf_widgets.metrics.catalog.names import BASES, parse, pct
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import lacking
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import QUALITIES, objects

_BY_UNIT, _BY_PART = ("kernel", "unit"), ("kernel", "part")


def speed_of_light(ds: xr.Dataset, *, basis: str = "elapsed") -> xr.Dataset:
    """Return each unit's throughput as a percentage of its peak.

    Parameters
    ----------
    ds
        A profile or a rollup.
    basis
        ``"elapsed"`` cycles, or only the cycles in which the unit was ``"active"``. DRAM is
        always given over elapsed cycles, because it counts as active only while it moves data.

    Returns
    -------
    xarray.Dataset
        - ``throughput(kernel, unit)``, with `quality`, `coverage` and `subset` (a single-pass
          figure that leaves parts out). For an operator it is pooled, and
          ``time_weighted(kernel, unit)`` is the mean of its kernels' own figures.
        - ``part_throughput(kernel, part)``; ``has_part(unit, part)`` says whose each part is.
        - ``limiter_unit(kernel)``: the unit that `diagnose` names as the limit or, where it names
          none, the busiest. It is the same on either basis, and has `limiter_throughput` and
          `limiter_quality`. ``limiter(kernel)`` is the metric of its busiest part, or the unit's
          own where the recorded parts do not reach its figure, and `limiter_label` names that.
        - ``complete(kernel)`` is false where a unit that was not recorded could be busier.

    Raises
    ------
    MissingMetric
        If no throughput was recorded.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.speed_of_light(gw.example("lavamd")).throughput.sel(unit="SM").item()
    76.27
    """
    return unit_throughputs(Table(ds), basis)


def unit_throughputs(
    table: Table, basis: str = "elapsed", verdicts: Verdicts | None = None
) -> xr.Dataset:
    """Do `speed_of_light`'s work on a Table. Pass its `verdicts` if they are at hand."""
    if basis not in BASES:
        raise ValueError(f"basis must be one of {BASES}, not {basis!r}")
    verdicts = verdicts or verdicts_of(table)
    found = verdicts.loads.throughputs if basis == "elapsed" else Throughputs(table, basis)
    figures = found.figures
    if not _any_on_basis(figures, basis):
        raise lacking(table, f"unit throughputs over {basis} cycles", "speed_of_light")
    # Memory shares its parts with L1TEX, L2 and DRAM. The result has each of them once.
    parts: Parts = {}
    for own in found.parts.values():
        parts |= own
    pooled = [figure.column for figure in figures.values()]
    weighted = [*found.time_weighted.values()]
    variables = {
        "throughput": (_BY_UNIT, side_by_side(pooled, table.size), PERCENT),
        "time_weighted": (_BY_UNIT, side_by_side(weighted, table.size), PERCENT),
        "part_throughput": (_BY_PART, side_by_side([*parts.values()], table.size), PERCENT),
        **_limiter_variables(verdicts, figures, basis),
    }
    coords = _unit_coords(figures) | _part_coords(table, parts, found.parts)
    return result(table, variables, coords).assign_attrs(basis=basis)


def has_throughputs(table: Table) -> bool:
    """Whether `speed_of_light` has anything to say. For most profiles, no column need be read."""
    if pct("sm__throughput") in table.index:
        return True
    return _any_on_basis(Throughputs(table, "elapsed").figures, "elapsed")


def _any_on_basis(figures: dict[str, UnitFigure], basis: str) -> bool:
    return not all(
        figures[unit].column.empty for unit in figures if basis_for(unit, basis) == basis
    )


def _limiter_variables(
    verdicts: Verdicts, figures: dict[str, UnitFigure], basis: str
) -> dict[str, Any]:
    """Describe each row's limiter. Only its figure and its metric's suffix depend on the basis."""
    column, metrics = verdicts.figure.column, verdicts.metric
    if basis != "elapsed":
        column, metrics = verdicts.loads.table.nothing, metrics.copy()
        for unit, figure in figures.items():
            rows = verdicts.unit == unit
            column = column.overlaid(figure.column, rows)
            metrics[rows] = [_on_basis(name, basis_for(unit, basis)) for name in metrics[rows]]
    return {
        "limiter": ("kernel", metrics),
        "limiter_unit": ("kernel", verdicts.unit),
        "limiter_label": ("kernel", objects(map(str, verdicts.labels))),
        "limiter_throughput": ("kernel", column.value.copy(), PERCENT),
        "limiter_quality": ("kernel", objects(QUALITIES)[column.quality]),
        "complete": ("kernel", verdicts.loads.all_units_known),
    }


def _on_basis(name: str, basis: str) -> str:
    parsed = parse(name)
    return str(parsed._replace(sub=parsed.sub.replace("elapsed", basis)))


def _unit_coords(figures: dict[str, UnitFigure]) -> dict[str, Any]:
    columns, names, subsets = zip(*figures.values(), strict=True)
    return {
        **marks(columns, _BY_UNIT),
        "unit": objects(figures),
        "area": ("unit", objects(UNIT[unit].area for unit in figures)),
        "unit_metric": (_BY_UNIT, np.stack(names, axis=1)),
        "subset": (_BY_UNIT, np.stack(subsets, axis=1)),
    }


def _part_coords(table: Table, parts: Parts, by_unit: dict[str, Parts]) -> dict[str, Any]:
    # `marks` needs at least one column, and there may be no parts.
    _, qualities = marks([*parts.values(), table.nothing], _BY_PART)["quality"]
    has_part = np.zeros((len(by_unit), len(parts)), bool)
    for position, own in enumerate(by_unit.values()):
        has_part[position] = [name in own for name in parts]
    return {
        "part": objects(parts),
        "part_label": ("part", objects(map(part_label, parts))),
        "part_quality": (_BY_PART, qualities[:, :-1]),
        "has_part": (("unit", "part"), has_part),
    }
