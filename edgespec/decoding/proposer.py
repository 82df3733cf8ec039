"""Growing each round's draft from memory and the drafter, as far as the scheduler thinks it pays."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from edgespec.decoding.draft import Draft, Node
from edgespec.decoding.odds import Candidate, Odds
from edgespec.decoding.scheduler import LEAST_CHANCE, Scheduler
from edgespec.memory.suffix_index import Match

# With a fixed K, memory's token is taken without asking the drafter when it is at least this likely.
_TRUSTED_MEMORY = 0.75


class Drafter(Protocol):
    def fits(self, context: Sequence[int]) -> bool: ...

    def lag(self, context: Sequence[int]) -> int: ...

    def guess(self, context: Sequence[int]) -> list[tuple[int, float]]: ...


@dataclass
class Proposer:
    """One request's view of the draft sources. The scheduler and the odds outlive it."""

    scheduler: Scheduler
    odds: Odds
    recall: Callable[[Sequence[int]], list[Match]]
    drafter: Drafter | None
    vocabulary_size: int
    branching: bool
    fixed_length: int | None = None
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
            extended = context + node.path
            node.recalled = self.odds.from_memory(self.recall(extended))
            waiting = (-entry[0] for entry in sorted(frontier))
            if self._should_ask(node, extended, len(nodes), waiting, max_depth):
                self._ask(node, extended)
            for candidate in self._candidates(node)[: None if self.branching else 1]:
                if (chance := node.chance * candidate.odds) > LEAST_CHANCE:
                    heapq.heappush(frontier, (-chance, next(tiebreak), node.child(candidate)))
        return nodes

    def _should_ask(
        self, node: Node, context: list[int], width: int, waiting: Iterable[float], tokens_left: int
    ) -> bool:
        if not self.drafter or not self.drafter.fits(context):
            return False
        scheduler, memory_odds = self.scheduler, node.memory_odds
        pays = scheduler.step_pays(node.chance, memory_odds, width, waiting)
        if pays and scheduler.catching_up_pays(self.drafter.lag(context), tokens_left):
            return True
        return node.parent is None and memory_odds < _TRUSTED_MEMORY and scheduler.take_probe(self.drafter.lag(context))

    def _fixed_run(self, node: Node, context: list[int], length: int) -> list[Node]:
        nodes = [node]
        while len(nodes) <= length:
            extended = context + node.path
            node.recalled = self.odds.from_memory(self.recall(extended))
            if node.memory_odds < _TRUSTED_MEMORY:
                self._ask(node, extended)
            if not (candidates := self._candidates(node)):
                break
            node = node.child(candidates[0])
            nodes.append(node)
        return nodes

    def _ask(self, node: Node, context: list[int]) -> None:
        if self.drafter and self.drafter.fits(context):
            self.steps += 1
            node.weighed = self.odds.from_both(self.drafter.guess(context), node.recalled)

    def _candidates(self, node: Node) -> list[Candidate]:
        # A drafter's vocabulary may be padded further than the verifier's.
        return [candidate for candidate in node.weighed or node.recalled if candidate.token < self.vocabulary_size]

    def learn(self, node: Node, picked: int) -> None:
        """Take the verifier's verdict on what follows a node, whether or not the guesses there were sent."""
        self.odds.learn(node.recalled, picked)
        self.odds.learn(node.weighed, picked)
        if node.weighed and not (node.recalled and node.recalled[0].token == picked):
            right = node.weighed[0].token == picked
            self.verdicts, self.hits = self.verdicts + 1, self.hits + right
            self.scheduler.observe_verdict(right)
