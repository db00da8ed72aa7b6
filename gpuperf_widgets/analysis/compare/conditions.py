"""A condition on a metric, such as `dram_bytes>+5%`, under which a comparison fails."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from gpuperf_widgets.analysis.labels import scale_of

_EXAMPLES = "such as 'dram_bytes>+5%', 'occupancy<-10%' or 'launch__registers_per_thread>128'"
_LIMIT = re.compile(r"([+-]?)\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(\D*)", re.IGNORECASE)
#: The powers of ten that a unit's prefix can stand for.
_POWERS = range(0, 16, 3)


class Condition(NamedTuple):
    """When a row fails: if its `metric` is `above` a limit, or else if it is below.

    A `relative` limit is a change, in % of the value before. Any other is a value after, in the
    unit `symbol` or, if that is empty, in the metric's base unit. A percentage needs its symbol.
    """

    text: str
    metric: str
    above: bool
    relative: bool
    number: float
    symbol: str

    def limit(self, unit: str) -> float:
        """Return the limit as a percentage if it is relative, and else in this base unit."""
        # Meant as a half, `occupancy<0.5` would pass for ever.
        if unit == "%" and not self.symbol:
            raise ValueError(
                f"{self.text!r}: {self.metric} is a percentage, from 0 to 100. Write the limit "
                "with its %, as in 50%."
            )
        if self.relative or self.symbol in ("", unit):
            return self.number
        scales = {symbol: size for size, symbol in (scale_of(10.0**p, unit) for p in _POWERS)}
        if (symbol := "µs" if self.symbol in ("us", "μs") else self.symbol) in scales:
            return self.number * scales[symbol]
        if self.symbol == "%":
            raise ValueError(
                f"{self.text!r}: {self.metric} is no percentage. For a change, give its sign: "
                f"{'+' if self.above else '-'}{self.number:g}%"
            )
        choices = ", ".join(filter(None, scales))
        raise ValueError(
            f"{self.text!r}: {self.metric} is not measured in {self.symbol}. Give a plain number, "
            f"or one in: {choices}"
        )


def parse_condition(text: str) -> Condition:
    """Read `METRIC>LIMIT` or `METRIC<LIMIT`, or say what is wrong with it."""
    metric, *rest = re.split(r"([<>])", text)
    if not rest:
        raise ValueError(
            f"{text!r} has no > or <. Put the condition in quotes, {_EXAMPLES}. Without them, a "
            "shell takes > for a redirection, and writes to a file named after the limit."
        )
    if len(rest) > 2 or not metric.strip() or not (found := _LIMIT.fullmatch(rest[1].strip())):
        raise ValueError(f"expected a metric, > or <, and a limit, {_EXAMPLES}, not {text!r}")
    sign, digits, symbol = found.groups()
    number, above = float(sign + digits), rest[0] == ">"
    if not math.isfinite(number):
        raise ValueError(f"{text!r}: the limit is too large")
    # With its % forgotten, `occupancy<-5` would pass for ever.
    if sign and symbol != "%":
        raise ValueError(
            f"{text!r}: a limit with a sign is a change, and needs a %, as in {sign}{digits}%. "
            "For a limit on the value itself, leave the sign out."
        )
    return Condition(text.strip(), metric.strip(), above, bool(sign), number, symbol)
