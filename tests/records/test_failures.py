import pytest

from kref.records.failures import Failures
from kref.schemas.settings import Settings


@pytest.mark.parametrize(
    ("field", "value", "label"),
    [
        ("http.status", "503", "5xx"),
        ("response.statusCode", "500", "5xx"),
        ("log.level", "Fatal", "Fatal"),
        ("severityText", "ERROR", "ERROR"),
        ("cancelled", "true", "true"),
        ("is_success", "false", "false"),
        ("status", "404", None),
        ("level", "WARN", None),
        ("level", "500", None),
        ("response_ms", "500", None),
        ("cancelled", "false", None),
    ],
)
def test_the_default_rule(field, value, label):
    assert (Failures().judge(field, value) or [None])[0] == label


def test_a_given_rule_replaces_the_default():
    failures = Failures(["status=4xx", "outcome=a=b"])
    assert failures.judge("status", "429") == ("4xx", "named by --failure")
    assert failures.judge("outcome", "A=B")
    assert not failures.judge("status", "500")
    assert not failures.judge("level", "error")


def test_the_rule_is_explained_by_what_fails_in_the_sample():
    sample = {"status": [200, 200, 502, 503], "level": ["info"], "water_level": [1.5], "ms": [500]}
    assert Failures().explain(sample) == {
        "status": "a 5xx status: 5xx, in 50.0% of the sample",
        "level": "an error level or result: none yet",
    }
    assert "not a field in use" in Failures(["state=lost"]).explain(sample)["state"]


def test_a_rule_needs_a_field_and_a_value():
    with pytest.raises(ValueError, match="expected FIELD=VALUE"):
        Settings(failure=("status",))
