"""A comparison in words, for its panel and for the command line."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.compare.caveats import (
    CLOCK_TOLERANCE,
    NO_CHANGE,
    clocks_differ,
    mean_clocks,
    recounted,
    speedup_in_cycles,
    times,
    tools_differ,
)
from gpuperf_widgets.analysis.compare.changes import STALLS
from gpuperf_widgets.analysis.compare.pairing import ALL
from gpuperf_widgets.analysis.labels import (
    SIGNS,
    duration,
    percent,
    plural,
    quantity,
    shorten,
    speedup_text,
)
from gpuperf_widgets.analysis.verdict.record import State
from gpuperf_widgets.analysis.verdict.wording import brief, in_full
from gpuperf_widgets.metrics.table.column import quotient_quality, ratio
from gpuperf_widgets.schema import LOWER_BOUND, QUALITIES, UPPER_BOUND, Floats, Ints


class Change(NamedTuple):
    """One explaining metric, as text."""

    label: str
    metric: str
    before: str
    after: str
    change: str


class Headline(NamedTuple):
    """A comparison's conclusion, cut around its verdict, such as `1.77× faster`.

    Where no time could be compared, the verdict is empty.
    """

    opening: str
    verdict: str = ""
    rest: str = ""


def by_impact(result: xr.Dataset) -> Ints:
    """Order the pairs by the time that they gained or lost, and then by the time they took."""
    old, new = result["duration"].values.T
    change = np.nan_to_num(np.abs(new - old), nan=-1)
    return np.lexsort((-np.nan_to_num(old), -change))


def pair_name(result: xr.Dataset, pair: int, width: int) -> str:
    """Shorten a pair's label. Of a renamed pair, something of both names is kept."""
    name, renamed_to = result["pair_name"].values[pair], result["renamed_to"].values[pair]
    label = f"{name} → {renamed_to}" if renamed_to else name
    if len(label) <= width or not renamed_to:
        return shorten(label, width)
    half = width // 2 - 1
    return f"{shorten(name, half)} → {shorten(renamed_to, half)}"


def headline(result: xr.Dataset) -> str:
    """Say what became of the paired work's time, and of the limiter where it changed most."""
    return "".join(headline_parts(result))


def headline_parts(result: xr.Dataset) -> Headline:
    """Return the `headline` in parts, for a view that sets its verdict in bold."""
    if not result.sizes["kernel"]:
        return Headline("Nothing could be paired.")
    unpaired = _unpaired_sentences(result)
    top = int(by_impact(result)[0])
    scope, old, new = _compared_times(result)
    if not (old > 0 and new > 0):
        untimed = f"No pair has a duration on both sides. {limiter_change(result, top)}"
        return Headline(untimed.strip(), rest=unpaired)
    change = f", {duration(old)} → {duration(new)}{_in_cycles(result, old / new)}."
    change += other_launches(result)
    rest = f"{change} {_largest_change(result, top)}".rstrip()
    return Headline(f"{scope}: ", times(old / new), rest + unpaired)


def time_change(result: xr.Dataset) -> str:
    """Say what became of the time alone. A result of `times_of` is enough for that."""
    scope, old, new = _compared_times(result)
    if not (old > 0 and new > 0):
        return f"No time can be compared.{_unpaired_sentences(result)}"
    change = f"{times(old / new)}, {duration(old)} → {duration(new)}"
    return f"{scope}: {change}.{_unpaired_sentences(result)}"


def _unpaired_sentences(result: xr.Dataset) -> str:
    """Say what only one side ran, and the totals with it. Those are no speedup of anything."""
    if not result.sizes["unpaired"]:
        return ""
    text = f" Unpaired: {unpaired_summary(result)}."
    old, new = result["total"].values
    if np.isfinite(old + new) and _unpaired_times(result).any():
        text += f" In all, {duration(old)} → {duration(new)}."
    return text


def _unpaired_times(result: xr.Dataset) -> Floats:
    """Return each side's time outside the timed pairs. A marker inside a paired one adds none."""
    total, paired = result["total"].values, result["counted"].values.sum(axis=0)
    return np.where(np.isclose(total, paired, rtol=1e-12, atol=0), 0.0, total - paired)


def _compared_times(result: xr.Dataset) -> tuple[str, float, float]:
    """Return what the headline is about, and its time before and after."""
    old, new = result["counted"].values.sum(axis=0)
    per_frame = result["frames"].values.all()
    if np.isnan(result["speedup"].values).any():
        return "Over the timed pairs", old, new
    if result.sizes["unpaired"] and _unpaired_times(result).any():
        return "The paired work, per frame" if per_frame else "The paired work", old, new
    if per_frame:
        return "Per frame", old, new
    if result.sizes["kernel"] == 1 and not result.sizes["unpaired"]:
        return pair_name(result, 0, 80), old, new
    return "In all", old, new


