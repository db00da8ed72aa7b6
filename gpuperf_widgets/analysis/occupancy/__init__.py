"""`occupancy`: how many warps an SM holds, and what keeps more from launching."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.occupancy.capacity import Launch
from gpuperf_widgets.analysis.occupancy.slots import QUEUES, UNKNOWN, Slots
from gpuperf_widgets.analysis.results import PERCENT, Texts, result, side_by_side
from gpuperf_widgets.metrics.catalog.parts import ROUNDING
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import lacking
from gpuperf_widgets.metrics.table.column import Column, ratio
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import APPROXIMATE, Floats, Mask, objects

THEORETICAL = "sm__maximum_warps_per_active_cycle_pct"
WAVES = "launch__waves_per_multiprocessor"

#: The metric with each resource's limit, in blocks per SM. Where limits are equal, the first is
#: named as the limiter. Using less of a later resource would gain nothing, and the driver sizes
#: shared memory to fit the other limits.
LIMITS = {
    "warps": "launch__occupancy_limit_warps",
    "blocks": "launch__occupancy_limit_blocks",
    "registers": "launch__occupancy_limit_registers",
    "barriers": "launch__occupancy_limit_barriers",
    "shared_memory": "launch__occupancy_limit_shared_mem",
}
RESOURCE_LABELS = {
    "warps": "warp slots",
    "blocks": "block (CTA) slots",
    "registers": "registers",
    "barriers": "barriers",
    "shared_memory": "shared memory",
    "clusters": "cluster placement",
    "attributes": "attribute space",
    "pixel_order": "pixel warps that finish out of order",
    "blocks_or_shared_memory": "block (CTA) slots or shared memory",
}
#: Clusters leave a few SMs unused on any chip. They are named as the limiter only where they
#: admit less than this fraction of the blocks that the other resources do.
CLUSTER_LOSS = 0.85
#: A trace's sampling interval at the default 10 kHz, in ns.
ONE_SAMPLE = 100_000.0


def tightest(limits: dict[str, Floats]) -> tuple[Floats, Texts]:
    """Return the least of the known limits, and its resource."""
    stacked = np.stack([limits[resource] for resource in LIMITS])
    least = np.fmin.reduce(stacked)
    return least, objects(LIMITS)[np.argmax(stacked == least, axis=0)]


def all_limits_known(limits: dict[str, Floats]) -> Mask:
    """Mark the rows that have every limit but that of barriers, which older chips lack."""
    needed = [limits[resource] for resource in LIMITS if resource != "barriers"]
    return np.asarray(np.isfinite(needed).all(axis=0))


def binding(limiter: Texts, roomy: dict[str, Floats], blocks: Floats, shared: Floats) -> Mask:
    """Mark, over `(row, resource)`, the limiter and what admits no more blocks than it does.

    `roomy` has the limits with the largest carve-out. A resource that a block does not use is
    given the limit of the block slots, which is no tie.
    """
    ties = {name: (roomy[name] == blocks) & np.isin(limiter, list(LIMITS)) for name in LIMITS}
    ties["shared_memory"] &= shared > 0
    del ties["barriers"]
    return np.stack([(limiter == name) | ties.get(name, False) for name in roomy], axis=-1)


def binding_words(limiter: str, resources: Texts) -> str:
    """Name the limiter and then the other binding `resources`, to follow "by"."""
    return " and by ".join(RESOURCE_LABELS[name] for name in dict.fromkeys([limiter, *resources]))


class Residency:
    """The occupancy figures of a profile's rows. Nothing here raises for a missing metric."""

    def __init__(self, table: Table) -> None:
        self.table = table
        #: Launches in a green context, which may use only some of the GPU's SMs.
        self.confined: Mask = table.literal("launch__uses_green_context").value > 0
        own_sms, all_sms = table.literal("launch__sm_count"), table.cycles.instances("sm")
        self.launch = Launch.of(table, np.where(self.confined, own_sms.value, all_sms.value))
        self.slots = Slots(table, self.launch.sm["shared"])

    @cached_property
    def limits(self) -> dict[str, Floats]:
        """Blocks per SM by each resource: as recorded, else calculated."""
        calculated = self.launch.block_limits()
        found = {
            resource: self.table.literal(name).or_else(Column.of(calculated[resource])).value
            for resource, name in LIMITS.items()
        }
        return {**found, "clusters": ratio(self._blocks_in_clusters, self.launch.sm_count)}

    @cached_property
    def _blocks_in_clusters(self) -> Floats:
        """The blocks of as many clusters as fit the GPU at once. NaN without clusters."""
        clusters = self.table.literal("launch__cluster_max_active").value
        blocks = clusters * self.table.literal("launch__cluster_size").value
        return np.where(blocks > 0, blocks, np.nan)

    @cached_property
    def placed(self) -> Floats:
        """The share of the SMs' room for blocks that clusters can take. 1 without clusters."""
        return np.fmin(ratio(self.limits["clusters"], self.blocks), 1)

    @cached_property
    def blocks(self) -> Floats:
        """Blocks per SM, which is the tightest limit.

        Where a limit is missing, the tightest of the others is trusted only if it gives the
        theoretical occupancy that was recorded.
        """
        least, _ = tightest(self.limits)
        gap = np.abs(self.launch.percent(least) - self.table.literal(THEORETICAL).value)
        return np.where(all_limits_known(self.limits) | (gap < ROUNDING), least, np.nan)

    @cached_property
    def achieved(self) -> Column:
        counted = self.table["occupancy"]
        if self.table.complete(counted):
            return counted
        return counted.or_else(self.slots.achieved.where(~self.blurred))

    @cached_property
    def blurred(self) -> Mask:
        """Traced launches shorter than a sample, whose figures are also their neighbours'."""
        short = self.table.cycles.duration.value < ONE_SAMPLE
        found: Mask = short & (self.table.ds["kind"].values == "kernel") & self.traced
        return found

    @cached_property
    def theoretical(self) -> Column:
        calculated = Column.of(self.launch.percent(self.blocks), THEORETICAL)
        return self.table.literal(THEORETICAL).or_else(self._calculated(calculated))

    @cached_property
    def waves(self) -> Column:
        of_clusters = ratio(self.launch.grid, self._blocks_in_clusters)
        calculated = Column.of(np.fmax(self.launch.waves(self.blocks), of_clusters), WAVES)
        return self.table.literal(WAVES).or_else(self._calculated(calculated))

    def _calculated(self, column: Column) -> Column:
        """Mark a figure as approximate where it assumes that the driver's carve-out was enough."""
        limit_recorded = self.table.literal(LIMITS["shared_memory"]).known
        assumed = (self.launch.shared > 0) & np.isnan(self.launch.carveout) & ~limit_recorded
        return column.overlaid(column.marked(APPROXIMATE), assumed)

    @cached_property
    def limiter(self) -> tuple[Texts, Texts]:
        """The resource that runs out first, and how that is known."""
        resource = np.full(self.table.size, UNKNOWN, object)
        basis = np.full(self.table.size, "", object)
        if self.traced:
            graphics = self.slots.mostly_graphics
            for queue, rows in (("3d", graphics), ("compute", ~graphics)):
                verdict = self.slots.verdict(queue)
                resource[rows], basis[rows] = verdict.resource[rows], verdict.basis[rows]
        _, scarcest = tightest(self.limits)
        scarcest[self.limits["clusters"] < CLUSTER_LOSS * self.blocks] = "clusters"
        has_limits = np.isfinite(self.blocks)
        resource[has_limits], basis[has_limits] = scarcest[has_limits], "calculated"
        basis[has_limits & self.table.literal(LIMITS["warps"]).known] = "recorded"
        # A group whose launches differ has no limits, but each was full if their mean is.
        full = ~has_limits & (self.theoretical.value > 100 - ROUNDING)
        resource[full], basis[full] = "warps", "deduced"
        return resource, basis

    @cached_property
    def traced(self) -> bool:
        """Whether the profile has a trace's slot or launch-stall counters."""
        if not any(counter.startswith("tpc__") for counter in self.table.families):
            return False
        columns = [*self.slots.held.values(), *self.slots.stalls.values()]
        return not all(column.empty for column in columns)

    @cached_property
    def roomy_limits(self) -> dict[str, Floats]:
        """The limits as they would be with the largest shared-memory carve-out."""
        roomy = self.launch.with_all_shared_memory().block_limits()["shared_memory"]
        return {**self.limits, "shared_memory": np.fmax(roomy, self.limits["shared_memory"])}

    @cached_property
    def binding(self) -> Mask:
        """Over `(row, resource)`, the resources that must all give way to admit another block."""
        return binding(self.limiter[0], self.roomy_limits, self.blocks, self.launch.shared)

    @cached_property
    def carveout_binds(self) -> Mask:
        """Rows where a larger shared-memory carve-out alone would admit more blocks."""
        found: Mask = tightest(self.roomy_limits)[0] > self.blocks
        return found

    @property
    def empty(self) -> bool:
        """Whether there is nothing to say about occupancy."""
        recorded = [self.table.literal(name) for name in (WAVES, *LIMITS.values())]
        columns = [self.theoretical, self.achieved, self.waves, *recorded]
        return not self.traced and all(column.empty for column in columns)

    def dataset(self) -> xr.Dataset:
        """Return the public result, or raise `MissingMetric` if it would be empty."""
        if self.empty:
            raise lacking(self.table, "occupancy metrics", "occupancy")
        limiter, basis = self.limiter
        limits = np.stack(list(self.limits.values()), axis=-1)
        variables = {
            "achieved": ("kernel", self.achieved.value.copy(), PERCENT),
            "theoretical": ("kernel", self.theoretical.value.copy(), PERCENT),
            "waves": ("kernel", self.waves.value.copy()),
            "tail": ("kernel", empty_in_last_wave(self.waves.value), PERCENT),
            "limiter": ("kernel", limiter.copy()),
            "basis": ("kernel", basis.copy()),
            "block_limit": (("kernel", "resource"), limits, {"units": "block"}),
            "binding": (("kernel", "resource"), self.binding.copy()),
        }
        coords = {
            **marks(self.achieved),
            "theoretical_quality": marks(self.theoretical)["quality"],
            "resource": objects(self.limits),
        }
        found = result(self.table, variables, coords)
        return found.merge(self._trace_figures()) if self.traced else found

    def _trace_figures(self) -> xr.Dataset:
        """Return the variables that only a trace has."""
        slots, size = self.slots, self.table.size
        reasons = list(dict.fromkeys(resource for _, resource in slots.stalls))
        stalls = np.full((size, len(QUEUES), len(reasons)), np.nan)
        for (queue, resource), column in slots.stalls.items():
            stalls[:, list(QUEUES).index(queue), reasons.index(resource)] = column.value
        unknown = np.full(size, np.nan)
        in_use = [slots.in_use.get(resource, unknown) for resource in self.limits]
        limiters, bases = zip(*map(slots.verdict, QUEUES), strict=True)
        variables = {
            "slots": (("kernel", "use"), side_by_side([*slots.held.values()], size), PERCENT),
            "launch_stalls": (("kernel", "queue", "reason"), stalls, PERCENT),
            "in_use": (("kernel", "resource"), np.stack(in_use, axis=1), PERCENT),
            "queue_limiter": (("kernel", "queue"), np.stack(limiters, axis=1)),
            "queue_basis": (("kernel", "queue"), np.stack(bases, axis=1)),
        }
        coords = {"use": objects(slots.held), "queue": objects(QUEUES), "reason": objects(reasons)}
        return xr.Dataset(variables, coords)


