import json

import pytest
from msgspec.structs import replace

from kref.pipeline.fitting import fit_records
from kref.schemas.errors import KrefError, NewerFormat, Unavailable
from kref.schemas.frame import encode_frame, identified
from kref.schemas.settings import Settings
from kref.state.frames import KEPT, Frames
from kref.state.store import Change
from tests.support.traffic import records


@pytest.fixture(scope="module")
def some():
    frame = fit_records(records(20), Settings())
    return [identified(replace(frame, records=count)) for count in range(1, KEPT + 3)]


def published(store, frames):
    shelf = Frames(store)
    for frame in frames:
        shelf.publish(frame, "test")
    shelf.current()
    return shelf


def test_every_replica_sees_the_latest_frame_and_history_is_bounded(connect, some):
    published(connect(), some)
    other = Frames(connect())
    assert other.current() == some[-1]
    assert [entry.id for entry in other.history().frames] == [frame.id for frame in some[2:]]
    assert len(connect().table("frames")) == KEPT
    with pytest.raises(KrefError, match=f"no frame '{some[0].id}'"):
        other.get(some[0].id)


def test_rollback_steps_back_and_pins(store, some):
    frames = published(store, some[:3])
    frames.rollback()
    frames.rollback()
    assert (frames.current(), frames.history().pinned) == (some[0], True)
    told = [(entry.id, entry.reason) for entry in frames.history().frames[3:]]
    assert told == [(some[1].id, "rolled back"), (some[0].id, "rolled back")]
    with pytest.raises(KrefError, match="oldest"):
        frames.rollback()
    assert not frames.publish(some[3], "drift", only_if=lambda history: not history.pinned)
    frames.pin(some[2].id)
    frames.unpin()
    assert (frames.current(), frames.history().pinned) == (some[2], False)


def test_rollback_passes_over_a_frame_that_was_rolled_back(store, some):
    frames = published(store, some[:2])
    frames.rollback()
    frames.unpin()
    frames.publish(some[2], "drift")
    frames.rollback()
    assert frames.current() == some[0]


def test_there_is_nothing_to_pin_before_the_first_frame(store):
    with pytest.raises(Unavailable, match="no frame yet"):
        Frames(store).pin()


@pytest.mark.parametrize("harm", ["emptied", "frame damaged", "list damaged"])
def test_a_replica_gives_the_store_its_frame_back(store, some, harm):
    frames, frame, listing = published(store, some[:2]), ("frames", some[1].id), ("meta", "frames")
    assert not frames.restore()
    put = {
        "emptied": {frame: None, listing: None},
        "frame damaged": {frame: b"{"},
        "list damaged": {listing: b"["},
    }
    store.apply(Change(put=put[harm]))
    assert frames.restore()
    assert Frames(store).current() == some[1]


def test_a_store_that_goes_back_in_time_gets_the_newer_frame_and_the_pin_back(store, some):
    frames = published(store, some[:2])
    snapshot = {("meta", "frames"): store.get("meta", "frames"), ("frames", some[3].id): None}
    frames.publish(some[3], "imported")
    frames.pin()
    frames.current()
    store.apply(Change(put=snapshot))

    assert frames.is_behind()
    assert frames.current() == some[3]
    assert not frames.publish(some[4], "drift", only_if=lambda history: not history.pinned)
    other = Frames(store)
    assert (other.current(), other.history().pinned) == (some[3], True)
    other.rollback()
    assert not frames.restore()
    assert frames.current() == some[1]


@pytest.mark.parametrize(
    "later",
    [
        lambda frame: {"format": 99},
        lambda frame: frame | {"id": "0" * 12, "regions": [1]},
        lambda frame: frame | {"id": "0" * 12, "baseline": frame["baseline"] | {"lift": 2}},
    ],
)
def test_a_frame_from_a_later_release_is_refused_but_left_alone(store, some, later):
    frames = published(store, some[:1])
    document = json.dumps(later(json.loads(encode_frame(some[0])))).encode()
    store.apply(Change(put={("frames", some[0].id): document}))
    assert not frames.restore()
    with pytest.raises(NewerFormat, match="Upgrade kref"):
        Frames(store).current()
