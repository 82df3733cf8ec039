"""A model's chat template, and what trial renderings show that it can do.

Templates differ in the roles and forms that they take, and many skip the rest without a word. So each chat is first
rendered with a mark on every part, and is rewritten if a mark goes missing.
"""

import datetime
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from edgespec.errors import InputError
from edgespec.text.call_formats import FAMILY_FORMATS
from edgespec.text.call_formats.base import CallFormat
from edgespec.text.call_formats.plain import PLAIN
from edgespec.text.messages import Message
from edgespec.text.rewrites import ROLE_REWRITES, Chat, Rewrite, tool_rewrites
from edgespec.text.sandbox import SandboxedTemplate

# On, off, a level of effort, or None to leave it to the template.
Thinking = bool | str | None

FIXED_DAY = datetime.datetime(2026, 1, 1)
_MARK = re.compile(r"zq\d+qz")
_USER, _ASSISTANT = ({"role": role, "content": "a"} for role in ("user", "assistant"))
_TOOL = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {"a": {"type": "string"}}}}
_CALL = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": {"a": "b"}}}


def _refuse(reason: object) -> NoReturn:
    """For a template's own objection to the messages."""
    raise InputError(f"the model's chat template refuses these messages: {_one_line(reason)}")


def _one_line(cause: object) -> str:
    return " ".join(str(cause).split())[:200]


class ChatTemplate:
    def __init__(self, source: str | None, begin_text: str = "", end_text: str = "") -> None:
        self.source, self._texts = source or "", {"bos_token": begin_text, "eos_token": end_text}

    @functools.cached_property
    def _compiled(self) -> SandboxedTemplate:
        return SandboxedTemplate(self.source)

    def render(self, chat: Chat, thinking: Thinking, now: datetime.datetime = FIXED_DAY, *, reply: bool = True) -> str:
        """With `reply`, it ends with the start of the assistant's turn."""
        return self._render(chat, thinking, now, reply, self._roles_with_parts)

    def sample(self, chat: Chat, thinking: Thinking = None, *, reply: bool = True) -> str:
        """Empty if the template fails."""
        try:
            return self.render(chat, thinking, reply=reply)
        except InputError:
            return ""

    def _render(self, chat: Chat, thinking: Thinking, now: datetime.datetime, reply: bool, parts: Sequence[str]) -> str:
        if not self.source:
            raise InputError("this model has no chat template; use --raw (raw=True) to have it continue plain text")
        variables: dict[str, Any] = self._texts | {
            "messages": [_as_given(message, message["role"] in parts) for message in chat.messages],
            "add_generation_prompt": reply,
            "raise_exception": _refuse,
            "strftime_now": lambda layout: now.strftime(layout),
        }
        if chat.tools:
            variables["tools"] = [{"type": "function", "function": tool} for tool in chat.tools]
        if thinking is not None:
            variables |= {"enable_thinking": bool(thinking), "thinking": bool(thinking)}  # Granite has the second
        if isinstance(thinking, str):
            variables["reasoning_effort"] = thinking
        try:
            return self._compiled.render(variables, len(str(chat)))
        except InputError:
            raise
        except Exception as error:  # it is a stranger's program, and can fail in any way
            raise InputError(f"the model's chat template failed: {type(error).__name__}: {_one_line(error)}") from None

    def fitted(self, chat: Chat, thinking: Thinking, call_format: CallFormat) -> Chat:
        """The chat with as few rewrites as let all of it through. Raises InputError if none do."""
        rewrites = [*tool_rewrites(call_format), *ROLE_REWRITES]
        if call_format is PLAIN:
            chat, rewrites = _rewritten(chat, tool_rewrites(PLAIN)), list(ROLE_REWRITES)
        if not (fault := self._fault(chat, thinking)):
            return chat
        if (best := _rewritten(chat, rewrites)) == chat or self._fault(best, thinking):
            raise fault
        for rewrite in rewrites[::-1]:
            fewer = [other for other in rewrites if other is not rewrite]
            if (nearer := _rewritten(chat, fewer)) == best or not self._fault(nearer, thinking):
                rewrites, best = fewer, nearer
        return best

    def _fault(self, chat: Chat, thinking: Thinking, parts: Sequence[str] | None = None) -> InputError | None:
        marked, names = _marked(chat)
        try:
            text = self._render(marked, thinking, FIXED_DAY, True, self._roles_with_parts if parts is None else parts)
        except InputError as error:
            return error
        found = set(_MARK.findall(text))
        lost = next((name for mark, name in names.items() if mark not in found), None)
        return InputError(f"the model's chat template leaves out {lost}") if lost else None

    @functools.cached_property
    def _roles_with_parts(self) -> list[str]:
        """Those whose content the template reads only as a list of parts."""
        roles: list[str] = []
        if not re.search(r"""\.text\b|["']text["']""", self.source):
            return roles
        samples = {
            "user": [_USER],
            "assistant": [_USER, _ASSISTANT, _USER],
            "system": [{"role": "system", "content": "a"}, _USER],
        }
        for role, messages in samples.items():
            if self._fault(Chat(messages), None, roles) and not self._fault(Chat(messages), None, [*roles, role]):
                roles.append(role)
        return roles

    @functools.cached_property
    def call_format(self) -> CallFormat:
        offered = Chat([_USER], [_TOOL])
        if self._fault(offered, None):
            return PLAIN
        called = Chat([_USER, {"role": "assistant", "content": "", "tool_calls": [_CALL]}], [_TOOL])
        text = self.sample(offered) + self.sample(called, reply=False)
        return next((one for one in FAMILY_FORMATS if re.search(one.sign, text)), PLAIN)


def _as_given(message: Message, as_parts: bool) -> Message:
    given = dict(message)
    if as_parts:
        given["content"] = [{"type": "text", "text": message["content"]}]
    if "reasoning_content" in message:
        given["thinking"] = given["reasoning"] = message["reasoning_content"]  # as gpt-oss and Solar call it
    return given


def _rewritten(chat: Chat, rewrites: Sequence[Rewrite]) -> Chat:
    return functools.reduce(lambda so_far, rewrite: rewrite(so_far), rewrites, chat)


def _marked(chat: Chat) -> tuple[Chat, dict[str, str]]:
    """The chat with a mark on each part, and what each mark is on."""
    names: dict[str, str] = {}
    numbers = itertools.count()

    def with_mark(part: Message, key: str, name: str) -> dict[str, Any]:
        names[mark := f"zq{next(numbers)}qz"] = name
        return {**part, key: part[key] + mark}

    messages = []
    for message in chat.messages:
        if message["content"] or message["role"] == "tool":
            message = with_mark(message, "content", f"a message of the role {message['role']}")
        if calls := message.get("tool_calls"):
            calls = [call | {"function": with_mark(call["function"], "name", "a tool call")} for call in calls]
            message = {**message, "tool_calls": calls}
        messages.append(message)
    return Chat(messages, [with_mark(tool, "name", "a tool") for tool in chat.tools]), names
