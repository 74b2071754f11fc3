import doctest
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from river import checks, linear_model
from scipy.spatial.distance import pdist

from kref.projection import HOV3, KRef, neighbours, transformers
from kref.projection.quality import pearson
from kref.projection.references import median_move
from kref.schemas.frame import decode_frame, encode_frame


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(count, 2)) @ [[1, 2, 0, 1], [0, 1, 3, -1]]
    frame = pd.DataFrame(numbers + rng.normal(0, 0.2, (count, 4)), columns=list("abcd"))
    return frame.assign(zone=rng.choice(["eu", "us", "ap"], count, p=[0.6, 0.3, 0.1]))


@pytest.mark.parametrize("model", [KRef(), HOV3()], ids=str)
def test_passes_rivers_estimator_checks(model):
    checks.check_estimator(model)


@pytest.mark.parametrize("module", [transformers, neighbours], ids=lambda module: module.__name__)
def test_docstring_examples_run(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def test_importing_the_package_loads_river_only_when_asked():
    script = (
        "import sys, kref.projection as p; assert 'river' not in sys.modules;"
        "p.KRef; assert 'river' in sys.modules; assert not hasattr(p, 'Kref')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_own_reference_points_give_plain_distances():
    model = KRef([[0, 0], [1, 0], [0, 1]], scaling="minmax", fields=["y", "x"])
    model.learn_many([{"x": 0, "y": 0, "other": 1}, {"x": 10, "y": 10, "other": 9}])
    point = model.transform_one({"x": 4, "y": 3, "other": 5})
    assert list(point.values()) == pytest.approx([0.5, 0.65**0.5, 0.45**0.5])


def test_a_batch_keeps_its_index_and_agrees_with_single_records():
    data = table(200).set_index(np.arange(200)[::-1] * 2)
    data = data.assign(n=pd.array([1, None, 3, 8] * 50, "Int64"), text=["1.5", "2"] * 100)
    data.iloc[3, 0], data.iloc[4, 1], data.iloc[5, 4] = np.nan, np.inf, None
    model = KRef(nominal=["n"]) + HOV3()
    model.learn_many(data)
    many = model.transform_many(data)
    ones = pd.DataFrame([model.transform_one(x) for x in data.to_dict("records")], data.index)
    pd.testing.assert_frame_equal(many, ones, check_like=True)
    assert many.std().min() > 0.01


def test_one_record_is_scaled_as_it_would_be_in_a_batch():
    random = np.random.default_rng(0)
    rows = np.c_[random.lognormal(0, 3, 300), random.normal(size=300), np.ones(300)].tolist()
    model = HOV3(axes="even")
    model.learn_many([dict(zip("abc", row, strict=True)) for row in rows])
    assert [bool(field.warp) for field in model.frame.fields] == [True, False, False]
    values = [0.3, -50.0, 1e9, 1e100, 2e100, -np.inf, np.nan, None, 7, True, "4ms", np.float32(2)]
    records = [{"a": a, "b": b, "c": a} for a in values for b in values]
    for record, point in zip(records, model.transform_many(records), strict=True):
        assert model.transform_one(record) == pytest.approx(point, abs=1e-12), record


def test_batches_train_a_pipeline():
    data = table(400)
    model = HOV3() | linear_model.BayesianLinearRegression()
    model.learn_many(data, data.c)
    assert model.predict_many(data).corr(data.c) > 0.8


def test_bad_values_count_as_missing_and_spoil_nothing():
    records = table(100).to_dict("records")
    bad = [float("nan"), float("inf"), None, "", object(), [1]]
    clean, dirty = KRef(), KRef()
    clean.learn_many(records + [{"b": 1.0}] * len(bad))
    dirty.learn_many(records + [{"a": value, "b": 1.0} for value in bad])
    assert dirty.frame.id == clean.frame.id
    for value in [*bad, "fast", 10**400]:
        assert dirty.transform_one({"a": value, "b": 1}) == clean.transform_one({"b": 1})


def test_numpy_and_decimal_numbers_are_numbers():
    model = HOV3()
    model.learn_many(table(50))
    points = [model.transform_one({"a": kind(2)}) for kind in (float, np.int8, np.float32, Decimal)]
    assert points[1:] == points[:-1]
    assert points[0] != model.transform_one({})


def test_parameters_may_come_from_numpy_and_pandas():
    data = pd.DataFrame(np.random.default_rng(0).integers(5, size=(20, 4)))
    model = KRef(np.int64(4), fields=data.columns[:3], nominal=data.columns[1:3])
    model.learn_many(data)
    assert model.frame.kinds == {"0": "numeric", "1": "nominal", "2": "nominal"}
    assert model.transform_many(data).shape == (20, 4)
    star = HOV3(axis_scale={0: 0})
    star.learn_many(data)
    assert star.frame.axes[0] == (0, 0)


def test_rows_without_names_are_refused():
    with pytest.raises(TypeError, match="dict of fields, but got list"):
        KRef().learn_many([[1, 2], [3, 4]])


def test_new_fields_join_and_old_ones_leave():
    model = HOV3(horizon=20, refit_every=50)
    model.learn_many([{"old": n % 7} for n in range(50)])
    assert model.frame.features == ["old"]
    model.learn_many([{"new": n % 5} for n in range(500)])
    assert model.frame.features == ["new"]


def test_a_map_grown_from_one_record_is_true_and_stays_put():
    model, probe = KRef(), table(200, seed=1)
    for x in table(1024).to_dict("records"):
        model.transform_one(x)
        model.learn_one(x)
    before, frame = model.transform_many(probe).to_numpy(), model.frame
    model.learn_many(table(1000, seed=2))
    assert model.frame.id != frame.id
    assert median_move(before, model.transform_many(probe).to_numpy()) < 0.1
    fresh = KRef()
    fresh.learn_many(table(1024))
    assert pearson(pdist(before), pdist(fresh.transform_many(probe))) > 0.97


def test_a_refit_is_put_off_until_the_stream_changes():
    model = KRef()
    model.learn_many(table(2000))
    point = model.transform_one({"a": 1})
    model.learn_many(table(1000, seed=1))
    assert model.transform_one({"a": 1}) == point
    for change in ({"b": lambda data: data.b + 3}, {"extra": 1}):
        model.learn_many(table(1000, seed=2).assign(**change))
        assert point != (point := model.transform_one({"a": 1}))


def test_transforming_in_between_changes_nothing():
    plain, watched, records = KRef(), KRef(), table(20).to_dict("records")
    for x in records:
        plain.learn_one(x)
        watched.learn_one(x)
        watched.transform_one(x)
    assert plain.transform_many(records) == watched.transform_many(records)


def test_early_refits_do_not_throw_the_cloud_about():
    model, probe, centres = KRef(), table(50, seed=1), []
    for number, x in enumerate(table(256).to_dict("records"), 1):
        model.learn_one(x)
        model.transform_one(x)
        if number in (2, 16, 256):
            centres.append(model.transform_many(probe).mean())
    assert np.ptp(centres, axis=0).max() < 1


def test_without_refits_a_full_sample_fixes_the_frame():
    model = HOV3(refit_every=None, horizon=50)
    model.learn_many(table(50))
    frame = model.frame
    model.learn_many(table(500, seed=1))
    assert model.frame is frame


def test_a_model_survives_pickling_and_its_frame_can_be_exported():
    model = KRef()
    assert model.frame is None
    model.learn_many(table(60))
    point = model.transform_one({"a": 1})
    assert pickle.loads(pickle.dumps(model)).transform_one({"a": 1}) == point
    assert decode_frame(encode_frame(model.frame), "the model").id == model.frame.id


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: KRef(2), "greater than or equal to 3"),
        (lambda: KRef([[0, 0], [1, 1], [2, 2]]), "collinear"),
        (lambda: KRef(fields="ms"), "list of names"),
        (lambda: KRef(refit_every=0), "refit_every"),
        (lambda: HOV3(horizon=0), "horizon"),
        (lambda: HOV3("stdev"), "stdev"),
    ],
)
def test_wrong_parameters_are_refused_at_once(build, message):
    with pytest.raises(ValueError, match=message):
        build()
