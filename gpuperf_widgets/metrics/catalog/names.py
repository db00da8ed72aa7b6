"""NVIDIA's metric names: `[pmsampling:][MONITOR.][Namespace.]unit__counter.rollup[.submetric]`."""

import re
from functools import lru_cache
from typing import NamedTuple

ROLLUPS = ("sum", "avg", "min", "max")
RATIO_SUFFIXES = ("pct", "ratio", "max_rate")
BASES = ("elapsed", "active")
DURATION = "gpu__time_duration.sum"
#: Of a joined profile: the time that a launch's match took under the profiler, and the part of the
#: traced time that has a match.
PROFILED_DURATION, COVERED_DURATION = "profiled_duration", "covered_duration"
#: The floating-point operations of all precisions, which no one counter holds.
FLOPS = "flops"

_NAME = re.compile(
    r"(?P<prefix>(?:(?:pm|warp)sampling:)?(?:(?:(?!__)\w)+\.)*?)"
    r"(?P<counter>\w+__\w+|(?<=GPUTrace\.)\w+)"
    rf"(?:\.(?P<rollup>{'|'.join(ROLLUPS)})\b)?"
    r"(?:\.(?P<sub>[\w.]+))?"
)
# These look like a hardware unit's metrics, but are the tool's own.
_SOFTWARE_UNITS = frozenset(("launch", "device", "profiler", "numa", "nvlink", "c2clink", "sass"))


class Name(NamedTuple):
    """A metric's name in its parts. A name that follows no pattern is kept whole in `counter`."""

    prefix: str
    counter: str
    rollup: str
    sub: str

    def __str__(self) -> str:
        return self.prefix + ".".join(part for part in self[1:] if part)

    @property
    def suffixes(self) -> tuple[str, str]:
        """The rollup and the submetric, which together say how the counter is expressed."""
        return self.rollup, self.sub

    @property
    def unit(self) -> str:
        """The hardware unit that counts it: `sm`, `lts`, `dram`."""
        unit, found, _ = self.counter.removeprefix("derived__").partition("__")
        return unit if found else ""

    @property
    def namespace(self) -> str:
        """`TriageSCG`, `GPUTrace` or the like, without the monitor's name."""
        parts = self.prefix.rpartition(":")[2].split(".")[:-1]
        return next((p for p in parts if re.match("Triage|GPUTrace|Top_Level", p)), "")

    @property
    def basis(self) -> str:
        """`elapsed` or `active`, where the submetric is relative to cycles."""
        return next((basis for basis in BASES if self.sub.endswith("_" + basis)), "")

    @property
    def is_hardware(self) -> bool:
        """Whether a performance monitor measures it."""
        measured = bool(self.rollup) or self.sub in RATIO_SUFFIXES
        return measured and self.unit not in _SOFTWARE_UNITS

    @property
    def shows_activity(self) -> bool:
        """Whether it depends on what the GPU did. A peak per cycle does not."""
        return self.is_hardware and "peak_sustained" not in self.sub.split(".")


@lru_cache(maxsize=1 << 16)
def parse(name: str) -> Name:
    """Split a name. `str(parse(name)) == name` for any text."""
    match = _NAME.fullmatch(name) if len(name) < 512 else None
    return Name(*match.groups("")) if match else Name("", name, "", "")


def pct(counter: str, basis: str = "elapsed") -> str:
    """Name a counter's percentage of peak."""
    return f"{counter}.avg.pct_of_peak_sustained_{basis}"


@lru_cache(maxsize=1 << 16)
def is_sampled(name: str) -> bool:
    """Whether Nsight Compute samples this metric over time.

    The single value that a report stores for such a metric is meaningless.
    """
    parsed = parse(name)
    return "sampling:" in parsed.prefix or parsed.namespace.startswith("Triage")


def is_count(name: str) -> bool:
    """Whether a metric's samples are added up over time, and not averaged."""
    parsed = parse(name)
    return parsed.sub in ("", "peak_sustained_elapsed", "peak_sustained_active")
