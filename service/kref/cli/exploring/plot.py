"""An exploration as a picture: the view, its axes, and the indices for each number of clusters."""

import warnings
from typing import IO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kref.cli.exploring.finding import Finding
from kref.cli.exploring.report import verdict, view_name
from kref.cli.terminal import printable
from kref.projection.exploration.search import Exploration

_NAMED_AXES = 6
_MARKERS = "os^Dv"
_STYLE = {
    "text.parse_math": False,  # A `$` in a field's name is text.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def save_plot(finding: Finding, title: str, file: IO[bytes], kind: str) -> None:
    """`kind` is png, svg or pdf."""
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(11, 6), dpi=110, layout="constrained")
        panels = figure.subplot_mosaic(
            [["view", "axes"], ["view", "silhouette"], ["view", "dunn"]],
            width_ratios=[2, 1],
            height_ratios=[2, 1, 1],
        )
        exploration = finding.exploration
        figure.suptitle(f"{_short(title, 80)}. {verdict(exploration)[0]}", fontsize=12)
        _draw_view(panels["view"], finding)
        _draw_axes(panels["axes"], finding)
        for index in ("silhouette", "dunn"):
            _draw_index(panels[index], exploration, index)
        panels["dunn"].set_xlabel("clusters, on all the fields")
        if exploration.checks:
            panels["silhouette"].legend(
                frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.95)
            )
        figure.savefig(file, format=kind)


def _draw_view(panel: Axes, finding: Finding) -> None:
    exploration = finding.exploration
    points = finding.features[exploration.examined] @ exploration.view.axes
    found = exploration.found
    labels = found.labels if found else np.zeros(len(points), int)
    for label in range(labels.max() + 1):
        members = points[labels == label]
        panel.scatter(
            members[:, 0],
            members[:, 1],
            s=18,
            alpha=0.7,
            linewidths=0,
            marker=_MARKERS[label % len(_MARKERS)],
            label=f"{label + 1}: {len(members):,} records",
        )
    if found:
        panel.legend(title="cluster")
    panel.set_aspect("equal", adjustable="datalim")
    panel.set(title=f"HOV³: {_short(view_name(exploration.view), 70)}", xticks=[], yticks=[])


def _draw_axes(panel: Axes, finding: Finding) -> None:
    axes = finding.exploration.view.axes
    lengths = np.hypot(axes[:, 0], axes[:, 1])
    features = finding.projector.frame.features
    longest = np.argsort(-lengths, kind="stable")[:100]
    for rank, at in enumerate(longest[lengths[longest] > 0]):
        x, y = axes[at] / lengths.max()
        if rank < _NAMED_AXES:
            colour = f"C{9 - rank}" if rank != 2 else "black"
            panel.plot([0, x], [0, y], color=colour, label=_short(features[at], 20), zorder=3)
        else:
            panel.plot([0, x], [0, y], color="0.8", linewidth=0.8)
    if named := panel.get_lines()[:_NAMED_AXES]:
        # Passed by hand, because matplotlib hides a label that starts with an underscore.
        names = [f" {line.get_label()}" for line in named]
        panel.legend(named, names, frameon=False, loc="center right", handlelength=1)
    panel.set(title="Its longest axes", xlim=(-1.05, 3.5), ylim=(-1.05, 1.05), aspect="equal")
    panel.set_axis_off()


def _draw_index(panel: Axes, exploration: Exploration, index: str) -> None:
    counts = list(exploration.checks)
    for algorithm, style in (("k-means", "o-"), ("PAM", "s--")):
        values = [getattr(row[algorithm], index) for row in exploration.checks.values()]
        panel.plot(counts, values, style, color="0.25", markersize=3, linewidth=1, label=algorithm)
    if exploration.found:
        panel.axvline(exploration.found.count, color="C0", alpha=0.25, linewidth=8)
    panel.set(ylabel=index.title(), xticks=counts)


def _short(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else f"…{text[1 - most :]}"
