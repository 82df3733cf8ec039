"""A drafter with another tokenizer, made to read and to guess the verifier's tokens.

Its guesses come out as logits over the verifier's vocabulary, so the sampler's noise, penalties and schemas apply to
them as to any drafter's. Nothing here can change a reply: the verifier checks each guess.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from edgespec.backends.base import LoadedBackend, Logits, prefill, shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.drafters.base import Context
from edgespec.drafters.model import ModelDrafter
from edgespec.drafters.retokenizer import Retokenizer, whole_characters
from edgespec.drafters.token_map import TokenMap

# Of the drafter's tokens at each place: at most this many, and within this many nats of the best.
_CANDIDATES, _RANGE = 32, 7.0
# Of those that may continue a token, the few whose joined text is worth tokenizing.
_CONTINUATIONS = 4
# About two rounds' worth of places.
_REMEMBERED_PLACES = 64
# Enough further steps to finish a character, or an indent that is spelled a space at a time.
_MOST_STEPS_AHEAD = 12
# A step ahead settles too little if the token before it is less likely than this.
_LEAST_CHANCE_AHEAD = 0.4
_MOST_TOKENS_BACK = 8
_DIGIT_GROUP = 3  # the longest in tokenizers that group digits by rule
_REMEMBERED_TEXTS = 20_000

Chances = dict[int, float]  # by token; the drafter's are best first


class BridgedDrafter(ModelDrafter):
    kind = "bridged"

    def __init__(self, backend: LoadedBackend, tokenizer: Tokenizer, token_map: TokenMap) -> None:
        """`tokenizer` is the verifier's."""
        super().__init__(backend)
        self._tokenizer, self._map = tokenizer, token_map
        self._tokens: list[int] = []  # the verifier's
        self._cancelled: Callable[[], bool] = bool
        self._retokenizer = Retokenizer(backend.tokenizer, tokenizer)
        self._special_tokens = {ours: theirs for theirs, ours in self._retokenizer.special_tokens.items()}
        self._places: dict[tuple[int, ...], Chances] = {}
        self._piece = functools.lru_cache(_REMEMBERED_TEXTS)(backend.tokenizer.piece)
        self._starts = functools.lru_cache(_REMEMBERED_TEXTS)(self._verifier_tokens_by_start)
        self._logits = np.full(tokenizer.size, -np.inf, np.float32)
        self._guessed: list[int] = []  # where those are finite

    def own_tokens(self, prefix: Context) -> list[int]:
        self._follow(prefix)
        return self._retokenizer.settled()

    def lag(self, context: Context) -> int | None:
        fits = len(context) <= self.backend.context_limit
        return max(1, len(context) - shared_length(self._tokens, context)) if fits else None

    def joint_width(self, contexts: Sequence[Context]) -> int | None:
        return None

    def _follow(self, context: Context) -> None:
        kept = shared_length(self._tokens, context)
        self._retokenizer.rewind(kept)
        self._retokenizer.extend(context[kept:])
        self._tokens = list(context)

    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        self._follow(context)
        self._cancelled = cancelled
        guesses = self._guesses()
        self._logits[self._guessed] = -np.inf
        self._guessed = [token for token, chance in guesses.items() if chance > 0]
        self._logits[self._guessed] = [math.log(guesses[token]) for token in self._guessed]
        return self._logits

    def reset(self) -> None:
        super().reset()
        self._retokenizer.rewind(0)
        self._tokens, self._places = [], {}

    def _guesses(self) -> Chances:
        context, written = self._retokenizer.tokens()
        return self._guesses_within_a_token(context, written) or self._translated(
            context, self._ranked(context), written
        )

    def _guesses_within_a_token(self, context: list[int], written: bytes) -> Chances:
        """The verifier may be half-way through a token of the drafter's: it has " 2" where that would write " 20"."""
        for start in reversed(range(max(1, len(context) - _MOST_TOKENS_BACK), len(context))):
            written, before = self._piece(context[start]) + written, context[:start]
            # Only a lone space is so often the start of a longer token as to be worth a step.
            if written == b" " or tuple(before) in self._places:
                ranked = self._ranked(before)
                rival = ranked.get(context[start], 0)
                longer = {t: odds for t, odds in ranked.items() if odds > rival and self._piece(t).startswith(written)}
                if guesses := self._translated(before, longer, written):
                    return guesses
            if written.startswith(b" "):
                break
        return {}

    def _translated(self, context: list[int], ranked: Chances, written: bytes) -> Chances:
        """The verifier's token after `written`, in each of the drafter's that starts with it. Their chances add up."""
        guesses: Chances = defaultdict(float)
        is_best = True
        for token, chance in ranked.items():
            text = self._piece(token)
            if text[: len(written)] != written[: len(text)]:
                continue
            goes_on = self._map.goes_on[token] and chance >= _LEAST_CHANCE_AHEAD
            if is_best and text and (goes_on or whole_characters(text)[1]):
                self._look_ahead([*context, token], text, chance, len(written), guesses)
            elif written or (same := self._special_tokens.get(token, self._map.same[token])) < 0:
                self._count(text, len(written), chance, guesses)
            else:
                guesses[int(same)] += chance
            is_best = False
        return guesses

    def _look_ahead(self, context: list[int], text: bytes, chance: float, start: int, guesses: Chances) -> None:
        """Share a token's chance among the verifier's, by what the drafter would write next."""
        for _ in range(_MOST_STEPS_AHEAD):
            ranked = list(self._ranked(context).items())[:_CONTINUATIONS]
            if not ranked or not self._piece(ranked[0][0]):
                break
            for token, share in ranked[1:]:
                self._count(text + self._piece(token), start, chance * share, guesses)
            self._count(text, start, chance * (1 - sum(share for _, share in ranked)), guesses)
            token, share = ranked[0]
            context, text, chance = [*context, token], text + self._piece(token), chance * share
            if not self._may_grow(text, start) or chance < _LEAST_CHANCE_AHEAD:
                break
        self._count(text, start, chance, guesses)

    def _may_grow(self, text: bytes, start: int) -> bool:
        """Whether the verifier's token at `start` reaches the end of the text, and doesn't end a word there."""
        if text.isspace() or (text.isdigit() and len(text) < _DIGIT_GROUP) or whole_characters(text)[1]:
            return True
        return max(self._starts(text), default=0) <= start and not text[-1:].isalpha()

    def _count(self, text: bytes, start: int, chance: float, guesses: Chances) -> None:
        if (guess := self._starts(text).get(start)) is not None:
            guesses[guess] += chance

    def _ranked(self, context: list[int]) -> Chances:
        """Remembered, since a look ahead is often the next guess's own step."""
        key = tuple(context)
        if key not in self._places:
            fits = 0 < len(context) <= self.backend.context_limit
            if (logits := prefill(self.backend, context, self._cancelled) if fits else None) is None:
                return {}
            if len(self._places) == _REMEMBERED_PLACES:
                del self._places[next(iter(self._places))]
            self._places[key] = _likeliest(logits)
        return self._places[key]

    def _verifier_tokens_by_start(self, data: bytes) -> dict[int, int]:
        starts, offset = {}, 0
        for token in encode_within_text(self._tokenizer, data.decode()) if _is_text(data) else ():
            starts[offset] = token
            offset += len(self._tokenizer.piece(token))
        return starts


def _is_text(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data


def _likeliest(logits: Logits) -> Chances:
    if not math.isfinite(top := float(logits[logits.argmax()])):
        return {}
    tokens = (logits >= top - _RANGE).nonzero()[0]
    if len(tokens) > _CANDIDATES:
        tokens = tokens[logits[tokens].argpartition(-_CANDIDATES)[-_CANDIDATES:]]
    ranked = sorted(zip(logits[tokens].tolist(), tokens.tolist(), strict=True), reverse=True)
    weights = {token: math.exp(logit - top) for logit, token in ranked}
    total = sum(weights.values())
    return {token: weight / total for token, weight in weights.items()}
