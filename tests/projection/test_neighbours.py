import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from kref.projection import Neighbours


@pytest.fixture(scope="module")
def cloud():
    """Points and queries near a five-dimensional sheet in twenty dimensions."""
    rng = np.random.default_rng(0)
    points = rng.random((3100, 5)) @ rng.random((5, 20)) + rng.normal(0, 0.02, (3100, 20))
    return points[100:], points[:100]


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_a_full_shortlist_is_exact(cloud, distance):
    points, queries = cloud
    apart, rows = NearestNeighbors(metric=distance).fit(points).kneighbors(queries, 4)
    found = Neighbours(points, points[:3], distance).query(queries, 4, candidates=10**9)
    np.testing.assert_array_equal(found.rows, rows)
    np.testing.assert_allclose(found.distances, apart)


def test_recall_is_high_and_grows_with_the_shortlist(cloud):
    points, queries = cloud
    truth = NearestNeighbors().fit(points).kneighbors(queries, 10)[1]
    index = Neighbours(points)
    short, usual = (
        (index.query(queries, candidates=listed).rows[:, :, None] == truth[:, None]).sum() / 1000
        for listed in (10, None)
    )
    assert short < usual
    assert usual > 0.97


def test_one_point_and_no_queries_are_enough():
    index = Neighbours([[1.0, 2.0]])
    assert index.query([[4, 6]], 1).distances.tolist() == [[5]]
    assert index.query(np.empty((0, 2)), 1).rows.shape == (0, 1)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (lambda: Neighbours([[np.nan]]), "finite"),
        (lambda: Neighbours(np.empty((0, 3))), "empty"),
        (lambda: Neighbours([[1]], 2), "at least 3"),
        (lambda: Neighbours([[1]], distance="cosine"), "cosine"),
        (lambda: Neighbours([[1, 2]]).query([[1, 2, 3]], 1), r"\(n, 2\), but got \(1, 3\)"),
        (lambda: Neighbours([[1, 2]]).query([[1, 2]], 5), "1 to 1"),
    ],
)
def test_wrong_input_is_named(search, message):
    with pytest.raises(ValueError, match=message):
        search()
