"""The models that the server answers for, of which one at a time is loaded."""

import contextlib
import gc
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgespec.api import load
from edgespec.engine.engine import Engine
from edgespec.errors import EdgespecError
from edgespec.formats.gguf import summarize_gguf
from edgespec.formats.onnx_folder import is_onnx
from edgespec.server.failures import Failure
from edgespec.store import ModelStore
from edgespec.store.recipes import DEFAULT_QUANT
from edgespec.store.references import LocalModel, name_for_path, parse_model
from edgespec.text.prompt import PromptEncoder

# The operator's options that suit any model. The rest, such as a named drafter, are for the first one alone.
_GENERAL_OPTIONS = ("k", "kernels", "threads", "power", "max_watts", "max_temperature", "memory", "remember")


class ServedModel(NamedTuple):
    names: Sequence[str]  # the one that is listed, then others. None is a path.
    path: Path

    @property
    def name(self) -> str:
        return self.names[0]


class Loaded(NamedTuple):
    model: ServedModel
    engine: Engine
    encoder: PromptEncoder  # for the checker's thread


class ServedModels:
    """The first model stays in its engine, suspended while another is in use. Only the worker's thread loads any."""

    def __init__(self, engine: Engine, options: Mapping[str, Any], *, shares_text: bool = False) -> None:
        """`options` are those that `engine` was loaded with."""
        self._first_engine, self._options, self._shares_text = engine, options, shares_text
        self._store, path = ModelStore(engine.core.config.home), engine.core.verifier.path
        name = engine.core.config.model_name
        known = [name for one in self._stored() if one.path == path for name in one.names]
        if self._store.locate(name) != name:
            names = known
        elif isinstance(reference := parse_model(name), LocalModel):
            names = [name_for_path(reference.path), reference.path.name, *known]
        else:
            names = [str(reference), reference.name, *known]
        self.first = ServedModel(names, path)
        self._unloading = threading.Lock()
        self.loaded: Loaded | None = self._adopt(self.first, engine)
        self.expires = math.inf  # by the wall clock

    def listed(self) -> list[ServedModel]:
        return [self.first, *(one for one in self._stored() if one.path != self.first.path)]

    def _stored(self) -> list[ServedModel]:
        installed = [ServedModel([one.name, one.name.rpartition(":")[0]], one.path) for one in self._store.usable()]
        return [*installed, *(ServedModel(one.names, one.path) for one in self._store.held_elsewhere())]

    def find(self, name: str | None) -> ServedModel:
        """A request's name is only ever compared with the list: nothing else is opened or pulled for it."""
        if name is None:
            return self.first
        wanted = {name.lower(), name.lower().removesuffix(":latest")}
        if wanted & set(map(str.lower, self.first.names)):
            return self.first
        listed = self.listed()
        if found := [one for one in listed if wanted & set(map(str.lower, one.names))]:
            return min(found, key=lambda one: (one.name.lower() not in wanted, not one.name.endswith(DEFAULT_QUANT)))
        message = f"model {name[:100]!r} not found; this server has {', '.join(one.name for one in listed)}"
        raise Failure(404, "model_not_found", message, param="model")

    def engine_for(self, model: ServedModel, keep_alive: float = math.inf) -> Engine:
        """Load it if need be, in place of the one in hand. It stays for `keep_alive` seconds once the worker idles."""
        if not (self.loaded and self.loaded.model == model):
            self.unload()
            gc.collect()  # the last engine's vocabulary and texts, before the next needs their room
            try:
                self.loaded = self._adopt(model, self._load(model))
            except EdgespecError as error:
                cause = str(error).replace(str(model.path), model.name)
                raise Failure(503, "model_not_loaded", f"{model.name} can't be loaded: {cause}") from None
        self._keep_alive, self.expires = keep_alive, math.inf
        return self.loaded.engine

    def _load(self, model: ServedModel) -> Engine:
        if model == self.first:
            self._first_engine.resume()
            return self._first_engine
        options = {name: self._options[name] for name in _GENERAL_OPTIONS if name in self._options}
        if self._options.get("draft") in ("none", "memory"):
            options["draft"] = self._options["draft"]
        if (context := self._options.get("context")) and not is_onnx(model.path):
            options["context"] = min(context, summarize_gguf(model.path).context_length or context)
        return load(model.name, **options, offline=True, home=self._first_engine.core.config.home)

    def _adopt(self, model: ServedModel, engine: Engine) -> Loaded:
        engine.core.shares_text, self._keep_alive = self._shares_text, math.inf
        engine.core.keep_conversations()
        return Loaded(model, engine, PromptEncoder(engine.core.tokenizer))

    def rest(self) -> None:
        """The worker calls this between jobs, and now and then while it has none."""
        self.expires = min(self.expires, time.time() + self._keep_alive)
        if time.time() >= self.expires:
            self.unload()

    def unload(self) -> None:
        with self._unloading:
            loaded, self.loaded = self.loaded, None
        if loaded:
            loaded.engine.suspend() if loaded.engine is self._first_engine else loaded.engine.close()

    @contextlib.contextmanager
    def if_loaded(self, model: ServedModel) -> Iterator[Loaded | None]:
        """From any thread. It won't be unloaded meanwhile."""
        with self._unloading:
            yield self.loaded if self.loaded and self.loaded.model == model else None
