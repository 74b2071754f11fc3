import itertools
import json

import pytest
from playwright.sync_api import expect

from kref.cli.simulate import LEAD_IN, web_traffic
from tests.support.service import Replica
from tests.support.traffic import records


def test_the_demo_shows_real_data_with_its_anomalies(visit, tmp_path):
    with Replica(tmp_path, "--no-open", command=("demo",)) as replica:
        page = visit(replica).page
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.locator(".incidents a, .stray").first).to_be_visible()
        expect(page.locator(".stream")).to_contain_text("shuttle")
        expect(page.get_by_text("Simulated", exact=True)).to_have_count(0)


def test_simulated_traffic_is_marked_and_its_incident_leads_to_the_cause(visit, tmp_path):
    with Replica(tmp_path, "--no-open", "--data", "web", command=("demo",)) as replica:
        page = visit(replica).page
        expect(page.get_by_text("Simulated", exact=True)).to_be_visible()
        page.locator(".incidents a", has_text="ap-south").first.click()
        expect(page.get_by_label("What sets them apart")).to_contain_text("db.ms")


def test_a_files_point_has_its_record_number_and_not_the_replays_time(visit, tmp_path):
    sent = [record | {"record": "taken", "record__": "too"} for record in records(60)]
    sent[41]["ms"] = 5000
    (tmp_path / "simulated.jsonl").write_text("\n".join(map(json.dumps, sent)))
    options = ("simulated.jsonl", "--serve", "--no-open", "--no-plot")
    with Replica(tmp_path, *options, command=("explore",)) as replica:
        viewer = visit(replica)
        page = viewer.page
        viewer.shows("60 points")
        viewer.filter("ms", 1000)
        page.get_by_role("application").press("s")
        expect(page.locator(".position")).to_have_text("record 42")
        expect(page.locator(".point dt", has_text="Time")).to_have_count(0)
        expect(page.get_by_text("Simulated", exact=True)).to_have_count(0)

        page.get_by_role("button", name="Remove").click()
        page.get_by_role("application").press("s")
        sources = [(row["kref_id"], row["kref_ts"]) for row in viewer.export()]
        assert sources == [(str(number), "") for number in range(1, 61)]


@pytest.mark.parametrize("rate", [50, 400])
def test_simulated_incidents_keep_their_timing_at_any_rate(rate):
    requests = itertools.islice(web_traffic(rate), LEAD_IN, LEAD_IN + 70 * rate)
    failures = [
        n / rate for n, request in enumerate(requests) if request["http"]["status"] != "200"
    ]
    assert 59 <= min(failures) < max(failures) < 67
