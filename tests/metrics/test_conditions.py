import pickle

import numpy as np
import pytest
import xarray as xr

import gpuperf_widgets as gw
from tests.support import ELAPSED, profile

DS = profile(
    {
        "gpu__time_duration.sum": [100, 300, 600, 300],
        "sm__cycles_elapsed.avg": [100, 300, 600, 300],
        f"sm__throughput{ELAPSED}": [np.nan, 30, 90, np.nan],
    }
)
OPS = gw.rollup(DS, np.array(list("abbb")), skipna=True)


@pytest.mark.parametrize(
    "condition",
    [
        lambda time, sm: time > 200,
        lambda time, sm: time / 1000 >= 0.2,
        lambda time, sm: ~(time < time.mean()) & (sm <= 100),
        lambda time, sm: time != 100,
        lambda time, sm: time.isin([1200]),
        lambda time, sm: sm.notnull(),
        lambda time, sm: ~sm.isnull(),
        lambda time, sm: sm.quality == "upper_bound",
        lambda time, sm: pickle.loads(pickle.dumps(sm)).coverage > 0.5,
    ],
)
def test_selecting_by_a_metric_keeps_the_profiles_own_marks(condition):
    mask = condition(gw.metric(OPS, "duration"), gw.metric(OPS, "sm"))
    for selected in (OPS.where(mask, drop=True), OPS.assign_coords(x=mask).isel(kernel=[1])):
        sm = gw.metric(selected, "sm")
        assert (sm.item(), sm.quality.item(), sm.coverage.item()) == (70, "upper_bound", 0.75)


def test_marks_that_xarray_replaced_are_an_error_whose_advice_works():
    condition = gw.speed_of_light(OPS).throughput.sel(unit="SM", drop=True) > 50
    with pytest.raises(gw.ProfileError, match=r"lost its `quality`.*isel\(kernel=condition\)"):
        gw.rollup(OPS.where(condition, drop=True))
    plain = condition.reset_coords(drop=True)
    for selected in (OPS.isel(kernel=condition), OPS.where(plain, drop=True)):
        assert gw.metric(selected, "sm").quality.item() == "upper_bound"


def test_a_third_dimension_is_named():
    with pytest.raises(gw.ProfileError, match="values over 'run'"):
        gw.rollup(xr.concat([DS, DS], "run", coords="minimal", compat="equals"))


def test_arguments_of_the_wrong_type_are_named():
    with pytest.raises(TypeError, match="name is a string"):
        gw.metric(DS, ["sm"])
    with pytest.raises(TypeError, match="peaks maps a counter"):
        gw.metric(DS, "sm", peaks=[4])
