"""What to collect: the ncu command that records what panels need, or what a profile lacks."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from gpuperf_widgets.errors import MissingMetric
from gpuperf_widgets.metrics.catalog.aliases import KEYS, modern
from gpuperf_widgets.metrics.catalog.gpu_names import ambiguous, families_of
from gpuperf_widgets.metrics.catalog.gpus import BY_CC, FAMILIES, Family, Trait
from gpuperf_widgets.metrics.catalog.names import DURATION, FLOPS
from gpuperf_widgets.metrics.catalog.needs import NEEDS, SECTION_ONLY, WEIGHTS, Need, merged
from gpuperf_widgets.metrics.defined.definitions import inputs_of
from gpuperf_widgets.metrics.from_trace import beyond_ncu, plan_command
from gpuperf_widgets.metrics.table.pace import Pace, name_with_counters
from gpuperf_widgets.metrics.table.recorded import Recorded
from gpuperf_widgets.schema import Tool, tools_of

PROGRAM, OUTPUT = "./your_program", "profile"
_BY_WAY_OF_A_PLAN = "Join the counters of its costliest kernels to it. Get their ncu command from:"

_FIRST_SAMPLER = (7, 5)
#: What a command is written for when the GPU is not known: the discrete ones from Turing on.
_USUAL_GPUS = [f for f in FAMILIES if f.version >= _FIRST_SAMPLER and not f.integrated]
_FIRST_AFTER_PASCAL = (7, 0)


class _Floor(NamedTuple):
    """The oldest compute capability on which a panel can be recorded, and that need in words."""

    version: tuple[int, int]
    need: str


_FLOORS = {
    "timeline": _Floor(
        _FIRST_SAMPLER, "a Turing or later GPU (older ones cannot sample their counters over time)"
    ),
    "memory_traffic": _Floor(
        _FIRST_AFTER_PASCAL, "a Volta or later GPU (Pascal's memory counters are different ones)"
    ),
    "roofline": _Floor(
        _FIRST_AFTER_PASCAL,
        "a Volta or later GPU (no Nsight Compute that runs on Pascal has the roofline sections)",
    ),
}
#: `nvidia-smi` and the profilers name a slice of a GPU like "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
_MIG = re.compile(r"\bMIG\b", re.IGNORECASE)
_PASCAL_CAUTION = (
    "Pascal needs Nsight Compute 2019.5 or older, in which ncu is called nv-nsight-cu-cli. "
    "If that refuses the GPU, Nsight Systems can still record the kernels' times."
)
_MIG_CAUTION = "On a MIG instance, add --clock-control none: ncu cannot lock the clocks there."
_NCCL_CAUTION = (
    "A program that uses NCCL hangs if one rank is replayed alone. If one launcher such as "
    "torchrun starts all N ranks, add --communicator shmem --communicator-shmem-num-peers N "
    "and keep to NCCL's kernels with -k regex:nccl (ncu 2026.1 or later). Under mpirun, start an "
    "ncu for each rank, with --communicator tcp --communicator-tcp-num-peers N "
    "--lockstep-kernel-launch."
)
LINE_TABLE_ADVICE = (
    "Compile with nvcc -lineinfo. For Triton, leave TRITON_DISABLE_LINE_INFO unset; for Numba, "
    "pass lineinfo=True to cuda.jit."
)
_IMPORT_SOURCE = ("--import-source", "yes")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_NSYS_COMMAND = f"nsys profile --trace=cuda,nvtx --gpu-metrics-devices=all -o {OUTPUT} {PROGRAM}"
_GPU_TRACE_EXPORT = "a full export from Nsight Graphics GPU Trace (metric set: Throughput Metrics)"


class Command(NamedTuple):
    """A run of ncu: the variables to set for it, its options, and the program with its own."""

    environment: dict[str, str]
    options: list[str]
    program: list[str]

    def line(self, output: str | os.PathLike[str]) -> str:
        """Write the command for a POSIX shell, with `output` as the report's name."""
        if not (name := os.fspath(output)):
            raise ValueError("output is empty")
        report = f"./{name}" if name.startswith("-") else name
        # Only the value is quoted: with its name quoted too, a shell would take it for a command.
        assignments = [f"{key}={shlex.quote(value)}" for key, value in self.environment.items()]
        words = ["ncu", *self.options, "-o", report, *self.program]
        return " ".join([*assignments, shlex.join(words)])


