"""What `--out` means: a file or a folder, in which format, and what may be replaced there."""

import functools
import os
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.batch.files import free_path, safe_stem, write_whole
from edgespec.reports.merging.exports import is_export
from edgespec.reports.render.formats import FORMAT_OF_SUFFIX, render_report
from edgespec.reports.render.style import Style
from edgespec.reports.sources.notes import read_bytes
from edgespec.reports.stored.report import StoredReport, digest_of
from edgespec.system.disk import turn_in


@dataclass(frozen=True)
class Target:
    path: Path
    is_folder: bool
    form: str
    inputs: tuple[Path, ...] = ()  # never written over
    overwrite: bool = False
    style: Style = field(default_factory=Style)

    @property
    def folder(self) -> Path:
        return self.path if self.is_folder else self.path.parent

    def style_digest(self, name: str) -> str:
        """Of as much of the style as a file's format uses."""
        is_styled = name.endswith((".docx", ".pdf")) or (not self.is_folder and self.form in ("docx", "pdf"))
        return digest_of(self.style.paper, digest_of(self.style.reference or b""))[:8] * is_styled

    def make_folder(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"can't make the folder {self.folder}: {cause}") from error
        if not os.access(self.folder, os.W_OK):
            raise InputError(f"can't write in {self.folder}")

    @functools.cached_property
    def _input_identities(self) -> set[tuple[int, int]]:
        return {_identity(one) for one in self.inputs if one.exists()}

    def is_input(self, path: Path) -> bool:
        return path.exists() and _identity(path) in self._input_identities

    def check_replaceable(self, path: Path, ours: bool = False) -> None:
        if not os.path.lexists(path):
            return
        if self.is_input(path) and not (ours and is_export(read_bytes(path))):
            raise InputError(f"{path} is an input, and would be written over; give another --out")
        if not path.is_file() or path.is_symlink():
            raise InputError(f"{path} is there already, and is not an ordinary file; give another --out")
        if path.stat().st_size and not (ours or self.overwrite):
            raise InputError(f"{path} is there already; give another --out, or --overwrite to replace it")

    def check_for_one(self) -> None:
        self.make_folder()
        if not self.is_folder:
            self.check_replaceable(self.path)

    def save_one(self, stored: StoredReport, stem: str) -> Path:
        return self.save(render_report(stored, self.form, self.style), stem)

    def save(self, data: bytes, stem: str) -> Path:
        """In a folder it takes a free name, so that reports collect there."""
        path = self.path
        with turn_in(self.folder):
            if self.is_folder:
                path = free_path(self.path, safe_stem(stem), f".{self.form}")
            elif not self.overwrite and path.exists() and path.stat().st_size:  # it came while the model worked
                path = free_path(self.folder, path.stem, path.suffix)
            write_whole(path, data)
        return path


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def choose_target(out: str, form: str | None, inputs: tuple[Path, ...], overwrite: bool, style: Style) -> Target:
    if not out:
        raise InputError("--out is empty")
    path = Path(out)
    is_folder = path.is_dir() or out.endswith(("/", os.sep)) or not (path.suffix or path.exists())
    form = form or ("md" if is_folder else FORMAT_OF_SUFFIX.get(path.suffix.lower()))
    if form is None:
        raise InputError(
            f"{out} doesn't end in .md, .html, .docx, .pdf, .csv, .xlsx or .jsonl; give --format, or end it with "
            "/ for a folder"
        )
    if style.reference and form != "docx":
        raise InputError(f"--reference-doc is for Word files, and the format is {form}")
    if style.reference:
        from edgespec.reports.render.word import open_reference

        open_reference(style.reference)
    return Target(path, is_folder, form, inputs, overwrite, style)
