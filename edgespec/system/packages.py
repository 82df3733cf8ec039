"""Extras are optional, and an app's build has only the core's packages, so whatever needs another has to say so."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgespec.errors import EdgespecError

# Where the name to install differs from the name to import.
_DISTRIBUTIONS = {"llama_cpp": "llama-cpp-python", "docx": "python-docx"}
_EXTRAS = {
    **dict.fromkeys(("onnx", "onnxruntime", "sentencepiece", "tokenizers"), "onnx"),
    **dict.fromkeys(("fastapi", "starlette", "uvicorn"), "server"),
    "torch": "train",
}


@contextmanager
def needing_packages(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module in ("", "edgespec"):
            raise
        package = _DISTRIBUTIONS.get(module, module)
        message = f"{purpose} needs the {package} package, which is not installed"
        if extra := _EXTRAS.get(module):
            message += f'; it comes with edgespec[{extra}]: in edgespec\'s checkout, run pip install ".[{extra}]"'
        raise EdgespecError(message) from error
