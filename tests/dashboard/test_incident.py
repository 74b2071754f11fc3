"""An alert's link, opened on a phone long after its records have left the feed."""

import json
import time

from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.topics import produce
from tests.support.traffic import encoded, records

TOKEN = "correct-horse-battery-staple"
SLOW, EACH_SECOND = 50, 100


def traffic(first, seconds, start):
    sent = records(seconds * EACH_SECOND, seed=first)
    return [
        record | {"time": start + 1000 * n // EACH_SECOND, "order": 9007199254740993 + 2 * n}
        for n, record in enumerate(sent, first * EACH_SECOND)
    ]


def test_an_incident_is_recalled_after_a_restart(visit, tmp_path, brokers, topic, redis_url):
    name, start = topic(), round(time.time() - 70) * 1000
    calm, faulty, later = traffic(0, 45, start), traffic(45, 5, start), traffic(50, 20, start)
    slow = [record for record in faulty if record["zone"] == "b"][:SLOW]
    for record in slow:
        record["ms"] += 900
    options = ("--brokers", brokers, "--topic", name, "--redis", redis_url, "--time", "time")
    small_feed = ("--feed-history-mb", 0.1, "--keep", "order")
    with Replica(tmp_path, *options, *small_feed, env={"KREF_TOKEN": TOKEN}) as replica:
        replica.http.headers["authorization"] = f"Bearer {TOKEN}"
        produce(brokers, name, encoded(calm))
        replica.counted(len(calm))
        wait_for(lambda: replica.get("/v1/status")["state"] == "running")
        produce(brokers, name, encoded(faulty))
        replica.counted(len(calm + faulty))
        produce(brokers, name, encoded(later))
        replica.counted(len(calm + faulty + later))

        def about_ms():
            listed = replica.get("/v1/incidents")["incidents"]
            return next((one for one in listed if "ms" in one["fields"]), None)

        id = wait_for(about_ms)["id"]
        assert replica.stop() == 0
        replica.start()

        viewer = visit(replica, address=f"/#incident={id}", **PHONE)
        page = viewer.page
        page.get_by_label("token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".incident .heading h2")).to_contain_text("ms")
        expect(page.locator(".incident .heading h2")).to_be_in_viewport()
        expect(page.locator(".plot .band")).to_be_in_viewport()
        expect(page.locator(".trait").first).to_contain_text("ms")
        expect(page.locator(".trait", has_text="zone")).to_contain_text("b in")
        page.locator(".inset").scroll_into_view_if_needed()
        pixels = viewer.pixels(".inset canvas")
        red, blue = pixels[..., 0], pixels[..., 2]
        assert (red > blue + 100).sum() > 100 and (blue > red + 25).sum() > 100
        kept = replica.get(f"/v1/incidents/{id}/records")["records"]
        exported = list(map(json.loads, viewer.saved("JSON Lines").splitlines()))
        assert len(exported) == len(kept) and all(record in exported for record in slow)
        assert viewer.fits()

        viewer.button("This is normal").dblclick()
        expect(page.locator(".standing")).to_contain_text("marked normal")
        assert replica.get(f"/v1/incidents/{id}")["resolution"] == "accepted"
        viewer.button("Undo").tap()
        expect(viewer.button("This is normal")).to_be_visible()
        assert replica.get(f"/v1/incidents/{id}")["resolution"] != "accepted"

        page.locator("button.record").first.tap()
        expect(page.get_by_label("Record", exact=True)).to_contain_text(str(exported[-1]["order"]))

        # A paused page has them too, and has each once when it resumes.
        page.get_by_role("tab", name="Incidents").tap()
        page.get_by_text("All incidents").tap()
        viewer.button("Pause").tap()
        page.locator(f".incidents a[href='#incident={id}']").tap()
        expect(page.get_by_label("Records")).to_contain_text(str(len(kept)))
        viewer.button("Resume").tap()
        assert len(viewer.export()) == len(kept)

        page.evaluate("location.hash = 'incident=999'")
        expect(page.get_by_text("Incident 999 cannot be shown")).to_be_visible()
        viewer.button("Sign out").tap()
        expect(page.get_by_label("token")).to_be_visible()
