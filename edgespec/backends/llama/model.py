"""A GGUF file's weights and metadata, as llama.cpp holds them."""

import ctypes
import os
from pathlib import Path

from edgespec.backends.llama.devices import Offload
from edgespec.backends.llama.library import last_error, llama, loading
from edgespec.errors import InputError
from edgespec.formats import eagle
from edgespec.formats.gguf import summarize_gguf

_ALL_LAYERS = -1
# llama.cpp can run the heads of more, all far too large for a small device. It stops the process on one that it can't.
_WITH_HEADS = ("qwen35", "qwen35moe")
_ONLY_DRAFTS = "{} is a draft head, which can't write alone; give it to --draft"


class LlamaModel:
    def __init__(
        self, path: Path, *, hooked: bool, repack: bool, offload: Offload | None, copy: Path | None = None
    ) -> None:
        """A `copy` is read in place of the file."""
        self.path = path
        params = llama.llama_model_default_params()
        params.n_gpu_layers, params.use_extra_bufts = 0, repack and not hooked
        params.load_mtp = True
        # Given no list, llama.cpp would open every GPU that it was built for, such as Metal's, in each context.
        devices = [one.address for one in offload.devices] if offload else []
        self._devices = (ctypes.c_void_p * (len(devices) + 1))(*devices)
        params.devices = ctypes.addressof(self._devices)
        if offload:
            params.n_gpu_layers = offload.layers or _ALL_LAYERS
        if hooked:
            # The hook drops each matrix's pages once it has packed them, which is safe only in a file mapping.
            params.load_mode = llama.LLAMA_LOAD_MODE_MMAP
        with loading(path):
            self.handle: int = llama.llama_model_load_from_file(os.fsencode(copy or path), params)
        if not self.handle:
            if summarize_gguf(path).architecture == eagle.ARCHITECTURE:  # a slim one, which has no tokenizer
                raise InputError(_ONLY_DRAFTS.format(path))
            raise InputError(f"{path} can't be loaded: {last_error()}")

    def metadata(self, key: str) -> str | None:
        """A GGUF value, by its key with or without the architecture's prefix."""
        buffer = ctypes.create_string_buffer(256)
        if llama.llama_model_meta_val_str(self.handle, b"general.architecture", buffer, len(buffer)) < 0:
            return None
        for full_key in (key.encode(), buffer.value + b"." + key.encode()):
            if llama.llama_model_meta_val_str(self.handle, full_key, buffer, len(buffer)) >= 0:
                return buffer.value.decode(errors="replace")
        return None

    @property
    def architecture(self) -> str:
        return self.metadata("general.architecture") or ""

    def check_continues_text(self) -> None:
        if self.architecture == "gemma4-assistant":
            raise InputError(f"{self.path} is an assistant, which can only draft for its Gemma 4; give it to --draft")
        if self.architecture == eagle.ARCHITECTURE:
            raise InputError(_ONLY_DRAFTS.format(self.path))
        # After the heads, since llama.cpp counts an EAGLE-3 head as an encoder.
        if llama.llama_model_has_encoder(self.handle) or self.metadata("attention.causal") == "false":
            raise InputError(f"{self.path} is an encoder model, which can't continue a text")
        if self._head_count() and not self._holds("blk.0.attn_norm.weight"):
            raise InputError(f"{self.path} holds only a model's heads; use a file that has the model and its heads")

    def has_heads(self) -> bool:
        """A file may declare a head and have had it stripped."""
        layer = llama.llama_model_n_layer(self.handle)
        return self._head_count() == 1 and self._holds(f"blk.{layer}.nextn.eh_proj.weight")

    def _head_count(self) -> int:
        return int(llama.llama_model_n_layer_nextn(self.handle)) if self.architecture in _WITH_HEADS else 0

    def _holds(self, tensor: str) -> bool:
        parts = range(1, max(1, int(self.metadata("split.count") or 1)) + 1)
        names = (self.path.name.replace("-00001-of-", f"-{part:05}-of-") for part in parts)
        return any(tensor in summarize_gguf(self.path.with_name(name)).tensors for name in names)

    def close(self) -> None:
        if self.handle:
            llama.llama_model_free(self.handle)
        self.handle = 0
