"""Chat messages and tools, checked and put in the form that chat templates expect, which is OpenAI's."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgespec.errors import InputError
from edgespec.system.validation import one_of, valid_text

Message = Mapping[str, Any]
Tool = Mapping[str, Any]  # a function's name, description and parameters

MAX_TOOLS = 512
_KEYS = {
    "system": {"name"},
    "user": {"name"},
    "assistant": {"name", "reasoning_content", "tool_calls"},
    "tool": {"name", "tool_call_id"},
}
# Wider than OpenAI's rule, since other servers have none. No format needs to escape these.
_TOOL_NAME = re.compile(r"[\w.:/ -]{1,128}")
# A schema's keywords that hold data, in which a null means null, and those whose keys are the user's own names.
_DATA_KEYWORDS = ("const", "default", "enum", "examples")
_NAMING_KEYWORDS = ("properties", "patternProperties", "$defs", "definitions")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": json.dumps(self.arguments, ensure_ascii=False)}
        return {"id": self.id, "type": "function", "function": function}


def checked_messages(prompt: object, system: str | None) -> list[Message]:
    """An assistant's turn that holds nothing is left out, or the model would learn to answer likewise."""
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": valid_text("the prompt", prompt)}]
    if not isinstance(prompt, Sequence) or not prompt:
        raise InputError("the prompt must be text, or a list of messages that isn't empty")
    messages = [] if system is None else [{"role": "system", "content": valid_text("system", system)}]
    for number, given in enumerate(prompt, 1):
        message = _checked_message(given, f"message {number}")
        if message["role"] != "assistant" or message["content"].strip() or "tool_calls" in message:
            messages.append(message)
    if not messages:
        raise InputError("the messages are all empty")
    return _with_results_matched(messages)


def _checked_message(given: object, name: str) -> dict[str, Any]:
    if not isinstance(given, Mapping) or "role" not in given or not given.keys() & {"content", "tool_calls"}:
        raise InputError(f"{name} must have a role and a content")
    one_of(f"the role of {name}", role := given["role"], tuple(_KEYS))
    if others := given.keys() - {"role", "content", *_KEYS[role]}:
        raise InputError(f"{name} has the role {role}, which takes no {min(map(str, others))}")
    content = "" if role == "assistant" and given.get("content") is None else given.get("content")
    message: dict[str, Any] = {"role": role, "content": valid_text(name, content)}
    for key in sorted(_KEYS[role] - {"tool_calls"}):
        if given.get(key):
            message[key] = valid_text(f"the {key} of {name}", given[key])
    if calls := given.get("tool_calls"):
        if not isinstance(calls, list | tuple):
            raise InputError(f"the tool_calls of {name} must be a list")
        message["tool_calls"] = [_checked_call(call, f"a tool call in {name}") for call in calls]
    return message


def _checked_call(given: object, name: str) -> dict[str, Any]:
    match given.as_json() if isinstance(given, ToolCall) else given:
        case {"function": {"name": str(called), **rest}, **call}:
            arguments = _json_object(f"the arguments of {name}", rest.get("arguments") or {})
            function = {"name": valid_text(name, called), "arguments": arguments}
            return {"id": call.get("id"), "type": "function", "function": function}
    raise InputError(f"{name} must have a function with a name")


def _json_object(name: str, given: object) -> dict[str, Any]:
    """From one, or from its text."""
    try:
        value = json.loads(given if isinstance(given, str) else json.dumps(given))
        json.dumps(value, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a JSON object")
    return value


def _with_results_matched(messages: Sequence[dict[str, Any]]) -> list[Message]:
    """Put results in the order of their calls, which is all that most templates show the model.

    The ids become nine characters, as Mistral's templates demand, and the same whichever client chose them.
    """
    matched: list[Message] = []
    waiting: list[tuple[object, dict[str, Any]]] = []
    count = 0
    for message in messages:
        at = len(matched)
        if message["role"] == "assistant":
            waiting = [(call["id"], call) for call in message.get("tool_calls", ())]
            for _, call in waiting:
                call["id"] = f"call{(count := count + 1):05}"
        elif message["role"] == "tool" and waiting:
            by_id = (entry for entry in waiting if entry[0] and entry[0] == message.get("tool_call_id"))
            by_name = (entry for entry in waiting if entry[1]["function"]["name"] == message.get("name"))
            waiting.remove(entry := next(by_id, None) or next(by_name, waiting[0]))
            message |= {"tool_call_id": entry[1]["id"], "name": entry[1]["function"]["name"]}
            while matched[at - 1]["role"] == "tool" and matched[at - 1]["tool_call_id"] > message["tool_call_id"]:
                at -= 1
        matched.insert(at, message)
    return matched


def checked_tools(tools: object) -> list[Tool]:
    if not isinstance(tools, list | tuple) or len(tools) > MAX_TOOLS:
        raise InputError(f"tools must be a list of at most {MAX_TOOLS}")
    found: dict[str, Tool] = {}
    for number, given in enumerate(tools, 1):
        match given:
            case {"function": {"name": str(name), **rest}} if given.get("type") in (None, "function"):
                if not _TOOL_NAME.fullmatch(name):
                    raise InputError(f"the name of tool {number} must be 1 to 128 letters, digits or any of _.:/-")
            case _:
                raise InputError(f'tool {number} must be {{"type": "function", "function": {{"name": ...}}}}')
        if name in found:
            raise InputError(f"two tools are named {name}")
        parameters = _json_object(f"the parameters of {name}", rest.get("parameters") or {"properties": {}})
        try:
            parameters = _without_unset_keywords(parameters)
        except RecursionError:
            raise InputError(f"the parameters of {name} are nested too deep") from None
        description = valid_text(f"the description of {name}", rest.get("description") or "")
        found[name] = {"name": name, "description": description, "parameters": {"type": "object"} | parameters}
    return list(found.values())


def _without_unset_keywords(schema: Any, *, has_names: bool = False) -> Any:
    """Clients that write a schema from a struct, as Go's do, give null for each keyword that isn't set."""
    if isinstance(schema, list):
        return [_without_unset_keywords(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    if has_names:
        return {name: _without_unset_keywords(one) for name, one in schema.items()}
    return {
        key: one if key in _DATA_KEYWORDS else _without_unset_keywords(one, has_names=key in _NAMING_KEYWORDS)
        for key, one in schema.items()
        if one is not None or key in ("const", "default")
    }
