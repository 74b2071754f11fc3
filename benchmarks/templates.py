"""Templates on real log lines: `python -m benchmarks.templates --data DIR`.

DIR/logs holds Loghub's labelled samples (Zhu, He, He, Liu and Lyu, ISSRE 2023) as CSV with the
columns `message` and `event`. Grouping accuracy is the share of lines whose group is exactly their
event's lines.
"""

import argparse
import csv
import gzip
import json
import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.speed.in_process import frame_for, worker_speed
from benchmarks.speed.result import in_turns
from benchmarks.speed.workloads import as_json, flat_records
from kref.records.messages import PartitionBatch
from kref.runtime.replay import replay
from kref.schemas.settings import Settings

LINES = 100_000


class Points(list):
    largest = 1 << 30

    def send(self, outlet, values, keys):
        self.extend(map(json.loads, values if outlet == "points" else ()))

    def flush(self):
        pass


def accuracy(groups, events):
    members, sizes = defaultdict(list), Counter(events)
    for group, event in zip(groups, events, strict=True):
        members[group].append(event)
    whole = (
        each for each in members.values() if each.count(each[0]) == len(each) == sizes[each[0]]
    )
    return sum(map(len, whole)) / len(events)


def templates(messages):
    """As `kref project --keep message.template` gives them."""
    values, points = as_json({"message": message} for message in messages), Points()
    part = PartitionBatch(None, range(1, len(values) + 1), values)
    replay([part], points, Settings(keep=("message.template",)))
    found = {int(point["id"]): point.get("keep", {}).get("message.template") for point in points}
    return [found.get(number) for number in part.offsets]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    scores, lines = {}, []
    for path in sorted((parser.parse_args().data / "logs").glob("*.csv.gz")):
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        messages, events = [row["message"] for row in rows], [row["event"] for row in rows]
        masked = [re.sub(r"\S*\d\S*", "*", message) for message in messages]
        scores[path.name.split(".")[0]] = [
            accuracy(g, events) for g in (templates(messages), masked)
        ]
        lines.append(messages)
    scores["mean"] = list(map(mean, zip(*scores.values(), strict=True)))
    print("| System | kref | Masking words with a digit |\n|---|---|---|")
    for name, (ours, masking) in scores.items():
        print(f"| {name} | {ours:.3f} | {masking:.3f} |")

    logs = as_json({"message": line} for each in zip(*lines, strict=True) for line in each)
    flat = as_json(flat_records())
    timed = (partial(worker_speed, each, LINES, frame_for(each[:4000])) for each in (logs, flat))
    speed, usual = in_turns(*timed)
    print(f"\nA worker: {speed:,.0f} lines a CPU-second, {speed / usual:.2f} of flat JSON's.")


if __name__ == "__main__":
    main()
