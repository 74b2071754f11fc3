import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from kref.projection.exploration.clustering import kmeans
from kref.projection.exploration.validity import dunn, silhouette, spreads, stand_apart


@pytest.mark.parametrize("seed", range(3))
def test_silhouette_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(3, size=(80, 2)).astype(float)
    labels = rng.integers(4, size=80)
    labels[0] = 4  # A cluster of one.
    assert silhouette(cdist(points, points), labels) == pytest.approx(
        silhouette_score(points, labels)
    )


def test_dunn_is_the_narrowest_gap_over_the_widest_cluster():
    points = np.array([[0.0], [2], [7], [8], [20]])
    assert dunn(cdist(points, points), np.array([0, 0, 1, 1, 2])) == 5 / 2


def test_clusters_that_are_single_spots_have_perfect_indices():
    points, labels = np.array([[0.0], [0], [3], [3]]), np.array([0, 0, 1, 1])
    assert dunn(cdist(points, points), labels) == np.inf
    assert silhouette(cdist(points, points), labels) == 1


def test_spreads_give_share_radius_and_variance():
    big, small = spreads(np.array([[0.0], [0], [6], [50]]), np.array([0, 0, 0, 1]))
    assert (big.size, big.percent, big.radius, big.variance) == (3, 75, 4, 8)
    assert (big.weighted_variance, small.weighted_variance) == (600, 0)


def test_a_skewed_cloud_has_a_high_silhouette_but_does_not_stand_apart():
    points = np.random.default_rng(0).lognormal(size=(500, 1))
    labels = kmeans(points, 2)
    assert silhouette(cdist(points, points), labels) > 0.7
    assert not stand_apart(points, labels)


def test_two_blobs_stand_apart_until_one_is_cut():
    points = np.random.default_rng(0).normal(size=(400, 2))
    points[:150, 0] += 6
    assert stand_apart(points, kmeans(points, 2))
    assert not stand_apart(points, kmeans(points, 3))
