"""The scripts by which a model writes its own training conversations.

A script is a generator that yields requests and is sent their replies. Each invents a task, with the model's help,
and then has the model answer it.
"""

import contextlib
import functools
import json
import random
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.errors import InputError
from edgespec.text.messages import Message
from edgespec.text.prompt import PromptEncoder
from edgespec.training import seeds

CONTEXT = 1280  # the most tokens in a conversation
MIN_P = 0.02


class Request(NamedTuple):
    """Its reply ends with the token that ended it, unless it ran to the limit."""

    prompt: list[int]
    limit: int
    temperature: float


class Subject(NamedTuple):
    """Something of the user's own to write about."""

    note: str
    report: str


class Conversation(NamedTuple):
    tokens: NDArray[np.int32]
    in_reply: NDArray[np.bool_]  # whether the model wrote each token as the assistant


Script = Generator[Request, list[int], None]
_Writing = Generator[Request, list[int], str]


@dataclass
class _Talk:
    """A conversation under way."""

    encoder: PromptEncoder
    thinking: bool = False
    messages: list[Message] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    in_reply: list[bool] = field(default_factory=list)


class Author:
    """`finished` is called with each conversation that is worth training on."""

    def __init__(
        self, tokenizer: Tokenizer, subjects: Sequence[Subject], seed: int, finished: Callable[[Conversation], object]
    ) -> None:
        self._tokenizer, self._subjects, self._finished = tokenizer, subjects, finished
        self._random, self._topics = random.Random(seed), list(seeds.FIELDS)
        self._piece = functools.cache(tokenizer.piece)
        self._day = datetime.now()
        self._encoder = PromptEncoder(tokenizer, self._day)
        greeting = [{"role": "user", "content": "Hello"}]
        self._can_think = self._encoder.chat(greeting, True) != self._encoder.chat(greeting, False)

    def scripts(self) -> Iterator[Script]:
        shares: dict[Callable[[], Script], int] = {
            self._topic_list: 2,
            self._open: 17,
            self._templated: 14,
            lambda: self._invented("question"): 20,
            lambda: self._invented("maths"): 9,
            lambda: self._invented("code"): 7,
            self._passage: 11,
            self._translation: 6,
            self._field_report: 11,
            self._tool_call: 3,
            self._own_subject: 25 if self._subjects else 0,
        }
        while True:
            if self._random.random() < 0.001:  # seldom, since with a new date every system prompt is read again
                self._day = datetime.now() + timedelta(self._random.randint(-300, 900))
                self._encoder = PromptEncoder(self._tokenizer, self._day)
            yield _unless_refused(self._random.choices(list(shares), list(shares.values()))[0]())

    def _fill(self, choices: list[str], **given: str) -> str:
        lists = seeds.FILLERS | {"field": seeds.FIELDS, "topic": self._topics}

        def value(name: re.Match[str]) -> str:
            return given[name[1]] if name[1] in given else self._fill(lists[name[1]])

        return re.sub(r"{(\w+)}", value, self._random.choice(choices)).strip()

    def _talk(self, system: str | None = None) -> _Talk:
        talk = _Talk(self._encoder, thinking=self._can_think and self._random.random() < 0.13)
        if system or self._random.random() < 0.25:
            talk.messages.append({"role": "system", "content": system or self._fill(seeds.SYSTEMS)})
        return talk

    def _reply(self, talk: _Talk, text: str, limit: int, temperature: float) -> _Writing:
        talk.messages.append({"role": "user", "content": text})
        prompt = talk.encoder.chat(talk.messages, talk.thinking)
        reply = _before_loop((yield Request(prompt, limit, temperature)))
        kept = shared_length(talk.tokens, prompt)  # a template may rewrite an earlier turn, as by dropping its thoughts
        talk.in_reply[kept:] = [False] * (len(prompt) - kept) + [True] * len(reply)
        talk.tokens = prompt + reply
        talk.messages.append({"role": "assistant", "content": self._decode(reply)})
        return self._whole_sentences(reply)

    def _keep(self, talk: _Talk) -> None:
        if talk.tokens:
            self._finished(Conversation(np.array(talk.tokens, np.int32), np.array(talk.in_reply)))

    def _invent(self, instruction: str, limit: int, keep: bool = False) -> _Writing:
        """Text for a later prompt. Long texts are kept as conversations too, since they are paid for."""
        text = yield from self._reply(talk := _Talk(self._encoder), instruction, limit, 0.95)
        if keep:
            self._keep(talk)
        return re.sub(r"\A(Sure|Certainly|Here)[^\n]*:\s+", "", text).strip('" \n')

    def _user_turn(self, talk: _Talk, opening: str) -> _Writing:
        sample = talk.encoder.chat([*talk.messages, {"role": "user", "content": "?"}], talk.thinking)
        before = talk.encoder.shared_prefix(talk.messages, sample, talk.thinking)
        rest = yield Request(before + encode_within_text(self._tokenizer, opening), 130, 1.0)
        return (opening + self._whole_sentences(rest)).strip()

    def _decode(self, tokens: list[int]) -> str:
        return b"".join(map(self._piece, tokens)).decode(errors="replace")

    def _whole_sentences(self, tokens: list[int]) -> str:
        text = self._decode(tokens).rstrip()
        cut = re.match(r".*[.?!](?=\s)", text, re.DOTALL)
        return cut[0] if cut and not self._tokenizer.ends_reply(tokens[-1]) else text

    def _answer(self, talk: _Talk, text: str) -> Script:
        try:
            while text:
                temperature = self._random.choice([0.0, 0.6, 0.6, 0.7])
                yield from self._reply(talk, text, 576 if talk.thinking else 352, temperature)
                if not self._tokenizer.ends_reply(talk.tokens[-1]) or self._random.random() > 0.25:
                    return
                is_stock = self._random.random() < 0.5
                text = self._fill(seeds.FOLLOW_UPS) if is_stock else (yield from self._user_turn(talk, ""))
        finally:  # a script whose next prompt is too long is dropped, and its earlier turns still count
            self._keep(talk)

    def _topic_list(self) -> Script:
        instruction = self._fill(["List 15 specific subjects within {field}.", "List 15 subjects related to {topic}."])
        text = yield from self._invent(f"{instruction} Give a few words for each, with no descriptions.", 200)
        names = re.findall(r"^(?:\d+\.|-) +\**([\w ,'-]{4,60})(?=[*:(.]|$)", text, re.MULTILINE)
        self._topics += [name.strip() for name in names]

    def _open(self) -> Script:
        talk = self._talk()
        yield from self._answer(talk, (yield from self._user_turn(talk, self._fill(seeds.OPENINGS))))

    def _templated(self) -> Script:
        yield from self._answer(self._talk(), self._fill(seeds.REQUESTS))

    def _invented(self, kind: str) -> Script:
        text = yield from self._invent(f"{self._fill(seeds.INVENTIONS[kind])} {self._fill(seeds.ONLY_THE_TEXT)}", 160)
        text = re.split(r"\n\W*(?:Answer|Solution)", text)[0]
        yield from self._answer(self._talk(), self._fill(["{text} {manner}"], text=text))

    def _passage(self) -> Script:
        instruction = self._fill(["Write {passage} about {topic}. Use plain paragraphs."])
        text = yield from self._invent(instruction, self._random.choice([200, 350, 500, 750]), keep=True)
        if self._random.random() < 0.6:
            yield from self._answer(self._talk(), self._fill(seeds.PASSAGE_TASKS, text=text))
            return
        question = yield from self._invent(
            f"{text}\n\nWrite one short question that this text answers, and no more.", 40
        )
        question = question.split("\n")[0]
        yield from self._answer(self._talk(), self._fill(seeds.PASSAGE_QUESTIONS, text=text, question=question))

    def _translation(self) -> Script:
        source, target = self._random.sample(["English", self._fill(["{language}"])], 2)
        sizes = ["one sentence of a news story", "two sentences", "a short paragraph"]
        instruction = self._fill(
            ["Write {size} in {source} about {topic}."], size=self._random.choice(sizes), source=source
        )
        text = yield from self._invent(f"{instruction} Use only {source}.", 120)
        yield from self._answer(self._talk(), self._fill(seeds.TRANSLATIONS, text=text, source=source, target=target))

    def _field_report(self) -> Script:
        trade = self._fill(["{trade}"])
        day = self._day - timedelta(self._random.randint(0, 700))
        instruction = (
            "Invent the rough notes that a worker jots down during one visit for {trade}, on {day}. Include the place, "
            "what was checked, counts or readings, problems, and what to do next. The style is {roughness}. "
            "Use under 80 words, and give only the notes."
        )
        written = day.strftime(self._random.choice(["%d %B %Y", "%B %d", "%Y-%m-%d", "%m/%d/%y", "%A %d %b"]))
        notes = yield from self._invent(self._fill([instruction], trade=trade, day=written), 170)
        yield from self._write_up(notes, trade)

    def _own_subject(self) -> Script:
        note, report = self._random.choice(self._subjects)
        if self._random.random() < 0.25:
            yield from self._answer(self._talk(), self._fill(seeds.PASSAGE_TASKS, text=report))
            return
        if self._random.random() < 0.6:  # or a few notes would come round so often as to be learned by heart
            instruction = "Invent the notes of another visit, in the same style. Give only the notes."
            note = yield from self._invent(f"{note}\n\n{instruction}", 170)
        yield from self._write_up(note, "field work")

    def _write_up(self, notes: str, trade: str) -> Script:
        task = self._fill(seeds.REPORT_TASKS, trade=trade)
        if self._random.random() < 0.6:
            yield from self._answer(self._talk(task), self._random.choice(["", "", "Notes:\n", "Field note: "]) + notes)
        else:
            yield from self._answer(self._talk(), f"{task}\n\n{notes}")

    def _tool_call(self) -> Script:
        names = self._random.sample(list(seeds.TOOLS), self._random.randint(1, 3))
        purpose, *needs = seeds.TOOLS[self._random.choice(names)]
        instruction = f"Write one short message that asks an assistant to {purpose.lower()}, with a made-up "
        text = yield from self._invent(f"{instruction}{', '.join(needs)}. Give only the message.", 70)
        tools = [_describe_tool(name) for name in names]
        talk = self._talk(f"You can call these tools:\n{json.dumps(tools)}\nReply with the call as JSON.")
        yield from self._answer(talk, text)


def _describe_tool(name: str) -> dict[str, Any]:
    purpose, *needs = seeds.TOOLS[name]
    parameters = {"type": "object", "properties": {need: {"type": "string"} for need in needs}, "required": needs}
    return {"name": name, "description": purpose, "parameters": parameters}


def _before_loop(reply: list[int], span: int = 24) -> list[int]:
    """The reply up to the third time that it says the same `span` tokens."""
    seen: dict[tuple[int, ...], int] = {}
    for end in range(span, len(reply)):
        run = tuple(reply[end - span : end])
        seen[run] = seen.get(run, 0) + 1
        if seen[run] == 3:
            return reply[:end]
    return reply


def _unless_refused(script: Script) -> Script:
    """Some chat templates take no system message."""
    with contextlib.suppress(InputError):
        yield from script
