"""kRef and HOV³ as river transformers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

from kref.projection.learner import FrameLearner
from kref.projection.placer import Placer
from kref.records.columns import Floats
from kref.schemas.frame import Distance
from kref.schemas.settings import Settings


class KRef(FrameLearner):
    """Describes each record by its distances to reference points: `kref_0`, `kref_1`, ...

    It takes numbers and categories as they come and normalises them itself. Missing values are
    imputed, and a new field joins at the next refit. Each refit is lined up with the last, which
    adds a constant to plain distances if their placement is fitted.

    Parameters
    ----------
    references
        By default, many distances are mixed down to three coordinates. For plain distances: how
        many points to place, at least 3; or your own, each with a coordinate for every feature,
        where 0 and 1 are the feature's bounds.
    placement
        `fitted` keeps pair distances best; `corners` is the paper's way.
    distance
        `euclidean` or `manhattan`.
    scaling
        `robust` is not stretched by isolated values; `minmax` is the paper's way.
    nominal_encoding
        `rate` replaces a category with how often it occurs; `overlap` makes all categories
        equally far apart.
    fields
        The fields to use, in order. By default it is all of them, in order of name.
    nominal
        Fields whose numbers are codes, not quantities.
    refit_every
        Refit whenever the records learnt have doubled, or this many have come. With None, the
        frame is held once its sample is full.
    horizon
        The mean age, in records, that the sample grows to. Less forgets sooner.
    seed
        The seed of every random choice.

    Examples
    --------
    >>> from river import datasets, linear_model, metrics, preprocessing
    >>> from kref.projection import KRef
    >>> model = KRef(6) | preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> accuracy = metrics.Accuracy()
    >>> for x, y in datasets.Phishing().take(500):
    ...     accuracy.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> accuracy.get() > 0.8
    True
    >>> list(model["KRef"].transform_one({"https": float("nan"), "new": "field"}))
    ['kref_0', 'kref_1', 'kref_2', 'kref_3', 'kref_4', 'kref_5']

    References
    ----------
    Weng and Poon, Reference Point Transformation for Visualisation, AusDM 2009.
    """

    def __init__(
        self,
        references: int | Sequence[Sequence[float]] | None = None,
        *,
        placement: Literal["fitted", "corners"] = "fitted",
        distance: Distance = "euclidean",
        scaling: Literal["robust", "minmax"] = "robust",
        nominal_encoding: Literal["rate", "overlap"] = "rate",
        fields: Sequence[Hashable] | None = None,
        nominal: Sequence[Hashable] | None = None,
        refit_every: int | None = 1000,
        horizon: int = 10_000,
        seed: int = 0,
    ) -> None:
        self.references, self.placement, self.distance = references, placement, distance
        self.scaling, self.nominal_encoding, self.seed = scaling, nominal_encoding, seed
        own = tuple(map(_listed, references)) if isinstance(references, Iterable) else ()
        settings = _settings(
            references=len(own) if isinstance(references, Iterable) else references,
            reference_point=own,
            placement=placement,
            distance=distance,
            scaling=scaling,
            nominal_encoding=nominal_encoding,
            seed=seed,
            axes="even",  # The other view is not given, so it is not worth fitting.
        )
        outputs = [f"kref_{number}" for number in range(settings.references or 3)]
        fitted = (
            placement == "fitted" and bool(settings.references) and not settings.reference_point
        )
        super().__init__(settings, outputs, fitted, fields, nominal, refit_every, horizon)

    def _view(self, placer: Placer, features: Floats) -> Floats:
        return placer.kref(features)


class HOV3(FrameLearner):
    """Places each record on a plane, as the sum of its features times their axes.

    The outputs are `hov3_x` and `hov3_y`. It learns as `KRef` does.

    Parameters
    ----------
    measure
        A weight for each axis, or a product of statistics such as `std^3*mean`. They are std,
        var, mean, median, iqr, mad and cv.
    axes
        `fitted` keeps pair distances best; `even` is the paper's Star Coordinates.
    axis_scale
        Factors that stretch some fields' axes. 0 switches one off.
    axis_rotate
        Degrees to turn some fields' axes anticlockwise.
    scaling, nominal_encoding, fields, nominal, refit_every, horizon, seed
        As for `KRef`.

    Examples
    --------
    Four even axes point up, left, down and right.

    >>> from kref.projection import HOV3
    >>> star = HOV3([1, 2, 1, 1], axes="even", scaling="minmax")
    >>> star.learn_many([dict.fromkeys("abcd", 0), dict.fromkeys("abcd", 10)])
    >>> point = star.transform_one({"a": 10, "b": 10, "c": 5, "d": 0})
    >>> {name: round(value, 6) for name, value in point.items()}
    {'hov3_x': -2.0, 'hov3_y': 0.5}

    References
    ----------
    Zhang, Huang, Orgun and Nguyen, A Visual Method for High-dimensional Data Cluster Exploration.
    """

    def __init__(
        self,
        measure: str | Sequence[float] | None = None,
        *,
        axes: Literal["fitted", "even"] = "fitted",
        axis_scale: Mapping[Any, float] | None = None,
        axis_rotate: Mapping[Any, float] | None = None,
        scaling: Literal["robust", "minmax"] = "robust",
        nominal_encoding: Literal["rate", "overlap"] = "rate",
        fields: Sequence[Hashable] | None = None,
        nominal: Sequence[Hashable] | None = None,
        refit_every: int | None = 1000,
        horizon: int = 10_000,
        seed: int = 0,
    ) -> None:
        self.measure, self.axes = measure, axes
        self.axis_scale, self.axis_rotate = axis_scale, axis_rotate
        self.scaling, self.nominal_encoding, self.seed = scaling, nominal_encoding, seed
        settings = _settings(
            measure=measure if measure is None or isinstance(measure, str) else _listed(measure),
            axes=axes,
            axis_scale=_by_name(axis_scale),
            axis_rotate=_by_name(axis_rotate),
            scaling=scaling,
            nominal_encoding=nominal_encoding,
            seed=seed,
            placement="corners",  # The other view is not given, so it is not worth fitting.
        )
        outputs = ["hov3_x", "hov3_y"]
        super().__init__(settings, outputs, axes == "fitted", fields, nominal, refit_every, horizon)

    def _view(self, placer: Placer, features: Floats) -> Floats:
        return placer.hov3(features)


def _settings(**chosen: object) -> Settings:
    return Settings.model_validate(chosen)


def _by_name(values: Mapping[Any, float] | None) -> dict[str, float]:
    return {} if values is None else {str(name): value for name, value in values.items()}


def _listed(numbers: Sequence[float]) -> str:
    return str([float(number) for number in numbers])
