"""Replies held to a JSON schema. Random weights would write anything, so whatever is valid is the schema's doing."""

import json
import re

import jsonschema
import pytest

from edgespec import InputError
from edgespec.decoding.schema import checked_schema

from support.commands import call

SIGHTING = {
    "type": "object",
    "properties": {
        "pest": {"enum": ["leafhopper", "mealybug", "thrips"]},
        "count": {"type": "integer", "minimum": 0, "maximum": 500},
        "rows": {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 5},
        "remark": {"type": "string", "minLength": 5, "maxLength": 20},
    },
    "required": ["pest", "count", "rows", "remark"],
    "additionalProperties": False,
}
# Draft memory will offer these, which break the schema or run past its end.
LURE = '{"pest": "aphid", "count": -3, "rows": [1], "remark": "x"}, {"pest": "thrips", "count": 7}} and so on'


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0, "seed": 4}, {"repeat_penalty": 1.5}])
def test_the_reply_is_valid_and_the_same_however_it_is_drafted(load, fair_drafter, sampling):
    plain = load(draft="none").generate(LURE, schema=SIGHTING, **sampling)
    jsonschema.validate(json.loads(plain.text), SIGHTING)
    assert plain.finish_reason == "stop"
    for options in ({"draft": "memory", "k": 6}, {"draft": fair_drafter, "k": 3}, {"draft": fair_drafter}):
        drafted = load(**options).generate(LURE, schema=SIGHTING, **sampling)
        assert drafted.tokens == plain.tokens
        assert drafted.stats.accepted > 0


def test_forced_text_goes_in_as_drafts_that_need_no_drafter(load):
    reply = load(draft="memory", k=8).generate("hi", schema={"const": "every word of this is forced"})
    assert reply.text == '"every word of this is forced"'
    assert reply.stats.accepted == reply.stats.drafted > 0
    assert reply.stats.rounds <= len(reply.tokens) / 4


def test_a_reply_cut_short_says_so(load):
    reply = load().generate("hi", schema=SIGHTING, max_tokens=5)
    assert (reply.finish_reason, reply.text) == ("length", '{"pes')


def test_two_replies_take_turns_without_sharing_their_place_in_a_schema(load, fair_drafter):
    engine = load(draft=fair_drafter, k=3)
    alone = [engine.generate(prompt, schema=SIGHTING).text for prompt in ("a", "b")]
    replies = [engine.generate(prompt, schema=SIGHTING) for prompt in ("a", "b")]
    list(zip(*replies, strict=False))
    assert [reply.text for reply in replies] == alone


def nested(depth):
    return {"type": "integer"} if depth == 0 else {"type": "array", "items": nested(depth - 1)}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ([], "must be a JSON object"),
        ({"type": "colour"}, "colour"),
        ({"type": "integer", "minimum": 5, "maximum": 1}, "minimum"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"$ref": "https://example.invalid/other.json"}, "can't be used"),
        ({"const": float("nan")}, "can't be used"),
        (nested(80), "nested more than"),
        ({"const": "x" * 300_000}, "larger than"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused(load, schema, cause):
    with pytest.raises(InputError, match=cause):
        load(draft="none").generate("hi", schema=schema)


def test_the_command_reads_a_schema_as_an_editor_saves_it(tiny, tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(SIGHTING, indent=2), encoding="utf-16", newline="\r\n")
    result = call("run", "hi", "-m", tiny(), "--threads", 1, "--schema", path)
    jsonschema.validate(json.loads(result.out), SIGHTING)


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"type":\n "x",}', "line 2"), ("[]", "object"), ("[" * 10**5, "deep")],
    ids=["syntax", "list", "deep"],
)
def test_a_broken_schema_file_is_refused_before_a_model_is_sought(tmp_path, text, cause):
    path = tmp_path / "schema.json"
    path.write_text(text)
    result = call("run", "hi", "--offline", "--schema", path)
    assert result.is_refusal()
    assert cause in result.err


@pytest.mark.parametrize(
    ("pattern", "cause"), [("^(?=a)b", "look-ahead"), (r"(a)\1", "backreferences"), ("[z-a]", "range")]
)
def test_a_pattern_that_cannot_be_enforced_is_named_with_the_cause(pattern, cause):
    with pytest.raises(InputError, match=f"{cause}.*{re.escape(pattern)}$"):
        checked_schema({"properties": {"block": {"type": "string", "pattern": pattern}}})


NAMED = {"properties": {"a": {"const": 1}}}


@pytest.mark.parametrize(
    ("schema", "takes_others"),
    [
        (NAMED, False),
        ({"$defs": {"named": NAMED}, "anyOf": [{"$ref": "#/$defs/named"}, {"type": "null"}]}, False),
        (NAMED | {"additionalProperties": True}, True),
        (NAMED | {"required": ["b"]}, True),
        ({"allOf": [{"$ref": "#/$defs/named"}, {"properties": {"b": {}}}], "$defs": {"named": NAMED}}, True),
        ({"type": "object"}, True),
    ],
)
def test_an_object_has_only_the_keys_that_its_schema_names(schema, takes_others):
    validator = jsonschema.Draft202012Validator(checked_schema(schema))
    assert validator.is_valid({"a": 1, "b": 2}) == takes_others
