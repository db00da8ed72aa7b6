"""Printed units, which ncu rescales by powers of 1,000, back to base units."""

from functools import lru_cache

_NANOSECONDS = {
    f"{prefix}{second}": factor
    for prefix, factor in {"n": 1.0, "u": 1e3, "µ": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}.items()
    for second in ("s", "second")
}
_MULTIPLES = {
    f"{prefix}{unit}": (1000.0**power, unit)
    for power, prefix in enumerate(("", "k", "m", "g", "t", "p"))
    for unit in ("byte", "hz")
}
_COUNTED = {
    *("%", "1", "block", "branches", "cluster", "cycle", "inst", "pass", "quad", "register"),
    *("request", "sample", "sector", "sectors", "sm", "thread", "tpc", "warp", "wavefront"),
}


def is_unit(word: str) -> bool:
    """Whether ncu could have printed this word as a unit."""
    parts = word.lower().split("/")
    return word != "1" and all(p in _COUNTED or p in _MULTIPLES or p in _NANOSECONDS for p in parts)


@lru_cache(maxsize=1 << 10)
def to_base(unit: str) -> tuple[float, str]:
    """Return what to multiply a value in `unit` by, and the unit that it then has."""
    above, slash, below = unit.partition("/")
    if above.lower() in _NANOSECONDS and not slash:
        return _NANOSECONDS[above.lower()], "ns"
    factor, above = _MULTIPLES.get(above.lower(), (1.0, above))
    if below.lower() in _NANOSECONDS:
        per_second = 1e9 / _NANOSECONDS[below.lower()]
        return factor * per_second, "hz" if above == "cycle" else f"{above}/s"
    # ncu divides a value by 1,000 to print it per Kbyte, just as it does to print it in Kbyte.
    more, below = _MULTIPLES.get(below.lower(), (1.0, below))
    return factor * more, above + slash + below