def other_launches(result: xr.Dataset) -> str:
    """Say if the pairs' launches changed in number, as a range or a total hides what is gone."""
    had, has = result["launches"].values.sum(axis=0)
    if had == has or result["frames"].values.any():
        return ""
    return f" Launches: {had:,.0f} → {has:,.0f}."


def _in_cycles(result: xr.Dataset, speedup: float) -> str:
    """Where the clocks differ, say what the change is in cycles."""
    if not clocks_differ(*mean_clocks(result)):
        return ""
    cycles = speedup_in_cycles(result)
    if not np.isfinite(cycles):
        return ""
    only_the_clock = abs(cycles - 1) <= CLOCK_TOLERANCE < abs(speedup - 1)
    blame = ", but the clock did that" if only_the_clock else ""
    return f"{blame} ({times(cycles)} in cycles)"


def like_for_like(result: xr.Dataset) -> list[str]:
    """Give each pair's speed-up without what other launch counts or clocks added to it.

    The text is empty for a pair whose speed-up can be taken as it is.
    """
    speedups = result["speedup"].values
    if tools_differ(result):
        return ["by another tool" if np.isfinite(speedup) else "" for speedup in speedups]
    clocks = result["clock"].values
    reclocked = np.isfinite(clocks).all(axis=1) & clocks_differ(*mean_clocks(result))
    per_launch = recounted(result)
    fair = np.where(per_launch, result["launch_speedup"].values, speedups)
    fair = np.where(reclocked, fair * clocks[:, 0] / clocks[:, 1], fair)
    terms = np.char.add(
        np.where(reclocked, " in cycles", ""), np.where(per_launch, " per launch", "")
    )
    return [
        f"{speedup_text(value)}{words}" if words and np.isfinite(value) else ""
        for value, words in zip(fair, terms, strict=True)
    ]


def _largest_change(result: xr.Dataset, top: int) -> str:
    """Describe the pair that changed most. Of several that are all unchanged, none stands out."""
    if result.sizes["kernel"] == 1:
        return limiter_change(result, top)
    speedup = result["speedup"].values[top]
    if abs(speedup - 1) < NO_CHANGE:
        return ""
    name = pair_name(result, top, 60)
    return f"Largest change: {name}, {times(speedup)}. {limiter_change(result, top)}"


def limiter_change(result: xr.Dataset, pair: int) -> str:
    """Say how a pair's limiter changed. Empty unless both sides have throughputs."""
    old, new = result["verdict"].values[pair]
    if not (old.unit and new.unit) or old.state == new.state == State.UNKNOWN:
        return ""
    if not (old.names_a_unit or new.names_a_unit) and old.state == new.state:
        return f"The limit is still {in_full(old)}."
    # A details page names only the unit. That is no move away from one of the unit's parts.
    same_part = old.part == new.part or not (old.part and new.part)
    if old.names_a_unit and new.names_a_unit and old.unit == new.unit and same_part:
        name = brief(new if new.part == old.part else replace(new, part=""))
        levels = (percent(verdict.throughput, verdict.quality) for verdict in (old, new))
        return f"The limit is still {name}: {' → '.join(levels)}."
    if State.UNKNOWN in (old.state, new.state):
        return f"The limit was {in_full(old)}; now it is {in_full(new)}."
    return f"The limit moved from {in_full(old)} to {in_full(new)}."


def evidence(result: xr.Dataset, pair: int) -> list[Change]:
    """Write out the metrics that explain a pair, and then those of the user's own that it has."""
    has_value = np.isfinite(result["before"].values[pair]) | np.isfinite(
        result["after"].values[pair]
    )
    own = result["metric"].values[result["metric_defined"].values & has_value]
    return [
        _change(result, pair, name) for name in (*result["evidence"].values[pair], *own) if name
    ]


def _change(result: xr.Dataset, pair: int, name: str) -> Change:
    column = result.indexes["metric"].get_loc(name)
    unit = str(result["metric_unit"].values[column])
    label = str(result["metric_label"].values[column])
    if name in STALLS:
        unit = "cycles"
    elif unit not in ("%", "byte"):
        if unit and result["metric_defined"].values[column]:
            label += f" [{unit}]"
        unit = ""  # the label says what is counted
    cell = pair, column
    old, new = float(result["before"].values[cell]), float(result["after"].values[cell])
    was, now = (str(result[f"{side}_quality"].values[cell]) for side in ("before", "after"))
    return Change(
        label=label,
        metric=name,
        before=quantity(old, unit, was),
        after=quantity(new, unit, now),
        change=_difference(old, new, unit, QUALITIES.index(was), QUALITIES.index(now)),
    )


