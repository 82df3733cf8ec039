"""Showing a report while it is being written."""

from collections.abc import Callable, Iterator
from typing import Protocol

from edgespec.engine.reply import Reply
from edgespec.engine.scorer import Scorer
from edgespec.engine.stats import Stats
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.report import Report


class Watcher(Protocol):
    def values_read(self, so_far: Report) -> None:
        """Its record lacks the fields that are still to come, and changes once this returns."""

    def draft_begun(self) -> None: ...

    def piece_drafted(self, piece: str) -> None:
        """The fact check has not seen it yet, and may yet throw the draft away."""

    def draft_ended(self, stats: Stats) -> None: ...


class WatchedQuestions(Questions):
    """Each question is a wait for the verifier, so that is when the watcher is brought up to date."""

    def __init__(self, scorer: Scorer, watcher: Watcher, so_far: Callable[[], Report]) -> None:
        self._reply: Reply | None = None
        scorer.on_reply = lambda reply: setattr(self, "_reply", reply)
        super().__init__(scorer)
        self._watcher, self._so_far = watcher, so_far

    def _context_for(self, question: str) -> list[int]:
        self._watcher.values_read(self._so_far())
        return super()._context_for(question)

    def draft(self, instruction: str, facts: str) -> Iterator[str]:
        self.end_draft()
        self._watcher.values_read(self._so_far())
        self._watcher.draft_begun()
        for piece in super().draft(instruction, facts):
            self._watcher.piece_drafted(piece)
            yield piece

    def end_draft(self) -> None:
        if reply := self._reply:
            self._reply = None
            reply.cancel()  # if the fact check broke it off, its stats would wait for the rest
            self._watcher.draft_ended(reply.stats)
