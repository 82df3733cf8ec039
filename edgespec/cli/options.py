"""The options that commands share. Their values are checked by `edgespec.load`."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import click

import edgespec
from edgespec.cli.completion import complete_model
from edgespec.store import DEFAULT_MODEL

Command = TypeVar("Command", bound=Callable[..., Any])


def _number_or_word(context: click.Context, option: click.Parameter, value: str) -> int | str:
    try:
        return int(value)
    except ValueError:
        return value


def _numbers(context: click.Context, option: click.Parameter, value: str | None) -> list[int | str] | None:
    return None if value is None else [_number_or_word(context, option, part) for part in value.split(",")]


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if value.find("=") < 1:
            raise click.BadParameter(f"{value!r} is not KEY=VALUE")
    return dict(value.split("=", 1) for value in values)


def _provider_options(prefix: str, role: str) -> list[Callable[[Any], Any]]:
    return [
        click.option(
            f"--{prefix}provider",
            default="cpu",
            metavar="NAME",
            help=f"Where the {role} runs: cpu, qnn, openvino, coreml, vitisai, or a device of llama.cpp.",
        ),
        click.option(
            f"--{prefix}provider-option",
            f"{prefix.replace('-', '_')}provider_options",
            multiple=True,
            callback=_pairs,
            metavar="KEY=VALUE",
            help="An option of that provider. Repeatable.",
        ),
    ]


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


device_options = together(
    click.option("--backend", metavar="llama|onnx", help="What runs the verifier. [default: llama, or as MODEL needs]"),
    click.option("--draft-backend", metavar="llama|onnx", help="What runs the drafter. [default: the verifier's]"),
    *_provider_options("", "verifier"),
    *_provider_options("draft-", "drafter"),
    click.option(
        "--widths",
        callback=_numbers,
        metavar="N,N,...",
        help="Pad a fixed-shape model's passes to these. [default: 1,8,32]",
    ),
    click.option(
        "--kernels", default="auto", metavar="auto|stock", help="stock is the back end's own: slower, not exact."
    ),
    click.option("--context", type=int, metavar="N", help="Fix the context, which otherwise grows as needed."),
    click.option("--threads", type=int, metavar="N", help="[default: the physical cores, up to 8]"),
    click.option("--offline", is_flag=True, help="Never download a model."),
)

model_option = click.option(
    "-m",
    "--model",
    default=DEFAULT_MODEL,
    envvar="EDGESPEC_MODEL",
    metavar="MODEL",
    shell_complete=complete_model,
    show_default=True,
    help="The verifier. EDGESPEC_MODEL sets it too.",
)

model_options = together(
    model_option,
    click.option(
        "--draft",
        default="auto",
        metavar="auto|none|memory|mtp|MODEL",
        shell_complete=complete_model,
        help="What drafts beside draft memory. auto is `pair`'s choice, or else the catalogue's.",
    ),
    device_options,
)

drafting_options = together(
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

power_options = together(
    click.option(
        "--power",
        default="auto",
        metavar="auto|performance|balanced|saver",
        help="Schedule for time, a blend or energy. auto follows mains, charge and heat.",
    ),
    click.option("--max-watts", type=float, metavar="W", help="Pace decoding to average at most this."),
    click.option("--max-temperature", type=float, metavar="C", help="Pace decoding to stay under this, in °C."),
)

engine_options = together(model_options, drafting_options, power_options)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def take_load_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove and return those that `edgespec.load` takes."""
    return {name: options.pop(name) for name in inspect.signature(edgespec.load).parameters if name in options}
