"""How true the map is, how still it stays and how fast it fits, all with default settings.

Run as `python -m benchmarks.map_quality --data DIR`. PCA and trustworthiness are scikit-learn's.
It exits with 1 if a target is missed.
"""

import sys
import time
from itertools import groupby, pairwise

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.datasets import PAPER_SETS, data_parser, load, stream_names
from benchmarks.playback import play
from kref.connectors.files import read_parts
from kref.pipeline.fitting import fit_records
from kref.pipeline.survey import survey
from kref.projection.projector import Projector
from kref.projection.quality import movement
from kref.projection.references import rms_radius
from kref.records.columns import Columns
from kref.schemas.settings import Settings

JUDGED = 2000
"""The most records whose pairs are compared."""


def sampled(data, name):
    """The records and settings that `kref fit FILE --label CLASS` works from."""
    table = load(data, name, limit=1)
    settings = Settings(label=table.label)
    return survey(read_parts(table.path, settings), settings).records, settings


def place(frame, records):
    return Projector(frame).place(Columns.of(records, frame.kinds))


def shuffled(records, seed=0):
    return [records[at] for at in np.random.default_rng(seed).permutation(len(records))]


def pearson(original, shown):
    return np.corrcoef(pdist(original), pdist(shown))[0, 1]


def pca(fitted_to, features, count=3):
    model = PCA(min(count, features.shape[1]), svd_solver="full").fit(fitted_to)
    return model.transform(features)


def show(title, header, rows):
    print(f"\n{title}\n\n| | {' | '.join(header)} |\n|{'---|' * (len(header) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in row)} |", flush=True)
    return np.array(list(rows.values()))


def judge(frame, seen, unseen):
    """Pearson quality of kRef, PCA, HOV³ and PCA in 2D, then the first two's trustworthiness."""
    features, kref, hov3 = place(frame, unseen)
    flat = pca(place(frame, seen).features, features)
    trust = [trustworthiness(features, view, n_neighbors=10) for view in (kref, flat)]
    return [pearson(features, view) for view in (kref, flat, hov3, flat[:, :2])] + trust


def paper_sets(data):
    whole, halves = {}, {}
    for name in PAPER_SETS:
        records, settings = sampled(data, name)
        records, half = shuffled(records), len(records) // 2
        whole[name] = judge(fit_records(records, settings), records, records[:JUDGED])
        halves[name] = judge(fit_records(records[:half], settings), records[:half], records[half:])
    header = ["kRef", "PCA 3", "HOV³", "PCA 2", "Trust, kRef", "Trust, PCA 3"]
    for rows in (whole, halves):
        rows["mean"] = np.mean(list(rows.values()), axis=0)
    table = show("The paper's sets, fitted to the whole of each", header, whole)
    yield "mean quality, fitted to the whole", table[-1, 0], ">=", 0.93
    yield "mean trustworthiness", table[-1, 4], ">=", 0.915
    table = show("The same, on a half that was not fitted to", header, halves)
    lead = table[:, 0::2] - table[:, 1::2]
    yield "least lead over PCA on an unseen half", lead[:-1, 0].min(), ">=", 0
    yield "mean lead over PCA on those", lead[-1, 0], ">=", 0.06
    yield "mean lead of the 2D view", lead[-1, 1], ">=", 0


def replayed(data):
    """Each stream in file order. PCA is fitted in hindsight to the records of each frame."""
    rows, anomalies = {}, {}
    for name in stream_names(data):
        table = load(data, name)
        settings = Settings(label=table.label)
        played = play(read_parts(table.path, settings), settings, with_features=True)
        points = played.points[settings.warmup_records :]
        figures, weights = [], []
        for _, group in groupby(points, lambda point: point.frame):
            ordinary = shuffled([point for point in group if not point.anomaly])
            features = np.array([point.features for point in ordinary[:1000]])
            kref = np.array([point.kref for point in ordinary[:1000]])
            if len(ordinary) >= 50:
                quality = [pearson(features, view) for view in (kref, pca(features, features))]
                figures.append([*quality, np.linalg.norm(kref.mean(axis=0)), rms_radius(kref)])
                weights.append(len(ordinary))
        history = played.replayed.history
        moves = [entry.movement["kref"] for entry in history if entry.movement] or [0]
        rows[name] = [*np.average(figures, axis=0, weights=weights), np.median(moves), max(moves)]
        if table.label == "anomaly":
            anomalies[name] = standing_clear(points, np.array(table.labels[-len(points) :]) == "1")
    header = ["kRef", "PCA in hindsight", "Centre", "Radius", "Median move", "Largest"]
    show("Records that are not flagged, over a replay", header, rows)
    yield "largest move at a refit of elec2", rows["elec2"][-1], "<=", 0.15
    table = show("Anomalies", ["Flagged outside", "AUC of neighbours", "Of the score"], anomalies)
    yield "least share of flagged records outside the cloud", table[:, 0].min(), ">=", 0.98
    yield (
        "neighbours' mean AUC less the score's",
        np.mean(table[:, 1] - table[:, 2]),
        ">=",
        -0.01,
    )


