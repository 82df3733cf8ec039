"""The engine: starting replies on a verifier and its drafter, for as long as they are loaded."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from edgespec.backends.base import RestAndCheck, encode_within_text, reusable_length
from edgespec.cancellation import Cancellation, Cancelled
from edgespec.checks import valid_text
from edgespec.decoding.loop import Round, decode
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.draft_sources import DraftSources
from edgespec.errors import EdgespecError, InputError
from edgespec.machine import sysfs
from edgespec.memory.prediction import Prediction
from edgespec.memory.recall import PastTexts, Recall
from edgespec.memory.store import MemoryStore
from edgespec.memory.stored_index import load_past_texts
from edgespec.model import Model
from edgespec.power import affinity
from edgespec.power.governor import Governor
from edgespec.power.settings import PowerSettings
from edgespec.power.turns import Turns, crews_for
from edgespec.prefixes import PrefixStore
from edgespec.reading import Reader
from edgespec.reply import Reply, Stats
from edgespec.request import RequestOptions, check_options
from edgespec.text.prompt import Message, PromptEncoder, checked_messages

if TYPE_CHECKING:
    from edgespec.decoding.schema import SchemaConstraint, SchemaTokenizer

log = logging.getLogger("edgespec")

# Enough of the prompt's end, the opening of the assistant's turn, to find how past replies began.
_LEAD_IN_TOKENS = 3
# Room for this much is made before the prompt is processed, when growing the cache is cheapest.
_USUAL_REPLY_TOKENS = 256


class Engine:
    """Made by `edgespec.load`. Replies may come from several threads, and take turns a round at a time."""

    def __init__(
        self,
        verifier: Model,
        drafter: Model | None,
        *,
        k: int | None,
        home: Path,
        memory: bool,
        remember: bool,
        power: PowerSettings | None = None,
        reopen: Callable[[contextlib.ExitStack], tuple[Model, Model | None]] | None = None,
    ) -> None:
        """`k` is None to let the scheduler choose, and 0 for plain decoding. `reopen` gives the models anew."""
        self._k, self._reopen, self._power = k, reopen, power or PowerSettings()
        self._prefixes = PrefixStore(home) if memory else None
        self._store = MemoryStore(home)
        self._shares_text, self._remembers = memory, remember
        self._closed = self._has_models = False
        self._turns = Turns(self._power)
        self._adopt(verifier, drafter)
        self._past = self._stored_texts()

    def _adopt(self, verifier: Model, drafter: Model | None) -> None:
        self._verifier, self._drafter, k = verifier, drafter, self._k
        self._vocabulary = verifier.backend.vocabulary
        self._encoder = PromptEncoder(self._vocabulary)
        self._schema_tokenizer: SchemaTokenizer | None = None
        self._sources = DraftSources(verifier, drafter, k)
        self._scheduler = self._sources.scheduler
        # By the sysfs root too, so that what a made-up meter taught is never used on the real device.
        self._power_key = f"power 1 under {sysfs()} on {verifier.backend.threads} threads {self._sources.key}"
        crews = crews_for(verifier.backend)
        self._governor = Governor(self._power, crews, self._scheduler, k, verifier.facts.get(self._power_key))
        self._turns.govern(self._governor, [model.backend for model in (verifier, drafter) if model])
        self._leaving = threading.Event()  # cancels all work on these models
        self._has_models = True

    def _stored_texts(self) -> PastTexts:
        if self._k != 0 and self._prefixes:
            try:
                return load_past_texts(self._store, self._verifier.vocabulary_id, self._vocabulary.encode)
            except EdgespecError as error:
                log.warning("%s; drafting without it", error)
        return PastTexts()

    def generate(
        self,
        prompt: str | Sequence[Message],
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
        stop: str | Sequence[str] | None = (),
        system: str | None = None,
        raw: bool = False,
        schema: Mapping[str, Any] | None = None,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        repeat_penalty: float = 1.0,
        presence_penalty: float = 0.0,
        frequency_penalty: float = 0.0,
        logprobs: int | None = None,
        prediction: str | None = None,
        thinking: bool | None = None,
    ) -> Reply:
        """Start a reply to text or to chat messages. Bad input raises here; the work is done as it is read."""
        options = check_options(
            max_tokens=max_tokens,
            stop=stop,
            system=system,
            raw=raw,
            schema=schema,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            min_p=min_p,
            repeat_penalty=repeat_penalty,
            presence_penalty=presence_penalty,
            frequency_penalty=frequency_penalty,
            seed=seed,
            logprobs=logprobs,
            prediction=prediction,
        )
        thinking = _checked_thinking(thinking, raw, schema is not None)
        with self._turn():
            context, prefix = self._encode(prompt, system, raw, thinking)
            return self._reply(context, prefix, options, [] if raw else context[-_LEAD_IN_TOKENS:])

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
        self._turns.pushed.push(readings, time.monotonic())

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._turns.lock:
            if self._closed:
                raise EdgespecError("the engine is closed")
            if not self._has_models:
                raise Cancelled("the engine is suspended; call resume() first")
            yield

    @contextlib.contextmanager
    def _reading_turn(self, cancelled: Callable[[], bool]) -> Iterator[None]:
        with self._turns.lock:
            rested = self._turns.rest(cancelled)
            with self._turn(), self._turns.work("reading", cancelled, rested):
                yield

    def _reply(
        self,
        context: list[int],
        prefix: list[int],
        options: RequestOptions,
        lead_in: list[int],
        job: threading.Event | None = None,
    ) -> Reply:
        cancellation = Cancellation(self._leaving, job)
        backend, sampling = self._verifier.backend, options.sampling
        room = backend.context_limit - len(context)
        room = min(room, options.max_tokens or room)
        stats = Stats(prompt_tokens=len(context), seed=sampling.seed if sampling.temperature else None)
        stats.kernels, stats.exact = backend.kernels, not backend.inexact_reason
        constraint = self._constraint(options.grammar, len(context)) if options.grammar else None
        prediction = self._prediction(options.prediction, context) if options.prediction else None
        sampler = Sampler(sampling, len(context), constraint.allowed if constraint else None)

        def prepare(model: Model, cancelled: Callable[[], bool] = cancellation.is_set) -> int:
            return self._prepare(model, prefix, stats.prompt_tokens + min(room, _USUAL_REPLY_TOKENS), cancelled)

        pause_or_stop = RestAndCheck(self._turns.pause, cancellation.is_set)
        sources, recall = self._sources, Recall(context, self._past, prediction)
        proposer = sources.proposer(recall, sampler, constraint, cancellation.is_set, prepare)

        def complete_stats() -> None:
            if prediction:
                stats.prediction_accepted, stats.prediction_rejected = prediction.tally(stats.completion_tokens)
            sources.judge(proposer, stats)

        def rounds() -> Iterator[Round]:
            computed = prepare(self._verifier, pause_or_stop)
            stats.cached_tokens = max(0, reusable_length(backend, context) - computed)
            for latest in decode(backend, sampler, proposer, context, room, pause_or_stop, options.logprobs):
                stats.exact = not backend.inexact_reason
                yield latest

        return Reply(
            rounds(),
            vocabulary=self._vocabulary,
            stops=options.stops,
            stats=stats,
            cancellation=cancellation,
            turns=self._turns,
            interrupted=cancellation.is_set,
            on_ending=complete_stats,
            on_finish=lambda reply: self._learn_reply(lead_in, reply),
        )

    def _prediction(self, text: str, context: list[int]) -> Prediction:
        if not self._scheduler:
            raise InputError("a prediction is a draft, and this model is decoding without drafts")
        return Prediction(encode_within_text(self._vocabulary, text), context)

    def _constraint(self, grammar: str, reply_start: int) -> "SchemaConstraint":
        from edgespec.decoding.schema import SchemaConstraint, SchemaTokenizer

        self._schema_tokenizer = self._schema_tokenizer or SchemaTokenizer(self._vocabulary)
        return SchemaConstraint(self._schema_tokenizer, grammar, reply_start)

    def _encode(
        self, prompt: object, system: str | None, raw: bool, thinking: bool | None = None
    ) -> tuple[list[int], list[int]]:
        """The prompt's tokens, and those of them that may be kept on disk."""
        messages = [] if raw else checked_messages(prompt, system)
        tokens = (
            self._encoder.raw(valid_text("a raw prompt", prompt)) if raw else self._encoder.chat(messages, thinking)
        )
        backend = self._verifier.backend
        if not tokens:
            raise InputError("the prompt is empty")
        if len(tokens) >= backend.context_limit:
            advice = "raise --context" if len(tokens) < backend.trained_context else "shorten it"
            raise InputError(
                f"the prompt has {len(tokens)} tokens, and the context holds {backend.context_limit}, "
                f"reply included; {advice}"
            )
        return tokens, self._encoder.system_prefix(messages, tokens, thinking) if messages and self._shares_text else []

    def _prepare(self, model: Model, prefix: list[int], length: int, cancelled: Callable[[], bool]) -> int:
        """Make room for `length` tokens, and restore the prefix. Return how many of its tokens were computed."""
        model.backend.reserve(min(length, model.backend.context_limit))
        return self._prefixes.prepare(model.backend, prefix, cancelled) if self._prefixes else 0

    def _learn_reply(self, lead_in: list[int], reply: Reply) -> None:
        if reply.finish_reason == "cancelled" or not reply.text.strip():
            return
        if self._shares_text and self._scheduler:
            self._past.add(lead_in + reply.tokens)
        if self._remembers:
            try:
                self._store.remember(reply.text)
            except EdgespecError as error:
                log.warning("the reply was not remembered: %s", error)

    def suspend(self) -> None:
        """Cancel unfinished work, keep the calibration, and free the models until `resume`. Safe from any thread."""
        self._leaving.set()
        with self._turns.lock:
            if not self._has_models:
                return
            self._leaving.set()  # a new one, if `resume` had the lock
            self._has_models, self._schema_tokenizer = False, None
            self._sources.keep_learned()
            self._verifier.facts[self._power_key] = self._governor.learned()
            affinity.pin(frozenset())
            for model in filter(None, (self._drafter, self._verifier)):
                model.save()
                model.backend.close()

    def resume(self) -> None:
        """Load the models again, if they were freed. If that fails, the engine stays suspended."""
        with self._turns.lock, contextlib.ExitStack() as on_failure:
            if self._has_models:
                return
            if self._closed or not self._reopen:
                raise EdgespecError("the engine is closed")
            verifier, drafter = self._reopen(on_failure)
            for model, before in ((verifier, self._verifier), (drafter, self._drafter)):
                if model and before and model.backend.identity == before.backend.identity:
                    model.facts = before.facts | model.facts  # they may have had nowhere to be kept
            is_same_file = verifier.backend.identity == self._verifier.backend.identity
            self._adopt(verifier, drafter)
            on_failure.pop_all()
            if not is_same_file:
                self._past = self._stored_texts()

    def close(self) -> None:
        """As `suspend`, but for good."""
        self._closed = True
        self.suspend()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _checked_thinking(thinking: object, raw: bool, has_schema: bool) -> bool | None:
    """None leaves it to the chat template."""
    if thinking is None:
        return False if has_schema else None
    if not isinstance(thinking, bool):
        raise InputError(f"thinking must be True, False or None, not {thinking!r}")
    if raw:
        raise InputError("thinking is set through the chat template, which a raw prompt doesn't use")
    if thinking and has_schema:
        raise InputError("a schema holds a reply from its first token, which leaves no room for thinking")
    return thinking


def keep_requests_apart(engine: Engine) -> None:
    """For the server: from now on no reply drafts a later one, and no system message's state goes to disk."""
    engine._shares_text = False


def reader_of(engine: Engine, cancellation: threading.Event | None = None) -> Reader:
    """For reports and redaction. It is not a method, as it is no part of the public interface."""
    cancel = Cancellation(engine._leaving, cancellation)

    def write(context: list[int], prefix: list[int], max_tokens: int, stops: Sequence[str]) -> Reply:
        with engine._turn():
            options = RequestOptions(Sampling(), list(stops), max_tokens)
            return engine._reply(list(context), prefix, options, context[-_LEAD_IN_TOKENS:], cancel)

    return Reader(
        engine._verifier.backend,
        engine._vocabulary,
        engine._encoder,
        lambda: engine._reading_turn(cancel.is_set),
        cancel,
        lambda prefix, length: engine._prepare(engine._verifier, prefix, length, cancel.is_set),
        write,
    )
