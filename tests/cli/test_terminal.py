"""`edgespec run` as a process: pipes, signals, and a chat on a terminal."""

import json
import os
import pty
import select
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import finish, start
from support.tiny_models import byte_ids, write_scripted_gguf

NOTE = "Block 4: aphids on 12 of 50 leaves."


@pytest.fixture
def endless(tiny):
    """Arguments for a reply that would take minutes."""
    model = tiny(context=1_000_000, successors=tuple(zip(byte_ids("\nab"), byte_ids("aba"), strict=True)))
    return "run", "-m", model, "--threads", 1, "--draft", "none"


def test_a_piped_note_gets_a_reply_and_a_quiet_standard_error(tiny, load):
    process = start("run", "-m", tiny(), "--max-tokens", 20, stdin=subprocess.PIPE)
    assert finish(process, NOTE.encode()) == (0, load().generate(NOTE, max_tokens=20).text + "\n", "")


def test_text_streams_and_an_interrupt_ends_it_with_130(endless):
    process = start(*endless, NOTE)
    assert process.stdout.read(4) == b"abab"
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert (result.status, result.err.strip()) == (130, "")


# A signal that arrives while llama.cpp is loading is first seen by Python inside the log callback.
INTERRUPTED_LOAD = """
import ctypes, itertools, operator, signal, sys
from edgespec.backends.llama.library import llama
from edgespec.cli import main

load = llama.llama_model_load_from_file
def interrupted(*arguments):
    llama.llama_model_load_from_file = load
    calls = [(getattr(ctypes.CDLL(None), "raise"), int(signal.SIGINT)), (load, *arguments)]
    return list(itertools.starmap(operator.call, calls))[1]  # no bytecode runs between the two
llama.llama_model_load_from_file = interrupted
sys.exit(main())
"""


def test_an_interrupt_while_the_model_loads_is_not_lost(tiny):
    result = finish(start("run", "-m", tiny(), "--max-tokens", 5, NOTE, entry=("-c", INTERRUPTED_LOAD)))
    assert (result.status, result.out, result.err.strip()) == (130, "", "")


def test_a_reader_that_leaves_ends_the_run_quietly(endless):
    process = start(*endless, NOTE)
    process.stdout.read(4)
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait(60) == 1


@pytest.mark.parametrize("command", ["memory show", "list --json", "report --show-template incident", "run --help"])
def test_any_command_is_quiet_when_its_reader_has_gone(command):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(*command.split(), stdout=writing)
    os.close(writing)
    assert finish(process) == (1, "", "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_gets_one_line(tiny):
    with Path("/dev/full").open("w") as full:
        result = finish(start("run", "-m", tiny(), "--max-tokens", 5, NOTE, stdout=full))
    assert result.is_refusal(1), result
    assert "No space" in result.err


def test_a_character_that_the_output_cannot_encode_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    model = write_scripted_gguf(tmp_path / "model.gguf", [b"One ", "🐛".encode(), b" seen"])
    assert finish(start("run", "-m", model, NOTE)) == (0, "One ? seen\n", "")


class Terminal:
    def __init__(self, arguments):
        self.screen, device = pty.openpty()
        self.process = start(*arguments, stdin=device, stdout=device, stderr=device)
        os.close(device)
        self.wait_for("> ")

    def wait_for(self, wanted):
        shown = b""
        while wanted.encode() not in shown:
            assert select.select([self.screen], [], [], 60)[0], shown
            shown += os.read(self.screen, 1)
        return shown.decode(errors="replace")

    def say(self, line):
        os.write(self.screen, os.fsencode(line + "\n"))
        return self.wait_for("\n> ")

    def reply_to(self, line):
        return json.loads(self.say(line).splitlines()[-2])


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")  # as in most locales
    terminals = []
    yield lambda *arguments: terminals.append(Terminal(arguments)) or terminals[-1]
    for terminal in terminals:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.screen)


def test_a_chat_keeps_its_history_until_cleared(chat, tiny, load):
    terminal = chat("run", "-m", tiny(), "--max-tokens", 10, "--json")
    first, second = terminal.reply_to("Aphids?"), terminal.reply_to("How many?")
    turns = zip(("user", "assistant", "user"), ("Aphids?", first["text"], "How many?"), strict=True)
    history = [{"role": role, "content": content} for role, content in turns]
    assert second["tokens"] == load().generate(history, max_tokens=10).tokens
    assert second["stats"]["cached_tokens"] >= first["stats"]["prompt_tokens"]
    terminal.say("/clear")
    assert terminal.reply_to("Aphids?")["tokens"] == first["tokens"]
    os.write(terminal.screen, b"/exit\n")
    assert terminal.process.wait(60) == 0


