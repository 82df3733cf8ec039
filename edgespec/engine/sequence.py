"""One request's state, and the step that advances it by a round."""

import functools
import threading
from collections import abc
from typing import Literal

from edgespec.backends.base import RestAndCheck, reusable_length
from edgespec.backends.tokenizer import encode_within_text
from edgespec.decoding.logprobs import Logprob, Scores
from edgespec.decoding.loop import Round, decode
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.sampler import Sampler
from edgespec.drafters.base import DraftRequest
from edgespec.drafters.memory.drafter import Guide, MemoryDrafter
from edgespec.drafters.memory.prediction import Prediction
from edgespec.drafters.window import windowed
from edgespec.engine.core import EngineCore
from edgespec.engine.output import Output
from edgespec.engine.request import Prompt, RequestOptions
from edgespec.engine.stats import Stats
from edgespec.errors import InputError
from edgespec.power.trace import TracedRound
from edgespec.power.usage import Usage
from edgespec.system.cancellation import Cancellation
from edgespec.text.reply_parser import ReplyParser

FinishReason = Literal["stop", "length", "tool_calls", "cancelled"]

# Enough of the prompt's end, the opening of the assistant's turn, to find how past replies began.
_LEAD_IN_TOKENS = 3
# Room for this much is made before the prompt is processed, when growing the cache is cheapest.
_USUAL_REPLY_TOKENS = 256
# A tool call drafts itself, and most end before a smaller model would have earned back the cost of reading the tools.
_SHORT_CALL_TOKENS = 80
# Energy is called measured if a meter covered at least this much of the reply's time.
_MEASURED_SHARE = 0.9


