"""Alerts on twelve real servers, beside AWS's Random Cut Forest, which needs Java and Maven.

python -m benchmarks.servers --data DIR [--scores FILE]

`DIR/asd` holds the Application Server Dataset (Li et al., InterFusion): `series/*.csv.gz`, and the
incidents that its experts labelled in `incidents.jsonl`. Nothing in kref is tuned on it.
"""

import argparse
import csv
import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.traffic import Traffic
from kref.records.columns import Columns

_FOREST = Path(__file__).with_name("forest")
_GRACE = 1_800_000
"""An alert counts if it opens during an incident or this soon after. The forest's alarms on one
server are one alert while they come no further apart."""
_WEEK = 7 * 86_400_000


class Servers:
    """All rows, a server after a server. An alert is a time and the servers that it names."""

    def __init__(self, folder):
        tables = {}
        for path in sorted((folder / "series").glob("*.csv.gz")):
            with gzip.open(path, "rt", encoding="utf-8") as file:
                header, *rows = csv.reader(file)
            times = np.array([row[0] for row in rows], "datetime64[ms]").astype(np.int64)
            tables[path.name.split(".")[0]] = times, np.array([row[1:] for row in rows], float)
        self.names, self.metrics = tuple(tables), tuple(header[1:-1])
        self.times, numbers = map(np.concatenate, zip(*tables.values(), strict=True))
        self.numbers = numbers[:, :-1]
        self.codes = np.repeat(np.arange(len(tables)), [len(times) for times, _ in tables.values()])
        labelled = {name: times[table[:, -1] >= 0] for name, (times, table) in tables.items()}
        self._since = {name: times[0] for name, times in labelled.items()}
        self._weeks = sum(map(np.ptp, labelled.values())) / _WEEK
        self.incidents = [
            (each["entity"], *tables[each["entity"]][0][[each["first_row"], each["last_row"]]])
            for each in map(json.loads, (folder / "incidents.jsonl").read_text().splitlines())
        ]

    def judge(self, alerts):
        """The incidents that were found, and the other alerts a server-week."""
        found, others = set(), 0
        for time, named in alerts:
            if time >= min(self._since[name] for name in named or self.names):
                own = (each for each in self.incidents if each[0] in named)
                hits = {each for each in own if each[1] <= time <= each[2] + _GRACE}
                found, others = found | hits, others + (not hits)
        return len(found), others / self._weeks

    def kref(self):
        """As one stream, with no frame."""
        codes = self.codes[:, None]
        columns = Columns(self.metrics, self.numbers, ("server",), codes, (self.names,))
        traffic = Traffic(self.times, columns, np.random.default_rng(), entities=("server",))
        traffic.keep(np.argsort(self.times, kind="stable"))
        alerts = (each for each in traffic.play() if each.severity == "alert")
        return [(each.opened, re.findall(r"server is ([\w-]+)", each.title)) for each in alerts]

    def forest(self, scores):
        """Writes each row's score and grade."""
        rows = zip(self.codes, self.times, self.numbers.tolist(), strict=True)
        lines = "\n".join(",".join(map(str, (code, time, *row))) for code, time, row in rows)
        with tempfile.TemporaryDirectory() as jars, scores.open("w") as output:
            fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
            subprocess.run(["mvn", "-B", "-q", "-f", _FOREST / "pom.xml", *fetch], check=True)
            java = ["java", "-cp", f"{jars}/*", _FOREST / "Forest.java"]
            subprocess.run(java, input=lines, text=True, stdout=output, check=True)

    def grouped(self, alarms):
        times, codes = self.times[alarms], self.codes[alarms]
        first = (np.diff(times, prepend=0) > _GRACE) | (np.diff(codes, prepend=-1) != 0)
        return [(t, [self.names[c]]) for t, c in zip(times[first], codes[first], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--scores", type=Path, help="keep the forest's here, or read them if kept")
    options = parser.parse_args()
    servers = Servers(options.data / "asd")
    with tempfile.TemporaryDirectory() as folder:
        path = options.scores or Path(folder) / "scores.csv"
        if not path.exists():
            servers.forest(path)
        scores, grades = np.loadtxt(path, delimiter=",", unpack=True)
    own = servers.judge(servers.kref())
    tried = [
        servers.judge(servers.grouped(figures > bar))
        for figures in (scores, grades)
        for bar in np.quantile(figures, 1 - np.geomspace(1e-4, 0.1, 60))
    ]
    results = {
        "kref": own,
        "The forest's own alarms": servers.judge(servers.grouped(grades > 0)),
        "The forest, at its best threshold with no more other alerts than kref": max(
            (each for each in tried if each[1] <= own[1]), key=lambda each: (each[0], -each[1])
        ),
    }
    print(f"| | Found, of {len(servers.incidents)} | Other alerts a server-week |\n|---|---|---|")
    for name, (found, others) in results.items():
        print(f"| {name} | {found} | {others:.1f} |")


if __name__ == "__main__":
    main()
