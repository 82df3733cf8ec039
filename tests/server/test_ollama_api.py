"""Ollama's routes, and that the two APIs agree."""

import json

import pytest
from serving import chat

from edgespec.server import bodies

from support.scripts import COUNT, SPRAY, follow_script, two_steps
from support.tiny_models import CHATML

MESSAGES = chat()["messages"]


def lines_of(response):
    assert response.headers["content-type"] == "application/x-ndjson"
    return [json.loads(line) for line in response.text.splitlines()]


def asked(options=(), **fields):
    return {"model": "tiny:latest", "messages": MESSAGES, "options": {"num_predict": 12, **dict(options)}} | fields


def error_of(response):
    assert response.json().keys() == {"error"}
    return response.status_code, response.json()["error"]


SAMPLED = {"temperature": 0.8, "seed": 5, "top_k": 20, "min_p": 0.01, "repeat_penalty": 1.3, "repeat_last_n": 4}


@pytest.mark.parametrize("options", [{}, SAMPLED], ids=["greedy", "sampled"])
def test_both_apis_give_the_same_text_streamed_or_not(served, options):
    theirs = served.chat(logprobs=True, **options).json()
    text, scores = theirs["choices"][0]["message"]["content"], theirs["choices"][0]["logprobs"]["content"]
    whole = served.post("/api/chat", asked(options, stream=False)).json()
    assert (whole["message"], whole["done_reason"]) == ({"role": "assistant", "content": text}, "length")
    assert (whole["prompt_eval_count"], whole["eval_count"]) == (theirs["usage"]["prompt_tokens"], 12)
    assert whole["total_duration"] > whole["prompt_eval_duration"] + whole["eval_duration"]
    lines = lines_of(served.post("/api/chat", asked(options, logprobs=True)))
    assert "".join(line["message"]["content"] for line in lines) == text
    assert [line["done"] for line in lines] == [False] * (len(lines) - 1) + [True]
    assert [one["logprob"] for line in lines for one in line.get("logprobs", ())] == [one["logprob"] for one in scores]
    generated = lines_of(served.post("/api/generate", asked(options, prompt=MESSAGES[0]["content"])))
    assert "".join(line["response"] for line in generated) == text


def test_generate_takes_a_system_message_or_a_raw_prompt_and_a_format(served, load):
    def response(**fields):
        return served.post("/api/generate", asked(prompt="The pest", stream=False, **fields)).json()["response"]

    for options in ({"system": "Be brief."}, {"raw": True}):
        assert response(**options) == load().generate("The pest", max_tokens=12, **options).text
    assert (response(format={"const": "mites"}), response(format="json")[0]) == ('"mites"', "{")


def test_thoughts_go_to_their_own_field_in_both_apis(serve, tiny, monkeypatch):
    served = serve(tiny(chat_template=CHATML + "{{ '<think>\\n' if enable_thinking is not false }}"))
    follow_script(monkeypatch, lambda prompt: "Hm.\n</think>\n\nMites." if "<think>" in prompt else "Thrips.")

    def ours(**fields):
        message = served.chat(max_tokens=None, **fields).json()["choices"][0]["message"]
        chunks = served.sdk().chat.completions.create(**chat(max_tokens=None, stream=True), extra_body=fields)
        deltas = [chunk.choices[0].delta.to_dict() for chunk in chunks]
        texts = tuple("".join(delta.get(key, "") for delta in deltas) for key in ("reasoning_content", "content"))
        assert texts == (message.get("reasoning_content", ""), message["content"])
        return texts

    def theirs(**fields):
        parts = [line["message"] for line in lines_of(served.post("/api/chat", asked({"num_predict": -1}, **fields)))]
        return tuple("".join(part.get(key, "") for part in parts) for key in ("thinking", "content"))

    assert ours() == ours(reasoning_effort="high") == theirs() == theirs(think="low") == ("Hm.", "Mites.")
    assert ours(reasoning_effort="none") == theirs(think=False) == ("", "Thrips.")
    assert ours(reasoning_format="none") == ("", "<think>\nHm.\n</think>\n\nMites.")
    assert "thinking" in served.post("/api/show", {"name": "tiny"}).json()["capabilities"]


def test_parallel_calls_are_the_same_in_both_apis_streamed_or_not(served, monkeypatch):
    calls = [{"name": "spray", "arguments": {"rate": rate}} for rate in ("low", "high")]
    follow_script(monkeypatch, lambda prompt: f"Both. <tool_call>{json.dumps(calls)}</tool_call>")
    request = chat(max_tokens=None, tools=[COUNT, SPRAY])
    with served.sdk().chat.completions.stream(**request) as stream:
        replies = [stream.get_final_completion(), served.sdk().chat.completions.create(**request)]
    for choice in (reply.choices[0] for reply in replies):
        made = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls]
        assert made == [tuple(call.values()) for call in calls]
        assert (choice.message.content, choice.finish_reason) == ("Both.", "tool_calls")
        assert len({call.id for call in choice.message.tool_calls}) == 2
    request = asked({"num_predict": -1}, tools=[COUNT, SPRAY])
    for lines in (
        lines_of(served.post("/api/chat", request)),
        [served.post("/api/chat", request | {"stream": False}).json()],
    ):
        made = [call["function"] for line in lines for call in line["message"].get("tool_calls", ())]
        assert made == [{"index": index, **call} for index, call in enumerate(calls)]


