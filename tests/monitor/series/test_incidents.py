import copy

import msgspec
import numpy as np
import pytest

from benchmarks.traffic import START, fleet, shop
from kref.monitor.series import Incidents, series
from kref.schemas.settings import Settings

MINUTE, HOUR, DAY = 60, 3600, 86_400


def alerts(incidents):
    return [incident for incident in incidents if incident.severity == "alert"]


def seconds(time):
    return (time - START) / 1000


def failing(traffic, start, end, share=0.4, **slice):
    traffic.set(traffic.some(traffic.rows(start, end, **slice), share), "result", "error")
    return traffic


def two_faults():
    traffic = failing(shop(2, 90 * MINUTE), 50 * MINUTE, 65 * MINUTE, site="reno")
    traffic.scale(traffic.rows(50 * MINUTE, 70 * MINUTE, site="lima"), "wait_ms", 6)
    return traffic


def between(traffic, start, end):
    part = copy.copy(traffic)
    part.keep(traffic.rows(start, end))
    return part


def told(incidents):
    return [(i.id, i.start, i.opened, i.end, i.title, i.count, i.resolution) for i in incidents]


@pytest.mark.parametrize(("rate", "length"), [(1 / 60, 3 * DAY), (1, 3 * HOUR), (400, 2 * MINUTE)])
def test_steady_traffic_raises_nothing_at_any_rate(rate, length):
    assert shop(rate, length).play() == []


def test_a_failing_slice_is_one_alert_that_names_it():
    traffic = failing(shop(2, 2 * HOUR), HOUR, 90 * MINUTE, app="ios", site="oslo")
    (alert,) = traffic.play()
    assert (alert.kind, alert.slice) == ("rate", {"app": "ios", "site": "oslo"})
    assert alert.title.startswith("result error rose from ")
    assert alert.title.endswith("% where app is ios and site is oslo")
    assert alert.observed == pytest.approx(0.4, abs=0.1)
    assert alert.expected < 0.05
    assert list(alert.fields) == ["result"]
    assert HOUR < seconds(alert.opened) <= HOUR + 10 * MINUTE
    assert seconds(alert.end) == pytest.approx(90 * MINUTE, abs=3 * MINUTE)
    assert alert.resolution == "recovered"


def test_a_cause_in_three_fields_is_found_though_no_series_has_it():
    slice = {"app": "browser", "page": "home", "site": "oslo"}
    (alert,) = failing(shop(200, 100), 70, 100, **slice).play(incidents := Incidents(Settings()))
    assert len(incidents.chart(alert.id).slice.items() & slice.items()) == 2
    assert alert.slice == slice
    assert alert.observed == pytest.approx(0.4, abs=0.1)


def test_unrelated_faults_at_one_time_are_an_incident_each():
    level, rate = sorted(two_faults().play(), key=lambda incident: incident.kind)
    assert (level.kind, level.slice, list(level.fields)) == ("level", {"site": "lima"}, ["wait_ms"])
    assert level.observed / level.expected == pytest.approx(6, rel=0.25)
    assert (rate.kind, rate.slice) == ("rate", {"site": "reno"})


def test_a_level_that_moves_long_after_its_records_are_flagged_is_the_same_alert():
    traffic = shop(2, 2 * HOUR)
    traffic.flag(traffic.rows(HOUR, 2 * HOUR, site="lima"), "wait_ms")
    traffic.scale(traffic.rows(90 * MINUTE, 2 * HOUR, site="lima"), "wait_ms", 6)
    (alert,) = traffic.play()
    assert (alert.kind, alert.slice) == ("level", {"site": "lima"})
    assert seconds(alert.opened) < 70 * MINUTE


def test_a_burst_before_its_slice_had_a_series_is_charted_where_it_was_seen():
    traffic = shop(300, 40)
    traffic.flag(traffic.some(traffic.rows(5, 13, site="lima"), 0.4), "wait_ms")
    (alert,) = traffic.play(incidents := Incidents(Settings()))
    assert alert.slice == {"site": "lima"}
    assert max(filter(None, incidents.chart(alert.id).observed)) > 0.05


def test_faults_of_the_whole_stream_do_not_harden_a_slice_against_its_own():
    traffic = shop(0.5, 12 * HOUR, season=0)
    for hour in 2, 4, 6:
        failing(traffic, hour * HOUR, (hour + 1) * HOUR, share=0.8)
    failing(traffic, 10 * HOUR, 11 * HOUR, share=0.15, site="reno")
    assert [alert.slice for alert in alerts(traffic.play())] == [{}, {}, {}, {"site": "reno"}]


