"""A draft: a tree of guesses at what follows the context. A plain run is a tree without branches."""

from dataclasses import dataclass, field
from typing import Literal

from edgespec.decoding.acceptance import Candidate

Source = Literal["none", "memory", "drafter", "both"]


@dataclass(slots=True, eq=False)
class Node:
    token: int
    parent: "Node | None" = None
    chance: float = 1.0  # that it and all its ancestors are accepted
    path: list[int] = field(default_factory=list)  # the drafted tokens down to this one
    recalled: list[Candidate] = field(default_factory=list)  # memory's candidates for the next token
    weighed: list[Candidate] = field(default_factory=list)  # those after the drafter was asked, if it was

    @property
    def memory_odds(self) -> float:
        return self.recalled[0].odds if self.recalled else 0.0

    def child(self, candidate: Candidate) -> "Node":
        return Node(candidate.token, self, self.chance * candidate.odds, [*self.path, candidate.token])


class Draft:
    """Row 0 is the context's last token, whose logits no pass has produced yet. The other rows are guesses."""

    def __init__(self, nodes: list[Node], steps: int = 0) -> None:
        """Each node must follow its parent. `steps` is how often the drafter was asked."""
        rows: dict[Node | None, int] = {node: row for row, node in enumerate(nodes)}
        self.nodes, self.steps = nodes, steps
        self.tokens = [node.token for node in nodes]
        self.parents = [rows.get(node.parent, -1) for node in nodes]
        self._children = {pair: row for row, pair in enumerate(zip(self.parents, self.tokens, strict=True))}

    @property
    def width(self) -> int:
        return len(self.nodes)

    @property
    def source(self) -> Source:
        """A guess is the drafter's if the drafter was asked at its place."""
        if self.width == 1 or not self.steps:
            return "none" if self.width == 1 else "memory"
        asked = [bool(self.nodes[row].weighed) for row in self.parents[1:]]
        return "drafter" if all(asked) else "both" if any(asked) else "memory"

    def child_row(self, row: int, token: int) -> int | None:
        return self._children.get((row, token))