def _difference(old: float, new: float, unit: str, was: int, now: int) -> str:
    """Write a change, with the sign that follows from the qualities of the two values."""
    if np.isnan(new - old):
        return "not known"
    if was == now and was in (UPPER_BOUND, LOWER_BOUND):
        return "not known"  # two bounds on the same side do not even give its direction
    sign = SIGNS[QUALITIES[int(quotient_quality(now, was))]]
    if unit == "%":
        return f"{sign}{new - old:+.1f} points"
    if min(old, new) < 0:  # as a user's formula can be, and then a ratio tells no direction
        return f"{sign}{'+' * (new >= old)}{quantity(new - old, unit)}"
    if not (old and new):
        return "new" if new else "gone"
    if 0 < new <= old / 10:
        return f"÷{SIGNS[QUALITIES[int(quotient_quality(was, now))]]}{old / new:,.0f}"
    return f"×{sign}{new / old:,.1f}" if new >= 2 * old else f"{sign}{100 * (new / old - 1):+.1f} %"


def unpaired_summary(result: xr.Dataset) -> str:
    """Count what only one side ran."""
    found = []
    for side in result["side"].values:
        durations = result["unpaired_duration"].values[result["unpaired_side"].values == side]
        if not len(durations):
            continue
        # A frame's markers may lie inside each other, and a missing time makes no sum.
        adds_up = np.isfinite(durations.sum()) and not result["frames"].values.any()
        time = f" ({duration(durations.sum())})" if adds_up else ""
        found.append(f"{len(durations):,} only {side}{time}")
    return ", ".join(found)


def unpaired_rows(result: xr.Dataset, most: int) -> list[list[str]]:
    """List the costliest of what only one side ran: its name, side, launches and time."""
    names, sides = result["unpaired"].values, result["unpaired_side"].values
    launches, durations = result["unpaired_launches"].values, result["unpaired_duration"].values
    rows = [
        [shorten(names[at], 100), sides[at], f"{launches[at]:,.0f}", duration(durations[at])]
        for at in np.argsort(-durations, kind="stable")[:most]
    ]
    if len(names) > most:
        rows.append([f"and {len(names) - most:,} more", "", "", ""])
    return rows


class Gate(NamedTuple):
    """Whether a run kept within a limit (None if that cannot be told), and why."""

    passed: bool | None
    reason: str


def gate(result: xr.Dataset, limit: float, *, each: bool = False) -> Gate:
    """Check that time grew by no more than `limit` percent.

    The total must hold, and so must the paired work launch for launch: a run that stopped early
    has a small total too. Only a single pair of everything is judged by its total alone.
    """
    old, new = result["total"].values
    if not result.sizes["kernel"]:
        return Gate(None, "nothing could be paired")
    if np.isnan(result["speedup"].values).any() or not (old > 0 and new > 0):
        return Gate(None, "some launches have no duration")
    speedups = {"the total": old / new}
    if (result["paired_by"].values != ALL).any():
        speedups |= _paired_speedups(result, each)
    # Work that is gone may have been optimised away, or the run may have stopped early.
    unpaired = unpaired_clause(result)
    for what, speedup in speedups.items():
        slower = 100 * (1 / speedup - 1)
        # Exactly at the limit passes, whatever the last bit of the quotient says.
        if not slower <= limit + 1e-9:
            return Gate(False, f"{what} is {slower:.2f} % slower{unpaired}")
    pairs = plural(result.sizes["kernel"], "pair")
    if not _unpaired_times(result).any():
        return Gate(True, f"the total is {times(old / new)} over {pairs}{unpaired}")
    paired = times(float(ratio(*result["counted"].values.sum(axis=0))))
    reason = f"the paired work is {paired} over {pairs}, and the total {times(old / new)}"
    return Gate(True, reason + unpaired)


def unpaired_clause(result: xr.Dataset) -> str:
    """Say how much work had no partner, to follow the gate's reason."""
    if not result.sizes["unpaired"]:
        return ""
    shares = 100 * ratio(_unpaired_times(result), result["total"].values)
    of_sides = [
        f"{percent(share)} of the time {side}"
        for side, share in zip(result["side"].values, shares, strict=True)
        if share > 0
    ]
    clause = f"; unpaired: {unpaired_summary(result)}"
    return f"{clause}, which is {' and '.join(of_sides)}" if of_sides else clause


def _paired_speedups(result: xr.Dataset, each: bool) -> dict[str, float]:
    """Return the speedup of all the paired work and, with `each`, that of the worst pair."""
    in_total, per_launch = result["speedup"].values, result["launch_speedup"].values
    per_launch = np.where(np.isnan(per_launch), in_total, per_launch)
    time_after = result["counted"].values[:, 1]
    mean = float(ratio(time_after @ per_launch, time_after.sum()))
    speedups = {"the paired work, launch for launch,": mean}
    if each:
        lowest = np.minimum(per_launch, in_total)
        worst = int(lowest.argmin())
        speedups[shorten(result["kernel"].values[worst], 80)] = lowest[worst]
    return speedups
