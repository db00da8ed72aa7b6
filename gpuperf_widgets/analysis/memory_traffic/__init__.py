"""Memory traffic: the bytes on each link from the SM outwards, and the requests behind them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gpuperf_widgets.analysis.l1tex_paths import hit_rate_of
from gpuperf_widgets.analysis.memory_traffic import links
from gpuperf_widgets.analysis.memory_traffic.gauges import (
    PER_SECOND,
    SHARE,
    SUM,
    all_copies,
    read,
    without_copies,
)
from gpuperf_widgets.analysis.memory_traffic.links import LINKS, PATHS, Gauge, Link
from gpuperf_widgets.analysis.results import PERCENT, result, side_by_side
from gpuperf_widgets.analysis.verdict.levels import system_share
from gpuperf_widgets.analysis.verdict.loads import Loads
from gpuperf_widgets.metrics.catalog.aliases import KEYS, counter_aliases
from gpuperf_widgets.metrics.catalog.names import parse, pct
from gpuperf_widgets.metrics.metric import marks
from gpuperf_widgets.metrics.ncu_command import lacking
from gpuperf_widgets.metrics.table.column import Column
from gpuperf_widgets.metrics.table.cycles import NS_PER_SECOND
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import LOWER_BOUND, Floats, Mask, objects

CACHES = {links.L1TEX: KEYS["l1_hit_rate"][0], links.L2: KEYS["l2_hit_rate"][0]}
SPACES = ("global", "local", "texture", "surface", "shared")
DIRECTIONS = ("load", "store", "atomic", "reduction")

_BY_LINK, _BY_CACHE, _BY_UNIT = ("kernel", "link"), ("kernel", "cache"), ("kernel", "unit")
_BY_ACCESS = ("kernel", "space", "direction")
_OF_ACCESSES = (
    *("requests", "sectors", "sectors_per_request", "access_hit_rate"),
    *("wavefronts", "wavefronts_per_request"),
)
_BYTES, _RATE = {"units": "byte"}, {"units": "byte/s"}
_DRAM_BYTES = "dram__bytes"


class _Traffic(NamedTuple):
    amount: Column
    rate: Column
    share: Column


def memory_traffic(ds: xr.Dataset) -> xr.Dataset:
    """Return what each kernel or operator moved between the levels of memory.

    What was not recorded is NaN. An operator's bytes add up, and its hit rates are weighted by
    each launch's lookups.

    Parameters
    ----------
    ds
        A profile or a rollup.

    Returns
    -------
    xarray.Dataset
        - ``bytes(kernel, link)``, ``throughput`` in bytes per second, and ``pct_of_peak`` where the
          link has a peak. A link is one direction, such as ``dram_to_l2`` or ``sm_to_shared``.
          `quality` marks estimates and bounds.
        - ``dram_bytes(kernel)`` and ``dram_throughput``: both directions together, which is all
          that some profiles have.
        - ``hit_rate(kernel, cache)``, and ``busy(kernel, unit)`` in % of peak.
        - ``requests``, ``sectors``, ``sectors_per_request`` and ``access_hit_rate`` over
          ``(kernel, space, direction)``. Shared memory has ``wavefronts`` and
          ``wavefronts_per_request`` in place of sectors.
        - ``unified(kernel)``: whether the GPU shares the CPU's memory, and so has no DRAM links.
        - ``tensor_reads_shared(kernel)``: whether the tensor cores read shared memory directly.
          No link includes those reads.

    Raises
    ------
    MissingMetric
        If there are no bytes, requests or hit rates at all.

    Notes
    -----
    When each thread of a warp reads 4 neighbouring bytes, a request takes 4 sectors of global
    memory or 1 wavefront of shared memory. Reads of 16 bytes take four times as many. More than
    that points to scattered accesses or bank conflicts.

    The links count these bytes:

    - Between the SM and L1TEX: 32 for each sector that is asked for, even if threads use only a
      part of it.
    - Between the SM and shared memory: at most 128 for each wavefront, which is an upper bound.
    - From L1TEX to shared memory: copies by ``cp.async`` and TMA. Their counter can fall short, so
      beside other global loads this link is a lower bound and ``l1tex_to_sm`` an upper one. An
      operator's bounds can be wider than the sum of its launches'.
    - Between L2 and DRAM: DRAM's own counts. Data that is still in L2 when the kernel ends has not
      been written yet.
    - To and from system or peer memory: the SMs' sectors that go to the CPU or to other GPUs.

    Jetson and DGX Spark have no DRAM of their own. Their reads are what L2 fills from system
    memory. No counter sees writes leave L2, so all that is written into L2 serves as an upper
    bound.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> traffic = gw.memory_traffic(gw.example())
    >>> traffic["bytes"].sel(link=["dram_to_l2", "l2_to_dram"]).dims
    ('kernel', 'link')
    """
    return traffic_of(Loads(Table(ds)))


def has_traffic(table: Table) -> bool:
    """Whether a profile has a counter of bytes or requests, or a hit rate. No value is read."""
    wanted = [_DRAM_BYTES, "dram__sectors_read", "dram__sectors_write"]
    wanted += [parse(name).counter for name in CACHES.values()]
    wanted += [f"l1tex__t_requests_{path}" for path in PATHS.values()]
    for link in LINKS:
        wanted += [gauge.counters[0] for gauge in link.gauges]
    for counter in wanted:
        for alias in counter_aliases(counter):
            # A share of a peak alone, as SpeedOfLight records it, gives no bytes.
            if any("pct_of_peak" not in name.sub for name in table.families.get(alias, ())):
                return True
    return False


def traffic_of(loads: Loads) -> xr.Dataset:
    """Do `memory_traffic`'s work, for a caller that has the rows' loads."""
    table = loads.table
    amounts, rates, shares = zip(*(_traffic(loads, link) for link in LINKS), strict=True)
    dram = table[SUM.format(_DRAM_BYTES)], table[PER_SECOND.format(_DRAM_BYTES)]
    hits = [hit_rate_of(table, name, sampled=True) for name in CACHES.values()]
    accesses = _accesses(table)
    telling = [*amounts, *rates, *dram, *hits, *accesses["requests"], *accesses["sectors"]]
    if all(column.empty for column in telling):
        raise lacking(table, "counters of memory traffic", "memory_traffic")
    busy = _busy(loads)

    def stacked(columns: Iterable[Column]) -> Floats:
        return side_by_side(list(columns), table.size)

    by_access = (table.size, len(SPACES), len(DIRECTIONS))
    variables: dict[str, Any] = {
        "bytes": (_BY_LINK, stacked(amounts), _BYTES),
        "throughput": (_BY_LINK, stacked(rates), _RATE),
        "pct_of_peak": (_BY_LINK, stacked(shares), PERCENT),
        "dram_bytes": ("kernel", dram[0].value, _BYTES),
        "dram_throughput": ("kernel", dram[1].value, _RATE),
        "hit_rate": (_BY_CACHE, stacked(hits), PERCENT),
        "busy": (_BY_UNIT, stacked(busy.values()), PERCENT),
        "unified": ("kernel", loads.is_integrated),
        "tensor_reads_shared": ("kernel", _tensor_reads_shared(table)),
    }
    for name, columns in accesses.items():
        variables[name] = (_BY_ACCESS, stacked(columns).reshape(by_access))
    coords: dict[str, Any] = {
        "link": objects(link.name for link in LINKS),
        "cache": objects(CACHES),
        "unit": objects(busy),
        "space": objects(SPACES),
        "direction": objects(DIRECTIONS),
        **marks(list(map(Column.or_else, amounts, rates)), _BY_LINK),
        "pct_of_peak_quality": marks(shares, _BY_LINK)["quality"],
        "dram_quality": marks(dram[0].or_else(dram[1]))["quality"],
        "hit_rate_quality": marks(hits, _BY_CACHE)["quality"],
        "busy_quality": marks(list(busy.values()), _BY_UNIT)["quality"],
    }
    for name in ("requests", "sectors"):
        _, quality = marks(accesses[name], _BY_LINK)["quality"]
        coords[f"{name}_quality"] = (_BY_ACCESS, quality.reshape(by_access))
    return result(table, variables, coords)


def _traffic(loads: Loads, link: Link) -> _Traffic:
    table, ends = loads.table, (link.source, link.target)
    amount, rate = (_moved(loads, link, form) for form in (SUM, PER_SECOND))
    if ends == (links.L1TEX, links.SM):
        amount, rate = without_copies(table, amount), table.nothing
    elif ends == (links.L1TEX, links.SHARED):
        amount, rate = all_copies(table).or_else(amount), table.nothing
    share = read(table, link.shares, SHARE)
    if link.source == links.SYSTEM:
        share = system_share(loads).column
    per_ns = (amount / table.cycles.duration).or_else(table.pace.per_traced_ns(amount))
    rate = rate.or_else(per_ns * NS_PER_SECOND)
    traffic = _Traffic(amount, rate, share)
    if link.is_discrete:
        return _Traffic(*(column.where(~loads.is_integrated) for column in traffic))
    return traffic


def _moved(loads: Loads, link: Link, form: str) -> Column:
    """Return a link's bytes, or its bytes per second."""
    moved = read(loads.table, link.gauges, form)
    if link.unified and loads.is_integrated.any():
        return moved.overlaid(read(loads.table, link.unified, form), loads.is_integrated)
    return moved


