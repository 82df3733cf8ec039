"""`edgespec run`: its output, its options and its refusals."""

import json
import logging
import re
import socket
import sys

import pytest

from edgespec import Reply, Stats
from edgespec.cli.stats import describe

from support.commands import call, finish, start

NOTE = "Block 4: aphids on 12 of 50 leaves."
SYSTEM = "You write short pest reports for a farm manager, in plain words."
COUNTS = ("prompt_tokens", "cached_tokens", "completion_tokens", "rounds", "drafted", "accepted")
SECONDS = ("prompt_seconds", "decode_seconds", "cpu_seconds")


@pytest.fixture
def run(tiny):
    return lambda *arguments, **options: call("run", "-m", tiny(), "--max-tokens", 30, *arguments, **options)


@pytest.fixture
def run_json(run):
    return lambda *arguments, **options: json.loads(run("--json", *arguments, **options).out)


def test_one_shot_prints_the_reply_and_nothing_else(run, load):
    assert run(NOTE) == (0, load().generate(NOTE, max_tokens=30).text + "\n", "")


@pytest.mark.parametrize(
    ("piped", "arguments", "prompt"),
    [
        (b"Two aphids.\n", [], "Two aphids."),
        (b"Two aphids.\n", ["Summarise."], "Two aphids.\n\nSummarise."),
        ("12 °C\r\nRain\r\n".encode("utf-16"), [], "12 °C\nRain"),
        ("12 °C".encode("cp1252"), [], "12 °C"),
    ],
)
def test_piped_input_comes_before_the_prompt(run, piped, arguments, prompt):
    assert run(*arguments, piped=piped) == run(prompt) != run(prompt + ".")


def test_raw_input_is_joined_as_it_is(run_json, load):
    wanted = load().generate("Two aphids.\nThree", raw=True, max_tokens=30).tokens
    assert run_json("--raw", "Three", piped=b"Two aphids.\n")["tokens"] == wanted


def test_json_is_one_object_of_the_documented_shape(run, fair_drafter):
    result = run("--json", "--draft", fair_drafter, "--k", 3, NOTE)
    assert (result.status, result.out.count("\n"), result.err) == (0, 1, "")
    reply = json.loads(result.out)
    assert {key: type(value) for key, value in reply.items()} == {
        "text": str,
        "tokens": list,
        "finish_reason": str,
        "stats": dict,
    }
    assert {key: type(value) for key, value in reply["stats"].items()} == {
        **dict.fromkeys((*COUNTS, "prediction_accepted", "prediction_rejected"), int),
        **dict.fromkeys(SECONDS, float),
        "exact": bool,
        "kernels": str,
        "seed": type(None),
        **dict.fromkeys(("k_counts", "mode_counts", "thread_counts"), dict),
        **dict.fromkeys(("acceptance", "break_even", "joules", "joules_per_token", "rested_seconds"), float),
        **dict.fromkeys(("energy", "power_mode", "power_reason"), str),
        "drafter_parked": bool,
    }
    assert (len(reply["tokens"]), reply["finish_reason"], reply["stats"]["exact"]) == (30, "length", True)
    assert 0 < reply["stats"]["accepted"] < reply["stats"]["drafted"]
    assert reply["text"] + "\n" == run("--draft", "none", NOTE).out


@pytest.mark.parametrize(
    "option",
    [
        {"temperature": 0.3},
        {"seed": 2},
        {"top_k": 2},
        {"top_p": 0.3},
        {"min_p": 0.6},
        {"repeat_penalty": 0.3},
        {"presence_penalty": -3},
        {"frequency_penalty": -2},
        {"system": SYSTEM},
        {"max_tokens": 7},
    ],
    ids=lambda option: next(iter(option)),
)
def test_each_reply_option_reaches_the_engine(run_json, load, option):
    engine, usual = load(), {"temperature": 1.5, "seed": 1, "max_tokens": 30}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (usual | option).items()]
    wanted, otherwise = (engine.generate(NOTE, **options).tokens for options in (usual | option, usual))
    assert run_json(*flags, NOTE)["tokens"] == wanted != otherwise


