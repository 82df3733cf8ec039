"""How much to draft, and from which source.

The aim is the most tokens for the cost, which its weights make time, energy or a blend. So cost has a price, the
rate at which it has lately bought tokens, and a row in the pass or a step of the drafter is bought only if it
should earn more than that. The scheduler is told durations and verdicts; it reads no clock and no file.
"""

from collections.abc import Iterable, Sequence

from edgespec.decoding.costs import TIME, CostCurve, CostWeights

_PRIOR_ACCEPTANCE = 0.6
# About fifty rounds, and forty verdicts: a paragraph.
_RATE_MEMORY = 0.98
_RECENT_VERDICTS = 40
# What the starting acceptance counts for, so that a useless drafter is found out within a few rounds.
_PRIOR_VERDICTS = 6
# A drafter's step also yields runners-up and lets the draft go on. In replays of the built-in suites, that
# made it worth about this much more than its first choice, for each unit of acceptance.
_STEP_BONUS = 1.3
# The share of decoding's cost that goes on asking a drafter that doesn't seem to pay.
_EXPLORATION_SHARE = 0.015
# A reply's length is unknown. The drafter's prefill has to pay within about this many tokens.
_HORIZON = 64
# Rows that cost nothing still take time to find.
LEAST_CHANCE = 0.02


def expected_tokens(acceptance: float, length: int) -> float:
    """From a round that drafts a plain run, the verifier's own token included."""
    return length + 1 if acceptance >= 1 else (1 - acceptance ** (length + 1)) / (1 - acceptance)


def break_even(round_costs: Iterable[tuple[int, float]], plain_cost: float) -> float:
    """The least acceptance at which some (K, cost of a round) beats plain decoding; 1 if none ever does."""
    least = 1.0
    for length, cost in round_costs:
        low, high = 0.0, least
        while high - low > 0.001 and expected_tokens(high, length) * plain_cost > cost:
            middle = (low + high) / 2
            low, high = (low, middle) if expected_tokens(middle, length) * plain_cost > cost else (middle, high)
        least = high
    return least


