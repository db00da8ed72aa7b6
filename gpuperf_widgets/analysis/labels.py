"""Names and numbers as people read them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from gpuperf_widgets.schema import MIXED, QUALITIES

NO_VALUE = "–"
#: What stands before a number of each quality.
SIGNS = dict(zip(QUALITIES, ("", "≈", "≤", "≥"), strict=True))

_WORD = re.compile(r"[A-Za-z_]\w{2,}")
_NOISE = re.compile(
    "void|int|long|unsigned|float|double|char|bool|const|std|native|anonymous|namespace|unnamed|"
    "lambda|operator|instance|detail|[Aa]rray|cutlass|thrust|cub|cuda|c10|gemm|kernel"
)


def shorten(text: str, width: int = 40) -> str:
    """Cut the middle out of a long name. Its ends say most."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def distinct_names(names: Sequence[str], demangled: Sequence[str]) -> list[str]:
    """Name kernels by function, adding a template argument where one function has several forms."""
    forms: dict[str, dict[str, list[str]]] = {}
    for name, full in dict.fromkeys(zip(names, demangled, strict=True)):
        forms.setdefault(name, {})[full] = _WORD.findall(full[:4000])
    chosen = {}
    for name, own in forms.items():
        used = Counter(word for words in own.values() for word in set(words))
        for full, words in own.items():
            telling = [w for w in words if w != name and not _NOISE.fullmatch(w)]
            telling = [
                w
                for w in telling
                if used[w] < len(own) or (name.lower().rstrip("2") == "kernel" and "<" in full)
            ]
            rarest = min(telling, key=used.__getitem__, default="")
            chosen[name, full] = f"{name}<{rarest}>" if rarest else name
    return [chosen[pair] for pair in zip(names, demangled, strict=True)]


def row_names(ds: xr.Dataset) -> list[str]:
    """Name each row of a profile or result in full: a group by its label, a kernel by number."""
    labels, kinds = ds["kernel"].values.tolist(), ds["kind"].values
    names = distinct_names(ds["kernel_name"].values.tolist(), ds["demangled"].values.tolist())
    return [
        str(label) if kind == "group" or name in ("", MIXED) else f"#{label} {name}"
        for label, kind, name in zip(labels, kinds, names, strict=True)
    ]


def short_names(ds: xr.Dataset, width: int = 32) -> list[str]:
    """Return `row_names`, cut to the part that tells them apart."""
    names = row_names(ds)
    short = [
        short_path(name, width) if kind == "group" else shorten(name, width)
        for name, kind in zip(names, ds["kind"].values, strict=True)
    ]
    clashes = {name for name, count in Counter(short).items() if count > 1}
    for clash in clashes:
        rows = [row for row, name in enumerate(short) if name == clash]
        same = next(
            (
                i
                for i, c in enumerate(zip(*(names[r] for r in rows), strict=False))
                if len(set(c)) > 1
            ),
            0,
        )
        for row in rows:
            short[row] = "…" + names[row][max(0, same - 8) :][: width - 2] + "…"
    return short


def short_path(path: str, width: int) -> str:
    """Shorten an NVTX path, which is known by its end."""
    while len(path) > width and "/" in path.removeprefix("…/"):
        path = "…/" + path.removeprefix("…/").partition("/")[2]
    return shorten(path, width)


def percent(value: float, quality: str = "exact") -> str:
    """Write a percentage. A small one that is not zero does not look like zero."""
    if not math.isfinite(value):
        return NO_VALUE
    if 0 < value < 0.005:
        return "<0.01 %" if quality != "lower_bound" else "≥0.0 %"
    return f"{SIGNS[quality]}{value:.{2 if 0 < abs(value) < 0.995 else 1}f} %"


def duration(ns: float, quality: str = "exact") -> str:
    """Write a time in the unit that suits it."""
    if not math.isfinite(ns):
        return NO_VALUE
    scale, unit = next(
        (p for p in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")) if abs(ns) >= p[0]), (1, "ns")
    )
    return f"{SIGNS[quality]}{_digits(ns / scale, 3)} {unit}"


def quantity(value: float, unit: str = "", quality: str = "exact") -> str:
    """Write any metric's value with its base unit, scaled to a few digits."""
    if unit == "%" or not math.isfinite(value):
        return percent(value, quality)
    if unit == "ns":
        return duration(value, quality)
    symbol = {"byte": "B", "byte/s": "B/s", "hz": "Hz", "FLOP/s": "FLOP/s"}.get(unit)
    steps = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3 if symbol else math.inf, "k"))
    scale, prefix = next((step for step in steps if abs(value) >= step[0]), (1, ""))
    suffix = f"{prefix}{symbol}" if symbol else f"{prefix} {unit}".strip()
    return f"{SIGNS[quality]}{_digits(value / scale, 3)} {suffix}".rstrip()


def marked_quantity(line: Mapping[Any, Any], name: str, unit: str) -> str:
    """Write a metric from one line of a summary, with its quality and any partial coverage."""
    text = quantity(line[name], unit, line[f"{name}_quality"] or "exact")
    coverage = line.get(f"{name}_coverage", 1)
    return f"{text} (of {100 * coverage:.0f} % of the time)" if 0 < coverage < 1 else text


def signs_in(*texts: str) -> str:
    """Explain the signs of quality that these texts use."""
    used = (q for q, sign in SIGNS.items() if sign and any(sign in text for text in texts))
    return "  ·  ".join(f"{SIGNS[quality]} {quality.replace('_', ' ')}" for quality in used)


def number(value: float) -> str:
    """Write a number for checking by hand: six digits at least, grouped."""
    return _digits(value, 6) if math.isfinite(value) else NO_VALUE


def _digits(value: float, significant: int) -> str:
    if value == int(value):
        return f"{value:,.0f}"
    decimals = significant - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}" if decimals < 10 else f"{value:.{significant}g}"


def plural(count: int, noun: str) -> str:
    """Write `1 launch` or `2,000 launches`."""
    return f"{count:,} {noun}" + (
        "" if count == 1 else "es" if noun.endswith(("ch", "ss")) else "s"
    )
