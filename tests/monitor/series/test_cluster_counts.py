"""Clusters' counts as series, in a replay of records that come one a second."""

import numpy as np
from msgspec.structs import replace

from benchmarks.playback import play, run_of
from kref.monitor.series import Incidents
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.records.batch import Batch
from kref.records.points import Points
from kref.schemas.frame import identified
from kref.schemas.record import CLUSTER
from kref.schemas.settings import Settings

START = 1_767_225_600_000


def readings(corners, seed=0, **fields):
    """Each lies at a corner of a square, so two opposite corners have the means of the others."""
    x, y = np.divmod(corners, 2) + np.random.default_rng(seed).normal(0, 0.05, (2, len(corners)))
    columns = {"ts": START + 1000 * np.arange(len(corners)), "x": x + 5, "y": y + 5, **fields}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def corners(*stretches):
    random = np.random.default_rng(1)
    return np.concatenate([random.choice(4, count, p=shares) for count, shares in stretches])


def replayed(records):
    return play([run_of(records)], Settings()).replayed


EVEN, DIAGONAL = [0.25] * 4, [0.47, 0.03, 0.03, 0.47]


def test_a_shift_that_only_the_clusters_show_is_a_notice():
    [notice] = replayed(readings(corners((4000, EVEN), (1000, DIAGONAL)))).incidents
    assert (notice.severity, list(notice.slice)) == ("notice", [CLUSTER])
    assert notice.opened > START + 4000 * 1000


def test_a_field_that_tells_the_same_story_is_the_cause():
    at = corners((4000, EVEN), (1000, [0.49, 0.01, 0.25, 0.25]))
    incidents = replayed(readings(at, site=np.array(list("abcd"))[at])).incidents
    assert incidents
    assert all(list(incident.slice) == ["site"] for incident in incidents)


def test_a_refit_that_renumbers_the_clusters_raises_nothing():
    records = readings(corners((6000, EVEN)))
    first = fit_records(records[:1000], Settings())
    merged = replace(first.clusters[0], cells=[*first.clusters[0].cells, *first.clusters[1].cells])
    frames = [
        first,
        identified(replace(first, clusters=[replace(merged, id=9), first.clusters[2]])),
    ]
    pipeline, incidents = Pipeline(Settings()), Incidents(Settings())
    for start in range(0, 6000, 1000):
        pipeline.use(frames[start in (3000, 4000)])
        done = pipeline.process(Batch([run_of(records[start : start + 1000], start)], [""]))
        times = np.array(done.times, float)
        incidents.absorb([done.tallier(done.tallied, times, np.arange(0), Points(), 1000)])
    assert incidents.finish() == []
    assert incidents.series > 8
