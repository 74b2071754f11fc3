"""How well kref finds anomalies, beside IsolationForest and HalfSpaceTrees, with default settings.

python -m benchmarks.anomalies --data DIR [--only streams|others|clean|planted|cost]
"""

import time

import msgspec
import numpy as np
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.datasets import data_parser, load, load_path, stream_names
from benchmarks.playback import play_file, play_records
from kref.monitor.coordinator import Coordinator
from kref.pipeline.fitting import fit_records
from kref.projection.anomaly import Scorer, fit_baseline
from kref.records.columns import Columns
from kref.schemas.settings import Settings
from kref.schemas.stored.summary import Sampled, Summary

WARMUP = 1000
"""Records that are not judged."""


def streams(data):
    print("ROC AUC, average precision; then kref's flag: normal flagged, precision, recall")
    row("stream", "kref", "IsolationForest", "HalfSpaceTrees", "flag")
    table = []
    for name in stream_names(data):
        dataset = load(data, name)
        if dataset.label != "anomaly":
            continue
        truth = np.array(dataset.labels[WARMUP:]) == "1"
        played = play_file(dataset.path, label="anomaly")
        forests = [ranking(truth, forest(dataset, seed)) for seed in range(3)]
        flags = played.flags[WARMUP:]
        table.append(
            [
                *ranking(truth, played.scores),
                *np.mean(forests, axis=0),
                *ranking(truth, half_space_trees(dataset)),
                flags[~truth].mean(),
                truth[flags].sum() / max(flags.sum(), 1),
                flags[truth].mean(),
            ]
        )
        stream_row(name, table[-1])
    stream_row("mean", np.mean(table, axis=0))
    margin = min(figures[0] - figures[4] for figures in table)
    print(f"Least lead in ROC AUC over HalfSpaceTrees: {margin:+.3f}")


def others(data):
    """Further streams. A server's first month has no labels."""
    print("ROC AUC beside IsolationForest's; then normal flagged, recall")
    row("stream", "kref", "IsolationForest", "flag")
    table = []
    for path in sorted(data.glob("asd/series/*.csv.gz")):
        dataset, played = load_path(path), play_file(path, label="anomaly")
        labels = np.array(dataset.labels, int)
        known, flags = labels >= 0, played.flags
        aucs = (roc_auc_score(labels[known], s[known]) for s in (played.scores, forest(dataset, 0)))
        table.append([*aucs, flags[labels == 0].mean(), flags[labels == 1].mean()])
    ours, theirs, false, recall = np.mean(table, axis=0)
    row(f"{len(table)} servers", f"{ours:.3f}", f"{theirs:.3f}", f"{false:.2%}, {recall:.2f}")
    for dataset in (load(data, name) for name in ("adult", "elec2")):
        flags = play_file(dataset.path, label=dataset.label).flags[WARMUP:]
        row(dataset.name, "", "", f"{flags.mean():.2%}")


def ranking(truth, scores):
    return roc_auc_score(truth, scores[WARMUP:]), average_precision_score(truth, scores[WARMUP:])


def forest(dataset, seed):
    """Fitted to the numeric fields of the whole file in advance."""
    numbers = dataset.columns().numbers
    return -IsolationForest(random_state=seed).fit(numbers).score_samples(numbers)


def half_space_trees(dataset):
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    scores = []
    for record in dataset.records:
        numbers = {name: value for name, value in record.items() if isinstance(value, float)}
        scores.append(model.score_one(numbers))
        model.learn_one(numbers)
    return np.array(scores)


def stream_row(name, figures):
    pairs = [f"{figures[at]:.3f}, {figures[at + 1]:.2f}" for at in range(0, 6, 2)]
    row(name, *pairs, f"{figures[6]:.2%}, {figures[7]:.2f}, {figures[8]:.2f}")


def as_records(numbers):
    names = [f"f{at:04}" for at in range(numbers.shape[1])]
    return [dict(zip(names, values, strict=True)) for values in numbers.tolist()]


def gaussian(random, count):
    return as_records(random.normal(size=(count, 12)))


def log_normal(random, count):
    return as_records(random.lognormal(size=(count, 12)))


def mixed(random, count):
    """16 numbers and 4 categories, of which one moves some numbers and one has a long tail."""
    zone = random.choice(4, count, p=[0.6, 0.25, 0.1, 0.05])
    numbers = random.normal(size=(count, 16))
    numbers[:, :4] += 3 * zone[:, None]
    numbers[:, 4:8] = np.exp(numbers[:, 4:8])
    numbers[:, 8], numbers[:, 9] = random.poisson(1, count), random.random(count)
    page, host = random.zipf(2, count).clip(max=100), random.integers(5, size=count)
    failed = random.random(count) < 0.02
    return [
        record | {"zone": f"z{z}", "page": f"p{p}", "host": f"h{h}", "state": "bad" if f else "ok"}
        for record, z, p, h, f in zip(as_records(numbers), zone, page, host, failed, strict=True)
    ]


