"""How a family of models writes tool calls. One description serves for writing, reading and their grammar."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgespec.text.messages import Tool

Call = tuple[str, dict[str, Any]]  # a name and its arguments

_ANNOTATIONS = {"title", "description", "default", "examples"}
_COMBINERS = {"$ref", "allOf", "anyOf", "oneOf"}


class ArgumentTags(NamedTuple):
    """For a family that writes each argument between tags, and not all of them as one JSON object."""

    before_key: str
    before_value: str
    after_value: str


def is_bare(schema: object) -> bool:
    """Whether a value between tags is written without JSON's quotes. A string with rules of its own keeps them."""
    if not isinstance(schema, Mapping) or schema.keys() - _ANNOTATIONS - {"type", "enum"}:
        return False
    return schema.get("type") == "string" and all(isinstance(value, str) for value in schema.get("enum", ()))


@dataclass(frozen=True)
class CallFormat:
    """A reply's calls are: marker opening CALL (separator CALL)* closing.

    Each CALL is: name before_arguments arguments after_arguments.
    """

    sign: str  # a pattern in what the family's template writes for a chat with tools
    markers: tuple[str, ...]  # the first is the usual one
    opening: str
    before_arguments: str
    after_arguments: str = ""
    separator: str | None = None  # None if the family makes one call at a time
    closing: str = ""
    anchored: bool = False  # whether a marker counts only at the start of the answer
    tags: ArgumentTags | None = None

    def can_hold(self, tools: Sequence[Tool]) -> bool:
        """Tags need each argument to be named in the schema."""
        schemas = [tool["parameters"] for tool in tools]
        return not self.tags or all("properties" in one and not one.keys() & _COMBINERS for one in schemas)

    def write(self, calls: Sequence[Call]) -> str:
        written = [
            name + self.before_arguments + self._arguments(values) + self.after_arguments for name, values in calls
        ]
        separator = self.separator or f"{self.closing}\n{self.markers[0]}{self.opening}"
        return self.markers[0] + self.opening + separator.join(written) + self.closing

    def _arguments(self, values: Mapping[str, Any]) -> str:
        if not (tags := self.tags):
            return json.dumps(values, ensure_ascii=False)
        texts = {
            key: one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for key, one in values.items()
        }
        return "".join(
            tags.before_key + key + tags.before_value + text + tags.after_value for key, text in texts.items()
        )

    def read(self, text: str, tools: Sequence[Tool]) -> Iterator[Call]:
        """The calls that are complete so far, in text that starts at a marker and was held to the grammar."""
        schemas = {tool["name"]: tool["parameters"] for tool in tools}
        leads = [marker + self.opening for marker in self.markers]
        while lead := next((lead for lead in leads if text.startswith(lead)), None):
            name, _, text = text[len(lead) :].partition(self.before_arguments)
            try:
                arguments, text = self._read_arguments(text, schemas[name])
            except (KeyError, ValueError):
                return
            yield name, arguments
            leads = [self.after_arguments + self.separator] if self.separator else []

    def _read_arguments(self, text: str, schema: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
        """They, and the text after them. Raises ValueError until they are complete."""
        if not self.tags:
            arguments, end = json.JSONDecoder().raw_decode(text)
            return arguments, text[end:]
        arguments, pattern = {}, re.compile("(.*?)".join(map(re.escape, self.tags)), re.DOTALL)
        while found := pattern.match(text):
            arguments[found[1]] = found[2] if is_bare(schema["properties"].get(found[1])) else json.loads(found[2])
            text = text[found.end() :]
        if not text.startswith(self.after_arguments):
            raise ValueError
        return arguments, text
