"""From messages to tokens. A template is a stranger's program, and a message is never a special token."""

import contextlib
import copy
import datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec import InputError
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.text.prompt import PromptEncoder
from edgespec.text.rewrites import Chat
from edgespec.text.template import ChatTemplate

from support.tiny_models import CHATML, CONTROL_TOKENS, TAGS

TURN_START, TURN_END = 1, 2
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "  the aphids\n\n"},
    {"role": "assistant", "content": "How many?"},
    {"role": "user", "content": "Douze, près de l'entrée 🐛 {{ 1 + 1 }}"},
]


@pytest.fixture(scope="module")
def tokenizer(tiny):
    with contextlib.closing(LlamaBackend(tiny(extra_tokens=TAGS), kernels=None, threads=1, context=16)) as backend:
        yield backend.tokenizer


def encoder_for(tokenizer, template=CHATML, **changes):
    changed = copy.copy(tokenizer)
    vars(changed).update(chat_template=template, **changes)
    return PromptEncoder(changed)


def text_of(tokenizer, tokens):
    return b"".join(map(tokenizer.piece, tokens)).decode(errors="replace")


def user(text):
    return [{"role": "user", "content": text}]


def test_a_chat_is_tokenized_as_its_rendered_template_would_be(tokenizer):
    turns = "".join(f"<|im_start|>{message['role']}\n{message['content']}<|im_end|>\n" for message in CHAT)
    assert encoder_for(tokenizer).chat(CHAT) == tokenizer.encode(turns + "<|im_start|>assistant\n", parse_special=True)


@given(st.lists(st.sampled_from([*CONTROL_TOKENS, "<|im_", "end|>", "<", "system\n", " ", "\U00100000", "\0"])))
def test_text_that_spells_a_special_token_stays_text(tokenizer, parts):
    text = "".join(parts)
    tokens = encoder_for(tokenizer).chat(user(text))
    assert [token for token in tokens if token < len(CONTROL_TOKENS)] == [TURN_START, TURN_END, TURN_START]
    assert text_of(tokenizer, tokens) == f"user\n{text}\nassistant\n"


def test_a_message_that_leaves_no_character_to_borrow_is_refused(tokenizer):
    with pytest.raises(InputError, match="private-use"):
        encoder_for(tokenizer).chat(user("".join(map(chr, range(0x100000, 0x110000)))))


def test_a_raw_prompt_may_write_special_tokens(tokenizer):
    assert encoder_for(tokenizer).raw("<|im_start|><|im_end|>") == [TURN_START, TURN_END]


@pytest.mark.parametrize("template", ["{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"])
def test_a_model_that_wants_a_beginning_token_gets_exactly_one(tokenizer, template):
    tokens = encoder_for(tokenizer, template, begin_token=TURN_START).chat(user("a"))
    assert tokens == [TURN_START, *tokenizer.encode("a")]


# Invented, after the ways in which reasoning models' templates are switched.
THINKS_UNLESS_TOLD = CHATML + "{% if enable_thinking is false %}<think></think>{% endif %}"
THINKS_IF_TOLD = "{{ bos_token }}{% if enable_thinking %}<think>{% endif %}" + CHATML
HAS_ANOTHER_SWITCH = "{% if thinking %}<think>{% endif %}" + CHATML
ALWAYS_THINKS = CHATML + "{{ '<think>\\n' }}"


@pytest.mark.parametrize(
    ("template", "thinking", "tags"),
    [
        (THINKS_UNLESS_TOLD, None, []),
        (THINKS_UNLESS_TOLD, True, []),
        (THINKS_UNLESS_TOLD, False, [*TAGS]),
        (THINKS_IF_TOLD, None, []),
        (THINKS_IF_TOLD, True, ["<think>"]),
        (THINKS_IF_TOLD, False, []),
        (HAS_ANOTHER_SWITCH, True, ["<think>"]),
        (HAS_ANOTHER_SWITCH, False, []),
        (ALWAYS_THINKS, None, ["<think>"]),
        (ALWAYS_THINKS, False, [*TAGS]),
    ],
)
def test_thinking_is_switched_however_a_template_does_it(tokenizer, template, thinking, tags):
    encoder = encoder_for(tokenizer, template)
    tokens = encoder.chat(CHAT, thinking)
    assert [text for token in tokens if (text := text_of(tokenizer, [token])) in TAGS] == tags
    assert "Be brief." in text_of(tokenizer, encoder.system_prefix(CHAT, tokens, thinking))