def ncu_command(
    panels: str | Iterable[str | type] | type | None = None,
    *,
    gpu: str | float | None = None,
    program: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = PROGRAM,
    output: str | os.PathLike[str] = OUTPUT,
) -> str:
    """Return the Nsight Compute command that records what some panels need.

    It also records NVTX ranges, and the weights that make rollups exact.

    Parameters
    ----------
    panels
        One or several of ``"speed_of_light"``, ``"warp_stalls"``, ``"l1tex_paths"``,
        ``"occupancy"``, ``"roofline"``, ``"timeline"``, ``"instances"``, ``"hotspots"``,
        ``"instruction_mix"``, ``"memory_traffic"``, ``"rollup"``, ``"compare"`` and
        ``"diagnose"``, or the panels' classes or class names. By default, all. Only if
        ``"hotspots"`` is named does the report get a copy of the sources.
    gpu
        A product (``"RTX 4090"``, ``"4090"``), a chip (``"ad102"``), an architecture (``"Ada"``)
        or a compute capability (``"8.9"``, ``"sm_89"``). Without one, the command has only what
        every discrete GPU accepts. A name with ``MIG`` in it also leaves the clocks unlocked.
    program
        What to profile: a list of arguments, or a line that is split as a shell would split it.
    output
        The report's name, to which ncu adds ``.ncu-rep``.

    Returns
    -------
    str
        One line, quoted for a POSIX shell.

    Raises
    ------
    ValueError
        If a panel or the GPU is not known, if the GPU is too old for a panel, or if `gpu` could
        mean several GPUs that need different commands. The message lists the choices.

    Notes
    -----
    Each panel can add passes, so for a long program name only those that you need. ``"timeline"``
    needs Turing or later, and does not work on a virtual GPU. ``"memory_traffic"`` and
    ``"roofline"`` need Volta or later. ``ncu --set full --nvtx`` serves every panel too, in more
    passes. The command in a message about a missing metric is a short form, without the weights.

    An architecture's name stands for its discrete GPUs, so on a Jetson give the product, such as
    ``"Orin"``. Volta needs an older ncu than 2026.1. Pascal needs release 2019.5 or older, in which
    the program is called ``nv-nsight-cu-cli``.

    Examples
    --------
    >>> import gpuperf_widgets as gw
    >>> command = gw.ncu_command("warp_stalls", gpu="A100", program=["python", "my model.py"])
    >>> command.partition(" --metrics")[0]
    'ncu --nvtx --section SpeedOfLight --section WarpStateStats'
    >>> command.partition(" -o ")[2]
    "profile python 'my model.py'"
    """
    return filtered_command((), panels, gpu, program).line(output)


def filtered_command(
    filters: Sequence[str],
    panels: str | Iterable[str | type] | type | None,
    gpu: str | float | None,
    program: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
) -> Command:
    """Do `ncu_command`'s work, with some more of ncu's arguments that choose the launches."""
    families = [] if gpu is None else families_of(gpu)
    keys = _panel_keys(panels)
    options = [*filters, *(_unless_in(filters, *_IMPORT_SOURCE) if _names_hotspots(keys) else ())]
    for key in [key for key in keys if too_old_for(key, families)]:
        if panels is not None:
            raise ValueError(f"a {key} needs {_FLOORS[key].need}, not {gpu!r}")
        keys.remove(key)
    need = merged(*(NEEDS[key] for key in keys), WEIGHTS)
    wanted = (*need.metrics, *need.details)
    metrics = _collectable(wanted, []) if gpu is None else _spelled_for(gpu, families, wanted)
    return _command(need.sections, metrics, _arguments(program), [gpu], options)


def _names_hotspots(keys: Sequence[str]) -> bool:
    """Whether the hotspots were asked for by name, and not just as one of all the panels."""
    return "hotspots" in keys and len(keys) < len(NEEDS)


