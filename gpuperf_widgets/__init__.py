"""See what limits each GPU kernel and operator, with no NVIDIA software.

>>> import gpuperf_widgets as gw
>>> ops = gw.rollup(gw.example(), by="nvtx")
>>> gw.metric(ops, "sm").attrs["units"]
'%'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuperf_widgets.errors import MissingMetric, ProfileError, ProfileWarning

if TYPE_CHECKING:
    from gpuperf_widgets.aggregation.explanation import explain
    from gpuperf_widgets.aggregation.rolling import rollup
    from gpuperf_widgets.analysis.alignment import timeline
    from gpuperf_widgets.analysis.comparison import compare
    from gpuperf_widgets.analysis.findings import diagnose
    from gpuperf_widgets.analysis.l1tex import l1tex_paths
    from gpuperf_widgets.analysis.residency import occupancy
    from gpuperf_widgets.analysis.roofs import roofline
    from gpuperf_widgets.analysis.sol import speed_of_light
    from gpuperf_widgets.analysis.stalls import warp_stalls
    from gpuperf_widgets.examples.catalog import example, list_examples
    from gpuperf_widgets.export.page import report
    from gpuperf_widgets.export.store import save
    from gpuperf_widgets.metrics.collect import ncu_command
    from gpuperf_widgets.metrics.counts import from_counters
    from gpuperf_widgets.metrics.lookup import counters, metric
    from gpuperf_widgets.panels.comparison import Compare
    from gpuperf_widgets.panels.explorer import explore
    from gpuperf_widgets.panels.l1tex import L1texPaths
    from gpuperf_widgets.panels.operators import Rollup
    from gpuperf_widgets.panels.residency import Occupancy
    from gpuperf_widgets.panels.roofs import Roofline
    from gpuperf_widgets.panels.sol import SpeedOfLight
    from gpuperf_widgets.panels.spread import Instances
    from gpuperf_widgets.panels.stalls import WarpStalls
    from gpuperf_widgets.panels.tracks import Timeline
    from gpuperf_widgets.readers.dispatch import open_profile
    from gpuperf_widgets.readers.ncu_printed import from_text

__version__ = "0.1.0"

__all__ = [
    "Compare",
    "Instances",
    "L1texPaths",
    "MissingMetric",
    "Occupancy",
    "ProfileError",
    "ProfileWarning",
    "Rollup",
    "Roofline",
    "SpeedOfLight",
    "Timeline",
    "WarpStalls",
    "compare",
    "counters",
    "diagnose",
    "example",
    "explain",
    "explore",
    "from_counters",
    "from_text",
    "l1tex_paths",
    "list_examples",
    "metric",
    "ncu_command",
    "occupancy",
    "open_profile",
    "report",
    "rollup",
    "roofline",
    "save",
    "speed_of_light",
    "timeline",
    "warp_stalls",
]

# Each name loads with its module when first used, so Bokeh loads only for a panel.
_HOMES = {
    "Compare": "panels.comparison",
    "Instances": "panels.spread",
    "L1texPaths": "panels.l1tex",
    "Occupancy": "panels.residency",
    "Rollup": "panels.operators",
    "Roofline": "panels.roofs",
    "SpeedOfLight": "panels.sol",
    "Timeline": "panels.tracks",
    "WarpStalls": "panels.stalls",
    "compare": "analysis.comparison",
    "counters": "metrics.lookup",
    "diagnose": "analysis.findings",
    "example": "examples.catalog",
    "explain": "aggregation.explanation",
    "explore": "panels.explorer",
    "from_counters": "metrics.counts",
    "from_text": "readers.ncu_printed",
    "l1tex_paths": "analysis.l1tex",
    "list_examples": "examples.catalog",
    "metric": "metrics.lookup",
    "ncu_command": "metrics.collect",
    "occupancy": "analysis.residency",
    "open_profile": "readers.dispatch",
    "report": "export.page",
    "rollup": "aggregation.rolling",
    "roofline": "analysis.roofs",
    "save": "export.store",
    "speed_of_light": "analysis.sol",
    "timeline": "analysis.alignment",
    "warp_stalls": "analysis.stalls",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
