"""Finds the clusters on a map.

k-means cuts the map into cells, which are joined until a valley lies between every two groups. So a
cluster need not be round, and one cloud, however skewed, ends as one group and gives none.
"""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np

from kref.projection.exploration.clustering import centres
from kref.projection.exploration.profiles import name_of
from kref.projection.exploration.validity import VALLEY_DEPTH, VALLEY_SIGMAS, valley_between
from kref.projection.placer import Placer, Sorter
from kref.projection.references import Ruler, distances, rms_radius
from kref.projection.shuffle import record_keys
from kref.records.columns import Columns, Floats, Indices, Mask
from kref.schemas.frame import Chart, Cluster, Frame

_RECORDS, _CELLS, _MOST = 2000, 20, 12
_FEWEST, _SMALLEST = 10, 0.01
"""A cluster has at least so many of the records, and this share of them."""
_BLUR = 0.05
"""In radii. A gap much narrower than this is not worth a name."""
_KNOWN = 2.0, 0.7
"""Clusters that were apart stay so on less evidence, or they would come and go by chance."""
_SAME = 0.72
"""A cluster keeps its id if more than this share of the records in it, then or now, are in both.
So a refit alone cannot change its count by enough for its series to notice."""

Group = tuple[int, ...]
"""Some of the cells."""


def fit_clusters(columns: Columns, chart: Chart, previous: Frame | None) -> list[Cluster]:
    """The clusters among these records, largest first. There are none, or at least two."""
    columns = columns.take(record_keys(columns, 0).argsort()[:_RECORDS])
    random, place = np.random.default_rng(0), Placer(chart)
    before = np.zeros(len(columns), np.intp)
    if previous and previous.clusters:
        before = Sorter(previous.clusters)(Placer(previous)(columns).kref)
    points = place(_dithered(columns, random)).kref
    cells = centres(points, min(_CELLS, len(points) // (2 * _FEWEST) + 1), random, 8)
    cell, away = Ruler(cells).nearest(points)
    groups = _joined(points, cells, cell, before)
    if len(groups) < 2:
        return []

    _, kref, hov3 = place(columns)
    names = {cluster.id: cluster.name for cluster in previous.clusters} if previous else {}
    last, found = previous.last_cluster if previous else 0, list[Cluster]()
    for group in groups:
        member = np.isin(cell, group)
        if not (id := _inherited(member, before)):
            id = last = last + 1
        name = name_of(columns, member, names.get(id, ""))
        x, y = np.median(hov3[member], axis=0).tolist()
        found.append(
            Cluster(
                id=id,
                name=f"{name} ({id})" if any(name == other.name for other in found) else name,
                share=round(float(member.mean()), 4),
                kref=np.median(kref[member], axis=0).tolist(),
                hov3=(x, y),
                cells=cells[list(group)].tolist(),
                reach=float(1.5 * np.quantile(away[member], 0.99) + 0.1 * rms_radius(points)),
            )
        )
    return found


def _joined(points: Floats, cells: Floats, cell: Indices, before: Indices) -> list[Group]:
    """Groups that all stand apart, largest first. Those with the nearest cells are joined first."""
    sizes, gaps = np.bincount(cell), distances(cells, cells)
    group_of: dict[int, Group] = {at: (at,) for at, size in enumerate(sizes) if size >= _FEWEST}
    links = sorted(combinations(group_of, 2), key=gaps.__getitem__)

    blur = (_BLUR * rms_radius(points)) ** 2 * np.eye(points.shape[1])

    @cache
    def members(group: Group) -> tuple[Floats, Floats, int]:
        member = np.isin(np.arange(len(cells)), group)[cell]
        spread = np.cov(points[member].T) + blur
        return points[member], spread, int(np.bincount(before[member]).argmax())

    @cache
    def valley(one: Group, other: Group) -> tuple[bool, bool]:
        """Whether there seems to be one between two groups, and whether it is more than chance."""
        (ours, our_spread, our_id), (theirs, their_spread, their_id) = members(one), members(other)
        # Whitening turns the line between two long clusters across the gap that parts them.
        whiten = np.linalg.inv(np.linalg.cholesky(our_spread + their_spread)).T
        sigmas, depth = _KNOWN if 0 != our_id != their_id != 0 else (VALLEY_SIGMAS, VALLEY_DEPTH)
        share, evidence = valley_between(ours @ whiten, theirs @ whiten)
        return share < depth, share < depth and evidence >= sigmas

    # Small cells have no sure valley with any other, so they first gather with their own kind.
    for test in (0, 1):
        while True:
            pairs = (sorted((group_of[first], group_of[second])) for first, second in links)
            joined = next((a + b for a, b in pairs if a != b and not valley(a, b)[test]), None)
            if joined is None:
                break
            group_of |= dict.fromkeys(joined, joined)
    groups = sorted(dict.fromkeys(group_of.values()), key=lambda group: -len(members(group)[0]))
    return [group for group in groups[:_MOST] if len(members(group)[0]) >= _SMALLEST * len(points)]


def _inherited(member: Mask, before: Indices) -> int:
    """The id that these records had, or 0."""
    id = int(np.bincount(before[member]).argmax())
    return id if (member & (before == id)).sum() > _SAME * (member | (before == id)).sum() else 0


def _dithered(columns: Columns, random: np.random.Generator) -> Columns:
    """Counts and rounded numbers spread over their steps, whose gaps would pass for valleys."""
    steps = np.zeros(len(columns.numeric))
    for at, gaps in enumerate(np.diff(np.sort(columns.numbers, axis=0), axis=0).T):
        gaps = gaps[gaps > 0]
        if len(gaps) >= 2 and np.mean(gaps < 1.01 * gaps.min()) > 0.5:
            steps[at] = gaps.min()
    noise = random.uniform(-0.5, 0.5, columns.numbers.shape)
    return replace(columns, numbers=columns.numbers + steps * noise)
