"""Works out which metric each printed label, such as "Duration", stands for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuperf_widgets.metrics.catalog import label_table
from gpuperf_widgets.metrics.catalog.aliases import KEYS, aliases, modern
from gpuperf_widgets.metrics.catalog.names import pct
from gpuperf_widgets.readers.ncu_printed.launch import Key
from gpuperf_widgets.readers.ncu_printed.scales import to_base

_NAME = r"[A-Za-z][\w.:]*"
_NAME_IN_BRACKETS = re.compile(rf" \(({_NAME})\)\Z")
_PART = re.compile(r"(?:SOL )?([A-Z][A-Z0-9]*): (\w[\w ]*)")
_TENSOR_PATH = r"(?:Op:\w+ )?Src:[\w,]+(?: Dst:\w+)?(?: Sparsity:\w+)?"
_LONGEST_LABEL = 300
# Compute capabilities at which labels change their meaning.
_PASCAL, _ADA, _HOPPER, _BLACKWELL = 6.0, 8.9, 9.0, 10.0
# A table with several columns is printed as that many rows, all under the row's label.
_CYCLE_COLUMNS = ("avg", "max", "min", "sum")
_TENSOR_COLUMNS = (
    *("sum", "sum.pct_of_peak_sustained_elapsed", "sum.peak_sustained"),
    *("sum.peak_sustained_elapsed.per_second", "sum.per_cycle_elapsed", "sum.per_second"),
)
_TENSOR_ROWS = {
    "Theoretical Tensor Operations": "sum.peak_sustained",
    "Tensor Operations Per Cycle": "sum.per_cycle_elapsed",
}
_BREAKDOWNS = {
    "Compute Throughput Breakdown": KEYS["sm"][0],
    "SOL SM Breakdown": KEYS["sm"][0],
    "Memory Throughput Breakdown": KEYS["memory"][0],
    "SOL Memory Breakdown": KEYS["memory"][0],
}
_ALL_LABELS = {label for _, label in (*label_table.NAMES, *label_table.BEFORE_HOPPER)}
_ALL_LABELS.update(map(str.lower, label_table.EITHER_BASIS))


class _Row(NamedTuple):
    """A printed row, with the facts about its launch that its meaning can depend on."""

    key: Key
    #: How many rows of the launch had this section and label before this one.
    position: int
    #: How many have them in all.
    repeats: int
    #: The GPU's compute capability, or 0 if it is not known.
    cc: float


def is_name(label: str) -> bool:
    """Whether a label is a metric's name already."""
    return "_" in label and len(label) < _LONGEST_LABEL and bool(re.fullmatch(_NAME, label))


def is_known(label: str) -> bool:
    """Whether this is a metric's name, or a label in any section."""
    if label.lower() in _ALL_LABELS or label.startswith("Stall "):
        return True
    return "__" in label and bool(
        is_name(label) or _NAME_IN_BRACKETS.search(label[-_LONGEST_LABEL:])
    )


def under_label(section: str, label: str) -> str:
    """Name a metric whose label has no known meaning."""
    return f"{section}: {label}" if section else label


def metric_names(keys: Sequence[Key], cc: str) -> list[str]:
    """Return the metric's name for each of a launch's rows. `cc` may be empty."""
    capability = float(cc) if cc else 0.0
    if not cc and _looks_like_pascal(keys):
        capability = _PASCAL
    repeats = Counter((key.section, key.label) for key in keys)
    seen: Counter[tuple[str, str]] = Counter()
    names = []
    for key in keys:
        label = key.section, key.label
        names.append(_name(_Row(key, seen[label], repeats[label], capability)))
        seen[label] += 1
    return names


def breakdowns(keys: Sequence[Key], names: Sequence[str]) -> dict[str, str]:
    """Return the `breakdown:` lists that the details page shows as tables."""
    parts: dict[str, set[str]] = {}
    for key, name in zip(keys, names, strict=True):
        if key.table in _BREAKDOWNS and is_name(name):
            parts.setdefault(f"breakdown:{_BREAKDOWNS[key.table]}", set()).add(name)
    return {whole: ",".join(sorted(found)) for whole, found in parts.items()}


def _looks_like_pascal(keys: Sequence[Key]) -> bool:
    # The releases that print this label and no CC give later chips' clocks in cycles per time.
    return any(key.label == "Memory Frequency" and key.unit.endswith("hz") for key in keys)


@lru_cache(maxsize=1 << 14)
def _name(row: _Row) -> str:
    """Return the row's metric or, if that is not certain, a name made of its section and label."""
    section, label = row.key.section, row.key.label
    if len(label) < _LONGEST_LABEL and (name := _known_metric(row)):
        return name
    if not section and label in label_table.EITHER_BASIS:
        section = label_table.COMPUTE
    if not section or section.lower().startswith("command line"):
        return label
    number = f" #{row.position + 1}" if row.position else ""
    return under_label(section, label) + number


def _known_metric(row: _Row) -> str | None:
    label = row.key.label
    if is_name(label) and not label.startswith("stall_"):
        in_capitals = label.isupper() and "__" in label
        return label.lower() if in_capitals else label
    if (match := _NAME_IN_BRACKETS.search(label)) and "_" in match[1]:
        return match[1]
    family = _family(row.key)
    entry = family, label.lower()
    if name := label_table.NAMES.get(entry):
        return _on_pascal(name) if int(row.cc) == _PASCAL else name
    if entry in label_table.BEFORE_HOPPER and row.cc < _HOPPER:
        return label_table.BEFORE_HOPPER[entry]
    return _RULES[family](row) if family in _RULES else None


