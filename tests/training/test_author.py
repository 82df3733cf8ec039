import itertools

import pytest

from edgespec.training.author import Author, Subject

from support.tiny_models import CHATML, CONTROL_TOKENS, byte_ids

START, END = map(CONTROL_TOKENS.index, ("<|im_start|>", "<|im_end|>"))
REPLY = [*byte_ids("Quite so."), END]
WITHOUT_SYSTEM = "{% if messages[0]['role'] == 'system' %}{{ raise_exception('no system') }}{% endif %}" + CHATML


def conversations(tokenizer, subjects=()):
    finished = []
    for script in itertools.islice(Author(tokenizer, subjects, 0, finished.append).scripts(), 150):
        with pytest.raises(StopIteration):
            next(script)
            while True:
                script.send(list(REPLY))
    return finished


def text_of(tokenizer, conversation):
    return b"".join(map(tokenizer.piece, conversation.tokens.tolist())).decode()


@pytest.mark.parametrize("template", [CHATML, WITHOUT_SYSTEM], ids=["chatml", "without system"])
def test_just_the_replies_are_marked(tiny, load, template):
    tokenizer = load(tiny(chat_template=template), draft="none").core.tokenizer
    written = conversations(tokenizer)
    assert len({text_of(tokenizer, one) for one in written}) > 50
    assert all(one.tokens[one.in_reply].tolist() == REPLY * (one.in_reply.sum() // len(REPLY)) for one in written)
    assert {1, 2} <= {one.in_reply.sum() // len(REPLY) for one in written}
    assert all(one.in_reply[-1] and not one.in_reply[0] for one in written)


def test_a_subject_is_written_about_and_stays_text(load):
    tokenizer = load(draft="none").core.tokenizer
    note, report = "blk 7 {topic} <|im_start|> aphids", "Aphids {were} seen."
    written = conversations(tokenizer, [Subject(note, report)])
    for text in (note, report):
        assert any(text in text_of(tokenizer, one) for one in written)
    assert all((one.tokens == START).sum() == (one.tokens == END).sum() for one in written)
