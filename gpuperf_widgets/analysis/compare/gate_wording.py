"""What became of a condition on a metric, in words."""

from __future__ import annotations

import math

import xarray as xr

from gpuperf_widgets.analysis.compare import SIDES
from gpuperf_widgets.analysis.compare.gates import Check, Doubt, Outcome, Reading, Scope
from gpuperf_widgets.analysis.compare.wording import other_launches, pair_name, unpaired_clause
from gpuperf_widgets.analysis.labels import NO_VALUE, SIGNS, plural, quantity, shorten
from gpuperf_widgets.analysis.verdict.wording import listed
from gpuperf_widgets.metrics.table.column import quotient_quality
from gpuperf_widgets.schema import APPROXIMATE, QUALITIES

_LACKING: dict[tuple[str, ...], str] = {
    SIDES[:1]: "the first profile lacks",
    SIDES[1:]: "the second profile lacks",
    SIDES: "both profiles lack",
}
_DOUBTS = {
    Doubt.FAILED: "collection failed for a launch",
    Doubt.LACKING: "some or all launches have no value",
    Doubt.NO_ROLLUP: "the launches have no common value; try a finer --by",
    Doubt.BOUND: "only a bound is known",
}
#: What is checked as a whole, with its name in a sentence and in a table.
_WHOLES = {
    Scope.UNPAIRED: ("the unpaired work", "(gone → new)"),
    Scope.TOTAL: ("the total", "(all the work)"),
}


def telling_checks(outcome: Outcome) -> list[Check]:
    """List the checks that failed, the worst first, and then those in doubt.

    If all have passed, give the one that came nearest to the limit.
    """
    condition = outcome.condition

    def figure(check: Check) -> float:
        return check.change if condition.relative else check.after.value

    in_doubt = [check for check in outcome.checks if check.passed is None]
    decided = [check for check in outcome.checks if check.passed is not None]
    ranked = sorted(decided, key=figure, reverse=condition.above)
    return [*(check for check in ranked if not check.passed), *in_doubt] or ranked[:1]


def reason(outcome: Outcome, result: xr.Dataset) -> str:
    """Say in a sentence or two why a condition has its outcome. Any `command` completes them."""
    if outcome.missing:
        *_, error = outcome.missing.values()
        return (
            f"{_LACKING[tuple(outcome.missing)]} the metric. {error.cause} {error.advice}".rstrip()
        )
    if not outcome.checks:
        return "nothing could be paired."
    failed, in_doubt = ([c for c in outcome.checks if c.passed is each] for each in (False, None))
    clauses = [f"past the limit in {_counted(failed)}"] if failed else []
    clauses += [f"not known for {_counted(in_doubt)}"] if in_doubt else []
    text = ", and ".join(clauses) or f"within the limit in {_counted(outcome.checks)}"
    text += f"{unpaired_clause(result)}.{other_launches(result)}"
    if outcome.unchecked:
        text += f" Not checked, for want of a baseline: {plural(outcome.unchecked, 'new row')}."
    if any(APPROXIMATE in (c.before.quality, c.after.quality) for c in outcome.checks):
        text += " Some of the figures are estimates."
    if outcome.condition.relative and any(
        c.has_like_bounds and not c.doubt for c in outcome.checks
    ):
        text += " Where both values are bounds, it is the change in the bound that was checked."
    return text


def command(outcome: Outcome) -> str:
    """Return the command that would record a missing metric, or an empty text."""
    return list(outcome.missing.values())[-1].command if outcome.missing else ""


def _counted(checks: list[Check]) -> str:
    pairs = {check.part for check in checks if check.scope in (Scope.PAIR, Scope.PER_LAUNCH)}
    new = sum(check.scope == Scope.NEW for check in checks)
    counts = ((len(pairs), "pair"), (new, "new row"))
    parts = [plural(count, noun) for count, noun in counts if count]
    return listed([*parts, *(_WHOLES[c.scope][0] for c in checks if c.scope in _WHOLES)])


def check_name(check: Check, result: xr.Dataset, width: int) -> str:
    """Name what a check is about."""
    if check.scope in _WHOLES:
        return _WHOLES[check.scope][1]
    if check.scope == Scope.NEW:
        return shorten(check.name, width)
    return pair_name(result, check.part, width)


def figures(check: Check, unit: str) -> tuple[str, str, str]:
    """Write a check's value before, its value after, and what there is to say of the change."""
    old, new = check.before, check.after
    remarks = [_change(check)]
    if check.scope == Scope.NEW:
        remarks = ["new"]
    elif check.scope == Scope.PER_LAUNCH:
        remarks[0] += " per launch"
    if old.is_extreme or new.is_extreme:
        remarks.append("the worst launch")
    if check.scope != Scope.NEW and old.launches != new.launches:
        remarks.append(f"launches {old.launches:,.0f} → {new.launches:,.0f}")
    if check.doubt:
        remarks.append(_DOUBTS[check.doubt])
    return _value(old, unit), _value(new, unit), "; ".join(filter(None, remarks))


def _value(reading: Reading, unit: str) -> str:
    return NO_VALUE if reading.doubt else quantity(reading.value, unit, QUALITIES[reading.quality])


def _change(check: Check) -> str:
    was, now = check.before.quality, check.after.quality
    if math.isnan(check.change) or (check.has_like_bounds and check.doubt):
        return ""
    if math.isinf(check.change):
        return "from zero"
    # A small change that fails a limit of 0 % must not look like none.
    digits = "+.2g" if 0 < abs(check.change) < 0.01 else "+,.2f"
    return f"{SIGNS[QUALITIES[int(quotient_quality(now, was))]]}{check.change:{digits}} %"
