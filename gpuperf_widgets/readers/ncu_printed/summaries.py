"""`--print-summary` gives each metric's plain average. A profile's row holds totals."""

from typing import NamedTuple

import numpy as np

from gpuperf_widgets.metrics.rules import Method, rule_for
from gpuperf_widgets.schema import APPROXIMATE, EXACT, Flags, Floats, Notes


class Totals(NamedTuple):
    """A row's values and their quality, and the range of its launches where that is of use."""

    value: Floats
    quality: Flags
    members: Notes[float]


def totals(names: list[str], printed: Floats, launches: int) -> Totals:
    """Do as a rollup would, as far as `printed` allows: its rows are average, least and most."""
    value, quality = printed[0].copy(), np.full(len(names), EXACT, np.uint8)
    members: dict[str, float] = {}
    for j, name in enumerate(names if launches > 1 else ()):
        rule, (mean, least, most) = rule_for(name), printed[:, j].tolist()
        if rule.method is Method.SUM:
            value[j], quality[j] = mean * launches, rule.quality
        elif rule.method is Method.SAME:
            value[j] = np.nan if least < most else mean
        elif rule.method in (Method.LEAST, Method.MOST):
            value[j] = least if rule.method is Method.LEAST else most
        elif not np.isnan(mean):
            quality[j] = APPROXIMATE
            if least <= most:
                members[f"min:{name}"], members[f"max:{name}"] = least, most
    return Totals(value, quality, Notes(members))
