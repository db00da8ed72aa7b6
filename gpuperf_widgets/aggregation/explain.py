"""`explain`: how a rolled-up number came about."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from gpuperf_widgets.aggregation.grouping import NAME, By, Groups
from gpuperf_widgets.aggregation.members import Members
from gpuperf_widgets.aggregation.rollup import Rolled, roll
from gpuperf_widgets.metrics.defined.definitions import inputs_of
from gpuperf_widgets.metrics.defined.evaluation import in_every_row
from gpuperf_widgets.metrics.defined.growth import doubts_about_growth
from gpuperf_widgets.metrics.metric import marks, required
from gpuperf_widgets.metrics.ncu_command import command_for
from gpuperf_widgets.metrics.rules import Method, Rule, Weight, rule_for, rule_in
from gpuperf_widgets.metrics.selection import matching, with_needs
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.table import Peaks, Table
from gpuperf_widgets.metrics.weights import describe
from gpuperf_widgets.schema import LOWER_BOUND, UPPER_BOUND, Floats, Mask

_SHOWN_ROWS = 30
_SIMULATED = "The data is simulated."

_WHY_FORMULA = (
    "Each term is rolled up by its own rule, and the formula is evaluated on the results. The "
    "kernels' own values are never averaged."
)
_FORMULAS = {
    Method.SUM: "sum(value)",
    Method.MEAN: "sum(value × weight) / sum(weight)",
    Method.POOL: "the largest, over the unit's parts, of sum(part × weight) / sum(weight)",
    Method.SAME: "the kernels' value where all agree, else NaN",
    Method.LEAST: "the smallest of the kernels' values",
    Method.MOST: "the largest of the kernels' values",
    Method.NONE: "NaN, unless the group has one kernel",
}
_WHY_METHOD = {
    Method.SUM: "Counts add up.",
    Method.POOL: "Kernels may be limited by different parts, so each part is rolled up first.",
    Method.SAME: "It describes the launch or the device, not the work done.",
    Method.LEAST: "The group's samples are restated at its finest sampling interval.",
    Method.MOST: "The group's samples are restated at its largest number of passes.",
    Method.NONE: "There is no rule for this metric: what it is relative to is not known.",
}
_WHY_WEIGHT = {
    "elapsed": "The figure is per elapsed cycle of its own unit, so those cycles are the weight.",
    "active": "The figure is per active cycle of its own unit, so those cycles are the weight.",
    "duration": "The figure is per second, so time is the weight.",
    "count": "A ratio's weight is its own denominator. Time would be a wrong one.",
    "sampling": "Each kernel's samples are scaled by the cycles that one of them stands for.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """The arithmetic behind one metric of a rollup. It prints as text, and shows as HTML.

    `groups` has each group's result beside the plain mean. `kernels` has each kernel's `value`,
    `weight` and `share` of its group; where a throughput was pooled, `part` is its value of the
    group's busiest part. For a formula from `define`, both tables have a column for each term
    instead of weights.
    """

    metric: str
    unit: str
    formula: str
    weight: str
    why: str
    notes: tuple[str, ...]
    groups: pd.DataFrame
    kernels: pd.DataFrame

    def _lines(self) -> list[tuple[str, str]]:
        facts = [("Formula", self.formula), ("Weight", self.weight), ("Why", self.why)]
        return [*facts, *(("Note", note) for note in self.notes)]

    def _title(self) -> str:
        return f"{self.metric} [{self.unit}]" if self.unit else self.metric

    def __repr__(self) -> str:
        lines = [f"{label + ':':9}{text}" for label, text in self._lines()]
        paragraphs = ["\n".join([self._title(), *lines])]
        for frame in (self.groups, self.kernels):
            paragraphs.append(frame.to_string(max_rows=_SHOWN_ROWS, float_format=_figure))
        return "\n\n".join(paragraphs)

    def _repr_html_(self) -> str:
        facts = "".join(f"<li><b>{label}:</b> {escape(text)}</li>" for label, text in self._lines())
        tables = "".join(
            frame.to_html(max_rows=_SHOWN_ROWS, float_format=_figure, border=0)
            for frame in (self.groups, self.kernels)
        )
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<code>{escape(self._title())}</code><ul>{facts}</ul>"
            f'<div style="overflow:auto;overflow-wrap:anywhere">{tables}</div></div>'
        )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:.5g}"


def explain(
    ds: xr.Dataset,
    name: str,
    by: By = None,
    *,
    depth: int | None = None,
    match: str = NAME,
    skipna: bool = False,
    throughput: str = "pooled",
    peaks: Peaks | None = None,
) -> Explanation:
    """Show how `rollup` arrives at a metric: the formula, the weight and each kernel's share.

    Parameters
    ----------
    ds
        The profile before the rollup.
    name
        A metric's full name or short key, as for `metric`.
    by, depth, match, skipna, throughput, peaks
        As for `rollup`.

    Returns
    -------
    Explanation
        It prints as text, and a notebook shows it as tables. Its DataFrame `groups` has each
        group's result beside the plain mean, and `kernels` has each kernel's `value`, `weight` and
        `share` of its group.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.explain(gw.example(), "l2_hit_rate", by="nvtx").weight
    'lts__t_sectors'
    """
    table = Table(ds, peaks)
    required(table, name)
    needed = Table(with_needs(table, matching(table, name)), peaks)
    rolled = roll(needed, by, depth=depth, match=match, skipna=skipna, throughput=throughput)
    return explanation_of(rolled, name, throughput)


def rule_applied(table: Table, name: str, throughput: str) -> Rule:
    """Return a metric's rule. A throughput that is not pooled is a plain weighted mean."""
    rule = rule_in(table, name)
    unpooled = rule.method is Method.POOL and throughput != "pooled"
    return rule._replace(method=Method.MEAN) if unpooled else rule


