"""The tokenizer beside an ONNX model: its tokenizer.json, or failing that its sentencepiece model."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from edgespec.backends.tokenizer import fingerprint_of
from edgespec.errors import EdgespecError, InputError
from edgespec.formats.checkpoint import SENTENCEPIECE_FILE, Checkpoint
from edgespec.formats.special_tokens import chat_template, ids_in_role, tokenizer_settings, tokens_around_text
from edgespec.system.packages import needing_packages

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_SPACE = "▁"
# Chat models end a turn with these, though their configs often name only the end of the text.
_TURN_ENDS = ("<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>")


def _byte_level_alphabet() -> dict[str, int]:
    """A byte is spelled as itself if that is visible, and else as the next character from U+0100."""
    stand_ins = map(chr, range(256, 512))
    return {chr(byte) if byte != 32 and chr(byte).isprintable() else next(stand_ins): byte for byte in range(256)}


_BYTES = _byte_level_alphabet()


class _Tokenizer(NamedTuple):
    spellings: dict[int, str]
    added: dict[int, dict[str, Any]]  # tokens that are matched whole, as tokenizer.json describes them
    encode: Callable[[str], list[int]]  # knows nothing of `added`
    byte_level: bool
    begin: list[str]  # what it puts before a text
    end: list[str]
    encode_later: Callable[[str], list[int]]  # for text that follows one of `added`


def _from_json(description: dict[str, Any]) -> _Tokenizer:
    model, added = description["model"], {token["id"]: token for token in description.get("added_tokens") or []}
    if model.get("type", "BPE") != "BPE" or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise InputError(f"its tokenizer.json ({model.get('type')}) is not plain BPE")
    bare: dict[str, Any] = {
        **description,
        "added_tokens": [],
        "post_processor": None,
        "truncation": None,
        "padding": None,
    }
    with needing_packages("this model's tokenizer"):
        import tokenizers

    def encoder(description: dict[str, Any]) -> Callable[[str], list[int]]:
        tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(description))
        if hasattr(tokenizer, "compile"):  # from version 1.0, only then does it encode
            tokenizer = tokenizer.compile()
        return lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids)

    # With "first", Metaspace puts a space before the start of a text, and none after an added token.
    steps = json.dumps(bare.get("pre_tokenizer"))
    later = steps.replace('"prepend_scheme": "first"', '"prepend_scheme": "never"')
    encode = encoder(bare)
    return _Tokenizer(
        {token: text for text, token in model["vocab"].items()},
        added,
        encode,
        '"ByteLevel"' in json.dumps([description.get("pre_tokenizer"), description.get("decoder")]),
        tokens_around_text(description.get("post_processor"))[0],
        [],
        encode if later == steps else encoder(bare | {"pre_tokenizer": json.loads(later)}),
    )


def _from_sentencepiece(folder: Checkpoint, settings: dict[str, Any]) -> _Tokenizer:
    with needing_packages("this model's tokenizer"):
        import sentencepiece
    model = sentencepiece.SentencePieceProcessor(model_proto=(folder.folder / SENTENCEPIECE_FILE).read_bytes())
    spellings = {token: model.id_to_piece(token) for token in range(model.get_piece_size())}
    added = {
        token: {"content": text, "special": True}
        for token, text in spellings.items()
        if model.is_control(token) or model.is_unknown(token)
    }
    added |= {
        token: {"content": text, "special": True} for text, token in folder.json_file("added_tokens.json").items()
    }
    added |= {int(token): entry for token, entry in settings.get("added_tokens_decoder", {}).items()}
    begin, end = ([spellings[token]] if token >= 0 else [] for token in (model.bos_id(), model.eos_id()))
    return _Tokenizer(spellings, added, model.encode, False, begin, end, model.encode)


def _read_tokenizer(folder: Checkpoint, settings: dict[str, Any]) -> _Tokenizer:
    description = folder.json_file("tokenizer.json")
    has_sentencepiece = (folder.folder / SENTENCEPIECE_FILE).is_file()
    if description and not (has_sentencepiece and description["model"].get("type") == "Unigram"):
        return _from_json(description)
    if not has_sentencepiece:
        raise InputError(f"it has neither tokenizer.json nor {SENTENCEPIECE_FILE}")
    return _from_sentencepiece(folder, settings)


class FolderTokenizer:
    """Implements `Tokenizer`. `size` is the number of logits, which may exceed the tokenizer's tokens."""

    def __init__(self, folder: Checkpoint, size: int) -> None:
        self.size = size
        try:
            self._read(folder)
        except InputError as error:
            raise InputError(f"{folder.folder} can't be used: {error}") from error
        except EdgespecError:
            raise
        except Exception as error:  # the tokenizers package raises nothing narrower
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{folder.folder} can't be used: its tokenizer files are malformed ({cause})") from error

    def _read(self, folder: Checkpoint) -> None:
        settings = tokenizer_settings(folder)
        self._tokenizer = tokenizer = _read_tokenizer(folder, settings)
        known = tokenizer.spellings | {token: entry["content"] for token, entry in tokenizer.added.items()}
        if max(known) >= self.size:
            raise InputError(f"its tokenizer has ids up to {max(known)}, but the model has {self.size} logits")
        self._known = known
        listed = folder.json_file("generation_config.json").get("suppress_tokens") or ()
        self.suppressed: Sequence[int] = [token for token in map(int, listed) if 0 <= token < self.size]
        self._spellings = [known.get(token) or f"[PAD{token}]" for token in range(max(known) + 1)]
        self._added = {entry["content"]: token for token, entry in tokenizer.added.items() if entry["content"]}
        self.special_tokens = {
            text: token for text, token in self._added.items() if tokenizer.added[token].get("special")
        }
        self._patterns = {
            parse_special: _any_of([text for text in self._added if parse_special or text not in self.special_tokens])
            for parse_special in (False, True)
        }

        def in_role(role: str, fallback: list[str]) -> list[int]:
            named = ids_in_role(role, folder, settings, self._spellings)
            return list(dict.fromkeys([*named, *map(self._spellings.index, fallback)]))

        begins, ends = in_role("bos", tokenizer.begin), in_role("eos", tokenizer.end)
        self._ends = {*ends, *(self.special_tokens[text] for text in _TURN_ENDS if text in self.special_tokens)}
        self.begin_token = begins[0] if begins and settings.get("add_bos_token", tokenizer.begin) else None
        self.begin_text, self.end_text = (self._spellings[ids[0]] if ids else "" for ids in (begins, ends))
        self.chat_template = chat_template(folder, settings)

    def encode(self, text: str, *, parse_special: bool = False) -> list[int]:
        parts = self._patterns[parse_special].split(text)  # text, added token, text, ..., text
        added = [self._added[spelling] for spelling in parts[1::2]]
        tokens: list[int] = []
        for index, part in enumerate(parts[::2]):
            part = part.lstrip() if index and self.trims_around(added[index - 1])[1] else part
            part = part.rstrip() if index < len(added) and self.trims_around(added[index])[0] else part
            encode = self._tokenizer.encode_later if index else self._tokenizer.encode
            tokens += (encode(part) if part else []) + added[index : index + 1]
        return tokens

    def piece(self, token: int) -> bytes:
        text = self._known.get(token, "")
        if text in self.special_tokens:
            return b""
        if not self._tokenizer.byte_level:
            return bytes([int(text[3:5], 16)]) if _BYTE_TOKEN.fullmatch(text) else text.replace(_SPACE, " ").encode()
        if token in self._tokenizer.added:
            return text.encode()
        return b"".join(bytes([_BYTES[char]]) if char in _BYTES else char.encode() for char in text)

    def ends_reply(self, token: int) -> bool:
        return token in self._ends

    def trims_around(self, special_token: int) -> tuple[bool, bool]:
        entry = self._tokenizer.added[special_token]
        return bool(entry.get("lstrip")), bool(entry.get("rstrip"))

    def fingerprint(self) -> str:
        # As a GGUF file spells them, so that a drafter may be of either kind.
        plain = {text for text in self._added if text not in self.special_tokens and not self._tokenizer.byte_level}
        return fingerprint_of(
            (text.replace(_SPACE, " ") if text in plain else text).encode() for text in self._spellings
        )


def _any_of(spellings: list[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(spellings, key=len, reverse=True))) or '(?!)'})")
