"""The user's formulas in a rollup: each is evaluated on the rolled-up terms, and never averaged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.aggregation.combining import Recipe, stacked
from gpuperf_widgets.aggregation.members import Members
from gpuperf_widgets.aggregation.sums import Sums
from gpuperf_widgets.metrics.catalog.names import DURATION, FLOPS
from gpuperf_widgets.metrics.defined.definitions import inputs_of, needed_for, with_definitions
from gpuperf_widgets.metrics.defined.evaluation import Evaluated, evaluate_all
from gpuperf_widgets.metrics.selection import with_needs
from gpuperf_widgets.metrics.table.chunked import rehearse
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.extending import with_columns
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Floats, Ints, Mask, source_name

#: Rolls some rows up, by a number for each, into groups that are labelled by those numbers as text.
RollSome = Callable[[Table, Ints], xr.Dataset]


class Worked(NamedTuple):
    """How a formula's figures came about: its terms in each group, and the rows that count."""

    terms: dict[str, Column]
    rows: Mask


def with_flops_summed(members: Members, profile: xr.Dataset, skipna: Mask) -> xr.Dataset:
    """Give a rollup a column of `flops`, the sum of its rows', if a formula has that term.

    Derived from a group's rates and clocks, it would be less exact where some rows lack those.
    """
    table = members.table
    if FLOPS not in inputs_of(table.definitions, table.definitions):
        return profile
    rehearse(table, lambda trial: trial[FLOPS])
    if table[FLOPS].empty:
        return profile
    recipe = Recipe(members, [FLOPS])
    found = recipe.result(Sums.of(recipe.rows, recipe.plan, stacked([table[FLOPS]])), skipna)
    value, quality, seen = found.value[:, 0], found.quality[:, 0], found.seen[:, 0]
    known = np.isfinite(value)
    column = Column(value, quality * known, seen * known, FLOPS)
    return with_columns(Table(profile), {FLOPS: column})


def with_formulas(
    members: Members, profile: xr.Dataset, roll_some: RollSome
) -> tuple[xr.Dataset, dict[str, Worked], list[str]]:
    """Fill in a rollup's formulas. Also return how each was worked out, and any warnings."""
    definitions = members.table.definitions
    totals = Table(with_definitions(profile, definitions), members.table.peaks)
    columns, worked, notes = {}, {}, []
    for name, found in evaluate_all(totals, definitions).items():
        inputs = inputs_of(definitions, [name])
        column, worked[name] = found.column, Worked(found.terms, members.live)
        if (partial := _with_partial_terms(totals, inputs)).any():
            column, worked[name] = _over_whole_rows(members, name, found, partial, roll_some)
        # A group of one has kept its member's value, which holds even if the terms are gone.
        column = column.or_else(totals.literal(name))
        columns[name] = replace(column, coverage=np.where(column.known, column.coverage, 0.0))
        if found.column.empty and not column.known.all():
            notes += _lost_term_notes(members.table, name, inputs)
    return (with_columns(totals, columns) if columns else totals.ds), worked, notes


def _lost_term_notes(table: Table, name: str, inputs: list[str]) -> list[str]:
    """Say so if the rows have a formula's values, but a selection has left out one of its terms."""
    lost = next((term for term in inputs if table[term].empty), None)
    if lost is None or table.literal(name).empty:
        return []
    return [
        f"{name} is NaN in this rollup, because {source_name(table.ds)} no longer has its term "
        f"{lost}. Select metrics after the rollup, or with open_profile(metrics=...)."
    ]


def _with_partial_terms(totals: Table, inputs: list[str]) -> Mask:
    """Mark the groups that have all of several inputs, but some only for a part of their time."""
    columns = [totals[name] for name in inputs]
    if len(columns) < 2:
        return np.zeros(totals.size, bool)
    has_all = np.all([column.known for column in columns], axis=0)
    partial: Mask = has_all & np.any([column.coverage < 1 for column in columns], axis=0)
    return partial


def _over_whole_rows(
    members: Members, name: str, found: Evaluated, partial: Mask, roll_some: RollSome
) -> tuple[Column, Worked]:
    """Work the `partial` groups out again, from just those of their rows that have every term.

    Otherwise each term would be the total of other launches.
    """
    table, groups = members.table, members.groups
    definitions = needed_for(table.definitions, [name])
    whole = members.live & _has_whole_terms(table, name)
    again = whole & partial[groups.codes]
    column = found.column.where(~partial)
    terms = {term: total.where(~partial) for term, total in found.terms.items()}
    if again.any():
        rows = Table(with_needs(table, [name]).isel(kernel=np.flatnonzero(again)), table.peaks)
        some = Table(roll_some(rows, groups.codes[again]), table.peaks)
        redone = evaluate_all(some, definitions)[name]
        places = some.ds["kernel"].values.astype(np.intp)
        share = groups.total(members.time_share * again)
        column = _placed(column, redone.column, places, share)
        terms = {term: _placed(terms[term], redone.terms[term], places, share) for term in terms}
    return column, Worked(terms, np.where(partial[groups.codes], whole, members.live))


def _has_whole_terms(table: Table, name: str) -> Mask:
    """Mark the rows that have all of a formula's inputs, and have them for the same launches.

    A row may be a group with partial terms. They are of the same launches if the formula's own
    figure covers as much as each of them.
    """
    own, whole = table.literal(name), np.ones(table.size, bool)
    inputs = inputs_of(table.definitions, [name])
    for term in inputs:
        whole &= table[term].known
    is_partial, is_even = _with_partial_terms(table, inputs), own.known.copy()
    for term in inputs:
        coverage = table[term].coverage
        is_whole_time = (coverage == 1) & (table.full_name(term) == DURATION)
        is_even &= is_whole_time | np.isnan(coverage) | np.isclose(coverage, own.coverage)
    return whole & (is_even | ~is_partial)


def _placed(column: Column, some: Column, places: Ints, share: Floats) -> Column:
    """Put the figures of some groups in their places. They cover a `share` of each one's time."""
    value, quality, coverage = column.value.copy(), column.quality.copy(), column.coverage.copy()
    value[places], quality[places] = some.value, some.quality
    coverage[places] = (np.nan_to_num(some.coverage, nan=1.0) * share[places]).round(12)
    return Column(value, quality, coverage, column.how)
