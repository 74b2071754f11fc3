"""Writing files without harming the input, or the result of an earlier run."""

import gzip
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from kref.schemas.errors import KrefError, SettingsError

Place = Path | str | None
"""A path, `-` for the standard stream, or None for an option that is not in use."""


def refuse_overwrites(inputs: Mapping[str, Place], outputs: Mapping[str, Place]) -> None:
    """Raise if an output is an input or another output, by whatever name or link.

    The keys say what each place is to the user, such as `--rejects`.
    """
    seen = {_identity(place, sys.stdin): role for role, place in inputs.items()}
    for role, place in outputs.items():
        identity = _identity(place, sys.stdout)
        if identity and identity in seen:
            name = "standard output" if place == "-" else f"{role} {place}"
            raise SettingsError(
                f"{name} is the same file as {seen[identity]}, which it would overwrite. "
                "Nothing was written; choose another path."
            )
        seen[identity] = role


def _identity(place: Place, standard: IO[str]) -> object:
    """Equal for two names of one regular file, and None for devices and pipes."""
    if place is None:
        return None
    try:
        status = os.fstat(standard.fileno()) if place == "-" else Path(place).stat()
    except OSError:
        return None if place == "-" else os.path.realpath(place)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextmanager
def replacing(place: Path | str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `place` only if the block ends well. `.gz` is compressed.

    Standard output, devices and pipes cannot be replaced, so they are written to as they are.
    """
    if place == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(place)
    # These name an open descriptor, even where that leads to a regular file.
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    in_place = descriptor or (path.exists() and not path.is_file())
    with _open(path, path, "ab") if in_place else _atomically(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as compressed:
                yield cast(IO[bytes], compressed)
        else:
            yield file


@contextmanager
def _atomically(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise KrefError(f"Cannot write {path}: it is read-only. Choose another path.")
    draft = target.with_name(f".kref-{secrets.token_hex(4)}.partial")
    try:
        with _open(draft, path, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def _open(path: Path, shown: Path, mode: str) -> IO[bytes]:
    try:
        return path.open(mode)
    except OSError as error:
        raise KrefError(
            f"Cannot write {shown}: {error.strerror}. Name a file in a writable folder."
        ) from None
