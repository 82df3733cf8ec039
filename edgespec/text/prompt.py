"""From messages to tokens, through the model's chat template.

The template comes from a downloaded file, so it runs in a sandbox. Only the template may write special
tokens: where a message spells one, it stays text and starts no new turn.
"""

import datetime
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.errors import InputError
from edgespec.system.validation import one_of, valid_text
from edgespec.text.sandbox import SandboxedTemplate

Message = Mapping[str, str]
ROLES = ("system", "user", "assistant")
# Unicode's last private-use plane, from which characters are borrowed to break up spelled special tokens and tags.
_PRIVATE_USE = range(0x100000, 0x10FFFE)
_TAG = re.compile(r"<[^<>\s]{2,40}>")
_THOUGHT, _END_OF_THOUGHT = "<think>", "\n</think>\n\n"
# In a system message, these overrule SmolLM3's switch. Keyed by the setting that each contradicts.
_CONTRARY_WORDS = {False: "/think", True: "/no_think"}
_FIXED_DAY = datetime.datetime(2026, 1, 1)


def checked_messages(prompt: object, system: str | None) -> list[Message]:
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": valid_text("the prompt", prompt)}]
    if not isinstance(prompt, Sequence) or not prompt:
        raise InputError("the prompt must be text, or a list of messages that isn't empty")
    messages: list[Message] = [] if system is None else [{"role": "system", "content": valid_text("system", system)}]
    for number, message in enumerate(prompt, 1):
        if not isinstance(message, Mapping) or message.keys() != {"role", "content"}:
            raise InputError(f"message {number} must have a role and a content, and nothing else")
        one_of(f"the role of message {number}", message["role"], ROLES)
        messages.append({"role": message["role"], "content": valid_text(f"message {number}", message["content"])})
    return messages


class _Refusal(Exception):
    """The template's own objection to the messages."""


def _refuse(reason: object) -> NoReturn:
    raise _Refusal(reason)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200]


class PromptEncoder:
    def __init__(self, tokenizer: Tokenizer, now: datetime.datetime | None = None) -> None:
        """`now` is what templates are told, in place of the clock's time."""
        self._tokenizer, self._now = tokenizer, now

    @functools.cached_property
    def on_a_fixed_day(self) -> "PromptEncoder":
        """For prompts whose results, and whose cached start, mustn't change with the date that a template writes."""
        return PromptEncoder(self._tokenizer, _FIXED_DAY)

    def raw(self, text: str) -> list[int]:
        """The caller is writing the template by hand here, so special tokens count."""
        return self._with_beginning(self._tokenizer.encode(text, parse_special=True))

    def chat(self, messages: Sequence[Message], thinking: bool | None = False) -> list[int]:
        """`thinking` is None to leave that to the template."""
        used = set("".join(message["content"] for message in messages))
        unused = [*itertools.islice((char for char in map(chr, _PRIVATE_USE) if char not in used), 2)]
        if len(unused) < 2:
            raise InputError("the messages use nearly every character of Unicode's last private-use plane")
        guard, cut = unused
        guarded = [{**message, "content": self._disarmed(message, thinking, guard, cut)} for message in messages]
        parts = self._special_pattern.split(self._render(guarded, thinking))  # text, special token, text, ..., text
        special_tokens = [self._tokenizer.special_tokens[spelling] for spelling in parts[1::2]]
        tokens: list[int] = []
        for index, part in enumerate(parts[::2]):
            text = part.replace(guard, "")
            if index > 0 and self._tokenizer.trims_around(special_tokens[index - 1])[1]:
                text = text.lstrip()
            if index < len(special_tokens) and self._tokenizer.trims_around(special_tokens[index])[0]:
                text = text.rstrip()
            first, *rest = text.split(cut)
            tokens += self._tokenizer.encode(first)
            tokens += [token for piece in rest for token in encode_within_text(self._tokenizer, piece)]
            tokens += special_tokens[index : index + 1]
        return self._with_beginning(tokens)

    def system_prefix(self, messages: Sequence[Message], tokens: list[int], thinking: bool | None = False) -> list[int]:
        """The start of `tokens` that depends on the system message alone, and so holds nothing of the user's."""
        return self.shared_prefix(
            [message for message in messages[:1] if message["role"] == "system"], tokens, thinking
        )

    def shared_prefix(self, opening: Sequence[Message], tokens: list[int], thinking: bool | None = False) -> list[int]:
        """The start of `tokens` that is the same whatever the user says after the `opening` messages."""
        samples = (self.chat([*opening, {"role": "user", "content": text}], thinking) for text in ("a", "1"))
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

    def _disarmed(self, message: Message, thinking: bool | None, guard: str, cut: str) -> str:
        """`guard` hides a word from the template and `chat`. `cut` parts a tag for the tokenizer; the model's stand."""
        text = self._special_pattern.sub(lambda found: guard.join(found[0]), message["content"])
        if thinking is not None and message["role"] == "system":
            text = text.replace(_CONTRARY_WORDS[thinking], _CONTRARY_WORDS[thinking].replace("/", "/" + guard))
        for tag in self._tags if message["role"] != "assistant" else ():
            text = text.replace(tag, tag[0] + cut + tag[1:])
        return text

    @functools.cached_property
    def _template(self) -> SandboxedTemplate:
        return SandboxedTemplate(self._tokenizer.chat_template or "")

    def _render(self, messages: Sequence[Message], thinking: bool | None) -> str:
        if not self._tokenizer.chat_template:
            raise InputError("this model has no chat template; use --raw (raw=True) to have it continue plain text")
        now = self._now or datetime.datetime.now()
        variables: dict[str, Any] = {
            "messages": messages,
            "add_generation_prompt": True,
            "bos_token": self._tokenizer.begin_text,
            "eos_token": self._tokenizer.end_text,
            "raise_exception": _refuse,
            "strftime_now": lambda layout: now.strftime(layout),
        }
        if thinking is not None:
            variables |= {"enable_thinking": thinking, "thinking": thinking}  # Granite has the second
        try:
            text = self._template.render(variables, sum(len(message["content"]) for message in messages))
        except _Refusal as refusal:
            raise InputError(f"the model's chat template refuses these messages: {_one_line(refusal)}") from None
        except Exception as error:  # it is a stranger's program, and can fail in any way
            raise InputError(f"the model's chat template failed: {type(error).__name__}: {_one_line(error)}") from None
        # Some templates have no switch, and always open a thought.
        return text + _END_OF_THOUGHT if thinking is False and text.rstrip().endswith(_THOUGHT) else text
