"""Whole bundles, installed in namespaces that have no network, no compiler and no Python but the bundle's."""

import json
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from edgespec.drafters.memory.store import MemoryStore
from edgespec.reports.template_file import template_path
from edgespec.shipping.checksums import files_in, write_listing
from edgespec.store import ModelStore

from support.commands import Result, call
from support.sdk import ARM_SYSTEM, README_NOTE, hiding, in_namespaces, lacking, system_pythons

HERE = Path(__file__).parent
RUN = "run", "--threads", "1", "--max-tokens", "30", "--json", README_NOTE
# The start of an ARM program's ELF header, and which of its bits count.
ARM_PROGRAMS = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00:" + r"\xff" * 7 + r"\x00" + r"\xff" * 8
ARM_PROGRAMS += r"\xfe\xff\xff\xff"


class Board:
    def __init__(self, folder):
        self.user, self.variables = folder / "an owner 100%", {}
        self.home, self.root = self.user / ".local/share/edgespec", self.user / ".local/lib/edgespec"
        self.user.mkdir()
        compilers = [
            path for name in ("*cc", "*gcc-*", "*++*", "clang*", "ld", "as") for path in Path("/usr/bin").glob(name)
        ]
        self.boot = hiding(*system_pythons(), *compilers, *filter(None, [shutil.which("cmake")]))

    def start(self, *command, **variables):
        variables |= {"HOME": self.user, "PATH": f"{self.user}/.local/bin:/usr/bin:/bin"} | self.variables
        inner = ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), *map(str, command)]
        outer = [*in_namespaces("--net"), "sh", "-ec", self.boot + 'exec "$@"', "sh", *inner]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "start_new_session": True}
        ended = subprocess.run(outer, cwd=self.user, timeout=1800, **options)
        return Result(ended.returncode, ended.stdout, ended.stderr)

    def install(self, bundle):
        result = self.start("sh", bundle / "install")
        assert (result.status, result.err) == (0, "")

    def edgespec(self, *arguments):
        result = self.start("edgespec", *arguments)
        assert result.status == 0, result.err
        return result.out

    def tokens(self):
        return json.loads(self.edgespec(*RUN))["tokens"]


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


@pytest.fixture(scope="module")
def make_bundle(tmp_path_factory):
    """Bundles for one platform share their program, which is packed only once."""
    from edgespec.shipping import bundle

    if not os.environ.get("EDGESPEC_TEST_SDK"):
        lacking("EDGESPEC_TEST_SDK, as a sign that llama.cpp has been compiled for boards")
    archives, write_runtime = {}, bundle.write_runtime

    def write_once(archive, platform, *rest):
        if platform not in archives:
            write_runtime(first := tmp_path_factory.mktemp("runtime") / archive.name, platform, *rest)
            archives[platform] = first
        shutil.copy(archives[platform], archive)

    def make(model, *options, text="Mealybug on three vines."):
        folder = tmp_path_factory.mktemp("laptop")
        MemoryStore(folder / "home").teach([("june.txt", text)])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EDGESPEC_HOME", str(folder / "home"))
            patch.setattr(bundle, "write_runtime", write_once)
            result = call("bundle", folder / "made", "-m", shutil.copy(model, folder / "site.gguf"), *options)
        assert result.status == 0, result.err
        # As a memory stick would carry it, without modes or times.
        return shutil.copytree(folder / "made", folder / "a stick", copy_function=shutil.copyfile)

    return make


@pytest.fixture(scope="module")
def old(make_bundle, tiny):
    return make_bundle(tiny(context=8192))


@pytest.fixture(scope="module")
def new(make_bundle, tiny, fair_drafter, tmp_path_factory):
    """Its model has the old one's name, and other weights."""
    template = shutil.copy(template_path("incident"), tmp_path_factory.mktemp("templates") / "near-miss.toml")
    return make_bundle(tiny(context=8192, seed=9), "--draft", fair_drafter, "--template", template, text="No mites.")


def tokens_of(bundle):
    return json.loads(call(*RUN, "-m", ModelStore(bundle / "home").resolve("site")).out)["tokens"]


def save_a_report(board):
    board.edgespec("report", "--threads", 1, "--out", "june.jsonl", "blk 7, 20 vines. Mealybug on 3 vines.")
    board.edgespec("records", "merge", "june.jsonl")
    return (board.home / "reports/saved.sqlite").read_bytes()


