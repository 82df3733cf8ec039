"""Whatever a template takes, no message is lost and thoughts are told from answers. The templates are invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec import InputError

from support.scripts import follow_script, spelled
from support.tiny_models import CHATML

START = "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
TURN = "<|im_start|>{{ m.role }}:{{ m.content }}<|im_end|>"
FIRST_SYSTEM_ONLY = "{% for m in messages if m.role != 'system' or m is sameas messages[0] %}" + TURN
TEMPLATES = {
    "first system only": FIRST_SYSTEM_ONLY + "{% endfor %}" + START,
    "skips system": "{% for m in messages if m.role in ['user', 'assistant'] %}" + TURN + "{% endfor %}" + START,
    "alternates": "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}" + TURN + "{% endfor %}" + START,
    "parts": "{% for m in messages %}{{ m.role }}:{% for part in m.content %}{{ part.text }}{% endfor %}{% endfor %}"
    + START,
    "plain": CHATML,
}


def message(role, content):
    return {"role": role, "content": content}


def prompt_of(engine, messages, **options):
    return spelled(engine.generate(messages, **options).sequence._prompt.tokens).decode()


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_every_message_reaches_the_model_in_order(load, tiny, template):
    engine = load(tiny(chat_template=template), draft="none")

    @given(st.lists(st.sampled_from(["system", "user", "assistant", "tool"]), min_size=1, max_size=6))
    def check(roles):
        prompt = prompt_of(engine, [message(role, f"text {at}.") for at, role in enumerate(roles)])
        places = [prompt.index(f"text {at}.") for at in range(len(roles))]
        assert (places, prompt.count("text ")) == (sorted(places), len(roles))

    check()


def test_a_chat_is_rewritten_no_more_than_it_must_be(load, tiny):
    chat = [message("system", "A"), message("system", "B"), message("user", "C")]
    prompts = {name: prompt_of(load(tiny(chat_template=one), draft="none"), chat) for name, one in TEMPLATES.items()}
    assert prompts["plain"].count("<|im_start|>system") == 2
    assert "system:A\n\nB<|im_end|><|im_start|>user:C" in prompts["first system only"]
    assert prompts["skips system"] == prompts["alternates"]
    assert prompts["alternates"].startswith("<|im_start|>user:A\n\nB\n\nC<|im_end|>")


def test_a_template_that_cannot_show_a_message_is_refused(load, tiny):
    engine = load(tiny(chat_template="{{ messages[-1].content }}"), draft="none")
    with pytest.raises(InputError, match="leaves out a message of the role user"):
        engine.generate([message("user", "A"), message("assistant", "B"), message("user", "C")])


def thinking_template(opening, closing, *, answer="", prompt=""):
    thought = f"{{% if m.reasoning_content %}}{opening}{{{{ m.reasoning_content }}}}{closing}"
    assistant = f"{thought}{{% elif m.role == 'assistant' %}}{answer}{{% endif %}}"
    return "{% for m in messages %}" + TURN.replace(":", ":" + assistant) + "{% endfor %}" + START + prompt


# Each: the template, what the model writes before and after its thought, and how a prompt ends with thinking off.
CHANNELS = "<|im_start|>analysis<|im_start|>", "<|im_start|>assistant:<|im_start|>final<|im_start|>"
FINAL = "<|im_start|>final<|im_start|>"
THOUGHTS = {
    "opens its own": (thinking_template("<think>", "</think>"), "<think>", "</think>", ":"),
    "is opened": (thinking_template("<think>", "</think>", prompt="<think>"), "", "</think>", "<think></think>"),
    "other tags": (thinking_template("<muse>", "<say>", prompt="<muse>"), "", "<say>", "<muse><say>"),
    "channels": (thinking_template(*CHANNELS, answer=FINAL), *CHANNELS, f"assistant:{FINAL}"),
}


@pytest.mark.parametrize(("template", "opening", "closing", "off"), THOUGHTS.values(), ids=THOUGHTS)
def test_a_thought_is_whole_and_apart_from_the_answer(load, tiny, monkeypatch, template, opening, closing, off):
    engine = load(tiny(chat_template=template), k=4)
    follow_script(monkeypatch, lambda prompt: f"{opening}\nIs 1 < 2?\n{closing}\n\nYes. ")
    reply = engine.generate("Well?")
    assert (reply.thought, reply.answer) == ("Is 1 < 2?", "Yes. ")
    shown = ("<muse>", "<say>") if "<muse>" in template else ("<think>", "</think>")
    assert reply.text == "{}\nIs 1 < 2?\n{}\n\nYes. ".format(*shown)
    for options in ({"thinking": False}, {"schema": {"type": "integer"}}):
        assert prompt_of(engine, "Well?", **options).endswith(off)


@pytest.mark.parametrize(("template", "opening", "closing", "off"), THOUGHTS.values(), ids=THOUGHTS)
def test_a_schema_holds_only_what_follows_a_thought(load, tiny, monkeypatch, template, opening, closing, off):
    follow_script(monkeypatch, lambda prompt: f"Not JSON.{closing}Nor this.")
    reply = load(tiny(chat_template=template), k=4).generate("Well?", thinking=True, schema={"const": "yes"})
    assert (reply.thought, reply.answer.strip()) == ("Not JSON.", '"yes"')


def test_a_last_message_of_the_assistants_is_continued(load, tiny, monkeypatch):
    engine, asked = load(tiny(chat_template=THOUGHTS["is opened"][0])), message("user", "Count.")
    prompts = follow_script(monkeypatch, lambda prompt: " two</think>3")
    assert engine.generate([asked, message("assistant", "One,")], max_tokens=3).answer == " two"
    assert prompts[-1].endswith("assistant:<think></think>One,")
    reply = engine.generate([asked, message("assistant", "<think>One,")])
    assert (reply.thought, reply.answer, prompts[-1].count("<think>")) == (" two", "3", 1)
    schema = {"const": {"a": 12}}
    assert engine.generate([asked, message("assistant", '{"a": 1')], schema=schema).text == "2}"
    with pytest.raises(InputError, match="already breaks the schema"):
        engine.generate([asked, message("assistant", "One,")], schema=schema)


@pytest.mark.parametrize("empty", ["", " \n", None])
def test_an_empty_turn_of_the_assistants_is_harmless(load, tiny, empty):
    engine, asked = load(tiny(chat_template=TEMPLATES["alternates"]), draft="none"), message("user", "A")
    assert prompt_of(engine, [asked, message("assistant", empty)]) == prompt_of(engine, [asked])
    assert prompt_of(engine, [asked, message("assistant", empty), asked]) == prompt_of(engine, "A\n\nA")


@pytest.mark.parametrize("stop", ["<|im_start|>", "<|im_start|>user"])
def test_a_special_token_can_be_a_stop_string(load, monkeypatch, stop):
    follow_script(monkeypatch, lambda prompt: "one two<|im_start|>user more")
    reply = load(k=4).generate("Count.", raw=True, stop=stop)
    assert (reply.text, reply.finish_reason) == ("one two", "stop")
