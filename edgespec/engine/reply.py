"""A reply, produced as it is read."""

from collections.abc import Iterator

from edgespec.decoding.logprobs import Logprob
from edgespec.engine.sequence import FinishReason, Piece, Sequence
from edgespec.engine.stats import Stats
from edgespec.power.trace import TracedRound


class Reply:
    """Iterate to stream it, or read `text`, `tokens`, `finish_reason` or `stats` to wait for all of it.

    `sequence` is for the rest of edgespec, and is no part of the public interface.
    """

    def __init__(self, sequence: Sequence) -> None:
        self.sequence = sequence

    def cancel(self) -> None:
        """Stop after the pass in hand, keeping the text so far. Safe from any thread."""
        self.sequence.cancellation.set()

    def __iter__(self) -> Iterator[Piece]:
        sequence, index = self.sequence, 0
        # In this order, or another thread could add the last pieces between the two tests.
        while sequence.finish_reason is None or index < len(sequence.pieces):
            if index == len(sequence.pieces):
                sequence.step()
                continue
            yield sequence.pieces[index]
            index += 1

    @property
    def text(self) -> str:
        return "".join(self)

    @property
    def tokens(self) -> list[int]:
        """Without the end-of-text token, but with those that spelled a stop string."""
        self._wait()
        return list(self.sequence.tokens)

    @property
    def logprobs(self) -> list[Logprob]:
        """One for each of `tokens`, if they were asked for."""
        self._wait()
        return list(self.sequence.logprobs)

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

    def _wait(self) -> FinishReason:
        while self.sequence.finish_reason is None:
            self.sequence.step()
        return self.sequence.finish_reason
