"""How a model marks its thoughts, as its chat template shows."""

import re
from typing import NamedTuple

from edgespec.backends.base import shared_length
from edgespec.text.rewrites import Chat
from edgespec.text.template import ChatTemplate

_QUESTION, _THOUGHT, _ANSWER = "zquestion", "zthought", "zanswer"
_ASKED = {"role": "user", "content": _QUESTION}
_ANSWERED = {"role": "assistant", "content": _ANSWER}
_UNFINISHED_TAG = re.compile(r"<[^<>]*\Z")
_LAST_TAG = re.compile(r"<[^<>]+>\s*\Z")


class ThoughtMarkers(NamedTuple):
    """With the white space that the template puts around them."""

    opening: str
    closing: str


THINK = ThoughtMarkers("<think>\n", "\n</think>\n\n")
# For templates that name their markers, but write no thought that they are given.
_KNOWN = (
    THINK,
    ThoughtMarkers("[THINK]", "[/THINK]"),
    ThoughtMarkers("<|channel>thought", "\n<channel|>"),
    ThoughtMarkers("<|inner_prefix|>", "<|inner_suffix|>"),
    ThoughtMarkers("<|START_THINKING|>", "<|END_THINKING|>"),
    ThoughtMarkers("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
)


def thought_markers(template: ChatTemplate) -> ThoughtMarkers | None:
    """None if the template knows nothing of thoughts."""
    thought = Chat([_ASKED, _ANSWERED | {"reasoning_content": _THOUGHT}])
    before, _, after = _after_question(template.sample(thought, True, reply=False)).partition(_THOUGHT)
    closing, answered, _ = after.partition(_ANSWER)
    prompt = _after_question(template.sample(Chat([_ASKED]), True))
    if answered and closing.strip():
        others = prompt, _after_question(template.sample(Chat([_ASKED]), False)), _before_answer(template, True)
        shared = min((shared_length(before, other) for other in others if other), default=0)
        header, last_tag = _UNFINISHED_TAG.sub("", before[:shared]), _LAST_TAG.search(before)
        for opening in (before[len(header) :], last_tag[0] if last_tag else prompt[len(header) :]):
            if opening.strip():
                return ThoughtMarkers(opening, closing)
    for known in _KNOWN:
        if known.opening.strip() in template.source or known.closing.strip() in template.source:
            return known
    # The prompt may still open a thought, under a tag of its own.
    if (tag := _LAST_TAG.search(prompt)) and re.search("think|thought|reason", tag[0], re.IGNORECASE):
        return None if tag[0].startswith("</") else ThoughtMarkers(tag[0], f"</{tag[0].strip()[1:]}")
    return None


def answer_opening(template: ChatTemplate) -> str:
    """What the template writes before a past answer, but leaves for the model to write before a new one."""
    prompt, past = _after_question(template.sample(Chat([_ASKED]), False)), _before_answer(template, False)
    return past[len(prompt) :] if prompt and past.startswith(prompt) and past[len(prompt) :].strip() else ""


def _before_answer(template: ChatTemplate, thinking: bool) -> str:
    text = template.sample(Chat([_ASKED, _ANSWERED, {"role": "user", "content": "a"}]), thinking)
    before, answered, _ = _after_question(text).partition(_ANSWER)
    return before if answered else ""


def _after_question(text: str) -> str:
    return text.partition(_QUESTION)[2]
