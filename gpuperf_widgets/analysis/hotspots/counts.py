"""What was counted at each instruction, added up over some launches."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpuperf_widgets.analysis.hotspots.measures import (
    FP64,
    MEASURES,
    by_address,
    fp64_by_address,
    fp64_total,
    metrics_for,
)
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.stall_reasons import REASONS
from gpuperf_widgets.metrics.code import SAMPLER_SETTINGS, CodeHandle, Module, Place
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.metrics.weights import sampling_terms
from gpuperf_widgets.schema import Floats, make_profile


@dataclass
class Instructions:
    """Some launches' instructions. `columns`, `addresses`, `places` and `modules` run in step.

    `columns` has those of `MEASURES` that were recorded, and each of `reasons`. `cautions` say
    where the sums are not what a reader would take them for.
    """

    columns: dict[str, Floats] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    addresses: list[int] = field(default_factory=list)
    places: list[Place | None] = field(default_factory=list)
    modules: list[Module | None] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    #: Whether some module could not be read.
    damaged: bool = False
    launches: int = 0
    #: How many stall samples were taken. The sums have more if they are scaled, or borrowed.
    samples_taken: float = 0.0

    @cached_property
    def counts(self) -> pd.DataFrame:
        """`columns` as a table, in which a measure that was not recorded is all NaN."""
        table = pd.DataFrame(self.columns, index=pd.RangeIndex(len(self.addresses)))
        return table.reindex(columns=[*MEASURES, *self.reasons])


def distinct(launches: Sequence[CodeHandle | None]) -> list[CodeHandle]:
    """List each launch once. After `join`, one profiled launch stands for many traced ones."""
    return list({id(handle): handle for handle in filter(None, launches)}.values())


def instructions_of(launches: Sequence[CodeHandle | None], only: str | None = None) -> Instructions:
    """Add up launches. An instruction is the same in two if it has one place in the same code.

    With `only`, nothing is read but what that one column needs, and instructions that have none
    of it are left out.
    """
    # Launches that share their modules and their sampling add up address by address.
    sums: dict[tuple[tuple[Module, ...], tuple[float | None, ...]], _Sum] = defaultdict(_Sum)
    having = {"samples": 0, "instructions": 0}
    found = Instructions(launches=sum(launch is not None for launch in launches))
    repeats, profiled = Counter(map(id, launches)), distinct(launches)
    for handle in profiled:
        times = repeats[id(handle)]
        code = handle.load(metrics_for(handle.names, only))
        addresses, columns = by_address(code.counts)
        for column in having:
            having[column] += times * (column in columns)
        found.samples_taken += float(np.sum(columns.get("samples", 0)))
        settings = [code.counts.get(name) for name in SAMPLER_SETTINGS]
        total = sums[code.modules, tuple(one and one.total for one in settings)]
        total.add(addresses, {name: float(times) * values for name, values in columns.items()})
        total.fp64 += times * fp64_total(code.counts)

    if len(profiled) < found.launches:
        found.cautions.append(
            f"These {found.launches:,} launches borrow the counts of {len(profiled):,} that ncu "
            "profiled, so the sums are estimates."
        )
    for column, count in having.items():
        if 0 < count < len(launches):
            found.cautions.append(
                f"Only {count:,} of these {len(launches):,} launches recorded {column} by address."
            )
    modules, totals = [own for own, _ in sums], list(sums.values())
    fp64 = list(map(_Sum.fp64_by_address, totals, modules))
    known = [column for column in fp64 if column is not None]
    if len(known) == len(totals):
        for total, own in zip(totals, known, strict=True):
            total.columns[FP64] = own
    if only is not None:
        for total in totals:
            total.keep_where_counted(only)
    _to_finest_sampling(totals, [settings for _, settings in sums], found)
    _merge(totals, modules, found)
    return found


class _Sum:
    """Columns by address that launches are added to, and their count of FP64 instructions."""

    def __init__(self) -> None:
        self.addresses: NDArray[np.uint64] = np.zeros(0, np.uint64)
        self.columns: dict[str, Floats] = {}
        self.fp64 = 0.0

    def add(self, addresses: NDArray[np.uint64], columns: dict[str, Floats]) -> None:
        """Add a launch's columns, whose addresses are in order."""
        if not self.columns and not len(self.addresses):
            self.addresses, self.columns = addresses, columns
            return
        both = np.union1d(self.addresses, addresses)
        old, new = both.searchsorted(self.addresses), both.searchsorted(addresses)
        for name in {**self.columns, **columns}:
            total = np.zeros(len(both))
            total[old] = self.columns.get(name, 0)
            total[new] += columns.get(name, 0)
            self.columns[name] = total
        self.addresses = both

    def fp64_by_address(self, modules: tuple[Module, ...]) -> Floats | None:
        executed = self.columns.get("instructions")
        return fp64_by_address(self.addresses.tolist(), executed, modules, self.fp64)

    def keep_where_counted(self, column: str) -> None:
        """Leave out the addresses that have none of a column."""
        kept = np.flatnonzero(self.columns.get(column, ()))
        self.addresses = self.addresses[kept]
        self.columns = {name: values[kept] for name, values in self.columns.items()}

    def scale_samples(self, weight: float) -> None:
        for name, values in self.columns.items():
            if name == "samples" or name not in MEASURES:
                self.columns[name] = values * weight


