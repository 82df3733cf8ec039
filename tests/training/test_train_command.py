"""`edgespec train`, on tiny random-weight models and the CPU."""

import contextlib
import re
import stat
import sys

import gguf
import numpy as np
import pytest
import torch

from edgespec.bench.suites import cases_for
from edgespec.models.config import LoadConfig
from edgespec.models.pairings import Pairings
from edgespec.models.trained_heads import TrainedHeads
from edgespec.reports.report import Report
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.store import ReportStore
from edgespec.reports.template_file import load_template
from edgespec.store import ModelStore
from edgespec.training import run
from edgespec.training.author import Conversation
from edgespec.training.batches import split
from edgespec.training.distillation import Distillation, agreement
from edgespec.training.model_file import ModelFile
from edgespec.training.trainer import Position, train
from edgespec.training.verifier import Verifier
from edgespec.training.workspace import Workspace

from support.commands import call
from support.stock_llama import token_ids
from support.tiny_checkpoints import FAMILIES, tiny_config, write_checkpoint
from support.tiny_models import CONTROL_TOKENS, byte_ids

LETTERS = byte_ids("\nqwertyuiopasdfghjklzxcvbnm")
CYCLE = tuple(zip(LETTERS, [*LETTERS[1:], LETTERS[0]], strict=True))
# By tokens and epochs, so that a busy machine does the same work.
TOY = ["--minutes", 600, "--tokens", 3000, "--epochs", 1, "--threads", 1]


@pytest.fixture
def model(tiny):
    """It answers anything by going round the letters."""
    return tiny(layers=5, successors=CYCLE)


@pytest.fixture(autouse=True)
def short_pairing(monkeypatch):
    monkeypatch.setattr("edgespec.bench.suites.load_suites", lambda _: {"short": cases_for(["hello"])})


@pytest.fixture
def killed(monkeypatch):
    """Run the command until it has saved this many times, saving whenever it can."""

    def until(method, count, *arguments):
        save, calls = getattr(Workspace, method), []

        def save_and_stop(*given):
            calls.append(save(*given))
            if len(calls) == count:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(run, "SAVE_SECONDS", 0)
            patch.setattr(Workspace, method, save_and_stop)
            result = call("train", *arguments)
        assert result.status == 130, result
        return result

    return until


def folder(home):
    (found,) = (home / "training" / "v1").iterdir()
    return found


def save_report(home, note):
    template = load_template("incident")
    record = dict.fromkeys(field.key for field in template.fields) | {"findings": [], "not_checked": []}
    ReportStore.of_home(home).save(StoredReport.new(Report(None, note, template, record, {}, [], {})))


