"""Loads the tables under `--data DIR`: `papers/NAME.csv` and `streams/NAME.csv.gz`."""

import argparse
import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

from kref.records.columns import Columns

PAPER_SETS = (
    "breast-cancer",
    "breast-w",
    "horse-colic",
    "credit-a",
    "credit-g",
    "diabetes",
    "ionosphere",
    "sick",
)
"""Table 1 of the kRef paper."""

_LABELS = ("anomaly", "class", "income", "status")


@dataclass(frozen=True)
class Dataset:
    name: str
    path: Path
    label: str
    """The name of the class column."""
    labels: list
    """Its values, as text."""
    records: list
    """Flat records in file order, without the class column and without empty cells."""
    kinds: dict
    """Every other column in file order: numeric if all its cells are numbers."""

    def columns(self):
        return Columns.of(self.records, self.kinds)


def data_parser(description):
    """A command line that already takes `--data DIR`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="holds papers/ and streams/")
    return parser


def stream_names(data):
    return sorted(path.name.removesuffix(".csv.gz") for path in data.glob("streams/*.csv.gz"))


def load(data, name, limit=None):
    """The table called `name`, or its first `limit` rows."""
    path = Path(data, "papers", f"{name}.csv")
    if not path.exists():
        path = Path(data, "streams", f"{name}.csv.gz")
    return load_path(path, limit)


def load_path(path, limit=None):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        header, *rows = csv.reader(file)
    cells = dict(zip(header, zip(*rows[:limit], strict=True), strict=True))
    label = next(name for name in _LABELS if name in cells)
    labels = list(cells.pop(label))
    kinds = {}
    for column, texts in cells.items():
        try:
            cells[column] = [float(text) if text else "" for text in texts]
            kinds[column] = "numeric"
        except ValueError:
            kinds[column] = "nominal"
    records = [
        {column: value for column, value in zip(cells, row, strict=True) if value != ""}
        for row in zip(*cells.values(), strict=True)
    ]
    return Dataset(path.name.partition(".")[0], path, label, labels, records, kinds)
