"""An exploration in words and tables."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from kref.cli.exploring.finding import Finding
from kref.cli.loading import flag_of
from kref.cli.terminal import counted, describe_trait
from kref.projection.exploration.profiles import deciding_fields, traits
from kref.projection.exploration.search import FEWEST, Exploration, Grouping, View
from kref.projection.exploration.validity import spreads
from kref.records.columns import Floats, Indices, as_category
from kref.schemas.settings import Settings
from kref.schemas.settings.fields import FieldSettings
from kref.schemas.settings.map import MapSettings

_SHOWN = 5


def describe(finding: Finding) -> Iterator[str]:
    """The report's lines: the evidence, then the verdict and the clusters."""
    yield from _scope(finding)
    exploration = finding.exploration
    yield from ("", *_trials(exploration))
    if exploration.checks:
        yield from ("", *_checks(exploration))
    yield from ("", *verdict(exploration))
    if exploration.found:
        yield from ("", *_contrast(finding, exploration.found))
        yield from ("", *_profiles(finding, exploration.found))


def verdict(exploration: Exploration) -> list[str]:
    """The answer in one line, then what qualifies it."""
    found = exploration.found
    if found is None and len(exploration.examined) < FEWEST:
        return [
            "No clear grouping.",
            f"It takes at least {FEWEST} records to tell one from chance.",
        ]
    if found is None:
        return [
            "No clear grouping.",
            "No split leaves a gap between its parts, so the indices only compare ways to cut one",
            "cloud. --count K cuts it anyway.",
        ]
    indices = f"Silhouette {found.silhouette:.2f} and Dunn {found.dunn:.2f} on all the fields"
    if not found.apart:
        return [f"{found.count} clusters, as asked, but no clear grouping.", f"{indices}."]
    where = (
        f"They stand apart in {view_name(exploration.view)}."
        if exploration.in_view
        else f"They stand apart in all the fields together; {view_name(exploration.view)} shows "
        "them best."
    )
    return [f"Suggested: {found.count} clusters.", f"{indices}.", where]


def view_name(view: View) -> str:
    return f"the view with {view.measure or 'no measure'} on {view.layout} axes"


def is_slanted(exploration: Exploration) -> bool:
    """Whether the view gives up true distances to show the clusters."""
    view = exploration.view
    return exploration.found is not None and (view.measure, view.layout) != (None, "fitted")


def flags(settings: Settings) -> str:
    """The field and map settings as shell words. The axes are always named."""
    words = []
    for name, setting in (FieldSettings.model_fields | MapSettings.model_fields).items():
        value, flag = getattr(settings, name), flag_of(name)
        if value == setting.get_default(call_default_factory=True) and name != "axes":
            continue
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
        elif isinstance(value, dict):
            words += [word for pair in value.items() for word in (flag, "{}={}".format(*pair))]
        else:
            items = value if isinstance(value, tuple) else [value]
            words += [word for item in items for word in (flag, str(item))]
    return shlex.join(words)


def _scope(finding: Finding) -> Iterator[str]:
    exploration = finding.exploration
    fields = len(finding.columns.numeric + finding.columns.nominal)
    records = counted(len(exploration.examined), "record")
    yield f"Clustering {records} on {counted(fields, 'field')}."
    if left_out := [f"{name} ({why})" for name, why in finding.projector.frame.left_out.items()]:
        yield f"Left out: {_some(left_out)}."
    if strays := len(exploration.strays):
        yield f"Set aside {counted(strays, 'record')} far from all others."


def _trials(exploration: Exploration) -> Iterator[str]:
    trials = exploration.trials
    showing = [(t, t.grouping) for t in trials if t.grouping and t.grouping.apart]
    yield f"Tried {counted(len(trials), 'view')}; groups stand apart in {len(showing) or 'none'}."
    if showing:
        header = ["measure", "axes", "groups", "Silhouette in view", "on all fields"]
        rows = [
            [
                trial.view.measure or "none",
                trial.view.layout,
                str(grouping.count),
                f"{trial.sharpness:.2f}",
                f"{grouping.silhouette:.2f}",
            ]
            for trial, grouping in showing[:_SHOWN]
        ]
        yield from _table([header, *rows])


def _checks(exploration: Exploration) -> Iterator[str]:
    checks = exploration.checks
    yield "k-means and PAM on all the fields (* is the highest):"
    columns = [["k", *map(str, checks)]]
    for index in ("silhouette", "dunn"):
        for algorithm in ("k-means", "PAM"):
            values = [getattr(row[algorithm], index) for row in checks.values()]
            cells = [f"{value:.3f}{'*' if value == max(values) else ' '}" for value in values]
            columns.append([f"{index.title()} {algorithm}", *cells])
    yield from _table(list(zip(*columns, strict=True)))


def _contrast(finding: Finding, found: Grouping) -> Iterator[str]:
    """Table 2 of the HOV³ paper."""
    exploration = finding.exploration
    features = finding.features[exploration.examined]
    ours, theirs = "in the HOV³ view", "on all the fields"
    if not exploration.in_view:
        ours, theirs = theirs, ours
    yield f"The clusters found {ours} (left), beside k-means {theirs} (right):"
    header = ["", "records", "%", "radius", "variance", "weighted"]
    sides = [
        _table([header, *_spread_rows(features, labels)])
        for labels in (found.labels, exploration.contrast)
        if labels is not None
    ]
    yield from ("  |".join(parts) for parts in zip_longest(*sides, fillvalue=""))


def _spread_rows(features: Floats, labels: Indices) -> Iterator[list[str]]:
    rows = spreads(features, labels)
    for number, row in enumerate(rows, 1):
        figures = (row.percent, row.radius, row.variance, row.weighted_variance)
        yield [str(number), str(row.size), *(f"{figure:.3f}" for figure in figures)]
    total = sum(row.weighted_variance for row in rows)
    yield ["total", str(len(labels)), "", "", "", f"{total:.3f}"]


def _profiles(finding: Finding, found: Grouping) -> Iterator[str]:
    rows, label = finding.exploration.examined, finding.settings.label
    columns = finding.columns.take(rows)
    yield "What sets each apart (its median or share, against that of the rest):"
    for cluster in range(found.count):
        yield f"  {cluster + 1}: " + "; ".join(
            map(describe_trait, traits(columns, found.labels, cluster))
        )
        if label:
            members = rows[np.flatnonzero(found.labels == cluster)]
            mix = Counter(as_category(finding.records[row].get(label)) for row in members)
            parts = [f"{name or 'missing'} ×{count}" for name, count in mix.most_common()]
            yield f"     {label}: {_some(parts)}"
    if deciding := deciding_fields(columns, found.labels):
        yield f"These clusters just follow the values of {_some(deciding)}."
        yield "To see what else there is, leave a field out with --label or --ignore."


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["".join(map(str.rjust, row, (width + 2 for width in widths))) for row in rows]


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + more
