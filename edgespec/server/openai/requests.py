"""OpenAI's requests, and the options of `Engine.generate` that they mean."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from edgespec.decoding.logprobs import MAX_ALTERNATIVES
from edgespec.server.bodies import Body, Neutral
from edgespec.server.generation import MAX_MESSAGES, MAX_STOP_CHARACTERS, MAX_STOPS

# OpenAI's default for its older route. A raw prompt may never reach an end of text.
COMPLETION_TOKENS = 16
_NO_LIMIT = -1  # llama-server's

# Labels, and advice on storage, caching and speed: OpenAI's, then llama-server's, then those of other servers.
_IGNORED = """
    user safety_identifier metadata store service_tier prompt_cache_key prompt_cache_retention prompt_cache_options
    cache_prompt id_slot n_cache_reuse n_keep n_discard timings_per_token return_progress return_tokens min_keep
    keep_alive cache_salt request_id priority session_id chat_id stream_interval
"""
# Ollama's options for loading a model, which Open WebUI sends in either API.
_LOADING = "num_ctx num_batch num_keep num_thread num_gpu main_gpu use_mmap use_mlock low_vram numa"
# These only tune samplers that have to be off.
_TUNING = """
    mirostat_tau mirostat_eta dynatemp_exponent xtc_threshold dry_base dry_allowed_length dry_penalty_last_n
    dry_sequence_breakers
"""
_OFF: Neutral = {
    **dict.fromkeys(["n", "best_of", "typical_p", "tfs_z"], (1,)),
    **dict.fromkeys(["mirostat", "dynatemp_range", "xtc_probability", "dry_multiplier", "n_probs", "min_tokens"], (0,)),
    "top_n_sigma": (0, -1),
    "ignore_eos": (False,),
    "grammar": ("",),
    "lora": ([],),
}


def _parts(content: list[object]) -> list[str]:
    texts = [part.get("text") if isinstance(part, dict) and part.get("type") == "text" else None for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError('only parts of the type "text", with a text, are supported')
    return list(map(str, texts))


def _lines(content: object) -> object:
    return "\n".join(_parts(content)) if isinstance(content, list) else content


def _run_together(content: object) -> object:
    return "".join(_parts(content)) if isinstance(content, list) else content


def _biases(given: object) -> object:
    """OpenAI's are keyed by ids as text. llama-server also takes a list of pairs."""
    pairs = given.items() if isinstance(given, dict) else given
    try:
        return {int(token): -100.0 if bias is False else bias for token, bias in pairs}  # type: ignore[attr-defined]
    except (TypeError, ValueError):
        raise ValueError("it must map token ids to numbers") from None


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _one_text(prompt: object) -> object:
    if isinstance(prompt, list) and not (len(prompt) == 1 and isinstance(prompt[0], str)):
        raise ValueError("it must be one text; batches and token ids are not supported")
    return prompt[0] if isinstance(prompt, list) else prompt


Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Limit = Annotated[int, Field(ge=_NO_LIMIT)]
Stop = Annotated[str, Field(min_length=1, max_length=MAX_STOP_CHARACTERS)]


class ChatMessage(Body):
    ignores_unknown = True  # clients send a reply back with whatever their library has added to it
    neutral: ClassVar[Neutral] = {"function_call": (), "audio": (), "images": ([],)}

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[str, BeforeValidator(_lines)] = ""
    name: str = ""
    reasoning_content: str = ""
    reasoning: str = ""  # vLLM's name for it, and Ollama's
    tool_calls: list[dict[str, Any]] = Field(default=[])
    tool_call_id: str = ""

    def as_message(self) -> dict[str, Any]:
        message = {"role": self.role.replace("developer", "system"), "content": self.content, "name": self.name}
        if self.role == "assistant" or self.tool_calls:
            return message | {
                "reasoning_content": self.reasoning_content or self.reasoning,
                "tool_calls": self.tool_calls,
            }
        return message | {"tool_call_id": self.tool_call_id} if self.role == "tool" else message


class StreamOptions(Body):
    ignores_unknown = True

    include_usage: bool = False


class NamedSchema(Body):
    name: str = ""
    description: str = ""
    strict: bool = True  # a schema is always enforced
    definition: dict[str, Any] = Field(alias="schema")


class ResponseFormat(Body):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None
    bare: dict[str, Any] | None = Field(default=None, alias="schema")  # llama-server's

    @model_validator(mode="after")
    def _schema_goes_with_its_type(self) -> Self:
        given = [one for one in (self.json_schema, self.bare) if one is not None]
        if len(given) not in {"text": (0,), "json_object": (0, 1), "json_schema": (1,)}[self.type]:
            raise ValueError('the type "json_schema" needs one schema, and "text" takes none')
        return self

    def definition(self) -> dict[str, Any] | None:
        if self.type == "text":
            return None
        return self.json_schema.definition if self.json_schema else self.bare or {"type": "object"}


class PredictedOutput(Body):
    type: Literal["content"]
    content: Annotated[str, BeforeValidator(_run_together)]


