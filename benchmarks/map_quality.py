"""How true the map is, how still it stays and how fast it fits, all with default settings.

Run as `python -m benchmarks.map_quality --data DIR`. PCA and trustworthiness are scikit-learn's.
It exits with 1 if a target is missed.
"""

import sys
import time
from collections import defaultdict

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from threadpoolctl import threadpool_limits

from benchmarks.datasets import PAPER_SETS, data_parser, load, stream_names
from benchmarks.playback import play
from kref.connectors.files import read_parts
from kref.pipeline.fitting import fit_records
from kref.pipeline.survey import survey
from kref.projection.projector import Projector
from kref.projection.quality import movement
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


def paper_sets(data):
    rows = {}
    for name in PAPER_SETS:
        records, settings = sampled(data, name)
        features, kref, hov3 = place(fit_records(records, settings), records)
        flat = pca(features, features)
        rows[name] = [pearson(features, view) for view in (kref, flat, hov3, flat[:, :2])]
        rows[name] += [trustworthiness(features, view, n_neighbors=10) for view in (kref, flat)]
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    header = ["kRef", "PCA 3", "HOV³", "PCA 2", "Trust, kRef", "Trust, PCA 3"]
    table = show("Pearson quality and trustworthiness on the paper's sets", header, rows)
    lead = table[:, 0::2] - table[:, 1::2]
    yield "least lead over PCA on one of the eight", lead[:-1, 0].min(), ">=", 0
    yield "mean lead over PCA", lead[-1, 0], ">=", 0.06
    yield "mean lead in trustworthiness", lead[-1, 2], ">=", -0.01
    yield "mean lead of the 2D view", lead[-1, 1], ">=", 0


def held_out(data):
    rows = {}
    for name in stream_names(data):
        records, settings = sampled(data, name)
        half = len(records) // 2
        rows[name] = []
        for ordered in (shuffled(records), records):
            frame = fit_records(ordered[:half], settings)
            features, kref, _ = place(frame, shuffled(ordered[half:])[:JUDGED])
            flat = pca(place(frame, ordered[:half]).features, features)
            rows[name] += [pearson(features, kref), pearson(features, flat)]
    header = ["kRef, random half", "PCA", "kRef, later half", "PCA"]
    table = show("Pearson quality on the half of a stream not fitted to", header, rows)
    yield (
        "least lead on records not fitted to",
        (table[:, 0::2] - table[:, 1::2]).min(),
        ">=",
        -0.005,
    )


def replayed(data):
    """A harder test: PCA is fitted in hindsight to the very records that each frame placed."""
    rows = {}
    for name in stream_names(data):
        table = load(data, name, limit=1)
        settings = Settings(label=table.label)
        played = play(read_parts(table.path, settings), settings, with_features=True)
        history, by_frame = played.replayed.history, defaultdict(list)
        for point in played.points[settings.warmup_records :]:
            by_frame[point.frame].append(point)
        scores, weights = [], []
        for points in by_frame.values():
            features = np.array([point.features for point in shuffled(points)[:JUDGED]])
            kref = np.array([point.kref for point in shuffled(points)[:JUDGED]])
            if len(points) >= 50:
                scores.append([pearson(features, kref), pearson(features, pca(features, features))])
                weights.append(len(points))
        moves = [entry.movement["kref"] for entry in history if entry.movement] or [0]
        rows[name] = [*np.average(scores, axis=0, weights=weights), np.median(moves), max(moves)]
    header = ["kRef", "PCA in hindsight", "Median move at a refit", "Largest"]
    show("Pearson quality over a replay in file order", header, rows)
    return ()


def stability(data):
    """Shuffling a file makes it a steady stream."""
    rows = {}
    for name in stream_names(data):
        records, settings = sampled(data, name)
        records = shuffled(records)
        warm_up, more, judged = records[:1000], records[1000:-1000], records[-1000:]
        first = fit_records(warm_up, settings)
        columns = Columns.of(judged, first.kinds)
        rows[name] = list(movement(first, fit_records(more, settings, first), columns).values())
        moves, likeness = [], []
        for field in first.numeric[:3]:
            refitted = fit_records([{**more[0], field: 1e9}, *more[1:1000]], settings, first)
            moves += movement(first, refitted, columns).values()
            spiked = fit_records([{**warm_up[0], field: 1e9}, *warm_up[1:]], settings)
            views = zip(place(first, judged)[1:], place(spiked, judged)[1:], strict=True)
            likeness.append([pearson(clean, other) for clean, other in views])
        rows[name] += [max(moves), *np.min(likeness, axis=0)]
    header = ["Move, kRef", "HOV³", "Move after 1e9", "1e9 in warm-up, kRef", "HOV³"]
    table = show("Movement in cloud radii, and correlation with a clean run", header, rows)
    yield "largest median move at a steady refit", table[:, :2].max(), "<=", 0.05
    yield "largest median move after a 1e9", table[:, 2].max(), "<=", 0.05
    yield "least correlation with a 1e9 in warm-up", table[:, 3:].min(), ">=", 0.99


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
    parts = {part.__name__: part for part in (paper_sets, held_out, replayed, stability, speed)}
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
