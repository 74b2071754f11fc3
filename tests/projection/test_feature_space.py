import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from kref.projection.feature_space import correlation_distances, feature_space
from kref.projection.fit import fit_frame
from kref.projection.projector import Projector
from kref.records.columns import Columns
from kref.schemas.settings import Settings


def space_of(**fields):
    numbers = np.column_stack(list(fields.values())).astype(float)
    columns = Columns(tuple(fields), numbers, (), np.empty((len(numbers), 0), np.intp), ())
    settings = Settings(scaling="minmax", placement="corners", axes="even")
    return feature_space(Projector(fit_frame(columns, settings)), columns)


def test_the_distance_follows_scipys_correlation_distance():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 1)) + rng.normal(size=(200, 5))
    expected = squareform(pdist(features.T, "correlation"))
    assert correlation_distances(features) ** 2 == pytest.approx(expected)


def test_families_of_correlated_fields_lie_apart():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(4, 300))
    space = space_of(**{f"f{n}": causes[n % 4] + rng.normal(0, 0.3, 300) for n in range(16)})
    apart = squareform(pdist(list(space.values())))
    family = np.arange(16) % 4
    kin = family[:, None] == family
    assert apart[kin].max() < apart[~kin].min()


def test_mirrored_fields_coincide_and_constant_ones_are_left_out():
    a, b = np.random.default_rng(0).random((2, 50))
    space = space_of(a=a, mirror=3 - 2 * a, b=b, flat=np.ones(50))
    assert list(space) == ["a", "mirror", "b"]
    assert space["a"] == pytest.approx(space["mirror"], abs=1e-6)
    assert space["a"] != pytest.approx(space["b"], abs=0.1)


def test_too_little_to_correlate_is_no_error():
    assert space_of(a=[1], b=[2]) == {}
    assert space_of(a=[1, 1]) == {}
    assert np.isfinite(space_of(a=[1, 2])["a"]).sum() == 3
