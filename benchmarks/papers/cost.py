"""kRef sections 3.1 and 5.3: what it costs to fit and place a table."""

import time
import timeit

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.papers.method import achlioptas, corners, fitted

METHODS = {
    "corners": corners,
    "random projection": achlioptas,
    "PCA by full SVD": lambda table: PCA(3, svd_solver="full").fit_transform(table),
    "PCA, scikit-learn's choice": lambda table: PCA(3, random_state=0).fit_transform(table),
    "fitted": fitted,
}
SHAPES = ((10_000, 50), (80_000, 50), (10_000, 400))


def run(page, _data):
    rng = np.random.default_rng(0)
    tables = [rng.random((rows, 8)) @ rng.random((8, width)) / 8 for rows, width in SHAPES]
    tables = [table + rng.normal(0, 0.02, table.shape) for table in tables]
    seconds = np.array([[cpu_seconds(m, table) for m in METHODS.values()] for table in tables])
    longer, wider = seconds[1:, 0] / seconds[0, 0]
    ratios = seconds / seconds[:, :1]
    page.claim(
        "Time is linear in records and in attributes (8 times the data, under 12 times the time)",
        max(longer, wider) < 12,
        f"{longer:.1f} times for records, {wider:.1f} for attributes",
    )
    page.claim(
        "kRef is much faster than PCA by SVD (3 times or more)",
        ratios[:, 2].min() >= 3,
        f"{span(ratios[:, 2])} times; against scikit-learn's choice, {span(ratios[:, 3])}",
    )
    page.claim(
        "It costs about as much as random projection (within 3 times)",
        (abs(np.log(ratios[:, 1])) <= np.log(3)).all(),
        f"random projection takes {span(ratios[:, 1])} times as long",
    )
    page.table(
        ["CPU seconds, records × attributes", *METHODS],
        [[f"{rows:,} × {width}", *row] for (rows, width), row in zip(SHAPES, seconds, strict=True)],
    )


def cpu_seconds(method, table):
    return min(timeit.repeat(lambda: method(table), timer=time.process_time, repeat=3, number=1))


def span(values):
    return f"{values.min():.1f} to {values.max():.1f}"
