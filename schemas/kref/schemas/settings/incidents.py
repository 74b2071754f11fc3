"""What counts as an incident."""

from pydantic import Field, field_validator

from kref.schemas.settings.group import Group


class IncidentSettings(Group):
    """Incidents: changes in the stream's volume, failure rates and levels."""

    failure: tuple[str, ...] = ()
    """What counts as a failure, as `FIELD=VALUE`, such as `outcome=declined` or `status=4xx`. By
    default: a 5xx status, an error level or result, a true `failed` or `cancelled`, and the
    like."""
    normal_after_seconds: float = Field(86_400, gt=0)
    """An alert that is still open after this long ends as "became normal"."""

    @field_validator("failure")
    @classmethod
    def _each_names_a_value(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            if not all(rule.partition("=")):
                raise ValueError(f"expected FIELD=VALUE, such as status=5xx, got {rule!r}")
        return rules