def empty_in_last_wave(waves: Floats) -> Floats:
    """Return the share of the last wave that has no blocks, in %."""
    return 100 * np.maximum(np.ceil(waves - 1e-9) - waves, 0)


def occupancy(ds: xr.Dataset) -> xr.Dataset:
    """Return how full each kernel keeps the SMs, and which resource runs out first.

    Parameters
    ----------
    ds
        A profile or a rollup.

    Returns
    -------
    xarray.Dataset
        - `achieved` and `theoretical`, over `kernel`, in % of an active SM's warp slots.
        - `waves`, and `tail`, the empty share of the last wave in %.
        - `limiter`, a resource or ``"unknown"``, and `basis`, which says if that was
          ``"recorded"``, ``"calculated"`` or ``"deduced"``.
        - `block_limit(kernel, resource)`, how many blocks each resource admits per SM.
        - `binding(kernel, resource)`, which marks the limiter and any resource that ties with it.

        A trace adds `slots(kernel, use)`, `in_use(kernel, resource)`,
        `launch_stalls(kernel, queue, reason)`, and `queue_limiter` and `queue_basis` over
        `(kernel, queue)`, for compute and 3D work.

    Raises
    ------
    MissingMetric
        If the profile has neither occupancy metrics nor the launch attributes that give them.

    Notes
    -----
    Recorded limits are taken as they are. Missing ones, as in every Nsight Systems export, are
    calculated from the launch attributes and the compute capability (6.0 to 12.1, or what a report
    says of its own device). Of equal limits, the first in this list is named:

    - ``warps``: the SM's warp slots, divided by the block's warps.
    - ``blocks``: the SM's block slots.
    - ``registers``: a warp's registers round up to 256, and must lie in one sub-partition.
    - ``barriers``: from Hopper on, the SM's barriers divided by the block's.
    - ``shared_memory``: the configured size, divided by the block's static, dynamic and driver
      bytes, which round up to 128 (256 before Ampere). If that size was not recorded, the largest
      is assumed and `theoretical` is approximate. Nsight Compute up to 2021 also divides the
      largest, so its recorded limit can be higher than a newer release's.
    - ``clusters``: the blocks of the clusters that fit the GPU. This is the limiter when it is
      below 0.85 of the others, and it is not part of `theoretical`.

    In a green context only its own SMs count, and `waves` is NaN if their number is unknown. For an
    operator, occupancy is weighted by active cycles, and limits and waves are kept only where all
    its launches agree.

    In a trace, `achieved` is NaN for a launch under 100 µs, which shares its sample with others.
    The reason that warps cannot launch is the largest recorded launch stall, from 5 %. Most metric
    sets record none, and the reason is then deduced from whichever resource is 80 % full. If none
    is, it is one that was not counted: block slots or shared memory for compute, and attributes for
    3D work. A deduced reason is no proof, because slots also stay free when there is too little
    work.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> found = gw.occupancy(gw.example("lavamd")).isel(kernel=0)
    >>> found["limiter"].item(), round(found["theoretical"].item(), 2)
    ('registers', 83.33)
    """
    return Residency(Table(ds)).dataset()
