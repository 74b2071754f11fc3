"""What is decided about one field."""

from typing import NamedTuple

from kref.records.lists import VARYING
from kref.schemas.record import Kind


class Verdict(NamedTuple):
    """A kind, or None to leave the field out. The reason never quotes a record's value."""

    kind: Kind | None
    reason: str


NUMBER = Verdict("numeric", "a number")
NUMBER_AS_TEXT = Verdict("numeric", "a number written as text")
CONSTANT = Verdict("numeric", "constant so far")
BOOLEAN = Verdict("nominal", "true or false")
CATEGORY = Verdict("nominal", "a category")
OF_LIST = Verdict("numeric", "sums up a list")
TEMPLATE = Verdict("nominal", "the text without its data")
RATE = Verdict("numeric", "a counter's change per second")
CODE = Verdict("nominal", "a number that is a code")

KIND = Verdict("nominal", "it names a kind of record")

ENTITY = Verdict(None, "it names an entity")
TIME = Verdict(None, "a time")
IDENTIFIER = Verdict(None, "an id")
COUNTER = Verdict(None, "an ever-rising counter")
READING = Verdict(None, "a counter, which is judged by its rate")
SECRET = Verdict(None, "masked, as a secret or personal")
LINES = Verdict(None, "it marks the records that are lines of text")
URL = Verdict(None, "a URL")
FREE_TEXT = Verdict(None, "free text")
SELDOM_REPEATS = Verdict(None, "too many different values for a category")
NO_VALUES = Verdict(None, "holds only placeholders")
RARE = Verdict(None, "too rare to judge")
DATA_KEYS = Verdict(None, "its keys are data")
LIST = Verdict(None, VARYING)
