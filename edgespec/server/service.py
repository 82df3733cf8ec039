"""What the routes work with: the models, the queue for them, and the operator's templates."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from edgespec.errors import InputError
from edgespec.reports.template import Template
from edgespec.reports.template_file import DEFAULT_TEMPLATE, built_in_templates, load_template
from edgespec.server.failures import Failure
from edgespec.server.models import ServedModel, ServedModels
from edgespec.server.worker import Worker

Given = TypeVar("Given")
Found = TypeVar("Found")


def served_templates(chosen: Sequence[str]) -> dict[str, Template]:
    """The operator's, in order, or else all the built-in ones. The first is the default."""
    found: dict[str, Template] = {}
    for name in chosen or sorted(built_in_templates(), key=lambda name: name != DEFAULT_TEMPLATE):
        template = load_template(name)
        if template.name in found:
            raise InputError(f"two templates are named {template.name}")
        found[template.name] = template
    return found


@dataclass
class Service:
    models: ServedModels
    templates: Mapping[str, Template]
    worker: Worker
    power: str = "auto"
    # One thread, so that a flood of long prompts or large schemas takes one core and no more.
    checker: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "edgespec checks"))
    started: int = field(default_factory=lambda: int(time.time()))

    @property
    def model(self) -> str:
        return self.models.first.name

    async def checked(self, function: Callable[[Given], Found], given: Given) -> Found:
        """Call it on the checker's thread."""
        return await asyncio.get_running_loop().run_in_executor(self.checker, function, given)

    async def find_model(self, name: str | None) -> ServedModel:
        return await asyncio.to_thread(self.models.find, name)

    def template(self, name: str | None) -> Template:
        if name is not None and name not in self.templates:
            message = f"this server has the templates {', '.join(self.templates)}, not {name[:100]!r}"
            raise Failure(404, "template_not_found", message, param="template")
        return self.templates[name or next(iter(self.templates))]
