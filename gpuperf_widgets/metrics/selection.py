"""Keep some of a profile's metrics, together with all that their rollups need."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import xarray as xr

from gpuperf_widgets.metrics.catalog.aliases import KEYS, modern
from gpuperf_widgets.metrics.catalog.names import is_sampled, parse
from gpuperf_widgets.metrics.catalog.parts import known_parts, listed_parts
from gpuperf_widgets.metrics.defined.definitions import reached_from
from gpuperf_widgets.metrics.rules import Method, Weight, rule_for
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.metrics.weights import candidates


def matching(table: Table, pattern: str) -> list[str]:
    """List the columns that a glob pattern, a short key or a derivable name stands for."""
    if any(character in pattern for character in "*?["):
        return [name for name in table.names if name == pattern or fnmatchcase(name, pattern)]
    if pattern in table.index:
        return [pattern]
    probe = Table(table.ds, table.peaks)
    derivable = not probe[pattern].empty or any(map(table.has, KEYS.get(pattern, ())))
    return sorted(probe.touched) if derivable else []


def with_needs(table: Table, names: Sequence[str]) -> xr.Dataset:
    """Return the profile with just these columns, their terms, their parts and their weights."""
    names = _with_terms(table, names)
    kept = _with_parts(table, {*names, *_gap_fillers(table, names)})
    kept |= _weight_columns(table, kept)
    kept |= _signs_of_life(table, Table(_only(table, kept)))
    return _only(table, kept)


def _with_terms(table: Table, names: Sequence[str]) -> list[str]:
    """Add the columns from which the user's formulas among these are evaluated."""
    found = list(names)
    own = [name for name in names if name in table.definitions]
    for term in reached_from(table.definitions, own):
        found += matching(table, term)
    return found


def _only(table: Table, kept: set[str]) -> xr.Dataset:
    return table.ds.isel(metric=[j for j, name in enumerate(table.names) if name in kept])


def _with_parts(table: Table, names: set[str]) -> set[str]:
    """Add the recorded parts of each throughput, and the parts of those parts."""
    distinct_texts = {id(text): text for text in table.ds["text"].values}.values()
    kept, pending = set(names), list(names)
    while pending:
        name = pending.pop()
        if rule_for(name).method is not Method.POOL or is_sampled(name):
            continue
        parts = set(known_parts(name))
        for text in distinct_texts:
            parts.update(listed_parts(text, name))
        new = (parts & table.index.keys()) - kept
        kept |= new
        pending += new
    return kept


def _weight_columns(table: Table, names: set[str]) -> set[str]:
    """Find the columns that a rollup of these metrics reads, by reading them from a fresh table."""
    probe = Table(table.ds, table.peaks)
    # Every rollup needs the duration, whatever its metrics are.
    for weight in {Weight("duration"), *(rule_for(name).weight for name in names)}:
        for candidate in candidates(probe, weight):
            if probe.complete(candidate):
                break
    probe.sms_if_unnamed()
    _ = probe.pace.speedup  # a joined profile needs both of its times
    return probe.touched


def _gap_fillers(table: Table, names: Sequence[str]) -> set[str]:
    """Find the columns from which a rollup would derive the values that some rows lack."""
    probe = Table(table.ds)
    table.announce(names)
    for name in names:
        measured = parse(modern(name)).is_hardware and not is_sampled(name)
        if measured and (np.isnan(table.peek(name)) & ~table.failed).any():
            probe.resolve(name)
    return probe.touched


def _signs_of_life(table: Table, selected: Table) -> set[str]:
    """Find columns to keep so that no launch without a duration is mistaken for a failed one."""
    mistaken = selected.failed & ~table.failed
    found = set()
    for name in table.names:
        if not mistaken.any():
            break
        if parse(modern(name)).shows_activity:
            active = np.nan_to_num(table.peek(name)) != 0
            if (mistaken & active).any():
                found.add(name)
            mistaken &= ~active
    return found
