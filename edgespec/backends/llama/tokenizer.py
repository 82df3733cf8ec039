"""A GGUF file's tokenizer."""

import ctypes
import functools
from collections.abc import Sequence

from edgespec.backends.llama.library import llama
from edgespec.backends.tokenizer import fingerprint_of

_SPECIAL_ATTRIBUTES = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN


class LlamaTokenizer:
    """Implements `Tokenizer`."""

    def __init__(self, model: int) -> None:
        self._handle = llama.llama_model_get_vocab(model)
        self.size: int = llama.llama_vocab_n_tokens(self._handle)
        template = llama.llama_model_chat_template(model, None)
        self.chat_template: str | None = template.decode(errors="replace") if template else None
        begin, end = llama.llama_vocab_bos(self._handle), llama.llama_vocab_eos(self._handle)
        self.begin_token: int | None = begin if begin >= 0 and llama.llama_vocab_get_add_bos(self._handle) else None
        self.begin_text, self.end_text = (self._spelling(token) for token in (begin, end))
        count = ctypes.c_int32()
        listed = llama.llama_vocab_get_suppress_tokens(self._handle, ctypes.byref(count))
        self.suppressed: Sequence[int] = listed[: count.value] if listed else ()

    def encode(self, text: str, *, parse_special: bool = False) -> list[int]:
        data = text.encode()
        buffer = (ctypes.c_int32 * (len(data) + 2))()
        count = llama.llama_tokenize(self._handle, data, len(data), buffer, len(buffer), False, parse_special)
        if count < 0:
            buffer = (ctypes.c_int32 * -count)()
            count = llama.llama_tokenize(self._handle, data, len(data), buffer, len(buffer), False, parse_special)
        return list(buffer[:count])

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(64)
        while (length := llama.llama_token_to_piece(self._handle, token, buffer, len(buffer), 0, False)) < 0:
            buffer = ctypes.create_string_buffer(-length)
        return buffer.raw[:length]

    def ends_reply(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._handle, token))

    @functools.cached_property
    def special_tokens(self) -> dict[str, int]:
        spelled = ((self._spelling(token), token) for token in self._tokens_with(_SPECIAL_ATTRIBUTES))
        return {spelling: token for spelling, token in spelled if spelling}

    def trims_around(self, special_token: int) -> tuple[bool, bool]:
        attributes = llama.llama_vocab_get_attr(self._handle, special_token)
        return bool(attributes & llama.LLAMA_TOKEN_ATTR_LSTRIP), bool(attributes & llama.LLAMA_TOKEN_ATTR_RSTRIP)

    def fingerprint(self) -> str:
        padding = set(self._tokens_with(llama.LLAMA_TOKEN_ATTR_UNUSED))
        real = next((token for token in reversed(range(self.size)) if token not in padding), -1) + 1
        return fingerprint_of(llama.llama_vocab_get_text(self._handle, token) for token in range(real))

    def _spelling(self, token: int) -> str:
        return "" if token < 0 else str(llama.llama_vocab_get_text(self._handle, token).decode(errors="replace"))

    def _tokens_with(self, wanted: int) -> list[int]:
        return [token for token in range(self.size) if llama.llama_vocab_get_attr(self._handle, token) & wanted]
