"""Having the verifier write the replies that drafters are then judged on."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edgespec.engine import Engine
from edgespec.errors import InputError
from edgespec.model import Model
from edgespec.power.settings import PowerSettings
from edgespec.power.trace import TracedRound
from edgespec.prefixes import MIN_TOKENS
from edgespec.suites import Case

log = logging.getLogger("edgespec")

# However slow the device, a suite's first reply gets this far.
_LEAST_TOKENS = 24
# A reply that has begun may run this far past its suite's share of the time.
_OVERRUN = 1.15
_GOLDEN_RATIO = 0.618


class Written(NamedTuple):
    suite: str
    case: Case
    prompt: list[int]
    stored: int  # how many of the prompt's tokens a drafter would restore from disk
    tokens: list[int]
    rounds: list[TracedRound]


class Writer:
    """An engine that starts with empty draft memory, and neither reads nor writes the user's."""

    def __init__(self, verifier: Model, drafter: Model | None, home: Path, report: Callable[[str], None]) -> None:
        fresh, power = drafter and drafter.unlearned(), PowerSettings("performance")
        self._engine = Engine(verifier.unlearned(), fresh, k=None, home=home, memory=False, remember=False, power=power)
        self._engine._shares_text = True  # in RAM only
        self._is_raw, self._report = not verifier.backend.vocabulary.chat_template, report

    def write_suites(self, suites: Mapping[str, Sequence[Case]], seconds: float) -> list[Written]:
        """As many of each suite's replies as its share of the time allows."""
        written: list[Written] = []
        refusal, end = "", time.monotonic() + seconds
        for index, (suite, cases) in enumerate(suites.items()):
            began, earlier = time.monotonic(), len(written)
            share = max(0.0, end - began) / (len(suites) - index)
            for case in _spread(cases):
                done, used = len(written) - earlier, time.monotonic() - began
                if done and used + used / done / 2 > share:
                    break
                try:
                    one = self.write(suite, case, case.max_tokens, began + share * _OVERRUN)
                except InputError as error:
                    log.warning("%s is left out: %s", case.id, refusal := str(error))
                    continue
                written += [one] if one.rounds and len(one.tokens) > 1 else []
        if not written:
            raise InputError(f"there is nothing to measure: {refusal or 'no reply was longer than a token'}")
        return written

    def write(self, suite: str, case: Case, max_tokens: int, deadline: float = float("inf")) -> Written:
        asked = "\n\n".join(message["content"] for message in case.messages) if self._is_raw else case.messages
        prompt, prefix = self._engine._encode(asked, None, self._is_raw)
        self._report(f"Replying to {case.id}")
        reply = self._engine.generate(asked, max_tokens=max_tokens, raw=self._is_raw)
        for count, _ in enumerate(reply):
            if count >= _LEAST_TOKENS and time.monotonic() > deadline:
                reply.cancel()
        return Written(suite, case, prompt, len(prefix) * (len(prefix) >= MIN_TOKENS), reply.tokens, reply.trace)


def _spread(cases: Sequence[Case]) -> list[Case]:
    """In an order whose every beginning samples the whole suite, which may be sorted by kind."""
    return [cases[index] for index in sorted(range(len(cases)), key=lambda index: index * _GOLDEN_RATIO % 1)]
