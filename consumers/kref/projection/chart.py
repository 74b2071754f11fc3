"""Fits the part of a frame that places records, as the settings ask. It knows nothing of scores."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from kref.projection.axes import measure_vector, star_axes, steer
from kref.projection.encoding import overlap_field, rate_field, vdm_field
from kref.projection.features import Normaliser
from kref.projection.fitted import Earlier, fitted_axes, fitted_mix, fitted_references
from kref.projection.fitted.sample import Sample
from kref.projection.placer import Placement, Placer
from kref.projection.references import corner_references, lengths
from kref.projection.scaling import minmax_field, robust_field
from kref.projection.shuffle import record_keys
from kref.records.columns import Columns, Floats
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.frame import FARTHEST, Chart, MapField, Mix, NumericField, feature_names
from kref.schemas.measure import parse_numbers
from kref.schemas.settings.map import MapSettings

_AXIS_SETTINGS = ("axes", "measure", "axis_scale", "axis_rotate", "axis_off")
_REFERENCE_SETTINGS = ("placement", "references", "reference_point", "distance", "seed")
_ENOUGH, _GROWN = 1000, 2048
"""A first chart needs this many records to be worth keeping still. One that began with fewer has
been moving anyway, and goes on until more would teach it little."""
_LOWEST = 2.5
"""Anomalies are at least this high, and higher over a cloud that reaches far."""


def fit_fields(
    columns: Columns,
    settings: MapSettings,
    *,
    order: Sequence[str] = (),
    previous: Chart | None = None,
    labels: Sequence[str | None] | None = None,
) -> list[MapField]:
    """How each field becomes features. Fields that `previous` has keep their order; the others
    follow, as in `order` and then as in `columns`.
    """
    before = {field.name: field for field in previous.fields} if previous else {}
    fields: dict[str, MapField] = {}
    for name, column in zip(columns.numeric, columns.numbers.T, strict=True):
        old = before.get(name)
        fields[name] = (
            minmax_field(name, column)
            if settings.scaling == "minmax"
            else robust_field(name, column, old if isinstance(old, NumericField) else None)
        )
    for name, codes, names in zip(
        columns.nominal, columns.codes.T, columns.categories, strict=True
    ):
        if settings.nominal_encoding == "rate":
            fields[name] = rate_field(name, codes, names)
        elif settings.nominal_encoding == "overlap":
            fields[name] = overlap_field(name, codes, names, settings.distance)
        elif labels is None or all(label is None for label in labels):
            raise SettingsError(
                "--nominal-encoding vdm needs classes, but no record has one. "
                "Name the class column with --label."
            )
        else:
            fields[name] = vdm_field(name, codes, names, labels)
    return [fields[name] for name in dict.fromkeys([*before, *order, *fields]) if name in fields]


def fit_chart(
    columns: Columns,
    settings: MapSettings,
    *,
    order: Sequence[str] = (),
    previous: Chart | None = None,
    labels: Sequence[str | None] | None = None,
) -> Chart:
    """Fit the features and both views. See `fit_frame`."""
    if not len(columns) or not (columns.numeric or columns.nominal):
        raise KrefError("A frame needs at least one record with at least one field.")
    fields = fit_fields(columns, settings, order=order, previous=previous, labels=labels)
    fitter = _Fitter(columns, fields, settings, previous)
    layout = fitter.layout()
    axes, applied = fitter.axes(layout)
    references, mix = fitter.references()
    return Chart(
        records=len(columns),
        fields=fields,
        distance=settings.distance,
        references=references.tolist(),
        mix=mix,
        provisional=len(columns) < (_GROWN if previous and previous.provisional else _ENOUGH),
        axes=[(x, y) for x, y in axes.tolist()],
        layout=[(x, y) for x, y in layout.tolist()],
        axes_applied=applied,
        settings=fitter.chosen,
        given_for=fitter.given_for,
    )


def weighted_layout(frame: Chart, columns: Columns) -> Floats:
    """The axes that a frame's own settings give it, measured on these records."""
    given = {name: json.loads(value) for name, value in frame.settings.items()}
    unedited = replace(frame, axes_applied=False)
    fitter = _Fitter(columns, frame.fields, MapSettings(**given), unedited)
    return fitter.axes(np.array(frame.layout))[0]


def still_suits(chart: Chart, columns: Columns, settings: MapSettings) -> bool:
    """Whether these records have the chart's fields, and call for its bounds."""

    def bounds(field: MapField) -> object:
        numeric = isinstance(field, NumericField) and (field.low, field.high, field.warp)
        return field.name, numeric

    if settings.nominal_encoding != "rate":
        return False
    fields = fit_fields(columns, settings, previous=chart)
    return list(map(bounds, fields)) == list(map(bounds, chart.fields))


