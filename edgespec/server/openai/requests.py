"""OpenAI's requests, and the options of `Engine.generate` that they mean."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from edgespec.decoding.logprobs import MAX_ALTERNATIVES
from edgespec.server.bodies import Body

MAX_MESSAGES = 1000
MAX_STOPS = 16
MAX_STOP_CHARACTERS = 256
# OpenAI's default for its older route. A raw prompt may never reach an end of text.
COMPLETION_TOKENS = 16

Neutral = Mapping[str, tuple[object, ...]]


def _joined_parts(content: object) -> object:
    if not isinstance(content, list):
        return content
    for part in content:
        if not isinstance(part, dict) or part.get("type") != "text":
            raise ValueError('only parts of the type "text" are supported')
        if part.keys() != {"type", "text"} or not isinstance(part["text"], str):
            raise ValueError("a part must have a type and a text, and nothing else")
    return "".join(part["text"] for part in content)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _one_text(prompt: object) -> object:
    if isinstance(prompt, list) and not (len(prompt) == 1 and isinstance(prompt[0], str)):
        raise ValueError("it must be one text; batches and token ids are not supported")
    return prompt[0] if isinstance(prompt, list) else prompt


Content = Annotated[str, BeforeValidator(_joined_parts)]
Stop = Annotated[str, Field(min_length=1, max_length=MAX_STOP_CHARACTERS)]


class ChatMessage(Body):
    # The SDK's own reply, sent back as the next request's history, has these.
    neutral: ClassVar[Neutral] = {"tool_calls": ([],), "annotations": ([],)}

    role: Literal["system", "developer", "user", "assistant"]
    content: Content
    parsed: Any = None  # the SDK's reading of `content`


class StreamOptions(Body):
    neutral: ClassVar[Neutral] = {"include_obfuscation": (False,)}

    include_usage: bool = False


class NamedSchema(Body):
    name: str = ""
    description: str = ""
    strict: bool = True  # a schema is always enforced
    definition: dict[str, Any] = Field(alias="schema")


class ResponseFormat(Body):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _schema_goes_with_its_type(self) -> Self:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError('the type "json_schema" needs a json_schema, and no other type takes one')
        return self

    def definition(self) -> dict[str, Any] | None:
        if self.json_schema:
            return self.json_schema.definition
        return {"type": "object"} if self.type == "json_object" else None


class PredictedOutput(Body):
    type: Literal["content"]
    content: Content


class TemplateSwitches(Body):
    enable_thinking: bool | None = None


class GenerationRequest(Body):
    model: str | None = None
    stream: bool = False
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: Annotated[list[Stop], BeforeValidator(_as_list)] = Field(default_factory=list, max_length=MAX_STOPS)
    seed: int | None = None
    temperature: float = Field(0.0, ge=0, le=2)
    top_p: float = Field(1.0, ge=0, le=1)
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    response_format: ResponseFormat = ResponseFormat(type="text")
    prediction: PredictedOutput | None = None
    user: str = ""  # a label for the caller's own use, which asks for nothing
    # llama-server's.
    top_k: int = 0
    min_p: float = 0.0
    repeat_penalty: float = 1.0

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if len({self.max_tokens, self.max_completion_tokens} - {None}) > 1:
            raise ValueError("max_tokens and max_completion_tokens are one limit, and they differ")
        if self.stream_options and not self.stream:
            raise ValueError("stream_options needs stream to be true")
        return self

    def options(self) -> dict[str, Any]:
        same = ("stop", "seed", "temperature", "top_p", "top_k", "min_p")
        penalties = ("presence_penalty", "frequency_penalty", "repeat_penalty")
        return {name: getattr(self, name) for name in same + penalties} | {
            "max_tokens": self.max_tokens or self.max_completion_tokens,
            "schema": self.response_format.definition(),
            "prediction": self.prediction.content if self.prediction else None,
        }


class ChatRequest(GenerationRequest):
    neutral: ClassVar[Neutral] = {
        "n": (1,),
        "logit_bias": ({},),
        "tools": ([],),
        "tool_choice": ("none",),
        "modalities": (["text"],),
        "store": (False,),
        "metadata": ({},),
        "service_tier": ("auto", "default"),
    }

    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MAX_ALTERNATIVES)
    chat_template_kwargs: TemplateSwitches = TemplateSwitches()  # llama-server's

    @model_validator(mode="after")
    def _alternatives_need_logprobs(self) -> Self:
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs to be true")
        return self

    def chat(self) -> list[dict[str, str]]:
        return [{"role": one.role.replace("developer", "system"), "content": one.content} for one in self.messages]

    def options(self) -> dict[str, Any]:
        return super().options() | {"raw": False, "logprobs": self.top_logprobs if self.logprobs else None}


class CompletionRequest(GenerationRequest):
    neutral: ClassVar[Neutral] = {"n": (1,), "best_of": (1,), "logit_bias": ({},), "echo": (False,), "suffix": ("",)}

    prompt: Annotated[str, BeforeValidator(_one_text)]
    logprobs: int | None = Field(None, ge=0, le=MAX_ALTERNATIVES)

    def options(self) -> dict[str, Any]:
        options = super().options()
        limit = options["max_tokens"] or COMPLETION_TOKENS
        return options | {"raw": True, "logprobs": self.logprobs, "max_tokens": limit}
