"""llama.cpp, given our file, must cut text exactly as the checkpoint's own tokenizer does."""

import json

import gguf
import huggingface_hub
import pytest
from tokenizers import Tokenizer

from edgespec.errors import InputError
from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue

from support.stock_llama import token_ids
from support.tiny_checkpoints import BYTE_LEVEL, added_token, tiny_config, tokenizer_json, write_checkpoint
from support.tiny_models import CHATML, MERGES, base_tokens

TEXTS = [
    "Aphids on the third row: 12 per leaf, and they're spreading. I'LL check; it's 3.5% (was 1,024).",
    "Pucerons sur les feuilles, l'été à Besançon. Größe: übermäßig. ¿Cuántos años? Tiếng Việt có dấu.",
    "Тля на листьях. Αφίδες στα φύλλα. حشرات المن على الأوراق. כנימות עלים",
    "叶子上有蚜虫，共１２只。葉にアブラムシがいます。잎에 진딧물이 있어요. पत्तों पर माहू हैं। เพลี้ยอ่อน",
    "def count(rows):\n\tfor i, r in enumerate(rows[1:]):\n        total += r['n'] ** 2  # ok\r\n\r\n    return {}\n",
    "1 12 123 1234 12345678901234567890 0x1F 1e-9 ½ ² ٣٤٥ Ⅷ a1b22c333   7",
    "🐛🌽 👩🏽‍🌾 🇰🇪 ❤️ ✔ e\u0301 ﬁ \ufeff \ufffd",
    "x  two   three \n \n\n\t\t tab\u00a0nbsp\u2003em\u3000wide\u200bzero\u2028line\x0b\x0c end   ",
    "the other thing in there",
    "\n",
    "",
]
CHAT = "<|im_start|>user\nhello there<|im_end|>\n<|im_start|>assistant\n"
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PREPEND = {"type": "Prepend", "prepend": "▁"}
REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}


def own_ids(tokenizer_file, texts):
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 encodes only once compiled.
        tokenizer = tokenizer.compile()
    return [list(tokenizer.encode(text).ids) for text in texts]


