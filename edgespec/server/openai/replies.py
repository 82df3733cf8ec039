"""A reply in OpenAI's shapes, whole or as a stream of chunks, with llama-server's timings."""

import abc
import codecs
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from edgespec.decoding.logprobs import Logprob
from edgespec.engine.reply import Reply
from edgespec.engine.stats import Stats
from edgespec.server.worker import Event


class Shape(abc.ABC):
    """One reply's. The two routes differ only in their names, and in how a choice holds text and scores."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    opening: ClassVar[Event | None] = None  # a stream's first choice, before any text

    def __init__(self, model: str, with_logprobs: bool) -> None:
        self._head = {"id": f"{self.id_prefix}-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._with_logprobs = with_logprobs

    @abc.abstractmethod
    def _text(self, text: str, *, whole: bool = False) -> Event: ...

    @abc.abstractmethod
    def _scores(self, logprobs: Sequence[Logprob]) -> Event: ...

    def _choice(self, text: Event, logprobs: Sequence[Logprob] | None, reason: str | None = None) -> Event:
        scores = self._scores(logprobs) if self._with_logprobs and logprobs is not None else None
        return {"index": 0, **text, "logprobs": scores, "finish_reason": reason}

    def whole(self, reply: Reply) -> Iterator[Event]:
        choice = self._choice(self._text(reply.text, whole=True), reply.logprobs, reply.finish_reason)
        counts = {"usage": usage(reply.stats), "timings": timings(reply.stats)}
        yield {**self._head, "object": self.whole_object, "choices": [choice], **counts}

    def chunks(self, reply: Reply, with_usage: bool) -> Iterator[Event]:
        head: Event = {**self._head, "object": self.chunk_object} | ({"usage": None} if with_usage else {})
        if self.opening:
            yield {**head, "choices": [self._choice(self.opening, None)]}
        scored = 0
        for piece in reply:
            scored += len(piece.logprobs)
            yield {**head, "choices": [self._choice(self._text(piece), piece.logprobs)]}
        last = self._choice(self._text(""), reply.logprobs[scored:] or None, reply.finish_reason)
        yield {**head, "choices": [last], "timings": timings(reply.stats)}
        if with_usage:
            yield {**head, "choices": [], "usage": usage(reply.stats), "timings": timings(reply.stats)}


class ChatShape(Shape):
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"
    opening: ClassVar[Event] = {"delta": {"role": "assistant", "content": ""}}

    def _text(self, text: str, *, whole: bool = False) -> Event:
        if whole:
            return {"message": {"role": "assistant", "content": text, "refusal": None}}
        return {"delta": {"content": text} if text else {}}

    def _scores(self, logprobs: Sequence[Logprob]) -> Event:
        def scored(one: Logprob) -> Event:
            return {"token": _spelling(one), "bytes": list(one.piece), "logprob": one.logprob}

        content = [scored(one) | {"top_logprobs": list(map(scored, one.top))} for one in logprobs]
        return {"content": content, "refusal": None}


class CompletionShape(Shape):
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(self, model: str, with_logprobs: bool) -> None:
        super().__init__(model, with_logprobs)
        self._decoder, self._offset = codecs.getincrementaldecoder("utf-8")(errors="replace"), 0

    def _text(self, text: str, *, whole: bool = False) -> Event:
        return {"text": text}

    def _scores(self, logprobs: Sequence[Logprob]) -> Event:
        offsets = []
        for one in logprobs:
            offsets.append(self._offset)
            self._offset += len(self._decoder.decode(one.piece))
        return {
            "tokens": list(map(_spelling, logprobs)),
            "token_logprobs": [one.logprob for one in logprobs],
            "top_logprobs": [{_spelling(other): other.logprob for other in (*one.top, one)} for one in logprobs],
            "text_offset": offsets,
        }


def _spelling(one: Logprob) -> str:
    """A special token adds no text, so it goes by its id."""
    return one.piece.decode(errors="backslashreplace") or f"<|token {one.token}|>"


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
