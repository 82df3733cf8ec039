"""One run of `edgespec train`, from a verifier's name to its head's file: write a corpus, train, and measure."""

import contextlib
import dataclasses
import functools
import gc
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from edgespec.backends.llama.model import LlamaModel
from edgespec.backends.llama.tokenizer import LlamaTokenizer
from edgespec.backends.tokenizer import Tokenizer
from edgespec.engine.engine import Engine
from edgespec.errors import EdgespecError, InputError
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_models
from edgespec.models.resolve import find_verifier
from edgespec.models.trained_heads import TrainedHeads
from edgespec.system.disk import locked
from edgespec.system.machine import default_threads
from edgespec.system.progress import Progress, format_bytes
from edgespec.training.author import Author, Conversation, Subject
from edgespec.training.batch_writer import BatchWriter
from edgespec.training.batches import split
from edgespec.training.device import DTYPE, ON_GPU, device_name, total_bytes
from edgespec.training.distillation import Agreement, Distillation, agreement
from edgespec.training.engine_writer import EngineWriter
from edgespec.training.head import Head
from edgespec.training.head_file import rounded, write_head
from edgespec.training.model_file import ModelFile
from edgespec.training.trainer import train
from edgespec.training.verifier import Verifier
from edgespec.training.workspace import Workspace, clear

SAVE_SECONDS = 60
_WRITING_SHARE = 0.42  # of the time
_WORKING_BYTES = 1_000_000_000  # beside the verifier's weights, at the least
_PROGRESS_STEPS = 1000
# Not cuDNN, which plans anew for every length.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Limits(NamedTuple):
    """For the whole run, however often it is resumed."""

    seconds: float
    tokens: int | None  # writing ends sooner when the corpus has this many
    epochs: float  # training ends sooner when it has seen the corpus this often


class Trained(NamedTuple):
    path: Path
    tokens: int
    epochs: float
    agreement: Agreement


