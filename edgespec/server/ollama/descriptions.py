"""Models as Ollama's lists and `show` describe them, from their files' headers."""

import contextlib
import functools
import hashlib
import math
from pathlib import Path

from edgespec.errors import InputError
from edgespec.formats.gguf import GgufSummary, summarize_gguf
from edgespec.formats.onnx_folder import is_onnx
from edgespec.server.models import ServedModel
from edgespec.server.ollama.replies import timestamp
from edgespec.server.worker import Event
from edgespec.store.parts import model_bytes
from edgespec.store.recipes import file_types
from edgespec.text.template import ChatTemplate
from edgespec.text.thoughts import thought_markers

_NO_HEADER = GgufSummary(None, 1, 0, 0, "", {}, {}, 0)


@functools.lru_cache(maxsize=256)
def _header(path: Path, modified: float) -> GgufSummary:
    with contextlib.suppress(InputError):  # loading it will say what is wrong
        return _NO_HEADER if is_onnx(path) else summarize_gguf(path)
    return _NO_HEADER


def _parameters(header: GgufSummary) -> int:
    return sum(math.prod(tensor.shape) for tensor in header.tensors.values())


def _modified(model: ServedModel) -> float:
    with contextlib.suppress(OSError):
        return model.path.stat().st_mtime
    return 0.0


def listing(model: ServedModel) -> Event:
    modified, size = _modified(model), 0
    with contextlib.suppress(OSError, InputError):
        size = model_bytes(model.path)
    header = _header(model.path, modified)
    count = _parameters(header)
    details = {
        "parent_model": "",
        "format": "onnx" if is_onnx(model.path) else "gguf",
        "family": header.architecture,
        "families": [header.architecture],
        "parameter_size": "" if not count else f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M",
        "quantization_level": next((name.upper() for name, one in file_types().items() if one == header.file_type), ""),
    }
    # Clients use it only to tell models apart, and hashing the weights would take seconds.
    digest = hashlib.sha256(ascii((model.name, size, modified)).encode()).hexdigest()
    named = {"name": model.name, "model": model.name}
    return named | {"modified_at": timestamp(modified), "size": size, "digest": digest, "details": details}


def description(model: ServedModel) -> Event:
    listed, header = listing(model), _header(model.path, _modified(model))
    info: Event = {"general.architecture": header.architecture, "general.parameter_count": _parameters(header)}
    if header.context_length:
        info[f"{header.architecture}.context_length"] = header.context_length
    can_chat, thinks = header.chat_template or is_onnx(model.path), thought_markers(ChatTemplate(header.chat_template))
    return {
        "modelfile": "",
        "parameters": "",
        "template": header.chat_template,
        "details": listed["details"],
        "model_info": info,
        "capabilities": ["completion", *["tools"] * bool(can_chat), *["thinking"] * bool(thinks)],
        "modified_at": listed["modified_at"],
    }
