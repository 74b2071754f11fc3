import math

import pytest

from kref.records.columns import Columns
from kref.records.flat import by_field, field_counts

ALIKE = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}, {"a": 3, "b": "x"}]


@pytest.mark.parametrize("last", [{"a": 4, "b": "z"}, {"b": "z", "a": 4}, {"c": 0, "a": 4}, {}])
def test_records_give_each_field_its_values_in_order_whatever_their_keys(last):
    records = [*ALIKE, last]
    paths = dict.fromkeys(path for record in records for path in record)
    expected = {path: [record[path] for record in records if path in record] for path in paths}
    assert list(by_field(records).items()) == list(expected.items())
    assert field_counts(records) == {path: len(values) for path, values in expected.items()}


def test_whatever_is_no_number_is_missing_in_a_numeric_column():
    values = [[1], "4ms", {}, None, "NA", 1e101, 10**400, "NA", 2.5]
    columns = Columns.of([{"a": v, "b": 1} for v in values], {"a": "numeric", "b": "numeric"})
    found = [None if math.isnan(number) else number for number in columns.numbers[:, 0]]
    assert found == [None, 4, None, None, None, None, None, None, 2.5]
