"""One side of a comparison: a profile totalled into the parts that pairing gave it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.aggregation.grouping import Groups, contained
from gpuperf_widgets.aggregation.rollup import roll
from gpuperf_widgets.analysis.compare.pairing import Part, row_names
from gpuperf_widgets.analysis.results import if_recorded, quality_flags
from gpuperf_widgets.analysis.verdict import Verdicts, verdicts_of
from gpuperf_widgets.analysis.warp_stalls import FAMILIES, stall_shares
from gpuperf_widgets.metrics.defined.define import evaluated_again
from gpuperf_widgets.metrics.rules import Method, rule_in
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Floats, Ints, Mask, objects


class Run:
    """A profile's `rows`, and a `table` with one row for each of the parts that it has rows in.

    With `per_frame`, a GPU Trace's figures are those of its mean frame, since it may hold any
    number of frames. Everything else is totalled.
    """

    def __init__(self, rows: Table, members: Sequence[Ints], per_frame: bool) -> None:
        self.rows, self.members = rows, members
        #: The part that each row is in.
        self.part = np.zeros(rows.size, np.intp)
        for at, own in enumerate(members):
            self.part[own] = at
        self._groups = Groups(self.part, [str(at) for at in range(len(members))])
        self.frames = self._frames() * per_frame
        self.repeats = np.maximum(self.frames, 1)
        rolled = roll(rows, self.part).profile.sel(kernel=self._groups.labels)
        self.table = Table(averaged(rolled, self.repeats))
        self.launches: Floats = rolled["launches"].values / self.repeats
        #: Without a failed launch's time, a total would look like an improvement.
        self.failed: Mask = self._groups.any(rows.failed | (rows.cycles.duration.coverage < 1))
        timed = self.table.cycles.duration
        self.duration = timed.where(~self.failed & ~(timed.coverage < 1))

    def _frames(self) -> Floats:
        """How many frames each part is spread over. It is 0 outside a GPU Trace."""
        ds = self.rows.ds
        if (ds["kind"].values == "frame").all():
            return self._groups.total(np.ones(self.rows.size))
        frames = set()
        for outline in set(ds["outline"].values):
            # A marker's place in the outline starts with its frame.
            frames |= {place.partition("/")[0] for place in outline.splitlines()}
        return np.full(len(self._groups), float(len(frames)))

    @cached_property
    def kernels(self) -> list[frozenset[str]]:
        """The names of what each part ran."""
        names = row_names(self.rows.ds) + objects(map(_wrapped, self.rows.ds["demangled"].values))
        return [frozenset(names[own]) for own in self.members]

    def outermost(self, parts: Mask) -> Mask:
        """Mark the rows of these parts that lie inside no other of them, as nested markers do."""
        chosen = parts[self.part]
        two_groups = Groups(chosen.astype(np.intp), ["the rest", "chosen"])
        return chosen & ~contained(self.rows.ds, two_groups)

    def time(self, parts: Mask) -> Floats:
        """The time of each of these parts, less any that lies inside another. NaN if unknown."""
        own = np.where(self.failed[self.part], np.nan, self.rows.cycles.duration.value)
        return self._groups.total(np.where(self.outermost(parts), own, 0)) / self.repeats

    @property
    def total_time(self) -> float:
        """The time of all the parts, paired or not."""
        return float(self.time(np.ones(self.table.size, bool)).sum())

    @cached_property
    def verdicts(self) -> Verdicts:
        return verdicts_of(self.table)

    @cached_property
    def stalls(self) -> dict[str, Column]:
        """Each reason's cycles per instruction, under the same names whatever was recorded."""
        found = if_recorded(stall_shares, self.table)
        if found is None:
            return {}
        cycles, coverage = found["cycles"].values, found["coverage"].values
        quality = quality_flags(found["cycles_quality"].values)
        columns = {}
        for at, reason in enumerate(found["reason"].values):
            name = FAMILIES["per_issue"].format(reason)
            columns[name] = Column(cycles[:, at], quality[:, at], coverage[:, at], name)
        return columns


class Side(NamedTuple):
    """One of the two profiles. The first `pairs` parts of its `run` are its halves of the pairs.

    The rest are the `unpaired` parts, which the other profile did not run.
    """

    name: str
    run: Run
    pairs: int
    unpaired: list[Part]


class Comparison(NamedTuple):
    """A result of `compared`, and the two sides that it was read from."""

    result: xr.Dataset
    sides: Sequence[Side]


def ran_same_kernels(sides: Sequence[Side]) -> Mask:
    """Mark the pairs whose time per launch can be compared."""
    before, after = (side.run for side in sides)
    pairs = range(sides[0].pairs)
    same = np.array([before.kernels[pair] == after.kernels[pair] for pair in pairs], bool)
    # A whole capture's time is not its launches' time, and cannot be shared out among them.
    has_capture = any("trace" in run.rows.ds["kind"].values for run in (before, after))
    return np.zeros_like(same) if has_capture else same


def averaged(ds: xr.Dataset, repeats: Floats) -> xr.Dataset:
    """Divide each row's counts by its `repeats`. Rates and percentages stay as they are."""
    if (repeats == 1).all():
        return ds
    table = Table(ds)
    summed = np.array([rule_in(table, name).method is Method.SUM for name in table.names], bool)
    value = ds["value"].values / np.where(summed, repeats[:, None], 1)
    return evaluated_again(ds.assign(value=ds["value"].copy(data=value)), table.definitions)


def _wrapped(signature: str) -> str:
    """Name what a generic `Kernel<...>` runs, as every CUTLASS kernel has that bare name."""
    found = re.search(r"\bKernel2?<(?:\w+::)*(\w+)", signature[:1000])
    return f"<{found[1]}>" if found else ""
