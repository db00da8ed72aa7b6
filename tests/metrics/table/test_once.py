"""Results that are kept with a table."""

import gpuperf_widgets as gw
from gpuperf_widgets.metrics.table.once import once_per_table
from gpuperf_widgets.metrics.table.table import Table


def test_a_result_is_shared_only_by_calls_with_the_same_table_and_arguments():
    @once_per_table
    def fresh(table, name):
        return object()

    table = Table(gw.example("lavamd"))
    first = fresh(table, "a")
    assert fresh(table, "a") is first
    assert fresh(table, "b") is not first
    assert fresh(Table(table.ds), "a") is not first
    assert fresh(table.scratch(), "a") is not first
