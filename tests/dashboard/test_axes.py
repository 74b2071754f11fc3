"""Changing the frame from the page: by touch, twice over, and beside other viewers."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.service import Replica
from tests.support.traffic import records

JAPANESE = "東京データセンターの平均応答時間ミリ秒"


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    with Replica(tmp_path_factory.mktemp("kref"), "--warmup-records", 200) as replica:
        replica.post("/v1/records", [r | {JAPANESE: n % 7} for n, r in enumerate(records(200))])
        replica.counted(200)
        yield replica


def axes(replica):
    frame = replica.get("/v1/frame")
    return dict(zip((field["name"] for field in frame["fields"]), frame["axes"], strict=True))


def test_on_a_phone_an_axis_follows_the_finger_and_every_control_is_in_reach(visit, replica):
    viewer = visit(replica, **PHONE)
    page, handle = viewer.page, f"[aria-label='Axis {JAPANESE}']"
    viewer.button("2D axes").tap()
    view = page.locator(".hov3").bounding_box()
    corner = np.array([view["x"] + view["width"] - 20, view["y"] + view["height"] - 70])
    viewer.touch_drag(viewer.centre(handle), corner)
    assert viewer.centre(handle) == pytest.approx(corner, abs=3)
    label = page.locator(".axis text", has_text=JAPANESE).bounding_box()
    assert 0 <= label["x"] < label["x"] + label["width"] <= view["width"]

    for _ in range(12):
        page.get_by_label("Axis ms").press("ArrowUp")
    assert view["y"] < viewer.centre("[aria-label='Axis ms']")[1] < view["y"] + view["height"]
    page.get_by_label("Measure").select_option("std")
    for name in axes(replica):
        page.get_by_label(f"Use {name}").uncheck()
    expect(page.get_by_text("Every axis is off")).to_be_visible()
    expect(viewer.button("Apply for everyone")).to_be_disabled()
    viewer.button("Discard").tap()

    viewer.button("Both").tap()
    boxes = [each.bounding_box() for each in page.locator(".view").all()]
    assert [box["width"] for box in boxes] == [390, 390] and viewer.fits()


def test_axes_are_applied_once_and_undone_without_a_pin(visit, replica):
    viewer, fitted = visit(replica, address="#view=axes"), axes(replica)
    page, apply = viewer.page, viewer.button("Apply for everyone")
    page.get_by_role("tab", name="Axes").click()
    page.get_by_label("Use kb").uncheck()
    apply.dblclick()
    expect(viewer.button("Undo")).to_be_visible()
    expect(apply).to_be_focused()
    reasons = [entry["reason"] for entry in replica.get("/v1/frames")["frames"]]
    assert (reasons.count("axes applied"), axes(replica)["kb"]) == (1, [0, 0])

    replica.post("/v1/frames/refit")
    viewer.button("Undo").click()
    expect(page.locator(".axes-bar")).to_have_count(0)
    assert not replica.get("/v1/frames")["pinned"] and not replica.get("/v1/frame")["axes_applied"]
    assert axes(replica)["kb"] == pytest.approx(fitted["kb"], abs=0.05)
    page.get_by_label("Measure").select_option("std")
    expect(page.get_by_label("Use kb")).to_be_checked()
    viewer.button("Discard").click()

    # Another viewer applies an axis while this one is drawing.
    page.get_by_label("Use kb").uncheck()
    theirs = {
        "frame": replica.get("/v1/frame")["id"],
        "axes": [*(axes(replica) | {"ms": [1, 1]}).values()],
    }
    replica.http.post("/v1/frames/axes", json=theirs).raise_for_status()
    apply.click()
    expect(viewer.button("Undo")).to_be_visible()
    assert (axes(replica)["ms"], axes(replica)["kb"]) == ([1, 1], [0, 0])

    page.get_by_role("tab", name="Frames").click()
    viewer.button("Roll back and pin").click()
    expect(page.locator(".frames .current")).to_contain_text("Rolled back")
    expect(page.locator(".message.accent")).to_contain_text("Rolled back. It is pinned")
    expect(viewer.button("Frame pinned")).to_be_visible()
    viewer.button("Unpin").click()
    expect(viewer.button("Frame pinned")).to_have_count(0)
