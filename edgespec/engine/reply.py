"""A reply, produced as it is read."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from edgespec.decoding.logprobs import Logprob
from edgespec.engine.output import Piece
from edgespec.engine.sequence import FinishReason, Sequence
from edgespec.engine.stats import Stats
from edgespec.power.trace import TracedRound
from edgespec.text.messages import ToolCall


class Reply:
    """Iterate to stream it, or read `text`, `tokens`, `finish_reason` or `stats` to wait for all of it.

    `sequence` and `parts` are for the rest of edgespec, and are no part of the public interface.
    """

    def __init__(self, sequence: Sequence) -> None:
        self.sequence = sequence

    def cancel(self) -> None:
        """Stop after the pass in hand, keeping the text so far. Safe from any thread."""
        self.sequence.cancellation.set()

    def __iter__(self) -> Iterator[Piece]:
        return (part for part in self.parts() if isinstance(part, Piece))

    def parts(self) -> Iterator[Piece | ToolCall]:
        sequence, parts, index = self.sequence, self.sequence.output.parts, 0
        # In this order, or another thread could add the last parts between the two tests.
        while sequence.finish_reason is None or index < len(parts):
            if index == len(parts):
                sequence.step()
                continue
            yield parts[index]
            index += 1

    @property
    def text(self) -> str:
        """With any thought and its tags, but without tool calls."""
        return "".join(self)

    @property
    def thought(self) -> str:
        return "".join(piece for piece in self if piece.kind == "thought")

    @property
    def answer(self) -> str:
        return "".join(piece for piece in self if piece.kind == "answer")

    @property
    def tool_calls(self) -> list[ToolCall]:
        self._wait()
        return list(self.sequence.output.calls)

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the next message of its chat."""
        others = {"reasoning_content": self.thought, "tool_calls": [call.as_json() for call in self.tool_calls]}
        return {"role": "assistant", "content": self.answer} | {key: one for key, one in others.items() if one}

    @property
    def tokens(self) -> list[int]:
        """Without the end-of-text token, but with those that spelled a stop string."""
        self._wait()
        return list(self.sequence.tokens)

    @property
    def logprobs(self) -> list[Logprob]:
        """One for each of `tokens`, if they were asked for."""
        self._wait()
        return list(self.sequence.output.logprobs)

    @property
    def finish_reason(self) -> FinishReason:
        return self._wait()

    @property
    def stats(self) -> Stats:
        self._wait()
        return self.sequence.stats

    @property
    def trace(self) -> list[TracedRound]:
        """Each round after the prompt's, so far. It doesn't wait."""
        return list(self.sequence.trace)

    def as_json(self) -> dict[str, Any]:
        """What `run --json` prints."""
        fields = {"text": self.text, "tokens": self.tokens, "finish_reason": self.finish_reason}
        return fields | {"stats": dataclasses.asdict(self.stats)}

    def _wait(self) -> FinishReason:
        while self.sequence.finish_reason is None:
            self.sequence.step()
        return self.sequence.finish_reason
