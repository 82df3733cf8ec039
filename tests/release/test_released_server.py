"""The routes of version 0.1.0, through `edgespec serve`."""

import os
import re
import subprocess
import sys

import httpx
import pytest
from released import GIVEN, NOTE, NUMBER, REDACTION, REPORT, check, json_lines

USAGE = dict.fromkeys(["prompt_tokens", "completion_tokens", "total_tokens"], int)
REPLY = {"id": str, "model": str, "created": int, "usage": USAGE, "timings": {"draft_n": int, "draft_n_accepted": int}}
CHAT = {"messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Name a pest."}]}


@pytest.fixture(scope="module")
def server(verifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    options = "--threads 1 --offline --host 127.0.0.1 --port 0 --queue 2 --share-drafts --template pest-scouting"
    options += " --template incident --allow-host farm.test --allow-origin https://farm.test"
    command = [sys.executable, "-m", "edgespec", "serve", "-m", verifier, *options.split()]
    variables = os.environ | {"EDGESPEC_HOME": str(folder), "EDGESPEC_API_KEY": "a-test-key"}
    with subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            key = {"Authorization": "Bearer a-test-key"}
            with httpx.Client(base_url=url, headers=key, trust_env=False, timeout=60) as client:
                yield client
        finally:
            process.terminate()
        assert process.wait(60) == 0


def post(server, path, body):
    return server.post(path, json=body).raise_for_status().json()


def test_health_the_page_and_the_models(server):
    assert server.get("/health").status_code == 200
    assert server.get("/").headers["content-type"].startswith("text/html")
    name = server.get("/v1/models").json()["data"][0]["id"]
    assert server.get(f"/v1/models/{name}").json()["id"] == name == "verifier"


def test_a_chat_with_every_field(server):
    fields = {"model": "verifier", "max_completion_tokens": 6, "temperature": 0.8, "top_p": 0.9, "seed": 7, "n": 1}
    fields |= {"stop": ["never said"], "presence_penalty": 0.1, "frequency_penalty": 0.1, "user": "a", "tools": []}
    fields |= {"top_k": 40, "min_p": 0.01, "repeat_penalty": 1.1, "chat_template_kwargs": {"enable_thinking": False}}
    fields |= {"logprobs": True, "top_logprobs": 2, "prediction": {"type": "content", "content": "Aphids."}}
    reply = post(server, "/v1/chat/completions", CHAT | fields)
    scores = {"content": [{"token": str, "logprob": NUMBER, "top_logprobs": [{"token": str, "logprob": NUMBER}]}]}
    choice = {"message": {"role": str, "content": str}, "finish_reason": str, "logprobs": scores}
    check(reply, REPLY | {"choices": [choice]})
    predicted = dict.fromkeys(["accepted_prediction_tokens", "rejected_prediction_tokens"], int)
    check(reply["usage"], {"completion_tokens_details": predicted, "prompt_tokens_details": {"cached_tokens": int}})


def test_a_stream_under_a_schema(server):
    wanted = {"type": "json_schema", "json_schema": {"name": "pest", "schema": {"const": "mites"}}}
    fields = {"stream": True, "stream_options": {"include_usage": True}, "response_format": wanted, "max_tokens": 20}
    text = server.post("/v1/chat/completions", json=CHAT | fields).text
    assert text.endswith("data: [DONE]\n\n")
    *chunks, last = json_lines("\n".join(re.findall(r"^data: (\{.*)", text, re.MULTILINE)))
    assert "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks) == '"mites"'
    check(last, REPLY)


def test_a_completion(server):
    reply = post(server, "/v1/completions", {"prompt": "abc"})
    check(reply, REPLY | {"choices": [{"text": str, "finish_reason": str}]})
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (3, 16)


def test_templates_reports_and_redactions(server):
    check(templates := server.get("/v1/templates").json()["data"], [{"title": str, "subject": str, "fields": list}])
    assert [one["id"] for one in templates] == ["pest-scouting", "incident"]
    report = post(server, "/v1/reports", {"note": NOTE, "template": "pest-scouting", "id": "a1", "given": GIVEN})
    check(report, REPORT)
    assert (report["id"], report["record"]["block"]) == ("a1", "7")
    check(post(server, "/v1/redactions", {"text": "call 707-555-0142", "model": "verifier"}), REDACTION)


@pytest.mark.parametrize(
    ("fields", "headers", "status"),
    [
        ({"model": "another"}, {}, 404),
        ({"no_such_field": 1}, {}, 400),
        ({}, {"Authorization": "Bearer another"}, 401),
        ({}, {"Host": "another.test"}, 403),
        ({}, {"Origin": "https://another.test"}, 403),
        ({}, {"Host": "farm.test", "Origin": "https://farm.test"}, 200),
    ],
)
def test_statuses(server, fields, headers, status):
    response = server.post("/v1/chat/completions", json=CHAT | {"max_tokens": 1} | fields, headers=headers)
    assert response.status_code == status
    check(response.json(), REPLY if status == 200 else {"error": {"message": str, "type": str}})
