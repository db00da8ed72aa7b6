"""Names and numbers as people read them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonpath
from typing import Any

import xarray as xr

from gpuperf_widgets.metrics.catalog.kernel_names import LAUNCHERS
from gpuperf_widgets.metrics.catalog.units import time_unit
from gpuperf_widgets.metrics.operators import labels_of
from gpuperf_widgets.schema import MIXED, QUALITIES, source_name

NO_VALUE = "–"
#: What stands before a number of each quality.
SIGNS = dict(zip(QUALITIES, ("", "≈", "≤", "≥"), strict=True))
#: What follows a workload's name in the `source` of a simulated profile.
SIMULATED_SUFFIX = " (simulated)"
#: The column of a summary that has the share of the launches with a time, if some have none.
TIME_COVERAGE = "duration_ns_coverage"

#: The symbols of the units that take an SI prefix, and the prefixes, largest first.
_SYMBOLS = {"byte": "B", "byte/s": "B/s", "hz": "Hz", "FLOP": "FLOP", "FLOP/s": "FLOP/s"}
_PREFIXES = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


def shorten(text: str, width: int = 40) -> str:
    """Cut the middle out of a long name, since its ends say most."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def row_names(ds: xr.Dataset) -> list[str]:
    """Name each row of a profile or result in full: a group by its key, a launch by its label."""
    keys, kinds = ds["kernel"].values.tolist(), ds["kind"].values
    # Programs older than the `label` coordinate may have put something else in it.
    rows = zip(keys, kinds, ds["kernel_name"].values, labels_of(ds), strict=True)
    return [_row_name(*row) for row in rows]


def launch_names(ds: xr.Dataset) -> list[str]:
    """Name the rows of a rollup in which each launch is a group of its own."""
    return row_names(ds.assign_coords(kind=("kernel", ["kernel"] * ds.sizes["kernel"])))


def _row_name(key: object, kind: str, kernel_name: str, label: str) -> str:
    if kind != "group":
        return str(key) if label in ("", MIXED) else f"#{key} {label}"
    if key == kernel_name and LAUNCHERS.fullmatch(kernel_name):
        return f"{key} (several kernels)" if label == MIXED else label
    return str(key)


def short_names(ds: xr.Dataset, width: int = 32) -> list[str]:
    """Return `row_names`, cut to the part that tells them apart."""
    return shortened_names(row_names(ds), ds["kind"].values == "group", width)


def shortened_names(names: Sequence[str], are_paths: Iterable[bool], width: int) -> list[str]:
    """Cut names to the part that tells them apart. Of a path, the end is kept."""
    short = [
        short_path(name, width) if is_path else shorten(name, width)
        for name, is_path in zip(names, are_paths, strict=True)
    ]
    rows_named: dict[str, list[int]] = {}
    for row, name in enumerate(short):
        rows_named.setdefault(name, []).append(row)
    for rows in rows_named.values():
        if len({names[row] for row in rows}) > 1:
            # These were cut to the same text, so show them from just before they first differ.
            start = max(0, _first_difference([names[row] for row in rows]) - 8)
            for row in rows:
                short[row] = _excerpt(names[row], start, width)
    return short


def _excerpt(name: str, start: int, width: int) -> str:
    """Cut a name to a width from some place on, with a mark at each end that is cut."""
    rest = f"…{name[start:]}" if start else name
    return rest if len(rest) <= width else f"{rest[: width - 1]}…"


def _first_difference(names: list[str]) -> int:
    """Return where the names first differ, or 0 if one of them is how all the others begin."""
    shared = commonpath(names)
    return 0 if shared in names else len(shared)


def short_path(path: str, width: int) -> str:
    """Shorten an NVTX path by dropping its outer ranges, since its end says most."""
    while len(path) > width and "/" in path.removeprefix("…/"):
        path = "…/" + path.removeprefix("…/").partition("/")[2]
    return shorten(path, width)


def profile_title(ds: xr.Dataset) -> str:
    """Name a profile in a heading, which has its own mark for simulated data."""
    name = source_name(ds)
    return name.removesuffix(SIMULATED_SUFFIX) if ds["simulated"].values.any() else name


