"""Lines of text as records: metrics, logfmt, access logs, syslog and CRI.

Every pattern is anchored and possessive, so that a line takes linear time.
"""

import re
from typing import Any

from line_protocol_parser import (  # type: ignore[import-untyped]
    LineFormatError,
    parse_line,
)

from kref.formats.json_text import Document

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_ISO = r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d++)?+(?:Z|[+-]\d\d:?\d\d)?+"
_BSD_TIME = r"[A-Z][a-z]{2} [ \d]?\d (?:\d{4} )?\d\d:\d\d:\d\d(?:\.\d++)?+"
_LEVEL = r"(?i:trace|debug|info|notice|warn(?:ing)?|error|severe|crit(?:ical)?|fatal|panic)\b"

_STAMPED = rf"\[?(?P<time>{_ISO})\]?[ \t-]++(?:\[?(?P<level>{_LEVEL})\]?[ \t:-]*+)?+"
_SYSLOG_OR_CRI = rf"<\d|{_BSD_TIME}|{_ISO} (?!{_LEVEL})(?:std|(?:\S++ )?\S++(?<=:) )"

_HEADED = re.compile(_SYSLOG_OR_CRI).match
_QUOTES_OR_PAIRS = re.compile(
    rf'[^"]*+(?:"[A-Z]++ |(?<=\] )")|(?=[^=]*+=)[^ =]*+(?:=| [^ =]++=)|{_STAMPED}(?:\{{"|[^ =]++=)'
).match

as_plain = re.compile(
    rf"(?!{_SYSLOG_OR_CRI}|[^ ]++ [^ ]++ \d{{10}})(?:{_STAMPED}|[A-Za-z])"
    r"[ !#-<>-\[\]-z|-~]*+(?<! )".replace(r"\t", "").encode()
).fullmatch
"""Matches bytes that can only be free text, after any time and level, and need no escapes in JSON,
as a tab would."""

_COLOURS = re.compile(r"\x1b\[[\d;]*+m")
_ESCAPE = re.compile(r'\\(["\\])')

# The library takes quadratic time over tags. With no tags and no time, `error code=5` is prose.
_NAME = r"(?:[^\\ ,=]++|\\.)++"
_INFLUX = re.compile(rf"{_NAME}(?:(?:,{_NAME}=(?:[^\\ ,]++|\\.)++){{1,256}}+ |(?P<bare> )){_NAME}=")

_KEY = r"[^\W\d][\w.@/-]*+|@\w++"
_PAIR = re.compile(rf'({_KEY})(?:=({_QUOTED}|(?!["=])\S*+))?(?:,?\s++|$)')

_FIRST_PAIR = re.compile(rf"(?<!\S)(?:{_KEY})=")

_LABEL = re.compile(rf"(\w++)=({_QUOTED}),?")
_METRIC = re.compile(
    rf"(?P<name>[A-Za-z_][\w.:-]*+)(?:\{{(?P<labels>(?:{_LABEL.pattern})*+)\}})? "
    r"(?P<value>-?\d[\d.e+-]*+)(?(labels)(?: (?=\d)|$)| (?=\d{10}))(?P<timestamp>\d*+)"
)
"""Prometheus's text, with labels, or Graphite's, with a time."""

_REQUEST = r"(?P<method>[A-Z]++) (?P<path>[^\s\"?]*+)(?:\?(?P<query>[^\s\"]*+))? (?P<protocol>HTTP/"
_REQUEST += r"[\d.]++)"
_COMMON_LOG = re.compile(
    r"(?:(?P<host>\S++) )??(?P<client>(?:[^\s,]++, )*+\S++) \S++ (?P<user>\S++) "
    rf'\[(?P<time>\d[^\]]{{9,40}}+)\] (?:"{_REQUEST}"|(?P<request>{_QUOTED})) '
    r"(?P<status>\d{3}) (?P<bytes>\d++|-)"
    rf"(?: (?P<referer>{_QUOTED}) (?P<user_agent>{_QUOTED}))?(?= |$)"
)
_ANY_REQUEST = re.compile(rf'([^"]*+)"{_REQUEST}"')
_TOKEN = re.compile(
    rf'(?:({_KEY})=)?({_QUOTED}|".*+|\[[^\]\[]*+\]|(?:[\d.-]++(?:, | : )(?=[\d-]))*+\S++)'
)
_MOMENT = re.compile(rf"{_ISO}|\d\d/[A-Z][a-z]{{2}}/\d{{4}}[: ]\d\d:\d\d:\d\d")
_STATUS = re.compile(r"[1-5]\d\d")

_SYSLOG = re.compile(
    rf"(?:<(?P<priority>\d{{1,3}})>)?(?P<time>{_BSD_TIME}|{_ISO}) "
    rf"(?!{_LEVEL})(?:(?P<host>[\w.:-]++)(?<!:) )?(?P<app>[\w./()@-]++)(?:\[(?P<pid>[\w.-]++)\])?: "
)
_ELEMENT = re.compile(rf'\[([^\s\]="]++)((?: [^\s\]="]++={_QUOTED})*+)\]')
_PARAMETER = re.compile(rf" ([^=]++)=({_QUOTED})")
_SYSLOG_5424 = re.compile(
    r"<(?P<priority>\d{1,3})>1 (?P<time>\S++) (?P<host>\S++) (?P<app>\S++) (?P<pid>\S++) "
    rf"(?P<type>\S++) (?P<data>-|(?:{_ELEMENT.pattern})+)(?: \ufeff?|$)"
)
_SEVERITIES = ("emergency", "alert", "critical", "error", "warning", "notice", "info", "debug")
_CRI = re.compile(rf"(?P<time>{_ISO}) (?P<stream>stdout|stderr) [FP](?: |$)")
_STAMP = re.compile(_STAMPED)


