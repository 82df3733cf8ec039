"""From messages to tokens, through the model's chat template.

The template comes from a downloaded file, so it runs in a sandbox. Only the template may write special
tokens: where a message spells one, it stays text and starts no new turn.
"""

import datetime
import functools
import itertools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.errors import InputError
from edgespec.text.call_formats.base import CallFormat
from edgespec.text.call_formats.plain import PLAIN
from edgespec.text.messages import Message, Tool
from edgespec.text.reply_parser import ReplyLayout
from edgespec.text.rewrites import Chat
from edgespec.text.template import FIXED_DAY, ChatTemplate, Thinking
from edgespec.text.thoughts import THINK, ThoughtMarkers, answer_opening, thought_markers

# Unicode's last private-use plane, from which characters are borrowed to break up spelled special tokens and tags.
_PRIVATE_USE = range(0x100000, 0x10FFFE)
_TAG = re.compile(r"<[^<>\s]{2,40}>")
# In a system message, these overrule SmolLM3's switch. Keyed by the setting that each contradicts.
_CONTRARY_WORDS = {False: "/think", True: "/no_think"}
_REQUEST_CHARACTERS = 1000


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


class PromptEncoder:
    def __init__(self, tokenizer: Tokenizer, now: datetime.datetime | None = None) -> None:
        """`now` is what templates are told, in place of the clock's time."""
        self._tokenizer, self._now = tokenizer, now
        self._template = ChatTemplate(tokenizer.chat_template, tokenizer.begin_text, tokenizer.end_text)

    @functools.cached_property
    def on_a_fixed_day(self) -> "PromptEncoder":
        """For prompts whose results, and whose cached start, mustn't change with the date that a template writes."""
        return PromptEncoder(self._tokenizer, FIXED_DAY)

    def raw(self, text: str) -> list[int]:
        """The caller is writing the template by hand here, so special tokens count."""
        return self._with_beginning(self._tokenizer.encode(text, parse_special=True))

    def chat(self, messages: Sequence[Message], thinking: Thinking = False, tools: Sequence[Tool] = ()) -> list[int]:
        return self.chat_and_layout(messages, thinking, tools)[0]

    def chat_and_layout(
        self, messages: Sequence[Message], thinking: Thinking, tools: Sequence[Tool] = (), *, is_held: bool = False
    ) -> tuple[list[int], ReplyLayout]:
        """A last message of the assistant's is left open. `is_held` says that a grammar will hold the whole answer."""
        is_continued = len(messages) > 0 and messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]
        begun = messages[-1]["content"] if is_continued else ""
        has_own_thought = bool(begun and self._thought and begun.lstrip().startswith(self._thought.opening.strip()))
        if is_continued and thinking is None:
            thinking = has_own_thought
        used = set(json.dumps([list(map(dict, messages)), list(tools)], ensure_ascii=False))
        unused = [*itertools.islice((char for char in map(chr, _PRIVATE_USE) if char not in used), 2)]
        if len(unused) < 2:
            raise InputError("the messages use nearly every character of Unicode's last private-use plane")
        guarded = [self._disarmed(message, message["role"], thinking, *unused) for message in messages]
        continued = guarded.pop()["content"] if is_continued else ""
        chat = Chat(guarded, [self._disarmed(tool, "tool", None, *unused) for tool in tools])
        has_calls = bool(tools) or any(one["role"] == "tool" or "tool_calls" in one for one in messages)
        call_format = self._call_format(tools, is_held) if has_calls else PLAIN
        chat = self._template.fitted(chat, thinking, call_format)
        text = self._template.render(chat, thinking, self._now or datetime.datetime.now())

        thought = self._thought
        opened = text.rfind(thought.opening.strip()) if thought else -1
        is_open = bool(thought and opened >= 0 and text[opened:].strip() == thought.opening.strip())
        if has_own_thought:
            text = text[:opened] if is_open else text
        elif is_continued or thinking is False or (is_held and not thought):
            # Some templates have no switch: they always open a thought, or leave the model to choose a channel.
            text += thought.closing if thought and is_open else self._answer_opening
        elif thought and (is_open or is_held):
            text, begun = (text, text[opened:]) if is_open else (text + thought.opening, thought.opening)
        offered = call_format if tools else None
        request = next((one["content"] for one in messages[::-1] if one["role"] == "user"), "")[-_REQUEST_CHARACTERS:]
        layout = ReplyLayout(thought, self._answer_opening, offered, tools, begun, is_continued, is_held, request)
        return self._tokens(text + continued, *unused), layout

    def _call_format(self, tools: Sequence[Tool], is_held: bool) -> CallFormat:
        own = self._template.call_format
        # A call that is bare JSON couldn't be told from an answer that a schema holds.
        return own if own.can_hold(tools) and not (own.anchored and is_held) else PLAIN

    @functools.cached_property
    def _thought(self) -> ThoughtMarkers | None:
        has_token = len(encode_within_text(self._tokenizer, THINK.opening.strip())) == 1
        return thought_markers(self._template) or (THINK if has_token else None)

    @functools.cached_property
    def _answer_opening(self) -> str:
        return answer_opening(self._template)

    def _tokens(self, rendered: str, guard: str, cut: str) -> list[int]:
        for char in (guard, cut):  # a template may have escaped them
            rendered = rendered.replace(repr(char)[1:-1], char).replace(json.dumps(char)[1:-1], char)
        parts = self._special_pattern.split(rendered)  # text, special token, text, ..., text
        special_tokens = [self._tokenizer.special_tokens[spelling] for spelling in parts[1::2]]
        tokens: list[int] = []
        for index, part in enumerate(parts[::2]):
            text = part.replace(guard, "")
            if index > 0 and self._tokenizer.trims_around(special_tokens[index - 1])[1]:
                text = text.lstrip()
            if index < len(special_tokens) and self._tokenizer.trims_around(special_tokens[index])[0]:
                text = text.rstrip()
            for at, piece in enumerate(text.split(cut)):
                is_within = at > 0 or (index > 0 and self._continues_after_special)
                tokens += encode_within_text(self._tokenizer, piece) if is_within else self._tokenizer.encode(piece)
            tokens += special_tokens[index : index + 1]
        return self._with_beginning(tokens)

    @functools.cached_property
    def _continues_after_special(self) -> bool:
        """Whether the tokenizer puts a space before the start of a text, but not after a special token."""
        special = next(iter(self._tokenizer.special_tokens))
        return self._tokenizer.encode(f"{special}a", parse_special=True)[1:] != self._tokenizer.encode("a")

    def system_prefix(
        self, messages: Sequence[Message], tokens: list[int], thinking: Thinking = False, tools: Sequence[Tool] = ()
    ) -> list[int]:
        """The start of `tokens` that depends on the system message and tools alone, and holds nothing of the user's."""
        return self.shared_prefix([one for one in messages[:1] if one["role"] == "system"], tokens, thinking, tools)

    def shared_prefix(
        self, opening: Sequence[Message], tokens: list[int], thinking: Thinking = False, tools: Sequence[Tool] = ()
    ) -> list[int]:
        """The start of `tokens` that is the same whatever the user says after the `opening` messages."""
        samples = (self.chat([*opening, {"role": "user", "content": text}], thinking, tools) for text in ("a", "1"))
        return tokens[: min(len(tokens) - 1, *(shared_length(tokens, sample) for sample in samples))]

    def _with_beginning(self, tokens: list[int]) -> list[int]:
        begin = self._tokenizer.begin_token
        return tokens if begin is None or tokens[:1] == [begin] else [begin, *tokens]

    @functools.cached_property
    def _special_pattern(self) -> re.Pattern[str]:
        spellings = sorted(self._tokenizer.special_tokens, key=len, reverse=True)
        return re.compile(f"({'|'.join(map(re.escape, spellings)) or '(?!)'})")

    @functools.cached_property
    def _tags(self) -> list[str]:
        """Tokens such as <think>, which the template gives a meaning, but the tokenizer finds in any text."""
        spelled = set(_TAG.findall(self._tokenizer.chat_template or "")) - self._tokenizer.special_tokens.keys()
        return sorted(tag for tag in spelled if len(encode_within_text(self._tokenizer, tag)) == 1)

    def _disarmed(self, given: Message | Tool, role: str, thinking: Thinking, guard: str, cut: str) -> dict[str, Any]:
        """`guard` hides a word from the template and `_tokens`. `cut` parts a tag, unless the model wrote it."""

        def disarmed(text: str) -> str:
            text = self._special_pattern.sub(lambda found: guard.join(found[0]), text)
            if thinking is not None and role == "system":
                word = _CONTRARY_WORDS[bool(thinking)]
                text = text.replace(word, word.replace("/", "/" + guard))
            for tag in self._tags if role != "assistant" else ():
                text = text.replace(tag, tag[0] + cut + tag[1:])
            return text

        return {key: value if key == "role" else _each_text(value, disarmed) for key, value in given.items()}
