"""Fields that a record does not hold but implies. They join its cells, and so work as any other."""

from collections.abc import Sequence

from kref.formats import Decoded
from kref.records.templates import Templates
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings


class Deriver:
    """Adds the fields that a frame or the settings name, before a batch is laid out as columns."""

    def __init__(self, settings: Settings) -> None:
        self._named = [*settings.keep, *settings.field, settings.label or ""]
        self.use(None)

    def use(self, frame: Frame | None) -> None:
        """Derive what this frame needs from now on."""
        named = [*self._named, *(frame.kinds if frame else ())]
        self._templates = {source: Templates() for source in _sources(named, "template")}

    def __call__(self, decoded: Decoded, times: Sequence[int | None]) -> None:
        """`times` are by row. A batch may come twice, as those of the warm-up do."""
        for source, templates in self._templates.items():
            if source in decoded.cells:
                decoded.derive(source, "template", templates(decoded.cells.column(source)))


def _sources(paths: Sequence[str], name: str) -> set[str]:
    return {path.removesuffix(f".{name}") for path in paths if path.endswith(f".{name}")}
