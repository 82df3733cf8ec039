"""Guessing the rest of a tool call from the tools and the user's words. It is only ever used as a draft.

A grammar forces a call's frame, but not which tool it names, which optional keys it has or what their values are.
Those mostly come from the request, in a spelling that draft memory can't match token for token.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from edgespec.text.call_formats.base import CallFormat
from edgespec.text.messages import Tool

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")
_NAME = re.compile(r"""(?<!\w)['"]([^'"]+)['"](?!\w)|(?<=[\w,] )([A-Z][\w-]+(?: [A-Z][\w-]*)*)""")
# The rest of a word, and any capitalised words that go on from a capitalised one.
_REST_OF_WORD, _REST_OF_NAME = re.compile(r"[\w-]*"), re.compile(r"[\w-]*(?: [A-Z][\w-]*)*")
_STEM_LETTERS, _NEARBY_CHARACTERS = 5, 18


class Guess(NamedTuple):
    text: str
    is_doubtful: bool = False  # whether it starts with a choice among several, and not with the rest of one


def _stems(text: str) -> set[str]:
    return {word.lower()[:_STEM_LETTERS] for word in _WORD.findall(text) if len(word) > 2}


def _agree(guessed: str, written: str) -> bool:
    return guessed.startswith(written) or written.startswith(guessed)


class CallGuesser:
    def __init__(self, call_format: CallFormat, tools: Sequence[Tool], request: str) -> None:
        self._format, self._request, self._asked = call_format, request, _stems(request)
        self._tools = sorted(tools, key=self._relevance, reverse=True)

    def _relevance(self, tool: Tool) -> int:
        texts = tool["name"], tool["description"], json.dumps(tool["parameters"])
        return sum(len(self._asked & _stems(" ".join(texts[:count]))) for count in (1, 2, 3))

    def guess(self, written: str) -> Guess | None:
        """What may follow the text of a reply's calls."""
        form = self._format
        leads = [lead for lead in (*(one + form.opening for one in form.markers), form.separator) if lead]
        if not (starts := [written.rfind(lead) + len(lead) for lead in leads if lead in written]):
            lead = next((lead for lead in leads if lead.startswith(written)), None)
            return Guess(lead[len(written) :]) if lead else None
        call = written[max(starts) :]
        for tool in self._tools:
            if _agree(named := tool["name"] + form.before_arguments, call):
                arguments = Guess("") if form.tags else self._arguments(tool["parameters"], call[len(named) :])
                text = named + arguments.text
                if arguments.text.endswith("}"):
                    text += form.after_arguments + form.closing
                return Guess(text[len(call) :], arguments.is_doubtful) if text.startswith(call) else None
        return None

    def _arguments(self, schema: Mapping[str, Any], written: str) -> Guess:
        """All of their text, as far as it can be guessed."""
        text, is_doubtful = "{", False
        for key, described in schema.get("properties", {}).items():
            lead = f"{', ' if text != '{' else ''}{json.dumps(key, ensure_ascii=False)}: "
            if not _agree(lead, rest := written[len(text) :]):
                continue
            value = rest[len(lead) :]
            about = described if isinstance(described, Mapping) else {}
            found = _whole_value(value) or next(self._values(key, about, text, value), None)
            is_settled = key in schema.get("required", ()) or rest.strip(', "')
            if not (is_settled or _stems(key) & self._asked or (found and about.get("type") != "boolean")):
                continue
            if not found:
                return Guess(text + lead + (value or '"' * (about.get("type") == "string")))
            is_doubtful |= value == '"' and "enum" not in about
            text += lead + found
        return Guess(text + "}", is_doubtful)

    def _values(self, key: str, schema: Mapping[str, Any], earlier: str, written: str) -> Iterator[str]:
        """As JSON, the likeliest first. Each starts with what is `written`."""
        request, kind = self._request, schema.get("type")
        if isinstance(choices := schema.get("enum"), list):
            named = [one for one in choices if str(one).lower() in request.lower() or len(written) > 1]
            values = [json.dumps(one, ensure_ascii=False) for one in named]
        elif kind in ("integer", "number"):
            values = self._numbers(_stems(f"{key} {schema.get('description', '')}"), earlier, written)
        elif kind == "string":
            values = [f'"{text}"' for text in self._texts(earlier, written[1:])]
        elif kind == "array" and isinstance(items := schema.get("items"), Mapping):
            head = written[: written.rfind(", ") + 2] if ", " in written else "["
            values = [f"{head}{one}]" for one in self._values(key, items, earlier + head, written[len(head) :])]
        else:
            values = ["true", "false"] if kind == "boolean" else []
        return (value for value in values if value.startswith(written))

    def _numbers(self, about: set[str], earlier: str, written: str) -> list[str]:
        """The request's that are still unused, those first whose neighbouring words describe the argument."""
        used, ranked = _NUMBER.findall(earlier), []
        for found in _NUMBER.finditer(self._request):
            number = found[0].replace(",", "")
            near = self._request[max(0, found.start() - _NEARBY_CHARACTERS) : found.end() + _NEARBY_CHARACTERS]
            if number in used:
                used.remove(number)
            else:
                ranked.append((-len(about & _stems(near)), found.start(), number))
        return [number for *_, number in sorted(ranked)] + [written] * written[-1:].isdigit()

    def _texts(self, earlier: str, written: str) -> list[str]:
        if not written:
            names = (quoted or capitalised for quoted, capitalised in _NAME.findall(self._request))
            return [name for name in names if name not in earlier]
        texts = []
        for found in re.finditer(rf"(?<!\w){re.escape(written)}", self._request, re.IGNORECASE):
            before, after = self._request[: found.start()], self._request[found.end() :]
            if before[-1:] in ("'", '"') and before[-1] in after:
                texts.append(written + after.partition(before[-1])[0])
            elif rest := (_REST_OF_NAME if found[0][0].isupper() else _REST_OF_WORD).match(after):
                texts.append(written + rest[0])
        return texts or [written]


def _whole_value(written: str) -> str | None:
    try:
        value, end = json.JSONDecoder().raw_decode(written)
    except ValueError:
        return None
    may_go_on = isinstance(value, int | float) and written[end : end + 1] in ("", ".")
    return None if may_go_on else written[:end]
