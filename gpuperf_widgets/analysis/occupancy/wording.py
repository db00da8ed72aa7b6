"""One row's occupancy in words, for its panel and for the brief."""

from __future__ import annotations

from gpuperf_widgets.analysis.labels import percent
from gpuperf_widgets.analysis.occupancy import Residency, binding_words
from gpuperf_widgets.analysis.occupancy.slots import UNKNOWN
from gpuperf_widgets.analysis.verdict.wording import LEAST_WAVES, Key, wave_share
from gpuperf_widgets.schema import QUALITIES, objects

#: Above this percentage, every slot counts as taken.
FULL = 99.99
#: Fewer waves than this do not round to one whole wave.
_ONE_WAVE = 1 - LEAST_WAVES


def conclusion(residency: Residency, row: int) -> list[str]:
    """Write a sentence on one row, as pieces of which some are `Key`."""
    achieved, theoretical = residency.achieved, residency.theoretical
    has, may_have = (
        Key(percent(own.value[row], QUALITIES[own.quality[row]])) for own in (achieved, theoretical)
    )
    if achieved.known[row] and theoretical.known[row]:
        lead = ["Occupancy is ", has, " of a possible ", may_have]
    elif achieved.known[row]:
        lead = ["Warps fill ", has, " of the slots of active SMs"]
    elif theoretical.known[row]:
        lead = ["Occupancy can reach ", may_have]
    elif residency.traced and residency.slots.held["idle"].value[row] > FULL:
        return ["No warps ran: every SM was idle."]
    else:
        return ["No occupancy figure was collected for this row."]
    limiter, basis = (own[row] for own in residency.limiter)
    full = theoretical.value[row] > FULL
    if limiter != UNKNOWN and not full:
        resources = binding_words(limiter, objects(residency.limits)[residency.binding[row]])
        lead += [f", {'probably ' if basis == 'deduced' else ''}limited by ", Key(resources)]
    if (waves := residency.waves.value[row]) < _ONE_WAVE:
        return [*lead, ", but ", Key("the grid"), f" is {wave_share(waves)}."]
    return [*lead, ": no resource holds it back." if full else "."]
