"""From a reply's tokens to its pieces of text and its tool calls."""

import secrets
import string
from collections.abc import Sequence

from edgespec.backends.tokenizer import Tokenizer
from edgespec.decoding.logprobs import Logprob
from edgespec.decoding.loop import Origin
from edgespec.text.messages import ToolCall
from edgespec.text.reply_parser import Kind, ReplyParser, Span
from edgespec.text.special_tokens import visible
from edgespec.text.stream import TextStream


class Piece(str):
    """Streamed text. `origin` is "drafted", "corrected" or "verifier", after the token that completed it."""

    origin: Origin = "verifier"
    kind: Kind = "answer"
    logprobs: Sequence[Logprob] = ()  # if asked for, of the tokens since the last piece


class Output:
    def __init__(self, tokenizer: Tokenizer, parser: ReplyParser) -> None:
        self._tokenizer, self._parser, self._stream = tokenizer, parser, TextStream(parser.stops)
        self.parts: list[Piece | ToolCall] = []  # a call comes only once it is whole, so it always parses
        self.calls: list[ToolCall] = []
        self.logprobs: list[Logprob] = []
        self._logprobs_streamed, self._repeats = 0, False
        self._state, self._unsent = parser.begin()

    @property
    def stopped(self) -> bool:
        return self._stream.stopped or self._repeats

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, Piece))

    def push(self, token: int, origin: Origin) -> None:
        if self._state.phase == "calls":
            self._stream.stops = ()  # an argument may hold any text
        self._read(self._stream.push(self._tokenizer.piece(token), self._parser.stand_ins.of(token)), origin)

    def finish(self) -> None:
        self._read(self._stream.finish(), "verifier")
        self._add(self._parser.finish(self._state), "verifier")

    def _read(self, text: str, origin: Origin) -> None:
        self._state, spans = self._parser.step(self._state, text)
        self._add([*self._unsent, *spans], origin)
        self._unsent = []
        for name, arguments in self._parser.calls(self._state)[len(self.calls) :]:
            # A model that makes the same call again tends to go on until the context is full.
            if any((name, arguments) == (call.name, call.arguments) for call in self.calls):
                self._repeats = True
                break
            # Nine letters or digits, which is all that Mistral's templates take back.
            key = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))
            self.calls.append(ToolCall(key, name, arguments))
            self.parts.append(self.calls[-1])

    def _add(self, spans: Sequence[Span], origin: Origin) -> None:
        for kind, text in spans:
            if piece := Piece(visible(text)):
                piece.origin, piece.kind = origin, kind
                piece.logprobs = tuple(self.logprobs[self._logprobs_streamed :])
                self._logprobs_streamed = len(self.logprobs)
                self.parts.append(piece)
