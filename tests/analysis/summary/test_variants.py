"""`summary` of a dict: variants side by side, paired as `compare` pairs them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuperf_widgets as gw
from tests.support import profile, real

TIME = "gpu__time_duration.sum"


def ran(**times):
    return profile({TIME: list(times.values())}, kernel_name=list(times))


@pytest.mark.parametrize("name", ["sgemm", "sgemm<{}>"])
def test_a_sweep_over_a_template_argument(name):
    sweep = {}
    for tile, time in {16: 800, 32: 400, 64: 1000}.items():
        names = ["fill", name.format(tile)]
        signatures = ["fill(float*)", f"void sgemm<{tile}>(float*)"]
        sweep[tile] = profile({TIME: [200, time]}, kernel_name=names, demangled=signatures)
    table = gw.summary(sweep)
    assert table.index.names == ["kernel", "variant"]
    assert table.index.tolist() == [(k, t) for k in (name.format(16), "fill") for t in sweep]
    assert table["speedup"].tolist() == [1, 2, 0.8, 1, 1, 1]
    assert table["share"].tolist()[::3] == [80, 20]
    assert "From “16” to “32”. In all: 1.67× faster" in repr(table)
    assert gw.summary(sweep, top=1).equals(table.head(3))
    assert_allclose(gw.summary(sweep, "all")["speedup"], [1, 1000 / 600, 1000 / 1200])


def test_kernels_that_one_variant_fuses_are_one_row_in_all():
    table = gw.summary(
        {
            "plain": ran(load=5, mul=30, add=10),
            "tuned": ran(load=5, mul=10, add=10),
            "fused": ran(load=5, fma=10),
        }
    )
    both = table.loc["mul + add"]
    assert both["speedup"].to_dict() == {"plain": 1, "tuned": 2, "fused": 4}
    assert both["launches"].tolist() == [2, 2, 1]
    assert "fused (fma)" in repr(table)


def test_work_that_only_some_variants_have_is_kept_and_has_no_speedup():
    variants = {"a": ran(old=7, x=10), "b": ran(x=5, new=50), "c": ran(x=20, new=1)}
    table = gw.summary(variants)
    assert table.index.tolist() == [
        *[("new", "b"), ("new", "c")],
        *[("x", "a"), ("x", "b"), ("x", "c"), ("old", "a")],
    ]
    assert_allclose(table["speedup"], [np.nan, np.nan, 1, 2, 0.5, 1])
    assert table["time"].groupby("variant").sum().to_dict() == {"a": 17, "b": 55, "c": 21}


def test_what_makes_a_speedup_doubtful_is_a_warning():
    twice = profile({TIME: [10, 10]}, kernel_name=["x", "x"])
    with pytest.warns(gw.ProfileWarning, match="From “a” to “b”. Launch counts differ"):
        table = gw.summary({"a": twice, "b": ran(x=10)})
    assert table["launches"].tolist() == [2, 1]
    assert "2.00× (1.00× per launch)" in repr(table)


def test_a_speedup_that_the_clock_gave_is_shown_in_cycles_too():
    def at(hertz, *times):
        counted = {TIME: list(times), "sm__cycles_elapsed.avg.per_second": [hertz] * len(times)}
        return profile(counted, kernel_name=["x"] * len(times))

    variants = {"a": at(1e9, 100), "same": at(1e9, 50), "boost": at(2e9, 40), "both": at(2e9, 5, 5)}
    with pytest.warns(gw.ProfileWarning, match="SM clocks differ") as caught:
        lines = repr(gw.summary(variants)).splitlines()
    assert [one.category for one in caught].count(gw.ProfileWarning) == 1
    assert lines[0].startswith("Kernel")
    assert lines[2].endswith("2.00×")
    assert lines[3].endswith("2.50× (1.25× in cycles)")
    assert lines[4].endswith("10× (10× in cycles per launch)")


def test_a_variant_with_an_untimed_launch_has_no_speedup():
    partly = profile({TIME: [10, np.nan]}, kernel_name=["x", "x"])
    whole = profile({TIME: [10, 10]}, kernel_name=["x", "x"])
    with pytest.warns(gw.ProfileWarning, match="no speedup"):
        assert_allclose(gw.summary({"a": whole, "b": partly})["speedup"], [1, np.nan])
    with pytest.warns(gw.ProfileWarning, match="no speedup"):
        assert gw.summary({"a": partly, "b": whole})["speedup"].isna().all()


def test_a_metric_that_one_variant_lacks_is_nan_there():
    counted = profile({TIME: 5, "dram__bytes.sum": 64}, kernel_name="x")
    table = gw.summary({"a": ran(x=10), "b": counted}, metrics=["dram_bytes"])
    assert_allclose(table["dram_bytes"], [np.nan, 64])
    with pytest.raises(gw.MissingMetric):
        gw.summary({"a": ran(x=10), "b": counted}, metrics=["l2"])


def test_one_variant_and_the_kernels_of_one_profile():
    assert gw.summary({(16, 8): ran(x=10)})["speedup"].to_dict() == {("x", (16, 8)): 1}
    ladder = dict(list(ran(a=12, b=4, c=3).groupby("kernel_name")))
    assert gw.summary(ladder)["speedup"].tolist() == [1, 3, 4]


@pytest.mark.filterwarnings("ignore::gpuperf_widgets.ProfileWarning")
def test_real_speedups_are_those_of_compare():
    before, after = (real(f"nsys-runs/emit-nvtx-2gpu-{side}*") for side in ("before", "after"))
    table = gw.summary({"before": before, "after": after}).xs("after", level="variant")
    assert table["speedup"].to_dict() == gw.compare(before, after)["speedup"].to_series().to_dict()


@pytest.mark.parametrize(
    ("variants", "error", "message"),
    [
        ({}, ValueError, "no variants"),
        ({"a": "a.ncu-rep"}, TypeError, "'a' is a str, not an opened profile"),
        ({1: ran(x=1), "1": ran(x=1)}, ValueError, "a name of its own"),
        ({"a": ran(x=1).isel(kernel=[])}, gw.ProfileError, "'a' has no kernels"),
    ],
)
def test_bad_variants(variants, error, message):
    with pytest.raises(error, match=message):
        gw.summary(variants)
