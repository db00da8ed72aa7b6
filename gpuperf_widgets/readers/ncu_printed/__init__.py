"""What Nsight Compute prints: CSV of any page, and console text."""

from __future__ import annotations

import io

import xarray as xr

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.readers.ncu_printed.assembly import assemble
from gpuperf_widgets.readers.ncu_printed.scanning import scan
from gpuperf_widgets.readers.open_profile import open_profile
from gpuperf_widgets.readers.streams import limits
from gpuperf_widgets.readers.streams.source import Options, Source
from gpuperf_widgets.readers.streams.text import is_text

__all__ = ["claims", "from_text", "read"]

_PASTED = "pasted text"


def claims(source: Source) -> bool:
    """Whether this is text. Results may begin anywhere in a log, so only reading can tell more."""
    return is_text(source.head)


def read(source: Source, options: Options) -> xr.Dataset:
    """Read every result in the text."""
    try:
        results = scan(source, options.decimal)
        profile = assemble(results)
    except MemoryError:
        raise ProfileError(f"{source.name} does not fit in the memory that is free.") from None
    results.problems.report()
    return profile


def from_text(text: str, *, decimal: str | None = None) -> xr.Dataset:
    """Read a profile from pasted Nsight Compute console output or CSV.

    Parameters
    ----------
    text
        What ``ncu`` printed. Prompts and the program's own output may stay in.
    decimal
        ``"."`` or ``","``, for text whose numbers could be read either way.

    Returns
    -------
    xarray.Dataset
        A profile, with a row for each launch.

    Raises
    ------
    ProfileError
        If the text holds no results, or its numbers are ambiguous.

    Notes
    -----
    One text has one decimal mark, and any number that can be read only one way decides it. Where
    nothing decides, the error names the number. A text with both marks is an error, since a
    spreadsheet has probably converted only some numbers. The exception is ncu's own raw page, which
    writes values that have a unit with a point in any locale.

    ``n/a``, ``nan``, ``no data`` and empty cells are NaN. So are the meaningless scalars that ncu
    prints for sampled metrics, and the zeros that its wide CSV prints for a launch that failed.

    The details page prints labels in place of names. A label with no certain meaning is kept as
    ``Section: Label``. That covers custom sections, and labels whose meaning differs between
    releases or chips. ncu's option ``--print-metric-name name`` removes all doubt.

    A row of ``--print-summary`` stands for `launches` launches. Its counts and duration are the
    average times that number. Its percentages and rates are marked approximate, because ncu does
    not weight them.

    All of this also holds for such text in a file, which `open_profile` reads.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> ds = gw.from_text('''
    ...   saxpy(int, float *) (4096, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
    ...     Section: GPU Speed Of Light Throughput
    ...     Duration             us    21.50
    ...     Memory Throughput     %    88.20
    ... ''')
    >>> gw.metric(ds, "duration").item()
    21500.0
    """
    if not isinstance(text, str):
        raise TypeError(f"expected text, got {type(text).__name__}. Files go to open_profile().")
    limits.check(_PASTED, "the text's size", len(text), limits.TEXT_BYTES)
    stream = io.BytesIO(text.encode(errors="replace"))
    stream.name = _PASTED
    return open_profile(stream, decimal=decimal)
