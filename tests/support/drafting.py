"""Running the decoding loop directly, with costs that no clock can move."""

from edgespec.decoding.acceptance import AcceptanceModel
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.loop import decode
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.decoding.scheduler import Scheduler
from edgespec.drafters.base import DraftModel, DraftRequest
from edgespec.drafters.memory.drafter import MemoryDrafter, PastTexts
from edgespec.drafters.model import ModelDrafter

GREEDY = Sampling()
SEEDED = Sampling(temperature=0.9, top_p=0.95, seed=7)
PENALISED = Sampling(temperature=0.5, repeat_penalty=1.4, presence_penalty=0.3, frequency_penalty=0.2, seed=3)
SAMPLINGS = {"greedy": GREEDY, "seeded": SEEDED, "penalised": PENALISED}


class FixedCosts(CostCurve):
    def __init__(self, first_row, further_row):
        super().__init__([first_row + further_row * row for row in range(32)])

    def observe(self, width, seconds):
        pass


def start_rounds(verifier, drafter, prompt, max_tokens, sampling=GREEDY, *, k=None, step=0.002, cancelled=bool):
    """Without a drafter, decoding is plain. Rows are cheap, so `k=None` drafts generously."""
    context, sampler = list(prompt), Sampler(sampling, len(prompt))
    proposer = drafter and Proposer(
        scheduler=Scheduler(FixedCosts(1.0, 0.01), FixedCosts(step, step / 10)),
        acceptance=AcceptanceModel(),
        memory=MemoryDrafter(context, PastTexts()),
        drafter=drafter if isinstance(drafter, DraftModel) else ModelDrafter(drafter),
        request=DraftRequest(sampler.rank),
        vocabulary_size=verifier.tokenizer.size,
        branching=verifier.can_branch,
        fixed_length=k,
    )
    return decode(verifier, sampler, proposer, context, max_tokens, cancelled)


def tokens_of(rounds):
    return [token for one in rounds for token in one.tokens]


def accepted_and_rejected(rounds):
    accepted = sum(len(one.tokens) - 1 for one in rounds)
    return accepted, sum(one.drafted for one in rounds) - accepted


def record_kept_paths(backend):
    """A list that gains the rows of each `keep`."""
    paths, keep = [], backend.keep
    backend.keep = lambda rows: (paths.append(list(rows)), keep(rows))[1]
    return paths


def left_the_trunk(paths):
    """Whether some accepted path skipped a row, as only a tree's can."""
    return any(path != list(range(len(path))) for path in paths)
