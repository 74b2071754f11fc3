"""The paths that settings or a frame name, which opening a wrapper or a batch would rename."""

from kref.formats.lines import fields_of
from kref.records.paths import Paths
from kref.schemas.frame import Frame, NominalField
from kref.schemas.settings import Settings

_Steps = tuple[str, ...]
"""A path's keys, with `*` for an index."""


class Named:
    """So that an ignored field stays ignored, and a frame keeps its fields and its points."""

    def __init__(self, settings: Settings, frame: Frame | None) -> None:
        copied = [*settings.keep, *filter(None, [settings.label, settings.time])]
        paths = [*copied, *settings.field, *settings.nominal, *settings.ignore]
        given, fitted = set(map(_steps, paths)), set(map(_steps, frame.kinds if frame else ()))
        self.ignored = Paths(settings.ignore)
        self._runs = {
            steps[at : at + length]
            for steps in given | fitted
            for length in (2, 3)
            for at in range(len(steps) - 1)
        }

        texts = [*copied, *settings.derived(".template"), *_texts_with_fields(frame)]
        self.texts = {path.rpartition(".")[2] for path in texts}
        """The keys whose text is wanted as it came."""

        # A frame that also has the items' fields at the top was fitted to the events.
        in_items = [steps for steps in fitted if "*" in steps[:-1]]
        split = {_list_of(steps) for steps in in_items if steps[steps.index("*") + 1 :] in fitted}
        self._lists = set(map(_list_of, in_items)) - split
        self._lists.update(_list_of(steps) for steps in given if "*" in steps)

    def has(self, *keys: str) -> bool:
        """Whether some path has these two or three keys in a row."""
        return keys in self._runs

    def has_list(self, path: str) -> bool:
        """Whether the list at this path is taken for a part of its record."""
        return path in self._lists or path in self.ignored


def _texts_with_fields(frame: Frame | None) -> list[str]:
    return [
        field.name
        for field in (frame.fields if frame else ())
        if isinstance(field, NominalField) and not field.name.endswith(".template")
        if any(text.startswith(('{"', "[{")) or fields_of(text) for text in field.categories)
    ]


def _steps(path: str) -> _Steps:
    return tuple("*" if key.isdecimal() else key for key in path.split("."))


def _list_of(steps: _Steps) -> str:
    return ".".join(steps[: steps.index("*")])
