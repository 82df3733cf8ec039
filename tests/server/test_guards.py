"""Host, Origin and key; the limits; the queue; and clients that go away."""

import json
import logging

import openai
import pytest
from serving import NOTE, chat, refusal, until

from edgespec import InputError
from edgespec.server import bodies
from edgespec.server.access import Access
from edgespec.server.failures import Failure

CHAT = "/v1/chat/completions"


@pytest.mark.parametrize(
    "host", ["rebound.example", "localhost.example", "127.0.0.1.example:80", "a@localhost", "0.0.0.0", "[::1", ""]
)
def test_another_host_is_refused_on_every_route(served, host):
    for path in ("/", "/health", "/v1/models", "/page/backup"):
        assert refusal(served.http.get(path, headers={"Host": host})) == (403, "host_not_allowed")


def test_the_machines_own_names_are_accepted_and_a_missing_one_is_not(served):
    for host in ("localhost", f"LOCALHOST:{served.port}", "127.0.0.1:9", "[::1]:9"):
        assert served.http.get("/health", headers={"Host": host}).json() == {"status": "ok"}
    assert served.raw(b"GET /health HTTP/1.0\r\n\r\n") == 403


@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://127.0.0.1:1", "{own}.example", ""])
def test_another_sites_page_is_refused(served, origin):
    headers = {"Origin": origin.format(own=served.url), "Content-Type": "text/plain"}
    for method in ("POST", "OPTIONS"):
        response = served.http.request(method, CHAT, content=json.dumps(chat()), headers=headers)
        assert refusal(response) == (403, "origin_not_allowed")
        assert "access-control-allow-origin" not in response.headers
    assert served.post(CHAT, chat(), headers={"Origin": served.url}).status_code == 200


def test_the_operator_can_allow_a_host_and_an_origin_which_still_need_the_key(serve):
    served = serve(key="k3y", hosts=["Shed.example"], origins=["https://app.example/"], draft="none")
    headers = {"Host": "shed.example", "Origin": "https://app.example"}
    asked = served.http.options(CHAT, headers=headers | {"Access-Control-Request-Headers": "authorization"})
    assert (asked.status_code, asked.headers["access-control-allow-headers"]) == (204, "authorization")
    for key, status in (("k3y", 200), ("other", 401)):
        response = served.post(CHAT, chat(), headers=headers | {"Authorization": f"Bearer {key}"})
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (status, headers["Origin"])


def test_a_key_guards_all_but_health_and_the_pages_own_files(serve):
    served = serve(key="k3y", draft="none")
    assert [served.http.get(path).status_code for path in ("/health", "/", "/worker.js")] == [200] * 3
    for offered in (b"", b"Bearer", b"Bearer k3", b"Bearer k3yy", b"Basic k3y", "Bearer ké".encode()):
        assert refusal(served.http.get("/v1/models", headers={"Authorization": offered})) == (401, "invalid_api_key")
    for path in ("/page/backup", "/page/status", "/v1/templates", "/static/../page/backup", "/health/", "/nothing"):
        assert served.raw(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()) == 401
    with pytest.raises(openai.AuthenticationError):
        served.sdk("wrong").chat.completions.create(**chat())
    assert served.sdk().chat.completions.create(**chat()).usage.completion_tokens == 12


def test_beyond_loopback_addresses_are_accepted_but_strangers_names_are_not():
    access = Access("0.0.0.0", "0.0.0.0", "k3y")
    assert access.check_host(["192.0.2.7:8080"]) == "192.0.2.7:8080"
    with pytest.raises(Failure):
        access.check_host(["rebound.example:8080"])


@pytest.mark.parametrize(
    "options", [{"key": ""}, {"key": "a b"}, {"hosts": ["*"]}, {"hosts": ["a:80"]}, {"origins": ["*"]}], ids=str
)
def test_a_guard_cannot_be_opened_by_a_slip(options):
    with pytest.raises(InputError):
        Access("127.0.0.1", "127.0.0.1", **{"key": None} | options)