def build_cautions(panels: str | None) -> list[str]:
    """Say how the program must be built for the panels that were named."""
    advice = f"Hotspots by line need a line table. {LINE_TABLE_ADVICE}"
    return [advice] if _names_hotspots(_panel_keys(panels)) else []


def cautions(gpu: str | float | None, nccl: bool = True) -> list[str]:
    """Say what else the command may need, which depends on the machine and on the program.

    `nccl` is whether the command may profile NCCL's kernels.
    """
    families = _USUAL_GPUS if gpu is None else families_of(gpu)
    if max(family.version for family in families) < _FIRST_AFTER_PASCAL:
        return [_PASCAL_CAUTION]
    could_be_mig = any(Trait.MIG in family.traits for family in families) and not is_mig(gpu)
    return [_MIG_CAUTION] * could_be_mig + [_NCCL_CAUTION] * nccl


def is_mig(gpu: object) -> bool:
    """Whether a GPU's name is that of a slice of one."""
    return bool(_MIG.search(str(gpu)))


def _spelled_for(gpu: str | float, families: list[Family], metrics: Sequence[str]) -> list[str]:
    """Spell metrics for a GPU's name. If it could mean several families, they must all agree."""
    # An architecture's name stands for its discrete GPUs, and not for the Jetson among them.
    first, *others = [family for family in families if not family.integrated] or families
    spelled = _collectable(metrics, [first])
    if any(_collectable(metrics, [other]) != spelled for other in others):
        raise ambiguous(gpu, families)
    return spelled


def _panel_keys(panels: str | Iterable[str | type] | type | None) -> list[str]:
    if panels is None:
        return list(NEEDS)
    given = panels.split(",") if isinstance(panels, str) else panels
    keys: list[str] = []
    for panel in given if isinstance(given, Iterable) else [given]:
        keys += _keys_of(str(getattr(panel, "__name__", panel)))
    if not keys:
        raise ValueError(f"panels is empty. Choose from: {', '.join(NEEDS)}")
    return list(dict.fromkeys(keys))


def _keys_of(panel: str) -> list[str]:
    """Return the keys of `NEEDS` that a panel's name stands for, however it is written."""
    squeezed = re.sub(r"[-_ ]", "", panel.lower())
    if squeezed == "explore":
        return list(NEEDS)
    for key in NEEDS:
        if key.replace("_", "") == squeezed:
            return [key]
    raise ValueError(f"{panel!r} is no panel. Choose from: {', '.join(NEEDS)}")


def too_old_for(panel: str, families: Sequence[Family]) -> bool:
    return panel in _FLOORS and any(family.version < _FLOORS[panel].version for family in families)


def _collectable(metrics: Iterable[str], families: Sequence[Family]) -> list[str]:
    """Spell metrics for these GPUs. Leave out any that one of them lacks or spells otherwise."""
    accepted = []
    for metric in metrics:
        spelling, *other_spellings = {family.spelling(metric) for family in families or _USUAL_GPUS}
        if spelling and not other_spellings:
            accepted.append(spelling)
    return list(dict.fromkeys(accepted))


def _arguments(
    program: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
) -> list[str]:
    if isinstance(program, os.PathLike):
        # ncu would look a bare name up on PATH, and a Path drops its leading "./".
        return [os.path.join(os.curdir, program)]
    if not isinstance(program, str):
        return [os.fspath(word) for word in program]
    try:
        return shlex.split(program)
    except ValueError as error:
        raise ValueError(f"cannot split the program {program!r}: {error}") from None


def _unless_in(given: Sequence[str], flag: str, *value: str) -> list[str]:
    """Return an option of ours, unless the user has set it. ncu refuses one that comes twice."""
    return [] if any(word.partition("=")[0] == flag for word in given) else [flag, *value]


