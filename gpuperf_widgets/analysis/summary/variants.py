"""The summary of several variants, whose lines for one piece of work stand together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.compare.variants import Lineup, Variant
from gpuperf_widgets.analysis.summary.lines import SPEEDUP, Summary, summary_of_rows
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.schema import Floats, Ints, objects


def side_by_side(lineup: Lineup, metrics: Sequence[str], top: int | None = None) -> Summary:
    """Summarise the `top` costliest pieces of work, with a line for each variant that has one."""
    variants = lineup.variants
    own = [_summary(variant, metrics) for variant in variants]
    pieces = np.concatenate([variant.pieces for variant in variants])
    owners = np.repeat(np.arange(len(variants)), [len(variant.pieces) for variant in variants])
    keys = pd.Index([variant.key for variant in variants], tupleize_cols=False)
    index = pd.MultiIndex([lineup.names, keys], [pieces, owners], names=["kernel", "variant"])

    def stacked(part: str) -> pd.DataFrame:
        return pd.concat([getattr(summary, part) for summary in own]).set_axis(index)

    remarks = stacked("remarks").assign(
        name=objects(lineup.names)[pieces],
        variant=objects(map(str, keys))[owners],
        ran=np.concatenate(list(map(objects, lineup.ran()))),
    )
    units = {
        name: next(filter(None, (each.units[name] for each in own)), "") for name in own[0].units
    }
    notes = [f"{each.key} against {keys[0]}. {each.change}" for each in variants[1:]]
    whole = Summary(
        stacked("values"),
        stacked("quality"),
        stacked("coverage"),
        remarks,
        units,
        own[0].noun,
        # With one piece of work, its lines say all that there is to say.
        notes if len(lineup.names) > 1 else (),
    )
    return whole.take(costliest_together(whole.values["time"].to_numpy(), pieces, top))


def costliest_together(times: Floats, pieces: Ints, top: int | None = None) -> Ints:
    """Order lines by their piece's time in the first variant that has it, and keep `top` pieces."""
    _, first = np.unique(pieces, return_index=True)
    rank = np.argsort(np.argsort(-np.nan_to_num(times[first]), kind="stable"))[pieces]
    order = np.argsort(rank, kind="stable")
    found: Ints = order if top is None else order[rank[order] < top]
    return found


def _summary(variant: Variant, metrics: Sequence[str]) -> Summary:
    found, marked = summary_of_rows(variant.run.table, metrics), marks(variant.speedup)
    quality = np.where(variant.speedup.known, marked["quality"][1], "")
    launches = variant.run.launches
    if (variant.run.repeats == 1).all():
        launches = launches.astype(np.int64)
    return replace(
        found,
        values=found.values.assign(launches=launches, **{SPEEDUP: variant.speedup.value}),
        quality=found.quality.assign(**{SPEEDUP: quality}),
        coverage=found.coverage.assign(**{SPEEDUP: marked["coverage"][1]}),
        units=found.units | {SPEEDUP: ""},
    )