def percent(value: float, quality: str = "exact") -> str:
    """Write a percentage. A small one that is not zero does not look like zero."""
    if not math.isfinite(value):
        return NO_VALUE
    if 0 < value < 0.005:
        return "<0.01 %" if quality != "lower_bound" else "≥0.0 %"
    decimals = 2 if 0 < abs(value) < 0.995 else 1
    return f"{SIGNS[quality]}{value:.{decimals}f} %"


def duration(ns: float, quality: str = "exact") -> str:
    """Write a time in the unit that suits it."""
    return quantity(ns, "ns", quality)


def quantity(value: float, unit: str = "", quality: str = "exact") -> str:
    """Write any metric's value with its base unit, scaled to a few digits."""
    if unit == "%" or not math.isfinite(value):
        return percent(value, quality)
    divisor, symbol = scale_of(value, unit)
    return f"{SIGNS[quality]}{_digits(value / divisor, 3)} {symbol}".rstrip()


def scale_of(value: float, unit: str) -> tuple[float, str]:
    """Return what to divide a value by to leave a few digits, and its unit then, such as `GB/s`."""
    if unit == "ns":
        return time_unit(value)
    symbol = _SYMBOLS.get(unit)
    # Thousands of anything else read better written out.
    prefixes = _PREFIXES if symbol else _PREFIXES[:-1]
    for divisor, prefix in prefixes:
        if abs(value) >= divisor:
            return divisor, f"{prefix}{symbol}" if symbol else f"{prefix} {unit}".strip()
    return 1, symbol or unit


def marked_quantity(line: Mapping[Any, Any], name: str, unit: str) -> str:
    """Write a metric from one line of a summary, with its quality and any partial coverage."""
    text = quantity(line[name], unit, line[f"{name}_quality"] or "exact")
    return text + _partial(line, line.get(f"{name}_coverage", 1))


def marked_duration(line: Mapping[Any, Any]) -> str:
    """Write the time from one line of a summary, and say if some launches are not in it."""
    return duration(line["duration_ns"]) + _partial(line, line.get(TIME_COVERAGE, 1))


def _partial(line: Mapping[Any, Any], coverage: float) -> str:
    is_timed = math.isfinite(line["duration_ns"]) and not line.get(TIME_COVERAGE, 1) < 1
    return f" {partial_coverage(coverage, is_timed)}".rstrip()


def partial_coverage(coverage: float, is_timed: bool) -> str:
    """Say how much a figure covers. Where some launch has no time, launches are what is counted."""
    if not 0 < coverage < 1:
        return ""
    return f"(of {100 * coverage:.0f} % of the {'time' if is_timed else 'launches'})"


def explain_signs(qualities: Iterable[str]) -> str:
    """Write a key to the signs that stand before numbers of these qualities."""
    used = set(qualities) - {"exact"}
    entries = [f"{SIGNS[each]} {each.replace('_', ' ')}" for each in QUALITIES if each in used]
    return "  ·  ".join(entries)


def signs_in(*texts: str) -> str:
    """Write a key to the signs that appear in these texts, and to no others."""
    whole = "".join(texts)
    return explain_signs(quality for quality, sign in SIGNS.items() if sign in whole)


def number(value: float) -> str:
    """Write a number for checking by hand, with at least six digits and thousands grouped."""
    return _digits(value, 6) if math.isfinite(value) else NO_VALUE


def _digits(value: float, significant: int) -> str:
    if value == int(value):
        return f"{value:,.0f}"
    decimals = significant - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}" if decimals < 10 else f"{value:.{significant}g}"


def speedup_text(speedup: float, quality: str = "exact") -> str:
    """Write a speed-up as a factor, such as `1.52×` or `0.0731×`."""
    if not math.isfinite(speedup):
        return NO_VALUE
    digits = f"{speedup:,.2f}" if 0.1 <= speedup < 10 else quantity(speedup)
    return f"{SIGNS[quality]}{digits}×"


def plural(count: int, noun: str) -> str:
    """Write `1 launch` or `2,000 launches`."""
    return f"{count:,} {noun if count == 1 else plural_noun(noun)}"


def plural_noun(noun: str) -> str:
    if noun.endswith("ry"):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("ch", "ss")) else f"{noun}s"
