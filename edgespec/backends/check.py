"""Checking a model's logits: against a reference's, and from one kind of pass to another.

Single kernels are checked node by node, in kernels/node_check.py and ort/check.py. This checks how they are joined up.
"""

from collections.abc import Sequence

import numpy as np

from edgespec.backends.base import LoadedBackend, Logits
from edgespec.kernels.library import KernelsUnavailable

# A model may magnify rounding on one text, most of all at commas and words like "the". Wrong wiring upsets every text.
_SAMPLES = ("Water boils when heated", "Green apples taste sour", "Many birds fly south")
_SAMPLE_TOKENS = 4
# A share of a row's standard deviation. Rounding moves real models' rows by about 0.1.
_TOLERANCE = 0.4
# More than one chunk of the cache, and an odd number, so that the products' loops have a remainder.
_NODE_CHECK_TOKENS = 19


def sample_tokens(backend: LoadedBackend, text: str = " ".join(_SAMPLES), count: int = _NODE_CHECK_TOKENS) -> list[int]:
    tokens = backend.tokenizer.encode(text) or [0]
    return (tokens * count)[: min(count, backend.context_limit)]


def run_logits(backend: LoadedBackend, tokens: Sequence[int], width: int = _NODE_CHECK_TOKENS) -> Logits:
    passes: list[Logits] = []
    for start in range(0, len(tokens), width):
        if passes:
            backend.keep(range(width))
        run = tokens[start : start + width]
        passes.append(backend.verify(run, range(-1, len(run) - 1)).copy())
    backend.rewind(0)
    return np.concatenate(passes)


def sample_logits(backend: LoadedBackend, width: int = _SAMPLE_TOKENS) -> Logits:
    """[sample, token, vocabulary], from passes of that width."""
    samples = (sample_tokens(backend, text, max(width, _SAMPLE_TOKENS)) for text in _SAMPLES)
    return np.stack([run_logits(backend, tokens, width)[:_SAMPLE_TOKENS] for tokens in samples])


def disagreement(logits: Logits, wanted: Logits) -> str:
    """Empty if all are finite, and on some sample every row after the first token's is as near as rounding explains.

    A text's first token is an attention sink. Its logits are what is left when huge activations cancel, so a
    reference's own rounding can change them wholly. The rows that attend to it show whether it was computed rightly.
    """
    banned = np.isneginf(logits) & np.isneginf(wanted)  # some models rule out a few tokens in this way
    logits, wanted = (rows[..., ~banned.all(axis=(0, 1))] for rows in (logits, wanted))
    if not (logits.size and np.isfinite(logits).all() and np.isfinite(wanted).all()):
        return "some are not finite"
    errors = (logits - wanted).std(axis=-1) / np.maximum(wanted.std(axis=-1), 1e-6)
    error = errors[:, 1:].max(axis=1).min()
    return "" if error <= _TOLERANCE else f"by {error:.0%} of their spread"


def check_passes(backend: LoadedBackend, stock_logits: Logits, *, may_branch: bool) -> bool:
    """Raise unless the logits are near stock's and exact where claimed. Return whether a tree's are exact too."""
    logits = sample_logits(backend)
    if difference := disagreement(logits, stock_logits):
        raise KernelsUnavailable(f"their logits differ from the stock kernels' ({difference})")
    if backend.inexact_reason:
        return False

    tokens, wide = sample_tokens(backend, _SAMPLES[0], _SAMPLE_TOKENS), logits[0]
    narrow = [backend.feed([token]).copy() for token in tokens[:2]]
    backend.rewind(0)
    if not np.array_equal(narrow, wide[:2]):
        raise KernelsUnavailable("their logits changed with the width of the pass")
    if backend.plain_reason:
        return False
    if may_branch and _branches_exactly(backend, tokens, wide):
        return True

    backend.verify(tokens, range(-1, len(tokens) - 1))
    backend.keep(range(2))
    exact = np.array_equal(backend.feed(tokens[2:]), wide[-1])
    backend.rewind(0)
    if not exact:
        raise KernelsUnavailable("their logits changed after a rewind")
    return False


def _branches_exactly(backend: LoadedBackend, tokens: Sequence[int], wanted: Logits) -> bool:
    """The tree starts after the first token, so that it has a past."""
    backend.can_branch = True
    backend.feed(tokens[:1])
    decoy, path = (tokens[2] + 1) % backend.tokenizer.size, [0, 3]
    branched = backend.verify([tokens[1], decoy, decoy, tokens[2]], [-1, 0, 1, 0])[path]
    backend.keep(path)
    exact = np.array_equal([*branched, backend.feed(tokens[3:])], wanted[1:])
    backend.rewind(0)
    return exact
