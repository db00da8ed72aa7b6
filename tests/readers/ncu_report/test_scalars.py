"""The scalars that NumPy decodes are those that were written."""

from gpuperf_widgets.readers.ncu_report.scalars import heads_of, named, scalars
from tests.support.report_writer import message


def test_whole_numbers_of_every_length_are_decoded():
    numbers = [0, *(2**bits - 1 for bits in range(1, 65)), *(2**bits for bits in range(64))]
    encoded = [message({1: 100 + at, 2: message({5: n})}) for at, n in enumerate(numbers)]
    found = scalars(encoded, heads_of(encoded))
    assert found.ids.tolist() == list(range(100, 100 + len(numbers)))
    assert found.values.tolist() == list(map(float, numbers))


def test_a_few_metrics_are_picked_by_ids_of_any_length():
    encoded = [message({1: name, 2: message({5: name + 1})}) for name in (5, 200, 20_000, 30_000)]
    found = named(encoded, heads_of(encoded), {200, 30_000, 7})
    assert list(found) == [(200, 201, encoded[1]), (30_000, 30_001, encoded[3])]
