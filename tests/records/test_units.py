import math

import pytest

from kref.pipeline.fitting import fit_records
from kref.records.units import in_unit, quantity
from kref.schemas.settings import Settings
from tests.support.decoding import decode, encoded, rows_of


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("41.5ms", 41.5), ("0.041s", 41), ("250µs", 0.25), ("-2 s", -2000), ("1m30.5s", 90_500)],
        *[
            ("PT1M0.5S", 60_500),
            ("P1D", 86_400_000),
            ("2 KiB", 2048),
            ("1.5MB", 1.5e6),
            ("85%", 85),
        ],
        ("0.001, 0.040 : -", 0.041),
    ],
)
def test_a_duration_is_milliseconds_and_a_size_is_bytes(text, number):
    assert quantity(text) == pytest.approx(number)


@pytest.mark.parametrize("text", ["250m", "4K", "P", "PT", "502, 200", "51.5, 0.1", "-, -", "s"])
def test_other_text_is_no_quantity(text):
    assert math.isnan(quantity(text))


def test_only_like_units_convert():
    assert in_unit("1m30s", "s") == 90 and in_unit("2MB", "kB") == 2000
    assert math.isnan(in_unit("2MB", "s"))


def test_a_field_with_units_is_a_number_unless_it_names_a_few_choices():
    records = [
        {"wait": f"{n * 7 % 90}.5ms" if n % 9 else "2s", "plan": f"{8 << n % 3}GB"}
        for n in range(200)
    ]
    frame = fit_records(records, Settings())
    assert frame.kinds == {"wait": "numeric", "plan": "nominal"}
    assert rows_of(decode(encoded(records[0]), frame).columns) == [{"wait": 2000, "plan": "8GB"}]
