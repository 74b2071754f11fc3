import pytest

from kref.records.scalars import plain
from kref.records.secrets import MASK, masked, masked_text, suspects
from kref.records.templates import Templates

IN_TEXT = [
    ("mail ann.lee+x@mail.example.org now", "mail *** now"),
    ("/reset?to=ann%40example.org&n=1", "/reset?to=***&n=1"),
    ("paid with 4111 1111 1111 1111.", "paid with ***."),
    ("card 5555-5555-5555-4444 or 378282246310005", "card *** or ***"),
    ("login user=ann password=hunter ok", "login user=ann password=*** ok"),
    ("DB_PASSWORD: hunter2", "DB_PASSWORD: ***"),
    ('got {"apiKey": "open sesame", "n": 1}', 'got {"apiKey": "***", "n": 1}'),
    ("GET /a?access_token=abc&b=c", "GET /a?access_token=***&b=c"),
    ("Authorization: Bearer abc.def.ghi", "Authorization: Bearer ***"),
    ("sent Bearer 0123456789abcdef", "sent Bearer ***"),
    ("Cookie: sid=abc; theme=dark", "Cookie: ***"),
    ("postgres://app:hunter@db:5432/shop", "postgres://app:***@db:5432/shop"),
    ("as eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln", "as ***"),
    ("key " + "AKIA" + "A1" * 8, "key ***"),
]


@pytest.mark.parametrize(("text", "shown"), IN_TEXT)
def test_secrets_in_text_are_masked_once_and_for_all(text, shown):
    assert masked_text(text) == masked_text(shown) == shown


@pytest.mark.parametrize(("text", "shown"), IN_TEXT)
def test_a_template_is_the_same_before_and_after_masking_and_holds_no_secret(text, shown):
    [template] = Templates()([text])
    assert [template] == Templates()([shown]) == [masked_text(template)]


@pytest.mark.parametrize(
    "text",
    [
        "Token 7f refreshed for user 12",
        "used tokens: 1200, basic authentication",
        "order 4111111111111112 at 1767225600123456",
        "lodash@4.17.21 on root@localhost",
        "0.4111111111111111",
        "task-0123456789012345678901234",
    ],
)
def test_other_text_stays(text):
    assert masked_text(text) == text


def test_an_address_that_was_cut_in_two_is_masked():
    assert "ann" not in masked_text(plain("x " * 115 + "ann@example.org" + " x" * 50))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *[("password", "x"), ("user.newPassword", 1234), ("password_hash", "x"), ("pin", "0042")],
        *[("headers.Set-Cookie", "x"), ("cookies.theme", "x"), ("X-Api-Key", "x"), ("cvv", 123)],
        *[("refresh_token", "x"), ("tokens.0", "x"), ("Card Number", 1), ("n", 4111111111111111)],
        ("n", 4111111111111111.0),
    ],
)
def test_fields_that_are_secrets(path, value):
    assert masked(path, value) == MASK


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *[("time_to_first_token", 1500), ("prompt_tokens", 90), ("token_type", "bearer")],
        *[("has_password", True), ("password_attempts", 3), ("bypass", "x"), ("gpio_pin", "D4")],
        *[("card", "visa"), ("bytes", 4111111111111112), ("key", "orders")],
    ],
)
def test_fields_that_only_sound_so(path, value):
    assert masked(path, value) == value


@pytest.mark.parametrize("card", ["4111111111111111", "4111 1111 1111 1111", "3782-822463-10005"])
def test_screening_many_texts_at_once_misses_no_card(card):
    texts = [f"paid by {card} é", "order 17", "order 17"]
    assert masked_text(texts[0]) != texts[0]
    assert suspects(texts) == {texts[0]}