class Run:
    """Whatever can be refused is refused here, before any long work. `closer` holds the run's lock."""

    def __init__(
        self,
        closer: contextlib.ExitStack,
        config: LoadConfig,
        limits: Limits,
        subjects: Sequence[Subject],
        *,
        restart: bool,
    ) -> None:
        self._config, self._limits, self._subjects = config, limits, subjects
        self._file = ModelFile(find_verifier(config), config.model_name)
        self._check_device()
        model = LlamaModel(self._file.path, hooked=False, repack=False, offload=None)
        self._tokenizer = LlamaTokenizer(closer.enter_context(contextlib.closing(model)).handle)
        if not self._tokenizer.chat_template:
            self._file.refuse("it has no chat template, and a head learns from conversations")

        self._head_path = TrainedHeads(config.home).path_for(self._file.path)
        self._folder = Workspace.folder_for(config.home, self._head_path.stem)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        closer.enter_context(locked(self._folder / "lock", self._refuse_a_second_run))
        if restart:
            self.clear()
        self._work = Workspace(self._folder)
        if not self.resumes and self._head_path.exists() and not restart:
            raise InputError(f"{config.model_name} already has a head; --restart trains a new one, which replaces it")
        if self.resumes and self._work.has_notes != bool(subjects):
            how = "with" if self._work.has_notes else "without"
            raise InputError(f"an unfinished run was started {how} --notes; resume it in the same way, or --restart")

    @property
    def resumes(self) -> bool:
        return bool(self._work.corpus)

    @property
    def writing_seconds(self) -> float:
        """What is left."""
        if self._work.head or self._work.tokens >= (self._limits.tokens or float("inf")):
            return 0
        return max(0, self._limits.seconds * _WRITING_SHARE - self._work.writing_seconds)

    @property
    def training_seconds(self) -> float:
        """What is left."""
        return self._limits.seconds * (1 - _WRITING_SHARE) * (1 - self._work.position.progress)

    def finish(self, progress: Progress, standard_copy: Path | None = None) -> Trained:
        def show(stage: str, share: float) -> None:
            progress(stage, int(_PROGRESS_STEPS * min(1, share)), _PROGRESS_STEPS)

        torch.set_num_threads(self._config.threads or default_threads())
        torch.manual_seed(self._work.next_part)
        verifier = functools.cache(lambda: Verifier(self._file))
        try:
            if self.writing_seconds:
                self._write(verifier, functools.partial(show, "Writing"))
                gc.collect()  # the writer's cache takes most of a GPU
            if len(self._work.corpus) < 2:
                raise EdgespecError("the model wrote too little to train on; give it more --minutes or --tokens")
            with sdpa_kernel(_ATTENTION):
                head, held_out_agreement = self._train(verifier(), functools.partial(show, "Training"))
        except torch.OutOfMemoryError:
            raise EdgespecError(f"{device_name()} ran out of memory; free some, and run this again to resume") from None
        if standard_copy:
            write_head(standard_copy, head, self._file, slim=False)
        write_head(self._head_path, head, self._file, slim=True)
        return Trained(self._head_path, self._work.tokens, self._work.position.epochs, held_out_agreement)

    def clear(self) -> None:
        """Until this is called, the run can be resumed."""
        clear(self._folder)

    def _write(self, verifier: Callable[[], Verifier], show: Callable[[float], None]) -> None:
        work, seed, ends = self._work, self._work.next_part, _reply_ends(self._tokenizer)
        unsaved: list[Conversation] = []
        author = Author(self._tokenizer, self._subjects, seed, unsaved.append)
        show(share := 0.0)
        with contextlib.ExitStack() as closer:
            writer = BatchWriter(verifier(), ends) if ON_GPU else EngineWriter(self._engine(closer), ends[0], seed)
            passes, saved_at = writer.run(author.scripts()), time.monotonic()
            while share < 1:
                next(passes)
                seconds = time.monotonic() - saved_at
                share = (work.writing_seconds + seconds) / (self._limits.seconds * _WRITING_SHARE)
                if most := self._limits.tokens:
                    share = max(share, (work.tokens + sum(len(one.tokens) for one in unsaved)) / most)
                if unsaved and (share >= 1 or seconds >= SAVE_SECONDS):
                    work.add_part(unsaved, seconds, bool(self._subjects))
                    unsaved.clear()
                    saved_at += seconds
                show(share)

    def _engine(self, closer: contextlib.ExitStack) -> Engine:
        config = dataclasses.replace(self._config, memory=False, power="performance", offline=True, progress=None)
        return closer.enter_context(Engine(config, load_models(closer, config)))

    def _train(self, verifier: Verifier, show: Callable[[float], None]) -> tuple[Head, Agreement]:
        work, (batches, held_out) = self._work, split(self._work.corpus)
        show(work.position.progress)
        distillation, saved_at = Distillation(verifier, batches, work.head), time.monotonic()
        seconds = self._limits.seconds * (1 - _WRITING_SHARE)
        for position in train(distillation, batches, seconds, self._limits.epochs, work.position):
            if position.progress >= 1 or (position != work.position and time.monotonic() - saved_at >= SAVE_SECONDS):
                work.save_head(distillation.head, position)
                saved_at = time.monotonic()
            show(position.progress)
        if not all(weight.isfinite().all() for weight in distillation.head.weights.values()):
            raise EdgespecError("training diverged, and no head was written; try again with --restart")
        return distillation.head, agreement(verifier, rounded(distillation.head), held_out)

    def _check_device(self) -> None:
        file, needed = self._file, self._file.parameters * DTYPE.itemsize + _WORKING_BYTES
        if (total := total_bytes()) and needed > total:
            file.refuse(f"that needs over {format_bytes(needed)}, and {device_name()} has {format_bytes(total)}")
        if ON_GPU and (file.head_size.bit_count() != 1 or file.heads > 16 * file.kv_heads):
            file.refuse("the GPU's attention needs a head size that is a power of two, and at most 16 heads to a key")

    def _refuse_a_second_run(self) -> NoReturn:
        raise EdgespecError(f"another process is training a head for {self._config.model_name}")


def _reply_ends(tokenizer: Tokenizer) -> list[int]:
    """The model's usual one first."""
    usual = tokenizer.special_tokens.get(tokenizer.end_text)
    return sorted(filter(tokenizer.ends_reply, range(tokenizer.size)), key=lambda token: token != usual)
