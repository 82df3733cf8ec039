"""What both APIs do with a request for text, once it is in the terms of `Engine.generate`."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from edgespec.engine.reply import Reply
from edgespec.engine.request import check_options, encode_prompt
from edgespec.errors import PromptTooLong
from edgespec.server.failures import Failure
from edgespec.server.job_response import JobResponse
from edgespec.server.models import ServedModel
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job
from edgespec.text.messages import Message, checked_messages

MAX_MESSAGES = 1000
MAX_STOPS = 16
MAX_STOP_CHARACTERS = 256
# Four times what prose has. A longer text is refused uncounted, as tokenizing a megabyte can take seconds.
CHARACTERS_PER_TOKEN = 16

# Given the reply and the seconds that loading the model took.
Events = Callable[[Reply, float], Iterator[Event]]


def generation(
    service: Service,
    model: ServedModel,
    prompt: str | Sequence[Message],
    options: Mapping[str, Any],
    events: Events,
    *,
    stream: bool,
    keep_alive: float = math.inf,
) -> JobResponse:
    param = "prompt" if isinstance(prompt, str) else "messages"

    def check() -> None:
        """The engine checks all this too, but only when the request's turn comes."""
        checked = check_options(**options)
        texts = [prompt] if isinstance(prompt, str) else [one["content"] for one in checked_messages(prompt, None)]
        with service.models.if_loaded(model) as loaded:
            if loaded:
                limit = loaded.engine.core.verifier.context_limit
                _check_characters(param, sum(map(len, texts)), limit)
                _check_characters("prediction", len(checked.prediction or ""), limit)
                encode_prompt(loaded.engine.core, prompt, checked, loaded.encoder)

    def work(job: Job) -> Iterator[Event]:
        began = time.perf_counter()
        engine = service.models.engine_for(model, keep_alive)
        loading = time.perf_counter() - began
        _check_characters("prediction", len(options.get("prediction") or ""), engine.core.verifier.context_limit)
        reply = engine.generate(prompt, **options)
        job.on_cancel(reply.cancel)
        return events(reply, loading)

    def naming_the_prompt(call: Callable[..., Any]) -> Callable[..., Any]:
        def named(*arguments: object) -> Any:
            try:
                return call(*arguments)
            except PromptTooLong as error:
                raise Failure(400, "context_length_exceeded", str(error), param=param) from None

        return named

    return JobResponse(service, naming_the_prompt(check), naming_the_prompt(work), stream=stream)


def _check_characters(param: str, characters: int, limit: int) -> None:
    if characters > (most := CHARACTERS_PER_TOKEN * limit):
        message = f"{param} has {characters:,} characters, and a context of {limit} tokens allows {most:,}"
        raise Failure(400, "context_length_exceeded", message, param=param)
