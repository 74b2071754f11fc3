"""What a viewer can do with a stream that has come to rest."""

import random
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.servers import wait_for
from tests.support.service import Replica

READS, WRITES, SLOW = 1400, 600, 12
TOTAL = READS + WRITES + SLOW


def requests():
    """Two well-separated kinds of request, and then a few slow reads."""
    draw = random.Random(0)

    def request(verb, ms):
        kb = draw.gauss(40 if verb == "write" else 4, 1)
        return {"ms": round(ms, 2), "kb": round(kb, 2), "verb": verb, "rack": draw.choice("xy")}

    verbs = draw.sample(["read"] * READS + ["write"] * WRITES, READS + WRITES)
    calm = [request(verb, draw.triangular(20, 80)) for verb in verbs]
    calm = [record | {"trace": f"{draw.getrandbits(64):016x}"} for record in calm]
    return calm, [request("read", 900 + 100 * n) for n in range(SLOW)]


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    options = ("--warmup-records", READS + WRITES, "--feed-rate", 100_000, "--keep", "rack")
    with Replica(tmp_path_factory.mktemp("kref"), *options, "--ignore", "rack") as replica:
        calm, slow = requests()
        replica.post("/v1/records", calm)
        replica.counted(len(calm))
        replica.post("/v1/frames/pin")
        time.sleep(1)  # Among all the calm ones in one window, so few would be no burst.
        ids = replica.post("/v1/records", slow)["ids"]
        replica.counted(TOTAL)
        scores = [point["score"] for point in replica.post("/v1/project", slow)]
        replica.strongest = max(zip(scores, ids, (r["ms"] for r in slow), strict=True))[1:]
        wait_for(lambda: replica.get("/v1/incidents")["incidents"])
        yield replica


@pytest.fixture
def viewer(visit, replica):
    viewer = visit(replica)
    viewer.shows(f"{TOTAL:,} points")
    return viewer


def blue(pixels):
    return pixels[..., 2] > pixels[..., 0] + 90


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def test_dragging_rotates_the_cloud_and_reset_brings_it_back(viewer):
    viewer.press("0")
    before = blue(viewer.pixels())
    assert before.sum() > 1000
    start = viewer.centre(".kref .surface") + np.array([0, 150])
    viewer.drag(start, start + np.array([130, 20]))
    assert overlap(before, blue(viewer.pixels())) < 0.3
    viewer.button("Reset the view").click()
    assert overlap(before, blue(viewer.pixels())) > 0.95


def test_the_keyboard_zooms_pans_and_rotates(viewer):
    viewer.press("j")
    middle, start = viewer.centre(".kref .surface"), viewer.centre(".chosen")
    viewer.page.get_by_role("application", name="3D map").focus()
    viewer.press("-")
    zoomed = viewer.centre(".chosen")
    assert np.linalg.norm(zoomed - middle) < 0.9 * np.linalg.norm(start - middle)
    viewer.press("Shift+ArrowLeft")
    panned = viewer.centre(".chosen")
    assert panned - zoomed == pytest.approx([40, 0], abs=10)
    viewer.press("ArrowUp")
    assert np.linalg.norm(viewer.centre(".chosen") - panned) > 2


def test_clicking_a_point_shows_its_values_position_reasons_and_neighbours(viewer, replica):
    viewer.press("j")
    place = viewer.centre(".chosen")
    viewer.press("Escape")
    expect(viewer.page.locator(".point")).to_have_count(0)
    viewer.page.mouse.click(*place)

    page = viewer.page
    id, ms = replica.strongest
    expect(page.locator(".position")).to_have_text(id)
    reason = page.get_by_label("Why").get_by_role("listitem").first
    expect(reason).to_contain_text(f"ms{ms:,}usually")
    expect(page.get_by_label("Record", exact=True)).to_contain_text("verbread")
    page.get_by_label("Nearest neighbours").get_by_role("button").first.click()
    expect(page.locator(".position")).not_to_have_text(id)
    assert 900 <= float(page.locator(".blamed .name").nth(1).text_content()) < 2000


def test_a_lasso_finds_what_sets_a_group_apart_and_exports_and_explores_it(viewer):
    viewer.page.get_by_label("Colour").select_option(label="verb")
    pixels = viewer.pixels()
    yellow = (pixels[..., 1] > 170) & (pixels[..., 2] < 90)
    columns = np.flatnonzero(yellow.any(axis=0)) / yellow.shape[1]
    viewer.lasso(left=max(0, columns[0] - 0.02), right=min(1, columns[-1] + 0.02))

    rows = viewer.export()
    writes = [row for row in rows if row["verb"] == "write"]
    assert len(writes) == WRITES
    assert len(rows) <= WRITES + SLOW
    expect(viewer.page.locator(".group h2")).to_have_text(f"{len(rows)} points selected")
    expect(viewer.page.locator(".trait")).to_have_count(2)
    assert sorted(viewer.page.locator(".trait strong").all_text_contents()) == ["kb", "verb"]

    # What a filter hides is no longer in the group.
    viewer.filter("kb", 40)
    large = [row for row in rows if float(row["kb"]) >= 40]
    expect(viewer.page.locator(".group h2")).to_have_text(f"{len(large)} points selected")
    assert viewer.export() == large
    viewer.button("Remove: kb ≥ 40").click()

    viewer.button("Explore as a subset").click()
    viewer.shows(f"{len(rows)} of {TOTAL:,} points")
    viewer.press("Escape")
    viewer.shows(f"{TOTAL:,} points")


