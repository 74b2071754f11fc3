"""Which fields go on the map."""

from pydantic import Field

from kref.schemas.settings.group import Group


class FieldSettings(Group):
    """Fields are dotted paths such as `http.ms`. A path also covers everything nested in it."""

    field: tuple[str, ...] = ()
    """Use only these fields. One that is named in full is used whatever it looks like."""
    ignore: tuple[str, ...] = ()
    """Leave these fields out, and never store them."""
    nominal: tuple[str, ...] = ()
    """Treat these numbers as codes, not quantities."""
    by: tuple[str, ...] = ()
    """Judge each record among those with the same values in these fields, such as a route or a
    host. By default kref finds them; `none` judges all records together."""
    keep: tuple[str, ...] = ()
    """Copy these fields into each point."""
    label: str | None = None
    """A class column: copied into each point, and not projected."""
    time: str | None = None
    """The field that says when each event happened. By default it is one that runs in step with
    the stream, and else the message's own timestamp, which `none` insists on."""
    max_fields: int = Field(default=2000, ge=1, le=2000)
    """The most fields on the map. Those that vary and are most often present come first."""
    sort_fields: bool = False
    """Order the fields by name even where all records agree on an order, as a table's do."""

    @property
    def time_field(self) -> str | None:
        """The field that `--time` names."""
        return None if self.time == "none" else self.time

    @property
    def named(self) -> set[str]:
        """The fields that are asked for by name."""
        return {*self.field, *self.nominal, *self.by, *self.keep, self.label or ""} - {""}

    def derived(self, suffix: str) -> set[str]:
        """The fields of which a derived one, such as `.template`, is asked for."""
        return {name.removesuffix(suffix) for name in self.named if name.endswith(suffix)}
