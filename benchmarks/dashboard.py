"""The dashboard in Chromium: script time with a full map, and memory over a long stream.

It runs `kref demo --data web` and needs no data files. Times are CPU time of the page's thread.
"""

import argparse
import json
import math
import statistics
import tempfile
import time

import psutil
from playwright.sync_api import expect

from tests.support.browser import Viewer, chromium
from tests.support.service import Replica

RATE = 5000
FULL = "200,000 points"
MOVES = 30
FRAME_SCRIPT = {"EventDispatch", "FireAnimationFrame"}
ALL_SCRIPT = FRAME_SCRIPT | {"FunctionCall", "RunMicrotasks", "TimerFire"}

COUNT_DRAWS = """
window.draws = 0;
const draw = WebGL2RenderingContext.prototype.drawArrays;
WebGL2RenderingContext.prototype.drawArrays = function (...all) {
  window.draws++;
  return draw.apply(this, all);
};
"""


class Probe:
    """Reads a page's own counters through the DevTools protocol."""

    def __init__(self, browser, viewer):
        self.page = viewer.page
        self.browser = browser
        self.processes = browser.new_browser_cdp_session()
        self.session = self.page.context.new_cdp_session(self.page)

    def report(self, name, action):
        before = self.page.evaluate("draws")
        # Chromium's ScriptDuration counter leaves out promises, where the feed is handled.
        self.browser.start_tracing(page=self.page, categories=["devtools.timeline", "v8.execute"])
        start = time.monotonic()
        action()
        frames, seconds = self.page.evaluate("draws") - before, time.monotonic() - start
        events = json.loads(self.browser.stop_tracing())["traceEvents"]
        drawing = script_ms(events, FRAME_SCRIPT)
        # The feed costs the same however often the map is drawn, so it is given by the second.
        other = script_ms(events, ALL_SCRIPT) - drawing
        figures = f"{frames / seconds:>10.1f}{drawing / frames:>19.2f}{other / seconds:>26.1f}"
        print(f"{name:<28}{figures}", flush=True)

    def memory(self):
        """Megabytes that the script holds, and megabytes in the browser's own processes."""
        self.session.send("HeapProfiler.collectGarbage")
        heap = self.session.send("Runtime.getHeapUsage")
        processes = self.processes.send("SystemInfo.getProcessInfo")["processInfo"]
        resident = sum(psutil.Process(p["id"]).memory_info().rss for p in processes)
        return (heap["usedSize"] + heap["backingStorageSize"]) / 1e6, resident / 1e6


def script_ms(events, names):
    """CPU time in these trace events, counting calls that are nested in others once."""
    spans = sorted((e["tts"], e["tdur"]) for e in events if e["name"] in names and "tdur" in e)
    total = covered = 0
    for start, length in spans:
        total += max(0, start + length - max(start, covered))
        covered = max(covered, start + length)
    return total / 1000


def circle(viewer, start):
    """Drag round a small circle, one step for each drawn frame."""
    viewer.page.mouse.move(*start)
    viewer.page.mouse.down()
    for step in range(MOVES):
        angle = step / MOVES * math.tau
        viewer.page.mouse.move(
            start[0] + 60 * math.sin(angle), start[1] + 60 - 60 * math.cos(angle)
        )
        viewer.page.evaluate("new Promise(requestAnimationFrame)")
    viewer.page.mouse.up()


def wait_until_full(viewer):
    expect(viewer.page.locator(".shown")).to_have_text(FULL, timeout=600_000)


def measure_frames(viewer, probe):
    print(f"{'With ' + FULL:<28}{'frames/s':>10}{'script ms a frame':>19}", end="")
    print(f"{'other script ms a second':>26}")
    middle = viewer.centre(".kref .surface")
    probe.report("Rotating, live", lambda: circle(viewer, middle))
    viewer.press("p")
    probe.report("Rotating, paused", lambda: circle(viewer, middle))
    viewer.press("2")
    tip = viewer.centre("[aria-label='Axis cpu_ms']")
    probe.report("Dragging an axis, paused", lambda: circle(viewer, tip))
    viewer.press("1")


def measure_memory(viewer, probe, replica, minutes):
    # A fresh page, so that no memory left over from tracing is given back along the way.
    viewer.page.reload()
    wait_until_full(viewer)
    print(f"\n{'minute':>6}{'script MB':>11}{'resident MB':>13}{'records':>11}  footer")
    start, samples = time.monotonic(), []
    for half in range(2 * minutes + 1):
        viewer.page.wait_for_timeout(max(0, start + 30 * half - time.monotonic()) * 1000)
        held, resident = probe.memory()
        samples.append((half / 2, held, resident))
        records = replica.get("/v1/stats")["projected"]
        footer = ", ".join(viewer.page.locator(".coverage span").all_text_contents())
        print(f"{half / 2:>6}{held:>11.1f}{resident:>13.0f}{records:>11,}  {footer}", flush=True)
    times, *series = zip(*samples, strict=True)
    for name, values in zip(("script", "resident"), series, strict=True):
        print(
            f"Trend of {name}: {statistics.linear_regression(times, values).slope:+.2f} MB a minute"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, help="How long to watch memory.")
    minutes = parser.parse_args().minutes
    options = ("--no-open", "--data", "web", "--rate", RATE)
    with (
        tempfile.TemporaryDirectory() as folder,
        Replica(folder, *options, command=("demo",)) as replica,
        chromium() as browser,
    ):
        viewer = Viewer(browser, replica.url, reduced_motion="no-preference")
        viewer.page.add_init_script(COUNT_DRAWS)
        viewer.page.reload()
        wait_until_full(viewer)
        probe = Probe(browser, viewer)
        measure_frames(viewer, probe)
        if minutes:
            measure_memory(viewer, probe, replica, minutes)
        if viewer.faults:
            raise SystemExit(f"The page failed: {viewer.faults}")


if __name__ == "__main__":
    main()