def test_stop_can_be_repeated(run_json):
    text = run_json(NOTE)["text"]
    stop = re.findall(r"[A-Za-z]", text)[2]
    reply = run_json("--stop", stop, "--stop", "never said", NOTE)
    assert (reply["text"], reply["finish_reason"]) == (text.partition(stop)[0], "stop")


def test_memory_is_on_unless_the_flag_turns_it_off(run_json):
    calls = [["--no-memory"], [], [], ["--no-memory"]]
    reused = [run_json("--system", SYSTEM, *flags, NOTE)["stats"]["cached_tokens"] > 0 for flags in calls]
    assert reused == [False, False, True, False]


def test_stock_kernels_say_so(run_json):
    stats = run_json("--kernels", "stock", "--draft", "none", NOTE)["stats"]
    assert (stats["kernels"], stats["exact"], stats["drafted"]) == ("stock", False, 0)


def test_stats_go_to_standard_error(run, fair_drafter):
    result = run("--stats", "--draft", fair_drafter, "--k", 3, NOTE)
    assert result.out == run(NOTE).out
    for pattern in (r"30 tokens in .* tokens/s", r"\d+ of \d+ accepted", r"K used .*3 \(\d+x\)", r"kernels .*, exact"):
        assert re.search(pattern, result.err)
    assert run("--stats", "--max-tokens", 1, NOTE).status == 0


@pytest.mark.parametrize("k", ["auto", 3])
def test_stats_give_energy_and_say_when_drafts_fall_short_of_break_even(run, tiny, k):
    lines = run("--stats", "--draft", tiny(seed=9), "--k", k, "--threads", 1, NOTE).err
    for pattern in (r"power +performance", r"J a token, estimated", r"break-even", r"Try --draft memory"):
        assert re.search(pattern, lines)


def test_advice_is_given_only_below_break_even():
    assert "advice" not in describe(Stats(acceptance=0.5, break_even=0.3))
    assert "all but unused" in describe(Stats(break_even=0.3, drafter_parked=True))
    assert "50%, below this device's break-even of 70%" in describe(Stats(acceptance=0.5, break_even=0.7))


def test_the_round_that_ends_the_text_counts_as_giving_a_token():
    assert "1.0 tokens a round" in describe(Stats(completion_tokens=5, rounds=5, drafted=4))
    assert "2.0 tokens a round" in describe(Stats(completion_tokens=9, rounds=4, drafted=8, accepted=4))


def test_a_notice_waits_for_the_end_of_the_reply(run, monkeypatch):
    whole, pieces = run(NOTE).out, Reply.__iter__

    def with_a_notice(reply):
        sys.stderr = sys.stdout  # as on a terminal; `call` puts both back
        for number, piece in enumerate(pieces(reply)):
            yield piece
            if number == 0:
                logging.getLogger("edgespec").warning("too hot")

    monkeypatch.setattr(Reply, "__iter__", with_a_notice)
    assert run(NOTE).out == f"{whole}edgespec: too hot\n"


def test_colour_marks_drafted_and_corrected_tokens(run, fair_drafter):
    coloured = run("--colour", "--draft", fair_drafter, "--k", 3, NOTE).out
    assert "\x1b[32m" in coloured and "\x1b[31m" in coloured
    assert re.sub(r"\x1b\[(0|31|32)m", "", coloured) == run(NOTE).out


def test_a_reply_that_the_context_cuts_short_says_so(run):
    result = run("--context", 64, NOTE)
    assert result.status == 0
    assert re.fullmatch(r"edgespec: .*context.* 64 .*\n", result.err)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--temperature", "-1"],
        ["--temperature", "nan"],
        ["--temperature", "hot"],
        ["--top-p", "2"],
        ["--max-tokens", "0"],
        ["--k", "-1"],
        ["--k", "99"],
        ["--k", "three"],
        ["--k", "3", "--draft", "none"],
        ["--threads", "0"],
        ["--context", "1"],
        ["--context", "999999999999"],
        ["--kernels", "quick"],
        ["--backend", "abacus"],
        ["--stop", ""],
        ["--raw", "--system", "Be brief."],
        ["--remember", "--no-memory"],
        ["--speed", "11"],
        ["a second prompt"],
        ["--system", "not UTF-8 \udcff"],
        ["--model", "smollm2-135m", "--offline"],
        ["--model", "smollm3-135m"],
        ["--model", ""],
        ["--draft", "no-such-drafter"],
    ],
    ids=ascii,
)
def test_a_nonsense_option_gets_one_line(run, arguments):
    assert run(*arguments, NOTE).is_refusal()


