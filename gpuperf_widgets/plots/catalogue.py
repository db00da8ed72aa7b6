"""The topics that `explore` and the report offer, in the order of their tabs."""

from gpuperf_widgets.analysis.instances import spread_counters
from gpuperf_widgets.analysis.instruction_mix import has_mix
from gpuperf_widgets.analysis.l1tex_paths import stage_throughputs
from gpuperf_widgets.analysis.memory_traffic import has_traffic
from gpuperf_widgets.analysis.occupancy import Residency
from gpuperf_widgets.analysis.overview import has_counters
from gpuperf_widgets.analysis.results import if_recorded
from gpuperf_widgets.analysis.roofline import counts_operations
from gpuperf_widgets.analysis.speed_of_light import has_throughputs
from gpuperf_widgets.analysis.summary.flat import USUAL_METRICS
from gpuperf_widgets.analysis.time_breakdown.gpus import is_whole_trace
from gpuperf_widgets.analysis.timeline import has_samples
from gpuperf_widgets.analysis.warp_stalls import stall_shares
from gpuperf_widgets.metrics.code import BY_ADDRESS, has_counts
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.plots.compare import CompareState, compare_view
from gpuperf_widgets.plots.hotspots import HotspotsState, hotspots_view
from gpuperf_widgets.plots.instances import InstancesState, instances_view
from gpuperf_widgets.plots.instruction_mix import InstructionMixState, instruction_mix_view
from gpuperf_widgets.plots.kit.topic import Topic
from gpuperf_widgets.plots.l1tex_paths import L1texPathsState, l1tex_paths_view
from gpuperf_widgets.plots.memory_traffic import MemoryTrafficState, memory_traffic_view
from gpuperf_widgets.plots.metrics import MetricsState, metrics_view
from gpuperf_widgets.plots.occupancy import OccupancyState, occupancy_view
from gpuperf_widgets.plots.rollup import RollupState, rollup_view
from gpuperf_widgets.plots.roofline import RooflineState, roofline_view
from gpuperf_widgets.plots.speed_of_light import SpeedOfLightState, speed_of_light_view
from gpuperf_widgets.plots.time_breakdown.view import TimeBreakdownState, time_breakdown_view
from gpuperf_widgets.plots.timeline import TimelineState, timeline_view
from gpuperf_widgets.plots.warp_stalls import WarpStallsState, warp_stalls_view


def _never(table: Table) -> bool:
    return False


_TOPICS = (
    Topic(
        "speed_of_light",
        "Speed of light",
        speed_of_light_view,
        SpeedOfLightState,
        can_lead=has_throughputs,
        has_findings=True,
    ),
    Topic(
        "warp_stalls",
        "Warp stalls",
        warp_stalls_view,
        WarpStallsState,
        has_findings=True,
        can_lead=lambda table: if_recorded(stall_shares, table) is not None,
    ),
    Topic(
        "hotspots",
        "Hotspots",
        hotspots_view,
        HotspotsState,
        has_data=lambda table: has_counts(table.ds, BY_ADDRESS),
        max_rows=1000,
    ),
    Topic(
        "l1tex_paths",
        "L1TEX",
        l1tex_paths_view,
        L1texPathsState,
        max_rows=1,
        has_findings=True,
        can_lead=lambda table: if_recorded(stage_throughputs, table) is not None,
    ),
    Topic(
        "memory_traffic",
        "Memory",
        memory_traffic_view,
        MemoryTrafficState,
        has_data=has_traffic,
        max_rows=1,
    ),
    Topic(
        "instruction_mix",
        "Instructions",
        instruction_mix_view,
        InstructionMixState,
        has_data=has_mix,
    ),
    Topic(
        "occupancy",
        "Occupancy",
        occupancy_view,
        OccupancyState,
        has_data=lambda table: not Residency(table).empty,
        has_findings=True,
    ),
    Topic(
        "roofline",
        "Roofline",
        roofline_view,
        RooflineState,
        has_data=counts_operations,
        can_lead=lambda table: not table.cycles.duration.empty,
        shows_all=True,
    ),
    Topic(
        "timeline",
        "Timeline",
        timeline_view,
        TimelineState,
        has_data=lambda table: has_samples(table.ds),
        max_rows=1,
        wants_launches=True,
    ),
    Topic(
        "instances",
        "Instances",
        instances_view,
        InstancesState,
        has_data=lambda table: bool(spread_counters(table)),
        max_rows=1,
        wants_launches=True,
    ),
    Topic(
        "rollup",
        "Rollup",
        rollup_view,
        RollupState,
        max_rows=1,
        wants_launches=True,
        wants_grouping=True,
        can_lead=has_counters,
        shows_all=True,
    ),
    Topic(
        "compare",
        "Compare",
        compare_view,
        CompareState,
        min_rows=2,
        max_rows=2,
        can_lead=_never,
        in_report=False,
    ),
    Topic(
        "time_breakdown",
        "Time breakdown",
        time_breakdown_view,
        TimeBreakdownState,
        has_data=lambda table: is_whole_trace(table.ds),
        shows_all=True,
        ignores_rows=True,
    ),
    # Thousands of lines for each row would swell the report, where nothing could search them.
    Topic("metrics", "Metrics", metrics_view, MetricsState, can_lead=_never, in_report=False),
)
TOPICS = {topic.name: topic for topic in _TOPICS}


def topics_for(table: Table) -> list[Topic]:
    """List the topics that a profile has enough rows and data for.

    A trace without counters opens on its breakdown, which is the one that says most about it.
    So does one that was joined to counters with no unit's throughput among them. Any other
    profile opens on the first topic that has figures, or else on the one that says what to collect.
    """
    topics = [topic for topic in _TOPICS if table.size >= topic.min_rows and topic.has_data(table)]
    is_thinly_joined = table.pace.applies and all(table[key].empty for key in USUAL_METRICS)
    is_mostly_times = is_thinly_joined or not has_counters(table)
    lead = TOPICS["time_breakdown"]
    if not (is_mostly_times and lead in topics):
        leads = (topic for topic in topics if table.failed.all() or topic.can_lead(table))
        lead = next(leads, topics[0])
    return sorted(topics, key=lambda topic: topic is not lead)
