"""The decoding loop. Plain decoding is the same loop with an empty draft."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from edgespec.backends.base import Backend, hold, prefill
from edgespec.decoding.draft import Draft, Node, Source
from edgespec.decoding.logprobs import Scores, score
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.sampler import Sampler

# A guess that the verifier accepted; its own token in place of the guesses; its own where there were none.
Origin = Literal["drafted", "corrected", "verifier"]


class Round(NamedTuple):
    tokens: list[int]  # accepted guesses, then one token of the verifier's own
    drafted: int
    corrected: bool
    source: Source = "none"
    steps: int = 0  # of the drafter
    draft_seconds: float = 0.0
    verify_seconds: float = 0.0
    scores: Sequence[Scores] = ()  # for each token, if log-probabilities were asked for

    def origin(self, index: int) -> Origin:
        return "drafted" if index < len(self.tokens) - 1 else "corrected" if self.corrected else "verifier"


def decode(
    verifier: Backend,
    sampler: Sampler,
    proposer: Proposer | None,
    context: list[int],
    max_tokens: int,
    cancelled: Callable[[], bool],
    logprobs: int | None = None,
) -> Iterator[Round]:
    """Extend `context` in place by up to `max_tokens`. The first round is the prompt's pass.

    With `logprobs`, each token is scored, and so are that many alternatives.
    """
    end = len(context) + max_tokens
    logits = prefill(verifier, context, cancelled)
    if logits is None:
        return
    context.append(sampler.pick(logits, context))
    scores = [] if logprobs is None else [score(logits, context[-1], logprobs)]
    yield Round(context[-1:], drafted=0, corrected=False, scores=scores)

    while len(context) < end and not cancelled():
        # The cache holds all but the last token, unless another reply has used the verifier meanwhile.
        if not hold(verifier, context[:-1], cancelled):
            return
        began, start = time.perf_counter(), len(context)
        if proposer:
            draft = proposer.propose(context, max_depth=end - start - 1, max_rows=verifier.context_limit - start)
        else:
            draft = Draft([Node(context[-1])])
        drafted = time.perf_counter()
        logits = verifier.verify(draft.tokens, draft.parents)  # [width, vocabulary]
        draft_seconds, verify_seconds = drafted - began, time.perf_counter() - drafted

        # Follow the verifier's own picks down the draft for as long as it has guessed them.
        path, scores = [], []
        row: int | None = 0
        while row is not None:
            path.append(row)
            context.append(sampler.pick(logits[row], context))
            if logprobs is not None:
                scores.append(score(logits[row], context[-1], logprobs))
            row = draft.child_row(row, context[-1])
        picked_at = time.perf_counter()
        verifier.keep(path)
        verify_seconds += time.perf_counter() - picked_at  # a recurrent state is dear to rewind
        corrected = path[-1] in draft.parents

        if proposer:
            for row, picked in zip(path, context[start:], strict=True):
                proposer.learn(draft.nodes[row], picked)
            proposer.corrections += corrected
            proposer.scheduler.observe_round(draft.width, verify_seconds, draft_seconds, len(path))
        seconds = draft_seconds, verify_seconds
        yield Round(context[start:], draft.width - 1, corrected, draft.source, draft.steps, *seconds, scores)
