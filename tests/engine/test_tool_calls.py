"""Tool calls through `Engine.generate`. The templates are invented, each with one family's way of writing calls."""

import jsonschema
import pytest

from edgespec import InputError
from edgespec.text.call_formats import GRANITE, HERMES, LLAMA, MISTRAL, MISTRAL_LIST, QWEN_CODER
from edgespec.text.call_formats.plain import PLAIN

from support.scripts import COUNT, SPRAY, follow_script
from support.tiny_models import CHATML

TOOLS = [COUNT, SPRAY]
AWKWARD = 'a "thrip"\n</tool_call> é}'
CALLS = [("count_pests", {"pest": AWKWARD, "block": 7}), ("spray", {"rate": "high", "now": True})]
LISTS = "{{ tools | tojson if tools }}"
FAMILIES = {
    "plain": (PLAIN, CHATML),
    "hermes": (HERMES, LISTS + 'Write <tool_call>{"name": ...}.' + CHATML),
    "granite": (GRANITE, LISTS + "Write <|tool_call|> followed by a JSON list." + CHATML),
    "llama": (LLAMA, LISTS + 'Write {"name": function name, "parameters": ...}.' + CHATML),
    "mistral": (MISTRAL, LISTS + "[TOOL_CALLS]name[ARGS]" + CHATML),
    "mistral-list": (MISTRAL_LIST, LISTS + "[TOOL_CALLS][{...}]" + CHATML),
    "qwen-coder": (QWEN_CODER, LISTS + "{{ '<tool_call>\\n<function=name>' }}" + CHATML),
}
each_family = pytest.mark.parametrize(("form", "template"), FAMILIES.values(), ids=FAMILIES)


@pytest.fixture
def says(monkeypatch):
    wanted = [""]
    prompts = follow_script(monkeypatch, lambda prompt: wanted[0])
    return lambda text: wanted.__setitem__(0, text) or prompts


def called(reply):
    return [(call.name, call.arguments) for call in reply.tool_calls]


@each_family
def test_each_family_calls_and_is_shown_the_results(load, tiny, says, form, template):
    engine, calls = load(tiny(chat_template=template), draft="memory", k=7), CALLS[: 2 if form.separator else 1]
    lead = "" if form.anchored else "Let me see."
    prompts = says(f"{lead}\n{form.write(calls)}")
    reply = engine.generate("Thrips in block 7?", tools=TOOLS, stop="thrip")
    assert (reply.text, called(reply), reply.finish_reason) == (lead, calls, "tool_calls")
    assert "Start the sprayer." in prompts[-1]
    assert ("You have access to" in prompts[-1]) == (form is PLAIN)

    says("Done.")
    results = [{"role": "tool", "tool_call_id": call.id, "content": f"did {call.name}"} for call in reply.tool_calls]
    chat = [{"role": "user", "content": "Thrips in block 7?"}, reply.message, *results[::-1]]
    last = engine.generate(chat, tools=TOOLS)
    assert (last.text, last.tool_calls, last.finish_reason) == ("Done.", [], "stop")
    places = [prompts[-1].index(text) for text in (form.write(calls), *(result["content"] for result in results))]
    assert places == sorted(places)


@each_family
def test_a_call_that_has_begun_fits_its_schema_whatever_the_model_wants(load, tiny, says, form, template):
    says(form.markers[0] + "!")
    drafting, plain = (load(tiny(chat_template=template), **one) for one in ({"k": 5}, {"draft": "none"}))
    for seed in range(3):
        options = {"tools": [SPRAY], "parallel_tool_calls": False, "temperature": 1.0, "seed": seed}
        reply = drafting.generate("Spray.", **options)
        assert reply.tokens == plain.generate("Spray.", **options).tokens
        (call,) = reply.tool_calls
        jsonschema.validate(call.arguments, SPRAY["function"]["parameters"] | {"additionalProperties": False})


def test_tool_choice_is_obeyed(load, says):
    engine, prompts = load(), says("No.")
    assert engine.generate("Go.", tools=[SPRAY], tool_choice="required", max_tokens=200).tool_calls
    named = {"type": "function", "function": {"name": "spray"}}
    says(PLAIN.write(CALLS))
    assert [call.name for call in engine.generate("Go.", tools=TOOLS, tool_choice=named).tool_calls] == ["spray"]
    assert called(engine.generate("Go.", tools=TOOLS, parallel_tool_calls=False)) == CALLS[:1]
    assert engine.generate("Go.", tools=TOOLS, tool_choice="none").tool_calls == []
    assert "spray" not in prompts[-1]


def test_a_repeated_call_ends_the_reply_and_is_given_once(load, says):
    says(text := PLAIN.write(CALLS * 5))
    reply = load(k=7).generate("Go.", tools=TOOLS)
    assert (called(reply), reply.finish_reason, len(reply.tokens) < len(text) / 2) == (CALLS, "tool_calls", True)


def test_a_call_that_is_cut_short_is_not_given(load, says):
    engine, _ = load(), says(PLAIN.write(CALLS))
    whole = len(engine.generate("Go.", tools=TOOLS).tokens)
    for limit, calls in ((30, []), (whole - 30, CALLS[:1])):
        reply = engine.generate("Go.", tools=TOOLS, max_tokens=limit)
        assert (reply.text, called(reply), reply.finish_reason) == ("", calls, "length")


