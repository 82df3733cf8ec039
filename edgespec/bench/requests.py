"""Running a suite under several settings in turn, request by request, so that all meet the same noise."""

import contextlib
import dataclasses
import operator
import statistics
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec.bench.suites import Case
from edgespec.engine.engine import Engine
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models


@dataclass(frozen=True)
class Sample:
    """One request under one setting. Peers leave out what they don't report."""

    category: str
    output: Sequence[int]
    decoded: int  # tokens after the first
    prompt_seconds: float
    decode_seconds: float
    drafted: int = 0
    accepted: int = 0
    rounds: int = 0
    cpu_seconds: float = 0.0
    # These make up decode_seconds.
    verifier_seconds: float = 0.0
    drafter_seconds: float = 0.0  # with its reading of the prompt
    python_seconds: float = 0.0

    @property
    def request_seconds(self) -> float:
        return self.prompt_seconds + self.decode_seconds


Runner = Callable[[Case], Sample]


class EngineRunner(contextlib.ExitStack):
    """An engine with empty draft memory that has learned nothing, on models that other runners may share."""

    def __init__(self, config: LoadConfig, models: Models, **changes: Any) -> None:
        super().__init__()
        home = self.enter_context(tempfile.TemporaryDirectory(prefix="edgespec-bench-"))
        config = dataclasses.replace(config, home=Path(home), **changes)
        self._models = Models(models.verifier) if config.draft_length == 0 else models
        models.verifier.profile.forget_drafting()
        self.engine = Engine(config, self._models)

    def _native_seconds(self) -> list[float]:
        return [model.native_seconds if model else 0.0 for model in self._models]

    def __call__(self, case: Case, is_enough: Callable[[int], bool] = lambda tokens: False) -> Sample:
        verifier, drafter = self._models
        verifier.rewind(0)  # or it would reuse the prompt that the last setting just processed
        if drafter:
            drafter.reset()
        raw = not verifier.tokenizer.chat_template
        prompt = "\n\n".join(message["content"] for message in case.messages) if raw else case.messages
        reply = self.engine.generate(prompt, max_tokens=case.max_tokens, raw=raw, thinking=None if raw else False)
        reply.sequence.step()  # the prompt's round, which is no part of decoding
        native_before = self._native_seconds()
        for _ in reply:
            if is_enough(len(reply.sequence.tokens)):
                reply.cancel()
        stats, native = reply.stats, [*map(operator.sub, self._native_seconds(), native_before)]
        return Sample(
            case.category,
            reply.tokens,
            # The end-of-text token is decoded like any other, and llama-server counts it too.
            max(0, stats.completion_tokens - (reply.finish_reason != "stop")),
            stats.prompt_seconds,
            stats.decode_seconds,
            stats.drafted,
            stats.accepted,
            stats.rounds,
            stats.cpu_seconds,
            native[0],
            native[1],
            stats.decode_seconds - sum(native),
        )


def interleave(
    runners: Mapping[str, Runner], cases: Iterable[Case], report: Callable[[str], None]
) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {name: [] for name in runners}
    names = list(runners)
    for index, case in enumerate(cases):
        report(f"Running {case.id}")
        turn = index % len(names)  # nobody always goes first
        for name in names[turn:] + names[:turn]:
            samples[name].append(runners[name](case))
    return samples


def speed(samples: Sequence[Sample]) -> float:
    seconds = sum(sample.decode_seconds for sample in samples)
    return sum(sample.decoded for sample in samples) / seconds if seconds else 0.0


def speed_ratio(samples: Sequence[Sample], baseline: Sequence[Sample]) -> float | None:
    """The median over requests of the ratio of decoding speeds."""
    pairs = zip(samples, baseline, strict=True)
    ratios = [speed([ours]) / speed([other]) for ours, other in pairs if ours.decoded and other.decoded]
    return statistics.median(ratios) if ratios else None


def summarise(samples: Sequence[Sample], plain: Sequence[Sample]) -> dict[str, Any]:
    """One setting's figures, beside plain decoding of the same requests."""

    def total(field: str) -> float:
        return float(sum(getattr(sample, field) for sample in samples))

    def share(part: str, whole: str) -> float | None:
        return total(part) / total(whole) if total(whole) else None

    pairs = list(zip(samples, plain, strict=True))
    return {
        "requests": len(samples),
        "tokens_per_second": speed(samples),
        "speedup": speed_ratio(samples, plain),
        "first_token_seconds": statistics.median(sample.prompt_seconds for sample in samples),
        "request_seconds": statistics.median(sample.request_seconds for sample in samples),
        "request_time_ratio": statistics.median(ours.request_seconds / other.request_seconds for ours, other in pairs),
        "acceptance": share("accepted", "drafted"),
        "tokens_per_round": share("decoded", "rounds"),
        "cpu_seconds_per_token": total("cpu_seconds") / (total("decoded") + len(samples)),
        "python_share": share("python_seconds", "decode_seconds"),
        "guesses_per_round": share("drafted", "rounds"),
        **{
            f"{part}_seconds_per_round": share(f"{part}_seconds", "rounds")
            for part in ("verifier", "drafter", "python")
        },
        "identical": sum(ours.output == other.output for ours, other in pairs),
    }
