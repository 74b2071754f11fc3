import random
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from kref.projection.fields import choose_fields
from kref.schemas.settings import Settings

N = 600
NOW = 1_767_225_600


def fate(name, values):
    """The field's kind, or the reason that it is left out."""
    records = [{name: value, "other": at * 7 % 5 + 0.5} for at, value in enumerate(values)]
    choice = choose_fields(records, Settings())
    return choice.kinds.get(name) or choice.left_out[name]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def integers(values):
    return np.rint(values).astype(int).tolist()


@pytest.mark.parametrize("count", [1, 3, 5, N])
def test_an_ordinary_record_is_judged_alike_however_few_there_are(count, rng):
    records = [
        {
            "id": 9000 + at,
            "trace": str(uuid.UUID(bytes=rng.bytes(16))),
            "created_at": NOW + at,
            "seen": f"2026-01-01T00:{at % 60:02}:00Z",
            "link": f"https://example.org/{at}",
            "what": f"user {at} could not sign in",
            "ms": 10 * (at + 1),
            "kb": f"{rng.uniform(1, 9):.1f}",
            "zone": "abc"[at % 3],
            "cached": bool(at % 2),
        }
        for at in range(count)
    ]
    choice = choose_fields(records, Settings())
    assert choice.kinds == {
        "what.template": "nominal",
        "ms": "numeric",
        "kb": "numeric",
        "zone": "nominal",
        "cached": "nominal",
    }
    assert choice.left_out == {
        "id": "an id",
        "trace": "an id",
        "created_at": "a time",
        "seen": "a time",
        "link": "a URL",
        "what": "free text",
    }


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y",
        "%d/%m/%y",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y",
        "%d %B %Y",
        "%B %d, %Y",
        "%b %d %H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S %z",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d",
        "%Y-%m",
        "%H:%M:%S",
        "%Y年%m月%d日",
    ],
)
def test_dates_are_times_in_any_common_spelling(spelling):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    dates = [(start + timedelta(hours=25 * (at % 30))).strftime(spelling) for at in range(N)]
    assert fate("x", dates) == "a time"


@pytest.mark.parametrize(
    "text", ["10-14", "1.9.4", "10.0.0.1:8080", "may", "1/2", "2.10.11", "5xx"]
)
def test_ranges_versions_and_addresses_are_not_dates(text):
    assert fate("x", [text] * N) == "nominal"


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_epoch_numbers_are_times_in_any_unit(unit, rng):
    ordered = [(NOW + 3 * at) * unit for at in range(N)]
    assert fate("x", ordered) == "a time"
    assert fate("updatedAt", rng.permutation(ordered).tolist()) == "a time"
    assert fate("x", [str(value) for value in ordered]) == "a time"


def test_a_spreadsheets_day_numbers_are_times(rng):
    days = rng.integers(45_000, 45_400, N).tolist()
    assert (fate("Delivery day", days), fate("visits per day", days)) == ("a time", "numeric")


def test_an_unnamed_time_is_known_by_the_clock_beside_it(rng):
    records = [{"ts": NOW + at, "due": NOW + int(rng.integers(9000))} for at in range(N)]
    assert choose_fields(records, Settings()).left_out["due"] == "a time"


