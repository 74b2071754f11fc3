"""The dashboard in Chromium: memory over a long stream, then script time with a full map.

It runs `kref demo --data web` and needs no data files. It takes about 17 minutes, and fails if the
page misses a target or gets too few points to tell. Times are CPU time of the page's thread.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from typing import NamedTuple

import psutil
from playwright.sync_api import expect

from tests.support.browser import Viewer, chromium
from tests.support.service import Replica

LEAST_RATE = 5000
"""Points a second that must reach the page."""
OFFERED_RATE = 5100
"""A little more, since points are on their way whenever they are counted."""
MOST_GROWTH = 0.05
"""Memory is flat if its trend over the whole watch comes to less than this share of it."""
MOST_FRAME_MS = 8

FULL = "200,000 points"
SPARED_ANOMALIES = 20_000
"""The page keeps this many past their turn, with their reasons, and is not full until then."""
LONGEST_FILL_MINUTES = 15
SAMPLE_SECONDS = 30
MOVES = 30
FRAME_SCRIPT = {"EventDispatch", "FireAnimationFrame"}
ALL_SCRIPT = FRAME_SCRIPT | {"FunctionCall", "RunMicrotasks", "TimerFire"}

COUNTERS = """
window.counted = { draws: 0, points: 0, anomalies: 0 };
const draw = WebGL2RenderingContext.prototype.drawArrays;
WebGL2RenderingContext.prototype.drawArrays = function (...all) {
  counted.draws++;
  return draw.apply(this, all);
};
const parse = JSON.parse;
JSON.parse = (text) => {
  const event = parse(text);
  for (const point of event?.values ? event.points : []) {
    counted.points++;
    counted.anomalies += point.anomaly;
  }
  return event;
};
"""


class Sample(NamedTuple):
    """What the page has taken and drawn so far, and the megabytes held after a collection."""

    minute: float
    points: int
    anomalies: int
    draws: int
    script: float
    resident: float


class Probe:
    """Reads a page's own counters through the DevTools protocol."""

    def __init__(self, browser, viewer):
        self.page = viewer.page
        self.browser = browser
        self.processes = browser.new_browser_cdp_session()
        self.session = self.page.context.new_cdp_session(self.page)
        self.page.add_init_script(COUNTERS)
        self.page.reload()
        self.start = time.monotonic()

    def trace(self, action):
        """Frames a second, script milliseconds a frame, and other script milliseconds a second."""
        # Chromium's ScriptDuration counter leaves out promises, where the feed is handled.
        self.browser.start_tracing(page=self.page, categories=["devtools.timeline", "v8.execute"])
        before, start = self.page.evaluate("counted.draws"), time.monotonic()
        action()
        frames, seconds = self.page.evaluate("counted.draws") - before, time.monotonic() - start
        events = json.loads(self.browser.stop_tracing())["traceEvents"]
        drawing = script_ms(events, FRAME_SCRIPT)
        # The feed costs the same however often the map is drawn, so it is given by the second.
        other = script_ms(events, ALL_SCRIPT) - drawing
        return frames / seconds, drawing / frames, other / seconds

    def sample(self):
        self.session.send("HeapProfiler.collectGarbage")
        heap = self.session.send("Runtime.getHeapUsage")
        processes = self.processes.send("SystemInfo.getProcessInfo")["processInfo"]
        counted = self.page.evaluate("counted")
        return Sample(
            minute=(time.monotonic() - self.start) / 60,
            script=(heap["usedSize"] + heap["backingStorageSize"]) / 1e6,
            resident=sum(psutil.Process(p["id"]).memory_info().rss for p in processes) / 1e6,
            **counted,
        )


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


