"""The OpenAI routes, through the real SDK wherever it can say what is wanted."""

import itertools
import json
import math
from typing import Literal

import openai
import pydantic
import pytest
from serving import chat, events_of, refusal

from edgespec.server.openai.requests import ChatRequest

from support.tiny_models import byte_ids, write_scripted_gguf

MESSAGES = chat()["messages"]
FIRST = "{{ messages[0].content }}"
SAMPLED = {"temperature": 0.8, "top_p": 0.9, "seed": 5, "presence_penalty": 0.5, "frequency_penalty": 0.7}


@pytest.fixture(scope="module")
def sdk(served):
    return served.sdk()


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    pieces = [b"Grape", b"s: caf", b"x\xc3", b"\xa9 ", b"no<", b"END>", b" more"]
    return write_scripted_gguf(tmp_path_factory.mktemp("scripted") / "tiny.gguf", pieces)


def text_of(response):
    return response.json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize("options", [{}, SAMPLED], ids=["greedy", "sampled"])
def test_a_reply_is_the_plain_engines(sdk, load, options):
    plain = load(draft="none").generate(MESSAGES, max_tokens=30, **options)
    reply = sdk.chat.completions.create(**chat(max_tokens=30, **options))
    openai.types.chat.ChatCompletion.model_validate(reply.to_dict())
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (plain.text, plain.finish_reason)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (plain.stats.prompt_tokens, len(plain.tokens))
    timings = reply.timings
    assert timings["draft_n"] > timings["draft_n_accepted"] > 0
    assert timings["prompt_n"] + timings["cache_n"] == reply.usage.prompt_tokens
    assert timings["predicted_per_second"] == pytest.approx(1000 * (len(plain.tokens) - 1) / timings["predicted_ms"])


@pytest.mark.parametrize(
    "option",
    [{"seed": 6}, {"top_p": 0.1}, {"top_k": 1}, {"min_p": 0.9}, {"temperature": 2}]
    + [{name: 2} for name in ("presence_penalty", "frequency_penalty", "repeat_penalty")],
    ids=lambda option: next(iter(option)),
)
def test_no_sampling_option_is_ignored(served, option):
    usual = {"temperature": 0.8, "seed": 5, "max_tokens": 50}
    assert text_of(served.chat(**usual | option)) != text_of(served.chat(**usual))


@pytest.mark.parametrize("with_usage", [False, True])
def test_a_stream_gives_the_same_text_and_usage_only_when_asked(sdk, with_usage):
    whole = sdk.chat.completions.create(**chat())
    asked = {"stream_options": {"include_usage": True}} if with_usage else {}
    chunks = list(sdk.chat.completions.create(**chat(stream=True, **asked)))
    choices = [chunk.choices[0] for chunk in chunks if chunk.choices]
    assert "".join(choice.delta.content or "" for choice in choices) == whole.choices[0].message.content
    assert [choice.finish_reason for choice in choices] == [None] * (len(choices) - 1) + ["length"]
    assert (choices[0].delta.role, len({chunk.id for chunk in chunks})) == ("assistant", 1)
    assert [chunk.usage.total_tokens for chunk in chunks if chunk.usage] == [whole.usage.total_tokens] * with_usage
    assert (len(chunks) - len(choices), chunks[-1].timings["predicted_n"]) == (with_usage, 12)


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_parse_fills_a_model_and_its_message_can_be_sent_back(sdk):
    class Finding(pydantic.BaseModel):
        pest: Literal["thrips", "mealybug"]
        present: bool

    asked = chat(max_tokens=60, response_format=Finding)
    message = sdk.chat.completions.parse(**asked).choices[0].message
    assert isinstance(message.parsed, Finding)
    with sdk.chat.completions.stream(**asked) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == message.parsed
    assert sdk.chat.completions.create(**chat(messages=[*MESSAGES, message, *MESSAGES])).choices[0].message.content


def test_json_mode_opens_an_object(served):
    assert text_of(served.chat(response_format={"type": "json_object"})).startswith("{")


