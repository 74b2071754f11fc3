"""The dashboard in Chromium: script time with a full map, and memory over a long stream.

It runs `kref demo --data web` and needs no data files. Times are CPU time of the page's thread.
"""

import argparse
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
MOVES = 60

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
        self.processes = browser.new_browser_cdp_session()
        self.session = self.page.context.new_cdp_session(self.page)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def metrics(self):
        found = self.session.send("Performance.getMetrics")["metrics"]
        return {m["name"]: m["value"] for m in found} | {"draws": self.page.evaluate("draws")}

    def report(self, name, action):
        before = self.metrics()
        action()
        spent = {key: value - before[key] for key, value in self.metrics().items()}
        script, task = (
            spent[k] / spent["draws"] * 1000 for k in ("ScriptDuration", "TaskDuration")
        )
        print(f"{name:<28}{spent['draws']:>7}{script:>11.2f}{task:>18.2f}", flush=True)

    def memory(self):
        """Megabytes that the script holds, and megabytes in the browser's own processes."""
        self.session.send("HeapProfiler.collectGarbage")
        heap = self.session.send("Runtime.getHeapUsage")
        processes = self.processes.send("SystemInfo.getProcessInfo")["processInfo"]
        resident = sum(psutil.Process(p["id"]).memory_info().rss for p in processes)
        return (heap["usedSize"] + heap["backingStorageSize"]) / 1e6, resident / 1e6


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


def measure_frames(viewer, probe):
    print(f"{'With ' + FULL:<28}{'frames':>7}{'script ms':>11}{'whole thread ms':>18}")
    middle = viewer.centre(".kref .surface")
    probe.report("Rotating, live", lambda: circle(viewer, middle))
    viewer.press("p")
    probe.report("Rotating, paused", lambda: circle(viewer, middle))
    viewer.press("2")
    tip = viewer.centre("[aria-label='Axis cpu_ms']")
    probe.report("Dragging an axis, paused", lambda: circle(viewer, tip))
    viewer.button("Discard").click()
    viewer.press("1")
    viewer.press("p")


def measure_memory(viewer, probe, replica, minutes):
    print(f"\n{'minute':>6}{'script MB':>11}{'resident MB':>13}{'records':>11}  footer")
    start, samples = time.monotonic(), []
    for half in range(2 * minutes + 1):
        viewer.page.wait_for_timeout(max(0, start + 30 * half - time.monotonic()) * 1000)
        held, resident = probe.memory()
        samples.append((half / 2, held, resident))
        records = replica.get("/v1/stats")["projected"]
        footer = viewer.page.locator(".coverage").inner_text()
        print(f"{half / 2:>6}{held:>11.1f}{resident:>13.0f}{records:>11,}  {footer}", flush=True)
    times, *series = zip(*samples, strict=True)
    for name, values in zip(("script", "resident"), series, strict=True):
        print(
            f"Trend of {name}: {statistics.linear_regression(times, values).slope:+.2f} MB a minute"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="Not used; every benchmark accepts it.")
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
        expect(viewer.page.locator(".shown")).to_have_text(FULL, timeout=600_000)
        probe = Probe(browser, viewer)
        measure_frames(viewer, probe)
        if minutes:
            measure_memory(viewer, probe, replica, minutes)
        if viewer.faults:
            raise SystemExit(f"The page failed: {viewer.faults}")


if __name__ == "__main__":
    main()
