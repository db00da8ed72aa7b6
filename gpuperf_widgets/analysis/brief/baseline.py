"""What a brief says of the change from another profile, gathered from their comparison."""

from __future__ import annotations

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.brief.document import NAME_WIDTH, Baseline, Change, Pair, Unpaired
from gpuperf_widgets.analysis.brief.fitting import Room
from gpuperf_widgets.analysis.compare import SIDES, wording
from gpuperf_widgets.analysis.labels import shorten
from gpuperf_widgets.metrics.table.column import ratio

#: Only so many pairs come with the metrics that explain them.
_MOST_EXPLAINED = 2


def baseline_of(result: xr.Dataset) -> Baseline:
    """Keep the largest changes in a result of `compared`, and the costliest unpaired rows."""
    most = Room().pairs
    pairs = wording.by_impact(result)[:most].tolist()
    times = result["unpaired_duration"].values
    names, sides = result["unpaired"].values, result["unpaired_side"].values
    return Baseline(
        source=result["source"].values[0],
        simulated=bool(result["simulated"].values[0]),
        speedup=float(ratio(*result["counted"].values.sum(axis=0))),
        time_ns=result["total"].values.tolist(),
        summary=wording.headline(result),
        pairs=[_pair(result, pair, at < _MOST_EXPLAINED) for at, pair in enumerate(pairs)],
        unpaired=[
            Unpaired(shorten(names[at], NAME_WIDTH), sides[at], float(times[at]))
            for at in np.argsort(-times, kind="stable")[:most]
        ],
    )


def _pair(result: xr.Dataset, pair: int, explained: bool) -> Pair:
    changes = wording.evidence(result, pair) if explained else []
    return Pair(
        name=wording.pair_name(result, pair, NAME_WIDTH),
        paired_by=result["paired_by"].values[pair],
        time_ns=result["duration"].values[pair].tolist(),
        launches=result["launches"].values[pair].tolist(),
        speedup=float(result["speedup"].values[pair]),
        evidence=[_change(result, pair, change) for change in changes],
        summary=wording.limiter_change(result, pair),
    )


def _change(result: xr.Dataset, pair: int, change: wording.Change) -> Change:
    column = result.indexes["metric"].get_loc(change.metric)
    before, after = (float(result[side].values[pair, column]) for side in SIDES)
    words = f"{change.label}: {change.before} → {change.after} ({change.change})"
    quality = [str(result[f"{side}_quality"].values[pair, column]) for side in SIDES]
    unit = str(result["metric_unit"].values[column])
    return Change(change.metric, before, after, unit, quality, words)