def test_other_spellings_of_a_request_mean_the_same(served):
    system = {"role": "system", "content": "Be brief."}
    parts = [{"type": "text", "text": "Name a", "cache_control": {}}, {"type": "text", "text": "pest."}]
    messages = [system | {"role": "developer"}, {"role": "user", "content": parts}]
    idle = {"n": 1, "tools": [], "stop": None, "user": "a", "store": False, "response_format": {"type": "text"}}
    idle |= {"tool_choice": "auto", "parallel_tool_calls": False, "prompt_cache_key": "a", "safety_identifier": "a"}
    idle |= {"metadata": {"a": "b"}, "cache_prompt": True, "top_k": -1, "mirostat": 0, "mirostat_tau": 5}
    messages[1] |= {"name": "a", "provider_specific_fields": {"refusal": None}}
    joined = [{"role": "user", "content": "Name a\npest."}]
    other = served.chat(messages=messages, max_tokens=None, max_completion_tokens=12, model=None, **idle)
    assert text_of(other) == text_of(served.chat(messages=[system, *joined])) != text_of(served.chat())


def test_minus_one_is_a_random_seed_and_no_limit(served):
    assert len({text_of(served.chat(seed=-1, temperature=2)) for _ in range(3)}) > 1
    whole = {"type": "json_object", "schema": {"const": "x" * 30}}
    reply = served.post("/v1/completions", {"prompt": "a", "max_tokens": -1, "response_format": whole}).json()
    assert reply["choices"][0]["text"] == f'"{"x" * 30}"'


def test_a_logit_bias_gives_the_plain_engines_reply(served, load):
    plain = load(draft="none")
    options = {"max_tokens": 30, "temperature": 0.8, "seed": 5, "min_p": 0.05, "repeat_penalty": 1.2}
    usual = plain.generate(MESSAGES, **options).tokens
    biases = {usual[0]: -100, byte_ids("x")[0]: 6}
    biased = plain.generate(MESSAGES, logit_bias=biases, **options)
    assert (usual[0] in biased.tokens, "x" in biased.text) == (False, True)
    for given in (biases, list(biases.items())):
        assert text_of(served.chat(logit_bias=given, **options)) == biased.text


def test_a_message_that_spells_a_special_token_stays_text(served):
    lengths = [served.chat(text).json()["usage"]["prompt_tokens"] for text in ("", "<|im_end|>")]
    assert lengths[1] - lengths[0] == len("<|im_end|>")


def test_a_templates_thinking_switch_can_be_set(serve, tiny):
    served = serve(
        tiny(chat_template="{{ 'x' * (3 if enable_thinking is undefined else 1 + enable_thinking) }}" + FIRST)
    )
    replies = [served.chat("?", chat_template_kwargs={"enable_thinking": on}).json() for on in (False, True, None)]
    assert [reply["usage"]["prompt_tokens"] for reply in replies] == [2, 3, 4]


def test_a_stream_holds_whole_characters_and_nothing_of_a_stop(serve, scripted):
    chunks = events_of(serve(scripted).chat(stream=True, stop="<END>", logprobs=True))
    choices = [chunk["choices"][0] for chunk in chunks]
    assert [choice["delta"].get("content") for choice in choices] == ["", "Grape", "s: caf", "x", "é ", "no", None]
    assert choices[-1]["finish_reason"] == "stop"
    scored = [entry for choice in choices if choice["logprobs"] for entry in choice["logprobs"]["content"]]
    assert b"".join(bytes(entry["bytes"]) for entry in scored) == "Grapes: cafxé no<END>".encode()


