"""Settings from a file, the environment and flags, the last winning."""

import difflib
import functools
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from kref.cli.help import SettingOption
from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings
from kref.schemas.settings.group import Group

Action = Callable[..., None]


def settings_options(*groups: type[Group]) -> Callable[[Action], Action]:
    """Give a command `--config` and the flags of these groups, and pass it `settings`."""
    names = [name for group in groups for name in group.model_fields]

    def decorate(action: Action) -> Action:
        @functools.wraps(action)
        def with_settings(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            action(settings=load_settings(config, os.environ, flags), **arguments)

        for group in reversed(groups):
            for name, setting in reversed(group.model_fields.items()):
                _option(name, setting, group)(with_settings)
        return click.option(
            "--config",
            envvar="KREF_CONFIG",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A TOML file of settings. KREF_* variables override it, and flags override both.",
        )(with_settings)

    return decorate


def load_settings(
    config: Path | None, environment: Mapping[str, str], flags: Mapping[str, Any]
) -> Settings:
    """Only the settings named in `flags` are read, so one file can serve every command."""
    in_file = _read_config(config) if config else {}
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for name, flagged in flags.items():
        if flagged is not None and flagged != ():
            value, origin = flagged, flag_of(name)
        elif environment.get(variable_of(name)):
            value, origin = environment[variable_of(name)], variable_of(name)
            if _container(name):
                value = [item.strip() for item in value.split(",")]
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


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return "KREF_" + name.upper()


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
        raise SettingsError(f"{config}: there is no setting `{name}`. {remedy}")
    return values


def _container(name: str) -> type | None:
    origin = get_origin(Settings.model_fields[name].annotation)
    return origin if origin in (tuple, dict) else None


def _shaped(name: str, value: Any, origin: str) -> Any:
    container = _container(name)
    if container is tuple and isinstance(value, str):
        return (value,)
    if container is dict and isinstance(value, list | tuple):
        return dict(_pairs(value, origin))
    return value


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


def _option(name: str, setting: FieldInfo, group: type[Group]) -> Callable[[Action], Action]:
    annotation, default = setting.annotation, setting.get_default(call_default_factory=True)
    described = " ".join((setting.description or "").split())
    if default not in (None, (), {}, "") and default is not False:
        described += f"  [default: {default}]"
    shape: dict[str, Any] = {"multiple": True} if _container(name) else {"default": None}
    flag = flag_of(name)
    if annotation is bool:
        flag += f"/--no-{flag[2:]}"
    elif get_origin(annotation) is Literal:
        shape["type"] = click.Choice(get_args(annotation), case_sensitive=False)
    else:
        shape["metavar"] = _metavar(name, annotation)
    section = group.__name__.replace("Settings", " settings")
    return click.option(flag, name, cls=SettingOption, section=section, help=described, **shape)


def _metavar(name: str, annotation: Any) -> str:
    if _container(name) is dict:
        return "KEY=VALUE"
    types = {annotation, *get_args(annotation)}
    return "PATH" if Path in types else "NUMBER" if types & {int, float} else "TEXT"
