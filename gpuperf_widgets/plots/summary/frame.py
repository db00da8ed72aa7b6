"""The DataFrame that `summary` returns. Its values are numbers, and it shows them with units."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.summary.lines import Summary
from gpuperf_widgets.plots.summary.html import sheet_html
from gpuperf_widgets.plots.summary.sheet import Sheet, sheet_of
from gpuperf_widgets.plots.summary.text import sheet_text
from gpuperf_widgets.schema import Ints

#: How many rows are shown of a table that has more than pandas' option `display.max_rows`.
_FIRST_ROWS = 20
_NAME_IN_HTML, _NAME_IN_TEXT = 80, 40


class SummaryFrame(pd.DataFrame):
    """A DataFrame that remembers the summary that it came from, through sorting and selecting.

    A column is shown with units and marks only while it holds the summary's own values, so one
    that the user has scaled or replaced is never given a wrong unit.
    """

    _metadata: ClassVar[list[str]] = ["_source"]
    _source: Summary | None = None

    @classmethod
    def of(cls, summary: Summary) -> SummaryFrame:
        frame = cls(summary.values.copy())
        frame._source = summary
        frame.attrs["units"] = dict(summary.units)
        return frame

    @property
    def _constructor(self) -> type[SummaryFrame]:
        return SummaryFrame

    @property
    def quality(self) -> pd.DataFrame:
        """How sure each figure is: `exact`, `approximate`, `upper_bound` or `lower_bound`."""
        return self._marks("quality")

    @property
    def coverage(self) -> pd.DataFrame:
        """The fraction of its row's time that each figure accounts for."""
        return self._marks("coverage")

    def _marks(self, kind: str) -> pd.DataFrame:
        if (source := self._own_rows()) is None:
            raise ValueError(f"these are no longer a summary's rows, so they have no {kind}")
        marks: pd.DataFrame = getattr(source, kind)
        return marks[[name for name in self._unchanged(source) if name in marks]]

    def _own_rows(self) -> Summary | None:
        """Return the summary's lines for these rows, or None if some row is not the summary's."""
        if self._source is None or not self.columns.is_unique:
            return None
        index = self._source.values.index
        if self.index.equals(index):
            return self._source
        if not index.is_unique or self.index.names != index.names:
            return None
        rows: Ints = index.get_indexer(self.index)
        return self._source.take(rows) if (rows >= 0).all() else None

    def _unchanged(self, source: Summary) -> list[Any]:
        known = [name for name in self.columns if name in source.values]
        return [name for name in known if self[name].equals(source.values[name])]

    def _sheet(self, name_width: int) -> Sheet | None:
        """Word the rows that fit, or return None if nothing of the summary is left in them."""
        most = pd.get_option("display.max_rows")
        shown = self.head(min(most, _FIRST_ROWS)) if most and len(self) > most else self
        source = None if self.empty else self._own_rows()
        if source is None or not (own := self._unchanged(source)):
            return None
        others = pd.DataFrame(shown.drop(columns=own))
        return sheet_of(
            source.take(np.arange(len(shown))), own, name_width, others, len(self) - len(shown)
        )

    def _repr_html_(self) -> str | None:
        sheet = self._sheet(_NAME_IN_HTML)
        if sheet is None or not pd.get_option("display.notebook_repr_html"):
            return super()._repr_html_()  # type: ignore[misc,no-any-return]
        return str(sheet_html(sheet))

    def __repr__(self) -> str:
        sheet = self._sheet(_NAME_IN_TEXT)
        return super().__repr__() if sheet is None else sheet_text(sheet)