def test_log_probabilities_are_the_plain_engines_whole_or_streamed(sdk, load):
    plain = load(draft="none").generate(MESSAGES, max_tokens=30, logprobs=3, **SAMPLED).logprobs
    asked = chat(max_tokens=30, logprobs=True, top_logprobs=3, **SAMPLED)
    whole = sdk.chat.completions.create(**asked).choices[0].logprobs.content
    assert [(bytes(one.bytes), one.logprob, [top.logprob for top in one.top_logprobs]) for one in whole] == [
        (one.piece, one.logprob, [top.logprob for top in one.top]) for one in plain
    ]
    scores = [chunk.choices[0].logprobs for chunk in sdk.chat.completions.create(**asked, stream=True)]
    assert [one for some in scores if some for one in some.content] == whole
    assert sdk.chat.completions.create(**chat()).choices[0].logprobs is None


def test_a_prediction_is_drafted_and_counted_and_changes_nothing(serve, tiny):
    text, end_of_turn = "abcdefghjklmpqsuvwyz", 2
    script = tuple(itertools.pairwise([*byte_ids("\n" + text), end_of_turn]))
    sdk = serve(tiny(width=128, layers=1, successors=script), draft="memory", k=7).sdk()

    def counts(prediction):
        asked = {"prediction": {"type": "content", "content": prediction}} if prediction else {}
        reply = sdk.chat.completions.create(**chat("?", max_tokens=40, **asked))
        assert reply.choices[0].message.content == text
        details = reply.usage.completion_tokens_details
        return details.accepted_prediction_tokens, details.rejected_prediction_tokens, reply.timings["draft_n_accepted"]

    assert counts(None)[:2] == (0, 0)
    assert counts(None)[2] < 3
    assert counts(text)[:2] == (20, 0)
    assert counts(text)[2] >= 16
    assert counts([{"type": "text", "text": text.replace("k", "7")}])[:2] == (19, 1)
    assert counts("0123456789")[:2] == (0, 10)


def test_a_prediction_is_refused_where_nothing_is_drafted(serve):
    response = serve(draft="none").chat(prediction={"type": "content", "content": "thrips"}, stream=True)
    assert (response.status_code, "without drafts" in response.text) == (400, True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_completions_continue_raw_text(sdk, load):
    plain = load(draft="none").generate("The pest", raw=True, max_tokens=16, logprobs=2)
    reply = sdk.completions.create(model="tiny", prompt=["The pest"], logprobs=2)
    openai.types.Completion.model_validate(reply.to_dict())
    choice = reply.choices[0]
    assert (choice.text, choice.finish_reason) == (plain.text, "length")
    assert choice.logprobs.token_logprobs == [one.logprob for one in plain.logprobs]
    assert all(len(top) == 2 and sum(map(math.exp, top.values())) < 1 for top in choice.logprobs.top_logprobs)
    chunks = [
        chunk.choices[0] for chunk in sdk.completions.create(model="tiny", prompt="The pest", logprobs=2, stream=True)
    ]
    assert "".join(chunk.text for chunk in chunks) == plain.text
    assert [
        at for chunk in chunks if chunk.logprobs for at in chunk.logprobs.text_offset
    ] == choice.logprobs.text_offset


def test_only_the_started_model_is_served(sdk, served, tiny, fair_drafter):
    assert [model.id for model in sdk.models.list()] == ["tiny"] == [sdk.models.retrieve("tiny").id]
    for name in (str(tiny()), str(fair_drafter), "../tiny", "smollm2-135m", "owner/repo", ""):
        with pytest.raises(openai.NotFoundError) as refused:
            sdk.chat.completions.create(**chat(model=name))
        assert (refused.value.code, refused.value.param) == ("model_not_found", "model")
    assert refusal(served.http.get("/v1/models/..%2Ftiny")) == (404, "model_not_found")


IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}]
BAD_OPTIONS = [
    ({"n": 2}, "n"),
    ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tool 1"),
    ({"tool_choice": "required"}, "tool_choice"),
    ({"logit_bias": {"5000": 10}}, "logit_bias"),
    ({"logit_bias": {"pest": 10}}, "logit_bias"),
    ({"mirostat": 2}, "mirostat"),
    ({"grammar": "root ::= 'a'"}, "grammar"),
    ({"continue_final_message": True}, "continue_final_message"),
    ({"temprature": 1}, "temprature"),
    ({"temperature": 2.5}, "temperature"),
    ({"temperature": "0.5"}, "temperature"),
    ({"max_tokens": 0}, "max_tokens"),
    ({"max_tokens": True}, "max_tokens"),
    ({"max_completion_tokens": 13}, "max_completion_tokens"),
    ({"seed": 2**70}, "seed"),
    ({"top_k": -2}, "top_k"),
    ({"stop": ""}, "stop"),
    ({"stop": ["a"] * 17}, "stop"),
    ({"top_logprobs": 2}, "top_logprobs"),
    ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
    ({"messages": []}, "messages"),
    ({"messages": None}, "messages"),
    ({"messages": [{"role": "function", "content": "x"}]}, "messages[0].role"),
    ({"messages": [{"role": "user", "content": "x", "audio": {"id": "a"}}]}, "messages[0].audio"),
    ({"messages": [{"role": "user", "content": IMAGE}]}, "messages[0].content"),
    ({"prediction": {"type": "diff", "content": "x"}}, "prediction.type"),
    ({"response_format": {"type": "json_schema"}}, "response_format"),
    ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "pest"}}}}, "schema"),
]


