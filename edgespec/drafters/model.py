"""A smaller model with the verifier's token ids, as a drafter."""

from collections.abc import Callable, Sequence

from edgespec.backends.base import LoadedBackend, Logits, hold, prefill, reusable_length, shared_length
from edgespec.backends.calibration import pass_seconds
from edgespec.drafters.base import Context, DraftModel, DraftRequest, Guess


class ModelDrafter(DraftModel):
    def __init__(self, backend: LoadedBackend) -> None:
        self.backend, self.source, self.profile = backend, backend.path, backend.profile
        self.widths, self.expands_trees = () if backend.plain_reason else backend.widths, backend.can_branch

    def begin(self, request: DraftRequest) -> None:
        self.backend.reserve(min(request.length, self.backend.context_limit))
        request.restore_prefix(self.backend)

    def lag(self, context: Context) -> int | None:
        fits = len(context) <= self.backend.context_limit
        return len(context) - reusable_length(self.backend, context) if fits else None

    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> list[list[Guess]]:
        """In one pass over the tree below the nodes' last common token, if that fits."""
        if len(contexts) == 1 or not self.expands_trees:
            return super().expand(contexts, request)
        backend, root = self.backend, min(shared_length(contexts[0], other) for other in contexts) - 1
        paths = [tuple(context[root:]) for context in contexts]
        nodes = dict.fromkeys(path[:depth] for path in paths for depth in range(1, len(path) + 1))
        if root < 1 or len(nodes) > min(backend.max_width, backend.context_limit - root):
            return super().expand(contexts, request)
        if not hold(backend, contexts[0][:root], request.cancelled):
            return [[] for _ in contexts]
        rows = {node: row for row, node in enumerate(nodes)}
        logits = backend.verify([node[-1] for node in rows], [rows.get(node[:-1], -1) for node in rows])
        guesses = [request.rank(logits[rows[path]], context) for path, context in zip(paths, contexts, strict=True)]
        backend.keep(range(len(paths[0])))
        return guesses

    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        return prefill(self.backend, context, cancelled)

    def step_seconds(self) -> list[float]:
        return pass_seconds(self.backend)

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
