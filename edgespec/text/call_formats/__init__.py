"""The ways in which families of models write tool calls."""

from edgespec.text.call_formats.granite import GRANITE
from edgespec.text.call_formats.hermes import HERMES
from edgespec.text.call_formats.llama import LLAMA
from edgespec.text.call_formats.mistral import MISTRAL, MISTRAL_LIST
from edgespec.text.call_formats.qwen_coder import QWEN_CODER

FAMILY_FORMATS = (QWEN_CODER, HERMES, GRANITE, LLAMA, MISTRAL, MISTRAL_LIST)