def _command(
    sections: Iterable[str],
    metrics: Sequence[str],
    program: list[str],
    gpus: Iterable[object],
    options: Sequence[str] = (),
) -> Command:
    # ncu would take NAME=VALUE for the program, so it goes first, where the shell applies it.
    assignments = list(takewhile(_ASSIGNMENT.match, program))
    to_run = program[len(assignments) :]
    if not to_run or not to_run[0] or to_run[0].startswith("-"):
        raise ValueError(f"program must start with what to run, such as {PROGRAM}: {program!r}")
    words = [*_unless_in(options, "--nvtx"), *options]
    if any(map(is_mig, gpus)):
        words += _unless_in(options, "--clock-control", "none")
    for section in sections:
        words += ["--section", section]
    if metrics:
        words += ["--metrics", ",".join(metrics)]
    return Command(dict(word.split("=", 1) for word in assignments), words, to_run)


def recorder(table: Recorded) -> str:
    """Name the `Tool` that advice about these rows should be written for.

    Rows of Nsight Systems beside or joined to those of Nsight Compute, and rows of no profiler, get
    ncu's.
    """
    tools, kinds = tools_of(table.ds), set(table.ds["kind"].values)
    if Tool.GPU_TRACE in tools or "frame" in kinds:
        return Tool.GPU_TRACE
    if (tools == [Tool.NSYS] and not Pace(table).applies) or "trace" in kinds:
        return Tool.NSYS
    return Tool.NCU


def command_for(table: Recorded, panel: str = "", metrics: Sequence[str] = ()) -> str:
    """Return the command that records what a panel needs, or these metrics, on this GPU.

    It is for a message, so it leaves out what only sharpens a panel or a rollup. Graphics work
    has no command, and gets the settings for a GPU Trace instead.
    """
    tool, ccs = recorder(table), set(table.ds["cc"].values)
    families = [BY_CC[cc] for cc in sorted(ccs) if cc in BY_CC]
    if tool == Tool.GPU_TRACE and panel not in ("roofline", "instances", "timeline"):
        stalls = panel == "warp_stalls"
        return _GPU_TRACE_EXPORT + (", with the Real-Time Shader Profiler on" if stalls else "")
    if panel == "timeline" and tool != Tool.NCU:
        return _NSYS_COMMAND
    if too_old_for(panel, families):
        return _FLOORS[panel].need
    sections, wanted, _ = NEEDS.get(panel, Need())
    terms = inputs_of(table.definitions, metrics)
    need = merged(
        Need(sections, tuple(_collectable(wanted, families))),
        *(_need_of(name, families) for name in terms if name not in table.definitions),
    )
    gpus = set(table.ds["gpu"].values)
    return _command(need.sections, need.metrics, [PROGRAM], gpus).line(OUTPUT)


def _need_of(name: str, families: Sequence[Family]) -> Need:
    """Say how to record one metric: by its section if it needs one, or by this GPU's name for it.

    A name that this GPU is not known to have is asked for as it was given.
    """
    if name == FLOPS:
        return Need(NEEDS["roofline"].sections)
    for pattern, section in SECTION_ONLY:
        if re.match(pattern, name):
            return Need((section,))
    choices = KEYS.get(name, (modern(name),))
    best = (_collectable(choices, families) or choices)[0]
    return Need(metrics=(best,))


def lacking(table: Recorded, what: str, panel: str) -> MissingMetric:
    """Return the error for an analysis that has nothing to work on."""
    name = name_with_counters(table)
    if table.size and table.failed.all():
        cause = f"{name} has no {what} here: collection failed for the launches selected."
    elif table.size and Pace(table).unmatched.all():
        cause = f"{name} has no {what} here: the launches selected have no match in the counters."
    elif table.size and table.mixed.all():
        cause = f"{name} has no {what} here: the launches ran on different GPU models."
    else:
        cause = f"{name} has no {what}."
    if foreign := beyond_ncu(table.ds):
        return MissingMetric(f"{cause} It {foreign}.")
    is_traced = tools_of(table.ds) == [Tool.TORCH] and table.literal(DURATION).known.any()
    if is_traced and not Pace(table).applies:
        return MissingMetric.with_command(cause, plan_command(table.ds), _BY_WAY_OF_A_PLAN)
    return MissingMetric.with_command(cause, command_for(table, panel))
