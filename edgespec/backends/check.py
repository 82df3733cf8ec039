"""Checking, on a real model, that our kernels are doing their job inside its back end."""

import numpy as np

from edgespec.backends.base import LoadedBackend, Logits
from edgespec.kernels.library import KernelsUnavailable

# The two round their inputs to int8 differently. A misread tensor would leave next to no correlation.
_LEAST_CORRELATION = 0.9
_SAMPLE = "A scout counted the leaves of twenty vines."
_RUN = 5


def sample_tokens(backend: LoadedBackend) -> list[int]:
    tokens = backend.tokenizer.encode(_SAMPLE) + [0] * _RUN
    return tokens[:_RUN]


def sample_logits(backend: LoadedBackend) -> Logits:
    tokens = sample_tokens(backend)
    logits = backend.verify(tokens, range(-1, len(tokens) - 1)).copy()
    backend.rewind(0)
    return logits


def disagreement(logits: Logits, wanted: Logits) -> str:
    """Empty if the two differ by no more than rounding would explain."""
    if not (np.isfinite(wanted).all() and wanted.std() > 0):
        return ""
    # The median row: a text's first token has huge activations, and rounding alone can upset its logits.
    with np.errstate(all="ignore"):
        correlation = np.median([np.corrcoef(row, other)[0, 1] for row, other in zip(logits, wanted, strict=True)])
    return "" if correlation > _LEAST_CORRELATION else f"correlation {correlation:.2f}"


def check_hook(backend: LoadedBackend, stock_logits: Logits, *, may_branch: bool) -> bool:
    """Raise unless the logits are close to stock's. Return whether a branching pass gives plain decoding's bits."""
    tokens, wide = sample_tokens(backend), sample_logits(backend)
    if difference := disagreement(wide, stock_logits):
        raise KernelsUnavailable(f"their logits differ from the stock kernels' ({difference})")
    if backend.inexact_reason:
        return False

    narrow = [backend.feed([token]).copy() for token in tokens[:2]]
    backend.rewind(0)
    if not np.array_equal(narrow, wide[:2], equal_nan=True):
        raise KernelsUnavailable("their logits changed with the width of the pass")
    if backend.plain_reason:
        return False
    if not may_branch:
        backend.verify(tokens, range(-1, len(tokens) - 1))
        backend.keep(range(2))
        exact = np.array_equal(backend.feed(tokens[2:]), wide[-1], equal_nan=True)
        backend.rewind(0)
        if not exact:
            raise KernelsUnavailable("their logits changed after a rewind")
        return False

    backend.can_branch = True
    decoy = (tokens[1] + 1) % backend.tokenizer.size
    branched = backend.verify([tokens[0], decoy, tokens[1], decoy, tokens[2]], [-1, 0, 0, 1, 2])[[0, 2, 4]]
    backend.keep([0, 2, 4])
    exact = np.array_equal(branched, wide[:3]) and np.array_equal(backend.feed(tokens[3:]), wide[-1])
    backend.rewind(0)
    return exact