class TemplateSwitches(Body):
    enable_thinking: bool | None = None
    thinking: bool | None = None
    reasoning_effort: Effort | None = None


class Reasoning(Body):
    effort: Effort | None = None


class GenerationRequest(Body):
    ignored = (*_IGNORED.split(), *_LOADING.split(), *_TUNING.split())

    model: str | None = None
    stream: bool = False
    stream_options: StreamOptions | None = None
    max_tokens: Limit | None = None
    max_completion_tokens: Limit | None = None
    stop: Annotated[list[Stop], BeforeValidator(_as_list)] = Field(default_factory=list, max_length=MAX_STOPS)
    seed: int | None = None
    temperature: float = Field(0.0, ge=0, le=2)
    top_p: float = Field(1.0, ge=0, le=1)
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    response_format: ResponseFormat = ResponseFormat(type="text")
    prediction: PredictedOutput | None = None
    logit_bias: Annotated[dict[int, float], BeforeValidator(_biases)] = Field(default={})
    # llama-server's.
    n_predict: Limit | None = None
    top_k: int = 0
    min_p: float = 0.0
    repeat_penalty: float = 1.0
    repeat_last_n: int = -1
    json_schema: dict[str, Any] | None = None
    reasoning_format: Literal["auto", "deepseek", "none"] = "auto"
    repetition_penalty: float | None = None  # vLLM's

    @property
    def _limits(self) -> set[int]:
        return {one for one in (self.max_tokens, self.max_completion_tokens, self.n_predict) if one is not None}

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if len(self._limits) > 1:
            raise ValueError("max_tokens, max_completion_tokens and n_predict are one limit, and they differ")
        if self.json_schema is not None and self.response_format.type != "text":
            raise ValueError("json_schema and response_format both give a schema")
        return self

    def options(self) -> dict[str, Any]:
        same = ("stop", "seed", "temperature", "top_p", "top_k", "min_p", "logit_bias")
        penalties = ("presence_penalty", "frequency_penalty", "repeat_last_n")
        return {name: getattr(self, name) for name in same + penalties} | {
            "repeat_penalty": self.repeat_penalty if self.repetition_penalty is None else self.repetition_penalty,
            "max_tokens": max(self._limits - {_NO_LIMIT}, default=None),
            "schema": self.response_format.definition() if self.json_schema is None else self.json_schema,
            "prediction": self.prediction.content if self.prediction else None,
        }


class ChatRequest(GenerationRequest):
    neutral: ClassVar[Neutral] = {
        **_OFF,
        "modalities": (["text"],),
        "verbosity": ("medium",),
        "functions": ([],),
        "function_call": ("none",),
        "parse_tool_calls": (True,),
    }

    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    tools: list[dict[str, Any]] = Field(default=[])
    tool_choice: Any = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Effort | None = None
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MAX_ALTERNATIVES)
    # llama-server's and vLLM's.
    chat_template_kwargs: TemplateSwitches = TemplateSwitches()
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None
    # Ollama's.
    reasoning: Reasoning = Reasoning()
    think: bool | Effort | None = None

    @model_validator(mode="after")
    def _chat_options_agree(self) -> Self:
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs to be true")
        last = self.messages[-1]
        continued = last.role == "assistant" and bool(last.content.strip()) and not last.tool_calls
        if self.continue_final_message is (not continued) or self.add_generation_prompt is continued:
            raise ValueError(
                "a last message of the assistant's is always continued, and no other is, "
                "which continue_final_message or add_generation_prompt contradicts"
            )
        return self

    def given(self) -> list[dict[str, Any]]:
        return [message.as_message() for message in self.messages]

    def _thinking(self) -> bool | str | None:
        switches = self.chat_template_kwargs
        efforts = switches.reasoning_effort, self.reasoning_effort, self.reasoning.effort
        given = switches.enable_thinking, switches.thinking, *efforts, self.think
        switch = next((one for one in given if isinstance(one, bool)), None)
        effort = next((one for one in given if isinstance(one, str)), None)
        if switch is False or effort is None:
            return switch
        return bool(switch) if effort in ("none", "minimal") else "high" if effort in ("xhigh", "max") else effort

    def options(self) -> dict[str, Any]:
        tools = {name: getattr(self, name) for name in ("tools", "tool_choice", "parallel_tool_calls")}
        logprobs = self.top_logprobs if self.logprobs else None
        return super().options() | tools | {"logprobs": logprobs, "thinking": self._thinking()}


class CompletionRequest(GenerationRequest):
    neutral: ClassVar[Neutral] = {**_OFF, "echo": (False,), "suffix": ("",)}

    prompt: Annotated[str, BeforeValidator(_one_text)]
    logprobs: int | None = Field(None, ge=0, le=MAX_ALTERNATIVES)

    def given(self) -> str:
        return self.prompt

    def options(self) -> dict[str, Any]:
        limit = {} if self._limits else {"max_tokens": COMPLETION_TOKENS}
        return super().options() | limit | {"raw": True, "logprobs": self.logprobs}
