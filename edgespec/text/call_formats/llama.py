"""Llama 3.1 to 3.3, whose call is a whole answer."""

from edgespec.text.call_formats.base import CallFormat

LLAMA = CallFormat(
    sign=r'\{"name": function name, "parameters"',
    markers=('{"name"', '{"type": "function", "name"'),
    opening=': "',
    before_arguments='", "parameters": ',
    after_arguments="}",
    anchored=True,
)
