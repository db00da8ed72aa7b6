"""Every panel builds on every real profile, for launches and for operators."""

import numpy as np
import pytest

import gpuperf_widgets as gw
from gpuperf_widgets.panels.catalogue import PANELS
from tests.support import corpus_files, opened, real

FILES = (
    "ncu-rep/*",
    "ncu-csv/*",
    "ncu-text/*",
    "nsys/*",
    "gputrace/*-game/*",
    "gputrace/*-[3cmn]*",
)


@pytest.mark.filterwarnings("ignore::gpuperf_widgets.ProfileWarning")
@pytest.mark.parametrize("path", corpus_files(*FILES))
def test_every_panel_builds(path):
    explorer = gw.explore(opened(path))
    for by in ("kernel", None)[: explorer.ds.sizes["kernel"]]:
        explorer.by = by
        for _, tab in explorer._tabs.options:
            explorer.tab = tab
            panel = explorer.panel
            text = panel._repr_mimebundle_()["text/plain"]
            assert text
            if panel.data is None:
                assert not panel._plot.figure, "nothing is drawn without data"
                assert tab == "Compare" or "ollect" in text, text
            assert "nan" not in panel._head.value.split()


@pytest.mark.parametrize("kind", [kind for kind in PANELS if kind is not gw.Compare])
def test_a_failed_launch_and_a_bare_profile(kind):
    for ds in (real("ncu-rep/a100-2022.4-nan*"), real("ncu-rep/jetson-*")):
        assert kind(ds)._repr_mimebundle_()["text/plain"]


def test_a_graphics_trace():
    ds = real("gputrace/*-game/*")
    sol = gw.SpeedOfLight(ds).data.isel(kernel=0)
    areas = dict(zip(sol.unit.values, sol.area.values, strict=True))
    assert [u for u, area in areas.items() if area == "World pipe"] == ["PD", "VAF", "PES+VPC"]
    assert [u for u, area in areas.items() if area == "Screen pipe"] == [
        "RASTER",
        "PROP",
        "ZROP",
        "CROP",
    ]
    assert sol.throughput.sel(unit=["SM", "Tensor", "PROP"]).values.tolist() == [
        69.7611,
        0,
        25.9631,
    ]
    assert sol.subset.sel(unit="SM")
    assert sol.limiter_label == "Instruction issue"
    paths = gw.L1texPaths(ds).data.isel(kernel=0)
    assert paths.verdict == "request_limited"
    tex = paths.throughput.sel(stage=["tex_data", "filter", "tex_writeback"])
    assert np.round(tex).values.tolist() == [45, 43, 42]
