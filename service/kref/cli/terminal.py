"""Writing for people at a terminal."""

from collections.abc import Mapping

import click

from kref.schemas.incident import Trait
from kref.schemas.report import ViewQuality


def printable(text: str) -> str:
    """With control characters spelt out, so that users' text cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(*lines: str) -> None:
    """Print a command's result on standard output."""
    click.echo("\n".join(printable(line).rstrip() for line in lines))


def say(*lines: str) -> None:
    """Print messages on standard error."""
    for line in lines:
        click.echo(printable(line), err=True)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """As in `1 field` and `1,200 fields`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def describe_trait(trait: Trait) -> str:
    """As in `ms 480 (41)` and `zone=eu 100% (20%)`."""
    if trait.kind == "numeric":
        ours, theirs = (
            "missing" if x is None else f"{x:.6g}" for x in (trait.inside, trait.outside)
        )
        return f"{trait.field} {ours} ({theirs})"
    return f"{trait.field}={trait.category or 'missing'} {trait.inside:.0%} ({trait.outside:.0%})"


def describe_quality(views: Mapping[str, ViewQuality]) -> list[str]:
    """Each view beside PCA in as many dimensions."""
    if not views:
        return ["Quality: too few different records to measure."]
    lines = [f"{'Quality':<11}{'Pearson (PCA)':<17}Trustworthiness (PCA)"]
    for title, view, pca in (("kRef 3D", "kref", "pca3"), ("HOV³ 2D", "hov3", "pca2")):
        ours, theirs = views[view], views[pca]
        lines.append(
            f"  {title}  {ours.pearson:.3f} ({theirs.pearson:.3f})    "
            f"{ours.trustworthiness:.3f} ({theirs.trustworthiness:.3f})"
        )
    return lines
