"""Measures kref beside its peers, in one run, and prints the table in docs/performance.md."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.speed import in_process, running, topics

MEASURES = {
    "bytes": in_process.bytes_to_bytes,
    "quix": topics.against_quix,
    "kafka-python": topics.standard_client,
    "workers": topics.two_workers,
    "latency": running.latency,
    "memory": running.long_run,
    "width": in_process.width,
    "viewers": topics.viewers,
    "idle": running.idle,
    "help": in_process.help_time,
    "data": in_process.other_data,
}


def plot(speeds, path):
    from matplotlib.figure import Figure

    names = sorted(speeds, key=speeds.get)
    figure = Figure(figsize=(8, 0.45 * len(names) + 0.8), layout="constrained")
    axes = figure.subplots()
    colours = ["#0072b2" if name.startswith("kref") else "#999999" for name in names]
    bars = axes.barh(names, [speeds[name] / 1000 for name in names], color=colours)
    axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set_xlabel("thousand records per CPU-second")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds streams/ and events/")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--plot", type=Path, help="where to save a bar chart")
    options, speeds = parser.parse_args(), {}
    print("| | Measured | From | Target |\n|---|---|---|---|")
    with threadpool_limits(1):
        for name in options.only:
            for result in MEASURES[name](options):
                target = result.target + (
                    ": **missed**" if result.target and not result.met else ""
                )
                print(
                    f"| {result.what} | {result.figure} | {result.detail} | {target} |", flush=True
                )
                speeds |= result.bars
    if options.plot:
        plot(speeds, options.plot)


if __name__ == "__main__":
    main()
