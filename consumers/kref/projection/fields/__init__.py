"""Which of a stream's fields belong on the map, and why the others do not."""

from kref.projection.fields.choice import Choice, choose_fields
from kref.projection.fields.spelling import misspelt_fields

__all__ = ["Choice", "choose_fields", "misspelt_fields"]
