"""Converts a Llama-family checkpoint to an ONNX folder, with no PyTorch."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

from edgespec.backends.ort.tokenizer import FolderTokenizer
from edgespec.errors import InputError
from edgespec.formats.checkpoint import DESCRIPTION_FILES, SHARD_INDEX, Checkpoint
from edgespec.formats.onnx_folder import GENAI_CONFIG, GRAPH_FILE
from edgespec.store.convert.architectures import read_architecture
from edgespec.store.convert.architectures.llama import Llama
from edgespec.store.convert.onnx.fixed import FixedGraph
from edgespec.store.convert.onnx.fused import FusedGraph
from edgespec.store.convert.onnx.layers import BLOCK, FLOAT_BITS
from edgespec.store.convert.onnx.writer import WEIGHTS_FILE, GraphWriter
from edgespec.store.convert.weights import EMBEDDING, HEAD, checked_weights, converting
from edgespec.store.recipes import ONNX_BITS
from edgespec.system.progress import Progress, no_progress

_LONGEST_CONTEXT = 2**20  # each position has a row in the rotary tables
_HEAD_SIZE_UNIT = 16  # the runtime's fused attention rotates no other
_EXPRESSED = ("llama", "smollm3", "granite")  # the architectures whose arithmetic the graphs hold


class OnnxExport:
    """Making one checks all but the weights, so a hopeless checkpoint is refused before they are fetched."""

    suffix = ".onnx"

    def __init__(self, checkpoint: Checkpoint, name: str, quant: str) -> None:
        self._checkpoint, self._name, self._quant = checkpoint, name, quant
        self._fixed = quant.endswith("_fixed")
        self._config = self.architecture(checkpoint, name, quant)
        with converting(name):
            self._tokenizer = FolderTokenizer(checkpoint, self._config.vocabulary_size)
            self.weight_files = checkpoint.weight_files()

    @staticmethod
    def architecture(checkpoint: Checkpoint, name: str, quant: str) -> Llama:
        """Reads only config.json."""
        with converting(name):
            if quant not in ONNX_BITS:
                raise InputError(f"edgespec can't make {quant}, only {', '.join(ONNX_BITS)}")
            config = read_architecture(checkpoint)
            if config.name not in _EXPRESSED:
                raise InputError(f"{config.name} models can't be exported to ONNX; use the llama back end")
            if config.head_size % _HEAD_SIZE_UNIT and not quant.endswith("_fixed"):
                raise InputError(
                    f"ONNX Runtime needs heads in multiples of {_HEAD_SIZE_UNIT}, not of {config.head_size}"
                )
            if config.context > _LONGEST_CONTEXT:
                raise InputError(f"its context of {config.context} tokens is more than {_LONGEST_CONTEXT}")
        return config

    @property
    def output_bytes(self) -> int:
        """A close estimate of the weights' size."""
        config, bits = self._config, ONNX_BITS[self._quant]
        total = 4.0 * config.context * config.head_size
        for _, name, shape, *_ in config.weights():
            stored = FLOAT_BITS if len(shape) == 1 or shape[1] % BLOCK else max(bits, 8 * (name in (EMBEDDING, HEAD)))
            copies = 1 + (name == EMBEDDING and config.tied_head and (self._fixed or stored == FLOAT_BITS))
            total += copies * math.prod(shape) * (stored / 8 + 4 / BLOCK * (stored != FLOAT_BITS))
        return int(total)

    def write(self, folder: Path, progress: Progress = no_progress) -> None:
        folder.mkdir()
        stage, total = f"Converting {self._name}:{self._quant}", self.output_bytes
        with converting(self._name), (folder / WEIGHTS_FILE).open("wb") as weights:
            writer = GraphWriter(weights, lambda done: progress(stage, min(done, total - 1), total))
            stored = checked_weights(self._config.weights(), self._checkpoint.tensors())
            (FixedGraph if self._fixed else FusedGraph)(writer, self._config, stored, ONNX_BITS[self._quant]).build()
        (folder / GRAPH_FILE).write_bytes(writer.model().SerializeToString())
        for name in DESCRIPTION_FILES:
            if name != SHARD_INDEX and (self._checkpoint.folder / name).is_file():
                shutil.copyfile(self._checkpoint.folder / name, folder / name)
        # onnxruntime-genai can't feed a fixed-shape graph, so that one gets only the limit on its context.
        described = {"model": {"context_length": self._config.context}} if self._fixed else self._genai_config()
        (folder / GENAI_CONFIG).write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")
        progress(stage, total, total)

    def _genai_config(self) -> dict[str, Any]:
        config, tokenizer = self._config, self._tokenizer
        ends = [token for token in range(tokenizer.size) if tokenizer.ends_reply(token)] or [0]
        decoder = {
            "filename": GRAPH_FILE,
            "session_options": {"provider_options": []},
            "head_size": config.head_size,
            "hidden_size": config.width,
            "num_attention_heads": config.heads,
            "num_key_value_heads": config.kv_heads,
            "num_hidden_layers": config.layers,
        }
        model = {
            "type": "llama",
            "vocab_size": config.vocabulary_size,
            "context_length": config.context,
            "bos_token_id": tokenizer.special_tokens.get(tokenizer.begin_text, ends[0]),
            "eos_token_id": ends,
            "pad_token_id": ends[0],
            "decoder": decoder,
        }
        return {"model": model, "search": {"max_length": config.context, "past_present_share_buffer": True}}
