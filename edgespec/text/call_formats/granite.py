"""Granite 3."""

from edgespec.text.call_formats.base import CallFormat

GRANITE = CallFormat(
    sign=r"<\|tool_call\|> followed by a JSON list",
    markers=("<|tool_call|>", "<tool_call>"),
    opening='[{"name": "',
    before_arguments='", "arguments": ',
    after_arguments="}",
    separator=', {"name": "',
    closing="]",
)
