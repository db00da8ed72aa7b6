"""A stand-in for ncu, for machines with no GPU. It runs the program, and simulates a report.

The program "launches" a kernel by printing `launch NAME NANOSECONDS`. `STAND_IN_ERROR` is an error
to report in place of the first launch. Each call's arguments are added to `STAND_IN_CALLS`.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

SM = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
SWITCHES = {"--nvtx"}
REPEATABLE = {"--section", "--nvtx-include"}
ONCE = {
    *("-o", "--metrics", "--kernel-name", "--kernel-id", "--kernel-name-base", "--launch-skip"),
    *("--launch-count", "--clock-control", "--import-source"),
}


def install(folder):
    """Put `ncu` in a folder, and return the variables that make it the one in use.

    Like the real one, it is a shell script that starts the profiler as its child.
    """
    folder.mkdir()
    script = folder / "ncu"
    script.write_text(f'#!/bin/sh\n{shlex.join([sys.executable, "-S", __file__])} "$@"\nexit $?\n')
    script.chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "STAND_IN_CALLS": str(folder / "calls")}


def calls():
    """The arguments of each call so far."""
    path = Path(os.environ["STAND_IN_CALLS"])
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def say(text, end="\n"):
    print(text, end=end, flush=True)


def interrupted():
    """The file that appears once the stand-in has answered an interrupt."""
    return Path(os.environ["STAND_IN_CALLS"]).with_name("interrupted")


def note_interrupt(*_):
    os.write(1, b"==PROF== Received signal\n")
    interrupted().touch()


def fail(text):
    say(f"==ERROR== {text}")
    sys.exit(1)


def parse(words):
    options = {}
    while words[0].startswith("-"):
        flag, equals, value = words.pop(0).partition("=")
        if flag not in SWITCHES | REPEATABLE | ONCE:
            fail(f"unrecognised option '{flag}'. Use --help for further details.")
        if flag in options and flag not in REPEATABLE:
            fail(f"option '{flag}' cannot be specified more than once. Use --help for details.")
        options[flag] = flag in SWITCHES or (value if equals else words.pop(0))
    return options, words


def matches(name, wanted):
    return re.search(wanted[6:], name) if wanted.startswith("regex:") else name == wanted


def profile(options, program):
    from report_writer import DURATION, Report, Result

    if "%" in options["-o"].replace("%%", ""):
        fail("A macro can only be used in the file name and not in the file path.")
    path, report, connected = Path(options["-o"].replace("%%", "%")), Report(), False
    signal.signal(signal.SIGINT, note_interrupt)
    child = subprocess.Popen(program, stdout=subprocess.PIPE)
    for line in child.stdout:
        if not line.startswith(b"launch "):
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
            continue
        if not connected:
            connected = True
            say(f"==PROF== Connected to process {child.pid} ({program[0]})")
        if error := os.environ.get("STAND_IN_ERROR"):
            fail(error)
        _, name, time = line.decode().split()
        if matches(name, options.get("--kernel-name", "regex:")):
            say(f'==PROF== Profiling "{name}" - {len(report.ends)}: 0%', end="")
            result = Result(
                name, {DURATION: float(time), SM: 50.0}, grid=(8, 2, 1), block=(64, 1, 1)
            )
            report.block(result, default=child.pid).at(path)
            say("....50%....100% - 9 passes")
    if connected:
        say(f"==PROF== Disconnected from process {child.pid}")
    if status := child.wait():
        say(f"==ERROR== The application returned an error code ({abs(status)}).")
    say(f"==PROF== Report: {path}" if report.ends else "==WARNING== No kernels were profiled.")
    return abs(status)


if __name__ == "__main__":
    with open(os.environ["STAND_IN_CALLS"], "a") as log:
        print(json.dumps(sys.argv[1:]), file=log)
    sys.exit(profile(*parse(sys.argv[1:])))
