"""Logs: readable at a terminal, JSON elsewhere, and with repeats held back."""

import logging
import sys
from datetime import UTC, datetime

import msgspec

from kref.cli.terminal import counted, printable

_REPEAT_SECONDS = 30
_REMEMBERED = 1000


def set_up_logs(form: str) -> None:
    handler = logging.StreamHandler()
    as_text = form == "text" or (form == "auto" and sys.stderr.isatty())
    handler.setFormatter(_Text() if as_text else _Json())
    handler.addFilter(Repeats())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("kref").setLevel(logging.INFO)


class Repeats(logging.Filter):
    """Lets a message through once in a while, with the number of times that it was held back."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[str, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        shown, held = self._seen.get(message, (-_REPEAT_SECONDS, 0))
        if record.created - shown < _REPEAT_SECONDS:
            self._seen[message] = shown, held + 1
            return False
        if len(self._seen) >= _REMEMBERED:
            self._seen.clear()
        self._seen[message] = record.created, 0
        if held:
            record.msg, record.args = f"{message} (repeated {counted(held, 'time')})", ()
        return True


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Field names are users' text, and must not drive the terminal.
        message = printable(record.message)
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {message}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": super().format(record),
        }
        return msgspec.json.encode(line).decode()
