"""How well incidents match the faults put into generated traffic, at very different rates.

python -m benchmarks.incidents [--seeds N]
python -m benchmarks.incidents --scale
"""

import argparse
import statistics
import time
import tracemalloc
from typing import NamedTuple

from benchmarks.traffic import START, fleet, shop
from kref.monitor.series import Incidents
from kref.schemas.settings import Settings

RUNS = {
    "1 a minute": (1 / 60, 21 * 86_400),
    "1 a second": (1, 86_400),
    "50 a second": (50, 5400),
    "2,000 a second": (2000, 900),
}
"""Records a second, and seconds."""
_LENGTH = 0.03
"""Of each fault, as a share of the run."""


class Fault(NamedTuple):
    at: float
    kind: str
    slice: dict[str, str]
    size: float


FAULTS = [
    Fault(0.40, "rate", {"app": "browser", "site": "oslo"}, 0.3),
    Fault(0.48, "volume", {}, 0.55),
    Fault(0.56, "silence", {"site": "pune"}, 1),
    Fault(0.64, "level", {"page": "item"}, 3),
    # Two at once, and then the first again.
    Fault(0.72, "level", {"site": "lima"}, 5),
    Fault(0.72, "rate", {"site": "reno"}, 0.3),
    Fault(0.80, "rate", {"app": "browser", "site": "oslo"}, 0.3),
]
_DEPLOY = 0.88


def faulty(rate, seconds, seed):
    traffic = shop(rate, seconds, seed)
    for fault in FAULTS:
        rows = traffic.rows(fault.at * seconds, (fault.at + _LENGTH) * seconds, **fault.slice)
        if fault.kind == "rate":
            traffic.set(traffic.some(rows, fault.size), "result", "error")
        elif fault.kind == "level":
            traffic.scale(rows, "wait_ms", fault.size)
        else:
            traffic.keep(~traffic.some(rows, fault.size))
    traffic.set(traffic.rows(_DEPLOY * seconds, seconds, build="b41"), "build", "b43")
    return traffic


def judge(incidents, seconds):
    """The delay of each fault that an alert names exactly, and counts of what went wrong."""
    alerts = [incident for incident in incidents if incident.severity == "alert"]
    delays, split, merged, explained = [], 0, 0, set()
    for fault in FAULTS:
        start, end = (START + 1000 * seconds * share for share in (fault.at, fault.at + _LENGTH))
        during = [alert for alert in alerts if start <= alert.opened <= end + (end - start) / 2]
        naming = [a for a in during if (a.kind, a.slice) == (fault.kind, fault.slice)]
        delays += [(alert.opened - start) / 1000 for alert in naming[:1]]
        merged += not naming and any(a.opened <= end and a.end >= start for a in alerts)
        explained |= {alert.id for alert in during}
        together = sum(other.at == fault.at for other in FAULTS)
        split += max(len(during) - together, 0) / together
    return delays, round(split), merged, sum(alert.id not in explained for alert in alerts)


def quality(seeds):
    print("| Rate | Window | Found | Median delay | Split | Merged or misnamed | False |")
    print("|---|---|---|---|---|---|---|")
    for name, (rate, seconds) in RUNS.items():
        watchers = [Incidents(Settings()) for _ in range(seeds)]
        runs = [judge(faulty(rate, seconds, n).play(w), seconds) for n, w in enumerate(watchers)]
        delays = [delay for run in runs for delay in run[0]]
        wrong = " | ".join(str(sum(run[at] for run in runs)) for at in (1, 2, 3))
        print(
            f"| {name} | {watchers[0].window // 1000:,} s | {len(delays)} of {seeds * len(FAULTS)} "
            f"| {statistics.median(delays):,.0f} s | {wrong} |",
            flush=True,
        )


def scale():
    """10,000 hosts with 20 numbers each, all of which report in every window; then one number."""
    hosts, windows = 10_000, 45
    traffic = fleet(hosts, 20, 60, 60 * windows)
    traffic.times = traffic.times // 60_000 * 60_000
    tallies = [traffic.tally(slice(n * hosts, (n + 1) * hosts)) for n in range(windows)]

    def close_windows():
        incidents, seconds = Incidents(Settings()), []
        for n, tally in enumerate(tallies):
            began = time.process_time()
            incidents.absorb([tally])
            incidents.advance(START + 60_000 * (n + 1))
            seconds.append(time.process_time() - began)
        return incidents, seconds

    # Tracing slows every allocation, so time and memory each have a run of their own.
    _, seconds = close_windows()
    tracemalloc.start()
    incidents, _ = close_windows()
    held, peak = tracemalloc.get_traced_memory()
    print(f"{incidents.series:,} series: {statistics.median(seconds[-20:]):.2f} CPU-s a window")
    print(f"{held / 1e6:.0f} MB held, {peak / 1e6:.0f} MB at the peak")
    print(f"{len(incidents.dump()) / 1e6:.0f} MB stored")
    tracemalloc.stop()

    traffic = fleet(1, 1, 300, 300 * 2000)
    began = time.process_time()
    traffic.play(incidents := Incidents(Settings()))
    print(f"{incidents.series} series: {(time.process_time() - began) / 2:.1f} CPU-ms a window")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--scale", action="store_true", help="time and memory for 200,000 series")
    arguments = parser.parse_args()
    if arguments.scale:
        scale()
    else:
        quality(arguments.seeds)
