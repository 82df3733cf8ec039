"""Other ways to choose K. They see no costs, so each is played once on a text and then priced on every device."""

import functools
import itertools
from collections import Counter

from edgespec.decoding.acceptance import AcceptanceModel
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.scheduler import Scheduler
from edgespec.power.policy.objective import ENERGY_WEIGHTS, Objective
from simulator.hardware import MEAN_DELAY
from simulator.recordings import ReplayedReply, workload

_FIXED_LENGTHS = (0, 1, 2, 3, 4, 5, 7, 9, 11, 15)
_LONGEST = 15


def replies(text):
    return list(itertools.islice(workload(text), 16))


def _plus_two_minus_one(k, drafted, accepted):
    """Two more after a round in which every guess was accepted, else one fewer."""
    return min(k + 2, _LONGEST) if accepted == drafted else max(1, k - 1)


def _acceptance_only():
    """The run that the recent acceptance predicts, and the least drafting while that is under 60%."""
    hits, misses = 3.0, 2.0

    def rule(k, drafted, accepted):
        nonlocal hits, misses
        hits, misses = 0.9 * hits + accepted, 0.9 * misses + (accepted < drafted)
        return 1 if hits < 1.5 * misses else min(_LONGEST, round(1 + hits / max(misses, 0.01)))

    return rule


def _play(text, k, rule=None, *, drafter=True):
    """As `--k N` would. Return the passes for a token, by width and whether they are the drafter's."""
    scheduler, acceptance = Scheduler(CostCurve([1.0] * (_LONGEST + 1)), None), AcceptanceModel()
    passes, tokens = Counter(), 0
    on_step = (lambda width: passes.update([(width, True)])) if drafter else None
    for recording in replies(text):
        reply = ReplayedReply(recording, scheduler, acceptance, on_step)
        while not reply.finished:
            reply.proposer.fixed_length = k
            latest = reply.play_round()
            passes[latest.drafted + 1, False] += 1
            tokens += len(latest.tokens)
            k = rule(k, latest.drafted, len(latest.tokens) - 1) if rule else k
    return {kind: count / tokens for kind, count in passes.items()}


@functools.cache
def _fixed(text):
    return {(k, drafter): _play(text, k, drafter=drafter) for k in _FIXED_LENGTHS for drafter in (True, False)}


@functools.cache
def _rules(text):
    return {
        "K=4": _fixed(text)[4, True],
        "+2/-1": _play(text, 5, _plus_two_minus_one),
        "acceptance only": _play(text, 3, _acceptance_only()),
    }


def _token_costs(device, passes):
    """For each thread config: seconds, and joules above idle."""
    for config in device.configs():
        costs = [(device.cost(config, width, drafter=small), count) for (width, small), count in passes.items()]
        yield tuple(MEAN_DELAY * sum(cost[part] * count for cost, count in costs) for part in (0, 1))


def _score(device, mode, passes):
    """On the threads that suit them best."""
    return min(Objective(ENERGY_WEIGHTS[mode], device.idle_watts).score(*cost) for cost in _token_costs(device, passes))


def best_fixed(device, text, mode):
    """The score and K of the fixed K, source and threads that would have been best, had they been known beforehand."""
    return min((_score(device, mode, passes), k) for (k, _), passes in _fixed(text).items())


def compare(device, text, mode, run):
    """The costs of a run on `replies(text)` and of the usual rules, as multiples of the best fixed choice's."""
    token = run.seconds / run.tokens, (run.joules - device.idle_watts * run.seconds) / run.tokens
    scores = {"edgespec": Objective(ENERGY_WEIGHTS[mode], device.idle_watts).score(*token)}
    scores |= {name: _score(device, mode, passes) for name, passes in _rules(text).items()}
    best = best_fixed(device, text, mode)[0]
    return {name: score / best for name, score in scores.items()}


def best_sustained(device, text, seconds):
    """Tokens a second from the best fixed choice, paced by one who knows the die's temperature and its physics.

    It starts cool, runs flat out up to the trip, and is then held exactly there.
    """
    costs = {cost for passes in _fixed(text).values() for cost in _token_costs(device, passes)}
    # Only a choice that no other beats in both time and energy can win.
    useful = [own for own in costs if not any(other[0] < own[0] and other[1] < own[1] for other in costs)]
    return max(_held_at_trip(device, joules / time, seconds) / time for time, joules in useful)


def _held_at_trip(device, watts, seconds):
    """The share of the time for which work of these watts can run."""
    cooling, step, worked = device.cooling, 0.25, 0.0
    case, rise = cooling.case_c_per_watt * device.idle_watts, cooling.die_c_per_watt * device.idle_watts
    case_rate, die_rate = step / cooling.case_seconds, step / cooling.die_seconds
    for _ in range(round(seconds / step)):
        case, rise = case * (1 - case_rate), rise * (1 - die_rate)
        case_gain, die_gain = case_rate * cooling.case_c_per_watt, die_rate * cooling.die_c_per_watt
        most = (cooling.trip_c - cooling.ambient_c - case - rise) / (case_gain + die_gain)
        drawn = min(most, device.idle_watts + watts)
        case, rise = case + case_gain * drawn, rise + die_gain * drawn
        worked += step * (drawn - device.idle_watts) / watts
    return worked / seconds
