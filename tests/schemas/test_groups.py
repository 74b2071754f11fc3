from collections import Counter

from kref.schemas.settings import Settings


def test_no_group_hides_a_setting_or_a_validator_of_another():
    names = Counter()
    for group in Settings.__bases__:
        checks = group.__pydantic_decorators__
        names.update([*group.model_fields, *checks.field_validators, *checks.model_validators])
    assert [name for name, count in names.items() if count > 1] == []
