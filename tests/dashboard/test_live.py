"""The page while the stream, the frame and the service change under it."""

import json
import math
import random
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.traffic import records

UNSAMPLED = ("--feed-rate", 100_000)
COORDINATES = ("kref_x", "kref_y", "kref_z", "kref_hov3_x", "kref_hov3_y")


def test_it_warms_up_pauses_and_reconnects_without_losing_or_repeating_a_point(visit, tmp_path):
    with Replica(tmp_path, "--warmup-records", 200, "--warmup-seconds", 600, *UNSAMPLED) as replica:
        viewer = visit(replica, reduced_motion="no-preference")
        page, state = viewer.page, viewer.page.get_by_role("status")
        expect(page.get_by_text("Waiting for the first record")).to_be_visible()
        replica.post("/v1/records", records(80))
        expect(page.get_by_role("progressbar")).to_have_attribute("value", "80")
        replica.post("/v1/records", records(120, seed=1))
        viewer.shows("200 points")
        expect(state).to_have_text("Calibrating")
        expect(page.locator(".message.wary")).to_contain_text("Calibrating 200 records")

        viewer.button("Pause").click()
        replica.post("/v1/records", records(30, seed=2))
        expect(page.get_by_text("30 points waiting")).to_be_visible()
        viewer.shows("200 points")
        viewer.button("Resume").click()
        viewer.shows("230 points")

        assert replica.stop() == 0
        expect(state).to_have_text("Disconnected")
        page.get_by_role("tab", name="Frames").click()
        viewer.button("Pin").click()
        expect(page.get_by_role("alert")).to_contain_text("The service is not answering")
        replica.start()
        replica.post("/v1/records", records(20, seed=3))
        viewer.shows("250 points")
        expect(state).not_to_have_text("Disconnected")
        expect(page.locator(".missed")).to_have_count(0)

        lanes = page.locator(".lanes").bounding_box()
        level = lanes["y"] + 10
        viewer.drag((lanes["x"] + 1, level), (lanes["x"] + lanes["width"] + 5, level))
        assert len(viewer.export()) == 250

        # A run on new state has the same ids for other records.
        assert replica.stop() == 0
        replica.options += ["--state-dir", "other"]
        replica.start()
        replica.post("/v1/records", records(210, seed=4))
        viewer.shows("210 points")