def standing_clear(points, truth):
    """Outside is farther from the centre than 99% of the records that are not flagged. Neighbours
    are the ten nearest among 256 of those, so that anomalies cannot vouch for each other.
    """
    kref = np.array([point.kref for point in points])
    flags = np.array([point.anomaly for point in points])
    far = np.linalg.norm(kref - np.median(kref[~flags], axis=0), axis=1)
    isolation = KDTree(shuffled(kref[~flags])[:256]).query(kref, 10)[0].mean(axis=1)
    aucs = [roc_auc_score(truth, each) for each in (isolation, [point.score for point in points])]
    return [np.mean(far[flags] > np.quantile(far[~flags], 0.99)), *aucs]


def stability(data):
    """Shuffling a file makes it a steady stream. Its sample doubles from 1,000 records, or 5."""
    rows = {}
    for name in stream_names(data):
        records, settings = sampled(data, name)
        records, judged = shuffled(records)[1000:5096], shuffled(records)[:1000]

        def grown(sizes, records=records, settings=settings):
            frames = [None]
            for size in sizes:
                frames.append(fit_records(records[:size], settings, frames[-1]))
            return frames[1:]

        steady = grown([1000, 2000, 4096])
        first, columns = steady[0], Columns.of(judged, steady[0].kinds)
        moves = [list(movement(old, new, columns).values()) for old, new in pairwise(steady)]
        spiked = [{**records[0], first.numeric[0]: 1e9}, *records[1:1000]]
        after_spike = movement(first, fit_records(spiked, settings, first), columns)["kref"]
        ends = grown([5 * 2**n for n in range(10)])[-1], fit_records(records, settings)
        quality = [pearson(*place(frame, judged)[:2]) for frame in ends]
        ids = [{cluster.id for cluster in frame.clusters} for frame in steady]
        rows[name] = [*np.max(moves, axis=0), after_spike, *quality, *map(len, ids)]
        rows[name].append(len(ids[1] & ids[2]))
    header = ["Move, kRef", "HOV³", "After 1e9", "Grown from 5", "A first fit"]
    header += ["Clusters at 1,000", "2,000", "4,096", "Ids kept by the last"]
    table = show("Movement in radii, quality on unseen records, and clusters", header, rows)
    yield "largest median move at a steady refit", table[:, :2].max(), "<=", 0.02
    yield "the same, with a 1e9 in the sample", table[:, 2].max(), "<=", 0.05
    yield "most lost by beginning with 5 records", (table[:, 4] - table[:, 3]).max(), "<=", 0.005


def traffic(count, numbers, seed):
    """Related numbers, a quarter of them heavy-tailed, and four categories."""
    random = np.random.default_rng(seed)
    loadings = np.random.default_rng(0).normal(size=(5, numbers)) / 2
    values = random.normal(size=(count, 5)) @ loadings + random.normal(size=(count, numbers))
    values[:, ::4] = np.exp(values[:, ::4])
    names = [f"n{at}" for at in range(numbers)] + [f"c{at}" for at in range(4)]
    categories = np.array(list("abcdefgh"))[np.minimum(random.geometric(0.3, (count, 4)), 8) - 1]
    rows = zip(values.tolist(), categories.tolist(), strict=True)
    return [dict(zip(names, row + rest, strict=True)) for row, rest in rows]


def cpu_seconds(action, *arguments):
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def speed(data):
    rows = {}
    for fields, count in ((20, 8000), (40, 8000), (1000, 2000)):
        frame = fit_records(traffic(count, fields - 4, 1), Settings())
        records = traffic(count, fields - 4, 2)
        refit = min(cpu_seconds(fit_records, records, Settings(), frame) for _ in range(2))
        projector, batch = Projector(frame), Columns.of(records[:1000], frame.kinds)
        placing = min(cpu_seconds(list, map(projector.place, [batch] * 20)) for _ in range(5))
        rows[f"{fields} fields, {count} records"] = [refit, placing / 20_000 * 1e6]
    table = show("CPU time", ["Whole refit, s", "Placing a record, µs"], rows)
    yield "seconds for a refit at 40 fields", table[1, 0], "<=", 1
    yield "seconds for a refit at 1,000 fields", table[2, 0], "<=", 10


def main():
    parts = {part.__name__: part for part in (paper_sets, replayed, stability, speed)}
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run just these parts")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        results = [row for name in arguments.only or parts for row in parts[name](arguments.data)]
    print()
    missed = False
    for name, value, relation, target in results:
        met = value >= target if relation == ">=" else value <= target
        missed |= not met
        print(f"{'met   ' if met else 'MISSED'} {name}: {value:.4f} (target {relation} {target})")
    sys.exit(missed)


if __name__ == "__main__":
    main()
