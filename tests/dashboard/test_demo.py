import itertools

import pytest
from playwright.sync_api import expect

from kref.cli.simulate import LEAD_IN, web_traffic
from tests.support.service import Replica


def test_the_demo_shows_real_data_with_its_anomalies(visit, tmp_path):
    with Replica(tmp_path, "--no-open", command=("demo",)) as replica:
        page = visit(replica).page
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.locator(".incident").first).to_be_visible()
        expect(page.locator(".stream")).to_contain_text("shuttle")
        expect(page.get_by_text("Simulated data")).to_have_count(0)


def test_simulated_traffic_is_marked_and_its_incident_leads_to_the_cause(visit, tmp_path):
    with Replica(tmp_path, "--no-open", "--data", "web", command=("demo",)) as replica:
        page = visit(replica).page
        expect(page.get_by_text("Simulated data")).to_be_visible()
        page.locator(".incident .summary", has_text="db.ms").first.click()
        expect(page.get_by_label("What sets them apart")).to_contain_text("ap-south")


@pytest.mark.parametrize("rate", [50, 400])
def test_simulated_incidents_keep_their_timing_at_any_rate(rate):
    requests = itertools.islice(web_traffic(rate), LEAD_IN, LEAD_IN + 70 * rate)
    failures = [
        n / rate for n, request in enumerate(requests) if request["http"]["status"] != "200"
    ]
    assert 59 <= min(failures) < max(failures) < 67
