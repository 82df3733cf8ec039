"""The commands, options, JSON keys, exit statuses and variables of version 0.1.0."""

import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from released import NOTE, NUMBER, REDACTION, REPORT, ROUND, STATS, check, json_lines, json_output, output

from support.commands import call

DEVICE = (
    "--backend --draft-backend --provider --draft-provider --provider-option --draft-provider-option --widths "
    "--kernels --context --threads --offline"
)
ENGINE = f"{DEVICE} -m --model --draft --k --no-memory --remember --power --max-watts --max-temperature"
OPTIONS = {
    "run": f"{ENGINE} --system --raw --thinking --no-thinking --schema --stop --max-tokens --temperature --min-p "
    "--top-k --top-p --repeat-penalty --presence-penalty --frequency-penalty --seed --colour --stats --trace --json",
    "report": f"{ENGINE} --input --column --sheet --template --list-templates --show-template --date-order --out "
    "--format --overwrite --json",
    "redact": "-m --model --draft --k --kernels --threads --offline --no-memory --remember --input --json",
    "serve": f"{ENGINE} --host --port --api-key --allow-host --allow-origin --queue --share-drafts --template",
    "pull": "--backend",
    "list": "--catalogue --json",
    "rm": "--help",
    "pair": f"{DEVICE} --prompt --suite --seconds --json",
    "memory add": "--help",
    "memory show": "--json",
    "memory clear": "--help",
    "bench": f"{DEVICE} -m --model --draft --suite --k --repeats --limit --no-stock --chart --json",
    "doctor": "-m --model --draft --threads --json",
}
CATALOGUE = (
    "smollm2-1.7b smollm2-360m smollm2-135m llama-3.1-8b llama-3.2-3b llama-3.2-1b qwen3-8b qwen3-4b qwen3-0.6b "
    "gemma-3-12b gemma-3-4b gemma-3-1b gemma-4-e4b gemma-4-e4b-assistant gemma-4-e2b gemma-4-e2b-assistant"
)


@pytest.mark.parametrize("command", OPTIONS)
def test_no_option_is_gone(command):
    offered = re.findall(r"-[\w-]+", output(*command.split(), "--help"))
    assert [option for option in OPTIONS[command].split() if option not in offered] == []


def test_run(model, drafter):
    sampling = "--temperature 0.8 --seed 7 --min-p 0.01 --top-k 40 --top-p 0.9 --repeat-penalty 1.1 --max-tokens 9"
    asked = "run", *model, *sampling.split(), "--presence-penalty", 0.1, "--frequency-penalty", 0.1, "--system", "Hi."
    reply = json_output(*asked, "--draft", drafter, "--k", 2, "--trace", "rounds.jsonl", "Why?", piped=b"Aphids.")
    check(reply, {"text": str, "tokens": [int], "finish_reason": str, "stats": STATS})
    assert (reply["finish_reason"], reply["stats"]["seed"], "2" in reply["stats"]["k_counts"]) == ("length", 7, True)
    header, *rounds = json_lines(Path("rounds.jsonl").read_text())
    assert header == {"format": "edgespec-trace", "version": 1}
    check(rounds, [ROUND])

    plain = call(*asked, "--draft", "none", "--no-memory", "--power", "saver", "--stats", "Aphids.\n\nWhy?")
    assert (plain.status, plain.out.rstrip("\n"), bool(plain.err)) == (0, reply["text"].rstrip("\n"), True)


def test_run_under_a_schema_and_raw(model):
    Path("schema.json").write_text('{"const": "mites and thrips"}')
    reply = json_output("run", *model, "--draft", "memory", "--schema", "schema.json", "--stop", " and", "Say it.")
    assert (reply["text"], reply["finish_reason"]) == ('"mites', "stop")
    stats = json_output("run", *model, "--raw", "--context", 16, "--kernels", "stock", "<|im_start|>a")["stats"]
    assert (stats["prompt_tokens"], stats["kernels"]) == (2, "stock")


def test_pull_list_and_rm(verifier):
    output("pull", verifier)
    check(listed := json_output("list"), [{"name": str, "path": str, "bytes": int}])
    assert Path(listed[0]["path"]).read_bytes() == verifier.read_bytes()
    assert json_output("run", "-m", "verifier", "--offline", "--threads", 1, "--max-tokens", 2, "Hello")["tokens"]
    output("rm", "verifier")
    assert json_output("list") == []
    assert {one["name"] for one in json_output("list", "--catalogue")} >= set(CATALOGUE.split())


def test_memory(model):
    Path("june.txt").write_bytes("Aphids in the café row.".encode("utf-16"))
    output("memory", "add", "june.txt")
    output("run", *model, "--remember", "--max-tokens", 40, "Hello")
    text = {"id": int, "kind": str, "name": str, "digest": str, "bytes": int, "added": str}
    check(shown := json_output("memory", "show"), {"cache_bytes": int, "texts": [text]})
    assert [one["kind"] for one in shown["texts"]] == ["taught", "reply"]
    output("memory", "clear")
    assert json_output("memory", "show")["texts"] == []


def test_bench(model, drafter):
    request = {"id": "a", "category": "mine", "max_tokens": 8, "messages": [{"role": "user", "content": "Hello"}]}
    Path("mine.jsonl").write_text(json.dumps(request))
    options = "--suite", "mine.jsonl", "--k", 2, "--repeats", 1, "--limit", 1, "--no-stock", "--context", 512
    result = json_output("bench", *model, "--draft", drafter, *options)
    start = {"first_token_seconds": NUMBER, "peak_memory_bytes": int}
    check(result, {"version": int, "setup": dict, "passes": {"widths": [int], "seconds": dict}, "start": start})
    settings = {name: {"tokens_per_second": NUMBER, "speedup": NUMBER} for name in ("plain", "k=2", "auto")}
    check(list(result["suites"].values()), [{"settings": settings, "categories": {"mine": settings}}])


