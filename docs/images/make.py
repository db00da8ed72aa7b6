"""Take the manual's screenshots, in JupyterLab. Needs Chromium and GPUPERF_CORPUS."""

import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent.parent))

from tests.browser import lab  # noqa: E402

SETUP = """
fused = gw.example("a100-2024.1-cutlass-nvtx-pm-3k")
julia = gw.example("a40-2022.4-julia-tensor-5k")
block = gw.example()
step = gw.example("h100-qwen")
import os
with_code = gw.open_profile(os.environ["GPUPERF_CORPUS"] + "/ncu-source/a100-2024.1-cutlass-*")
"""
PICTURES = {
    "explore": "gw.explore(julia)",
    "time-breakdown": "gw.TimeBreakdown(step)",
    "speed-of-light": "gw.SpeedOfLight(gw.rollup(julia))",
    "warp-stalls": "gw.WarpStalls(julia, kernels=[4, 0, 2])",
    "hotspots": "gw.Hotspots(with_code, kernels=0)",
    "l1tex": "gw.L1texPaths(julia.isel(kernel=[4]))",
    "memory-traffic": "gw.MemoryTraffic(fused.isel(kernel=[0]))",
    "instruction-mix": "gw.InstructionMix(julia, kernels=[4, 0, 2])",
    "rollup": "gw.Rollup(fused, metric='dram')",
    "occupancy": "gw.Occupancy(gw.example('lavamd'))",
    "roofline": "gw.Roofline(gw.rollup(block, 'nvtx'))",
    "timeline": "gw.Timeline(block.isel(kernel=[13]))",
    "instances": "gw.Instances(block.isel(kernel=[13]))",
    "compare": "gw.Compare(fused.isel(kernel=[1, 2]), fused.isel(kernel=[0]), by='all')",
}

if __name__ == "__main__":
    os.environ["GPUPERF_EXAMPLES"] = os.environ["GPUPERF_CORPUS"]
    with tempfile.TemporaryDirectory() as folder, lab.browser() as browser:
        server = lab.Server(folder)
        try:
            notebook = lab.Notebook(server, lab.guarded_page(browser, device_scale_factor=1.5))
            notebook.execute(SETUP)
            for name in sys.argv[1:] or PICTURES:
                notebook.run(PICTURES[name])
                notebook.screenshot(HERE / f"{name}.png", margin=14)
        finally:
            server.close()
