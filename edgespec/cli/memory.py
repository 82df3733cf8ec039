"""`edgespec memory`: the texts that drafts are taken from."""

import dataclasses
import json
import logging
from pathlib import Path

import click

from edgespec.cli.options import json_option
from edgespec.drafters.memory.store import MAX_REPLY_BYTES, MAX_TAUGHT_BYTES, Entry, MemoryStore
from edgespec.errors import InputError
from edgespec.store.references import suggestion
from edgespec.system.home import home_folder
from edgespec.system.progress import format_bytes
from edgespec.text.files import read_text

log = logging.getLogger("edgespec")


@click.group()
def memory() -> None:
    """Manage draft memory, which changes how fast a reply comes and never what it says."""


@memory.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@click.option("--replace", is_flag=True, help="Delete the earlier texts that have these files' names.")
def add(files: tuple[Path, ...], replace: bool) -> None:
    """Keep text files, such as your past reports, to draft from."""
    store = MemoryStore(home_folder())
    texts = [(click.format_filename(path.name), _text_to_teach(path)) for path in files]
    earlier = store.earlier_versions(texts)
    added = store.teach(texts, replace=replace)
    known = f"; {len(texts) - added} already there" if added < len(texts) else ""
    replaced = f"; {len(earlier)} replaced" if replace and earlier else ""
    click.echo(f"Added {added} of {len(texts)} to draft memory{known}{replaced}.")
    if earlier and not replace:
        more = f" and {len(earlier) - 1} more" if len(earlier) > 1 else ""
        log.warning("an earlier %s%s is kept too; add --replace to delete it", earlier[0].name, more)


@memory.command()
@click.argument("texts", nargs=-1, required=True, metavar="NAME|ID...")
def rm(texts: tuple[str, ...]) -> None:
    """Delete every text that has this file NAME, or the one that `show` lists with this ID."""
    store = MemoryStore(home_folder())
    entries = store.entries()
    doomed = dict.fromkeys(entry for text in texts for entry in _entries_called(text, entries))
    store.remove(doomed)
    for entry in doomed:
        click.echo(f"Removed {entry.name or 'a reply'} ({_size(entry.bytes)}, added {entry.added[:10]})")


def _entries_called(text: str, entries: list[Entry]) -> list[Entry]:
    name = click.format_filename(Path(text).name)
    named = [one for one in entries if name and one.name == name] or [one for one in entries if str(one.id) == text]
    if not named:
        hint = suggestion(name, (one.name for one in entries if one.name))
        raise InputError(f"nothing was removed, as draft memory has no {click.format_filename(text)}{hint}")
    return named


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
    store = MemoryStore(home_folder())
    entries = store.entries()
    cached = sum(status.st_size for status in store.cached_files().values())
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
                click.echo(f"  {entry.id:>4}  {entry.added[:10]}  {_size(entry.bytes):>8}  {entry.name}")
    click.echo(f"Caches (system prompts' state, indexes, calibration): {_size(cached)}")


def _size(count: int) -> str:
    return format_bytes(count) if count >= 1000 else f"{count} B"  # a short report would show as 0 kB


@memory.command()
def clear() -> None:
    """Delete the texts, the stored prefixes and the calibration. Models stay."""
    MemoryStore(home_folder()).clear()
    click.echo("Draft memory and caches are cleared.")