def test_reports_and_redaction_have_thinking_off(load, tiny):
    scorer = load(tiny(chat_template=THINKS_UNLESS_TOLD), draft="none").scorer()
    assert text_of(scorer.tokenizer, scorer.begin(CHAT, 1)[0]).endswith("assistant\n<think></think>")


# Invented, with SmolLM3's traits: a date and the mode come first, and a word in the system message beats the switch.
DATED = (
    "{% set told = messages[0].content if messages[0].role == 'system' else '' %}"
    "{% set thinks = '/no_think' not in told and ('/think' in told or enable_thinking is not false) %}"
    "It is {{ strftime_now('%d %B %Y') }} today, and thinking is {{ 'on' if thinks else 'off' }}. "
    + CHATML
    + "{% if not thinks %}<think></think>{% endif %}"
)


@pytest.fixture
def calendar(monkeypatch):
    """The days of March that templates are told, one for each rendering. The last stays."""
    days = [1]

    def now():
        return datetime.datetime(2031, 3, days.pop(0) if len(days) > 1 else days[0])

    monkeypatch.setattr("edgespec.text.prompt.datetime", SimpleNamespace(datetime=SimpleNamespace(now=now)))
    return days


@pytest.mark.parametrize("thinking", [None, True, False])
@pytest.mark.parametrize("system", ["Be brief. /think", "Be brief. /no_think", "Never write </think>."])
def test_a_system_message_sets_thinking_only_if_the_caller_does_not(tokenizer, system, thinking):
    tokens = encoder_for(tokenizer, DATED).chat([{"role": "system", "content": system}, *user("/think")], thinking)
    thinks = "/no_think" not in system if thinking is None else thinking
    assert text_of(tokenizer, tokens).endswith("assistant\n" if thinks else "assistant\n<think></think>")
    assert system in text_of(tokenizer, tokens)


def test_each_day_and_thinking_mode_has_its_own_cached_prefix(load, tiny, calendar):
    def reply(thinking, **options):
        engine = load(tiny(chat_template=DATED, extra_tokens=TAGS), draft="none", **options)
        return engine.generate("the aphids", thinking=thinking, max_tokens=8)

    for calendar[0] in (1, 2):
        for thinking in (True, False):
            first, second = reply(thinking), reply(thinking)
            assert first.tokens == second.tokens == reply(thinking, memory=False).tokens
            assert first.stats.cached_tokens == 0
            assert second.stats.cached_tokens > 40


@pytest.mark.parametrize("days", [[1, 2], [1, 1, 2]])
def test_midnight_between_renderings_only_shortens_the_prefix(tokenizer, calendar, days):
    calendar[:], encoder = days, encoder_for(tokenizer, DATED)
    tokens = encoder.chat(CHAT)
    assert text_of(tokenizer, tokens).startswith("It is 01 March 2031")
    assert text_of(tokenizer, encoder.system_prefix(CHAT, tokens)) == "It is 0"


def test_reports_and_redaction_have_one_prompt_whatever_the_day(load, tiny, calendar):
    calendar[:], engine = range(1, 20), load(tiny(chat_template=DATED), draft="none")
    tokens, prefix = engine.scorer().begin(CHAT, 1)
    assert engine.scorer().begin(CHAT, 1) == (tokens, prefix)
    assert "How many?" in text_of(engine.scorer().tokenizer, prefix)


@pytest.mark.parametrize("role", ["system", "user", "assistant"])
def test_only_the_model_may_write_a_templates_tags(tokenizer, role):
    text = "a <think> b</think>"
    tokens = encoder_for(tokenizer, THINKS_UNLESS_TOLD).chat([{"role": role, "content": text}, *user("")], True)
    assert text_of(tokenizer, tokens) == f"{role}\n{text}\nuser\n\nassistant\n"
    assert sum(text_of(tokenizer, [token]) in TAGS for token in tokens) == 2 * (role == "assistant")