def test_the_board_lacks_what_it_should(board):
    runs = [board.start(name, "--version").status == 0 for name in ("tar", "cc", "g++", "python3", sys.executable)]
    assert runs == [True, False, False, False, False]
    assert board.start("cat", "/proc/net/route").out.splitlines()[1:] == []


@pytest.mark.real_models
def test_a_bundle_writes_the_readmes_report_in_every_format(make_bundle, real_model, board):
    board.install(make_bundle(model := real_model("smollm2-135m")))
    report = "report", "--threads", 1, "--json", README_NOTE
    (board.user / "june.jsonl").write_text(written := board.edgespec(*report))
    assert written == call(*report, "-m", model).out
    for suffix in ("md", "html", "docx", "pdf", "xlsx", "csv"):
        board.edgespec("records", "export", "--from", "june.jsonl", "--out", f"out.{suffix}")
        assert (board.user / f"out.{suffix}").stat().st_size > 100
    assert json.loads(board.edgespec(*RUN))["stats"]["exact"]


def test_an_update_brings_the_model_templates_and_memory_and_keeps_the_boards_own(old, new, board):
    board.install(old)
    saved = save_a_report(board)
    MemoryStore(board.home).teach([("own.txt", "The board's own.")])
    assert board.tokens() == tokens_of(old) != tokens_of(new)
    for _ in range(2):
        board.install(new)
    assert board.tokens() == tokens_of(new)
    assert (board.home / "reports/saved.sqlite").read_bytes() == saved
    assert MemoryStore(board.home).taught() == [("own.txt", "The board's own."), ("june.txt", "No mites.")]
    assert len(list((board.root / "versions").iterdir())) == 2

    report = "report", "--threads", 1, "--force", "--json", "Ana cut her hand."
    assert "fatal" in json.loads(board.edgespec(*report))["record"]
    (board.home / "config.toml").write_text('template = "pest-scouting"')
    assert "vines_checked" in json.loads(board.edgespec(*report))["record"]


def test_an_update_that_fails_leaves_the_old_version_working(old, new, board, tmp_path):
    def check_refused(cause):
        result = board.start("sh", broken / "install")
        assert (result.status, cause in result.err) == (1, True), result.err
        assert [path.name for path in (board.root / "versions").iterdir()] == [current.name]

    board.install(old)
    current, before = (board.root / "current").resolve(), files_in(board.home / "models")
    broken = shutil.copytree(new, tmp_path / "broken")
    model = ModelStore(broken / "home").resolve("site")
    model.write_bytes(model.read_bytes().replace(b"blk.1.ffn_up", b"blk.1.ffn_no"))
    check_refused(f"{model.relative_to(broken)}: FAILED")
    write_listing(broken)  # now it is whole, and only trying it can tell
    check_refused("ffn_up")
    (broken / "runtime.tar.gz").write_bytes((new / "runtime.tar.gz").read_bytes()[:100_000])
    write_listing(broken)
    check_refused("can't be unpacked")
    assert files_in(board.home / "models") == before
    assert board.tokens() == tokens_of(old)


def test_a_command_that_no_bundle_installed_is_left_alone(old, board):
    (command := board.user / ".local/bin/edgespec").parent.mkdir(parents=True)
    command.write_text("pip's")
    result = board.start("sh", old / "install")
    assert (result.status, "use --prefix" in result.err, command.read_text()) == (1, True, "pip's")
    assert board.start("sh", old / "install", "--prefix", "opt").status == 0
    assert "site:q4_0" in board.start("opt/bin/edgespec", "list").out


