"""Recorded replies: at each place, what memory and the drafter guessed, and whether it was the verifier's token.

Tokens are renumbered at each place, with 0 for the verifier's, so a recording holds no text.
"""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edgespec.backends.base import shared_length
from edgespec.drafters.memory.suffix_index import Match

RECORDINGS = Path(__file__).with_name("recordings.jsonl")
VERSION = 1
RIGHT, VOCABULARY_SIZE = 0, 100
WORKLOADS = ("field", "general", "drifting")


class Place(NamedTuple):
    matches: list[Match]
    guesses: list[tuple[int, float]]


class Recording(NamedTuple):
    suite: str
    prompt_tokens: int
    places: list[Place]

    def line(self) -> str:
        return json.dumps({"version": VERSION, **self._asdict()}, separators=(",", ":")) + "\n"


def read_recordings(path: Path = RECORDINGS) -> list[Recording]:
    recordings = []
    for fields in map(json.loads, path.read_text().splitlines()):
        if fields["version"] != VERSION:
            raise ValueError(f"{path} is not of version {VERSION}")
        places = [
            Place([Match(*m) for m in matches], [(t, c) for t, c in guesses]) for matches, guesses in fields["places"]
        ]
        recordings.append(Recording(fields["suite"], fields["prompt_tokens"], places))
    return recordings


def spoiled(recording: Recording) -> Recording:
    """The same confident guesses, all wrong: text that neither source knows."""
    wrong = VOCABULARY_SIZE - 1
    places = [
        Place([match._replace(token=match.token or wrong) for match in matches if match.length < 3],
              [(token or wrong, confidence) for token, confidence in guesses])
        for matches, guesses in recording.places
    ]  # fmt: skip
    return recording._replace(places=places)


def workload(name: str, recordings: Sequence[Recording]) -> Iterator[Recording]:
    """Endless. `drifting` goes from field reports to general prompts to text on which drafts fail, and round again."""
    field, general = ([one for one in recordings if one.suite == suite] for suite in ("field", "general"))
    drifting = [*field, *general, *map(spoiled, general[:2])]
    return itertools.cycle({"field": field, "general": general, "drifting": drifting}[name])


class Replay:
    """One reply's draft sources. After a wrong guess they give what was recorded at that depth, to no avail."""

    def __init__(self, recording: Recording, on_step: Callable[[int], None]) -> None:
        self._places, self._on_step = recording.places, on_step
        # Only the reply is spelled out. The prompt is a debt that the drafter pays when it is first asked.
        self._unread_prompt = recording.prompt_tokens
        self._seen: list[int] = []

    def recall(self, context: Sequence[int]) -> list[Match]:
        return self._places[len(context)].matches

    def fits(self, context: Sequence[int]) -> bool:
        return True

    def lag(self, context: Sequence[int]) -> int:
        return self._unread_prompt + len(context) - min(shared_length(self._seen, context), len(context) - 1)

    def guess(self, context: Sequence[int]) -> list[tuple[int, float]]:
        self._on_step(self.lag(context))
        self._seen, self._unread_prompt = list(context), 0
        return self._places[len(context)].guesses
