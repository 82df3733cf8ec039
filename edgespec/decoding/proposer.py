"""Growing each round's draft from memory and the drafter, as far as the scheduler thinks it pays."""

import heapq
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from edgespec.decoding.acceptance import AcceptanceModel, Candidate
from edgespec.decoding.draft import Draft, Node
from edgespec.decoding.scheduler import LEAST_CHANCE, Scheduler
from edgespec.drafters.base import Drafter, DraftRequest, Guess
from edgespec.drafters.memory.suffix_index import Match

# With a fixed K, memory's token is taken without asking the drafter when it is at least this likely.
_TRUSTED_MEMORY = 0.75
# The most waiting guesses that may share a step of the drafter.
_JOINT_NODES = 3


@dataclass
class Proposer:
    """One request's view of the drafters. The scheduler and the acceptance model outlive it."""

    scheduler: Scheduler
    acceptance: AcceptanceModel
    memory: Drafter[Match]
    drafter: Drafter[Guess] | None  # it sees nothing, not even the prompt, until it is first asked
    request: DraftRequest
    vocabulary_size: int
    branching: bool
    fixed_length: int | None = None
    clock: Callable[[], float] = time.perf_counter
    # In this request: the drafter's steps, the verdicts on them, and how many of those were right.
    steps: int = 0
    verdicts: int = 0
    hits: int = 0
    corrections: int = 0  # places where guesses were sent, and none was right

    def propose(self, context: list[int], max_depth: int, max_rows: int) -> Draft:
        """At most `max_rows` guesses, none more than `max_depth` tokens past the context."""
        root, earlier_steps = Node(context[-1]), self.steps
        max_rows = min(max_rows, self.scheduler.verifier_cost.max_width - 1)
        if self.fixed_length is not None:
            nodes = self._fixed_run(root, context, min(self.fixed_length, max_depth, max_rows))
        else:
            nodes = self._likeliest_tree(root, context, max_depth, max_rows)
            del nodes[1 + self.scheduler.best_length([node.chance for node in nodes[1:]]) :]
        return Draft(nodes, self.steps - earlier_steps)

    def _likeliest_tree(self, root: Node, context: list[int], max_depth: int, max_rows: int) -> list[Node]:
        """Best-first growth, so the nodes come out by falling chance and any prefix of them is a tree."""
        nodes: list[Node] = []
        tiebreak = itertools.count()
        frontier = [(-1.0, next(tiebreak), root)]
        while frontier and len(nodes) <= max_rows:
            node = heapq.heappop(frontier)[2]
            if nodes and not self.scheduler.may_earn_row(node.chance, len(nodes)):
                break
            nodes.append(node)
            if len(node.path) == max_depth or len(nodes) > max_rows:
                continue
            if not node.weighed:  # unless it shared an earlier step
                self._recall([node], context)
                waiting = (-entry[0] for entry in sorted(frontier))
                if self._should_ask(node, context, len(nodes), waiting, max_depth):
                    others = (other for _, _, other in heapq.nsmallest(_JOINT_NODES, frontier))
                    self._ask(self._with_company(node, others, context, len(nodes)), context)
            for candidate in self._candidates(node)[: None if self.branching else 1]:
                if (chance := node.chance * candidate.odds) > LEAST_CHANCE:
                    heapq.heappush(frontier, (-chance, next(tiebreak), node.child(candidate)))
        return nodes

    def _should_ask(
        self, node: Node, context: list[int], width: int, waiting: Iterable[float], tokens_left: int
    ) -> bool:
        scheduler, drafter = self.scheduler, self.drafter
        # The cheapest step is tried first, as finding the true one takes longer.
        may_pay = scheduler.step_pays(scheduler.step_cost(1), node.chance, node.memory_odds, width, ())
        may_explore = node.parent is None and node.memory_odds < _TRUSTED_MEMORY
        if not drafter or not (may_pay or may_explore) or (lag := self._lag(node, context)) is None:
            return False
        # Guesses that it has to be fed first serve only this step. Accepted tokens serve later ones too.
        guessed = min(lag, len(node.path) + 1)
        cost = scheduler.step_cost(guessed, drafter.serial_share)
        pays = scheduler.step_pays(cost, node.chance, node.memory_odds, width, waiting)
        return (pays and scheduler.prefill_pays(lag - guessed + 1, tokens_left)) or (
            may_explore and scheduler.explore(lag)
        )

    def _with_company(self, node: Node, others: Iterable[Node], context: list[int], width: int) -> list[Node]:
        """Add the waiting guesses that pay for the rows that they would add to its step."""
        assert self.drafter
        scheduler, nodes, contexts = self.scheduler, [node], [context + node.path]
        cost = scheduler.step_cost(1)
        for other in others:
            row = width + len(nodes)
            if other.weighed or not scheduler.step_pays(0, other.chance, 0, row, ()):
                continue
            if not (rows := self.drafter.joint_width([*contexts, context + other.path])):
                continue
            self._recall([other], context)
            if scheduler.step_pays(scheduler.step_cost(rows) - cost, other.chance, other.memory_odds, row, ()):
                nodes.append(other)
                contexts.append(context + other.path)
                cost = scheduler.step_cost(rows)
        return nodes

    def _fixed_run(self, node: Node, context: list[int], length: int) -> list[Node]:
        nodes = [node]
        while len(nodes) <= length:
            self._recall([node], context)
            if node.memory_odds < _TRUSTED_MEMORY and self._lag(node, context) is not None:
                self._ask([node], context)
            if not (candidates := self._candidates(node)):
                break
            node = node.child(candidates[0])
            nodes.append(node)
        return nodes

    def _lag(self, node: Node, context: list[int]) -> int | None:
        return self.drafter.lag(context + node.path) if self.drafter else None

    def _recall(self, nodes: Sequence[Node], context: list[int]) -> None:
        found = self.memory.expand([context + node.path for node in nodes], self.request)
        for node, matches in zip(nodes, found, strict=True):
            node.recalled = self.acceptance.from_memory(matches)

    def _ask(self, nodes: Sequence[Node], context: list[int]) -> None:
        assert self.drafter
        if not self.steps:
            self.drafter.begin(self.request)
        self.steps += 1
        contexts = [context + node.path for node in nodes]
        lag, is_head = self.drafter.lag(contexts[0]) or 1, bool(self.drafter.serial_share)
        width, began = (len(nodes) > 1 and self.drafter.joint_width(contexts)) or lag, self.clock()
        found = self.drafter.expand(contexts, self.request)
        if not self.request.cancelled() and not (is_head and lag > 1):  # that took several runs
            self.scheduler.observe_step(width, self.clock() - began)
        for node, guesses in zip(nodes, found, strict=True):
            node.weighed = self.acceptance.from_both(guesses, node.recalled, len(node.path) * is_head)

    def _candidates(self, node: Node) -> list[Candidate]:
        # A drafter's vocabulary may be padded further than the verifier's.
        return [candidate for candidate in node.weighed or node.recalled if candidate.token < self.vocabulary_size]

    def learn(self, node: Node, picked: int) -> None:
        """Take the verifier's verdict on what follows a node, whether or not the guesses there were sent."""
        self.acceptance.learn(node.recalled, picked)
        self.acceptance.learn(node.weighed, picked)
        if node.weighed and not (node.recalled and node.recalled[0].token == picked):
            right = node.weighed[0].token == picked
            self.verdicts, self.hits = self.verdicts + 1, self.hits + right
            self.scheduler.observe_verdict(right)