class _Fitter:
    def __init__(
        self,
        columns: Columns,
        fields: list[MapField],
        settings: MapSettings,
        previous: Chart | None,
    ) -> None:
        self.fields, self.settings, self.previous = fields, settings, previous
        self.names = [name for field in fields for name in feature_names(field)]
        self.features = Normaliser(fields)(columns)
        self.columns = columns
        self._reshaped = previous is None or set(previous.features) != set(self.names)
        self._outgrown = previous and previous.provisional and len(columns) > 1.2 * previous.records
        # Fitting in order of name makes the map the same whatever the order of the keys.
        self.by_name = np.array(sorted(range(len(self.names)), key=self.names.__getitem__))
        chosen = settings.model_dump(include=set(MapSettings.model_fields), exclude_defaults=True)
        self.chosen = {name: json.dumps(value, sort_keys=True) for name, value in chosen.items()}
        listing = self._unchanged("measure", "reference_point")
        self.given_for = listing.given_for if listing else self.names
        if not (settings.measure or settings.reference_point):
            self.given_for = []

    @cached_property
    def _sample(self) -> Sample:
        keys = record_keys(self.columns, self.settings.seed)
        return Sample(self.features[:, self.by_name], keys)

    @cached_property
    def _earlier(self) -> Placement | None:
        """Where the previous chart puts these records, with its axes as they were laid out."""
        old = self.previous
        return Placer(replace(old, axes=old.layout))(self.columns) if old else None

    def references(self) -> tuple[Floats, Mix | None]:
        settings, centre = self.settings, self.features.mean(axis=0)
        if settings.reference_point:
            given = np.array([parse_numbers(point) for point in settings.reference_point])
            return self._listed("--reference-point", given, centre), None
        same = self._unchanged(*_REFERENCE_SETTINGS)
        kept = self._carry(np.array(same.references), same.features, centre) if same else None
        if settings.placement == "corners":
            if same and kept is not None and set(same.features) == set(self.names):
                return kept, None
            count = settings.references or 3
            return corner_references(len(self.names), count, settings.seed), None
        kept = None if kept is None else kept[:, self.by_name]
        if not settings.references:
            return self._mix(same, kept)
        found = fitted_references(self._sample, settings.references, settings.distance, kept)
        return found[:, self.by_name.argsort()], None

    def _mix(self, same: Chart | None, kept: Floats | None) -> tuple[Floats, Mix]:
        earlier = weights = None
        if same and (old := same.mix) and not self._outgrown:
            linear = self._carry(np.array(old.linear).T, same.features, 0.0).T[self.by_name]
            weights = np.vstack([linear, old.weights, old.offset])
        if self._earlier:
            earlier = Earlier(self._earlier.kref[:, :3], weights, self._reshaped, kept)
        found = fitted_mix(self._sample, self.settings.distance, earlier)
        rows, back = [(x, y, z) for x, y, z in found.weights.tolist()], self.by_name.argsort()
        reach = float(np.quantile(lengths(found.placed), 0.99))
        return found.references[:, back], Mix(
            linear=[rows[at] for at in back],
            weights=rows[len(back) : -1],
            offset=rows[-1],
            height=max(_LOWEST, math.ceil(5 * reach) / 4),
        )

    def layout(self) -> Floats:
        if self.settings.axes == "even":
            return star_axes(len(self.names))
        earlier = None
        if (old := self.previous) and self._earlier:
            carried = self._carry(np.array(old.layout).T, old.features, 0.0).T[self.by_name]
            earlier = Earlier(
                self._earlier.hov3, None if self._outgrown else carried, self._reshaped
            )
        return fitted_axes(self._sample, earlier)[self.by_name.argsort()]

    def axes(self, layout: Floats) -> tuple[Floats, bool]:
        """The axes, and whether they are ones that a user applied."""
        settings = self.settings
        weights = self._by_field("axis_scale", settings.axis_scale, 1.0)
        weights *= self._by_field("axis_off", dict.fromkeys(settings.axis_off, 0.0), 1.0)
        with np.errstate(over="ignore", invalid="ignore"):
            if settings.measure:
                weights *= measure_vector(
                    settings.measure,
                    self.features,
                    lambda listed: self._listed("--measure", listed[None], 1.0)[0],
                )
            axes = steer(layout, weights, self._by_field("axis_rotate", settings.axis_rotate, 0.0))
        if not (abs(axes) <= FARTHEST).all():
            raise SettingsError(
                f"--measure and --axis-scale make an axis longer than {FARTHEST:g}. "
                "Only the ratios between weights matter, so use smaller ones."
            )
        old = self._unchanged(*_AXIS_SETTINGS)
        if old and old.axes_applied and not set(old.features).isdisjoint(self.names):
            return self._carry(np.array(old.axes).T, old.features, axes.T).T, True
        return axes, False

    def _unchanged(self, *names: str) -> Chart | None:
        """The previous frame, if it was fitted with today's values of these settings."""
        old = self.previous
        same = old and all(old.settings.get(name) == self.chosen.get(name) for name in names)
        return old if same else None

    def _carry(self, matrix: Floats, names: Sequence[str], fill: Floats | float) -> Floats:
        """Rearrange columns that stand for `names` so that they stand for today's features."""
        position = {name: at for at, name in enumerate(names)}
        found = np.array([position.get(name, -1) for name in self.names])
        return np.where(found >= 0, matrix[:, found], fill)

    def _listed(self, flag: str, rows: Floats, fill: Floats | float) -> Floats:
        """A user's numbers stay with the features they were given for, as fields come and go."""
        if rows.shape[1] != len(self.given_for):
            raise SettingsError(
                f"{flag} lists {rows.shape[1]} numbers, but there are {len(self.given_for)} "
                f"features: {_some(self.given_for)}. Give one for each, in that order."
            )
        return self._carry(rows, self.given_for, fill)

    def _by_field(self, setting: str, values: Mapping[str, float], default: float) -> Floats:
        names = [field.name for field in self.fields]
        # Only a setting that is new can be a slip; later the field may simply have gone.
        if not self._unchanged(setting) and (unknown := sorted(set(values) - set(names))):
            raise SettingsError(
                f"--{setting.replace('_', '-')} names {_some(unknown)}, but the fields on the "
                f"map are {_some(names)}."
            )
        widths = [len(feature_names(field)) for field in self.fields]
        return np.repeat([float(values.get(name, default)) for name in names], widths)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 30} more" if len(names) > 30 else ""
    return ", ".join(map(repr, names[:30])) + more
