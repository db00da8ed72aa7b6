"""A formula's text as a tree of arithmetic. The text may come from a file, so it is never run."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

MOST_CHARACTERS = 2000
#: The most numbers, names and operators in one formula.
MOST_PARTS = 200
LARGEST_EXPONENT = 100
#: An error quotes this many characters on either side of a fault.
_QUOTED = 50

_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.true_divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
}
_ONLY_ARITHMETIC = (
    f"A formula has only numbers, metrics' names, brackets and {' '.join(_OPERATORS.values())}."
)
# Python would drop a comment, and would read some letters of other scripts as Latin ones.
_STRAY = re.compile(r"[^ -~]|[#\\]")
# The one character in a metric's name that Python's names cannot have.
_SAMPLER_COLON = re.compile(r"(?<=sampling):(?=\w)")


class Operation(NamedTuple):
    """An operator, such as `+`, with what stands on either side of it."""

    operator: str
    left: Node
    right: Node


#: A number, a metric's name, or an operation.
Node: TypeAlias = float | str | Operation


class BadFormula(ValueError):
    """A formula is not plain arithmetic, or is too large."""


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `terms` has each name in it, with the span of `text` where it first is."""

    text: str
    tree: Node
    terms: dict[str, tuple[int, int]]


def calculated(operator: str, left: Any, right: Any) -> Any:
    """Apply an operator to numbers or arrays. The result is NaN wherever it is not finite."""
    with np.errstate(all="ignore"):
        result = _FUNCTIONS[operator](left, right)
    # NumPy takes any number to the power of 0 to be 1, even one that is not known.
    return np.where(np.isfinite(result) & np.isfinite(left) & np.isfinite(right), result, np.nan)


def pointing(name: str, text: str, span: tuple[int, int]) -> str:
    """Write a definition on a line of its own, with a span of its formula marked beneath it."""
    start, end = span
    # The marks would not stand beneath their place in a line that wraps.
    if len(text) > end + _QUOTED:
        text = f"{text[: end + _QUOTED]} ..."
    if start > _QUOTED:
        cut = start - _QUOTED
        text, start, end = f"... {text[cut:]}", start - cut + 4, end - cut + 4
    shown = re.sub(r"[^ -~]", lambda found: found[0] if found[0].isprintable() else "?", text)
    lead = f"    {name} = "
    return f"\n{lead}{shown}\n{' ' * (len(lead) + start)}{'^' * max(end - start, 1)}"


@lru_cache(maxsize=1024)
def parse_formula(name: str, text: str) -> Formula:
    """Parse the formula of the metric `name`, or raise `BadFormula` to point at its fault."""
    text = " ".join(text.split())
    if not text:
        raise BadFormula(f"the formula of {name} is empty.")
    if len(text) > MOST_CHARACTERS:
        raise BadFormula(
            f"the formula of {name} has {len(text):,} characters, and the limit is "
            f"{MOST_CHARACTERS:,}. Define its parts as metrics of their own."
        )
    parser = _Parser(name, text)
    return Formula(text, parser.tree(), parser.terms)


class _Parser:
    """Turns Python's syntax tree into ours, and refuses whatever is not arithmetic."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self._text, self._parts = name, text, 0
        self.terms: dict[str, tuple[int, int]] = {}

    def tree(self) -> Node:
        if stray := _STRAY.search(self._text):
            raise self._fault(f"has the character {stray[0]!r}. {_ONLY_ARITHMETIC}", stray.span())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                parsed = ast.parse(_SAMPLER_COLON.sub("_", self._text), mode="eval")
        except SyntaxError as error:
            # Python gives no offset for a formula that ends too soon.
            start = (error.offset or len(self._text) + 1) - 1
            span = start, min((error.end_offset or 0) - 1, len(self._text))
            cause = re.split(r"\. |; ", error.msg)[0]
            raise self._fault(f"cannot be read: {cause}.", span) from None
        except (RecursionError, MemoryError):
            raise self._too_large() from None
        return self._node(parsed.body)

    def _node(self, node: ast.expr) -> Node:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise self._too_large()
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return self._number(number, node)
            case ast.Name() | ast.Attribute() if _is_dotted_name(node):
                name = re.sub(r"[ ()]", "", self._text[slice(*_span(node))])
                self.terms.setdefault(name, _span(node))
                return name
            case ast.UnaryOp(op=ast.UAdd()):
                return self._node(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return _folded(Operation("-", 0.0, self._node(node.operand)))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return self._operation(node)
            case ast.BinOp(op=ast.BitXor()):
                caret = self._text.index("^", _span(node.left)[1])
                raise self._fault("has ^, but a power is written **.", (caret, caret + 1))
        raise self._fault(f"is not plain arithmetic. {_ONLY_ARITHMETIC}", _span(node))

    def _number(self, number: float, node: ast.expr) -> float:
        if number > float(np.finfo(np.float64).max):
            raise self._fault("has a number that is too large.", _span(node))
        return float(number)

    def _operation(self, node: ast.BinOp) -> Node:
        operator = _OPERATORS[type(node.op)]
        left, right = self._node(node.left), self._node(node.right)
        if operator == "**" and isinstance(right, float) and abs(right) > LARGEST_EXPONENT:
            fault = f"has the exponent {right:g}, and the limit is {LARGEST_EXPONENT}."
            raise self._fault(fault, _span(node.right))
        found = _folded(Operation(operator, left, right))
        if operator == "**" and isinstance(found, float) and math.isnan(found):
            raise self._fault("has a power that is too large, or no real number.", _span(node))
        return found

    def _fault(self, fault: str, span: tuple[int, int]) -> BadFormula:
        where = pointing(self._name, self._text, span)
        return BadFormula(f"the formula of {self._name} {fault}{where}")

    def _too_large(self) -> BadFormula:
        return BadFormula(
            f"the formula of {self._name} has more than {MOST_PARTS} numbers, names and operators. "
            "Define its parts as metrics of their own."
        )


def _span(node: ast.expr) -> tuple[int, int]:
    return node.col_offset, node.end_col_offset or node.col_offset


def _is_dotted_name(node: ast.expr) -> bool:
    """Whether this is words joined by dots. No word after a metric's dot begins with `_`."""
    while isinstance(node, ast.Attribute) and not node.attr.startswith("_"):
        node = node.value
    return isinstance(node, ast.Name)


def _folded(operation: Operation) -> Node:
    """Work out an operation on two numbers at once."""
    on_numbers = isinstance(operation.left, float) and isinstance(operation.right, float)
    return float(calculated(*operation)) if on_numbers else operation