def clean():
    print("Flagged on steady clean streams")
    row("stream", "20,000 replayed", "after 30 refits")
    for make in gaussian, log_normal, mixed:
        random = np.random.default_rng(0)
        replayed = play_records(make(random, 20_000)).flags.mean()
        refitted = play_records(make(random, 10_000), after_refits(make, random, 30)).flags.mean()
        row(make.__name__, f"{replayed:.2%}", f"{refitted:.2%}")


def after_refits(make, random, count):
    """A steady stream calls for no refits, so they are forced, one for each 1,000 records."""
    settings = Settings()
    coordinator = Coordinator(settings)
    for step in range(count + 1):
        records = make(random, 1000)
        flags = play_records(records, coordinator.frame).flags.tolist() if step else [False] * 1000
        sample = [
            Sampled(f"{step}:{at}", *pair)
            for at, pair in enumerate(zip(records, flags, strict=True))
        ]
        summary = Summary.of(population=len(sample), sample=sample)
        summary.totals.projected, summary.totals.anomalies = len(flags), sum(flags)
        coordinator.absorb(summary, 0)
        coordinator.refitter.requested = "forced"
        fit = coordinator.step(0).fit
        coordinator.fitted(fit, fit_records(fit.records, settings, fit.previous))
    return coordinator.frame


def planted():
    print("One record in 100 planted, after the warm-up, in 50,000 of 12 Gaussian fields")
    row("anomaly", "flagged", "right field first", "normal flagged")
    for name in "one field by 8", "broken relation", "every field by 2.5":
        random = np.random.default_rng(1)
        numbers = random.normal(size=(50_000, 12))
        at = np.arange(WARMUP + 50, len(numbers), 100)
        culprits = None
        if name == "one field by 8":
            culprits = random.integers(12, size=(len(at), 1))
            numbers[at, culprits[:, 0]] += 8 * random.choice([-1, 1], len(at))
        elif name == "broken relation":
            numbers[:, 1] = 0.99 * numbers[:, 0] + np.sqrt(1 - 0.99**2) * numbers[:, 1]
            numbers[at, :2] = 2, -2
            culprits = np.tile([0, 1], (len(at), 1))
        else:
            numbers[at] += 2.5
        played = play_records(as_records(numbers))
        firsts = [int(why[0].field[1:]) if (why := played.points[i].why) else -1 for i in at]
        right = "" if culprits is None else f"{(firsts == culprits.T).any(axis=0).mean():.1%}"
        flags = played.flags
        row(name, f"{flags[at].mean():.1%}", right, f"{np.delete(flags, at).mean():.2%}")


def cost():
    print("CPU time. Wide fields are driven by three common factors, so all have relations.")
    row("fields", "fit, s", "score, µs", "explain, µs", "JSON, KB")
    random = np.random.default_rng(2)
    records = mixed(random, 6000)
    kinds = {k: "nominal" if isinstance(v, str) else "numeric" for k, v in records[0].items()}
    cost_row("16 and 4 nominal", Columns.of(records, dict(sorted(kinds.items()))))
    for fields in 40, 100, 1000:
        numbers = random.normal(size=(6000, 3)) @ random.normal(size=(3, fields))
        numbers += 0.3 * random.normal(size=numbers.shape)
        names = tuple(f"f{at:04}" for at in range(fields))
        cost_row(str(fields), Columns(names, numbers, (), np.empty((6000, 0), np.intp), ()))


def cost_row(name, columns):
    """The sample is as large as the reservoir would be, and the batch has 2,000 records."""
    sample = columns.take(slice(min(4000, 1_000_000 // len(columns.numeric))))
    batch, settings = columns.take(slice(-2000, None)), Settings()
    fitting, baseline = timed(lambda: fit_baseline(sample, settings, seed=0), 2)
    scorer = Scorer(baseline)
    scoring, _ = timed(lambda: scorer.score(batch, None), 9)
    explaining, _ = timed(lambda: scorer.explain(batch), 3)
    each = [f"{seconds / len(batch) * 1e6:.1f}" for seconds in (scoring, explaining)]
    row(name, f"{fitting:.2f}", *each, str(len(msgspec.json.encode(baseline)) // 1000))


def timed(work, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def row(*cells):
    print("".join(f"{cell:20}" for cell in cells).rstrip(), flush=True)


def main():
    parts = {"streams": lambda: streams(arguments.data), "others": lambda: others(arguments.data)}
    parts |= {"clean": clean, "planted": planted, "cost": cost}
    parser = data_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in [arguments.only] if arguments.only else parts:
            parts[name]()
            print()


if __name__ == "__main__":
    main()
