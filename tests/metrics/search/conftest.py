import re
import subprocess

import pytest

from tests.support import ncu

_LINE = re.compile(r"^(\w+__\w+) +(Counter|Ratio|Throughput) +(.*)$", re.MULTILINE)
_SUFFIXES = {"Counter": "sum", "Ratio": "ratio", "Throughput": "avg.pct_of_peak_sustained_active"}


@pytest.fixture(scope="session")
def nvidias_metrics():
    """Each metric that ncu lists for three generations, with what ncu says of it."""
    found = {}
    for chip in ("ga100", "gh100", "gb202"):
        command = [ncu(), "--query-metrics", "--chip", chip]
        for counter, kind, text in _LINE.findall(subprocess.check_output(command, text=True)):
            if len(counter) < 75:  # ncu cuts longer names off
                found[f"{counter}.{_SUFFIXES[kind]}"] = text.strip()
    assert len(found) > 4000
    return found
