"""Settings from a file, the environment and flags, the last winning."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings

_CLIENT_OPTION = r"(?i:\w+[._][\w.]+|acks|debug|partitioner|retries)"
"""Some options' values are themselves lists of pairs, whose keys are single words."""


def load_settings(
    config: Path | None, environment: Mapping[str, str], flags: Mapping[str, Any]
) -> Settings:
    """Only the settings named in `flags` are read, so one file can serve every command."""
    _refuse_misspelt(environment)
    in_file = _read_config(config) if config else {}
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for name, flagged in flags.items():
        if flagged is not None and flagged != ():
            value, origin = flagged, flag_of(name)
        elif environment.get(variable_of(name)):
            value, origin = environment[variable_of(name)], variable_of(name)
            if container_of(name):
                value = _items(name, value)
        elif name in in_file:
            value, origin = in_file[name], f"`{name}` in {config}"
        else:
            continue
        values[name], origins[name] = _shaped(name, value, origin), origin
    try:
        return Settings(**values)
    except ValidationError as error:
        problems = (_describe(problem, origins) for problem in error.errors())
        raise SettingsError("\n".join(problems)) from None


def _items(name: str, text: str) -> list[str]:
    """A variable's list. Among KEY=VALUE pairs, a comma that starts no pair is part of a value."""
    key = _CLIENT_OPTION if name == "kafka_option" else "[^,=]+"
    between = rf"(?<!\\),(?=\s*(?:{key})=)" if container_of(name) is dict else r"(?<!\\),"
    return [item.strip().replace("\\,", ",") for item in re.split(between, text)]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return "KREF_" + name.upper()


def _refuse_misspelt(environment: Mapping[str, str]) -> None:
    """Only near misses: other programs, such as Kubernetes, set KREF_ variables too."""
    known = Settings.model_fields
    for variable in environment:
        name = variable.removeprefix("KREF_").lower()
        if variable.startswith("KREF_") and name not in known:
            for nearest in difflib.get_close_matches(name, known, n=1, cutoff=0.88):
                raise SettingsError(
                    f"{variable} is no setting. Rename it to {variable_of(nearest)}, or unset it."
                )


def _read_config(config: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(config.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(
            f'{config} is not TOML in UTF-8: {error}. Write a setting a line, as topic = "orders".'
        ) from None
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for name in values.keys() - Settings.model_fields.keys():
        nearest = difflib.get_close_matches(name, Settings.model_fields, n=1)
        remedy = f"Did you mean `{nearest[0]}`?" if nearest else "`kref serve --help` lists them."
        if isinstance(values[name], dict):
            remedy = f"Settings have no sections: try it without the line [{name}]. {remedy}"
        raise SettingsError(f"{config}: there is no setting `{name}`. {remedy}")
    return values


def container_of(name: str) -> type | None:
    """`tuple` or `dict` for a setting whose flag can be repeated."""
    origin = get_origin(Settings.model_fields[name].annotation)
    return origin if origin in (tuple, dict) else None


def _shaped(name: str, value: Any, origin: str) -> Any:
    container = container_of(name)
    if container is tuple and isinstance(value, str):
        return (value,)
    if container is dict and isinstance(value, list | tuple):
        return dict(_pairs(value, origin))
    if container is dict and isinstance(value, dict):
        return dict(_as_flags_spell_them(value))
    return value


def _as_flags_spell_them(table: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    """TOML reads `linger.ms = 5` as a number in a nested table. It means `linger.ms=5`."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _as_flags_spell_them(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value).lower() if isinstance(value, int | float) else value


def _pairs(items: Iterable[object], origin: str) -> Iterable[tuple[str, str]]:
    for item in items:
        key, equals, value = str(item).partition("=")
        if not equals:
            raise SettingsError(f"{origin}: expected KEY=VALUE, but one has no `=`.")
        yield key, value


def _describe(problem: ErrorDetails, origins: Mapping[str, str]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    name = str(problem["loc"][0])
    origin = origins.get(name, flag_of(name))
    # A validator words its own message, and only it knows whether the value is safe to show.
    if problem["type"] == "value_error" or "Secret" in str(Settings.model_fields[name].annotation):
        return f"{origin}: {message}"
    return f"{origin}: {message.replace('Input', 'it', 1)}, but it is {problem['input']!r}."
