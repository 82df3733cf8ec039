"""What the routes work with: one engine, the names that it answers to, and the operator's templates."""

import functools
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.engine.engine import Engine
from edgespec.errors import InputError
from edgespec.reports.template import Template
from edgespec.reports.template_file import DEFAULT_TEMPLATE, built_in_templates, load_template
from edgespec.server.failures import Failure
from edgespec.server.worker import Worker
from edgespec.store import ModelStore
from edgespec.store.references import LocalModel, name_for_path, parse_model
from edgespec.text.prompt import Message, PromptEncoder

# Four times what prose has. A longer text is refused uncounted, as tokenizing a megabyte can take seconds.
CHARACTERS_PER_TOKEN = 16


def served_templates(chosen: Sequence[str]) -> dict[str, Template]:
    """The operator's, in order, or else all the built-in ones. The first is the default."""
    found: dict[str, Template] = {}
    for name in chosen or sorted(built_in_templates(), key=lambda name: name != DEFAULT_TEMPLATE):
        template = load_template(name)
        if template.name in found:
            raise InputError(f"two templates are named {template.name}")
        found[template.name] = template
    return found


def model_names(model: str, engine: Engine, home: Path) -> list[str]:
    """The name that is listed, then others for the same file. None is a path."""
    reference = parse_model(model)
    if isinstance(reference, LocalModel):
        return [name_for_path(reference.path), reference.path.name]
    loaded = engine.core.verifier.path
    stored = [one.name for one in ModelStore(home).installed() if one.path == loaded]
    return [str(reference), reference.name, *stored]


@dataclass
class Service:
    engine: Engine
    model_names: Sequence[str]
    templates: Mapping[str, Template]
    worker: Worker
    power: str = "auto"
    # One thread, so that a flood of long prompts or large schemas takes one core and no more.
    checker: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "edgespec checks"))
    started: int = field(default_factory=lambda: int(time.time()))

    @property
    def model(self) -> str:
        return self.model_names[0]

    def check_model(self, name: str | None) -> None:
        """A request's name is only ever compared: nothing is opened or pulled for it."""
        if name is not None and name.lower() not in map(str.lower, self.model_names):
            message = f"this server has only the model {self.model}, not {name[:100]!r}"
            raise Failure(404, "model_not_found", message, param="model")

    def check_lengths(self, prompt: str | Sequence[Message], thinking: bool | None, prediction: str | None) -> None:
        """On the checker's thread. The engine counts the prompt too, but only when the request's turn comes."""
        limit = self.engine.core.verifier.context_limit
        name = "prompt" if isinstance(prompt, str) else "messages"
        length = len(prompt) if isinstance(prompt, str) else sum(len(message["content"]) for message in prompt)
        for param, characters in ((name, length), ("prediction", len(prediction or ""))):
            if characters > (most := CHARACTERS_PER_TOKEN * limit):
                message = f"{param} has {characters:,} characters, and a context of {limit} tokens allows {most:,}"
                raise Failure(400, "context_length_exceeded", message, param=param)
        tokens = self._encoder.raw(prompt) if isinstance(prompt, str) else self._encoder.chat(prompt, thinking)
        if len(tokens) >= limit:
            message = f"the prompt has {len(tokens)} tokens, and the context holds {limit}, reply included"
            raise Failure(400, "context_length_exceeded", message, param=name)

    @functools.cached_property
    def _encoder(self) -> PromptEncoder:
        """Not the engine's, since a chat template's sandbox serves one thread."""
        return PromptEncoder(self.engine.core.tokenizer)

    def template(self, name: str | None) -> Template:
        if name is not None and name not in self.templates:
            message = f"this server has the templates {', '.join(self.templates)}, not {name[:100]!r}"
            raise Failure(404, "template_not_found", message, param="template")
        return self.templates[name or next(iter(self.templates))]