def test_the_same_fault_rings_each_time():
    traffic = shop(100, 200)
    for start in 60, 100, 140, 180:
        traffic.scale(traffic.rows(start, start + 10, page="item"), "wait_ms", 5)
    assert [seconds(alert.start) for alert in traffic.play()] == [60, 100, 140, 180]


def test_a_fall_in_volume_is_one_alert_and_its_end_is_none():
    traffic = shop(2, 2 * HOUR)
    traffic.keep(~traffic.some(traffic.rows(HOUR, 90 * MINUTE), 0.55))
    (alert,) = traffic.play()
    assert (alert.kind, alert.slice) == ("volume", {})
    assert alert.observed / alert.expected == pytest.approx(0.45, abs=0.12)


def test_a_stream_that_stops_is_silent_unless_its_records_were_lost():
    traffic, stop = shop(2, HOUR), START + 1000 * HOUR
    watching, skipping = Incidents(Settings()), Incidents(Settings())
    for incidents in watching, skipping:
        traffic.play(incidents, finish=False)
    (alert,) = watching.advance(stop + 60_000)
    assert (alert.kind, alert.start, alert.slice) == ("silence", stop, {})
    assert alert.title.startswith("no records at all")
    skipping.skip(stop + 600_000)
    assert skipping.advance(stop + 600_000) == []


@pytest.mark.parametrize("slice", [{"host": "h7"}, {"site": "oslo"}])
def test_a_silent_host_or_site_is_one_alert(slice):
    traffic = fleet(60, 1, 120, 2 * HOUR)
    traffic.keep(~traffic.rows(80 * MINUTE, 2 * HOUR, **slice))
    (alert,) = traffic.play()
    assert (alert.kind, alert.slice, alert.ongoing) == ("silence", slice, True)
    assert seconds(alert.opened) <= 92 * MINUTE


def test_a_host_is_named_though_its_site_was_out_of_range_while_it_reported_alone():
    traffic = fleet(20, 1, 300, 5 * HOUR)
    traffic.scale(traffic.rows(4 * HOUR, 280 * MINUTE, host="h1"), "gauge0", 20)
    assert [alert.slice for alert in alerts(traffic.play())] == [{"host": "h1"}]


def test_a_host_that_is_replaced_while_it_is_slow_leaves_an_alert_about_its_slowness():
    traffic = fleet(12, 1, 60, 2 * HOUR)
    traffic.keep(~traffic.rows(0, DAY, host="h4"))
    traffic.scale(traffic.rows(HOUR, 63 * MINUTE, host="h0"), "gauge0", 20)
    traffic.set(traffic.rows(63 * MINUTE, DAY, host="h0"), "host", "h4")
    (alert,) = alerts(traffic.play())
    assert (alert.kind, alert.slice, alert.ongoing) == ("level", {"host": "h0"}, False)


def test_a_new_error_message_accounts_for_the_failures_that_it_adds():
    traffic = shop(2, 2 * HOUR)
    rows = traffic.some(traffic.rows(HOUR, DAY, site="reno"), 0.06)
    traffic.set(rows, "build", "b43")
    traffic.set(rows, "result", "error")
    assert [alert.slice for alert in alerts(traffic.play())] == [{"build": "b43"}]


def test_a_climb_that_the_forecast_follows_is_one_lasting_alert_and_a_steady_trend_is_none():
    trend, climb = (fleet(1, 1, 300, 4 * DAY) for _ in range(2))
    days = seconds(trend.times) / DAY
    for traffic in trend, climb:
        traffic.columns, traffic.entities = traffic.columns.select(("gauge0",), ()), ()
    trend.columns.numbers[:, 0] *= 1 + days / 20
    climb.columns.numbers[:, 0] *= 1 + np.sin(days * 9) / 5 + np.maximum(days - 3, 0) / 2
    # A lone reading that sets a record rings by itself.
    assert [each for each in trend.play() if seconds(each.end) > seconds(each.start) + 300] == []
    (alert,) = [each for each in climb.play() if seconds(each.opened) > 3 * DAY]
    assert seconds(alert.end) > seconds(alert.opened) + 8 * HOUR


def test_the_volume_is_no_new_value_after_a_gap_in_the_first_hours():
    traffic = fleet(1, 1, 300, 2 * DAY)
    traffic.columns, traffic.entities = traffic.columns.select(("gauge0",), ()), ()
    traffic.keep(~traffic.rows(65 * MINUTE, 20 * HOUR))
    assert "new" not in [each.kind for each in traffic.play()]


