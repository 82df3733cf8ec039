"""An unfinished run's files: its corpus in parts, and the head so far. Each is an NPZ file, whose arrays have CRCs."""

import logging
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from edgespec.system.home import blaming, replacing
from edgespec.training.author import Conversation
from edgespec.training.device import DEVICE
from edgespec.training.head import Head
from edgespec.training.trainer import Position

log = logging.getLogger("edgespec")

FORMAT_VERSION = 1


class Workspace:
    """Use it under a lock. Making one reads what is there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.corpus: list[Conversation] = []
        self.tokens, self.writing_seconds = 0, 0.0
        self.has_notes = False  # whether the user's text is in the corpus
        self.next_part = 0
        for path in sorted(folder.glob(f"corpus-{'[0-9]' * 6}.npz")):
            self.next_part = int(path.stem.removeprefix("corpus-")) + 1
            if part := _read(path):
                self._include(part)
            else:  # without all of its corpus, a head would be judged on text that it was trained on
                (folder / "head.npz").unlink(missing_ok=True)
        self.head: Head | None = None
        self.position = Position()
        if saved := _read(folder / "head.npz"):
            progress, steps, epochs = saved.pop("position").tolist()
            self.position, taps = Position(progress, int(steps), epochs), saved.pop("taps").tolist()
            weights = {name: torch.tensor(values, device=DEVICE) for name, values in saved.items()}
            self.head = Head(taps, weights.pop("vocabulary"), weights)

    @staticmethod
    def folder_for(home: Path, key: str) -> Path:
        return home / "training" / f"v{FORMAT_VERSION}" / key

    def add_part(self, conversations: Sequence[Conversation], seconds: float, has_notes: bool) -> None:
        part = {
            "tokens": np.concatenate([one.tokens for one in conversations]),
            "in_reply": np.concatenate([one.in_reply for one in conversations]),
            "lengths": np.array([len(one.tokens) for one in conversations]),
            "seconds": np.array(seconds),
            "has_notes": np.array(has_notes),
        }
        _write(self._folder / f"corpus-{self.next_part:06}.npz", part)
        self.next_part += 1
        self._include(part)

    def save_head(self, head: Head, position: Position) -> None:
        """The optimizers' moments are left out: they would double the file, and come back within a few steps."""
        tensors = head.weights | {"vocabulary": head.vocabulary}
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        _write(self._folder / "head.npz", arrays | {"taps": np.array(head.taps), "position": np.array(position)})
        self.head, self.position = head, position

    def _include(self, part: Mapping[str, NDArray[Any]]) -> None:
        ends = np.cumsum(part["lengths"])[:-1]
        self.corpus += map(Conversation, np.split(part["tokens"], ends), np.split(part["in_reply"], ends))
        self.tokens += len(part["tokens"])
        self.writing_seconds += float(part["seconds"])
        self.has_notes |= bool(part["has_notes"])


def clear(folder: Path) -> None:
    """Half-written files go too. The head is first, so that it is never left without its corpus."""
    for path in sorted(folder.glob("*.npz*"), reverse=True):
        path.unlink()


def _write(path: Path, arrays: Mapping[str, Any]) -> None:
    with blaming(path), replacing(path, alone=True) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def _read(path: Path) -> dict[str, NDArray[Any]]:
    """Empty if it is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            is_sound = archive.testzip() is None
    except FileNotFoundError:
        return {}
    except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError):
        is_sound = False
    if not is_sound:
        log.warning("%s is damaged, so that work is done again", path)
        path.unlink()
        return {}
    with np.load(path) as arrays:
        return dict(arrays)
