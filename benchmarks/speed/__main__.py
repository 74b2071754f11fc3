"""Measures kref beside its peers, in one run, for the figures in docs/benchmarks.md."""

import argparse
import sys
import time

from threadpoolctl import threadpool_limits

from benchmarks.speed import commands, in_process, running, topics

MEASURES = {
    "quix": topics.against_quix,
    "schemas": topics.schemas,
    "backlog": topics.slow_backlog,
    "kafka-python": topics.standard_client,
    "workers": topics.two_workers,
    "once": topics.exactly_once,
    "viewers": topics.viewers,
    "river": commands.against_river,
    "tables": commands.tables,
    "logs": commands.logs,
    "wide": commands.wide,
    "anomalies": commands.anomalies,
    "start": commands.start_up,
    "transformer": in_process.transformer,
    "broken": in_process.broken,
    "growth": in_process.growth,
    "posts": running.posts,
    "delay": running.delay,
    "memory": running.long_run,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    print("| | Measured | From | Target |\n|---|---|---|---|")
    with threadpool_limits(1):
        for name in parser.parse_args().only:
            start = time.monotonic()
            for result in MEASURES[name]():
                print(result, flush=True)
            print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
