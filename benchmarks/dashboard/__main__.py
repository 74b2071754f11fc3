"""The dashboard in Chromium: memory over a long stream, then script time with a full map.

It runs `kref demo --data web` and needs no data files. It takes about 17 minutes, and fails if the
page misses a target or gets too few points to tell.
"""

import argparse
import tempfile

from benchmarks.dashboard.frames import measure_frames
from benchmarks.dashboard.memory import measure_memory
from benchmarks.dashboard.scale import measure_scale
from tests.support.service import Replica

OFFERED_RATE = 5100
"""A little over the target, since points are on their way whenever they are counted."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=int, default=10, help="How long to watch memory; 0 leaves that out."
    )
    parser.add_argument(
        "--scale", action="store_true", help="Instead, time it with 50,000 and 500,000 points."
    )
    given = parser.parse_args()
    options = ("--no-open", "--data", "web", "--rate", 300 if given.scale else OFFERED_RATE)
    with (
        tempfile.TemporaryDirectory() as folder,
        Replica(folder, *options, command=("demo",)) as replica,
    ):
        if given.scale:
            missed = list(measure_scale(replica.url))
        else:
            missed = list(measure_memory(replica.url, given.minutes)) if given.minutes else []
            missed += measure_frames(replica.url)
    if missed:
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    main()
