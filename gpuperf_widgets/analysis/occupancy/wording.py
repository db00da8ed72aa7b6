"""One row's occupancy in words, for its panel and for the brief."""

from __future__ import annotations

import math

import xarray as xr

from gpuperf_widgets.analysis.labels import percent
from gpuperf_widgets.analysis.occupancy import binding_words
from gpuperf_widgets.analysis.occupancy.slots import UNKNOWN
from gpuperf_widgets.analysis.verdict.wording import LEAST_WAVES, Key, wave_share

#: Above this percentage, every slot counts as taken.
FULL = 99.99
#: Fewer waves than this do not round to one whole wave.
_ONE_WAVE = 1 - LEAST_WAVES


def achieved_text(one: xr.Dataset) -> str:
    return percent(one["achieved"].item(), one["quality"].item())


def theoretical_text(one: xr.Dataset) -> str:
    return percent(one["theoretical"].item(), one["theoretical_quality"].item())


def is_known(one: xr.Dataset, name: str) -> bool:
    return math.isfinite(one[name].item())


def limited_by(case: xr.Dataset) -> str:
    """Name the resources that limit one row, or one case that was tried."""
    return binding_words(case["limiter"].item(), case["resource"].values[case["binding"].values])


def conclusion(one: xr.Dataset) -> list[str]:
    """Write a sentence on one row of `occupancy`'s result, as pieces of which some are `Key`."""
    achieved, theoretical = Key(achieved_text(one)), Key(theoretical_text(one))
    if is_known(one, "achieved") and is_known(one, "theoretical"):
        lead = ["Occupancy is ", achieved, " of a possible ", theoretical]
    elif is_known(one, "achieved"):
        lead = ["Warps fill ", achieved, " of the slots of active SMs"]
    elif is_known(one, "theoretical"):
        lead = ["Occupancy can reach ", theoretical]
    elif "slots" in one and one["slots"].sel(use="idle").item() > FULL:
        return ["No warps ran: every SM was idle."]
    else:
        return ["No occupancy figure was collected for this row."]
    limiter, full = one["limiter"].item(), one["theoretical"].item() > FULL
    if limiter != UNKNOWN and not full:
        unsure = "probably " if one["basis"].item() == "deduced" else ""
        lead += [f", {unsure}limited by ", Key(limited_by(one))]
    if (waves := one["waves"].item()) < _ONE_WAVE:
        return [*lead, ", but ", Key("the grid"), f" is {wave_share(waves)}."]
    return [*lead, ": no resource holds it back." if full else "."]
