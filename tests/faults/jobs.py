"""Each kind of work that writes files, and what must be on disk once it is done."""

import contextlib
import csv
import dataclasses
import json
import shutil

from edgespec.drafters.memory.store import MemoryStore
from edgespec.reports.stored.store import ReportStore
from edgespec.store import ModelStore

from support.tiny_checkpoints import write_checkpoint

SYSTEM = "You write short pest reports for a farm manager, in plain words."
ARCHIVE = "".join(f"Row {row}: {row * 7 % 31} aphids.\n" for row in range(900))  # enough for a cached index
TEMPLATE = 'format = 1\ntitle = "Visit"\nsubject = "a visit"\n[fields.block]\ntype = "name"\n'


@dataclasses.dataclass
class Job:
    command: list
    before: list = dataclasses.field(default_factory=list)  # commands, or functions, that prepare the folder
    rival: list | None = None  # what another process runs meanwhile, if not the same
    needs_no_writes: bool = False
    prints_timings: bool = False  # or anything else that differs from run to run


class Jobs:
    """`folder` is the disk that fails. The inputs are elsewhere."""

    def __init__(self, folder, inputs, hub, tiny, tiny_onnx):
        self.folder, self._inputs, self._hub, self._tiny, self._tiny_onnx = folder, inputs, hub, tiny, tiny_onnx
        self._model = ["-m", tiny(layers=1), "--threads", "1", "--offline"]

    def _input(self, name, text):
        (self._inputs / name).write_text(text)
        return self._inputs / name

    def download(self):
        self._hub.repositories["farm/ready"] = {"ready-Q4_0.gguf": self._tiny(layers=1).read_bytes()}
        return Job(["pull", "farm/ready"], [["pull", self._tiny()]])

    def conversion(self):
        self._hub.publish_folder("farm/raw", write_checkpoint(self._inputs / "raw"))
        return Job(["pull", "farm/raw"], rival=["pull", self._tiny()])

    def onnx_conversion(self):
        return Job(["pull", write_checkpoint(self._inputs / "raw"), "--backend", "onnx"])

    def changed_import(self):
        file = self._inputs / "mine.gguf"
        first, second = (lambda layers=layers: shutil.copy(self._tiny(layers=layers), file) for layers in (1, 2))
        return Job(["pull", file], [first, ["pull", file], second])

    def first_run(self):
        """Calibration, packed copies, prefixes, the index of draft memory and a remembered reply."""
        drafts = ["--draft", self._tiny(layers=1, weights="Q8_0"), "--k", "3", "--remember"]
        command = ["run", *self._model, *drafts, "--system", SYSTEM, "--max-tokens", "12", "Aphids?"]
        return Job(command, [["memory", "add", self._input("archive.txt", ARCHIVE)]], needs_no_writes=True)

    def first_onnx_run(self):
        model = ["-m", self._tiny_onnx(), "--threads", "1", "--offline"]
        return Job(["run", *model, "--system", SYSTEM, "--max-tokens", "5", "Aphids?"], needs_no_writes=True)

    def first_teaching(self):
        one, other = (["memory", "add", self._input(f"{name}.txt", name)] for name in ("one", "other"))
        return Job(one, rival=other)

    def teaching(self):
        job = self.first_teaching()
        job.command.append(self._input("archive.txt", ARCHIVE))
        job.before.append(["memory", "add", self._input("old.txt", "An old report.")])
        return job

    def _report(self, *arguments):
        template = self._input("visit.toml", TEMPLATE)
        return [
            "report",
            *self._model,
            "--draft",
            "none",
            "--template",
            template,
            "--out",
            self.folder / "out",
            *arguments,
        ]

    def _fill(self, *rows):
        with (self._inputs / "notes.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("id", "note"), *rows])

    def batch(self):
        self._fill(("a", "first"), ("b", "second?"))
        return Job(self._report("--input", self._inputs / "notes.csv"), [self._warm_up()])

    def edited_batch(self):
        """One row stays, one changes and one is missing, and the user has written in two of the reports."""

        def edit():
            for name in ("a.md", "b.md"):
                (self.folder / "out" / name).write_text(f"My own words in {name}.")
            self._fill(("a", "first"), ("b", "changed"))

        job = self.batch()
        self._fill(("a", "first"), ("b", "second?"), ("c", "third"))
        return Job(job.command, [job.command, edit])

    def single_report(self):
        return Job(self._report("one note"), [self._report("an older note")], self._report("another note"))

    def saved_report(self):
        one, older, other = (["save", digit * 12, self._input("visit.toml", TEMPLATE)] for digit in "123")
        return Job(one, [older], other)

    def first_saved_report(self):
        return dataclasses.replace(self.saved_report(), before=[])

    def merging(self):
        batch = self.batch()
        return Job(["records", "merge", self.folder / "out"], [batch.command], prints_timings=True)

    def pairing(self):
        models = self._tiny(layers=1), self._tiny(layers=1, weights="Q8_0")
        command = ["pair", *models, "--prompt", "Aphids?", "--seconds", "0", "--threads", "1", "--offline"]
        return Job(command, [self._warm_up()], needs_no_writes=True, prints_timings=True)

    def _warm_up(self):
        return ["run", *self._model, "--draft", "none", "--max-tokens", "1", "Hello"]


NAMES = [name for name in vars(Jobs) if not name.startswith("_")]


def kept_in(folder):
    """What must last: models, draft memory and reports. Any stray file shows too."""
    home = folder / "home"
    kept = {"models": [model[:3] for model in ModelStore(home).installed()]}
    kept["texts"] = sorted(MemoryStore(home).texts(0, 2**31))
    kept["saved"] = sorted((one.report.id or one.key, one.report.note) for one in ReportStore.of_home(home).all())
    for path in filter(lambda path: path.is_file() and home / "cache" not in path.parents, folder.rglob("*")):
        if path.name.startswith("report"):  # these take the first name that is free
            kept[path.read_text()] = True
        elif path.suffix == ".json" and path.parent.name == "v1":  # but for times and speeds
            kept[str(path)] = {
                key: value
                for key, value in json.loads(path.read_text()).items()
                if key in ("name", "crc32", "verifier")
            }
        elif not path.name.endswith(("lock", ".sqlite", "-journal")):
            kept[str(path)] = path.read_bytes()
    return kept


def caches_in(folder):
    """Calibration holds timings, and an index holds whichever replies came before it."""
    files = [path for path in (folder / "home" / "cache").rglob("*") if path.is_file()]
    return {str(path): path.parent.name in ("calibration", "indexes") or path.read_bytes() for path in files}


@contextlib.contextmanager
def naming(*case):
    try:
        yield
    except AssertionError as error:
        error.add_note(f"in the case {case}")
        raise
