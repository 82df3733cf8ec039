"""The Kotlin library on the JVM. Its own tests are in kotlin/, and are given what Python makes of the same requests."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import edgespec
from edgespec.drafters.memory.store import MemoryStore
from edgespec.reports.template_file import load_template

from support import echoing_writer
from support.sdk import CHECKOUT, README_NOTE, lacking

JUNIT = Path("/usr/share/java/junit4.jar")
TESTS = Path(__file__).with_name("kotlin")
PROMPT = "Pucerons dans la vigne 🍇?"
PRIVATE = "🍇🍇 Ring 555-010-0199, or write to zoe@example.org."
IN_PARTS = (
    "block 3: 20 vines checked, mealybug on 4 vines, no botrytis. "
    "block 5: leafhopper at 30 per leaf, sprayed sulfur, skipped thrips?"
)
RATE = {"type": "object", "properties": {"rate": {"enum": ["low"]}}, "required": ["rate"]}
TOOLS = [{"type": "function", "function": {"name": "spray", "parameters": RATE}}]


@pytest.fixture(scope="module")
def jar(sdk, tmp_path_factory):
    if not (shutil.which("kotlinc") and JUNIT.exists()):
        lacking("kotlinc and Debian's junit4")
    built = tmp_path_factory.mktemp("kotlin") / "tests.jar"
    sources = [TESTS, *(CHECKOUT / one for one in ("sdk/kotlin/android", "examples/kotlin", "tools/bench/Stream.kt"))]
    subprocess.run([CHECKOUT / "tools/kotlin", built, *sources], env=os.environ | {"CLASSPATH": str(JUNIT)}, check=True)
    return built


def java(jar, sdk, *arguments):
    """Its default encoding is not UTF-8, as on many machines before Java 18."""
    options = ["-XX:TieredStopAtLevel=1", "-Dfile.encoding=ISO-8859-1", f"-Djna.library.path={sdk}/lib", "-cp", jar]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}  # in which it reads its arguments
    command = ["java", *options, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, encoding="latin-1", timeout=900)


@pytest.fixture
def fixtures(tmp_path, home, tiny, fair_drafter, load):
    engine = load(model := tiny(context=131_072), draft="none")
    chat = [{"role": "user", "content": PROMPT}]
    calling = engine.generate(chat, tools=TOOLS, tool_choice="required", parallel_tool_calls=False)
    chat += [calling.message, {"role": "tool", "content": "done", "tool_call_id": calling.tool_calls[0].id}]
    redaction = edgespec.redact(engine, PRIVATE)
    assert redaction.spans
    (tmp_path / "coupé.gguf").write_bytes(model.read_bytes()[:-999])
    (memory := MemoryStore(tmp_path / "abîmé").path).parent.mkdir(parents=True)
    memory.write_text("no database" * 99)
    report = edgespec.write_report(engine, README_NOTE, id="a1", given={"variety": "Merlot"}, today="2026-06-12")
    in_parts = echoing_writer.write_report(None, IN_PARTS, load_template("pest-scouting"), id=7)
    reply = engine.generate(PROMPT, max_tokens=40)
    values = {
        "model": model,
        "draft": fair_drafter,
        "cut_off": tmp_path / "coupé.gguf",
        "home": home,
        "damaged_home": tmp_path / "abîmé",
        "prompt": PROMPT,
        "reply": {"text": reply.text, "tokens": reply.tokens},
        "tools": TOOLS,
        "answered_tokens": engine.generate(chat, tools=TOOLS, max_tokens=1).stats.prompt_tokens,
        "report": report.as_json(),
        "in_parts": json.dumps(in_parts.as_json()),
        "private": PRIVATE,
        "redacted": redaction.text,
        "removed": [[PRIVATE[span.start : span.end], span.kind] for span in redaction.spans],
    }
    (tmp_path / "fixtures.json").write_text(json.dumps(values, default=str))
    return tmp_path / "fixtures.json"


def test_the_kotlin_tests_pass(jar, either_sdk, fixtures):
    files = sorted(TESTS.glob("*Test.kt"))
    classes = [f"edgespec.{file.stem}" for file in files]
    ended = java(jar, either_sdk, f"-Dfixtures={fixtures}", "org.junit.runner.JUnitCore", *classes)
    told = re.sub(r"\tat (?!edgespec).*\n", "", ended.stdout)
    assert f"OK ({sum(file.read_text().count('@Test') for file in files)} tests)" in told, told + ended.stderr
    assert (ended.returncode, ended.stderr) == (0, "")


def test_the_example_logs_a_note_and_shows_its_report(jar, sdk, tiny, load, tmp_path):
    wanted, logbook = edgespec.write_report(load(), README_NOTE), tmp_path / "logbook.jsonl"
    ended = java(jar, sdk, "lognote.LogNoteKt", tiny(), logbook, README_NOTE)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.startswith(wanted.text.splitlines()[0]) and "Needs action: " in ended.stdout
    assert json.loads(logbook.read_text()) == wanted.as_json()
    without_sdk = java(jar, tmp_path, "lognote.LogNoteKt", tiny(), logbook, README_NOTE)
    assert (without_sdk.returncode, "jna.library.path" in without_sdk.stderr) == (1, True)
