import numpy as np
import pytest

from kref.projection.chart import fit_chart
from kref.projection.clusters import fit_clusters
from kref.projection.projector import Projector
from kref.records.columns import Columns
from kref.schemas.settings import Settings
from tests.support.maps import columns_of, fit, table

ROUTES = {"/home": (0.55, 20, 30), "/search": (0.3, 60, 4), "/checkout": (0.15, 60, 1)}


def requests(count, seed=0, routes=ROUTES):
    """Each route has its own size, and half of the checkouts wait for a bank."""
    random = np.random.default_rng(seed)
    shares = np.array([share for share, _, _ in routes.values()])
    records = []
    for route in random.choice(list(routes), count, p=shares / shares.sum()).tolist():
        ms, kb = routes[route][1:] * random.lognormal(0, 0.08, 2)
        waits = route == "/checkout" and random.random() < 0.5
        records.append({"route": route, "ms": ms * (4 if waits else 1), "kb": kb})
    return records


def clusters_of(records):
    columns = columns_of(records)
    return fit_clusters(columns, fit_chart(columns, Settings(axes="even")), None)


def ids(frame):
    return {cluster.name: cluster.id for cluster in frame.clusters}


@pytest.fixture(scope="module")
def frame():
    return fit(requests(1000))


def test_clusters_are_named_by_what_sets_them_apart(frame):
    home, search, *checkouts = frame.clusters
    assert (home.name, search.name) == ("route /home", "route /search")
    assert {cluster.name for cluster in checkouts} == {
        "route /checkout, slow",
        "route /checkout, fast",
    }
    assert [home.share, search.share] == pytest.approx([0.55, 0.3], abs=0.04)


def test_new_records_get_their_cluster_and_anomalies_none(frame):
    records = [*requests(300, seed=1), {"route": "/home", "ms": 20, "kb": 4}]
    projection = Projector(frame).project(Columns.of(records, frame.kinds))
    home = np.array([record["route"] == "/home" for record in records]) & ~projection.anomaly
    assert np.array_equal(projection.cluster == ids(frame)["route /home"], home)
    assert (projection.anomaly[-1], projection.cluster[-1]) == (True, 0)
    for view in "kref", "hov3":
        centre = getattr(projection, view)[home].mean(axis=0)
        assert getattr(frame.clusters[0], view) == pytest.approx(centre, abs=0.05)


def test_ids_outlive_refits_and_are_never_given_again(frame):
    grown = fit(requests(1000, 1, ROUTES | {"/video": (0.9, 150, 70)}), frame)
    assert ids(grown)["route /home"] == ids(frame)["route /home"]
    assert ids(grown)["route /video"] > max(ids(frame).values())
    back = fit(requests(1000, 2), grown)
    again = fit(requests(1000, 3, ROUTES | {"/audio": (0.3, 150, 70)}), back)
    assert ids(again)["route /audio"] > ids(grown)["route /video"]


@pytest.mark.parametrize("width", [1, 2, 6])
@pytest.mark.parametrize("draw", ["normal", "lognormal", "uniform", "poisson"])
def test_one_cloud_has_no_clusters(draw, width):
    assert clusters_of(table(getattr(np.random.default_rng(0), draw)(size=(1000, width)))) == []


def test_long_clusters_side_by_side_are_two():
    random = np.random.default_rng(0)
    along, across = random.uniform(0, 30, 800), random.normal(size=800) / 2 + np.tile([0, 5], 400)
    found = clusters_of(table(np.c_[along + across, along - across]))
    assert [cluster.share for cluster in found] == pytest.approx([0.5, 0.5], abs=0.02)
