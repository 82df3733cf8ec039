"""The options that commands share. Their values are checked by `edgespec.load`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from edgespec.store import DEFAULT_MODEL

Command = TypeVar("Command", bound=Callable[..., Any])


def _number_or_word(context: click.Context, option: click.Parameter, value: str) -> int | str:
    try:
        return int(value)
    except ValueError:
        return value


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


model_options = _together(
    click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True, metavar="MODEL", help="The verifier."),
    click.option(
        "--draft",
        default="auto",
        metavar="auto|none|memory|MODEL",
        help="Where drafts come from. auto is the catalogue's drafter and draft memory.",
    ),
    click.option("--backend", default="llama", metavar="llama", help="What runs the verifier."),
    click.option("--draft-backend", default="llama", metavar="llama", help="What runs the drafter."),
    click.option(
        "--kernels", default="auto", metavar="auto|stock", help="stock is llama.cpp's own: slower, not exact."
    ),
    click.option("--context", type=int, metavar="N", help="Fix the context, which otherwise grows from 2048 tokens."),
    click.option("--threads", type=int, metavar="N", help="[default: the physical cores, up to 8]"),
    click.option("--offline", is_flag=True, help="Never download a model."),
)

drafting_options = _together(
    click.option(
        "--k",
        default="auto",
        callback=_number_or_word,
        metavar="auto|N",
        help="Draft N tokens in every round.",
    ),
    click.option(
        "--no-memory",
        "memory",
        is_flag=True,
        flag_value=False,
        default=True,
        help="Neither read nor write past replies or stored prefixes.",
    ),
    click.option("--remember", is_flag=True, help="Keep the reply on disk, to draft later ones from."),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
