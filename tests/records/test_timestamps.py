import pytest

from kref.records.timestamps import to_time, to_times

NOW = 1_767_225_600


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-01-01T00:00:00.123456Z", "2026-01-01 01:00:00+01:00"],
        ["2026-01-01T00:00:00.5", "1969-12-31 23:59:59.9999"],
        ["2026-01-01T00:00:00", "2026-01-01T00:00:00Z", "soon: or later"],
        ["20260101", "20260102"],
        [NOW, NOW + 0.0005, 0],
        *([NOW * 10**power + 999_999, NOW * 10**power] for power in (3, 6, 9)),
        [NOW * 1000, NOW * 10**6],
        [NOW, True, None],
        [10**400],
        [],
    ],
)
def test_times_are_the_same_together_as_one_by_one(cells):
    assert to_times(cells, "auto") == [to_time(cell, "auto") for cell in cells]


@pytest.mark.parametrize(
    "text",
    ["1 Jan 2026 1:02:03.5 PM", "01.01.2026 13:02:03,5", "[01/Jan/2026:18:32:03.5 +0530]"],
)
def test_minutes_and_seconds_count_in_any_spelling(text):
    assert to_time(text, "auto") == (NOW + 13 * 3600 + 123) * 1000 + 500
