"""The scheduler is told durations, so simulated devices can test it without a clock."""

import random

import pytest

from edgespec.backends.base import shared_length
from edgespec.decoding.acceptance import AcceptanceModel
from edgespec.decoding.costs import CostCurve, CostWeights
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.scheduler import Scheduler
from edgespec.drafters.base import Drafter, DraftRequest

FLAT = {1: 25, 8: 30, 16: 51, 32: 100}
STEEP = {1: 50, 2: 56, 4: 72, 8: 125, 32: 480}
SAWTOOTH = {1: 83, 2: 131, 3: 180, 4: 135, 5: 215, 6: 260, 7: 310, 8: 260, 32: 1000}
LINEAR = {1: 50, 32: 1600}


class NoMemory(Drafter):
    def expand(self, contexts, request):
        return [[] for _ in contexts]


class SimulatedDrafter(Drafter):
    """Right with a chance that varies from token to token, which its confidence reflects if it is honest."""

    def __init__(self, text, cost, skill, honest):
        self.text, self.cost, self.skill, self.honest = text, cost, skill, honest
        self.seen, self.seconds = [], 0.0

    def lag(self, context):
        return len(context) - min(shared_length(self.seen, context), len(context) - 1)

    def expand(self, contexts, request):
        return [self.guess(context) for context in contexts]

    def clock(self):
        return self.seconds

    def guess(self, context):
        self.seconds += self.cost(self.lag(context))
        self.seen = list(context)
        dice, skill = random.Random(len(context)), self.skill(len(context))
        chance = dice.betavariate(2 * skill, 2 - 2 * skill) if skill else 0.0
        right = dice.random() < chance and context == self.text[: len(context)]
        return [(self.text[len(context)] if right else 0, chance if self.honest else 0.95)]


def simulate(curve, skill, *, k=None, honest=True, tokens=1500, prompt=100, replies=1, believed=None, learned=None):
    """Return the speed-up over plain decoding, and each round's (position, K)."""
    true_cost, step = CostCurve.through(curve), curve[1] / 10
    drafter_cost = CostCurve.through({1: step, 32: 4 * step})
    learned = {} if learned is None else learned
    scheduler, odds = Scheduler(CostCurve.through(believed or curve), drafter_cost, **learned), AcceptanceModel()
    seconds, rounds = 0.0, []
    for reply in range(replies):
        text = random.Random(reply).choices(range(1, 1000), k=prompt + tokens + 40)
        drafter = SimulatedDrafter(text, drafter_cost, skill if callable(skill) else lambda _: skill, honest)
        proposer = Proposer(scheduler, odds, NoMemory(), drafter, DraftRequest(None), 1000, False, k, drafter.clock)
        context = text[:prompt]
        while len(context) < prompt + tokens:
            before, start, row = drafter.seconds, len(context), 0
            draft = proposer.propose(context, prompt + tokens - start - 1, 31)
            while row is not None:
                context.append(text[len(context)])
                proposer.learn(draft.nodes[row], context[-1])
                row = draft.child_row(row, context[-1])
            scheduler.observe_round(draft.width, true_cost(draft.width), drafter.seconds - before, len(context) - start)
            seconds += true_cost(draft.width) + drafter.seconds - before
            rounds.append((start, draft.width - 1))
    learned.update(scheduler.learned())
    return replies * tokens * curve[1] / seconds, rounds


@pytest.mark.parametrize("curve", [FLAT, STEEP, SAWTOOTH], ids=["flat", "steep", "sawtooth"])
@pytest.mark.parametrize("skill", [0.4, 0.7, 0.9])
def test_auto_keeps_up_with_the_best_fixed_k(curve, skill):
    best_fixed = max(simulate(curve, skill, k=k)[0] for k in (0, 1, 2, 3, 5, 7, 11))
    # Steps are bought one at a time, so on a deep sawtooth it sometimes starts a tooth that doesn't pay as a whole.
    assert simulate(curve, skill)[0] > (0.95 if curve is SAWTOOTH else 0.97) * best_fixed


