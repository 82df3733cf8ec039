"""The chat that `edgespec run` holds on a terminal."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgespec.errors import InputError, PromptTooLong
from edgespec.system.home import replacing
from edgespec.text.files import read_json
from edgespec.text.messages import Message, checked_messages

if TYPE_CHECKING:
    from edgespec import Engine, Reply

FORMAT, VERSION = "edgespec-chat", 1
_GREETING = "Type a message, or /help. Ctrl-C stops a reply, and /bye or Ctrl-D leaves."
_HELP = '''\
/clear       Start again
/save FILE   Write this chat to a file
/load FILE   Go on with a saved chat
/bye         Leave, as do /exit and Ctrl-D
"""          Begin or end a message of several lines
The arrow keys recall and edit earlier lines.'''
_COMMAND = re.compile(r"/([a-z]+|\?)(?:\s+(.*))?")
_QUOTED = re.compile(r"""(['"])(.*)\1""")
_QUOTES = '"""'
# Old turns go until a reply has this share of the context. They go in one step, as the rest must then be read again.
_LEAST_ROOM, _ROOM_MADE = 1 / 8, 1 / 3


class Chat:
    def __init__(
        self, engine: "Engine", show: Callable[["Reply"], object], options: Mapping[str, Any], documents: str = ""
    ) -> None:
        """`documents` join the system message, so that they outlast /clear, /load and a full context."""
        self._engine, self._show, self._options = engine, show, dict(options)
        self._documents = documents
        self._set_system(options["system"])
        self._messages: list[Message] = []
        self._first = 0  # the first message that the model is still shown

    def _set_system(self, system: str | None) -> None:
        is_held = self._documents in (system or "")  # as by a chat that was saved with them
        self._options["system"] = system if is_held else "\n\n".join(filter(None, [system, self._documents]))

    def hold(self) -> None:
        if sys.stdout.isatty():
            with contextlib.suppress(ImportError):
                import readline  # importing it gives `input` history and editing

                if os.environ.get("TERM", "dumb") != "dumb":  # or each line of a paste would be a message
                    readline.parse_and_bind("set enable-bracketed-paste on")
        click.echo(_GREETING, err=True)
        while True:
            try:
                line = _read_line("> ").strip()
                if command := _COMMAND.fullmatch(line):
                    self._obey(command[1], command[2] or "")
                elif text := _several_lines(line) if line.startswith(_QUOTES) else line:
                    self._answer(text)
            except InputError as error:
                click.echo(f"edgespec: {error}", err=True)
            except KeyboardInterrupt:  # it may have been meant for a reply that had just ended
                click.echo("\nUse /bye or Ctrl-D to leave.", err=True)
            except EOFError:
                return

    def _obey(self, command: str, argument: str) -> None:
        if quoted := _QUOTED.fullmatch(argument):  # as a terminal writes the name of a file that is dropped on it
            argument = quoted[2]
        path = Path(os.path.expanduser(argument))  # noqa: PTH111  (Path's own raises for an unknown user)
        match command:
            case "bye" | "exit" | "quit":
                raise EOFError
            case "help" | "?":
                click.echo(_HELP, err=True)
            case "clear":
                self._messages, self._first = [], 0
                click.echo("Cleared", err=True)
            case "save" if argument:
                _save(path, self._options["system"], self._messages)
                click.echo(f"Saved {len(self._messages)} messages in {path}", err=True)
            case "load" if argument:
                system, self._messages = _load(path)
                self._set_system(system)
                self._first = 0
                click.echo(f"Loaded {len(self._messages)} messages", err=True)
            case "save" | "load":
                raise InputError(f"/{command} needs a file's name")
            case _:
                raise InputError(f"there is no command /{command}; see /help, or put the message between {_QUOTES}")

    def _answer(self, text: str) -> None:
        asked = [*self._messages, {"role": "user", "content": text}]
        reply = self._reply_to(asked)
        try:
            self._show(reply)
        except KeyboardInterrupt:
            reply.cancel()
            click.echo()
        self._messages = [*asked, reply.message]

    def _reply_to(self, messages: list[Message]) -> "Reply":
        """A reply does no work until it is read, so trying several costs little."""
        limit, share = self._engine.core.verifier.context_limit, _LEAST_ROOM
        later = [at for at, message in enumerate(messages) if at > self._first and message["role"] == "user"]
        for first in (self._first, *later):
            is_last = first == (later[-1] if later else self._first)
            try:
                reply = self._engine.generate(messages[first:], **self._options)
                if is_last or limit - reply.sequence.stats.prompt_tokens >= share * limit:
                    break
            except PromptTooLong:
                if is_last:
                    raise
            share = _ROOM_MADE
        if first > self._first:
            click.echo(
                f"edgespec: the context is full, so the model no longer sees the first {first} messages", err=True
            )
        self._first = first
        return reply


def _read_line(prompt: str) -> str:
    try:
        if sys.stdout.isatty():
            return input(prompt)
        click.echo(prompt, nl=False, err=True)
        return input()
    except EOFError:
        click.echo(err=True)
        raise


def _several_lines(first: str) -> str:
    text = first.removeprefix(_QUOTES)
    while not text.rstrip().endswith(_QUOTES):
        text += "\n" + _read_line(". ")
    return text.rstrip().removesuffix(_QUOTES).strip("\n")


def _save(path: Path, system: str | None, messages: list[Message]) -> None:
    if os.path.lexists(path):
        try:
            _load(path)
        except InputError:
            raise InputError(f"{path} is there already, and is no saved chat") from None
    content = {"format": FORMAT, "version": VERSION, "system": system, "messages": messages}
    try:
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
    except OSError as error:
        raise InputError(f"can't write {path}: {error.strerror}") from None


def _load(path: Path) -> tuple[str | None, list[Message]]:
    match read_json(path):
        case {"format": name, "version": version} if name == FORMAT and version != VERSION:
            raise InputError(f"{path} was saved by a later version of edgespec")
        case {"format": name, "system": str() | None as system, "messages": messages} if name == FORMAT:
            checked = checked_messages(messages, system) if messages else []
            return system, checked[system is not None :]
    raise InputError(f"{path} is not a saved chat")
