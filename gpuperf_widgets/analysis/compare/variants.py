"""Several variants of one program, each paired with the first as `compare` would pair them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from gpuperf_widgets.aggregation.grouping import By
from gpuperf_widgets.analysis.compare import SIDES, launched, numbered, times_of
from gpuperf_widgets.analysis.compare.pairing import ORDER, Part, added_up, is_pair, pair_rows
from gpuperf_widgets.analysis.compare.runs import Run, Side
from gpuperf_widgets.analysis.compare.wording import like_for_like, time_change
from gpuperf_widgets.analysis.results import quality_flags
from gpuperf_widgets.analysis.verdict.wording import listed
from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.kernel_names import LAUNCHERS
from gpuperf_widgets.metrics.operators import labels_of
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import Ints

_NO_ROWS = np.zeros(0, np.intp)


@dataclass(frozen=True)
class Variant:
    """One variant, totalled into a row for each piece of work that it has.

    `pieces` says which piece each row of the `run` is, and `speedup` is each row's over the first
    variant. `provisos` say what is left of each speed-up like for like, where that may differ.
    `change` says in words how the whole compares, and is empty for the first.
    """

    key: Hashable
    run: Run
    pieces: Ints
    speedup: Column
    provisos: list[str]
    change: str


@dataclass(frozen=True)
class Lineup:
    """The variants, the `names` of the pieces of work that they share out, and any warnings."""

    variants: list[Variant]
    names: list[str]
    warnings: list[str]

    def places(self) -> pd.DataFrame:
        """Order all the variants' rows, whose positions in turn are the index.

        Each has its `piece`, its `variant`'s position and its `row` in that. A piece's rows stand
        together, and its `rank` is by its time in the first variant that has it.
        """
        sizes = [len(variant.pieces) for variant in self.variants]
        pieces = np.concatenate([variant.pieces for variant in self.variants])
        times = np.concatenate([each.run.table.cycles.duration.value for each in self.variants])
        _, first = np.unique(pieces, return_index=True)
        by_cost = np.argsort(-np.nan_to_num(times[first]), kind="stable")
        places = {
            "piece": pieces,
            "rank": np.argsort(by_cost)[pieces],
            "variant": np.repeat(np.arange(len(sizes)), sizes),
            "row": np.concatenate(list(map(np.arange, sizes))),
        }
        return pd.DataFrame(places).sort_values("rank", kind="stable")

    def totals(self) -> list[str]:
        """Say how each variant compares as a whole, unless its one row says so already."""
        first, *others = self.variants
        if len(self.names) == 1 and not first.run.frames.any():
            return []
        return [f"From “{first.key}” to “{each.key}”. {each.change}" for each in others]

    @cached_property
    def _labels(self) -> list[dict[int, frozenset[str]]]:
        """The labels of the kernels that each piece has in each variant, by its position."""
        found: list[dict[int, frozenset[str]]] = [{} for _ in self.names]
        for place, variant in enumerate(self.variants):
            labels = labels_of(variant.run.rows.ds)
            for piece, rows in zip(variant.pieces, variant.run.members, strict=True):
                found[piece][place] = frozenset(labels[rows]) - {""}
        return found

    @cached_property
    def titles(self) -> list[str]:
        """The `names` for views. One such as `Kernel2` gives way to what all the variants ran."""
        found = list(self.names)
        for piece, name in enumerate(self.names):
            if LAUNCHERS.fullmatch(name) and len(ran := set(self._labels[piece].values())) == 1:
                found[piece] = added_up(sorted(ran.pop())) or name
        return found

    def ran(self, place: int) -> list[str]:
        """Name, for each row of one variant, the kernels that not all the variants have there."""
        variant, found = self.variants[place], []
        for piece in variant.pieces:
            labels = self._labels[piece]
            own = labels[place] - frozenset.intersection(*labels.values())
            found.append(added_up(sorted(own - {self.names[piece], str(variant.key)})))
        return found


def line_up(profiles: Mapping[Hashable, xr.Dataset], by: By = None) -> Lineup:
    """Pair every variant's rows with the first one's, and time each against it."""
    keys, tables = list(profiles), [_table(key, ds) for key, ds in profiles.items()]
    if not keys:
        raise ValueError("there are no variants. Give a dict of name to profile")
    if len(set(map(str, keys))) < len(keys) or None in keys:
        raise ValueError(f"each variant needs a name of its own, other than None, but got {keys}")
    first = tables[0]
    pairings = [pair_rows(first.ds, table.ds, by) for table in tables[1:] or tables]
    names, members = _pieces(first.size, pairings)
    per_frame = not (isinstance(by, str) and by == ORDER)
    # A comparison wants its pairs first. Most variants pair alike, and so share one such run.
    first_runs: dict[tuple[int, ...], Run] = {}

    def first_run(order: list[int]) -> Run:
        if tuple(order) not in first_runs:
            first_runs[tuple(order)] = Run(first, [members[0][at] for at in order], per_frame)
        return first_runs[tuple(order)]

    base = first_run(list(members[0]))
    unchanged = Column.of(np.where(base.duration.value > 0, 1.0, np.nan))
    pieces = np.array(list(members[0]))
    variants = [Variant(keys[0], base, pieces, unchanged, [""] * len(pieces), "")]
    warned: dict[str, list[str]] = {}
    for key, table, own in zip(keys[1:], tables[1:], members[1:], strict=False):
        paired = [piece for piece in members[0] if piece in own]
        gone = [piece for piece in members[0] if piece not in own]
        new = [piece for piece in own if piece not in members[0]]
        parts = {
            piece: Part(names[piece], "", members[0].get(piece, _NO_ROWS), own.get(piece, _NO_ROWS))
            for piece in (*paired, *gone, *new)
        }
        run = Run(table, [own[piece] for piece in paired + new], per_frame)
        sides = [
            Side(SIDES[0], first_run(paired + gone), len(paired), [parts[at] for at in gone]),
            Side(SIDES[1], run, len(paired), [parts[at] for at in new]),
        ]
        result = times_of([parts[piece] for piece in paired], sides, by)
        pieces, speedup = np.array(paired + new), _speedup(result, len(new))
        provisos = like_for_like(result) + [""] * len(new)
        variants.append(Variant(key, run, pieces, speedup, provisos, time_change(result)))
        for text in result.attrs["warnings"]:
            warned.setdefault(text, []).append(f"“{key}”")
    warnings = [f"From “{keys[0]}” to {listed(own)}. {text}" for text, own in warned.items()]
    return Lineup(variants, names, warnings)


def _table(key: Hashable, ds: xr.Dataset) -> Table:
    if not isinstance(ds, xr.Dataset):
        raise TypeError(f"the variant {key!r} is a {type(ds).__name__}, not an opened profile")
    if not (table := launched(ds)).size:
        raise ProfileError(f"the variant {key!r} has no kernels to compare.")
    return table


def _speedup(result: xr.Dataset, unpaired: int) -> Column:
    value = np.pad(result["speedup"].values, (0, unpaired), constant_values=np.nan)
    quality = np.pad(quality_flags(result["quality"].values), (0, unpaired))
    return Column(value, quality, np.full(len(value), np.nan), "")


def _pieces(size: int, pairings: Sequence[list[Part]]) -> tuple[list[str], list[dict[int, Ints]]]:
    """Name the pieces of work, and return each variant's rows in those that it has."""
    piece_of, names = _first_variants_pieces(size, pairings)
    by_piece = np.split(np.argsort(piece_of, kind="stable"), np.cumsum(np.bincount(piece_of))[:-1])
    members = [dict(enumerate(by_piece))]
    # What the first variant lacks is the same piece in all the others that have it, by its name.
    added: dict[str, int] = {}
    for parts in pairings:
        own: dict[int, list[Ints]] = {}
        for part in parts:
            if is_pair(part):
                own.setdefault(int(piece_of[part.before[0]]), []).append(part.after)
            elif len(part.after):
                piece = added.setdefault(part.name, len(names) + len(added))
                own.setdefault(piece, []).append(part.after)
        members.append({piece: np.sort(np.concatenate(rows)) for piece, rows in own.items()})
    named = [Part(name, "", _NO_ROWS, _NO_ROWS) for name in (*names, *added)]
    return [part.name for part in numbered(named)], members


def _first_variants_pieces(size: int, pairings: Sequence[list[Part]]) -> tuple[Ints, list[str]]:
    """Divide the first variant's rows so that no pairing has a pair that lies across two pieces.

    So two kernels that one variant fuses are a single piece in all of them.
    """
    parts = [part for pairing in pairings for part in pairing if is_pair(part)]
    is_paired = np.zeros(size, bool)
    for part in parts:
        is_paired[part.before] = True
    for part in pairings[0]:
        if len(alone := part.before[~is_paired[part.before]]):
            parts.append(part._replace(before=alone))
    leader, is_settled = np.arange(size), False
    while not is_settled:
        earlier = leader.copy()
        for part in parts:
            leader[part.before] = leader[part.before].min()
        is_settled = np.array_equal(leader, earlier)
    piece_of, leaders = pd.factorize(leader)
    # The largest parts name a piece, as many of them as it takes to cover it.
    names: list[list[str]] = [[] for _ in leaders]
    is_named = np.zeros(size, bool)
    for part in sorted(parts, key=lambda part: -len(part.before)):
        if not is_named[part.before].all():
            is_named[part.before] = True
            names[piece_of[part.before[0]]].append(part.name)
    return piece_of, list(map(added_up, names))