def test_the_end_of_a_change_that_became_normal_is_a_notice():
    traffic = shop(100, 170)
    traffic.scale(traffic.rows(50, 130, page="item"), "wait_ms", 5)
    incidents = traffic.play(Incidents(Settings(normal_after_seconds=20)))
    assert [(each.severity, each.resolution) for each in incidents] == [
        ("alert", "became normal"),
        ("notice", "became normal"),
    ]


def test_a_new_build_is_a_notice_unless_it_fails_more():
    traffic = shop(2, 100 * MINUTE)
    traffic.set(traffic.rows(HOUR, DAY, build="b41"), "build", "b43")
    (notice,) = copy.deepcopy(traffic).play()
    assert (notice.severity, notice.kind, notice.slice) == ("notice", "new", {"build": "b43"})
    (alert,) = alerts(failing(traffic, HOUR, DAY, 0.1, build="b43").play())
    assert (alert.kind, alert.slice) == ("rate", {"build": "b43"})


def test_a_lasting_fault_stays_open_until_it_becomes_normal_or_is_accepted():
    traffic = failing(shop(2, 2 * HOUR), 50 * MINUTE, DAY, site="reno")
    assert [alert.ongoing for alert in traffic.play()] == [True]
    (alert,) = traffic.play(Incidents(Settings(normal_after_seconds=15 * MINUTE)))
    assert alert.resolution == "became normal"

    incidents, later = Incidents(Settings()), between(traffic, HOUR, DAY)
    (alert,) = between(traffic, 0, HOUR).play(incidents, finish=False)
    assert incidents.accept(alert.id)
    assert [each.resolution for each in incidents.news()] == ["accepted"]
    assert [each.id for each in later.play(incidents) if each.id != alert.id] == []


@pytest.mark.parametrize(("end", "resolution"), [(DAY, None), (100 * MINUTE, "recovered")])
def test_an_acceptance_that_is_taken_back_leaves_the_old_baseline(end, resolution):
    traffic = failing(shop(2, 130 * MINUTE), 50 * MINUTE, end, site="reno")
    incidents = Incidents(Settings())
    (alert,) = between(traffic, 0, HOUR).play(incidents, finish=False)
    incidents.accept(alert.id)
    between(traffic, HOUR, 95 * MINUTE).play(incidents, finish=False)
    incidents = Incidents(Settings(), incidents.dump())
    assert [incidents.take_back(alert.id), incidents.take_back(alert.id)] == [True, False]
    (again,) = between(traffic, 95 * MINUTE, DAY).play(incidents)
    assert (again.id, again.slice, again.resolution) == (alert.id, {"site": "reno"}, resolution)
    assert again.expected < 0.05


def test_what_is_like_an_incident_that_was_accepted_after_its_end_is_a_notice():
    traffic, incidents = shop(100, 170), Incidents(Settings())
    for start in 60, 100, 140:
        traffic.scale(traffic.rows(start, start + 10, page="item"), "wait_ms", 5)
    (first,) = between(traffic, 0, 90).play(incidents, finish=False)
    assert incidents.accept(first.id)
    assert between(traffic, 90, 130).play(incidents, finish=False)[-1].severity == "notice"
    assert incidents.take_back(first.id)
    assert between(traffic, 130, DAY).play(incidents)[-1].severity == "alert"


def test_a_chart_shows_the_series_leave_its_band_and_stays_small():
    traffic, incidents = failing(shop(1, 7 * HOUR), HOUR, DAY, site="reno"), Incidents(Settings())
    traffic.scale(traffic.rows(HOUR, 2 * HOUR, site="lima"), "wait_ms", 6)
    for alert in traffic.play(incidents):
        chart = incidents.chart(alert.id)
        times, observed = seconds(np.array(chart.times)), np.array(chart.observed)
        before = times + chart.step / 1000 <= HOUR
        during = (times >= HOUR) & (times < seconds(alert.end) - 10 * MINUTE)
        assert (chart.slice, len(times) <= 200) == (alert.slice, True)
        assert times[0] < 40 * MINUTE < seconds(alert.end) - 10 * MINUTE < times[-1]
        assert np.mean(((chart.low <= observed) & (observed <= chart.high))[before]) > 0.8
        assert np.mean((observed > chart.high)[during]) > 0.8
        assert observed[during].mean() == pytest.approx(alert.observed, rel=0.1)
    assert alert.id == 2


def test_what_comes_every_night_rings_twice():
    traffic = shop(1 / 70, 4.5 * DAY)
    for day in range(1, 5):
        rows = traffic.rows(day * DAY + 10 * HOUR, day * DAY + 11 * HOUR)
        traffic.scale(rows, "basket_eur", 100)
    severities = [incident.severity for incident in traffic.play()]
    assert severities[:2] == ["alert", "alert"]
    assert "alert" not in severities[2:]


