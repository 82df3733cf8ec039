"""`edgespec redact`: a text without its personal details."""

import codecs
import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import Any

import click
from charset_normalizer import CharsetMatch

import edgespec
from edgespec.cli.models import progress_bars
from edgespec.cli.options import engine_options, json_option, take_load_options
from edgespec.cli.piped import read_piped
from edgespec.errors import InputError
from edgespec.text.files import decode

# One word, a path, or a few words, with a document's suffix. Neither an e-mail address nor a URL is one.
_FILE_NAME = re.compile(
    r"(?!.*(?:://|@))(?:(?:[.~]{0,2}[/\\]|\w:\\).*|\S+(?: \S+){0,2})"
    r"\.(?:te?xt|md|log|csv|tsv|jsonl?|ndjson|xml|html?|ya?ml|toml|eml|rtf|docx?|xlsx?|pdf)",
    re.I,
)


@click.command()
@click.argument("text", required=False)
@click.option("--input", "path", type=Path, metavar="FILE", help="Read a text file. Its encoding and line ends stay.")
@engine_options
@json_option
def redact(text: str | None, path: Path | None, as_json: bool, **options: Any) -> None:
    """Replace names, phone numbers, e-mail and street addresses and ID numbers in TEXT, a file or piped input.

    TEXT may be a file's name. Nothing of the text is stored. The text is its own draft, so --draft, --k and
    --remember change nothing.
    """
    from edgespec import redaction

    if text is not None and path is not None:
        raise InputError("give the text as an argument or with --input, not both")
    if text is not None and _names_a_file(text):
        path, text = Path(text), None
    file = None if text is not None else _read(path, redaction.MAX_CHARACTERS)
    source = redaction.check_source(text if file is None else str(file))  # before a load that may take minutes
    options.update(draft="none", k="auto")
    with progress_bars() as progress:
        engine = edgespec.load(**take_load_options(options), progress=progress)
    with engine:
        result = redaction.redact(engine, source)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(result)))
    elif file is not None:
        click.echo(_encoded_like(file, result.text), nl=False)
    else:
        click.echo(result.text, nl=not source.endswith("\n"), color=True)  # or click would strip escape codes


def _names_a_file(text: str) -> bool:
    try:
        return bool(_FILE_NAME.fullmatch(text)) or (Path(text).stem != text and Path(text).is_file())
    except OSError:  # too long for a name
        return False


def _read(path: Path | None, max_characters: int) -> CharsetMatch:
    name, most = str(path or "the piped input"), 4 * (max_characters + 1)  # bytes a character, and the mark
    if path is None and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("there is no text; give it as an argument or with --input, or pipe it in")
    try:
        if path is None:
            data = read_piped(most)
        else:
            with path.open("rb") as file:
                data = file.read(most + 1)
    except OSError as error:
        raise InputError(f"can't read {name}: {error.strerror}") from error
    if len(data) > most:
        raise InputError(f"{name} has more than {max_characters:,} characters, which is the limit; split it")
    return decode(data, name)


def _encoded_like(file: CharsetMatch, text: str) -> bytes:
    encoding = file.encoding
    if encoding == "utf_16":
        encoding += "_be" if file.raw.startswith(codecs.BOM_UTF16_BE) else "_le"
    return ("\ufeff" * file.bom + text).encode(encoding)
