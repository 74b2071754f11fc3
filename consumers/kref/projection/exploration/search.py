"""The loop of the HOV³ paper's table 1, with a test for "well grouped" in place of the eye.

Each measure gives a view, and each view proposes the groups that stand apart in it. Proposals are
judged on all the features, because a high power can make any one field look like everything.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist, squareform

from kref.projection.axes import measure_vector, steer
from kref.projection.exploration.clustering import kmeans, pam
from kref.projection.exploration.validity import VALLEY_SIGMAS, dunn, silhouette, stand_apart
from kref.projection.references import Ruler
from kref.records.columns import Floats, Indices, Mask
from kref.schemas.measure import STATISTICS

COUNTS = range(2, 11)
"""The numbers of clusters to try."""
FEWEST = 20
"""Two groups need about ten records each before the gap between them is more than chance."""
MOST = 1000
"""The most records that are clustered. Pair distances cost their square."""
STRONG, NONE = 0.7, 0.25
"""Kaufman and Rousseeuw read a Silhouette above the first as strong structure, and one below the
second as no substantial structure."""

MEASURES: tuple[str | None, ...] = (
    None,
    *(name + power for power in ("", "^2", "^3") for name in STATISTICS if name != "var"),
    *map("*".join, combinations(("std", "mean", "iqr", "cv"), 2)),
)
"""Simplest first. `var` is there as `std^2`."""


@dataclass(frozen=True)
class View:
    """One layout of the axes under one measure."""

    layout: str
    measure: str | None
    axes: Floats


@dataclass(frozen=True)
class Grouping:
    """A partition of the examined records, with its indices on all the features."""

    labels: Indices
    silhouette: float
    dunn: float
    apart: bool
    """Whether the clusters stand apart where they were found."""

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1


Checks = dict[int, dict[str, Grouping]]
"""By number of clusters and by algorithm, what k-means and PAM make of all the features."""


@dataclass(frozen=True)
class Trial:
    """What one view shows: the best groups that stand apart in it, if any do."""

    view: View
    grouping: Grouping | None
    sharpness: float
    """Their Silhouette in the view itself."""


@dataclass(frozen=True)
class Exploration:
    """What was tried, and what was found."""

    examined: Indices
    """The rows that were clustered, which all `labels` follow."""
    strays: Indices
    """Sampled rows that were set aside for lying far from all others."""
    trials: list[Trial]
    """Best first."""
    checks: Checks
    found: Grouping | None
    """None if there is no clear grouping."""
    view: View
    """The view that shows `found` best."""
    in_view: bool
    """Whether `found` comes from that view. If not, it is one of `checks`."""
    contrast: Indices | None
    """As many clusters from k-means in the other place: on all the features, or in the view."""


def explore(
    features: Floats,
    layouts: Mapping[str, Floats],
    measures: Sequence[str | None] = MEASURES,
    *,
    count: int | None = None,
    seed: int = 0,
) -> Exploration:
    """Look for clusters under every measure on every layout.

    With `count` it finds that many, apart or not, as long as there are as many distinct records.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(features))[:MOST])
    distances = squareform(pdist(features[rows]))
    stray = _strays(distances)
    judge = _Judge(features[rows[~stray]], distances[~stray][:, ~stray], count, seed)
    weights = [measure_vector(measure, features) if measure else 1.0 for measure in measures]
    trials = [
        judge.try_view(View(name, measure, steer(layout, np.asarray(weight))))
        for measure, weight in zip(measures, weights, strict=True)
        for name, layout in layouts.items()
    ]
    trials.sort(key=_rank)
    found, view = trials[0].grouping, trials[0].view
    # Once a view has shown that there are groups, less evidence will do for how many.
    checks = judge.checks(2.0 if found and found.apart else VALLEY_SIGMAS)
    rival = None if count else _rival(checks, found)
    if rival:
        found, view = rival, judge.sharpest([trial.view for trial in trials], rival)
    contrast = None
    if found and rival:
        contrast = kmeans(judge.features @ view.axes, found.count, seed=seed)
    elif found:
        contrast = checks[found.count]["k-means"].labels
    return Exploration(
        rows[~stray], rows[stray], trials, checks, found, view, rival is None, contrast
    )