def _to_finest_sampling(
    totals: list[_Sum], settings: list[tuple[float | None, ...]], found: Instructions
) -> None:
    """Restate samples as a rollup does, so that each stands for the same number of cycles."""
    sampled = [at for at, total in enumerate(totals) if np.any(total.columns.get("samples", 0))]
    if len({settings[at] for at in sampled}) < 2:
        return
    values = np.array([settings[at] for at in sampled], float)
    table = Table(make_profile(values, SAMPLER_SETTINGS, [""] * len(SAMPLER_SETTINGS)))
    interval, passes = (term.value for term in sampling_terms(table))
    if not (interval > 0).all() or not (passes > 0).all():
        found.cautions.append("Not all these launches say how often they were sampled.")
        return
    weights = interval / passes / (interval.min() / passes.max())
    for at, weight in zip(sampled, weights, strict=True):
        totals[at].scale_samples(weight)
    if (weights != 1).any():
        found.cautions.append(
            "These launches were sampled at different rates, so their samples are estimates of "
            "what the finest rate would have counted."
        )


def _merge(totals: list[_Sum], modules: list[tuple[Module, ...]], found: Instructions) -> None:
    """Locate each sum's addresses, and add the sums up into `found`."""
    numbers: dict[tuple[Any, ...], int] = {}
    rows_of_each = []
    for total, own in zip(totals, modules, strict=True):
        addresses, rows = total.addresses.tolist(), []
        located = _located(addresses, own, found)
        for address in addresses:
            module, place = located.get(address, (None, None))
            key = (module.digest(), *place[:2]) if module and place else (own, address)
            if key not in numbers:
                numbers[key] = len(numbers)
                found.addresses.append(address)
                found.places.append(place)
                found.modules.append(module)
            rows.append(numbers[key])
        rows_of_each.append(np.array(rows, np.intp))
    for total, own_rows in zip(totals, rows_of_each, strict=True):
        for name, values in total.columns.items():
            added = np.bincount(own_rows, values, len(numbers)).astype(np.float64, copy=False)
            found.columns[name] = found.columns.get(name, 0) + added
    present = found.columns.keys() - MEASURES.keys()
    found.reasons = [name for name in REASONS if name in present] + sorted(present - REASONS.keys())


def _located(
    addresses: list[int], modules: tuple[Module, ...], found: Instructions
) -> dict[int, tuple[Module, Place]]:
    located: dict[int, tuple[Module, Place]] = {}
    problems = []
    for module in modules:
        try:
            located |= {at: (module, place) for at, place in module.places(addresses).items()}
        except ProfileError as error:
            problems.append(str(error))
    problems += dict.fromkeys(place.damage for _, place in located.values() if place.damage)
    for problem in problems:
        found.damaged = True
        found.cautions.append(f"{problem} The instructions in that code have no lines.")
    return located
