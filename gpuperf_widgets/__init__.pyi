# The public names, and the module that holds each. `__all__` is made from this list.

from .aggregation.explain import explain as explain
from .aggregation.join import join as join
from .aggregation.rollup import rollup as rollup
from .analysis.compare import compare as compare
from .analysis.findings import diagnose as diagnose
from .analysis.hotspots import hotspots as hotspots
from .analysis.instruction_mix import instruction_mix as instruction_mix
from .analysis.l1tex_paths import l1tex_paths as l1tex_paths
from .analysis.memory_traffic import memory_traffic as memory_traffic
from .analysis.occupancy import occupancy as occupancy
from .analysis.roofline import roofline as roofline
from .analysis.speed_of_light import speed_of_light as speed_of_light
from .analysis.time_breakdown import time_breakdown as time_breakdown
from .analysis.timeline import timeline as timeline
from .analysis.warp_stalls import warp_stalls as warp_stalls
from .errors import MissingMetric as MissingMetric
from .errors import ProfileError as ProfileError
from .errors import ProfileWarning as ProfileWarning
from .examples.catalog import example as example
from .examples.catalog import list_examples as list_examples
from .export.report import report as report
from .metrics.counters import counters as counters
from .metrics.counts.from_counters import from_counters as from_counters
from .metrics.metric import metric as metric
from .metrics.ncu_command import ncu_command as ncu_command
from .panels.compare import Compare as Compare
from .panels.explore import explore as explore
from .panels.hotspots import Hotspots as Hotspots
from .panels.instances import Instances as Instances
from .panels.instruction_mix import InstructionMix as InstructionMix
from .panels.l1tex_paths import L1texPaths as L1texPaths
from .panels.memory_traffic import MemoryTraffic as MemoryTraffic
from .panels.occupancy import Occupancy as Occupancy
from .panels.rollup import Rollup as Rollup
from .panels.roofline import Roofline as Roofline
from .panels.speed_of_light import SpeedOfLight as SpeedOfLight
from .panels.time_breakdown import TimeBreakdown as TimeBreakdown
from .panels.timeline import Timeline as Timeline
from .panels.warp_stalls import WarpStalls as WarpStalls
from .plots.summary import summary as summary
from .readers.ncu_printed import from_text as from_text
from .readers.open_profile import open_profile as open_profile
from .readers.saved.save import save as save
from .recording.record import record as record

__version__: str
