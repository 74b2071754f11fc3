"""How often the search for a change's cause names the labelled one first, on real incidents.

python -m benchmarks.slices --data DIR

`DIR/slices` holds RobustSpot's incidents (Sun et al.): `labels.jsonl`, and in `cases/` a table for
each, with `value` stalling viewers out of `cnt` for every leaf and minute.
"""

import csv
import gzip
import json
from collections import Counter, defaultdict

import numpy as np

from benchmarks.datasets import data_parser
from kref.monitor.slices import find_slices


def causes(path, minute):
    """What the search finds, where a leaf is expected to fail as in the minutes before."""
    counts = defaultdict(lambda: np.zeros((2, 2)))
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            at, failed, total = (float(row.pop(name)) for name in ("min", "value", "cnt"))
            if at <= minute:
                counts[tuple(row.items())][int(at == minute)] += failed, total
    leaves = np.array(list(counts))
    (failed, total), (observed, totals) = np.array(list(counts.values())).transpose(1, 2, 0)
    # One failure's worth of the overall rate steadies thin leaves.
    expected = totals * (failed + 1) / (total + total.sum() / failed.sum())
    fields = leaves[0, :, 0]
    values, codes = np.unique(leaves[:, :, 1], return_inverse=True)
    found = find_slices(codes.reshape(len(leaves), -1), observed, expected, totals)
    return [{fields[at]: values[code] for at, code in each.codes.items()} for each in found]


def verdict(found, labelled):
    if not found:
        return "none"
    if found[0] in labelled:
        return "exact"
    if any(cause.items() < found[0].items() for cause in labelled):
        return "narrower"
    return "wider" if any(cause.items() > found[0].items() for cause in labelled) else "other"


def main():
    folder = data_parser(__doc__).parse_args().data / "slices"
    labels = list(map(json.loads, (folder / "labels.jsonl").read_text("utf-8").splitlines()))
    verdicts = Counter(
        verdict(causes(folder / "cases" / f"{each['case']}.csv.gz", each["minute"]), each["causes"])
        for each in labels
    )
    print(f"The first slice beside the labelled cause, in {len(labels)} incidents")
    for name, count in verdicts.most_common():
        print(f"{name:10}{count:4}{count / len(labels):8.1%}")


if __name__ == "__main__":
    main()
