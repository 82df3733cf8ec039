"""Jinja's sandbox keeps a template away from Python. This also stops the plain ways of running away."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import loopcontrols
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

# Each is far beyond what a real chat template needs.
_MAX_REPEATED = 100_000
_MAX_STEPS = 1_000_000
_MAX_ADDED_CHARACTERS = 1_000_000
_MAX_NUMBER_BITS = 256
# Transformers' mark for the assistant's text, which matters only in training.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(?=\s*[-+]?%\})")


class SandboxedTemplate:
    """A chat template, with the settings and filters that Transformers gives it."""

    def __init__(self, source: str) -> None:
        self._sandbox = _BoundedSandbox()
        source = _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true"), source)
        self._template = self._sandbox.from_string(_AddChecks().visit(self._sandbox.parse(source)))

    def render(self, variables: dict[str, Any], input_characters: int) -> str:
        self._sandbox.steps_left = _MAX_STEPS
        self._sandbox.max_length = room = 4 * input_characters + _MAX_ADDED_CHARACTERS
        pieces = []
        for piece in self._template.generate(variables):
            room -= len(piece)
            if room < 0:
                raise SecurityError("it writes too much text")
            pieces.append(piece)
        return "".join(pieces)


class _AddChecks(NodeTransformer):
    """Loops and `~` compile to plain Python, out of the sandbox's sight, unless they go through a filter."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "_counted", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return nodes.Filter(self.generic_visit(node), "string", [], [], None, None, lineno=node.lineno)


def _to_json(value: object, ensure_ascii: bool = False, **layout: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


class _BoundedSandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})
    steps_left = _MAX_STEPS
    max_length = _MAX_ADDED_CHARACTERS

    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols], optimized=False)
        del self.globals["lipsum"]
        for name, function in (self.filters | {"tojson": _to_json}).items():
            self.filters[name] = self._checked_filter(function)
        self.filters["_counted"] = self._counted

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator in ("*", "**"):
            sizes = [len(side) if isinstance(side, Sized) else abs(side) for side in (left, right)]
            repeats = isinstance(left, Sized) or isinstance(right, Sized)
            if (repeats and sizes[0] * sizes[1] > _MAX_REPEATED) or (operator == "**" and max(sizes) > 64):
                raise SecurityError(f"the result of {operator} is too large")
        return self._checked(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._check_sizes([*args, *kwargs.values()])
        return self._checked(super().call(context, function, *args, **kwargs))

    def _checked_filter(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            self._check_sizes([*args, *kwargs.values()])
            return self._checked(function(*args, **kwargs))

        return checked

    def _check_sizes(self, arguments: Iterable[object]) -> None:
        """A number may be a width to pad to, which has to be refused before it is allocated."""
        if any(isinstance(argument, int) and argument > self.max_length for argument in arguments):
            raise SecurityError("it passes too large a number")

    def _checked(self, value: Any) -> Any:
        self._take_step()
        too_long = isinstance(value, str | list | tuple) and len(value) > self.max_length
        if too_long or (isinstance(value, int) and value.bit_length() > _MAX_NUMBER_BITS):
            raise SecurityError("it makes too large a value")
        return value

    def _counted(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self._take_step()
            yield item

    def _take_step(self) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise SecurityError("it takes too many steps")
