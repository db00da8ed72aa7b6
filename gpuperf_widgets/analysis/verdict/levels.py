"""Which levels of memory, and which other units outside the SM, are at a limit."""

from __future__ import annotations

import numpy as np

from gpuperf_widgets.analysis.results import largest
from gpuperf_widgets.analysis.thresholds import LIMIT, nearly
from gpuperf_widgets.analysis.verdict.figure import Figure
from gpuperf_widgets.analysis.verdict.limit import Limit
from gpuperf_widgets.analysis.verdict.loads import Loads
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.gpus import BY_CC
from gpuperf_widgets.metrics.catalog.names import parse
from gpuperf_widgets.metrics.catalog.parts import LIST_SHORTFALL, known_parts
from gpuperf_widgets.metrics.catalog.totals import SECTOR_BYTES
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.schema import LOWER_BOUND, Mask

#: The memory that an integrated GPU shares with the CPU. No throughput covers it.
SYSTEM_MEMORY = "System memory"
_SYSTEM_FILLS = "lts__d_sectors_fill_sysmem.sum.per_second"

#: The units that only traces record, each with the code of its finding.
TRACED_UNITS = {
    "PCIe": "pcie_bound",
    "RT core": "rt_core_bound",
    **dict.fromkeys(("PD", "VAF", "PES+VPC"), "world_pipe_bound"),
    **dict.fromkeys(("RASTER", "PROP", "ZROP", "CROP", "ROP"), "screen_pipe_bound"),
}


def _figure(loads: Loads, unit: str, key: str) -> Figure:
    """Return a level's throughput. Where only parts were recorded, it is at least the busiest."""
    own, table = loads.contender(unit), loads.table
    lacking = ~loads.unit(unit).known
    if not lacking.any():
        return own
    recorded = [name for name in known_parts(KEYS[key][0]) if parse(name).counter in table.families]
    least = largest([table.nothing, *map(table.resolve, recorded)]).marked(LOWER_BOUND)
    return own.or_else(Figure(f"the busiest recorded part of {unit}", least).where(lacking))


def _disputed(loads: Loads, unit: str) -> Mask:
    """Mark the rows in which a level reads well above both its recorded parts and Memory.

    A throughput can have parts that no section records. Which figure to believe is then open.
    Nsight Compute's own rule goes by Memory there.
    """
    weighted = loads.throughputs.time_weighted
    own, memory = weighted[unit].value, weighted["Memory"].value
    part = loads.top_part(unit)
    support = np.where(part.known, part.value, memory)
    found: Mask = (own > memory + LIST_SHORTFALL) & (support < nearly(own))
    return found


def _l1tex(loads: Loads, loads_and_stores: Mask) -> Limit:
    # In a details page, an SM figure equal to Memory's is the only trace of the LSUIN stage.
    by_instructions = loads.contender("SM").where(loads_and_stores)
    figure = loads.contender("L1TEX").or_else(by_instructions)
    figure = figure.or_else(_figure(loads, "L1TEX", "l1tex"))
    load = loads.while_active(figure)
    rows = (load >= LIMIT) & loads.leads(figure)
    return Limit("l1tex_bound", "L1TEX", rows, figure, load, disputed=_disputed(loads, "L1TEX"))


def _shared_level(loads: Loads, code: str, unit: str, figure: Figure) -> Limit:
    """Judge a level that all SMs share. It can be full while some of them are idle."""
    load = loads.while_running(figure)
    rows = (load >= LIMIT) & loads.leads(figure)
    return Limit(code, unit, rows, figure, load, disputed=unit == "L2" and _disputed(loads, unit))


def system_reads(loads: Loads) -> Figure:
    """Return the bytes per second that an integrated GPU reads from the memory that it shares."""
    if not loads.is_integrated.any():
        return loads.nothing
    rate = loads.table.pace.as_profiled(loads.table.resolve(_SYSTEM_FILLS)) * SECTOR_BYTES
    return Figure(f"{SECTOR_BYTES} × {_SYSTEM_FILLS}", rate, "byte/s").where(loads.is_integrated)


def system_share(loads: Loads) -> Figure:
    """Return those reads as a share of that memory's rated bandwidth, where it is known."""
    reads, ccs = system_reads(loads), loads.coordinate("cc")
    rated = np.full(loads.size, np.nan)
    for cc in set(ccs[reads.known]):
        rated[ccs == cc] = BY_CC[cc].system_bandwidth
    share = (reads.column / Column.of(rated) * 100).estimate()
    return Figure("reads from system memory, of its rated bandwidth", share)


def _system_memory(loads: Loads) -> Limit:
    figure = system_share(loads)
    rows = (figure.value >= LIMIT) & loads.leads(figure)
    return Limit("system_memory_bound", SYSTEM_MEMORY, rows, figure, figure.value, deduced=True)


def _traced(loads: Loads, unit: str) -> Limit:
    figure = loads.contender(unit)
    rows = (figure.value >= LIMIT) & loads.leads(figure)
    # A kernel does not wait for the copies that happen to run beside it.
    rows &= loads.table.is_span | (unit != "PCIe")
    return Limit(TRACED_UNITS[unit], unit, rows, figure, figure.value)


def limits(loads: Loads, loads_and_stores: Mask) -> list[Limit]:
    """Return the limits outside the SM's pipes."""
    dram = _shared_level(loads, "dram_bound", "DRAM", _figure(loads, "DRAM", "dram"))
    l2 = _shared_level(loads, "l2_bound", "L2", _figure(loads, "L2", "l2"))
    # Everything that DRAM moves passes through L2, which is then busy but not the cause.
    l2 = l2.where(~(dram.figure.value >= l2.figure.value))
    levels = [dram, l2, _l1tex(loads, loads_and_stores)]
    some_level = _shared_level(loads, "memory_bound", "Memory", loads.contender("Memory"))
    return [
        _system_memory(loads),
        *levels,
        some_level.where(~np.any([level.rows for level in levels], axis=0)),
        *(_traced(loads, unit) for unit in loads.units if unit in TRACED_UNITS),
    ]
