"""Recorded replies: at each place, what memory and the drafter guessed, and whether it was the verifier's token.

They are SmolLM2 1.7B's, with the 135M as drafter, to seven requests from each built-in suite. Tokens are renumbered
at each place, with 0 for the verifier's, so a recording holds no text.
"""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

from edgespec.backends.base import MAX_WIDTH, shared_length
from edgespec.decoding.loop import Round
from edgespec.decoding.proposer import Proposer
from edgespec.drafters.base import Drafter, DraftRequest
from edgespec.drafters.memory.suffix_index import Match

RIGHT, WRONG = 0, 99


class Recording(NamedTuple):
    suite: str
    prompt_tokens: int
    matches: list[list[Match]]  # by place
    guesses: list[list[tuple[int, float]]]


def _read(line):
    fields = json.loads(line)
    matches = [[Match(*match) for match in place[0]] for place in fields["places"]]
    return Recording(fields["suite"], fields["prompt_tokens"], matches, [place[1] for place in fields["places"]])


RECORDED = [_read(line) for line in Path(__file__).with_name("recordings.jsonl").read_text().splitlines()]


def spoiled(recording):
    """The same confident guesses, all wrong: text that neither source knows."""
    matches = [[m._replace(token=m.token or WRONG) for m in place if m.length < 3] for place in recording.matches]
    guesses = [[(token or WRONG, confidence) for token, confidence in place] for place in recording.guesses]
    return recording._replace(matches=matches, guesses=guesses)


def workload(name):
    """Endless. `drifting` goes from field reports to general prompts to text on which drafts fail, and round again."""
    field, general = ([one for one in RECORDED if one.suite == suite] for suite in ("field", "general"))
    drifting = [*field, *general, *map(spoiled, general[:2])]
    return itertools.cycle({"field": field, "general": general, "drifting": drifting}[name])


class _Replayed(Drafter):
    """After a wrong guess it gives what was recorded at that depth, to no avail."""

    def __init__(self, places, unread_prompt=0, on_step=None):
        self._places, self._unread_prompt, self._on_step, self._seen = places, unread_prompt, on_step, []

    def lag(self, context):
        return self._unread_prompt + len(context) - min(shared_length(self._seen, context), len(context) - 1)

    def expand(self, contexts, request):
        (context,) = contexts
        if self._on_step:
            self._on_step(self.lag(context))
            self._seen, self._unread_prompt = list(context), 0
        return [self._places[len(context)]]


class ReplayedReply:
    """The real proposer on a recording. `on_step` is told the width of each drafter's step; without it, none runs."""

    def __init__(self, recording, scheduler, acceptance, on_step, clock=float):
        memory, request = _Replayed(recording.matches), DraftRequest(rank=None)
        drafter = _Replayed(recording.guesses, recording.prompt_tokens, on_step) if on_step else None
        self.proposer = Proposer(scheduler, acceptance, memory, drafter, request, WRONG + 1, False, clock=clock)
        self._context, self._length = [RIGHT], len(recording.matches)

    @property
    def finished(self):
        return len(self._context) >= self._length

    def play_round(self):
        draft, path = self.proposer.propose(self._context, self._length - len(self._context) - 1, MAX_WIDTH - 1), [0]
        while (row := draft.child_row(path[-1], RIGHT)) is not None:
            path.append(row)
        for row in path:
            self.proposer.learn(draft.nodes[row], RIGHT)
        self._context += (tokens := [RIGHT] * len(path))
        return Round(tokens, draft.width - 1, path[-1] in draft.parents, draft.source, draft.steps)
