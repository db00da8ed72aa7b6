"""Several variants as one profile, so that the list and every panel can show them side by side."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from gpuperf_widgets.analysis.compare.variants import Lineup
from gpuperf_widgets.analysis.labels import plural, shorten, speedup_text
from gpuperf_widgets.analysis.overview import time_shares
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.kit.markup import badge, caution, folded, join, note, tag
from gpuperf_widgets.plots.kit.view import simulated_badge
from gpuperf_widgets.readers.joining import joined
from gpuperf_widgets.schema import objects

#: More sentences than this under the title are folded away.
_MOST_SENTENCES = 3


class Stack(NamedTuple):
    """A row for each variant of each piece of work, the costliest piece first.

    `places` is `Lineup.places` for those rows, and `listed` has the columns that the list shows in
    place of its own, or beside them.
    """

    table: Table
    places: pd.DataFrame
    listed: pd.DataFrame


def stack_of(lineup: Lineup) -> Stack:
    """Stack the variants' rolled-up rows. Each has its variant's name as its `source`."""
    parts, listed = [], []
    for place, variant in enumerate(lineup.variants):
        table, name = variant.run.table, str(variant.key)
        work = [lineup.titles[piece] for piece in variant.pieces] if len(lineup.names) > 1 else [""]
        labels = [f"{title} · {name}" if title else name for title in work]
        source = ("kernel", objects([name] * table.size))
        parts.append(table.ds.assign_coords(kernel=objects(labels), source=source))
        qualities = marks(variant.speedup)["quality"][1]
        own = {
            "work": work,
            "variant": name,
            "launches": np.round(variant.run.launches).astype(int),
            "share": time_shares(table),
            "speedup": variant.speedup.value,
            "speedup_text": list(map(speedup_text, variant.speedup.value, qualities)),
            "proviso": variant.provisos,
            "ran": lineup.ran(place),
        }
        listed.append(pd.DataFrame(own))
    places = lineup.places()
    return Stack(
        Table(joined(parts).isel(kernel=places.index.to_numpy())),
        places.reset_index(drop=True),
        pd.concat(listed).take(places.index.to_numpy()).reset_index(drop=True),
    )


def variants_header(lineup: Lineup, table: Table) -> Markup:
    """Name the variants, and say how they compare as wholes and what to check first."""
    first = shorten(str(lineup.variants[0].key), 60)
    of_what = f" of {shorten(lineup.titles[0], 60)}" if len(lineup.names) == 1 else ""
    title = tag("span", plural(len(lineup.variants), "variant"), of_what, cls="gw-title")
    return join(
        title,
        " ",
        simulated_badge(table.ds),
        note(f"Speed-ups are over “{first}”."),
        _few("Totals", [note(text) for text in lineup.totals()]),
        _few(
            join(badge("check", "warn"), "What differs between the runs"),
            [caution(text) for text in lineup.warnings],
        ),
    )


def _few(title: str, sentences: list[Markup]) -> Markup:
    if len(sentences) > _MOST_SENTENCES:
        return folded(join(title, f" ({len(sentences)})"), *sentences)
    return join(*sentences)
