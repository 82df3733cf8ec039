"""EAGLE-3 heads in llama.cpp's `eagle3` GGUF files. A slim one leaves out the rows that its verifier has."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.formats.gguf import BLOCK_SIZES, GgufSummary, summarize_gguf

ARCHITECTURE = "eagle3"
MATRICES = {
    "fc": "fc.weight",
    "query": "blk.0.attn_q.weight",
    "key": "blk.0.attn_k.weight",
    "value": "blk.0.attn_v.weight",
    "out": "blk.0.attn_output.weight",
    "gate": "blk.0.ffn_gate.weight",
    "up": "blk.0.ffn_up.weight",
    "down": "blk.0.ffn_down.weight",
    "output": "output.weight",
}
_GAINS = {
    "token_gain": "blk.0.attn_norm.weight",
    "state_gain": "blk.0.attn_norm_2.weight",
    "ffn_gain": "blk.0.ffn_norm.weight",
    "output_gain": "output_norm.weight",
}
_EMBEDDINGS = "token_embd.weight"
_DTYPES = {0: np.float32, 27: np.int64}
_TAPS = 3


class Matrix(NamedTuple):
    name: str
    type: int
    columns: int
    rows: NDArray[np.uint8]  # the bytes of each


@dataclass(frozen=True)
class EagleWeights:
    taps: tuple[int, ...]  # the verifier's layers whose inputs it reads
    matrices: dict[str, Matrix]  # in the order of MATRICES
    embeddings: Matrix
    gains: dict[str, NDArray[np.float32]]
    vocabulary: NDArray[np.int64]  # the verifier's token for each output row
    frequencies: NDArray[np.float32]
    heads: int
    kv_heads: int
    head_size: int
    epsilon: float
    norm_before_residual: bool


class _Files:
    """The settings and tensors of a model's files. Whatever is missing or has another shape raises InputError."""

    def __init__(self, paths: Sequence[Path], owner: str) -> None:
        self._summaries, self._owner = {path: summarize_gguf(path) for path in paths}, owner
        self._holders = {name: path for path, summary in self._summaries.items() for name in summary.tensors}
        self.first: GgufSummary = self._summaries[paths[0]]

    def __contains__(self, tensor: str) -> bool:
        return tensor in self._holders

    def setting(self, key: str, kind: type, default: object = None) -> Any:
        value = self.first.settings.get(f"{self.first.architecture}.{key}", default)
        if not isinstance(value, kind):
            raise InputError(f"{self._owner} has no valid {key}")
        return value

    def matrix(self, name: str, rows: int | None, columns: int | None) -> Matrix:
        if name not in self:
            raise InputError(f"{self._owner} has no tensor {name}")
        kind, shape, offset = self._summaries[self._holders[name]].tensors[name]
        found = (*shape[1:], *shape[:1]) if len(shape) > 1 else (1, *shape)
        if len(found) != 2 or 0 in found or found != (rows or found[0], columns or found[1]):
            wanted = " x ".join(str(size or "any") for size in (rows, columns))
            raise InputError(f"{name} in {self._owner} is {' x '.join(map(str, found))}, not {wanted}")
        if kind not in BLOCK_SIZES:
            raise InputError(f"{name} in {self._owner} has the unknown weight type {kind}")
        values, size = BLOCK_SIZES[kind]
        # A mapping for each, so that its pages leave this process with the array.
        with self._holders[name].open("rb") as file:
            start, length = offset - offset % mmap.ALLOCATIONGRANULARITY, found[0] * (found[1] // values) * size
            data = mmap.mmap(file.fileno(), offset - start + length, access=mmap.ACCESS_READ, offset=start)
        return Matrix(name, kind, found[1], np.frombuffer(data, np.uint8, length, offset - start).reshape(found[0], -1))

    def vector(self, name: str, length: int | None, dtype: type = np.float32) -> NDArray[Any]:
        row = self.matrix(name, 1, length)
        if _DTYPES.get(row.type) is not dtype:
            raise InputError(f"{name} in {self._owner} is not of type {np.dtype(dtype)}")
        return np.frombuffer(row.rows.tobytes(), dtype)


def read_eagle(path: Path, verifier_files: Sequence[Path]) -> EagleWeights:
    """Raises InputError with the reason, in words that follow "can't draft for the verifier"."""
    head, verifier = _Files([path], "it"), _Files(verifier_files, "the verifier")
    table = verifier.matrix(_EMBEDDINGS, None, None)
    tokens, layers = len(table.rows), verifier.setting("block_count", int)
    if (made_for := head.setting("target_hidden_size", int)) != table.columns:
        raise InputError(f"it was made for a model {made_for} wide, not {table.columns}")
    if (made_for := head.setting("vocab_size", int, head.first.token_count or tokens)) != tokens:
        raise InputError(f"it was made for a vocabulary of {made_for} tokens, not {tokens}")
    taps = head.setting("target_layers", tuple)
    if len(taps) != _TAPS or not all(isinstance(layer, int) and 0 < layer < layers for layer in taps):
        raise InputError(f"it reads layers {list(taps)}, and has to read three from 1 to {layers - 1}")

    width, inner = head.setting("embedding_length", int), head.setting("feed_forward_length", int)
    heads = head.setting("attention.head_count", int)
    kv_heads = head.setting("attention.head_count_kv", int, heads)
    size = head.setting("attention.key_length", int, width // max(1, heads))
    rotated = head.setting("rope.dimension_count", int, size)
    if min(width, inner, heads, kv_heads, rotated) < 1 or heads % kv_heads or rotated > size or rotated % 2:
        raise InputError("its sizes don't fit together")
    shapes = {
        "fc": (width, _TAPS * table.columns),
        "query": (heads * size, 2 * width),
        "key": (kv_heads * size, 2 * width),
        "value": (kv_heads * size, 2 * width),
        "out": (width, heads * size),
        "gate": (inner, width),
        "up": (inner, width),
        "down": (width, inner),
    }
    matrices = {role: head.matrix(MATRICES[role], *shape) for role, shape in shapes.items()}
    vocabulary = head.vector("d2t", None, np.int64) if "d2t" in head else np.arange(tokens, dtype=np.int64)
    if not 0 <= vocabulary.min() <= vocabulary.max() < tokens:
        raise InputError("its d2t names tokens that the verifier doesn't have")
    matrices["output"] = _output_rows(head, verifier, vocabulary, tokens, width)

    gains = {role: head.vector(name, width) for role, name in _GAINS.items()}
    if head.setting("norm_before_fc", bool, False):
        gains["feature_gain"] = head.vector("enc.output_norm.weight", matrices["fc"].columns)
    frequencies = np.float32(head.setting("rope.freq_base", float, 1e4)) ** -(np.arange(0, rotated, 2) / rotated)
    if factors := next((name for name in ("blk.0.rope_freqs.weight", "rope_freqs.weight") if name in head), None):
        frequencies /= head.vector(factors, rotated // 2)
    return EagleWeights(
        taps,
        matrices,
        (head if _EMBEDDINGS in head else verifier).matrix(_EMBEDDINGS, tokens, width),
        gains,
        vocabulary,
        frequencies.astype(np.float32),
        heads,
        kv_heads,
        size,
        head.setting("attention.layer_norm_rms_epsilon", float),
        head.setting("norm_before_residual", bool, False),
    )


def _output_rows(head: _Files, verifier: _Files, vocabulary: NDArray[np.int64], tokens: int, width: int) -> Matrix:
    name = MATRICES["output"]
    if name in head:
        return head.matrix(name, len(vocabulary), width)
    whole = verifier.matrix(name if name in verifier else _EMBEDDINGS, tokens, width)
    return whole._replace(rows=whole.rows[vocabulary])