def test_a_chat_survives_bad_lines_and_ends_at_ctrl_d(chat, tiny):
    terminal = chat("run", "-m", tiny(), "--max-tokens", 5, "--context", 100, "--json")
    refusal = terminal.say("7" * 200)
    assert "the context holds 100" in refusal
    assert terminal.reply_to("caf\udce9")["finish_reason"] == "length"
    shown = terminal.say("7" * 70)
    assert ("no longer sees the first 2 messages" in shown, "finish_reason" in shown) == (True, True)
    assert "no command /sav" in terminal.say("/sav")
    os.write(terminal.screen, b"\4")
    assert terminal.process.wait(60) == 0


def test_a_chat_takes_several_lines_and_is_saved_and_loaded(chat, tiny, load, tmp_path):
    (notes := tmp_path / "notes.txt").write_text(NOTE)
    terminal = chat("run", tiny(), "--max-tokens", 5, "--json", "--file", notes)
    assert "/save FILE" in terminal.say("/help")
    first = terminal.reply_to('"""one\n/clear\n  two"""')
    assert first["tokens"] == load().generate("one\n/clear\n  two", system=f"notes.txt:\n{NOTE}", max_tokens=5).tokens
    assert "Saved 2 messages" in terminal.say(f"/save {tmp_path / 'chat.json'}")
    for command in ("save", "load"):
        assert "edgespec: " in terminal.say(f"/{command} {notes}")
    assert notes.read_text() == NOTE
    second = terminal.reply_to("And?")
    terminal.say("/clear")
    terminal.say(f"/load {tmp_path / 'chat.json'}")
    assert terminal.reply_to("And?")["tokens"] == second["tokens"]
    os.write(terminal.screen, b"/bye\n")
    assert terminal.process.wait(60) == 0


def test_ctrl_c_stops_a_reply_and_not_the_chat(chat, endless):
    terminal = chat(*endless)
    for _ in range(2):
        os.write(terminal.screen, b"Go on.\n")
        terminal.wait_for("ababab")
        terminal.process.send_signal(signal.SIGINT)
        assert "Traceback" not in terminal.wait_for("\n> ")
    os.write(terminal.screen, b"/exit\n")
    assert terminal.process.wait(60) == 0


def test_ctrl_c_drops_what_is_being_typed_and_keeps_the_chat(chat, tiny, tmp_path):
    terminal = chat("run", tiny(), "--max-tokens", 5)
    terminal.say("Aphids?")
    os.write(terminal.screen, b'"""one\ntwo')
    terminal.wait_for(". two")
    while not select.select([terminal.screen], [], [], 1)[0]:  # Python sees it only while it waits for a key
        terminal.process.send_signal(signal.SIGINT)
    assert "/bye" in terminal.wait_for("\n> ")
    assert "Saved 2 messages" in terminal.say(f"/save '{tmp_path / 'a chat.json'}'")
    assert (tmp_path / "a chat.json").exists()


def test_a_loaded_chat_is_shown_the_files_once(chat, tiny, tmp_path):
    (notes := tmp_path / "notes.txt").write_text(NOTE)
    saved = tmp_path / "chat.json"
    saved.write_text(json.dumps({"format": "edgespec-chat", "version": 1, "system": "Be brief.", "messages": []}))
    terminal = chat("run", tiny(), "--file", notes)
    for command in ("load", "save") * 2:
        terminal.say(f"/{command} {saved}")
    assert json.loads(saved.read_text())["system"] == f"Be brief.\n\nnotes.txt:\n{NOTE}"


def test_a_paste_of_several_lines_is_one_message(chat, tiny, tmp_path, monkeypatch):
    if "libedit" in pytest.importorskip("readline").__doc__:
        pytest.skip("needs GNU readline")
    monkeypatch.setenv("TERM", "xterm")
    terminal = chat("run", tiny(), "--max-tokens", 1)
    os.write(terminal.screen, b"\x1b[200~one\rtwo\x1b[201~\n")
    terminal.wait_for("\x1b[?2004h> ")  # which asks the terminal to mark pastes
    os.write(terminal.screen, f"/save {tmp_path / 'chat.json'}\n".encode())
    terminal.wait_for("Saved 2 messages")
    assert json.loads((tmp_path / "chat.json").read_text())["messages"][0]["content"] == "one\ntwo"
