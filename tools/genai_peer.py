"""Running a request on onnxruntime-genai: plain, with n-gram lookup, or with a drafter."""

import contextlib
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from peers import Setup

from edgespec import EdgespecError
from edgespec.bench.requests import Runner, Sample
from edgespec.bench.suites import Case
from edgespec.formats.onnx_folder import GENAI_CONFIG

PLAIN = "onnxruntime-genai, plain"
_NGRAM = "ngram_size={} max_draft_tokens={} ngram_chained_lookup=true"
# Flags are its speculative options. With min_adaptive_k, it chooses the length itself.
CANDIDATES: Mapping[str, Sequence[str]] = {
    PLAIN: [""],
    "onnxruntime-genai, n-gram": [
        *(_NGRAM.format(*values) for values in ((2, 3), (3, 3), (3, 7), (4, 7))),
        f"{_NGRAM.format(3, 7)} min_adaptive_k=2 cooldown=true",
    ],
    "onnxruntime-genai, drafter": ["max_draft_tokens=3", "max_draft_tokens=5", "min_adaptive_k=2 cooldown=true"],
}


def _link(source: str, target: str) -> None:
    try:
        Path(target).hardlink_to(Path(source).resolve())
    except OSError:
        shutil.copyfile(source, target)


def arrange(folder: Path, setup: Setup, with_drafter: bool) -> None:
    """It wants both models under one folder, and one config for the two."""
    decoders = {"decoder": setup.model} | ({"draft": setup.drafter} if with_drafter and setup.drafter else {})
    config = json.loads((setup.model / GENAI_CONFIG).read_text())
    for role, source in decoders.items():
        shutil.copytree(source, folder / role, copy_function=_link)
        decoder = json.loads((source / GENAI_CONFIG).read_text())["model"]["decoder"]
        decoder["filename"] = f"{role}/{decoder['filename']}"
        decoder["session_options"]["intra_op_num_threads"] = setup.threads
        if with_drafter:  # or one model's idle threads would spin on the cores that the other needs
            decoder["session_options"]["session.force_spinning_stop"] = "1"
        config["model"][role] = decoder
    (folder / GENAI_CONFIG).write_text(json.dumps(config))


@contextlib.contextmanager
def genai_runner(setup: Setup, flags: Sequence[str]) -> Iterator[Runner]:
    """`setup.server` is a Python that has onnxruntime-genai."""
    speculation = {name: json.loads(value) for name, value in (flag.split("=") for flag in flags)}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        arrange(Path(folder), setup, with_drafter=bool(speculation) and "ngram_size" not in speculation)
        command = [str(setup.server), str(Path(__file__).with_name("genai_worker.py")), folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as worker:

            def ask(prompt: list[int], max_tokens: int) -> str:
                assert worker.stdin and worker.stdout
                request = {"prompt": prompt, "max_tokens": max_tokens, "speculation": speculation}
                with contextlib.suppress(BrokenPipeError):
                    print(json.dumps(request), file=worker.stdin, flush=True)
                if line := worker.stdout.readline():
                    return str(line)
                log.seek(0)
                raise EdgespecError(f"onnxruntime-genai {' '.join(flags)} failed: {log.read().strip()[-300:]}")

            def run(case: Case) -> Sample:
                answer = json.loads(ask(setup.encode(case), case.max_tokens))
                return Sample(case.id, case.category, answer.pop("tokens"), **answer)

            try:
                ask([0, 0], 2)  # so that it has loaded before anyone is timed
                yield run
            finally:
                worker.kill()
                with contextlib.suppress(BrokenPipeError):
                    worker.communicate()
