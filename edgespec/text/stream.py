"""From tokens' bytes to text that is safe to show: whole characters, and nothing of a stop string."""

import codecs
from collections.abc import Sequence


class TextStream:
    def __init__(self, stops: Sequence[str]) -> None:
        self.stops = stops
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""  # text that may yet turn out to begin a stop string
        self.stopped = False

    def push(self, data: bytes, stand_in: str = "") -> str:
        """Add a token's bytes, or what stands for a special token, and return the text that has become final."""
        text = self._held + self._decoder.decode(data) + stand_in
        found = [(start + len(stop), start) for stop in self.stops if (start := text.find(stop)) >= 0]
        if found:
            self.stopped, self._held = True, ""
            return text[: min(found)[1]]  # the one that was complete first
        starts = (start for start in range(len(text)) if any(stop.startswith(text[start:]) for stop in self.stops))
        cut = next(starts, len(text)) if self.stops else len(text)
        self._held = text[cut:]
        return text[:cut]

    def finish(self) -> str:
        """What was held back. The bytes of an unfinished character are dropped."""
        held, self._held = self._held, ""
        return held
