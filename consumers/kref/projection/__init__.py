"""The mathematics: no I/O, clock or global state.

The names below load on first use, because workers import this package and have no use for river.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kref.projection.neighbours import Neighbours
    from kref.projection.transformers import HOV3, KRef

__all__ = ["HOV3", "KRef", "Neighbours"]

_MODULES = {"HOV3": "transformers", "KRef": "transformers", "Neighbours": "neighbours"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
