"""The model store: turns a MODEL argument into a GGUF file or an ONNX folder. Imports only the standard library."""

from edgespec.store.catalogue import DEFAULT_MODEL, default_drafter
from edgespec.store.installed import InstalledModel
from edgespec.store.model_store import ModelStore

__all__ = ["DEFAULT_MODEL", "InstalledModel", "ModelStore", "default_drafter"]