def test_pair(verifier, drafter):
    result = json_output("pair", verifier, drafter, "--prompt", "Hello", "--seconds", 0.5, "--threads", 1, "--offline")
    candidate = {"name": str, "kind": str, "speedup": NUMBER, "speedups": dict}
    candidate |= dict.fromkeys(["acceptance", "agreement", "step_seconds", "shared_tokens"], NUMBER | None)
    check(result, {"candidates": [candidate], "best": str, "verdict": str, "skipped": list, "version": int})
    speedups = [one["speedup"] for one in result["candidates"]]
    assert (len(speedups), speedups) == (2, sorted(speedups, reverse=True))


def test_doctor(diagnosis):
    check(diagnosis, dict.fromkeys(["cpu", "kernels", "llama_cpp", "home", "model"], str))
    check(diagnosis, {"cpu_features": list | None, "cores": dict, "threads": int, "thread_choices": [str]})
    check(diagnosis, {"kernel_sets": [str], "notes": list, "memory": dict, "exact": bool, "passes": dict})
    check(diagnosis["sensors"], [{"name": str, "usable": bool, "detail": str}])
    check(diagnosis["pairs"], [{"bytes": int, "fits": bool, "fits_now": bool}])
    check(diagnosis["drafting"], {"step_seconds": NUMBER, "break_even": NUMBER, "break_even_by_k": dict})
    power = diagnosis["power"]
    check(power, dict.fromkeys(["watts", "temperature_c", "headroom_c"], NUMBER | None))
    check(power, {"meter": str | None, "reason": str})
    assert (power["on_battery"], power["battery_percent"], power["mode"]) == (True, 24, "saver")


def test_redact(model):
    check(result := json_output("redact", *model, "call 707-555-0142"), REDACTION)
    assert (result["spans"][-1]["start"], result["spans"][-1]["end"], result["spans"][-1]["kind"]) == (5, 17, "phone")
    Path("text.md").write_bytes(b"rosa@example.org\r\n")
    assert output("redact", *model, "--input", "text.md") == "[EMAIL]\r\n"


def test_a_batch_with_a_bad_row(model):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("June")
    for row in (["id", "date", "block", "Seen"], ["a1", "3/4/2026", "7", NOTE], ["a2"]):
        sheet.append(row)
    book.save("notes.xlsx")
    asked = (
        "report",
        *model,
        "--input",
        "notes.xlsx",
        "--sheet",
        "June",
        "--column",
        "Seen",
        "--date-order",
        "day-first",
    )
    good, bad = json_lines(output(*asked, "--out", "out", "--json", status=2))
    check(good, REPORT)
    check(good["record"], {"findings": list, "not_checked": list, "variety": str | None, "vines_checked": int | None})
    assert (good["id"], good["record"]["date"], good["record"]["block"]) == ("a1", "2026-04-03", "7")
    check(bad, {"id": str, "error": str})
    assert {path.name for path in Path("out").iterdir()} >= {"a1.md", "summary.md", "records.jsonl", "records.csv"}
    with Path("out/records.csv").open(encoding="utf-8-sig") as file:
        columns = {"id", "date", "findings", "not_checked", "mealybug count", "alerts", "flags", "note", "error"}
        assert set(next(csv.reader(file))) >= columns


@pytest.mark.parametrize(
    ("form", "start"), [("md", b"# "), ("html", b"<!"), ("docx", b"PK"), ("csv", b"id,"), ("jsonl", b"{")]
)
def test_each_format(model, form, start):
    path = Path(f"june.{form}")
    path.write_text("in the way")
    asked = "report", *model, "--out", path, "--format", form
    output(*asked, piped=b"id,block,note\na1,7,\n", status=2)
    output(*asked, "--overwrite", piped=b"id,block,note\na1,7,\n")
    assert path.read_bytes().startswith(start)


def test_the_built_in_templates():
    listed = output("report", "--list-templates")
    for name in ("pest-scouting", "equipment-inspection", "incident"):
        assert name in listed
        assert re.search(r"^format = \d", output("report", "--show-template", name), re.MULTILINE)


@pytest.mark.parametrize(
    "arguments", [["run", "--no-such-option"], ["run", "-m", "./missing.gguf", "Hello"], ["report", "--offline", " "]]
)
def test_bad_input_is_status_2(arguments):
    assert call(*arguments).is_refusal(2)


def test_a_failure_is_status_1(home):
    home.write_text("a file, where the home's folder should be")
    Path("june.txt").write_text("Aphids.")
    assert call("memory", "add", "june.txt").is_refusal(1)


@pytest.mark.parametrize(
    ("stop", "status"), [(lambda run: run.send_signal(signal.SIGINT), 130), (lambda run: run.stdout.close(), 1)]
)
def test_an_interruption_and_a_closed_pipe(model, stop, status):
    command = [sys.executable, "-m", "edgespec", "run", *map(str, model), "Hello"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        assert run.stdout.read(1)
        stop(run)
        assert run.wait(60) == status


def test_the_variables_for_kernels_and_packed_copies(model, monkeypatch):
    monkeypatch.setenv("EDGESPEC_ISA", "reference")
    monkeypatch.setenv("EDGESPEC_PACKED_GB", "0")
    command = [sys.executable, "-m", "edgespec", "run", *map(str, model), "--max-tokens", "2", "--json", "Hello"]
    assert json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))["stats"]["kernels"] == "reference"