def test_a_large_body_is_refused_whether_or_not_it_says_so(served):
    head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**12}\r\n\r\n"
    assert served.raw(head.encode()) == 413
    assert refusal(served.chat("x" * bodies.MAX_BODY_BYTES)) == (413, "request_too_large")
    assert refusal(served.http.post(CHAT, content=(b" " * 100_000 for _ in range(11)))) == (413, "request_too_large")


def test_a_body_that_never_ends_is_given_up(served, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.05)
    assert served.raw(f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{{".encode()) == 408


def test_while_the_model_is_busy_refusals_and_health_do_not_wait(serve):
    served = serve(queue=1, draft="none")
    expected = served.chat().json()["choices"]
    with served.held() as passes:
        running = served.begin(CHAT, chat())
        until(lambda: passes)
        assert refusal(served.chat("x" * 3000)) == (400, "context_length_exceeded")
        for long in (chat("x" * 40_000), chat(prediction={"type": "content", "content": "x" * 40_000})):
            assert "40,000 characters" in served.post(CHAT, long).json()["error"]["message"]
        assert refusal(served.post("/v1/reports", {"note": "x" * 5000}))[0] == 400
        assert refusal(served.post("/v1/redactions", {"text": "x" * 100_001}))[0] == 400
        waiting = served.begin(CHAT, chat())
        until(lambda: served.worker.jobs == 2)
        refused = served.chat(stream=True)
        assert (refusal(refused), refused.headers["retry-after"]) == ((429, "queue_full"), "1")
        assert served.http.get("/health").status_code == 200
    assert [json.load(one.getresponse())["choices"] for one in (running, waiting)] == [expected] * 2


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, chat(max_tokens=1000)),
        (CHAT, chat(max_tokens=1000, stream=True)),
        ("/v1/reports", {"note": NOTE}),
        ("/page/write", {"note": NOTE}),
        ("/v1/redactions", {"text": "Ask Imre Vantongeren about the gate. " * 40}),
    ],
    ids=["whole", "stream", "report", "page", "redaction"],
)
def test_a_client_that_goes_away_cancels_its_work_running_or_waiting(served, path, body, caplog):
    expected = served.chat().json()["choices"]
    with served.held(after=3) as passes:
        running = served.begin(path, body)
        until(lambda: len(passes) > 3)
        waiting = served.begin(path, body)
        until(lambda: served.worker.jobs == 2)
        for connection, left in ((waiting, 1), (running, 0)):
            connection.close()
            until(lambda left=left: served.worker.jobs == left)
    assert len(passes) <= 7  # with those of the request that `held` ends with
    assert served.chat().json()["choices"] == expected
    assert not caplog.records


def test_stopping_tells_each_client(serve):
    served = serve(draft="none")
    with served.held(after=3) as passes:
        running = served.begin(CHAT, chat(max_tokens=1000, stream=True)).getresponse()
        until(lambda: len(passes) > 3)
        waiting = served.begin(CHAT, chat())
        until(lambda: served.worker.jobs == 2)
        served.server.stop()
        assert waiting.getresponse().status == 503
        assert json.loads(running.read().split(b"data: ")[-1])["error"]["code"] == "shutting_down"


def test_a_failure_in_the_model_ends_one_request_and_logs_none_of_it(served, monkeypatch, caplog):
    def fail(*arguments):
        raise RuntimeError("zebra")

    with monkeypatch.context() as patch, caplog.at_level(logging.DEBUG, "edgespec"):
        patch.setattr(served.engine.scorer().backend, "verify", fail)
        assert refusal(served.chat("zebra"))[0] == 500
        with pytest.raises(openai.APIError, match="RuntimeError"):
            list(served.sdk().chat.completions.create(**chat("zebra", stream=True)))
    assert ("RuntimeError" in caplog.text, "zebra" in caplog.text) == (True, False)
    assert served.chat().status_code == 200
