"""Of all the metrics that changed between two runs, the few that explain the change in time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpuperf_widgets.analysis.results import Texts
from gpuperf_widgets.analysis.throughputs.busiest import part_label
from gpuperf_widgets.analysis.warp_stalls import FAMILIES
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.names import pct
from gpuperf_widgets.metrics.catalog.stall_reasons import REASONS
from gpuperf_widgets.metrics.table.column import ratio
from gpuperf_widgets.schema import Floats, objects

MOST_SHOWN = 5
_LEAST_SCORE = 0.03
_MOST_STALLS = 2
# What a change counts for when the unit that it concerns was not recorded.
_UNKNOWN_LOAD = 30.0


class Driver(NamedTuple):
    """A metric that can explain a change in time.

    Its score is its relative change, times `weight`, times the load of the unit `via`, because
    a change in an idle unit explains nothing. A count that is one of several is judged against
    the sum of those that it is `among`.
    """

    name: str
    label: str
    via: str = ""
    weight: float = 1.0
    among: tuple[str, ...] = ()


_DRAM_BYTES = ("dram_read_bytes", "dram_write_bytes")
_SHARED, _GLOBAL = "memory_l1_wavefronts_shared", "memory_l2_theoretical_sectors_global"
_LSU_DATA = "l1tex__data_pipe_lsu_wavefronts"
DRIVERS = (
    Driver("smsp__inst_executed.sum", "Instructions executed", "sm"),
    Driver("dram_read_bytes", "DRAM bytes read", "dram", among=_DRAM_BYTES),
    Driver("dram_write_bytes", "DRAM bytes written", "dram", among=_DRAM_BYTES),
    Driver("lts__t_sectors.sum", "L2 sectors", "l2"),
    Driver("l1tex__t_sectors.sum", "L1 sectors", "l1tex"),
    Driver(f"derived__{_SHARED}_excessive", "Bank-conflict wavefronts", "l1tex", among=(_SHARED,)),
    Driver(f"derived__{_GLOBAL}_excessive", "Uncoalesced sectors", "memory", among=(_GLOBAL,)),
    Driver(pct(f"{_LSU_DATA}_mem_shared"), "Shared-memory load", weight=0.8),
    Driver("l1_hit_rate", "L1 hit rate", "memory"),
    Driver("l2_hit_rate", "L2 hit rate", "memory"),
    Driver("tensor", "Tensor pipe"),
    Driver("occupancy", "Achieved occupancy"),
    Driver(pct("sm__cycles_active"), "SMs active"),
    Driver(pct("gr__cycles_active"), "Engine active"),
    # A unit's load is more often an effect than a cause.
    Driver("sm", "SM throughput", weight=0.4),
    Driver("l1tex", "L1TEX throughput", weight=0.4),
    Driver("l2", "L2 throughput", weight=0.4),
    Driver("dram", "DRAM throughput", weight=0.4),
    Driver("launch__registers_per_thread", "Registers per thread", weight=0.2),
    Driver("launch__block_size", "Threads per block", weight=0.2),
    Driver("launch__grid_size", "Blocks", weight=0.1),
)  # fmt: skip
STALLS = {
    FAMILIES["per_issue"].format(name): f"{reason.label} stall per instruction"
    for name, reason in REASONS.items()
    if name != "selected"
}
LABELS = {driver.name: driver.label for driver in DRIVERS} | STALLS


def label_of(name: str) -> str:
    """Say in plain words what an explaining metric is."""
    return LABELS.get(name) or part_label(name)


class _Metrics:
    """The metrics of both sides. `before` and `after` are over `(pair, metric)`."""

    def __init__(
        self, before: Floats, after: Floats, names: Sequence[str], units: Sequence[str]
    ) -> None:
        self._before, self._after = before, after
        self._positions = {name: position for position, name in enumerate(names)}
        self._units = dict(zip(names, units, strict=True))

    def both(self, name: str) -> Floats:
        """Return a metric over `(side, pair)`. It is NaN if neither side has it."""
        if name not in self._positions:
            return np.full((2, len(self._before)), np.nan)
        position = self._positions[name]
        return np.stack([self._before[:, position], self._after[:, position]])

    def change(self, name: str, among: Sequence[str] = ()) -> Floats:
        """Return the size of the change, as a fraction of 100 % or else of the larger side."""
        old, new = self.both(name)
        scale = 100 if self._units.get(name) == "%" else np.maximum(old, new)
        if among:
            sums = np.sum([self.both(other) for other in among], axis=0)
            scale = np.fmax(scale, sums.max(axis=0))
        return ratio(np.abs(new - old), scale)


def explaining(
    before: Floats,
    after: Floats,
    names: Sequence[str],
    units: Sequence[str],
    limiters: Sequence[Texts],
) -> Texts:
    """Name each pair's most telling metrics, over `(kernel, MOST_SHOWN)`, padded with ""."""
    metrics = _Metrics(before, after, names, units)
    scores = {driver.name: _driver_score(metrics, driver) for driver in DRIVERS}
    # In the pairs that it limits on either side, a part's change counts in full.
    for name in sorted(set().union(*limiters) - {""}):
        limiting = np.any([side == name for side in limiters], axis=0)
        key = _short_key(name)
        scores[key] = np.where(limiting, metrics.change(key), scores.get(key, np.nan))
    return _best(scores | _stall_scores(metrics))


def _short_key(name: str) -> str:
    """Return the short key that stands for a metric, or else its own name."""
    return next((key for key, names in KEYS.items() if name in names), name)


def _driver_score(metrics: _Metrics, driver: Driver) -> Floats:
    score = metrics.change(driver.name, driver.among)
    if driver.via:
        load = np.nan_to_num(np.fmax(*metrics.both(driver.via)), nan=_UNKNOWN_LOAD)
        score = score * (load / 100)
    return score * driver.weight


def _stall_scores(metrics: _Metrics) -> dict[str, Floats]:
    """Score each stall by its change relative to all stalls. Only the largest few count."""
    old, new = np.stack([metrics.both(name) for name in STALLS], axis=-1)
    all_stalls = np.maximum(np.nansum(old, axis=1), np.nansum(new, axis=1))
    scores = np.nan_to_num(ratio(np.abs(new - old), all_stalls[:, None]))
    cutoff = np.sort(scores, axis=1)[:, -_MOST_STALLS]
    scores[scores < cutoff[:, None]] = 0
    return dict(zip(STALLS, scores.T, strict=True))


def _best(scores: Mapping[str, Floats]) -> Texts:
    names, table = objects(scores), np.nan_to_num(np.stack(list(scores.values()), axis=1))
    order = np.argsort(-table, axis=1, kind="stable")[:, :MOST_SHOWN]
    return np.where(np.take_along_axis(table, order, axis=1) >= _LEAST_SCORE, names[order], "")
