import pytest

from tests.support.incidents import Teller, incident

NOW, SECOND, MINUTE = 1_700_000_000_000, 1000, 60_000


@pytest.fixture
def teller():
    return Teller()


@pytest.fixture
def said(teller):
    def said(after, *incidents):
        found = (entry.notification for entry in teller(NOW + after, *incidents))
        return [(each.id, each.event, each.paged) for each in found]

    return said


def test_an_opening_real_changes_and_a_closing_are_each_told_once(said):
    narrower = {"slice": {"region": "eu", "version": "2"}}
    assert said(0, incident(1)) == [(1, "opened", True)]
    assert said(SECOND, incident(1, **narrower)) == []
    assert said(10 * SECOND, incident(1, **narrower)) == [(1, "changed", True)]
    assert said(5 * MINUTE, incident(1, **narrower, observed=0.1, count=99, title="new")) == []
    assert said(6 * MINUTE, incident(1, **narrower, observed=0.2)) == [(1, "changed", True)]
    assert said(6 * MINUTE, incident(1, ongoing=False)) == [(1, "closed", True)]
    assert said(7 * MINUTE, incident(1)) == [(1, "opened", True)]


def test_a_notice_pages_only_once_it_becomes_an_alert(said):
    notices = incident(1, severity="notice"), incident(2, severity="notice")
    assert said(0, *notices) == [(1, "opened", False), (2, "opened", False)]
    over = incident(2, severity="notice", ongoing=False)
    assert said(SECOND, incident(1), over) == [(1, "changed", True), (2, "closed", False)]


def test_a_backlog_pages_only_for_what_is_still_open_at_its_end(teller, said):
    teller.watermark.expect(["t:0"])
    clocks = teller.watermark.clocks
    clocks.time = NOW - 600 * MINUTE
    assert said(0, incident(1), incident(2)) == [(1, "opened", False), (2, "opened", False)]
    clocks.time += 300 * MINUTE
    assert said(9 * MINUTE, incident(1, ongoing=False), incident(2)) == [(1, "closed", False)]
    clocks.partitions["t:0"].caught_up = True
    over = incident(3, ongoing=False)
    assert said(10 * MINUTE, incident(2), over) == [(2, "changed", True), (3, "closed", False)]


def test_a_service_that_is_behind_and_not_catching_up_still_pages(teller, said):
    teller.watermark.expect(["t:0"])
    teller.watermark.clocks.time = NOW - 600 * MINUTE
    assert said(0, incident(1)) == [(1, "opened", False)]
    teller.watermark.clocks.time += 11 * SECOND
    assert said(11 * SECOND, incident(1)) == [(1, "changed", True)]


def test_a_storm_is_capped_and_summarised_until_it_is_over(teller, said):
    entries = teller(NOW, *map(incident, range(1, 61)))
    *pages, storm = (entry.notification for entry in entries if entry.notification.paged)
    assert (len(entries), [page.id for page in pages]) == (61, list(range(1, 11)))
    assert storm.title == "A storm: 50 more alerts, 50 still open. The latest: trouble 60"
    assert len({entry.notification.key for entry in entries}) == 61
    assert len(teller.head.firing()) == 11

    ended = [incident(id, ongoing=False) for id in range(1, 61)]
    assert sum(paged for *_, paged in said(SECOND, *ended)) == 10
    assert said(MINUTE, incident(61)) == [(61, "opened", False), (None, "changed", True)]
    assert said(6 * MINUTE, incident(61), incident(62)) == [(62, "opened", True)]
    assert said(7 * MINUTE, incident(61, ongoing=False))[-1] == (None, "closed", True)
    assert [entry.notification.id for entry in teller.head.firing()] == [62]
