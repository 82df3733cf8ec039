"""Writing conversations one at a time with edgespec's own engine, which on a CPU is far faster than torch."""

import contextlib
import random
from collections.abc import Iterator

from edgespec.decoding.sampler import Sampling
from edgespec.engine.engine import Engine
from edgespec.engine.request import Prompt, RequestOptions
from edgespec.engine.sequence import Sequence
from edgespec.training.author import CONTEXT, MIN_P, Script


class EngineWriter:
    """`end` stands for whichever token ended a reply, since the engine leaves that out."""

    def __init__(self, engine: Engine, end: int, seed: int) -> None:
        self._core, self._end, self._random = engine.core, end, random.Random(seed)

    def run(self, scripts: Iterator[Script]) -> Iterator[None]:
        """Yields after each round. A prompt that fills the context ends its script."""
        context = min(CONTEXT, self._core.verifier.context_limit)
        for script in scripts:
            with contextlib.closing(script), contextlib.suppress(StopIteration):
                prompt, limit, temperature = next(script)
                while len(prompt) < context:
                    sampling = Sampling(temperature=temperature, min_p=MIN_P, seed=self._random.getrandbits(32))
                    options = RequestOptions(sampling, max_tokens=min(limit, context - len(prompt)))
                    with self._core.turn():
                        sequence = Sequence(self._core, Prompt(prompt, []), options)
                    while sequence.finish_reason is None:
                        sequence.step()
                        yield
                    ending = [self._end] if sequence.finish_reason == "stop" else []
                    prompt, limit, temperature = script.send(sequence.tokens + ending)
            yield
