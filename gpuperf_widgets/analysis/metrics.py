"""Every metric of a few rows, side by side."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuperf_widgets.metrics.search.find_metrics import ProfileFinder
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table


class Matches(NamedTuple):
    """The metrics to list, best first, and how many more match but were left out for each cause."""

    names: list[str]
    without_value: int
    alike: int


class Sheet:
    """The metrics of some rows. Each is read once, however often they are searched."""

    def __init__(self, rows: Table) -> None:
        self.rows, self.finder = rows, ProfileFinder(rows)
        # What every row recorded is taken in one go. Only a gap calls for deriving.
        stored = np.asarray(rows.ds["value"].values)
        whole = np.flatnonzero(~np.isnan(stored).any(axis=0))
        self._cells: dict[str, list[float | str | None]] = {
            rows.names[at]: stored[:, at].tolist() for at in whole
        }

    def column(self, name: str) -> Column:
        """Return a metric's numbers as `metric` gives them."""
        return self.rows[name]

    def cells(self, name: str) -> list[float | str | None]:
        """Return a metric's number or text in each row, and None where it has none."""
        if name not in self._cells:
            if name in self.finder.texts:
                self._cells[name] = [texts.get(name) for texts in self.rows.ds["text"].values]
            else:
                values = self.column(name).value.tolist()
                self._cells[name] = [None if np.isnan(value) else value for value in values]
        return self._cells[name]

    def matches(self, text: str, differing: bool = False) -> Matches:
        """Search the metrics that some row has. With `differing`, the rows must not all agree."""
        found = self.finder.search(text)
        valued = [name for name in found if set(self.cells(name)) != {None}]
        listed = valued
        if differing and self.rows.size > 1:
            listed = [name for name in valued if len(set(self.cells(name))) > 1]
        return Matches(listed, len(found) - len(valued), len(valued) - len(listed))

    def frame(self, names: list[str]) -> pd.DataFrame:
        """Return some metrics' values, with a column for each row."""
        cells = [[np.nan if cell is None else cell for cell in self.cells(name)] for name in names]
        index = pd.Index(names, dtype=object, name="metric")
        return pd.DataFrame(cells, index, self.rows.ds.indexes["kernel"])
