"""A reply in OpenAI's shapes, whole or as a stream of chunks, with llama-server's timings."""

import abc
import codecs
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from edgespec.decoding.logprobs import Logprob
from edgespec.engine.output import Piece
from edgespec.engine.reply import Reply
from edgespec.engine.stats import Stats
from edgespec.server.worker import Event
from edgespec.text.messages import ToolCall


class Shape(abc.ABC):
    """One reply's. The two routes differ only in their names, and in how a choice holds text and scores."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    opening: ClassVar[Event | None] = None  # a stream's first choice, before any text
    no_text: ClassVar[Event]

    def __init__(self, model: str, with_logprobs: bool, keeps_thought: bool) -> None:
        """With `keeps_thought`, a thought stays in the text, with its tags."""
        self._head = {"id": f"{self.id_prefix}-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._with_logprobs, self._keeps_thought = with_logprobs, keeps_thought

    @abc.abstractmethod
    def _whole(self, reply: Reply) -> Event: ...

    @abc.abstractmethod
    def _deltas(self, part: Piece | ToolCall) -> list[Event]: ...

    @abc.abstractmethod
    def _scores(self, logprobs: Sequence[Logprob]) -> Event: ...

    def _choice(self, text: Event, logprobs: Sequence[Logprob] | None, reason: str | None = None) -> Event:
        scores = self._scores(logprobs) if self._with_logprobs and logprobs is not None else None
        return {"index": 0, **text, "logprobs": scores, "finish_reason": reason}

    def whole(self, reply: Reply) -> Iterator[Event]:
        choice = self._choice(self._whole(reply), reply.logprobs, reply.finish_reason)
        counts = {"usage": usage(reply.stats), "timings": timings(reply.stats)}
        yield {**self._head, "object": self.whole_object, "choices": [choice], **counts}

    def chunks(self, reply: Reply, with_usage: bool) -> Iterator[Event]:
        head: Event = {**self._head, "object": self.chunk_object} | ({"usage": None} if with_usage else {})
        if self.opening:
            yield {**head, "choices": [self._choice(self.opening, None)]}
        scores: list[Logprob] = []
        sent = 0
        for part in reply.parts():
            scores += part.logprobs if isinstance(part, Piece) else ()
            for delta in self._deltas(part):
                yield {**head, "choices": [self._choice(delta, scores[sent:])]}
                sent = len(scores)
        last = self._choice(self.no_text, reply.logprobs[sent:] or None, reply.finish_reason)
        yield {**head, "choices": [last], "timings": timings(reply.stats)}
        if with_usage:
            yield {**head, "choices": [], "usage": usage(reply.stats), "timings": timings(reply.stats)}


class ChatShape(Shape):
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"
    opening: ClassVar[Event] = {"delta": {"role": "assistant", "content": ""}}
    no_text: ClassVar[Event] = {"delta": {}}
    _calls = 0

    def _whole(self, reply: Reply) -> Event:
        message = reply.message | {"refusal": None}
        if self._keeps_thought:
            message.pop("reasoning_content", None)
            message["content"] = reply.text
        return {"message": message | {"content": None} if reply.tool_calls and not message["content"] else message}

    def _deltas(self, part: Piece | ToolCall) -> list[Event]:
        if isinstance(part, Piece):
            keys = {"answer": "content", "thought": "reasoning_content"}
            key = "content" if self._keeps_thought else keys.get(part.kind)
            return [{"delta": {key: part}}] if key else []
        call, index = part.as_json(), {"index": self._calls}
        self._calls += 1
        named = call | {"function": {"name": part.name, "arguments": ""}}
        filled = {"function": {"arguments": call["function"]["arguments"]}}
        return [{"delta": {"tool_calls": [index | delta]}} for delta in (named, filled)]

    def _scores(self, logprobs: Sequence[Logprob]) -> Event:
        def scored(one: Logprob) -> Event:
            return {"token": one.spelling, "bytes": list(one.piece), "logprob": one.logprob}

        content = [scored(one) | {"top_logprobs": list(map(scored, one.top))} for one in logprobs]
        return {"content": content, "refusal": None}


class CompletionShape(Shape):
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"
    no_text: ClassVar[Event] = {"text": ""}

    def __init__(self, model: str, with_logprobs: bool, keeps_thought: bool) -> None:
        super().__init__(model, with_logprobs, keeps_thought)
        self._decoder, self._offset = codecs.getincrementaldecoder("utf-8")(errors="replace"), 0

    def _whole(self, reply: Reply) -> Event:
        return {"text": reply.text}

    def _deltas(self, part: Piece | ToolCall) -> list[Event]:
        return [{"text": part}]

    def _scores(self, logprobs: Sequence[Logprob]) -> Event:
        offsets = []
        for one in logprobs:
            offsets.append(self._offset)
            self._offset += len(self._decoder.decode(one.piece))
        return {
            "tokens": [one.spelling for one in logprobs],
            "token_logprobs": [one.logprob for one in logprobs],
            "top_logprobs": [{other.spelling: other.logprob for other in (*one.top, one)} for one in logprobs],
            "text_offset": offsets,
        }


def usage(stats: Stats) -> dict[str, Any]:
    return {
        "prompt_tokens": stats.prompt_tokens,
        "completion_tokens": stats.completion_tokens,
        "total_tokens": stats.prompt_tokens + stats.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": stats.cached_tokens},
        "completion_tokens_details": {
            "accepted_prediction_tokens": stats.prediction_accepted,
            "rejected_prediction_tokens": stats.prediction_rejected,
        },
    }


def timings(stats: Stats) -> dict[str, float]:
    computed = stats.prompt_tokens - stats.cached_tokens
    return {
        "cache_n": stats.cached_tokens,
        "prompt_n": computed,
        **_rates("prompt", computed, stats.prompt_seconds),
        "predicted_n": stats.completion_tokens,
        **_rates("predicted", stats.completion_tokens - 1, stats.decode_seconds),  # the prompt's pass gave the first
        "draft_n": stats.drafted,
        "draft_n_accepted": stats.accepted,
    }


def _rates(name: str, tokens: int, seconds: float) -> dict[str, float]:
    timed = tokens > 0 and seconds > 0
    return {
        f"{name}_ms": 1000 * seconds,
        f"{name}_per_token_ms": 1000 * seconds / tokens if timed else 0.0,
        f"{name}_per_second": tokens / seconds if timed else 0.0,
    }