def _family(key: Key) -> str:
    """Return the label table's name for a row's section, which releases rename and split."""
    if "Roofline" in key.section or re.search("Roofline|Achieved Value", key.table):
        return label_table.ROOFLINE
    if not key.section:
        return _family_by_label(key)
    for family in (label_table.SPEED_OF_LIGHT, label_table.MEMORY):
        if key.section.lower().startswith(family.lower()):
            return family
    return key.section


def _family_by_label(key: Key) -> str:
    """Tell the section of a row in a table that was pasted without its heading, or return ""."""
    if key.label == "Memory Throughput":
        return label_table.SPEED_OF_LIGHT if key.unit == "%" else label_table.MEMORY
    if key.label.startswith("Stall ") or key.label == "Selected":
        return label_table.WARP_STATES
    section_by_metric = {}
    for (section, label), name in label_table.NAMES.items():
        if label == key.label.lower():
            section_by_metric[name] = section
    # Any of the sections will do, as long as the label means the same metric in all of them.
    sections = list(section_by_metric.values())
    return sections[0] if len(sections) == 1 else ""


def _on_pascal(name: str) -> str:
    """Return the name that a metric had on Pascal."""
    name = label_table.ON_PASCAL.get(name, name)
    for alias in aliases(name):
        if modern(alias) != alias:
            return alias
    return name


def _snake(words: str) -> str:
    return re.sub("[ :,]", "_", words.lower())


def _throughput_part(row: _Row) -> str | None:
    """Name a row of a throughput's breakdown, such as "SM: Issue Active"."""
    if not (match := _PART.fullmatch(row.key.label)):
        return None
    counter = _snake(match[2])
    unit = "fbpa" if counter == "dram_sectors" else label_table.unit_prefix(match[1])
    return pct(f"{unit}__{counter}")


def _pipe(row: _Row) -> str | None:
    """Name a row of a pipe utilization table, whose title says what it counts."""
    table, pipe = row.key.table, label_table.PIPES.get(row.key.label.lower())
    if not pipe or not table.startswith("Pipe Utilization"):
        return None
    # On Ada these labels have stood for two counters, one of which reads half of the other.
    if row.cc == _ADA and "tensor" in pipe:
        return None
    if row.cc >= _BLACKWELL:
        pipe = pipe.replace("tensor_op", "tensor_subpipe")
    # Until 2021 there was one table, in which only ALU and FMA counted cycles.
    counts_cycles = pipe in ("alu", "fma")
    if "%" in table:
        counts_cycles = "instructions" not in table
    counter = (
        f"sm__pipe_{pipe}_cycles_active" if counts_cycles else f"sm__inst_executed_pipe_{pipe}"
    )
    return pct(counter, "elapsed" if "elapsed" in table else "active")


def _stall(row: _Row) -> str | None:
    if not re.fullmatch(r"Stall \w[\w ]*|Selected", row.key.label):
        return None
    reason = _snake(row.key.label.removeprefix("Stall "))
    return f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"


def _roofline(row: _Row) -> str | None:
    """Name a roofline's clock, or a row about a path through the tensor cores."""
    table, label = row.key.table, row.key.label
    path = re.search(_TENSOR_PATH, table[:_LONGEST_LABEL])
    if label == "SM Frequency" and table:
        unit = "smsp" if "Achieved" in table and "Tensor" not in row.key.section else "sm"
        return f"{unit}__cycles_elapsed.avg.per_second"
    if path and label in _TENSOR_ROWS:
        return f"sm__ops_path_tensor_{_snake(path[0])}.{_TENSOR_ROWS[label]}"
    if re.fullmatch(_TENSOR_PATH, label) and row.repeats % len(_TENSOR_COLUMNS) == 0:
        column = _TENSOR_COLUMNS[row.position % len(_TENSOR_COLUMNS)]
        return f"sm__ops_path_tensor_{_snake(label)}.{column}"
    return None


def _distribution(row: _Row) -> str | None:
    """Name one of the rows that give a unit's average, most, least and total active cycles."""
    match = re.fullmatch(r"(\w+|MC Channel) Active Cycles", row.key.label)
    if not match or row.repeats != len(_CYCLE_COLUMNS):
        return None
    unit = label_table.unit_prefix(match[1])
    return f"{unit}__cycles_active.{_CYCLE_COLUMNS[row.position]}"


def _sampling_interval(row: _Row) -> str | None:
    if row.key.label != "Maximum Sampling Interval":
        return None
    _, base_unit = to_base(row.key.unit)
    measure = {"ns": "time", "cycle": "cycles"}.get(base_unit)
    return f"profiler__pmsampler_interval_{measure}" if measure else None


# For each section, the function that names the rows whose labels follow a pattern.
_RULES = {
    label_table.SPEED_OF_LIGHT: _throughput_part,
    label_table.COMPUTE: _pipe,
    label_table.WARP_STATES: _stall,
    label_table.ROOFLINE: _roofline,
    label_table.DISTRIBUTION: _distribution,
    "PM Sampling": _sampling_interval,
}