class Scheduler:
    def __init__(
        self,
        verifier_cost: CostCurve,
        drafter_cost: CostCurve | None,
        acceptance: float = _PRIOR_ACCEPTANCE,
        exploration_budget: float = 0.0,
    ) -> None:
        """The curves are in seconds. The last two are what `learned` returned in an earlier process."""
        self.verifier_cost, self.drafter_cost, self._weights = verifier_cost, drafter_cost, TIME
        # How often asking the drafter gives the right token where memory's first choice is wrong or missing.
        self.acceptance = acceptance
        self._recent_cost = 4 * verifier_cost(1)
        self._recent_tokens = 4 * (1.5 if drafter_cost else 1.0)
        self._usual_width = 1.0
        self._exploration_budget = exploration_budget
        self._exploration_price = 0.0
        self._verdicts = _PRIOR_VERDICTS
        self._begin_round()

    def learned(self) -> dict[str, float]:
        """Without the budget, an idle drafter would never be tried again by processes that each write one reply."""
        return {"acceptance": self.acceptance, "exploration_budget": self._exploration_budget}

    def reprice(self, verifier_cost: CostCurve, drafter_cost: CostCurve | None, weights: CostWeights) -> None:
        """Go on with other threads or another objective, keeping what is known about the text."""
        width = round(self._usual_width)
        before = self._pass(width)
        self.verifier_cost, self.drafter_cost, self._weights = verifier_cost, drafter_cost, weights
        self._recent_cost *= self._pass(width) / before
        self._begin_round()

    def _begin_round(self) -> None:
        self._plain = self._pass(1)
        self._rate = max(self._recent_tokens / self._recent_cost, 1 / self._plain)  # tokens for a unit of cost
        self._drafter_saving: float | None = None  # worked out when first needed

    def _pass(self, width: int) -> float:
        return self._weights.of_pass(self.verifier_cost(width), width)

    def _steps(self, tokens: int) -> float:
        return self._weights.per_drafting_second * self.drafter_cost(tokens) if self.drafter_cost else 0.0

    def may_earn_row(self, chance: float, width: int) -> bool:
        """Whether a guess of this chance could be worth widening a pass of `width`."""
        return chance > self._price_of_row(width)

    def _price_of_row(self, width: int) -> float:
        cost = (
            self._weights.per_second * self.verifier_cost.price_of_row(min(width, self.verifier_cost.max_width))
            + self._weights.per_row
        )
        return max(LEAST_CHANCE, self._rate * cost)

    def best_length(self, chances: Sequence[float]) -> int:
        """How many of the guesses to verify. Whole widths are compared, since cost need not rise evenly."""
        best, best_value, expected = 0, -self._rate * self._plain, 0.0
        for count, chance in enumerate(chances, 1):
            expected += chance
            if (value := expected - self._rate * self._pass(count + 1)) > best_value:
                best, best_value = count, value
        return best

    def step_cost(self, fed: int, serial_share: float = 0.0) -> float:
        """Of a step that feeds this many guesses: in one pass, unless each takes that share of a step."""
        return self._steps(1) * (1 + serial_share * (fed - 1)) if serial_share else self._steps(fed)

    def step_pays(self, cost: float, chance: float, memory_odds: float, width: int, waiting: Iterable[float]) -> bool:
        """Whether to ask the drafter what follows a guess of this chance, given memory's odds there.

        The pass has `width` rows so far, and `waiting` holds the chances of the guesses not yet in it, best first.
        """
        if self.drafter_cost is None:
            return False
        worth = self.acceptance * (1 + _STEP_BONUS * self.acceptance)
        # Where memory is unsure too, the drafter also settles which of its candidates to follow.
        gain = chance * (1 - memory_odds) * min(worth, 1 + memory_odds)
        surplus = gain - self._rate * cost
        if surplus <= 0:
            return False
        # The new guess needs a row: one more than those that the waiting guesses will earn, or the weakest's.
        row_price, rows = self._price_of_row(width), width
        for rival in waiting:
            if rival <= row_price:
                break
            rows += 1
            row_price = min(rival, self._price_of_row(rows))
        # What the step is worth beyond its first choice needs a row too.
        bonus = max(0.0, gain - chance * (1 - memory_odds) * self.acceptance)
        needed = 1 - self.acceptance * (1 - self.acceptance)  # no row is, if the drafter turns out to be unsure
        return surplus > needed * row_price + min(bonus, self._price_of_row(rows + 1))

    def prefill_pays(self, lag: int, tokens_left: int) -> bool:
        """Whether to feed the drafter the `lag` tokens that it hasn't seen, the prompt perhaps."""
        if self.drafter_cost is None:
            return False
        if lag == 1 and self._plain * (1 + self.acceptance) > self._pass(2) + self._steps(1):
            return True  # the usual case, without comparing every K
        return self._saving_per_token() * min(tokens_left, _HORIZON) > self._steps(lag) - self._steps(1)

    def _round_costs(self) -> list[tuple[int, float]]:
        step, lengths = self._steps(1), range(1, min(8, self.verifier_cost.max_width))
        return [(length, self._pass(length + 1) + length * step) for length in lengths]

    def _saving_per_token(self) -> float:
        """Over plain decoding, by the drafter at the best fixed K."""
        if self._drafter_saving is None:
            costs = (cost / expected_tokens(self.acceptance, length) for length, cost in self._round_costs())
            self._drafter_saving = max(0.0, self._plain - min(costs, default=self._plain))
        return self._drafter_saving

    @property
    def drafter_is_idle(self) -> bool:
        """Whether it would be asked only to explore, even where memory has nothing to offer."""
        if self.drafter_cost is None:
            return False
        return not (self.step_pays(self._steps(1), 1.0, 0.0, 1, ()) and self._saving_per_token() > 0)

    def break_even(self, length: int | None = None, steps_per_guess: float = 1.0) -> float:
        """The acceptance below which drafting costs more than it saves, at this K or at the best."""
        if length is None:
            return break_even(self._round_costs(), self._plain)
        return break_even([(length, self._pass(length + 1) + self._steps(1) * length * steps_per_guess)], self._plain)

    def explore(self, lag: int) -> bool:
        """Whether to ask the drafter although it doesn't seem to pay, since the text may have changed."""
        if self.drafter_cost is None:
            return False
        self._exploration_price = self._steps(lag)
        if self._exploration_budget < self._exploration_price:
            return False
        self._exploration_budget -= self._exploration_price
        return True

    def observe_verdict(self, drafter_was_right: bool) -> None:
        self._verdicts = min(self._verdicts + 1, _RECENT_VERDICTS)
        self.acceptance += (drafter_was_right - self.acceptance) / self._verdicts

    def observe_step(self, width: int, seconds: float) -> None:
        if self.drafter_cost:
            self.drafter_cost.observe(width, seconds)

    def observe_round(self, width: int, verify_seconds: float, draft_seconds: float, tokens: int) -> None:
        self.verifier_cost.observe(width, verify_seconds)
        # Estimates stand in for the durations, which a stall or a long catch-up would inflate.
        seconds, weights = self.verifier_cost(width), self._weights
        cost = weights.of_pass(seconds, width) + weights.per_drafting_second * min(draft_seconds, seconds)
        self._recent_cost = self._recent_cost * _RATE_MEMORY + cost
        self._recent_tokens = self._recent_tokens * _RATE_MEMORY + tokens
        self._usual_width += (width - self._usual_width) / 8
        self._begin_round()
        # Capped, or what was saved up while the drafter paid would all be spent once it stopped paying.
        if self._exploration_budget < self._exploration_price + self._plain:
            self._exploration_budget += _EXPLORATION_SHARE * cost
