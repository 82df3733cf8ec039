"""What all requests share for as long as a verifier and its drafter stay loaded."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from edgespec.backends.base import LoadedBackend, vocabulary_id
from edgespec.backends.calibration import pass_seconds
from edgespec.backends.conversation_cache import ConversationCache
from edgespec.backends.prefix_cache import PrefixCache
from edgespec.decoding.acceptance import PRIOR_WEIGHTS, AcceptanceModel
from edgespec.decoding.costs import CostCurve, cost_curve
from edgespec.decoding.scheduler import Scheduler
from edgespec.drafters.base import DraftModel
from edgespec.drafters.memory.drafter import PastTexts
from edgespec.drafters.memory.store import MemoryStore
from edgespec.drafters.memory.stored_index import load_past_texts
from edgespec.engine.lock import EngineLock, thread_configs
from edgespec.errors import Cancelled, EdgespecError
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models
from edgespec.power.policy.governor import Governor
from edgespec.system.machine import sysfs
from edgespec.text.prompt import PromptEncoder

if TYPE_CHECKING:
    from edgespec.decoding.schema import SchemaTokenizer

log = logging.getLogger("edgespec")


class EngineCore:
    """Use its models only within `turn`: another thread may unload them."""

    def __init__(self, config: LoadConfig, models: Models, lock: EngineLock, past: PastTexts | None = None) -> None:
        self.config, self.lock = config, lock
        self.verifier, self.drafter = verifier, drafter = models
        self.tokenizer, self.encoder = verifier.tokenizer, PromptEncoder(verifier.tokenizer)
        self.draft_length = 0 if verifier.plain_reason else config.draft_length
        # Whether a request's text may outlast it: as drafts for later ones, and as a prefix on disk.
        self.shares_text = config.memory
        self.loaded, self.closed = True, False
        self.unloading = threading.Event()  # cancels all work on these models
        self._prefixes, self._store = PrefixCache(config.home), MemoryStore(config.home)

        self.conversations: ConversationCache | None = None

        profile = verifier.profile
        self._drafting_key = "none" if self.draft_length == 0 else drafter.profile.identity if drafter else "memory"
        self._costs: list[tuple[LoadedBackend | DraftModel, CostCurve]] = []
        self.acceptance = AcceptanceModel(profile.acceptance.get(self._drafting_key, PRIOR_WEIGHTS))
        self.scheduler = None if self.draft_length == 0 else self._new_scheduler()
        # By the sysfs root too, so that what a made-up meter showed is never used on the real device.
        self._power_key = f"{sysfs()} {verifier.threads} {self._drafting_key}"
        learned = profile.power.get(self._power_key, {})
        self.governor = Governor(config.power_settings, thread_configs(verifier), self.scheduler, learned)
        lock.govern(self.governor, verifier, drafter)
        self.past = past or self._stored_texts()

    def _new_scheduler(self) -> Scheduler:
        verifier, drafter = self.verifier, self.drafter
        verifier_cost = cost_curve(pass_seconds(verifier), verifier.widths)
        drafter_cost = cost_curve(drafter.step_seconds(), drafter.widths) if drafter else None
        self._costs = [(verifier, verifier_cost), *([(drafter, drafter_cost)] if drafter and drafter_cost else [])]
        return Scheduler(verifier_cost, drafter_cost, **verifier.profile.scheduler.get(self._drafting_key, {}))

    def _stored_texts(self) -> PastTexts:
        if self.scheduler and self.config.memory:
            try:
                return load_past_texts(self._store, vocabulary_id(self.verifier), self.tokenizer.encode)
            except EdgespecError as error:
                log.warning("%s; drafting without it", error)
        return PastTexts()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self.lock.condition:
            if self.closed:
                raise EdgespecError("the engine is closed")
            if not self.loaded:
                raise Cancelled("the engine is suspended; call resume() first")
            yield

    @functools.cached_property
    def schema_tokenizer(self) -> "SchemaTokenizer":
        from edgespec.decoding.schema import SchemaTokenizer

        return SchemaTokenizer(self.tokenizer)

    def keep_conversations(self) -> None:
        """For a server, whose clients take turns. It costs RAM that a phone's app shouldn't pay."""
        self.conversations = ConversationCache(self.verifier) if self.config.memory else None

    def restore_prefix(self, backend: LoadedBackend, prefix: list[int], cancelled: Callable[[], bool]) -> int:
        """Return how many of its tokens had to be computed."""
        return self._prefixes.prepare(backend, prefix, cancelled) if self.config.memory else 0

    def remember(self, tokens: list[int], text: str) -> None:
        """Keep a finished reply to draft later ones from."""
        if self.shares_text and self.scheduler:
            self.past.add(tokens)
        if self.config.remember and text.strip():
            try:
                self._store.remember(text)
            except EdgespecError as error:
                log.warning("the reply was not remembered: %s", error)

    def unload(self) -> None:
        """With the lock held, keep what has been learned, and free the models."""
        self.unloading.set()
        self.loaded, profile = False, self.verifier.profile
        vars(self).pop("schema_tokenizer", None)
        self.conversations = None
        for model, cost in self._costs:
            model.profile.pass_seconds[str(model.threads)] = cost.seconds()
        if self.scheduler:
            profile.acceptance[self._drafting_key] = self.acceptance.weights
            profile.scheduler[self._drafting_key] = self.scheduler.learned()
        profile.power[self._power_key] = self.governor.learned()
        self.lock.free_workers()
        for loaded in (self.drafter, self.verifier):
            if loaded:
                loaded.profile.write(self.config.home)
                loaded.close()
