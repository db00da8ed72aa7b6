"""What to collect: the ncu command that records what a profile lacks."""

import difflib
import shlex
from collections.abc import Sequence

from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.aliases import KEYS
from gpuperf_widgets.metrics.recorded import Recorded
from gpuperf_widgets.schema import source_name

_SECTIONS = {
    "speed_of_light": ("SpeedOfLight",),
    "warp_stalls": ("SpeedOfLight", "WarpStateStats"),
    "l1tex_paths": ("SpeedOfLight", "MemoryWorkloadAnalysis", "MemoryWorkloadAnalysis_Tables"),
    "timeline": ("PmSampling",),
}


def command_for(table: Recorded, panel: str = "", metrics: Sequence[str] = ()) -> str:
    """Return the command that records what a panel needs, or these metrics, on this GPU."""
    words = ["ncu", "--nvtx"]
    for section in _SECTIONS.get(panel, ()):
        words += ["--section", section]
    if metrics:
        words += ["--metrics", ",".join(KEYS.get(name, (name,))[0] for name in metrics)]
    return shlex.join([*words, "-o", "profile", "./your_program"])


def lacking(table: Recorded, what: str, panel: str) -> MissingMetric:
    """Return the error for an analysis that has nothing to work on."""
    name = source_name(table.ds)
    if table.size and table.failed.all():
        cause = f"{name} has no {what} here: collection failed for the launches selected."
    elif table.size and table.mixed.all():
        cause = f"{name} has no {what} here: the launches ran on different GPU models."
    else:
        cause = f"{name} has no {what}."
    return MissingMetric(f"{cause} Collect them with: {command_for(table, panel)}")


def unknown_metric(table: Recorded, name: str) -> MissingMetric:
    """Return the error for a metric that is neither recorded nor derivable."""
    stem = name.partition(".")[0]
    near = [other for other in table.names if stem and other.startswith(f"{stem}.")][:3]
    near = near or difflib.get_close_matches(name, [*table.names, *KEYS], n=3, cutoff=0.7)
    near = [other for other in near if other != name]
    text = f"{source_name(table.ds)} has no {name!r}, and it cannot be derived."
    if near:
        text += f" Near matches: {', '.join(near)}."
    if name not in KEYS and "_" not in name.strip("_"):
        return MissingMetric(f"{text} The short keys are: {', '.join(KEYS)}.")
    return MissingMetric(f"{text} Collect it with: {command_for(table, metrics=[name])}")
