"""Suites of requests, for benchmarks and pairing: JSON Lines of {"id", "category", "messages", "max_tokens"}."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgespec.errors import InputError
from edgespec.system.validation import whole_number
from edgespec.text.files import read_text
from edgespec.text.messages import Message, checked_messages

BUILT_IN = ("field", "general")
_DEFAULT_MAX_TOKENS = 128


@dataclass(frozen=True)
class Case:
    id: str
    category: str
    messages: list[Message]
    max_tokens: int


def load_suites(suites: Sequence[str]) -> dict[str, list[Case]]:
    """By their short names, if those differ. With none given, the built-in ones."""
    suites = suites or BUILT_IN
    names = [Path(suite).stem for suite in suites]
    return dict(zip(names if len(set(names)) == len(names) else suites, map(load_suite, suites), strict=True))


def cases_for(prompts: Sequence[str]) -> list[Case]:
    """A prompt that comes twice is taken once, as draft memory would just replay its reply."""
    if not all(prompt.strip() for prompt in prompts):
        raise InputError("a prompt is empty")
    numbered = enumerate(dict.fromkeys(prompts), 1)
    return [Case(f"prompt {n}", "all", checked_messages(prompt, None), _DEFAULT_MAX_TOKENS) for n, prompt in numbered]


def load_suite(name: str) -> list[Case]:
    """A built-in suite by name, or a file."""
    path = Path(__file__).with_name(f"{name}.jsonl") if name in BUILT_IN else Path(name)
    if not path.exists():
        raise InputError(f"the suite {name!r} is neither a file nor one of {', '.join(BUILT_IN)}")
    cases: list[Case] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            case = _parse(line, number)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not JSON ({error.msg})") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if twin := next((earlier for earlier in cases if earlier.messages == case.messages), None):
            raise InputError(f"{path}, line {number}: repeats {twin.id}, whose reply draft memory would just replay")
        cases.append(case)
    if not cases:
        raise InputError(f"{path} holds no requests")
    return cases


def _parse(line: str, number: int) -> Case:
    fields = json.loads(line)
    if not isinstance(fields, dict) or "messages" not in fields:
        raise InputError('expected an object with "messages"')
    return Case(
        str(fields.get("id", f"line {number}")),
        str(fields.get("category", "all")),
        checked_messages(fields["messages"], None),
        whole_number("max_tokens", fields.get("max_tokens", _DEFAULT_MAX_TOKENS), 1),
    )