def in_turn(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def split_on(pattern, **changes):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return in_turn(split | changes, BYTE_LEVEL | {"use_regex": False})


def starting_with(text, token_id):
    single = [{"SpecialToken": {"id": text, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {text: {"id": text, "ids": [token_id], "tokens": [text]}},
    }


def converted(home, tmp_path, **checkpoint):
    folder = write_checkpoint(tmp_path / "tiny", tiny_config(vocab_size=320), **checkpoint)
    return ModelStore(home).resolve(str(folder))


def field(path, key):
    return gguf.GGUFReader(path).fields[f"tokenizer.{key}"].contents()


@pytest.mark.real_models
def test_smollm2_gives_the_ids_of_its_own_tokenizer(real_model):
    tokenizer_file = huggingface_hub.hf_hub_download(catalogue()["smollm2-135m"].repository, "tokenizer.json")
    texts = [*TEXTS, CHAT, " ", "  leading", " ".join(TEXTS)]
    assert token_ids(real_model("smollm2-135m"), texts) == own_ids(tokenizer_file, texts)


@pytest.mark.parametrize(
    ("name", "pre_tokenizer", "ignore_merges"),
    [
        ("gpt-2", BYTE_LEVEL, False),
        ("smollm", in_turn({"type": "Digits", "individual_digits": True}, BYTE_LEVEL), False),
        ("llama-bpe", split_on(LLAMA3_PATTERN), True),
        ("smaug-bpe", split_on(LLAMA3_PATTERN), False),
        ("smaug-bpe", split_on(LLAMA3_PATTERN, behavior="Removed", invert=True), False),
        ("qwen2", split_on(LLAMA3_PATTERN.replace("{1,3}", "")), False),
    ],
)
def test_byte_level_rules_are_recognised(home, tmp_path, name, pre_tokenizer, ignore_merges):
    # Merges across the places where the rule sets differ, and a word that no merge reaches.
    merges = [*MERGES, "3 4", "1 2", "Ġ 1", "' L", ": Ċ"]
    tokens = [*base_tokens(), *(merge.replace(" ", "") for merge in merges[len(MERGES) :]), "Ġother"]
    tokenizer = tokenizer_json(tokens, merges, model={"ignore_merges": ignore_merges}, pre_tokenizer=pre_tokenizer)
    tokenizer["added_tokens"].append(added_token(len(tokens), "third row", special=False))
    path = converted(home, tmp_path, tokenizer=tokenizer)
    assert field(path, "ggml.pre") == name
    assert token_ids(path, [*TEXTS, CHAT]) == own_ids(tmp_path / "tiny/tokenizer.json", [*TEXTS, CHAT])


@pytest.mark.parametrize(
    "rules",
    [
        {"normalizer": {"type": "Sequence", "normalizers": [PREPEND, REPLACE]}, "pre_tokenizer": None},
        {"normalizer": REPLACE, "pre_tokenizer": None},
        {"pre_tokenizer": METASPACE},
        {"pre_tokenizer": METASPACE | {"prepend_scheme": "never"}},
    ],
)
def test_sentencepiece_style_tokenizers(home, tmp_path, rules):
    controls = ["<unk>", "<s>", "</s>"]
    merges = [["h", "e"], ["e", "r"], ["▁", "t"], ["t", "h"], ["▁t", "he"], ["i", "n"], ["▁", "▁"]]
    # The ids are in another order than the merges, so scores can't come from them.
    pieces = [*"▁therino", *sorted(left + right for left, right in merges)]
    tokens = [*controls, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    model = {"byte_fallback": True, "unk_token": "<unk>"}
    tokenizer = tokenizer_json(tokens, merges, controls, model, post_processor=starting_with("<s>", 1), **rules)
    path = converted(home, tmp_path, tokenizer=tokenizer, settings={"bos_token": "<s>", "eos_token": "</s>"})
    assert token_ids(path, TEXTS) == own_ids(tmp_path / "tiny/tokenizer.json", TEXTS)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pre_tokenizer": split_on(r"\w+")}, "no known equal"),
        ({"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}}, "no known equal"),
        ({"pre_tokenizer": None}, "no known equal"),
        ({"normalizer": {"type": "NFKC"}}, "NFKC"),
        ({"model": {"type": "Unigram"}}, "Unigram"),
        ({"model": {"byte_fallback": True}}, "lacks some byte tokens"),
        ({"added_tokens": [added_token(300, "he")]}, "two ids"),
        ({"post_processor": starting_with("<|endoftext|>", 0)}, "other than its BOS"),
    ],
)
def test_a_tokenizer_that_llama_cpp_would_get_wrong_is_refused(home, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        converted(home, tmp_path, tokenizer=tokenizer_json(**changes))


def test_bos_and_eos_flags(home, tmp_path):
    settings = {"bos_token": {"content": "<|im_start|>"}, "eos_token": "<|im_end|>"}
    path = converted(home, tmp_path, settings=settings | {"add_bos_token": True, "add_eos_token": True})
    assert token_ids(path, ["A"]) == [[1, 3 + ord("A"), 2]]


def test_every_stop_token_of_the_generation_config_is_kept(home, tmp_path):
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/generation_config.json").write_text(json.dumps({"eos_token_id": [0, 2, 7]}))
    path = converted(home, tmp_path)
    assert [field(path, f"ggml.{role}_token_id") for role in ("eos", "eot", "eom")] == [2, 0, 7]


def test_the_chat_template_comes_from_its_own_file_or_else_the_settings(home, tmp_path):
    assert field(converted(home, tmp_path), "chat_template") == CHATML
    named = [{"name": "tools", "template": "with tools"}, {"name": "default", "template": "plain"}]
    path = converted(home, tmp_path, settings={"eos_token": "<|im_end|>", "chat_template": named})
    assert field(path, "chat_template") == "plain"
    (tmp_path / "tiny/chat_template.jinja").write_text("own file")
    assert field(converted(home, tmp_path), "chat_template") == "own file"