def test_widths_are_compared_whole_on_a_sawtooth():
    lengths = [k for _, k in simulate(SAWTOOTH, 0.85)[1]]
    assert sum(k in (3, 7) for k in lengths) > 3 * sum(k in (2, 4, 5, 6) for k in lengths)


@pytest.mark.parametrize("honest", [True, False], ids=["unsure", "confidently wrong"])
@pytest.mark.parametrize(("tokens", "replies"), [(300, 1), (20, 40)], ids=["one long reply", "many short ones"])
def test_a_useless_drafter_costs_under_five_percent(honest, tokens, replies):
    assert simulate(FLAT, 0.0, honest=honest, tokens=tokens, replies=replies)[0] > 0.95
    assert simulate(FLAT, 0.0, honest=honest, tokens=tokens, replies=replies, k=3)[0] < 0.8


def test_nothing_is_drafted_where_a_wide_pass_saves_nothing():
    speedup, rounds = simulate(LINEAR, 0.8)
    assert speedup > 0.97
    assert {k for _, k in rounds} == {0}


def test_an_idle_drafter_is_taken_up_again_when_the_text_changes():
    _, rounds = simulate(FLAT, lambda position: 0.0 if position < 500 else 0.85)
    assert max(k for position, k in rounds if 300 < position < 500) <= 1
    late = [k for position, k in rounds if position > 800]
    assert sum(late) / len(late) > 2


def test_a_drafter_left_idle_by_one_process_is_taken_up_by_later_ones_that_each_write_a_short_reply():
    learned = {"acceptance": 0.0}
    speedups = [simulate(FLAT, 0.85, tokens=100, prompt=300, learned=learned)[0] for _ in range(12)]
    assert speedups[0] < 1.01
    assert speedups[-1] > 1.5


def test_a_wrong_calibration_is_corrected_by_the_passes_that_run():
    doubled_flat = {width: 2 * cost for width, cost in FLAT.items()}
    assert simulate(STEEP, 0.8, believed=doubled_flat)[0] > 0.95 * simulate(STEEP, 0.8)[0]


def test_one_stalled_pass_barely_moves_the_curve_and_a_lasting_change_does():
    curve = CostCurve.through(FLAT)
    for _ in range(30):
        curve.observe(8, 30)
    curve.observe(8, 3000)
    assert curve(8) < 1.06 * 30
    for _ in range(40):
        curve.observe(8, 60)
    assert curve(8) == pytest.approx(60, rel=0.03)
    assert curve(1) > 1.5 * 25


def test_break_even_is_the_acceptance_at_which_drafting_starts_to_pay():
    scheduler = Scheduler(CostCurve.through({1: 50, 2: 70, 32: 1600}), CostCurve([10]))
    assert scheduler.break_even() == pytest.approx(0.6, abs=0.002)  # 80 ms for 1.6 tokens
    assert scheduler.break_even(1, steps_per_guess=0) == pytest.approx(0.4, abs=0.002)
    assert 0.6 < scheduler.break_even(2) < 1
    assert Scheduler(CostCurve.through(LINEAR), CostCurve([10])).break_even() == 1
    for acceptance, is_idle in ((0.55, True), (0.9, False)):
        assert Scheduler(scheduler.verifier_cost, scheduler.drafter_cost, acceptance).drafter_is_idle == is_idle


def test_weights_that_charge_for_rows_shorten_the_draft_and_their_unit_doesnt_matter():
    def length(weights):
        scheduler = Scheduler(curve := CostCurve.through(FLAT), None)
        scheduler.reprice(curve, None, weights)
        return scheduler.best_length([0.8**depth for depth in range(1, 12)])

    assert length(CostWeights()) == length(CostWeights(per_second=1000)) > length(CostWeights(per_row=25)) > 0


def test_an_unsettled_curve_takes_its_level_from_the_next_few_passes():
    curve = CostCurve.through(FLAT)
    curve.unsettle(0)
    for seconds in (80, 100, 90):
        curve.observe(8, seconds)
    assert (curve(8), curve(1)) == pytest.approx((90, 75), rel=0.01)
