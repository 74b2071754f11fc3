"""One frame, fitted to a sample, judging further records."""

import random

import numpy as np
import pytest

from kref.pipeline.fitting import fit_records
from kref.projection.anomaly.reasons import is_odd
from kref.projection.projector import Projector
from kref.records.columns import Columns
from kref.schemas.errors import KrefError
from kref.schemas.frame import decode_frame, encode_frame
from kref.schemas.settings import Settings
from tests.support.kinds import events, flat, readings, requests
from tests.support.traffic import records


class Fitted:
    def __init__(self, sample):
        frame = fit_records(sample, Settings(placement="corners", axes="even"))
        self.frame = decode_frame(encode_frame(frame), "a test")
        self.projector = Projector(self.frame)

    def project(self, records):
        return self.projector.project(Columns.of(records, self.frame.kinds))

    def flags(self, *records):
        return self.project(records).anomaly.tolist()

    def why(self, *records):
        return self.projector.explain(Columns.of(records, self.frame.kinds))


@pytest.fixture(scope="module")
def routes():
    return Fitted(requests(1000))


@pytest.fixture(scope="module")
def fleet():
    return Fitted(readings(24, 40))


@pytest.fixture(scope="module")
def kinds():
    return Fitted(flat(events(2500, 12)))


def test_a_number_is_judged_and_explained_on_its_kinds_scale(routes):
    slow = {"route": "/health", "ms": 40}
    assert routes.flags(slow, slow | {"route": "/items"}) == [True, False]
    [[reason]] = routes.why(slow)
    assert (reason.field, reason.value, reason.given) == ("ms", 40, ["route"])
    assert reason.usual == pytest.approx([1.35, 2.96], rel=0.1)


def test_a_value_that_collapses_is_as_wild_as_one_that_soars(routes):
    assert routes.flags({"route": "/items", "ms": 0.01}) == [True]


def test_a_kind_that_was_never_seen_is_named_where_kinds_are_fixed(routes):
    probe = {"route": "/admin", "ms": 40}
    assert routes.flags(probe) == [True]
    assert [(r.field, r.value) for r in routes.why(probe)[0]] == [("route", "/admin")]


def test_with_one_number_to_a_record_the_map_shows_it_scaled(routes):
    usual = [{"route": "/health", "ms": 2}, {"route": "/report", "ms": 3000}]
    at = routes.frame.features.index("ms")
    features = routes.project([*usual, {"route": "/health", "ms": 40}]).features[:, at]
    assert features[:2] == pytest.approx([0.5, 0.5], abs=0.1)
    assert features[2] > 1.1


def test_a_hosts_measurement_is_blamed_given_the_host(fleet):
    busy = {"host": "web-0", "cpu": 45, "load": 1}
    assert fleet.flags(busy, busy | {"cpu": 5}) == [True, False]
    [[reason]] = fleet.why(busy)
    assert (reason.field, reason.given) == ("cpu", ["host"])
    assert reason.usual == pytest.approx([4.5, 5.5], rel=0.1)


def test_a_new_host_borrows_the_fleets_scale(fleet):
    new = {"host": "web-new", "load": 1.5}
    assert fleet.flags(*(new | {"cpu": cpu} for cpu in (5, 75, 1e6))) == [False, False, True]
    assert fleet.why(new | {"cpu": 1e6})[0][0].given is None


def test_each_kinds_wild_values_are_caught_and_its_usual_ones_are_not(kinds):
    later = flat(events(3000, 12, seed=1))
    assert np.mean(kinds.flags(*later)) < 0.005
    one_of_each = {record["type"]: record for record in later}
    wild = [r | {(f := f"payload.{kind}_wait"): r[f] * 30} for kind, r in one_of_each.items()]
    assert all(kinds.flags(*wild))
    assert all(why[0].field.endswith("_wait") for why in kinds.why(*wild))


def test_a_field_is_missing_only_from_a_kind_that_has_it(kinds):
    whole = {"type": "aa", **{f"payload.aa_{part}": 1 for part in ("size", "wait", "cost")}}
    lacking = {name: value for name, value in whole.items() if name != "payload.aa_cost"}
    assert kinds.flags(whole, lacking) == [False, True]
    assert [(r.field, r.value) for r in kinds.why(lacking)[0]] == [("payload.aa_cost", None)]


def test_a_record_scores_the_same_in_any_batch(kinds):
    later = flat(events(60, 14, seed=2))
    alone = [kinds.project([record]).score[0] for record in later]
    assert kinds.project(later).score == pytest.approx(alone)
    assert not len(kinds.project([]).score)


def test_a_setting_that_differs_by_host_matters_only_when_it_changes():
    sample = [r | {"cores": 4 << int(r["host"][4:]) % 3} for r in readings(24, 40)]
    usual = {"host": "web-0", "cpu": 5, "load": 1, "cores": 4}
    changed, new = usual | {"cores": 16}, usual | {"host": "web-new", "cores": 16}
    assert Fitted(sample).flags(usual, changed, new) == [False, True, False]


def test_no_reason_calls_its_own_value_usual():
    draw = random.Random(0)
    sample = [r | {"pay": draw.choice(["card", "wallet", "bank"])} for r in records(1000)]
    explained = Fitted(sample).why(*sample[:300])
    assert all(why and all(map(is_odd, why)) for why in explained)


def test_a_frame_whose_scales_were_cut_short_is_refused(fleet):
    text = encode_frame(fleet.frame).replace(b'"group_figures":"', b'"group_figures":"AAAA')
    with pytest.raises(KrefError, match="do not fit its kinds"):
        decode_frame(text, "frame.json")
