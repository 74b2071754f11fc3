"""Break three replicas under load in every way we know, and compare their output with the input."""

import argparse
import shutil
import tempfile
from pathlib import Path

from tests.faults.faults import FAULTS, FIRST
from tests.faults.run import FAST, STANDARD, run_round

ROUNDS = [[FAST] * 3, [STANDARD] * 3, [STANDARD, FAST, STANDARD]]
"""The replicas' clients."""


def main():
    every = [*FIRST, *FAULTS]
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=1, help="sets the records and the faults' order"
    )
    parser.add_argument("--records", type=int, default=10_000, help="messages sent in each fault")
    parser.add_argument("--round", type=int, action="append", choices=range(len(ROUNDS)))
    parser.add_argument("--fault", action="append", choices=every, metavar="NAME")
    options = parser.parse_args()
    outcomes = []
    for number in options.round or range(len(ROUNDS)):
        clients = ROUNDS[number]
        folder = Path(tempfile.mkdtemp(prefix="kref-faults-"))
        print(f"Round {number}: {', '.join(clients)}; logs in {folder}")
        outcome = run_round(
            folder,
            options.fault or every,
            clients=clients,
            seed=options.seed * len(ROUNDS) + number,
            records_each=options.records,
        )
        outcomes.append(outcome)
        shutil.rmtree(folder)
    faults, records, duplicates, memory = zip(*outcomes, strict=True)
    print(
        f"{sum(faults)} faults over {sum(records):,} messages: none lost, totals exact, "
        f"{sum(duplicates):,} duplicates. The largest worker took {max(memory) / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    main()
