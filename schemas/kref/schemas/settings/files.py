"""How files are read."""

from typing import Literal

from pydantic import Field, field_validator

from kref.schemas.settings.group import Group

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class FileSettings(Group):
    """Each of these is worked out from the start of the file unless it is given."""

    encoding: str | None = None
    """The file's text encoding, such as cp1251 or shift_jis."""
    separator: str | None = None
    """The character between a table's cells, or `tab` or `space`."""
    decimal_mark: Literal["point", "comma"] | None = None
    """Whether a table writes one and a half as 1.5 (`point`) or as 1,5 (`comma`)."""
    header_line: int | None = Field(default=None, ge=0, le=1000)
    """The line that names a table's columns, counting from 1, or 0 if there is none."""
    missing_value: tuple[str, ...] = ()
    """The cells that mean "no value" in a table, in place of NA, N/A, null, ? and the like."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"expected an encoding such as cp1252, got {encoding!r}") from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        character = SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(character) != 1 or character in '"\r\n':
            raise ValueError(f"expected one character, `tab` or `space`, got {separator!r}")
        return character