def explanation_of(
    rolled: Rolled, name: str, throughput: str = "pooled", about: int | None = None
) -> Explanation:
    """Explain one metric of a finished rollup. With `about`, the notes are on that group alone."""
    members = rolled.members
    table, groups = members.table, members.groups
    if name in rolled.formulas:
        return _of_formula(rolled, name, about)
    full, own = table.full_name(name), table[name]
    rule = rule_applied(table, full, throughput)
    if rule != rule_in(table, full):
        own = table.member_stat("time_weighted", full).or_else(own)
    outcome = Table(rolled.profile, table.peaks)[name]
    values = own.where(members.live).value

    parts = np.array(rolled.busiest_part.get(full, [""] * len(groups)), object)
    parts[(members.count < 2) | ~outcome.known] = ""
    weights, sources, part_values = _weights(rolled, rule, parts)
    if rule.method in (Method.MEAN, Method.POOL):
        # In a mean, a member that covers part of its time has that part of its weight.
        weights = weights * np.where(own.known, np.nan_to_num(own.coverage, nan=1.0), 1.0)
    kernels = _kernel_lines(members, rule, values, weights, part_values)
    summary = _group_lines(groups, outcome, values).assign(busiest_part=parts, weight_from=sources)
    if not any(parts):
        kernels, summary = kernels.drop(columns="part"), summary.drop(columns="busiest_part")
    # A throughput that is derived from counts has no parts to pool.
    has_parts = full in rolled.busiest_part
    is_pooled = has_parts if about is None else bool(parts[about])
    method = Method.MEAN if rule.method is Method.POOL and not is_pooled else rule.method
    why = (_WHY_METHOD.get(method), _WHY_WEIGHT.get(rule.weight.kind))
    scaled = rule.method is Method.SUM and rule.weight != Weight()
    concerned = members.live if about is None else members.live & (groups.codes == about)
    unpooled = (parts == "") & outcome.known & has_parts
    notes = _notes(
        members, name, rule, concerned, has_figure=outcome.known, unpooled=unpooled, weights=weights
    )
    if about is None:
        notes = [*rolled.notes, *_origin(table, name), *notes]
    return Explanation(
        metric=full,
        unit=table.unit(full),
        formula="sum(value × weight)" if scaled else _FORMULAS[method],
        weight=describe(rule.weight),
        why=" ".join(filter(None, why)),
        notes=tuple(notes),
        groups=summary,
        kernels=kernels,
    )


def _of_formula(rolled: Rolled, name: str, about: int | None) -> Explanation:
    """Explain one of the user's formulas by its terms: each kernel's, and each group's."""
    members, worked = rolled.members, rolled.formulas[name]
    table, groups = members.table, members.groups
    values = in_every_row(table, name).where(members.live).value
    outcome = Table(rolled.profile)[name]
    labels = np.array(groups.labels, object)[groups.codes]
    columns = {"group": labels, "kernel_name": table.ds["kernel_name"].values, "value": values}
    kernels = pd.DataFrame(columns, index=pd.Index(table.ds["kernel"].values, name="kernel"))
    summary = _group_lines(groups, outcome, values)
    for term, total in worked.terms.items():
        heading = f"{term} (term)" if term in (*kernels, *summary) else term
        kernels[heading], summary[heading] = table[term].where(worked.rows).value, total.value
    concerned = members.live if about is None else members.live & (groups.codes == about)
    notes = list(_formula_notes(rolled, name, outcome, concerned))
    return Explanation(
        metric=name,
        unit=table.unit(name),
        formula=table.definitions[name].text,
        weight=describe(Weight()),
        why=_WHY_FORMULA,
        notes=tuple(notes if about is not None else [*rolled.notes, *notes]),
        groups=summary,
        kernels=kernels,
    )


def _formula_notes(rolled: Rolled, name: str, outcome: Column, concerned: Mask) -> Iterator[str]:
    table, groups = rolled.members.table, rolled.members.groups
    if table.ds["simulated"].values.any():
        yield _SIMULATED
    if (groups.total(table.ds["launches"].values * concerned) > 1).any():
        yield from doubts_about_growth(table, table.definitions, [name], {}).values()
    totals = Table(rolled.profile, table.peaks)
    for term in inputs_of(table.definitions, [name]):
        if (gaps := concerned & ~table[term].known).any():
            yield _gap_note(term, gaps, concerned, outcome.known[groups.any(gaps)].all())
        elif (groups.any(concerned) & ~totals[term].known).any():
            yield f"The term {term} has no value for some groups. To see why, explain that metric."
    has_terms = np.all([total.known for total in rolled.formulas[name].terms.values()], axis=0)
    if (groups.any(concerned) & has_terms & ~outcome.known).any():
        yield "Where the formula divides by zero, or gives no real number, the result is NaN."


