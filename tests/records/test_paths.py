import pytest

from kref.records.paths import Paths


@pytest.mark.parametrize(
    ("pattern", "covered", "others"),
    [
        ("http", ["http", "http.ms", "http.0.ms"], ["https", "a.http", "htt"]),
        ("users.*", ["users.ann", "users.ann.visits"], ["users", "users2.ann"]),
        ("up.*.ms", ["up.a.ms", "up.a.org.ms", "up.a.ms.p99"], ["up.ms", "up.a.msg"]),
        ("*.id", ["a.id", "a.b.id"], ["id", "a.idle"]),
        ("count(*)", ["count(*)"], ["count(x)"]),
    ],
)
def test_a_pattern_covers_its_field_and_what_is_nested_in_it(pattern, covered, others):
    paths = Paths([pattern])
    assert [path for path in covered + others if path in paths] == covered


def test_the_most_specific_pattern_is_named():
    paths = Paths(["*", "a", "a.b"])
    assert [paths.covering(path) for path in ("a.b.c", "a.c", "z")] == ["a.b", "a", "*"]


def test_many_stars_do_not_backtrack_for_ever():
    assert "a." * 200 + "c" not in Paths(["*.a." * 20 + "b"])