class Sequence:
    """Make it within a turn of the core. No model runs until the first `step`."""

    def __init__(
        self, core: EngineCore, prompt: Prompt, options: RequestOptions, cancel: threading.Event | None = None
    ) -> None:
        self._core, self._prompt, self._options = core, prompt, options
        self.cancellation = Cancellation(core.unloading, cancel)
        parser = ReplyParser(core.tokenizer, prompt.layout, options.stops)
        self.output = Output(core.tokenizer, parser)
        self.tokens: list[int] = []
        self.trace: list[TracedRound] = []
        self.finish_reason: FinishReason | None = None
        verifier, sampling, start = core.verifier, options.sampling, len(prompt.tokens)
        self.stats = Stats(prompt_tokens=start, seed=sampling.seed if sampling.temperature else None)
        self.stats.kernels, self.stats.exact = verifier.kernels, not verifier.inexact_reason
        self._measured_seconds = 0.0

        self._context = list(prompt.tokens)  # the loop extends it
        self._room = min(verifier.context_limit - start, options.max_tokens or verifier.context_limit)
        self._usual_length = start + min(self._room, _USUAL_REPLY_TOKENS)
        constraint = None
        if options.schema is not None or options.calls:
            from edgespec.engine.grammar import reply_constraint

            constraint = reply_constraint(core.schema_tokenizer, parser, options.schema, options.calls, start)
        self._sampler = Sampler(sampling, start, constraint.allowed if constraint else None, core.tokenizer.suppressed)
        self._prediction = self._new_prediction(options.prediction) if options.prediction else None
        self._proposer = self._new_proposer(constraint.guide if constraint else None)
        self._waiting_drafter = None
        if self._proposer and options.calls and core.drafter and core.drafter.kind in ("model", "bridged"):
            self._waiting_drafter, self._proposer.drafter = self._proposer.drafter, None
        self._rounds = self._decode()

    def _new_prediction(self, text: str) -> Prediction:
        if not self._core.scheduler:
            raise InputError("a prediction is a draft, and this model is decoding without drafts")
        return Prediction(encode_within_text(self._core.tokenizer, text), self._context)

    def _new_proposer(self, guide: Guide | None) -> Proposer | None:
        core, cancelled = self._core, self.cancellation.is_set
        if not core.scheduler:
            return None
        restore = functools.partial(core.restore_prefix, cancelled=cancelled)
        return Proposer(
            core.scheduler,
            core.acceptance,
            MemoryDrafter(self._context, core.past, self._prediction, guide),
            core.drafter and windowed(core.drafter, self._prompt.tokens, self._prompt.prefix),
            DraftRequest(self._sampler.rank, cancelled, self._usual_length, self._prompt.prefix, restore),
            core.tokenizer.size,
            core.verifier.can_branch,
            core.draft_length,
        )

    def _decode(self) -> abc.Iterator[Round]:
        core, context = self._core, self._context
        pause = functools.partial(core.lock.pause, self.cancellation.is_set)
        verifier, cancelled = core.verifier, RestAndCheck(pause, self.cancellation.is_set)
        if core.conversations:
            core.conversations.switch_to(context)
        verifier.reserve(self._usual_length)
        computed = core.restore_prefix(verifier, self._prompt.prefix, cancelled)
        self.stats.cached_tokens = max(0, reusable_length(verifier, context) - computed)
        yield from decode(
            verifier, self._sampler, self._proposer, context, self._room, cancelled, self._options.logprobs
        )

    def step(self) -> None:
        """Process the prompt, or decode one round. Any thread may call it."""
        lock = self._core.lock
        with lock.condition:
            rested = lock.rest(self.cancellation.is_set)
            if self.finish_reason is not None:
                return
            try:
                reason = self._run_round(rested)
            except BaseException:
                self.finish_reason = "cancelled"  # what was streamed so far stays readable
                raise
            if reason:
                self._finish(reason)

    def _run_round(self, rested: float) -> FinishReason | None:
        core, cancelled = self._core, self.cancellation.is_set
        first, accepted = not self.tokens, self.stats.accepted
        if cancelled():  # the models may be gone, so they are left alone
            self._charge(Usage("round", rested=rested), first)
            return "cancelled"
        is_no_short_call = len(self.output.parts) > len(self.output.calls) or len(self.tokens) > _SHORT_CALL_TOKENS
        if self._proposer and self._waiting_drafter and is_no_short_call:
            self._proposer.drafter = self._waiting_drafter
        with core.lock.work("prompt" if first else "round", rested) as usage:
            latest = next(self._rounds, None)
            reason = self._append(latest) if latest else "cancelled" if cancelled() else "length"
            usage.round = None if first else latest
        self.stats.exact = not core.verifier.inexact_reason
        self._charge(usage, first)
        if usage.round:
            self.trace.append(usage.traced(usage.round, self.stats.accepted - accepted, core.governor.mode))
            self.stats.count_round(usage.round.drafted, core.governor.mode, usage.config.name)
        return reason

    def _append(self, latest: Round) -> FinishReason | None:
        tokenizer, stats = self._core.tokenizer, self.stats
        for index, token in enumerate(latest.tokens):
            if tokenizer.ends_reply(token):
                return "stop"
            self.tokens.append(token)
            if latest.scores:
                self.output.logprobs.append(self._spelled(latest.scores[index]))
            stats.completion_tokens += 1
            stats.accepted += latest.origin(index) == "drafted"
            self.output.push(token, latest.origin(index))
            if self.output.stopped:
                return "stop"
        return None

    def _spelled(self, scores: Scores) -> Logprob:
        picked, *top = (Logprob(token, self._core.tokenizer.piece(token), value) for token, value in scores)
        return picked._replace(top=tuple(top))

    def _charge(self, usage: Usage, first: bool) -> None:
        stats = self.stats
        if first:
            stats.prompt_seconds += usage.seconds + usage.rested
        else:
            stats.decode_seconds += usage.seconds + usage.rested
        stats.cpu_seconds += usage.cpu_seconds
        stats.rested_seconds += usage.rested
        stats.joules += usage.joules
        self._measured_seconds += usage.measured_seconds

    def _finish(self, reason: FinishReason) -> None:
        stats, governor = self.stats, self._core.governor
        if self._measured_seconds > _MEASURED_SHARE * (stats.prompt_seconds + stats.decode_seconds):
            stats.energy = "measured"
        stats.joules_per_token = stats.joules / stats.completion_tokens if stats.completion_tokens else None
        if governor.mode:
            stats.power_mode, stats.power_reason = governor.mode, governor.reason
        if self._prediction:
            stats.prediction_accepted, stats.prediction_rejected = self._prediction.tally(stats.completion_tokens)
        if self._proposer and stats.rounds:
            stats.judge_drafting(self._proposer)
        self.output.finish()
        self.finish_reason, text = "tool_calls" if reason == "stop" and self.output.calls else reason, self.output.text
        if reason != "cancelled" and (text.strip() or self.output.calls):
            lead_in = [] if self._options.raw else self._prompt.tokens[-_LEAD_IN_TOKENS:]
            self._core.remember(lead_in + self.tokens, text)
