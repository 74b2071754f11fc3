"""Collects one experiment's claims, tables and plots, and prints them as Markdown."""

import io

from matplotlib import rcParams
from matplotlib.figure import Figure
from PIL import Image

rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


class Page:
    def __init__(self, name, images):
        self._name, self._images = name, images
        self._claims, self._blocks = [], []

    def claim(self, text, holds, evidence):
        self._claims.append([text, "yes" if holds else "**no**", evidence])

    def table(self, header, rows):
        self._blocks.append(markdown(header, rows))

    def save(self, figure):
        """With a palette, which makes the file a quarter of the size."""
        drawn = io.BytesIO()
        figure.savefig(drawn, format="png")
        path = self._images / f"papers-{self._name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        image.save(path, optimize=True)
        self._blocks.append(f"![{self._name}]({path})")

    def __str__(self):
        claims = markdown(["The paper's claim", "Holds", "Measured"], self._claims)
        return "\n\n".join([f"## {self._name}", claims, *self._blocks, ""])


def markdown(header, rows):
    def cell(value):
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def panels(rows, columns, height, **shared):
    figure = Figure(figsize=(9, height), dpi=100, layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def scatter(panel, points, classes, title, size=9):
    panel.scatter(*points.T, c=[f"C{number}" for number in classes], s=size, linewidths=0)
    panel.set(title=title, xticks=[], yticks=[])
    panel.set_aspect("equal", adjustable="datalim")
