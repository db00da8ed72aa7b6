"""`report`: one HTML file that opens offline, with no kernel."""

from __future__ import annotations

import gzip
import json
import os
import re
from base64 import b64encode
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import IO

import xarray as xr

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot
from gpuperf_widgets.export.content import comparison_content, report_content
from gpuperf_widgets.plots.hotspots import HotspotsState
from gpuperf_widgets.plots.kit.embedding import BOKEH_VERSION, bokeh_script, static_text
from gpuperf_widgets.plots.kit.markup import join
from gpuperf_widgets.plots.kit.selection import selectable
from gpuperf_widgets.readers.streams.replacing import FileKind, check_target, replacing
from gpuperf_widgets.schema import objects, source_name

_STATIC = Path(__file__).parent / "static"
# Only the title and the style sheet stand before a report's `<main>`.
_HEAD_BYTES = 1 << 20


def _is_report(file: IO[bytes]) -> bool:
    head = file.read(_HEAD_BYTES)
    return head.startswith(b"<!doctype html>") and b'<main class="gw"' in head


HTML_REPORT = FileKind("an HTML report of gpuperf-widgets", ".html", _is_report)


def report(
    ds: xr.Dataset,
    path: str | os.PathLike[str],
    *,
    by: By = None,
    depth: int | None = None,
    baseline: xr.Dataset | None = None,
    source_text: bool = False,
    source_root: str | os.PathLike[str] | None = None,
) -> Path:
    """Write findings, the operator table and every panel that has data to one offline HTML file.

    The reader can choose among the costliest operators and kernels. The file names the profile,
    but no folder, host or command line. Of the sources it has base names and line numbers.

    Parameters
    ----------
    ds
        A profile.
    path
        The HTML file to write.
    by, depth
        How to form operators, as for `rollup`. By default, a PyTorch trace's operators, else NVTX
        ranges if there are any, else kernel names.
    baseline
        An earlier profile to compare with.
    source_text
        Whether to include the text of the hottest lines, or the SASS of code that has no lines.
    source_root
        With `source_text`, a folder with the sources that are not in the profile.

    Returns
    -------
    pathlib.Path
        The file written.

    Raises
    ------
    ProfileError
        If `path` exists and is not such a report. That file is left as it is.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> gw.report(gw.example("lavamd"), "lavamd.html").name
    'lavamd.html'
    """
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: the folder {target.parent} does not exist")
    check_target(target, HTML_REPORT)
    table = selectable(_with_bare_file_names(ds))
    header, content = report_content(table, by, depth, _shared_code(source_text, source_root))
    if baseline is not None:
        content["comparison"] = comparison_content(_with_bare_file_names(baseline), table.ds, by)
    packed = gzip.compress(json.dumps(content, default=_base64).encode(), 6, mtime=0)
    page = Template((_STATIC / "report.html").read_text(encoding="utf-8")).substitute(
        title=join(source_name(table.ds)),
        style=static_text("page.css"),
        header=header,
        version=version("gpuperf-widgets"),
        bokeh_version=BOKEH_VERSION,
        bokeh=_base64(bokeh_script()),
        content=_base64(packed),
        script=static_text("embed.js")
        + static_text("links.js")
        + (_STATIC / "report.js").read_text(encoding="utf-8"),
    )
    with replacing(target, HTML_REPORT) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")
    return target


def _shared_code(with_text: bool, root: str | os.PathLike[str] | None) -> HotspotsState:
    if root is not None:
        if not with_text:
            raise ValueError("a source folder is of use only if the source text is asked for too")
        SourceRoot(root)  # raises if it is no folder
    return HotspotsState(order="ranked", source_root=root, shared=True, with_text=with_text)


def _with_bare_file_names(ds: xr.Dataset) -> xr.Dataset:
    """Take the folders out of `source`, where a file from a zip archive has its own."""
    ds = selectable(ds).ds
    bare = {name: re.split(r"[/\\]", name)[-1] for name in set(ds["source"].values)}
    return ds.assign_coords(source=("kernel", objects(bare[name] for name in ds["source"].values)))


def _base64(data: bytes) -> str:
    return b64encode(data).decode("ascii")
