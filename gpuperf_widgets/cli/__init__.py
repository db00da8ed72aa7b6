"""The `gpuperf` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gpuperf_widgets import __version__
from gpuperf_widgets.errors import MissingMetric, ProfileWarning
from gpuperf_widgets.errors import printable as printable

#: The exit status for bad input. A comparison that fails its threshold exits with 1.
BAD_INPUT = 2

_COMMANDS = {
    "summary": "print a profile's findings and its rollup",
    "brief": "print all that matters about a profile on a page or two",
    "report": "write one HTML file that opens offline",
    "compare": "compare two profiles",
    "metrics": "find a profile's metrics by plain words",
    "plan": "print the ncu command that collects what the panels need",
    "record": "run a program under ncu, and print the summary of its profile",
    "convert": "save any profile as one compact file",
    "lab": "open a profile in JupyterLab",
}


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpuperf", description="Read NVIDIA GPU profiles.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, purpose in _COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        if name in argv[:1]:  # only the command in use is imported, which keeps start-up short
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def script() -> int:
    """Run the command in a process of its own."""
    # Where Dask is installed, xarray imports it for its first array, which doubles a short run.
    sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    args = _parser(argv).parse_args(argv)

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        print(f"gpuperf: warning: {printable(message)}", file=sys.stderr)

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", ProfileWarning)
        warnings.showwarning = show_warning
        try:
            return int(args.run(args))
        except BrokenPipeError:  # the reader has stopped, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except (ValueError, MissingMetric, OSError, ImportError) as error:
            print(f"gpuperf: error: {printable(error)}", file=sys.stderr)
            return BAD_INPUT
