"""A formula's unit, where the units of its terms settle it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from gpuperf_widgets.metrics.defined.formula import Node

#: Each unit's power, as in `{"byte": 1, "ns": -1}`. None stands for a unit that is not known.
_Powers = Counter[str] | None


def unit_of_formula(tree: Node, unit_of_term: Callable[[str], str]) -> str:
    """Name the unit, such as `byte/FLOP`, or return `""` where it is not sure or not that simple.

    A factor may well convert units, as in `dram_bytes / 1e6`, so a formula with one has no unit.
    """
    powers = _powers(tree, unit_of_term) or Counter()
    above, below = (list((+side).elements()) for side in (powers, -powers))
    if len(above) > 1 or len(below) > 1:
        return ""
    return "/".join([*(above or ["1"]), *below]) if below else "".join(above)


def _powers(node: Node, unit_of_term: Callable[[str], str]) -> _Powers:
    if isinstance(node, float):
        return Counter() if node == 1 else None
    if isinstance(node, str):
        return _parsed(unit_of_term(node))
    left, right = _powers(node.left, unit_of_term), _powers(node.right, unit_of_term)
    if node.operator in ("+", "-"):
        return left if left == right else None
    if left is None or right is None or node.operator not in ("*", "/"):
        return None
    if node.operator == "*":
        left.update(right)
    else:
        left.subtract(right)
    return left


def _parsed(unit: str) -> _Powers:
    """Read a unit. Arithmetic on a percentage of peak seldom gives one, so that is not known."""
    if not unit or "%" in unit or unit == "hz":
        return None
    above, *below = unit.split("/")
    powers = Counter([] if above == "1" else [above])
    powers.subtract(below)
    return powers
