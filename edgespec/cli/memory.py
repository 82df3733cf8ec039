"""`edgespec memory`: the texts that drafts are taken from."""

import dataclasses
import json
from pathlib import Path

import click

from edgespec.cli.options import json_option
from edgespec.drafters.memory.store import MAX_REPLY_BYTES, MAX_TAUGHT_BYTES, MemoryStore
from edgespec.errors import InputError
from edgespec.system.home import home_folder
from edgespec.system.progress import format_bytes
from edgespec.text.files import read_text


@click.group()
def memory() -> None:
    """Manage draft memory, which changes how fast a reply comes and never what it says."""


@memory.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
def add(files: tuple[Path, ...]) -> None:
    """Keep text files, such as your past reports, to draft from."""
    texts = [(click.format_filename(path.name), _text_to_teach(path)) for path in files]
    added = MemoryStore(home_folder()).teach(texts)
    known = f"; {len(texts) - added} already there" if added < len(texts) else ""
    click.echo(f"Added {added} of {len(texts)} to draft memory{known}.")


def _text_to_teach(path: Path) -> str:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty; nothing was added")
    if text.startswith(("%PDF-", "{\\rtf")):
        raise InputError(f"{path} is not plain text; save it as text first")
    return text


@memory.command()
@json_option
def show(as_json: bool) -> None:
    """List what is kept."""
    from edgespec.system.cache import cached_files

    store = MemoryStore(home_folder())
    entries = store.entries()
    cached = sum(status.st_size for status in cached_files(store.home).values())
    if as_json:
        click.echo(json.dumps({"texts": [dataclasses.asdict(entry) for entry in entries], "cache_bytes": cached}))
        return
    for kind, label, limit in (
        ("taught", "Taught texts", MAX_TAUGHT_BYTES),
        ("reply", "Remembered replies", MAX_REPLY_BYTES),
    ):
        kept = [entry for entry in entries if entry.kind == kind]
        click.echo(f"{label}: {len(kept)}, {_size(sum(entry.bytes for entry in kept))} of {_size(limit)}")
        for entry in kept:
            if entry.name:
                click.echo(f"  {entry.added[:10]}  {_size(entry.bytes):>8}  {entry.name}")
    click.echo(f"Caches (system prompts' state, indexes, calibration): {_size(cached)}")


def _size(count: int) -> str:
    return format_bytes(count) if count >= 1000 else f"{count} B"  # a short report would show as 0 kB


@memory.command()
def clear() -> None:
    """Delete the texts, the stored prefixes and the calibration. Models stay."""
    MemoryStore(home_folder()).clear()
    click.echo("Draft memory and caches are cleared.")
