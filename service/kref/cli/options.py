"""The arguments and options that several commands share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from kref.cli.help import SettingOption
from kref.cli.loading import container_of, flag_of, load_settings
from kref.schemas import settings as groups
from kref.schemas.settings.group import Group

Action = Callable[..., None]

_FITTING = groups.FieldSettings, groups.MapSettings, groups.AnomalySettings, groups.FormatSettings
FILE_GROUPS = (*_FITTING, groups.FileSettings)
SERVICE_GROUPS = (
    groups.KafkaSettings,
    groups.ServiceSettings,
    groups.ServerSettings,
    groups.AlertSettings,
    *_FITTING,
    groups.IncidentSettings,
    groups.RefitSettings,
)

PLACE = click.Path(readable=False, allow_dash=True)
"""A file, or `-`. Whoever opens it says what is wrong with it; click only completes the name."""
FILE = click.Path(readable=False, path_type=Path)

input_argument = click.argument("source", metavar="INPUT", type=PLACE)
config_option = click.option(
    "--config",
    envvar="KREF_CONFIG",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of settings. KREF_* variables override it, and flags override both.",
)
write_config_option = click.option(
    "--write-config",
    "config_out",
    metavar="FILE",
    type=FILE,
    help="Write the field choices here as settings, to edit and pass to --config.",
)


def settings_options(*taken: type[Group]) -> Callable[[Action], Action]:
    """Give a command `--config` and the flags of these groups, and pass it `settings`."""
    names = [name for group in taken for name in group.model_fields]

    def decorate(action: Action) -> Action:
        @functools.wraps(action)
        def with_settings(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            action(settings=load_settings(config, os.environ, flags), **arguments)

        for group in reversed(taken):
            for name, setting in reversed(group.model_fields.items()):
                _option(name, setting, group)(with_settings)
        return config_option(with_settings)

    return decorate


def meaning_of(name: str) -> str:
    """A setting's help, on one line."""
    words = (groups.Settings.model_fields[name].description or "").split()
    return " ".join([*words, "Repeatable."] if container_of(name) else words)


def _option(name: str, setting: FieldInfo, group: type[Group]) -> Callable[[Action], Action]:
    annotation, default = setting.annotation, setting.get_default(call_default_factory=True)
    described = meaning_of(name)
    if default not in (None, (), {}, "") and default is not False:
        described += f"  [default: {default}]"
    shape: dict[str, Any] = {"multiple": True} if container_of(name) else {"default": None}
    flag = flag_of(name)
    if annotation is bool:
        flag += f"/--no-{flag[2:]}"
    elif get_origin(annotation) is Literal:
        shape["type"] = click.Choice(get_args(annotation), case_sensitive=False)
    elif Path in (annotation, *get_args(annotation)):
        shape["type"] = click.Path(readable=False)
    else:
        shape["metavar"] = _metavar(name, annotation)
    section = group.__name__.replace("Settings", " settings")
    return click.option(flag, name, cls=SettingOption, section=section, help=described, **shape)


def _metavar(name: str, annotation: Any) -> str:
    if container_of(name) is dict:
        return "KEY=VALUE"
    return "NUMBER" if {annotation, *get_args(annotation)} & {int, float} else "TEXT"
