"""Other ways to put a chat, for a template that would refuse it or leave part of it out. None loses any text."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from edgespec.text.call_formats.base import CallFormat
from edgespec.text.call_formats.plain import tool_instructions
from edgespec.text.messages import Message, Tool


class Chat(NamedTuple):
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()


Rewrite = Callable[[Chat], Chat]


def tool_rewrites(call_format: CallFormat) -> list[Rewrite]:
    """Together, these leave only ordinary messages."""
    with_format = (functools.partial(rewrite, call_format) for rewrite in (_tools_as_text, _calls_as_text))
    return [*with_format, _results_as_user_turns]


def _tools_as_text(call_format: CallFormat, chat: Chat) -> Chat:
    if not chat.tools:
        return chat
    system, rest = _leading_system(chat.messages)
    told = {"role": "system", "content": tool_instructions(chat.tools, call_format)}
    return Chat([*_joined([*system, told]), *rest])


def _calls_as_text(call_format: CallFormat, chat: Chat) -> Chat:
    def rewritten(message: Message) -> Message:
        calls = [(call["function"]["name"], call["function"]["arguments"]) for call in message["tool_calls"]]
        content = "\n".join(filter(None, [message["content"], call_format.write(calls)]))
        return {key: value for key, value in message.items() if key != "tool_calls"} | {"content": content}

    return chat._replace(messages=[rewritten(one) if "tool_calls" in one else one for one in chat.messages])


def _results_as_user_turns(chat: Chat) -> Chat:
    messages: list[Message] = []
    for are_results, run in itertools.groupby(chat.messages, lambda message: message["role"] == "tool"):
        if are_results:
            texts = (f"<tool_response>\n{result['content']}\n</tool_response>" for result in run)
            messages.append({"role": "user", "content": "\n".join(texts)})
        else:
            messages += run
    return chat._replace(messages=messages)


def _one_system_message(chat: Chat) -> Chat:
    """A later one stays where it is, as the user's, so that the prompt's start can still be reused."""
    system, rest = _leading_system(chat.messages)
    return chat._replace(messages=[*_joined(system), *map(_as_the_users, rest)])


def _no_system_message(chat: Chat) -> Chat:
    system, rest = _leading_system(chat.messages)
    opening = _joined(map(_as_the_users, [*system, *rest[:1]]))
    return chat._replace(messages=[*opening, *rest[1:]]) if system else chat


def _alternating(chat: Chat) -> Chat:
    system, rest = _leading_system(chat.messages)
    asked = [] if rest and rest[0]["role"] == "user" else [{"role": "user", "content": ""}]
    return chat._replace(messages=[*system, *asked, *_joined(rest)])


def _with_empty_thoughts(chat: Chat) -> Chat:
    messages = [{"reasoning_content": "", **one} if one["role"] == "assistant" else one for one in chat.messages]
    return chat._replace(messages=messages)


def _leading_system(messages: Sequence[Message]) -> tuple[Sequence[Message], Sequence[Message]]:
    count = sum(1 for _ in itertools.takewhile(lambda message: message["role"] == "system", messages))
    return messages[:count], messages[count:]


def _as_the_users(message: Message) -> Message:
    return {**message, "role": "user"} if message["role"] == "system" else message


def _joined(messages: Iterable[Message]) -> list[Message]:
    """Neighbours of one role become one message, but for calls and their results."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] != "tool" and "tool_calls" not in joined[-1]:
            message = {**message, "content": "\n\n".join(filter(None, [joined.pop()["content"], message["content"]]))}
        joined.append(message)
    return joined


# In the order in which they are applied, after those for tools.
ROLE_REWRITES: Sequence[Rewrite] = (_one_system_message, _no_system_message, _alternating, _with_empty_thoughts)