def test_a_morning_that_never_comes_is_missed_once_the_day_is_known():
    traffic = shop(1 / 40, 3.6 * DAY, season=0)
    hours = seconds(traffic.times) / HOUR
    quiet = (hours % 24 < 9) | (hours > 72)
    traffic.keep(~traffic.some(quiet, 0.8))
    last = alerts(traffic.play())[-1]
    assert (last.kind, last.slice) == ("volume", {})
    assert 81 * HOUR < seconds(last.opened) <= 83.5 * HOUR


def test_neither_cuts_nor_order_nor_a_new_leader_change_the_result():
    traffic, incidents, found = two_faults(), Incidents(Settings()), {}
    partition = traffic.random.integers(3, size=len(traffic.times))
    for start in range(0, 90 * MINUTE, 777):
        for each in traffic.random.permutation(3):
            rows = traffic.rows(start, start + 777) & (partition == each)
            incidents.absorb([traffic.tally(rows)])
        until = min(START + 1000 * (start + 777), traffic.times[-1])
        found |= {each.id: each for each in incidents.advance(int(until))}
        incidents = Incidents(Settings(), incidents.dump())
    found |= {each.id: each for each in incidents.finish()}
    assert told(found[id] for id in sorted(found)) == told(traffic.play())


def test_the_input_cut_off_at_opened_gives_the_same_incident():
    traffic = shop(2, 80 * MINUTE)
    traffic.keep(~traffic.some(traffic.rows(HOUR, DAY), 0.6))
    (whole,) = traffic.play()
    traffic.keep(traffic.times < whole.opened)
    (cut,) = traffic.play()
    assert (cut.opened, cut.kind, cut.slice) == (whole.opened, whole.kind, whole.slice)


def test_late_records_are_counted_and_a_stray_time_changes_nothing():
    traffic, incidents = shop(2, HOUR), Incidents(Settings())
    traffic.play(incidents, finish=False)
    incidents.absorb([traffic.tally(slice(10))])
    traffic.times[-1] += 3650 * DAY * 1000
    incidents.absorb([traffic.tally(slice(-1, None))])
    assert (incidents.late, incidents.finish()) == (10, [])


def test_windows_follow_a_stream_that_speeds_up():
    slow, incidents = shop(1, 30 * MINUTE, season=0), Incidents(Settings())
    slow.play(incidents, finish=False)
    assert incidents.window == 60_000
    fast = shop(250, 7 * MINUTE, season=0)
    fast.times += 30 * MINUTE * 1000
    fast.play(incidents)
    assert incidents.window == 1000


def test_a_large_fleet_that_reports_all_at_once_keeps_a_window_for_each_report():
    traffic, incidents = fleet(3000, 1, 60, 25 * MINUTE), Incidents(Settings())
    traffic.times = traffic.times // 60_000 * 60_000
    assert (traffic.play(incidents, step=3000), incidents.window) == ([], 60_000)


def test_series_past_the_cap_are_counted_and_the_broadest_are_kept(monkeypatch):
    monkeypatch.setattr(series, "MOST_SERIES", 50)
    traffic, incidents = fleet(100, 2, 60, HOUR), Incidents(Settings())
    traffic.keep(~traffic.some(traffic.rows(50 * MINUTE, HOUR), 0.7))
    assert [alert.kind for alert in traffic.play(incidents)][:1] == ["volume"]
    assert incidents.series == 50
    assert incidents.dropped > 0


def test_a_forgotten_field_leaves_nothing_behind():
    incidents = Incidents(Settings())
    two_faults().play(incidents, finish=False)
    assert b"lima" in incidents.dump()
    incidents.forget(lambda field: field == "site")
    assert b"lima" not in incidents.dump() + msgspec.json.encode(incidents.listed)
    assert incidents.advance(START + 1000 * 2 * HOUR)[0].kind == "silence"


def test_huge_and_negative_numbers_do_no_harm():
    traffic = shop(2, 80 * MINUTE)
    traffic.columns.numbers[:, 1] -= 20
    traffic.columns.numbers[[2000, 3000], 0] = 1e100, -1e100
    traffic.columns.numbers[traffic.rows(70 * MINUTE, DAY), 1] -= 100
    (alert,) = (each for each in traffic.play() if "basket_eur" in each.fields)
    assert alert.observed - alert.expected == pytest.approx(-100, abs=10)
