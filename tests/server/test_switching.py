"""Several models on one server, and several conversations on one model."""

import gc
import shutil
import weakref

import pytest
from serving import chat, refusal, until

from edgespec.backends import conversation_cache
from edgespec.store import ModelStore


@pytest.fixture
def other(tiny, home, tmp_path):
    return ModelStore(home).pull(str(shutil.copy(tiny(seed=1, context=512), tmp_path / "other.gguf")))


def text_of(response):
    return response.json()["choices"][0]["message"]["content"]


def running(served):
    return [model["name"] for model in served.http.get("/api/ps").json()["models"]]


def test_every_installed_model_is_listed_and_naming_one_switches_to_it(serve, other, load):
    served = serve(context=2048)
    listed = served.http.get("/api/tags").json()["models"]
    assert [one["name"] for one in listed] == [one.id for one in served.sdk().models.list()] == ["tiny", other.name]
    assert (listed[1]["size"], listed[1]["details"]["quantization_level"]) == (other.bytes, "Q4_0")
    assert served.post("/api/show", {"model": "other"}).json()["model_info"]["llama.context_length"] == 512
    first, second = (load(path).generate(chat()["messages"], max_tokens=12).text for path in (None, other.path))
    assert first != second
    for name, text, loaded in [("other", second, other.name), (None, first, "tiny"), (other.name, second, other.name)]:
        assert (text_of(served.chat(model=name)), running(served)) == (text, [loaded])
    assert not served.engine.core.loaded
    assert refusal(served.chat("x" * 3000)) == (400, "context_length_exceeded")
    assert served.post("/v1/redactions", {"text": "call 707-555-0142"}).status_code == 200


def test_a_model_that_has_made_way_leaves_no_vocabulary_behind(serve, other):
    served = serve()
    served.chat(response_format={"type": "json_object"})
    vocabulary = weakref.ref(served.engine.core.schema_tokenizer)
    served.chat(model="other")
    gc.collect()
    assert vocabulary() is None


def test_a_model_that_does_not_fit_in_ram_is_refused_and_the_server_goes_on(serve, other, monkeypatch):
    served = serve()
    with monkeypatch.context() as patch:
        patch.setattr("edgespec.models.ram.memory_bytes", lambda: (1000, 1000))
        response = served.chat(model="other")
    assert (refusal(response), "of memory" in response.text) == ((503, "model_not_loaded"), True)
    assert served.chat().status_code == 200


def test_keep_alive_frees_a_model_and_the_next_request_loads_it(serve):
    served = serve()
    text = text_of(served.chat())
    for keep_alive, reason, loaded in ((0, "unload", []), ("1h30m", "load", ["tiny"])):
        answer = served.post("/api/generate", {"model": "tiny", "keep_alive": keep_alive}).json()
        assert (answer["done_reason"], running(served)) == (reason, loaded)
    served.post("/api/chat", chat(keep_alive="10ms", options={"num_predict": 2})).raise_for_status()
    until(lambda: not running(served))
    assert text_of(served.chat()) == text


def tools_of(name):
    return [{"type": "function", "function": {"name": f"{name}_{at}", "description": name * 8}} for at in range(4)]


def converse(served, names):
    """For each turn of the named clients, the share of its prompt that was reused, and its reply."""
    chats, turns = {name: [] for name in names}, []
    for name in names:
        chats[name].append({"role": "user", "content": "And now?"})
        reply = served.chat(messages=chats[name], tools=tools_of(name), max_tokens=4).json()
        chats[name].append(reply["choices"][0]["message"])
        turns.append((reply["timings"]["cache_n"] / reply["usage"]["prompt_tokens"] > 0.9, chats[name][-1]))
    return turns


def test_clients_who_take_turns_each_keep_their_prefix(serve):
    names = ["house", "shed", "house", "shed", "barn", "house"]
    kept, alone = converse(serve(), names), converse(serve(memory=False), names)
    assert [reused for reused, _ in kept] == [False, False, True, True, False, True]
    assert [reused for reused, _ in alone] == [False] * 6
    assert [message for _, message in kept] == [message for _, message in alone]


def test_conversations_are_kept_only_in_ram_that_is_free(serve, monkeypatch):
    monkeypatch.setattr(conversation_cache, "memory_bytes", lambda: (10**9, 1000))
    assert [reused for reused, _ in converse(serve(), ["house", "shed", "house"])] == [False] * 3
