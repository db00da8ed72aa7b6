"""`gpuperf lab`: JupyterLab, on a notebook that has the profile in `explore`."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from gpuperf_widgets.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=arguments.FILE_HELP)
    parser.add_argument("--no-browser", action="store_true", help="print the address only")
    arguments.add_definitions(parser)
    arguments.add_counters(parser)
    arguments.add_reading(parser)


def run(args: argparse.Namespace) -> int:
    if find_spec("jupyterlab") is None:
        raise ImportError('JupyterLab is not installed. In the checkout, run: pip install ".[lab]"')
    arguments.load_joined(args)  # a bad file is reported here, not in the browser
    notebook = write_notebook(args, Path.cwd())
    print(f"Opening {notebook.name}", file=sys.stderr)
    from gpuperf_widgets.cli.lab_server import serve

    serve(notebook, open_browser=not args.no_browser)
    return 0


def write_notebook(args: argparse.Namespace, folder: Path) -> Path:
    """Write a new notebook into `folder`. One that is already there is never replaced."""
    opening, stem = _opening_call(args.files, args)
    if args.counters:
        counters, _ = _opening_call([args.counters], args)
        opening = f"gw.join(\n    {opening},\n    {counters},\n)"
    if own := arguments.definitions(args):
        keywords = "".join(f"    {name}={value!r},\n" for name, value in own.items())
        opening += f"\nds = gw.define(\n    ds,\n{keywords})"
    source = f"import gpuperf_widgets as gw\n\nds = {opening}\ngw.explore(ds)"
    cell = {"cell_type": "code", "id": "explore", "metadata": {}, "source": source}
    content = {
        "cells": [{**cell, "execution_count": None, "outputs": []}],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    path = _unused_path(folder, "explore-" + re.sub(r"[^\w.-]", "_", stem))
    path.write_text(json.dumps(content, indent=1), encoding="utf-8")
    return path


def _opening_call(files: list[str], args: argparse.Namespace) -> tuple[str, str]:
    """Return the Python that opens the profile, and a name for the profile."""
    if (example := arguments.example_name(files)) is not None:
        return f"gw.example({example!r})", example
    paths = [os.path.abspath(os.path.expanduser(file)) for file in files]
    given = [repr(paths[0] if len(paths) == 1 else paths)]
    for option in ("rows", "decimal"):
        if value := getattr(args, option):
            given.append(f"{option}={value!r}")
    return f"gw.open_profile({', '.join(given)})", Path(paths[0]).stem


def _unused_path(folder: Path, stem: str) -> Path:
    path, copies = folder / f"{stem}.ipynb", 1
    while path.exists():
        copies += 1
        path = folder / f"{stem}-{copies}.ipynb"
    return path
