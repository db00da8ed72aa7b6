"""DRAM's bandwidth, for a profile that has its bytes but not its throughput."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpuperf_widgets.metrics.table.column import Column

if TYPE_CHECKING:
    from gpuperf_widgets.metrics.table.table import Table

_BUS_WIDTH = "device__attribute_global_memory_bus_width"
_RATED_CLOCK_KHZ = "device__attribute_memory_clock_rate"
# Each wire moves two bits in a cycle of the DRAM clock that ncu reports, so four move a byte.
_WIRES_PER_BYTE = 4


def bus_bandwidth(table: Table) -> Column:
    """Estimate the most bytes per second from the bus: at the measured clock, else the rated.

    If memory ran below its rated clock, a percentage of that peak reads low.
    """
    clock = table.cycles.clock("dram").or_else(table.literal(_RATED_CLOCK_KHZ).constant() * 1e3)
    return (table.literal(_BUS_WIDTH).constant() / _WIRES_PER_BYTE * clock).estimate()


def share_of_peak(table: Table, rate: Column) -> Column:
    """Return a rate, in bytes per second, as a percentage of DRAM's bandwidth."""

    def bandwidths() -> Iterator[Column]:
        yield table.resolve("dram__bytes.sum.peak_sustained_elapsed.per_second")
        yield bus_bandwidth(table)

    if rate.empty:
        return rate
    # The throughput is the busiest of several parts. The bytes come close to it, but are not one.
    return (rate * 100 / table.first(bandwidths())).estimate().where(~table.mixed)
