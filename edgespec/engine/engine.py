"""The engine: starting replies on a verifier and its drafter, and freeing and reloading those."""

import contextlib
import dataclasses
import threading
import time
from collections import abc
from typing import Any, Self

from edgespec.engine.core import EngineCore
from edgespec.engine.lock import EngineLock
from edgespec.engine.reply import Reply
from edgespec.engine.request import check_options, encode_prompt
from edgespec.engine.scorer import Scorer
from edgespec.engine.sequence import Sequence
from edgespec.errors import EdgespecError
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models, load_models
from edgespec.system.native import release_free_memory
from edgespec.text.messages import Message


class Engine:
    """Made by `edgespec.load`. Replies may come from several threads, and take turns a round at a time.

    `core` and `scorer` are for the rest of edgespec, and are no part of the public interface.
    """

    def __init__(self, config: LoadConfig, models: Models) -> None:
        self._lock = EngineLock(config.power_settings)
        self.core = EngineCore(config, models, self._lock)
        # By path, so that resuming gives this very pair, whatever has been paired or pulled meanwhile.
        path, k = models.verifier.path, config.k if self.core.scheduler else 0
        self._config = dataclasses.replace(config, model=path, draft=models.source, k=k, offline=True, progress=None)

    def generate(
        self,
        prompt: str | abc.Sequence[Message],
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
        stop: str | abc.Sequence[str] | None = (),
        system: str | None = None,
        raw: bool = False,
        schema: abc.Mapping[str, Any] | None = None,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        repeat_penalty: float = 1.0,
        presence_penalty: float = 0.0,
        frequency_penalty: float = 0.0,
        logprobs: int | None = None,
        prediction: str | None = None,
        thinking: bool | str | None = None,
        tools: abc.Sequence[abc.Mapping[str, Any]] | None = None,
        tool_choice: str | abc.Mapping[str, Any] = "auto",
        parallel_tool_calls: bool = True,
        logit_bias: abc.Mapping[int, float] | None = None,
        repeat_last_n: int = -1,
    ) -> Reply:
        """Start a reply to text or to chat messages. Bad input raises here; the work is done as it is read."""
        given = {name: value for name, value in locals().items() if name not in ("self", "prompt")}
        options = check_options(**given)
        with self._lock.condition, self.core.turn():
            return Reply(Sequence(self.core, encode_prompt(self.core, prompt, options), options))

    def push_power_state(
        self,
        *,
        on_battery: bool | None = None,
        battery_percent: float | None = None,
        low_power: bool | None = None,
        watts: float | None = None,
        temperature_c: float | None = None,
        android_thermal_status: int | None = None,
        android_thermal_headroom: float | None = None,
        ios_thermal_state: int | None = None,
    ) -> None:
        """Give readings that only the host app can get. Those left out stand. Safe from any thread, and never waits."""
        readings = {name: value for name, value in locals().items() if name != "self"}
        self._lock.pushed.push(readings, time.monotonic())

    def scorer(self, cancel: threading.Event | None = None) -> Scorer:
        return Scorer(self.core, cancel)

    def suspend(self) -> None:
        """Cancel unfinished work, keep the calibration, and free the models until `resume`. Safe from any thread."""
        self.core.unloading.set()
        with self._lock.condition:
            if self.core.loaded:
                self.core.unload()
                release_free_memory()

    def resume(self) -> None:
        """Load the models again, if they were freed. If that fails, the engine stays suspended."""
        with self._lock.condition, contextlib.ExitStack() as on_failure:
            if (before := self.core).loaded:
                return
            if before.closed:
                raise EdgespecError("the engine is closed")
            models = load_models(on_failure, self._config)
            for model, earlier in zip(models, (before.verifier, before.drafter), strict=True):
                if model and earlier and model.profile.identity == earlier.profile.identity:
                    vars(model.profile).update(vars(earlier.profile))  # it may have had nowhere to be kept
            is_same_file = models.verifier.identity == before.verifier.identity
            self.core = EngineCore(self._config, models, self._lock, before.past if is_same_file else None)
            self.core.shares_text = before.shares_text
            on_failure.pop_all()
        release_free_memory()

    def close(self) -> None:
        """As `suspend`, but for good."""
        self.core.unloading.set()
        with self._lock.condition:
            self.core.closed = True
            self.suspend()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
