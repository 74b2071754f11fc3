import numpy as np
import pytest

from tests.support.scoring import Fitted, numeric
from tests.support.traffic import records

LOADINGS = np.random.default_rng(9).normal(size=(3, 12))
STREAMS = {
    "gaussian": lambda r, n: r.normal(size=(n, 12)),
    "log-normal": lambda r, n: r.lognormal(size=(n, 12)),
    "heavy tails": lambda r, n: r.standard_t(3, size=(n, 12)),
    "correlated": lambda r, n: r.normal(size=(n, 3)) @ LOADINGS + 0.3 * r.normal(size=(n, 12)),
    "counts": lambda r, n: r.poisson([0.05, 0.5, 5, 50], (n, 4)).astype(float),
    "cache misses": lambda r, n: r.normal(size=(n, 2)) + [80, 0] * (r.random((n, 1)) < 0.07),
}


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
def test_a_clean_stream_is_seldom_flagged(stream):
    random = np.random.default_rng(0)
    fitted = Fitted(numeric(stream(random, 3000)))
    assert fitted.baseline.calibrated
    assert fitted.flags(numeric(stream(random, 20_000))).mean() <= 0.005


@pytest.mark.parametrize("rate", [0.0005, 0.01, 0.1])
def test_the_share_flagged_follows_the_rate(rate):
    random = np.random.default_rng(1)
    fitted = Fitted(numeric(random.normal(size=(4000, 8))), false_alarm_rate=rate)
    assert rate / 8 < fitted.flags(numeric(random.normal(size=(50_000, 8)))).mean() < rate * 2


def test_one_record_in_forty_is_no_anomaly_where_all_the_others_are_alike():
    sample = [{"level": "info" if at % 40 else "warn"} for at in range(2000)]
    flags = Fitted(sample).flags([{"level": level} for level in ("info", "warn", "fatal")])
    assert flags.tolist() == [False, False, True]


@pytest.mark.parametrize("count", [1, 2, 20, 100, 399])
def test_a_small_sample_scores_but_flags_nothing(count):
    fitted = Fitted(records(count))
    wild = [{"ms": 1e9, "kb": 4, "zone": "a"}]
    assert not fitted.baseline.calibrated
    assert fitted.score(wild)[0] > fitted.score(records(1))[0]
    assert not fitted.flags(wild).any()


def test_a_lower_rate_needs_a_larger_sample():
    assert Fitted(records(400)).baseline.calibrated
    assert not Fitted(records(1000), false_alarm_rate=1e-5).baseline.calibrated
    strict = Fitted(records(2000), false_alarm_rate=1e-6)
    assert strict.flags([{"ms": 900, "kb": 4, "zone": "a"}, {"ms": 50, "kb": 4, "zone": "?"}]).all()


def test_scores_are_comparable_across_frames():
    random = np.random.default_rng(2)
    quantiles = [
        np.quantile(Fitted(numeric(make(random, 2000))).score(numeric(make(random, 5000))), 0.95)
        for make in (STREAMS["gaussian"], STREAMS["log-normal"], STREAMS["correlated"])
    ]
    assert quantiles == pytest.approx([-np.log(0.05)] * 3, abs=0.6)


@pytest.mark.parametrize("kind", ["scattered", "alike"])
def test_anomalies_in_the_sample_do_not_hide_later_ones(kind):
    random = np.random.default_rng(3)

    def anomalies(count):
        numbers = random.normal(size=(count, 12))
        if kind == "alike":
            return numbers + 3
        numbers[np.arange(count), random.integers(12, size=count)] += 9
        return numbers

    sample = random.permutation(np.vstack([random.normal(size=(1800, 12)), anomalies(200)]))
    fitted = Fitted(numeric(sample))
    assert fitted.flags(numeric(anomalies(500))).mean() > 0.97
    assert fitted.flags(numeric(random.normal(size=(10_000, 12)))).mean() <= 0.005
    assert fitted.baseline.background == pytest.approx(0.1, abs=0.02)


def test_a_category_of_traffic_that_is_far_from_the_rest_is_normal():
    random = np.random.default_rng(4)

    def traffic(count):
        batch = random.random(count) < 0.06
        numbers = random.normal(size=(count, 6)) + 10 * batch[:, None]
        return [
            dict(zip("abcdef", row, strict=True)) | {"kind": "batch" if job else "web"}
            for row, job in zip(numbers.tolist(), batch, strict=True)
        ]

    assert Fitted(traffic(2000)).flags(traffic(5000)).mean() <= 0.005


def test_a_field_that_wanders_is_given_room_to_go_on():
    random = np.random.default_rng(5)
    numbers = random.normal(size=(4000, 4))
    assert Fitted(numeric(numbers[:2000])).baseline.steady
    numbers[:, 0] += np.arange(4000) / 50
    fitted = Fitted(numeric(numbers[:2000]))
    assert not fitted.baseline.steady
    assert fitted.flags(numeric(numbers[2000:3000])).mean() < 0.03


def test_a_slow_level_may_leave_its_range_but_a_noisy_field_may_not():
    random = np.random.default_rng(6)
    numbers = random.normal(size=(2000, 30))
    numbers[:, 0] = np.sin(np.arange(2000) / 400) * 1.4
    fitted, later = Fitted(numeric(numbers)), random.normal(size=(2, 200, 30))
    later[0, :, 0], later[1, :, 0], later[1, :, 1] = -25, 0, -25
    assert fitted.flags(numeric(later[0])).mean() < 0.05
    assert fitted.flags(numeric(later[1])).all()


@pytest.mark.parametrize(("spread", "flagged"), [(0, 1), (6, 0)])
def test_strays_of_one_size_are_anomalies_and_those_of_all_sizes_a_tail(spread, flagged):
    random = np.random.default_rng(7)
    numbers = random.normal(size=(6000, 12))
    numbers[::100, 0] += 10 * np.exp(spread * random.random(60))
    fitted, later = Fitted(numeric(numbers[:4000])), random.normal(size=(100, 12))
    later[:, 0] = 10
    assert fitted.flags(numeric(later)).mean() == pytest.approx(flagged, abs=0.2)
