"""kRef figures 5 and 8, and its claim for a 20% sample, on the eight sets of table 1."""

import numpy as np

from benchmarks.datasets import PAPER_SETS, load
from benchmarks.papers.method import achlioptas, corners, fitted, normalised, pca, tree_auc
from benchmarks.papers.page import panels
from kref.projection.quality import pair_distances, pearson

DRAWS = 10
"""Random projection and the corners' jitter are random, so their figures are means."""

METHODS = ("PCA", "random projection", "corners", "fitted")
HORSE_QUANTITIES = {
    "rectal temperature",
    "pulse",
    "respiratory rate",
    "nasogastric reflux PH",
    "packed cell volume",
    "total protein",
    "abdomcentesis total protein",
}


def run(page, data):
    quality, auc, errors, lowest = [], [], [], 1.0
    for name in PAPER_SETS:
        dataset = load(data, name)
        features = normalised(dataset.records, table_1_kinds(dataset))
        views = [
            [pca(features)],
            [achlioptas(features, seed) for seed in range(DRAWS)],
            [corners(features, seed=seed) for seed in range(DRAWS)],
            [fitted(features)],
        ]
        original = pair_distances(features)
        draws = [[pearson(original, pair_distances(view)) for view in some] for some in views]
        quality.append([np.mean(values) for values in draws])
        lowest = min(lowest, *map(min, draws))
        auc.append(
            [np.mean([tree_auc(v, dataset.labels) for v in some]) for some in [[features], *views]]
        )
        errors += [abs(value - draws[2][0]) for value in sampled_quality(features, views[2][0])]
    quality, auc = np.array(quality), np.array(auc)
    judge_quality(page, quality, lowest)
    judge_learning(page, auc)
    page.claim(
        "A 20% sample estimates quality well (19 in 20 within 0.1)",
        np.quantile(errors, 0.95) <= 0.1,
        f"median error {np.median(errors):.3f}; 19 in 20 within {np.quantile(errors, 0.95):.3f}",
    )
    for title, header, values in (
        ("Pearson quality", METHODS, quality),
        ("Tree AUC", ("all features", *METHODS), auc),
    ):
        rows = zip([*PAPER_SETS, "mean"], [*values, values.mean(axis=0)], strict=True)
        page.table([title, *header], [[name, *row] for name, row in rows])
    draw(page, quality, auc)


def table_1_kinds(dataset):
    """The paper counts some columns of digits as nominal."""
    if dataset.name == "breast-cancer":
        return dict.fromkeys(dataset.kinds, "nominal")
    if dataset.name == "horse-colic":
        return {n: "numeric" if n in HORSE_QUANTITIES else "nominal" for n in dataset.kinds}
    return dataset.kinds


def sampled_quality(features, view):
    rng = np.random.default_rng(0)
    for _ in range(50):
        rows = rng.choice(len(features), len(features) // 5, replace=False)
        yield pearson(pair_distances(features[rows]), pair_distances(view[rows]))


def judge_quality(page, quality, lowest):
    principal, random, corner, ours = quality.T
    page.claim(
        "PCA has the better quality in most sets",
        (principal > corner).sum() > 4,
        f"PCA beats corners in {(principal > corner).sum()} of 8, "
        f"and fitted placement in {(principal > ours).sum()}",
    )
    page.claim(
        "3Ref is not much behind PCA (within 0.1 on average)",
        (principal - corner).mean() <= 0.1,
        f"corners {(corner - principal).mean():+.2f}, fitted {(ours - principal).mean():+.2f}",
    )
    worst = (random < np.minimum(principal, corner)).sum()
    page.claim("Random projection is worst in 7 of 8", worst >= 7, f"{worst} of 8")
    page.claim(
        "Quality is negative on sick for all three methods",
        (quality[PAPER_SETS.index("sick"), :3] < 0).all(),
        f"the lowest quality of any draw on any set is {lowest:+.2f}",
    )


def judge_learning(page, auc):
    whole, principal, random, corner, ours = auc.T
    drops = (auc[:, 1:4].max(axis=1) < whole).sum()
    page.claim("Every reduction lowers the tree's AUC in 5 of 8", drops >= 5, f"{drops} of 8")
    for text, least, rival in (
        ("3Ref's AUC beats random projection's in 5 of 8", 5, random),
        ("3Ref's AUC is within 0.1 of PCA's in 6 of 8", 6, principal - 0.1),
    ):
        wins = (corner > rival).sum()
        page.claim(text, wins >= least, f"corners {wins} of 8, fitted {(ours > rival).sum()}")


def draw(page, quality, auc):
    figure, (upper, lower) = panels(2, 1, 4.6, sharex=True)
    colours = dict(zip(("all features", *METHODS), ("0.6", "C4", "C1", "C0", "C2"), strict=True))
    for panel, values in ((upper, quality), (lower, auc)):
        names = list(colours)[-values.shape[1] :]
        for at, name in enumerate(names):
            places = np.arange(8) + 0.16 * (at - (len(names) - 1) / 2)
            panel.bar(places, values[:, at], 0.16, color=colours[name], label=name)
    upper.set(ylabel="Figure 5: Pearson quality", ylim=(0, 1))
    lower.set(ylabel="Figure 8: tree AUC", ylim=(0, 1), xticks=range(8), xticklabels=PAPER_SETS)
    figure.legend(*lower.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    page.save(figure)
