"""A drafter with another tokenizer, made to read and to guess the verifier's tokens by way of their text.

Its guesses come out as logits over the verifier's vocabulary, so the sampler's noise, penalties and schemas apply to
them as to any drafter's. Nothing here can change a reply: the verifier checks each guess.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from edgespec.backends.base import LoadedBackend, Logits, prefill, shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.drafters.base import Context, DraftRequest
from edgespec.drafters.model import ModelDrafter
from edgespec.drafters.retokenizer import Retokenizer, whole_characters

# Of the drafter's tokens at each place. The rest are too unlikely to be worth translating.
_CANDIDATES = 32
# About two rounds' worth of places.
_REMEMBERED_PLACES = 64
# Enough further steps to finish a character, or an indent that is spelled a space at a time.
_MOST_STEPS_AHEAD = 12
_MOST_TOKENS_BACK = 8
_DIGIT_GROUP = 3  # the longest in tokenizers that group digits by rule
_REMEMBERED_TEXTS = 20_000

Ranked = dict[int, float]  # logits by the drafter's token, best first


class BridgedDrafter(ModelDrafter):
    kind = "bridged"

    def __init__(self, backend: LoadedBackend, tokenizer: Tokenizer) -> None:
        """`tokenizer` is the verifier's."""
        super().__init__(backend)
        self._tokenizer = tokenizer
        self._tokens: list[int] = []  # the verifier's
        self._cancelled: Callable[[], bool] = bool
        self._retokenizer = Retokenizer(backend.tokenizer, tokenizer)
        self._special_tokens = {ours: theirs for theirs, ours in self._retokenizer.special_tokens.items()}
        self._places: dict[tuple[int, ...], Ranked] = {}
        self._piece = functools.lru_cache(_REMEMBERED_TEXTS)(backend.tokenizer.piece)
        self._starts = functools.lru_cache(_REMEMBERED_TEXTS)(self._verifier_tokens_by_start)
        own_digits = encode_within_text(backend.tokenizer, "10")
        self._groups_digits = len(encode_within_text(tokenizer, "10")) < len(own_digits)

    def begin(self, request: DraftRequest) -> None:
        """Stored prefixes are known by the verifier's tokens, which aren't those in this cache."""
        self.backend.reserve(min(request.length, self.backend.context_limit))

    def lag(self, context: Context) -> int | None:
        fits = len(context) <= self.backend.context_limit
        return max(1, len(context) - shared_length(self._tokens, context)) if fits else None

    def joint_width(self, contexts: Sequence[Context]) -> int | None:
        return None

    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        kept = shared_length(self._tokens, context)
        self._retokenizer.rewind(kept)
        self._retokenizer.extend(context[kept:])
        self._tokens, self._cancelled = list(context), cancelled
        logits = np.full(self._tokenizer.size, -np.inf, np.float32)
        for token, logit in self._guesses().items():
            logits[token] = logit
        return logits

    def reset(self) -> None:
        super().reset()
        self._retokenizer.rewind(0)
        self._tokens, self._places = [], {}

    def _guesses(self) -> dict[int, float]:
        context, written = self._retokenizer.tokens()
        if within := self._guesses_within_a_token(context, written):
            return within
        ranked = self._ranked(context)
        marked = {
            self._special_tokens[token]: logit for token, logit in ranked.items() if token in self._special_tokens
        }
        return marked | self._translated(context, ranked, written)

    def _guesses_within_a_token(self, context: list[int], written: bytes) -> dict[int, float]:
        """The verifier may be half-way through a token of the drafter's: it has " 2" where that would write " 20"."""
        for start in reversed(range(max(1, len(context) - _MOST_TOKENS_BACK), len(context))):
            written, before = self._piece(context[start]) + written, context[:start]
            # Only a lone space is so often the start of a longer token as to be worth a step.
            if written == b" " or tuple(before) in self._places:
                ranked = self._ranked(before)
                rival = ranked.get(context[start], -math.inf)
                longer = {
                    t: logit for t, logit in ranked.items() if logit > rival and self._piece(t).startswith(written)
                }
                if guesses := self._translated(before, longer, written):
                    return guesses
            if written.startswith(b" "):
                break
        return {}

    def _translated(self, context: list[int], ranked: Ranked, written: bytes) -> dict[int, float]:
        """The verifier's token after `written`, in each of the drafter's that starts with it. Their chances add up."""
        guesses: dict[int, float] = {}
        is_best = True
        for token, logit in ranked.items():
            text = self._piece(token)
            if is_best and text and text[: len(written)] == written[: len(text)]:
                text, is_best = self._finished([*context, token], text), False
            if text.startswith(written) and (guess := self._starts(text).get(len(written))) is not None:
                guesses[guess] = float(np.logaddexp(guesses[guess], logit)) if guess in guesses else logit
        return guesses

    def _finished(self, context: list[int], text: bytes) -> bytes:
        """Add what the drafter would write next, while the verifier's token may well be longer than `text`."""
        for _ in range(_MOST_STEPS_AHEAD):
            is_number = self._groups_digits and text.strip().isdigit() and len(text.strip()) < _DIGIT_GROUP
            if not (is_number or text.isspace() or whole_characters(text)[1]):
                break
            following = next(iter(self._ranked(context)), None)
            if following is None or not self._piece(following):
                break
            context, text = [*context, following], text + self._piece(following)
        return text

    def _ranked(self, context: list[int]) -> Ranked:
        """Remembered, since a look ahead is often the next guess's own step."""
        key = tuple(context)
        if key not in self._places:
            fits = 0 < len(context) <= self.backend.context_limit
            if (logits := prefill(self.backend, context, self._cancelled) if fits else None) is None:
                return {}
            count = min(_CANDIDATES, len(logits))
            best = logits.argpartition(-count)[-count:]
            if len(self._places) == _REMEMBERED_PLACES:
                del self._places[next(iter(self._places))]
            scored = sorted(zip(logits[best].tolist(), best.tolist(), strict=True), reverse=True)
            self._places[key] = {token: logit for logit, token in scored if math.isfinite(logit)}
        return self._places[key]

    def _verifier_tokens_by_start(self, data: bytes) -> dict[int, int]:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return {}
        starts, offset = {}, 0
        for token in encode_within_text(self._tokenizer, text):
            starts[offset] = token
            offset += len(self._tokenizer.piece(token))
        return starts
