from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from kref.projection.exploration.clustering import by_size, kmeans, medoids, pam


@pytest.mark.parametrize("k", [2, 4, 7])
def test_kmeans_agrees_with_scikit_learn(k):
    points, _ = make_blobs(300, 5, centers=k, cluster_std=1.5, random_state=k)
    theirs = KMeans(k, n_init=10, random_state=0).fit_predict(points)
    assert adjusted_rand_score(kmeans(points, k), theirs) > 0.99


@pytest.mark.parametrize("k", [2, 3, 6])
def test_no_swap_improves_the_medoids(k):
    points = np.random.default_rng(k).normal(size=(40, 3))
    distances = cdist(points, points)
    chosen = medoids(distances, k)
    cost = distances[chosen].min(axis=0).sum()
    assert len(set(chosen)) == k
    for leaver, newcomer in product(range(k), range(40)):
        swapped = chosen.copy()
        swapped[leaver] = newcomer
        assert distances[swapped].min(axis=0).sum() >= cost - 1e-9


def test_pam_recovers_blobs():
    points, truth = make_blobs(200, 4, centers=5, random_state=3)
    assert adjusted_rand_score(pam(cdist(points, points), 5), truth) == 1


def test_both_give_each_of_k_repeated_points_its_own_cluster():
    points = np.repeat([[0.0, 0], [1, 0], [0, 5]], [9, 5, 2], axis=0)
    expected = [0] * 9 + [1] * 5 + [2] * 2
    assert kmeans(points, 3).tolist() == expected
    assert pam(cdist(points, points), 3).tolist() == expected


def test_clusters_are_numbered_by_size_then_by_first_member():
    assert by_size(np.array([7, 2, 9, 9, 9, 2, 7])).tolist() == [1, 2, 0, 0, 0, 2, 1]
