"""The benchmark's bookkeeping. No speed is asserted here."""

import json

import pytest

from edgespec import InputError
from edgespec.bench.diagnosis import compare_with_stock
from edgespec.bench.requests import Sample, interleave, speed_ratio, summarise
from edgespec.bench.suites import BUILT_IN, Case, load_suite
from edgespec.cli import main
from edgespec.drafters.memory.store import MemoryStore


def line(text, **fields):
    return json.dumps({"messages": [{"role": "user", "content": text}], "max_tokens": 24} | fields)


@pytest.fixture
def suite(tmp_path):
    path = tmp_path / "mine.jsonl"
    path.write_text(f"{line('the tin', category='a')}\n\n{line('in there', category='b')}\n")
    return path


@pytest.fixture
def bench(tiny, fair_drafter, suite, capsys):
    def run(*options):
        model = ["-m", str(tiny()), "--draft", str(fair_drafter), "--threads", "1"]
        assert main(["bench", *model, "--suite", str(suite), "--k", "2", *options]) == 0
        return capsys.readouterr().out

    return run


def test_json_and_chart_cover_every_setting(bench, tmp_path, home):
    MemoryStore(home).teach([("mine", "a private text")])
    result = json.loads(bench("--json", "--repeats", "2", "--chart", str(tmp_path / "chart.png")))
    settings = result["suites"]["mine"]["settings"]
    assert list(settings) == ["stock", "plain", "k=2", "auto"]
    assert [settings[name]["identical"] for name in ("plain", "k=2", "auto")] == [4, 4, 4]
    assert settings["plain"]["acceptance"] is None
    assert 0 < settings["k=2"]["acceptance"] < 1
    assert list(result["suites"]["mine"]["categories"]) == ["a", "b"]
    assert len(result["passes"]["limits"]["bandwidth_share"]) == len(result["passes"]["widths"])
    assert result["start"]["first_token_seconds"] > 0
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert [entry.name for entry in MemoryStore(home).entries()] == ["mine"]


def test_repeats_start_with_empty_memory(bench):
    def acceptance(repeats):
        result = json.loads(bench("--json", "--no-stock", "--repeats", repeats))
        return result["suites"]["mine"]["settings"]["k=2"]["acceptance"]

    assert acceptance("2") == acceptance("1")


def test_the_table_names_settings_and_limits(bench):
    text = bench("--no-stock")
    for expected in ("k=2", "auto", "2 of 2", "by category", "GB/s", "multiply-adds/s", "first token"):
        assert expected in text


def test_settings_take_turns_at_going_first():
    calls = []
    runners = {name: lambda case, name=name: calls.append(name + case.id) for name in "ab"}
    interleave(runners, [Case(number, "all", [], 1) for number in "12"], bool)
    assert calls == ["a1", "b1", "b2", "a2"]


def test_a_summary_reports_medians_and_differing_outputs():
    plain = [Sample("all", [1, 2], 10, 1.0, 1.0)] * 3
    fast = [Sample("all", [1, 2], 10, 1.0, 0.5), Sample("all", [1, 3], 10, 1.0, 0.25), plain[2]]
    summary = summarise(fast, plain)
    assert (summary["speedup"], summary["identical"], summary["request_time_ratio"]) == (2.0, 2, 0.75)
    assert speed_ratio([Sample("all", [], 0, 1.0, 0.0)], plain[:1]) is None


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_suites_load(name):
    assert len(load_suite(name)) >= 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no requests"),
        (line("a") + "\n{oops", "line 2: not JSON"),
        ("[1]", "line 1: expected an object"),
        (line("a", max_tokens=0), "line 1: max_tokens"),
        ('{"messages": [{"role": "cook", "content": "a"}]}', "line 1: the role"),
        (line("a", id="first") + "\n" + line("a"), "line 2: repeats first"),
    ],
)
def test_a_bad_suite_is_refused_by_line(suite, content, message):
    suite.write_text(content)
    with pytest.raises(InputError, match=message):
        load_suite(str(suite))


@pytest.mark.parametrize("options", [["--suite", "nowhere"], ["--chart", "chart.doc"], ["--k", "99"]])
def test_bad_options_are_refused_before_any_model_is_fetched(options, capsys, home):
    assert main(["bench", *options]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not home.exists()


def test_doctor_times_a_model_or_says_how_to_get_one(tiny, capsys):
    assert main(["doctor"]) == 0
    assert "edgespec pull" in capsys.readouterr().out
    assert main(["doctor", "-m", str(tiny()), "--json"]) == 0
    diagnosis = json.loads(capsys.readouterr().out)
    assert diagnosis["exact"] is True
    assert list(diagnosis["passes"]["seconds"]) == [diagnosis["kernels"], "stock"]


def test_doctor_describes_the_device_before_the_variables_model_is_pulled(capsys, monkeypatch):
    advice = "doctor downloads nothing; run: edgespec pull smollm3-3b"
    monkeypatch.setenv("EDGESPEC_MODEL", "smollm3-3b")
    assert main(["doctor", "--json"]) == 0
    diagnosis = json.loads(capsys.readouterr().out)
    assert diagnosis["passes"] is None
    assert advice in diagnosis["notes"][-1]
    assert main(["doctor", "-m", "smollm3-3b"]) == 2
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("stock", "prompt", "expected"),
    [([1.0, 2.0], 50, "no faster"), ([0.5, 2.0], 50, "faster here at width 1."), ([1.0, 2.0], 200, "on prompts")],
)
def test_doctor_says_where_stock_kernels_are_faster(stock, prompt, expected):
    passes = {
        "widths": [1, 4],
        "seconds": {"neon": [1.0, 1.2], "stock": stock},
        "prompt_tokens_per_second": {"neon": 100, "stock": prompt},
    }
    assert expected in compare_with_stock(passes)[0]
