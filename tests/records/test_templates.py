import pytest

from kref.records.scalars import plain
from kref.records.templates import MOST_PATTERNS, Templates, learn_patterns

USERS = ["ann", "bob", "cy", "dee", "eve", "fay", "gus", "hal", "ivy"]


@pytest.mark.parametrize(
    ("text", "template"),
    [
        ("Order 1234 created with 3 items", "Order <*> created with <*> items"),
        ("Client 10.0.0.7:443 left  after 0.5s", "Client <*> left after <*>"),
        ("Token abcdefabcdef for ann@example.org", "Token <*> for <*>"),
        ("Cannot open /var/lib/app/lock: I/O error", "Cannot open <*>: I/O error"),
        ('"GET /v1/a?b=c&d=e" to https://example.org/x failed', '"GET <*>" to <*> failed'),
        ("Peer aa:0b:cc:dd:1e:ff lost on Mon Jan 5 08:30:00 2026", "Peer <*> lost on <*>"),
        ("Deleting 1, 2, 3 freed 12 KB", "Deleting <*> freed <*>"),
        ("Größe 5 überschritten\0\ud800", "Größe <*> überschritten ?"),
        ("word " * 30, "word " * 20 + "…"),
        *((value, None) for value in ["", " ", None, 7, True]),
    ],
)
def test_data_is_masked_with_nothing_learnt(text, template):
    assert Templates()([text]) == [template]
    assert Templates()(["9 before", text, "after 9"]) == ["<*> before", template, "after <*>"]


def test_a_text_has_the_same_template_whole_as_cut_short_in_a_sample():
    texts = [f"Failed: {'x' * length} at line seven {'y' * 300}" for length in range(200, 260)]
    assert Templates()(texts) == Templates()(list(map(plain, texts)))


def test_many_words_at_one_place_are_data_but_a_few_are_states():
    texts = [f"Session opened for {user} today" for user in USERS]
    texts += [f"Job 7 has {state}" for state in ("started", "finished", "failed")]
    texts += [f"Lost {name}.example.org in zone={name}" for name in USERS[:3]]
    templates = Templates(learn_patterns(texts))
    assert set(templates([*texts, "Session opened for zed today"])) == {
        "Session opened for <*> today",
        "Lost <*> in zone=<*>",
        *(f"Job <*> has {state}" for state in ("started", "finished", "failed")),
    }


def test_a_refit_renames_neither_a_learnt_template_nor_a_new_message():
    first = learn_patterns([f"Session opened for {user} today" for user in USERS])
    texts = ["Session opened for zed today", "Deadlock on orders, transaction 7f rolled back"]
    later = [f"Session {user} for ann now" for user in USERS] + texts[1:] * 50
    assert Templates(first)(texts) == Templates(learn_patterns(later, first))(texts)


def test_patterns_are_capped_and_unused_ones_make_room():
    words = [a + b + c for a in "ghijklmnop" for b in "ghijklmnop" for c in "ghijkl"]
    full = learn_patterns([f"{word} {word} by {user}" for word in words for user in USERS])
    assert len(full) == MOST_PATTERNS
    assert learn_patterns([f"Locked out {user}" for user in USERS], full) == ["Locked out <*>"]
