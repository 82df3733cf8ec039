"""Hermes, SmolLM3, Qwen 2.5 and 3, Granite 4, and many others."""

from edgespec.text.call_formats.base import CallFormat

HERMES = CallFormat(
    sign=r'<tool_call>\s*\{"name"',
    markers=("<tool_call>",),
    opening='\n{"name": "',
    before_arguments='", "arguments": ',
    after_arguments="}\n</tool_call>",
    separator='\n<tool_call>\n{"name": "',
)
