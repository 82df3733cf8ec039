"""Jinja's sandbox keeps a template away from Python. This also stops the plain ways of running away."""

from collections.abc import Sized
from typing import Any

from jinja2 import Template
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SecurityError, safe_range

# Each is far beyond what a real chat template needs.
_MAX_REPEATED = 100_000
_MAX_STEPS = 1_000_000
_MAX_ADDED_CHARACTERS = 1_000_000


class BoundedSandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})
    steps_left = _MAX_STEPS

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(side) if isinstance(side, Sized) else abs(side) for side in (left, right)]
        repeats = isinstance(left, Sized) or isinstance(right, Sized)
        if (repeats and sizes[0] * sizes[1] > _MAX_REPEATED) or (operator == "**" and max(sizes) > 64):
            raise SecurityError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        result = super().call(context, function, *args, **kwargs)
        self.steps_left -= len(result) + 1 if function is safe_range else 1
        if self.steps_left < 0:
            raise SecurityError("it takes too many steps")
        return result


def render_bounded(template: Template, variables: dict[str, Any], input_characters: int) -> str:
    if isinstance(template.environment, BoundedSandbox):
        template.environment.steps_left = _MAX_STEPS
    room, pieces = 4 * input_characters + _MAX_ADDED_CHARACTERS, []
    for piece in template.generate(variables):
        room -= len(piece)
        if room < 0:
            raise SecurityError("it writes too much text")
        pieces.append(piece)
    return "".join(pieces)
