import pytest

from kref.schemas.settings import AnomalySettings, FieldSettings, MapSettings, Settings
from kref.schemas.settings.shaping import SHAPING, digest, shaping
from kref.state import settings as module
from kref.state.settings import settle
from tests.support.servers import wait_for

OLD, NEW = Settings(), Settings(ignore=("tax",), false_alarm_rate=0.01)


@pytest.fixture
def store(connect):
    store = connect()
    assert settle(store, OLD, starting=True, alone=True) == OLD
    return store


def test_new_settings_win_once_and_older_replicas_follow(store):
    assert settle(store, NEW, starting=True, alone=False) == NEW
    assert settle(store, OLD, starting=False, alone=True) == NEW
    assert settle(store, OLD, starting=True, alone=False) == NEW


def test_a_replica_that_starts_alone_has_its_way(store):
    settle(store, NEW, starting=True, alone=True)
    assert settle(store, OLD, starting=True, alone=True) == OLD


def test_a_deployment_can_be_rolled_back(store, monkeypatch):
    monkeypatch.setattr(module, "_ABSENT_SECONDS", 0.1)
    settle(store, NEW, starting=True, alone=False)
    wait_for(lambda: settle(store, OLD, starting=False, alone=False) == OLD)


def test_a_replica_keeps_the_settings_that_shape_no_frame(store):
    own = NEW.model_copy(update={"keep": ("id",), "workers": 3})
    settled = settle(store, own, starting=False, alone=False)
    assert (settled.keep, settled.workers, settled.ignore) == (("id",), 3, ())


def test_the_digest_is_the_one_that_format_1_stored():
    settings = Settings(
        false_alarm_rate=1e-5,
        seed=3,
        axis_scale={"é": 2},
        ignore=("a", "b"),
        time="at",
        keep=("k",),
    )
    assert digest(shaping(settings)) == "b797f6ce30f1"


def test_every_setting_of_fields_map_and_score_shapes_frames():
    groups = FieldSettings, MapSettings, AnomalySettings
    assert {name for group in groups for name in group.model_fields} - {*SHAPING} <= {
        "keep",
        "failure",
        "normal_after_seconds",
    }