def test_the_views_share_one_selection(viewer):
    viewer.press("3")
    expect(viewer.page.locator("canvas")).to_have_count(2)
    viewer.lasso("kref", right=0.5)
    left = blue(viewer.pixels(".hov3 canvas"))
    viewer.lasso("kref", left=0.5)
    right = blue(viewer.pixels(".hov3 canvas"))
    assert min(left.sum(), right.sum()) > 500
    assert overlap(left, right) < 0.3
    viewer.press("j")
    expect(viewer.page.locator(".chosen")).to_have_count(2)


def test_dragging_an_axis_moves_points_in_this_browser_alone(viewer, replica):
    frame = replica.get("/v1/frame")
    viewer.press("2")
    viewer.lasso("hov3")
    before = viewer.export()
    picture = blue(viewer.pixels(".hov3 canvas"))

    middle, tip = viewer.centre(".hov3 .surface"), viewer.centre("[aria-label='Axis ms']")
    viewer.drag(tip, middle - (tip - middle) / 2)
    expect(viewer.page.get_by_text("Your own axes")).to_be_visible()
    assert overlap(picture, blue(viewer.pixels(".hov3 canvas"))) < 0.5

    # The axis went to minus half of itself, so each point lost 1.5 times its pull.
    def hov3(rows):
        return np.array([[row["kref_hov3_x"], row["kref_hov3_y"]] for row in rows], float)

    position = [field["name"] for field in frame["fields"]].index("ms")
    records = [{"ms": float(row["ms"])} for row in before]
    points = replica.post("/v1/project?with_features=true", records)
    pull = np.outer([point["features"][position] for point in points], frame["axes"][position])
    assert hov3(viewer.export()) == pytest.approx(hov3(before) - 1.5 * pull, abs=0.03)
    assert replica.get("/v1/frame") == frame

    viewer.button("Discard").click()
    assert hov3(viewer.export()) == pytest.approx(hov3(before), abs=1e-4)


def test_a_measure_and_its_power_set_the_lengths_of_the_axes(viewer, replica):
    viewer.press("2")
    page = viewer.page
    page.get_by_label("Directions").select_option("even")
    page.get_by_label("Measure").select_option("std")
    page.get_by_label("Power").select_option("2")
    page.get_by_label("Use verb").uncheck()
    expect(page.get_by_label("Axis verb")).to_have_count(0)

    points = replica.post(
        "/v1/project?with_features=true", [r for part in requests() for r in part]
    )
    names = [field["name"] for field in replica.get("/v1/frame")["fields"]]
    variance = dict(zip(names, np.var([p["features"] for p in points], axis=0), strict=True))
    middle = viewer.centre(".hov3 .surface")
    ms, kb = (
        np.linalg.norm(viewer.centre(f"[aria-label='Axis {n}']") - middle) for n in ("ms", "kb")
    )
    assert ms / kb == pytest.approx(variance["ms"] / variance["kb"], rel=0.03)


def test_filters_combine_and_a_kept_field_colours(viewer):
    page = viewer.page
    viewer.button("Filter").click()
    page.locator("#filter select").select_option(label="verb")
    page.locator("#filter").get_by_role("button", name="read").click()
    viewer.shows(f"{READS + SLOW:,} of {TOTAL:,} points")
    viewer.filter("ms", 1000, 100)
    expect(page.locator("#filter :invalid").last).to_have_value("100")
    viewer.press("Escape")
    viewer.filter("ms", 1000)
    viewer.shows(f"{SLOW - 1} of {TOTAL:,} points")
    below_the_callout = viewer.pixels()[120:-80]
    assert not blue(below_the_callout).any()
    viewer.page.get_by_role("application").press("s")
    expect(page.locator(".trait strong").first).to_have_text("ms")
    viewer.button("Remove: ms ≥ 1,000").click()
    viewer.shows(f"{READS + SLOW:,} of {TOTAL:,} points")

    page.get_by_label("Colour").select_option(label="rack")
    assert {"rack", "x", "y"} <= set(page.locator(".legend li").all_text_contents())


def test_fields_show_their_ranges_counts_and_why_some_are_left_out(viewer, replica):
    viewer.press("4")
    page = viewer.page
    expect(page.locator(".field-space text")).to_have_count(3)
    expect(page.locator("button.field", has_text="ms")).to_contain_text("to 2,000")
    page.locator("button.field", has_text="verb").click()
    expect(page.locator("button.category")).to_have_text(
        [f"read{READS + SLOW:,}", f"write{WRITES}"]
    )
    reason = replica.get("/v1/stats")["left_out"]["trace"]
    expect(page.get_by_label("Left out")).to_contain_text(f"trace{reason}")


def test_quality_stands_beside_that_of_pca(viewer, replica):
    wait_for(lambda: replica.answers("/v1/quality"))
    expect(viewer.page.locator(".truth")).to_contain_text("PCA")
    views = replica.get("/v1/quality")["views"]
    figures = f"kRef{views['kref']['pearson']:.3f}PCA{views['pca3']['pearson']:.3f}"
    expect(viewer.page.locator(".truth")).to_contain_text(figures)


def test_the_theme_follows_the_system_until_it_is_switched(visit, replica):
    viewer = visit(replica, color_scheme="light")
    assert viewer.pixels("header").mean() > 200
    viewer.button("Dark theme").click()
    viewer.page.reload()
    assert viewer.pixels("header").mean() < 60
    viewer.page.evaluate("location.hash = 'view=axes'")
    expect(viewer.button("2D axes")).to_have_attribute("aria-pressed", "true")


def test_without_webgl_the_page_says_so_and_the_rest_works(viewer):
    viewer.page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    viewer.page.reload()
    expect(viewer.page.get_by_text("This browser cannot draw the map")).to_be_visible()
    expect(viewer.page.locator(".incidents a").first).to_contain_text("ms")
    assert all("WebGL" in fault for fault in viewer.faults)
    viewer.faults.clear()
