"""Fields that a record does not hold but implies. They join its cells, and so work as any other."""

from collections.abc import Sequence

from kref.formats import Decoded
from kref.records.templates import SUFFIX, Templates
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings


class Deriver:
    """Adds the fields that a frame or the settings name, before a batch is laid out as columns."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.use(None)

    def use(self, frame: Frame | None) -> None:
        """Derive what this frame needs from now on."""
        learnt = frame.templates if frame else {}
        sources = sorted({*learnt, *self._settings.derived(SUFFIX)})
        self._templates = {source: Templates(learnt.get(source, ())) for source in sources}

    def __call__(self, decoded: Decoded, times: Sequence[int | None]) -> None:
        """`times` are by row. A batch may come twice, as those of the warm-up do."""
        for source, templates in self._templates.items():
            if source in decoded.cells:
                decoded.derive(source, "template", templates(decoded.cells.column(source)))
