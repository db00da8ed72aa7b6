"""The summary of several variants, whose lines for one piece of work stand together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.compare.variants import Lineup, Variant
from gpuperf_widgets.analysis.summary.lines import SPEEDUP, Summary, summary_of_rows
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.schema import objects


def side_by_side(lineup: Lineup, metrics: Sequence[str], top: int | None = None) -> Summary:
    """Summarise the `top` costliest pieces of work, with a line for each variant that has one."""
    own = [_summary(variant, metrics) for variant in lineup.variants]
    places = lineup.places()
    places = places if top is None else places[places["rank"] < top]
    pieces, owners = places["piece"].tolist(), places["variant"].tolist()
    keys = [variant.key for variant in lineup.variants]
    index = pd.MultiIndex([lineup.names, keys], [pieces, owners], names=["kernel", "variant"])

    def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables).take(places.index.to_numpy()).set_axis(index)

    remarks = [each.remarks.assign(ran=lineup.ran(place)) for place, each in enumerate(own)]
    names = {"name": objects(lineup.titles)[pieces], "variant": objects(map(str, keys))[owners]}
    # A variant that lacks a metric may not know its unit.
    units = {name: max(each.units[name] for each in own) for name in own[0].units}
    return Summary(
        stacked([each.values for each in own]),
        stacked([each.quality for each in own]),
        stacked([each.coverage for each in own]),
        stacked(remarks).assign(**names),
        units,
        own[0].noun,
        lineup.totals(),
    )


def _summary(variant: Variant, metrics: Sequence[str]) -> Summary:
    found, marked = summary_of_rows(variant.run.table, metrics), marks(variant.speedup)
    quality = np.where(variant.speedup.known, marked["quality"][1], "")
    launches = variant.run.launches
    if (variant.run.repeats == 1).all():
        launches = launches.astype(np.int64)
    return replace(
        found,
        values=found.values.assign(launches=launches, **{SPEEDUP: variant.speedup.value}),
        remarks=found.remarks.assign(proviso=variant.provisos),
        quality=found.quality.assign(**{SPEEDUP: quality}),
        coverage=found.coverage.assign(**{SPEEDUP: marked["coverage"][1]}),
        units=found.units | {SPEEDUP: ""},
    )
