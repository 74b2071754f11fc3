"""Script time for each drawn frame, with a full map. Times are CPU time of the page's thread."""

import json
import math
import time

from playwright.sync_api import expect

from benchmarks.dashboard.counters import COUNTERS, FULL
from tests.support.browser import Viewer, chromium

MOST_FRAME_MS = 8
MOVES = 30
FRAME_SCRIPT = {"EventDispatch", "FireAnimationFrame"}
ALL_SCRIPT = FRAME_SCRIPT | {"FunctionCall", "RunMicrotasks", "TimerFire"}


def measure_frames(url):
    """Yields the targets that are missed."""
    with chromium() as browser:
        viewer = Viewer(browser, url, reduced_motion="no-preference")
        viewer.page.add_init_script(COUNTERS)
        viewer.page.reload()
        expect(viewer.page.locator(".shown")).to_have_text(FULL, timeout=600_000)
        yield from try_gestures(browser, viewer)
        yield from (f"The page failed: {fault}" for fault in viewer.faults)


def try_gestures(browser, viewer):
    print(f"\n{'With ' + FULL:<28}{'frames/s':>10}{'script ms a frame':>19}", end="")
    print(f"{'other script ms a second':>26}")
    for key, name, handle in (
        ("1", "Rotating, live", ".kref .surface"),
        ("2", "Dragging an axis, live", "[aria-label='Axis cpu_ms']"),
        ("p", "Dragging an axis, paused", "[aria-label='Axis cpu_ms']"),
        ("1", "Rotating, paused", ".kref .surface"),
    ):
        viewer.press(key)
        rate, frame_ms, other_ms = trace(browser, viewer, handle)
        print(f"{name:<28}{rate:>10.1f}{frame_ms:>19.2f}{other_ms:>26.1f}", flush=True)
        if frame_ms >= MOST_FRAME_MS:
            yield f"{name}: {frame_ms:.1f} ms of script a frame, not under {MOST_FRAME_MS}."


def trace(browser, viewer, handle):
    """Frames a second, script milliseconds a frame, and other script milliseconds a second."""
    # Chromium's ScriptDuration counter leaves out promises, where the feed is handled.
    browser.start_tracing(page=viewer.page, categories=["devtools.timeline", "v8.execute"])
    before, start = viewer.page.evaluate("counted.draws"), time.monotonic()
    circle(viewer, handle)
    frames, seconds = viewer.page.evaluate("counted.draws") - before, time.monotonic() - start
    events = json.loads(browser.stop_tracing())["traceEvents"]
    drawing = script_ms(events, FRAME_SCRIPT)
    # The feed costs the same however often the map is drawn, so it is given by the second.
    other = script_ms(events, ALL_SCRIPT) - drawing
    return frames / seconds, drawing / frames, other / seconds


def script_ms(events, names):
    """CPU time in these trace events, counting calls that are nested in others once."""
    spans = sorted((e["tts"], e["tdur"]) for e in events if e["name"] in names and "tdur" in e)
    total = covered = 0
    for start, length in spans:
        total += max(0, start + length - max(start, covered))
        covered = max(covered, start + length)
    return total / 1000


def circle(viewer, selector):
    """Drag round a small circle, one step for each drawn frame."""
    x, y = viewer.centre(selector)
    viewer.page.mouse.move(x, y)
    viewer.page.mouse.down()
    for step in range(MOVES):
        angle = step / MOVES * math.tau
        viewer.page.mouse.move(x + 60 * math.sin(angle), y + 60 - 60 * math.cos(angle))
        viewer.page.evaluate("new Promise(requestAnimationFrame)")
    viewer.page.mouse.up()