def _rival(checks: Checks, viewed: Grouping | None) -> Grouping | None:
    """A better number of clusters than any view shows: a plane cannot part every crowd."""
    # With many features k-means can cut a gap in mere noise, so the Silhouette must agree.
    floor = max(NONE, viewed.silhouette) if viewed else NONE
    rivals = [
        g for row in checks.values() for g in row.values() if g.apart and g.silhouette > floor
    ]
    best = max(rivals, key=lambda grouping: (grouping.silhouette, grouping.dunn), default=None)
    return None if best and viewed and best.count == viewed.count else best


def assign(features: Floats, exploration: Exploration) -> Indices:
    """The cluster of every row that was explored, examined or not; or -1."""
    labels = classify(features, features, exploration)
    if found := exploration.found:
        labels[exploration.examined], labels[exploration.strays] = found.labels, -1
    return labels


def classify(others: Floats, features: Floats, exploration: Exploration) -> Indices:
    """For other rows, the nearest of the clusters found in `features`; -1 if far from all."""
    found, examined = exploration.found, features[exploration.examined]
    if found is None:
        return np.full(len(others), -1, np.intp)
    if exploration.in_view:
        others, examined = others @ exploration.view.axes, examined @ exploration.view.axes
    centres = np.array([examined[found.labels == n].mean(axis=0) for n in range(found.count)])
    reach = max(2 * Ruler(centres).nearest(examined)[1].max(), pdist(centres).min() / 2)
    labels, away = Ruler(centres).nearest(others)
    return np.where(away <= reach, labels, -1).astype(np.intp)


class _Judge:
    def __init__(self, features: Floats, distances: Floats, count: int | None, seed: int) -> None:
        self.features, self._distances, self._count, self._seed = features, distances, count, seed

    def try_view(self, view: View) -> Trial:
        points, groupings = self.features @ view.axes, []
        for k in _counts(points):
            if self._count in (None, k):
                labels = kmeans(points, k, seed=self._seed, starts=3)
                if (apart := stand_apart(points, labels)) or self._count:
                    groupings.append(self._grouping(labels, apart))
        best = max(groupings, key=lambda g: (g.silhouette, g.dunn), default=None)
        return Trial(view, best, _sharpness(points, best) if best else 0.0)

    def checks(self, sigmas: float) -> Checks:
        checks: Checks = {}
        for k in _counts(self.features):
            partitions = kmeans(self.features, k, seed=self._seed), pam(self._distances, k)
            checks[k] = {
                name: self._grouping(labels, stand_apart(self.features, labels, sigmas))
                for name, labels in zip(("k-means", "PAM"), partitions, strict=True)
            }
        return checks

    def sharpest(self, views: list[View], grouping: Grouping) -> View:
        return max(views, key=lambda view: _sharpness(self.features @ view.axes, grouping))

    def _grouping(self, labels: Indices, apart: bool) -> Grouping:
        distances = self._distances
        return Grouping(labels, silhouette(distances, labels), dunn(distances, labels), apart)


def _rank(trial: Trial) -> tuple[int, float, float]:
    """Of views that show the same groups strongly, the simplest stays first."""
    if trial.grouping is None:
        return 2, 0, 0
    return not trial.grouping.apart, -trial.grouping.silhouette, -min(trial.sharpness, STRONG)


def _sharpness(points: Floats, grouping: Grouping) -> float:
    return silhouette(squareform(pdist(points)), grouping.labels)


def _counts(points: Floats) -> Iterator[int]:
    """There cannot be more clusters than distinct points."""
    grain = 1e-9 * np.ptp(points, axis=0).max() or 1.0
    distinct = len({row.tobytes() for row in np.round((points - points[0]) / grain) + 0.0})
    return (k for k in COUNTS if k <= distinct)


def _strays(distances: Floats) -> Mask:
    """A few far records would each take a cluster, and hide the real ones."""
    fifth = min(5, len(distances) - 1)
    reach = np.partition(distances, fifth, axis=1)[:, fifth]
    return np.asarray(reach > max(3 * np.quantile(reach, 0.9), 0.25 * distances.mean()))