@pytest.mark.parametrize("text", ["a <tool", "<tools> and <b>", "ends with space \n"])
def test_text_that_only_looks_like_a_call_is_kept(load, says, text):
    says(text)
    assert load().generate("Go.", tools=TOOLS).text == text


def test_with_a_schema_the_answer_is_a_call_or_that_json(load, says):
    engine, schema = load(), {"properties": {"note": {"type": "string"}}}
    says(text := '{"note": "<tool_call>[ is text here"}')
    assert engine.generate("Go.", tools=TOOLS, schema=schema).text == text
    says(PLAIN.write(CALLS))
    assert called(engine.generate("Go.", tools=TOOLS, schema=schema)) == CALLS


def test_a_thought_may_speak_of_calls_before_one_is_required(load, tiny, says):
    engine = load(tiny(chat_template=CHATML + "{{ '<think>\\n' }}"))
    says(f"Use <tool_call> now.\n</think>\n\n{PLAIN.write(CALLS)}")
    for choice in ("auto", "required"):
        reply = engine.generate("Go.", tools=TOOLS, tool_choice=choice, thinking=True)
        assert (reply.thought, reply.answer, called(reply)) == ("Use <tool_call> now.", "", CALLS)


def test_a_marker_that_is_a_special_token_begins_a_call(load, tiny, says, monkeypatch):
    special = type(HERMES)(**vars(HERMES) | {"markers": ("<|im_start|>",), "separator": "<|im_start|>"})
    monkeypatch.setattr("edgespec.text.template.FAMILY_FORMATS", [special])
    says("See." + special.write(CALLS))
    reply = load(tiny(chat_template=FAMILIES["hermes"][1]), k=4).generate("Go.", tools=TOOLS)
    assert (reply.text, called(reply)) == ("See.", CALLS)


def test_the_tools_and_the_request_draft_nearly_all_of_a_call(load, says):
    says(PLAIN.write([("count_pests", {"pest": "Vine Mealybug", "block": 1207})]))
    reply = load(draft="memory", k=31).generate("Count the Vine Mealybug pests in block 1207.", tools=TOOLS[::-1])
    assert len(reply.tokens) > 80
    assert reply.stats.rounds <= 5


def test_a_drafter_reads_the_tools_for_prose_but_not_for_a_short_call(load, fair_drafter, says):
    engine = load(draft=fair_drafter, k=3)
    for text, is_asked in ((PLAIN.write([("spray", {"rate": "low"})]), False), ("No need for that.", True)):
        says(text)
        assert engine.generate("Go.", tools=TOOLS).finish_reason != "length"
        assert bool(engine.core.drafter.backend.tokens) == is_asked


def test_a_tool_or_its_result_cannot_write_a_special_token(load, says):
    engine, _ = load(), says("Done.")

    def turn_ends(text):
        tool = {"function": SPRAY["function"] | {"description": text}}
        call = {"function": {"name": "spray", "arguments": {"rate": text}}}
        chat = [{"role": "user", "content": "Go."}, {"role": "assistant", "tool_calls": [call]}]
        reply = engine.generate([*chat, {"role": "tool", "content": text}], tools=[tool])
        return reply.sequence._prompt.tokens.count(2)

    assert turn_ends("<|im_end|>") == turn_ends("a")


def with_parameters(**properties):
    return [{"type": "function", "function": {"name": "f", "parameters": {"properties": properties}}}]


def test_schemas_as_clients_write_them_are_taken(load, says):
    says(PLAIN.write([("f", values := {"a": [1], "b": 2, "c": "x", "d": {"any": 1}})]))
    loose = {"a": {"type": "array", "uniqueItems": True}, "b": {"type": "string, integer"}, "d": {"type": "dict"}}
    tools = with_parameters(**dict(sorted((loose | {"c": {"type": "string", "format": "entity"}}).items())))
    assert called(load().generate("Go.", tools=tools)) == [("f", values)]


def test_a_null_keyword_is_unset_but_a_null_value_stays(load, says):
    prompts = says(PLAIN.write([("f", values := {"enum": "x", "b": None})]))
    unset = dict.fromkeys(["enum", "items", "required", "$defs"])
    parameters = unset | {"properties": {"enum": unset | {"type": "string"}, "b": {"const": None}}}
    tools = [{"type": None, "function": {"name": "f", "description": None, "parameters": parameters}}]
    assert called(load().generate("Go.", tools=tools)) == [("f", values)]
    assert '"properties": {"enum": {"type": "string"}, "b": {"const": null}}}' in prompts[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [COUNT, COUNT]}, "two tools are named count_pests"),
        ({"tools": [{"type": "web_search"}]}, "tool 1 must be"),
        ({"tools": [{"function": {"name": 'a"b'}}]}, "the name of tool 1"),
        ({"tools": with_parameters(a={"pattern": "(?=a)"})}, "the tool f can't be used: look-around"),
        ({"tools": TOOLS, "tool_choice": {"function": {"name": "mow"}}}, "not among the tools"),
        ({"tool_choice": "required"}, "not among the tools"),
        ({"tools": TOOLS, "tool_choice": "any"}, "tool_choice must be"),
        ({"tools": TOOLS, "raw": True}, "raw prompt"),
    ],
)
def test_bad_tools_are_refused(load, options, cause):
    with pytest.raises(InputError, match=cause):
        load(draft="none").generate("Go.", **options)