def test_a_head_learns_from_the_token_that_the_verifier_has_not_read(model):
    """The letters come at random, so the verifier's states alone say nothing of what it will choose after the next."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    texts = np.random.default_rng(0).choice(np.array(LETTERS, np.int32), (34, 128))
    batches, held_out = split([Conversation(text, np.ones(128, bool)) for text in texts])
    verifier = Verifier(ModelFile(model, "tiny"))
    distillation = Distillation(verifier, batches)
    assert agreement(verifier, distillation.head, held_out).share < 0.15
    *_, last = train(distillation, batches, seconds=36_000, epochs=5, since=Position())
    assert (last.progress, last.epochs) == (1, pytest.approx(5, abs=0.4))
    assert agreement(verifier, distillation.head, held_out).share > 0.9


def test_a_run_that_is_killed_twice_makes_a_head_that_drafts(model, home, killed, tmp_path):
    arguments = [model, *TOY, "--epochs", 4, "--out", standard := tmp_path / "standard.gguf"]
    first = killed("add_part", 2, *arguments)
    assert "Starting on the CPU. Allow about 601.5 minutes" in first.err.partition("Writing: 0%")[0]
    parts = {path: path.read_bytes() for path in folder(home).glob("corpus-*")}
    assert "Resuming" in killed("save_head", 5, *arguments).err
    assert {path: path.read_bytes() for path in parts} == parts
    corpus = Workspace(folder(home)).corpus
    assert len({one.tokens.tobytes() for one in corpus}) == len(corpus) > len(parts)
    assert TrainedHeads(home).find(model) is None

    result = call("train", *arguments)
    assert result.status == 0, result
    assert "Writing" not in result.err and "Training: 0%" not in result.err and "Training: 100%" in result.err
    assert int(re.search(r"first guess is right for (\d+)%", result.out)[1]) > 90
    assert [path.name for path in folder(home).glob("*.np*")] == []
    head = TrainedHeads(home).find(model)
    assert stat.S_IMODE(head.stat().st_mode) == 0o600 or sys.platform == "win32"
    assert {one.source for one in Pairings(LoadConfig()).find(model)} == {"memory", head.resolve()}
    assert int(re.search(r"^\S*head\S* .*? (\d+)% ", result.out, re.MULTILINE)[1]) > 90  # as the engine runs it

    slim, whole = ({one.name: one for one in gguf.GGUFReader(path).tensors} for path in (head, standard))
    assert whole.keys() - slim.keys() == {"output.weight"}
    assert np.array_equal(whole["output.weight"].data, ModelFile(model, "tiny").output.data[slim["d2t"].data])
    assert token_ids(standard, ["the tin<|im_end|>"]) == token_ids(model, ["the tin<|im_end|>"])
    assert "is a draft head" in call("run", "-m", standard, "Hello").err

    before, again = head.read_bytes(), call("train", model, *TOY)
    assert again.is_refusal() and "already has a head" in again.err
    killed("add_part", 1, model, *TOY, "--restart")
    assert head.read_bytes() == before


@pytest.mark.parametrize("name", ["corpus-000000.npz", "head.npz"])
def test_damaged_work_is_done_again(model, home, killed, name):
    killed("save_head", 1, model, *TOY)
    data = bytearray((path := folder(home) / name).read_bytes())
    data[300] ^= 1
    path.write_bytes(data)
    result = killed("save_head", 1, model, *TOY)
    assert f"{name} is damaged" in result.err
    work = Workspace(folder(home))
    assert work.position.steps == 1 and work.tokens >= 3000


def test_notes_are_used_only_when_asked_for(tiny, home, killed, tmp_path):
    model = tiny(layers=5, successors=(*CYCLE[:2], (LETTERS[2], CONTROL_TOKENS.index("<|im_end|>"))))

    def mentions():
        return sum(
            bytes(byte_ids("Zzyzx")) in bytes(one.tokens.astype(np.uint8)) for one in Workspace(folder(home)).corpus
        )

    assert "no saved reports" in call("train", model, "--notes").err
    save_report(home, "Fell off a ladder at Zzyzx.")
    killed("add_part", 50, model, "--threads", 1)
    assert mentions() == 0
    assert "started without --notes" in call("train", model, "--notes").err
    killed("add_part", 50, model, "--threads", 1, "--notes", "--restart")
    assert mentions() > 0
    assert "started with --notes" in call("train", model).err
    assert "--out can't" in call("train", model, "--notes", "--out", tmp_path / "head.gguf").err
    modes = {stat.S_IMODE(path.stat().st_mode) for path in folder(home).glob("*.npz")}
    assert modes == {0o600} or sys.platform == "win32"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (FAMILIES["olmo2"], "its architecture is olmo2"),
        (FAMILIES["granitemoe"], "its architecture is granitemoe"),
        ({"attention_bias": True}, "attn_q.bias"),
        ({}, "it has 2 layers"),
    ],
)
def test_a_model_that_it_cannot_compute_is_refused_at_once(home, tmp_path, changes, cause):
    path = ModelStore(home).resolve(f"{write_checkpoint(tmp_path / 'tiny', tiny_config(**changes))}:f32")
    result = call("train", path)
    assert result.is_refusal() and cause in result.err
    assert not (home / "training").exists()


def test_other_refusals(model, tiny, tmp_path, monkeypatch):
    for arguments, cause in [
        ([tiny(layers=5, chat_template=None)], "no chat template"),
        ([model, "--minutes", "nan"], "--minutes must be"),
        ([model, "--tokens", 0], "--tokens must be"),
        ([model, "--out", model], "already exists"),
        ([model, "--out", tmp_path / "gone" / "head.gguf"], "not a folder"),
    ]:
        result = call("train", *arguments)
        assert result.is_refusal() and cause in result.err
    with contextlib.ExitStack() as closer:
        run.Run(closer, LoadConfig(model=model), run.Limits(60, None, 1), [], restart=False)
        result = call("train", model, "--restart")
        assert result.is_refusal(1) and "another process" in result.err
    monkeypatch.setattr(run, "total_bytes", lambda: 500_000_000)
    assert "and the CPU has 500 MB" in call("train", model).err
