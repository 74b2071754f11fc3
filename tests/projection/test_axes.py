import numpy as np
import pytest
from pydantic import ValidationError

from kref.projection.axes import measure_vector, star_axes
from kref.projection.fit import with_axes
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.settings.map import MapSettings
from tests.support import traffic
from tests.support.maps import fit, mixed, place

PAPER = {"axes": "even", "scaling": "minmax", "placement": "corners"}


def normalised(records):
    """The papers' features, worked out from the records alone."""
    columns = []
    for name in records[0]:
        values = [record[name] for record in records]
        if isinstance(values[0], str):
            columns.append([values.count(value) / len(values) for value in values])
        else:
            columns.append((np.array(values) - min(values)) / (max(values) - min(values)))
    return np.column_stack(columns)


@pytest.mark.parametrize(
    ("measure", "weights"),
    [
        (None, lambda d: 1),
        ("std", lambda d: d.std(axis=0, ddof=1)),
        ("STD^3 * mean", lambda d: d.std(axis=0, ddof=1) ** 3 * d.mean(axis=0)),
        ("[1,0,2,1,1,-3,1,1,.5]^2", lambda d: np.array([1, 0, 4, 1, 1, 9, 1, 1, 0.25])),
    ],
)
def test_even_axes_are_equation_two_with_fields_in_the_inputs_order(measure, weights):
    records = mixed(60)
    data = normalised(records)
    root = np.exp(2j * np.pi / 9)
    expected = (data * weights(data) * root ** np.arange(1, 10)).sum(axis=1)
    features, _, hov3 = place(fit(records, measure=measure, **PAPER), records)
    assert features == pytest.approx(data)
    assert hov3[:, 0] + 1j * hov3[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("var", 1 / 6),
        ("mean**2", 0.25),
        ("median", 0.5),
        ("iqr", 0.25),
        ("mad", 0.25),
        ("cv", 2 / 6**0.5),
        ("[-4]^0.5*[-2]^3", 16),
    ],
)
def test_measures(measure, expected):
    assert measure_vector(measure, np.array([[0], [0.5], [0.5], [1]])) == pytest.approx([expected])


@pytest.mark.parametrize("measure", ["", "sdt", "std^", "std^-1", "std*", "[0,0]", "[1,inf]"])
def test_a_measure_that_makes_no_sense_is_refused(measure):
    with pytest.raises(ValidationError, match="expected"):
        MapSettings(measure=measure)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"measure": "[1,2]"}, "2 numbers, but there are 3 features"),
        ({"measure": "[1e300,1,1]^16"}, "smaller"),
        ({"axis_off": ("sm",)}, "--axis-off names 'sm'.*'ms', 'kb', 'zone'"),
        ({"axis_rotate": {"sm": 9}}, "--axis-rotate names 'sm'"),
    ],
)
def test_settings_that_do_not_fit_the_fields_are_refused(settings, complaint):
    with pytest.raises(SettingsError, match=complaint):
        fit(traffic.records(20), **settings)


@pytest.mark.parametrize("axes", ["even", "fitted"])
def test_axes_are_scaled_turned_and_switched_off_and_kref_does_not_notice(axes):
    records = traffic.records(100)
    plain = fit(records, axes=axes)
    steered = fit(
        records, axes=axes, axis_scale={"ms": 2}, axis_rotate={"kb": 90}, axis_off=("zone",)
    )
    ms, kb, _ = np.array(plain.axes)
    assert np.array(steered.axes) == pytest.approx(np.array([2 * ms, [-kb[1], kb[0]], [0, 0]]))
    assert steered.references == plain.references


def test_a_measure_does_not_compound_over_refits():
    records = traffic.records(200)
    first = fit(records, measure="[3,1,1]")
    second = fit(records, first, measure="[3,1,1]")
    assert np.array(second.axes) == pytest.approx(np.array(first.axes), abs=0.02)


def test_steering_outlasts_a_field_that_goes():
    settings = {"measure": "[1,2,3]", "axis_scale": {"ms": 5}, **PAPER}
    first = fit(traffic.records(30), **settings)
    later = [{"zone": r["zone"], "kb": r["kb"]} for r in traffic.records(30, 1)]
    assert np.array(fit(later, first, **settings).axes) == pytest.approx(star_axes(2) * [[2], [3]])


def test_keys_in_another_order_do_not_turn_the_axes_at_a_refit():
    first = fit(traffic.records(30), **PAPER)
    reversed_keys = [dict(reversed(record.items())) for record in traffic.records(30)]
    second = fit(reversed_keys, first, **PAPER)
    assert (second.features, second.axes) == (first.features, first.axes)


def test_applied_axes_last_until_the_axis_settings_change():
    records, mine = traffic.records(60), [(1, 0), (0, 1), (0, 0)]
    first = fit(records)
    applied = with_axes(first, mine)
    assert applied.id != first.id
    assert place(applied, records).hov3 == pytest.approx(place(first, records).features[:, :2])
    wider = fit([record | {"new": record["ms"] % 7} for record in records], applied)
    assert wider.axes[:3] == mine
    assert any(wider.axes[3])
    assert np.array(fit(records, applied, axes="even").axes) == pytest.approx(star_axes(3))


@pytest.mark.parametrize(
    "axes", [[(1, 0)], [(1, 0, 0)] * 3, [(0, 0)] * 3, [(float("nan"), 1)] * 3, [(1e300, 0)] * 3]
)
def test_unusable_axes_are_refused(axes):
    with pytest.raises(KrefError, match=r"[Aa]xes"):
        with_axes(fit(traffic.records(5)), axes)