def _busy(loads: Loads) -> Mapping[str, Column]:
    """Return each level's share of its peak, as `speed_of_light` has it."""
    return {
        links.SM: loads.unit("SM").column,
        links.L1TEX: loads.unit("L1TEX").column,
        links.SHARED: loads.table[pct(links.SHARED_WAVEFRONTS)],
        links.L2: loads.unit("L2").column,
        links.DRAM: loads.unit("DRAM").column,
        links.SYSTEM: system_share(loads).column,
    }


def _tensor_reads_shared(table: Table) -> Mask:
    found: Mask = np.any([table.resolve(name).value > 0 for name in links.TENSOR_READS], axis=0)
    return found


def _accesses(table: Table) -> dict[str, list[Column]]:
    """Return each variable's column for every space and direction, the last running fastest."""
    cells = [_access(table, *access) for access in product(SPACES, DIRECTIONS)]
    return {name: [cell.get(name, table.nothing) for cell in cells] for name in _OF_ACCESSES}


def _access(table: Table, space: str, direction: str) -> dict[str, Column]:
    if space == "shared" and direction in links.SHARED_REQUESTS:
        requests = read(table, [links.SHARED_REQUESTS[direction]])
        wavefronts = read(table, (Gauge((name,)) for name in links.WAVEFRONTS[direction]))
        each = (wavefronts / requests).where(requests.quality != LOWER_BOUND)
        return {"requests": requests, "wavefronts": wavefronts, "wavefronts_per_request": each}
    if (path := PATHS.get((space, direction))) is None:
        return {}
    requests, sectors = (table[f"l1tex__t_{what}_{path}.sum"] for what in ("requests", "sectors"))
    recorded = table.recorded(f"l1tex__average_t_sectors_per_request_{path}.ratio")
    return {
        "requests": requests,
        "sectors": sectors,
        "sectors_per_request": (sectors / requests).or_else(recorded.where(recorded.value > 0)),
        "access_hit_rate": hit_rate_of(
            table, f"l1tex__t_sector_{path}_hit_rate.pct", sampled=False
        ),
    }
