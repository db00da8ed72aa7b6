"""`find_metrics`: asking a profile which of its metrics answer some words."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.meanings.tool_metrics import OFTEN_DERIVED
from gpuperf_widgets.metrics.defined.definitions import DEFINED
from gpuperf_widgets.metrics.search.describing import describe
from gpuperf_widgets.metrics.search.index import search
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import distinct_objects, objects

#: These texts are no metrics, but lists of them.
_LISTS = ("breakdown:", "group:", DEFINED)


class Finder:
    """Searches some metrics, and says what each is. This one has only their names to go by."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        #: The user's own metrics, each with its description.
        self._own: dict[str, str] = {}

    def search(self, text: str) -> list[str]:
        """List the names that match, best first. Blank text lists all."""
        return search(self.names, text, self._own)

    def description(self, name: str) -> str:
        return describe(name)


class ProfileFinder(Finder):
    """Searches all that `metric` gives for a profile. With `numbers_only`, texts are left out."""

    def __init__(self, table: Table, numbers_only: bool = False) -> None:
        self._table = table
        self.texts = dict.fromkeys([] if numbers_only else _text_metrics(table)).keys()
        #: The short keys and ratios with no column. Whether one can be derived is found out late.
        self._keys = [key for key, names in KEYS.items() if not any(map(table.has, names))]
        self._keys += [name for name in OFTEN_DERIVED if not table.has(name)]
        super().__init__(list(dict.fromkeys([*table.names, *self.texts, *self._keys])))
        for name, definition in table.definitions.items():
            self._own[name] = f"Your own metric: {definition.meaning}."

    def search(self, text: str) -> list[str]:
        found = super().search(text)
        absent = {key for key in set(found).intersection(self._keys) if self._table[key].empty}
        found = [name for name in found if name not in absent]
        whole = text.strip()
        if "__" in whole and whole not in self.names and not self._table[whole].empty:
            return [whole, *found]
        return found

    def unit(self, name: str) -> str:
        return "" if name in self.texts else self._table.unit(self._table.full_name(name))

    def description(self, name: str) -> str:
        return self._own.get(name) or describe(self._table.full_name(name))

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these metrics with their units and descriptions."""
        columns = {
            "name": names,
            "unit": map(self.unit, names),
            "description": map(self.description, names),
        }
        return pd.DataFrame({key: objects(cells) for key, cells in columns.items()})


def _text_metrics(table: Table) -> list[str]:
    _, notes = distinct_objects(table.ds["text"].values)
    names = (name for texts in notes for name in texts)
    return [name for name in names if not name.startswith(_LISTS) and name not in table.index]


def find_metrics(ds: xr.Dataset, text: str) -> pd.DataFrame:
    """Find a profile's metrics by plain words, best first.

    Parameters
    ----------
    ds
        A profile or a rollup.
    text
        Plain words (``"bank conflicts"``), part of a name (``"op_ld"``), or a label that ncu
        prints (``"Achieved Occupancy"``). Case, plurals and small typing mistakes do not matter.
        Blank text gives all the metrics.

    Returns
    -------
    pandas.DataFrame
        `name`, which `metric` accepts; `unit`; and `description`. It has no rows if nothing
        matches.

    Notes
    -----
    A metric must match every word, in its name, its label or its description. Besides those that
    were recorded, the search covers your own from `define`, and a few that can be derived, such as
    ``"flops"`` and the sectors per request of global loads.

    A description is put together from the parts of the name: the unit, the counter and the
    suffixes. If any part of a counter's name is unknown, the description says that it has none.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> best = gw.find_metrics(gw.example(), "L2 hit rate").iloc[0]
    >>> best["name"], best["description"]
    ('lts__t_sector_hit_rate.pct', 'Cache hit rate of L2, by sector. In percent.')
    """
    if not isinstance(text, str):
        raise TypeError(f"find_metrics takes words as one string, not {text!r}")
    finder = ProfileFinder(Table(ds))
    return finder.frame(finder.search(text))