# The shapes are those that the two programs' sources build. The words are invented.
CALLED = {"name": "count_pests", "arguments": {"pest": "thrips", "block": 7}}
CALLED_AS_TEXT = CALLED | {"arguments": json.dumps(CALLED["arguments"])}
ANY_OF = {"anyOf": [{"required": ["name"]}, {"required": ["area"]}]}
LIGHT = {"name": {"type": "string"}, "area": {"type": "string", "nullable": True}, "level": {"maximum": 100}}
TOOLS = [
    COUNT,
    SPRAY,
    {"type": "function", "function": {"name": "Light", "parameters": {"properties": LIGHT} | ANY_OF}},
]
SYSTEM, RESULT = {"role": "system", "content": "You run a farm."}, {"role": "tool", "content": '{"n": "41 thrips"}'}
SHAPES = {
    "Home Assistant, Ollama": (
        "/api/chat",
        {"keep_alive": "-1s", "options": {"num_ctx": 8192.0}, "think": False},
        [{"role": "assistant", "tool_calls": [{"function": CALLED}]}, RESULT],
    ),
    "Home Assistant, llama.cpp": (
        "/v1/chat/completions",
        {"max_tokens": 3000, "top_p": 1.0, "temperature": 0.7, "user": "01J"},
        [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "1", "type": "function", "function": CALLED_AS_TEXT}],
            },
            RESULT | {"tool_call_id": "1"},
        ],
    ),
    "Open WebUI, Ollama": (
        "/api/chat",
        {"metadata": {"chat_id": "a"}, "keep_alive": -1, "options": {"mirostat": 0, "num_gpu": 0, "use_mlock": True}},
        [
            {"role": "assistant", "content": "", "tool_calls": [{"index": 0, "id": None, "function": CALLED}]},
            RESULT | {"tool_call_id": "1"},
        ],
    ),
    "Open WebUI, OpenAI": (
        "/v1/chat/completions",
        {"stream_options": {"include_usage": True}, "reasoning_effort": "medium", "logit_bias": {"5": 1}},
        [
            {
                "role": "assistant",
                "content": "",
                "reasoning_content": "Hm.",
                "tool_calls": [{"index": 0, "id": "1", "function": CALLED_AS_TEXT}],
            },
            RESULT | {"tool_call_id": "1"},
        ],
    ),
}


@pytest.mark.parametrize(("path", "fields", "history"), SHAPES.values(), ids=SHAPES)
def test_requests_as_programs_send_them_succeed(served, monkeypatch, path, fields, history):
    follow_script(monkeypatch, two_steps)
    request = {"model": "tiny", "messages": [SYSTEM, *MESSAGES, *history], "tools": TOOLS, "stream": True} | fields
    response = served.post(path, request)
    assert (response.status_code, '"name":"spray"' in response.text, '"error"' in response.text) == (200, True, False)


def test_home_assistants_check_at_set_up_succeeds(served):
    tool = {"type": "function", "function": {"name": "test", "parameters": {"type": "object", "properties": {}}}}
    assert served.chat(tools=[tool], max_tokens=3).json()["usage"]["completion_tokens"] == 3


@pytest.mark.parametrize(
    ("path", "fields", "status", "cause"),
    [
        ("chat", {"model": "other"}, 404, "'other' not found"),
        ("show", {"model": "../tiny"}, 404, "not found"),
        ("chat", {"options": {"mirostat": 2}}, 400, "options.mirostat"),
        ("chat", {"options": {"temperature": -1}}, 400, "temperature"),
        ("chat", {"keep_alive": "soon"}, 400, "keep_alive"),
        ("chat", {"format": "yaml"}, 400, "format can't be used: it must be '' or 'json', or it must be a JSON object"),
        ("chat", {"think": {"level": 1}}, 400, "think can't be used: it must be a valid boolean, or it must be 'low'"),
        ("chat", {"messages": [{"content": "a"}]}, 400, "messages[0].role is required"),
        ("chat", {"messages": [MESSAGES[0] | {"images": ["AAAA"]}]}, 400, "messages[0].images"),
        ("chat", {"messages": [{"role": "user", "content": "x" * 3000}], "truncate": True}, 400, "context holds"),
        ("generate", {"prompt": "a", "suffix": "b"}, 400, "suffix"),
        ("generate", {"prompt": "a", "context": [1]}, 400, "context"),
        ("pull", {}, 501, "edgespec pull"),
        ("embed", {}, 501, "embedding"),
        ("nothing", {}, 404, "no route"),
    ],
)
def test_errors_have_ollamas_form_and_name_the_cause(served, path, fields, status, cause):
    found, message = error_of(served.post(f"/api/{path}", asked(**fields)))
    assert (found, cause in message) == (status, True), message


def test_a_failure_in_mid_stream_is_the_last_line(served, monkeypatch):
    follow_script(monkeypatch, lambda prompt: "Mites.")
    monkeypatch.setattr(served.engine.core.verifier, "verify", lambda *arguments: 1 / 0)
    assert lines_of(served.post("/api/chat", asked()))[-1].keys() == {"error"}


def test_the_routes_are_under_the_same_guards(serve):
    served, key = serve(key="k3y", draft="none"), {"Authorization": "Bearer k3y"}
    refused = [({}, 401), (key | {"Host": "rebound.example"}, 403), (key | {"Origin": "https://site.example"}, 403)]
    routes = [("GET", name) for name in ("tags", "ps", "version")]
    for method, name in routes + [("POST", name) for name in ("chat", "generate", "show")]:
        assert served.http.request(method, f"/api/{name}", json=asked(), headers=key).status_code == 200
        for headers, status in refused:
            assert error_of(served.http.request(method, f"/api/{name}", json=asked(), headers=headers))[0] == status
    assert error_of(served.post("/api/generate", asked(prompt="x" * bodies.MAX_BODY_BYTES), headers=key))[0] == 413
