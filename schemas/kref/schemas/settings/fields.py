"""Which fields go on the map."""

from kref.schemas.settings.group import Group


class FieldSettings(Group):
    """Fields are dotted paths such as `http.ms`. A path also covers everything nested in it."""

    field: tuple[str, ...] = ()
    """Use only these fields."""
    ignore: tuple[str, ...] = ()
    """Leave these fields out, and never store them."""
    nominal: tuple[str, ...] = ()
    """Treat these numbers as codes, not quantities."""
    keep: tuple[str, ...] = ()
    """Copy these fields into each point."""
    label: str | None = None
    """A class column: copied into each point, and not projected."""