@pytest.mark.parametrize("piped", [b"", b" \n", b"\x89PNG\r\n\x1a\n\0\0"], ids=ascii)
def test_input_that_is_empty_or_not_text_gets_one_line(run, piped):
    assert run(piped=piped).is_refusal()


def test_a_prompt_longer_than_the_context_gets_both_numbers(run):
    result = run("--raw", "--context", 100, "7" * 345)
    assert result.is_refusal()
    assert "345" in result.err and "100" in result.err


def test_no_network_gets_one_line(monkeypatch):
    with socket.socket() as unanswered:  # bound and not listening, so connections are refused
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert finish(start("run", "-m", "nobody/nothing", NOTE)).is_refusal(1)


def swap(old, new):
    return lambda data: data.replace(old, new)


def with_count(key, old, new):
    return swap(*(key + b"\4\0\0\0" + value.to_bytes(4, "little") for value in (old, new)))


DAMAGE = {
    "empty": lambda data: b"",
    "foreign": lambda data: b"<html>Sign in</html>" * 50,
    "cut in the header": lambda data: data[:300],
    "cut in the weights": lambda data: data[:-1000],
    "unknown architecture": swap(b"llama", b"alpac"),
    "missing tensor": swap(b"blk.1.ffn_up", b"blk.1.ffn_xx"),
    "unknown tokenizer": swap(b"gpt2", b"gpt9"),
    "wrong width": with_count(b"embedding_length", 64, 96),
    "no layers": with_count(b"block_count", 2, 0),
    "too many layers": with_count(b"block_count", 2, 9999),
    "repeated token": swap(b"\2\0\0\0\0\0\0\0er", b"\2\0\0\0\0\0\0\0on"),
}


# In new processes, since llama.cpp writes to the real standard error, and aborts on some files.
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_model_gets_one_line(tiny, tmp_path, damage):
    path = tmp_path / "damaged.gguf"
    path.write_bytes(damage(tiny().read_bytes()))
    result = finish(start("run", "-m", path, "--max-tokens", 5, NOTE))
    assert result.is_refusal(), result
    assert "damaged.gguf" in result.err


def test_a_missing_model_gets_one_line(run, tmp_path):
    result = run("-m", tmp_path / "absent.gguf", NOTE)
    assert result.is_refusal()
    assert "absent.gguf" in result.err


def test_thinking_reaches_the_chat_template(run, tiny):
    model = tiny(chat_template="{{ messages[0].content }}{{ {true: 'xx', false: 'x'}.get(enable_thinking, '') }}")
    flags = ([], ["--no-thinking"], ["--thinking"])
    stats = [json.loads(run("-m", model, "--json", *flag, "a").out)["stats"] for flag in flags]
    assert [one["prompt_tokens"] for one in stats] == [1, 2, 3]


def test_heads_that_the_verifier_lacks_get_one_line(run):
    result = run("--draft", "mtp", NOTE)
    assert result.is_refusal()
    assert "tiny.gguf" in result.err


@pytest.mark.parametrize("kernels", ["auto", "stock"])
def test_weights_that_are_not_numbers_get_one_line(run, tiny, tmp_path, kernels):
    path = tmp_path / "rotten.gguf"
    path.write_bytes(tiny(weights="F32").read_bytes()[:-4000] + b"\xff" * 4000)
    result = run("-m", path, "--kernels", kernels, NOTE)
    assert result.is_refusal(1), result
    assert "its file may be damaged" in result.err


@pytest.mark.parametrize("command", [[], ["run"], ["memory"], ["memory", "add"], ["bench"], ["doctor"]], ids=str)
def test_every_command_has_help(command):
    result = call(*command, "--help")
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith(" ".join(["Usage: edgespec", *command]))


def test_no_command_or_an_unknown_one_is_bad_usage():
    assert call().status == 2
    assert call("walk").is_refusal()
