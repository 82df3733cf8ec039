"""How much to draft, and from which source.

The aim is the most tokens per second. So time has a price, the rate at which tokens have lately been
committed, and a row in the pass or a step of the drafter is bought only if it should earn more than that.
The scheduler is told durations and verdicts; it reads no clock and no file.
"""

from collections.abc import Iterable, Sequence

from edgespec.decoding.costs import CostCurve

_PRIOR_ACCEPTANCE = 0.6
# About fifty rounds, and forty verdicts: a paragraph.
_RATE_MEMORY = 0.98
_RECENT_VERDICTS = 40
# What the starting acceptance counts for, so that a useless drafter is found out within a few rounds.
_PRIOR_VERDICTS = 6
# A drafter's step also yields runners-up and lets the draft go on. In replays of the built-in suites, that
# made it worth about this much more than its first choice, for each unit of acceptance.
_STEP_BONUS = 1.3
# The share of decoding time that goes on asking a drafter that doesn't seem to pay.
_PROBE_SHARE = 0.015
# A reply's length is unknown. Catching the drafter up has to pay within about this many tokens.
_HORIZON = 64
# Rows that cost nothing still take time to find.
LEAST_CHANCE = 0.02


class Scheduler:
    def __init__(
        self,
        verifier_cost: CostCurve,
        drafter_cost: CostCurve | None,
        acceptance: float = _PRIOR_ACCEPTANCE,
        probe_allowance: float = 0.0,
    ) -> None:
        """The last two are what `learned` returned in an earlier process."""
        self.verifier_cost, self.drafter_cost = verifier_cost, drafter_cost
        # How often asking the drafter gives the right token where memory's first choice is wrong or missing.
        self.acceptance = acceptance
        self._recent_seconds = 4 * verifier_cost(1)
        self._recent_tokens = 4 * (1.5 if drafter_cost else 1.0)
        self._probe_allowance = probe_allowance
        self._probe_price = 0.0
        self._verdicts = _PRIOR_VERDICTS
        self._drafted_token_seconds: float | None = None  # with the best fixed K; worked out once a round

    def learned(self) -> dict[str, float]:
        """Without the allowance, a parked drafter would never be probed by processes that each write one reply."""
        return {"acceptance": self.acceptance, "probe_allowance": self._probe_allowance}

    @property
    def rate(self) -> float:
        """Tokens per second: the price of time."""
        return max(self._recent_tokens / self._recent_seconds, 1 / self.verifier_cost(1))

    def may_earn_row(self, chance: float, width: int) -> bool:
        """Whether a guess of this chance could be worth widening a pass of `width`."""
        return chance > self._price_of_row(width)

    def _price_of_row(self, width: int) -> float:
        return max(LEAST_CHANCE, self.rate * self.verifier_cost.price_of_row(width))

    def best_length(self, chances: Sequence[float]) -> int:
        """How many of the guesses to verify. Whole widths are compared, since cost need not rise evenly."""
        rate, best, expected = self.rate, 0, 0.0
        best_value = -rate * self.verifier_cost(1)
        for count, chance in enumerate(chances, 1):
            expected += chance
            if (value := expected - rate * self.verifier_cost(count + 1)) > best_value:
                best, best_value = count, value
        return best

    def step_pays(self, chance: float, memory_odds: float, width: int, waiting: Iterable[float]) -> bool:
        """Whether to ask the drafter what follows a guess of this chance, given memory's odds there.

        The pass has `width` rows so far, and `waiting` holds the chances of the guesses not yet in it, best first.
        """
        if self.drafter_cost is None:
            return False
        worth = self.acceptance * (1 + _STEP_BONUS * self.acceptance)
        # Where memory is unsure too, the drafter also settles which of its candidates to follow.
        gain = chance * (1 - memory_odds) * min(worth, 1 + memory_odds)
        surplus = gain - self.rate * self.drafter_cost(1)
        if surplus <= 0:
            return False
        # The new guess needs a row: one more than those that the waiting guesses will earn, or the weakest's.
        row_price = self._price_of_row(width)
        for extra, rival in enumerate(waiting, 1):
            if rival <= row_price:
                break
            row_price = min(rival, self._price_of_row(width + extra))
        return surplus > row_price

    def catching_up_pays(self, lag: int, tokens_left: int) -> bool:
        """Whether to feed the drafter the `lag` tokens that it hasn't seen, the prompt perhaps."""
        if self.drafter_cost is None:
            return False
        step, plain = self.drafter_cost(1), self.verifier_cost(1)
        if self._drafted_token_seconds is None:
            self._drafted_token_seconds, expected = plain, 1.0
            for length in range(1, min(8, self.verifier_cost.max_width)):
                expected += self.acceptance**length
                seconds = (self.verifier_cost(length + 1) + length * step) / expected
                self._drafted_token_seconds = min(self._drafted_token_seconds, seconds)
        return (plain - self._drafted_token_seconds) * min(tokens_left, _HORIZON) > self.drafter_cost(lag) - step

    def take_probe(self, lag: int) -> bool:
        """Whether to ask the drafter although it doesn't seem to pay, since the text may have changed."""
        if self.drafter_cost is None:
            return False
        self._probe_price = self.drafter_cost(lag)
        if self._probe_allowance < self._probe_price:
            return False
        self._probe_allowance -= self._probe_price
        return True

    def observe_verdict(self, drafter_was_right: bool) -> None:
        self._verdicts = min(self._verdicts + 1, _RECENT_VERDICTS)
        self.acceptance += (drafter_was_right - self.acceptance) / self._verdicts

    def observe_round(self, width: int, verify_seconds: float, draft_seconds: float, tokens: int) -> None:
        self.verifier_cost.observe(width, verify_seconds)
        self._drafted_token_seconds = None
        # Estimates stand in for the durations, which a stall or a long catch-up would inflate.
        seconds = self.verifier_cost(width) + min(draft_seconds, self.verifier_cost(width))
        self._recent_seconds = self._recent_seconds * _RATE_MEMORY + seconds
        self._recent_tokens = self._recent_tokens * _RATE_MEMORY + tokens
        # Capped, or time saved up while the drafter paid would all be spent once it stopped paying.
        if self._probe_allowance < self._probe_price + self.verifier_cost(1):
            self._probe_allowance += _PROBE_SHARE * seconds
