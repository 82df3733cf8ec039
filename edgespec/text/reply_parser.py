"""Telling a reply's thought, answer and tool calls apart as its text arrives.

The parser keeps no state of its own, so that a grammar can ask it about any branch of a draft.
"""

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple

from edgespec.backends.tokenizer import Tokenizer
from edgespec.text.call_formats.base import Call, CallFormat
from edgespec.text.messages import Tool
from edgespec.text.special_tokens import StandIns, visible
from edgespec.text.thoughts import ThoughtMarkers

# Markup is a thought's tags, and the white space around them.
Kind = Literal["answer", "thought", "markup"]
Span = tuple[Kind, str]

_SPACE = " \t\r\n"


class State(NamedTuple):
    phase: Literal["start", "opened", "thought", "closed", "answer", "calls"]
    held: str = ""  # text that may yet turn out to begin a marker; among the calls, all of theirs


class ReplyLayout(NamedTuple):
    """What a prompt leads us to expect of its reply."""

    thought: ThoughtMarkers | None = None
    answer_opening: str = ""
    call_format: CallFormat | None = None  # if tools are offered
    tools: Sequence[Tool] = ()
    begun: str = ""  # what the prompt has of the reply: the opening of a thought, or a message to be continued
    is_continued: bool = False
    is_held: bool = False  # whether a grammar holds the whole answer, and not only its calls
    request: str = ""  # the end of what the reply answers, from which a call's arguments are guessed


def _unsettled(text: str, markers: Sequence[str]) -> int:
    """Where the end of the text starts that may be white space and then the start of a marker."""
    starts = range(max(0, len(text) - max(map(len, markers))), len(text))
    cut = next((at for at in starts if any(marker.startswith(text[at:]) for marker in markers)), len(text))
    return len(text[:cut].rstrip(_SPACE))


class ReplyParser:
    def __init__(self, tokenizer: Tokenizer, layout: ReplyLayout, stops: Sequence[str] = ()) -> None:
        self.layout, calls = layout, layout.call_format
        literals = [*calls.markers, calls.write([("", {})] * 2)] if calls else []
        markers = [*filter(None, [*(layout.thought or ()), layout.answer_opening, *literals])]
        self.stand_ins = StandIns(tokenizer, [*markers, *stops])
        mark = self.stand_ins.marked
        self.stops = list(dict.fromkeys([*stops, *map(mark, stops)]))
        self._opening, self._closing = (mark(text).strip(_SPACE) for text in layout.thought or ("", ""))
        self._answer_opening = mark(layout.answer_opening).strip(_SPACE)
        # Markers that are special tokens can't be shown.
        is_shown = visible(self._opening + self._closing) == self._opening + self._closing
        self._shown = (self._opening, self._closing) if is_shown else ("<think>", "</think>")
        self.call_format = calls and dataclasses.replace(
            calls,
            markers=tuple(map(mark, calls.markers)),
            opening=mark(calls.opening),
            before_arguments=mark(calls.before_arguments),
            after_arguments=mark(calls.after_arguments),
            separator=calls.separator and mark(calls.separator),
            closing=mark(calls.closing),
            anchored=calls.anchored or layout.is_held,
        )
        # A call begins before its marker's last >, since a token may join that to anything that follows.
        calls = self.call_format
        self._triggers = {one.removesuffix(">"): one + calls.opening for one in calls.markers} if calls else {}

    def begin(self) -> tuple[State, list[Span]]:
        """The state at the prompt's end, and the opening of a thought if the prompt has it."""
        layout = self.layout
        state, spans = self.step(State("start"), self.stand_ins.marked(layout.begun))
        if layout.is_continued:
            is_thought = state.phase in ("opened", "thought")
            return state if state.phase == "calls" else State("thought" if is_thought else "answer"), []
        return State("closed") if layout.is_held and state.phase == "start" else state, spans

    @property
    def begun_answer(self) -> str:
        """What the prompt has of the answer."""
        begun = self.stand_ins.marked(self.layout.begun)
        has_thought = self._opening and begun.lstrip(_SPACE).startswith(self._opening)
        return begun.partition(self._closing)[2].lstrip(_SPACE) if has_thought else begun

    def step(self, state: State, text: str) -> tuple[State, list[Span]]:
        """Add text, and return the new state and the spans that have become final."""
        spans: list[Span] = []
        state = State(state.phase, state.held + text)
        while (following := self._advance(state, spans)).phase != state.phase:
            state = following
        return following, spans

    def finish(self, state: State) -> list[Span]:
        """What was held back. A call that was cut short is dropped."""
        if state.phase == "calls":
            return []
        is_thought = state.phase in ("opened", "thought")
        return [("answer" if not is_thought else "thought" if state.held.strip(_SPACE) else "markup", state.held)]

    def calls(self, state: State) -> list[Call]:
        """Those that are complete."""
        if state.phase != "calls" or not self.call_format:
            return []
        return list(self.call_format.read(state.held, self.layout.tools))

    def _advance(self, state: State, spans: list[Span]) -> State:
        phase, text = state
        rest = text.lstrip(_SPACE)
        space = text[: len(text) - len(rest)]
        match phase:
            case "start":
                if self._opening and rest.startswith(self._opening):
                    spans.append(("markup", space + self._shown[0]))
                    return State("opened", rest[len(self._opening) :])
                if self._answer_opening and rest.startswith(self._answer_opening):
                    return State("closed", rest[len(self._answer_opening) :])
                if any(marker.startswith(rest) for marker in (self._opening, self._answer_opening) if marker):
                    return state
                return self._begin_answer(state)
            case "opened" | "closed":
                spans.append(("markup", space))
                if not rest:
                    return State(phase)
                return State("thought", rest) if phase == "opened" else self._begin_answer(State(phase, rest))
            case "thought":
                before, closed, after = text.partition(self._closing)
                cut = len(before.rstrip(_SPACE)) if closed else _unsettled(text, [self._closing])
                spans.append(("thought", text[:cut]))
                if not closed:
                    return State(phase, text[cut:])
                spans.append(("markup", before[cut:] + self._shown[1]))
                if self.layout.is_held:  # the grammar starts at the next token
                    after = after[: len(after) - len(after.lstrip(_SPACE))]
                return State("closed", after)
            case "answer":
                if not self.call_format or self.call_format.anchored:
                    spans.append(("answer", text))
                    return State(phase)
                at = self._find_call(text)
                cut = _unsettled(text, list(self._triggers)) if at is None else len(text[:at].rstrip(_SPACE))
                spans.append(("answer", text[:cut]))
                return State(phase, text[cut:]) if at is None else State("calls", text[at:])
        return state

    def _begin_answer(self, state: State) -> State:
        rest = state.held.lstrip(_SPACE)
        if self.call_format and self.call_format.anchored:
            if self._find_call(rest) == 0:
                return State("calls", rest)
            if any(trigger.startswith(rest) for trigger in self._triggers):
                return state
        return State("answer", state.held)

    def _find_call(self, text: str) -> int | None:
        found = []
        for trigger, lead in self._triggers.items():
            at = text.find(trigger)
            while at >= 0 and not lead.startswith(text[at : at + len(lead)]):
                at = text.find(trigger, at + 1)
            found += [at] if at >= 0 else []
        return min(found, default=None)