def test_a_kill_at_any_step_of_an_update_leaves_a_working_install(old, new, board, tmp_path):
    killer, steps = tmp_path / "killer.so", tmp_path / "steps"
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, HERE / "killer.c", "-o", killer, "-ldl"], check=True)
    for _ in range(2):  # so that the update has a version to remove
        board.install(old)
    saved, either = save_a_report(board), (tokens_of(old), tokens_of(new))
    start = board.user.rename(tmp_path / "start")

    def update(kill_at):
        shutil.rmtree(board.user, ignore_errors=True)
        # An update only adds and removes programs' files, so those needn't be copied.
        subprocess.run(["cp", "--archive", "--link", start, board.user], check=True)
        shutil.rmtree(board.home)
        shutil.copytree(start / board.home.relative_to(board.user), board.home)
        steps.write_text("")
        return board.start("sh", new / "install", LD_PRELOAD=killer, STEPS=steps, KILL_AT=kill_at).status

    assert update(-1) == 0
    taken = steps.read_text().splitlines()
    assert {"rm unlinkat", "tar futimens", "python rename", "python symlink"} <= set(taken)
    chosen = list(range(len(taken)))
    if not os.environ.get("EDGESPEC_TEST_ALL_FAULTS"):
        switch = taken.index("python symlink")
        chosen = [taken.index("tar futimens"), *random.Random(0).sample(range(switch - 8, switch), 2), switch + 2]
    for step in chosen:
        assert update(step) == -signal.SIGKILL, step
        assert board.tokens() in either, taken[: step + 1]
        assert (board.home / "reports/saved.sqlite").read_bytes() == saved
        if step == chosen[len(chosen) // 2]:
            board.install(new)
            assert board.tokens() == either[1]
    print(f"killed at {len(chosen)} of {len(taken)} steps")


def test_the_service_starts_and_an_update_that_cannot_start_it_is_taken_back(old, new, board, tmp_path):
    """As an ordinary user, with a stand-in for systemd. The server listens on this machine's loopback."""

    def run(*command):
        as_user = [*in_namespaces()[:1], "--map-user=1000"]
        variables = {"HOME": str(board.user), "PATH": f"{tools}:/usr/bin:/bin"}
        return subprocess.run([*as_user, *map(str, command)], env=variables, capture_output=True, text=True)

    def served():
        url = re.search(r"http://[\d.:]+", (board.user / "service.log").read_text())[0]
        assert httpx.get(url, trust_env=False).status_code == 200
        program = Path(f"/proc/{(board.user / 'service.pid').read_text()}/exe").resolve()
        assert program.is_relative_to((board.root / "current").resolve())
        return program

    (tools := tmp_path / "tools").mkdir()
    for name, command in {"systemctl": [sys.executable, str(HERE / "systemctl.py")], "loginctl": ["true"]}.items():
        (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"')
        (tools / name).chmod(0o755)
    board.home.mkdir(parents=True)
    (board.home / "config.toml").write_text("threads = 1\nserve.port = 0")
    try:
        result = run("sh", old / "install", "--service")
        assert (result.returncode, result.stderr) == (0, "")
        assert "--user enable edgespec.service" in (board.user / "systemctl.log").read_text()
        first = served()
        (board.user / "fail-once").touch()
        assert "the version before is back in place" in run("sh", new / "install").stderr
        assert served() == first
        assert run("sh", new / "install").returncode == 0
        assert served() != first
    finally:
        run("systemctl", "--user", "stop", "edgespec.service")
    if shutil.which("systemd-analyze"):
        unit = board.user / ".config/systemd/user/edgespec.service"
        verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert "edgespec" not in verdict.stderr + verdict.stdout


def test_an_arm_bundle_writes_the_same_tokens_under_emulation(make_bundle, tiny, fair_drafter, board):
    if not (os.environ.get("EDGESPEC_TEST_ARM_SDK") and shutil.which("qemu-aarch64")):
        lacking("qemu-aarch64 and EDGESPEC_TEST_ARM_SDK")
    bundle = make_bundle(tiny(), "--draft", fair_drafter, "--platform", "linux-aarch64")
    # The namespace gets a table of its own of the kinds of program that it can run.
    board.boot = f"mount -t binfmt_misc none /proc/sys/fs/binfmt_misc\n{board.boot}"
    if board.start("true").status:
        pytest.skip("needs Linux 6.7 or later")
    assert "is for linux-aarch64" in board.start("sh", bundle / "install").err
    rule = f":arm:M::{ARM_PROGRAMS}:{shutil.which('qemu-aarch64')}:"
    board.boot += f"printf %s '{rule}' > /proc/sys/fs/binfmt_misc/register\n"
    board.variables = {"QEMU_LD_PREFIX": ARM_SYSTEM, "QEMU_CPU": "cortex-a76"}
    board.install(bundle)
    reply = json.loads(board.edgespec(*RUN))
    assert (reply["tokens"], reply["stats"]["kernels"]) == (tokens_of(bundle), "neon")