def awkward(count, seed, stretch=1):
    """Heavy tails, gaps, a constant, and categories that are also names in JavaScript."""
    draw = random.Random(seed)
    return [
        {
            "bytes": round(draw.lognormvariate(5, 2 * stretch), 3),
            "ms": draw.choice([None, *[round(draw.gauss(0, 10 * stretch), 3)] * 9]),
            "version": 7 * stretch,
            "zone": draw.choice(
                ["a", "a", "b", "__proto__", None, *["constructor"] * (stretch - 1)]
            ),
            "cached": draw.random() < 0.3,
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize(
    "options", [(), ("--distance", "manhattan", "--nominal-encoding", "overlap", "--references", 5)]
)
def test_held_points_move_to_where_the_service_would_put_them(visit, tmp_path, options):
    with Replica(tmp_path, "--warmup-records", 400, *UNSAMPLED, *options) as replica:
        sent = awkward(400, seed=0)
        ids = replica.post("/v1/records", sent)["ids"]
        replica.counted(400)
        first = replica.post("/v1/frames/pin")["current"]
        viewer = visit(replica)
        viewer.shows("400 points")

        def held():
            viewer.press("s")
            rows = {row["kref_id"]: [float(row[c]) for c in COORDINATES] for row in viewer.export()}
            return np.array([rows[id] for id in ids])

        def as_by_the_service():
            placed = [p["kref"][:3] + p["hov3"] for p in replica.post("/v1/project", sent)]
            return pytest.approx(np.array(placed), abs=1e-4)

        # More points come while the axis is being turned.
        viewer.press("2")
        viewer.page.get_by_label("Axis ms").press("ArrowLeft")
        sent += awkward(60, seed=1, stretch=3)
        ids += replica.post("/v1/records", sent[400:])["ids"]
        viewer.shows("460 points")
        viewer.page.get_by_label("Axis ms").press("ArrowLeft")
        drafted = held()
        viewer.button("Apply for everyone").click()
        expect(viewer.page.get_by_text("The frame has changed")).to_be_visible()
        expect(viewer.page.get_by_text("Your own axes")).to_have_count(0)
        old, new = replica.get(f"/v1/frames/{first}"), replica.get("/v1/frame")
        turns = [
            math.degrees(np.angle(complex(*after) / complex(*before)))
            for before, after in zip(old["axes"], new["axes"], strict=True)
            if not np.allclose(before, after, atol=1e-5)
        ]
        assert turns == pytest.approx([20], abs=0.1)
        assert drafted == as_by_the_service()
        assert held() == as_by_the_service()

        replica.counted(460)
        replica.post("/v1/frames/unpin")
        refitted = replica.post("/v1/frames/refit")["current"]
        assert refitted != new["id"]
        # A page that opens now gets points of the first frame, and has to place them all itself.
        viewer.page.reload()
        viewer.shows("460 points")
        wait_for(lambda: held() == as_by_the_service())


def test_hostile_names_and_values_stay_text_on_the_page_and_in_the_export(visit, tmp_path):
    markup, formula, long = "<img src=x onerror=alert(1)>", "=1+1", "very_long_" * 18
    values = [markup, '=HYPERLINK("x")', "@SUM(A1)", "a;-1+1", 'two\n"lines", quoted']
    draw = random.Random(0)
    sent = [
        {
            markup: draw.choice(values),
            formula: -draw.random(),
            "__proto__": draw.random(),
            long: draw.random(),
        }
        for _ in range(300)
    ]
    with Replica(tmp_path, "--warmup-records", 300, *UNSAMPLED) as replica:
        replica.post("/v1/records", sent)
        viewer = visit(replica)
        page = viewer.page
        viewer.shows("300 points")
        page.get_by_label("Colour").select_option(index=2)
        viewer.press("Tab")
        page.get_by_role("application").press("Enter")
        expect(page.get_by_label("Record", exact=True)).to_contain_text(markup)
        viewer.press("3")
        for tab in ("Selection", "Fields", "Axes"):
            page.get_by_role("tab", name=tab).click()
            expect(page.get_by_role("tabpanel")).to_contain_text(markup)
            assert page.locator("img").count() == 1
            assert viewer.fits()

        viewer.lasso()
        rows = viewer.export()
        assert {row[markup] for row in rows} == {
            markup,
            '\'=HYPERLINK("x")',
            "'@SUM(A1)",
            "a;'-1+1",
            'two\n"lines", quoted',
        }
        assert [float(row["'=1+1"]) for row in rows] == [record[formula] for record in sent]
        assert [float(row["__proto__"]) for row in rows] == [r["__proto__"] for r in sent]
        assert list(map(json.loads, viewer.saved("JSON Lines").splitlines())) == sent


def test_a_thousand_fields_stay_searchable_and_a_sample_says_its_share(visit, tmp_path):
    draw = random.Random(0)
    sent = [{f"sensor_{n}": draw.randrange(100) / 4 for n in range(1000)} for _ in range(200)]
    with Replica(tmp_path, "--warmup-records", 200, "--feed-rate", 40) as replica:
        replica.post("/v1/records", sent)
        viewer = visit(replica)
        page = viewer.page
        coverage = page.locator(".coverage")
        expect(coverage).to_contain_text("sample of the stream")

        def share_matches_count():
            shown, share = map(int, re.findall(r"\d+", coverage.text_content()))
            return abs(shown / len(sent) * 100 - share) <= 0.5

        wait_for(share_matches_count)
        # The points that came since are all there, and those on the map are a sample still.
        before = page.locator(".shown").text_content()
        replica.post("/v1/records", sent[:1])
        expect(page.locator(".shown")).not_to_have_text(before)
        expect(coverage).to_contain_text("sample of the stream")
        viewer.press("2")
        expect(page.locator(".axis")).to_have_count(16)
        page.get_by_label("Search fields").fill("SENSOR_999")
        viewer.button("sensor_999").click()
        expect(page.locator(".axis.focused text")).to_have_text("sensor_999")


def test_a_point_gives_back_its_record_and_leads_to_its_entitys_history(visit, tmp_path):
    draw, kept = random.Random(0), [f"tag{n}" for n in range(10)]
    sent = [
        {
            "order_id": 9007199254740993 + 2 * n,
            "host": f"web-{n % 5}",
            "lat": round(51.5074 + draw.gauss(0, 0.0001), 6),
            "kb": round(draw.gauss(10 * (1 + n % 5), 1), 2),
            "message": f"GET https://shop.example/{draw.getrandbits(40):x} at +01:00",
            "password": "hunter2",
        }
        | dict.fromkeys(kept, "x")
        for n in range(1501)
    ]
    sent[-1] |= {"lat": 51.5099, "kb": "n/a"}
    keep = [word for name in ("order_id", *kept) for word in ("--keep", name)]
    with Replica(tmp_path, "--warmup-records", 1500, "--by", "host", *keep, *UNSAMPLED) as replica:
        replica.post("/v1/records", sent[:-1])
        replica.counted(1500)
        replica.post("/v1/records", sent[-1:])
        viewer = visit(replica)
        page, shown = viewer.page, sent[-1] | {"password": "***"}
        viewer.shows("1,501 points")
        expect(page.get_by_label("Colour")).to_contain_text("tag9")
        viewer.press("j")
        expect(page.get_by_label("Why")).to_contain_text(re.compile(r"51.5099.*usually 51.507"))
        rows = page.get_by_label("Record", exact=True).get_by_role("listitem").all_text_contents()
        assert rows[: len(shown)] == [f"{name}{value}" for name, value in shown.items()]
        assert json.loads(viewer.saved("JSON Lines")) == shown

        expect(page.get_by_label("History")).to_contain_text("host web-0")
        viewer.button("Select its 301 points").click()
        assert [int(row["order_id"]) for row in viewer.export()] == [
            r["order_id"] for r in sent[::5]
        ]
