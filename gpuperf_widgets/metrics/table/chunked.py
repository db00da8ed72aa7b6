"""What a `Table` does differently when its profile is Dask-backed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.table.cells import Gathered
from gpuperf_widgets.metrics.table.table import Table

# What a column that has not been fetched holds in each trial run. In the first, every metric seems
# recorded, so the job asks only for its first choices. In the later ones none does, so the job
# asks for all of its alternatives at once.
_STAND_INS = (1.0, np.nan, np.nan)


def rehearse(table: Table, job: Callable[[Table], object]) -> None:
    """Fetch the columns that `job` will read, in few passes over the files.

    Trial runs of the job on a few rows show which they are. This changes no result.
    """
    if not isinstance(table.gathered, Gathered):
        return
    for stand_in in _STAND_INS:
        rehearsal = table.gathered.rehearsal(stand_in)
        trial = Table(table.ds.isel(kernel=rehearsal.rows), table.peaks)
        trial.gathered = rehearsal
        with suppress(ProfileError):
            job(trial)
        if not rehearsal.missed:
            return
        table.gathered.fetch(rehearsal.missed)
