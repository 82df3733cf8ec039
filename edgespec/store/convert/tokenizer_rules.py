"""Recognises how a tokenizer.json cuts text before merging.

A GGUF file can't carry those rules, only the name of a set that is built into llama.cpp. A wrong name gives
fluent but worse output and no error, so anything that isn't matched exactly is refused.
"""

from typing import Any

from edgespec.errors import InputError

_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_EACH_DIGIT = r"\p{N}"
_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN2_WORDS = _LLAMA3_WORDS.replace(r"\p{N}{1,3}", _EACH_DIGIT)

# Keyed by the patterns applied in turn, and whether a word that is itself a token skips merging.
_PRE_TOKENIZERS: dict[tuple[tuple[str | None, ...], bool], str] = {
    ((_GPT2_WORDS,), False): "gpt-2",
    ((_EACH_DIGIT, _GPT2_WORDS), False): "smollm",
    ((_LLAMA3_WORDS,), True): "llama-bpe",
    ((_LLAMA3_WORDS,), False): "smaug-bpe",
    ((_QWEN2_WORDS,), False): "qwen2",
}

_PREPEND_SPACE = {"type": "Prepend", "prepend": "▁"}
_RESPELL_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}


def pre_tokenizer_name(tokenizer: dict[str, Any]) -> str:
    """llama.cpp's name for a byte-level tokenizer's rules."""
    if normalizers := _steps(tokenizer.get("normalizer")):
        raise InputError(f"its tokenizer normalizes text ({_describe(normalizers)}), which llama.cpp doesn't")
    steps = _steps(tokenizer.get("pre_tokenizer"))
    patterns = tuple(pattern for step in steps for pattern in _patterns(step))
    name = _PRE_TOKENIZERS.get((patterns, bool(tokenizer["model"].get("ignore_merges"))))
    if name is None or steps[-1]["type"] != "ByteLevel":
        raise InputError(f"its pre-tokenizer ({_describe(steps)}) has no known equal in llama.cpp")
    return name


def adds_space_prefix(tokenizer: dict[str, Any]) -> bool:
    """Whether a sentencepiece-style tokenizer puts a space before the text."""
    steps = _steps(tokenizer.get("normalizer")) + _steps(tokenizer.get("pre_tokenizer"))
    if steps in ([_PREPEND_SPACE, _RESPELL_SPACES], [_RESPELL_SPACES]):
        return _PREPEND_SPACE in steps
    match steps:
        case [{"type": "Metaspace", "replacement": "▁", "split": False} as step]:
            return bool(step.get("prepend_scheme") != "never")
    raise InputError(f"its tokenizer's text rules ({_describe(steps)}) have no known equal in llama.cpp")


def _steps(stage: dict[str, Any] | None) -> list[dict[str, Any]]:
    if stage is None:
        return []
    if stage["type"] != "Sequence":
        return [stage]
    parts = stage.get("pretokenizers") or stage.get("normalizers") or []
    return [step for part in parts for step in _steps(part)]


def _patterns(step: dict[str, Any]) -> list[str | None]:
    """The patterns whose matches a step isolates; None stands for anything else that it does."""
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return [_GPT2_WORDS] if step.get("use_regex", True) else []
        case {"type": "Digits", "individual_digits": True}:
            return [_EACH_DIGIT]
        case {"type": "Split", "behavior": "Isolated", "invert": False, "pattern": {"Regex": str(pattern)}}:
            return [pattern]
        case {"type": "Split", "behavior": "Removed", "invert": True, "pattern": {"Regex": pattern}}:
            # It drops whatever the pattern doesn't match, and this one matches every character.
            return [pattern if pattern == _LLAMA3_WORDS else None]
    return [None]


def _describe(steps: list[dict[str, Any]]) -> str:
    return ", ".join(str(step["type"]) for step in steps) or "none"
