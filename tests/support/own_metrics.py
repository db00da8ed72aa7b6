"""A small profile with metrics of the user's own, whose figures are easy to work out by hand.

`version-3.gpuperf` was saved from `defined()`, once, and never changes.
"""

import gpuperf_widgets as gw
from tests.support import profile

TIME, READ, WRITE = "gpu__time_duration.sum", "dram__bytes_read.sum", "dram__bytes_write.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"


def launches(**changed):
    columns = {
        TIME: [100, 300, 200, 400],
        READ: [1000, 0, 4000, 2000],
        WRITE: [200, 600, 0, 2000],
        INSTRUCTIONS: [10, 60, 100, 0],
    }
    names = list("aabb")
    return profile(columns | changed, kernel_name=names, demangled=names, nvtx=list("xyxy"))


def defined(ds=None):
    return gw.define(
        launches() if ds is None else ds,
        waste="dram_bytes / needed",
        needed=[600, 600, 1000, 2000],
        per_inst=f"dram_bytes / {INSTRUCTIONS}",
    )


def figures(ds, name):
    return gw.metric(ds, name).values.tolist()