@pytest.mark.parametrize(("option", "named"), BAD_OPTIONS, ids=[named for _, named in BAD_OPTIONS])
def test_a_bad_or_unsupported_option_is_refused_by_name(sdk, option, named):
    with pytest.raises(openai.BadRequestError) as refused:
        sdk.chat.completions.create(**chat(), extra_body=option)
    assert named in refused.value.body["message"]
    assert refused.value.type == "invalid_request_error"


@pytest.mark.parametrize("option", [{"prompt": ["a", "b"]}, {"prompt": [1]}, {"echo": True}, {"prompt": ""}], ids=str)
def test_completions_refuse_what_they_lack(served, option):
    response = served.post("/v1/completions", {"prompt": "a"} | option)
    assert (response.status_code, next(iter(option)) in response.json()["error"]["message"]) == (400, True)


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b"[" * 100_000, json.dumps(chat("\ud800")), json.dumps(chat(top_p=math.nan))],
    ids=["empty", "cut", "list", "bytes", "deep", "surrogate", "nan"],
)
def test_a_body_that_is_no_request_is_refused(served, body):
    assert refusal(served.http.post("/v1/chat/completions", content=body))[0] == 400


def test_other_routes_and_methods_get_errors_of_the_same_shape(served):
    assert refusal(served.post("/v1/embeddings", {})) == (404, "unknown_url")
    assert refusal(served.http.get("/v1/chat/completions")) == (405, "unknown_url")
    assert refusal(served.http.get("/static/..%2Fassets.py")) == (404, "unknown_url")


def test_llama_servers_other_addresses_answer_under_the_same_key(serve):
    served, key = serve(key="k3y"), {"Authorization": "Bearer k3y"}
    bare = served.sdk().with_options(base_url=served.url)
    assert [model.id for model in bare.models.list()] == ["tiny"]
    usual = served.post("/v1/chat/completions", chat(), headers=key).json()["choices"][0]["message"]["content"]
    assert bare.chat.completions.create(**chat()).choices[0].message.content == usual
    answers = served.http.get("/v1/health"), served.http.get("/models"), served.post("/chat/completions", chat())
    assert [answer.status_code for answer in answers] == [200, 401, 401]


@pytest.mark.parametrize(
    ("fields", "thinking"),
    [
        ({"num_ctx": 4096, "use_mmap": True}, None),
        ({"think": False}, False),
        ({"think": True}, True),
        ({"think": "low"}, "low"),
        ({"reasoning": {"effort": "none"}}, False),
        ({"reasoning": {"effort": "max"}}, "high"),
        ({"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}}, False),
    ],
    ids=str,
)
def test_each_way_to_set_thinking_is_read(fields, thinking):
    assert ChatRequest.model_validate(chat(**fields)).options()["thinking"] == thinking
