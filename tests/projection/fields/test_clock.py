import random
from datetime import UTC, datetime

import pytest

from kref.projection.fields import choose_fields
from kref.projection.fields.clock import find_clock
from kref.schemas.settings import Settings

NOW, DAY = 1_767_225_600, 86_400
RISING = [NOW + 7 * n for n in range(600)]
rng = random.Random(0)
OLD_ROWS = [time if rng.random() < 0.9 else NOW - rng.randrange(300 * DAY) for time in RISING]


def clock(before=None, settings=None, **columns):
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return find_clock(records, Settings(**settings or {}), before)


def iso(times):
    return [datetime.fromtimestamp(time, UTC).isoformat() for time in times]


@pytest.mark.parametrize(
    ("columns", "field"),
    [
        ({"seen": iso(RISING)}, "seen"),
        ({"created_at": RISING}, "created_at"),
        ({"created_at": OLD_ROWS, "updated_at": RISING}, "updated_at"),
        ({"received_at": RISING, "timestamp": RISING}, "timestamp"),
        ({"at": [time + rng.randrange(50) for time in RISING]}, "at"),
        ({"at": RISING[::3] + RISING[1::3] + RISING[2::3]}, "at"),
        ({"ts": [NOW + 5] * 600}, "ts"),
        (
            {"__op": ["c"] * 600, "ts": RISING, "__source_ts_ms": [NOW * 1001] * 600},
            "__source_ts_ms",
        ),
        ({"__op": ["c"] * 600, "created_at": RISING}, None),
        ({"created_at": OLD_ROWS}, None),
        ({"time": RISING[::-1]}, None),
        ({"time": rng.sample(RISING, 600)}, None),
        ({"expires_at": RISING, "bytes_sent": RISING, "time": list(range(600))}, None),
        ({"booted_at": [NOW + 5] * 600, "date": ["2026-01-01"] * 600}, None),
        ({"at": [f"01/02/2026 08:{n // 10:02}" for n in range(600)]}, None),
    ],
)
def test_the_time_is_a_field_that_runs_in_step_with_the_stream(columns, field):
    assert clock(**columns).field == field


def test_a_time_that_reads_two_ways_is_not_passed_over_in_silence():
    records = [{"timestamp": f"01/02/2026 08:{at:02}", "ms": at % 7} for at in range(60)]
    assert "'timestamp'" in (doubt := choose_fields(records, Settings()).doubt)
    assert "--time-format day-first" in doubt
    for settings in Settings(time_format="day-first"), Settings(time="none"):
        assert choose_fields(records, settings).doubt is None


def test_a_refit_keeps_the_decision():
    assert clock(clock(at=RISING), at=RISING, ts=RISING).field == "at"
    assert clock(clock(at=RISING), ts=RISING).field == "ts"
    passed = clock(created_at=OLD_ROWS)
    assert passed.reason == "the times in 'created_at' are out of step with the stream"
    assert clock(passed, created_at=RISING).field is None


@pytest.mark.parametrize("settings", [{"time": "none"}, {"ignore": ("ts",)}])
def test_settings_overrule_it(settings):
    assert clock(settings=settings, ts=RISING).field is None


def test_under_field_only_a_plain_name_is_taken():
    only = {"field": ("ms",)}
    assert clock(settings=only, seen=iso(RISING), ts=RISING).field == "ts"
    assert clock(settings=only, seen=iso(RISING)).field is None
