"""The panels that `explore` and `report` offer, in order."""

from gpuperf_widgets.panels.base import Panel
from gpuperf_widgets.panels.l1tex import L1texPaths
from gpuperf_widgets.panels.operators import Rollup
from gpuperf_widgets.panels.sol import SpeedOfLight
from gpuperf_widgets.panels.stalls import WarpStalls

PANELS: tuple[type[Panel], ...] = (SpeedOfLight, WarpStalls, L1texPaths, Rollup)
