"""The cell magic `%%gpuperf`."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.display import display

from gpuperf_widgets.errors import MissingMetric, ProfileError, warn
from gpuperf_widgets.panels.compare import Compare
from gpuperf_widgets.panels.explore import explore
from gpuperf_widgets.panels.explore.explorer import Explorer
from gpuperf_widgets.recording.console import say
from gpuperf_widgets.recording.options import add_options, request_of
from gpuperf_widgets.recording.record import Recording, recorded

_DESCRIPTION = (
    "Run this cell as a script under ncu, in a new process, and explore its profile. When the cell "
    "is run again, the change from its last run is shown too. The cell cannot use the notebook's "
    "variables or imports."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. Run %%gpuperf? for the options.")


def register(shell: Any) -> None:
    """Add the magic to an IPython shell."""
    cells = _Cells()

    # IPython would take the braces and dollar signs of a kernel's pattern for Python variables.
    @no_var_expand
    def gpuperf(line: str, cell: str) -> Explorer:
        return cells.run(line, cell)

    gpuperf.__doc__ = cells.parser.format_help()
    shell.events.register("pre_run_cell", cells.note_which)
    shell.register_magic_function(gpuperf, "cell")


class _Cells:
    """Records cells, and remembers the last recording of each."""

    def __init__(self) -> None:
        self.parser = _Parser(prog="%%gpuperf", description=_DESCRIPTION, add_help=False)
        add_options(self.parser)
        self._last: dict[str | None, Recording] = {}
        self._running: str | None = None
        # The script keeps one path, because Triton's cache remembers where a kernel's source was.
        self._folder = tempfile.TemporaryDirectory(prefix="gpuperf-")

    def note_which(self, info: Any) -> None:
        """Note the cell that is about to run. A console does not tell its cells apart."""
        self._running = getattr(info, "cell_id", None)

    def run(self, line: str, cell: str) -> Explorer:
        """Record a cell, show the change from its last run, and return the explorer."""
        try:
            now = self._record(self.parser.parse_args(shlex.split(line)), cell)
        except (ValueError, OSError) as error:
            raise UsageError(str(error)) from None  # IPython shows this without a traceback
        before = self._last.get(self._running)
        self._last[self._running] = now
        if before is not None:
            _show_change(before, now)
        return explore(now.profile)

    def _record(self, args: argparse.Namespace, cell: str) -> Recording:
        script = Path(self._folder.name, "notebook_cell.py")
        script.parent.mkdir(mode=0o700, exist_ok=True)
        # The empty line stands for the magic's own, so that line numbers are those of the cell.
        script.write_text(f"\n{cell}", "utf-8")
        if args.panels is None and "--import-source" not in args.ncu_args:
            args.ncu_args += " --import-source yes"  # the script will not outlast the kernel
        modules = os.pathsep.join(filter(None, [os.getcwd(), os.environ.get("PYTHONPATH")]))
        return recorded(request_of(args, [f"PYTHONPATH={modules}", sys.executable, str(script)]))


def _show_change(before: Recording, now: Recording) -> None:
    try:
        change = Compare(before.profile, now.profile)
    except (ProfileError, MissingMetric) as error:
        warn(f"{now.path} cannot be compared with the last run, {before.path}: {error}")
    else:
        say(f"The change from the last run, {before.path}:")
        display(change)
