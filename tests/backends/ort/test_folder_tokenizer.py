import json

import pytest
from tokenizers import Tokenizer

from edgespec.backends.ort.tokenizer import FolderTokenizer
from edgespec.formats.checkpoint import Checkpoint
from edgespec.text.prompt import PromptEncoder

from support.tiny_checkpoints import added_token, tokenizer_json


@pytest.mark.parametrize("scheme", ["first", "always", "never"])
def test_metaspace_puts_its_spaces_where_the_tokenizer_itself_does(tmp_path, scheme):
    tokens = ["▁", "a", "b", "▁a", "\0"]
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    description = tokenizer_json(tokens, ["▁ a"], (), pre_tokenizer=metaspace)
    description["added_tokens"] = [added_token(len(tokens), "<s>", special=True)]
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    (tmp_path / "chat_template.jinja").write_text("a<s>{{ messages[0].content }}<s> a")
    own = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    expected = list((own.compile() if hasattr(own, "compile") else own).encode("a<s>ab<s> a").ids)
    ours = FolderTokenizer(Checkpoint(tmp_path), len(tokens) + 1)
    assert ours.encode("a<s>ab<s> a", parse_special=True) == expected
    assert PromptEncoder(ours).chat([{"role": "user", "content": "ab"}]) == expected