def _gap_note(what: str, gaps: Mask, concerned: Mask, has_figure: bool | np.bool_) -> str:
    effect = "That makes their group NaN, or with skipna=True limits its coverage."
    if has_figure:
        effect = "The figure is that of the rest."
    return f"{gaps.sum()} of {concerned.sum()} kernels lack {what}. {effect}"


def _kernel_lines(
    members: Members, rule: Rule, values: Floats, weights: Floats, part_values: Floats
) -> pd.DataFrame:
    ds, groups = members.table.ds, members.groups
    # A kernel's share is of the total in a sum, and of the weights in a mean.
    amounts = values * weights if rule.method is Method.SUM else weights
    amounts = np.where(np.isfinite(values), amounts, np.nan)
    columns = {
        "group": np.array(groups.labels, object)[groups.codes],
        "kernel_name": ds["kernel_name"].values,
        "value": values,
        "part": part_values,
        "weight": weights,
        "share": ratio(amounts, groups.total(np.nan_to_num(amounts))[groups.codes]),
    }
    return pd.DataFrame(columns, index=pd.Index(ds["kernel"].values, name="kernel"))


def _group_lines(groups: Groups, outcome: Column, values: Floats) -> pd.DataFrame:
    plain_mean = ratio(groups.total(np.nan_to_num(values)), groups.total(np.isfinite(values)))
    marked = {name: cells for name, (_, cells) in marks(outcome).items()}
    columns = {"value": outcome.value, **marked, "plain_mean": plain_mean}
    return pd.DataFrame(columns, index=pd.Index(groups.labels, name="group"))


def _weights(
    rolled: Rolled, rule: Rule, parts: NDArray[np.object_]
) -> tuple[Floats, list[str], Floats]:
    """Return each kernel's weight, each group's formula for it, and each kernel's part.

    In a pooled group, the weight and the part are those of the group's busiest part.
    """
    members = rolled.members
    weights, part_values = np.full((2, members.table.size), np.nan)
    sources = [""] * len(parts)
    for part in set(parts):
        chosen = members.weights(rule_for(part).weight if part else rule.weight)
        rows = (parts == part)[members.groups.codes] & members.live
        weights[rows] = chosen.rows[rows]
        part_values[rows] = members.table.resolve(part).value[rows]
        for group in np.flatnonzero(parts == part).tolist():
            sources[group] = chosen.formula(group) if rule.weight != Weight() else ""
    return weights, sources, part_values


def _origin(table: Table, name: str) -> list[str]:
    """Give the formula of a metric that was not recorded under its own name."""
    how = table[name].how
    return [f"Each kernel's value is {how}."] if how and how != table.full_name(name) else []


def _notes(
    members: Members,
    name: str,
    rule: Rule,
    concerned: Mask,
    *,
    has_figure: Mask,
    unpooled: Mask,
    weights: Floats,
) -> list[str]:
    """Remark on the rows that are `concerned`.

    `has_figure` marks the groups that have a value, and `unpooled` those with no busiest part.
    """
    table, groups = members.table, members.groups
    own, several, notes = table[name], groups.total(concerned) > 1, []
    if table.ds["simulated"].values.any():
        notes.append(_SIMULATED)
    if rule.method is Method.POOL and (several & unpooled).any():
        notes.append(
            "Where the recorded parts do not reproduce the kernels' own figures, the result is "
            "the weighted mean of those figures: an upper bound."
        )
    if rule.quality in (UPPER_BOUND, LOWER_BOUND):
        notes.append("The extreme instance may differ between kernels, so the result is a bound.")
    if (several & ~members.weights(rule.weight).exact).any():
        notes.append(f"The {describe(rule.weight)} were not recorded, so a stand-in is the weight.")
    if (unmatched := concerned & table.pace.unmatched & ~own.known).any():
        notes.append(
            f"{unmatched.sum()} of {concerned.sum()} launches have no match among the counters. "
            "The result is that of the others, as its coverage says."
        )
    matched = ~table.pace.unmatched
    if (several & groups.any(members.live & matched & np.isnan(weights))).any():
        wanted = [f"{rule.weight.of}.sum" if rule.weight.kind == "count" else "duration"]
        command = command_for(table, metrics=wanted)
        notes.append(f"Some kernels have no weight. Collect it with: {command}")
    # A member with no weight, such as one with no lookups, need not have a value.
    if (gaps := concerned & matched & ~own.known & (weights != 0)).any():
        notes.append(_gap_note("this metric", gaps, concerned, has_figure[groups.any(gaps)].all()))
    return notes
