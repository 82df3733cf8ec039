"""What a job does. Each task yields the events that sdk/include/edgespec.h describes."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

import edgespec
from edgespec.decoding.logprobs import Logprob
from edgespec.embedded.arguments import checked_arguments, read_object
from edgespec.engine.engine import Engine
from edgespec.engine.output import Piece
from edgespec.errors import InputError
from edgespec.system.validation import one_of, valid_text

Events = Iterator[dict[str, Any]]


def _generate(engine: Engine, cancel: threading.Event, **arguments: Any) -> Events:
    if isinstance(bias := arguments.get("logit_bias"), dict):  # JSON's keys are text
        arguments["logit_bias"] = {int(key) if key.isdecimal() else key: value for key, value in bias.items()}
    reply = engine.generate(**arguments)
    reply.sequence.cancellation.follow(cancel)
    for part in reply.parts():
        yield {"piece": part, "kind": part.kind} if isinstance(part, Piece) else {"tool_call": part._asdict()}
    scores = {"logprobs": list(map(_score, reply.logprobs))} if "logprobs" in arguments else {}
    yield {"result": reply.as_json() | scores}


def _score(one: Logprob) -> dict[str, Any]:
    top = [{"token": other.token, "logprob": other.logprob} for other in one.top]
    return {"token": one.token, "logprob": one.logprob, "top": top}


def _report(engine: Engine, cancel: threading.Event, note: object, **arguments: Any) -> Events:
    report = edgespec.write_report(engine, valid_text("the note", note).strip(), cancel=cancel, **arguments)
    yield {"result": report.as_json()}


def _redact(engine: Engine, cancel: threading.Event, text: str) -> Events:
    yield {"result": dataclasses.asdict(edgespec.redact(engine, text, cancel=cancel))}


# With the Python call whose arguments each takes, which is imported only when it is first asked for.
_TASKS: dict[str, tuple[Callable[..., Events], Callable[[], Callable[..., object]]]] = {
    "generate": (_generate, lambda: Engine.generate),
    "report": (_report, lambda: edgespec.write_report),
    "redact": (_redact, lambda: edgespec.redact),
}


def job_events(engine: Engine, request: bytes, cancel: threading.Event) -> Events:
    """The request's form is checked at once, and the work is done as the events are read."""
    arguments = read_object(request, "the request")
    if (name := arguments.pop("task", None)) is None:
        raise InputError('the request needs "task"')
    one_of("task", name, _TASKS)
    task, python_call = _TASKS[name]
    return task(engine, cancel, **checked_arguments(python_call(), arguments, name))