def measure_frames(viewer, probe):
    """Yields the targets that are missed."""
    print(f"\n{'With ' + FULL:<28}{'frames/s':>10}{'script ms a frame':>19}", end="")
    print(f"{'other script ms a second':>26}")
    for key, name, handle in (
        ("1", "Rotating, live", ".kref .surface"),
        ("2", "Dragging an axis, live", "[aria-label='Axis cpu_ms']"),
        ("p", "Dragging an axis, paused", "[aria-label='Axis cpu_ms']"),
        ("1", "Rotating, paused", ".kref .surface"),
    ):
        viewer.press(key)
        rate, frame_ms, other_ms = probe.trace(lambda handle=handle: circle(viewer, handle))
        print(f"{name:<28}{rate:>10.1f}{frame_ms:>19.2f}{other_ms:>26.1f}", flush=True)
        if frame_ms >= MOST_FRAME_MS:
            yield f"{name}: {frame_ms:.1f} ms of script a frame, not under {MOST_FRAME_MS}."


def watch(viewer, probe, until):
    """Prints and returns samples, up to the first for which `until(samples)` holds."""
    print("minute  script MB  resident MB     points  anomalies  frames  footer")
    samples = []
    while True:
        samples.append(last := probe.sample())
        footer = ", ".join(viewer.page.locator(".coverage span").all_text_contents())
        print(f"{last.minute:>6.1f}{last.script:>11.1f}{last.resident:>13.0f}", end="")
        print(f"{last.points:>11,}{last.anomalies:>11,}{last.draws:>8,}  {footer}", flush=True)
        if until(samples):
            return samples
        viewer.page.wait_for_timeout(SAMPLE_SECONDS * 1000)


def measure_memory(viewer, probe, minutes):
    """Yields the targets that are missed."""

    def filled(samples):
        if samples[-1].minute > LONGEST_FILL_MINUTES:
            raise SystemExit(f"Under {SPARED_ANOMALIES:,} anomalies came. Is the machine busy?")
        return samples[-1].anomalies >= SPARED_ANOMALIES

    print(f"The map is full, and takes on anomalies until it holds {SPARED_ANOMALIES:,}:")
    watch(viewer, probe, filled)
    print(f"\nThe next {minutes} minutes:")
    yield from judge(watch(viewer, probe, lambda s: s[-1].minute - s[0].minute >= minutes))


def judge(samples):
    """Prints the rate and the trends, and yields the targets that are missed."""
    first, last = samples[0], samples[-1]
    minutes = last.minute - first.minute
    rate = (last.points - first.points) / minutes / 60
    print(f"The page took {rate:,.0f} points a second.")
    if rate < LEAST_RATE:
        yield f"{rate:,.0f} points a second reached the page, not {LEAST_RATE:,}."
    for name in ("script", "resident"):
        held = [getattr(sample, name) for sample in samples]
        slope = statistics.linear_regression([sample.minute for sample in samples], held).slope
        print(f"Memory, {name}: {min(held):.1f} to {max(held):.1f} MB, {slope:+.2f} MB a minute.")
        if (growth := slope * minutes / statistics.mean(held)) >= MOST_GROWTH:
            yield f"Memory, {name}: it grew by {growth:.0%}, not under {MOST_GROWTH:.0%}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=int, default=10, help="How long to watch memory; 0 leaves that out."
    )
    minutes = parser.parse_args().minutes
    options = ("--no-open", "--data", "web", "--rate", OFFERED_RATE)
    with (
        tempfile.TemporaryDirectory() as folder,
        Replica(folder, *options, command=("demo",)) as replica,
        chromium() as browser,
    ):
        viewer = Viewer(browser, replica.url, reduced_motion="no-preference")
        probe = Probe(browser, viewer)
        expect(viewer.page.locator(".shown")).to_have_text(FULL, timeout=600_000)
        # Memory comes first, since a trace leaves some behind that is given back later.
        missed = list(measure_memory(viewer, probe, minutes)) if minutes else []
        missed += measure_frames(viewer, probe)
        missed += (f"The page failed: {fault}" for fault in viewer.faults)
    if missed:
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    main()
