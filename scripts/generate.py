"""Writes the files that follow from the models: the JSON Schemas and the settings page."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

import msgspec

from kref.cli.loading import flag_of
from kref.cli.options import meaning_of
from kref.schemas.frame import Frame
from kref.schemas.notification import Notification
from kref.schemas.point import Point, Reject
from kref.schemas.settings import Settings

ROOT = Path(__file__).parents[1]
DIALECT = "https://json-schema.org/draft/2020-12/schema"

INTRODUCTION = """\
# Settings

<!-- Written by `make generate` from schemas/kref/schemas/settings/. -->

None is required, and defaults are in brackets. Each can come from a file, a variable or a flag, and
the last of those wins:

| In `--config kref.toml` | Variable | Flag |
|---|---|---|
| `state_dir = "/var/lib/kref"` | `KREF_STATE_DIR=/var/lib/kref` | `--state-dir /var/lib/kref` |
| `ignore = ["user", "http.ip"]` | `KREF_IGNORE=user,http.ip` | `--ignore user --ignore http.ip` |
| `axis_scale = {ms = 2}` | `KREF_AXIS_SCALE=ms=2` | `--axis-scale ms=2` |

In a variable, a comma parts two items, unless it is written `\\,` or what follows it is no `KEY=`
of a pair.

One file can serve every command: each reads the settings that its `--help` lists. It has no
sections, and is read only if `--config` or `KREF_CONFIG` names it. An unknown name in it is
refused, and so is a variable that is nearly a setting's, such as `KREF_BROKER`. Give passwords and
tokens in the file or a variable, since other users of a machine can read flags.

Commands exit with 0 on success, 1 on an error, 2 on a wrong setting or flag. One that is cut short
exits with 130 (Ctrl-C), 141 (a closed pipe) or 143 (SIGTERM), but a running service stops with 0.
"""


def generated():
    """The text of each generated file, by path."""
    schemas = {
        model.__name__.lower(): msgspec.json.schema(model)
        for model in (Point, Reject, Frame, Notification)
    }
    schemas["settings"] = Settings.model_json_schema()
    files = {
        ROOT / "schemas" / "json" / f"{name}.schema.json": (
            json.dumps({"$schema": DIALECT, **schema}, indent=2, ensure_ascii=False) + "\n"
        )
        for name, schema in schemas.items()
    }
    sections = "".join(map(section, reversed(Settings.__bases__)))
    return {**files, ROOT / "docs" / "settings.md": INTRODUCTION + sections}


def section(group):
    title = group.__name__.replace("Settings", " settings")
    rows = "".join(row(name, setting) for name, setting in group.model_fields.items())
    return f"\n## {title}\n\n{' '.join(group.__doc__.split())}\n\n{rows}"


def row(name, setting):
    default = setting.get_default(call_default_factory=True)
    meaning = meaning_of(name)
    choices = get_args(setting.annotation) if get_origin(setting.annotation) is Literal else ()
    if unsaid := [
        f"`{each}`" for each in choices if each != default and f"`{each}`" not in meaning
    ]:
        meaning += f" Or {', '.join(unsaid)}."
    shown = "" if default in (None, (), {}) or default is False else f" (`{default}`)"
    return f"- `{flag_of(name)}`{shown}: {meaning}\n"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
