"""Break three replicas under load in every way we know, and compare their output with the input."""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.faults.alone import ALONE
from tests.faults.brokers import Brokers
from tests.faults.overlapping import OF_A_BROKER
from tests.faults.run import FAST, STANDARD, Round
from tests.faults.traffic import KINDS

CLIENTS = [[FAST, STANDARD, FAST], [STANDARD, FAST, STANDARD]]
_ALONE_A_ROUND = 4


def plan(seed, number):
    """Rounds take the two modes in turn, and work through the faults that are too dear for each."""
    alone = itertools.cycle(random.Random(seed).sample(list(ALONE), len(ALONE)))
    return Round(
        seed=1000 * seed + number,
        exactly_once=number % 2 == 1,
        clients=CLIENTS[number // 2 % 2],
        planted=random.Random(1000 * seed + number).sample(KINDS, len(KINDS)),
        of_a_broker=list(OF_A_BROKER)[number % len(OF_A_BROKER)],
        alone=list(itertools.islice(alone, *(_ALONE_A_ROUND * n for n in (number, number + 1)))),
    )


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="sets the traffic and the faults")
    parser.add_argument("--faults", type=int, default=1000, help="run rounds until so many struck")
    parser.add_argument("--round", type=int, default=0, help="the first round's number")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="kref-faults-"))
    struck, found, failed = Counter(), Counter(), 0
    print(f"Logs are in {folder}", flush=True)
    with Brokers(folder / "kafka") as kafka:
        for number in itertools.count(options.round):
            round, began = plan(options.seed, number), time.monotonic()
            try:
                round.run(folder / f"round-{number}", kafka)
                verdict = _listed(round.found)
            except AssertionError:
                verdict, failed = f"FAILED\n{traceback.format_exc()}", failed + 1
                kafka.heal()
            struck, found = struck + round.struck, found + round.found
            mode = "exactly once" if round.exactly_once else "at least once"
            took = f"{round.struck.total()} faults in {time.monotonic() - began:.0f} s"
            print(f"Round {number}, {mode}: {took}; {verdict}", flush=True)
            if struck.total() >= options.faults or not round.struck:
                break
    print(*(f"{count:5} {name}" for name, count in sorted(struck.items())), sep="\n")
    print(f"{struck.total()} faults; {failed} rounds failed; {_listed(found)}")
    if failed:
        sys.exit(1)
    shutil.rmtree(folder)


def _listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


if __name__ == "__main__":
    main()
