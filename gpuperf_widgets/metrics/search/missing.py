"""The error for a metric that a profile lacks."""

from __future__ import annotations

import re

from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.ncu_command import command_for
from gpuperf_widgets.metrics.search.near import near_matches
from gpuperf_widgets.metrics.search.spelling import is_known, respelt
from gpuperf_widgets.metrics.table.pace import name_with_counters
from gpuperf_widgets.metrics.table.table import Table

_NVIDIA_NAME = re.compile(r"(?=.*\w__\w)[\w.:]{1,256}")


def unknown_metric(table: Table, name: str) -> MissingMetric:
    """Return the error for a metric that is neither recorded nor derivable.

    It never advises collecting a misspelt name, which ncu would fill with n/a.
    """
    text = f"{name_with_counters(table)} has no {name!r}, and it cannot be derived."
    meant = respelt(name, table.names)
    wanted = meant or name
    lacks_only_a_suffix = wanted in table.families
    near = near_matches(wanted, table.names) if name.strip() else []
    if meant and meant not in near and not lacks_only_a_suffix:
        text += f" Did you mean {meant}?"
    if near:
        text += f" Near matches: {', '.join(near)}."
    if lacks_only_a_suffix or (meant and (table.has(meant) or not table[meant].empty)):
        return MissingMetric(text)
    if is_known(wanted):
        advice = f"Collect {meant} with:" if meant else "Collect it with:"
    elif _NVIDIA_NAME.fullmatch(wanted):
        advice = "If `ncu --query-metrics` lists that name, collect it with:"
    else:
        return MissingMetric(f"{text} The short keys are: {', '.join(KEYS)}.")
    return MissingMetric.with_command(text, command_for(table, metrics=[wanted]), advice)
