"""A frame that the user keeps in a file."""

from pathlib import Path

from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame, decode_frame


def read_frame(path: Path) -> Frame:
    """A frame that `kref fit` or `kref frames export` wrote."""
    try:
        return decode_frame(path.read_bytes(), str(path))
    except OSError as error:
        raise KrefError(
            f"Cannot read the frame {path}: {error.strerror}. Make one with `kref fit`."
        ) from None