MEASUREMENTS = {
    "unique": lambda rng: rng.permutation(10**6)[:N].tolist(),
    "as large as a date": lambda rng: integers(rng.normal(1.6e9, 1e6, N)),
    "huge": lambda rng: integers(rng.lognormal(28, 1, N)),
    "sorted floats": lambda rng: np.sort(rng.uniform(0, 9, N)).tolist(),
    "sorted integers": lambda rng: integers(np.sort(rng.normal(500, 100, N))),
    "sorted classes": lambda rng: sorted(rng.integers(1, 4, N).tolist()),
    "sorted by chance": lambda rng: [3, 17, 18, 40, 95],
    "trending": lambda rng: integers(1000 + np.arange(N) / 3 + rng.normal(0, 2, N)),
    "trending steeply": lambda rng: integers(1000 + 5 * np.arange(N) + rng.normal(0, 8, N)),
    "wandering": lambda rng: integers(5000 + rng.normal(1, 3, N).cumsum()),
    "cyclic": lambda rng: [at // 5 % 24 for at in range(N)],
    "two levels": lambda rng: integers(rng.choice([100, 9000], N) + rng.normal(0, 9, N)),
    "constant": lambda rng: [7] * N,
}


@pytest.mark.parametrize("values", MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_a_measurement_is_kept_without_help_from_its_name(values, rng):
    assert fate("x", values(rng)) == "numeric"


def test_a_name_saves_a_measurement_that_looks_like_a_time_or_a_counter(rng):
    assert fate("disk_used", [NOW + 1000 * at for at in range(N)]) == "numeric"
    assert fate("response_time_ns", integers(rng.uniform(1e9, 2e9, N))) == "numeric"
    assert fate("price", list(range(N))) == "numeric"


def interleaved(rng, starts):
    totals = list(starts)
    for source in rng.integers(len(totals), size=N):
        totals[source] += int(rng.integers(1, 5))
        yield totals[source]


COUNTERS = {
    "row numbers": lambda rng: range(N),
    "row numbers, newest first": lambda rng: range(N, 0, -1),
    "uneven": lambda rng: (10**6 + rng.poisson(40, N).cumsum()).tolist(),
    "seldom moving": lambda rng: [1890 + at // 150 for at in range(N)],
    "reset once": lambda rng: [*range(5000, 5400), *range(200)],
    "one for each host": lambda rng: interleaved(rng, [0, 40_000, 7_000, 900_000]),
    "partitions in blocks": lambda rng: [
        start + 4 * at + part for start in (0, 300) for part in range(4) for at in range(75)
    ],
}


@pytest.mark.parametrize("values", COUNTERS.values(), ids=COUNTERS)
def test_a_counter_is_left_out(values, rng):
    assert fate("x", values(rng)) == "an ever-rising counter"


def test_counters_are_used_if_there_is_nothing_else():
    records = [{"sent": 5 * at, "id": at} for at in range(N)]
    assert choose_fields(records, Settings()).kinds == {"sent": "numeric"}


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([12, "fast", 40], "numeric"),
        ([*[20.5, 31, "41.5"] * 100, "fast", "slow", 10**400], "numeric"),
        ([*["N/A"] * 300, 4.5, 3.5, 8.25, 1.0, 9.5], "numeric"),
        ([*random.Random(0).sample(range(900), 300), *["timeout"] * 90], "numeric"),
        (["2", "3", "4", "5more"] * 50, "nominal"),
        ([*["a", "b"] * 100, 7], "nominal"),
    ],
)
def test_a_few_bad_values_do_not_change_the_kind(values, kind):
    assert fate("x", values) == kind


def test_numbers_that_are_codes_are_categories(rng):
    assert fate("http.status", rng.choice([200, 404, 503], N).tolist()) == "nominal"
    assert fate("storeId", rng.integers(8, size=N).tolist()) == "nominal"
    assert fate("x", rng.choice(["02134", "10001", "00501"], N).tolist()) == "nominal"
    assert fate("user_id", rng.integers(300, size=N).tolist()) == "an id"
    assert fate("Order Number", rng.integers(10**5, 10**6, N).tolist()) == "an id"
    assert fate("grid", rng.integers(300, size=N).tolist()) == "numeric"


def test_text_is_a_category_only_if_it_repeats(rng):
    assert fate("x", [f"city{n}" for n in rng.integers(120, size=N)]) == "nominal"
    assert (
        fate("x", rng.choice(["all of it paid back", "no loans taken yet"], N).tolist())
        == "nominal"
    )
    assert fate("x", [f"k{at}" for at in range(N)]) == "too many different values for a category"


def test_a_huge_number_is_an_id_only_if_all_its_digits_are_spelt_out(rng):
    assert fate("energy", rng.uniform(1e18, 9e20, N).tolist()) == "numeric"
    assert fate("tweet", rng.integers(4 * 10**18, 9 * 10**18, N).tolist()) == "an id"
