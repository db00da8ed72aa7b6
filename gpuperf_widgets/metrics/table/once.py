"""Keeping what is worked out from a table, for as long as the table lives."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast

if TYPE_CHECKING:
    from gpuperf_widgets.metrics.table.table import Table

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def once_per_table(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Decorate a function of a table and any hashable arguments. Callers share its result."""

    @wraps(work)
    def kept(table: Table, *arguments: Hashable) -> object:
        key = (work, *arguments)
        if key not in table.kept:
            table.kept[key] = cast("Callable[..., object]", work)(table, *arguments)
        return table.kept[key]

    return cast("Callable[_Arguments, _Result]", kept)
