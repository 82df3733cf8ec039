"""Each stored file is damaged in each way. What can be rebuilt is, and what can't is never misread or replaced."""

import os
import random

import pytest
from jobs import caches_in, kept_in, naming

from edgespec import EdgespecError
from edgespec.drafters.memory.store import MemoryStore

PAGE = 4096


def flipped(seed):
    def flip(data):
        at = random.Random(seed).choice([at for at, byte in enumerate(data) if byte])  # the rest is mostly padding
        return data[:at] + bytes([data[at] ^ 1 << seed % 8]) + data[at + 1 :]

    return flip


def swapped(data):
    size = PAGE if len(data) > 3 * PAGE else len(data) // 3
    return data[:size] + data[2 * size : 3 * size] + data[size : 2 * size] + data[3 * size :]


DAMAGES = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "a byte short": lambda data: data[:-1],
    "lengthened": lambda data: data + b"rot",
    "zeroed": lambda data: bytes(len(data)),
    "noise": lambda data: random.Random(0).randbytes(len(data)),
    "pages swapped": swapped,
    **{f"bit {seed}": flipped(seed) for seed in range(12)},
}


@pytest.fixture
def damaging(some_of):
    """Go through the files that match and the damages, each time from the trial's present state."""

    def cases(trial, pattern, few):
        trial.keep()
        files = [path for path in sorted(trial.folder.glob(pattern)) if path.is_file() and path.stat().st_size]
        for path, damage in some_of("damaged file", [(path, damage) for path in files for damage in DAMAGES], few):
            trial.restore()
            path.write_bytes(DAMAGES[damage](path.read_bytes()))
            yield path, damage

    return cases


@pytest.mark.parametrize("name", ["first_run", "first_onnx_run"])
def test_a_cache_is_rebuilt_in_silence(trial_of, damaging, name):
    trial = trial_of(name)
    unbroken = trial.succeed()
    caches = caches_in(trial.folder)
    for case in damaging(trial, "home/cache/*/*", few=4):
        with naming(*case):
            ending = trial.succeed()
            assert (ending.out, "edgespec:" in ending.err) == (unbroken.out, False)
            assert caches_in(trial.folder) == caches


@pytest.mark.parametrize(("name", "model"), [("download", "farm/ready"), ("onnx_conversion", "raw:int4")])
def test_a_model_is_never_run_damaged_and_pull_mends_it(trial_of, damaging, name, model):
    trial = trial_of(name)
    trial.succeed()
    use = ["run", "-m", model, "--offline", "--threads", "1", "--draft", "none", "--max-tokens", "5", "Aphids?"]
    unbroken, kept = trial.succeed(use), kept_in(trial.folder)
    stem = model.replace("/", "+").partition(":")[0]
    for path, damage in damaging(trial, f"home/models/v1/{stem}@*{'/*' * (name != 'download')}", few=3):
        with naming(path, damage, ending := trial.run(command=use)):
            if path.parent.name == "v1" and path.suffix == ".json":  # the model is whole, and there may be no network
                assert ending[:2] == unbroken[:2]
            else:
                assert (ending.status, ending.out, "is damaged" in ending.err) == (2, "", True)
            trial.succeed()
            assert kept_in(trial.folder) == kept


def test_pull_finds_rot_that_left_the_files_time_alone_and_a_copied_home_is_not_taken_for_damaged(trial_of):
    trial = trial_of("download")
    trial.succeed()
    kept, (path,) = kept_in(trial.folder), trial.folder.glob("home/models/v1/farm*.gguf")
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "checksum has changed" in trial.succeed().err
    assert kept_in(trial.folder) == kept
    os.utime(path, (0, 0))
    assert "damaged" not in trial.succeed(["run", "-m", "farm/ready", "--offline", "--max-tokens", "1", "Aphids?"]).err


def test_draft_memory_costs_no_reply_and_gives_no_text_that_was_not_taught(trial_of, damaging):
    trial = trial_of("first_run")
    unbroken, store = trial.succeed(), MemoryStore(trial.folder / "home")
    texts = set(store.texts(0, 99))
    for path, damage in damaging(trial, "home/memory/*", few=4):
        with naming(damage):
            before = path.read_bytes()
            try:
                store.entries()
                assert (readable := set(store.texts(0, 99))) <= texts
            except EdgespecError:
                readable = None
            ending = trial.succeed()
            assert ending.out == unbroken.out
            if readable is None:
                assert "drafting without it" in ending.err
                assert path.read_bytes() == before
            else:
                assert readable <= set(store.texts(0, 99))


def test_a_text_that_has_rotted_is_left_out_until_it_is_taught_again(home, caplog):
    store, texts = MemoryStore(home), ["Aphids on 12 leaves.", "No mites."]
    store.teach(zip("ab", texts, strict=True))
    store.path.write_bytes(store.path.read_bytes().replace(b"on 12", b"on 92"))
    assert store.texts(0, 9) == texts[1:]
    assert "1 of its texts" in caplog.text
    assert store.teach(zip("ab", texts, strict=True)) == 1
    assert store.texts(0, 9) == texts


@pytest.mark.parametrize("name", ["batch", "edited_batch"])
def test_a_journal_changes_no_record_and_costs_no_file(trial_of, damaging, name):
    trial = trial_of(name)
    trial.succeed()
    kept = kept_in(trial.folder)
    for _, damage in damaging(trial, "out/.edgespec-journal", few=3):
        with naming(damage):
            trial.succeed()
            found = kept_in(trial.folder)
            if name == "batch":
                assert found == kept
            else:  # an edited report may have been moved aside for a fresh one
                assert all(content in found.values() for content in kept.values())
