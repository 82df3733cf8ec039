"""Ollama's requests, and the options of `Engine.generate` that they mean.

As in Ollama, a key that is unknown is passed over. One that Ollama would act on, and we can't, is refused.
"""

import math
import re
from typing import Annotated, Any, ClassVar, Literal

import pydantic
from pydantic import AliasChoices, BeforeValidator, Field

from edgespec.decoding.logprobs import MAX_ALTERNATIVES
from edgespec.server.bodies import Body, Neutral
from edgespec.server.generation import MAX_MESSAGES, MAX_STOP_CHARACTERS, MAX_STOPS

_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNIT_SECONDS)})")


def _seconds(duration: object) -> object:
    """From Go's way of writing a duration, such as 1h30m."""
    if not isinstance(duration, str):
        return duration
    if re.fullmatch(r"-?\d+", duration):
        return float(duration)
    if len(duration) > 100 or not re.fullmatch(f"[-+]?(?:{_AMOUNT.pattern})+", duration):
        raise ValueError("it must be a number of seconds, or a duration such as 5m")
    seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _AMOUNT.findall(duration))
    return -seconds if duration.startswith("-") else seconds


class OllamaBody(Body):
    ignores_unknown = True


class Options(OllamaBody):
    model_config = pydantic.ConfigDict(strict=False)  # JavaScript clients may write 40 as 40.0
    neutral: ClassVar[Neutral] = {"mirostat": (0,), "typical_p": (1,), "tfs_z": (1,)}

    num_predict: int = -1
    stop: list[Annotated[str, Field(max_length=MAX_STOP_CHARACTERS)]] = Field(default=[], max_length=MAX_STOPS)
    seed: int = -1
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repeat_last_n: int = -1
    repeat_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0


class ShowRequest(OllamaBody):
    model: str = Field(validation_alias=AliasChoices("model", "name"))
    name: str = ""


class GenerationRequest(OllamaBody):
    model: str | None = None
    system: str = ""
    stream: bool = True
    format: Literal["", "json"] | dict[str, Any] = ""
    options: Options = Options()
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    keep_alive: Annotated[float, BeforeValidator(_seconds)] = -1
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MAX_ALTERNATIVES)

    @property
    def seconds_kept(self) -> float:
        return math.inf if self.keep_alive < 0 else self.keep_alive

    def generate_options(self) -> dict[str, Any]:
        options = self.options.model_dump()
        limit = options.pop("num_predict")
        return options | {
            "max_tokens": limit if limit > 0 else None,
            "stop": [text for text in self.options.stop if text],
            "system": self.system or None,
            "schema": {"type": "object"} if self.format == "json" else self.format or None,
            "thinking": "high" if self.think == "max" else self.think,
            "logprobs": self.top_logprobs if self.logprobs else None,
        }


class ChatMessage(OllamaBody):
    neutral: ClassVar[Neutral] = {"images": ([],)}

    role: Annotated[Literal["system", "user", "assistant", "tool"], BeforeValidator(lambda role: str(role).lower())]
    content: str = ""
    thinking: str = ""
    tool_calls: list[dict[str, Any]] = Field(default=[])
    tool_name: str = ""
    tool_call_id: str = ""

    def as_message(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.role == "tool":
            message |= {"name": self.tool_name, "tool_call_id": self.tool_call_id}
        if self.role == "assistant" or self.tool_calls:
            message |= {"reasoning_content": self.thinking, "tool_calls": self.tool_calls}
        return message


class ChatRequest(GenerationRequest):
    messages: list[ChatMessage] = Field(default=[], max_length=MAX_MESSAGES)
    tools: list[dict[str, Any]] = Field(default=[])

    def given(self) -> list[dict[str, Any]]:
        return [message.as_message() for message in self.messages]

    def generate_options(self) -> dict[str, Any]:
        return super().generate_options() | {"tools": self.tools}


class GenerateRequest(GenerationRequest):
    neutral: ClassVar[Neutral] = {"suffix": ("",), "template": ("",), "context": ([],), "images": ([],)}

    prompt: str = ""
    raw: bool = False

    def given(self) -> str:
        return self.prompt

    def generate_options(self) -> dict[str, Any]:
        options = super().generate_options() | {"raw": self.raw}
        return options | {"thinking": None} if self.raw and not self.think else options
