"""The config file, documents in a prompt, a model as the first argument, and completion."""

import json

import click
import pytest
from click.shell_completion import ShellComplete

from edgespec.cli import edgespec
from edgespec.cli.defaults import configured_defaults

from support.commands import call


@pytest.fixture
def configure(home):
    home.mkdir()
    return (home / "config.toml").write_text


def tokens_of(*arguments, **options):
    return json.loads(call("run", *arguments, **options).out)["tokens"]


def test_the_config_file_sets_defaults_below_variables_and_arguments(configure, tiny, monkeypatch):
    configure(f"\ufeffmodel = '{tiny()}'\nthreads = 1\nmax-tokens = 9\n[run]\nmax-tokens = 3\njson = true", "utf-8")
    usual = tokens_of("Hello")
    assert (len(usual), len(tokens_of("Hello", "--max-tokens", 5))) == (3, 5)
    monkeypatch.setenv("EDGESPEC_MODEL", str(tiny(seed=1)))
    assert tokens_of("Hello") != usual


def test_the_help_names_the_configured_model(configure):
    configure("model = 'pocket'")
    assert "[default: pocket]" in " ".join(call("report", "--help").out.split())


def test_flags_and_lists_mean_what_they_would_as_arguments(configure):
    configure("no-memory = true\nno-thinking = true\noffline = true\nk = 3\nstop = 'a'\n[serve]\ntemplate = ['a', 'b']")
    root = click.Context(edgespec)
    root.default_map = configured_defaults(root)
    run, serve = (edgespec.commands[name].make_context(name, [], root).params for name in ("run", "serve"))
    assert [run[name] for name in ("memory", "thinking", "offline", "k", "stop")] == [False, False, True, 3, ("a",)]
    assert (serve["templates"], serve["memory"]) == (("a", "b"), False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("treads = 2", "did you mean threads"),
        ("[run]\nport = 1", "run has no option port"),
        ("[serve]\nport = 70000", "port: 70000"),
        ("offline = 'yes'", "true or false"),
        ("threads = [1]", "text or a number"),
        ("threads =", "Invalid value"),
        ("version = 2", "later version"),
    ],
)
def test_a_fault_in_the_config_file_is_named(configure, text, cause):
    configure(text)
    result = call("list")
    assert (result.is_refusal(), "config.toml" in result.err, cause in result.err) == (True, True, True), result


def test_files_come_before_piped_input_and_the_prompt(tiny, load, tmp_path):
    (diary := tmp_path / "diary.txt").write_text("Café\r\n", "utf-16")
    tokens = tokens_of("Why?", "-m", tiny(), "--file", diary, "--max-tokens", 5, "--json", piped=b"More")
    assert tokens == load().generate("diary.txt:\nCafé\n\nMore\n\nWhy?", max_tokens=5).tokens
    assert call("run", "Why?", "-m", tiny(), "--file", tmp_path / "gone.txt").is_refusal()


def test_a_models_name_is_not_sent_as_a_prompt(tiny, load):
    call("pull", tiny())
    options, expected = ("--max-tokens", 5, "--json", "--offline"), load().generate("tiny", max_tokens=5).tokens
    assert tokens_of("tiny", "tiny", *options) == tokens_of("tiny", *options, piped=b"tiny") == expected
    assert tokens_of("tiny", "-m", tiny(), *options) == expected
    assert "the prompt is empty" in call("run", "smollm2-135m", *options).err
    assert "in quotes" in call("run", "two", "words", *options).err


def test_a_models_folder_is_no_prompt_and_a_name_that_is_not_here_gets_a_hint(tiny, tiny_onnx, monkeypatch):
    monkeypatch.setenv("EDGESPEC_MODEL", str(tiny()))
    options = ("--max-tokens", 1, "--threads", 1, "--offline")
    assert "the prompt is empty" in call("run", tiny_onnx(), *options).err
    assert "did you mean smollm2-135m" in call("run", "smolm2-135m", *options).err
    assert "did you mean smollm3-3b" in call("run", "smollm3", "Hello", *options).err
    assert "takes auto, none, memory" in call("run", "--draft", "off", "Hello", *options).err
    for name in ("mistral:latest", "farm/Vines-0.5B-Instruct"):
        assert "give it to -m" in call("run", name, *options).err
    assert call("run", "mealybug", *options).err == ""


@pytest.mark.parametrize(
    ("words", "typed", "offered"),
    [
        ("run", "smollm3", "smollm3-3b"),
        ("serve -m", "ti", "tiny:q4_0"),
        ("run --draft", "no", "none"),
        ("rm", "", "tiny:q4_0"),
        ("report --template", "pest", "pest-scouting"),
    ],
)
def test_the_shell_completes_models_and_templates(tiny, words, typed, offered):
    call("pull", tiny())
    found = ShellComplete(edgespec, {}, "edgespec", "_EDGESPEC_COMPLETE").get_completions(words.split(), typed)
    assert offered in [one.value for one in found]
