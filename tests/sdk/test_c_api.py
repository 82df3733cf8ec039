"""The C API, from C. Tests that take `host` run with the engine in a process of its own, and in the app's."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import edgespec
from edgespec.kernels.library import chosen_set
from edgespec.store import ModelStore

from support.commands import call
from support.sdk import README_NOTE, Host, compile_app, hiding, in_namespaces, system_pythons, workers_of

PROMPT = "Aphids in the tin?"
# Far longer than any test waits.
ENDLESS = {"prompt": PROMPT, "max_tokens": 60_000}


@pytest.fixture
def talkative(tiny):
    return tiny(context=65_536)


def test_the_folder_is_small_whole_and_exports_only_the_header(sdk):
    files = [path for path in sdk.rglob("*") if not path.is_dir()]
    assert sum(file.lstat().st_size for file in files) <= 80_000_000
    assert not any(file.is_symlink() for file in files)
    assert not {"onnxruntime", "fastapi", "huggingface_hub", "convert"} & {path.name for path in sdk.rglob("*")}
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", sdk / "lib/libedgespec.so"], text=True)
    declared = re.findall(r"^\w.*?\b(edgespec_\w+)\(", (sdk / "include/edgespec.h").read_text(), re.MULTILINE)
    assert sorted(re.findall(r" [TDB] (\w+)", listing)) == sorted(declared)


@pytest.mark.real_models
def test_the_example_writes_the_commands_report_with_no_python_and_no_environment(
    either_sdk, real_model, tmp_path, home
):
    model = ModelStore(home).pull(str(real_model("smollm2-135m"))).name
    wanted = call("report", "-m", model, "--threads", 1, "--json", README_NOTE)
    script = hiding(*system_pythons()) + 'exec env -i "$@"'
    arguments = {"model": model, "home": str(home), "threads": 1}, {"task": "report", "note": README_NOTE}
    program = compile_app("examples/c/job.c", either_sdk, tmp_path)
    command = [*in_namespaces("--net"), "sh", "-ec", script, "sh", program, *map(json.dumps, arguments)]
    ended = subprocess.run(command, cwd="/", capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout == f'{{"result": {wanted.out.strip()}}}\n'
    assert json.loads(wanted.out)["record"]["vines_checked"] == 25


def test_each_task_gives_what_python_does_and_the_host_is_left_as_it_was(host, load, tiny, fair_drafter):
    engine, before = load(), host.call("state")
    host.open(tiny(), draft=fair_drafter, k=3)

    *pieces, last = host.run("generate", prompt=PROMPT, max_tokens=60, logprobs=2, seed=None)
    reply, result = engine.generate(PROMPT, max_tokens=60), last["result"]
    assert (result["tokens"], result["text"], result["finish_reason"]) == (reply.tokens, reply.text, "length")
    assert len(pieces) > 1
    assert "".join(piece["piece"] for piece in pieces) == reply.text
    assert [(one["token"], len(one["top"])) for one in result["logprobs"]] == [(token, 2) for token in reply.tokens]
    assert (result["stats"]["kernels"], result["stats"]["exact"]) == (chosen_set().name, True)
    assert result["stats"]["accepted"] > 0

    assert host.result("generate", prompt=PROMPT, schema={"enum": ["é"]})["text"] == '"é"'
    assert host.result("generate", prompt=PROMPT, max_tokens=2, logit_bias={"100": 100})["tokens"] == [100, 100]
    tool = {"type": "function", "function": {"name": "spray", "parameters": {"type": "object", "properties": {}}}}
    called = host.run("generate", prompt=PROMPT, tools=[tool], tool_choice="required", parallel_tool_calls=False)
    assert [event["tool_call"]["name"] for event in called if "tool_call" in event] == ["spray"]

    note = {"note": "blk 7, 20 vines. Mealybug 35 cm up 3 vines yesterday", "id": "a1", "today": "2026-06-12"}
    report = host.result("report", **note)
    assert report == edgespec.write_report(engine, **note).as_json()
    assert report["record"]["date"] == "2026-06-11"
    text = "Écrire à ana@example.org"
    assert host.result("redact", text=text) == json.loads(call("redact", "-m", tiny(), "--json", text).out)

    assert host.call("state") == before
    host.call("close")
    assert host.call("state") == before
    assert workers_of(host.process.pid) == []


def test_null_pointers_and_stale_handles_give_errors(host, tiny):
    def check_no_engine():
        for name in ("start", "power", "suspend", "resume"):
            assert host.error_of(name, {}) == "the engine is NULL or closed"
        assert [host.call(name) for name in ("next", "cancel", "finish", "close")] == [[]] * 4

    check_no_engine()
    assert "NULL" in host.error_of("open", b"NULL")
    host.open(tiny())
    assert "NULL" in host.error_of("start", b"NULL")
    assert "NULL" in host.error_of("power", b"NULL")
    assert host.result("generate", prompt=PROMPT, max_tokens=2)["tokens"]
    host.call("close")
    check_no_engine()


def test_bad_requests_are_named_and_the_engine_goes_on(host, tiny):
    host.open(tiny())
    for request, cause in [
        (b"", "bad JSON in the request"),
        (b'{"task": "generate", "prompt": ', "bad JSON in the request"),
        (b'{"task": "generate", "prompt": "a", "temperature": NaN}', "bad JSON in the request"),
        (b"[" * 100_000, "bad JSON in the request"),
        (b'{"task": "redact", "text": "caf\xe9"}', "bad UTF-8 in the request, at byte 31"),
        ([1], "must be a JSON object"),
        ({"prompt": "a"}, 'the request needs "task"'),
        ({"task": "paint"}, "task must be"),
        ({"task": ["report"]}, "task must be"),
        ({"task": "report"}, 'report needs "note"'),
        ({"task": "report", "note": "a", "cancel": 1}, "no option 'cancel'"),
        ({"task": "report", "note": "a", "force": "no"}, "force must be true or false"),
        ({"task": "generate", "prompt": "a", "max_token": 1}, "did you mean max_tokens?"),
    ]:
        assert cause in host.error_of("start", request)
    for task, arguments, cause in [
        ("generate", {"prompt": 7}, "prompt"),
        ("generate", {"prompt": "\ud800"}, "prompt"),
        ("generate", {"prompt": "a", "max_tokens": -2}, "max_tokens"),
        ("report", {"note": " "}, "the note is empty"),
        ("report", {"note": 7}, "the note"),
        ("report", {"note": "mites", "template": "no\nsuch"}, "the template no such is neither"),
        ("redact", {"text": []}, "text"),
    ]:
        (event,) = host.run(task, **arguments)
        assert (event["kind"], cause in event["error"]) == ("input", True), event
    assert "battery_percent" in host.error_of("power", {"battery_percent": "low"})
    assert "no option 'charge'" in host.error_of("power", {"charge": 1})
    assert host.result("generate", prompt=PROMPT, max_tokens=2)["tokens"]


def test_bad_options_and_models_are_named_and_another_engine_opens(host, tiny, tmp_path, home):
    (cut := tmp_path / "cut.gguf").write_bytes(tiny().read_bytes()[:-5000])
    (alien := tmp_path / "other.gguf").write_bytes(tiny().read_bytes().replace(b"llama", b"alien"))
    for options, cause in [
        (b"{", "bad JSON in the options"),
        (b'{"model": "\xff"}', "bad UTF-8 in the options"),
        (host.options(tiny(), thread=1), "did you mean threads?"),
        (host.options(cut), "cut.gguf"),
        (host.options(alien), "alien"),
        (host.options(tmp_path / "gone.gguf"), "gone.gguf"),
        (host.options("smollm2-360m"), f"smollm2-360m:q4_0 is not installed in {home}"),
        ({"home": 5}, "home must be a folder's path, not 5"),
    ]:
        assert cause in host.error_of("open", options)
    host.open(tiny())
    assert host.result("generate", prompt=PROMPT, max_tokens=2)["tokens"]


def test_a_model_that_fails_an_assertion_in_llama_cpp_gives_an_error(host, tiny):
    with_a_token_twice = tiny(extra_tokens=("a",))
    assert "tiny.gguf is damaged or unsupported" in host.error_of("open", host.options(with_a_token_twice))
    host.open(tiny())
    assert host.result("generate", prompt=PROMPT, max_tokens=2)["tokens"]


def test_a_job_can_be_cancelled_left_unread_or_outlive_its_engine(host, talkative, load):
    wanted = load(talkative).generate(PROMPT, max_tokens=20).text
    host.open(talkative, draft="none")
    host.start("generate", **ENDLESS)
    first = host.events("next")
    host.call("cancel")
    *pieces, last = first + host.events()
    assert last["result"]["finish_reason"] == "cancelled"
    assert "".join(piece["piece"] for piece in pieces) == last["result"]["text"]
    assert host.events() == []
    host.call("finish")

    host.start("generate", **ENDLESS)
    host.call("finish")
    host.start("generate", **ENDLESS)
    assert "piece" in host.events("next")[0]
    host.call("job", 1)
    assert host.result("generate", prompt=PROMPT, max_tokens=20)["text"] == wanted
    host.call("close")
    host.call("job", 0)
    assert host.events()[-1]["result"]["finish_reason"] == "cancelled"
    host.call("finish")
    assert workers_of(host.process.pid) == []


def test_suspending_frees_the_model_and_resuming_keeps_the_readings(host, talkative):
    def is_mapped():
        processes = (host.process.pid, *workers_of(host.process.pid))
        return any(str(talkative) in Path(f"/proc/{one}/maps").read_text() for one in processes)

    host.open(talkative)
    assert host.call("power", {"low_power": True, "watts": None}) == ["ok"]
    before = host.result("generate", prompt=PROMPT, max_tokens=9)
    host.start("generate", **ENDLESS)
    host.events("next")
    assert is_mapped()
    assert host.call("suspend") == host.call("suspend") == ["ok"]
    assert host.events()[-1]["result"]["finish_reason"] == "cancelled"
    assert not is_mapped()
    assert [event["kind"] for event in host.run("report", note=README_NOTE)] == ["cancelled"]
    assert host.call("resume") == ["ok"]
    after = host.result("generate", prompt=PROMPT, max_tokens=9)
    assert (after["tokens"], after["stats"]["power_mode"]) == (before["tokens"], "saver")


def test_warnings_go_to_the_callback_and_the_hosts_signals_break_nothing(host, tiny, home):
    (home / "memory").mkdir(parents=True)
    (home / "memory/texts.sqlite").write_text("This is no database. " * 99)
    host.call("interrupt")
    host.open(tiny())
    assert any(line.startswith("log 30 draft memory at") for line in host.logs)
    assert len(host.result("generate", prompt=PROMPT, max_tokens=50)["tokens"]) == 50
    host.call("close")


def test_the_app_outlives_a_worker_that_is_killed(sdk, talkative, tmp_path, home):
    with Host([compile_app("tests/sdk/host.c", sdk, tmp_path)], home) as host:
        host.open(talkative)
        host.start("generate", **ENDLESS)
        (worker,) = workers_of(host.process.pid)
        os.kill(worker, signal.SIGKILL)
        last = host.events()[-1]
        assert (last["kind"], "signal 9" in last["error"]) == ("failed", True)
        assert "the engine has stopped" in host.error_of("start", {"task": "redact", "text": "a"})
        host.call("close")
        host.open(talkative)
        assert host.result("generate", prompt=PROMPT, max_tokens=2)["tokens"]


def test_an_incomplete_folder_is_named(sdk, tiny, tmp_path, home):
    shutil.copytree(sdk, part := tmp_path / "part", ignore=shutil.ignore_patterns("edgespec"))
    with Host([compile_app("tests/sdk/host.c", part, tmp_path)], home) as host:
        assert "the SDK's folder lacks" in host.error_of("open", host.options(tiny()))


def test_500_jobs_from_4_threads_with_cancels_and_reopening(either_sdk, tiny, fair_drafter, load, tmp_path, home):
    note, text = "blk 7, 20 vines. Mealybug on 3 vines.", "Mail ana@example.org"
    requests = [{"task": "generate", "prompt": PROMPT[:length], "max_tokens": 8} for length in range(6, 18)]
    requests += [{"task": "report", "note": note}, {"task": "redact", "text": text}]
    options = {"model": str(tiny()), "draft": str(fair_drafter), "home": str(home), "threads": 1}
    command = [compile_app("tools/bench/sdk_stress.c", either_sdk, tmp_path), json.dumps(options), "500", "100"]
    ended = subprocess.run([*command, *map(json.dumps, requests)], env={}, capture_output=True, text=True, timeout=1200)
    assert (ended.returncode, ended.stderr) == (0, "")

    engine = load()
    wanted = [{"tokens": engine.generate(one["prompt"], max_tokens=8).tokens} for one in requests[:-2]]
    wanted += [edgespec.write_report(engine, note).as_json(), {"text": edgespec.redact(engine, text).text}]
    jobs, whole = re.findall(r"^job (\d+) (.*)", ended.stdout, re.MULTILINE), 0
    for number, line in jobs:
        event = json.loads(line)
        if "error" in event:
            assert event["kind"] == "cancelled", event
        elif event["result"].get("finish_reason") != "cancelled":
            assert {key: event["result"][key] for key in wanted[int(number)]} == wanted[int(number)]
            whole += 1
    assert len(jobs) == 500
    assert 300 <= whole < 500
    first, *_, last = map(int, re.findall(r"^memory \d+ (\d+)", ended.stdout, re.MULTILINE))
    assert last <= first + 8  # of open files; each of the other threads' jobs may hold two
