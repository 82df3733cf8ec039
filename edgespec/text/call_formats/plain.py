"""For a model whose template has no tools, or a format that we lack. It is the one that SmolLM2 was trained on."""

import json
from collections.abc import Sequence

from edgespec.text.call_formats.base import CallFormat
from edgespec.text.messages import Tool

PLAIN = CallFormat(
    sign="",
    markers=("<tool_call>",),
    opening='[{"name": "',
    before_arguments='", "arguments": ',
    after_arguments="}",
    separator=', {"name": "',
    closing="]</tool_call>",
)


def tool_instructions(tools: Sequence[Tool], call_format: CallFormat) -> str:
    listed = json.dumps([{"type": "function", "function": tool} for tool in tools], ensure_ascii=False)
    example = call_format.write([("function_name", {"argument_name": "value"})])
    return (
        f"You have access to the following tools:\n<tools>{listed}</tools>\n\n"
        f"When a tool can do what the user asks, call it by replying in exactly this format, with no other text:\n"
        f"{example}\n"
        "When no tool is needed, or you have a tool's result, answer in plain words."
    )
