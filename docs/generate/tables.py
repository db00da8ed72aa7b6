"""The package's catalogues, as Markdown."""

from collections.abc import Iterable, Sequence

from gpuperf_widgets.examples import catalog, installed
from gpuperf_widgets.metrics.catalog import aliases
from gpuperf_widgets.metrics.catalog.categories import CONTENTS
from gpuperf_widgets.metrics.catalog.glossary import GLOSSARY
from gpuperf_widgets.metrics.rules import Method, Weight, rule_for
from gpuperf_widgets.readers import raw_counts
from gpuperf_widgets.readers.gpu_trace import files, markers
from gpuperf_widgets.readers.ncu_printed import results
from gpuperf_widgets.readers.nsys import gpu_metrics
from gpuperf_widgets.readers.streams import limits, source
from gpuperf_widgets.schema import EXACT, QUALITIES

#: Each kind of metric, with one metric of that kind. The manual words that metric's own rule.
_KINDS = {
    "Counts (`.sum`, `.avg`), durations and source-level totals": "dram__bytes_read.sum",
    "`.pct_of_peak_sustained_elapsed`, `.per_cycle_elapsed`": (
        "sm__inst_executed.avg.per_cycle_elapsed"
    ),
    "`.pct_of_peak_sustained_active`, `.per_cycle_active`": aliases.KEYS["occupancy"][0],
    "`.per_second`": "dram__bytes_read.sum.per_second",
    "A unit's throughput": aliases.KEYS["sm"][0],
    "A hit rate or another ratio, such as `l2_hit_rate`": aliases.KEYS["l2_hit_rate"][0],
    "A count's `.max` over instances": "sm__cycles_active.max",
    "A count's `.min` over instances": "sm__cycles_active.min",
    "Stall samples (`smsp__pcsamp_warps_*`)": "smsp__pcsamp_warps_issue_stalled_wait",
    "`.peak_sustained`, and launch and device attributes": "launch__block_size",
    "`profiler__*`, and any metric of no known kind": "profiler__replayer_passes",
}
_METHODS = {
    Method.SUM: "The sum",
    Method.MEAN: "The mean",
    Method.POOL: "The largest of its parts' means",
    Method.SAME: "The members' value if all agree, else NaN",
    Method.NONE: "NaN",
}
_WEIGHTS = {
    "one": "",
    "elapsed": ", weighted by the unit's elapsed cycles",
    "active": ", weighted by the unit's active cycles",
    "duration": ", weighted by duration",
    "count": ", weighted by its denominator (here `{}`)",
    "sampling": ", restated at the finest sampling interval",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def rollup_rules() -> str:
    return table(("Metric", "A group's value"), [(k, _rule(name)) for k, name in _KINDS.items()])


def _rule(metric: str) -> str:
    method, weight, quality = rule_for(metric)
    mark = "" if quality == EXACT else f", marked `{QUALITIES[quality]}`"
    return f"{_METHODS[method]}{_weight(weight)}{mark}"


def _weight(weight: Weight) -> str:
    return _WEIGHTS[weight.kind].format(weight.of)


def metric_keys() -> str:
    rows = [(f"`{key}`", _stands_for(key, *names)) for key, names in aliases.KEYS.items()]
    return table(("Key", "Stands for"), rows)


def _stands_for(key: str, best: str, *others: str) -> str:
    if key == "flops":  # no one counter holds these
        return "Floating-point operations, as the roofline counts them"
    return f"`{best}`, or an older counter" if others else f"`{best}`"


def categories() -> str:
    return table(("Category", "Holds"), [(f"`{name}`", held) for name, held in CONTENTS.items()])


def examples() -> str:
    """List every example, whether or not this machine has Nsight Compute's samples."""
    listed = catalog.list_examples().query("needs != 'Nsight Compute'")
    rows = [
        (f"`{one.Index}`", one.description, "simulated" if one.simulated else "real", one.needs)
        for one in listed.itertuples()
    ]
    for name, description in installed.DESCRIPTIONS.items():
        rows.append((f"`{name}`", description, "real", "Nsight Compute"))
    return table(("Name", "Shows", "Data", "Needs"), rows)


def glossary() -> str:
    sections = []
    for subject, terms in GLOSSARY.items():
        entries = [f"- **{term.name}**: {term.meaning}" for term in terms]
        sections.append("\n".join([f"## {subject}", "", *entries]))
    return "\n\n".join(sections)


def size_limits() -> str:
    unpacked = (
        f"{_size(limits.UNPACKED_FREELY)}, or {limits.UNPACKED_RATIO} times the compressed size, "
        f"up to {_size(limits.UNPACKED_BYTES)}"
    )
    rows = {
        "Launches times metrics": limits.CELLS,
        "Launches in a report": limits.RESULTS,
        "Launches in text": results.LAUNCHES,
        "Metric names in a report": limits.NAMES,
        "Metric names in text": results.METRICS,
        "One entry of a report or saved profile": _size(limits.ENTRY_BYTES),
        "One line or NVTX path": _size(limits.LINE_BYTES),
        "Text held in memory": _size(limits.TEXT_BYTES),
        "A PyTorch trace's JSON": _size(limits.TRACE_BYTES),
        "Unpacked size": unpacked,
        "Layers of compression": source._MAX_WRAPPERS,
        "One GPU's metrics in Nsight Systems": gpu_metrics._MAX_SIGNALS,
        "Lines of a GPU Trace": files._MAX_ROWS,
        "Depth of its markers": markers._MAX_DEPTH,
        "Lines of raw counts": raw_counts._MAX_ROWS,
        "Their values": raw_counts._MAX_CELLS,
        "Their launches times counters": raw_counts._MAX_LAUNCH_COUNTERS,
        "Sections or symbols of compiled code": limits.CUBIN_ENTRIES,
        "Its line table": _size(limits.LINE_TABLE_BYTES),
        "Its depth of inlining": limits.INLINING_DEPTH,
        "One run of `nvdisasm`": f"{limits.DISASSEMBLY_SECONDS} s",
    }
    cells = [(what, most if isinstance(most, str) else f"{most:,}") for what, most in rows.items()]
    return table(("What", "Limit"), cells)


def _size(count: int) -> str:
    return f"{count / 2**30:g} GiB" if count >= 2**30 else f"{count / 2**20:g} MiB"
