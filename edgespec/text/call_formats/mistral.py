"""Mistral's models. Nemo and earlier ones write a list."""

from edgespec.text.call_formats.base import CallFormat

MISTRAL = CallFormat(
    sign=r"\[TOOL_CALLS\]\w.*\[ARGS\]",
    markers=("[TOOL_CALLS]",),
    opening="",
    before_arguments="[ARGS]",
    separator="[TOOL_CALLS]",
)
MISTRAL_LIST = CallFormat(
    sign=r"\[TOOL_CALLS\] ?\[\{",
    markers=("[TOOL_CALLS]",),
    opening='[{"name": "',
    before_arguments='", "arguments": ',
    after_arguments="}",
    separator=', {"name": "',
    closing="]",
)