def may_have_fields(line: str) -> bool:
    """A quick test that every line passes which `fields_of` can read."""
    return bool(_HEADED(line) or (('"' in line or "=" in line) and _QUOTES_OR_PAIRS(line)))


def read_line(line: str) -> Document:
    """The line's fields. Free text is `message`, with any time, level and pairs around it."""
    if "\x1b" in line:
        line = _COLOURS.sub("", line)
    if not (fields := may_have_fields(line) and _fields(line)):
        if metric := line[-1:].isdigit() and _METRIC.fullmatch(line):
            labels = {key: _unquoted(text) for key, text in _LABEL.findall(metric["labels"] or "")}
            return _named(metric) | {"labels": labels}
        stamp = _STAMP.match(line)
        fields = {"time": stamp["time"], "level": stamp["level"]} if stamp else {}
        fields["message"] = line
    elif type(fields.get("message")) is not str or "=" not in line or fields_of(fields["message"]):
        return fields
    return _last_pairs(fields["message"], "time" in fields) | fields if "=" in line else fields


def fields_of(line: str) -> Document | None:
    """None for free text."""
    return _fields(line.strip()) if may_have_fields(line) else None


def _fields(line: str) -> Document | None:
    if "\n" in line:
        return None
    if header := _CRI.match(line) or _SYSLOG_5424.match(line) or _SYSLOG.match(line):
        return _header(header) | {"message": line[header.end() :]}
    if fields := (_influx(line) or _logfmt(line)) if "=" in line else None:
        return fields
    if stamp := _STAMP.match(line):
        rest = line[stamp.end() :]
        if fields := {"message": rest} if rest.startswith('{"') else _logfmt(rest):
            return _named(stamp) | fields
    return _access_log(line) if '"' in line else None


def _header(header: re.Match[str]) -> Document:
    fields = _named(header)
    if priority := fields.pop("priority", None):
        facility, severity = divmod(int(priority), 8)
        fields |= {"facility_code": facility, "level": _SEVERITIES[severity]}
    if data := fields.get("data"):
        fields["data"] = {
            name.partition("@")[0]: {
                key: _unquoted(value) for key, value in _PARAMETER.findall(parameters)
            }
            for name, parameters in _ELEMENT.findall(data)
        }
    return fields


def _influx(line: str) -> Document | None:
    """Under the names that Telegraf's JSON has, so that one frame serves both."""
    if not (start := _INFLUX.match(line)):
        return None
    try:
        point = parse_line(line)
    except (LineFormatError, ValueError, OverflowError):
        return None
    if not point or (start["bare"] and point["time"] is None):
        return None
    name, time = point["measurement"], point["time"]
    return {"name": name, "tags": point["tags"], "fields": point["fields"], "timestamp": time}


def _logfmt(line: str) -> Document | None:
    """A key with no value is true. Where those are as many as the pairs, it is a sentence."""
    fields: Document = {}
    at = pairs = words = 0
    while at < len(line):
        if not (pair := _PAIR.match(line, at)):
            return None
        key, value = pair.groups()
        if value is None:
            fields[key], words = True, words + 1
            if words >= pairs:
                return None
        elif value.endswith(","):
            return None
        else:
            fields[key], pairs = _unquoted(value), pairs + 1
        at = pair.end()
    return fields if pairs > 1 else None


def _last_pairs(text: str, stamped: bool) -> Document:
    """Two or more pairs, as in `status=200, wait=41ms`. After a time, words may come first."""
    first = _FIRST_PAIR.search(text) if stamped else _FIRST_PAIR.match(text)
    at, fields = first.start() if first else len(text), {}
    while at < len(text):
        if not (pair := _PAIR.match(text, at)) or pair[2] is None:
            return {}
        fields[pair[1]], at = _unquoted(pair[2].removesuffix(",")), pair.end()
    return fields if len(fields) > 1 else {}


def _access_log(line: str) -> Document | None:
    """The common and combined formats by name. In any other, cells go by their place."""
    if common := _COMMON_LOG.match(line):
        rest = line[common.end() :]
        return _named(common) | (_cells(rest, "extra") if rest else {})
    other = _ANY_REQUEST.match(line)
    if not other or not (moment := _MOMENT.search(other[1])):
        return None
    cells = _cells(line[other.end() :], "extra") | _cells(other[1], "column")
    fields = {key: cell for key, cell in cells.items() if moment[0] not in cell}
    places = ["extra_1", *(key for key in fields if key.startswith("column"))]
    if status := next((key for key in places if _STATUS.fullmatch(fields.get(key, ""))), None):
        fields["status"] = fields.pop(status)
    time = next((cell for cell in cells.values() if moment[0] in cell), moment[0])
    return fields | _named(other) | {"time": time.strip("[]")}


def _cells(text: str, prefix: str) -> dict[str, str]:
    tokens = enumerate(_TOKEN.findall(text), 1)
    cells = {key or f"{prefix}_{number}": _unquoted(cell) for number, (key, cell) in tokens}
    return {key: cell for key, cell in cells.items() if cell != "-"}


def _named(match: re.Match[str]) -> dict[str, Any]:
    """The named groups. A dash stands for no value."""
    groups = match.groupdict().items()
    return {
        key: _unquoted(value) if value[0] == '"' else value
        for key, value in groups
        if value and value != "-" and value != '"-"'
    }


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != '"' or value[-1] != '"':
        return value
    return _ESCAPE.sub(r"\1", value[1:-1]) if "\\" in value else value[1:-1]
