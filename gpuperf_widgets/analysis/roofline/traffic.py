"""Bytes moved at each level of memory, and the most that each could have moved."""

from typing import NamedTuple

import numpy as np

from gpuperf_widgets.metrics.catalog.names import pct
from gpuperf_widgets.metrics.catalog.totals import SECTOR_BYTES
from gpuperf_widgets.metrics.flops.scalar import as_roof, peak_rate, sm_clock
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.dram import bus_bandwidth
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.metrics.table.table import Table


class Gauge(NamedTuple):
    """A counter of traffic, its bytes per count, and Nsight Compute's name for their product."""

    counter: str
    size: int
    derived: str = ""


class Traffic(NamedTuple):
    """One level's bytes: in all, per second, and per second at best."""

    amount: Column
    rate: Column
    peak: Column


_WRITEBACK = Gauge(
    "l1tex__lsu_writeback_active_mem_lg", 128, "derived__l1tex__lsu_writeback_bytes_mem_lg"
)
_DRAM = Gauge("dram__bytes", 1)

#: The first gauge of a level is the one in Nsight Compute's own chart.
LEVELS = {
    "DRAM": (_DRAM,),
    "L2": (
        Gauge("lts__lts2xbar_cycles_active", SECTOR_BYTES, "derived__lts__lts2xbar_bytes"),
        Gauge("lts__t_sectors", SECTOR_BYTES),
        Gauge("lts__t_bytes", 1),
    ),
    "L1": (_WRITEBACK, Gauge("l1tex__t_bytes", 1)),
}
# Text rounds a percentage to 0.01, so a roof worked back from a smaller one is off by over 1 %.
_LEAST_PERCENTAGE = 0.5


@once_per_table
def level_traffic(table: Table, level: str) -> Traffic:
    """Measure a level, taking each row's traffic and roof from one and the same gauge."""
    found = Traffic(table.nothing, table.nothing, table.nothing)
    best_rank = np.zeros(table.size, int)
    for gauge in LEVELS[level]:
        measured = _measured(table, gauge)
        # A gauge with both traffic and a roof is best, then one with traffic, then one with a roof.
        has_traffic = measured.rate.known | measured.amount.known
        rank = 2 * has_traffic + measured.peak.known
        better = rank > best_rank
        found = Traffic(
            found.amount.overlaid(measured.amount, better),
            found.rate.overlaid(measured.rate, better),
            found.peak.overlaid(measured.peak, better),
        )
        best_rank = np.maximum(best_rank, rank)
    return found


def _measured(table: Table, gauge: Gauge) -> Traffic:
    counter, size, derived = gauge
    rate = table[f"{counter}.sum.per_second"] * size
    rate = rate.or_else(table.recorded(f"{derived}.sum.per_second"))
    roof = _roof(table, gauge, table.pace.as_profiled(rate))
    return Traffic(table[f"{counter}.sum"] * size, rate, roof)


def _roof(table: Table, gauge: Gauge, rate: Column) -> Column:
    """Return the most bytes per second: as recorded, or else from the best estimate."""
    counter, size, derived = gauge
    clock = table.cycles.clock(counter.partition("__")[0])
    if gauge is _WRITEBACK:
        clock = clock.or_else(sm_clock(table))
    share = table["dram"] if gauge is _DRAM else table[pct(counter)]
    routes = [
        peak_rate(table, counter, clock) * size,
        table.recorded(f"{derived}.sum.peak_sustained").constant() * clock,
    ]
    if gauge is _DRAM:
        routes.append(bus_bandwidth(table))
    elif gauge is _WRITEBACK:
        routes.append((table.cycles.instances("sm") * clock * size).where(rate.known).estimate())
    routes.append((rate / share * 100).where(share.value >= _LEAST_PERCENTAGE).estimate())
    return table.first(as_roof(table, route) for route in routes)
