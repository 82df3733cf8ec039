"""A reply in Ollama's shapes, whole or as a stream of lines."""

import datetime
import time
from collections.abc import Iterator, Sequence

from edgespec.decoding.logprobs import Logprob
from edgespec.engine.reply import Reply
from edgespec.server.worker import Event
from edgespec.text.messages import ToolCall


def timestamp(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat().replace("+00:00", "Z")


class Shape:
    """One reply's. The two routes differ only in where they put the text."""

    def __init__(self, model: str, *, is_chat: bool) -> None:
        self._model, self._is_chat, self._began, self._calls = model, is_chat, time.perf_counter(), 0

    def event(
        self, text: str = "", thought: str = "", calls: Sequence[ToolCall] = (), logprobs: Sequence[Logprob] = ()
    ) -> Event:
        extras: Event = {"thinking": thought} if thought else {}
        if calls:
            extras["tool_calls"] = [_call(call, index) for index, call in enumerate(calls, self._calls)]
            self._calls += len(calls)
        body = {"role": "assistant", "content": text, **extras}
        event: Event = {"model": self._model, "created_at": timestamp(time.time())}
        event |= {"message": body} if self._is_chat else {"response": text, **extras}
        return event | {"done": False} | ({"logprobs": list(map(_scored, logprobs))} if logprobs else {})

    def whole(self, reply: Reply, load_seconds: float) -> Iterator[Event]:
        event = self.event(reply.answer, reply.thought, reply.tool_calls, reply.logprobs)
        yield event | self._ending(reply, load_seconds)

    def lines(self, reply: Reply, load_seconds: float) -> Iterator[Event]:
        scores: list[Logprob] = []
        sent = 0
        for part in reply.parts():
            if isinstance(part, ToolCall):
                yield self.event(calls=[part])
                continue
            scores += part.logprobs
            if part.kind != "markup":
                text, thought = ("", part) if part.kind == "thought" else (part, "")
                yield self.event(text, thought, logprobs=scores[sent:])
                sent = len(scores)
        yield self.event(logprobs=reply.logprobs[sent:]) | self._ending(reply, load_seconds)

    def _ending(self, reply: Reply, load_seconds: float) -> Event:
        stats = reply.stats
        seconds = {
            "total_duration": time.perf_counter() - self._began,
            "load_duration": load_seconds,
            "prompt_eval_duration": stats.prompt_seconds,
            "eval_duration": stats.decode_seconds,
        }
        return {
            "done": True,
            "done_reason": "length" if reply.finish_reason == "length" else "stop",
            "prompt_eval_count": stats.prompt_tokens,
            "eval_count": stats.completion_tokens,
        } | {name: max(1, round(1e9 * value)) for name, value in seconds.items()}  # clients divide by them


def _call(call: ToolCall, index: int) -> Event:
    return {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.arguments}}


def _scored(one: Logprob) -> Event:
    scored = {"token": one.spelling, "logprob": one.logprob, "bytes": list(one.piece)}
    return scored | {"top_logprobs": list(map(_scored, one.top))} if one.top else scored