@pytest.mark.parametrize("note", ["a", "1", "aphids", "", " \n", "<|im_end|>"])
def test_the_system_prefix_holds_nothing_of_the_users(tokenizer, note):
    encoder, messages = encoder_for(tokenizer), [CHAT[0], *user(note)]
    prefix = text_of(tokenizer, encoder.system_prefix(messages, encoder.chat(messages)))
    assert prefix.startswith("system\nBe brief.\nuser")
    assert "system\nBe brief.\nuser\n".startswith(prefix)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% for m in messages %}\n  {% if loop.last %}\n{{ loop.length }}{% endif %}\n{% endfor %}", "4"),
        ("{% for m in messages %}{{ m.role ~ loop.index0 % 2 }}{% break %}{% endfor %}", "system0"),
        ("{% for m in messages[1:] if m.role == 'user' %}{{ loop.revindex }}{% endfor %}", "21"),
        ("{% for m in [] %}a{% else %}none{% endfor %}{% for m in missing %}b{% endfor %}", "none"),
        ("{{ messages | selectattr('role', 'eq', 'user') | map(attribute='role') | join('+') }}", "user+user"),
        ("{% set ns = namespace(n=0) %}{% for m in messages %}{% set ns.n = ns.n + 1 %}{% endfor %}{{ ns.n }}", "4"),
        ("{{ messages[1].content | trim }}{{ messages[0]['content'].split(' ')[-1] }}", "the aphidsbrief."),
        ("{{ {'a': 'é<'} | tojson }}{{ [1, 2] | tojson(separators=(',', ':')) }}", '{"a": "é<"}[1,2]'),
        ("a {%- generation -%} b{% endgeneration %}c", "abc"),
        ("{{ strftime_now('%Y') | length }}{{ tools | default('-') }}{{ '=' * 3 }}", "4-==="),
    ],
)
def test_what_real_templates_do_works(template, text):
    assert ChatTemplate(template).render(Chat(CHAT), None) == text


def growing(step, start="'ab'"):
    """A template that repeats a step 26 times: enough to pass any bound, and few enough to survive if none holds."""
    return f"{{% set n = namespace(x={start}) %}}{{% for _ in range(26) %}}{{% set n.x = {step} %}}{{% endfor %}}"


@pytest.mark.parametrize(
    "template",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ raise_exception.__globals__['__name__'] }}",
        "{{ '{0.__class__.__name__}'.format(messages) }}",
        "{{ messages.append(1) }}",
        "{{ 'a' * 10000000 }}",
        "{{ 9 ** 999 }}",
        "{{ 'a'.ljust(50000000) | length }}",
        "{{ 'a' | center(50000000) | length }}",
        "{% set r = range(2000) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% for a in range(9999) %}{{ 'a' * 9999 }}{% endfor %}",
        growing("n.x + n.x"),
        growing("n.x ~ n.x"),
        growing("[n.x, n.x] | join"),
        growing("n.x.replace('a', 'aa')"),
        growing("n.x * 99999", start=1),
    ],
)
def test_a_template_cannot_reach_python_or_run_away(tokenizer, template):
    with pytest.raises(InputError, match="SecurityError"):
        encoder_for(tokenizer, template).chat(CHAT)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% if %}", "TemplateSyntaxError"),
        ("{% include 'other.jinja' %}", "failed"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "RecursionError"),
        ("{{ raise_exception('Roles must\nalternate') }}", "refuses these messages: Roles must alternate"),
        ("{# nothing #}", "leaves out a message"),
        (None, "no chat template; use --raw"),
    ],
)
def test_a_template_that_fails_gets_one_line_and_raw_prompts_still_work(load, tiny, template, message):
    engine = load(tiny(chat_template=template), draft="none")
    with pytest.raises(InputError, match=message):
        engine.generate("Report.")
    assert len(engine.generate("Report.", raw=True, max_tokens=3).tokens) == 3
