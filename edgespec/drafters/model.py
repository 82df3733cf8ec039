"""A smaller model with the verifier's token ids, as a drafter."""

from collections.abc import Callable, Sequence

from edgespec.backends.base import LoadedBackend, Logits, hold, prefill, reusable_length, shared_length
from edgespec.backends.calibration import DRAFTER_SECONDS, pass_seconds
from edgespec.drafters.base import Context, DraftModel, DraftRequest, Guess


def _tree_of(contexts: Sequence[Context]) -> tuple[int, dict[tuple[int, ...], int]]:
    """The position of their last common token, and a row for each path from it. The first's rows come first."""
    root = max(0, min(shared_length(contexts[0], other) for other in contexts) - 1)
    paths = (tuple(context[root:end]) for context in contexts for end in range(root + 1, len(context) + 1))
    return root, {path: row for row, path in enumerate(dict.fromkeys(paths))}


class ModelDrafter(DraftModel):
    def __init__(self, backend: LoadedBackend) -> None:
        self.backend, self.source, self.profile = backend, backend.path, backend.profile
        self.widths = () if backend.plain_reason else backend.widths

    def begin(self, request: DraftRequest) -> None:
        self.backend.reserve(min(request.length, self.backend.context_limit))
        request.restore_prefix(self.backend, self.own_tokens(request.prefix))

    def own_tokens(self, prefix: Context) -> list[int]:
        """What its cache starts with, for any context that starts with these tokens of the verifier's."""
        return list(prefix)

    def lag(self, context: Context) -> int | None:
        fits = len(context) <= self.backend.context_limit
        return len(context) - reusable_length(self.backend, context) if fits else None

    def joint_width(self, contexts: Sequence[Context]) -> int | None:
        backend, (root, rows) = self.backend, _tree_of(contexts)
        fits = root > 0 and len(rows) <= min(backend.max_width, backend.context_limit - root)
        return len(rows) if fits and backend.can_branch else None

    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> list[list[Guess]]:
        if len(contexts) == 1 or not self.joint_width(contexts):
            return super().expand(contexts, request)
        backend, (root, rows) = self.backend, _tree_of(contexts)
        paths = [tuple(context[root:]) for context in contexts]
        if not hold(backend, contexts[0][:root], request.cancelled):
            return [[] for _ in contexts]
        logits = backend.verify([node[-1] for node in rows], [rows.get(node[:-1], -1) for node in rows])
        guesses = [request.rank(logits[rows[path]], context) for path, context in zip(paths, contexts, strict=True)]
        backend.keep(range(len(paths[0])))
        return guesses

    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        return prefill(self.backend, context, cancelled)

    def step_seconds(self) -> list[float]:
        return pass_seconds(self.backend, DRAFTER_SECONDS)

    def reset(self) -> None:
        self.backend.rewind(0)

    @property
    def native_seconds(self) -> float:
        return self.backend.native_seconds

    @property
    def threads(self) -> int:
        return self.backend.threads

    def set_threads(self, count: int) -> None:
        self.backend.set_threads(count)

    def close(self) -> None:
        self.backend.close()
