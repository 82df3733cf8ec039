"""`edgespec bundle`: one folder that sets up a board with no network."""

from pathlib import Path

import click

from edgespec.cli.completion import complete_model, complete_template
from edgespec.cli.models import progress_bars
from edgespec.cli.options import model_option
from edgespec.shipping.platforms import PLATFORMS, own_platform
from edgespec.system.progress import format_bytes


@click.command()
@click.argument("folder", type=Path)
@model_option
@click.option(
    "--draft",
    default="auto",
    metavar="auto|none|memory|mtp|MODEL",
    shell_complete=complete_model,
    help="auto is the model's trained head, or else the catalogue's drafter.",
)
@click.option(
    "--template",
    "templates",
    multiple=True,
    metavar="NAME|FILE",
    shell_complete=complete_template,
    help="A template to install. The first is the board's default. Repeatable.",
)
@click.option("--no-memory", "memory", is_flag=True, flag_value=False, default=True, help="Leave out draft memory.")
@click.option("--platform", type=click.Choice(list(PLATFORMS)), help="The board's. [default: Linux on this CPU]")
def bundle(
    folder: Path, model: str, draft: str, templates: tuple[str, ...], memory: bool, platform: str | None
) -> None:
    """Make a FOLDER whose `install` script sets up or updates a Linux board, with no network and no compiler."""
    from edgespec.models.config import LoadConfig
    from edgespec.reports.wording import counted
    from edgespec.shipping.bundle import make_bundle

    with progress_bars() as progress:
        config = LoadConfig(model=model, draft=draft, memory=memory, progress=progress)
        made = make_bundle(folder, PLATFORMS[platform or own_platform()], config, templates)
    size = format_bytes(sum(file.stat().st_size for file in folder.rglob("*")))
    contents = f"{made.model}, {counted(len(made.templates), 'template')} and {counted(made.texts, 'text')}"
    click.echo(f"{folder} holds edgespec for {made.platform}, with {contents} of draft memory ({size}).")
    click.echo("Copy it to the board, and there run: sh install")
