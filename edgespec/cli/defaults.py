"""Options' defaults from `config.toml` in the home, over those that a bundle has installed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from edgespec.errors import InputError
from edgespec.store.references import suggestion
from edgespec.system.home import bundled_config, home_folder
from edgespec.text.files import read_text

VERSION = 1


def configured_defaults(context: click.Context) -> dict[str, Any]:
    """As click's `default_map`. A key holds for every command that has that option, and a table for one command."""
    return _merged(_read(context, bundled_config()), _read(context, home_folder() / "config.toml"))


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    tables = {key: _merged(under[key], over[key]) for key in under.keys() & over.keys() if isinstance(over[key], dict)}
    return {**under, **over, **tables}


def _read(context: click.Context, path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):  # noqa: PTH113  (Path's own raises if it may not look)
        return {}
    import tomllib

    try:
        settings = tomllib.loads(read_text(path))
        if settings.pop("version", VERSION) != VERSION:
            raise ValueError("it is for a later version of edgespec")
        return _defaults(context, context.command, settings, {})
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} can't be used: {error}") from None


def _defaults(
    context: click.Context, command: click.Command, table: Mapping[str, Any], inherited: Mapping[str, Any]
) -> dict[str, Any]:
    inner = command.commands if isinstance(command, click.Group) else {}
    settings = {key: value for key, value in table.items() if not (key in inner and isinstance(value, dict))}
    known = _keys(command)
    for key in settings.keys() - known:
        raise ValueError(f"{command.name} has no option {key}{suggestion(key, known | inner.keys())}")
    settings = {**inherited, **settings}
    if inner:
        tables: dict[str, Any] = {name: table[name] if isinstance(table.get(name), dict) else {} for name in inner}
        return {name: _defaults(context, one, tables[name], settings) for name, one in inner.items()}
    options = _options(command)
    return {options[key].name: _value(context, options[key], key, settings[key]) for key in settings if key in options}


def _options(command: click.Command) -> dict[str, click.Option]:
    options = [one for one in command.params if isinstance(one, click.Option) and one.expose_value]
    return {flag[2:]: one for one in options for flag in (*one.opts, *one.secondary_opts) if flag.startswith("--")}


def _keys(command: click.Command) -> set[str]:
    inner = command.commands.values() if isinstance(command, click.Group) else ()
    return set(_options(command)).union(*map(_keys, inner))


def _value(context: click.Context, option: click.Option, key: str, value: object) -> object:
    if option.is_flag:
        if not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false")
        return value != (f"--{key}" in option.secondary_opts or option.flag_value is False)
    values = value if isinstance(value, list) and option.multiple else [value]
    if any(isinstance(one, bool) or not isinstance(one, str | int | float) for one in values):
        raise ValueError(f"{key} must be text or a number" + ", or a list of those" * option.multiple)
    texts = list(map(str, values))
    try:
        option.type_cast_value(context, typed := texts if option.multiple else texts[0])
    except click.BadParameter as error:
        raise ValueError(f"{key}: {error.message}") from None
    return typed
