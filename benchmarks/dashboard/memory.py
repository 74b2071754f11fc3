"""The browser's memory over a long stream."""

import itertools
import statistics
import time
from typing import NamedTuple

import psutil

from benchmarks.dashboard.counters import COUNTERS, FULL
from benchmarks.dashboard.devtools import bare_chromium
from tests.support.servers import wait_for

LEAST_RATE = 5000
"""Points a second that must reach the page."""
MOST_GROWTH = 0.05
"""Memory is flat if its trend over the whole watch comes to less than this share of it."""
SPARED_ANOMALIES = 20_000
"""The page keeps this many past their turn, with their reasons, and is not full until then."""
LONGEST_FILL_MINUTES = 15
SAMPLE_SECONDS = 30


class Sample(NamedTuple):
    """What the page has taken and drawn so far, and the megabytes held after a collection."""

    minute: float
    points: int
    anomalies: int
    draws: int
    script: float
    resident: float


def measure_memory(url, minutes):
    """Yields the targets that are missed."""
    with bare_chromium() as tools:
        tools.page("Page.enable")
        tools.page("Page.addScriptToEvaluateOnNewDocument", source=COUNTERS)
        tools.page("Page.navigate", url=url)
        shown = "document.querySelector('.shown')?.textContent"
        wait_for(lambda: tools.evaluate(shown) == FULL, timeout=600)
        print(f"The map is full, and takes on anomalies until it holds {SPARED_ANOMALIES:,}:")
        samples = watch(tools)
        for first in samples:
            if first.anomalies >= SPARED_ANOMALIES:
                break
            if first.minute > LONGEST_FILL_MINUTES:
                raise SystemExit(f"Under {SPARED_ANOMALIES:,} anomalies came. Is the machine busy?")
        print(f"The next {minutes} minutes:")
        yield from judge([first, *itertools.islice(samples, minutes * 60 // SAMPLE_SECONDS)])


def watch(tools):
    """Prints and yields samples, for ever."""
    print("minute  script MB  resident MB     points  anomalies  frames")
    start = time.monotonic()
    while True:
        last = sample(tools, (time.monotonic() - start) / 60)
        print(f"{last.minute:>6.1f}{last.script:>11.1f}{last.resident:>13.0f}", end="")
        print(f"{last.points:>11,}{last.anomalies:>11,}{last.draws:>8,}", flush=True)
        yield last
        time.sleep(SAMPLE_SECONDS)


def sample(tools, minute):
    tools.page("HeapProfiler.collectGarbage")
    heap = tools.page("Runtime.getHeapUsage")
    processes = tools.browser("SystemInfo.getProcessInfo")["processInfo"]
    return Sample(
        minute=minute,
        script=(heap["usedSize"] + heap["backingStorageSize"]) / 1e6,
        resident=sum(psutil.Process(p["id"]).memory_info().rss for p in processes) / 1e6,
        **tools.evaluate("counted"),
    )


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
