"""Turns a checkpoint's tokenizer.json into the vocabulary that llama.cpp expects."""

import re
from typing import Any

import gguf

from edgespec.errors import InputError
from edgespec.formats.checkpoint import Checkpoint
from edgespec.formats.special_tokens import chat_template, ids_in_role, tokenizer_settings, tokens_around_text
from edgespec.store.convert.tokenizer_rules import adds_space_prefix, pre_tokenizer_name

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
# Tokens are padded to the embedding's rows; a config that asks for more than this is damaged.
_LARGEST_VOCABULARY = 2**22


class Vocabulary:
    def __init__(self, checkpoint: Checkpoint, size: int) -> None:
        """`size` is the number of embedding rows, which may exceed the tokenizer's tokens."""
        tokenizer = checkpoint.json_file("tokenizer.json", required=True)
        settings, model = tokenizer_settings(checkpoint), tokenizer["model"]
        if model.get("type") != "BPE" or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
            raise InputError(f"its tokenizer ({model.get('type')}) is not the plain BPE of the Llama family")
        sentencepiece = bool(model.get("byte_fallback"))
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"])
        self.merges = [(left, right) for left, right in pairs]
        if not self.merges:
            raise InputError("its tokenizer has no merges")

        self.tokens, self.kinds = _tokens_and_kinds(tokenizer, size, sentencepiece)
        self.special_ids = ids = _special_ids(checkpoint, settings, self.tokens)
        before, after = tokens_around_text(tokenizer.get("post_processor"))
        self.add_bos = bool(settings.get("add_bos_token", before))
        self.add_eos = bool(settings.get("add_eos_token", after))
        for role, added, spelled in (("bos", self.add_bos, before), ("eos", self.add_eos, after)):
            if added and (role not in ids or spelled not in ([], [self.tokens[ids[role]]])):
                raise InputError(f"its tokenizer wraps text in something other than its {role.upper()} token")
        self.pre_tokenizer = None if sentencepiece else pre_tokenizer_name(tokenizer)
        self.space_prefix = sentencepiece and adds_space_prefix(tokenizer)
        self.chat_template = chat_template(checkpoint, settings)

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2" if self.pre_tokenizer else "llama")
        writer.add_tokenizer_pre(self.pre_tokenizer or "default")
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.kinds)
        if self.pre_tokenizer:
            writer.add_token_merges([f"{left} {right}" for left, right in self.merges])
        else:
            writer.add_token_scores(self._scores())
        for role, token_id in self.special_ids.items():
            writer.add_uint32(f"tokenizer.ggml.{role}_token_id", token_id)
        writer.add_add_space_prefix(self.space_prefix)
        writer.add_add_bos_token(self.add_bos)
        writer.add_add_eos_token(self.add_eos)
        if self.chat_template:
            writer.add_chat_template(self.chat_template)

    def _scores(self) -> list[float]:
        """llama.cpp joins the pair whose result scores highest, so an earlier merge must score higher."""
        ranks: dict[str, int] = {}
        for left, right in self.merges:
            ranks.setdefault(left + right, len(ranks))
        return [-float(ranks.get(token, len(ranks))) for token in self.tokens]


def _tokens_and_kinds(
    tokenizer: dict[str, Any], size: int, sentencepiece: bool
) -> tuple[list[str], list[gguf.TokenType]]:
    kind = gguf.TokenType
    known = {
        token_id: (text, kind.BYTE if sentencepiece and _BYTE_TOKEN.fullmatch(text) else kind.NORMAL)
        for text, token_id in tokenizer["model"]["vocab"].items()
    }
    if sentencepiece and sum(found == kind.BYTE for _, found in known.values()) != 256:
        raise InputError("its tokenizer falls back to bytes but lacks some byte tokens")
    for added in tokenizer.get("added_tokens") or []:
        text = added["content"]
        if text == tokenizer["model"].get("unk_token"):
            known[added["id"]] = (text, kind.UNKNOWN)
        elif added.get("special"):
            known[added["id"]] = (text, kind.CONTROL)
        else:
            # llama.cpp matches these against the raw text, before spaces are respelled.
            known[added["id"]] = (text.replace("▁", " ") if sentencepiece else text, kind.USER_DEFINED)
    if not max(known) < size <= _LARGEST_VOCABULARY:
        raise InputError(f"its tokenizer has ids up to {max(known)}, but its vocab_size is {size}")

    padded = [known.get(token_id) or (f"[PAD{token_id}]", kind.UNUSED) for token_id in range(size)]
    tokens = [text for text, _ in padded]
    if len(set(tokens)) < size:  # llama.cpp aborts on this.
        raise InputError("its tokenizer gives one token two ids")
    return tokens, [found for _, found in padded]


def _special_ids(checkpoint: Checkpoint, settings: dict[str, Any], tokens: list[str]) -> dict[str, int]:
    # A chat model may stop at several tokens, and GGUF has three keys for them.
    roles = {"bos": ["bos"], "eos": ["eos", "eot", "eom"], "unk": ["unknown"], "pad": ["padding"]}
    special_ids: dict[str, int] = {}
    for word, keys in roles.items():
        special_ids.update(zip(keys, ids_in_role(word, checkpoint, settings, tokens), strict=False))
    if "eos" not in special_ids:
        raise InputError("it names no end-of-text token")
    return special_ids
