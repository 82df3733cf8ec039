"""Qwen3 Coder, Qwen3.5 and Nemotron 3."""

from edgespec.text.call_formats.base import ArgumentTags, CallFormat

QWEN_CODER = CallFormat(
    sign=r"<tool_call>\n<function=",
    markers=("<tool_call>",),
    opening="\n<function=",
    before_arguments=">\n",
    after_arguments="</function>\n</tool_call>",
    separator="\n<tool_call>\n<function=",
    tags=ArgumentTags("<parameter=", ">\n", "\n</parameter>\n"),
)
