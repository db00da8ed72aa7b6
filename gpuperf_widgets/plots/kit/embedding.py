"""What a page needs to draw a figure: its structure as JSON, its data apart, and BokehJS."""

from __future__ import annotations

import gzip
import json
from functools import cache
from pathlib import Path
from typing import Any

import bokeh
import numpy as np
from bokeh.util.paths import static_path

from gpuperf_widgets.plots.kit.figure import Figure
from gpuperf_widgets.plots.kit.models import Description, Model
from gpuperf_widgets.plots.kit.theme import DARK

Columns = dict[str, dict[str, Any]]

STATIC = Path(__file__).parent / "static"
BOKEH_VERSION = bokeh.__version__


@cache
def bokeh_script() -> bytes:
    """Return the installed BokehJS, gzipped."""
    return gzip.compress((static_path() / "js" / "bokeh.min.js").read_bytes(), 6, mtime=0)


@cache
def static_text(name: str) -> str:
    """Return one of the files that every page needs."""
    return (STATIC / name).read_text(encoding="utf-8")


def encode_columns(data: dict[str, Any]) -> dict[str, Any]:
    """Turn a source's numeric columns into binary, and leave the others as lists."""
    return {name: _encode(column) for name, column in data.items()}


def _encode(column: Any) -> Any:
    if isinstance(column, list | tuple) and column and np.ndim(column[0]):
        return {"parts": [_encode(part) for part in column]}
    array = np.asarray(column)
    if array.dtype.kind not in "iufb":
        return [str(cell) for cell in column]
    dtype = "float32" if array.dtype == np.float32 else "float64"
    encoded = {"dtype": dtype, "bytes": np.ascontiguousarray(array, dtype).tobytes()}
    return encoded if array.ndim == 1 else {**encoded, "shape": list(array.shape)}


def split_figure(figure: Model) -> tuple[dict[str, Any], Columns, dict[str, list[int]]]:
    """Return a figure's description, its named sources' columns, and their selections.

    Figures that differ only in those sources have equal descriptions.
    """
    description = Description(figure)
    columns = {name: encode_columns(source.data) for name, source in description.sources.items()}
    selection = {name: source.selected for name, source in description.sources.items()}
    document = {"version": BOKEH_VERSION, "title": "", "roots": [description.root]}
    described = {"document": json.dumps(document, separators=(",", ":")), "dark": DARK}
    if isinstance(figure, Figure) and figure.overlay:
        described["overlay"] = str(figure.overlay)
    return described, columns, selection
