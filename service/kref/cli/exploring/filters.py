"""`--where`: conditions on records, applied before they are sampled."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kref.formats import Decoder
from kref.projection.fields import misspelt_fields
from kref.records.columns import as_category, as_number
from kref.records.messages import PartitionBatch
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.record import Record
from kref.schemas.settings import Settings
from kref.schemas.settings.fields import FieldSettings

_CONDITION = re.compile(r"([^<>=]+?)(<=|>=|!=|==|=|<|>)(.+)", re.DOTALL)
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_EXAMPLES = 200


@dataclass(frozen=True)
class Condition:
    """A field compared with a value. A record that lacks the field never matches."""

    field: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        parts = [part.strip() for part in m.groups()] if (m := _CONDITION.fullmatch(text)) else []
        if not parts or not all(parts):
            raise SettingsError(
                f"--where {text!r}: expected a field, one of = != < <= > >=, and a value. "
                "Quote it for the shell, as in --where 'ms>30'."
            )
        field, relation, value = parts
        if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
            value = value[1:-1]
        if relation in _ORDER and math.isnan(as_number(value)):
            raise SettingsError(
                f"--where {text!r}: expected a number after {relation}, but got {value!r}. "
                "Repeat --where for each condition."
            )
        return cls(field, relation, value)

    def holds(self, record: Record) -> bool:
        if (found := record.get(self.field)) is None:
            return False
        if self.relation in _ORDER:
            return bool(_ORDER[self.relation](as_number(found), as_number(self.value)))
        # Whole numbers are compared as text too, because long ids differ past a float's precision.
        same = as_category(found) in (self.value, self.value.removesuffix(".0")) or (
            abs(number := as_number(found)) < 2**53 and number == as_number(self.value)
        )
        return same != (self.relation == "!=")


class Filter:
    """Passes on the records that meet every condition, and those that cannot be read."""

    def __init__(self, conditions: Sequence[Condition], settings: Settings) -> None:
        self.seen = 0
        self._conditions = conditions
        # A condition may name a field that is kept off the map, or masked.
        named = tuple(condition.field for condition in conditions)
        self._settings = settings.model_copy(update={"ignore": (), "field": (), "nominal": named})
        self._examples: list[Record] = []
        self._unseen = {condition.field for condition in conditions}

    def __call__(self, parts: Iterable[PartitionBatch]) -> Iterator[PartitionBatch]:
        decoder = Decoder(self._settings)
        for part in parts:
            decoded = decoder.decode(part.values, None)
            records = decoded.records(range(len(decoded.rows)))
            self.seen += len(records)
            self._examples += records[: _EXAMPLES - len(self._examples)]
            self._unseen = {n for n in self._unseen if not any(n in r for r in records)}
            failed = {
                row
                for row, record in zip(decoded.rows.tolist(), records, strict=True)
                if not all(condition.holds(record) for condition in self._conditions)
            }
            if kept := [at for at in range(len(part.values)) if at not in failed]:
                yield replace(
                    part,
                    offsets=[part.offsets[at] for at in kept],
                    values=[part.values[at] for at in kept],
                    faults={n: part.faults[at] for n, at in enumerate(kept) if at in part.faults},
                )

    def nothing_matches(self, name: str) -> KrefError:
        """The error for an empty result, with what the fields do hold."""
        paths = {path for record in self._examples for path in record}
        if doubts := misspelt_fields(paths, FieldSettings(field=tuple(sorted(self._unseen)))):
            return SettingsError("\n".join(d.replace("--field", "--where", 1) for d in doubts))
        hints = []
        for field in dict.fromkeys(condition.field for condition in self._conditions):
            values = dict.fromkeys(record[field] for record in self._examples if field in record)
            if values:
                hints.append(f" {field!r} has values such as {repr(list(values)[:5])[1:-1]}.")
        return KrefError(
            f"None of the {self.seen:,} records in {name} meets every --where.{''.join(hints)}"
        )
