"""`define`: metrics of the user's own."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gpuperf_widgets.errors import MissingMetric, warn
from gpuperf_widgets.metrics.defined.counts import count_column
from gpuperf_widgets.metrics.defined.definitions import (
    Definition,
    Definitions,
    check_name,
    in_order,
    inputs_of,
    same_meaning,
    with_definitions,
)
from gpuperf_widgets.metrics.defined.evaluation import evaluate_all
from gpuperf_widgets.metrics.defined.formula import Formula, parse_formula, pointing
from gpuperf_widgets.metrics.defined.growth import doubts_about_growth
from gpuperf_widgets.metrics.defined.units import unit_of_formula
from gpuperf_widgets.metrics.metric import required
from gpuperf_widgets.metrics.table.chunked import rehearse
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.extending import with_columns
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import source_name


def define(ds: xr.Dataset, **formulas: str | ArrayLike) -> xr.Dataset:
    """Add metrics of your own to a profile.

    They then work like any other metric: in `metric`, `rollup`, `explain`, `summary`, `compare`,
    `join`, the `Rollup` panel and `save`. A rollup evaluates a formula on the rolled-up terms, so a
    ratio is never averaged.

    Parameters
    ----------
    ds
        A profile or a rollup. It is not changed.
    **formulas
        Each keyword is a new metric's name, and its value is one of these:

        - **A formula**, as text. It has numbers, brackets, the operators ``+ - * / // % **``, and
          metrics: NVIDIA's names, short keys such as ``flops`` and ``dram_bytes``, and your own,
          in any order. Metrics are in their base units, so bytes over ``duration`` is per ns.
        - **A number**: a count for each launch, such as the FLOPs that your algorithm needs. Counts
          add up in a rollup. For a constant that must not add up, write the number as a formula.
        - **An array** with the count of each row. A DataArray over `kernel` or a pandas Series is
          matched by its labels, and anything else by position.

    Returns
    -------
    xarray.Dataset
        The profile, with a further metric for each keyword.

    Raises
    ------
    ValueError
        If a formula is not plain arithmetic or is too large, if formulas depend on each other in a
        cycle, or if a name is taken. The message points at the fault.
    MissingMetric
        If a formula names a metric that was not recorded and cannot be derived.

    Notes
    -----
    A formula is parsed, and is never run as Python. A division by zero gives NaN. The result has
    the quality that its terms give it: dividing by a lower bound gives an upper bound. It has a
    unit, such as ``byte/FLOP``, only where those of its terms settle it.

    Numbers in a formula do not add up. Over ten launches, ``"2 * 4096**3 / duration"`` would set
    the work of one against the time of all ten, so give that work as a count. A formula that is
    neither a total nor a ratio of totals gets a warning. ``"flops / 4096**3"`` cannot get one,
    because it looks like a total in another unit.

    With ``skipna=True``, or after `join`, a group's figure is that of the launches that have all
    of the formula's terms, and its `coverage` is their share of the time. A rollup of such groups
    leaves out those whose terms cover different launches, so roll up the launches themselves.

    To change a definition, remove it first with ``ds.drop_sel(metric=name)``. A saved profile
    that has definitions cannot be opened by a release from before `define`.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.define(gw.example(), bytes_per_flop="dram_bytes / flops")
    >>> gw.metric(gw.rollup(ds, by="nvtx"), "bytes_per_flop").attrs["units"]
    'byte/FLOP'

    The work that an algorithm needs, and the rate at which it was done:

    >>> ds = gw.define(gw.example("lavamd"), pairs=2_000_000, pairs_per_ns="pairs / duration")
    >>> gw.metric(ds, "pairs").item()
    2000000.0
    """
    return with_own_metrics(ds, formulas)


def with_own_metrics(ds: xr.Dataset, given: Mapping[str, str | ArrayLike]) -> xr.Dataset:
    """Do `define`'s work, for names that need not be Python's keyword arguments."""
    table = Table(ds)
    if not given:
        return ds.copy()
    new, counts = _parsed(table, given)
    definitions = table.definitions | new
    order = in_order(definitions)
    _require_terms(table, new)
    # An older formula changes too if one of its terms was removed, and is now defined again.
    changed: dict[str, Definition] = {}
    for name in order:
        if name in new or changed.keys() & set(definitions[name].terms):
            changed[name] = definitions[name]
    evaluated = evaluate_all(table, changed, counts)
    for name, result in evaluated.items():
        if result.uneven.any():
            warn(
                f"{name} is NaN in {result.uneven.sum():,} of {table.size:,} rows, where its terms "
                "cover different parts of the time. If those are groups, define it first and then "
                "roll up."
            )
    if table.ds["launches"].values.sum() > 1:
        for doubt in doubts_about_growth(table, definitions, list(changed), counts).values():
            warn(doubt)
    found = counts | {name: result.column for name, result in evaluated.items()}
    columns = {name: found[name] for name in definitions if name in changed}
    extended = with_columns(table, columns, _units(table, changed))
    extended = with_definitions(extended, definitions)
    return extended if "kernel" in ds.dims else extended.isel(kernel=0)


def _parsed(
    table: Table, given: Mapping[str, str | ArrayLike]
) -> tuple[dict[str, Definition], dict[str, Column]]:
    """Return the definitions, and the columns of those that are counts."""
    definitions, counts = {}, {}
    for name, value in given.items():
        if name not in table.index or name in table.definitions:
            check_name(name)
        if isinstance(value, str):
            definitions[name] = Definition(parse_formula(name, value))
        else:
            definitions[name], counts[name] = Definition(), count_column(table, name, value)
        _require_free(table, name, definitions[name], counts.get(name))
    return definitions, counts


def _require_free(table: Table, name: str, new: Definition, count: Column | None) -> None:
    """Refuse a name that is in use, unless it means the same, as when a cell is run again."""
    taken = f"the name {name!r} is taken in {source_name(table.ds)}"
    if (old := table.definitions.get(name)) is None:
        if name in table.index or any(name in text for text in table.ds["text"].values):
            raise ValueError(f"{taken}: it is a recorded metric. Choose another.")
        return
    same_counts = count is None or np.array_equal(count.value, table.peek(name), equal_nan=True)
    if not same_meaning(old, new) or not same_counts:
        raise ValueError(
            f"{taken}: it is already defined as {old.meaning}. Choose "
            f"another, or first remove it with ds.drop_sel(metric={name!r})."
        )


def _require_terms(table: Table, new: Definitions) -> None:
    """Raise `MissingMetric` for the first term that the profile knows nothing of."""
    inputs = [name for name in inputs_of(new, new) if name not in new]
    rehearse(table, lambda trial: [trial[name] for name in inputs])
    for name, definition in new.items():
        for term in definition.terms:
            try:
                if term not in new:
                    required(table, term)
            except MissingMetric as error:
                assert definition.formula is not None
                raise _in_formula(error, name, definition.formula, term, new) from None


def _in_formula(
    error: MissingMetric, name: str, formula: Formula, term: str, new: Definitions
) -> MissingMetric:
    """Put the place of an unknown term before the error. The profile cannot suggest a new name."""
    where = f"the formula of {name} has a term that is not there:"
    where += pointing(name, formula.text, formula.terms[term])
    if near := difflib.get_close_matches(term, new.keys() - {name}, 1, 0.8):
        return MissingMetric(f"{where}\nDid you mean your own {near[0]}?")
    if term == "launches":
        return MissingMetric(f"{where}\nTo count the launches, define the count n=1, and use n.")
    if error.command:
        return MissingMetric.with_command(f"{where}\n{error.cause}", error.command, error.advice)
    return MissingMetric(f"{where}\n{error}")


def _units(table: Table, ordered: Definitions) -> dict[str, str]:
    units: dict[str, str] = {}

    def unit_of_term(term: str) -> str:
        return units[term] if term in units else table.unit(table.full_name(term))

    for name, definition in ordered.items():
        formula = definition.formula
        units[name] = unit_of_formula(formula.tree, unit_of_term) if formula else ""
    return units


def evaluated_again(ds: xr.Dataset, definitions: Definitions) -> xr.Dataset:
    """Bring the formulas' columns up to date with terms that have changed, as in a join."""
    if not definitions:
        return ds
    table = Table(with_definitions(ds, definitions))
    columns = {name: found.column for name, found in evaluate_all(table, definitions).items()}
    return with_columns(table, columns) if columns else table.ds
