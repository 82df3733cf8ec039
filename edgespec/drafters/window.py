"""Showing a drafter only the start and the end of a long prompt, so that it catches up sooner."""

from collections.abc import Sequence

from edgespec.backends.base import Logits
from edgespec.drafters.base import Context, Drafter, DraftRequest, Guess

# It sees at least this much of the prompt's end. Draft memory still sees everything.
RECENT_TOKENS = 384
# Models attend to their first tokens whatever those are, and go astray without them.
_FIRST_TOKENS = 8
# The cut moves in these steps, so that it often stays put from one turn of a chat to the next.
_STEP = 128


def windowed(drafter: Drafter[Guess], prompt: Context, prefix: Context) -> Drafter[Guess]:
    """`prefix` is the prompt's start that may be stored, and costs little to keep unless it is very long."""
    kept = len(prefix) if _FIRST_TOKENS < len(prefix) <= RECENT_TOKENS else _FIRST_TOKENS
    dropped = (len(prompt) - kept - RECENT_TOKENS) // _STEP * _STEP
    # A head has the verifier's states, and needs no catching up.
    return _Windowed(drafter, prompt[: kept + dropped], kept) if dropped > 0 and not drafter.serial_share else drafter


class _Windowed(Drafter[Guess]):
    def __init__(self, drafter: Drafter[Guess], start: Context, kept: int) -> None:
        """Of the tokens in `start`, which every context begins with, only the first `kept` are shown."""
        self._drafter, self._start, self._kept = drafter, list(start), list(start[:kept])

    def _cut(self, context: Context) -> list[int]:
        return [*self._kept, *context[len(self._start) :]]

    def begin(self, request: DraftRequest) -> None:
        length = request.length - len(self._start) + len(self._kept)
        self._drafter.begin(request._replace(length=length, prefix=request.prefix[: len(self._kept)]))

    def lag(self, context: Context) -> int | None:
        return self._drafter.lag(self._cut(context))

    def joint_width(self, contexts: Sequence[Context]) -> int | None:
        return self._drafter.joint_width([*map(self._cut, contexts)])

    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> Sequence[Sequence[Guess]]:
        def rank(logits: Logits, shown: Context) -> list[Guess]:  # noise, penalties and schemas go by position
            return request.rank(logits, [*self._start, *shown[len(self._kept) :]])

        return self._drafter.expand([*map(self._cut, contexts)], request._replace(rank=rank))
