"""What the shell offers for a model or a template. Where no name fits, it offers files."""

from collections.abc import Iterable

import click
from click.shell_completion import CompletionItem

from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue
from edgespec.system.home import home_folder


def model_names() -> list[str]:
    """Those that can be used without naming a repository or a file."""
    store = ModelStore(home_folder())
    installed = [name for one in store.usable() for name in (one.name, one.name.rpartition(":")[0])]
    return list(dict.fromkeys([*catalogue(), *installed, *(one.names[0] for one in store.held_elsewhere())]))


def _offered(names: Iterable[str], typed: str) -> list[CompletionItem]:
    return [CompletionItem(name) for name in names if name.startswith(typed)] or [CompletionItem(typed, type="file")]


def complete_model(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    words = ["auto", "none", "memory", "mtp"] if parameter.name == "draft" else []
    return _offered([*words, *model_names()], typed)


def complete_installed(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [one.name for one in ModelStore(home_folder()).usable() if one.name.startswith(typed)]


def complete_template(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from edgespec.reports.template_file import built_in_templates

    return _offered(built_in_templates(), typed)
